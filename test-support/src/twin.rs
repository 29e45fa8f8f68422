//! A second copy of lazyhip, on the CPU, to play AMD's runtime behind the `amd` backend.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use lazyhip_embed::unpack_file;

use crate::{c_compiler, compile, library, source};

/// The copies share an environment, so the second has its import of `getenv` renamed to one that answers for it.
pub struct Twin {
    /// For `LAZYHIP_RUNTIME`.
    pub runtime: PathBuf,
    /// For `LD_PRELOAD`.
    pub preload: PathBuf,
}

pub static TWIN: LazyLock<Twin> = LazyLock::new(|| {
    let mut copy = fs::read(library()).unwrap();
    let import = copy.windows(8).position(|bytes| bytes == b"\0getenv\0").expect("an import of getenv");
    copy[import..][..8].copy_from_slice(b"\0cpuenv\0");
    let answers =
        compile("cpuenv.so", c_compiler().arg("-shared").arg(source("test-support/c/twin_environment.c")));
    Twin {
        runtime: unpack_file("vendor.so", &copy).unwrap(),
        preload: unpack_file("cpuenv.so", &fs::read(answers).unwrap()).unwrap(),
    }
});
