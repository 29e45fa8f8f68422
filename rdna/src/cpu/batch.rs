//! The blocks that one thread runs together: a large one in several gangs, or several small ones in one.

use std::ops::Range;

use super::address_space::Region;
use super::context::{Context, Failed};
use super::fault::{Cause, Failure, Fault};
use super::gang::{Gang, Row, WAVES, grow};
use super::grid::Grid;
use super::layout::{Layout, thread_index};
use super::members;
use super::program::Block;
use super::simd::each;
use super::vectors::VectorFile;
use crate::ops::LANES;

/// What starting a batch costs, in steps. Counting it ends the time slice even for an empty kernel.
const START_COST: i32 = 20;

pub enum Outcome {
    Ended,
    /// Out of time.
    Paused,
    /// Its waves do nothing but wait; `idle` if they have done nothing else since it was resumed.
    Waiting {
        idle: bool,
    },
    Failed(Fault),
}

/// The batch's waves are numbered through its blocks, and through its gangs. There are at most 32.
#[derive(Default)]
pub struct Batch {
    gangs: Vec<Box<Gang>>,
    gangs_used: usize,
    shared: Vec<Row>,
    blocks: Range<u64>,
    layout: Layout,
}

impl Batch {
    /// About how many bytes a batch takes.
    pub fn size(grid: &Grid, blocks: usize) -> usize {
        let private_words = grid.kernel.definition().descriptor.private_segment_fixed_size as usize / 4;
        let vectors = VectorFile::size(grid.kernel.program.initial.vector_registers);
        let gang = size_of::<Gang>() + vectors + private_words * size_of::<[Row; WAVES]>();
        (blocks * grid.waves_per_block).div_ceil(WAVES) * gang + blocks * grid.shared_bytes as usize
    }

    /// Without the stacks, which can be large, so that it is cheap to keep.
    pub fn trimmed(mut self) -> Self {
        self.gangs.iter_mut().for_each(|gang| gang.release_private());
        self
    }

    /// Sets up the waves of `blocks`, and runs them.
    pub fn start(&mut self, blocks: Range<u64>, context: &mut Context) -> Outcome {
        let grid = context.grid;
        self.blocks = blocks;
        let entry = grid.kernel.definition().entry;
        let prepared = context.block_at(grid.kernel.module.base().wrapping_add(entry)).and_then(|first| {
            self.allocate(grid).ok_or(Cause::OutOfMemory)?;
            self.prepare(grid, first);
            Ok(())
        });
        if let Err(cause) = prepared {
            return self.failed(grid, 0, Failure { cause, offset: entry, wave: 0, lane: 0 });
        }
        context.spend(START_COST);
        self.run(context)
    }

    fn block_count(&self) -> usize {
        (self.blocks.end - self.blocks.start) as usize
    }

    fn allocate(&mut self, grid: &Grid) -> Option<()> {
        self.gangs_used = (self.block_count() * grid.waves_per_block).div_ceil(WAVES);
        while self.gangs.len() < self.gangs_used {
            self.gangs.push(Gang::new()?);
        }
        for gang in &mut self.gangs[..self.gangs_used] {
            gang.vectors.reserve(grid.kernel.program.initial.vector_registers)?;
        }
        let rows = self.block_count() * (grid.shared_bytes as usize).div_ceil(size_of::<Row>());
        grow(&mut self.shared, rows)
    }

    fn prepare(&mut self, grid: &Grid, first: &Block) {
        let (mut indices, mut sizes) = ([[0; 3]; WAVES], [[0; 3]; WAVES]);
        for (position, number) in self.blocks.clone().enumerate() {
            indices[position] = grid.block_index(number);
            sizes[position] = grid.launch.threads_of(indices[position]);
        }
        self.layout.fit(&sizes, grid.waves_per_block);
        let bytes = u64::from(grid.shared_bytes);
        let shared = self.shared.as_mut_ptr().expose_provenance() as u64;
        for (gang, layout) in self.gangs.iter_mut().zip(&self.layout.gangs) {
            layout.start(gang, grid, &indices);
            gang.positions = [first.into(); WAVES];
            gang.shared = each(|wave| {
                let start =
                    shared + layout.blocks[wave] as u64 * bytes.next_multiple_of(size_of::<Row>() as u64);
                Region { start, end: start + bytes }
            });
        }
    }

    /// Gives the gangs turns until the blocks end, only wait, or have had their time.
    pub fn run(&mut self, context: &mut Context) -> Outcome {
        let mut idle = true;
        loop {
            (context.polled, context.progressed) = (false, false);
            for index in 0..self.gangs_used {
                // SAFETY: `start` set the gang up for this context's grid.
                if let Err(Failed) = unsafe { self.gangs[index].take_turn(context) }
                    && let Some(failure) = context.failure.take()
                {
                    return self.failed(context.grid, index, failure);
                }
            }
            let alive = self.waves(|gang| gang.alive);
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
                return Outcome::Paused;
            }
        }
    }

    /// Joins a set of waves from each gang.
    fn waves(&self, set: impl Fn(&Gang) -> u32) -> u32 {
        self.gangs[..self.gangs_used].iter().rev().fold(0, |all, gang| all << WAVES | set(gang))
    }

    fn open_barriers(&mut self, alive: u32, context: &mut Context) {
        let (arrived, per_block) = (self.waves(|gang| gang.at_barrier), context.grid.waves_per_block);
        let blocks =
            (0..self.block_count()).map(|position| u32::MAX >> (32 - per_block) << (position * per_block));
        let still_waiting =
            blocks.filter(|block| alive & block & !arrived != 0).fold(0, |all, block| all | block);
        for (index, gang) in self.gangs[..self.gangs_used].iter_mut().enumerate() {
            gang.at_barrier &= still_waiting >> (WAVES * index);
            if gang.at_grid_barrier != 0 {
                let openings = context.grid.barrier_openings();
                for wave in members(gang.at_grid_barrier).filter(|&wave| gang.tickets[wave] < openings) {
                    gang.at_grid_barrier &= !(1 << wave);
                    context.progressed = true;
                }
                context.polled = true;
            }
        }
        context.spend(1);
    }

    #[cold]
    fn failed(&self, grid: &Grid, gang: usize, failure: Failure) -> Outcome {
        let wave = gang * WAVES + failure.wave;
        let block = grid.block_index(self.blocks.start + (wave / grid.waves_per_block) as u64);
        let number = (wave % grid.waves_per_block * LANES + failure.lane) as u32;
        Outcome::Failed(failure.report(
            &grid.kernel,
            block,
            thread_index(number, grid.launch.threads_of(block)),
        ))
    }
}
