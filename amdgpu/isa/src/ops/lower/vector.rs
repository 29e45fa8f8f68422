//! Vector arithmetic.

use super::builder::{Builder, bits_of, type_of, word};
use super::lanes::Fetched;
use crate::WaveSize;
use crate::encoding::{Encoding, Vector, bit};
use crate::meaning::Kind;
use crate::meaning::effect::VectorEffect as Effect;
use crate::ops::Function::{self, *};
use crate::ops::Type::{self, *};
use crate::ops::{Condition, EXEC, M0, Op, Register, VCC, Value};

impl Builder<'_> {
    pub fn vector(&mut self, vector: &Vector) {
        self.per_lane = true;
        let kinds = self.instruction.kinds;
        let words = if kinds[0] == Kind::None { self.mask_words() } else { kinds[0].words() };
        let dst = if kinds[0] == Kind::None { EXEC } else { self.register(vector.dst, words) };
        let mut raw =
            [0, 1, 2].map(|index| self.source(vector.src[index], self.constant_kind(vector, index)));
        if matches!(
            vector.effect,
            Effect::Accumulate
                | Effect::AccumulatePacked
                | Effect::Legacy { accumulate: true }
                | Effect::Mad(_)
                | Effect::InsertByte
                | Effect::Dot(_)
        ) && kinds[3] == Kind::None
        {
            raw[2] = dst.into();
        }
        let Fetched { value: first, mut enabled } = self.first_source(vector.dpp, raw[0]);
        raw[0] = first;
        [raw[0], raw[1]] = [0, 1].map(|index| self.with_constant_repeated(vector, index, raw[index]));
        let value = match (vector.effect, vector.encoding) {
            (Effect::Nothing, _) => return,
            (Effect::SlidingDifferences { masked }, _) => {
                return self.sliding_differences(dst, raw, masked, vector.clamp);
            }
            (Effect::Recode(conversion), _) => return self.recode(vector, conversion, dst, raw, enabled),
            (Effect::FloatDot(factors, sum), _) => self.float_dot(vector, factors, sum, dst, raw),
            (Effect::WriteLane | Effect::Swap | Effect::MoveIndexed { dst: true, .. }, _) => {
                return self.register_move(vector, dst, raw);
            }
            (Effect::ShiftAddWide, _) if !vector.clamp => return self.shift_add_wide(dst, raw),
            (Effect::SwapLanes(distance), Encoding::Short | Encoding::Long) if vector.dpp.is_none() => {
                return self.swap_lanes(vector, distance, dst, raw[0]);
            }
            (Effect::Pairs(function), Encoding::Packed { op_sel_hi }) => {
                return self.pairs(vector, function, op_sel_hi, dst, raw);
            }
            (Effect::BitTable, _) => {
                let plain = Vector { neg: 0, abs: 0, ..*vector };
                let sources = [0, 1, 2].map(|index| self.modified_source(&plain, index, raw[index]));
                let value = self.bit_table(vector.bit_table(), &sources);
                self.placed_result(vector, dst, value)
            }
            (Effect::PermuteRow { cross }, _) => {
                let fetched = self.permute_row(vector, cross, raw);
                enabled = fetched.enabled;
                fetched.value
            }
            (Effect::ExchangeHalves, _) if self.wave_size() == WaveSize::Wave32 => return,
            (Effect::ExchangeHalves, _) => self.exchange_halves(raw[0]),
            (Effect::Mix(half), Encoding::Packed { op_sel_hi }) => {
                self.mixed(vector, op_sel_hi, half, dst, raw)
            }
            (Effect::Dot(bits) | Effect::DotChosenSigns(bits), Encoding::Packed { op_sel_hi }) => {
                self.dot(vector, bits, op_sel_hi, raw)
            }
            (Effect::Dot(bits), _) if vector.neg | vector.abs == 0 => self.dot(vector, bits, 7, raw),
            (_, Encoding::Packed { op_sel_hi }) => self.packed(vector, op_sel_hi, raw),
            (Effect::AccumulatePacked, _) => self.packed(vector, 7, raw),
            _ => {
                let mut sources = [0, 1, 2].map(|index| self.modified_source(vector, index, raw[index]));
                if vector.effect == Effect::Accumulate && kinds[0].is_half() {
                    sources[2] = self.half(sources[2], kinds[0], bit(vector.op_sel, 3));
                }
                let value = self.evaluate(vector, sources);
                if dst.is_vector() {
                    let value = self.modified_result(vector, kinds[0], value);
                    self.placed_result(vector, dst, value)
                } else {
                    value
                }
            }
        };
        let value = match vector.dpp {
            // In a comparison's result, the lanes that DPP leaves out give 0.
            Some(_) if !dst.is_vector() => self.combine_masks(And, value, enabled),
            _ => self.select(words, enabled, value, dst.into()),
        };
        self.assign(dst, value, words);
        if vector.also_sets_exec && dst != EXEC {
            self.assign(EXEC, dst.into(), words);
        }
    }

    /// The kind by which a constant source is read. In mixed precision each source has its own.
    fn constant_kind(&self, vector: &Vector, index: usize) -> Kind {
        match (vector.effect, vector.encoding) {
            (Effect::Mix(_), Encoding::Packed { op_sel_hi }) if !bit(op_sel_hi, index) => Kind::F32,
            _ => self.instruction.kinds[index + 1],
        }
    }

    /// The instructions that do more than assign their destination.
    fn register_move(&mut self, vector: &Vector, dst: Register, [a, b, _]: [Value; 3]) {
        match (vector.effect, vector.encoding, a) {
            (Effect::WriteLane, ..) => {
                let (source, lane) = (self.require_scalar(a), self.require_scalar(b));
                self.push(Op::WriteLane { dst, source, lane });
            }
            (Effect::Swap, _, Value::Register(other @ Register::Vector(_)))
                if self.instruction.kinds[0].is_half() =>
            {
                let [dst_from, other_from] = [3, 0].map(|index| 16 * u32::from(bit(vector.op_sel, index)));
                let of_dst = self.field(dst.into(), dst_from, 16, U32);
                let of_other = self.field(a, other_from, 16, U32);
                for (register, half, from) in [(dst, of_other, dst_from), (other, of_dst, other_from)] {
                    let whole = self.insert(register.into(), half, from, 16);
                    self.assign(register, whole, 1);
                }
            }
            (Effect::Swap, _, Value::Register(other @ Register::Vector(_))) => {
                let saved = self.copy(dst.into(), 1);
                self.assign(dst, a, 1);
                self.assign(other, saved.into(), 1);
            }
            (Effect::MoveIndexed { source, .. }, Encoding::Short | Encoding::Long, _)
                if vector.dpp.is_none() =>
            {
                let source = if source { self.read_indexed(a, 1) } else { a };
                self.push(Op::WriteIndexed { base: dst, index: M0.into(), source });
            }
            _ => self.refuse(),
        }
    }

    /// One half of each source of a packed instruction, with its sign applied.
    fn packed_sources(&mut self, vector: &Vector, op_sel_hi: u8, high: bool, raw: [Value; 3]) -> [Value; 3] {
        let (select, negate) = if high { (op_sel_hi, vector.abs) } else { (vector.op_sel, vector.neg) };
        [0, 1, 2].map(|index| {
            // Only a shift's count differs in kind from what follows it, and an accumulator lists no kind.
            let kind = self.instruction.kinds[index.min(1) + 1];
            let half = self.half(raw[index], kind, bit(select, index));
            self.signs(half, kind, false, bit(negate, index))
        })
    }

    fn packed(&mut self, vector: &Vector, op_sel_hi: u8, raw: [Value; 3]) -> Value {
        let [low, high] = [false, true].map(|high| {
            let sources = self.packed_sources(vector, op_sel_hi, high, raw);
            let value = self.evaluate(vector, sources);
            self.modified_result(vector, self.instruction.kinds[0], value)
        });
        self.insert(low, high, 16, 16)
    }

    fn mixed(
        &mut self,
        vector: &Vector,
        op_sel_hi: u8,
        half: Option<u8>,
        dst: Register,
        raw: [Value; 3],
    ) -> Value {
        let sources = [0, 1, 2].map(|index| {
            let mut value = raw[index];
            if bit(op_sel_hi, index) {
                value = self.half(value, Kind::F16, bit(vector.op_sel, index));
                value = self.convert(value, F16, F32);
            }
            self.signs(value, Kind::F32, bit(vector.abs, index), bit(vector.neg, index))
        });
        let value = self.compute(Fma, F32, &sources);
        let value = self.modified_result(vector, Kind::F32, value);
        half.map_or(value, |half| {
            let narrow = self.convert(value, F32, F16);
            self.insert(dst.into(), narrow, 16 * u32::from(half), 16)
        })
    }

    fn dot(&mut self, vector: &Vector, bits: u8, op_sel_hi: u8, [a, b, c]: [Value; 3]) -> Value {
        let (kind, bits) = (self.instruction.kinds[0], u32::from(bits));
        let ty = type_of(kind);
        let has_chosen_signs = matches!(vector.effect, Effect::DotChosenSigns(_));
        let type_of_source = |source| if has_chosen_signs && !bit(vector.neg, source) { U32 } else { ty };
        let factors = |this: &mut Self, index: u32| match bits {
            16 => this.packed_sources(
                &Vector { neg: vector.neg & 3, abs: vector.abs & 3, ..*vector },
                op_sel_hi,
                index == 1,
                [a, b, Value::ZERO],
            ),
            _ => [(a, 0), (b, 1), (Value::ZERO, 2)]
                .map(|(value, source)| this.field(value, bits * index, bits, type_of_source(source))),
        };
        let c = self.signs(c, kind, false, bit(vector.neg, 2));
        if ty == F32 {
            let sum = self.accumulate(c, 2, |this, sum, index| {
                let [a, b, _] = factors(this, index);
                let (a, b) = (this.convert(a, F16, F32), this.convert(b, F16, F32));
                this.compute(Fma, F32, &[a, b, sum])
            });
            return self.modified_result(vector, kind, sum);
        }
        if bits == 8 {
            let dot = DotBytes { signed: [0, 1].map(|source| type_of_source(source).is_signed()) };
            let sum = self.compute(dot, U32, &[a, b, if vector.clamp { Value::ZERO } else { c }]);
            return if vector.clamp { self.compute(AddSaturating, ty, &[sum, c]) } else { sum };
        }
        let add = if vector.clamp { AddSaturating } else { Add };
        let products = self.accumulate(Value::ZERO, 32 / bits, |this, sum, index| {
            let sources = factors(this, index);
            let product = this.compute(Mul, ty, &sources);
            this.compute(add, ty, &[sum, product])
        });
        self.compute(add, ty, &[products, c])
    }

    /// `function` on sources of this kind. An integer sum that is to be clamped saturates.
    fn apply(&mut self, function: Function, kind: Kind, clamp: bool, [a, mut b, c]: [Value; 3]) -> Value {
        let ty = type_of(kind);
        let function = match function {
            Add if clamp && !kind.is_float() => AddSaturating,
            Sub if clamp && !kind.is_float() => SubSaturating,
            _ => function,
        };
        match (kind, function) {
            (Kind::F16, Add | Sub | Mul | Fma | Min | Max) => {}
            (Kind::F16, _) => {
                let a = self.convert(a, F16, F32);
                let [b, c] =
                    if function == DivideFixup { [b, c].map(|x| self.convert(x, F16, F32)) } else { [b, c] };
                let value = self.compute(function, F32, &[a, b, c]);
                return match function {
                    FrexpExponent => value,
                    // Narrowing must not round up to 1.
                    Fract => {
                        let below_one = word((1.0f32 - 1.0 / 2048.0).to_bits());
                        let is_above = self.compare(Condition::LESS, F32, below_one, value);
                        let held = self.select(1, is_above, below_one, value);
                        self.convert(held, F32, F16)
                    }
                    // These can overflow even in `F32`.
                    Exp2 | Ldexp => {
                        let half = self.convert(value, F32, F16);
                        self.without_overflow(half, F32, &[a])
                    }
                    _ => self.convert(value, F32, F16),
                };
            }
            (Kind::U16 | Kind::I16, ShiftLeft | ShiftRight) => b = self.int(And, b, word(15)),
            (Kind::U32 | Kind::I32, Mul24) if clamp => self.refuse(),
            _ => {}
        }
        self.compute(function, ty, &[a, b, c])
    }

    pub fn evaluate(&mut self, vector: &Vector, sources: [Value; 3]) -> Value {
        let [dst_kind, kind, _, c_kind] = self.instruction.kinds;
        let ([a, b, c], ty, clamp) = (sources, type_of(kind), vector.clamp);
        let flush = self.mode.of(ty).flush;
        let flag = vector.effect.writes_flag().then(|| self.register(vector.sdst, self.mask_words()));
        match vector.effect {
            Effect::Apply(function) => self.apply(function, kind, clamp, sources),
            Effect::Reversed(function) => self.apply(function, dst_kind, clamp, [b, a, c]),
            Effect::Chain(first, second) => {
                let partial = self.apply(first, kind, clamp, sources);
                self.apply(second, dst_kind, clamp, [partial, c, Value::ZERO])
            }
            Effect::Accumulate | Effect::AccumulatePacked | Effect::FmaLiteral(_) => {
                self.compute(Fma, ty, &sources)
            }
            Effect::Legacy { accumulate } => {
                let [a, b] = self.legacy_factors([a, b]);
                self.compute(if accumulate || c_kind != Kind::None { Fma } else { Mul }, F32, &[a, b, c])
            }
            Effect::NanWins(first, second) => {
                let partial = self.extreme_or_nan(first, ty, a, b);
                if c_kind == Kind::None { partial } else { self.extreme_or_nan(second, ty, partial, c) }
            }
            Effect::Mad(form) => self.unfused(form, ty, sources),
            Effect::ShiftToBytes { signed } => self.shift_to_bytes(signed, sources),
            Effect::Median => self.median(ty, sources),
            Effect::Select => self.select(1, c, b, a),
            Effect::Carry { subtract, reversed } => {
                let (a, b) = if reversed { (b, a) } else { (a, b) };
                let carry_in = c_kind.is_mask().then_some(c);
                let sum = self.produce(1, |dst| Op::Carry { subtract, dst, carry_out: flag, a, b, carry_in });
                let overflowed = flag.filter(|_| clamp).map_or(Value::ZERO, Value::from);
                self.select(1, overflowed, word(if subtract { 0 } else { -1 }), sum)
            }
            Effect::MultiplyWide if !clamp => self.produce(2, |dst| Op::MultiplyWide {
                signed: ty.is_signed(),
                dst,
                carry_out: flag,
                a,
                b,
                c,
            }),
            Effect::DivideScale => {
                self.produce(ty.words(), |dst| Op::DivideScale { ty, dst, scaled: flag, sources, flush })
            }
            Effect::DivideFma => {
                self.produce(ty.words(), |dst| Op::DivideFma { ty, dst, scaled: VCC.into(), sources, flush })
            }
            Effect::Compare(condition) => self.compare(condition, ty, a, b),
            Effect::Classify => self.uniform(|this| {
                this.produce(this.mask_words(), |dst| Op::Classify { ty, dst, value: a, classes: b })
            }),
            Effect::ReadLane => {
                let lane = (self.instruction.kinds[2] != Kind::None).then(|| self.require_scalar(b));
                self.read_lane(a, lane)
            }
            Effect::MoveIndexed { .. } => self.read_indexed(a, 1),
            Effect::Convert
            | Effect::ConvertByte(_)
            | Effect::ConvertFloor { .. }
            | Effect::ConvertNibble
            | Effect::Pack(_)
            | Effect::InsertByte
            | Effect::SaturateBytes => self.conversion(vector.effect, sources),
            _ => self.bit_trick(vector, ty, sources),
        }
    }

    /// `Min` or `Max`, but NaN if either source is.
    fn extreme_or_nan(&mut self, function: Function, ty: Type, a: Value, b: Value) -> Value {
        let nan = Value::Constant(match ty {
            F16 => 0x7e00,
            F32 => 0x7fc0_0000,
            _ => 0x7ff8 << 48,
        });
        let unordered = self.compare(Condition::UNORDERED, ty, a, b);
        let extreme = self.compute(function, ty, &[a, b]);
        self.select(ty.words(), unordered, nan, extreme)
    }

    /// With a NaN among the sources it is the least of the others.
    fn median(&mut self, ty: Type, [a, b, c]: [Value; 3]) -> Value {
        let (low, mut high) = (self.compute(Min, ty, &[a, b]), self.compute(Max, ty, &[a, b]));
        if ty.is_float() {
            let unordered = self.compare(Condition::UNORDERED, ty, a, b);
            let least = self.compute(Min, ty, &[high, c]);
            high = self.select(1, unordered, least, high);
        }
        self.clamp(ty, c, low, high)
    }

    fn bit_trick(&mut self, vector: &Vector, ty: Type, [a, b, c]: [Value; 3]) -> Value {
        match vector.effect {
            Effect::Xnor => {
                let different = self.int(Xor, a, b);
                self.compute(Not, bits_of(ty), &[different])
            }
            Effect::Mul24High => {
                let factors = [a, b].map(|value| self.field(value, 0, 24, ty));
                self.compute(MulHigh, ty, &factors)
            }
            Effect::AlignBytes => {
                let bits = self.int(ShiftLeft, c, word(3));
                self.compute(Funnel, U32, &[a, b, bits])
            }
            Effect::BitMask => self.bit_mask(U32, a, b),
            Effect::LeadingSignBits => self.leading_sign_bits(ty, a),
            Effect::CountLowerLanes { upper } => {
                let count = self.count_lower_lanes(a, upper);
                self.int(Add, count, b)
            }
            Effect::CountOnesAdd => {
                let count = self.compute(CountOnes, U32, &[a]);
                self.int(Add, count, b)
            }
            Effect::SumDifferences { bits, shift, masked } => {
                self.sum_differences([a, b, c], bits.into(), shift, masked, vector.clamp)
            }
            Effect::NextRandom => self.next_random(a),
            Effect::AverageBytes => self.average_bytes([a, b, c]),
            Effect::Cube(part) => self.cube(part, [a, b, c]),
            _ => {
                self.refuse();
                Value::ZERO
            }
        }
    }
}
