//! A probe is a step that checks the operation after it. Most find at once that there is nothing to do.

use std::ops::Range;
use std::sync::Arc;

use super::batch::{BatchCheck, Block, Group, Wave};
use super::calls::Site;
use super::detours::Detour;
use super::kind::Kind;
use super::launch::{Deed, LaunchCheck};
use super::taint::Taints;
use super::waits::digest;
use super::{Action, Problem};
use crate::context::Context;
use crate::simd::{HandlerBody, Simd, SimdLevel};
use crate::step::{Step, StepResult};
use crate::wave_group::{EXTRA_SCALAR, SUBWAVES, WaveGroup};
use crate::{LANES, joined};
use lazyhip_isa::encoding::{Counted, Queue};
use lazyhip_isa::ops::{Op, Span};

/// Registers are named by their [slots](lazyhip_isa::ops::Register::slot).
pub struct Probe {
    pub(super) offset: u32,
    /// An instruction's first probe has what all of it reads, what it does to the counters, and what it loads.
    pub(super) operands: Box<[u16]>,
    pub(super) operands_digest: u64,
    pub(super) counted: Option<Counted>,
    pub(super) results: Range<u16>,
    /// All that the operation reads and writes.
    pub(super) registers: Box<[u16]>,
    pub(super) duty: Duty,
}

pub(super) enum Duty {
    None,
    /// With the detour that it begins, if it changes `EXEC`.
    Propagate(Op, Option<Arc<Detour>>),
    Memory(Box<MemoryDuty>),
    Fence,
    Arrive,
    Depart,
    ArriveAtGrid,
    DepartFromGrid,
    Branch(Span),
    Call {
        target: Span,
        resume: u64,
    },
    Jump(Span),
}

pub(super) struct MemoryDuty {
    pub op: Op,
    /// In global memory and in shared memory.
    pub kinds: [Kind; 2],
    /// The operation's own step, which the probe runs for the lanes that may.
    pub step: Step,
}

impl Probe {
    pub(super) fn at(offset: u64) -> Self {
        let (operands, registers) = Default::default();
        Self {
            offset: offset as u32,
            operands,
            operands_digest: 0,
            counted: None,
            results: 0..0,
            registers,
            duty: Duty::None,
        }
    }

    /// Adds it as a step, unless it has nothing to do.
    pub(super) fn add_to(self, level: SimdLevel, steps: &mut Vec<Step>) {
        if !self.operands.is_empty() || self.counted.is_some() || !matches!(self.duty, Duty::None) {
            let is_idle = matches!(self.duty, Duty::None | Duty::Propagate(..) | Duty::Branch(_));
            let run = if is_idle && self.counted.is_none() {
                level.handler::<Idle>()
            } else {
                level.handler::<Busy>()
            };
            let probe = Self { operands_digest: digest(self.operands.iter().copied()), ..self };
            steps.push(Step { probe: Some(Box::new(probe)), ..Step::new(run, EXTRA_SCALAR, &[]) });
        }
    }
}

/// The handler of a probe that has nothing to do unless a register is tainted or still loading.
struct Idle;

impl HandlerBody for Idle {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
        let (Some(probe), Some(batch)) = (&step.probe, &context.check) else { return Ok(()) };
        let state = &batch.groups[group.index];
        if state.doubts.is_empty()
            && !state.is_early(probe, group.active)
            && !state.taints.has_any(&probe.registers, group.active)
        {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { simd.run::<Busy>(group, step, context) }
    }
}

/// That of any other.
struct Busy;

impl HandlerBody for Busy {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
        let (Some(probe), Some(launch)) = (&step.probe, &context.grid.check) else { return Ok(()) };
        let Some(mut batch) = context.check.take() else { return Ok(()) };
        let state = &batch.groups[group.index];
        let (has_doubts, is_early) = (!state.doubts.is_empty(), state.is_early(probe, group.active));
        let is_tainted = has_doubts || state.taints.has_any(&probe.registers, group.active);
        let mut watch = Watch { group, context, launch, batch: &mut batch, offset: probe.offset };
        if has_doubts {
            watch.end_doubts();
        }
        if is_early {
            watch.report_missing_wait(&probe.operands);
        }
        // SAFETY: the caller's promise.
        let result = unsafe { watch.attend(simd, probe, is_tainted) };
        context.check = Some(batch);
        result
    }
}

impl Group {
    /// Whether an operand is still loading.
    #[inline(always)]
    fn is_early(&self, probe: &Probe, subwaves: u32) -> bool {
        self.loads.is_loading(&probe.operands, probe.operands_digest, subwaves)
    }
}

/// A probe at work on a wave group's active waves.
pub(super) struct Watch<'a, 'grid> {
    pub group: &'a mut WaveGroup,
    pub context: &'a mut Context<'grid>,
    pub launch: &'grid LaunchCheck,
    pub batch: &'a mut BatchCheck,
    pub offset: u32,
}

impl Watch<'_, '_> {
    /// # Safety
    ///
    /// As for a handler of the probe's step.
    #[inline(always)]
    unsafe fn attend(&mut self, simd: impl Simd, probe: &Probe, is_tainted: bool) -> StepResult {
        let (site, active) = (self.site(self.group.first_active()), self.group.active);
        let loads = &mut self.batch.groups[self.group.index].loads;
        match probe.counted {
            Some(Counted::Issue { queues, .. }) => {
                queues.iter().for_each(|&queue| loads.issue(queue, active, probe.results.clone(), site))
            }
            Some(Counted::Wait(counts)) => {
                for (queue, count) in Queue::ALL.into_iter().zip(counts) {
                    count.into_iter().for_each(|count| loads.wait(queue, active, count));
                }
            }
            None => {}
        }
        match probe.duty {
            Duty::Propagate(ref op, ref detour) if is_tainted => self.propagate(op, detour.as_ref()),
            Duty::Branch(read) | Duty::Call { target: read, .. } | Duty::Jump(read) if is_tainted => {
                self.decide(read, matches!(probe.duty, Duty::Branch(_)))
            }
            _ => {}
        }
        match probe.duty {
            // SAFETY: the caller's promise.
            Duty::Memory(ref duty) => return unsafe { self.access(simd, duty, is_tainted) },
            Duty::Fence => self.fence(),
            Duty::Arrive => self.arrive(),
            Duty::Depart => self.depart(),
            Duty::ArriveAtGrid => self.arrive_at_grid(),
            Duty::DepartFromGrid => self.depart_from_grid(),
            Duty::Call { resume, .. } => self.call(resume),
            Duty::Jump(target) => self.jump(target.first),
            Duty::None | Duty::Propagate(..) | Duty::Branch(_) => {}
        }
        Ok(())
    }

    /// The position in the batch of the first subwave of the wave that has this one.
    #[inline]
    pub fn wave_position(&self, subwave: usize) -> usize {
        self.group.index * SUBWAVES + subwave - self.group.half(subwave)
    }

    #[inline]
    pub fn wave(&self, subwave: usize) -> &Wave {
        &self.batch.waves[self.wave_position(subwave)]
    }

    #[inline]
    pub fn wave_mut(&mut self, subwave: usize) -> &mut Wave {
        let position = self.wave_position(subwave);
        &mut self.batch.waves[position]
    }

    #[inline]
    pub fn block(&self, subwave: usize) -> &Block {
        &self.batch.blocks[self.wave(subwave).block]
    }

    #[inline]
    pub fn block_mut(&mut self, subwave: usize) -> &mut Block {
        let position = self.wave(subwave).block;
        &mut self.batch.blocks[position]
    }

    #[inline]
    pub fn taints(&mut self) -> &mut Taints {
        &mut self.batch.groups[self.group.index].taints
    }

    /// The active lanes of a wave, given as its subwaves.
    pub fn lanes_of_wave(&self, wave: &Range<usize>) -> u64 {
        joined(self.group.exec(wave.start), if wave.len() == 2 { self.group.exec(wave.start + 1) } else { 0 })
    }

    #[inline]
    pub fn site(&self, subwave: usize) -> Site {
        Site { offset: self.offset, frame: self.wave(subwave).calls.frame }
    }

    pub fn thread(&self, wave: u8, lane: usize) -> u16 {
        (usize::from(wave) * self.group.wave_size.lanes() + lane) as u16
    }

    /// What a lane does here. It counts from the start of `subwave`, so it may lie in the next.
    pub fn deed(&self, action: Action, subwave: usize, lane: usize) -> Deed {
        let thread = self.thread(self.wave(subwave).number, self.group.half(subwave) * LANES + lane);
        Deed { action, site: self.site(subwave), block: self.block(subwave).number, thread }
    }

    pub fn report(&self, problem: Problem, deed: Deed, other: Option<Deed>) {
        self.launch.record(self.context.grid, problem, deed, other);
    }
}
