//! The CPU device's memory: host memory that kernels are allowed to touch.

mod arenas;
mod shared;
mod slots;
mod virtual_memory;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lazyhip_cpu::{AddressSpace, Reach};
pub use shared::Export;
use slots::{Slot, Slots};
use virtual_memory::CommonFile;
pub use virtual_memory::refused;

use crate::device::{Memory, MemoryKind};
use crate::error::{Error, Result, Status};
use crate::lifecycle::CountedBytes;
use crate::observe::check::{Checks, Region};
use crate::os::memory_limits::{AddressLimit, SystemMemory};
use crate::os::shared_file::SharedFile;
use crate::os::sync::Mutex;

/// The addresses to leave for the host's own growth, and for preparing kernels.
const HOST_SHARE: u64 = 128 << 20;
/// glibc reserves this much for the `malloc` arena of each thread.
const WORKER_SHARE: u64 = 64 << 20;

/// Linux grants more memory than it has, and kills the process that comes to use it.
/// The heap keeps its own account, so that too much is an error as it is on a GPU. Each device has a heap, and all
/// draw on the same account and the same slots.
#[derive(Clone)]
pub struct Heap {
    pub space: Arc<AddressSpace>,
    pub checks: Option<Arc<Checks>>,
    total: u64,
    /// As it was at the start.
    budget: u64,
    used: Arc<AtomicU64>,
    slots: Arc<Slots>,
    common_file: Arc<CommonFile>,
}

/// Bytes that count against the budget until this is dropped.
struct Charge {
    used: Arc<AtomicU64>,
    bytes: u64,
    _counted: CountedBytes,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Heap {
    pub fn new(space: Arc<AddressSpace>, workers: u32, checks: Option<Arc<Checks>>) -> Self {
        let system = SystemMemory::now();
        Self {
            space,
            checks,
            total: AddressLimit::now().map_or(system.total, |limit| limit.total.min(system.total)),
            budget: system.device_budget(),
            used: Arc::default(),
            slots: Arc::new(Slots::new(HOST_SHARE + u64::from(workers) * WORKER_SHARE)),
            common_file: Arc::default(),
        }
    }

    /// The heap of another device.
    pub fn sibling(&self, index: usize) -> Self {
        Self { space: self.space.sibling(index), ..self.clone() }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn free(&self) -> u64 {
        let unused = self.budget.saturating_sub(self.used.load(Ordering::Relaxed));
        unused.min(SystemMemory::now().available).min(self.slots.room())
    }

    fn shortage(&self, len: u64) -> Error {
        Status::OutOfMemory.because(format!("{len} bytes wanted, and {} are free", self.free()))
    }

    /// `device_bytes` of them count as the device's.
    fn charge(&self, len: u64, device_bytes: u64) -> Result<Charge> {
        let within = |budget: u64| {
            let charge = |used: u64| used.checked_add(len).filter(|&used| used <= budget);
            self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, charge).is_ok()
        };
        // Memory may have come free since the start.
        if !within(self.budget) && !within(SystemMemory::now().device_budget()) {
            return Err(self.shortage(len));
        }
        Ok(Charge { used: Arc::clone(&self.used), bytes: len, _counted: CountedBytes::new(device_bytes) })
    }

    pub fn allocate(self: &Arc<Self>, kind: MemoryKind, len: u64) -> Result<Arc<dyn Memory>> {
        let charge = self.charge(len, kind.device_bytes(len))?;
        let Some(slot) = self.slots.take(len, kind != MemoryKind::Device) else {
            drop(charge);
            return Err(self.shortage(len));
        };
        if let Some(checks) = &self.checks {
            let bytes = slot.address()..slot.address() + len;
            let region = match kind {
                MemoryKind::Device => Region::Device,
                MemoryKind::Pinned => Region::Pinned,
                MemoryKind::Managed => Region::Managed,
            };
            checks.allocated(bytes.clone(), region);
            if kind == MemoryKind::Device && self.slots.share(&slot) {
                checks.watch(bytes);
            }
        }
        let reach = if kind == MemoryKind::Device { Reach::Peers } else { Reach::Everyone };
        // SAFETY: the slot is given back only after `DeviceRange` has removed it.
        unsafe { self.space.insert_with(slot.address(), len, slot.padded, reach) };
        let mut range = DeviceRange::over(self, slot.address(), len);
        range.owned = Some((slot, charge));
        Ok(Arc::new(range))
    }

    /// # Safety
    /// The range stays mapped until the result is dropped.
    pub unsafe fn register(self: &Arc<Self>, range: Range<u64>) -> Arc<dyn Memory> {
        let len = range.end - range.start;
        self.checks.iter().for_each(|checks| checks.allocated(range.clone(), Region::Registered));
        // SAFETY: passed on to the caller.
        unsafe { self.space.insert_with(range.start, len, len, Reach::Everyone) };
        Arc::new(DeviceRange::over(self, range.start, len))
    }
}

struct DeviceRange {
    heap: Arc<Heap>,
    address: u64,
    len: u64,
    owned: Option<(Slot, Charge)>,
    /// The file that it has been moved into, and its offset there.
    exported: Mutex<Option<(Arc<SharedFile>, u64)>>,
}

impl DeviceRange {
    fn over(heap: &Arc<Heap>, address: u64, len: u64) -> Self {
        Self { heap: Arc::clone(heap), address, len, owned: None, exported: Mutex::default() }
    }
}

impl Memory for DeviceRange {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceRange {
    fn drop(&mut self) {
        self.heap.checks.iter().for_each(|checks| checks.freed(self.address));
        self.heap.space.remove(self.address, self.len);
        if let Some((slot, _charge)) = self.owned.take() {
            // SAFETY: kernels can no longer reach it, and a copy or fill would have kept this value alive.
            unsafe { self.heap.slots.give_back(slot) };
        }
    }
}
