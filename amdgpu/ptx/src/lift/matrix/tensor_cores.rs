//! A matrix product by `mma`, between moves to and from its arrangements. The stage `layouts` removes most of those.
//!
//! The product is transposed, so AMD's `B` is `mma`'s first factor. A lane's adjacent sums then stay adjacent.

use super::elements::type_of;
use crate::ir::{Arrangement, Id, Mma, Op, Relayout};
use crate::lift::Lifter;
use lazyhip_isa::ops::Function::*;
use lazyhip_isa::ops::Type::*;
use lazyhip_isa::ops::{Format, Layout, Matrix, Register, Value};

/// The names of the bits of a word's number. Those of the index across start at zero.
const ALONG: u8 = 8;
/// Tells the words of an `F64` apart.
const HIGH_WORD: u8 = 16;
/// The bits of an index that run through the eight rows or columns of an `mma`.
const TILE_BITS: u8 = 3;

pub struct Plan {
    mma: Mma,
    /// For AMD's `A`, its `B` and its sums. A factor's registers count the tiles across, and then the words along, except
    /// that the words of `A` which one `mma` takes come first: it needs them in adjacent registers. Those of the sums
    /// count two adjacent rows, then tiles of columns, and then tiles of rows.
    relayouts: [Relayout; 3],
}

/// The format in which tensor cores take a factor, and the first architecture that has it. It holds every value exactly.
fn carrier(format: Format) -> Option<(Format, u32)> {
    Some(match format {
        Format::F32 | Format::I32 | Format::Scale => return None,
        Format::F64 | Format::Xf32 | Format::Bf16 => (format, 80),
        Format::I8 | Format::I4 => (Format::I8, 75),
        Format::U8 | Format::U4 => (Format::U8, 75),
        _ => (Format::F16, 75),
    })
}

/// AMD's arrangement, if there are `pitch` bits to a slot. `None` if a modifier redirects its lanes.
fn arrangement(layout: &Layout, size: u8, along: u8, pitch: u32) -> Option<Arrangement> {
    let within_word = (32 / pitch).max(1).ilog2() as u8;
    let (mut lanes, mut registers) = ([Arrangement::COPY; 6], Vec::new());
    let across = (0..size.ilog2() as u8).map(|bit| (bit, layout.place(0, 1 << bit, 0)));
    for (name, place) in
        across.chain((0..along.ilog2() as u8).map(|bit| (ALONG + bit, layout.place(0, 0, 1 << bit))))
    {
        match (place.lane, place.slot) {
            (lane, 0) if lane.is_power_of_two() && layout.place(0, 0, 0).lane == 0 => {
                lanes[lane.ilog2() as usize] = name
            }
            (0, 1..) if name >= ALONG + within_word => registers.push(name),
            (0, 1..) => {}
            _ => return None,
        }
    }
    let [in_warp @ .., half] = lanes;
    let high_word = (pitch == 64).then_some(HIGH_WORD);
    let registers: Vec<_> =
        high_word.into_iter().chain(registers).chain((half != Arrangement::COPY).then_some(half)).collect();
    Arrangement::new(in_warp, &registers)
}

/// From AMD's arrangement to the one with these `lanes`, whose registers count the other bits: those that are `first`,
/// and then the rest in order.
fn relayout(from: Arrangement, lanes: [u8; 5], first: &[u8]) -> Option<Relayout> {
    let names = from.lanes.iter().chain(from.register_bits()).copied();
    let mut registers: Vec<_> =
        names.filter(|name| *name != Arrangement::COPY && !lanes.contains(name)).collect();
    registers.sort_by_key(|&name| (name != HIGH_WORD, !first.contains(&name), name));
    Some(Relayout { from, to: Arrangement::new(lanes, &registers)?, for_tensor_cores: true })
}

impl Plan {
    /// `None` if the product is of a kind, or too small, for the tensor cores of this architecture.
    pub fn of(matrix: &Matrix, architecture: u32) -> Option<Self> {
        let (product, storage) = (matrix.product, &matrix.storage);
        let [(a, since), (b, _)] = [carrier(product.formats[0])?, carrier(product.formats[1])?];
        if architecture < since || product.blocks > 1 || product.is_sparse || matrix.scales.is_some() {
            return None;
        }
        let [rows, columns] =
            [0, 1].map(|index| arrangement(&storage[index].layout, product.size, product.depth, a.bits()));
        let (rows, columns) = (rows?, columns?);
        let sums = arrangement(&storage[2].layout, product.size, product.size, storage[2].pitch.into())?;

        // The order of the terms is free. Four threads share a row best if they take adjacent words of one lane.
        let in_lane = storage[0].layout.slots() as u32 * a.bits() / 32;
        let (adjacent, halves) = rows.register_bits().split_at(in_lane.ilog2() as usize);
        let is_term = |name: &u8| (ALONG..HIGH_WORD).contains(name);
        let terms: Vec<_> =
            adjacent.iter().chain(&rows.lanes).chain(halves).copied().filter(is_term).collect();
        let &[first, second, ref further @ ..] = &terms[..] else { return None };
        // So is the order of the rows. Those of adjacent sums come first.
        let mut order: Vec<_> = (0..TILE_BITS).collect();
        order.sort_by_key(|&bit| storage[2].layout.place(0, 0, 1 << bit).slot != 1);
        let is_small = a == Format::F64 || architecture < 80;
        let row_groups = if is_small && a != Format::F16 { 1 } else { 2 };
        let together = further.iter().copied().min().filter(|_| !is_small);
        let depth = if together.is_some() { 2 } else { 1 };
        let relayouts = [
            relayout(rows, [first, second, order[0], order[1], order[2]], together.as_slice())?,
            relayout(columns, [first, second, 0, 1, 2], &[])?,
            relayout(sums, [ALONG + order[1], ALONG + order[2], 0, 1, 2], &[ALONG + order[0]])?,
        ];
        // A sum saturates only after its last term.
        let saturates = matrix.saturates && product.formats[2] == Format::I32 && 1 << further.len() == depth;
        Some(Self { mma: Mma { formats: [b, a], row_groups, depth, saturates }, relayouts })
    }
}

impl Lifter {
    /// The words of `D`, for one lane after the other.
    pub(super) fn multiply_on_tensor_cores(&mut self, matrix: &Matrix, plan: &Plan) -> Vec<Id> {
        let (mma, for_sums, format) = (plan.mma, plan.relayouts[2], matrix.product.formats[2]);
        let [rows, columns] = [0, 1].map(|index| self.factor(matrix, index, plan));
        let tiles = usize::from(matrix.product.size >> TILE_BITS);
        let arranged = |this: &mut Self, first: Register| {
            let words = this.operand(first, matrix.storage[2].words()).concat();
            this.relayout(for_sums, &words)
        };
        let mut sums = match matrix.addend {
            Value::Constant(bits) => self.constant_elements(bits, matrix, 2 * tiles * tiles),
            Value::Register(first) => {
                let words = arranged(self, first);
                self.unpack(&words, format, &matrix.storage[2])
            }
        };
        if matrix.saturates && format == Format::I32 && !mma.saturates {
            let mut products = vec![self.word(0); sums.len()];
            self.add_products(mma, tiles, [&rows, &columns], &mut products);
            sums = sums
                .into_iter()
                .zip(products)
                .map(|(sum, product)| self.compute(AddSaturating, I32, &[sum, product]))
                .collect();
        } else {
            self.add_products(mma, tiles, [&rows, &columns], &mut sums);
        }
        let old = if matrix.keeps_part_of_dst() { arranged(self, matrix.dst) } else { Vec::new() };
        let words = self.pack_sums(&sums, matrix, &old);
        self.relayout(for_sums.inverse(), &words)
    }

    fn relayout(&mut self, relayout: Relayout, words: &[Id]) -> Vec<Id> {
        // Where the upper lanes of a wave have nothing, or only copies, their words are left out.
        let node = self.op(Op::Relayout(relayout), &words[..relayout.from.words()]);
        self.words(node, relayout.to.words())
    }

    fn factor(&mut self, matrix: &Matrix, index: usize, plan: &Plan) -> Vec<Id> {
        let (format, storage) = (matrix.product.formats[index], &matrix.storage[index]);
        let (carrier, words) =
            (plan.mma.formats[1 - index], self.operand(matrix.factors[index], storage.words()).concat());
        if carrier != format {
            let elements = self.unpack(&words, format, storage);
            let narrowed = |element| match type_of(format) {
                F32 => self.compute(Convert(F32), F16, &[element]),
                _ => self.with(Op::And, element, 0xff),
            };
            let fields: Vec<_> = elements.into_iter().map(narrowed).collect();
            let words = self.pack(&fields, carrier.bits());
            return self.relayout(plan.relayouts[index], &words);
        }
        // These changes come after the move, so that it can merge with the loads before it.
        let [even, odd] = storage.negate.map(u64::from);
        let arranged = self.relayout(plan.relayouts[index], &words).into_iter().enumerate();
        let modified = |(number, word): (usize, Id)| match format {
            Format::F16 | Format::Bf16 => {
                let word = if storage.flush { self.flushed_halves(word, format) } else { word };
                self.with(Op::Xor, word, even << 15 | odd << 31)
            }
            Format::F64 if number % 2 == 1 => self.with(Op::Xor, word, even << 31),
            // Tensor cores ignore the low bits, even if only those make it a NaN.
            Format::Xf32 => self.canonical(word, false),
            _ => word,
        };
        arranged.map(modified).collect()
    }

    fn add_products(&mut self, mma: Mma, tiles: usize, [rows, columns]: [&[Id]; 2], sums: &mut [Id]) {
        let (width, groups, depth) =
            (mma.words_in_a_register(), usize::from(mma.row_groups), usize::from(mma.depth));
        for first in (0..rows.len() / width / tiles).step_by(depth) {
            for (number, own) in sums.chunks_mut(2 * groups).enumerate() {
                let (row, column) = (number * groups / tiles, number * groups % tiles);
                let mut args = Vec::new();
                for along in first..first + depth {
                    args.extend(&columns[(along * tiles + column) * width..][..groups * width]);
                }
                args.extend(&rows[(first * tiles + row * depth) * width..][..depth * width]);
                for &sum in &*own {
                    if width == 2 { args.extend(self.halves(sum)) } else { args.push(sum) }
                }
                let node = self.op(Op::Mma(mma), &args);
                for (sum, words) in own.iter_mut().zip(self.words(node, mma.words()[2]).chunks(width)) {
                    *sum = if width == 2 { self.op(Op::Pack, words) } else { words[0] };
                }
            }
        }
    }
}
