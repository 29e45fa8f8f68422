//! A kernel's arguments, copied from either of the two forms that HIP takes them in.

use std::ptr;

use crate::abi::Abi;
use crate::device::KernelTraits;
use crate::error::{Result, Status};

pub const MAX_ARGUMENT_BYTES: usize = 1 << 20;

// The keys of `extra`.
const BUFFER: u64 = 1;
const SIZE: u64 = 2;
const END: u64 = 3;

/// A launch's `kernelParams` and `extra`.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub pointers: *const *const u8,
    pub extra: *const u64,
}

impl Arguments {
    /// The parameters, each at its offset.
    ///
    /// # Safety
    /// The arguments are as HIP documents them, for this kernel.
    #[inline]
    pub(super) unsafe fn gather(self, traits: &KernelTraits, abi: Abi) -> Result<Vec<u8>> {
        let Self { pointers, extra } = self;
        Status::InvalidValue
            .unless(pointers.is_null() || extra.is_null(), "both kernelParams and extra are given")?;
        let parameters = traits.parameters.as_deref();
        let wanted =
            parameters.map(|parameters| parameters.iter().map(|parameter| parameter.end).max().unwrap_or(0));
        if !extra.is_null() {
            // SAFETY: passed on to the caller.
            return unsafe { read_extra(extra, wanted, abi) };
        }
        let unknown = || {
            Status::NotSupported
                .because("kernelParams of PTX kernels need NVIDIA driver 550 or later; use extra")
        };
        // Not `vec![0; _]`: glibc's `calloc` passes the thread's cache by, and takes a lock.
        let mut buffer = Vec::with_capacity(wanted.ok_or_else(unknown)?);
        for (index, parameter) in parameters.into_iter().flatten().enumerate() {
            buffer.resize(buffer.len().max(parameter.end), 0);
            // SAFETY: the caller gives a pointer to each parameter's bytes.
            unsafe {
                let given =
                    if pointers.is_null() { ptr::null() } else { pointers.add(index).read_unaligned() };
                Status::InvalidValue.unless(!given.is_null(), "a kernel argument is missing")?;
                ptr::copy_nonoverlapping(given, buffer[parameter.clone()].as_mut_ptr(), parameter.len());
            }
        }
        Ok(buffer)
    }
}

/// `wanted` is how many bytes the kernel takes, if that is known.
///
/// # Safety
/// `extra` is readable up to its end or its first mistake, and what it points to is valid.
unsafe fn read_extra(extra: *const u64, wanted: Option<usize>, abi: Abi) -> Result<Vec<u8>> {
    // SAFETY: each key is checked before anything after it is read.
    let item = |index| unsafe { extra.add(index).read_unaligned() };
    let well_formed = item(0) == BUFFER && item(2) == SIZE && item(4) == END;
    let if_malformed = if abi.is_before_5_3() { Status::NotInitialized } else { Status::InvalidValue };
    if_malformed
        .unless(well_formed, "extra must hold a buffer pointer, a buffer size and an end, in that order")?;
    let (bytes, size) = (item(1) as *const u8, item(3) as *const usize);

    let len = match wanted {
        // Before HIP 7 the size is never read, and programs have come to pass anything.
        Some(wanted) if abi.major < 7 => wanted,
        _ => {
            Status::InvalidValue.unless(!size.is_null(), "the pointer to the buffer's size is null")?;
            // SAFETY: the caller gives a pointer to the size.
            let given = unsafe { size.read_unaligned() };
            Status::LaunchOutOfResources
                .unless(given == 0 || wanted != Some(0), "the kernel takes no arguments")?;
            Status::InvalidValue
                .unless(given > 0 || wanted.unwrap_or(0) == 0, "the kernel's arguments are missing")?;
            given.min(wanted.unwrap_or(MAX_ARGUMENT_BYTES))
        }
    };
    let mut buffer = vec![0; wanted.unwrap_or(len)];
    if len > 0 {
        Status::InvalidValue.unless(!bytes.is_null(), "the argument buffer is null")?;
        // SAFETY: the caller's buffer holds the kernel's arguments, and ours is at least as long.
        unsafe { ptr::copy_nonoverlapping(bytes, buffer.as_mut_ptr(), len) };
    }
    Ok(buffer)
}
