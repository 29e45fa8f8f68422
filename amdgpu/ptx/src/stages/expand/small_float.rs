//! Conversions between `F32` and the floats of 16 bits and fewer, in integer arithmetic.

use crate::ir::{Builder, Id, Op};
use lazyhip_isa::ops::Function::{self, *};
use lazyhip_isa::ops::Type::{F32, U32};
use lazyhip_isa::ops::{Condition, Format, SmallFloat};

const MANTISSA_BITS: u32 = 23;
const BIAS: u32 = 127;
const MAGNITUDE: u64 = 0x7fff_ffff;
const NAN: i64 = 0x7fc0_0000;
const INFINITY: i64 = 0x7f80_0000;
const RIGHT: Op = Op::ShiftRight { signed: false };

struct Conversion<'a> {
    new: &'a mut Builder,
    small: SmallFloat,
    /// The bits of an `F32`'s mantissa that the format lacks.
    dropped: u32,
    /// What the exponent field of an `F32` has more than the format's, in its place.
    rebias: u32,
}

/// `None` for any other function.
pub fn convert(new: &mut Builder, function: Function, args: &[Id]) -> Option<Id> {
    let format = match function {
        Widen(Format::Scale) => return Some(widen_scale(new, args[0])),
        Widen(Format::Bf16) => return Some(new.with(Op::ShiftLeft, args[0], 16)),
        Widen(format) | Round(format) | RoundStochastic(format) => format,
        _ => return None,
    };
    let small = format.small_float()?;
    let (dropped, rebias) = (MANTISSA_BITS - small.mantissa_bits, (BIAS - small.bias) << MANTISSA_BITS);
    let mut conversion = Conversion { new, small, dropped, rebias };
    Some(match function {
        Widen(_) => conversion.widen(args[0]),
        _ => conversion.round(args[0], args.get(1).copied()),
    })
}

fn widen_scale(new: &mut Builder, code: Id) -> Id {
    let (exponent, least) = (new.with(Op::And, code, 0xff), new.word(1 << (MANTISSA_BITS - 1)));
    let (power, nan) = (new.with(Op::ShiftLeft, exponent, MANTISSA_BITS.into()), new.word(NAN));
    let (finite, is_nan) =
        (new.compute(Max, U32, &[power, least]), new.compare_with(Condition::EQUAL, U32, exponent, 0xff));
    new.select(is_nan, nan, finite)
}

impl Conversion<'_> {
    fn widen(&mut self, code: Id) -> Id {
        let Self { ref mut new, small, dropped, rebias } = *self;
        let (magnitude, sign) =
            (new.with(Op::And, code, (small.sign - 1).into()), new.with(Op::And, code, small.sign.into()));
        // With its fields in place it is an `F32` that is too small by a power of two, even if it is denormal.
        let factors =
            [new.with(Op::ShiftLeft, magnitude, dropped.into()), new.word(rebias + (BIAS << MANTISSA_BITS))];
        let finite = new.compute(Mul, F32, &factors);
        let is_special = if small.nan == small.sign {
            let whole = new.or(magnitude, sign);
            new.compare_with(Condition::EQUAL, U32, whole, small.nan.into())
        } else {
            new.compare_with(Condition::GREATER, U32, magnitude, small.largest.into())
        };
        let is_infinite = match small.infinity {
            Some(infinity) => new.compare_with(Condition::EQUAL, U32, magnitude, infinity.into()),
            None => new.predicate(false),
        };
        let special = new.pick(is_infinite, INFINITY, NAN);
        let parts = [
            new.select(is_special, special, finite),
            new.with(Op::ShiftLeft, sign, small.sign.leading_zeros().into()),
        ];
        new.op(Op::Or, &parts)
    }

    fn round(&mut self, value: Id, random: Option<Id>) -> Id {
        let bits = self.new.with(Op::And, value, MAGNITUDE);
        let magnitude = match random {
            Some(random) => self.stochastic(bits, random),
            None => self.nearest(bits),
        };
        let Self { ref mut new, small, .. } = *self;
        let (is_too_large, beyond) = (
            new.compare_with(Condition::GREATER, U32, magnitude, small.largest.into()),
            new.word(small.infinity.unwrap_or(small.nan)),
        );
        let (magnitude, moved) = (
            new.select(is_too_large, beyond, magnitude),
            new.with(RIGHT, value, small.sign.leading_zeros().into()),
        );
        let mut sign = new.with(Op::And, moved, small.sign.into());
        if small.nan == small.sign {
            let is_zero = new.compare_with(Condition::EQUAL, U32, magnitude, 0);
            sign = new.select(is_zero, magnitude, sign);
        }
        let (code, nan) = (new.or(magnitude, sign), new.word(small.nan));
        let is_nan = new.compare(Condition::UNORDERED, F32, value, value);
        new.select(is_nan, nan, code)
    }

    fn smallest_normal(&self) -> u32 {
        self.rebias + (1 << MANTISSA_BITS)
    }

    fn nearest(&mut self, bits: Id) -> Id {
        let smallest = self.smallest_normal();
        let Self { ref mut new, dropped, rebias, .. } = *self;
        let rebiased = new.with(Op::Sub, bits, rebias.into());
        let terms =
            [new.with(Op::Add, rebiased, (1 << (dropped - 1)) - 1), new.field(U32, rebiased, dropped, 1)];
        let raised = new.op(Op::Add, &terms);
        let normal = new.with(RIGHT, raised, dropped.into());
        if rebias == 0 {
            return normal;
        }
        // The last place of this number is worth the smallest denormal, so adding it rounds to those.
        let unit = new.word(smallest + (dropped << MANTISSA_BITS));
        let sum = new.compute(Add, F32, &[bits, unit]);
        let (denormal, is_denormal) =
            (new.op(Op::Sub, &[sum, unit]), new.compare_with(Condition::LESS, U32, bits, smallest.into()));
        new.select(is_denormal, denormal, normal)
    }

    fn stochastic(&mut self, bits: Id, random: Id) -> Id {
        let smallest = self.smallest_normal();
        let Self { ref mut new, dropped, rebias, .. } = *self;
        let (field, one, farthest) = (new.with(RIGHT, bits, MANTISSA_BITS.into()), new.word(1), new.word(31));
        let exponent = new.compute(Max, U32, &[field, one]);
        let above = new.op(Op::Sub, &[exponent, one]);
        let (above, least) =
            (new.with(Op::ShiftLeft, above, MANTISSA_BITS.into()), new.word(smallest >> MANTISSA_BITS));
        let (significand, distance) = (new.op(Op::Sub, &[bits, above]), new.op(Op::Sub, &[least, exponent]));
        let distance = new.compute(Min, U32, &[distance, farthest]);
        let (denormal, normal) =
            (new.op(RIGHT, &[significand, distance]), new.with(Op::Sub, bits, rebias.into()));
        let is_denormal = new.compare_with(Condition::LESS, U32, bits, smallest.into());
        let terms =
            [new.select(is_denormal, denormal, normal), new.with(RIGHT, random, (32 - dropped).into())];
        let sum = new.op(Op::Add, &terms);
        new.with(RIGHT, sum, dropped.into())
    }
}
