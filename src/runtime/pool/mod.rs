//! Stream-ordered allocation. A freed block waits in its pool, and is lent again at once to the stream
//! that freed it, or to any other when that stream has got that far.

mod spares;

use std::ops::RangeInclusive;
use std::sync::Arc;

use spares::{Spare, Spares};

use super::Runtime;
use super::ipc::PoolSharing;
use super::memory::{Allocation, AllocationKind, Owner, not_an_allocation};
use super::ordering::WorkKind;
use super::peer::Guests;
use crate::backend::cpu::CheckedQueue;
use crate::device::{Marker, Memory, MemoryKind};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::handle::Table;
use crate::observe::check::checks;
use crate::os::sync::Mutex;

const GRANULE: u64 = 256;
/// An allocation asks no more busy streams than this whether they have finished with a block.
const MAX_POLLED_STREAMS: usize = 32;

/// Each peak comes right after its running figure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PoolFigure {
    ReuseAfterEvents,
    ReuseWhenFinished,
    ReuseByWaiting,
    ReleaseThreshold,
    Reserved,
    ReservedPeak,
    Used,
    UsedPeak,
}

struct Accounts {
    spares: Spares,
    figures: [u64; 8],
}

pub struct Pool {
    pub handle: Handle,
    pub device: usize,
    /// The most that it lends at once, or 0 for no limit.
    capacity: u64,
    accounts: Mutex<Accounts>,
    pub(super) guests: Guests,
    pub(super) sharing: PoolSharing,
}

/// Under `LAZYHIP_CHECK` no block is lent twice, as that would hide a use after free. This keeps a freed block's place
/// in the pool's figures.
struct ReleasedBlock;

impl Memory for ReleasedBlock {
    fn address(&self) -> u64 {
        0
    }
}

impl Accounts {
    /// Moves a running figure, and its peak with it.
    fn adjust(&mut self, figure: PoolFigure, by: i64) {
        let index = figure as usize;
        self.figures[index] = self.figures[index].saturating_add_signed(by);
        self.figures[index + 1] = self.figures[index + 1].max(self.figures[index]);
    }
}

impl Pool {
    pub(super) fn add(table: &Table<Self>, device: usize, capacity: u64) -> Handle {
        let accounts = Mutex::new(Accounts { spares: Spares::default(), figures: [1, 1, 1, 0, 0, 0, 0, 0] });
        table
            .add(|handle| Self {
                handle,
                device,
                capacity,
                accounts,
                guests: Guests::default(),
                sharing: PoolSharing::default(),
            })
            .handle
    }

    pub fn get(&self, figure: PoolFigure) -> u64 {
        self.accounts.lock().figures[figure as usize]
    }

    pub fn set(&self, figure: PoolFigure, value: u64) -> Result<()> {
        let settable = match figure {
            PoolFigure::Reserved | PoolFigure::Used => false,
            PoolFigure::ReservedPeak | PoolFigure::UsedPeak => value == 0,
            _ => true,
        };
        Status::InvalidValue
            .unless(settable, "the pool's figures cannot be set, and its peaks only reset")?;
        self.accounts.lock().figures[figure as usize] = value;
        Ok(())
    }

    fn lend(&self, sizes: &RangeInclusive<u64>, stream: Handle) -> Option<Spare> {
        let mut accounts = self.accounts.lock();
        let own = accounts.spares.take_own(stream, sizes);
        if own.is_some() || accounts.figures[PoolFigure::ReuseWhenFinished as usize] == 0 {
            return own;
        }
        accounts.spares.poll(MAX_POLLED_STREAMS);
        accounts.spares.take_finished(sizes)
    }

    /// Accounts for a block that was freed at once, and not through the pool.
    pub(super) fn write_off(&self, len: u64, size: u64) {
        let mut accounts = self.accounts.lock();
        accounts.adjust(PoolFigure::Used, -(len as i64));
        accounts.adjust(PoolFigure::Reserved, -(size as i64));
    }

    /// Releases spare blocks that no stream still uses, as long as the pool is left with `keep` bytes.
    pub fn trim_to(&self, keep: u64) {
        let mut accounts = self.accounts.lock();
        let mut excess = accounts.figures[PoolFigure::Reserved as usize].saturating_sub(keep);
        if excess == 0 {
            return;
        }
        accounts.spares.poll(usize::MAX);
        let mut released = Vec::new();
        while let Some((memory, size)) = accounts.spares.take_finished(&(0..=excess)) {
            excess -= size;
            released.push(memory);
        }
        accounts.figures[PoolFigure::Reserved as usize] = keep + excess;
        drop(accounts);
        drop(released);
    }
}

impl Runtime {
    pub fn pool(&self, handle: Handle) -> Result<Arc<Pool>> {
        self.pools.get(handle).ok_or_else(|| Status::InvalidValue.because("no such memory pool"))
    }

    pub fn default_pool(&self, device: i32) -> Result<Handle> {
        Ok(self.devices[self.index(device)?].default_pool)
    }

    pub fn create_pool(&self, device: usize, capacity: u64) -> Handle {
        Pool::add(&self.pools, device, capacity)
    }

    /// What the pool has lent stays valid until it is freed.
    pub fn destroy_pool(&self, handle: Handle) -> Result<()> {
        let pool = self.pool(handle)?;
        let default_pool = self.devices[pool.device].default_pool;
        Status::InvalidValue.unless(handle != default_pool, "a default pool cannot be destroyed")?;
        let mut settings = self.settings(pool.device);
        if settings.pool == handle {
            settings.pool = default_pool;
        }
        drop(settings);
        self.pools.remove(handle);
        let drained = self.drain(pool.device);
        // What it has lent keeps the pool alive, where no shortage of memory could find its spare blocks.
        pool.trim_to(0);
        drained
    }

    /// Allocates from `pool`, or from the current one of the stream's device.
    pub fn allocate_in_order(&self, len: u64, pool: Option<Handle>, stream: Handle) -> Result<u64> {
        let stream = self.stream_by_plain_handle(stream)?;
        let pool = self.pool(pool.unwrap_or_else(|| self.settings(stream.device).pool))?;
        Status::InvalidValue
            .unless(!pool.sharing.is_imported(), "only a pool's own process allocates from it")?;
        if len == 0 {
            return Ok(0);
        }
        if let Some(address) = self.capture_allocation(&stream, &pool, len)? {
            return Ok(address);
        }
        let fits = pool.capacity == 0 || pool.get(PoolFigure::Used).saturating_add(len) <= pool.capacity;
        Status::OutOfMemory.unless(fits, "more memory wanted than the pool's maximum size")?;
        // A block may be a little larger than was asked for, unless that would hide an overrun.
        let (size, largest) = if self.device(pool.device).has_exact_bounds() {
            (len, len)
        } else {
            let size = len.checked_next_multiple_of(GRANULE).unwrap_or(len);
            (size, size.saturating_add(size / 4))
        };
        let checked = CheckedQueue::of(&*stream.queue);
        let (memory, size) = match pool.lend(&(size..=largest), stream.handle) {
            Some((_, size)) if checked.is_some() => {
                let memory = self.obtain(pool.device, MemoryKind::Device, size);
                (memory.inspect_err(|_| pool.write_off(0, size))?, size)
            }
            Some(spare) => spare,
            None => {
                let memory = self.obtain(pool.device, MemoryKind::Device, size)?;
                pool.accounts.lock().adjust(PoolFigure::Reserved, size as i64);
                (memory, size)
            }
        };
        if let Some(queue) = checked {
            self.submit(&stream, WorkKind::Marker, |_| {
                queue.allocate(memory.address()..memory.address() + len)
            })?;
        }
        pool.accounts.lock().adjust(PoolFigure::Used, len as i64);
        let (device, owner) = (pool.device, Owner::Pool(Arc::clone(&pool), size));
        self.insert_lent(&pool, Allocation::new(memory, len, AllocationKind::Device, device, owner))
            .inspect_err(|_| pool.write_off(len, size))
    }

    pub fn free_in_order(&self, address: u64, stream: Handle) -> Result<()> {
        let stream = self.stream_by_plain_handle(stream)?;
        if address == 0 {
            return Status::InvalidValue.unless(self.abi.major >= 7, "the pointer is null");
        }
        let is_captured =
            self.capture_node(&stream, |graph, after| self.add_free_node(graph, after, address, true))?;
        if is_captured || self.free_graph_memory(address, &stream)? {
            return Ok(());
        }
        let in_live_pool =
            |allocation: &Allocation| allocation.pool().is_some_and(|pool| self.pools.get(pool).is_some());
        let freed = self.submit(&stream, WorkKind::Marker, |queue| queue.mark(false))?;
        let Some(allocation) = self.allocations.remove(address, in_live_pool) else {
            return self.free(address, false);
        };
        let Owner::Pool(pool, size) = &allocation.owner else { return Err(not_an_allocation(address)) };
        let (pool, size, bytes) = (Arc::clone(pool), *size, allocation.range.clone());
        let mut memory = Arc::clone(&allocation.memory);
        drop(allocation);
        if let Some(queue) = CheckedQueue::of(&*stream.queue) {
            let block = std::mem::replace(&mut memory, Arc::new(ReleasedBlock));
            self.submit(&stream, WorkKind::Marker, |_| queue.free(bytes.clone(), block))?;
        }
        let mut accounts = pool.accounts.lock();
        accounts.adjust(PoolFigure::Used, -((bytes.end - bytes.start) as i64));
        accounts.spares.add((memory, size), stream.handle, freed);
        Ok(())
    }

    fn pools_of(&self, device: usize) -> impl Iterator<Item = Arc<Pool>> {
        self.pools.all().into_iter().filter(move |pool| pool.device == device)
    }

    /// Brings the pools down to their thresholds.
    pub(super) fn shrink_pools(&self, device: usize) {
        self.pools_of(device).for_each(|pool| pool.trim_to(pool.get(PoolFigure::ReleaseThreshold)));
        self.tidy_graph_memory();
    }

    /// The same after a wait for one stream, unless that would turn it into a wait for all.
    pub(super) fn shrink_pools_in_passing(&self, device: usize) {
        if !self.device(device).properties().freeing_waits {
            self.shrink_pools(device);
        }
    }

    /// Waits for and releases every spare block, and says whether there were any.
    pub(super) fn empty_pools(&self, device: usize) -> bool {
        // Blocks that the checks keep from reuse are released by their streams.
        let mut had_spares = checks().is_some() && self.device(device).drain().is_ok();
        for pool in self.pools_of(device) {
            let accounts = pool.accounts.lock();
            had_spares |= !accounts.spares.is_empty();
            let markers = accounts.spares.markers();
            drop(accounts);
            outwait(markers);
            pool.trim_to(0);
        }
        if let Some(markers) = self.spare_graph_memory(device) {
            outwait(markers);
            self.trim_graph_memory(device);
            had_spares = true;
        }
        had_spares
    }
}

/// Waited for this way, a fault before a marker is left for the stream's owner to get.
fn outwait(markers: Vec<Arc<dyn Marker>>) {
    for marker in markers {
        while !marker.has_passed() {
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
    }
}
