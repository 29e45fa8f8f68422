//! Memory for native code. No page is ever writable and executable at once, and none is written again once it can run.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::pages::{PAGE_BYTES, Pages};

/// A kernel's code is mapped in pieces of at least this size, since a process can have only so many mappings.
const MAPPING_BYTES: usize = 64 << 10;
const MAX_KERNEL_BYTES: usize = 16 << 20;
const MAX_PROCESS_BYTES: usize = 256 << 20;

static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);
static IS_REFUSED: AtomicBool = AtomicBool::new(false);

/// Whether the system has refused to make memory executable. It is not asked again, since it may log each refusal.
pub fn is_refused() -> bool {
    IS_REFUSED.load(Relaxed)
}

/// One kernel's code, which is unmapped with it.
#[derive(Default)]
pub struct Executable {
    mappings: Vec<Pages>,
    mapped: usize,
    /// Where the unused pages of the last mapping start and end.
    free: std::ops::Range<usize>,
}

/// Position-independent code, with its constants.
pub struct Image {
    pub bytes: Vec<u8>,
    pub entry: usize,
}

impl Executable {
    pub fn has_room(&self) -> bool {
        !is_refused() && self.mapped < MAX_KERNEL_BYTES && MAPPED_BYTES.load(Relaxed) < MAX_PROCESS_BYTES
    }

    /// Gives the address of the entry.
    pub fn add(&mut self, image: Image) -> Option<*mut u8> {
        let bytes = image.bytes.len().next_multiple_of(PAGE_BYTES);
        if bytes > self.free.len() {
            let size = bytes.max(MAPPING_BYTES);
            self.mappings.push(Pages::arena(size, PAGE_BYTES)?);
            MAPPED_BYTES.fetch_add(size, Relaxed);
            (self.mapped, self.free) = (self.mapped + size, 0..size);
        }
        let start = self.mappings.last()?.start().as_ptr().wrapping_add(self.free.start);
        // SAFETY: these pages are the mapping's, and nothing uses them yet.
        let status = unsafe {
            start.copy_from_nonoverlapping(image.bytes.as_ptr(), image.bytes.len());
            libc::mprotect(start.cast(), bytes, libc::PROT_READ | libc::PROT_EXEC)
        };
        if status != 0 {
            let is_out_of_mappings = std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
            IS_REFUSED.fetch_or(!is_out_of_mappings, Relaxed);
            return None;
        }
        self.free.start += bytes;
        Some(start.wrapping_add(image.entry))
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        MAPPED_BYTES.fetch_sub(self.mapped, Relaxed);
    }
}
