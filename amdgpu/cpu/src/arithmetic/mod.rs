//! Each arithmetic operation, written as what it does to one lane, and the handlers that are made from that.

mod affine;
mod bounds;
pub mod exact;
pub mod float;
pub mod half;
pub mod lanewise;
pub mod scalar_float;
pub mod small_float;
mod vector;

use super::simd::SimdLevel;
use super::step::Handler;
use affine::Linearity::{self, Bitwise, ChunkUniform, Rounded, Wrapping};
use affine::Varying::{All, First, OneFactor};
use bounds::Rule;
use float::{double, single};
use half::Half;
use lanewise::{Bits, LaneFunction, Output, Pair, RowLoop, SOURCES, Scalar, lane_function, source_words};
use lazyhip_isa::ops::Format;
use lazyhip_isa::ops::Function::{self, *};
use lazyhip_isa::ops::Type::{self, *};
pub use vector::set_mask;

/// What a step of vector arithmetic computes.
#[derive(Clone, Copy)]
pub struct RowFunction {
    pub row_loop: RowLoop,
    /// The handler that runs the loop.
    on_rows: Handler,
}

/// The functions that run a step.
#[derive(Clone, Copy)]
pub struct Handlers {
    pub run: Handler,
    pub function: RowFunction,
}

impl From<Handler> for Handlers {
    fn from(run: Handler) -> Self {
        Self { run, function: RowFunction { row_loop: |_| {}, on_rows: run } }
    }
}

impl Handlers {
    fn vector<F: LaneFunction>(level: SimdLevel) -> Self {
        let on_rows = vector::handler(level, source_words::<F>(), F::Output::WORDS);
        let mut run = on_rows;
        if const { !matches!(F::LINEARITY, Linearity::None) } {
            run = level.vector_handler::<affine::Linear<F>>().unwrap_or(on_rows);
        }
        Self { run, function: RowFunction { row_loop: level.row_loop::<F>(), on_rows } }
    }

    fn scalar<F: LaneFunction>(level: SimdLevel) -> Self {
        level.handler::<Scalar<F>>().into()
    }
}

/// The handlers of a lane function for vector registers.
macro_rules! vector {
    ($level:expr, $($function:tt)*) => {{
        lane_function!(Lane, $($function)*);
        Handlers::vector::<Lane>($level)
    }};
}

/// Likewise, or for scalar registers unless `$per_lane`.
macro_rules! either {
    ($level:expr, $per_lane:expr, $($function:tt)*) => {{
        lane_function!(Lane, $($function)*);
        if $per_lane { Handlers::vector::<Lane>($level) } else { Handlers::scalar::<Lane>($level) }
    }};
}

/// Evaluates `$body` with `Float`, `Raw` and the helpers of the precision `$ty`.
macro_rules! by_precision {
    ($ty:expr, $body:expr) => {
        if $ty == F64 {
            use double::*;
            $body
        } else {
            use single::*;
            $body
        }
    };
}

pub fn function(level: SimdLevel, function: Function, ty: Type, per_lane: bool) -> Handlers {
    match (function, ty) {
        (Convert(from), _) => convert(level, from, ty),
        (Widen(_) | Round(_) | RoundStochastic(_), _) => small_float_function(level, function),
        (_, F16) => half_function(level, function),
        (_, F32 | F64) => float_function(level, function, ty),
        (_, U64 | I64) => long_function(level, function, ty.is_signed(), per_lane),
        (_, U32 | I32) => word_function(level, function, ty.is_signed(), per_lane),
    }
}

#[rustfmt::skip]
fn word_function(level: SimdLevel, function: Function, signed: bool, per_lane: bool) -> Handlers {
    macro_rules! any { ($($function:tt)*) => { either!(level, per_lane, $($function)*) } }
    match (function, signed) {
        (Not, _) => any!(|a: u32| -> u32 { !a }, Wrapping(All)),
        (And, _) => any!(|a: u32, b: u32| -> u32 { a & b }, Bitwise(OneFactor)),
        (Or, _) => any!(|a: u32, b: u32| -> u32 { a | b }, Bitwise(OneFactor)),
        (Xor, _) => any!(|a: u32, b: u32| -> u32 { a ^ b }, Bitwise(OneFactor)),
        (ShiftLeft, _) => any!(|a: u32, b: u32| -> u32 { a.wrapping_shl(b) }, Wrapping(First), Rule::ShiftLeft),
        (ShiftRight, false) => any!(|a: u32, b: u32| -> u32 { a.wrapping_shr(b) }, Rounded(First, 31), Rule::Monotone),
        (ShiftRight, true) => any!(|a: i32, b: u32| -> i32 { a.wrapping_shr(b) }, Rounded(First, 31), Rule::Monotone),
        (Extract, false) => any!(|a: u32, b: u32, c: u32| -> u32 { a.wrapping_shr(b) & !u32::MAX.wrapping_shl(c) }, Bitwise(First)),
        (Extract, true) => any!(|a: i32, b: u32, c: u32| -> i32 {
            if c.is_multiple_of(32) { 0 } else { a.wrapping_shr(b).wrapping_shl(c.wrapping_neg()).wrapping_shr(c.wrapping_neg()) }
        }),
        (Blend, _) => any!(|a: u32, b: u32, c: u32| -> u32 { a & b | !a & c }),
        (Funnel, _) => vector!(level, |a: u32, b: u32, c: u32| -> u32 { (a << 1).wrapping_shl(!c) | b.wrapping_shr(c) }),
        (PermuteBytes, _) => vector!(level, |a: u32, b: u32, c: u32| -> u32 { permute_bytes(a, b, c) }),
        (DotBytes { signed: [false, false] }, _) => vector!(level, |a: u32, b: u32, c: u32| -> u32 { dot_bytes([false, false], a, b, c) }),
        (DotBytes { signed: [false, true] }, _) => vector!(level, |a: u32, b: u32, c: u32| -> u32 { dot_bytes([false, true], a, b, c) }),
        (DotBytes { signed: [true, false] }, _) => vector!(level, |a: u32, b: u32, c: u32| -> u32 { dot_bytes([true, false], a, b, c) }),
        (DotBytes { signed: [true, true] }, _) => vector!(level, |a: u32, b: u32, c: u32| -> u32 { dot_bytes([true, true], a, b, c) }),
        (ReverseBits, _) => any!(|a: u32| -> u32 { a.reverse_bits() }),
        (CountOnes, _) => any!(|a: u32| -> u32 { a.count_ones() }),
        (LeadingZeros, _) => any!(|a: u32| -> u32 { if a == 0 { u32::MAX } else { a.leading_zeros() } }),
        (TrailingZeros, _) => any!(|a: u32| -> u32 { if a == 0 { u32::MAX } else { a.trailing_zeros() } }),
        (Add, _) => any!(|a: u32, b: u32| -> u32 { a.wrapping_add(b) }, Wrapping(All), Rule::Add),
        (Sub, _) => any!(|a: u32, b: u32| -> u32 { a.wrapping_sub(b) }, Wrapping(All), Rule::Sub),
        (Mul, _) => any!(|a: u32, b: u32| -> u32 { a.wrapping_mul(b) }, Wrapping(OneFactor), Rule::Multiply),
        (MulHigh, false) => any!(|a: u32, b: u32| -> u32 { (u64::from(a).wrapping_mul(b.into()) >> 32) as u32 }, Rounded(OneFactor, 31)),
        (MulHigh, true) => any!(|a: i32, b: i32| -> i32 { (i64::from(a).wrapping_mul(b.into()) >> 32) as i32 }),
        (Mul24, false) => vector!(level, |a: u32, b: u32| -> u32 { (a << 8 >> 8).wrapping_mul(b << 8 >> 8) }, Rounded(OneFactor, 23)),
        (Mul24, true) => vector!(level, |a: i32, b: i32| -> i32 { (a << 8 >> 8).wrapping_mul(b << 8 >> 8) }, Rounded(OneFactor, 23)),
        (AddSaturating, false) => any!(|a: u32, b: u32| -> u32 { a.saturating_add(b) }),
        (AddSaturating, true) => any!(|a: i32, b: i32| -> i32 { a.saturating_add(b) }),
        (SubSaturating, false) => any!(|a: u32, b: u32| -> u32 { a.saturating_sub(b) }, ChunkUniform),
        (SubSaturating, true) => any!(|a: i32, b: i32| -> i32 { a.saturating_sub(b) }),
        (Min, false) => any!(|a: u32, b: u32| -> u32 { a.min(b) }, ChunkUniform),
        (Min, true) => any!(|a: i32, b: i32| -> i32 { a.min(b) }, ChunkUniform),
        (Max, false) => any!(|a: u32, b: u32| -> u32 { a.max(b) }, ChunkUniform),
        (Max, true) => any!(|a: i32, b: i32| -> i32 { a.max(b) }, ChunkUniform),
        (Move, _) => any!(|a: u32| -> u32 { a }, Wrapping(All), Rule::Move),
        _ => unreachable!("lowering makes no {function:?} of words"),
    }
}

#[inline(always)]
fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let byte = |position: u32| {
        let selector = selectors >> position & 0xff;
        let plain = if selector & 4 == 0 { low } else { high } >> ((selector & 3) << 3);
        let sign = (if selector & 2 == 0 { low } else { high } << ((!selector & 1) << 4)) as i32 >> 31;
        let special = if selector < 12 { sign as u32 } else { u32::from(selector > 12).wrapping_neg() };
        (if selector < 8 { plain } else { special } & 0xff) << position
    };
    byte(0) | byte(8) | byte(16) | byte(24)
}

#[inline(always)]
fn dot_bytes(signed: [bool; 2], a: u32, b: u32, c: u32) -> u32 {
    let top = |word: u32, signed: bool| if signed { (word as i32 >> 24) as u32 } else { word >> 24 };
    let product = |by: u32| top(a << by, signed[0]).wrapping_mul(top(b << by, signed[1]));
    c.wrapping_add(product(0)).wrapping_add(product(8)).wrapping_add(product(16)).wrapping_add(product(24))
}

#[rustfmt::skip]
fn long_function(level: SimdLevel, function: Function, signed: bool, per_lane: bool) -> Handlers {
    // Only scalar instructions have the others.
    macro_rules! scalar { ($($function:tt)*) => {{
        lane_function!(Lane, $($function)*);
        Handlers::scalar::<Lane>(level)
    }} }
    match (function, signed, per_lane) {
        (Move, ..) => either!(level, per_lane, |a: Pair| -> Pair { a }),
        (ShiftLeft, ..) => either!(level, per_lane, |a: u64, b: u32| -> u64 { a.wrapping_shl(b) }, Rounded(First, 31), Rule::ShiftLeftWide),
        (ShiftRight, false, _) => either!(level, per_lane, |a: u64, b: u32| -> u64 { a.wrapping_shr(b) }, Rounded(First, 31), Rule::Monotone),
        (ShiftRight, true, _) => either!(level, per_lane, |a: i64, b: u32| -> i64 { a.wrapping_shr(b) }, Rounded(First, 31), Rule::Monotone),
        (Not, _, false) => scalar!(|a: Pair| -> Pair { Pair { low: !a.low, high: !a.high } }),
        (And, _, false) => scalar!(|a: Pair, b: Pair| -> Pair { Pair { low: a.low & b.low, high: a.high & b.high } }),
        (Or, _, false) => scalar!(|a: Pair, b: Pair| -> Pair { Pair { low: a.low | b.low, high: a.high | b.high } }),
        (Xor, _, false) => scalar!(|a: Pair, b: Pair| -> Pair { Pair { low: a.low ^ b.low, high: a.high ^ b.high } }),
        (ReverseBits, _, false) => scalar!(|a: u64| -> u64 { a.reverse_bits() }),
        (CountOnes, _, false) => scalar!(|a: u64| -> u32 { a.count_ones() }),
        (LeadingZeros, _, false) => scalar!(|a: u64| -> u32 { if a == 0 { u32::MAX } else { a.leading_zeros() } }),
        (TrailingZeros, _, false) => scalar!(|a: u64| -> u32 { if a == 0 { u32::MAX } else { a.trailing_zeros() } }),
        _ => unreachable!("lowering makes no such {function:?} of two words"),
    }
}

#[rustfmt::skip]
fn half_function(level: SimdLevel, function: Function) -> Handlers {
    match function {
        Neg => vector!(level, |a: u32| -> u32 { a & 0xffff ^ 0x8000 }),
        Abs => vector!(level, |a: u32| -> u32 { a & 0x7fff }),
        Add => vector!(level, |a: Half, b: Half| -> Half { Half(a.0 + b.0) }),
        Sub => vector!(level, |a: Half, b: Half| -> Half { Half(a.0 - b.0) }),
        Mul => vector!(level, |a: Half, b: Half| -> Half { Half(a.0 * b.0) }),
        Fma => vector!(level, |a: Half, b: Half, c: Half| -> Half { Half::fma(a, b, c) }),
        Min => vector!(level, |a: Half, b: Half| -> Half { Half(single::min(a.0, b.0)) }),
        Max => vector!(level, |a: Half, b: Half| -> Half { Half(single::max(a.0, b.0)) }),
        Saturate => vector!(level, |a: Half| -> Half { Half(single::saturate(a.0)) }),
        _ => unreachable!("lowering makes no {function:?} of halves"),
    }
}

#[rustfmt::skip]
fn float_function(level: SimdLevel, function: Function, ty: Type) -> Handlers {
    macro_rules! both { ($($function:tt)*) => { by_precision!(ty, vector!(level, $($function)*)) } }
    use single::flush;
    match (function, ty) {
        (Neg, _) => both!(|a: Raw| -> Raw { a ^ SIGN }),
        (Abs, _) => both!(|a: Raw| -> Raw { a & !SIGN }),
        (Add, _) => both!(|a: Float, b: Float| -> Float { a + b }),
        (Sub, _) => both!(|a: Float, b: Float| -> Float { a - b }),
        (Mul, _) => both!(|a: Float, b: Float| -> Float { a * b }),
        (Fma, _) => both!(|a: Float, b: Float, c: Float| -> Float { a.mul_add(b, c) }),
        (Min, _) => both!(|a: Float, b: Float| -> Float { min(a, b) }),
        (Max, _) => both!(|a: Float, b: Float| -> Float { max(a, b) }),
        (Saturate, _) => both!(|a: Float| -> Float { saturate(a) }),
        (Floor, _) => both!(|a: Float| -> Float { a.floor() }),
        (Ceil, _) => both!(|a: Float| -> Float { a.ceil() }),
        (Trunc, _) => both!(|a: Float| -> Float { a.trunc() }),
        (RoundEven, _) => both!(|a: Float| -> Float { a.round_ties_even() }),
        (Fract, _) => both!(|a: Float| -> Float { fract(a) }),
        (Ldexp, _) => both!(|a: Float, b: i32| -> Float { ldexp(a, b) }),
        (FrexpMantissa, _) => both!(|a: Float| -> Float { frexp(a).0 }),
        (FrexpExponent, _) => both!(|a: Float| -> i32 { frexp(a).1 }),
        (DivideFixup, _) => both!(|a: Float, b: Float, c: Float| -> Float { divide_fixup(a, b, c) }),
        (Reciprocal, F32) => vector!(level, |a: f32| -> f32 { flush(1.0 / flush(a)) }),
        (Reciprocal, _) => vector!(level, |a: f64| -> f64 { 1.0 / a }),
        (ReciprocalSqrt, F32) => vector!(level, |a: f32| -> f32 { 1.0 / flush(a).sqrt() }),
        (ReciprocalSqrt, _) => vector!(level, |a: f64| -> f64 { 1.0 / a.sqrt() }),
        (Sqrt, F32) => vector!(level, |a: f32| -> f32 { flush(a).sqrt() }),
        (Sqrt, _) => vector!(level, |a: f64| -> f64 { a.sqrt() }),
        (Exp2, F32) => vector!(level, |a: f32| -> f32 { float::exp2(a) }),
        (Log2, F32) => vector!(level, |a: f32| -> f32 { float::log2(a) }),
        (SinTurns, F32) => vector!(level, |a: f32| -> f32 { float::sin_turns(a, false) }),
        (CosTurns, F32) => vector!(level, |a: f32| -> f32 { float::sin_turns(a, true) }),
        _ => unreachable!("lowering makes no {function:?} of {ty:?}"),
    }
}

#[rustfmt::skip]
fn convert(level: SimdLevel, from: Type, to: Type) -> Handlers {
    match (from, to) {
        (F16, F32) => vector!(level, |a: Half| -> f32 { a.0 }),
        (F32, F16) => vector!(level, |a: f32| -> Half { Half(a) }),
        (F32, F64) => vector!(level, |a: f32| -> f64 { a.into() }),
        (F64, F32) => vector!(level, |a: f64| -> f32 { a as f32 }),
        (F32 | F64, I32) => by_precision!(from, vector!(level, |a: Float| -> i32 { to_i32(a) })),
        (F32 | F64, U32) => by_precision!(from, vector!(level, |a: Float| -> u32 { to_u32(a) })),
        (I32, F32 | F64) => by_precision!(to, vector!(level, |a: i32| -> Float { a as Float })),
        (U32, F32 | F64) => by_precision!(to, vector!(level, |a: u32| -> Float { a as Float })),
        _ => unreachable!("lowering makes no conversion from {from:?} to {to:?}"),
    }
}

#[rustfmt::skip]
fn small_float_function(level: SimdLevel, function: Function) -> Handlers {
    macro_rules! by_format { ($format:expr, $($name:ident)|+ => $body:expr) => {
        match $format {
            $(Format::$name => {
                const SMALL: lazyhip_isa::ops::SmallFloat = Format::$name.small_float().unwrap();
                $body
            })+
            _ => unreachable!("lowering makes no {function:?}"),
        }
    } }
    match function {
        Widen(Format::Bf16) => vector!(level, |a: u32| -> u32 { a << 16 }),
        Widen(Format::Scale) => vector!(level, |a: u32| -> f32 { small_float::widen_scale(a) }),
        Widen(format) => by_format!(format, Fp8 | Bf8 | Fp8Fnuz | Bf8Fnuz | Fp6 | Bf6 | Fp4 =>
            vector!(level, |a: u32| -> f32 { small_float::widen(SMALL, a) })),
        Round(format) => by_format!(format, Bf16 | Fp8 | Bf8 | Fp8Fnuz | Bf8Fnuz | Fp6 | Bf6 | Fp4 =>
            vector!(level, |a: f32| -> u32 { small_float::round(SMALL, a) })),
        RoundStochastic(format) => by_format!(format, F16 | Bf16 | Fp8 | Bf8 | Fp8Fnuz | Bf8Fnuz | Fp6 | Bf6 | Fp4 =>
            vector!(level, |a: f32, b: u32| -> u32 { small_float::round_stochastic(SMALL, a, b) })),
        _ => unreachable!("{function:?} is not of small floats"),
    }
}

/// Turns denormals into zeros.
#[rustfmt::skip]
pub fn flush_denormals(level: SimdLevel, ty: Type) -> Handlers {
    match ty {
        F16 => vector!(level, |a: u32| -> u32 { a & if a & 0x7c00 == 0 { 0x8000 } else { 0xffff } }),
        _ => by_precision!(ty, vector!(level, |a: Float| -> Raw { flush(a).to_bits() })),
    }
}

/// What comparisons are made of. Integers have only the first two.
#[derive(Clone, Copy)]
pub enum Test {
    Less,
    Equal,
    LessOrEqual,
    Different,
    Ordered,
}

#[rustfmt::skip]
pub fn compare(level: SimdLevel, test: Test, ty: Type, per_lane: bool) -> Handlers {
    macro_rules! floats { ($a:ident, $b:ident, $holds:expr) => {
        if ty == F16 {
            vector!(level, |a: Half, b: Half| -> bool { let ($a, $b) = (a.0, b.0); $holds })
        } else {
            by_precision!(ty, vector!(level, |$a: Float, $b: Float| -> bool { $holds }))
        }
    } }
    match (test, ty) {
        (Test::Less, U32) => either!(level, per_lane, |a: u32, b: u32| -> bool { a < b }, Rounded(All, 31), Rule::Orders),
        (Test::Less, I32) => either!(level, per_lane, |a: i32, b: i32| -> bool { a < b }, Rounded(All, 31), Rule::Orders),
        (Test::Less, U64) => either!(level, per_lane, |a: Pair, b: Pair| -> bool { if a.high == b.high { a.low < b.low } else { a.high < b.high } }, Rounded(All, 31), Rule::Orders),
        (Test::Less, I64) => either!(level, per_lane, |a: i64, b: i64| -> bool { a < b }, Rounded(All, 31), Rule::Orders),
        (_, U32 | I32) => either!(level, per_lane, |a: u32, b: u32| -> bool { a == b }, ChunkUniform),
        (_, U64 | I64) => either!(level, per_lane, |a: Pair, b: Pair| -> bool { (a.low ^ b.low) | (a.high ^ b.high) == 0 }, ChunkUniform),
        (Test::Less, _) => floats!(a, b, a < b),
        (Test::Equal, _) => floats!(a, b, a == b),
        (Test::LessOrEqual, _) => floats!(a, b, a <= b),
        (Test::Different, _) => floats!(a, b, (a < b) | (a > b)),
        (Test::Ordered, _) => floats!(a, b, !a.is_nan() & !b.is_nan()),
    }
}

#[rustfmt::skip]
pub fn classify(level: SimdLevel, ty: Type) -> Handlers {
    match ty {
        F16 => vector!(level, |a: u32, classes: u32| -> bool { classes.wrapping_shr(float::half_class(a)) & 1 == 1 }),
        _ => by_precision!(ty, vector!(level, |a: Raw, classes: u32| -> bool { classes.wrapping_shr(class(a)) & 1 == 1 })),
    }
}

#[rustfmt::skip]
pub fn select(level: SimdLevel, per_lane: bool) -> Handlers {
    either!(level, per_lane, |a: u32, b: u32; chosen| -> u32 { if chosen { a } else { b } }, Wrapping(All), Rule::Select)
}

#[rustfmt::skip]
pub fn carry(level: SimdLevel, subtract: bool, carry_in: bool, carry_out: bool, per_lane: bool) -> Handlers {
    macro_rules! any { ($($function:tt)*) => { either!(level, per_lane, $($function)*) } }
    match (subtract, carry_in, carry_out) {
        (false, false, _) => any!(|a: u32, b: u32| -> (u32, bool) { (a.wrapping_add(b), a > !b) }, Rounded(All, 31)),
        (true, false, _) => any!(|a: u32, b: u32| -> (u32, bool) { (a.wrapping_sub(b), a < b) }, Rounded(All, 31)),
        (false, true, false) => any!(|a: u32, b: u32; c| -> u32 { a.wrapping_add(b).wrapping_add(c.into()) }, Wrapping(All)),
        (true, true, false) => any!(|a: u32, b: u32; c| -> u32 { a.wrapping_sub(b).wrapping_sub(c.into()) }, Wrapping(All)),
        (false, true, true) => any!(|a: u32, b: u32; c| -> (u32, bool) {
            (a.wrapping_add(b).wrapping_add(c.into()), (a > !b) | (c & (a == !b)))
        }, Rounded(All, 31)),
        (true, true, true) => any!(|a: u32, b: u32; c| -> (u32, bool) {
            (a.wrapping_sub(b).wrapping_sub(c.into()), (a < b) | (c & (a == b)))
        }, Rounded(All, 31)),
    }
}

#[rustfmt::skip]
pub fn multiply_add(level: SimdLevel) -> Handlers {
    vector!(level, |a: u32, b: u32, c: u32| -> u32 { a.wrapping_mul(b).wrapping_add(c) }, Wrapping(OneFactor), Rule::Multiply)
}

#[rustfmt::skip]
pub fn add_wide(level: SimdLevel, per_lane: bool) -> Handlers {
    either!(level, per_lane, |a: Pair, b: Pair| -> Pair {
        Pair { high: a.high.wrapping_add(b.high), ..a }.plus(b.low)
    }, Rounded(All, 31), Rule::AddWide)
}

#[rustfmt::skip]
pub fn multiply_wide(level: SimdLevel, signed: bool, carry_out: bool) -> Handlers {
    match (signed, carry_out) {
        (false, false) => vector!(level, |a: u32, b: u32, c: u64| -> u64 { u64::from(a).wrapping_mul(b.into()).wrapping_add(c) }, Rounded(OneFactor, 31), Rule::MultiplyWide { signed: false }),
        (true, false) => vector!(level, |a: i32, b: i32, c: i64| -> i64 { i64::from(a).wrapping_mul(b.into()).wrapping_add(c) }, Rounded(OneFactor, 31), Rule::MultiplyWide { signed: true }),
        (false, true) => vector!(level, |a: u32, b: u32, c: u64| -> (u64, bool) {
            let sum = u64::from(a).wrapping_mul(b.into()).wrapping_add(c);
            (sum, sum < c)
        }),
        (true, true) => vector!(level, |a: i32, b: i32, c: i64| -> (i64, bool) {
            let product = i64::from(a).wrapping_mul(b.into());
            let sum = product.wrapping_add(c);
            (sum, (product & c | (product | c) & sum) < 0)
        }),
    }
}

pub fn division_scale(level: SimdLevel, ty: Type) -> Handlers {
    by_precision!(
        ty,
        vector!(level, |a: Float, b: Float, c: Float| -> (Float, bool) { divide_scale(a, b, c) })
    )
}

pub fn division_fma(level: SimdLevel, ty: Type) -> Handlers {
    Handlers { run: level.handler::<vector::DivideFma>(), ..float_function(level, Fma, ty) }
}
