//! One launch in progress: which blocks are still to start, and which are parked.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};

use super::batch::{Batch, Outcome};
use super::check::LaunchReport;
use super::context::Context;
use super::fault::{Fault, FaultKind};
use super::float_environment::FloatEnvironment;
use super::grid::Grid;
use super::residency::Parked;
use super::timeout::{self, Timer};
use super::wave_group::SUBWAVES;
use super::{Kernel, Launch, RawLaunch, lock};

/// The most batches that a thread claims at once. Long claims keep its memory accesses in one stream.
const MAX_CLAIM: u64 = 256;

/// What each thread costs all the others of its launch, in steps, by taking their locks and their cache lines. With `n`
/// threads a launch takes `steps / n + n * STEPS_PER_THREAD`, so the best `n` is the root of the two's ratio.
const STEPS_PER_THREAD: u64 = 256;

static WORKERS: AtomicUsize = AtomicUsize::new(4);

/// Says how many threads call [`Dispatch::run_slice`], so that small grids are shared out among them all.
pub fn set_worker_count(workers: usize) {
    WORKERS.store(workers.clamp(1, 1 << 16), Relaxed);
}

pub(super) fn worker_count() -> usize {
    WORKERS.load(Relaxed)
}

/// What one time slice has achieved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SliceOutcome {
    /// Call again.
    Worked,
    /// Every wave is waiting for something: do other work first, or sleep briefly.
    Spinning,
    /// Other threads hold all that remains, or the launch is over.
    Drained,
    /// Given to exactly one caller, when no thread runs the kernel any more.
    Finished(Result<(), Fault>),
}

/// Dropping it between time slices abandons the launch.
pub struct Dispatch {
    grid: Grid,
    workers: u64,
    width: AtomicU64,
    blocks_per_batch: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unclaimed: Range<u64>,
    /// Blocks that were claimed and given back, as start and end.
    returned: BTreeMap<u64, u64>,
    parked: Parked,
    /// How many batches may have started and not ended, if [`RawLaunch::hostcall_waves`] limits that.
    max_batches: Option<usize>,
    /// How many batches the next claim is for.
    claim: u64,
    /// Blocks that wait for each other must start in order, and so are claimed a batch at a time.
    has_waited: bool,
    /// Parked and new work alternate.
    resume_next: bool,
    /// How many times in a row a batch only waited.
    idle_slices: usize,
    working_threads: usize,
    steps: u64,
    unanswered_at_start: Option<u64>,
    fault: Option<Fault>,
    timer: Timer,
    finished: bool,
}

enum Work {
    Start(Range<u64>),
    Resume(Batch),
}

impl Dispatch {
    pub fn new(kernel: Arc<Kernel>, launch: Launch) -> Result<Self, Fault> {
        Self::with(kernel, launch, None)
    }

    /// As [`new`](Self::new), but the kernel sees the arguments of `raw`, and not those of `launch`.
    pub fn raw(kernel: Arc<Kernel>, launch: Launch, raw: RawLaunch) -> Result<Self, Fault> {
        Self::with(kernel, launch, Some(raw))
    }

    fn with(kernel: Arc<Kernel>, launch: Launch, raw: Option<RawLaunch>) -> Result<Self, Fault> {
        let grid = Grid::new(kernel, launch, raw)?;
        let workers = worker_count() as u64;
        let blocks = grid.launch.block_count();
        let blocks_per_batch = ((SUBWAVES / grid.subwaves_per_block) as u64).min(blocks / workers).max(1);
        let max_batches = raw
            .filter(|_| grid.makes_hostcalls)
            .map(|raw| raw.hostcall_waves / grid.waves_in(grid.subwaves_per_block) as u64)
            .filter(|&max_blocks| blocks > max_blocks)
            .map(|max_blocks| (max_blocks / blocks_per_batch).max(1) as usize);
        let state = Mutex::new(State { unclaimed: 0..blocks, claim: 1, max_batches, ..State::default() });
        let width = match grid.program.steps_per_block.load(Relaxed) {
            0 => blocks,
            // A runtime treats a launch of one thread differently, which must not depend on history.
            steps => (steps.saturating_mul(blocks) / STEPS_PER_THREAD).isqrt().max(2).min(blocks),
        };
        Ok(Self { grid, workers, width: width.into(), blocks_per_batch, state })
    }

    /// How many threads it is worth. That goes by the kernel's earlier launches, until this one outlasts a time slice.
    pub fn width(&self) -> u64 {
        self.width.load(Relaxed)
    }

    /// Runs workgroups for one time slice, of about a millisecond. Any number of threads may call this at once.
    pub fn run_slice(&self) -> SliceOutcome {
        let mut work = match self.take_work(&mut lock(&self.state)) {
            Ok(work) => work,
            Err(result) => return result,
        };
        let _environment = FloatEnvironment::standard();
        let mut context = Context::new(&self.grid);
        let (mut spare, spares) = (None, &self.grid.space().spares);
        let keep = |batch| lock(spares).keep(batch, self.workers as usize);
        let result = loop {
            let (outcome, batch, unstarted) = match work {
                Work::Resume(mut batch) => (batch.resume(&mut context), batch, 0..0),
                Work::Start(mut blocks) => {
                    let mut batch = spare.take().unwrap_or_else(|| lock(spares).take());
                    (self.run_blocks(&mut batch, &mut blocks, &mut context), batch, blocks)
                }
            };
            context.native.complete_stores();
            let mut state = lock(&self.state);
            state.steps += std::mem::take(&mut context.steps);
            let freed = state.record(&self.grid, outcome, batch, unstarted);
            freed.and_then(|batch| spare.replace(batch)).into_iter().for_each(keep);
            if !state.is_over() {
                if state.idle_slices >= state.parked.len().max(1) && !state.may_start(&self.grid) {
                    state.idle_slices = 0;
                    break SliceOutcome::Spinning;
                } else if context.is_out_of_time() {
                    break SliceOutcome::Worked;
                }
            }
            work = match self.take_work(&mut state) {
                Ok(work) => work,
                Err(result) => break result,
            };
        };
        spare.into_iter().for_each(keep);
        if matches!(result, SliceOutcome::Worked | SliceOutcome::Spinning) {
            self.width.store(self.grid.launch.block_count(), Relaxed);
        }
        result
    }

    /// Makes the launch end with a fault, for a reason outside it.
    pub fn stop(&self, reason: &str) {
        let fault = || Fault::in_kernel(FaultKind::GridBarrier, &self.grid.kernel, reason);
        lock(&self.state).fault.get_or_insert_with(fault);
    }

    /// What the checks have found, if the address space has them. It is complete once the launch has finished, even
    /// with a fault. It takes time in proportion to the memory that was touched.
    pub fn report(&self) -> Option<LaunchReport> {
        self.grid.check.as_ref().map(|check| check.report(&self.grid))
    }

    /// Runs batch after batch from `blocks`, until one does not end or time is up.
    fn run_blocks(&self, batch: &mut Batch, blocks: &mut Range<u64>, context: &mut Context) -> Outcome {
        let claimed = blocks.start;
        loop {
            let first = blocks.start;
            blocks.start += self.blocks_per_batch.min(blocks.end - first);
            let outcome = batch.start(first..blocks.start, first != claimed, context);
            if !matches!(outcome, Outcome::Ended) || blocks.is_empty() || context.is_out_of_time() {
                return outcome;
            }
        }
    }

    fn take_work(&self, state: &mut State) -> Result<Work, SliceOutcome> {
        // A request does not say whose it is, so each running launch that could have made it fails.
        if let Some(count) = self.grid.unanswered_hostcalls()
            && *state.unanswered_at_start.get_or_insert(count) != count
        {
            let problem = "unsupported request to the host, such as for a call of a host function";
            state.fault.get_or_insert_with(|| {
                Fault::in_kernel(FaultKind::IllegalInstruction, &self.grid.kernel, problem)
            });
        }
        state.timer.advance();
        if state.is_over() {
            self.grid.stopped.store(true, Relaxed);
            if state.working_threads > 0 || std::mem::replace(&mut state.finished, true) {
                return Err(SliceOutcome::Drained);
            }
            state.fault = state.fault.take().or_else(|| state.timeout(&self.grid));
            state.parked.clear(&self.grid);
            // Too few threads cost more than too many, so a long launch is forgotten only slowly.
            let (known, blocks) = (&self.grid.program.steps_per_block, self.grid.launch.block_count().max(1));
            known.store(state.steps.div_ceil(blocks).max(known.load(Relaxed) / 8 * 7), Relaxed);
            // SAFETY: no thread is working, and none will be given work.
            unsafe { self.grid.print_buffered() };
            return Err(SliceOutcome::Finished(state.fault.clone().map_or(Ok(()), Err)));
        }
        state.resume_next = !state.resume_next;
        let may_start = state.may_start(&self.grid);
        let resumed = if state.resume_next || !may_start { state.parked.pop(&self.grid) } else { None };
        let work = match resumed {
            Some(batch) => Work::Resume(batch),
            None if may_start => Work::Start(self.claim(state)),
            None => return Err(SliceOutcome::Drained),
        };
        state.working_threads += 1;
        Ok(work)
    }

    fn claim(&self, state: &mut State) -> Range<u64> {
        let left = state.unclaimed.end - state.unclaimed.start;
        let fair_share = left / self.blocks_per_batch / (2 * self.workers.min(self.width()));
        let limit = self.blocks_per_batch * state.claim.min(fair_share).max(1);
        if let Some((start, end)) = state.returned.pop_first() {
            if end - start > limit {
                state.returned.insert(start + limit, end);
            }
            return start..start + limit.min(end - start);
        }
        let start = state.unclaimed.start;
        state.unclaimed.start += limit.min(left);
        start..state.unclaimed.start
    }
}

impl Drop for Dispatch {
    fn drop(&mut self) {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner).parked.clear(&self.grid);
    }
}

impl State {
    fn has_unstarted(&self) -> bool {
        !self.unclaimed.is_empty() || !self.returned.is_empty()
    }

    fn may_start(&self, grid: &Grid) -> bool {
        self.has_unstarted()
            && self.max_batches.is_none_or(|max| self.parked.len() + self.working_threads < max)
            && self.parked.admits(grid)
    }

    fn is_over(&self) -> bool {
        self.fault.is_some() || self.timer.has_run_out || (!self.has_work_left() && self.working_threads == 0)
    }

    fn has_work_left(&self) -> bool {
        self.has_unstarted() || !self.parked.is_empty()
    }

    /// For a launch that is over without a fault. Only the time limit leaves work undone then.
    fn timeout(&self, grid: &Grid) -> Option<Fault> {
        self.has_work_left().then(|| {
            let returned: u64 = self.returned.iter().map(|(start, end)| end - start).sum();
            let positions = self.parked.batches().flat_map(|batch| batch.positions(grid));
            timeout::fault(grid, positions, returned + (self.unclaimed.end - self.unclaimed.start))
        })
    }

    /// Takes back a thread's work. Gives it the batch again if that is free for other blocks.
    fn record(
        &mut self,
        grid: &Grid,
        outcome: Outcome,
        batch: Batch,
        unstarted: Range<u64>,
    ) -> Option<Batch> {
        self.working_threads -= 1;
        if !unstarted.is_empty() {
            self.returned.insert(unstarted.start, unstarted.end);
        }
        // Programs probe the limits on a grid with an empty kernel, and then wait for billions of blocks.
        if grid.program.is_inert() {
            (self.unclaimed, self.returned) = Default::default();
        }
        self.idle_slices =
            if matches!(outcome, Outcome::Waiting { idle: true }) { self.idle_slices + 1 } else { 0 };
        self.has_waited |= matches!(outcome, Outcome::Waiting { .. });
        self.parked.note(&outcome);
        match outcome {
            Outcome::Ended => self.claim = if self.has_waited { 1 } else { (2 * self.claim).min(MAX_CLAIM) },
            Outcome::Failed(fault) => _ = self.fault.get_or_insert(fault),
            Outcome::Waiting { .. } | Outcome::Paused { .. } => {
                self.claim = 1;
                self.parked.push(batch, grid);
                return None;
            }
        }
        Some(batch)
    }
}
