//! A kernel's traces: which are wanted, and what becomes of one whose guard keeps failing.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use super::block::no_code;
use super::executable::{self, Executable};
use super::frame::MAX_SITES;
use super::record::Recording;
use super::translate::{Doubt, Guard, Setting, translate};
use super::{Map, schedule, x86};
use crate::allocation::check_memory;
use crate::program::{CompiledBlock, Program};
use crate::simd::SimdLevel;

/// Compiling a trace takes about half as long as interpreting it this many times.
const HOT_COUNT: u32 = 1000;
/// More than compiling ever holds at once for one operation, and for a whole trace.
const BYTES_PER_OP: usize = 64 << 10;
const MAX_BYTES: usize = 48 << 20;
/// Between blocks that are interpreted, entering a shorter trace in each wave costs more than it saves.
const MIN_OPS: usize = 6;
/// How many traces of one block may each assume some lanes inactive.
const MAX_PARTIAL_TRACES: usize = 3;
/// How many recordings of a loop's last round are thrown away, in the hope of a better one.
const MAX_DISCARDS: u8 = 2;
/// Once so many of a block's traces have been retired, the next assumes no pattern of addresses.
const MAX_RETIRED: u8 = 6;
/// A guard may fail once for each time that this many times its trace's operations run natively.
const RUNS_PER_FAILURE: u64 = 200;

/// When kernels are compiled to native code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeMode {
    Never,
    WhenHot,
    /// At their first run, and again whenever a guard fails. It is slow, and serves to test the compiler.
    Always,
}

static MODE: AtomicU8 = AtomicU8::new(NativeMode::WhenHot as u8);

/// It holds for the kernels that are looked up from now on.
pub fn set_native_mode(mode: NativeMode) {
    MODE.store(mode as u8, Relaxed);
}

impl NativeMode {
    /// The mode of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        let modes = [("never", Self::Never), ("hot", Self::WhenHot), ("always", Self::Always)];
        modes.into_iter().find(|(own, _)| name.eq_ignore_ascii_case(own)).map(|(_, mode)| mode)
    }
}

pub struct NativeCode {
    mode: NativeMode,
    /// The operations that its finished time slices have run natively. It is the clock by which failures are forgiven.
    pub(super) work: AtomicU64,
    traces: Mutex<Traces>,
}

#[derive(Default)]
pub struct Traces {
    memory: Executable,
    heads: Map<NonNull<CompiledBlock>, Head>,
    /// The offsets of the instructions whose addresses have followed no one pattern.
    irregular: BTreeSet<u64>,
    guards: Vec<Watch>,
    sites: usize,
}

// SAFETY: the pointers are to blocks of the program that owns this, and those change only through atomics.
unsafe impl Send for Traces {}

/// The traces that start at one block.
#[derive(Default)]
struct Head {
    /// The `EXEC` that each assumes, and whether it is a loop.
    traces: Vec<(Option<u64>, bool)>,
    discards: u8,
    retired: u8,
}

struct Watch {
    guard: Guard,
    head: NonNull<CompiledBlock>,
    /// The head's count of retirements when this was made.
    generation: u8,
    /// What a failure costs, what is owed for the earlier ones, and when that was worked out.
    penalty: u64,
    debt: u64,
    since: u64,
}

impl NativeCode {
    pub fn new(level: SimdLevel, is_checked: bool) -> Self {
        let is_possible =
            level != SimdLevel::Baseline && x86::is_available() && !is_checked && !executable::is_refused();
        let modes = [NativeMode::Never, NativeMode::WhenHot, NativeMode::Always];
        let mode = modes[if is_possible { MODE.load(Relaxed).into() } else { 0 }];
        Self { mode, work: AtomicU64::new(0), traces: Mutex::default() }
    }

    pub fn is_enabled(&self) -> bool {
        self.mode != NativeMode::Never
    }

    #[inline(always)]
    pub fn hot_count(&self) -> u32 {
        if self.mode == NativeMode::Always { 0 } else { HOT_COUNT }
    }

    pub fn work(&self) -> u64 {
        self.work.load(Relaxed)
    }

    /// No thread ever waits for a compilation, since it can interpret meanwhile.
    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, Traces>> {
        self.traces.try_lock().ok()
    }

    /// `work` is what the thread has run since it last added to the clock.
    #[cold]
    pub(super) fn note_failure(&self, guard: usize, work: u64) {
        let Some(mut traces) = self.try_lock() else { return };
        let (watch, now) = (&mut traces.guards[guard], self.work.load(Relaxed) + work);
        watch.debt = watch.debt.saturating_sub(now.saturating_sub(watch.since)) + watch.penalty;
        watch.since = watch.since.max(now);
        // Giving up a pattern costs little, and giving up native code much.
        let patience = if watch.guard.doubt == Doubt::Pattern { 16 } else { 128 };
        if self.mode == NativeMode::Always || watch.debt > patience * watch.penalty {
            traces.retire(guard);
        }
    }
}

impl Traces {
    /// If a trace starts at this block with this assumption, whether it is a loop.
    pub fn find(&self, block: &CompiledBlock, exec: Option<u64>) -> Option<bool> {
        let traces = &self.heads.get(&block.into())?.traces;
        traces.iter().find(|trace| trace.0 == exec).map(|trace| trace.1)
    }

    pub fn wants(&self, block: &CompiledBlock, exec: Option<u64>) -> bool {
        block.native.is_traceable() && self.find(block, exec).is_none()
    }

    /// Whether a trace that starts at this block may assume that only some lanes are active.
    pub fn may_specialise(&self, block: &CompiledBlock) -> bool {
        self.heads.get(&block.into()).is_none_or(|head| {
            head.traces.len() < MAX_PARTIAL_TRACES && head.traces.iter().all(|trace| trace.0.is_some())
        })
    }

    pub fn add(&mut self, block: &CompiledBlock, recording: &Recording, program: &Program) {
        recording.visits.iter().for_each(|visit| visit.block.native.cool());
        let is_thrifty = program.native.mode == NativeMode::WhenHot;
        let head = self.heads.entry(block.into()).or_default();
        if is_thrifty && head.discards < MAX_DISCARDS && recording.passes_way_back() {
            head.discards += 1;
            return;
        }
        let is_isolated = !recording.next.native.is_traceable() && !recording.next.steps.is_empty();
        let is_worthless =
            recording.visits.is_empty() || is_thrifty && is_isolated && recording.ops() < MIN_OPS;
        // The interpreter can do without the trace, so a fault in the compiler fails a launch only in its tests.
        let mut compiles = || {
            catch_unwind(AssertUnwindSafe(|| self.compile(block, recording, program).is_some()))
                .unwrap_or_else(|panic| if is_thrifty { false } else { resume_unwind(panic) })
        };
        if is_worthless || !compiles() {
            block.native.stop_warming();
        }
    }

    fn compile(&mut self, block: &CompiledBlock, recording: &Recording, program: &Program) -> Option<()> {
        (self.memory.has_room() && self.sites < MAX_SITES).then_some(())?;
        check_memory(MAX_BYTES.min(recording.ops() * BYTES_PER_OP))?;
        let (head, exec) = (self.heads.get_mut(&block.into())?, recording.visits[0].exec);
        let full = program.initial.isa.wave_size.all_lanes();
        let setting = Setting {
            program,
            irregular: &self.irregular,
            assumes_patterns: head.retired < MAX_RETIRED,
            has_full_trace: head.traces.iter().any(|trace| trace.0 == Some(full)),
            older: head
                .traces
                .iter()
                .any(|trace| trace.0.is_some())
                .then(|| block.native.entry.load(Relaxed).addr()),
            first_guard: self.guards.len(),
        };
        let mut trace = translate(recording, &setting, &mut self.sites);
        (self.sites <= MAX_SITES).then_some(())?;
        let order = schedule::schedule(&mut trace);
        let entry = self.memory.add(x86::emit(&trace, &order)?)?;

        let penalty = RUNS_PER_FAILURE * (recording.ops() as u64 + 50);
        let (generation, since) = (head.retired, program.native.work.load(Relaxed));
        let watch = |guard| Watch { guard, head: block.into(), generation, penalty, debt: 0, since };
        self.guards.extend(trace.guards.into_iter().map(watch));
        if exec.is_none() {
            block.native.general.store(entry, Release);
        }
        if exec.is_some() || block.native.entry.load(Relaxed) == no_code() {
            block.native.entry.store(entry, Release);
        }
        head.traces.push((exec, trace.repeat.is_some()));
        Some(())
    }

    /// Other threads may still be running the code, so it stays mapped.
    fn retire(&mut self, guard: usize) {
        let Watch { ref guard, head: block, generation, .. } = self.guards[guard];
        let Some(head) = self.heads.get_mut(&block).filter(|head| head.retired == generation) else { return };
        (head.retired, head.traces) = (generation.saturating_add(1), Vec::new());
        // SAFETY: the program keeps its blocks for as long as it keeps this.
        let (block, guarded) = unsafe { (block.as_ref(), guard.block.as_ref()) };
        block.native.drop_traces();
        match guard.doubt {
            Doubt::Pattern => self.irregular.extend(&guard.offsets),
            Doubt::Operation => guarded.native.leave_to_interpreter(),
        }
    }
}
