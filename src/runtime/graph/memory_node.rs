//! Nodes that allocate and free: adding them to graphs, and what they do to a launch.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::memory::Block;
use super::plan::Flat;
use super::store::Store;
use crate::backend::cpu::CheckedQueue;
use crate::device::{Marker, Queue};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::runtime::stream::Stream;
use crate::runtime::{Operation, Pool, Runtime};

/// A new allocation looks this far back for a free node whose block it can take.
const MAX_SEARCHED_NODES: usize = 1024;

#[derive(Clone)]
pub struct AllocationRequest {
    pub device: usize,
    pub len: u64,
    /// The other devices whose kernels may touch it.
    pub guests: BTreeSet<usize>,
    /// The program's `hipMemAccessDesc`s, for reading back.
    pub described_as: Arc<[[i32; 3]]>,
}

#[derive(Clone)]
pub struct GraphAllocation {
    pub request: AllocationRequest,
    pub block: Arc<Block>,
}

impl Store {
    /// The smallest block that fits the request, of those that the graph has freed before all of `dependencies` end.
    fn take_spare_block(
        &mut self,
        graph: Handle,
        dependencies: &[Handle],
        request: &AllocationRequest,
    ) -> Option<Arc<Block>> {
        let fits = |block: &Block| {
            (block.device, &block.guests) == (request.device, &request.guests)
                && block.range.end - block.range.start >= request.len
        };
        let spares = &self.graph(graph).ok()?.spare_blocks;
        let mut unseen = spares.values().filter(|block| fits(block)).count();
        let (mut seen, mut unvisited) = (BTreeSet::new(), VecDeque::from(dependencies.to_vec()));
        let mut found = BTreeSet::new();
        while unseen > 0
            && seen.len() < MAX_SEARCHED_NODES
            && let Some(node) = unvisited.pop_front()
        {
            if seen.insert(node) {
                unvisited.extend(self.edges.dependencies(node));
                if let Some(block) = spares.get(&node).filter(|block| fits(block)) {
                    found.insert((block.range.end - block.range.start, node));
                    unseen -= 1;
                }
            }
        }
        let (_, node) = found.pop_first()?;
        let graph = self.graph_mut(graph).ok()?;
        graph.reuses_blocks = true;
        graph.spare_blocks.remove(&node).inspect(|block| block.state.lock().freed_in.clear())
    }
}

impl Runtime {
    /// Gives the node and the address.
    pub fn add_allocation_node(
        &self,
        graph: Handle,
        dependencies: &[Handle],
        request: AllocationRequest,
    ) -> Result<(Handle, u64)> {
        Status::InvalidValue.unless(request.len > 0, "the size is 0")?;
        let mut graphs = self.graphs.lock();
        graphs.check_dependencies(graph, dependencies)?;
        // A block that served twice would hide an overrun, and a use after free.
        let may_reuse = !self.device(request.device).has_exact_bounds();
        let spare = may_reuse.then(|| graphs.take_spare_block(graph, dependencies, &request)).flatten();
        drop(graphs);
        let new = || self.new_block(graph, request.device, request.guests.clone(), request.len);
        let block = spare.map_or_else(new, Ok)?;
        let (address, operation) =
            (block.range.start, Operation::Allocate(GraphAllocation { request, block }));
        Ok((self.graphs.lock().add_node(graph, dependencies, operation)?, address))
    }

    /// The address, if the stream is being captured. The memory is then the graph's, with the pool's access rights.
    pub(in crate::runtime) fn capture_allocation(
        &self,
        stream: &Stream,
        pool: &Pool,
        len: u64,
    ) -> Result<Option<u64>> {
        let mut address = None;
        self.capture_node(stream, |graph, after| {
            let is_guest = |&device: &usize| device != pool.device && pool.is_open_to(device);
            let guests = (0..self.devices.len()).filter(is_guest).collect();
            let request = AllocationRequest { device: pool.device, len, guests, described_as: [].into() };
            let (node, start) = self.add_allocation_node(graph, after, request)?;
            address = Some(start);
            Ok(node)
        })?;
        Ok(address)
    }

    /// Several captures may each free the allocation of another graph. Otherwise it can have only one free node.
    pub fn add_free_node(
        &self,
        graph: Handle,
        dependencies: &[Handle],
        address: u64,
        is_captured: bool,
    ) -> Result<Handle> {
        let block = self.graph_memory.holding(address).filter(|block| block.range.start == address);
        let block = block
            .ok_or_else(|| Status::InvalidValue.because("a graph can free only what a graph allocates"))?;
        let mut graphs = self.graphs.lock();
        let mut state = block.state.lock();
        let conflicts =
            |&other: &Handle| !is_captured || other == graph || [graph, other].contains(&block.graph);
        Status::InvalidValue
            .unless(!state.freed_in.iter().any(conflicts), "the allocation has a free node already")?;
        let node = graphs.add_node(graph, dependencies, Operation::Free(Arc::clone(&block)))?;
        state.freed_in.insert(graph);
        if block.graph == graph {
            graphs.graph_mut(graph)?.spare_blocks.insert(node, Arc::clone(&block));
        }
        Ok(node)
    }
}

/// A graph's allocations, with their sizes, and its frees, in an order that they can run in.
pub struct MemorySteps(Vec<(Arc<Block>, Option<u64>)>);

impl MemorySteps {
    pub fn of(flat: &Flat) -> Self {
        let step = |(operation, _): &(Operation, _)| match operation {
            Operation::Allocate(it) => Some((Arc::clone(&it.block), Some(it.request.len))),
            Operation::Free(block) => Some((Arc::clone(block), None)),
            _ => None,
        };
        Self(flat.iter().filter_map(step).collect())
    }
}

/// What a launch does to one block. Each length is that of the live allocation, if there is one.
struct Change {
    block: Arc<Block>,
    before: Option<u64>,
    after: Option<u64>,
}

/// The blocks of a launch that is being submitted. All are live until it is [committed](Self::commit) or dropped.
pub struct MemoryLaunch<'a> {
    runtime: &'a Runtime,
    changes: Vec<Change>,
    is_committed: bool,
}

impl<'a> MemoryLaunch<'a> {
    /// With `auto_free`, an allocation that an earlier launch has left live is freed first.
    pub fn begin(runtime: &'a Runtime, steps: &MemorySteps, auto_free: bool) -> Result<Self> {
        // By device, how much more is in use than before the launch, and the most that this has been.
        let (mut changes, mut growth) = (BTreeMap::new(), BTreeMap::<usize, [i64; 2]>::new());
        for (block, len) in &steps.0 {
            let change = changes.entry(block.range.start).or_insert_with(|| {
                let before = runtime.is_live(block).then(|| block.state.lock().len);
                Change { block: Arc::clone(block), before, after: before }
            });
            let earlier = std::mem::replace(&mut change.after, *len);
            match len {
                Some(_) => Status::InvalidValue.unless(
                    earlier.is_none() || auto_free,
                    "an allocation of the graph's last launch is still live",
                ),
                None => Status::InvalidValue
                    .unless(earlier.is_some(), "the graph frees an allocation that is not live"),
            }?;
            let [now, most] = growth.entry(block.device).or_default();
            *now += len.unwrap_or(0).cast_signed() - earlier.unwrap_or(0).cast_signed();
            *most = *now.max(most);
        }
        let used: Vec<_> = growth.keys().map(|&device| runtime.graph_memory_now(device)[0]).collect();
        let launch = Self { runtime, changes: changes.into_values().collect(), is_committed: false };
        for Change { block, .. } in &launch.changes {
            let mut state = block.state.lock();
            (state.launches, state.open_launches) = (state.launches + 1, state.open_launches + 1);
        }
        launch
            .changes
            .iter()
            .filter(|it| it.before.is_none())
            .try_for_each(|it| runtime.make_live(&it.block))?;
        for ((device, [_, most]), used) in growth.into_iter().zip(used) {
            let reserved = runtime.graph_memory_now(device)[1];
            runtime.raise_graph_memory_peaks(device, [used.saturating_add_signed(most), reserved]);
        }
        Ok(launch)
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Leaves live what the launch leaves live. Called when its commands hold their memory.
    pub fn commit(&mut self) {
        self.is_committed = true;
        for Change { block, after, .. } in &self.changes {
            match after {
                Some(len) => block.state.lock().len = *len,
                None => drop(self.runtime.allocations.remove(block.range.start, |_| true)),
            }
        }
    }

    /// Another stream may not yet have reached the free of an earlier allocation in the same block.
    pub fn follow_earlier_uses(&self, queue: &dyn Queue) -> Result<()> {
        let allocated = self.changes.iter().filter(|change| change.before.is_none());
        let mut markers: Vec<_> =
            allocated.filter_map(|it| it.block.state.lock().latest_use.clone()).collect();
        markers.dedup_by(|one, other| Arc::ptr_eq(one, other));
        markers.iter().try_for_each(|marker| super::launch::follow(queue, marker))
    }

    pub fn ends_at(&self, end: &Arc<dyn Marker>) {
        self.changes.iter().for_each(|change| change.block.state.lock().latest_use = Some(Arc::clone(end)));
    }
}

impl Drop for MemoryLaunch<'_> {
    fn drop(&mut self) {
        for Change { block, before, .. } in &self.changes {
            if !self.is_committed && before.is_none() {
                self.runtime.allocations.remove(block.range.start, |_| true);
            }
            block.state.lock().open_launches -= 1;
        }
    }
}

/// Tells the checks where in a queue an allocation begins or ends.
pub fn submit_to_checks(operation: &Operation, queue: &dyn Queue) -> Result<()> {
    match (operation, CheckedQueue::of(queue)) {
        (Operation::Allocate(allocation), Some(queue)) => queue.allocate(allocation.block.range.clone()),
        (Operation::Free(block), Some(queue)) => block.free_on(queue),
        _ => Ok(()),
    }
}
