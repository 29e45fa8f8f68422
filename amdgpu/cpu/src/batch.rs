//! The blocks that one thread runs together: a large one in several wave groups, or several small ones in one.

use std::ops::Range;

use super::address_space::Region;
use super::allocation::grow;
use super::check::BatchCheck;
use super::context::{Context, Failed};
use super::fault::{Cause, Failure, Fault, Thread};
use super::grid::{Grid, coordinates};
use super::layout::Layout;
use super::native::FramePages;
use super::program::CompiledBlock;
use super::residency::ParkedTotals;
use super::simd::each;
use super::timeout::{Activity, Position};
use super::wave_group::{Row, SUBWAVES, WaveGroup};
use super::{LANES, joined, members};

/// What starting a batch costs, in steps. Counting it ends the time slice even for an empty kernel.
const START_COST: i32 = 20;
/// About how much each worker keeps in [`Spares`].
const SPARE_BYTES: usize = 2 << 20;

pub enum Outcome {
    Ended,
    /// Out of time. It `may_be_waiting` if it has polled, or has made a volatile or atomic read.
    Paused {
        may_be_waiting: bool,
    },
    /// Its waves do nothing but wait; `idle` if they have done nothing else since it was resumed.
    Waiting {
        idle: bool,
    },
    Failed(Fault),
}

/// The batch's subwaves are numbered through its blocks, and through its wave groups. There are at most 32.
#[derive(Default)]
pub struct Batch {
    groups: Vec<Box<WaveGroup>>,
    groups_used: usize,
    shared: Vec<Row>,
    blocks: Range<u64>,
    /// The x, y and z of each of those.
    indices: [[u32; 3]; SUBWAVES],
    layout: Box<Layout>,
    check: Option<Box<BatchCheck>>,
}

/// Batches left by earlier blocks and launches. Making one takes as long as running hundreds of short blocks.
#[derive(Default)]
pub struct Spares {
    batches: Vec<Batch>,
    bytes: usize,
    /// At most one for each thread that has run native code at one time.
    pub frames: Vec<FramePages>,
    /// Kept here because it too belongs to the whole device.
    pub parked: ParkedTotals,
}

impl Spares {
    pub fn take(&mut self) -> Batch {
        self.batches.pop().inspect(|batch| self.bytes -= batch.bytes()).unwrap_or_default()
    }

    /// Keeps the batch if there is room, without its stacks, which can be large.
    pub fn keep(&mut self, mut batch: Batch, workers: usize) {
        if self.bytes < workers * SPARE_BYTES {
            batch.groups.iter_mut().for_each(|group| group.release_private());
            batch.check.iter_mut().for_each(|check| check.release());
            self.bytes += batch.bytes();
            self.batches.push(batch);
        }
    }
}

impl Batch {
    pub fn bytes(&self) -> usize {
        let groups = self
            .groups
            .iter()
            .map(|group| size_of::<WaveGroup>() + group.vectors.bytes() + group.private_bytes());
        size_of::<Self>() + size_of_val(&*self.shared) + groups.sum::<usize>()
    }

    pub fn live_waves(&self, grid: &Grid) -> usize {
        grid.waves_in(self.subwaves(|group| group.alive).count_ones() as usize)
    }

    pub fn live_blocks(&self, grid: &Grid) -> u64 {
        let alive = self.subwaves(|group| group.alive);
        self.subwaves_by_block(grid).filter(|block| alive & block != 0).count() as u64
    }

    /// The set of each block's subwaves.
    fn subwaves_by_block(&self, grid: &Grid) -> impl Iterator<Item = u32> + use<> {
        let per_block = grid.subwaves_per_block;
        (0..self.block_count()).map(move |position| u32::MAX >> (32 - per_block) << (position * per_block))
    }

    /// Sets up the waves of `blocks`, and runs them. If it `follows` other blocks of the same grid, most of
    /// that is done already.
    pub fn start(&mut self, blocks: Range<u64>, follows: bool, context: &mut Context) -> Outcome {
        let grid = context.grid;
        let is_alike = follows && !grid.is_ragged && blocks.end - blocks.start == self.block_count() as u64;
        self.blocks = blocks;
        for (index, number) in self.indices.iter_mut().zip(self.blocks.clone()) {
            *index = grid.block_index(number);
        }
        let mut fitted = if is_alike { Some(()) } else { self.fit(grid) };
        if grid.check.is_some() {
            fitted = fitted.and(self.check.get_or_insert_default().start(grid, self.blocks.clone(), follows));
        }
        let first = match fitted.ok_or(Cause::OutOfMemory).and_then(|()| context.entry()) {
            Ok(first) => first,
            Err(cause) => {
                let offset = grid.program.entry;
                return self.failed(grid, 0, Failure { cause, offset, subwave: 0, lane: 0 });
            }
        };
        for (group, layout) in self.groups.iter_mut().zip(&self.layout.groups) {
            layout.start(group, grid, &self.indices);
            group.pcs.start(group.alive, first.into());
        }
        context.spend(START_COST);
        self.run(context)
    }

    fn block_count(&self) -> usize {
        (self.blocks.end - self.blocks.start) as usize
    }

    /// Allocates registers and shared memory for the blocks, and assigns their threads to waves.
    #[inline(never)]
    fn fit(&mut self, grid: &Grid) -> Option<()> {
        let blocks = self.block_count();
        self.groups_used = (blocks * grid.subwaves_per_block).div_ceil(SUBWAVES);
        while self.groups.len() < self.groups_used {
            let index = self.groups.len();
            self.groups.push_mut(WaveGroup::new()?).index = index;
        }
        let bytes = u64::from(grid.shared_bytes);
        let rows = (bytes as usize).div_ceil(size_of::<Row>());
        // Native code loads whole vectors, which may reach into the row before and the one after.
        grow(&mut self.shared, blocks * rows + 2)?;
        let sizes =
            each(|block| if block < blocks { grid.launch.threads_of(self.indices[block]) } else { [0; 3] });
        self.layout.fit(&sizes, grid);
        let shared = self.shared.as_mut_ptr().expose_provenance() + size_of::<Row>();
        for (group, layout) in self.groups.iter_mut().zip(&self.layout.groups) {
            group.vectors.reserve(grid.program.initial.vector_registers)?;
            group.set_wave_size(grid.wave_size());
            group.compact = u64::MAX;
            (group.is_one_block, group.has_whole_blocks) = (blocks == 1, self.groups_used == 1);
            group.shared = each(|subwave| {
                let start = (shared + layout.blocks[subwave] * rows * size_of::<Row>()) as u64;
                Region { start, end: start + bytes }
            });
        }
        Some(())
    }

    /// Goes on with a batch that was parked.
    pub fn resume(&mut self, context: &mut Context) -> Outcome {
        self.check.iter_mut().for_each(|check| check.resume());
        self.run(context)
    }

    #[inline]
    fn run(&mut self, context: &mut Context) -> Outcome {
        if self.check.is_none() {
            return self.rotate(context);
        }
        context.check = self.check.take();
        let outcome = self.rotate(context);
        self.check = context.check.take();
        if let (Some(check), Outcome::Ended | Outcome::Failed(_)) = (&mut self.check, &outcome) {
            check.end(context.grid);
        }
        outcome
    }

    /// Runs the wave groups in rotation until the blocks end, only wait, or have used up the time slice.
    #[inline(never)]
    fn rotate(&mut self, context: &mut Context) -> Outcome {
        let (mut idle, interpret) = (true, context.grid.program.level.interpreter());
        context.read_coherently = false;
        loop {
            (context.polled, context.progressed) = (false, false);
            for index in 0..self.groups_used {
                // SAFETY: `start` set the wave group up for this context's grid.
                if let Err(Failed) = unsafe { interpret(&mut self.groups[index], context) }
                    && let Some(failure) = context.failure.take()
                {
                    return self.failed(context.grid, index, failure);
                }
            }
            let alive = self.subwaves(|group| group.alive);
            if alive == 0 {
                return Outcome::Ended;
            }
            self.open_barriers(alive, context);
            // A wave that has its answer goes on at once, and so gives its packet back.
            if context.polled && context.serve_requests() {
                context.progressed = true;
            }
            idle &= !context.progressed;
            if context.polled && !context.progressed {
                return Outcome::Waiting { idle };
            } else if context.is_out_of_time() {
                return Outcome::Paused { may_be_waiting: context.polled || context.read_coherently };
            }
        }
    }

    /// Joins a set of subwaves from each wave group.
    fn subwaves(&self, set: impl Fn(&WaveGroup) -> u32) -> u32 {
        self.groups[..self.groups_used].iter().rev().fold(0, |all, group| all << SUBWAVES | set(group))
    }

    fn open_barriers(&mut self, alive: u32, context: &mut Context) {
        let (arrived, blocks) =
            (self.subwaves(|group| group.at_barrier | group.signalled), self.subwaves_by_block(context.grid));
        let still_waiting =
            blocks.filter(|block| alive & block & !arrived != 0).fold(0, |all, block| all | block);
        for (index, group) in self.groups[..self.groups_used].iter_mut().enumerate() {
            group.signalled &= still_waiting >> (SUBWAVES * index);
            group.at_barrier &= still_waiting >> (SUBWAVES * index);
            if group.at_grid_barrier != 0 {
                let openings = context.grid.barrier_openings();
                for subwave in
                    members(group.at_grid_barrier).filter(|&subwave| group.tickets[subwave] < openings)
                {
                    group.at_grid_barrier &= !(1 << subwave);
                    context.progressed = true;
                }
                context.polled = true;
            }
        }
        context.spend(1);
    }

    /// The thread in a lane of one of the batch's subwaves.
    fn thread_at(&self, grid: &Grid, subwave: usize, lane: usize) -> Thread {
        let block = grid.block_index(self.blocks.start + (subwave / grid.subwaves_per_block) as u64);
        let number = subwave % grid.subwaves_per_block * LANES + lane;
        let group = self.groups.get(subwave / SUBWAVES);
        let [low, high, stack_pointer] =
            [30, 31, 32].map(|at| group.map_or(0, |it| it.scalars[at].0[subwave % SUBWAVES]));
        let index = coordinates(number as u64, grid.launch.threads_of(block));
        Thread { block, index, stack_pointer, return_address: joined(low, high) }
    }

    /// Where the subwaves are, between two time slices of `grid`.
    pub fn positions(&self, grid: &Grid) -> Vec<Position> {
        let mut positions = Vec::new();
        for (index, group) in self.groups[..self.groups_used].iter().enumerate() {
            for entry in group.pcs.entries() {
                // SAFETY: the grid keeps its program's blocks alive.
                let CompiledBlock { unsplit, .. } = unsafe { entry.block.as_ref() };
                positions.extend(members(entry.subwaves).map(|subwave| {
                    let activity =
                        match [group.at_barrier, group.at_grid_barrier].map(|set| set >> subwave & 1) {
                            [1, _] => Activity::AtBarrier,
                            [_, 1] => Activity::AtGridBarrier,
                            _ => Activity::Running,
                        };
                    let first_thread = self.thread_at(grid, index * SUBWAVES + subwave, 0);
                    Position { activity, code: unsplit.clone(), first_thread }
                }));
            }
        }
        positions
    }

    #[cold]
    fn failed(&self, grid: &Grid, group: usize, failure: Failure) -> Outcome {
        let thread = self.thread_at(grid, group * SUBWAVES + failure.subwave, failure.lane);
        Outcome::Failed(failure.report(grid, thread))
    }
}
