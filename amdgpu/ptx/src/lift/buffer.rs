//! Lifts accesses through a buffer resource, by the addressing rules that [`Resource`] defines.

use super::Lifter;
use super::memory::{MAX_ACCESS_WORDS, Part};
use crate::Fault;
use crate::ir::{Id, Op, Space};
use lazyhip_isa::Generation;
use lazyhip_isa::ops::Type::{U32, U64};
use lazyhip_isa::ops::{
    Address, Condition, PRIVATE_RESOURCE, RangeCheck, Resource, ResourceField, Value, Width,
};

/// The words of a resource.
type Words = [Id; 4];

impl Lifter {
    /// The parts of an access in the lanes of `guard`. Each word has a range check of its own if it is
    /// `divisible`.
    pub(super) fn buffer_parts(
        &mut self,
        address: Address,
        width: Width,
        guard: Id,
        divisible: bool,
    ) -> Vec<Part> {
        let Address::Buffer { resource, index, offset, wave_offset, displacement, is_scalar } = address
        else {
            unreachable!("{address:?} is not in a buffer")
        };
        let whole = |guard, space, address| Part::whole(width, guard, space, address);
        let words = [0, 1, 2, 3].map(|word| self.raw(resource.plus(word).into()));
        let offset = self.read(offset, 1);
        let is_private = if address.may_be_private_buffer() {
            self.compare_with(Condition::EQUAL, U32, words[3], PRIVATE_RESOURCE[3].into())
        } else {
            self.predicate(false)
        };
        let is_global = self.not(is_private);
        let mut parts = Vec::new();
        if self.graph.constant(is_private) != Some(0) {
            let (guard, start) = (self.and(guard, is_private), self.frame(wave_offset));
            let checked = if self.graph.constant(offset).is_some() { is_private } else { guard };
            let offset = self.op(Op::Add, &[start, offset]);
            let address = self.private(checked, offset, displacement.into());
            parts = self.split(whole(guard, Space::Private, address), MAX_ACCESS_WORDS);
        }
        if self.graph.constant(is_global) != Some(0) {
            // The displacement wraps in a word, and the step from one word of the access to the next does
            // not.
            let (guard, offset) = (self.and(guard, is_global), self.displace(offset, displacement));
            if is_scalar {
                let offset = self.widen(offset);
                let mut global = self.split(whole(guard, Space::Global, offset), 1);
                self.place_scalar_parts(words, &mut global);
                parts.append(&mut global);
            } else {
                self.refuse_unsupported(words, guard);
                let wave_offset = self.raw(wave_offset);
                let (address, range) = self.place_vector(words, index, [offset, wave_offset], width.bytes());
                let mut part = whole(guard, Space::Global, address);
                if divisible && width.words() > 1 {
                    part.range = Some(range);
                } else {
                    part.guard = self.and(guard, range[0]);
                }
                parts.push(part);
            }
        }
        parts
    }

    fn resource_field(&mut self, words: Words, field: ResourceField) -> Id {
        self.field(U32, words[field.word], field.from, field.bits)
    }

    fn buffer_base(&mut self, words: Words) -> Id {
        let high = self.resource_field(words, Resource::BASE_HIGH);
        self.op(Op::Pack, &[words[0], high])
    }

    fn refuse_unsupported(&mut self, words: Words, guard: Id) {
        let [first, second, third] =
            Resource::unsupported(self.isa.generation).map(|field| self.resource_field(words, field));
        let others = self.or(second, third);
        let any = self.or(first, others);
        let [is_odd, has_records] =
            [any, words[2]].map(|word| self.compare_with(Condition::DIFFERENT, U32, word, 0));
        let is_unsupported = self.and(is_odd, has_records);
        let fails = self.and(guard, is_unsupported);
        self.fail_if(fails, Fault::Instruction);
    }

    /// The address of a lane's access of so many `bytes`, and its [range](Part::range).
    fn place_vector(
        &mut self,
        words: Words,
        index: Value,
        [offset, wave_offset]: [Id; 2],
        bytes: u32,
    ) -> (Id, [Id; 3]) {
        let (generation, has_index) = (self.isa.generation, index != Value::ZERO);
        let index = self.read(index, 1);
        let [mut stride, format, mut check] =
            [Resource::STRIDE, Resource::format(generation), Resource::RANGE_CHECK]
                .map(|field| self.resource_field(words, field));
        if generation.is_gfx9() {
            let has_stride = self.compare_with(Condition::DIFFERENT, U32, stride, 0);
            let with_stride = if has_index { RangeCheck::Index } else { RangeCheck::Raw };
            check = self.pick(has_stride, with_stride as i64, RangeCheck::Raw as i64);
        }
        if generation == Generation::Gfx12 {
            let (choice, scales) = (
                self.resource_field(words, Resource::STRIDE_SCALE),
                self.word(u32::from_le_bytes(Resource::STRIDE_SCALES)),
            );
            let from = self.with(Op::ShiftLeft, choice, 3);
            let scale = self.op(Op::ShiftRight { signed: false }, &[scales, from]);
            let scale = self.with(Op::And, scale, 0xff);
            stride = self.op(Op::Mul, &[stride, scale]);
        }
        let mut address = self.buffer_base(words);
        address = self.advance(address, wave_offset);
        if has_index {
            let skipped = self.op(Op::MulWide { signed: false }, &[index, stride]);
            address = self.op(Op::Add, &[address, skipped]);
        }
        let has_record = self.compare(Condition::LESS, U32, index, words[2]);
        let has_any = self.compare_with(Condition::DIFFERENT, U32, words[2], 0);
        let is_bound = self.compare_with(Condition::DIFFERENT, U32, format, 0);
        let (none, room) = (self.word(0), self.saturating_sub(words[2], wave_offset));
        // The access must end within `limit`, if its offset counts at all.
        let (mut limit, mut counted) = (room, offset);
        for (kind, its_limit, its_offset) in [
            (RangeCheck::IndexAndOffset, self.select(has_record, stride, none), offset),
            (RangeCheck::Index, self.pick(has_record, -1, 0), none),
            (RangeCheck::NotEmpty, self.pick(has_any, -1, 0), none),
        ] {
            let is_chosen = self.compare_with(Condition::EQUAL, U32, check, kind as u64);
            (limit, counted) =
                (self.select(is_chosen, its_limit, limit), self.select(is_chosen, its_offset, counted));
        }
        let (limit, last_byte) = (self.select(is_bound, limit, none), self.word(bytes - 1));
        let starts = self.saturating_sub(limit, last_byte);
        let range = [self.compare(Condition::LESS, U32, counted, starts), counted, limit];
        (self.advance(address, offset), range)
    }

    /// Turns the offset of each word of a scalar load into an address, and clears its guard if it is out of range.
    fn place_scalar_parts(&mut self, words: Words, parts: &mut [Part]) {
        let (base, stride, one) =
            (self.buffer_base(words), self.resource_field(words, Resource::STRIDE), self.word(1));
        let has_stride = self.compare_with(Condition::DIFFERENT, U32, stride, 0);
        let record_bytes = self.select(has_stride, stride, one);
        let size = self.op(Op::MulWide { signed: false }, &[record_bytes, words[2]]);
        for part in parts {
            let start = self.with(Op::And, part.address, !3);
            let in_range = self.compare(Condition::LESS, U64, start, size);
            let address = self.op(Op::Add, &[base, part.address]);
            part.guard = self.and(part.guard, in_range);
            part.address = self.with(Op::And, address, !3);
        }
    }
}
