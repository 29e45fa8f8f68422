//! The vector instructions that traces use. Each has the same opcode under VEX and EVEX, if it exists under both.

use super::super::instruction::{Integer, Relation};
use Form::*;
use lazyhip_isa::ops::{Condition, Function, Rounding};

/// Where an instruction's arguments go. Unless it says otherwise, the last may be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Unary,
    /// Its argument is narrower than a vector, and is in a register.
    Widening,
    /// Its result is, and the two registers change places in the encoding.
    Narrowing,
    /// By its immediate. This number extends the opcode, and the argument is in a register.
    Shift(u8),
    Binary,
    Commutative,
    /// The result replaces the first of three.
    Tied,
    /// Likewise, but another opcode replaces the second.
    Fused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    /// 0 to 3 for no prefix, `66`, `f3` and `f2`.
    pub prefix: u8,
    /// 1 to 3 for `0f`, `0f 38` and `0f 3a`.
    pub map: u8,
    pub byte: u8,
    pub is_wide: bool,
    pub form: Form,
    /// It needs EVEX, and no operand in memory.
    pub rounding: Option<Rounding>,
    /// Whether it does nothing but move lanes about.
    pub only_moves: bool,
}

/// From the bytes that a manual gives: the prefix, the map and the opcode.
pub const fn opcode(prefix: u8, map: u16, byte: u8, form: Form) -> Opcode {
    let prefix = match prefix {
        0x66 => 1,
        0xf3 => 2,
        0xf2 => 3,
        _ => 0,
    };
    let map = match map {
        0x0f38 => 2,
        0x0f3a => 3,
        _ => 1,
    };
    Opcode { prefix, map, byte, is_wide: false, form, rounding: None, only_moves: false }
}

impl Opcode {
    pub const fn wide(self) -> Self {
        Self { is_wide: true, ..self }
    }

    const fn moving(self) -> Self {
        Self { only_moves: true, ..self }
    }

    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding: Some(rounding), ..self }
    }

    /// From the same arithmetic on singles.
    pub fn of_doubles(self) -> Self {
        Self { prefix: 1, byte: self.byte + u8::from(self == ROUND), ..self.wide() }
    }

    /// Whether it is known to work on each word alone.
    pub fn is_lanewise(self) -> bool {
        let arithmetic =
            [Function::Add, Function::Sub, Function::Mul, Function::Fma, Function::Sqrt, Function::Floor];
        let integers = [Relation::Below, Relation::Less].map(|relation| integer_comparison(relation).0);
        [DIVIDE, MIN, MAX, INTEGERS_TO_SINGLES, SINGLES_TO_INTEGERS, COMPARE_SINGLES, EQUAL, GREATER]
            .contains(&self)
            || integers.contains(&self)
            || arithmetic.into_iter().filter_map(float_arithmetic).any(|(opcode, _)| opcode == self)
    }

    pub fn has_immediate(self) -> bool {
        self.map == 3 || matches!(self.form, Shift(_)) || self.map == 1 && matches!(self.byte, 0xc2 | 0xc6)
    }
}

pub const LOAD: Opcode = opcode(0, 0x0f, 0x10, Unary); // vmovups
pub const STORE: Opcode = opcode(0, 0x0f, 0x11, Unary); // vmovups
pub const STORE_NON_TEMPORAL: Opcode = opcode(0, 0x0f, 0x2b, Unary); // vmovntps
pub const FROM_WORD: Opcode = opcode(0x66, 0x0f, 0x6e, Widening); // vmovd
pub const TO_WORD: Opcode = opcode(0x66, 0x0f, 0x7e, Narrowing); // vmovd
pub const LOAD_PAIR: Opcode = opcode(0xf3, 0x0f, 0x7e, Widening).wide(); // vmovq
pub const STORE_PAIR: Opcode = opcode(0x66, 0x0f, 0xd6, Narrowing).wide(); // vmovq
pub const STORE_MASKED: Opcode = opcode(0x66, 0x0f38, 0x8e, Binary); // vpmaskmovd, on AVX2
pub const INSERT_QUAD: Opcode = opcode(0x66, 0x0f3a, 0x38, Binary); // vinserti128
pub const GATHER: Opcode = opcode(0x66, 0x0f38, 0x90, Binary); // vpgatherdd
pub const BROADCAST: Opcode = opcode(0x66, 0x0f38, 0x58, Widening).moving(); // vpbroadcastd
pub const BROADCAST_WORD: Opcode = opcode(0x66, 0x0f38, 0x7c, Widening); // vpbroadcastd from a scalar, on AVX-512

pub const PERMUTE: Opcode = opcode(0x66, 0x0f38, 0x36, Binary).moving(); // vpermd
pub const PERMUTE_TWO: Opcode = opcode(0x66, 0x0f38, 0x76, Tied).moving(); // vpermi2d
pub const PERMUTE_TWO_IN_PLACE: Opcode = opcode(0x66, 0x0f38, 0x7e, Tied); // vpermt2d
pub const PERMUTE_PAIRS: Opcode = opcode(0x66, 0x0f3a, 0x00, Unary).wide(); // vpermq
pub const SHUFFLE_BYTES: Opcode = opcode(0x66, 0x0f38, 0x00, Binary); // vpshufb
pub const SHUFFLE: Opcode = opcode(0, 0x0f, 0xc6, Binary).moving(); // vshufps
pub const EVEN_LANES: u8 = 0b10_00_10_00;
pub const ODD_LANES: u8 = 0b11_01_11_01;
pub const INTERLEAVE_LOW: Opcode = opcode(0x66, 0x0f, 0x62, Binary).moving(); // vpunpckldq
pub const INTERLEAVE_HIGH: Opcode = opcode(0x66, 0x0f, 0x6a, Binary).moving(); // vpunpckhdq
pub const INTERLEAVE_LOW_PAIRS: Opcode = opcode(0x66, 0x0f, 0x6c, Binary).wide().moving(); // vpunpcklqdq
pub const INTERLEAVE_HIGH_PAIRS: Opcode = opcode(0x66, 0x0f, 0x6d, Binary).wide().moving(); // vpunpckhqdq
pub const PACK_HALF_WORDS: Opcode = opcode(0xf3, 0x0f38, 0x33, Narrowing); // vpmovdw
pub const WIDEN_HALF_WORDS: Opcode = opcode(0x66, 0x0f38, 0x33, Widening); // vpmovzxwd

pub const MULTIPLY_WIDE: Opcode = opcode(0x66, 0x0f, 0xf4, Commutative).wide(); // vpmuludq
pub const MULTIPLY_SIGNED_WIDE: Opcode = opcode(0x66, 0x0f38, 0x28, Commutative).wide(); // vpmuldq
pub const DOT_BYTES: Opcode = opcode(0x66, 0x0f38, 0x50, Tied); // vpdpbusd
pub const DOT_HALVES: Opcode = opcode(0x66, 0x0f, 0xf5, Commutative); // vpmaddwd
pub const SHIFT_HALVES_RIGHT: Opcode = opcode(0x66, 0x0f, 0x71, Shift(2)); // vpsrlw
pub const SHIFT_HALVES_SIGNED: Opcode = opcode(0x66, 0x0f, 0x71, Shift(4)); // vpsraw
pub const SHIFT_HALVES_LEFT: Opcode = opcode(0x66, 0x0f, 0x71, Shift(6)); // vpsllw

pub const FUSED: Opcode = opcode(0x66, 0x0f38, 0xb8, Fused); // vfmadd231ps
const ROUND: Opcode = opcode(0x66, 0x0f3a, 0x08, Unary); // vroundps
pub const DIVIDE: Opcode = opcode(0, 0x0f, 0x5e, Binary); // vdivps
/// Both give their second argument unless the first is strictly less, or greater.
pub const MIN: Opcode = opcode(0, 0x0f, 0x5d, Binary); // vminps
pub const MAX: Opcode = opcode(0, 0x0f, 0x5f, Binary); // vmaxps
pub const SCALE: Opcode = opcode(0x66, 0x0f38, 0x2c, Binary); // vscalefps
pub const INTEGERS_TO_SINGLES: Opcode = opcode(0, 0x0f, 0x5b, Unary); // vcvtdq2ps
pub const SINGLES_TO_INTEGERS: Opcode = opcode(0xf3, 0x0f, 0x5b, Unary); // vcvttps2dq
pub const HALVES_TO_SINGLES: Opcode = opcode(0x66, 0x0f38, 0x13, Widening); // vcvtph2ps
pub const SINGLES_TO_HALVES: Opcode = opcode(0x66, 0x0f3a, 0x1d, Narrowing); // vcvtps2ph

pub const COMPARE_SINGLES: Opcode = opcode(0, 0x0f, 0xc2, Binary); // vcmpps
pub const EQUAL: Opcode = opcode(0x66, 0x0f, 0x76, Commutative); // vpcmpeqd
pub const GREATER: Opcode = opcode(0x66, 0x0f, 0x66, Binary); // vpcmpgtd
pub const TEST_BITS: Opcode = opcode(0x66, 0x0f38, 0x27, Commutative); // vptestmd
pub const BLEND: Opcode = opcode(0x66, 0x0f38, 0x64, Binary); // vpblendmd
pub const BLEND_BY_SIGNS: Opcode = opcode(0x66, 0x0f3a, 0x4a, Binary); // vblendvps
pub const BLEND_BY_IMMEDIATE: Opcode = opcode(0x66, 0x0f3a, 0x02, Binary); // vpblendd
pub const SIGN_BITS: Opcode = opcode(0, 0x0f, 0x50, Widening); // vmovmskps
pub const TEST_SIGNS: Opcode = opcode(0x66, 0x0f38, 0x0e, Unary); // vtestps
pub const ONES: Opcode = opcode(0xf3, 0x0f38, 0x38, Widening); // vpmovm2d
pub const ONES_IN_PAIRS: Opcode = ONES.wide(); // vpmovm2q

pub const LOAD_MASK: Opcode = opcode(0, 0x0f, 0x90, Unary); // kmovw
pub const STORE_MASK: Opcode = opcode(0, 0x0f, 0x91, Unary); // kmovw
pub const MASK_FROM_WORD: Opcode = opcode(0, 0x0f, 0x92, Unary); // kmovw
pub const MASK_TO_WORD: Opcode = opcode(0, 0x0f, 0x93, Unary); // kmovw
pub const TEST_EITHER_MASK: Opcode = opcode(0, 0x0f, 0x98, Unary); // kortestw

pub fn integer(function: Integer) -> Opcode {
    match function {
        Integer::Add => opcode(0x66, 0x0f, 0xfe, Commutative),
        Integer::Sub => opcode(0x66, 0x0f, 0xfa, Binary),
        Integer::Mul => opcode(0x66, 0x0f38, 0x40, Commutative),
        Integer::And => opcode(0x66, 0x0f, 0xdb, Commutative),
        Integer::AndNot => opcode(0x66, 0x0f, 0xdf, Binary),
        Integer::Or => opcode(0x66, 0x0f, 0xeb, Commutative),
        Integer::Xor => opcode(0x66, 0x0f, 0xef, Commutative),
        Integer::ShiftLeft => opcode(0x66, 0x0f38, 0x47, Binary),
        Integer::ShiftRight => opcode(0x66, 0x0f38, 0x45, Binary),
        Integer::ShiftSigned => opcode(0x66, 0x0f38, 0x46, Binary),
    }
}

pub fn shift_by_immediate(function: Integer) -> Option<Opcode> {
    let extensions = [(Integer::ShiftRight, 2), (Integer::ShiftSigned, 4), (Integer::ShiftLeft, 6)];
    extensions
        .into_iter()
        .find(|it| it.0 == function)
        .map(|(_, extension)| opcode(0x66, 0x0f, 0x72, Shift(extension)))
}

/// On AVX-512's mask registers.
pub fn mask_logic(function: Integer) -> Opcode {
    let byte = match function {
        Integer::And => 0x41,
        Integer::AndNot => 0x42,
        Integer::Or => 0x45,
        Integer::Xor => 0x47,
        _ => unreachable!("masks have no {function:?}"),
    };
    opcode(0, 0x0f, byte, Binary)
}

pub fn integer_extreme(is_max: bool, is_signed: bool) -> Opcode {
    opcode(0x66, 0x0f38, 0x39 + 2 * u8::from(!is_signed) + 4 * u8::from(is_max), Commutative)
}

/// AVX-512's opcode and predicate.
pub fn integer_comparison(relation: Relation) -> (Opcode, u8) {
    use Relation::*;
    let predicate = match relation {
        Equal => 0,
        Below | Less => 1,
        NotAbove | NotGreater => 2,
        NotEqual => 4,
        NotBelow | NotLess => 5,
        Above | Greater => 6,
    };
    let is_signed = matches!(relation, Less | NotGreater | NotLess | Greater);
    (opcode(0x66, 0x0f3a, 0x1e + u8::from(is_signed), Binary), predicate)
}

pub fn float_predicate(Condition(outcomes): Condition) -> u8 {
    [0x0b, 0x01, 0x00, 0x02, 0x0e, 0x0c, 0x0d, 0x07, 0x03, 0x09, 0x08, 0x0a, 0x06, 0x04, 0x05, 0x0f]
        [usize::from(outcomes)]
}

pub fn rounding(rounding: Rounding) -> u8 {
    match rounding {
        Rounding::NearestEven => 0,
        Rounding::Down => 1,
        Rounding::Up => 2,
        Rounding::TowardZero => 3,
    }
}

/// The opcode and immediate for singles, if the function is one instruction.
pub fn float_arithmetic(function: Function) -> Option<(Opcode, u8)> {
    Some(match function {
        Function::Add => (opcode(0, 0x0f, 0x58, Commutative), 0),
        Function::Mul => (opcode(0, 0x0f, 0x59, Commutative), 0),
        Function::Sub => (opcode(0, 0x0f, 0x5c, Binary), 0),
        Function::Sqrt => (opcode(0, 0x0f, 0x51, Unary), 0),
        Function::Fma => (FUSED, 0),
        Function::RoundEven => (ROUND, rounding(Rounding::NearestEven)),
        Function::Floor => (ROUND, rounding(Rounding::Down)),
        Function::Ceil => (ROUND, rounding(Rounding::Up)),
        Function::Trunc => (ROUND, rounding(Rounding::TowardZero)),
        _ => return None,
    })
}
