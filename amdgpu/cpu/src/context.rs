//! What one thread keeps while it is inside [`Dispatch::run_slice`](super::Dispatch::run_slice).

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::address_space::{Region, SpaceGuard};
use super::check::BatchCheck;
use super::fault::{Cause, Failure};
use super::grid::Grid;
use super::matrix::Workspace;
use super::native;
use super::program::CompiledBlock;

const TIME_SLICE: Duration = Duration::from_millis(1);
/// How many steps a wave group runs before the next one runs and the clock is read.
pub const QUANTUM: i32 = 2000;
pub const SITES: usize = 32;

/// A step has failed, and left the reason in its context.
pub struct Failed;

pub struct Context<'a> {
    pub grid: &'a Grid,
    guard: Option<SpaceGuard<'a>>,
    /// The region that each memory instruction last touched, by its site number. Loads and stores share numbers, so
    /// all of these can be written.
    regions: [Region; SITES],
    /// The latest region that could only be read.
    read_only: Region,
    pub native: native::Worker,
    pub matrices: Workspace,
    entry: Option<&'a CompiledBlock>,
    /// Recent targets of indirect jumps.
    targets: [Option<(u64, &'a CompiledBlock)>; 16],
    /// Whether a wave has slept, read a clock, or read the same volatile address again.
    pub polled: bool,
    /// Whether a wave has read any address in a way that could be polling.
    pub read_coherently: bool,
    /// Whether a wave has changed memory that others can see, ended, or computed for long.
    pub progressed: bool,
    pub failure: Option<Failure>,
    /// That of the batch that is running, in a checked launch.
    pub check: Option<Box<BatchCheck>>,
    /// The work done, until it is taken.
    pub steps: u64,
    steps_since_look: i32,
    deadline: Option<Instant>,
    out_of_time: bool,
}

impl<'a> Context<'a> {
    pub fn new(grid: &'a Grid) -> Self {
        Self {
            grid,
            guard: Some(grid.space().guard()),
            regions: [Region::default(); SITES],
            read_only: Region::default(),
            native: native::Worker::default(),
            matrices: Workspace::default(),
            entry: None,
            targets: [None; 16],
            polled: false,
            read_coherently: false,
            progressed: false,
            failure: None,
            check: None,
            steps: 0,
            steps_since_look: 0,
            deadline: None,
            out_of_time: false,
        }
    }

    #[cold]
    pub fn fail(&mut self, cause: Cause, offset: u64, subwave: usize, lane: usize) -> Failed {
        self.failure = Some(Failure { cause, offset, subwave, lane });
        Failed
    }

    /// Counts work done. Now and then it looks at the clock, which a short kernel never pays for.
    #[inline]
    pub fn spend(&mut self, steps: i32) {
        self.steps += u64::from(steps.unsigned_abs());
        self.steps_since_look += steps;
        if self.steps_since_look >= QUANTUM {
            self.steps_since_look = 0;
            let now = Instant::now();
            self.out_of_time |= now >= *self.deadline.get_or_insert(now + TIME_SLICE)
                || self.grid.stopped.load(Relaxed)
                || self.grid.space().is_awaited();
        }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.out_of_time
    }

    /// Answers the waves that have asked something of the host. Says whether there were any.
    pub fn serve_requests(&mut self) -> bool {
        let space = self.grid.space();
        let Some(services) = space.services.get().filter(|services| services.hostcall.has_requests()) else {
            return false;
        };
        self.guard = None;
        self.regions.fill(Region::default());
        self.read_only = Region::default();
        self.native.forget_regions();
        self.check.iter_mut().for_each(|check| check.resume());
        services.serve(space);
        self.guard = Some(space.guard());
        true
    }

    /// A region that holds all of an access. It may be used until the next [`Self::serve_requests`].
    #[inline(always)]
    pub fn region(&mut self, site: u8, address: u64, bytes: u64, writes: bool) -> Option<Region> {
        let last = self.last_region(site);
        if last.holds(address, bytes) { Some(last) } else { self.look_up(site, address, bytes, writes) }
    }

    /// The writable one that [`Self::region`] last gave for this site, or an empty one.
    #[inline(always)]
    pub fn last_region(&self, site: u8) -> Region {
        self.regions[usize::from(site) % SITES]
    }

    #[inline(never)]
    fn look_up(&mut self, site: u8, address: u64, bytes: u64, writes: bool) -> Option<Region> {
        if !writes && self.read_only.holds(address, bytes) {
            return Some(self.read_only);
        }
        let mut known = self.grid.memory.regions().into_iter().chain(self.regions.iter().copied());
        let region = known
            .find(|region| region.holds(address, bytes))
            .or_else(|| self.grid.space().find(self.guard.as_ref()?, address, bytes));
        if let Some(region) = region {
            self.regions[usize::from(site) % SITES] = region;
        } else if !writes {
            self.read_only = self.grid.space().find_readable(self.guard.as_ref()?, address, bytes)?;
            return Some(self.read_only);
        }
        region
    }

    pub fn allows_widened_load(&self, address: u64, bytes: u64) -> bool {
        self.guard.as_ref().is_some_and(|guard| self.grid.space().allows_widened_load(guard, address, bytes))
    }

    /// The kernel's first block.
    #[inline]
    pub fn entry(&mut self) -> Result<&'a CompiledBlock, Cause> {
        if let Some(block) = self.entry {
            return Ok(block);
        }
        let kernel = &self.grid.kernel;
        let block = self.block_at(kernel.module.base().wrapping_add(self.grid.program.entry))?;
        Ok(self.entry.insert(block))
    }

    /// The code at a device address.
    #[inline]
    pub fn block_at(&mut self, address: u64) -> Result<&'a CompiledBlock, Cause> {
        let slot = &mut self.targets[(address >> 2 ^ address >> 8) as usize % 16];
        match *slot {
            Some((known, block)) if known == address => Ok(block),
            _ => {
                let kernel = &self.grid.kernel;
                let block = self.grid.program.block_at(&kernel.module.object, address)?;
                *slot = Some((address, block));
                Ok(block)
            }
        }
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        self.native.finish(self.grid);
    }
}
