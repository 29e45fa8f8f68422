//! Blocks of host memory that fail softly.

use std::io;

pub use lazyhip_rdna::pages::PAGE_BYTES as PAGE;
use lazyhip_rdna::pages::Pages;

use crate::error::{Result, Status};

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages, known by their address alone because kernels write to them behind Rust's back.
///
/// Even a few bytes get a page: in the host's heap, a copy to a freed block would corrupt that heap,
/// where an unmapped page can be told from a live one.
pub struct Block {
    pages: Pages,
    size: usize,
}

impl Block {
    pub fn new(len: usize) -> Result<Self> {
        Self::aligned(len, 1)
    }

    pub fn aligned(len: usize, alignment: u32) -> Result<Self> {
        let size = len.max(1).checked_next_multiple_of(PAGE).unwrap_or(len);
        let pages =
            Pages::new(size, (alignment as usize).next_power_of_two().max(PAGE)).ok_or_else(|| {
                Status::OutOfMemory.because(format!("cannot map {len} bytes: {}", io::Error::last_os_error()))
            })?;
        if size >= HUGE_PAGE {
            // SAFETY: advice on the mapping just made. Where it is refused, small pages do.
            unsafe { libc::madvise(pages.start().as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
        }
        Ok(Self { pages, size })
    }

    pub fn holding(bytes: &[u8]) -> Result<Self> {
        let block = Self::new(bytes.len())?;
        // SAFETY: the block is new, and at least as long.
        unsafe { block.pages.start().as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(block)
    }

    pub fn address(&self) -> u64 {
        self.pages.address()
    }

    /// The length asked for, rounded up.
    pub fn size(&self) -> u64 {
        self.size as u64
    }
}
