//! Host memory: blocks of it that fail softly, and how much the machine has to give.

use std::ops::Range;
use std::path::Path;
use std::{fs, io, ptr};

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

/// The machine's memory in bytes, as far as this process's control groups let it be used.
#[derive(Clone, Copy)]
pub struct Supply {
    pub total: u64,
    pub available: u64,
}

impl Supply {
    pub fn now() -> Self {
        // SAFETY: sysconf takes no pointer.
        let pages = |name| unsafe { libc::sysconf(name) }.max(0) as u64 * PAGE as u64;
        let available = field(Path::new("/proc/meminfo"), "MemAvailable:").map(|kib| kib << 10);
        let available = available.unwrap_or_else(|| pages(libc::_SC_AVPHYS_PAGES));
        let mut supply = Self { total: pages(libc::_SC_PHYS_PAGES), available };
        for line in fs::read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
            let (root, group, files) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", group] => {
                    ("/sys/fs/cgroup", group, ["memory.max", "memory.current", "inactive_file"])
                }
                [_, "memory", group] => (
                    "/sys/fs/cgroup/memory",
                    group,
                    ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
                ),
                _ => continue,
            };
            for group in Path::new(group.trim_start_matches('/')).ancestors() {
                supply.confine(&Path::new(root).join(group), files);
            }
        }
        supply
    }

    fn confine(&mut self, group: &Path, [limit, usage, cache]: [&str; 3]) {
        let Some(limit) = field(&group.join(limit), "") else { return };
        let usage = field(&group.join(usage), "").unwrap_or(0);
        let reclaimable = field(&group.join("memory.stat"), cache).unwrap_or(0);
        self.total = self.total.min(limit);
        self.available = self.available.min(limit.saturating_sub(usage.saturating_sub(reclaimable)));
    }
}

/// The number after `label` on the first line of a file that begins with it.
fn field(file: &Path, label: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
