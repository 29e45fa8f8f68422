//! Emits the instructions that give a scalar.

use super::assembler::Operand::{At, Indexed, Register};
use super::assembler::{COMPARE_WITH_CONSTANT, Operands, RAX};
use super::emit::Emitter;
use super::opcodes::{self, Form, opcode};
use crate::native::instruction::{Instruction, Integer, Kind, Node, Type, Unary};

impl Emitter<'_> {
    /// A constant that an instruction of this size can hold.
    fn immediate(&self, ty: Type, node: Node) -> Option<i32> {
        let Kind::Number(bits) = self.at.graph[node].kind else { return None };
        if ty == Type::Long { i32::try_from(bits as i64).ok() } else { Some(bits as i32) }
    }

    /// Sets the flags.
    pub fn compare(&mut self, ty: Type, a: Node, b: Node) {
        let is_wide = ty == Type::Long;
        let first = self.at.register(a);
        match self.immediate(ty, b) {
            Some(0) => self.at.code.legacy(is_wide, &[0x85], first, Register(first)),
            Some(immediate) => {
                self.at.code.with_immediate(is_wide, COMPARE_WITH_CONSTANT, Register(first), immediate)
            }
            None => {
                let second = self.at.register(b);
                self.at.code.legacy(is_wide, &[0x3b], first, Register(second));
            }
        }
    }

    pub fn scalar(&mut self, node: Node, Instruction { kind, arguments: [a, b, c, d] }: Instruction) {
        match kind {
            Kind::Integer(function, ty) => self.scalar_integer(node, function, ty, a, b),
            Kind::Unary(function, ty) => {
                let (from, to) = (Register(self.at.register(a)), self.at.result(node));
                let byte = match function {
                    Unary::LowWord => return self.at.code.copy(false, to, from),
                    Unary::SignExtend => return self.at.code.legacy(true, &[0x63], to, from),
                    Unary::CountOnes => 0xb8,
                    Unary::TrailingZeros => 0xbc,
                    Unary::LeadingZeros => 0xbd,
                };
                self.at.code.bytes(&[0xf3]);
                self.at.code.legacy(ty == Type::Long, &[0x0f, byte], to, from);
            }
            Kind::Test(relation, ty) => {
                self.compare(ty, a, b);
                let to = self.at.result(node);
                self.at.code.legacy(false, &[0x0f, 0x90 | relation as u8], 0, Register(RAX));
                self.at.code.legacy(false, &[0x0f, 0xb6], to, Register(RAX));
            }
            Kind::Choose(relation, ty) => {
                self.compare(ty, a, b);
                let (if_so, to) = (self.at.register(c), self.at.replacing(node, d));
                self.at.code.legacy(true, &[0x0f, 0x40 | relation as u8], to, Register(if_so));
            }
            Kind::Bits => {
                let (from, to) = (Register(self.at.register(a)), self.at.result(node));
                if self.at.graph.has_avx512() {
                    self.at.code.vex(opcodes::MASK_TO_WORD, Operands::new(to, 0, from));
                } else {
                    self.at.code.simd(opcodes::SIGN_BITS, Operands::new(to, 0, from));
                }
            }
            Kind::First => {
                let (from, to) = (self.at.register(a), self.at.result(node));
                self.at.code.simd(
                    opcodes::TO_WORD,
                    Operands { bytes: Some(16), ..Operands::new(from, 0, Register(to)) },
                );
            }
            _ => unreachable!("{kind:?} gives no scalar"),
        }
    }

    fn scalar_integer(&mut self, node: Node, function: Integer, ty: Type, a: Node, b: Node) {
        use Integer::*;
        let (is_wide, immediate) = (ty == Type::Long, self.immediate(ty, b));
        let sized = |prefix, byte| {
            Some(opcode(prefix, 0x0f38, byte, Form::Binary)).map(|it| if is_wide { it.wide() } else { it })
        };
        // The extension of the opcode that takes a constant, and the opcode under VEX.
        let (extension, with_three) = match function {
            Add => (0, None),
            Or => (1, None),
            And => (4, None),
            Sub => (5, None),
            Xor => (6, None),
            Mul => (0, None),
            AndNot => (0, sized(0, 0xf2)),
            ShiftLeft => (4, sized(0x66, 0xf7)),
            ShiftRight => (5, sized(0xf2, 0xf7)),
            ShiftSigned => (7, sized(0xf3, 0xf7)),
        };
        match (function, immediate, with_three) {
            (ShiftLeft | ShiftRight | ShiftSigned, Some(by), _) => {
                let to = self.at.replacing(node, a);
                self.at.code.legacy(is_wide, &[0xc1], extension, Register(to));
                self.at.code.bytes(&[by as u8]);
            }
            (_, _, Some(opcode)) => {
                let (first, second, to) = (self.at.register(a), self.at.register(b), self.at.result(node));
                let (vvvv, rm) = if function == AndNot { (first, second) } else { (second, first) };
                self.at.code.vex(opcode, Operands::new(to, vvvv, Register(rm)));
            }
            (Add, ..) => {
                let base = self.at.register(a);
                let sum = immediate.map_or_else(
                    || Indexed { base, index: self.at.register(b), scale: 0, displacement: 0 },
                    |it| At(base, it),
                );
                let to = self.at.result(node);
                self.at.code.legacy(is_wide, &[0x8d], to, sum);
            }
            (Mul, Some(factor), _) => {
                let (from, to) = (self.at.register(a), self.at.result(node));
                self.at.code.legacy(is_wide, &[0x69], to, Register(from));
                self.at.code.bytes(&factor.to_le_bytes());
            }
            (_, Some(immediate), _) => {
                let to = self.at.replacing(node, a);
                self.at.code.with_immediate(is_wide, extension, Register(to), immediate);
            }
            _ => {
                let (a, b) = if function != Sub && !self.at.dies(a) { (b, a) } else { (a, b) };
                let (second, to) = (self.at.register(b), self.at.replacing(node, a));
                let opcode: &[u8] = if function == Mul { &[0x0f, 0xaf] } else { &[extension << 3 | 3] };
                self.at.code.legacy(is_wide, opcode, to, Register(second));
            }
        }
    }
}
