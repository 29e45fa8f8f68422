//! Reads and writes registers on behalf of one lane.

use super::Lifter;
use crate::WARP;
use crate::ir::{Id, Kind, Op, Special};
use lazyhip_isa::ops::{Condition, EXEC, Register, Type, VECTOR_REGISTERS, Value};

impl Lifter {
    /// The lanes that a thread runs, which is also the number of words in a lane mask.
    pub(super) fn lanes(&self) -> u16 {
        self.isa.wave_size.mask_words()
    }

    pub(super) fn each_lane<T>(&mut self, mut lift: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let halves = 0..self.lanes();
        let in_half = |half| {
            self.half = half;
            lift(self)
        };
        let results = halves.map(in_half).collect();
        self.half = 0;
        results
    }

    /// The current lane's number in its wave.
    pub(super) fn lane(&mut self) -> Id {
        let (in_warp, first) = (self.special(Special::Lane), WARP * u32::from(self.half));
        self.with(Op::Or, in_warp, first.into())
    }

    fn slot(&self, register: Register) -> usize {
        register.slot() + if register.is_vector() { usize::from(self.half * VECTOR_REGISTERS) } else { 0 }
    }

    /// One word, as it is in active and inactive lanes alike.
    pub(super) fn raw(&mut self, value: Value) -> Id {
        match value {
            Value::Register(register) => self.registers[self.slot(register)],
            Value::Constant(bits) => self.constant(Kind::Word, bits),
        }
    }

    /// Writes one word, whether the lane is active or not.
    pub(super) fn set(&mut self, register: Register, word: Id) {
        let slot = self.slot(register);
        self.registers[slot] = word;
    }

    fn bit_of(&mut self, mask: Value) -> Id {
        let word = self.raw(mask.word(self.half));
        self.op(Op::LaneBit, &[word])
    }

    pub(super) fn exec(&mut self) -> Id {
        self.bit_of(EXEC.into())
    }

    /// Whether the thread has an active lane.
    pub(super) fn any_exec(&mut self) -> Id {
        let (each, none) = (self.each_lane(Self::exec), self.predicate(false));
        each.into_iter().fold(none, |any, exec| self.or(any, exec))
    }

    fn in_active_lanes(&mut self, value: Id) -> Id {
        let exec = self.exec();
        self.op(Op::Active, &[exec, value])
    }

    /// A source of one word or two. A vector one need only be right in the active lanes.
    pub(super) fn read(&mut self, value: Value, words: u16) -> Id {
        if words == 2 {
            let halves = [0, 1].map(|index| self.read(value.word(index), 1));
            return self.op(Op::Pack, &halves);
        }
        let word = self.raw(value);
        if value.is_vector() { self.in_active_lanes(word) } else { word }
    }

    /// A scalar as a predicate: a lane mask for a vector operation, and else zero or not.
    pub(super) fn read_predicate(&mut self, value: Value, per_lane: bool) -> Id {
        if !per_lane {
            let word = self.raw(value);
            return self.compare_with(Condition::DIFFERENT, Type::U32, word, 0);
        }
        let bit = self.bit_of(value);
        self.in_active_lanes(bit)
    }

    pub(super) fn write(&mut self, dst: Register, mut value: Id) {
        if self.graph[value].kind == Kind::Pair {
            let [low, high] = self.halves(value);
            self.write(dst, low);
            return self.write(dst.plus(1), high);
        }
        if dst.is_vector() && !dst.is_temporary() {
            let (exec, old) = (self.exec(), self.raw(dst.into()));
            value = self.select(exec, value, old);
        }
        self.set(dst, value);
    }

    pub(super) fn write_op(&mut self, dst: Register, op: Op, args: &[Id]) {
        let value = self.op(op, args);
        self.write(dst, value);
    }

    pub(super) fn write_mask(&mut self, dst: Register, op: Op, args: &[Id]) {
        let (predicate, exec) = (self.op(op, args), self.exec());
        let in_active_lanes = self.and(exec, predicate);
        let word = self.op(Op::Ballot, &[in_active_lanes]);
        self.new_masks.push((dst.plus(self.half), word));
    }

    pub(super) fn write_new_masks(&mut self) {
        std::mem::take(&mut self.new_masks).into_iter().for_each(|(register, word)| self.set(register, word));
    }

    /// Writes a result, and the predicate that may come with it.
    pub(super) fn write_with_predicate(
        &mut self,
        dst: Register,
        value: Id,
        to: Option<Register>,
        predicate: impl FnOnce(&mut Self) -> Id,
    ) {
        self.write(dst, value);
        let Some(to) = to else { return };
        let predicate = predicate(self);
        if dst.is_vector() {
            return self.write_mask(to, Op::Copy, &[predicate]);
        }
        let word = self.pick(predicate, 1, 0);
        self.set(to, word);
    }
}
