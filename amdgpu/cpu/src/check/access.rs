//! The probe of a load, a store or an atomic. It carries the operation out, except where that is out of bounds.

use super::addresses::row;
use super::kind::Kind;
use super::launch::Deed;
use super::probe::{MemoryDuty, Watch};
use super::races::store;
use super::runs::{Masks, Run, is_scalar_load, size_of_access};
use super::spaces::Space;
use super::window::Window;
use super::{Action, Problem};
use crate::fault::{Access, Cause};
use crate::simd::{Simd, each};
use crate::step::{Step, StepResult};
use crate::wave_group::{EXEC, Lanes, SUBWAVES};
use crate::{LANES, members, memory};
use lazyhip_isa::ops::{AtomicFunction, Op, Register, Width};

/// After so many instructions out of bounds, a batch fails as it would unchecked. It may be searching for an end
/// that reads of zero will never give it.
const MAX_STRAYS: u32 = 1 << 16;

/// What the lanes of a subwave store, of which each has at most 16 bytes.
type StoreData = [u8; LANES * 16];

fn lanes_of<'a>(runs: impl Iterator<Item = &'a Run>) -> Masks {
    runs.fold([0; SUBWAVES], |mut masks, run| {
        masks[usize::from(run.subwave)] |= run.mask();
        masks
    })
}

impl MemoryDuty {
    /// What it is in that memory, if races are looked for there.
    #[inline]
    pub fn kind_in(&self, space: Space) -> Option<Kind> {
        match space {
            Space::Global(_) => Some(self.kinds[0]),
            Space::Shared => Some(self.kinds[1]),
            _ => None,
        }
    }

    pub fn action(&self) -> Action {
        Action::Access { touch: self.kinds[0].touch(), bytes: size_of_access(&self.op).into() }
    }
}

/// The unsafe methods require what a handler of the duty's step does, and runs that were found for it.
impl Watch<'_, '_> {
    #[inline(always)]
    pub unsafe fn access(&mut self, simd: impl Simd, duty: &MemoryDuty, is_tainted: bool) -> StepResult {
        let mut rows = std::mem::take(&mut self.batch.rows);
        let window = if is_tainted { None } else { self.window(simd, &duty.op, &mut rows) };
        // SAFETY: the caller's promise.
        let result = unsafe {
            if window.as_ref().is_some_and(
                #[inline(always)]
                |window| self.check_whole(simd, duty, window, &rows),
            ) {
                self.run_without(&duty.step, None)
            } else {
                simd.outlined(
                    #[inline(always)]
                    || {
                        self.run_by_run(
                            simd,
                            duty,
                            window.as_ref().map(|window| (window, &rows[..])),
                            is_tainted,
                        )
                    },
                )
            }
        };
        self.batch.rows = rows;
        result
    }

    #[inline(always)]
    unsafe fn run_by_run(
        &mut self,
        simd: impl Simd,
        duty: &MemoryDuty,
        window: Option<(&Window, &[Lanes])>,
        is_tainted: bool,
    ) -> StepResult {
        let mut runs = std::mem::take(&mut self.batch.runs);
        runs.clear();
        if is_tainted {
            self.check_address(&duty.op);
        }
        // A block remembers the last run that it polled, so such runs are always found in the same way.
        let window = window.filter(|_| !duty.kinds.iter().any(|kind| kind.acquires()));
        if let Some((window, rows)) = window {
            window.for_each_run(
                simd,
                rows,
                true,
                #[inline(always)]
                |run| runs.push(run),
            );
        }
        // SAFETY: the caller's promise.
        let result = unsafe {
            if window.is_some() || self.find_runs(&duty.op, &mut runs) {
                self.carry_out(simd, duty, &runs, is_tainted)
            } else {
                self.run_without(&duty.step, None)
            }
        };
        self.batch.runs = runs;
        result
    }

    #[inline(always)]
    unsafe fn carry_out(
        &mut self,
        simd: impl Simd,
        duty: &MemoryDuty,
        runs: &[Run],
        is_tainted: bool,
    ) -> StepResult {
        let strays =
            runs.iter().any(Run::is_outside).then(|| lanes_of(runs.iter().filter(|run| run.is_outside())));
        if strays.is_some() {
            self.report_strays(duty, runs)?;
        }
        let time = self.launch.time();
        // SAFETY: the caller's promise.
        unsafe {
            match duty.op {
                Op::Load { dst, width, .. } => {
                    match strays {
                        Some(_) if !dst.is_vector() => self.load_slowly(dst, width, runs, [1; SUBWAVES]),
                        _ => self.run_without(&duty.step, strays)?,
                    }
                    strays
                        .filter(|_| dst.is_vector())
                        .into_iter()
                        .for_each(|lanes| self.load_slowly(dst, width, runs, lanes));
                    // Only now is it known that what the load has seen was released.
                    self.record_loads(simd, duty, runs, time);
                    self.follow_load(duty, dst, width, runs, is_tainted);
                }
                Op::Store { source, width, .. } => {
                    self.prefetch(simd, runs);
                    self.follow_store(source, width, runs, is_tainted);
                    self.store(simd, duty, source, width, runs, time);
                    if runs.iter().any(|run| run.space == Space::Private) {
                        let others = lanes_of(runs.iter().filter(|run| run.space != Space::Private));
                        self.run_without(&duty.step, Some(others).filter(|&lanes| lanes != [0; SUBWAVES]))?;
                    }
                }
                _ => self.update(simd, duty, runs, strays, time, is_tainted)?,
            }
        }
        Ok(())
    }

    /// Runs the operation's own step, with some lanes switched off.
    #[inline]
    unsafe fn run_without(&mut self, step: &Step, lanes: Option<Masks>) -> StepResult {
        // SAFETY: the caller's promise.
        let run = |this: &mut Self| unsafe { (step.run)(this.group, step, this.context) };
        let Some(lanes) = lanes else { return run(self) };
        let saved = [EXEC, EXEC + 1].map(|slot| *self.group.scalar(slot));
        for subwave in self.group.active_subwaves() {
            let (slot, wave) = (EXEC + self.group.half(subwave) as u8, self.group.wave_of(subwave));
            members(wave).for_each(|copy| self.group.scalar(slot)[copy] &= !lanes[subwave]);
        }
        let result = run(self);
        (*self.group.scalar(EXEC), *self.group.scalar(EXEC + 1)) = saved.into();
        result
    }

    #[cold]
    fn report_strays(&mut self, duty: &MemoryDuty, runs: &[Run]) -> StepResult {
        let mut first_global = None;
        for run in runs
            .iter()
            .filter(|run| run.is_outside() && run.space != Space::Nowhere && !may_be_unused(&duty.op, run))
        {
            let address = run.address.wrapping_sub(run.skip.into());
            let location = self.location(run.space == Space::OutsideShared, address);
            self.report(Problem::OutOfBounds(location), self.deed_of(duty, run), None);
            first_global = first_global.or((run.space == Space::OutsideGlobal).then_some((run, address)));
        }
        let Some((run, address)) = first_global else { return Ok(()) };
        self.batch.strays += 1;
        if self.batch.strays <= MAX_STRAYS {
            return Ok(());
        }
        let access = match duty.op {
            Op::Load { .. } => Access::Read,
            Op::Store { .. } => Access::Write,
            _ => Access::Atomic,
        };
        let cause = Cause::Address { access, address, bytes: size_of_access(&duty.op).into() };
        Err(self.context.fail(cause, self.offset.into(), run.subwave.into(), run.lane.into()))
    }

    pub fn deed_of(&self, duty: &MemoryDuty, run: &Run) -> Deed {
        self.deed(duty.action(), run.subwave.into(), self.as_reported(&duty.op, run).lane.into())
    }

    /// A scalar load is put down to its wave's first active lane.
    #[inline(always)]
    pub fn as_reported(&self, op: &Op, run: &Run) -> Run {
        let lane = if is_scalar_load(op) {
            self.group.first_lane_of_wave(run.subwave.into()) as u8
        } else {
            run.lane
        };
        Run { lane, ..*run }
    }

    #[inline]
    fn host_address(&self, run: &Run) -> Option<u64> {
        match run.space {
            Space::Global(_) | Space::Internal | Space::Hostcall => Some(run.address),
            Space::Shared => Some(self.group.shared[usize::from(run.subwave)].start + run.address),
            _ => None,
        }
    }

    /// Loads the parts of some lanes that are in bounds, and gives them zero for the rest.
    #[cold]
    unsafe fn load_slowly(&mut self, dst: Register, width: Width, runs: &[Run], lanes: Masks) {
        for subwave in self.group.active_subwaves() {
            let reader = if dst.is_vector() { subwave } else { subwave - self.group.half(subwave) };
            for lane in members(lanes[subwave]) {
                let mut bytes = [0; 64];
                for run in runs
                    .iter()
                    .filter(|run| usize::from(run.subwave) == reader && run.mask() >> lane & 1 == 1)
                {
                    let part = &mut bytes[run.skip.into()..][..run.size.into()];
                    let start = self
                        .host_address(run)
                        .map(|first| first + (lane as u64 - u64::from(run.lane)) * u64::from(run.stride));
                    // SAFETY: the caller's promise.
                    start.into_iter().for_each(|start| unsafe { memory::read(start, part) });
                }
                // A load of less than a word that is out of bounds has no sign bit.
                for (index, &word) in (0..width.words()).zip(bytes.as_chunks().0) {
                    *self.group.word(dst.plus(index), subwave, lane) = u32::from_le_bytes(word);
                }
            }
        }
    }

    #[inline(always)]
    fn record_loads(&mut self, simd: impl Simd, duty: &MemoryDuty, runs: &[Run], time: u32) {
        let mut last = None::<&Run>;
        for run in runs {
            let Some(kind) = duty.kind_in(run.space) else {
                if run.can_synchronise() && duty.kinds[0].acquires() {
                    self.acquire(run);
                }
                continue;
            };
            if !last.replace(run).is_some_and(|last| run.repeats(last)) {
                self.record(simd, &self.as_reported(&duty.op, run), kind, time);
                if kind.acquires() {
                    self.acquire(run);
                    if run.space != Space::Shared {
                        self.block_mut(run.subwave.into()).polled = (run.address, run.size);
                    }
                }
            }
        }
    }

    /// Each run of a store is written under a lock, which would wait for one cache miss after the other.
    #[inline(always)]
    fn prefetch(&self, simd: impl Simd, runs: &[Run]) {
        for run in runs.iter().filter(|run| matches!(run.space, Space::Global(_))) {
            let history = &self.launch.history.at(run.address).accesses;
            simd.prefetch(run.address);
            simd.prefetch(run.bytes().end - 1);
            simd.prefetch(std::ptr::from_ref(history).addr() as u64);
        }
    }

    /// Does all of a store but its private part.
    #[inline(always)]
    unsafe fn store(
        &mut self,
        simd: impl Simd,
        duty: &MemoryDuty,
        source: Register,
        width: Width,
        runs: &[Run],
        time: u32,
    ) {
        let (size, mut filled, data) = (width.bytes() as usize, None, &mut [0; _]);
        for run in runs {
            let Some(target) = self.host_address(run) else { continue };
            if filled.replace(run.subwave) != Some(run.subwave) {
                self.gather(simd, source, size, run.subwave.into(), data);
            }
            // Where lanes share an address, the last one wins.
            let lane = if run.stride == 0 { run.lane + run.lanes - 1 } else { run.lane };
            let bytes = &data[usize::from(lane) * size + usize::from(run.skip)..]
                [..(run.bytes().end - run.address) as usize];
            // SAFETY: the caller's promise.
            unsafe {
                match duty.kind_in(run.space) {
                    Some(kind) => self.record_store(run, kind, time, bytes),
                    None => store(target, bytes, run.size),
                }
            }
            self.context.progressed = true;
        }
    }

    /// Lays out what the lanes of a subwave store, one after the other.
    #[inline(always)]
    fn gather(
        &mut self,
        simd: impl Simd,
        source: Register,
        size: usize,
        subwave: usize,
        data: &mut StoreData,
    ) {
        for word in 0..size.div_ceil(4) {
            let values = row(simd, self.group, source.plus(word as u16).into(), subwave);
            let bytes = |lane: usize| values[lane].to_le_bytes();
            match size {
                1 => (0..LANES).for_each(|lane| data[lane] = bytes(lane)[0]),
                2 => (0..LANES).for_each(|lane| data[2 * lane..][..2].copy_from_slice(&bytes(lane)[..2])),
                4 => data[..4 * LANES].copy_from_slice(each::<_, LANES>(bytes).as_flattened()),
                _ => (0..LANES)
                    .for_each(|lane| data[lane * size + 4 * word..][..4].copy_from_slice(&bytes(lane))),
            }
        }
    }

    #[inline(never)]
    unsafe fn update(
        &mut self,
        simd: impl Simd,
        duty: &MemoryDuty,
        runs: &[Run],
        strays: Option<Masks>,
        time: u32,
        is_tainted: bool,
    ) -> StepResult {
        use AtomicFunction::{Add, Or};
        let Op::Atomic { function, ty, dst, data, .. } = duty.op else { return Ok(()) };
        // Adding nothing is the usual way to read a flag.
        let changes = !matches!(function, Add | Or)
            || runs
                .iter()
                .flat_map(|run| run.each_lane())
                .any(|lane| self.group.read(data, ty.words(), lane.subwave.into(), lane.lane.into()) != 0);
        // Shared memory has one clock, so one run of a subwave stands for all.
        let synchronising = || {
            let mut last = None;
            let is_news = move |run: &&Run| {
                run.space != Space::Shared || last.replace(run.subwave) != Some(run.subwave)
            };
            runs.iter().filter(|run| run.can_synchronise()).filter(is_news)
        };
        synchronising().for_each(|run| self.release(run, time));
        self.launch.advance_time();
        self.follow_update(duty, runs, is_tainted);
        // SAFETY: the caller's promise.
        unsafe { self.run_without(&duty.step, strays) }?;
        for (run, kind) in runs.iter().filter_map(|run| Some((run, duty.kind_in(run.space)?))) {
            self.record(simd, run, if changes { kind } else { Kind::AtomicRead }, time);
        }
        let Some(dst) = dst else { return Ok(()) };
        synchronising().for_each(|run| self.acquire(run));
        for run in runs.iter().filter(|run| run.is_outside()) {
            self.group.write(dst, ty.words(), run.subwave.into(), run.lane.into(), 0);
        }
        Ok(())
    }
}

/// Whether a part of a load that is out of bounds is reported only if its value is used. Compilers widen loads
/// within their alignment, and shared memory reads as zero beyond its end.
pub fn may_be_unused(op: &Op, run: &Run) -> bool {
    let line = if is_scalar_load(op) { 64 } else { 16 };
    let is_widened =
        run.skip > 0 && !run.address.is_multiple_of(line) && run.address % line + u64::from(run.size) <= line;
    matches!(op, Op::Load { .. })
        && (run.space == Space::OutsideShared || run.space == Space::OutsideGlobal && is_widened)
}
