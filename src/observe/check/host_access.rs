//! The host's own reads and writes of device memory, which crash on most GPUs.
//!
//! No signal is involved. Watched memory is mapped as shared, so its pages can be unmapped and keep their contents.
//! That is done when the host has waited and the device has no work. A page that is mapped again by the time that
//! the next work is submitted has been touched by the host.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::CallSite;
use crate::os::memory::{PageMap, unmap_pages};

/// Each pause costs two system calls for an allocation, so it is watched in only so many.
const MAX_PAUSES: u32 = 256;
/// The device takes a page fault for each page that it uses after a pause. An allocation is watched until it has
/// been used in this many bytes' worth of pauses, or in `MIN_REMAPS` if that is more.
const REMAPPED_BYTES: u64 = 32 << 20;
const MIN_REMAPS: u64 = 3;

#[derive(Default)]
pub struct HostWatch {
    by_start: BTreeMap<u64, Watched>,
    unfinished_work: usize,
    /// Whether work has been submitted since the latest pause began.
    is_working: bool,
}

struct Watched {
    bytes: Range<u64>,
    pauses_left: u32,
    remaps_left: u64,
    /// The call at which its pages were unmapped, unless there has been work since.
    unmapped_at: Option<Option<Arc<CallSite>>>,
}

pub struct Access {
    /// That of the allocation.
    pub start: u64,
    pub after: Option<Arc<CallSite>>,
}

impl Watched {
    fn take_access(&mut self, pages: &PageMap) -> Option<Access> {
        let after = self.unmapped_at.take()?;
        // `mlockall` maps every page too, and those cannot be unmapped.
        (pages.has_any(&self.bytes) && self.unmap()).then_some(Access { start: self.bytes.start, after })
    }

    fn unmap(&self) -> bool {
        // SAFETY: the memory is shared, so nothing is lost.
        unsafe { unmap_pages(&self.bytes) }
    }
}

impl HostWatch {
    pub fn add(&mut self, bytes: Range<u64>, site: Option<Arc<CallSite>>) {
        let remaps_left = (REMAPPED_BYTES / (bytes.end - bytes.start)).max(MIN_REMAPS);
        let unmapped_at = (!self.is_working).then_some(site);
        let watched = Watched { bytes, pauses_left: MAX_PAUSES, remaps_left, unmapped_at };
        if watched.unmap() {
            self.by_start.insert(watched.bytes.start, watched);
        }
    }

    pub fn remove(&mut self, start: u64) -> Option<Access> {
        self.by_start.remove(&start)?.take_access(&PageMap::open())
    }

    pub fn add_work(&mut self) -> Vec<Access> {
        self.unfinished_work += 1;
        self.resume()
    }

    pub fn end_work(&mut self) {
        self.unfinished_work -= 1;
    }

    /// Ends the pause, if there is one.
    pub fn resume(&mut self) -> Vec<Access> {
        if std::mem::replace(&mut self.is_working, true) || self.by_start.is_empty() {
            return Vec::new();
        }
        let pages = PageMap::open();
        self.by_start.values_mut().filter_map(|watched| watched.take_access(&pages)).collect()
    }

    pub fn can_pause(&self) -> bool {
        self.is_working && self.unfinished_work == 0
    }

    pub fn pause(&mut self, site: Option<Arc<CallSite>>) {
        if !self.can_pause() {
            return;
        }
        self.is_working = false;
        let pages = (!self.by_start.is_empty()).then(PageMap::open);
        self.by_start.retain(|_, watched| {
            let was_used = pages.as_ref().is_some_and(|pages| pages.has_any(&watched.bytes));
            if watched.pauses_left == 0 || was_used && (watched.remaps_left == 0 || !watched.unmap()) {
                return false;
            }
            watched.pauses_left -= 1;
            watched.remaps_left -= u64::from(was_used);
            watched.unmapped_at = Some(site.clone());
            true
        });
    }
}
