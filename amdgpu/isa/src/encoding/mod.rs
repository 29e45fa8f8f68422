//! How instructions are encoded: a decoder and a disassembler.
//!
//! Each generation has a module that maps its opcodes to mnemonics and meanings, and knows where its fields lie.
//! [`decode`] gives an [`Instruction`] that is alike for all generations, and `Display` prints it in LLVM's syntax.
//! Field names follow AMD's RDNA 2 manual.

mod counters;
mod formats;
mod gfx10_3;
mod gfx11;
mod gfx12;
mod gfx9;
pub(crate) mod matrix;
mod name;
mod print;
mod print_operand;
mod row;
mod words;

pub use counters::{Counted, Queue};
pub use name::Name;

use std::fmt;

use crate::meaning::Kind;
use crate::meaning::effect::{HardwareRegister, MemoryEffect, ScalarEffect, VectorEffect};
use crate::{Generation, Isa};
use words::{Word, Words};

/// What a generation's module provides.
struct Codec {
    decode: fn(Word, &mut Words) -> Option<Instruction>,
    hardware_register: fn(u16) -> Option<HardwareRegister>,
    hardware_register_text: fn(u16) -> String,
    control_text: fn(&str, u16) -> Option<String>,
}

impl Codec {
    fn of(isa: Isa) -> Self {
        match isa.generation {
            Generation::Gfx10_3 => gfx10_3::CODEC,
            Generation::Gfx11 => gfx11::CODEC,
            Generation::Gfx12 => gfx12::CODEC,
            generation => gfx9::codec(generation),
        }
    }
}

/// Decodes the instruction at the start of `bytes`. Any bytes are safe to decode.
pub fn decode(isa: Isa, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    let mut words = Words::new(isa, bytes);
    let first = words.take();
    let instruction = (Codec::of(isa).decode)(first, &mut words);
    if words.ran_out { Err(DecodeError::Truncated) } else { instruction.ok_or(DecodeError::Unknown(first.0)) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    /// The bytes end before the instruction does.
    Truncated,
    /// No instruction starts with this word.
    Unknown(u32),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => f.write_str("no code at this address"),
            Self::Unknown(word) => write!(f, "unknown instruction {word:#010x}"),
        }
    }
}

impl std::error::Error for DecodeError {}

/// The operand codes of an [`Instruction`] that have a fixed meaning. They are numbered as gfx10.3 numbers them.
pub(crate) mod code {
    pub const VCC: u16 = 106;
    pub const M0: u16 = 124;
    pub const NULL: u16 = 125;
    pub const EXEC: u16 = 126;
    pub const SHARED_BASE: u16 = 235;
    pub const SHARED_LIMIT: u16 = 236;
    pub const PRIVATE_BASE: u16 = 237;
    pub const PRIVATE_LIMIT: u16 = 238;
    pub const VCCZ: u16 = 251;
    pub const EXECZ: u16 = 252;
    pub const SCC: u16 = 253;
    pub const LITERAL: u16 = 255;
    pub const FIRST_VECTOR: u16 = 256;
    /// CDNA's `a0`. Its encodings choose between the two kinds of register with a separate bit.
    pub const FIRST_ACCUMULATOR: u16 = 512;
}

/// The SDWA selector that follows those for four bytes and two halves.
pub(crate) const WHOLE_WORD: u8 = 6;

/// Bit `index` of a modifier, which is the one for that source.
pub(crate) fn bit(bits: u8, index: usize) -> bool {
    bits >> index & 1 == 1
}

impl Kind {
    /// The bits of the inline constant with this operand code, if it is one.
    pub fn inline_constant(self, code: u16) -> Option<u64> {
        const HALVES: [u16; 9] = [0x3800, 0xb800, 0x3c00, 0xbc00, 0x4000, 0xc000, 0x4400, 0xc400, 0x3118];
        const VALUES: [f64; 9] =
            [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];
        let wide = self.words() == 2 && self != Self::F32Pair;
        let bits = match usize::from(code) {
            code @ 128..=192 => code as u64 - 128,
            code @ 193..=208 => 192u64.wrapping_sub(code as u64),
            code @ 240..=248 if self == Self::F16 => HALVES[code - 240].into(),
            code @ 240..=248 if wide => VALUES[code - 240].to_bits(),
            code @ 240..=248 => (VALUES[code - 240] as f32).to_bits().into(),
            _ => return None,
        };
        Some(if wide { bits } else { bits & 0xffff_ffff })
    }
}

/// A decoded instruction. `Display` gives its assembly text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub(crate) isa: Isa,
    pub(crate) name: Name,
    /// The destination's type, then those of the sources.
    pub(crate) kinds: [Kind; 4],
    pub(crate) form: Form,
    pub(crate) literal: u32,
    words: u8,
}

impl Instruction {
    /// The mnemonic, without a suffix for the encoding.
    pub fn name(&self) -> Name {
        self.name
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        4 * u64::from(self.words)
    }

    /// The two instructions of a dual issue, as if each stood alone.
    pub(crate) fn issues(&self, first: Vector, second: SecondIssue) -> [Self; 2] {
        let SecondIssue { name, kinds, fields } = second;
        [
            Self { form: Form::Vector(first), ..*self },
            Self { name, kinds, form: Form::Vector(fields), ..*self },
        ]
    }

    /// The hardware register that has this number in the instruction's generation.
    pub(crate) fn hardware_register(&self, id: u16) -> Option<HardwareRegister> {
        (Codec::of(self.isa).hardware_register)(id)
    }
}

/// The fields of an instruction. Registers and sources are operand codes throughout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// SOP1, SOP2 and SOPC.
    Scalar {
        effect: ScalarEffect,
        sdst: u16,
        ssrc: [u16; 2],
    },
    /// SOPK, and SOPP, which has no `sdst`.
    Immediate {
        effect: ScalarEffect,
        sdst: Option<u16>,
        simm16: u16,
    },
    Vector(Vector),
    Matrix(matrix::Fields),
    /// A scalar float instruction. It does once, on scalars, what the vector instruction does in each lane.
    Uniform(Vector),
    /// VOPD: two vector instructions that both read their sources before either writes.
    Dual(Vector, SecondIssue),
    Memory(Memory),
    /// Images, typed buffers, exports and interpolation: only the name and length are known.
    Graphics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SecondIssue {
    pub name: Name,
    pub kinds: [Kind; 4],
    pub fields: Vector,
}

/// VOP1, VOP2, VOPC, VOP3 and VOP3P, with the operands that the short encodings imply filled in.
/// Bit `n` of a modifier is for source `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Vector {
    pub effect: VectorEffect,
    pub encoding: Encoding,
    pub dpp: Option<Dpp>,
    /// Whether the opcode has other encodings, so that its mnemonic takes `_e32` or `_e64`.
    pub has_suffix: bool,
    pub dst: u16,
    /// Where a carry goes.
    pub sdst: u16,
    pub src: [u16; 3],
    pub abs: u8,
    pub neg: u8,
    /// Bit 3 is for the destination.
    pub op_sel: u8,
    pub clamp: bool,
    pub omod: u8,
    /// Whether a 16-bit result in the low half makes the high half zero, as most do on gfx9.
    pub clears_high_half: bool,
    /// Whether a comparison's result goes to `EXEC` as well as to `dst`, as on gfx9.
    pub also_sets_exec: bool,
}

impl Vector {
    /// The truth table of [`VectorEffect::BitTable`], which takes the place of the float modifiers.
    pub fn bit_table(&self) -> u8 {
        self.omod << 6 | self.abs << 3 | self.neg
    }

    /// Whether this operand, where 0 is the destination, is one half of a register.
    fn names_half(&self, kinds: &[Kind; 4], operand: usize) -> bool {
        let is_pair = matches!(self.encoding, Encoding::Packed { .. })
            || matches!(self.effect, VectorEffect::Dot(_) | VectorEffect::AccumulatePacked);
        kinds[operand].is_half() && !is_pair
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Short,
    Long,
    /// `neg` is then for the low halves and `abs` holds `neg_hi`, except in the mixed-precision opcodes.
    Packed {
        op_sel_hi: u8,
    },
    /// A selector is a byte (0 to 3), a half (4, 5) or [`WHOLE_WORD`].
    Sdwa {
        dst_sel: u8,
        dst_unused: u8,
        src_sel: [u8; 2],
        sext: u8,
    },
}

/// How the first source is taken from other lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dpp {
    Rows { control: u16, row_mask: u8, bank_mask: u8, bound_ctrl: bool, fetch_inactive: bool },
    Eights { selectors: u32, fetch_inactive: bool },
}

/// SMEM, DS, FLAT and MUBUF. `kinds` describes `dst` and `data`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Memory {
    pub effect: MemoryEffect,
    pub space: Space,
    pub dst: u16,
    pub addr: u16,
    pub data: [u16; 2],
    pub offset: i32,
    pub glc: bool,
    pub slc: bool,
    /// On CDNA, `scc`. From gfx942 on, the three are `sc0`, `nt` and `sc1`.
    pub dlc: bool,
    /// gfx12 has this in place of those three bits. `glc` is then set where it would have been before.
    pub policy: Option<CachePolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CachePolicy {
    /// How long to keep the data cached. In an atomic, bit 0 asks for the old value.
    pub hint: u8,
    /// Who must see the access: the compute unit, the shader engine, the device or the system.
    pub scope: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// `addr` is the scalar base: a pointer, or a buffer resource.
    Scalar {
        soffset: u16,
        buffer: bool,
        /// Whether the encoding has an immediate offset, which gfx9's text shows even if it is zero.
        has_offset: bool,
    },
    Shared {
        gds: bool,
    },
    Flat,
    Global {
        saddr: u16,
    },
    /// The address is the sum of `saddr`, which may be `null`, and of `addr` if there is one.
    Scratch {
        saddr: u16,
        has_vaddr: bool,
    },
    Buffer {
        srsrc: u16,
        soffset: u16,
        offen: bool,
        idxen: bool,
        lds: bool,
        tfe: bool,
    },
}
