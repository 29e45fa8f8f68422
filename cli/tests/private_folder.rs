//! The folder that the library is unpacked into, when someone else could get to it first.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use lazyhip_test_support::Run;

const LAZYHIP: &str = env!("CARGO_BIN_EXE_lazyhip");

fn private_folder() -> tempfile::TempDir {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
}

/// The stand-ins and the library that a program gets, when the cache is to be under `cache`.
fn mapped_files(cache: &Path) -> Vec<PathBuf> {
    let maps = Command::new(LAZYHIP)
        .args(["run", "cat", "/proc/self/maps"])
        .env("XDG_CACHE_HOME", cache)
        .succeed()
        .stdout;
    let files = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    let files = files.filter(|file| file.contains("/libamdhip64.so") || file.ends_with("/liblazyhip.so"));
    let files: Vec<_> = files.map(PathBuf::from).collect();
    assert!(files.len() >= 5, "{maps}");
    files
}

/// Has `open_up` hand over each folder in turn, from those that hold the files to the cache itself.
fn assert_nothing_is_loaded_after(open_up: impl Fn(&Path)) {
    for (name, height) in
        [("libamdhip64.so.7", 1), ("liblazyhip.so", 1), ("liblazyhip.so", 2), ("liblazyhip.so", 3)]
    {
        let cache = private_folder();
        let file = mapped_files(cache.path()).into_iter().find(|file| file.ends_with(name)).unwrap();
        let folder = file.ancestors().nth(height).unwrap();
        assert!(folder.starts_with(cache.path().canonicalize().unwrap()), "{file:?}");
        open_up(folder);
        let files = mapped_files(cache.path());
        assert!(!files.iter().any(|file| file.starts_with(folder)), "{folder:?}: {files:?}");
    }
}

#[test]
fn nothing_is_loaded_from_a_folder_that_others_can_write_to() {
    for mode in [0o770, 0o707] {
        assert_nothing_is_loaded_after(|folder| {
            fs::set_permissions(folder, Permissions::from_mode(mode)).unwrap()
        });
    }
}

#[test]
#[ignore = "needs root"]
fn as_root_nothing_is_loaded_from_another_users_folder() {
    assert_nothing_is_loaded_after(|folder| chown(folder, Some(65534), None).unwrap());
}

#[test]
fn a_careless_umask_opens_nothing_to_others() {
    let cache = private_folder();
    let script = r#"umask 0; exec "$0" run --leaks sh -c 'stat -c %a "${LAZYHIP_VERDICT_FILE%/*}"'"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).arg(LAZYHIP).env("XDG_CACHE_HOME", cache.path());
    assert_eq!(shell.succeed().stdout, "700\n");
    for file in mapped_files(cache.path()) {
        let modes: Vec<_> =
            file.ancestors().take(3).map(|it| it.metadata().unwrap().mode() & 0o777).collect();
        assert_eq!(modes, [0o500, 0o700, 0o700], "{file:?}");
    }
}
