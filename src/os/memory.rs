//! Mappings of host memory. Failing to get one is an error, where Rust's allocator would abort.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

pub use lazyhip_cpu::pages::PAGE_BYTES as PAGE;
use lazyhip_cpu::pages::Pages;

use crate::error::{Result, Status};

pub const HUGE_PAGE: usize = 2 << 20;

/// Zeroed pages, known by their address alone because kernels write to them behind Rust's back.
pub struct Mapping {
    pages: Pages,
    size: usize,
}

impl Mapping {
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
            pages.use_huge_pages(true);
        }
        Ok(Self { pages, size })
    }

    pub fn holding(bytes: &[u8]) -> Result<Self> {
        let mapping = Self::new(bytes.len())?;
        // SAFETY: the mapping is new, and at least as long.
        unsafe { mapping.pages.start().as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(mapping)
    }

    pub fn address(&self) -> u64 {
        self.pages.address()
    }

    /// See [`Pages::leak`].
    pub fn leak(self) {
        self.pages.leak();
    }

    /// The length asked for, rounded up.
    pub fn size(&self) -> u64 {
        self.size as u64
    }
}

/// Gives the whole pages within `range` back to the system. They stay mapped, and read as zeros.
///
/// # Safety
/// The range is private, anonymous memory that nothing uses.
pub unsafe fn discard(range: Range<u64>) {
    let (start, end) = ((range.start as usize).next_multiple_of(PAGE), range.end as usize / PAGE * PAGE);
    // SAFETY: passed on to the caller.
    unsafe {
        // The system refuses to take pages that the host has locked.
        if start < end && libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED) < 0 {
            (start as *mut u8).write_bytes(0, end - start);
        }
    }
}

/// Puts new, zeroed pages in the place of some that are mapped, and says whether that has worked.
///
/// # Safety
/// The range is whole pages that nothing uses.
pub unsafe fn map_again(range: &Range<u64>, is_shared: bool) -> bool {
    let sharing = if is_shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
    let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    let (start, len) = (range.start as *mut _, (range.end - range.start) as usize);
    // SAFETY: passed on to the caller.
    unsafe { libc::mmap(start, len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) == start }
}

/// It is only advice.
pub fn use_huge_pages(range: &Range<u64>) {
    // SAFETY: it changes no contents.
    unsafe { libc::madvise(range.start as *mut _, (range.end - range.start) as usize, libc::MADV_HUGEPAGE) };
}

/// Takes pages out of the page table until their next use, and says whether that has worked.
///
/// # Safety
/// The range starts a page, and its pages are mapped as shared. Private ones would lose their contents.
pub unsafe fn unmap_pages(range: &Range<u64>) -> bool {
    // SAFETY: passed on to the caller.
    unsafe {
        libc::madvise(range.start as *mut _, (range.end - range.start) as usize, libc::MADV_DONTNEED) == 0
    }
}

/// The process's page table. Where the system does not show it, it seems empty.
pub struct PageMap(Option<File>);

impl PageMap {
    pub fn open() -> Self {
        Self(File::open("/proc/self/pagemap").ok())
    }

    /// Whether any page of the range is in it.
    pub fn has_any(&self, range: &Range<u64>) -> bool {
        const IS_PRESENT: u64 = 1 << 63;
        let (first, end) = (range.start / PAGE as u64, range.end.div_ceil(PAGE as u64));
        let mut buffer = [[0; 8]; 512];
        (first..end).step_by(buffer.len()).any(|page| {
            let count = buffer.len().min((end - page) as usize);
            let entries = &mut buffer[..count];
            self.0
                .as_ref()
                .is_some_and(|file| file.read_exact_at(entries.as_flattened_mut(), 8 * page).is_ok())
                && entries.iter().any(|&entry| u64::from_ne_bytes(entry) & IS_PRESENT != 0)
        })
    }
}
