//! Encodes x86-64 instructions.

use super::opcodes::{self, Opcode};
use crate::native::Map;
use crate::native::executable::Image;
use crate::native::graph::Constant;
use crate::native::instruction::Relation;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;

/// For [`Assembler::with_immediate`].
pub const SUBTRACT_CONSTANT: u8 = 5;
pub const COMPARE_WITH_CONSTANT: u8 = 7;

/// They lie in this order. The usual path is all in one piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Constants,
    Path,
    Exits,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    /// A base and a displacement.
    At(u8, i32),
    /// Likewise, plus an index times two to a power. A gather's index is a vector.
    Indexed {
        base: u8,
        index: u8,
        scale: u8,
        displacement: i32,
    },
    Constant(Label),
}

/// The operands of a VEX or EVEX instruction, by the fields that hold them.
#[derive(Clone, Copy)]
pub struct Operands {
    pub reg: u8,
    /// Zero if there is none.
    pub vvvv: u8,
    pub rm: Operand,
    pub immediate: u8,
    /// AVX-512's mask register, or zero.
    pub mask: u8,
    /// The size of the vectors, if it is not that of a chunk.
    pub bytes: Option<u8>,
    /// Whether an operand in memory is narrower than those vectors.
    pub is_partial: bool,
}

impl Operands {
    pub fn new(reg: u8, vvvv: u8, rm: Operand) -> Self {
        Self { reg, vvvv, rm, immediate: 0, mask: 0, bytes: None, is_partial: false }
    }
}

/// A place where a label's distance from the end of an instruction goes.
struct Reference {
    section: Section,
    at: usize,
    end: usize,
    label: Label,
}

pub struct Assembler {
    sections: [Vec<u8>; 3],
    pub section: Section,
    labels: Vec<(Section, usize)>,
    references: Vec<Reference>,
    constants: Map<Constant, Label>,
    /// 64 under EVEX, and 32 under VEX.
    pub vector_bytes: u8,
}

impl Assembler {
    pub fn new(vector_bytes: u8) -> Self {
        let (sections, labels, references, constants) = Default::default();
        Self { sections, section: Section::Path, labels, references, constants, vector_bytes }
    }

    fn code(&mut self) -> &mut Vec<u8> {
        &mut self.sections[self.section as usize]
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.code().extend_from_slice(bytes);
    }

    pub fn label(&mut self) -> Label {
        self.labels.push((self.section, 0));
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = (self.section, self.code().len());
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    pub fn constant(&mut self, lanes: Constant) -> Operand {
        let (pool, labels) = (&mut self.sections[Section::Constants as usize], &mut self.labels);
        let count = usize::from(self.vector_bytes / 4);
        Operand::Constant(*self.constants.entry(lanes).or_insert_with(|| {
            labels.push((Section::Constants, pool.len()));
            pool.extend(lanes[..count].iter().flat_map(|lane| lane.to_le_bytes()));
            Label(labels.len() - 1)
        }))
    }

    /// `trailing` bytes of the instruction follow it.
    fn refer(&mut self, label: Label, trailing: usize) {
        let at = self.code().len();
        self.references.push(Reference { section: self.section, at, end: at + 4 + trailing, label });
        self.bytes(&[0; 4]);
    }

    pub fn finish(self) -> Image {
        let entry = self.sections[0].len();
        let (starts, mut bytes) = ([0, entry, entry + self.sections[1].len()], self.sections.concat());
        for Reference { section, at, end, label } in self.references {
            let ((target_section, target), start) = (self.labels[label.0], starts[section as usize]);
            let distance = (starts[target_section as usize] + target).wrapping_sub(start + end) as u32;
            bytes[start + at..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        Image { bytes, entry }
    }

    /// The ModRM byte and what follows it. A displacement of one byte counts in `unit`s, and is not used without one.
    fn address(&mut self, reg: u8, rm: Operand, unit: Option<i32>, trailing: usize) {
        let reg = (reg & 7) << 3;
        let (base, index, displacement) = match rm {
            Operand::Register(number) => return self.bytes(&[0xc0 | reg | number & 7]),
            Operand::Constant(label) => {
                self.bytes(&[reg | 5]);
                return self.refer(label, trailing);
            }
            Operand::At(base, displacement) => (base & 7, (base & 7 == 4).then_some(4 << 3), displacement),
            Operand::Indexed { base, index, scale, displacement } => {
                (base & 7, Some(scale << 6 | (index & 7) << 3), displacement)
            }
        };
        let short = unit
            .filter(|unit| displacement % unit == 0)
            .and_then(|unit| i8::try_from(displacement / unit).ok());
        let mode = if short.is_some() { 0x40 } else { 0x80 };
        match index {
            Some(index) => self.bytes(&[mode | reg | 4, index | base]),
            None => self.bytes(&[mode | reg | base]),
        }
        match short {
            Some(short) => self.bytes(&[short as u8]),
            None => self.bytes(&displacement.to_le_bytes()),
        }
    }

    /// An instruction with a REX prefix. Any other prefix has to be there already.
    pub fn legacy(&mut self, is_wide: bool, opcode: &[u8], reg: u8, rm: Operand) {
        self.bytes(&[0x40 | u8::from(is_wide) << 3 | extensions(reg, rm)]);
        self.bytes(opcode);
        self.address(reg, rm, Some(1), 0);
    }

    /// One of the arithmetic instructions that take a constant, by the extension of their opcode.
    pub fn with_immediate(&mut self, is_wide: bool, extension: u8, rm: Operand, immediate: i32) {
        let is_short = i8::try_from(immediate).is_ok();
        self.legacy(is_wide, &[if is_short { 0x83 } else { 0x81 }], extension, rm);
        self.bytes(&immediate.to_le_bytes()[..if is_short { 1 } else { 4 }]);
    }

    /// It leaves the flags alone.
    pub fn set(&mut self, register: u8, bits: u64) {
        let is_wide = bits >> 32 != 0;
        self.bytes(&[0x40 | u8::from(is_wide) << 3 | register >> 3, 0xb8 | register & 7]);
        self.bytes(&bits.to_le_bytes()[..if is_wide { 8 } else { 4 }]);
    }

    pub fn copy(&mut self, is_wide: bool, to: u8, from: Operand) {
        self.legacy(is_wide, &[0x8b], to, from);
    }

    pub fn store_word(&mut self, to: Operand, word: u32) {
        self.legacy(false, &[0xc7], 0, to);
        self.bytes(&word.to_le_bytes());
    }

    pub fn jump_if(&mut self, relation: Relation, label: Label) {
        self.bytes(&[0x0f, 0x80 | relation as u8]);
        self.refer(label, 0);
    }

    pub fn jump_through(&mut self, target: Operand) {
        self.legacy(false, &[0xff], 4, target);
    }

    pub fn call_through(&mut self, target: Operand) {
        self.legacy(false, &[0xff], 2, target);
    }

    pub fn ret(&mut self) {
        self.bytes(&[0xc3]);
    }

    /// A vector instruction, in the encoding of the level.
    pub fn simd(&mut self, opcode: Opcode, operands: Operands) {
        if self.vector_bytes == 64 {
            return self.evex(opcode, operands);
        }
        // Where a doubled width has an opcode of its own, VEX wants the bit that says so clear.
        let is_wide =
            opcode.is_wide && (opcode.form == opcodes::Form::Fused || opcode == opcodes::PERMUTE_PAIRS);
        self.vex(Opcode { is_wide, ..opcode }, Operands { bytes: operands.bytes.or(Some(32)), ..operands });
    }

    /// Instructions on masks and scalars have this encoding at both levels.
    pub fn vex(&mut self, opcode: Opcode, Operands { reg, vvvv, rm, immediate, bytes, .. }: Operands) {
        let last = u8::from(opcode.is_wide) << 7
            | (!vvvv & 15) << 3
            | u8::from(bytes == Some(32)) << 2
            | opcode.prefix;
        self.bytes(&[0xc4, !extensions(reg, rm) << 5 | opcode.map, last, opcode.byte]);
        self.address(reg, rm, Some(1), opcode.has_immediate().into());
        self.bytes(&[immediate][..opcode.has_immediate().into()]);
    }

    fn evex(
        &mut self,
        opcode: Opcode,
        Operands { reg, vvvv, rm, immediate, mask, bytes, is_partial }: Operands,
    ) {
        let bytes = bytes.unwrap_or(64);
        let (high_rm, high_vvvv) = match rm {
            Operand::Register(number) => (number >> 4 << 1, vvvv >> 4),
            Operand::Indexed { index, .. } => (0, (vvvv | index) >> 4),
            _ => (0, vvvv >> 4),
        };
        let length = opcode.rounding.map_or((bytes / 32) << 5, |way| opcodes::rounding(way) << 5 | 0x10);
        self.bytes(&[
            0x62,
            !(extensions(reg, rm) | high_rm) << 5 | (!reg & 16) | opcode.map,
            u8::from(opcode.is_wide) << 7 | (!vvvv & 15) << 3 | 4 | opcode.prefix,
            length | (high_vvvv ^ 1) << 3 | mask,
            opcode.byte,
        ]);
        self.address(reg, rm, (!is_partial).then_some(bytes.into()), opcode.has_immediate().into());
        self.bytes(&[immediate][..opcode.has_immediate().into()]);
    }
}

/// The fourth bits of the register, the index and the base, as the R, X and B of a prefix.
fn extensions(reg: u8, rm: Operand) -> u8 {
    let (index, base) = match rm {
        Operand::Register(base) | Operand::At(base, _) => (0, base),
        Operand::Indexed { base, index, .. } => (index, base),
        Operand::Constant(_) => (0, 0),
    };
    (reg >> 3 & 1) << 2 | (index >> 3 & 1) << 1 | base >> 3 & 1
}
