//! Virtual memory management: the program reserves addresses, creates memory, and maps one to the other.
//!
//! A mapping is an [`Allocation`] like any other, except that a copy or fill may run on into the next.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Runtime;
use super::memory::{Allocation, AllocationKind, Owner};
use crate::device::{Backing, Mapping, Memory, PhysicalMemory, Protection, Reservation, VirtualMemory};
use crate::error::{Error, Result, Status};
use crate::handle::{Handle, new_handle};
use crate::os::sync::Mutex;

/// How long an unmapping waits for other threads' calls to let go of the mapping.
const MAX_HANDOVER: Duration = Duration::from_secs(1);

/// What the program has asked of physical memory, for reading back.
#[derive(Clone, Copy)]
pub struct MemoryRequest {
    pub device: usize,
    pub backing: Backing,
    /// A `hipMemAllocationType`.
    pub kind: i32,
    /// Hints about compression and use, which no device takes.
    pub hints: [u8; 4],
}

struct Physical {
    handle: Handle,
    request: MemoryRequest,
    /// That of imported memory is known only to the device.
    len: Option<u64>,
    memory: Arc<dyn PhysicalMemory>,
}

struct Reserved {
    range: Range<u64>,
    addresses: Arc<dyn Reservation>,
    /// The end of each mapping that the device still has, by its start.
    taken: Mutex<BTreeMap<u64, u64>>,
}

/// A mapping's part of its reservation.
struct Place {
    reserved: Arc<Reserved>,
    start: u64,
    /// For watching from outside.
    presence: Arc<()>,
}

pub(super) struct Mapped {
    /// First, so that the device has unmapped it before its place is free.
    mapping: Arc<dyn Mapping>,
    place: Place,
    physical: Arc<Physical>,
    /// By device. `None` is the host.
    access: Mutex<BTreeMap<Option<usize>, Protection>>,
}

#[derive(Default)]
pub(super) struct VirtualRanges {
    /// By start.
    reservations: Mutex<BTreeMap<u64, Arc<Reserved>>>,
    /// With how many times the program must still release each.
    handles: Mutex<BTreeMap<Handle, (Arc<Physical>, u64)>>,
}

impl Place {
    fn take(reserved: &Arc<Reserved>, range: Range<u64>) -> Result<Self> {
        let mut taken = reserved.taken.lock();
        let is_free = taken.range(..range.end).next_back().is_none_or(|(_, &end)| end <= range.start);
        Status::InvalidValue.unless(is_free, "some of the range is mapped already")?;
        taken.insert(range.start, range.end);
        Ok(Self { reserved: Arc::clone(reserved), start: range.start, presence: Arc::default() })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.reserved.taken.lock().remove(&self.start);
    }
}

impl Memory for Mapped {
    fn address(&self) -> u64 {
        self.place.start
    }
}

/// Mappings that follow each other.
struct Run(Vec<Arc<Mapped>>);

impl Memory for Run {
    fn address(&self) -> u64 {
        self.0[0].address()
    }
}

impl Allocation {
    pub(super) fn is_mapping(&self) -> bool {
        matches!(self.owner, Owner::Mapped(_))
    }
}

fn no_such_memory() -> Error {
    Status::InvalidValue.because("no physical memory has that handle")
}

impl Runtime {
    fn virtual_memory(&self, device: usize) -> Result<&dyn VirtualMemory> {
        self.device(device).virtual_memory()
    }

    pub fn granularity(&self, device: usize) -> Result<u64> {
        self.virtual_memory(device)?.granularity()
    }

    /// Whether memory on the host, and the host's access to mappings, can be had.
    pub fn maps_for_host(&self) -> Result<bool> {
        Ok(self.virtual_memory(self.current_device())?.serves_host())
    }

    pub fn reserve_addresses(&self, len: u64, alignment: u64, preferred: u64) -> Result<u64> {
        let device = self.virtual_memory(self.current_device())?;
        let is_valid = len > 0
            && len.is_multiple_of(device.granularity()?)
            && (alignment == 0 || alignment.is_power_of_two());
        let status = if self.abi.major < 7 { Status::OutOfMemory } else { Status::InvalidValue };
        status.unless(
            is_valid,
            "the size is no multiple of the granularity, or the alignment no power of two",
        )?;
        Status::OutOfMemory.unless(len.max(alignment) < 1 << 47, "more addresses wanted than there are")?;
        let addresses = device.reserve(len, alignment, preferred)?;
        let start = addresses.address();
        let reserved = Reserved { range: start..start + len, addresses, taken: Mutex::default() };
        self.virtual_ranges.reservations.lock().insert(start, Arc::new(reserved));
        Ok(start)
    }

    pub fn free_addresses(&self, start: u64, len: u64) -> Result<()> {
        let mut reservations = self.virtual_ranges.reservations.lock();
        let reserved = reservations.get(&start).filter(|reserved| reserved.range.end - start == len);
        let reserved =
            reserved.ok_or_else(|| Status::InvalidValue.because("the range is not one reservation"))?;
        Status::InvalidValue.unless(reserved.taken.lock().is_empty(), "some of the range is still mapped")?;
        reservations.remove(&start);
        Ok(())
    }

    pub fn create_physical(&self, len: u64, request: MemoryRequest) -> Result<Handle> {
        let device = self.virtual_memory(request.device)?;
        let is_valid = len > 0 && len.is_multiple_of(device.granularity()?);
        Status::InvalidValue.unless(is_valid, "the size is no multiple of the granularity")?;
        let fits = len <= self.device(request.device).properties().total_memory;
        Status::OutOfMemory.unless(fits, "more memory wanted than the device has")?;
        let memory = match device.create(len, request.backing) {
            Err(error) if error.status() == Status::OutOfMemory && self.empty_pools(request.device) => {
                device.create(len, request.backing)
            }
            created => created,
        };
        Ok(self.hand_out(&Arc::new(Physical {
            handle: new_handle(),
            request,
            len: Some(len),
            memory: memory?,
        })))
    }

    /// `request` is what to say of it, on which only its device has any effect.
    pub fn import_physical(&self, descriptor: BorrowedFd, request: MemoryRequest) -> Result<Handle> {
        let memory = self.virtual_memory(request.device)?.import(descriptor)?;
        Ok(self.hand_out(&Arc::new(Physical { handle: new_handle(), request, len: None, memory })))
    }

    fn hand_out(&self, physical: &Arc<Physical>) -> Handle {
        let mut handles = self.virtual_ranges.handles.lock();
        handles.entry(physical.handle).or_insert_with(|| (Arc::clone(physical), 0)).1 += 1;
        physical.handle
    }

    fn physical(&self, handle: Handle) -> Result<Arc<Physical>> {
        let handles = self.virtual_ranges.handles.lock();
        handles.get(&handle).map(|(physical, _)| Arc::clone(physical)).ok_or_else(no_such_memory)
    }

    pub fn physical_request(&self, handle: Handle) -> Result<MemoryRequest> {
        Ok(self.physical(handle)?.request)
    }

    pub fn export_physical(&self, handle: Handle) -> Result<OwnedFd> {
        let physical = self.physical(handle)?;
        Status::InvalidValue
            .unless(physical.request.backing.is_shareable, "the memory was not created as shareable")?;
        physical.memory.export()
    }

    /// The handle of what is mapped at an address, which must be released once more.
    pub fn retain_physical(&self, address: u64) -> Result<Handle> {
        Ok(self.hand_out(&self.mapping_at(address)?.1.physical))
    }

    /// The memory stays for as long as it is mapped.
    pub fn release_physical(&self, handle: Handle) -> Result<()> {
        let mut handles = self.virtual_ranges.handles.lock();
        let (_, count) = handles.get_mut(&handle).ok_or_else(no_such_memory)?;
        *count -= 1;
        let last = (*count == 0).then(|| handles.remove(&handle));
        drop(handles);
        drop(last);
        Ok(())
    }

    pub fn map(&self, start: u64, len: u64, handle: Handle) -> Result<()> {
        let physical = self.physical(handle)?;
        let MemoryRequest { device, backing, .. } = physical.request;
        let granularity = self.granularity(device)?;
        let is_whole = len > 0 && (start | len).is_multiple_of(granularity);
        Status::InvalidValue.unless(is_whole, "the address or the size is no multiple of the granularity")?;
        Status::InvalidValue
            .unless(physical.len.is_none_or(|most| len <= most), "the mapping is longer than its memory")?;
        let reserved =
            self.virtual_ranges.reservations.lock().range(..=start).next_back().map(|(_, it)| Arc::clone(it));
        let reserved = reserved.filter(|reserved| len <= reserved.range.end.saturating_sub(start));
        let reserved = reserved
            .ok_or_else(|| Status::InvalidValue.because("the range is not within one reservation"))?;
        let place = Place::take(&reserved, start..start + len)?;
        let mapping = Arc::clone(&reserved.addresses).map(start, len, &physical.memory)?;
        let mapped = Arc::new(Mapped { mapping, place, physical, access: Mutex::default() });
        let kind = if backing.is_on_host { AllocationKind::Pinned } else { AllocationKind::Device };
        self.allocations.insert(Allocation::new(
            Arc::clone(&mapped) as _,
            len,
            kind,
            device,
            Owner::Mapped(mapped),
        ));
        Ok(())
    }

    fn mapping_at(&self, address: u64) -> Result<(Range<u64>, Arc<Mapped>)> {
        match self.allocation_at(address).as_deref() {
            Some(Allocation { range, owner: Owner::Mapped(mapped), .. }) => {
                Ok((range.clone(), Arc::clone(mapped)))
            }
            _ => Err(Status::InvalidValue.because(format!("nothing is mapped at {address:#x}"))),
        }
    }

    /// The mappings that hold all of a range that is not empty, and what they cover.
    fn mappings_over(&self, bytes: Range<u64>) -> Result<(Range<u64>, Vec<Arc<Mapped>>)> {
        let (mut covered, first) = self.mapping_at(bytes.start)?;
        let mut mappings = vec![first];
        while covered.end < bytes.end {
            let (range, next) = self.mapping_at(covered.end)?;
            covered.end = range.end;
            mappings.push(next);
        }
        Ok((covered, mappings))
    }

    fn whole_mappings(&self, start: u64, len: u64) -> Result<Vec<Arc<Mapped>>> {
        let bytes = start..start.saturating_add(len);
        let (covered, mappings) = self.mappings_over(bytes.clone())?;
        Status::InvalidValue.unless(covered == bytes, "the range is not made of whole mappings")?;
        Ok(mappings)
    }

    /// Checks one side of a copy or fill, and gives what keeps it mapped. Any device's access will do, since a copy
    /// between two devices needs neither to reach the other.
    pub(super) fn hold_mappings(&self, bytes: Range<u64>, need: Protection) -> Result<Arc<dyn Memory>> {
        let (_, mappings) = self.mappings_over(bytes)?;
        let allows = |mapped: &Arc<Mapped>| mapped.access.lock().values().any(|&given| given >= need);
        Status::InvalidValue.unless(mappings.iter().all(allows), "hipMemSetAccess has not allowed that")?;
        Ok(Arc::new(Run(mappings)))
    }

    /// Sets the access of some devices. `None` is the host.
    pub fn set_access(&self, start: u64, len: u64, wanted: &[(Option<usize>, Protection)]) -> Result<()> {
        for mapped in self.whole_mappings(start, len)? {
            let mut access = mapped.access.lock();
            for &(user, protection) in wanted {
                // A pool sets the access of its whole range each time that it grows.
                let is_new = access.get(&user).copied().unwrap_or_default() != protection;
                if let Some(device) = user.filter(|_| is_new) {
                    self.virtual_memory(device)?.set_access(&*mapped.mapping, protection)?;
                }
                access.insert(user, protection);
            }
        }
        Ok(())
    }

    pub fn access(&self, address: u64, user: Option<usize>) -> Result<Protection> {
        Ok(self.mapping_at(address)?.1.access.lock().get(&user).copied().unwrap_or_default())
    }

    /// Waits for the devices that may be using the mappings. It reports a fault as a free does.
    pub fn unmap(&self, start: u64, len: u64) -> Result<()> {
        let mappings = self.whole_mappings(start, len)?;
        let removed = self.allocations.remove_within(start..start + len, Allocation::is_mapping);
        // Any device's stream may hold a copy.
        let waited = self.drain_all();
        let places: Vec<_> = mappings.iter().map(|mapped| Arc::downgrade(&mapped.place.presence)).collect();
        drop((mappings, removed));
        let began = Instant::now();
        while places.iter().any(|place| place.strong_count() > 0) && began.elapsed() < MAX_HANDOVER {
            std::thread::sleep(Duration::from_micros(50));
        }
        waited
    }
}
