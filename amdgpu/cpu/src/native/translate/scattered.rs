//! Accesses whose lanes may have any addresses within one allocation, and any of which may be inactive.

use super::address::{Addresses, Data};
use super::{Chunks, Doubt, Translator};
use crate::native::frame::{range_at, row_at};
use crate::native::graph::Comparison;
use crate::native::instruction::Integer::{Add, And, Or, ShiftLeft, ShiftRight, Sub};
use crate::native::instruction::Type::{Long, Mask, Word};
use crate::native::instruction::{Kind, Node, Relation, Space, Transfer, Unary};
use crate::wave_group::{Row, SUBWAVES};
use lazyhip_isa::ops::Width;

/// How far from the first lane's the other addresses may lie. A gather's offsets are signed words.
const MAX_DISTANCE: u64 = 1 << 29;
/// From one word of a lane's private memory to the next.
pub const PRIVATE_PITCH: i32 = size_of::<[Row; SUBWAVES]>() as i32;

/// The lanes of `masks` may touch the host memory at `origin` plus their offsets.
struct Checked {
    origin: Node,
    offsets: Chunks,
    masks: Chunks,
    /// From one word of a lane's access to the next.
    pitch: i32,
}

impl Translator<'_> {
    /// The bits above a narrow load's are left for the caller to replace.
    pub(super) fn gather(&mut self, addresses: Addresses, width: Width) -> Data {
        let space = addresses.space;
        let Checked { mut origin, mut offsets, masks, pitch } = self.check(addresses, width, false);
        if width == Width::Words(4) && space != Space::Private {
            return self.gather_quads(space, origin, &offsets, &masks);
        }
        let mut shifts = vec![self.every_lane(0); self.chunks];
        if width.bytes() < 4 {
            // The aligned word that holds a byte is in that byte's page.
            let skipped = self.graph.with_constant(And, Long, origin, 3);
            let extra = self.graph.splat(skipped);
            origin = self.graph.integer(Sub, Long, origin, skipped);
            offsets.iter_mut().for_each(|offsets| *offsets = self.int(Add, *offsets, extra));
            self.require_in_words(&offsets, &masks, width);
            for (offsets, shifts) in offsets.iter_mut().zip(&mut shifts) {
                let within = self.int_by(And, *offsets, 3);
                (*offsets, *shifts) = (self.int_by(And, *offsets, !3), self.int_by(ShiftLeft, within, 3));
            }
        }
        let word = |word: u16| {
            self.each_chunk(|this, chunk| {
                let loaded = this.load(
                    space,
                    Transfer::Gather,
                    pitch * i32::from(word),
                    &[origin, offsets[chunk], masks[chunk]],
                );
                this.int(ShiftRight, loaded, shifts[chunk])
            })
        };
        (0..width.words()).map(word).collect()
    }

    /// One load for each lane is faster than four gathers. A lane that is not to load reads the origin.
    fn gather_quads(&mut self, space: Space, origin: Node, offsets: &[Node], masks: &[Node]) -> Data {
        let (zero, none, frame) =
            (self.every_lane(0), self.graph.number(0), self.graph.pure(Kind::Frame, &[]));
        let mut data = vec![Vec::new(); 4];
        for (&offsets, &mask) in offsets.iter().zip(masks) {
            let (offsets, lanes) = (self.graph.select(mask, offsets, zero), self.graph.bits(mask));
            let origin = self.graph.choose(Comparison(Relation::Equal, Word, lanes, none), frame, origin);
            self.store_in_frame(Transfer::Vector(4 * self.graph.width as u8), row_at(0), offsets);
            let words = self.load_quads(space, |this, lane| {
                let offset = this.load_from_frame(Transfer::Scalar(4), row_at(0) + 4 * lane as i32);
                (this.graph.integer(Add, Long, origin, offset), 0)
            });
            data.iter_mut()
                .zip(words)
                .for_each(|(chunks, word)| chunks.push(self.graph.select(mask, word, zero)));
        }
        data
    }

    pub(super) fn scatter(&mut self, addresses: Addresses, width: Width, data: Data, adds: bool) {
        let space = addresses.space;
        let Checked { origin, offsets, masks, pitch } = self.check(addresses, width, true);
        if adds {
            self.require_in_words(&offsets, &masks, width);
        }
        self.note_store(space);
        let (together, bytes) =
            if pitch == 4 { (data.len(), width.bytes()) } else { (1, width.bytes().min(4)) };
        let transfer = if adds { Transfer::AddEachLane } else { Transfer::EachLane(bytes as u8) };
        for chunk in 0..self.chunks {
            for (part, words) in (0..).zip(data.chunks(together)) {
                let words: Vec<Node> = words.iter().map(|chunks| chunks[chunk]).collect();
                self.store_each_lane(
                    space,
                    transfer,
                    (origin, part * pitch),
                    offsets[chunk],
                    masks[chunk],
                    &words,
                );
            }
        }
    }

    pub(super) fn store_each_lane(
        &mut self,
        space: Space,
        transfer: Transfer,
        origin: (Node, i32),
        offsets: Node,
        mask: Node,
        words: &[Node],
    ) {
        let lanes = self.graph.bits(mask);
        if self.graph.uniform_constant(lanes) != Some(0) {
            for (row, &vector) in [offsets].iter().chain(words).enumerate() {
                self.store_in_frame(Transfer::Vector(4 * self.graph.width as u8), row_at(row), vector);
            }
            self.store(space, transfer, origin.1, &[origin.0, lanes]);
        }
    }

    /// Requires that a narrow access lies within an aligned word, and that a wider one starts at one.
    fn require_in_words(&mut self, offsets: &[Node], masks: &[Node], width: Width) {
        let strays = self.each_chunk(|this, chunk| {
            let within = this.int_by(And, offsets[chunk], 3);
            let is_late = this.compare_with(Relation::Greater, within, 4u32.saturating_sub(width.bytes()));
            (chunk, this.graph.integer(And, Mask, is_late, masks[chunk]))
        });
        self.require_no_lane(strays.into_iter().filter(|_| width.bytes() > 1), Doubt::Operation);
    }

    /// The lanes whose `bytes` at these offsets end within a size.
    fn fitting(&mut self, offsets: Node, bytes: u32, size: Node) -> Node {
        let [bytes, zero] = [u64::from(bytes) - 1, 0].map(|bits| self.graph.number(bits));
        let starts = self.graph.integer(Sub, Word, size, bytes);
        let starts = self.graph.choose(Comparison(Relation::Below, Word, size, bytes), zero, starts);
        let starts = self.graph.splat(starts);
        self.graph.compare(Relation::Below, offsets, starts)
    }

    fn check(&mut self, addresses: Addresses, width: Width, writes: bool) -> Checked {
        let masks = self.each_chunk(Self::exec);
        if addresses.space == Space::Global {
            return self.check_global(addresses, width, masks, writes);
        }
        let [origin, size] = self.local_memory(addresses.space);
        let start = self.graph.with_constant(Add, Word, addresses.base, addresses.displacement as u64);
        let start = self.graph.splat(start);
        let offsets = self.each_chunk(|this, chunk| this.int(Add, addresses.low[chunk], start));
        let strays = self.each_chunk(|this, chunk| {
            let fits = this.fitting(offsets[chunk], width.bytes(), size);
            (chunk, this.graph.not(Mask, fits))
        });
        let guards = self.exits.guard_count();
        self.require_no_lane(strays, Doubt::Operation);
        if addresses.space == Space::Shared {
            return Checked { origin, offsets, masks, pitch: 4 };
        }
        self.exits.mark_stack_guard(guards);
        self.require_in_words(&offsets, &masks, width);
        let offsets = self.each_chunk(|this, chunk| {
            let (word, byte, lanes) = (
                this.int_by(ShiftRight, offsets[chunk], 2),
                this.int_by(And, offsets[chunk], 3),
                this.lane_numbers(chunk),
            );
            let (row, column) =
                (this.int_by(ShiftLeft, word, PRIVATE_PITCH.ilog2()), this.int_by(ShiftLeft, lanes, 2));
            let place = this.int(Or, row, column);
            this.int(Or, place, byte)
        });
        Checked { origin, offsets, masks, pitch: PRIVATE_PITCH }
    }

    /// The first lane's address picks the allocation.
    fn check_global(
        &mut self,
        addresses: Addresses,
        width: Width,
        mut masks: Chunks,
        writes: bool,
    ) -> Checked {
        let (Addresses { base, low, high, displacement, limit, .. }, bytes) = (addresses, width.bytes());
        let mut strays = Vec::new();
        for (chunk, limit) in (0..self.chunks).filter_map(|chunk| Some((chunk, limit?))) {
            let [fits, begins] = [bytes, bytes.min(4)].map(|bytes| self.fitting(low[chunk], bytes, limit));
            // Where only some words are in range, those still count.
            strays.push((
                chunk,
                self.graph.integer(crate::native::instruction::Integer::Xor, Mask, fits, begins),
            ));
            masks[chunk] = self.graph.integer(And, Mask, masks[chunk], fits);
        }
        let (mut words, zero) = (self.pack(&masks), self.graph.number(0));
        words.resize(2, zero);
        let lanes = self.graph.join([words[0], words[1]]);
        let first = self.graph.unary(Unary::TrailingZeros, Long, lanes);
        let lead = self.read_lane(&low, first);
        let mut page = zero;
        if let Some(high) = high {
            let everywhere = self.broadcast(&high, first);
            page = self.read_lane(&high, first);
            strays.extend(self.each_chunk(|this, chunk| {
                (chunk, this.graph.compare(Relation::NotEqual, high[chunk], everywhere))
            }));
        }
        let pointer = self.graph.join([lead, page]);
        let address = self.graph.integer(Add, Long, base, pointer);
        let address = self.graph.with_constant(Add, Long, address, displacement as u64);
        let range = range_at(self.locate(address, [0, bytes as i32], lanes, writes, Doubt::Operation).1);
        let [start, end] = [range, range + 8].map(|offset| self.load_from_frame(Transfer::Scalar(8), offset));
        let last = self.graph.with_constant(Sub, Long, end, 1);
        // A lane's low word must not wrap round on its way from the first lane's.
        let rooms = [(address, start, lead), (last, address, self.graph.not(Word, lead))];
        let [before, after] = rooms.map(|(to, from, unwrapped)| {
            let limits = [self.graph.integer(Sub, Long, to, from), self.graph.number(MAX_DISTANCE)];
            limits.into_iter().fold(unwrapped, |least, limit| {
                self.graph.choose(Comparison(Relation::Below, Long, limit, least), limit, least)
            })
        });
        let [least, span] = [(Sub, lead, before), (Add, before, after)].map(|(function, a, b)| {
            let word = self.graph.integer(function, Word, a, b);
            self.graph.splat(word)
        });
        let offsets = self.each_chunk(|this, chunk| this.int(Sub, low[chunk], least));
        strays.extend(self.each_chunk(|this, chunk| {
            let is_outside = this.graph.compare(Relation::Above, offsets[chunk], span);
            (chunk, this.graph.integer(And, Mask, is_outside, masks[chunk]))
        }));
        self.require_no_lane(strays, Doubt::Operation);
        Checked { origin: self.graph.integer(Sub, Long, address, before), offsets, masks, pitch: 4 }
    }
}
