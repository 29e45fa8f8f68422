//! Which bits of a result are undefined, given those of its sources.
//!
//! Compilers pack, mask and shift padding together with data, so the rules for that are exact.

use lazyhip_isa::ops::{Condition, Function, Type};

#[derive(Clone, Copy, Default)]
pub struct Bits {
    pub value: u64,
    pub undefined: u64,
}

impl Bits {
    fn ones(self) -> u64 {
        self.value & !self.undefined
    }

    fn zeros(self) -> u64 {
        !self.value & !self.undefined
    }

    pub fn is_zero(self) -> bool {
        self.value | self.undefined == 0
    }

    /// Whether it is certainly not zero.
    pub fn has_one(self) -> bool {
        self.ones() != 0
    }
}

/// The bits that a value of this type has.
pub fn all_bits(ty: Type) -> u64 {
    match ty {
        Type::F16 => 0xffff,
        _ if ty.words() == 1 => 0xffff_ffff,
        _ => u64::MAX,
    }
}

/// Carries go only upward.
pub fn and_above(undefined: u64) -> u64 {
    undefined | undefined.wrapping_neg()
}

/// Whether the function only moves bits about, or replaces some.
pub fn only_moves(function: Function) -> bool {
    use Function::*;
    matches!(function, Move | And | Or | ShiftLeft | ShiftRight | Extract | Blend | Funnel | PermuteBytes)
}

/// The result may have bits beyond the width of its type.
pub fn compute(function: Function, ty: Type, [a, b, c]: [Bits; 3]) -> u64 {
    use Function::*;
    let (width, any) = (32 * u32::from(ty.words()), a.undefined | b.undefined | c.undefined);
    let all_if = |undefined: u64| if undefined == 0 { 0 } else { u64::MAX };
    let extended = |bits: u64, width: u32| match width {
        0 => 0,
        _ if ty.is_signed() => ((bits << (64 - width)) as i64 >> (64 - width)) as u64,
        _ => bits & u64::MAX >> (64 - width),
    };
    let count = |of: Bits, width: u32| of.value as u32 % width;
    let unknown_count = |of: Bits, width: u32| all_if(of.undefined % u64::from(width));
    match function {
        Move | Not | Xor => any,
        Neg | Abs => any & all_bits(ty),
        And => any & !a.zeros() & !b.zeros(),
        Or => any & !a.ones() & !b.ones(),
        ShiftLeft => a.undefined << count(b, width) | unknown_count(b, width),
        ShiftRight => {
            extended(a.undefined >> count(b, width), width - count(b, width)) | unknown_count(b, width)
        }
        Extract => {
            let field = extended(a.undefined, 32) >> count(b, 32);
            extended(field, count(c, 32)) | unknown_count(b, 32) | unknown_count(c, 32)
        }
        Blend => a.undefined | a.value & b.undefined | !a.value & c.undefined,
        Funnel => (a.undefined << 32 | b.undefined) >> count(c, 32) | unknown_count(c, 32),
        PermuteBytes => (0..4).fold(all_if(c.undefined), |all, index| {
            let source = a.undefined << 32 | b.undefined;
            let byte = match c.value >> (8 * index) & 0xff {
                chosen @ 0..8 => source >> (8 * chosen),
                sign @ 8..12 => all_if(source >> (16 * (sign - 8) + 15) & 1),
                _ => 0,
            };
            all | (byte & 0xff) << (8 * index)
        }),
        ReverseBits => a.undefined.reverse_bits() >> (64 - width),
        LeadingZeros if a.ones() > a.undefined => 0,
        TrailingZeros if a.ones().trailing_zeros() < a.undefined.trailing_zeros() => 0,
        Mul | MulHigh | Mul24 if !ty.is_float() && (a.is_zero() || b.is_zero()) => 0,
        // Fields that do not overlap are joined by adding too.
        Add if !ty.is_float() && a.zeros() | b.zeros() == u64::MAX => any,
        Add | Sub | Mul if !ty.is_float() => and_above(any),
        Mul24 => and_above(any & 0xff_ffff),
        DotBytes { .. } => (0..4).fold(and_above(c.undefined), |all, index| {
            let [a, b] = [a, b].map(|of| [of.value, of.undefined].map(|bits| bits >> (8 * index) & 0xff));
            all | if a == [0, 0] || b == [0, 0] { 0 } else { all_if(a[1] | b[1]) }
        }),
        Convert(from) => all_if(any & all_bits(from)) & all_bits(ty),
        Widen(format) => all_if(any & u64::MAX >> (64 - format.bits())),
        Round(format) | RoundStochastic(format) => all_if(any) >> (64 - format.bits()),
        _ => all_if(any & all_bits(ty)) & all_bits(ty),
    }
}

/// Whether the outcome of a comparison depends on undefined bits.
pub fn compare(condition: Condition, ty: Type, a: Bits, b: Bits) -> bool {
    let undefined = (a.undefined | b.undefined) & all_bits(ty);
    if undefined == 0 || ty.is_float() {
        return undefined != 0;
    }
    let sign = if ty.is_signed() { all_bits(ty) ^ all_bits(ty) >> 1 } else { 0 };
    let range = |of: Bits| ((of.value ^ sign) & !of.undefined, (of.value ^ sign) | of.undefined);
    let ((a_least, a_most), (b_least, b_most)) = (range(a), range(b));
    let may_be_equal = (a.value ^ b.value) & !undefined == 0;
    let possible = u8::from(a_least < b_most) | u8::from(may_be_equal) << 1 | u8::from(a_most > b_least) << 2;
    ![0, possible].contains(&(condition.0 & possible))
}
