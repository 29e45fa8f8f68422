//! The float functions that are more than one instruction of the host's. Their meanings are given at
//! [`Function`](lazyhip_isa::ops::Function). None calls the C library, whose results differ between machines.

/// Which of [`Op::Classify`](lazyhip_isa::ops::Op::Classify)'s classes the bits of a float are in.
macro_rules! class {
    ($bits:expr, $ty:ty, $total:expr, $mantissa:expr) => {{
        let sign: $ty = 1 << ($total - 1);
        let (magnitude, infinity) = ($bits & (sign - 1), (sign - 1) >> $mantissa << $mantissa);
        let rank = u32::from(magnitude != 0)
            + u32::from(magnitude >> $mantissa != 0)
            + u32::from(magnitude == infinity);
        let number = if $bits & sign == 0 { 6 + rank } else { 5 - rank };
        if magnitude > infinity { (magnitude >> ($mantissa - 1) & 1) as u32 } else { number }
    }};
}

#[inline(always)]
pub fn half_class(bits: u32) -> u32 {
    class!(bits, u32, 16, 10)
}

macro_rules! precision {
    ($module:ident, $float:ident, $bits:ident, near_limits: $near:literal, scale: $scale:literal, tiny: $tiny:literal) => {
        pub mod $module {
            pub type Float = $float;
            pub type Raw = $bits;

            pub const SIGN: Raw = 1 << (Raw::BITS - 1);
            /// Divisions near the ends of the range are scaled by two to this power.
            pub const DIVISION_SCALE: i32 = $scale;
            const MANTISSA: i32 = Float::MANTISSA_DIGITS as i32 - 1;
            const BIAS: i32 = Float::MAX_EXP - 1;

            #[inline(always)]
            const fn power_of_two(exponent: i32) -> Float {
                Float::from_bits((exponent.wrapping_add(BIAS) as Raw) << MANTISSA)
            }

            #[inline(always)]
            fn exponent_field(value: Float) -> i32 {
                ((value.to_bits() & !SIGN) >> MANTISSA) as i32
            }

            #[inline(always)]
            pub fn class(bits: Raw) -> u32 {
                class!(bits, Raw, Raw::BITS, MANTISSA)
            }

            #[inline(always)]
            pub fn flush(value: Float) -> Float {
                Float::from_bits(value.to_bits() & if value.abs() < Float::MIN_POSITIVE { SIGN } else { !0 })
            }

            #[inline(always)]
            pub fn min(a: Float, b: Float) -> Float {
                let ordered = if a < b || b.is_nan() { a } else { b };
                if a == b { Float::from_bits(a.to_bits() | b.to_bits()) } else { ordered }
            }

            #[inline(always)]
            pub fn max(a: Float, b: Float) -> Float {
                let ordered = if a > b || b.is_nan() { a } else { b };
                if a == b { Float::from_bits(a.to_bits() & b.to_bits()) } else { ordered }
            }

            #[inline(always)]
            pub fn saturate(value: Float) -> Float {
                let raised = if value > 0.0 { value } else { 0.0 };
                if raised < 1.0 { raised } else { 1.0 }
            }

            #[inline(always)]
            pub fn fract(value: Float) -> Float {
                let fraction = value - value.floor();
                if fraction >= 1.0 { Float::next_down(1.0) } else { fraction }
            }

            /// In three multiplications. A step down stops short of the denormals, so only one of them rounds.
            #[inline(always)]
            pub fn ldexp(mut value: Float, exponent: i32) -> Float {
                const DOWN: i32 = MANTISSA + 2 - BIAS;
                let mut left = exponent.clamp(2 * DOWN + 1 - BIAS, 3 * BIAS);
                for _ in 0..2 {
                    let step = if left > BIAS {
                        BIAS
                    } else if left < 1 - BIAS {
                        DOWN
                    } else {
                        0
                    };
                    value *= power_of_two(step);
                    left = left.wrapping_sub(step);
                }
                value * power_of_two(left)
            }

            #[inline(always)]
            pub fn frexp(value: Float) -> (Float, i32) {
                let boost = if value.abs() < Float::MIN_POSITIVE { MANTISSA + 1 } else { 0 };
                let normal = value * power_of_two(boost);
                let mantissa = normal.to_bits() & (SIGN | ((1 << MANTISSA) - 1)) | Float::to_bits(0.5);
                let exponent = exponent_field(normal).wrapping_sub(BIAS - 1 + boost);
                if value.is_finite() && value != 0.0 {
                    (Float::from_bits(mantissa), exponent)
                } else {
                    (value, 0)
                }
            }

            #[inline(always)]
            pub fn to_i32(value: Float) -> i32 {
                let fits = value > -2_147_483_648.0 && value < 2_147_483_648.0;
                // SAFETY: what is converted is within range. Unlike `as`, this compiles to SIMD.
                let whole = unsafe { if fits { value } else { 0.0 }.to_int_unchecked() };
                if value >= 2_147_483_648.0 {
                    i32::MAX
                } else if value <= -2_147_483_648.0 {
                    i32::MIN
                } else {
                    whole
                }
            }

            #[inline(always)]
            pub fn to_u32(value: Float) -> u32 {
                let fits = value > 0.0 && value < 4_294_967_296.0;
                // SAFETY: as above.
                let whole = unsafe { if fits { value } else { 0.0 }.to_int_unchecked() };
                if value >= 4_294_967_296.0 { u32::MAX } else { whole }
            }

            #[inline(always)]
            pub fn divide_scale(value: Float, denominator: Float, numerator: Float) -> (Float, bool) {
                let (above, below) = (exponent_field(numerator), exponent_field(denominator));
                let (huge, tiny) = (above.wrapping_sub(below) >= $near, above.wrapping_sub(below) <= -$near);
                let is_denominator = value.to_bits() == denominator.to_bits();
                let only_if = |wanted: bool, power: i32| if wanted { power } else { 0 };
                let power = if huge {
                    only_if(is_denominator, DIVISION_SCALE)
                } else if below == 0 {
                    DIVISION_SCALE
                } else if below >= 2 * BIAS - 1 {
                    only_if(!tiny | is_denominator, -DIVISION_SCALE)
                } else if tiny {
                    only_if(!is_denominator, DIVISION_SCALE)
                } else {
                    only_if(above <= $tiny, DIVISION_SCALE)
                };
                let has_zero = (denominator == 0.0) | (numerator == 0.0);
                (
                    if has_zero { Float::NAN } else { value * power_of_two(power) },
                    huge | (tiny & (below != 0)),
                )
            }

            #[inline(always)]
            pub fn divide_fixup(estimate: Float, denominator: Float, numerator: Float) -> Float {
                let underflows =
                    exponent_field(numerator).wrapping_sub(exponent_field(denominator)) < -(BIAS + MANTISSA);
                let is_zero = (numerator == 0.0) | denominator.is_infinite();
                let is_infinite = (denominator == 0.0) | numerator.is_infinite();
                let magnitude = if numerator.is_nan() | denominator.is_nan() | (is_zero & is_infinite) {
                    Float::NAN
                } else if is_infinite {
                    Float::INFINITY
                } else if is_zero | underflows {
                    0.0
                } else if estimate.is_nan() {
                    Float::INFINITY
                } else {
                    estimate.abs()
                };
                Float::from_bits(magnitude.to_bits() | (numerator.to_bits() ^ denominator.to_bits()) & SIGN)
            }
        }
    };
}

precision!(single, f32, u32, near_limits: 96, scale: 64, tiny: 24);
precision!(double, f64, u64, near_limits: 768, scale: 128, tiny: 53);

/// The polynomial with these coefficients, lowest power first.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    // With an inclusive range, the row loop around this is not vectorised.
    for index in 1..N {
        sum = sum * x + coefficients[N - 1 - index];
    }
    sum
}

/// Taylor's coefficients `sign^n / (first + stride * n)!`.
const fn taylor<const N: usize>(first: usize, stride: usize, sign: f64) -> [f64; N] {
    let (mut coefficients, mut term, mut power) = ([0.0; N], 1.0, 0);
    while power < first + stride * (N - 1) + 1 {
        if power >= first && (power - first).is_multiple_of(stride) {
            coefficients[(power - first) / stride] = term;
            term *= sign;
        }
        power += 1;
        term /= power as f64;
    }
    coefficients
}

// These three work in double precision and are good to 9 digits before the final rounding.

#[inline(always)]
pub fn exp2(value: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let value = f64::from(value).clamp(-200.0, 200.0);
    let shifted = value + ROUNDER;
    let fraction = value - (shifted - ROUNDER);
    let scale = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    single::flush(
        (polynomial(fraction * std::f64::consts::LN_2, const { taylor::<9>(0, 1, 1.0) }) * scale) as f32,
    )
}

#[inline(always)]
pub fn log2(value: f32) -> f32 {
    let value = single::flush(value);
    let exponent = value.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let mantissa = f64::from(f32::from_bits(value.to_bits().wrapping_sub((exponent << 23) as u32)));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(ratio * ratio, [1.0, 1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0]);
    let result = (f64::from(exponent) + 2.0 * std::f64::consts::LOG2_E * ratio * series) as f32;
    let special = if value == 0.0 {
        f32::NEG_INFINITY
    } else if value < 0.0 {
        f32::NAN
    } else {
        value
    };
    if (value > 0.0) & (value < f32::INFINITY) { result } else { special }
}

#[inline(always)]
pub fn sin_turns(value: f32, cosine: bool) -> f32 {
    let turn = f64::from(value - value.round_ties_even());
    let mirrored = if turn.abs() > 0.25 { 0.5f64.copysign(turn) - turn } else { turn };
    let angle = std::f64::consts::TAU * if cosine { 0.25 - turn.abs() } else { mirrored };
    let result = (angle * polynomial(angle * angle, const { taylor::<7>(1, 2, -1.0) })) as f32;
    if !cosine & (value == 0.0) { value } else { result }
}
