//! The memory that kernels may touch. Device addresses are host addresses.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard};

use super::batch::Spares;
use super::check::Checker;
use super::pages::{Claims, PAGE_BYTES};
use super::services::Services;
use super::{read_lock, write_lock};

/// How many freed ranges are remembered, for messages.
const MAX_FREED_RANGES: usize = 1024;
/// In the device's own pages, an address has strayed from an allocation if it is within this, or that one's length.
const NEAR_BYTES: u64 = 16 << 10;

/// Addresses that may be touched, while the [`SpaceGuard`] under which they were found is held.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Region {
    pub start: u64,
    pub end: u64,
}

impl Region {
    #[inline(always)]
    pub fn holds(self, address: u64, bytes: u64) -> bool {
        self.start <= address && address < self.end && bytes <= self.end - address
    }
}

struct Allocation {
    owned: u64,
    insertions: u64,
}

#[derive(Default)]
struct Table {
    /// By start and length.
    live: BTreeMap<(u64, u64), Allocation>,
    freed: VecDeque<(u64, u64)>,
    /// Whether two ranges have ever overlapped. Until then, only the nearest below an address can hold it.
    has_overlaps: bool,
}

/// One device's allocations, and what else its kernels share.
pub struct AddressSpace {
    strict: bool,
    checker: Option<Arc<Checker>>,
    table: RwLock<Table>,
    /// Read-locked by each thread that runs kernel code, so that a removal can wait for them all.
    gate: RwLock<()>,
    waiting_removals: AtomicUsize,
    pub(super) services: OnceLock<Services>,
    pub(super) spares: Mutex<Spares>,
}

/// A read lock on the address space. While it is held, no allocation is removed.
pub(super) struct SpaceGuard<'a> {
    _gate: RwLockReadGuard<'a, ()>,
}

impl AddressSpace {
    /// A `strict` space also refuses the padding after an allocation, and addresses outside shared memory.
    pub fn new(strict: bool) -> Arc<Self> {
        Self::with(strict, None)
    }

    /// A strict space whose launches are [checked](super::check).
    pub fn checked(checker: Arc<Checker>) -> Arc<Self> {
        Self::with(true, Some(checker))
    }

    pub fn checker(&self) -> Option<&Arc<Checker>> {
        self.checker.as_ref()
    }

    fn with(strict: bool, checker: Option<Arc<Checker>>) -> Arc<Self> {
        Arc::new(Self {
            strict,
            checker,
            table: RwLock::default(),
            gate: RwLock::default(),
            waiting_removals: AtomicUsize::new(0),
            services: OnceLock::new(),
            spares: Mutex::default(),
        })
    }

    /// Lets kernels read and write a range. Ranges may overlap, and a repeated one is counted.
    ///
    /// # Safety
    ///
    /// The range stays mapped, readable and writable until the matching [`remove`](Self::remove) returns.
    pub unsafe fn insert(&self, start: u64, len: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.insert_padded(start, len, len) }
    }

    /// Like [`insert`](Self::insert) for an allocation of `len` bytes that really has `owned`.
    ///
    /// # Safety
    ///
    /// As for `insert`, over `owned` bytes.
    pub unsafe fn insert_padded(&self, start: u64, len: u64, owned: u64) {
        let mut table = write_lock(&self.table);
        let last = table.live.range(..(start.saturating_add(owned.max(1)), 0)).next_back();
        table.has_overlaps |=
            last.is_some_and(|(&(other, _), last)| other.saturating_add(last.owned.max(1)) > start);
        let allocation = table.live.entry((start, len)).or_insert(Allocation { owned, insertions: 0 });
        allocation.owned = allocation.owned.min(owned);
        allocation.insertions += 1;
    }

    /// Undoes one insertion. When this returns no kernel can touch the range by way of it.
    pub fn remove(&self, start: u64, len: u64) {
        {
            let mut table = write_lock(&self.table);
            let Some(allocation) = table.live.get_mut(&(start, len)) else { return };
            allocation.insertions -= 1;
            if allocation.insertions == 0 {
                table.live.remove(&(start, len));
                table.freed.truncate(MAX_FREED_RANGES - 1);
                table.freed.push_front((start, len));
            }
        }
        self.waiting_removals.fetch_add(1, Relaxed);
        drop(self.gate.write());
        self.waiting_removals.fetch_sub(1, Relaxed);
    }

    pub(super) fn is_strict(&self) -> bool {
        self.strict
    }

    pub(super) fn guard(&self) -> SpaceGuard<'_> {
        SpaceGuard { _gate: read_lock(&self.gate) }
    }

    /// Whether someone is waiting for the read locks to be released.
    pub(super) fn is_awaited(&self) -> bool {
        self.waiting_removals.load(Relaxed) != 0
    }

    /// An allocation that holds all of an access.
    pub(super) fn find(&self, _: &SpaceGuard, address: u64, bytes: u64) -> Option<Region> {
        self.search(address, |start, len, owned| {
            let region = Region { start, end: start.saturating_add(if self.strict { len } else { owned }) };
            region.holds(address, bytes).then_some(region)
        })
    }

    /// Compilers widen an aligned scalar load past the end of its object. That is let through if it starts
    /// in an allocation and ends within the same 16 bytes as that does, and so within the same page.
    pub(super) fn allows_widened_load(&self, _: &SpaceGuard, address: u64, bytes: u64) -> bool {
        let fits = |start: u64, len: u64, _| {
            let end = start.checked_add(len)?;
            let readable = Region { start, end: end.checked_next_multiple_of(16)? };
            (address < end && readable.holds(address, bytes)).then_some(())
        };
        self.search(address, fits).is_some()
    }

    /// Tries the allocations that start at or below `address`, nearest first.
    fn search<T>(&self, address: u64, accept: impl Fn(u64, u64, u64) -> Option<T>) -> Option<T> {
        let table = read_lock(&self.table);
        let candidates = if table.has_overlaps { usize::MAX } else { 1 };
        let mut below = table.live.range(..=(address, u64::MAX)).rev().take(candidates);
        below.find_map(|(&(start, len), allocation)| accept(start, len, allocation.owned))
    }

    /// Says where a bad address lies. Also gives the start of the allocation that this mentions, if any.
    pub fn describe(&self, address: u64) -> (String, Option<u64>) {
        let byte = address..address.saturating_add(1);
        let is_device_page = Claims::settled_in(&byte).overlap(&byte);
        let table = read_lock(&self.table);
        let distance = |&(start, len): &(u64, u64)| match address.checked_sub(start) {
            Some(into) => into.saturating_add(1).saturating_sub(len),
            None => start - address,
        };
        let is_near = |range: &(u64, u64)| {
            distance(range) <= if is_device_page { range.1.max(NEAR_BYTES) } else { PAGE_BYTES as u64 }
        };
        let nearest = table.live.keys().copied().min_by_key(distance).filter(is_near);
        let freed = table.freed.iter().copied().find(|range| distance(range) == 0);
        let ((start, len), state) = match (nearest, freed) {
            (Some(live), _) if distance(&live) == 0 => (live, "the nearest"),
            (_, Some(freed)) => (freed, "a freed"),
            (Some(live), None) => (live, "the nearest"),
            (None, None) => return (describe_far(address), None),
        };
        let place = match address.checked_sub(start) {
            None => format!("{} bytes before", start - address),
            Some(into) if into < len => format!("{into} bytes into"),
            Some(into) => format!("{} bytes past the end of", into - len),
        };
        (format!("{place} {state} allocation ({len} bytes at {start:#x})"), Some(start))
    }
}

/// For an address that no allocation explains.
fn describe_far(address: u64) -> String {
    const SMALL: i64 = 1 << 20;
    match address.cast_signed() {
        0 => "a null pointer".to_owned(),
        offset @ 1..SMALL => format!("a null pointer plus {offset} bytes"),
        offset @ ..0 if offset > -SMALL => format!("a null pointer minus {} bytes", -offset),
        SMALL..=0xffff_ffff => {
            "far from any allocation (a null pointer with a large index, or half a pointer?)".into()
        }
        _ => "far from any allocation (a wild pointer, or host memory that is not registered?)".to_owned(),
    }
}
