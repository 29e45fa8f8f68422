//! Operations on scalars.

use super::Translator;
use super::integer::{plain, relation};
use crate::native::graph::Comparison;
use crate::native::instruction::{Integer, Kind, Node, Relation, Type, Unary};
use lazyhip_isa::ops::{self, Function, Op, Register};

impl Translator<'_> {
    pub(super) fn scalar_op(&mut self, op: Op) {
        match op {
            Op::Compute { function, ty, dst, sources, .. } => {
                let (words, widths) = function.signature(ty);
                let zero = self.graph.number(0);
                let sources = [0, 1, 2].map(|index| {
                    [0, 1].map(|word| {
                        if word < widths[index] { self.scalar(sources[index].word(word)) } else { zero }
                    })
                });
                let results = self
                    .scalar_function(function, ty, sources)
                    .unwrap_or_else(|| self.in_vector(function, ty, sources));
                (0..words).for_each(|word| self.set(dst.plus(word), 0, results[usize::from(word)]));
            }
            Op::Compare { condition, ty, dst, a, b } if ty.is_float() => {
                let sources = [a, b].map(|value| [self.all_lanes(value, 0), Node::NONE]);
                let mask = self.compare_lanes(condition, ty, sources);
                let bits = self.graph.bits(mask);
                let flag = self.graph.with_constant(Integer::And, Type::Word, bits, 1);
                self.set(dst, 0, flag);
            }
            Op::Compare { condition, ty, dst, a, b } => {
                let size = if ty.words() == 2 { Type::Long } else { Type::Word };
                let [a, b] = [a, b]
                    .map(|value| if size == Type::Long { self.long(value) } else { self.scalar(value) });
                let flag = match relation(condition, ty.is_signed()) {
                    Ok(relation) => self.graph.test(Comparison(relation, size, a, b)),
                    Err(holds) => self.graph.number(holds.into()),
                };
                self.set(dst, 0, flag);
            }
            Op::Select { dst, condition, if_set, if_clear } => {
                let [condition, if_set, if_clear] =
                    [condition, if_set, if_clear].map(|value| self.scalar(value));
                let is_set = self.graph.nonzero(condition);
                let chosen = self.graph.choose(is_set, if_set, if_clear);
                self.set(dst, 0, chosen);
            }
            Op::Carry { subtract, dst, carry_out, a, b, carry_in } => {
                let function = if subtract { Integer::Sub } else { Integer::Add };
                let [a, b, mut carry] =
                    [a, b, carry_in.unwrap_or(ops::Value::ZERO)].map(|value| self.scalar(value));
                if self.graph.ones(carry) > 1 {
                    let is_set = self.graph.nonzero(carry);
                    carry = self.graph.test(is_set);
                }
                let [word, long] = [Type::Word, Type::Long].map(|ty| {
                    let partial = self.graph.integer(function, ty, a, b);
                    self.graph.integer(function, ty, partial, carry)
                });
                // A borrow makes the long result negative.
                let flag = self.graph.with_constant(
                    Integer::ShiftRight,
                    Type::Long,
                    long,
                    if subtract { 63 } else { 32 },
                );
                self.graph.limit_ones(flag, 1);
                self.set(dst, 0, word);
                carry_out.into_iter().for_each(|carry_out: Register| self.set(carry_out, 0, flag));
            }
            _ => unreachable!("{op:?} is not for scalars"),
        }
    }

    fn in_vector(&mut self, function: Function, ty: ops::Type, sources: [[Node; 2]; 3]) -> [Node; 2] {
        let sources = sources.map(|words| words.map(|word| self.graph.splat(word)));
        let results = self.function(function, ty, ops::FloatMode::default(), &[Some(sources)])[0];
        results.map(|vector| self.first_lane(vector))
    }

    pub(super) fn first_lane(&mut self, vector: Node) -> Node {
        if let Some(lanes) = self.graph.constant_lanes(vector) {
            return self.graph.number(lanes[0].into());
        }
        self.graph.uniform(vector).unwrap_or_else(|| self.graph.pure(Kind::First, &[vector]))
    }

    /// None if it is to be worked out in a vector.
    fn scalar_function(
        &mut self,
        function: Function,
        ty: ops::Type,
        sources: [[Node; 2]; 3],
    ) -> Option<[Node; 2]> {
        use Function::*;
        let (graph, [[a, a_high], [b, b_high], [c, _]]) = (&mut self.graph, sources);
        let size = if ty.words() == 2 { Type::Long } else { Type::Word };
        let word = match function {
            _ if ty.is_float() => return None,
            Move => return Some([a, a_high]),
            Not => return Some([a, a_high].map(|word| graph.not(Type::Word, word))),
            And | Or | Xor => {
                let function = plain(function, false)?;
                return Some(
                    [(a, b), (a_high, b_high)].map(|(a, b)| graph.integer(function, Type::Word, a, b)),
                );
            }
            ShiftLeft | ShiftRight if size == Type::Long => {
                let long = graph.join([a, a_high]);
                let shifted = graph.integer(plain(function, ty.is_signed())?, size, long, b);
                return Some(graph.split(shifted));
            }
            ReverseBits if size == Type::Long => {
                let reversed =
                    [a_high, a].map(|word| self.in_vector(function, ops::Type::U32, [[word; 2]; 3])[0]);
                return Some(reversed);
            }
            CountOnes => {
                let whole = graph.join([a, a_high]);
                graph.unary(Unary::CountOnes, size, whole)
            }
            LeadingZeros | TrailingZeros => {
                let (whole, zero, none) =
                    (graph.join([a, a_high]), graph.number(0), graph.number(u32::MAX.into()));
                let count = graph.unary(
                    if function == LeadingZeros { Unary::LeadingZeros } else { Unary::TrailingZeros },
                    size,
                    whole,
                );
                graph.choose(Comparison(Relation::Equal, size, whole, zero), none, count)
            }
            MulHigh => {
                let [a, b] = [a, b].map(|word| {
                    if ty.is_signed() { graph.unary(Unary::SignExtend, Type::Long, word) } else { word }
                });
                let product = graph.integer(Integer::Mul, Type::Long, a, b);
                graph.split(product)[1]
            }
            Min | Max => {
                let is_less = Comparison(
                    if ty.is_signed() { Relation::Less } else { Relation::Below },
                    Type::Word,
                    a,
                    b,
                );
                if function == Min { graph.choose(is_less, a, b) } else { graph.choose(is_less, b, a) }
            }
            _ => self.word_function(function, ty.is_signed(), Type::Word, [a, b, c])?,
        };
        Some([word, word])
    }
}
