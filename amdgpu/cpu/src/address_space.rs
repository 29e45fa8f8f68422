//! The memory that kernels may touch. Device addresses are host addresses.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard};

use super::batch::Spares;
use super::check::Checker;
use super::pages::{Claims, PAGE_BYTES};
use super::range_set::RangeSet;
use super::reach::{Member, Reach, Rights};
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
    rights: Rights,
}

#[derive(Default)]
struct Table {
    /// By start and length.
    live: BTreeMap<(u64, u64), Allocation>,
    freed: VecDeque<(u64, u64)>,
    /// Whether two ranges have ever overlapped. Until then, only the nearest below an address can hold it.
    has_overlaps: bool,
}

/// What [siblings](AddressSpace::sibling) have in common.
#[derive(Default)]
struct Shared {
    table: RwLock<Table>,
    /// Read-locked by each thread that runs kernel code, so that a removal can wait for them all.
    gate: RwLock<()>,
    waiting_removals: AtomicUsize,
}

/// A device's access to the program's own mappings. An access may lie across those that follow each other.
#[derive(Default)]
struct MappedAccess {
    readable: RangeSet,
    writable: RangeSet,
}

fn region_in(set: &RangeSet, address: u64, bytes: u64) -> Option<Region> {
    let Range { start, end } = set.holding(address)?;
    Some(Region { start, end }).filter(|region| region.holds(address, bytes))
}

/// The allocations as one device sees them, and what else its kernels share.
pub struct AddressSpace {
    strict: bool,
    checker: Option<Arc<Checker>>,
    shared: Arc<Shared>,
    device: Arc<Member>,
    mapped: RwLock<MappedAccess>,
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
        Self::with(strict, None, Arc::default(), 0)
    }

    /// A strict space whose launches are [checked](super::check).
    pub fn checked(checker: Arc<Checker>) -> Arc<Self> {
        Self::with(true, Some(checker), Arc::default(), 0)
    }

    /// The same addresses for another device, whose `index` is below [`MAX_DEVICES`](super::MAX_DEVICES).
    /// The first space has index 0.
    pub fn sibling(&self, index: usize) -> Arc<Self> {
        Self::with(self.strict, self.checker.clone(), Arc::clone(&self.shared), index)
    }

    /// Says what messages are to call the device, in place of its index.
    pub fn set_number(&self, number: usize) {
        self.device.number.store(number, Relaxed);
    }

    pub fn checker(&self) -> Option<&Arc<Checker>> {
        self.checker.as_ref()
    }

    fn with(strict: bool, checker: Option<Arc<Checker>>, shared: Arc<Shared>, index: usize) -> Arc<Self> {
        Arc::new(Self {
            strict,
            checker,
            shared,
            device: Member::new(index),
            mapped: RwLock::default(),
            services: OnceLock::new(),
            spares: Mutex::default(),
        })
    }

    /// Lets this device's kernels, and its peers', read and write a range. Ranges may overlap, and a repeated one is counted.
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
        // SAFETY: the caller's promise.
        unsafe { self.insert_with(start, len, owned, Reach::Peers) }
    }

    /// Like [`insert_padded`](Self::insert_padded), for other devices than those.
    ///
    /// # Safety
    ///
    /// As for that.
    pub unsafe fn insert_with(&self, start: u64, len: u64, owned: u64, reach: Reach) {
        let rights = Rights::new(&self.device, reach);
        let mut table = write_lock(&self.shared.table);
        let last = table.live.range(..(start.saturating_add(owned.max(1)), 0)).next_back();
        table.has_overlaps |=
            last.is_some_and(|(&(other, _), last)| other.saturating_add(last.owned.max(1)) > start);
        let allocation =
            table.live.entry((start, len)).or_insert(Allocation { owned, insertions: 0, rights });
        allocation.owned = allocation.owned.min(owned);
        allocation.insertions += 1;
    }

    /// Undoes one insertion. When this returns no kernel can touch the range by way of it.
    pub fn remove(&self, start: u64, len: u64) {
        {
            let mut table = write_lock(&self.shared.table);
            let Some(allocation) = table.live.get_mut(&(start, len)) else { return };
            allocation.insertions -= 1;
            if allocation.insertions == 0 {
                table.live.remove(&(start, len));
                table.freed.truncate(MAX_FREED_RANGES - 1);
                table.freed.push_front((start, len));
            }
        }
        self.wait_for_kernels();
    }

    /// Lets this device's kernels touch the ranges that start within these bytes, or takes that grant back.
    pub fn grant(&self, start: u64, len: u64, is_allowed: bool) {
        let mut table = write_lock(&self.shared.table);
        let within = table.live.range_mut((start, 0)..(start.saturating_add(len), 0));
        let has_lost = within.fold(false, |lost, (_, it)| it.rights.grant(&self.device, is_allowed) | lost);
        drop(table);
        if has_lost {
            self.wait_for_kernels();
        }
    }

    /// Sets what this device's kernels may do with a mapping. When this returns, none does any more than that.
    ///
    /// # Safety
    ///
    /// The range stays mapped, readable and writable for as long as they may do anything.
    pub unsafe fn set_access(&self, range: Range<u64>, reads: bool, writes: bool) {
        let mut mapped = write_lock(&self.mapped);
        let had_access = mapped.readable.holding(range.start).is_some();
        mapped.readable.set(range.clone(), reads || writes);
        mapped.writable.set(range, writes);
        drop(mapped);
        if had_access && !writes {
            self.wait_for_kernels();
        }
    }

    /// Gives this device peer access to a sibling, or takes that away.
    pub fn set_peer_access(&self, peer: &Self, is_allowed: bool) {
        peer.device.admit(&self.device, is_allowed);
        if !is_allowed {
            self.wait_for_kernels();
        }
    }

    /// Waits until no kernel goes by what it has found in the table before now.
    fn wait_for_kernels(&self) {
        self.shared.waiting_removals.fetch_add(1, Relaxed);
        drop(self.shared.gate.write());
        self.shared.waiting_removals.fetch_sub(1, Relaxed);
    }

    pub fn is_strict(&self) -> bool {
        self.strict
    }

    pub(super) fn guard(&self) -> SpaceGuard<'_> {
        SpaceGuard { _gate: read_lock(&self.shared.gate) }
    }

    /// Whether someone is waiting for the read locks to be released.
    pub(super) fn is_awaited(&self) -> bool {
        self.shared.waiting_removals.load(Relaxed) != 0
    }

    /// Writable memory that holds all of an access.
    pub(super) fn find(&self, _: &SpaceGuard, address: u64, bytes: u64) -> Option<Region> {
        self.search(address, |start, len, owned| {
            let region = Region { start, end: start.saturating_add(if self.strict { len } else { owned }) };
            region.holds(address, bytes).then_some(region)
        })
        .or_else(|| region_in(&read_lock(&self.mapped).writable, address, bytes))
    }

    /// For a read that [`find`](Self::find) has no memory for.
    pub(super) fn find_readable(&self, _: &SpaceGuard, address: u64, bytes: u64) -> Option<Region> {
        region_in(&read_lock(&self.mapped).readable, address, bytes)
    }

    /// Compilers widen an aligned scalar load past the end of its object. That is let through if it starts
    /// in an allocation and ends within the same 16 bytes as that does, and so within the same page.
    pub(super) fn allows_widened_load(&self, _: &SpaceGuard, address: u64, bytes: u64) -> bool {
        let fits = |start: u64, len: u64, _| {
            let end = start.checked_add(len)?;
            let readable = Region { start, end: end.checked_next_multiple_of(16)? };
            (address < end && readable.holds(address, bytes)).then_some(())
        };
        let in_mapping = || {
            let Range { start, end } = read_lock(&self.mapped).readable.holding(address)?;
            fits(start, end - start, 0)
        };
        self.search(address, fits).or_else(in_mapping).is_some()
    }

    /// Tries the allocations that this device may touch and that start at or below `address`, nearest first.
    fn search<T>(&self, address: u64, accept: impl Fn(u64, u64, u64) -> Option<T>) -> Option<T> {
        let table = read_lock(&self.shared.table);
        let candidates = if table.has_overlaps { usize::MAX } else { 1 };
        let below = table.live.range(..=(address, u64::MAX)).rev().take(candidates);
        let mut allowed = below.filter(|(_, allocation)| allocation.rights.allow(&self.device));
        allowed.find_map(|(&(start, len), allocation)| accept(start, len, allocation.owned))
    }

    /// Says where a bad address lies. Also gives the start of the allocation that this mentions, if any.
    pub fn describe(&self, address: u64) -> (String, Option<u64>) {
        let byte = address..address.saturating_add(1);
        let claims = Claims::settled_in(&byte);
        let (is_device_page, reservation) = (claims.overlap(&byte), claims.reservation_at(address));
        drop(claims);
        let table = read_lock(&self.shared.table);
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
            (Some(live), _) if distance(&live) == 0 => match &table.live[&live].rights {
                rights if rights.allow(&self.device) => (live, "the nearest"),
                _ if read_lock(&self.mapped).writable.holding(address).is_some() => (live, "the nearest"),
                rights => return (self.describe_forbidden(address, live, rights), Some(live.0)),
            },
            _ if let Some(Range { start, end }) = reservation
                && nearest.is_none_or(|(start, len)| {
                    !(start..(start + len).next_multiple_of(PAGE_BYTES as u64)).contains(&address)
                }) =>
            {
                let (into, len) = (address - start, end - start);
                let place = format!(
                    "{into} bytes into a reservation ({len} bytes at {start:#x}), where nothing is mapped"
                );
                return (place, freed.map(|(start, _)| start));
            }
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

    fn describe_forbidden(&self, address: u64, (start, len): (u64, u64), rights: &Rights) -> String {
        let [owner, device] = [&rights.owner, &self.device].map(|member| member.number.load(Relaxed));
        let limit = match read_lock(&self.mapped).readable.holding(address) {
            Some(_) => format!("which device {device} can only read"),
            None => format!("to which device {device} has no access"),
        };
        format!(
            "{} bytes into memory of device {owner} ({len} bytes at {start:#x}), {limit}",
            address - start
        )
    }
}

impl Drop for AddressSpace {
    /// The pages of its services go with it, and a sibling's kernels may be running.
    fn drop(&mut self) {
        write_lock(&self.shared.table).live.retain(|_, it| !Arc::ptr_eq(&it.rights.owner, &self.device));
        self.wait_for_kernels();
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
