//! Zeroed memory straight from the system: untouched pages cost nothing, and failure is an answer.

use std::ptr::NonNull;

pub const PAGE_BYTES: usize = 4096;

pub struct Pages {
    mapping: NonNull<u8>,
    mapped: usize,
    skipped: usize,
}

// SAFETY: this only owns the mapping; those who use the pointer answer for how they do.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    /// `alignment` is a power of two, and at least a page.
    pub fn new(bytes: usize, alignment: usize) -> Option<Self> {
        let mapped = bytes.max(1).checked_add(alignment - PAGE_BYTES)?;
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let mapping = unsafe { libc::mmap(std::ptr::null_mut(), mapped, protection, flags, -1, 0) };
        let mapping = NonNull::new(mapping.cast::<u8>()).filter(|_| mapping != libc::MAP_FAILED)?;
        Some(Self { mapping, mapped, skipped: mapping.addr().get().wrapping_neg() % alignment })
    }

    /// For memory of which little is likely to be touched, where a huge page would be nearly all waste.
    pub fn sparse(bytes: usize) -> Option<Self> {
        let pages = Self::new(bytes, PAGE_BYTES)?;
        // SAFETY: it is only advice, about this value's own mapping.
        unsafe { libc::madvise(pages.mapping.as_ptr().cast(), pages.mapped, libc::MADV_NOHUGEPAGE) };
        Some(pages)
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the mapping has room for what alignment skips.
        unsafe { self.mapping.add(self.skipped) }
    }

    pub fn address(&self) -> u64 {
        self.start().as_ptr().expose_provenance() as u64
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), self.mapped) };
    }
}
