//! Builds the API suite, and runs programs with lazyhip as their libamdhip64.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use lazyhip_test_support::{Run, TWIN, library, source, tool};

/// A folder of this package's under `target/`.
pub fn output_folder(name: &str) -> PathBuf {
    let folder = std::env::current_exe().unwrap().with_file_name("api-tests").join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// A file that `suite/Makefile` builds, such as `bin/suite`.
pub fn built(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = output_folder("suite");
        let lock = File::open(&folder).unwrap();
        lock.lock().unwrap();
        let mut make = Command::new("make");
        make.args(["-j2", "-C"]).arg(source("api-tests/suite"));
        make.env("OUT", &folder).env("LIBRARY", library()).env("LAZYHIP_TOOLS", tool("")).succeed();
        folder
    });
    FOLDER.join(name)
}

/// A command that finds lazyhip, set to `backend`, under each name of libamdhip64.
pub fn standing_in(program: impl AsRef<Path>, backend: &str) -> Command {
    let folder = output_folder("stand-in").join(library().parent().unwrap().file_name().unwrap());
    fs::create_dir_all(&folder).unwrap();
    for suffix in ["", ".5", ".6", ".7"] {
        let link = folder.join(format!("libamdhip64.so{suffix}"));
        let made = std::os::unix::fs::symlink(library(), &link);
        assert!(made.is_ok() || link.exists(), "{link:?}: {made:?}");
    }
    let mut command = Command::new(program.as_ref());
    command.env("LD_LIBRARY_PATH", folder).env("LAZYHIP_BACKEND", backend);
    command
}

/// As [`standing_in`] on `amd`, where the vendor's runtime is a second copy of lazyhip, on the CPU.
pub fn forwarding(program: impl AsRef<Path>) -> Command {
    let mut command = standing_in(program, "amd");
    command.env("LAZYHIP_RUNTIME", &TWIN.runtime).env("LD_PRELOAD", &TWIN.preload);
    command
}
