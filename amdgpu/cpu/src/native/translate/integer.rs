//! Integer functions of one chunk. Each must give the bits that [`arithmetic`](crate::arithmetic) does.

use super::Translator;
use crate::native::instruction::Integer::{self, *};
use crate::native::instruction::Type::{self, Mask, Vector};
use crate::native::instruction::{Kind, Node, Relation};
use crate::native::x86::{has_byte_dot_product, opcodes};
use lazyhip_isa::ops::{Condition, Function};

const SIGNS_OF_BYTES: u64 = 0x8080_8080;

/// The instruction that is this function, if one is.
pub fn plain(function: Function, is_signed: bool) -> Option<Integer> {
    Some(match function {
        Function::Add => Add,
        Function::Sub => Sub,
        Function::Mul => Mul,
        Function::And => And,
        Function::Or => Or,
        Function::Xor => Xor,
        Function::ShiftLeft => ShiftLeft,
        Function::ShiftRight => {
            if is_signed {
                ShiftSigned
            } else {
                ShiftRight
            }
        }
        _ => return None,
    })
}

/// A condition on integers, or its outcome if that is always the same.
pub fn relation(condition: Condition, is_signed: bool) -> Result<Relation, bool> {
    let (less, greater) =
        if is_signed { (Relation::Less, Relation::Greater) } else { (Relation::Below, Relation::Above) };
    Ok(match condition {
        Condition::LESS => less,
        Condition::EQUAL => Relation::Equal,
        Condition::LESS_OR_EQUAL => greater.negated(),
        Condition::GREATER => greater,
        Condition::DIFFERENT => Relation::NotEqual,
        Condition::GREATER_OR_EQUAL => less.negated(),
        _ => return Err(condition != Condition::NEVER),
    })
}

impl Translator<'_> {
    pub(super) fn int(&mut self, function: Integer, a: Node, b: Node) -> Node {
        self.graph.integer(function, Vector, a, b)
    }

    pub(super) fn int_by(&mut self, function: Integer, a: Node, bits: u32) -> Node {
        self.graph.with_constant(function, Vector, a, bits.into())
    }

    pub(super) fn every_lane(&mut self, bits: u32) -> Node {
        self.graph.constant(Vector, bits.into())
    }

    pub(super) fn no_lanes(&mut self) -> Node {
        self.graph.constant(Mask, 0)
    }

    pub(super) fn compare_with(&mut self, relation: Relation, a: Node, bits: u32) -> Node {
        let b = self.every_lane(bits);
        self.graph.compare(relation, a, b)
    }

    fn shift(&mut self, function: Integer, ty: Type, a: Node, by: Node) -> Node {
        let by = self.graph.with_constant(And, ty, by, 31);
        self.graph.integer(function, ty, a, by)
    }

    /// The functions of words that scalars and vectors compute alike.
    pub(super) fn word_function(
        &mut self,
        function: Function,
        is_signed: bool,
        ty: Type,
        [a, b, c]: [Node; 3],
    ) -> Option<Node> {
        Some(match function {
            Function::Move => a,
            Function::Not => self.graph.not(ty, a),
            Function::ShiftLeft | Function::ShiftRight => self.shift(plain(function, is_signed)?, ty, a, b),
            Function::Extract if is_signed => {
                let unused = (self.graph.uniform_constant(c)? as u32).wrapping_neg() % 32;
                let field =
                    if unused == 0 { self.graph.constant(ty, 0) } else { self.shift(ShiftSigned, ty, a, b) };
                let raised = self.graph.with_constant(ShiftLeft, ty, field, unused.into());
                self.graph.with_constant(ShiftSigned, ty, raised, unused.into())
            }
            Function::Extract => {
                let (field, all) = (self.shift(ShiftRight, ty, a, b), self.graph.constant(ty, u64::MAX));
                let above = self.shift(ShiftLeft, ty, all, c);
                let kept = self.graph.not(ty, above);
                self.graph.integer(And, ty, field, kept)
            }
            Function::Blend => {
                let others = self.graph.not(ty, a);
                let [chosen, rest] =
                    [(b, a), (c, others)].map(|(bits, mask)| self.graph.integer(And, ty, bits, mask));
                self.graph.integer(Or, ty, chosen, rest)
            }
            _ => self.graph.integer(plain(function, is_signed)?, ty, a, b),
        })
    }

    /// None if a row loop is to do it.
    pub(super) fn integer_function(
        &mut self,
        function: Function,
        is_signed: bool,
        [a, b, c]: [Node; 3],
    ) -> Option<Node> {
        Some(match (function, is_signed) {
            (Function::Funnel, _) => self.funnel(a, b, c),
            (Function::PermuteBytes, _) => {
                self.permute_bytes(a, b, self.graph.uniform_constant(c)? as u32)?
            }
            (Function::DotBytes { signed }, _) => self.dot_bytes(signed, [a, b], c),
            (Function::MulHigh, _) => self.multiply_high(is_signed, a, b),
            (Function::Mul24, _) => {
                let [a, b] = [a, b].map(|factor| self.extend(factor, 24, is_signed));
                self.int(Mul, a, b)
            }
            (Function::Min | Function::Max, _) => self.extreme(function == Function::Max, is_signed, a, b),
            (Function::AddSaturating, false) => {
                let room = self.graph.not(Vector, b);
                let fitting = self.extreme(false, false, a, room);
                self.int(Add, fitting, b)
            }
            (Function::SubSaturating, false) => {
                let larger = self.extreme(true, false, a, b);
                self.int(Sub, larger, b)
            }
            _ => self.word_function(function, is_signed, Vector, [a, b, c])?,
        })
    }

    /// The low bits of each lane, as a word.
    pub(super) fn extend(&mut self, a: Node, bits: u32, is_signed: bool) -> Node {
        if !is_signed || self.graph.ones(a) >> (bits - 1) == 0 {
            return self.int_by(And, a, u32::MAX >> (32 - bits));
        }
        let raised = self.int_by(ShiftLeft, a, 32 - bits);
        self.int_by(ShiftSigned, raised, 32 - bits)
    }

    fn extreme(&mut self, is_max: bool, is_signed: bool, a: Node, b: Node) -> Node {
        if self.graph.constant_lanes(a).and(self.graph.constant_lanes(b)).is_some() {
            let is_less = self.graph.compare(if is_signed { Relation::Less } else { Relation::Below }, a, b);
            return if is_max { self.graph.select(is_less, b, a) } else { self.graph.select(is_less, a, b) };
        }
        self.graph.simd(opcodes::integer_extreme(is_max, is_signed), &[a, b])
    }

    fn funnel(&mut self, high: Node, low: Node, by: Node) -> Node {
        let raised = match self.graph.uniform_constant(by).map(|by| by as u32 % 32) {
            Some(0) => return low,
            Some(by) => self.int_by(ShiftLeft, high, 32 - by),
            None => {
                let (doubled, rest) = (self.int_by(ShiftLeft, high, 1), self.graph.not(Vector, by));
                self.shift(ShiftLeft, Vector, doubled, rest)
            }
        };
        let lowered = self.shift(ShiftRight, Vector, low, by);
        self.int(Or, raised, lowered)
    }

    /// The bytes that move the same way from the same word do so together.
    fn permute_bytes(&mut self, high: Node, low: Node, selectors: u32) -> Option<Node> {
        let (mut moves, mut ones) = (std::collections::BTreeMap::new(), 0);
        for (position, selector) in (0..).zip(selectors.to_le_bytes()) {
            match selector {
                0..8 => {
                    *moves.entry((selector / 4, position - i32::from(selector % 4))).or_insert(0) |=
                        0xff << (8 * position)
                }
                8..12 => return None,
                12 => {}
                _ => ones |= 0xff << (8 * position),
            }
        }
        let mut result = self.every_lane(ones);
        for ((word, up), mask) in moves {
            let function = if up < 0 { ShiftRight } else { ShiftLeft };
            let moved = self.int_by(function, if word == 0 { low } else { high }, 8 * up.unsigned_abs());
            let kept = self.int_by(And, moved, mask);
            result = self.int(Or, result, kept);
        }
        Some(result)
    }

    fn dot_bytes(&mut self, signed: [bool; 2], factors: [Node; 2], sum: Node) -> Node {
        // Bytes below 128 are signed and unsigned alike.
        let is_small = factors.map(|bytes| self.graph.ones(bytes) & SIGNS_OF_BYTES as u32 == 0);
        if has_byte_dot_product(self.graph.has_avx512()) {
            let fits = |&unsigned: &usize| {
                (is_small[unsigned] || !signed[unsigned]) && (is_small[1 - unsigned] || signed[1 - unsigned])
            };
            if let Some(unsigned) = (0..2).find(fits) {
                return self.graph.simd(opcodes::DOT_BYTES, &[sum, factors[unsigned], factors[1 - unsigned]]);
            } else if signed == [true; 2] {
                let (bias, zero) = (self.graph.constant(Vector, SIGNS_OF_BYTES), self.every_lane(0));
                let raised = self.int(Xor, factors[0], bias);
                let [biased, excess] = [(sum, raised), (zero, bias)]
                    .map(|(sum, a)| self.graph.simd(opcodes::DOT_BYTES, &[sum, a, factors[1]]));
                return self.int(Sub, biased, excess);
            }
        }
        let products = [true, false].map(|is_even| {
            let [a, b] = [0, 1].map(|index| {
                let (bytes, is_signed) = (factors[index], signed[index] && !is_small[index]);
                let by_byte =
                    |this: &mut Self, opcode, bytes| this.graph.pure(Kind::Simd(opcode, 8), &[bytes]);
                match (is_even, is_signed) {
                    (true, false) => self.int_by(And, bytes, 0x00ff_00ff),
                    (false, false) => by_byte(self, opcodes::SHIFT_HALVES_RIGHT, bytes),
                    (_, true) => {
                        let raised =
                            if is_even { by_byte(self, opcodes::SHIFT_HALVES_LEFT, bytes) } else { bytes };
                        by_byte(self, opcodes::SHIFT_HALVES_SIGNED, raised)
                    }
                }
            });
            self.graph.simd(opcodes::DOT_HALVES, &[a, b])
        });
        let product = self.int(Add, products[0], products[1]);
        self.int(Add, sum, product)
    }

    pub(super) fn multiply_high(&mut self, is_signed: bool, a: Node, b: Node) -> Node {
        if (u64::from(self.graph.ones(a)) * u64::from(self.graph.ones(b))) >> 31 == 0 {
            return self.every_lane(0);
        }
        let opcode = if is_signed { opcodes::MULTIPLY_SIGNED_WIDE } else { opcodes::MULTIPLY_WIDE };
        // Each multiplies the even lanes of its arguments.
        let products = [opcodes::INTERLEAVE_LOW, opcodes::INTERLEAVE_HIGH].map(|spread| {
            let factors = [a, b].map(|lanes| {
                if self.graph.uniform(lanes).is_some() {
                    lanes
                } else {
                    self.graph.simd(spread, &[lanes, lanes])
                }
            });
            self.graph.simd(opcode, &factors)
        });
        self.split_pairs(products)[1]
    }

    /// A chunk's 64-bit values in two vectors, in an order that [`Self::split_pairs`] undoes.
    pub(super) fn join_pairs(&mut self, [low, high]: [Node; 2]) -> [Node; 2] {
        let halves = self.graph[low].arguments;
        if self.graph[low].kind == Kind::Simd(opcodes::SHUFFLE, opcodes::EVEN_LANES)
            && self.split_pairs([halves[0], halves[1]]) == [low, high]
        {
            return [halves[0], halves[1]];
        }
        [opcodes::INTERLEAVE_LOW, opcodes::INTERLEAVE_HIGH]
            .map(|opcode| self.graph.simd(opcode, &[low, high]))
    }

    pub(super) fn split_pairs(&mut self, halves: [Node; 2]) -> [Node; 2] {
        [opcodes::EVEN_LANES, opcodes::ODD_LANES]
            .map(|lanes| self.graph.pure(Kind::Simd(opcodes::SHUFFLE, lanes), &halves))
    }

    /// None if a row loop is to do it.
    pub(super) fn long_function(
        &mut self,
        function: Function,
        is_signed: bool,
        [low, high]: [Node; 2],
        by: Node,
    ) -> Option<[Node; 2]> {
        if function == Function::Move {
            return Some([low, high]);
        }
        let function =
            plain(function, is_signed).filter(|it| matches!(it, ShiftLeft | ShiftRight | ShiftSigned))?;
        let (by, zero) = (self.graph.uniform_constant(by)? as u32 % 64, self.every_lane(0));
        Some(match (function, by) {
            (_, 0) => [low, high],
            (ShiftLeft, 32..) => [zero, self.int_by(ShiftLeft, low, by - 32)],
            (ShiftLeft, _) => {
                let rest = self.every_lane(32 - by);
                [self.int_by(ShiftLeft, low, by), self.funnel(high, low, rest)]
            }
            (_, 32..) => [
                self.int_by(function, high, by - 32),
                if is_signed { self.int_by(ShiftSigned, high, 31) } else { zero },
            ],
            _ => {
                let distance = self.every_lane(by);
                [self.funnel(high, low, distance), self.int_by(function, high, by)]
            }
        })
    }

    /// A sum or a difference, and its carry or borrow.
    pub(super) fn carry(&mut self, subtract: bool, a: Node, b: Node, carry_in: Option<Node>) -> (Node, Node) {
        let partial = self.int(if subtract { Sub } else { Add }, a, b);
        // On AVX2 a comparison changes its arguments, which costs less for one that is the same in every chunk.
        let term = if self.graph.uniform(b).is_some() { b } else { a };
        let carry = if subtract {
            self.graph.compare(Relation::Below, a, b)
        } else {
            self.graph.compare(Relation::Below, partial, term)
        };
        let Some(carry_in) = carry_in else {
            self.carries.extend((!subtract).then_some((carry, [a, b])));
            return (partial, carry);
        };
        let minus_one = self.graph.ones_in(carry_in);
        let result = self.int(if subtract { Add } else { Sub }, partial, minus_one);
        // A carry that is known to be zero leaves the word as it is, and that may be the high word of other sums.
        if let (Some(&[low_a, low_b]), false) = (self.carries.get(&carry_in), subtract || result == partial) {
            self.high_sums.insert(result, [partial, low_a, low_b]);
        }
        let is_at_edge = self.compare_with(Relation::Equal, if subtract { partial } else { result }, 0);
        let late = self.graph.integer(And, Mask, carry_in, is_at_edge);
        (result, self.graph.integer(Or, Mask, carry, late))
    }

    pub(super) fn compare_integers(
        &mut self,
        condition: Condition,
        is_signed: bool,
        is_long: bool,
        [a, b]: [[Node; 2]; 2],
    ) -> Node {
        let (Ok(unsigned), Ok(own)) = (relation(condition, false), relation(condition, is_signed)) else {
            return self.graph.constant(Mask, if condition == Condition::NEVER { 0 } else { u64::MAX });
        };
        if !is_long {
            return self.graph.compare(own, a[0], b[0]);
        }
        let [by_low, by_high, is_level] = [(unsigned, 0), (own, 1), (Relation::Equal, 1)]
            .map(|(it, word)| self.graph.compare(it, a[word], b[word]));
        let [level, apart] = [(And, by_low), (AndNot, by_high)]
            .map(|(function, holds)| self.graph.integer(function, Mask, is_level, holds));
        self.graph.integer(Or, Mask, level, apart)
    }
}
