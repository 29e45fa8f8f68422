//! Turns a routine into basic blocks of steps, which are split wherever a wave may have to wait.

use std::collections::BTreeMap;

use super::check::Instrumenter;
use super::fault::Cause;
use super::fuse::{Plan, plan};
use super::lane_liveness::LaneLiveness;
use super::order::order;
use super::program::Terminator;
use super::select::Selector;
use super::simd::SimdLevel;
use super::simplify::simplify;
use super::step::Step;
use super::wave_group::scalar_slot;
use lazyhip_isa::WaveSize;
use lazyhip_isa::launch::InitialState;
use lazyhip_isa::ops::{self, Exit, Op, Register, Routine, Span, Value};

/// A compiled block before its successors have addresses.
pub struct UnlinkedBlock {
    pub steps: Vec<Step>,
    pub terminator: Terminator<Next>,
    pub order: u64,
    pub terminator_offset: u64,
    pub live_vectors: u64,
}

#[derive(Clone, Copy)]
pub enum Next {
    Offset(u64),
    Position(usize),
}

impl Next {
    pub fn position(self, starts: &BTreeMap<u64, usize>) -> usize {
        match self {
            Self::Offset(offset) => starts[&offset],
            Self::Position(position) => position,
        }
    }
}

#[derive(Default)]
pub struct Unlinked {
    pub blocks: Vec<UnlinkedBlock>,
    /// The position of the block that starts at each offset.
    pub starts: BTreeMap<u64, usize>,
}

pub struct Compiler<'a> {
    /// The baseline trusts no analysis of vector registers, and so is a reference for the other levels. Probes need
    /// each operation in its place, and take only some of the plans.
    optimises: bool,
    probes: Option<Instrumenter<'a>>,
    wave_size: WaveSize,
    vector_registers: u16,
    selector: Selector,
}

impl<'a> Compiler<'a> {
    pub fn new(
        level: SimdLevel,
        initial: &InitialState,
        base: u64,
        probes: Option<Instrumenter<'a>>,
    ) -> Self {
        let (wave_size, vector_registers) = (initial.isa.wave_size, initial.vector_registers);
        let optimises = level != SimdLevel::Baseline && probes.is_none();
        Self {
            optimises,
            probes,
            wave_size,
            vector_registers,
            selector: Selector::new(level, wave_size, base),
        }
    }

    pub fn routine(mut self, mut routine: Routine) -> Unlinked {
        if self.optimises {
            for block in routine.blocks.values_mut() {
                // An operation on a register that the kernel lacks has to fail it, even if nothing reads the result.
                if block.ops.iter().all(|(_, op)| self.has_registers_for(op)) {
                    simplify(&mut block.ops, self.wave_size);
                }
            }
        }
        routine.remove_dead_scalars();
        let mut unlinked = Unlinked::default();
        let (live, live_lanes) = (routine.live_scalars(), LaneLiveness::of(&routine));
        for (&start, block) in &routine.blocks {
            unlinked.starts.insert(start, unlinked.blocks.len());
            let planned = || plan(&block.ops, live[&start], live_lanes[&start], self.wave_size);
            let plans = match &self.probes {
                Some(probes) if probes.takes_plans() => Instrumenter::restrict(&block.ops, planned()),
                _ if self.optimises => planned(),
                _ => vec![Plan::PLAIN; block.ops.len()],
            };
            self.block(start, block, &plans, live_lanes[&start].digest(), &mut unlinked.blocks);
        }
        unlinked
    }

    /// An operation at which a wave may have to wait ends a draft, so one block can make several.
    fn block(
        &mut self,
        start: u64,
        block: &ops::BasicBlock,
        plans: &[Plan],
        live_after: u64,
        unlinked: &mut Vec<UnlinkedBlock>,
    ) {
        let live_before = |index: usize| plans.get(index).map_or(live_after, |plan| plan.live_vectors);
        let (mut address, mut live_vectors) = (start, live_before(0));
        let mut end = |this: &mut Self, terminator: &dyn Fn(Next) -> Terminator<Next>, index: usize| {
            let terminator_offset = block.ops.get(index).map_or(block.exit_offset, |&(offset, _)| offset);
            let terminator = terminator(Next::Position(unlinked.len() + 1));
            let steps = this.selector.take_steps();
            unlinked.push(UnlinkedBlock {
                steps,
                terminator,
                order: address,
                terminator_offset,
                live_vectors,
            });
            (address, live_vectors) = (terminator_offset + 1, live_before(index + 1));
        };
        let runnable = block.ops.iter().take_while(|(_, op)| self.has_registers_for(op)).count();
        let positions = if self.optimises {
            order(&block.ops[..runnable], plans, self.wave_size)
        } else {
            (0..runnable).collect()
        };
        self.probes.iter_mut().for_each(|probes| probes.begin_block(start, block));
        for index in positions {
            let (offset, op) = block.ops[index];
            let first_step = self.selector.steps().len();
            if !op.waits() {
                self.selector.add(op, offset, plans[index]);
            }
            self.probes
                .iter_mut()
                .for_each(|probes| probes.watch(offset, op, self.selector.steps(), first_step));
            let first_wait =
                |ops: &mut dyn Iterator<Item = &(u64, Op)>| ops.map(|&(_, op)| op).find(Op::waits);
            match op {
                // Nothing between these two can hold the wave up, so it may as well arrive when it waits.
                Op::SignalBarrier
                    if first_wait(&mut block.ops[index + 1..].iter()) == Some(Op::AwaitBarrier) => {}
                Op::AwaitBarrier
                    if first_wait(&mut block.ops[..index].iter().rev()) == Some(Op::SignalBarrier) =>
                {
                    end(self, &Terminator::Barrier, index)
                }
                Op::SignalBarrier => end(self, &Terminator::SignalBarrier, index),
                Op::AwaitBarrier => end(self, &Terminator::AwaitBarrier, index),
                Op::Barrier => end(self, &Terminator::Barrier, index),
                Op::GridBarrier { others } => {
                    end(self, &|next| Terminator::GridBarrier { others, next }, index)
                }
                Op::Sleep { .. } => end(self, &Terminator::Sleep, index),
                _ => continue,
            }
            self.probes.iter().for_each(|probes| probes.resume(offset, op, self.selector.steps()));
        }
        self.probes.iter_mut().for_each(|probes| probes.end_block(block, self.selector.steps()));
        let terminator = match block.exit {
            _ if runnable < block.ops.len() => {
                Terminator::Fail(Cause::Registers { allotted: self.vector_registers })
            }
            Exit::Jump(target) => Terminator::Jump(target),
            Exit::Branch { condition, if_zero, if_nonzero } => {
                let words = block.exit.read(self.wave_size).map_or(1, |span| span.words);
                let condition = [condition, condition.plus(words - 1)].map(scalar_slot);
                Terminator::Branch { condition, if_zero, if_nonzero }
            }
            Exit::Call { target, .. } | Exit::Indirect { target } => Terminator::Indirect { target },
            Exit::End => Terminator::End,
            Exit::Trap => Terminator::Fail(Cause::Trap),
            Exit::Refuse(refusal) => Terminator::Fail(Cause::Refused(refusal)),
        };
        end(self, &|_| terminator.link(Next::Offset), runnable);
    }

    /// Handlers do not check vector slots, so this check is what keeps bad code inside the register file.
    fn has_registers_for(&self, op: &Op) -> bool {
        let mut fits = true;
        let mut check = |span: Span| {
            fits &= match span.first {
                Register::Vector(first) if !span.first.is_temporary() => {
                    first + span.words <= self.vector_registers
                }
                _ => true,
            };
        };
        // The handlers of indexed moves check the register that they pick, and any that they name.
        match *op {
            Op::ReadIndexed { dst, .. } => check(Span { first: dst, words: 1 }),
            Op::WriteIndexed { source: Value::Register(first), .. } => check(Span { first, words: 1 }),
            Op::WriteIndexed { .. } => {}
            _ => {
                op.writes(self.wave_size).for_each(&mut check);
                op.for_each_read(self.wave_size, check);
            }
        }
        fits
    }
}
