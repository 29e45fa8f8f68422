//! Lifts arithmetic. Integer functions that PTX lacks are expanded here, and float ones in a later stage.

use super::Lifter;
use crate::ir::{Id, Op};
use lazyhip_isa::ops::Function::{self, *};
use lazyhip_isa::ops::Type::{self, *};
use lazyhip_isa::ops::{Condition, FloatMode, Register, Value};

impl Lifter {
    pub(super) fn lift_compute(
        &mut self,
        function: Function,
        ty: Type,
        dst: Register,
        sources: [Value; 3],
        mode: FloatMode,
    ) {
        let (_, widths) = function.signature(ty);
        let sources: Vec<_> = sources.into_iter().zip(widths).filter(|&(_, words)| words > 0).collect();
        if matches!(function, Move | Not | And | Or | Xor) {
            // Word by word, for the two halves of a pair may have nothing to do with each other.
            let word = |index| {
                let args: Vec<_> = sources.iter().map(|(value, _)| self.read(value.word(index), 1)).collect();
                self.integer(function, U32, &args)
            };
            let words: Vec<_> = (0..ty.words()).map(word).collect();
            return (0..).zip(words).for_each(|(index, word)| self.write(dst.plus(index), word));
        }
        let args: Vec<_> = sources.into_iter().map(|(value, words)| self.read(value, words)).collect();
        let value = if ty.is_float() || matches!(function, Convert(_)) {
            self.op(Op::Compute(function, ty, mode), &args)
        } else {
            self.integer(function, ty, &args)
        };
        self.write(dst, value);
    }

    fn integer(&mut self, function: Function, ty: Type, args: &[Id]) -> Id {
        let signed = ty.is_signed();
        let op = match (function, args) {
            (Move, _) => Op::Copy,
            (Not, _) => Op::Not,
            (And, _) => Op::And,
            (Or, _) => Op::Or,
            (Xor, _) => Op::Xor,
            (Add, _) => Op::Add,
            (Sub, _) => Op::Sub,
            (Mul, _) => Op::Mul,
            (ShiftLeft | ShiftRight, &[value, by]) => {
                let by = self.with(Op::And, by, u64::from(32 * ty.words() - 1));
                let shift = if function == ShiftLeft { Op::ShiftLeft } else { Op::ShiftRight { signed } };
                return self.op(shift, &[value, by]);
            }
            (Extract, &[value, from, bits]) => {
                let [from, bits] = [from, bits].map(|number| self.with(Op::And, number, 31));
                return match (self.graph.constant(from), self.graph.constant(bits)) {
                    (Some(from), Some(bits)) => self.field(ty, value, from as u32, bits as u32),
                    _ => self.variable_field(signed, value, from, bits),
                };
            }
            (Blend, &[mask, if_set, if_clear]) => {
                let clear = self.not(mask);
                let parts = [self.and(mask, if_set), self.and(clear, if_clear)];
                return self.op(Op::Or, &parts);
            }
            (PermuteBytes, &[high, low, selectors]) => return self.permute_bytes(high, low, selectors),
            (Mul24, &[a, b]) => {
                let factors = [a, b].map(|factor| self.field(ty, factor, 0, 24));
                return self.op(Op::Mul, &factors);
            }
            (AddSaturating, &[a, b]) if !signed => {
                let room = self.not(a);
                let addend = self.compute(Min, U32, &[b, room]);
                return self.op(Op::Add, &[a, addend]);
            }
            (SubSaturating, &[a, b]) if !signed => return self.saturating_sub(a, b),
            _ => Op::Compute(function, ty, FloatMode::default()),
        };
        self.op(op, args)
    }

    /// Extracts a bit field by shifts, because `bfe` is safe only with a constant position and length. Given
    /// a warp-uniform source, ptxas 13.0 can take the result to be uniform too, and give every thread the
    /// first one's.
    fn variable_field(&mut self, signed: bool, value: Id, from: Id, bits: Id) -> Id {
        let one = self.word(1);
        let (moved, span) =
            (self.op(Op::ShiftRight { signed }, &[value, from]), self.op(Op::ShiftLeft, &[one, bits]));
        let mask = self.op(Op::Sub, &[span, one]);
        let field = self.and(moved, mask);
        if !signed {
            return field;
        }
        let sign = self.with(Op::ShiftRight { signed: false }, span, 1);
        let flipped = self.op(Op::Xor, &[field, sign]);
        self.op(Op::Sub, &[flipped, sign])
    }

    /// Recodes the selectors for `prmt`, which has nibbles for them and no way to ask for a constant. Its
    /// own way to repeat a sign is not used: ptxas 12.9 and 13.0 lose the source of such a byte.
    fn permute_bytes(&mut self, high: Id, low: Id, selectors: Id) -> Id {
        let [mut nibbles, mut copied, mut fetched, mut ones] = [self.word(0); 4];
        for index in 0..4 {
            let selector = self.field(U32, selectors, 8 * index, 8);
            let doubled = self.with(Op::ShiftLeft, selector, 1);
            let odd_byte = self.with(Op::Or, doubled, 1);
            let is_copy = self.compare_with(Condition::LESS, U32, selector, 8);
            let nibble = self.select(is_copy, selector, odd_byte);
            let nibble = self.with(Op::And, nibble, 7);
            let nibble = self.with(Op::ShiftLeft, nibble, (4 * index).into());
            nibbles = self.or(nibbles, nibble);
            let (less, greater) = (Condition::LESS, Condition::GREATER);
            for (mask, condition, bound) in
                [(&mut copied, less, 8), (&mut fetched, less, 12), (&mut ones, greater, 12)]
            {
                let applies = self.compare_with(condition, U32, selector, bound);
                let byte = self.pick(applies, 0xff << (8 * index), 0);
                *mask = self.or(*mask, byte);
            }
        }
        let permuted = self.op(Op::Permute, &[low, high, nibbles]);
        let (signed, signs) =
            (self.op(Op::Xor, &[fetched, copied]), self.with(Op::ShiftRight { signed: false }, permuted, 7));
        let signed = self.with(Op::And, signed, 0x0101_0101);
        let signs = self.and(signs, signed);
        let parts = [self.and(permuted, copied), self.with(Op::Mul, signs, 0xff)];
        parts.into_iter().fold(ones, |word, part| self.or(word, part))
    }

    /// Bit 64 of the exact sum of two pairs.
    pub(super) fn wide_carry(&mut self, signed: bool, terms: [Id; 2], sum: Id) -> Id {
        let carry = self.compare(Condition::LESS, U64, sum, terms[0]);
        terms.into_iter().filter(|_| signed).fold(carry, |carry, term| {
            let negative = self.compare_with(Condition::LESS, I64, term, 0);
            self.op(Op::Xor, &[carry, negative])
        })
    }
}
