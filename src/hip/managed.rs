//! A `__managed__` variable's home: host pages, unless AMD's runtime gives it another.

use std::ops::Range;
use std::ptr;

use super::symbol::Symbol;
use crate::error::Result;
use crate::os::memory::Block;

pub struct Managed {
    pub symbol: Symbol,
    pub range: Range<u64>,
    pub pages: Block,
}

impl Managed {
    /// Fills the pages, and points the host's code at them.
    ///
    /// # Safety
    /// The symbol's key is a pointer that may be overwritten, and `initial` is null or has `size` readable bytes.
    pub(super) unsafe fn new(symbol: Symbol, initial: u64, size: u64, alignment: u32) -> Result<Self> {
        let pages = Block::aligned(size as usize, alignment)?;
        let start = pages.address();
        // SAFETY: the pages have room for `size` bytes from `start`; the caller vouches for the rest.
        unsafe {
            if initial != 0 {
                ptr::copy_nonoverlapping(initial as *const u8, start as *mut u8, size as usize);
            }
            (symbol.key as *mut u64).write(start);
        }
        Ok(Self { symbol, range: start..start + size.max(1), pages })
    }
}
