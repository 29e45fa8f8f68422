//! The search for a runtime one step at a time, for `lazyhip doctor`.

use std::path::Path;

pub use super::open::Refusal;
use super::{Api, Runtime, open};
pub use crate::abi::search::{MAJORS, candidates, installations, installed_file, named};

impl Runtime {
    /// Opens one of the [`candidates`], or the [`named`] file, without starting it.
    pub fn at(path: &Path) -> Result<Self, Refusal> {
        let (library, path) = open::open_one(path, named().as_deref() == Some(path))?;
        Ok(Self { api: Api::resolve(&library), library, path })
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
