//! Asks the kernel about a caller's addresses, where touching them could crash.

use std::ops::Range;
use std::{fs, io};

use super::memory::PAGE;

/// Whether the kernel says that reading `len` bytes would fault: at either end or, in a long range, in a hole between.
pub fn is_unreadable(start: u64, len: u64) -> bool {
    // Beside reading this much, a second system call costs nothing.
    const LONG: u64 = 1 << 20;
    has_unreadable_end(start, len) || len > LONG && has_hole(start, len)
}

fn has_hole(start: u64, len: u64) -> bool {
    let into_page = start % PAGE as u64;
    // SAFETY: this advice changes no contents, and is true of memory that is about to be used.
    let advised = unsafe {
        libc::madvise(
            (start - into_page) as *mut _,
            len.saturating_add(into_page) as usize,
            libc::MADV_WILLNEED,
        )
    };
    advised < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM)
}

fn has_unreadable_end(start: u64, len: u64) -> bool {
    let ends = [start, start.saturating_add(len.saturating_sub(1))];
    let remote = ends.map(|address| libc::iovec { iov_base: address as *mut _, iov_len: 1 });
    let mut bytes = [0_u8; 2];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: 2 };
    // SAFETY: writes two bytes to `bytes`; the kernel checks the other addresses.
    let read = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, remote.as_ptr(), 2, 0) };
    read == 1 || read < 0 && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
}

/// Whether the kernel's list of mappings shows a hole in a range, or a part that cannot be written.
pub fn is_unwritable(range: &Range<u64>) -> bool {
    let Ok(mappings) = fs::read("/proc/self/maps") else { return false };
    let writable = String::from_utf8_lossy(&mappings);
    let writable = writable.lines().filter_map(|line| {
        let (start, rest) = line.split_once('-')?;
        let (end, _) = rest.split_once(' ').filter(|(_, rights)| rights.starts_with("rw"))?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    });
    writable
        .fold(range.start, |reached, mapping| if mapping.contains(&reached) { mapping.end } else { reached })
        < range.end
}
