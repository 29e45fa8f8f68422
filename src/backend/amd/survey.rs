//! The search for a runtime one step at a time, for `lazyhip doctor`.

use std::path::{Path, PathBuf};

pub use super::search::{MAJORS, Refusal, candidates, named};
use super::{Api, Runtime, search};
use crate::os::loader;

impl Runtime {
    /// Opens one of the [`candidates`], or the [`named`] file, without starting it.
    pub fn at(path: &Path) -> Result<Self, Refusal> {
        let library = search::open_one(path, named().as_deref() == Some(path))?;
        Ok(Self { api: Api::resolve(&library), library, path: path.into() })
    }

    /// The file that the dynamic loader took, where `path` is a bare name.
    pub fn file(&self) -> Option<PathBuf> {
        Some(loader::object_holding(self.library.symbol(c"hipInit")?.as_ptr() as usize)?.path)
    }

    /// Major, minor and patch. It needs no device.
    pub fn version(&self) -> Option<[i32; 3]> {
        let mut number = 0;
        // SAFETY: that is the function's signature, and the only pointer is to a local.
        let status = unsafe {
            self.function::<unsafe extern "C" fn(*mut i32) -> i32>(c"hipRuntimeGetVersion")?(&mut number)
        };
        (status == 0).then_some([number / 10_000_000, number / 100_000 % 100, number % 100_000])
    }
}
