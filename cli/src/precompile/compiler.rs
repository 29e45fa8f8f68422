//! The library's precompiler. cabi/src/precompile.rs is the other side.

use std::ffi::c_int;

use anyhow::{Context, Result, bail};
use lazyhip_program_support::functions;

use crate::library::{Handle, Library};

/// `LAZYHIP_ERROR_CONFIGURATION`.
const CONFIGURATION: c_int = 8;

functions! {
    Exports {
        fn lazyhip_private_precompiler_open(*const u8, usize, *mut Handle) -> c_int;
        fn lazyhip_private_precompile(Handle, usize, *mut bool) -> c_int;
        fn lazyhip_private_precompiler_close(Handle) -> c_int;
    }
}

pub enum Outcome {
    Compiled,
    AlreadyCached,
    Refused(String),
}

/// Compiles the kernels of one code object. The driver stays started while any of these lives.
pub struct Precompiler<'a> {
    library: &'a Library,
    exports: Exports,
    handle: Handle,
}

impl<'a> Precompiler<'a> {
    pub fn open(library: &'a Library, code: &[u8]) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: the library outlives the exports, and the length is the slice's.
        unsafe {
            let exports = Exports::resolve(&library.opened)
                .context("liblazyhip.so is not of this program's version")?;
            match (exports.lazyhip_private_precompiler_open)(code.as_ptr(), code.len(), &mut handle) {
                0 => Ok(Self { library, exports, handle }),
                status => {
                    bail!("kernels are precompiled for an NVIDIA GPU: {}", library.reason(false, status))
                }
            }
        }
    }

    /// Takes a kernel's index. It fails only if the cache can take no kernel at all.
    pub fn compile(&self, kernel: usize) -> Result<Outcome> {
        let mut was_compiled = false;
        // SAFETY: the handle is open, and the only pointer is to a local.
        match unsafe { (self.exports.lazyhip_private_precompile)(self.handle, kernel, &mut was_compiled) } {
            0 => Ok(if was_compiled { Outcome::Compiled } else { Outcome::AlreadyCached }),
            CONFIGURATION => bail!(self.library.reason(false, CONFIGURATION)),
            status => Ok(Outcome::Refused(self.library.reason(false, status))),
        }
    }
}

impl Drop for Precompiler<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and nothing else has it.
        unsafe { (self.exports.lazyhip_private_precompiler_close)(self.handle) };
    }
}
