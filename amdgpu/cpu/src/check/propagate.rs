//! Follows undefined bits through the operations on registers, and reports a branch that depends on them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Action;
use super::bit_rules::{self, Bits, all_bits, and_above};
use super::detours::Detour;
use super::probe::Watch;
use super::taint::Taint;
use crate::cross_lane::place;
use crate::{LANES, members};
use lazyhip_isa::ops::{EXEC, INDEXED_SPAN, Lanes, Matrix, Op, Register, Span, Value};

/// A lane, as its subwave and its number there.
pub type At = (usize, usize);

/// The sources of an operation in one lane.
struct Sources<'a, 'b, 'grid> {
    watch: &'a mut Watch<'b, 'grid>,
    at: At,
    /// Of all that have been read.
    taint: Option<Taint>,
}

impl Sources<'_, '_, '_> {
    fn read(&mut self, value: Value, words: u16) -> Bits {
        if words == 0 {
            return Bits::default();
        }
        let taint = self.watch.taint_of(value, words, self.at);
        self.taint = Taint::union(self.taint, taint);
        Bits {
            value: self.watch.group.read(value, words, self.at.0, self.at.1),
            undefined: taint.map_or(0, |taint| taint.bits),
        }
    }

    /// The lane's bit of a lane mask if `per_lane`, and otherwise the whole scalar.
    fn flag(&mut self, value: Value, per_lane: bool) -> Bits {
        if !per_lane {
            return self.read(value, 1);
        }
        let (before, mask) = (self.taint, self.read(value.word(self.watch.group.half(self.at.0) as u16), 1));
        let bit = Bits { value: mask.value >> self.at.1 & 1, undefined: mask.undefined >> self.at.1 & 1 };
        if bit.undefined == 0 {
            self.taint = before;
        }
        bit
    }

    /// The undefined bits of the result, whether its carry or condition is undefined, and whether it is only a copy.
    fn outcome(&mut self, op: &Op) -> (u64, bool, bool) {
        match *op {
            Op::Compute { function, ty, sources, .. } => {
                let widths = function.signature(ty).1;
                let sources = [0, 1, 2].map(|index| self.read(sources[index], widths[index]));
                (bit_rules::compute(function, ty, sources), false, bit_rules::only_moves(function))
            }
            Op::Compare { condition, ty, a, b, .. } | Op::CompareLanes { condition, ty, a, b, .. } => {
                let is_undefined =
                    bit_rules::compare(condition, ty, self.read(a, ty.words()), self.read(b, ty.words()));
                (is_undefined.into(), is_undefined, false)
            }
            Op::Classify { ty, value, classes, .. } => {
                let undefined = self.read(value, ty.words()).undefined & all_bits(ty)
                    | self.read(classes, 1).undefined & 0x3ff;
                (0, undefined != 0, false)
            }
            Op::Select { dst, condition, if_set, if_clear } => {
                let condition = self.flag(condition, dst.is_vector());
                if condition.has_one() || condition.is_zero() {
                    self.taint = None;
                    return (
                        self.read(if condition.has_one() { if_set } else { if_clear }, 1).undefined,
                        false,
                        true,
                    );
                }
                let (a, b) = (self.read(if_set, 1), self.read(if_clear, 1));
                (a.value ^ b.value | a.undefined | b.undefined, false, false)
            }
            Op::Carry { dst, a, b, carry_in, .. } => {
                let carry = carry_in.map_or(0, |carry| self.flag(carry, dst.is_vector()).undefined);
                let undefined = and_above(self.read(a, 1).undefined | self.read(b, 1).undefined | carry);
                (undefined, undefined != 0, false)
            }
            Op::MultiplyWide { a, b, c, .. } => {
                let (a, b) = (self.read(a, 1), self.read(b, 1));
                let product = if a.is_zero() || b.is_zero() { 0 } else { a.undefined | b.undefined };
                let undefined = and_above(product | self.read(c, 2).undefined);
                (undefined, undefined != 0, false)
            }
            Op::DivideScale { ty, sources, .. } | Op::DivideFma { ty, sources, .. } => {
                let is_undefined =
                    sources.iter().fold(0, |all, &source| all | self.read(source, ty.words()).undefined) != 0;
                (if is_undefined { u64::MAX } else { 0 }, is_undefined, false)
            }
            _ => (0, false, false),
        }
    }
}

impl Watch<'_, '_> {
    /// Where a register's taint is kept.
    fn home(&self, register: Register, (subwave, lane): At) -> At {
        if register.is_vector() { (subwave, lane) } else { (subwave - self.group.half(subwave), 0) }
    }

    pub fn taint_of(&mut self, value: Value, words: u16, at: At) -> Option<Taint> {
        let Value::Register(first) = value else { return None };
        let (subwave, lane) = self.home(first, at);
        (0..words).fold(None, |all, index| {
            let word = self.taints().get(first.plus(index), subwave, lane);
            Taint::union(all, word.and_then(|word| word.with_bits(word.bits << (32 * (index % 2)))))
        })
    }

    pub fn set_taint(&mut self, Span { first, words }: Span, at: At, taint: Option<Taint>) {
        let (subwave, lane) = self.home(first, at);
        for index in 0..words {
            self.taints().set(
                first.plus(index),
                subwave,
                lane,
                taint.and_then(|taint| taint.word(index % 2)),
            );
        }
    }

    /// The lanes of a subwave in which some of these registers is tainted.
    pub fn tainted_lanes(&mut self, span: Span, subwave: usize) -> u32 {
        let (home, _) = self.home(span.first, (subwave, 0));
        let lanes = span.registers().fold(0, |all, register| all | self.taints().lanes(register, home));
        if span.first.is_vector() { lanes } else { lanes.wrapping_neg() }
    }

    /// Does to the taints what the operation is about to do to the registers.
    pub fn propagate(&mut self, op: &Op, detour: Option<&Arc<Detour>>) {
        for wave in self.group.active_waves() {
            self.propagate_in(op, &wave);
            let exec = Span::mask(EXEC, self.group.wave_size);
            if let Some(taint) = self.taint_of(EXEC.into(), exec.words, (wave.start, 0)) {
                match detour {
                    Some(detour) => self.begin_doubt(detour, wave.start, taint),
                    None => self.report_use(
                        taint,
                        Action::Branch,
                        (wave.start, taint.bits.trailing_zeros() as usize),
                    ),
                }
                self.set_taint(exec, (wave.start, 0), None);
            }
        }
    }

    pub fn report_use(&self, taint: Taint, action: Action, (subwave, lane): At) {
        taint.origin.report(self.context.grid, self.deed(action, subwave, lane));
    }

    /// Checks the scalars of a branch, or of a jump to an address.
    pub fn decide(&mut self, read: Span, is_branch: bool) {
        for wave in self.group.active_waves() {
            let Some(taint) = self.taint_of(read.first.into(), read.words, (wave.start, 0)) else { continue };
            let value = self.group.read(read.first.into(), read.words, wave.start, 0);
            if !is_branch || value & !taint.bits == 0 {
                let action = if is_branch { Action::Branch } else { Action::Address };
                self.report_use(taint, action, (wave.start, self.group.first_lane_of_wave(wave.start)));
            }
        }
    }

    fn active_lanes(&self, wave: &Range<usize>) -> Vec<At> {
        wave.clone()
            .flat_map(|subwave| members(self.group.exec(subwave)).map(move |lane| (subwave, lane)))
            .collect()
    }

    fn propagate_in(&mut self, op: &Op, wave: &Range<usize>) {
        let (word, first) = (|first| Span { first, words: 1 }, (wave.start, 0));
        let scalar = |this: &mut Self, value| this.group.read(value, 1, wave.start, 0);
        let indexed = |this: &mut Self, base: Register, index| {
            let register = base.plus(scalar(this, index).min(INDEXED_SPAN.into()) as u16);
            (Span::indexed(base).contains(register) && this.group.has(register)).then_some(register)
        };
        match *op {
            Op::ReadLane { dst, source, lane } => {
                let lane =
                    lane.map_or(self.group.first_lane_of_wave(wave.start) as u64, |lane| scalar(self, lane));
                let taint = self.taint_of(source, 1, place(wave, lane));
                self.set_taint(word(dst), first, taint);
            }
            Op::WriteLane { dst, source, lane } => {
                let (at, taint) = (place(wave, scalar(self, lane)), self.taint_of(source, 1, first));
                self.set_taint(word(dst), at, taint);
            }
            Op::Shuffle { dst, source, from, read_inactive, found } => {
                let lanes = self.active_lanes(wave);
                let moved: Vec<_> =
                    lanes.iter().map(|&at| self.shuffled(wave, at, source, from, read_inactive)).collect();
                lanes.into_iter().zip(moved).for_each(|(at, taint)| self.set_taint(word(dst), at, taint));
                found
                    .into_iter()
                    .for_each(|found| self.set_taint(Span::mask(found, self.group.wave_size), first, None));
            }
            Op::Scatter { dst, source, to } => {
                let lanes = self.active_lanes(wave);
                let send = |&(subwave, lane): &At| {
                    (
                        place(wave, self.group.read(to, 1, subwave, lane)),
                        self.taint_of(source, 1, (subwave, lane)),
                    )
                };
                let sent: BTreeMap<_, _> = lanes.iter().map(send).collect();
                lanes
                    .into_iter()
                    .for_each(|at| self.set_taint(word(dst), at, sent.get(&at).copied().flatten()));
            }
            Op::ReadIndexed { dst, base, index } => {
                let source = indexed(self, base, index).map_or(Value::ZERO, Value::from);
                self.lane_by_lane(&Op::move_to(dst, source, 1), wave);
            }
            Op::WriteIndexed { base, index, source } => indexed(self, base, index)
                .into_iter()
                .for_each(|dst| self.lane_by_lane(&Op::move_to(dst, source, 1), wave)),
            Op::Matrix(ref matrix) => self.multiply(matrix, wave),
            _ => self.lane_by_lane(op, wave),
        }
    }

    fn shuffled(
        &mut self,
        wave: &Range<usize>,
        at: At,
        source: Register,
        from: Lanes,
        read_inactive: bool,
    ) -> Option<Taint> {
        let number = match from {
            Lanes::Fixed(pattern) => pattern.source(((at.0 - wave.start) * LANES + at.1) as u8)?.into(),
            Lanes::Index(index) => match self.taint_of(index, 1, at) {
                Some(taint) if taint.bits % (wave.len() * LANES) as u64 != 0 => {
                    return Some(Taint { bits: u32::MAX.into(), origin: taint.origin.computed() });
                }
                _ => self.group.read(index, 1, at.0, at.1),
            },
        };
        let (subwave, lane) = place(wave, number);
        self.taint_of(source.into(), 1, (subwave, lane))
            .filter(|_| read_inactive || self.group.exec(subwave) >> lane & 1 == 1)
    }

    fn lane_by_lane(&mut self, op: &Op, wave: &Range<usize>) {
        let wave_size = self.group.wave_size;
        let mut writes = op.writes(wave_size);
        let result =
            if matches!(op, Op::CompareLanes { .. } | Op::Classify { .. }) { None } else { writes.next() };
        let (flag, per_lane) = (writes.next(), result.is_none_or(|span| span.first.is_vector()));
        let mut flags = None;
        for subwave in wave.clone().take(if per_lane { 2 } else { 1 }) {
            let (active, mut tainted) = (if per_lane { self.group.exec(subwave) } else { 1 }, 0);
            op.for_each_read(wave_size, |span| tainted |= self.tainted_lanes(span, subwave));
            for lane in members(active & tainted) {
                let mut sources = Sources { watch: self, at: (subwave, lane), taint: None };
                let (bits, is_flag_undefined, is_copy) = sources.outcome(op);
                let origin =
                    sources.taint.map(|taint| if is_copy { taint.origin } else { taint.origin.computed() });
                let taint = |bits| Taint { bits, origin: origin? }.with_bits(bits);
                let bit = u64::from(is_flag_undefined) << ((subwave - wave.start) * LANES + lane);
                flags = Taint::union(flags, taint(bit));
                result.into_iter().for_each(|span| self.set_taint(span, (subwave, lane), taint(bits)));
            }
            for register in result.into_iter().flat_map(Span::registers) {
                self.taints().define(register, subwave, active & !tainted);
            }
        }
        flag.into_iter().for_each(|span| self.set_taint(span, (wave.start, 0), flags));
    }

    /// An element of the result is undefined if its row of `A`, its column of `B` or its own element of `C` is.
    fn multiply(&mut self, matrix: &Matrix, wave: &Range<usize>) {
        let product = matrix.product;
        let (size, depth) = (usize::from(product.size), usize::from(product.depth));
        // The word that an element starts in, its words and bits, and its lane.
        let locate = |which: usize, block, across, along| {
            let (storage, bits) = (matrix.storage[which], product.formats[which].bits());
            let at = storage.layout.place(block, across, along);
            let start = usize::from(storage.first_bit) + at.slot * usize::from(storage.pitch);
            let mask = u64::MAX >> (64 - bits) << (start % 32);
            ((start / 32) as u16, if mask >> 32 == 0 { 1 } else { 2 }, mask, place(wave, at.lane as u64))
        };
        let element = |this: &mut Self, first: Value, (word, words, mask, at): (u16, u16, u64, At)| {
            this.taint_of(first.word(word), words, at).filter(|taint| taint.bits & mask != 0)
        };
        let mut results = Vec::new();
        for block in 0..product.blocks.into() {
            let [rows, columns] = [0, 1].map(|which| {
                let stored = if which == 0 && product.is_sparse { depth / 2 } else { depth };
                let first = matrix.factors[which].into();
                let line = |across| {
                    (0..stored).find_map(|along| element(self, first, locate(which, block, across, along)))
                };
                (0..size).map(line).collect::<Vec<_>>()
            });
            for (row, column) in (0..size * size).map(|index| (index / size, index % size)) {
                let at = locate(2, block, column, row);
                results
                    .push((at, rows[row].or(columns[column]).or_else(|| element(self, matrix.addend, at))));
            }
        }
        for ((word, words, bits, at), taint) in results {
            let span = Span { first: matrix.dst.plus(word), words };
            let kept =
                self.taint_of(span.first.into(), words, at).and_then(|old| old.with_bits(old.bits & !bits));
            self.set_taint(
                span,
                at,
                Taint::union(taint.map(|taint| Taint { bits, origin: taint.origin.computed() }), kept),
            );
        }
    }
}
