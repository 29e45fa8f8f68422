//! The pure functions that instructions compute, their types, and comparisons.

use super::Format;

/// An `F16` is the low half of a word: the upper half is ignored when read and zero when written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

impl Type {
    /// Registers that a value takes.
    pub const fn words(self) -> u16 {
        if matches!(self, Self::U64 | Self::I64 | Self::F64) { 2 } else { 1 }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }
}

/// A function of the sources `a`, `b` and `c`. Each lists the types that it occurs with; "32" stands
/// for `U32` and `I32`, "64" for `U64` and `I64`, and "floats" for all three.
///
/// Integer results wrap. Float results are rounded once, as the operation's mode says, and which NaN
/// stands for "NaN" is left open. With a scalar destination, floats are `F16` or `F32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// `a`. `U32`, `U64`.
    Move,
    /// `!a`. `U32`, `U64`.
    Not,
    /// `U32`, `U64`.
    And,
    /// `U32`, `U64`.
    Or,
    /// `U32`, `U64`.
    Xor,
    /// `a` shifted by the one word `b`, modulo the type's bits. 32, 64.
    ShiftLeft,
    /// Likewise; signed types shift their sign in. 32, 64.
    ShiftRight,
    /// The `c % 32` low bits of `a >> (b % 32)`, extended as the type says; 0 for no bits. 32.
    Extract,
    /// `(a & b) | (!a & c)`. `U32`.
    Blend,
    /// The low word of `(a << 32 | b) >> (c % 32)`. `U32`.
    Funnel,
    /// Each byte of `c` picks a byte of the result: 0 to 7 that byte of `a << 32 | b`; 8 to 11 the sign
    /// of its byte 1, 3, 5 or 7, repeated; 12 zero; anything more 0xff. `U32`.
    PermuteBytes,
    /// `U32`, `U64`.
    ReverseBits,
    /// The number of set bits, as one word. `U32`, `U64`.
    CountOnes,
    /// As one word; all ones if `a` is zero. `U32`, `U64`.
    LeadingZeros,
    /// As one word; all ones if `a` is zero. `U32`, `U64`.
    TrailingZeros,

    /// 32, floats.
    Add,
    /// 32, floats.
    Sub,
    /// 32, floats.
    Mul,
    /// The upper word of the product. 32.
    MulHigh,
    /// The low word of the product of the low 24 bits of each, extended as the type says. 32.
    Mul24,
    /// `c` plus the four products of the bytes of `a` and `b`, which are `signed` or not. `U32`.
    DotBytes { signed: [bool; 2] },
    /// The sum, clamped to the type's range. 32.
    AddSaturating,
    /// The difference, clamped to the type's range. 32.
    SubSaturating,
    /// A NaN gives way to the other source, and -0 is less than +0. 32, floats.
    Min,
    /// Likewise. 32, floats.
    Max,

    /// Flips the sign bit and nothing else. Floats.
    Neg,
    /// Clears the sign bit and nothing else. Floats.
    Abs,
    /// `a * b + c`. Floats.
    Fma,
    /// `a` clamped to `[+0, 1]`; NaN gives 0. Floats.
    Saturate,
    /// `F32`, `F64`.
    Floor,
    /// `F32`, `F64`.
    Ceil,
    /// `F32`, `F64`.
    Trunc,
    /// The nearest integer, ties to even. `F32`, `F64`.
    RoundEven,
    /// `a - floor(a)`, but at most the largest value below 1; NaN for infinity. `F32`, `F64`.
    Fract,
    /// `a * 2^b`, for an `I32` `b`. `F32`, `F64`.
    Ldexp,
    /// The mantissa of C's `frexp`; zero, infinity and NaN give themselves. `F32`, `F64`.
    FrexpMantissa,
    /// The `I32` exponent of C's `frexp`; zero, infinity and NaN give 0. `F32`, `F64`.
    FrexpExponent,
    /// `1 / a`. Approximate, like the next four: within 1 ulp for `F32`, where denormal sources and
    /// results always count as zero; to 23 bits or better for `F64`. `F32`, `F64`.
    Reciprocal,
    /// `1 / sqrt(a)`. `F32`, `F64`.
    ReciprocalSqrt,
    /// `F32`, `F64`.
    Sqrt,
    /// `F32`.
    Exp2,
    /// `F32`.
    Log2,
    /// `sin(2 * pi * a)`, approximately. `F32`.
    SinTurns,
    /// `cos(2 * pi * a)`, approximately. `F32`.
    CosTurns,
    /// Last step of the division `c / b`, whose estimate is `a`. Where `b` or `c` is zero, infinite or
    /// NaN it gives IEEE's quotient. Otherwise it gives, with the sign of `c / b`: zero if `c`'s
    /// exponent field is more than 150 (`F64`: 1075) below `b`'s; infinity if `a` is NaN; else `|a|`.
    /// `F32`, `F64`.
    DivideFixup,
    /// With `e` the exponent field of `a`, and `s = 53 * (b % 32) + max(e - 1077, 0)` for the one word
    /// `b`: the 53 bits of [`TWO_OVER_PI`] after its first `s`, as an integer, times `2^(-53 - s)`, and
    /// times `2^128` if `e >= 1968`. `F64`.
    TrigPreop,
    /// `a`, which has the type given here, as the operation's type. Floats go to integers toward zero,
    /// clamped to the range, NaN giving 0. Between 32 and `F32` or `F64`, and between `F32` and another float.
    Convert(Type),
    /// The low bits of the word `a`, which are a small float other than `F16`, or a scale. `F32`.
    Widen(Format),
    /// A word whose low bits are the nearest such small float, with ties to even. What is too large becomes infinity,
    /// or NaN if the format has no infinity, or the largest value if it has neither. `F32`.
    Round(Format),
    /// Likewise, or to `F16`, but by adding the top bits of the word `b` below the last place and truncating. `F32`.
    RoundStochastic(Format),
}

impl Function {
    /// The words of the result, and of each source (0 if it is unused).
    pub const fn signature(self, ty: Type) -> (u16, [u16; 3]) {
        use Function::*;
        let n = ty.words();
        match self {
            Move | Not | ReverseBits | Neg | Abs | Saturate | Floor | Ceil | Trunc | RoundEven | Fract
            | FrexpMantissa | Reciprocal | ReciprocalSqrt | Sqrt | Exp2 | Log2 | SinTurns | CosTurns => {
                (n, [n, 0, 0])
            }
            CountOnes | LeadingZeros | TrailingZeros | FrexpExponent => (1, [n, 0, 0]),
            And | Or | Xor | Add | Sub | Mul | MulHigh | Mul24 | AddSaturating | SubSaturating | Min
            | Max => (n, [n, n, 0]),
            ShiftLeft | ShiftRight | Ldexp | TrigPreop => (n, [n, 1, 0]),
            Extract | Blend | Funnel | PermuteBytes | DotBytes { .. } | Fma | DivideFixup => (n, [n, n, n]),
            Widen(_) | Round(_) => (1, [1, 0, 0]),
            RoundStochastic(_) => (1, [1, 1, 0]),
            Convert(from) => (n, [from.words(), 0, 0]),
        }
    }
}

/// The outcomes of comparing `a` with `b` for which a comparison holds, as a set.
/// Integers are never unordered, and their conditions never have that bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition(pub u8);

impl Condition {
    pub const NEVER: Self = Self(0);
    pub const LESS: Self = Self(1);
    pub const EQUAL: Self = Self(2);
    pub const LESS_OR_EQUAL: Self = Self(3);
    pub const GREATER: Self = Self(4);
    /// Less or greater: false for NaN.
    pub const DIFFERENT: Self = Self(5);
    pub const GREATER_OR_EQUAL: Self = Self(6);
    pub const ORDERED: Self = Self(7);
    pub const UNORDERED: Self = Self(8);
}

/// The first 1201 bits of 2/pi after the binary point, most significant first, and then zeros.
#[rustfmt::skip]
pub const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
];
