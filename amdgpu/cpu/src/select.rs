//! Picks the steps that carry out each operation.

use super::arithmetic::scalar_float::on_scalars;
use super::arithmetic::{self, Handlers, Test};
use super::fuse::{Fused, Plan};
use super::liveness::digest;
use super::simd::SimdLevel;
use super::source::Operand;
use super::step::{Detail, Handler, Step};
use super::vectors::{EXTRA_VECTORS, slot};
use super::wave_group::{DISCARD, EXTRA_SCALAR, ZERO, scalar_slot};
use super::{cross_lane, matrix, memory, special};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{
    Condition, Fence, FloatMode, Function, Lanes, Op, Register, Rounding, Span, Type, Value,
};

pub struct Selector {
    level: SimdLevel,
    wave_size: WaveSize,
    /// The address of the loaded image.
    base: u64,
    steps: Vec<Step>,
    sites: u8,
    schedules: matrix::Schedules,
}

impl Selector {
    pub fn new(level: SimdLevel, wave_size: WaveSize, base: u64) -> Self {
        Self { level, wave_size, base, steps: Vec::new(), sites: 0, schedules: matrix::Schedules::default() }
    }

    /// The steps that have been added since the last call.
    pub fn take_steps(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    /// Those steps, for probes to be put among them.
    pub fn steps(&mut self) -> &mut Vec<Step> {
        &mut self.steps
    }

    fn push(&mut self, run: impl Into<Handlers>, dst: Register, sources: &[Value]) -> &mut Step {
        self.steps.push_mut(Step::new(run, dst, sources))
    }

    /// A step that reads the operation itself.
    fn push_detailed(&mut self, mut step: Step, op: Op, offset: u64) {
        let pattern = match op {
            Op::Shuffle { from: Lanes::Fixed(pattern), .. } => {
                cross_lane::pattern_rows(pattern, self.wave_size)
            }
            _ => Box::default(),
        };
        step.detail = Some(Box::new(Detail { op, offset, pattern, matrix: None }));
        self.steps.push(step);
    }

    fn push_special(&mut self, op: Op, offset: u64) {
        self.push_detailed(Step::new(special::run as Handler, EXTRA_SCALAR, &[]), op, offset);
    }

    /// The slot of a scalar that holds `value`, which may be a lane mask.
    fn in_scalar(&mut self, value: Value) -> u8 {
        let Value::Register(register) = value else {
            let ty = if self.wave_size == WaveSize::Wave64 { Type::U64 } else { Type::U32 };
            self.compute(Function::Move, ty, EXTRA_SCALAR, &[value]);
            return scalar_slot(EXTRA_SCALAR);
        };
        scalar_slot(register)
    }

    fn compute(&mut self, function: Function, ty: Type, dst: Register, sources: &[Value]) {
        self.push(arithmetic::function(self.level, function, ty, dst.is_vector()), dst, sources);
    }

    /// Adds the steps of an operation that does not wait, and whose registers the wave group is known to have.
    pub fn add(&mut self, op: Op, offset: u64, plan: Plan) {
        let (first, mut written) = (self.steps.len(), digest(op.writes(self.wave_size)));
        match plan.fused {
            Fused::Single => self.op(op, offset),
            Fused::Deferred => {}
            Fused::AddWide { results, sources } => {
                let step =
                    self.push(arithmetic::add_wide(self.level, results[0].is_vector()), results[0], &[]);
                step.results = results.map(slot);
                written |= digest(results.into_iter().map(|first| Span { first, words: 1 }));
                step.sources
                    .iter_mut()
                    .zip(sources.as_flattened())
                    .for_each(|(source, &word)| *source = Operand::of(word));
            }
            Fused::MultiplyAdd { dst, sources } => {
                _ = self.push(arithmetic::multiply_add(self.level), dst, &sources)
            }
        }
        self.steps[first..]
            .iter_mut()
            .for_each(|step| (step.ignores_exec, step.written) = (plan.ignores_exec, written));
    }

    fn op(&mut self, op: Op, offset: u64) {
        let level = self.level;
        let flag_slot = |flag: Option<Register>| flag.map_or(DISCARD, scalar_slot);
        match op {
            Op::Compute { function, ty, dst: dst @ Register::Scalar(_), sources, .. }
                if ty.is_float() || matches!(function, Function::Convert(_)) =>
            {
                let handlers = on_scalars(level, arithmetic::function(level, function, ty, true));
                self.push_detailed(Step::new(handlers, dst, &sources), op, offset);
            }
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
                self.push(cross_lane::lane_index as Handler, EXTRA_VECTORS, &[]);
                self.compute(Function::Move, Type::U32, dst, &[EXTRA_VECTORS.into()]);
            }
            Op::ReadLane { dst, source, lane: None } => {
                self.push(cross_lane::read_lane::<true> as Handler, dst, &[source]);
            }
            Op::ReadLane { dst, source, lane: Some(lane) } => {
                self.push(cross_lane::read_lane::<false> as Handler, dst, &[source, lane]);
            }
            Op::Shuffle { dst, from, found, .. } => {
                let run = match self.wave_size {
                    WaveSize::Wave32 => level.handler::<cross_lane::Shuffle<1>>(),
                    WaveSize::Wave64 => level.handler::<cross_lane::Shuffle<2>>(),
                };
                let step =
                    Step::new(run, dst, &[if let Lanes::Index(lanes) = from { lanes } else { Value::ZERO }]);
                self.push_detailed(Step { flag_out: flag_slot(found), ..step }, op, offset);
            }
            Op::Matrix(product) => {
                let matrix = Some(matrix::Prepared::new(level, &product, &mut self.schedules));
                self.push(level.handler::<matrix::Run>(), product.dst, &[]).detail =
                    Some(Box::new(Detail { op, offset, pattern: Box::default(), matrix }));
            }
            Op::ImageAddress { dst, offset } => {
                let address = Value::Constant(self.base.wrapping_add(offset));
                self.compute(Function::Move, Type::U64, dst, &[address]);
            }
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } => {
                let step = memory::step(level, op, &mut self.sites);
                self.push_detailed(step, op, offset);
            }
            // A block's waves share a thread.
            Op::Fence(Fence::AcquireBlock) => {}
            // x86 keeps stores in order.
            Op::Fence(Fence::Release | Fence::WriteBack) if cfg!(target_arch = "x86_64") => {}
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
        let mut handlers = arithmetic::compare(self.level, test, ty, per_lane);
        if ty.is_float() && !per_lane {
            handlers = on_scalars(self.level, handlers);
        }
        let step = self.push(handlers, dst, &sources);
        (step.flag_out, step.inverts) = (scalar_slot(dst), invert);
    }

    /// Flushing is rarely asked for, so it is done by steps of its own around the plain operation.
    fn flushed(&mut self, mut op: Op, offset: u64) {
        let mut spare = EXTRA_VECTORS;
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
                let Flushing { source_type, count, has_result } = Flushing::of(*function, *ty);
                flush_sources(self, &mut sources[..count], source_type);
                has_result.then_some((*dst, *ty))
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

/// What a function flushes, in a mode that has no denormals.
pub struct Flushing {
    pub source_type: Type,
    /// Of its first sources.
    pub count: usize,
    pub has_result: bool,
}

impl Flushing {
    pub fn of(function: Function, ty: Type) -> Self {
        let (source_type, count) = match function {
            Function::Convert(from) => (from, usize::from(from == Type::F32)),
            Function::Ldexp | Function::TrigPreop => (ty, 1),
            _ => (ty, 3),
        };
        let has_result = !matches!(function, Function::FrexpExponent | Function::Convert(Type::F32));
        Self { source_type, count, has_result }
    }
}
