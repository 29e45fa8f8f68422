//! Memory pools and pinned memory. All of it is host memory, which kernels may touch while it is allocated or pinned.

use std::collections::BTreeMap;
use std::sync::Arc;

use lazyhip::internal::virtual_gpu::{Mutex, SystemMemory, is_unwritable};
use lazyhip_cpu::pages::{PAGE_BYTES, Pages};
use lazyhip_cpu::{AddressSpace, Reach};
use lazyhip_isa::services::HEAP_ALIGNMENT;

use crate::agent::Agent;
use crate::device::{Device, device};
use crate::export::{Attribute, Out, UserData, Visitor, exports, visit};
use crate::status::{Result, Status};

const PAGE: u64 = PAGE_BYTES as u64;

const KERNARG: u32 = 1;
const FINE_GRAINED: u32 = 2;
const COARSE_GRAINED: u32 = 4;

#[derive(Clone, Copy)]
struct Pool {
    owner: Agent,
    /// None for the group segment, which is a block's shared memory and cannot be allocated.
    global_flags: Option<u32>,
}

/// Each agent has three. A pool's handle is its position among those of all agents, from 1.
fn pools(device: &Device) -> impl Iterator<Item = (u64, Pool)> {
    let of_agent = |owner| {
        let kinds = match owner {
            Agent::Cpu => [Some(FINE_GRAINED), Some(FINE_GRAINED | KERNARG), Some(COARSE_GRAINED)],
            Agent::Gpu(_) => [Some(COARSE_GRAINED), Some(FINE_GRAINED), None],
        };
        kinds.map(|global_flags| Pool { owner, global_flags })
    };
    (1..).zip(device.agents().flat_map(of_agent))
}

impl Pool {
    fn of(handle: u64) -> Result<Self> {
        let found = pools(device()?).find(|&(other, _)| other == handle);
        found.map(|(_, pool)| pool).ok_or(Status::INVALID_MEMORY_POOL)
    }
}

/// Zeroed pages that kernels may touch: those of every GPU if they are the CPU's, and otherwise their owner's.
pub struct DevicePages {
    pages: Pages,
    bytes: u64,
    space: Arc<AddressSpace>,
}

impl DevicePages {
    pub fn new(device: &Device, owner: Agent, bytes: u64) -> Result<Self> {
        let (space, reach) = match owner {
            Agent::Cpu => (&device.spaces[0], Reach::Everyone),
            Agent::Gpu(index) => (&device.spaces[index as usize], Reach::Peers),
        };
        // ROCr aligns large blocks so, and device `malloc` relies on it.
        let alignment = if bytes as usize >= HEAP_ALIGNMENT { HEAP_ALIGNMENT } else { PAGE_BYTES };
        let pages = Pages::new(bytes as usize, alignment).ok_or(Status::OUT_OF_RESOURCES)?;
        // SAFETY: they are whole pages, and `drop` removes them before they are unmapped.
        unsafe { space.insert_with(pages.address(), bytes, bytes.next_multiple_of(PAGE), reach) };
        Ok(Self { pages, bytes, space: Arc::clone(space) })
    }

    pub fn address(&self) -> u64 {
        self.pages.address()
    }
}

impl Drop for DevicePages {
    fn drop(&mut self) {
        self.space.remove(self.address(), self.bytes);
    }
}

/// All pools draw on one account. Linux itself would grant too much, and kill the process later.
pub struct Memory {
    total: u64,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    used: u64,
    allocations: BTreeMap<u64, (DevicePages, Pool)>,
    /// How many times each start and length is pinned. They may overlap.
    pinned: BTreeMap<(u64, u64), (u64, Pool)>,
}

impl Memory {
    pub fn new() -> Self {
        Self { total: SystemMemory::now().device_budget() / PAGE * PAGE, table: Mutex::default() }
    }

    pub fn available(&self) -> u64 {
        self.total - self.table.lock().used
    }
}

/// The start and length of the whole pages that hold a range. A GPU is given no less.
fn pages_holding(start: u64, bytes: u64) -> (u64, u64) {
    let first = start / PAGE * PAGE;
    (first, (start + bytes).next_multiple_of(PAGE) - first)
}

/// `hsa_amd_memory_pool_link_info_t`.
#[repr(C)]
struct Link {
    latencies_and_bandwidths: [u32; 4],
    has_atomics: [bool; 2],
    is_coherent: bool,
    kind: u32,
    distance: u32,
}

/// `hsa_amd_pointer_info_t`. A caller says in `size` how much of it it knows.
#[repr(C)]
#[derive(Default)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: u64,
    global_flags: u32,
    is_registered: u32,
}

impl Table {
    fn describe(&self, address: u64) -> Option<PointerInfo> {
        const ALLOCATED: u32 = 1;
        const PINNED: u32 = 2;
        let nearest = self.allocations.range(..=address).next_back();
        let allocated = nearest.map(|(&start, (pages, pool))| (ALLOCATED, start, pages.bytes, pool));
        let pinned = self.pinned.iter().map(|(&(start, bytes), (_, pool))| (PINNED, start, bytes, pool));
        let (kind, start, bytes, pool) = allocated
            .into_iter()
            .chain(pinned)
            .find(|&(_, start, bytes, _)| address.wrapping_sub(start) < bytes)?;
        Some(PointerInfo {
            kind,
            agent_base: start,
            host_base: if pool.owner == Agent::Cpu { start } else { 0 },
            bytes,
            owner: pool.owner.handle(),
            global_flags: pool.global_flags?,
            is_registered: 1,
            ..PointerInfo::default()
        })
    }
}

exports! {
    fn hsa_amd_agent_iterate_memory_pools(agent: u64, visitor: Visitor, data: UserData) {
        let agent = Agent::of(agent)?;
        let own = pools(device()?).filter(|(_, pool)| pool.owner == agent);
        visit(&own.map(|(handle, _)| handle).collect::<Vec<_>>(), visitor, data)
    }

    fn hsa_amd_memory_pool_get_info(pool: u64, attribute: u32, value: Attribute) {
        let Pool { owner, global_flags } = Pool::of(pool)?;
        match (attribute, global_flags) {
            // The segment: global, or group.
            (0, Some(_)) => value.put(0u32),
            (0, None) => value.put(3u32),
            (1, _) => value.put(global_flags.unwrap_or(0)),
            // The size, and that of the largest allocation.
            (2 | 16, Some(_)) => value.put(device()?.memory.total),
            (2, None) => value.put(u64::from(device()?.target.shared_bytes())),
            // Whether it can be allocated; its granule, alignment and best granule; whether all agents reach it.
            (5, _) => value.put(global_flags.is_some()),
            (6 | 7 | 18, Some(_)) => value.put(PAGE),
            (15, _) => value.put(owner == Agent::Cpu),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_amd_agent_memory_pool_get_info(agent: u64, pool: u64, attribute: u32, value: Attribute) {
        const PCIE: u32 = 2;
        let (agent, owner) = (Agent::of(agent)?, Pool::of(pool)?.owner);
        let [never, by_default, once_allowed] = [0u32, 1, 2];
        match attribute {
            // Access. The CPU has none to the GPU's memory, so HIP must move data by copies and kernels.
            0 if agent == owner => value.put(by_default),
            0 => value.put(if agent == Agent::Cpu { never } else { once_allowed }),
            // The number of links between them, and those links. HIP offers hostcall only where they have atomics.
            1 => value.put(u32::from(agent != owner)),
            2 if agent == owner => Ok(()),
            2 => value.put(Link {
                latencies_and_bandwidths: [0; 4],
                has_atomics: [true; 2],
                is_coherent: false,
                kind: PCIE,
                distance: 20,
            }),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_amd_memory_pool_allocate(pool: u64, bytes: u64, _flags: u32, address: Out<u64>) {
        let (device, pool) = (device()?, Pool::of(pool)?);
        Status::INVALID_ARGUMENT.unless(bytes > 0 && !address.is_null())?;
        Status::INVALID_ALLOCATION.unless(pool.global_flags.is_some() && bytes <= device.memory.total)?;
        let mut table = device.memory.table.lock();
        let used = table.used + bytes.next_multiple_of(PAGE);
        Status::OUT_OF_RESOURCES.unless(used <= device.memory.total)?;
        let pages = DevicePages::new(device, pool.owner, bytes)?;
        address.set(pages.address())?;
        table.used = used;
        table.allocations.insert(pages.address(), (pages, pool));
        Ok(())
    }

    fn hsa_amd_memory_pool_free(address: u64) {
        if address == 0 {
            return Ok(());
        }
        let mut table = device()?.memory.table.lock();
        let (pages, _) = table.allocations.remove(&address).ok_or(Status::INVALID_ALLOCATION)?;
        table.used -= pages.bytes.next_multiple_of(PAGE);
        // Dropping the pages waits for the time slices that are running.
        drop(table);
        Ok(())
    }

    /// It only adds to the GPUs that have access.
    fn hsa_amd_agents_allow_access(count: u32, agents: *const u64, _flags: usize, address: u64) {
        Status::INVALID_ARGUMENT.unless(count > 0 && !agents.is_null())?;
        let device = device()?;
        let found = device.memory.table.lock().describe(address).ok_or(Status::INVALID_ARGUMENT)?;
        // SAFETY: the caller passes that many agents.
        for &agent in unsafe { std::slice::from_raw_parts(agents, count as usize) } {
            if let Agent::Gpu(index) = Agent::of(agent)? {
                device.spaces[index as usize].grant(found.agent_base, found.bytes, true);
            }
        }
        Ok(())
    }

    fn hsa_amd_memory_lock_to_pool(
        start: u64, bytes: u64, _agents: usize, _count: i32, pool: u64, _flags: u32, address: Out<u64>,
    ) {
        let (device, pool) = (device()?, Pool::of(pool)?);
        Status::INVALID_MEMORY_POOL.unless(pool.owner == Agent::Cpu)?;
        let end = start.checked_add(bytes).filter(|&end| start > 0 && bytes > 0 && end < 1 << 63);
        // A kernel's store to such a page would be the host's crash. HIP copies through a buffer instead.
        Status::ERROR.unless(!is_unwritable(&(start..end.ok_or(Status::INVALID_ARGUMENT)?)))?;
        address.set(start)?;
        let (first, whole) = pages_holding(start, bytes);
        // SAFETY: the pages are writable, and the caller keeps them until it unlocks them.
        unsafe { device.spaces[0].insert_with(first, whole, whole, Reach::Everyone) };
        device.memory.table.lock().pinned.entry((start, bytes)).or_insert((0, pool)).0 += 1;
        Ok(())
    }

    /// Of several ranges with this start the caller cannot say which it means, so the shortest goes.
    fn hsa_amd_memory_unlock(start: u64) {
        let device = device()?;
        let mut table = device.memory.table.lock();
        let shortest = table.pinned.range_mut((start, 0)..=(start, u64::MAX)).next();
        let (&(_, bytes), (count, _)) = shortest.ok_or(Status::INVALID_ARGUMENT)?;
        *count -= 1;
        if *count == 0 {
            table.pinned.remove(&(start, bytes));
        }
        drop(table);
        let (first, whole) = pages_holding(start, bytes);
        device.spaces[0].remove(first, whole);
        Ok(())
    }

    fn hsa_amd_pointer_info(address: u64, info: *mut u32, _allocator: usize, agents: Out<u32>, _list: usize) {
        Status::INVALID_ARGUMENT.unless(address != 0 && !info.is_null())?;
        Status::ERROR.unless(agents.is_null())?;
        let found = device()?.memory.table.lock().describe(address).unwrap_or_default();
        // SAFETY: the caller's structure begins with its size.
        unsafe {
            let found = PointerInfo { size: info.read().min(size_of::<PointerInfo>() as u32), ..found };
            info.cast::<u8>().copy_from_nonoverlapping((&raw const found).cast(), found.size as usize);
        }
        Ok(())
    }
}
