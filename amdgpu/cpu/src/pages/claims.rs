//! Which of the process's readable addresses belong to a device and not to the host.
//!
//! Freed device memory stays mapped for a while. A copy that took it for the host's would crash when it went.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};
use std::time::Duration;

use super::{Mapping, Pages};

static TABLE: RwLock<Table> = RwLock::new(Table::EMPTY);

pub(super) struct Table {
    by_start: BTreeMap<u64, Entry>,
    /// Each is either still mapped, or already free for the host to map. Only its release can tell which.
    releasing: Vec<Range<u64>>,
}

struct Entry {
    end: u64,
    /// The part that anyone may use who keeps the mapping alive.
    open: Range<u64>,
    mapping: Weak<Mapping>,
    is_reservation: bool,
}

pub(super) fn write() -> RwLockWriteGuard<'static, Table> {
    TABLE.write().unwrap_or_else(PoisonError::into_inner)
}

impl Table {
    const EMPTY: Self = Self { by_start: BTreeMap::new(), releasing: Vec::new() };

    pub(super) fn add(&mut self, range: Range<u64>, open: Range<u64>, mapping: Weak<Mapping>) -> Claim {
        self.by_start.insert(range.start, Entry { end: range.end, open, mapping, is_reservation: false });
        Claim { range, is_releasing: false }
    }

    fn overlapping(&self, range: &Range<u64>) -> Option<&Entry> {
        let (_, last) = self.by_start.range(..range.end).next_back()?;
        (last.end > range.start).then_some(last)
    }
}

/// Marks a range as a device's. Call [`begin_release`](Self::begin_release) before unmapping it, and drop this after.
pub struct Claim {
    range: Range<u64>,
    is_releasing: bool,
}

impl Claim {
    /// For memory that a driver has mapped.
    pub fn new(range: Range<u64>) -> Self {
        write().add(range, 0..0, Weak::new())
    }

    /// For addresses at which the program maps memory.
    pub fn of_reservation(range: Range<u64>) -> Self {
        let entry = Entry { end: range.end, open: 0..0, mapping: Weak::new(), is_reservation: true };
        write().by_start.insert(range.start, entry);
        Self { range, is_releasing: false }
    }

    pub fn begin_release(&mut self) {
        let mut table = write();
        table.by_start.remove(&self.range.start);
        table.releasing.push(self.range.clone());
        self.is_releasing = true;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut table = write();
        if !self.is_releasing {
            table.by_start.remove(&self.range.start);
        } else if let Some(index) = table.releasing.iter().position(|range| *range == self.range) {
            table.releasing.swap_remove(index);
        }
        // Empty collections keep some memory, which unloading the library would leak.
        if table.by_start.is_empty() && table.releasing.is_empty() {
            *table = Table::EMPTY;
        }
    }
}

/// A view of the claims, which do not change while it lasts. Its holder must not make or drop [`Pages`].
pub struct Claims(RwLockReadGuard<'static, Table>);

impl Claims {
    /// Waits until nothing in `range` is being released.
    pub fn settled_in(range: &Range<u64>) -> Self {
        loop {
            let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
            if !table.releasing.iter().any(|other| other.start < range.end && range.start < other.end) {
                return Self(table);
            }
            drop(table);
            std::thread::sleep(Duration::from_micros(50));
        }
    }

    pub fn overlap(&self, range: &Range<u64>) -> bool {
        self.0.overlapping(range).is_some()
    }

    pub(crate) fn reservation_at(&self, address: u64) -> Option<Range<u64>> {
        let (&start, entry) = self.0.by_start.range(..=address).next_back()?;
        (entry.is_reservation && address < entry.end).then_some(start..entry.end)
    }

    /// Keeps the pages that hold all of `range` mapped, unless they are an arena or a driver's.
    pub fn pages_holding(self, range: &Range<u64>) -> Option<Pages> {
        let holds = |entry: &&Entry| entry.open.start <= range.start && range.end <= entry.open.end;
        self.0.overlapping(range).filter(holds)?.mapping.upgrade().map(Pages)
    }
}
