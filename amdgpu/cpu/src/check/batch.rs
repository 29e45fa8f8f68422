//! What the checks keep for the blocks of one batch. Only the thread that runs the batch touches it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::barriers::{Absence, Meeting};
use super::calls::{CallStack, Site};
use super::clock::Clock;
use super::deferred::Deferred;
use super::detours::Doubt;
use super::history::Encounters;
use super::page::Page;
use super::page_table::PAGE_BYTES;
use super::runs::Run;
use super::spaces::Allocations;
use super::taint::{Origin, Taints};
use super::transfer::Copies;
use super::waits::Loads;
use super::written::WrittenBits;
use crate::LANES;
use crate::grid::Grid;
use crate::wave_group::{Lanes, SUBWAVES};

#[derive(Default)]
pub struct BatchCheck {
    pub(super) blocks: Vec<Block>,
    /// One for each subwave. A wave of 64 uses that of its lower half.
    pub(super) waves: Vec<Wave>,
    pub(super) groups: Vec<Group>,
    /// A cache of the launch's call tree.
    pub(super) frames: BTreeMap<Site, u32>,
    pub(super) allocations: Allocations,
    pub(super) copies: Copies,
    /// How many instructions have gone out of bounds.
    pub(super) strays: u32,
    /// Whether some wave may have acquired something. Until then the waves' and the blocks' clocks are empty.
    pub(super) has_acquired: bool,
    // These three are only kept for their memory.
    pub(super) rows: Vec<Lanes>,
    pub(super) runs: Vec<Run>,
    pub(super) met: Encounters,
}

pub(super) struct Block {
    /// Its position in the grid, modulo 2^32.
    pub number: u32,
    /// What its waves had acquired by the last barrier.
    pub clock: Clock,
    pub meeting: Meeting,
    /// The address and size of its latest atomic load from global memory.
    pub polled: (u64, u8),
    /// What has been released through shared memory since the last barrier.
    pub shared_clock: Clock,
    /// The accesses to shared memory since then.
    pub history: Vec<Page>,
    pub deferred: Deferred,
    pub written: WrittenBits,
    /// Where the undefined values that were stored in shared memory came from, by word.
    pub origins: BTreeMap<u32, Origin>,
}

#[derive(Default)]
pub(super) struct Wave {
    /// The position of its block in the batch.
    pub block: usize,
    /// Within its block.
    pub number: u8,
    pub epoch: u32,
    pub barriers_passed: u32,
    pub fences: u16,
    /// What it has acquired since the last barrier.
    pub clock: Clock,
    pub calls: CallStack,
    pub absences: Vec<Absence>,
}

#[derive(Default)]
pub(super) struct Group {
    pub taints: Taints,
    pub doubts: Vec<Doubt>,
    pub loads: Loads,
}

impl Block {
    fn new(shared_bytes: u32) -> Option<Self> {
        Some(Self {
            number: 0,
            clock: Clock::default(),
            meeting: Meeting::default(),
            polled: (0, 0),
            shared_clock: Clock::default(),
            history: (0..u64::from(shared_bytes).div_ceil(PAGE_BYTES)).map(|_| Page::default()).collect(),
            deferred: Deferred::default(),
            written: WrittenBits::new(0..shared_bytes.into())?,
            origins: BTreeMap::new(),
        })
    }

    /// A barrier orders every access to shared memory so far, except those of the `next` epoch, which come between
    /// its halves.
    pub fn forget_history(&mut self, next: Option<u32>) {
        self.shared_clock.clear();
        let is_empty = self.history.iter_mut().fold(true, |all, page| page.clear(next) & all);
        self.deferred.clear(next, is_empty);
    }
}

impl BatchCheck {
    /// Begins new blocks. If they `follow` others of the same grid, those have left memory to use again.
    pub fn start(&mut self, grid: &Grid, blocks: Range<u64>, follow: bool) -> Option<()> {
        if !follow {
            self.release();
        }
        let count = (blocks.end - blocks.start) as usize;
        while self.blocks.len() < count {
            self.blocks.push(Block::new(grid.shared_bytes)?);
        }
        for (block, number) in self.blocks.iter_mut().zip(blocks) {
            (block.number, block.meeting, block.polled) = (number as u32, Meeting::default(), (0, 0));
            block.clock.clear();
            block.forget_history(None);
            block.written.clear();
            block.origins.clear();
        }
        let (per_block, halves) = (grid.subwaves_per_block, grid.wave_size().lanes() / LANES);
        let wave = |subwave| Wave {
            block: subwave / per_block,
            number: (subwave % per_block / halves) as u8,
            ..Wave::default()
        };
        self.waves.clear();
        self.waves.extend((0..count * per_block).map(wave));
        self.groups.resize_with(self.waves.len().div_ceil(SUBWAVES), Group::default);
        for group in &mut self.groups {
            group.taints.clear();
            group.doubts.clear();
            group.loads.clear();
        }
        self.copies.start(self.waves.len());
        (self.strays, self.has_acquired) = (0, false);
        Some(())
    }

    /// Drops what belongs to one launch, or could be large.
    pub fn release(&mut self) {
        self.blocks.clear();
        self.frames.clear();
        self.groups.iter_mut().for_each(|group| group.taints.clear());
        self.resume();
    }

    /// Memory may have been freed and allocated since the batch last ran.
    pub fn resume(&mut self) {
        self.allocations.clear();
    }

    /// Reports what was left open until the blocks had ended.
    pub fn end(&mut self, grid: &Grid) {
        self.copies.report_all(grid);
    }
}
