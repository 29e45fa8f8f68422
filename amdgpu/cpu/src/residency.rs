//! How many blocks of a launch may have started and not ended, and the batches that hold them between time slices.
//!
//! A block may wait for one that has not started, so more must start while those that are parked make no progress.
//! Each takes memory, so they start only as fast as there are signs of waiting.

use std::collections::VecDeque;

use super::batch::{Batch, Outcome};
use super::dispatch::worker_count;
use super::grid::{Grid, fixed_stack_bytes};
use super::services::max_parked_waves;
use super::{Kernel, LANES, lock};

/// What each worker, as a multiprocessor, is reported to hold at once.
pub const THREADS_PER_WORKER: u32 = 2048;
pub const BLOCKS_PER_WORKER: u32 = 32;
/// Likewise for stacks of fixed size, though it holds any one block.
const STACK_BYTES_PER_WORKER: u32 = 64 << 20;
/// While all the parked batches of a device take less than this, a launch may go beyond its occupancy.
const MAX_PARKED_BYTES: usize = 128 << 20;
/// How many time slices a batch may take before it is assumed to be waiting.
const MAX_STALLED_SLICES: usize = 32;

impl Kernel {
    /// The occupancy: how many such blocks are sure to be resident at once, for each worker.
    pub fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> u32 {
        let lanes = self.program.as_ref().map_or(LANES, |program| program.initial.isa.wave_size.lanes());
        let threads = threads.max(1).next_multiple_of(lanes as u32);
        let descriptor = &self.definition().descriptor;
        let shared_bytes = descriptor.group_segment_fixed_size.saturating_add(dynamic_shared_bytes);
        let by_stack = STACK_BYTES_PER_WORKER / threads / fixed_stack_bytes(descriptor).max(1);
        let by_shared = self.max_shared_bytes() / shared_bytes.max(1);
        (THREADS_PER_WORKER / threads).min(by_shared).min(by_stack.max(1)).min(BLOCKS_PER_WORKER)
    }
}

/// What the parked batches of all a device's launches hold.
#[derive(Clone, Copy, Default)]
pub struct ParkedTotals {
    bytes: usize,
    /// The waves that could each hold a hostcall packet.
    calling_waves: usize,
}

/// The batches of one launch that have started and not ended, and that no thread holds. They count in the
/// device's totals, so they must be [cleared](Self::clear) before this is dropped.
#[derive(Default)]
pub struct Parked {
    batches: VecDeque<Batch>,
    /// Those of their blocks that have not ended.
    blocks: u64,
    /// Another batch may start while no more than this many are parked.
    allowance: usize,
    /// Since a batch last ended, or the allowance grew.
    stalled_slices: usize,
}

impl Parked {
    pub fn len(&self) -> usize {
        self.batches.len()
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.batches.iter()
    }

    /// Whether another batch may start.
    pub fn admits(&self, grid: &Grid) -> bool {
        self.is_empty() || (self.len() <= self.allowance && self.has_room(grid))
    }

    fn has_room(&self, grid: &Grid) -> bool {
        let totals = lock(&grid.space().spares).parked;
        let occupancy =
            grid.kernel.resident_blocks(grid.launch.block.iter().product(), grid.launch.dynamic_lds);
        let is_promised = self.blocks < u64::from(occupancy) * worker_count() as u64;
        let has_packets = !grid.makes_hostcalls || totals.calling_waves < max_parked_waves();
        grid.launch.cooperative || (has_packets && (is_promised || totals.bytes < MAX_PARKED_BYTES))
    }

    /// Takes in the outcome of a batch's time slice, before that batch is parked.
    pub fn note(&mut self, outcome: &Outcome) {
        let held = self.len() + 1;
        let limit = match outcome {
            Outcome::Waiting { .. } => 0,
            Outcome::Paused { may_be_waiting: true } => MAX_STALLED_SLICES,
            // Only a data race could wait this way. Each batch gets its slices, so long ones end before many start.
            Outcome::Paused { may_be_waiting: false } => MAX_STALLED_SLICES * held,
            Outcome::Ended | Outcome::Failed(_) => return self.stalled_slices = 0,
        };
        self.stalled_slices += 1;
        if self.stalled_slices > limit {
            (self.allowance, self.stalled_slices) = (self.allowance.max(held), 0);
        }
    }

    pub fn push(&mut self, batch: Batch, grid: &Grid) {
        let (totals, share) = (&mut lock(&grid.space().spares).parked, ParkedTotals::of(&batch, grid));
        totals.bytes += share.bytes;
        totals.calling_waves += share.calling_waves;
        self.blocks += batch.live_blocks(grid);
        self.batches.push_back(batch);
    }

    pub fn pop(&mut self, grid: &Grid) -> Option<Batch> {
        let batch = self.batches.pop_front()?;
        let (totals, share) = (&mut lock(&grid.space().spares).parked, ParkedTotals::of(&batch, grid));
        totals.bytes -= share.bytes;
        totals.calling_waves -= share.calling_waves;
        self.blocks -= batch.live_blocks(grid);
        Some(batch)
    }

    pub fn clear(&mut self, grid: &Grid) {
        while self.pop(grid).is_some() {}
    }
}

impl ParkedTotals {
    fn of(batch: &Batch, grid: &Grid) -> Self {
        Self {
            bytes: batch.bytes(),
            calling_waves: if grid.makes_hostcalls { batch.live_waves(grid) } else { 0 },
        }
    }
}
