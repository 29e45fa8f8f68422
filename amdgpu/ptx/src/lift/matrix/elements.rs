//! Takes the elements of a matrix out of its words, and puts sums back. An element becomes an `I32`, an `F32` or an
//! `F64`, which holds it exactly.

use crate::ir::{Builder, Id, Kind, Op};
use lazyhip_isa::ops::Function::*;
use lazyhip_isa::ops::Type::{self, *};
use lazyhip_isa::ops::{Condition, FloatMode, Format, Matrix, Storage};

/// The bits of an `F32` that count in [`Format::Xf32`].
const XF32_BITS: u64 = 0xffff_e000;

pub fn type_of(format: Format) -> Type {
    match format {
        Format::I32 | Format::I8 | Format::I4 => I32,
        Format::U8 | Format::U4 => U32,
        Format::F64 => F64,
        _ => F32,
    }
}

impl Builder {
    /// The bits from `from` on, in the low bits of a word.
    pub(super) fn bits_from(&mut self, words: &[Id], from: usize, bits: usize) -> Id {
        let (low, shift) = (words[from / 32], from % 32);
        if shift + bits <= 32 {
            return self.with(Op::ShiftRight { signed: false }, low, shift as u64);
        }
        let shift = self.word(shift as u32);
        self.compute(Funnel, U32, &[words[from / 32 + 1], low, shift])
    }

    pub(super) fn unpack(&mut self, words: &[Id], format: Format, storage: &Storage) -> Vec<Id> {
        let pitch = usize::from(storage.pitch);
        let element = |slot: usize| {
            let bits = match format {
                Format::F64 => self.op(Op::Pack, &words[2 * slot..][..2]),
                _ => self.bits_from(
                    words,
                    usize::from(storage.first_bit) + slot * pitch,
                    format.bits() as usize,
                ),
            };
            self.element(bits, format, storage, slot)
        };
        (0..32 * words.len() / pitch).map(element).collect()
    }

    /// Every element of a matrix that is a constant.
    pub(super) fn constant_elements(&mut self, bits: u64, matrix: &Matrix, count: usize) -> Vec<Id> {
        let format = matrix.product.formats[2];
        let bits = self.constant(Kind::of_words(type_of(format).words()), bits);
        vec![self.element(bits, format, &matrix.storage[2], 0); count]
    }

    fn element(&mut self, bits: Id, format: Format, storage: &Storage, slot: usize) -> Id {
        let ty = type_of(format);
        let mut value = match format {
            Format::F64 | Format::F32 | Format::I32 => bits,
            _ if !ty.is_float() => self.field(ty, bits, 0, format.bits()),
            Format::Xf32 => {
                let quiet = self.canonical(bits, false);
                self.with(Op::And, quiet, XF32_BITS)
            }
            _ => {
                let bits = if storage.flush { self.flushed_halves(bits, format) } else { bits };
                self.compute(if format == Format::F16 { Convert(F16) } else { Widen(format) }, F32, &[bits])
            }
        };
        if storage.flush && format == Format::F32 {
            value = self.canonical(value, true);
        }
        for (function, wanted) in [(Abs, storage.abs), (Neg, storage.negate[slot % 2])] {
            if wanted {
                value = self.compute(function, ty, &[value]);
            }
        }
        value
    }

    /// The same `F32`, except that a NaN becomes quiet, and with `flush` a denormal becomes zero.
    pub(super) fn canonical(&mut self, value: Id, flush: bool) -> Id {
        let zero = self.word((-0.0_f32).to_bits());
        self.op(Op::Compute(Add, F32, FloatMode { flush, ..FloatMode::default() }), &[value, zero])
    }

    /// Makes zeros of the denormals in a word that has two floats of 16 bits.
    pub(super) fn flushed_halves(&mut self, word: Id, format: Format) -> Id {
        const SIGNS: u64 = 0x8000_8000;
        let infinity = format.small_float().and_then(|small| small.infinity);
        let exponents = u64::from(infinity.expect("a float of 16 bits")) * 0x1_0001;
        // Any exponent but zero carries into the place of the sign.
        let fields = self.with(Op::And, word, exponents);
        let carried = self.with(Op::Add, fields, exponents);
        let tops = self.with(Op::And, carried, SIGNS);
        let bottoms = self.with(Op::ShiftRight { signed: false }, tops, 15);
        let magnitudes = self.op(Op::Sub, &[tops, bottoms]);
        let kept = self.with(Op::Or, magnitudes, SIGNS);
        self.and(word, kept)
    }

    /// The words of `D`. Where they have bits that belong to no sum, those come from `old`.
    pub(super) fn pack_sums(&mut self, sums: &[Id], matrix: &Matrix, old: &[Id]) -> Vec<Id> {
        let (format, storage) = (matrix.product.formats[2], &matrix.storage[2]);
        let sums: Vec<_> = sums.iter().map(|&sum| self.finished(sum, matrix)).collect();
        match format {
            Format::F64 => sums.into_iter().flat_map(|sum| self.halves(sum)).collect(),
            _ if matrix.keeps_part_of_dst() => {
                let from = u64::from(storage.first_bit);
                let merged = |(sum, &old)| {
                    let parts =
                        [self.with(Op::ShiftLeft, sum, from), self.with(Op::And, old, 0xffff_0000 >> from)];
                    self.op(Op::Or, &parts)
                };
                sums.into_iter().zip(old).map(merged).collect()
            }
            _ => self.pack(&sums, format.bits()),
        }
    }

    /// Words that are filled with fields of this many `bits`. No field has other bits set.
    pub(super) fn pack(&mut self, fields: &[Id], bits: u32) -> Vec<Id> {
        let word = |fields: &[Id]| {
            (1..).zip(&fields[1..]).fold(fields[0], |word, (index, &field)| {
                let moved = self.with(Op::ShiftLeft, field, (index * bits).into());
                self.or(word, moved)
            })
        };
        fields.chunks((32 / bits) as usize).map(word).collect()
    }

    /// The bits of a sum in its own format.
    fn finished(&mut self, mut sum: Id, matrix: &Matrix) -> Id {
        let format = matrix.product.formats[2];
        if type_of(format) != F32 {
            return sum;
        }
        if matrix.storage[2].flush {
            sum = self.canonical(sum, true);
        }
        if matrix.saturates {
            let largest = match format {
                Format::F16 => 65504.0,
                Format::Bf16 => f32::from_bits(0x7f7f << 16),
                _ => f32::MAX,
            };
            let clamped =
                [(Min, largest), (Max, -largest)].into_iter().fold(sum, |value, (function, limit)| {
                    let limit = self.word(limit.to_bits());
                    self.compute(function, F32, &[value, limit])
                });
            let is_nan = self.compare(Condition::UNORDERED, F32, sum, sum);
            sum = self.select(is_nan, sum, clamped);
        }
        match format {
            Format::F16 => self.compute(Convert(F32), F16, &[sum]),
            Format::Bf16 => self.compute(Round(format), F32, &[sum]),
            _ => sum,
        }
    }
}
