//! Float functions. [`Function`] defines each of them.

use super::format::Floats;
use crate::ir::{Id, Kind, Op};
use lazyhip_isa::ops::Function::{self, *};
use lazyhip_isa::ops::Type::*;
use lazyhip_isa::ops::{Condition, FloatMode, Rounding, TWO_OVER_PI};

/// `(log2(1 + f) - f * LOG2_E) / f` for `1 + f` from 2/3 to 4/3, highest power first. The rounded
/// `LOG2_E` is meant, and the last coefficient makes up for it.
const LOG2_TAIL: [f32; 10] = [
    -0.17921448,
    0.19834617,
    -0.17728877,
    0.20278251,
    -0.24054511,
    0.28864336,
    -0.36067295,
    0.48089746,
    -0.7213475,
    1.925963e-08,
];

impl Floats<'_> {
    pub fn function(&mut self, function: Function, mode: FloatMode, args: &[Id]) -> Id {
        let (ty, a) = (self.ty, args[0]);
        let as_it_is = Op::Compute(function, ty, mode);
        match (function, ty) {
            (Convert(F64), U32 | I32) => {
                let (whole, zero) = (self.op(as_it_is, args), self.word(0));
                let is_nan = self.compare(Condition::UNORDERED, F64, a, a);
                self.select(is_nan, zero, whole)
            }
            (Convert(_), _) | (_, U32 | I32 | U64 | I64) | (Neg | Abs, F32 | F64) => self.op(as_it_is, args),
            (Abs, _) => self.magnitude(a),
            (Neg, _) => {
                let (half, sign) = (self.with(Op::And, a, 0xffff), self.sign());
                self.with(Op::Xor, half, sign)
            }
            (Log2, _) => self.log2(a),
            (SinTurns | CosTurns, _) => self.turns(function, a),
            (Reciprocal | ReciprocalSqrt | Sqrt | Exp2, F32) => {
                self.op(Op::Compute(function, ty, FloatMode { flush: true, ..mode }), args)
            }
            (Add | Sub | Mul | Fma | Min | Max | Floor | Ceil | Trunc | RoundEven, F32) => {
                self.op(as_it_is, args)
            }
            _ => {
                let is_float = |index| index == 0 || !matches!(function, Ldexp | TrigPreop);
                let args = args
                    .iter()
                    .enumerate()
                    .map(|(index, &arg)| if is_float(index) { self.flushed(arg) } else { arg });
                let args: Vec<_> = args.collect();
                let value = self.keeping_denormals(function, mode.rounding, &args);
                if function == FrexpExponent { value } else { self.flushed(value) }
            }
        }
    }

    fn keeping_denormals(&mut self, function: Function, rounding: Rounding, args: &[Id]) -> Id {
        let (ty, mode) = (self.ty, FloatMode { rounding, flush: false });
        match (function, args) {
            // Every one of these is exact as a single, or is rounded twice in the same direction.
            _ if ty == F16
                && (rounding != Rounding::NearestEven || matches!(function, Min | Max | Saturate)) =>
            {
                let singles: Vec<_> =
                    args.iter().map(|&half| self.compute(Convert(F16), F32, &[half])).collect();
                let single = Floats::new(self, F32, false).keeping_denormals(function, rounding, &singles);
                self.op(Op::Compute(Convert(F32), F16, mode), &[single])
            }
            (Saturate, &[value]) => {
                let (zero, one) = (self.bits(0), self.bits(self.power(0)));
                let raised = self.call(Max, &[value, zero]);
                self.call(Min, &[raised, one])
            }
            (Fract, &[value]) => {
                let floor = self.call(Floor, args);
                let (fraction, one) = (self.call(Sub, &[value, floor]), self.power(0));
                let (is_one, nearly) =
                    (self.compare_with(Condition::EQUAL, ty, fraction, one), self.bits(one - 1));
                self.select(is_one, nearly, fraction)
            }
            (Ldexp, &[value, exponent]) => self.ldexp(value, exponent),
            (FrexpMantissa, &[value]) => self.frexp(value)[0],
            (FrexpExponent, &[value]) => self.frexp(value)[1],
            (DivideFixup, &[estimate, denominator, numerator]) => {
                self.divide_fixup(estimate, denominator, numerator)
            }
            (TrigPreop, &[value, segment]) => self.trig_preop(value, segment),
            _ => self.op(Op::Compute(function, ty, mode), args),
        }
    }

    pub fn comparison(&mut self, condition: Condition, mut args: [Id; 2]) -> Id {
        let (mut ty, mut flush) = (self.ty, self.flush);
        if condition.0 == 0 || condition.0 == 15 {
            return self.predicate(condition.0 != 0);
        }
        if ty != F32 {
            (args, flush) = (args.map(|value| self.flushed(value)), false);
        }
        if ty == F16 {
            (args, ty) = (args.map(|half| self.compute(Convert(F16), F32, &[half])), F32);
        }
        self.op(Op::Compare { condition, ty, flush }, &args)
    }

    pub fn classify(&mut self, value: Id, classes: Id) -> Id {
        let (sign, unsigned) = (self.sign_of(value), self.unsigned());
        let is_negative = self.compare_with(Condition::DIFFERENT, unsigned, sign, 0);
        let wanted: [Id; 10] = std::array::from_fn(|class| {
            let bit = self.with(Op::And, classes, 1 << class);
            self.compare_with(Condition::DIFFERENT, U32, bit, 0)
        });
        // From zero upwards: where each class of magnitude ends, and its negative and positive class.
        let ends = [
            (1, 5, 6),
            (1 << self.fraction, 4, 7),
            (self.infinity(), 3, 8),
            (self.infinity() + 1, 2, 9),
            (self.nan(), 0, 0),
        ];
        let mut rows = ends
            .map(|(end, negative, positive)| {
                (
                    self.magnitude_is(value, Condition::LESS, end),
                    self.select(is_negative, wanted[negative], wanted[positive]),
                )
            })
            .to_vec();
        rows.reverse();
        rows.dedup_by_key(|(_, verdict)| *verdict);
        rows.reverse();
        self.first_of(&rows, wanted[1])
    }

    /// Three multiplications, the largest step last. An earlier one is inexact only if the last one
    /// goes on to zero or infinity anyway, so there is one rounding.
    fn ldexp(&mut self, value: Id, mut exponent: Id) -> Id {
        let bias = self.bias;
        // Compilers scale a denormal in and out of range by one of two constants.
        if let (Op::Select, &[predicate, if_set, if_clear]) = self.graph.view(exponent)
            && let [Some(if_set), Some(if_clear)] = [if_set, if_clear].map(|choice| {
                self.graph
                    .constant(choice)
                    .map(|bits| bits as i32)
                    .filter(|power| (1 - bias..=bias).contains(power))
            })
        {
            let [if_set, if_clear] = [if_set, if_clear].map(|power| self.bits(self.power(power)));
            let factor = self.select(predicate, if_set, if_clear);
            return self.call(Mul, &[value, factor]);
        }
        let (least, most) = (self.word(1 - bias), self.word(bias));
        let steps = [(); 3].map(|()| {
            let raised = self.compute(Max, I32, &[exponent, least]);
            let step = self.compute(Min, I32, &[raised, most]);
            exponent = self.op(Op::Sub, &[exponent, step]);
            step
        });
        steps.into_iter().rev().fold(value, |value, step| self.scaled(value, step))
    }

    /// `value` times a power of two that is a normal number.
    fn scaled(&mut self, value: Id, exponent: Id) -> Id {
        if self.graph.constant(exponent) == Some(0) {
            return value;
        }
        let bias = self.bias as u64;
        let biased = self.with(Op::Add, exponent, bias);
        let factor = self.with_exponent(biased);
        self.call(Mul, &[value, factor])
    }

    fn frexp(&mut self, value: Id) -> [Id; 2] {
        let (shift, offset) = (self.fraction as i32 + 1, i64::from(self.bias - 1));
        let (is_tiny, raised) = (self.is_tiny(value), self.times_power(value, shift));
        let normal = self.select(is_tiny, raised, value);
        let (field, offset) = (self.exponent(normal), self.pick(is_tiny, offset + i64::from(shift), offset));
        let (exponent, zero) = (self.op(Op::Sub, &[field, offset]), self.word(0));
        let (others, half) = (!self.infinity(), self.power(-1));
        let mantissa = self.with(Op::And, normal, others);
        let (mantissa, is_special) = (self.with(Op::Or, mantissa, half), self.is_special(value));
        [self.select(is_special, value, mantissa), self.select(is_special, zero, exponent)]
    }

    /// NVIDIA's own has a small absolute error, which near 1 is a large relative one. AMD's has not,
    /// and its math library counts on that; so NVIDIA's serves only for zero, infinity and worse.
    fn log2(&mut self, value: Id) -> Id {
        let single = |this: &mut Self, number: f32| this.word(number.to_bits());
        let distance = self.with(Op::Sub, value, (2.0_f32 / 3.0).to_bits().into());
        let (exponent, field) = (
            self.with(Op::ShiftRight { signed: true }, distance, 23),
            self.with(Op::And, distance, 0xff80_0000),
        );
        let (mantissa, one) = (self.op(Op::Sub, &[value, field]), single(self, 1.0));
        let excess = self.call(Sub, &[mantissa, one]);
        let [highest, lower @ ..] = LOG2_TAIL.map(|coefficient| single(self, coefficient));
        let tail =
            lower.into_iter().fold(highest, |sum, coefficient| self.call(Fma, &[sum, excess, coefficient]));
        let (tail, slope) = (self.call(Mul, &[tail, excess]), single(self, std::f32::consts::LOG2_E));
        let parts = [self.call(Fma, &[excess, slope, tail]), self.compute(Convert(I32), F32, &[exponent])];
        let accurate = self.call(Add, &parts);
        let (least, infinity) = (self.power(1 - self.bias), self.infinity());
        let above_least = self.with(Op::Sub, value, least);
        let is_normal = self.compare_with(Condition::LESS, U32, above_least, infinity - least);
        let rough =
            self.op(Op::Compute(Log2, F32, FloatMode { flush: true, ..FloatMode::default() }), &[value]);
        self.select(is_normal, accurate, rough)
    }

    /// Leaves [`SinTurns`] and [`CosTurns`] to be emitted for an angle in radians, between -pi and pi.
    fn turns(&mut self, function: Function, turns: Id) -> Id {
        let whole = self.call(RoundEven, &[turns]);
        let factors = [self.call(Sub, &[turns, whole]), self.word(std::f32::consts::TAU.to_bits())];
        let radians = self.call(Mul, &factors);
        self.call(function, &[radians])
    }

    fn trig_preop(&mut self, value: Id, segment: Id) -> Id {
        let right = Op::ShiftRight { signed: false };
        let (exponent, segment, zero) = (self.exponent(value), self.with(Op::And, segment, 31), self.word(0));
        // A math library has three of these, with constant segments, in each sine and cosine that it inlines.
        let most_by_segment = 53 * self.graph.constant(segment).unwrap_or(31);
        let may_pass_table = (most_by_segment + 2047 - 1077) / 64 >= TWO_OVER_PI.len() as u64;
        let may_be_denormal = 53 + most_by_segment + 1967 - 1077 > 1022;
        let beyond = self.with(Op::Sub, exponent, 1077);
        let terms = [self.with(Op::Mul, segment, 53), self.compute(Max, I32, &[beyond, zero])];
        let skipped = self.op(Op::Add, &terms);
        let (index, last) = (self.with(right, skipped, 6), self.word(TWO_OVER_PI.len() as u32));
        let [first, second] = [0, 1].map(|further| {
            let index = self.with(Op::Add, index, further);
            let index = if may_pass_table { self.compute(Min, U32, &[index, last]) } else { index };
            self.op(Op::TwoOverPi, &[index])
        });
        let within = self.with(Op::And, skipped, 63);
        let (halved, rest) = (self.with(right, second, 1), self.with(Op::Xor, within, 63));
        let parts = [self.op(Op::ShiftLeft, &[first, within]), self.op(right, &[halved, rest])];
        let window = self.op(Op::Or, &parts);
        let digits = self.with(right, window, u64::from(Kind::Pair.bits()) - 53);
        let is_huge = self.compare_with(Condition::GREATER_OR_EQUAL, U32, exponent, 1968);
        let (digits, scale) = (self.call(Convert(U64), &[digits]), self.pick(is_huge, 128 - 53, -53));
        let scale = self.op(Op::Sub, &[scale, skipped]);
        if !may_be_denormal {
            return self.scaled(digits, scale);
        }
        // The digits are a whole number, so the first step is exact.
        let least = self.word(-1022);
        let first = self.compute(Max, I32, &[scale, least]);
        let rest = self.op(Op::Sub, &[scale, first]);
        let (value, second) = (self.scaled(digits, first), self.compute(Max, I32, &[rest, least]));
        self.scaled(value, second)
    }
}
