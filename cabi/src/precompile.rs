//! The library's side of `lazyhip precompile`. cli/src/precompile/compiler.rs is the only caller. These exports are in
//! no header, and are not promised.

use std::slice;

use lazyhip_core::internal::{Precompiler, Status};

use crate::plugin::{boundary, lazyhip_status};

/// # Safety
/// `code` has `size` bytes, and `opened` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lazyhip_private_precompiler_open(
    code: *const u8,
    size: usize,
    opened: Option<&mut *mut Precompiler>,
) -> lazyhip_status {
    boundary(|| {
        let opened = opened.filter(|_| !code.is_null()).ok_or_else(null_pointer)?;
        // SAFETY: it is not null, and the caller vouches for the rest.
        *opened = Box::into_raw(Box::new(Precompiler::open(unsafe { slice::from_raw_parts(code, size) })?));
        Ok(())
    })
}

/// Several threads may call it at once.
#[unsafe(no_mangle)]
pub extern "C" fn lazyhip_private_precompile(
    precompiler: Option<&Precompiler>,
    kernel: usize,
    was_compiled: Option<&mut bool>,
) -> lazyhip_status {
    boundary(|| {
        let (precompiler, was_compiled) = precompiler.zip(was_compiled).ok_or_else(null_pointer)?;
        precompiler.compile(kernel).map(|compiled| *was_compiled = compiled)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn lazyhip_private_precompiler_close(precompiler: Option<Box<Precompiler>>) -> lazyhip_status {
    boundary(|| precompiler.map(drop).ok_or_else(null_pointer))
}

fn null_pointer() -> lazyhip_core::Error {
    Status::InvalidValue.because("a pointer is null")
}
