//! Addresses with no memory behind them, which nothing else in the process is given.

use std::io;
use std::ops::Range;

use lazyhip_cpu::pages::Claim;

use super::memory::PAGE;

const FLAGS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Dropping it also unmaps whatever has been mapped over it.
pub struct Reserved {
    range: Range<u64>,
    claim: Claim,
}

fn map_nothing(address: u64, len: u64, flags: i32) -> io::Result<u64> {
    // SAFETY: only `vacate` replaces anything, and its caller answers for that.
    let start = unsafe { libc::mmap(address as *mut _, len as usize, libc::PROT_NONE, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as u64) }
}

/// # Safety
/// The pages are the caller's, and nothing uses them.
unsafe fn unmap(pages: Range<u64>) {
    if !pages.is_empty() {
        // SAFETY: passed on to the caller.
        unsafe { libc::munmap(pages.start as *mut _, (pages.end - pages.start) as usize) };
    }
}

impl Reserved {
    /// `len` is whole pages. `alignment` is a power of two, and `preferred` is only a hint. Either may be 0.
    /// Faults within it are described as being in a reservation.
    pub fn for_program(len: u64, alignment: u64, preferred: u64) -> io::Result<Self> {
        Self::claimed(len, alignment, preferred, Claim::of_reservation)
    }

    pub fn new(len: u64) -> io::Result<Self> {
        Self::claimed(len, 0, 0, Claim::new)
    }

    fn claimed(len: u64, alignment: u64, preferred: u64, claim: fn(Range<u64>) -> Claim) -> io::Result<Self> {
        let alignment = alignment.max(PAGE as u64);
        let padded = len.checked_add(alignment - PAGE as u64).ok_or(io::ErrorKind::OutOfMemory)?;
        let mut mapped = map_nothing(preferred, len, FLAGS).map(|start| start..start + len)?;
        if !mapped.start.is_multiple_of(alignment) {
            // SAFETY: nobody knows of it.
            unsafe { unmap(mapped) };
            mapped = map_nothing(0, padded, FLAGS).map(|start| start..start + padded)?;
        }
        let start = mapped.start.next_multiple_of(alignment);
        // SAFETY: nobody knows of them.
        [mapped.start..start, start + len..mapped.end].into_iter().for_each(|rest| unsafe { unmap(rest) });
        Ok(Self { range: start..start + len, claim: claim(start..start + len) })
    }

    pub fn range(&self) -> &Range<u64> {
        &self.range
    }

    /// Unmaps what has been mapped over some of its pages, and keeps their addresses. If the process has too many
    /// mappings for that, the old pages stay until they are next replaced.
    ///
    /// # Safety
    /// Nothing uses the pages.
    pub unsafe fn vacate(&self, pages: &Range<u64>) {
        assert!(self.range.start <= pages.start && pages.end <= self.range.end);
        let _ = map_nothing(pages.start, pages.end - pages.start, FLAGS | libc::MAP_FIXED);
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.claim.begin_release();
        // SAFETY: the range is this value's own.
        unsafe { unmap(self.range.clone()) };
    }
}
