//! The memory of allocation nodes. A node gets its addresses when it is made, and memory for them at a launch.
//!
//! An allocation is live, and among the runtime's allocations, from the call that launches its node until the call
//! that frees it or launches its free node. Its block then keeps the memory for the next launch, until that is
//! trimmed, wanted elsewhere, or of no more use to any graph.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backend::cpu::CheckedQueue;
use crate::device::{Backing, Mapping, Marker, Memory, Protection, Reservation};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::os::sync::Mutex;
use crate::runtime::memory::Owner;
use crate::runtime::ordering::WorkKind;
use crate::runtime::stream::Stream;
use crate::runtime::{Allocation, AllocationKind, PoolFigure, Runtime};

/// The addresses of one allocation, or of several that a graph's edges keep apart in time.
pub struct Block {
    pub range: Range<u64>,
    pub(super) device: usize,
    /// The other devices whose kernels may touch it.
    pub(in crate::runtime) guests: BTreeSet<usize>,
    /// The graph that allocates it.
    pub(super) graph: Handle,
    /// With the rounding.
    size: u64,
    reservation: Arc<dyn Reservation>,
    pub(super) state: Mutex<BlockState>,
}

#[derive(Default)]
pub(super) struct BlockState {
    mapping: Option<Arc<dyn Mapping>>,
    /// After the latest launch that allocates or frees it, or the latest free in stream order.
    pub latest_use: Option<Arc<dyn Marker>>,
    /// The launches that have begun to be submitted, and how many of them have yet to set `latest_use`.
    pub launches: u64,
    pub open_launches: u64,
    /// The size of the allocation that is live, if one is.
    pub len: u64,
    /// The graphs that have a free node for its latest allocation.
    pub freed_in: BTreeSet<Handle>,
}

impl BlockState {
    /// A live allocation holds the mapping, as does a copy or fill. Unmapping under those could crash the host.
    fn unmap_unless_held(&mut self) {
        self.mapping.take_if(|mapping| Arc::strong_count(mapping) == 1);
    }

    fn is_idle(&self) -> bool {
        self.open_launches == 0 && self.latest_use.as_ref().is_none_or(|marker| marker.has_passed())
    }
}

/// What a node may name before there is memory behind it.
struct Unmapped(u64);

impl Memory for Unmapped {
    fn address(&self) -> u64 {
        self.0
    }

    fn is_mapped(&self) -> bool {
        false
    }
}

/// Under `LAZYHIP_CHECK` a free unmaps when its queue gets there, so that a later use faults.
struct Unmapper {
    block: Arc<Block>,
    launches: u64,
}

impl Memory for Unmapper {
    fn address(&self) -> u64 {
        self.block.range.start
    }
}

impl Drop for Unmapper {
    fn drop(&mut self) {
        let mut state = self.block.state.lock();
        if state.launches == self.launches {
            state.unmap_unless_held();
        }
    }
}

impl Block {
    pub(super) fn free_on(self: &Arc<Self>, queue: &CheckedQueue) -> Result<()> {
        let launches = self.state.lock().launches;
        queue.free(self.range.clone(), Arc::new(Unmapper { block: Arc::clone(self), launches }))
    }

    fn allocation(self: &Arc<Self>, memory: Arc<dyn Memory>) -> Allocation {
        let (len, owner) = (self.range.end - self.range.start, Owner::Graph(Arc::clone(self)));
        Allocation::new(memory, len, AllocationKind::Device, self.device, owner)
    }
}

#[derive(Default)]
pub(in crate::runtime) struct GraphMemory {
    by_start: Mutex<BTreeMap<u64, Arc<Block>>>,
    /// By device, the most that has been in use, and the most that has been reserved.
    peaks: Mutex<BTreeMap<usize, [u64; 2]>>,
    mappings_made: AtomicU64,
}

impl GraphMemory {
    pub(super) fn holding(&self, address: u64) -> Option<Arc<Block>> {
        let by_start = self.by_start.lock();
        by_start
            .range(..=address)
            .next_back()
            .map(|(_, block)| block)
            .filter(|it| address < it.range.end)
            .cloned()
    }

    /// While this stays the same, no block has been given other memory.
    pub(super) fn mappings_made(&self) -> u64 {
        self.mappings_made.load(Ordering::Acquire)
    }

    fn blocks_of(&self, device: usize) -> Vec<Arc<Block>> {
        self.by_start.lock().values().filter(|block| block.device == device).cloned().collect()
    }
}

impl Runtime {
    pub(super) fn new_block(
        &self,
        graph: Handle,
        device: usize,
        guests: BTreeSet<usize>,
        len: u64,
    ) -> Result<Arc<Block>> {
        let fits = len <= self.device(device).properties().total_memory;
        Status::OutOfMemory.unless(fits, "more memory wanted than the device has")?;
        let virtual_memory = self.device(device).virtual_memory()?;
        let granule = virtual_memory.granularity()?;
        let size = len.next_multiple_of(granule);
        // The granule that stays unmapped keeps an overrun out of the next block.
        let reservation = virtual_memory.reserve(size + granule, 0, 0)?;
        let range = reservation.address()..reservation.address() + len;
        let block =
            Arc::new(Block { range, device, guests, graph, size, reservation, state: Mutex::default() });
        self.graph_memory.by_start.lock().insert(block.range.start, Arc::clone(&block));
        Ok(block)
    }

    /// As `allocation_at`, but it also finds a graph's allocation that is not live. Only a node may name that.
    pub(in crate::runtime) fn allocation_for_work(&self, address: u64) -> Option<Arc<Allocation>> {
        self.allocation_at(address).or_else(|| {
            let block = self.graph_memory.holding(address)?;
            Some(Arc::new(block.allocation(Arc::new(Unmapped(block.range.start)))))
        })
    }

    pub(super) fn is_live(&self, block: &Block) -> bool {
        self.allocation_at(block.range.start).is_some()
    }

    pub(super) fn make_live(&self, block: &Arc<Block>) -> Result<()> {
        let mapping = match self.map_block(block) {
            Err(error) if error.status() == Status::OutOfMemory && self.empty_pools(block.device) => {
                self.map_block(block)
            }
            mapped => mapped,
        }?;
        self.allocations.insert(block.allocation(mapping));
        Ok(())
    }

    fn map_block(&self, block: &Block) -> Result<Arc<dyn Mapping>> {
        let mut state = block.state.lock();
        if let Some(mapping) = &state.mapping {
            return Ok(Arc::clone(mapping));
        }
        let memory = self.device(block.device).virtual_memory()?.create(block.size, Backing::default())?;
        let Range { start, end } = block.range;
        let mapping = Arc::clone(&block.reservation).map(start, end - start, &memory)?;
        for &device in block.guests.iter().chain([&block.device]) {
            self.device(device).virtual_memory()?.set_access(&*mapping, Protection::ReadWrite)?;
        }
        self.graph_memory.mappings_made.fetch_add(1, Ordering::AcqRel);
        Ok(Arc::clone(state.mapping.insert(mapping)))
    }

    /// Gives false unless a graph's allocation is live there.
    pub(in crate::runtime) fn free_graph_memory(&self, address: u64, stream: &Arc<Stream>) -> Result<bool> {
        let Some(block) = self.graph_memory.holding(address) else { return Ok(false) };
        let freed = self.submit(stream, WorkKind::Marker, |queue| queue.mark(false))?;
        // It holds the mapping until the marker has taken its place.
        let Some(allocation) = self.allocations.remove(address, |_| true) else { return Ok(false) };
        block.state.lock().latest_use = Some(freed);
        drop(allocation);
        if let Some(queue) = CheckedQueue::of(&*stream.queue) {
            self.submit(stream, WorkKind::Marker, |queue_again| {
                block.free_on(queue)?;
                queue_again.mark(false).map(|freed| block.state.lock().latest_use = Some(freed))
            })?;
        }
        Ok(true)
    }

    /// Gives up the blocks that no graph or allocation refers to, and no work can be using.
    pub(in crate::runtime) fn tidy_graph_memory(&self) {
        let mut by_start = self.graph_memory.by_start.lock();
        let unwanted =
            |_: &_, block: &mut Arc<Block>| Arc::strong_count(block) == 1 && block.state.lock().is_idle();
        let unwanted: Vec<_> = by_start.extract_if(.., unwanted).collect();
        let is_any_left = !by_start.is_empty();
        drop(by_start);
        drop(unwanted);
        // Memory that was kept would hide a use after free.
        if is_any_left && self.device(0).has_exact_bounds() {
            (0..self.devices.len()).for_each(|device| self.trim_graph_memory(device));
        }
    }

    /// Releases the memory that no allocation has, and no work can be using.
    pub fn trim_graph_memory(&self, device: usize) {
        for block in self.graph_memory.blocks_of(device) {
            let mut state = block.state.lock();
            if state.mapping.is_some() && state.is_idle() {
                state.unmap_unless_held();
            }
        }
    }

    /// The markers after which more memory can be trimmed, or nothing if no block has any to spare.
    pub(in crate::runtime) fn spare_graph_memory(&self, device: usize) -> Option<Vec<Arc<dyn Marker>>> {
        let mut spare = self.graph_memory.blocks_of(device);
        spare.retain(|block| !self.is_live(block) && block.state.lock().mapping.is_some());
        let markers = spare.iter().filter_map(|block| block.state.lock().latest_use.clone());
        (!spare.is_empty()).then(|| markers.collect())
    }

    /// What is in use, and what is reserved.
    pub(super) fn graph_memory_now(&self, device: usize) -> [u64; 2] {
        self.graph_memory.blocks_of(device).iter().fold([0; 2], |[used, reserved], block| {
            let (is_live, state) = (self.is_live(block), block.state.lock());
            let mapped = if state.mapping.is_some() { block.size } else { 0 };
            [used + if is_live { state.len } else { 0 }, reserved + mapped]
        })
    }

    pub(super) fn raise_graph_memory_peaks(&self, device: usize, figures: [u64; 2]) {
        let mut peaks = self.graph_memory.peaks.lock();
        let peaks = peaks.entry(device).or_default();
        *peaks = [0, 1].map(|figure| peaks[figure].max(figures[figure]));
    }

    pub fn graph_memory_figure(&self, device: usize, figure: PoolFigure) -> u64 {
        // AMD's runtime keeps no memory from one wait to the next, and programs compare the figures with 0.
        self.trim_graph_memory(device);
        let peaks = self.graph_memory.peaks.lock().get(&device).copied().unwrap_or_default();
        match figure {
            PoolFigure::Used => self.graph_memory_now(device)[0],
            PoolFigure::UsedPeak => peaks[0],
            PoolFigure::ReservedPeak => peaks[1],
            _ => self.graph_memory_now(device)[1],
        }
    }

    pub fn reset_graph_memory_peak(&self, device: usize, peak: PoolFigure) {
        let mut peaks = self.graph_memory.peaks.lock();
        peaks.entry(device).or_default()[usize::from(peak == PoolFigure::ReservedPeak)] = 0;
    }
}
