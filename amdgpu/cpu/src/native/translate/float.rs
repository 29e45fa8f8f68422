//! Float functions of one chunk. Each must give the bits that [`arithmetic`](crate::arithmetic) does.
//!
//! There every NaN that arithmetic gives is the same one. Here a result is wrapped in a [`Kind::Canonical`], which
//! arithmetic looks through, since no NaN is treated unlike another. It is computed only where the bits are seen.

use super::Translator;
use crate::arithmetic::float::single;
use crate::native::instruction::Integer::{And, Or, ShiftLeft, ShiftRight, Sub, Xor};
use crate::native::instruction::{Instruction, Kind, Node, Relation, Type::Mask};
use crate::native::x86::Opcode;
use crate::native::x86::opcodes::{self, float_predicate};
use lazyhip_isa::ops::Type::{F16, F32, F64, I32, U32};
use lazyhip_isa::ops::{Condition, Format, Function, Rounding, Type};

const SIGN: u32 = 1 << 31;

impl Translator<'_> {
    /// A vector of floats that may differ from this one only in which NaNs it has.
    fn raw(&mut self, floats: Node, is_double: bool) -> Node {
        let Instruction { kind, arguments: [a, b, ..] } = self.graph[floats];
        match (kind, self.graph.uniform_constant(b).map(|bits| bits as u32)) {
            _ if kind == (Kind::Canonical { is_double }) => a,
            (Kind::Integer(function @ Xor, _), Some(SIGN))
            | (Kind::Integer(function @ And, _), Some(0x7fff_ffff))
                if self.graph[a].kind == (Kind::Canonical { is_double: false }) && !is_double =>
            {
                self.int(function, self.graph[a].arguments[0], b)
            }
            _ => floats,
        }
    }

    fn canonical(&mut self, singles: Node) -> Node {
        self.graph.pure(Kind::Canonical { is_double: false }, &[singles])
    }

    fn float(&mut self, value: f32) -> Node {
        self.every_lane(value.to_bits())
    }

    fn compare_singles(&mut self, condition: Condition, a: Node, b: Node) -> Node {
        self.graph.pure(Kind::Compare(opcodes::COMPARE_SINGLES, float_predicate(condition)), &[a, b])
    }

    /// The half in each lane's low bits, as a single.
    fn widen(&mut self, words: Node) -> Node {
        let low = self.int_by(And, words, 0xffff);
        let Instruction { kind, arguments: [mut halves, _, ..] } = self.graph[low];
        if kind != Kind::Simd(opcodes::WIDEN_HALF_WORDS, 0) {
            // Packing drops the upper bits itself.
            let is_masked = self
                .graph
                .arguments_of(low, And, super::Type::Vector)
                .is_some_and(|(_, mask)| self.graph.uniform_constant(mask) == Some(0xffff));
            halves = self.pack_halves(if is_masked { halves } else { low });
        } else if let Instruction {
            kind: kind @ Kind::Simd(opcodes::SINGLES_TO_HALVES, _),
            arguments: [singles, ..],
        } = self.graph[halves]
        {
            let singles = self.raw(singles, false);
            halves = self.graph.pure(kind, &[singles]);
        }
        self.graph.simd(opcodes::HALVES_TO_SINGLES, &[halves])
    }

    /// The low halves of the lanes, side by side.
    fn pack_halves(&mut self, words: Node) -> Node {
        if self.graph.has_avx512() {
            return self.graph.simd(opcodes::PACK_HALF_WORDS, &[words]);
        }
        let bytes = self.graph.lanes(|lane| [0x0504_0100, 0x0d0c_0908][lane % 2]);
        let in_each_side = self.graph.simd(opcodes::SHUFFLE_BYTES, &[words, bytes]);
        self.graph.pure(Kind::Simd(opcodes::PERMUTE_PAIRS, 0b1000), &[in_each_side])
    }

    fn narrow(&mut self, singles: Node, rounding: Rounding) -> Node {
        let singles = self.canonical(singles);
        let halves =
            self.graph.pure(Kind::Simd(opcodes::SINGLES_TO_HALVES, opcodes::rounding(rounding)), &[singles]);
        self.graph.simd(opcodes::WIDEN_HALF_WORDS, &[halves])
    }

    /// Turns denormals into zeros.
    pub(super) fn flush(&mut self, ty: Type, [low, high]: [Node; 2]) -> [Node; 2] {
        let (word, exponent, sign) = match ty {
            F16 => (self.int_by(And, low, 0xffff), 0x7c00, 0x8000),
            F64 => (high, 0x7ff0_0000, SIGN),
            _ => (low, 0x7f80_0000, SIGN),
        };
        let [exponent, sign, zero] = [exponent, sign, 0].map(|mask| self.int_by(And, word, mask));
        let is_tiny = self.compare_with(Relation::Equal, exponent, 0);
        let flushed = self.graph.select(is_tiny, sign, word);
        if ty == F64 { [self.graph.select(is_tiny, zero, low), flushed] } else { [flushed; 2] }
    }

    pub(super) fn compare_floats(&mut self, condition: Condition, ty: Type, sources: [[Node; 2]; 2]) -> Node {
        if ty != F64 {
            let [a, b] =
                sources.map(|[word, _]| if ty == F16 { self.widen(word) } else { self.raw(word, false) });
            return self.compare_singles(condition, a, b);
        }
        let [a, b] = sources.map(|words| self.doubles(words));
        let halves = [0, 1].map(|half| {
            let mask = self.graph.pure(
                Kind::Compare(opcodes::COMPARE_SINGLES.of_doubles(), float_predicate(condition)),
                &[a[half], b[half]],
            );
            if self.graph.has_avx512() {
                self.graph.simd(opcodes::ONES_IN_PAIRS, &[mask])
            } else {
                self.graph.ones_in(mask)
            }
        });
        let ones = self.split_pairs(halves)[0];
        self.compare_with(Relation::Less, ones, 0)
    }

    fn doubles(&mut self, words: [Node; 2]) -> [Node; 2] {
        self.join_pairs(words).map(|half| self.raw(half, true))
    }

    /// None if a row loop is to do it.
    pub(super) fn float_function(
        &mut self,
        function: Function,
        ty: Type,
        rounding: Rounding,
        sources: [[Node; 2]; 3],
    ) -> Option<[Node; 2]> {
        let [[a, a_high], ..] = sources;
        let count = function.signature(ty).1.iter().filter(|&&words| words > 0).count();
        let word = match (function, ty) {
            (Function::Neg | Function::Abs, _) => {
                let (word, sign) = match ty {
                    F16 => (self.int_by(And, a, 0xffff), 0x8000),
                    F64 => (a_high, SIGN),
                    _ => (a, SIGN),
                };
                let changed = if function == Function::Neg {
                    self.int_by(Xor, word, sign)
                } else {
                    self.int_by(And, word, sign - 1)
                };
                return Some(if ty == F64 { [a, changed] } else { [changed; 2] });
            }
            (Function::Convert(from), _) => self.convert(from, ty, rounding, a)?,
            (Function::Widen(Format::Bf16), _) => self.int_by(ShiftLeft, a, 16),
            (_, F16) => {
                let singles = [0, 1, 2]
                    .map(|index| if index < count { self.widen(sources[index][0]) } else { Node::NONE });
                let result = if function == Function::Fma {
                    self.fma_to_odd(singles)
                } else {
                    self.of_singles(function, singles)?
                };
                self.narrow(result, rounding)
            }
            (_, F32) => {
                let mut singles = sources.map(|[word, _]| self.raw(word, false));
                if function == Function::Ldexp {
                    // It is an integer, so every bit counts.
                    singles[1] = sources[1][0];
                }
                let result = self.of_singles(function, singles)?;
                if function == Function::Saturate { result } else { self.canonical(result) }
            }
            _ => {
                let (opcode, immediate) = opcodes::float_arithmetic(function)?;
                let doubles = [0, 1, 2]
                    .map(|index| if index < count { self.doubles(sources[index]) } else { [Node::NONE; 2] });
                let halves = [0, 1].map(|half| {
                    let result = self.arithmetic(
                        opcode.of_doubles(),
                        immediate,
                        &doubles.map(|source| source[half])[..count],
                    );
                    self.graph.pure(Kind::Canonical { is_double: true }, &[result])
                });
                return Some(self.split_pairs(halves));
            }
        };
        Some([word; 2])
    }

    fn arithmetic(&mut self, opcode: Opcode, immediate: u8, sources: &[Node]) -> Node {
        match *sources {
            [a, b, addend] => self.graph.simd(opcode, &[addend, a, b]),
            _ => self.graph.pure(Kind::Simd(opcode, immediate), sources),
        }
    }

    fn single(&mut self, function: Function, sources: &[Node]) -> Node {
        let (opcode, immediate) = opcodes::float_arithmetic(function).expect("it is one instruction");
        self.arithmetic(opcode, immediate, sources)
    }

    /// Its sources and its result are raw.
    fn of_singles(&mut self, function: Function, [a, b, c]: [Node; 3]) -> Option<Node> {
        Some(match function {
            Function::Min | Function::Max if a == b => a,
            Function::Min | Function::Max => {
                let (opcode, of_zeros) =
                    if function == Function::Min { (opcodes::MIN, Or) } else { (opcodes::MAX, And) };
                let (ordered, zero) = (self.graph.simd(opcode, &[a, b]), self.int(of_zeros, a, b));
                let (b_is_nan, is_equal) = (
                    self.compare_singles(Condition::UNORDERED, b, b),
                    self.compare_singles(Condition::EQUAL, a, b),
                );
                let chosen = self.graph.select(b_is_nan, a, ordered);
                self.graph.select(is_equal, zero, chosen)
            }
            Function::Saturate => {
                let (zero, one) = (self.float(0.0), self.float(1.0));
                let raised = self.graph.simd(opcodes::MAX, &[a, zero]);
                self.graph.simd(opcodes::MIN, &[raised, one])
            }
            Function::Sqrt | Function::Reciprocal | Function::ReciprocalSqrt => {
                let (mut value, one) = (self.flush(F32, [a; 2])[0], self.float(1.0));
                if function != Function::Reciprocal {
                    value = self.single(Function::Sqrt, &[value]);
                }
                if function != Function::Sqrt {
                    value = self.graph.simd(opcodes::DIVIDE, &[one, value]);
                }
                if function == Function::Reciprocal { self.flush(F32, [value; 2])[0] } else { value }
            }
            Function::Ldexp if self.graph.has_avx512() => {
                let exponent = self.graph.simd(opcodes::INTEGERS_TO_SINGLES, &[b]);
                self.graph.simd(opcodes::SCALE, &[a, exponent])
            }
            _ => {
                let (opcode, immediate) = opcodes::float_arithmetic(function)?;
                let count = function.signature(F32).1.iter().filter(|&&words| words > 0).count();
                self.arithmetic(opcode, immediate, &[a, b, c][..count])
            }
        })
    }

    /// For halves. An inexact sum is made odd, so that rounding it again is right.
    fn fma_to_odd(&mut self, [a, b, c]: [Node; 3]) -> Node {
        if self.graph.has_avx512() {
            let [down, up] = [Rounding::Down, Rounding::Up]
                .map(|way| self.graph.simd(opcodes::FUSED.rounding(way), &[c, a, b]));
            let one = self.every_lane(1);
            let is_odd = self.graph.pure(Kind::Compare(opcodes::TEST_BITS, 0), &[down, one]);
            return self.graph.select(is_odd, down, up);
        }
        let product = self.single(Function::Mul, &[a, b]);
        let sum = self.single(Function::Add, &[product, c]);
        let from_c = self.single(Function::Sub, &[sum, product]);
        let from_product = self.single(Function::Sub, &[sum, from_c]);
        let errors = [(product, from_product), (c, from_c)]
            .map(|(term, share)| self.single(Function::Sub, &[term, share]));
        let (error, zero) = (self.single(Function::Add, &errors), self.float(0.0));
        let signs = self.int(Xor, sum, error);
        let is_too_far = self.int_by(ShiftRight, signs, 31);
        let toward_zero = self.int(Sub, sum, is_too_far);
        let (odd, is_inexact) =
            (self.int_by(Or, toward_zero, 1), self.compare_singles(Condition::DIFFERENT, error, zero));
        self.graph.select(is_inexact, odd, sum)
    }

    /// Scales the result of a division's last multiply-add in some lanes. Gives those in which that may round it again.
    /// The usual such lane has a numerator of zero, and so a NaN here.
    pub(super) fn scale_quotient(
        &mut self,
        ty: Type,
        quotient: &mut [Node; 2],
        addend: Node,
        scaled: Node,
    ) -> Node {
        if ty == F64 {
            let is_number = self.compare_floats(Condition::ORDERED, ty, [*quotient; 2]);
            return self.graph.integer(And, Mask, scaled, is_number);
        }
        let [unscaled, addend] = [quotient[0], addend].map(|floats| self.raw(floats, false));
        let scale = 2f32.powi(single::DIVISION_SCALE);
        let [up, down, one, two, least, most] =
            [scale, 1.0 / scale, 1.0, 2.0, f32::MIN_POSITIVE * scale, f32::MAX].map(|it| self.float(it));
        let [size, addend] = [unscaled, addend].map(|floats| self.int_by(And, floats, !SIGN));
        let is_large = self.compare_singles(Condition::GREATER_OR_EQUAL, addend, two);
        let factor = self.graph.select(is_large, up, down);
        let factor = self.graph.select(scaled, factor, one);
        let product = self.single(Function::Mul, &[unscaled, factor]);
        *quotient = [self.canonical(product); 2];
        let (is_tiny, is_huge) = (
            self.compare_singles(Condition::LESS_OR_EQUAL, size, least),
            self.compare_singles(Condition::GREATER, size, most),
        );
        let is_extreme = self.graph.integer(Or, Mask, is_tiny, is_huge);
        self.graph.integer(And, Mask, scaled, is_extreme)
    }

    fn convert(&mut self, from: Type, to: Type, rounding: Rounding, word: Node) -> Option<Node> {
        let single = self.raw(word, false);
        Some(match (from, to) {
            (F16, F32) => {
                let single = self.widen(word);
                self.canonical(single)
            }
            (F32, F16) => self.narrow(single, rounding),
            (I32, F32) => self.graph.simd(opcodes::INTEGERS_TO_SINGLES, &[word]),
            (U32, F32) => {
                let halves = [self.int_by(ShiftRight, word, 16), self.int_by(And, word, 0xffff)];
                let ([high, low], scale) = (
                    halves.map(|half| self.graph.simd(opcodes::INTEGERS_TO_SINGLES, &[half])),
                    self.float(65536.0),
                );
                self.single(Function::Fma, &[high, scale, low])
            }
            (F32, I32) => {
                // What is out of range gives the lowest integer.
                let (whole, limit) =
                    (self.graph.simd(opcodes::SINGLES_TO_INTEGERS, &[single]), self.float(2_147_483_648.0));
                let (is_large, is_number) = (
                    self.compare_singles(Condition::GREATER_OR_EQUAL, single, limit),
                    self.compare_singles(Condition::ORDERED, single, single),
                );
                let [highest, zero] = [i32::MAX as u32, 0].map(|bits| self.every_lane(bits));
                let clamped = self.graph.select(is_large, highest, whole);
                self.graph.select(is_number, clamped, zero)
            }
            (F32, U32) => {
                let [zero, half_way, limit] =
                    [0.0, 2_147_483_648.0, 4_294_967_296.0].map(|value| self.float(value));
                let value = self.graph.simd(opcodes::MAX, &[single, zero]);
                let rest = self.single(Function::Sub, &[value, half_way]);
                let [small, rest] =
                    [value, rest].map(|value| self.graph.simd(opcodes::SINGLES_TO_INTEGERS, &[value]));
                let [is_large, is_too_large] =
                    [half_way, limit].map(|it| self.compare_singles(Condition::GREATER_OR_EQUAL, value, it));
                let (large, too_large) = (self.int_by(Or, rest, SIGN), self.graph.ones_in(is_too_large));
                let whole = self.graph.select(is_large, large, small);
                self.int(Or, whole, too_large)
            }
            _ => return None,
        })
    }
}
