//! Blocks of host memory that fail softly.

use std::{io, ptr};

use crate::error::{Result, Status};

pub const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages, known by their address alone because kernels write to them behind Rust's back.
///
/// Even a few bytes get a page: in the host's heap, a copy to a freed block would corrupt that heap,
/// where an unmapped page can be told from a live one.
pub struct Block {
    address: usize,
    size: usize,
}

impl Block {
    pub fn new(len: usize) -> Result<Self> {
        let size = len.max(1).checked_next_multiple_of(PAGE).unwrap_or(len);
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: asks for a new mapping, wherever there is room.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let reason = io::Error::last_os_error();
            return Err(Status::OutOfMemory.because(format!("cannot map {len} bytes: {reason}")));
        }
        if size >= HUGE_PAGE {
            // SAFETY: advice on the mapping just made. Where it is refused, small pages do.
            unsafe { libc::madvise(start, size, libc::MADV_HUGEPAGE) };
        }
        Ok(Self { address: start as usize, size })
    }

    pub fn address(&self) -> u64 {
        self.address as u64
    }

    /// The length asked for, rounded up.
    pub fn size(&self) -> u64 {
        self.size as u64
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: releases exactly what `new` mapped.
        unsafe { libc::munmap(self.address as *mut _, self.size) };
    }
}
