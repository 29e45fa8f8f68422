//! Emits the instructions that give a vector or a mask.

use super::allocator::{SPARE_MASK, SPARE_VECTOR};
use super::assembler::Operand::Register;
use super::assembler::Operands;
use super::emit::Emitter;
use super::opcodes::{self, Form, Opcode};
use crate::native::instruction::{Instruction, Kind, Node, Type};
use lazyhip_isa::ops::Condition;

/// From `vfmadd231` to `vfmadd213`, which replaces a factor.
const TO_FUSED_FACTOR: u8 = 0x10;

impl Emitter<'_> {
    pub fn vector(&mut self, node: Node, Instruction { kind, arguments: [a, b, c, _] }: Instruction) {
        let has_avx512 = self.at.graph.has_avx512();
        match kind {
            Kind::Integer(function, Type::Mask) if has_avx512 => {
                let (first, second, to) = (self.at.register(a), self.at.register(b), self.at.result(node));
                self.at.code.vex(
                    opcodes::mask_logic(function),
                    Operands { bytes: Some(32), ..Operands::new(to, first, Register(second)) },
                );
            }
            Kind::Integer(function, _) => {
                match opcodes::shift_by_immediate(function).zip(self.at.graph.uniform_constant(b)) {
                    Some((opcode, by)) => self.simd(node, opcode, by as u8, [a, b, c]),
                    None => self.simd(node, opcodes::integer(function), 0, [a, b, c]),
                }
            }
            Kind::Simd(opcode, immediate) | Kind::Compare(opcode, immediate) => {
                self.simd(node, opcode, immediate, [a, b, c])
            }
            Kind::Select => self.select(node, a, b, c),
            Kind::Canonical { is_double } => self.canonical(node, a, is_double),
            Kind::Ones if has_avx512 => self.simd(node, opcodes::ONES, 0, [a, b, c]),
            Kind::Ones => _ = self.at.replacing(node, a),
            Kind::Unpack => {
                let (from, to) = (self.at.register(a), self.at.result(node));
                self.at.code.vex(opcodes::MASK_FROM_WORD, Operands::new(to, 0, Register(from)));
            }
            Kind::Splat if has_avx512 => self.simd(node, opcodes::BROADCAST_WORD, 0, [a, b, c]),
            Kind::Splat => {
                let (from, to) = (self.at.register(a), self.at.result(node));
                self.at.code.simd(
                    opcodes::FROM_WORD,
                    Operands { bytes: Some(16), ..Operands::new(to, 0, Register(from)) },
                );
                self.at.code.simd(opcodes::BROADCAST, Operands::new(to, 0, Register(to)));
            }
            _ => unreachable!("{kind:?} gives no vector"),
        }
    }

    fn simd(&mut self, node: Node, mut opcode: Opcode, immediate: u8, [mut a, mut b, mut c]: [Node; 3]) {
        let at = &mut self.at;
        let is_held = |node| at.register_of(node).is_some();
        if opcode.form == Form::Commutative && !is_held(a) {
            (a, b) = (b, a);
        } else if opcode == opcodes::PERMUTE_TWO && is_held(b) && at.dies(b) && !at.dies(a) {
            (opcode, a, b) = (opcodes::PERMUTE_TWO_IN_PLACE, b, a);
        } else if opcode.form == Form::Fused {
            let is_spent = |node| is_held(node) && at.dies(node);
            if !is_spent(b) && (is_spent(c) || !is_held(b)) {
                (b, c) = (c, b);
            }
            if !is_spent(a) && is_spent(b) {
                (opcode.byte, a, b, c) = (opcode.byte - TO_FUSED_FACTOR, b, c, a);
            }
        }
        let operands = match opcode.form {
            Form::Unary => {
                let from = at.operand(a);
                Operands::new(at.result(node), 0, from)
            }
            Form::Widening | Form::Narrowing | Form::Shift(_) => {
                let (from, to) = (at.register(a), at.result(node));
                match opcode.form {
                    Form::Narrowing => Operands::new(from, 0, Register(to)),
                    Form::Shift(extension) => Operands::new(extension, to, Register(from)),
                    _ => Operands::new(to, 0, Register(from)),
                }
            }
            Form::Binary | Form::Commutative => {
                let (first, second) = (at.register(a), at.operand(b));
                Operands::new(at.result(node), first, second)
            }
            Form::Tied | Form::Fused => {
                let second = at.register(b);
                let third = if opcode.rounding.is_some() { Register(at.register(c)) } else { at.operand(c) };
                Operands::new(at.replacing(node, a), second, third)
            }
        };
        at.code.simd(opcode, Operands { immediate, ..operands });
    }

    fn select(&mut self, node: Node, mask: Node, if_set: Node, if_clear: Node) {
        let at = &mut self.at;
        let (opcode, mask, immediate) = match at.graph.uniform_constant(mask) {
            _ if at.graph.has_avx512() => (opcodes::BLEND, at.register(mask), 0),
            Some(bits) => (opcodes::BLEND_BY_IMMEDIATE, 0, bits as u8),
            None => (opcodes::BLEND_BY_SIGNS, 0, at.register(mask) << 4),
        };
        let (first, second) = (at.register(if_clear), at.operand(if_set));
        let to = at.result(node);
        at.code.simd(opcode, Operands { mask, immediate, ..Operands::new(to, first, second) });
    }

    fn canonical(&mut self, node: Node, floats: Node, is_double: bool) {
        let (has_avx512, at) = (self.at.graph.has_avx512(), &mut self.at);
        let nan = at.code.constant(std::array::from_fn(|lane| {
            if is_double { [0, 0x7ff8_0000][lane % 2] } else { 0x7fc0_0000 }
        }));
        let (from, to) = (at.register(floats), at.result(node));
        let (compare, blend) = if is_double {
            (opcodes::COMPARE_SINGLES.of_doubles(), opcodes::BLEND.wide())
        } else {
            (opcodes::COMPARE_SINGLES, opcodes::BLEND)
        };
        let (immediate, spare) = (
            opcodes::float_predicate(Condition::UNORDERED),
            if has_avx512 { SPARE_MASK } else { SPARE_VECTOR },
        );
        at.code.simd(compare, Operands { immediate, ..Operands::new(spare, from, Register(from)) });
        if has_avx512 {
            at.code.simd(blend, Operands { mask: spare, ..Operands::new(to, from, nan) });
        } else {
            at.code.simd(
                opcodes::BLEND_BY_SIGNS,
                Operands { immediate: spare << 4, ..Operands::new(to, from, nan) },
            );
        }
    }
}
