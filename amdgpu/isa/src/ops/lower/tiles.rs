//! Ways to move the tiles of a matrix into shared memory, and out of it transposed.

use super::builder::{Builder, word};
use crate::ops::Function::*;
use crate::ops::Type::U32;
use crate::ops::{Address, Lanes, M0, Op, Register, Value, Width};
use crate::{Generation, WaveSize};

impl Builder<'_> {
    /// The instruction's offset counts in both addresses. What is out of a buffer's range is stored as zero.
    pub fn load_to_shared(&mut self, width: Width, address: Address, displacement: i32, coherent: bool) {
        let data = self.temporary(width.words());
        self.push(Op::Load { dst: data, width, address, coherent });
        let address_bits = if self.instruction.isa.generation == Generation::Gfx950 { 18 } else { 16 };
        let base = self.uniform(|this| this.field(M0.into(), 0, address_bits, U32));
        let lane = self.lane_index();
        let place = self.int(ShiftLeft, lane, word(if width.words() == 1 { 2 } else { 4 }));
        let address =
            Address::Shared { offset: self.int(Add, place, base), displacement: displacement as u32 };
        self.push(Op::Store {
            source: data,
            width: Width::Words(width.words() as u8),
            address,
            coherent: false,
        });
    }

    pub fn load_transposed(&mut self, dst: Register, bits: u32, address: Address) {
        let words = self.instruction.kinds[0].words();
        if self.instruction.isa.generation.is_gfx9() || self.wave_size() == WaveSize::Wave32 {
            return self.transpose(dst, words, bits, address);
        }
        // In RDNA's waves of 64, only the lower lanes give addresses. The upper ones get the later half of the result.
        let Address::Global { base, offset, displacement } = address else { return self.refuse() };
        let (shared, words_of_address) = if base.is_vector() { (base, 2) } else { (offset, 1) };
        let copy = self.temporary(words_of_address);
        for index in 0..words_of_address {
            self.assign_scoped(copy.plus(index), 1, |this| {
                let lane = this.lane_index();
                let lower = this.int(And, lane, word(31));
                this.shuffle(shared.word(index), Lanes::Index(lower), true, true).value
            });
        }
        let (base, offset) = if base.is_vector() { (copy.into(), offset) } else { (base, copy.into()) };
        let whole = self.temporary(2 * words);
        self.transpose(whole, 2 * words, bits, Address::Global { base, offset, displacement });
        let condition = self.lane_mask(|lane| lane >= 32);
        for index in 0..words {
            let [if_clear, if_set] = [index, words + index].map(|index| whole.plus(index).into());
            self.push(Op::Select { dst: dst.plus(index), condition, if_set, if_clear });
        }
    }

    /// Each lane loads `count` elements. Within a group of lanes, lane `l` then gets element `l % count` of `count`
    /// lanes: runs of them alternate with those that the lanes from the next multiple of `count` on get.
    fn transpose(&mut self, dst: Register, words: u16, bits: u32, address: Address) {
        let count = 32 * u32::from(words) / bits;
        let (group, run) = match bits {
            _ if !self.instruction.isa.generation.is_gfx9() => (8, 1),
            4 => (32, 8),
            6 => (32, 4),
            _ => (16, 1),
        };
        let parts = group / count;
        let loaded = self.temporary(words);
        self.push(Op::Load { dst: loaded, width: Width::Words(words as u8), address, coherent: false });

        let lane = self.lane_index();
        let [first_lane, first_bit] = [(); 2].map(|()| self.temporary(1));
        self.assign_scoped(first_lane, 1, |this| {
            let part = this.field(lane, count.ilog2(), parts.ilog2(), U32);
            let within = this.int(Mul, part, word(run));
            this.compute(Blend, U32, &[word(group - 1), within, lane])
        });
        self.assign_scoped(first_bit, 1, |this| {
            let column = this.int(And, lane, word(count - 1));
            this.int(Mul, column, word(bits))
        });
        let element = self.temporary(1);
        for row in 0..count {
            self.assign_scoped(element, 1, |this| {
                let from = this.int(Add, first_lane.into(), word(row / run * run * parts + row % run));
                this.element_of_lane(loaded, words, from, first_bit.into(), bits)
            });
            let (into, from) = (dst.plus((row * bits / 32) as u16), row * bits % 32);
            self.assign_scoped(into, 1, |this| match from {
                0 => element.into(),
                _ => this.insert(into.into(), element.into(), from, bits.min(32 - from)),
            });
            if from + bits > 32 {
                self.assign_scoped(into.plus(1), 1, |this| {
                    this.int(ShiftRight, element.into(), word(32 - from))
                });
            }
        }
    }

    /// A word whose low bits are the reading lane's own column of what the lane `from` has loaded.
    fn element_of_lane(
        &mut self,
        loaded: Register,
        words: u16,
        from: Value,
        first_bit: Value,
        bits: u32,
    ) -> Value {
        let count = 32 * usize::from(words) / bits as usize;
        let fetched: Vec<_> = (0..words)
            .map(|index| self.shuffle(loaded.plus(index).into(), Lanes::Index(from), false, true).value)
            .collect();
        let mut word_with_bit = |bit: u32| {
            (1..fetched.len()).fold(fetched[0], |earlier, index| {
                let lanes =
                    self.lane_mask(|lane| (lane % count * bits as usize + bit as usize) / 32 == index);
                self.select(1, lanes, fetched[index], earlier)
            })
        };
        let low = word_with_bit(0);
        let high = if bits.is_power_of_two() { low } else { word_with_bit(bits - 1) };
        self.compute(Funnel, U32, &[high, low, first_bit])
    }
}
