//! Turns a routine's operations into steps.

use std::collections::BTreeMap;

use super::arithmetic::{self, Method, Test};
use super::fault::Cause;
use super::fuse::{Fused, Plan, plan};
use super::gang::{DISCARD, OWN_SCALAR, ZERO, scalar_slot};
use super::memory::Site;
use super::order::order;
use super::program::{Detail, Ending, Handler, Step};
use super::sight::{Sight, digest};
use super::simd::SimdLevel;
use super::source::Operand;
use super::vectors::{OWN_VECTORS, SOURCE_WORDS, slot};
use super::{crossing, memory, special};
use crate::ops::{
    self, Condition, Exit, Fence, FloatMode, Function, Lanes, Op, Register, Rounding, Routine, Span, Type,
    Value,
};

/// A block before its successors have addresses.
pub struct Draft {
    pub steps: Vec<Step>,
    pub ending: Ending<Next>,
    pub order: u64,
    pub ending_offset: u64,
    pub seen: u64,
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
pub struct Drafts {
    pub blocks: Vec<Draft>,
    /// The position of the block that starts at each offset.
    pub starts: BTreeMap<u64, usize>,
}

pub struct Compiler {
    level: SimdLevel,
    vector_registers: u16,
    base: u64,
    steps: Vec<Step>,
    sites: u8,
}

impl Step {
    /// A handler looks at the high word of a source or result only if that has two.
    pub fn new(method: impl Into<Method>, dst: Register, sources: &[Value]) -> Self {
        let Method { run, function } = method.into();
        let mut words = [Operand::constant(0); SOURCE_WORDS];
        for (pair, value) in words.as_chunks_mut().0.iter_mut().zip(sources) {
            *pair = [value.word(0), value.word(1)].map(Operand::of);
        }
        let results = [slot(dst), slot(dst) + 1];
        Self {
            run,
            function,
            results,
            sources: words,
            flag_in: ZERO,
            flag_out: DISCARD,
            inverts: false,
            ignores_exec: false,
            written: 0,
            site: Site::default(),
            detail: None,
        }
    }
}

impl Compiler {
    pub fn new(level: SimdLevel, vector_registers: u16, base: u64) -> Self {
        Self { level, vector_registers, base, steps: Vec::new(), sites: 0 }
    }

    pub fn routine(mut self, mut routine: Routine) -> Drafts {
        routine.remove_dead_scalars();
        let mut drafts = Drafts::default();
        let (live, sight) = (routine.live_scalars(), Sight::of(&routine));
        for (&start, block) in &routine.blocks {
            drafts.starts.insert(start, drafts.blocks.len());
            // The baseline trusts no analysis of vector registers, and so is a reference for the other levels.
            let plans = match self.level {
                SimdLevel::Baseline => vec![Plan::PLAIN; block.ops.len()],
                _ => plan(&block.ops, live[&start], sight[&start]),
            };
            self.block(start, block, &plans, sight[&start].digest(), &mut drafts.blocks);
        }
        drafts
    }

    /// An operation at which a wave may have to wait ends a draft, so one block can make several.
    fn block(
        &mut self,
        start: u64,
        block: &ops::Block,
        plans: &[Plan],
        seen_after: u64,
        drafts: &mut Vec<Draft>,
    ) {
        let seen_before = |index: usize| plans.get(index).map_or(seen_after, |plan| plan.seen);
        let (mut address, mut seen) = (start, seen_before(0));
        let mut end = |this: &mut Self, ending: &dyn Fn(Next) -> Ending<Next>, index: usize| {
            let ending_offset = block.ops.get(index).map_or(block.exit_offset, |&(offset, _)| offset);
            let ending = ending(Next::Position(drafts.len() + 1));
            drafts.push(Draft {
                steps: std::mem::take(&mut this.steps),
                ending,
                order: address,
                ending_offset,
                seen,
            });
            (address, seen) = (ending_offset + 1, seen_before(index + 1));
        };
        let runnable = block.ops.iter().take_while(|(_, op)| self.has_registers_for(op)).count();
        let positions = match self.level {
            SimdLevel::Baseline => (0..runnable).collect(),
            _ => order(&block.ops[..runnable], plans),
        };
        for index in positions {
            let (offset, op) = block.ops[index];
            match op {
                Op::Barrier => end(self, &Ending::Barrier, index),
                Op::GridBarrier { others } => end(self, &|next| Ending::GridBarrier { others, next }, index),
                Op::Sleep { .. } => end(self, &Ending::Sleep, index),
                _ => self.planned(op, offset, plans[index]),
            }
        }
        let ending = match block.exit {
            _ if runnable < block.ops.len() => {
                Ending::Fail(Cause::Registers { allotted: self.vector_registers })
            }
            Exit::Jump(target) => Ending::Jump(target),
            Exit::Branch { condition, if_zero, if_nonzero } => {
                Ending::Branch { condition: scalar_slot(condition), if_zero, if_nonzero }
            }
            Exit::Call { target, .. } | Exit::Indirect { target } => Ending::Indirect { target },
            Exit::End => Ending::End,
            Exit::Trap => Ending::Fail(Cause::Trap),
            Exit::Refuse(refusal) => Ending::Fail(Cause::Refused(refusal)),
        };
        end(self, &|_| ending.link(Next::Offset), runnable);
    }

    fn planned(&mut self, op: Op, offset: u64, plan: Plan) {
        let first = self.steps.len();
        let mut written = op.writes().map(digest).fold(0, |all, bits| all | bits);
        match plan.fused {
            Fused::Single => self.op(op, offset),
            Fused::Deferred => {}
            Fused::AddWide { results, sources } => {
                let method = arithmetic::add_wide(self.level, results[0].is_vector());
                written |= self.push_wide(method, results, sources.as_flattened());
            }
            Fused::Accumulate { results, sources } => {
                written |= self.push_wide(arithmetic::accumulate(self.level), results, &sources);
            }
            Fused::MultiplyAdd { dst, sources } => {
                _ = self.push(arithmetic::multiply_add(self.level), dst, &sources)
            }
        }
        for step in &mut self.steps[first..] {
            (step.ignores_exec, step.written) = (plan.ignores_exec, written);
        }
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
                op.writes().for_each(&mut check);
                op.for_each_read(check);
            }
        }
        fits
    }

    fn push(&mut self, run: impl Into<Method>, dst: Register, sources: &[Value]) -> &mut Step {
        self.steps.push_mut(Step::new(run, dst, sources))
    }

    /// A step whose words lie in any registers. Gives the digest of its results.
    fn push_wide(&mut self, method: Method, results: [Register; 2], words: &[Value]) -> u64 {
        let step = self.push(method, results[0], &[]);
        step.results = results.map(slot);
        step.sources.iter_mut().zip(words).for_each(|(source, &word)| *source = Operand::of(word));
        results.into_iter().fold(0, |all, first| all | digest(Span { first, words: 1 }))
    }

    /// A step that reads the operation itself.
    fn push_detailed(&mut self, mut step: Step, op: Op, offset: u64) {
        step.detail = Some(Box::new(Detail { op, offset }));
        self.steps.push(step);
    }

    fn push_special(&mut self, op: Op, offset: u64) {
        self.push_detailed(Step::new(special::run as Handler, OWN_SCALAR, &[]), op, offset);
    }

    /// The slot of a scalar that holds `value`.
    fn in_scalar(&mut self, value: Value) -> u8 {
        let Value::Register(register) = value else {
            self.compute(Function::Move, Type::U32, OWN_SCALAR, &[value]);
            return scalar_slot(OWN_SCALAR);
        };
        scalar_slot(register)
    }

    fn compute(&mut self, function: Function, ty: Type, dst: Register, sources: &[Value]) {
        self.push(arithmetic::function(self.level, function, ty, dst.is_vector()), dst, sources);
    }

    fn op(&mut self, op: Op, offset: u64) {
        let level = self.level;
        let flag_slot = |flag: Option<Register>| flag.map_or(DISCARD, scalar_slot);
        match op {
            Op::Compute { mode: FloatMode { flush: true, .. }, .. }
            | Op::CompareLanes { flush: true, .. }
            | Op::DivideScale { flush: true, .. }
            | Op::DivideFma { flush: true, .. } => self.flushed(op, offset),
            Op::Compute { function: Function::TrigPreop, .. } => self.push_special(op, offset),
            Op::Compute { mode, .. } if mode.rounding != Rounding::NearestEven => {
                self.push_special(op, offset)
            }
            Op::Compute { function, ty, dst, sources, .. } => self.compute(function, ty, dst, &sources),
            Op::Compare { condition, ty, dst, a, b } => self.compare(condition, ty, dst, [a, b], false),
            Op::CompareLanes { condition, ty, dst, a, b, .. } => {
                self.compare(condition, ty, dst, [a, b], true)
            }
            Op::Classify { ty, dst, value, classes } => {
                self.push(arithmetic::classify(level, ty), dst, &[value, classes]).flag_out =
                    scalar_slot(dst);
            }
            Op::Select { dst, condition, if_set, if_clear } => {
                let condition = self.in_scalar(condition);
                self.push(arithmetic::select(level, dst.is_vector()), dst, &[if_set, if_clear]).flag_in =
                    condition;
            }
            Op::Carry { subtract, dst, carry_out: None, a, b, carry_in: None } => {
                self.compute(if subtract { Function::Sub } else { Function::Add }, Type::U32, dst, &[a, b]);
            }
            Op::Carry { subtract, dst, carry_out, a, b, carry_in } => {
                let run = arithmetic::carry(
                    level,
                    subtract,
                    carry_in.is_some(),
                    carry_out.is_some(),
                    dst.is_vector(),
                );
                let flag_in = carry_in.map_or(ZERO, |carry| self.in_scalar(carry));
                let step = self.push(run, dst, &[a, b]);
                (step.flag_in, step.flag_out) = (flag_in, flag_slot(carry_out));
            }
            Op::MultiplyWide { signed, dst, carry_out, a, b, c } => {
                let run = arithmetic::multiply_wide(level, signed, carry_out.is_some());
                self.push(run, dst, &[a, b, c]).flag_out = flag_slot(carry_out);
            }
            Op::DivideScale { ty, dst, scaled, sources, .. } => {
                self.push(arithmetic::division_scale(level, ty), dst, &sources).flag_out = flag_slot(scaled);
            }
            Op::DivideFma { ty, dst, scaled, sources, .. } => {
                let flag_in = self.in_scalar(scaled);
                let step = Step { flag_in, ..Step::new(arithmetic::division_fma(level, ty), dst, &sources) };
                self.push_detailed(step, op, offset);
            }
            Op::LaneIndex { dst } => {
                self.push(crossing::lane_index as Handler, OWN_VECTORS, &[]);
                self.compute(Function::Move, Type::U32, dst, &[OWN_VECTORS.into()]);
            }
            Op::ReadLane { dst, source, lane: None } => {
                self.push(crossing::read_lane::<true> as Handler, dst, &[source]);
            }
            Op::ReadLane { dst, source, lane: Some(lane) } => {
                self.push(crossing::read_lane::<false> as Handler, dst, &[source, lane]);
            }
            Op::Shuffle { dst, from, found, .. } => {
                let step = match from {
                    Lanes::Index(lanes) => {
                        Step::new(level.handler::<crossing::Shuffle<false>>(), dst, &[lanes])
                    }
                    Lanes::Fixed(pattern) => Step {
                        sources: crossing::pattern_words(pattern).map(Operand::constant),
                        ..Step::new(level.handler::<crossing::Shuffle<true>>(), dst, &[])
                    },
                };
                self.push_detailed(Step { flag_out: flag_slot(found), ..step }, op, offset);
            }
            Op::ImageAddress { dst, offset } => {
                self.compute(
                    Function::Move,
                    Type::U64,
                    dst,
                    &[Value::Constant(self.base.wrapping_add(offset))],
                );
            }
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } => {
                let step = memory::step(level, op, &mut self.sites);
                self.push_detailed(step, op, offset);
            }
            // A block's waves share a thread.
            Op::Fence(Fence::AcquireBlock) => {}
            Op::Fence(Fence::Release) if cfg!(target_arch = "x86_64") => {
                self.push(memory::release as Handler, OWN_SCALAR, &[]);
            }
            _ => self.push_special(op, offset),
        }
    }

    /// Every condition is one of a few tests, perhaps with its sources exchanged or its result inverted.
    fn compare(
        &mut self,
        Condition(mut holds): Condition,
        ty: Type,
        dst: Register,
        [a, b]: [Value; 2],
        per_lane: bool,
    ) {
        let everything = if ty.is_float() { 15 } else { 7 };
        let invert = if ty.is_float() { holds >= 8 } else { holds.count_ones() >= 2 };
        if invert {
            holds ^= everything;
        }
        let (test, sources) = match Condition(holds) {
            Condition::LESS => (Test::Less, [a, b]),
            Condition::GREATER => (Test::Less, [b, a]),
            Condition::EQUAL => (Test::Equal, [a, b]),
            Condition::LESS_OR_EQUAL => (Test::LessOrEqual, [a, b]),
            Condition::GREATER_OR_EQUAL => (Test::LessOrEqual, [b, a]),
            Condition::DIFFERENT => (Test::Different, [a, b]),
            Condition::ORDERED => (Test::Ordered, [a, b]),
            _ => (Test::Less, [Value::ZERO; 2]),
        };
        let step = self.push(arithmetic::compare(self.level, test, ty, per_lane), dst, &sources);
        (step.flag_out, step.inverts) = (scalar_slot(dst), invert);
    }

    /// Flushing is rarely asked for, so it is done by steps of its own around the plain operation.
    fn flushed(&mut self, mut op: Op, offset: u64) {
        let mut spare = OWN_VECTORS;
        let mut flush_sources = |this: &mut Self, sources: &mut [Value], ty: Type| {
            for source in sources.iter_mut().filter(|source| **source != Value::ZERO) {
                this.push(arithmetic::flush_denormals(this.level, ty), spare, &[*source]);
                *source = spare.into();
                spare = spare.plus(2);
            }
        };
        let result = match &mut op {
            Op::Compute { function, ty, dst, sources, mode } => {
                mode.flush = false;
                match *function {
                    Function::Convert(Type::F32) => flush_sources(self, &mut sources[..1], Type::F32),
                    Function::Convert(_) => {}
                    Function::Ldexp | Function::TrigPreop => flush_sources(self, &mut sources[..1], *ty),
                    _ => flush_sources(self, sources, *ty),
                }
                let is_exempt = matches!(function, Function::FrexpExponent | Function::Convert(Type::F32));
                (!is_exempt).then_some((*dst, *ty))
            }
            Op::CompareLanes { ty, a, b, flush, .. } => {
                *flush = false;
                [a, b].into_iter().for_each(|source| flush_sources(self, std::slice::from_mut(source), *ty));
                None
            }
            Op::DivideScale { ty, dst, sources, flush, .. }
            | Op::DivideFma { ty, dst, sources, flush, .. } => {
                *flush = false;
                flush_sources(self, sources, *ty);
                Some((*dst, *ty))
            }
            _ => None,
        };
        self.op(op, offset);
        if let Some((dst, ty)) = result {
            self.push(arithmetic::flush_denormals(self.level, ty), dst, &[dst.into()]);
        }
    }
}
