//! Device `printf` and `malloc` for one address space.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::dispatch::worker_count;
use super::{AddressSpace, lock};
use crate::pages::{PAGE_BYTES, Pages};
use lazyhip_isa::services::{HEAP_ALIGNMENT, HEAP_STATE_BYTES, Host, Hostcall};

/// Past this, device `malloc` gives null.
const MAX_HEAP_BYTES: u64 = 8 << 30;

/// A wave can be parked while it holds a packet, and takes one without checking that any is left. So there are
/// several for each wave of a full device. Unused ones are never touched.
fn packets() -> usize {
    (256 * worker_count()).next_power_of_two().max(1 << 14)
}

/// With this many waves parked that could hold a packet, the rest are left for those that run.
pub fn max_parked_waves() -> usize {
    packets() / 4 * 3
}

pub struct Services {
    pub hostcall: Hostcall,
    /// The heap's state, then the hostcall buffer.
    memory: Pages,
    heap: Mutex<Heap>,
    /// Those of the heap's allocations. Unlike the heap, it is never locked while kernels are waited for.
    starts: Mutex<BTreeSet<u64>>,
}

#[derive(Default)]
struct Heap {
    /// With their lengths, by address.
    allocations: BTreeMap<u64, (Pages, u64)>,
    bytes: u64,
}

impl Services {
    /// Made when a kernel first has an argument for them.
    pub fn of(space: &AddressSpace) -> Option<&Self> {
        if let Some(services) = space.services.get() {
            return Some(services);
        }
        let packets = packets();
        let bytes = HEAP_STATE_BYTES + Hostcall::size(packets);
        let memory = Pages::new(bytes, PAGE_BYTES)?;
        Some(space.services.get_or_init(|| {
            // SAFETY: the pages are fresh and long enough, and the address space keeps them to its end.
            let hostcall = unsafe {
                space.insert(memory.address(), bytes as u64);
                let buffer = memory.start().add(HEAP_STATE_BYTES);
                Hostcall::new(buffer, memory.address() + HEAP_STATE_BYTES as u64, packets)
            };
            Self { hostcall, memory, heap: Mutex::default(), starts: Mutex::default() }
        }))
    }

    pub fn heap_address(&self) -> u64 {
        self.memory.address()
    }

    pub fn hostcall_address(&self) -> u64 {
        self.memory.address() + HEAP_STATE_BYTES as u64
    }

    /// Whether the allocation that starts here is the hostcall buffer, or part of the heap.
    pub fn owns(&self, start: u64) -> bool {
        start == self.memory.address() || lock(&self.starts).contains(&start)
    }

    /// Must not be called under a read lock on `space`, since freeing waits for those.
    pub fn serve(&self, space: &AddressSpace) {
        self.hostcall.serve(&mut HeapOf { heap: &mut lock(&self.heap), starts: &self.starts, space });
    }
}

struct HeapOf<'a> {
    heap: &'a mut Heap,
    starts: &'a Mutex<BTreeSet<u64>>,
    space: &'a AddressSpace,
}

impl Host for HeapOf<'_> {
    fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let charged = bytes.checked_next_multiple_of(PAGE_BYTES as u64).filter(|_| bytes > 0)?;
        let total = self.heap.bytes.checked_add(charged).filter(|&total| total <= MAX_HEAP_BYTES)?;
        // Aligning a small block like a slab would take 2 MiB of addresses, and as much memory with huge pages.
        let alignment = if charged as usize >= HEAP_ALIGNMENT { HEAP_ALIGNMENT } else { PAGE_BYTES };
        let pages = Pages::new(charged as usize, alignment)?;
        let address = pages.address();
        // SAFETY: the pages are kept until `free` has removed them, or the address space is gone.
        unsafe { self.space.insert_padded(address, bytes, charged) };
        self.heap.allocations.insert(address, (pages, bytes));
        lock(self.starts).insert(address);
        self.heap.bytes = total;
        Some(address)
    }

    fn free(&mut self, address: u64) {
        if let Some((_pages, bytes)) = self.heap.allocations.remove(&address) {
            self.space.remove(address, bytes);
            lock(self.starts).remove(&address);
            self.heap.bytes -= bytes.next_multiple_of(PAGE_BYTES as u64);
        }
    }
}
