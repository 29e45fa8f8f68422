//! Every range that devices can reach, and what kind of memory it is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use lazyhip_cpu::pages::Claims;
use once_cell::race::OnceBox;

use super::advice::Advice;
use super::ipc::{Import, Listing};
use super::virtual_memory::Mapped;
use super::{Block, Pool, Runtime};
use crate::device::{Memory, MemoryKind};
use crate::error::{Error, Result, Status};
use crate::handle::{Handle, new_handle};
use crate::log;
use crate::observe::check::{Region, checks};
use crate::os::probe::is_unreadable;
use crate::os::sync::RwLock;

const PITCH_ALIGNMENT: u64 = 256;
const ADDRESS_SPACE: u64 = 1 << 47;
/// Flags of `hipExtMallocWithFlags`.
pub(super) const FINE_GRAINED: u32 = 1;
pub(super) const UNCACHED: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    Device,
    Pinned,
    Managed,
    Registered,
}

pub(super) enum Owner {
    Program,
    /// A variable of this module or fat binary.
    Code(Handle),
    /// Lent by a pool, from a block of this size.
    Pool(Arc<Pool>, u64),
    Mapped(Arc<Mapped>),
    /// Another process.
    Imported(Import),
    /// Allocated by a graph's node.
    Graph(Arc<Block>),
}

pub struct Allocation {
    pub id: u64,
    pub range: Range<u64>,
    pub kind: AllocationKind,
    pub device: usize,
    pub flags: u32,
    pub advice: Advice,
    /// Whether a copy or fill that is not asynchronous by name always waits.
    pub is_synchronous: AtomicBool,
    /// Once it has been exported. It is withdrawn before the memory goes.
    pub(super) listing: OnceBox<Listing>,
    pub(super) owner: Owner,
    pub(super) memory: Arc<dyn Memory>,
}

impl Allocation {
    pub(super) fn new(
        memory: Arc<dyn Memory>,
        len: u64,
        kind: AllocationKind,
        device: usize,
        owner: Owner,
    ) -> Self {
        let range = memory.address()..memory.address() + len;
        Self {
            id: new_handle(),
            range,
            kind,
            device,
            flags: 0,
            advice: Advice::default(),
            is_synchronous: false.into(),
            listing: OnceBox::new(),
            owner,
            memory,
        }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn pool(&self) -> Option<Handle> {
        if let Owner::Pool(pool, _) = &self.owner { Some(pool.handle) } else { None }
    }

    pub(super) fn is_variable(&self) -> bool {
        matches!(self.owner, Owner::Code(_))
    }
}

/// What is removed is dropped by the caller, outside the lock: freeing may wait for a device.
#[derive(Default)]
pub(super) struct Allocations {
    by_start: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    removals: AtomicU64,
}

impl Allocations {
    /// Gives the address. A range that is known already keeps its entry.
    pub fn insert(&self, allocation: Allocation) -> u64 {
        let allocation = Arc::new(allocation);
        self.by_start.write().entry(allocation.range.start).or_insert_with(|| Arc::clone(&allocation));
        allocation.range.start
    }

    pub fn overlapping(&self, range: Range<u64>) -> Option<Arc<Allocation>> {
        let by_start = self.by_start.read();
        by_start
            .range(..range.end)
            .next_back()
            .map(|(_, last)| last)
            .filter(|last| last.range.end > range.start)
            .cloned()
    }

    pub fn matching(&self, wanted: impl Fn(&Allocation) -> bool) -> Vec<Arc<Allocation>> {
        self.by_start.read().values().filter(|allocation| wanted(allocation)).cloned().collect()
    }

    pub fn remove(&self, start: u64, wanted: impl Fn(&Allocation) -> bool) -> Option<Arc<Allocation>> {
        self.remove_within(start..start.saturating_add(1), wanted).pop()
    }

    pub fn remove_within(
        &self,
        starts: Range<u64>,
        wanted: impl Fn(&Allocation) -> bool,
    ) -> Vec<Arc<Allocation>> {
        let mut by_start = self.by_start.write();
        self.removals.fetch_add(1, Ordering::AcqRel);
        by_start
            .extract_if(starts, |_, allocation| wanted(allocation))
            .map(|(_, allocation)| allocation)
            .collect()
    }

    /// While this stays the same, every range that was valid still is.
    pub fn removals(&self) -> u64 {
        self.removals.load(Ordering::Acquire)
    }
}

pub(super) fn not_an_allocation(address: u64) -> Error {
    Status::InvalidValue.because(format!("{address:#x} is not the start of a live allocation"))
}

impl Runtime {
    /// Zero bytes give a null pointer.
    pub fn allocate(&self, kind: MemoryKind, len: u64, flags: u32) -> Result<u64> {
        self.refuse_during_capture()?;
        if len == 0 {
            return Ok(0);
        }
        let device = self.current_device();
        let memory = self.obtain(device, kind, len)?;
        if let Some(checks) =
            checks().filter(|_| kind == MemoryKind::Device && [FINE_GRAINED, UNCACHED].contains(&flags))
        {
            checks.share_with_host(memory.address(), Region::FineGrained);
        }
        let kind = match kind {
            MemoryKind::Device => AllocationKind::Device,
            MemoryKind::Pinned => AllocationKind::Pinned,
            MemoryKind::Managed => AllocationKind::Managed,
        };
        Ok(self
            .allocations
            .insert(Allocation { flags, ..Allocation::new(memory, len, kind, device, Owner::Program) }))
    }

    /// Memory from the device, for which the pools give up theirs if need be.
    pub(super) fn obtain(&self, device: usize, kind: MemoryKind, len: u64) -> Result<Arc<dyn Memory>> {
        let total_memory = self.device(device).properties().total_memory;
        let most = if kind == MemoryKind::Pinned { ADDRESS_SPACE } else { total_memory };
        Status::OutOfMemory.unless(len <= most, "more memory wanted than the device has")?;
        match self.device(device).allocate(kind, len) {
            Err(error) if error.status() == Status::OutOfMemory && self.empty_pools(device) => {
                self.device(device).allocate(kind, len)
            }
            obtained => obtained,
        }
    }

    /// Gives the address and the pitch. `rows` is the height and the depth.
    pub fn allocate_pitched(&self, width: u64, rows: [u64; 2]) -> Result<(u64, u64)> {
        if width == 0 || rows.contains(&0) {
            return Ok((0, 0));
        }
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT);
        let pitch = pitch.ok_or_else(|| Status::InvalidValue.because("the rows are too wide"))?;
        let len = rows.into_iter().fold(pitch, u64::saturating_mul);
        Ok((self.allocate(MemoryKind::Device, len, 0)?, pitch))
    }

    /// Waits for all streams first, since any of them may be using the memory.
    pub fn free(&self, address: u64, host_only: bool) -> Result<()> {
        self.refuse_during_capture()?;
        if address == 0 {
            return Ok(());
        }
        let can_be_freed = |allocation: &Arc<Allocation>| {
            allocation.kind != AllocationKind::Registered
                && !(host_only && allocation.kind == AllocationKind::Device)
        };
        let found =
            self.allocation_at(address).filter(can_be_freed).ok_or_else(|| not_an_allocation(address))?;
        match found.owner {
            Owner::Imported(Import { pool: Some(_), .. }) => return self.close_memory(address),
            Owner::Imported(_) => {
                return Err(Status::InvalidValue.because("hipIpcCloseMemHandle closes that"));
            }
            Owner::Mapped(_) => return Err(Status::InvalidValue.because("hipMemUnmap ends a mapping")),
            _ => {}
        }
        // AMD's runtime accepts both of these mistakes.
        if found.is_variable() {
            log::notice(format_args!("the program frees a device variable, which belongs to its module"));
            return Ok(());
        }
        if found.range.start != address {
            log::notice(format_args!(
                "the program frees a pointer into an allocation, which frees all of it"
            ));
        }
        let removed = self.allocations.remove(found.range.start, |allocation| allocation.id == found.id);
        let released = self.release(&[removed.ok_or_else(|| not_an_allocation(address))?]);
        drop(found);
        self.tidy_graph_memory();
        released
    }

    /// A fault that the wait brings to light is reported, and the memory released all the same.
    fn release(&self, allocations: &[Arc<Allocation>]) -> Result<()> {
        let users = (0..self.devices.len())
            .filter(|&device| allocations.iter().any(|allocation| self.can_reach(device, allocation)));
        let waited = users.map(|device| self.drain(device)).fold(Ok(()), Result::and);
        for allocation in allocations {
            if let Owner::Pool(pool, size) = &allocation.owner {
                pool.write_off(allocation.size(), *size);
            }
        }
        waited
    }

    pub(super) fn free_all(&self, device: usize) {
        let unwanted = |allocation: &Allocation| {
            allocation.device == device && !allocation.is_variable() && !allocation.is_mapping()
        };
        let _ = self.release(&self.allocations.remove_within(0..u64::MAX, unwanted));
    }

    /// # Safety
    /// The range stays mapped until it is unregistered.
    pub unsafe fn register_host_memory(&self, start: u64, len: u64, flags: u32) -> Result<()> {
        self.refuse_during_capture()?;
        let end = start.checked_add(len).filter(|_| len > 0);
        let end = end.ok_or_else(|| Status::InvalidValue.because("the range is empty or too long"))?;
        if let Some(earlier) = self.allocations.overlapping(start..end) {
            let is_registered = earlier.kind == AllocationKind::Registered;
            // AMD's runtime keeps the first registration at an address, and one call undoes both.
            if is_registered && earlier.range.start == start && end <= earlier.range.end {
                return Ok(());
            }
            let status =
                if is_registered { Status::HostMemoryAlreadyRegistered } else { Status::InvalidValue };
            return Err(status.because("the devices can reach some of the range already"));
        }
        let is_claimed = Claims::settled_in(&(start..end)).overlap(&(start..end));
        Status::InvalidValue.unless(!is_claimed, "the range is not the host's own memory")?;
        // Last, because the checks would take a probe of device memory for the host's use of it.
        Status::InvalidValue.unless(!is_unreadable(start, len), "the range is not mapped")?;
        let device = self.current_device();
        // SAFETY: passed on to the caller.
        let memory = unsafe { self.device(device).register(start..end)? };
        self.allocations.insert(Allocation {
            flags,
            ..Allocation::new(memory, len, AllocationKind::Registered, device, Owner::Program)
        });
        Ok(())
    }

    pub fn unregister_host_memory(&self, start: u64) -> Result<()> {
        self.refuse_during_capture()?;
        Status::InvalidValue.unless(start != 0, "the pointer is null")?;
        let registered =
            self.allocations.remove(start, |allocation| allocation.kind == AllocationKind::Registered);
        let unknown = || Status::HostMemoryNotRegistered.because("no registered range starts there");
        self.release(&[registered.ok_or_else(unknown)?])
    }

    /// The allocation that `address` lies in.
    pub fn allocation_at(&self, address: u64) -> Option<Arc<Allocation>> {
        self.allocations.overlapping(address..address.saturating_add(1))
    }
}
