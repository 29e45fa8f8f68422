//! Lifts cross-lane operations and indexed register moves.

use super::Lifter;
use crate::WARP;
use crate::ir::{Id, Kind, Op, Special};
use lazyhip_isa::ops::Type::U32;
use lazyhip_isa::ops::{Condition, Lanes, Pattern, Register, Span, Value};

impl Lifter {
    fn lane_number(&mut self, value: Value) -> Id {
        let (word, lanes) = (self.read(value, 1), self.isa.wave_size.lanes());
        self.with(Op::And, word, lanes as u64 - 1)
    }

    /// Of one value for each lane of a thread, that which belongs to the half of the wave that has `lane`.
    pub(super) fn for_half_of(&mut self, values: &[Id], lane: Id) -> Id {
        let &[lower, upper] = values else { return values[0] };
        let bit = self.with(Op::And, lane, WARP.into());
        let is_upper = self.compare_with(Condition::DIFFERENT, U32, bit, 0);
        self.select(is_upper, upper, lower)
    }

    /// The thread that runs a lane.
    fn thread_of(&mut self, lane: Id) -> Id {
        self.with(Op::And, lane, u64::from(WARP - 1))
    }

    /// What `lane` has, given one value for each lane of a thread, or the one value that it may have.
    pub(super) fn fetch(&mut self, values: &[Id], lane: Id) -> Id {
        let thread = self.thread_of(lane);
        let fetched: Vec<_> = values.iter().map(|&value| self.op(Op::Shuffle, &[value, thread])).collect();
        self.for_half_of(&fetched, lane)
    }

    /// Broadcasts lane 0's value. A scalar that each thread fetches for itself could differ between threads.
    pub(super) fn with_first_lane(&mut self, word: Id) -> Id {
        self.with(Op::ReadLane, word, 0)
    }

    pub(super) fn read_lane(&mut self, dst: Register, source: Value, lane: Option<Value>) {
        let Some(lane) = lane else {
            let args = self.each_lane(|this| [this.read(source, 1), this.exec()]).concat();
            return self.write_op(dst, Op::FirstLane, &args);
        };
        let (values, lane) = (self.each_lane(|this| this.raw(source)), self.lane_number(lane));
        let args = [self.for_half_of(&values, lane), self.thread_of(lane)];
        self.write_op(dst, Op::ReadLane, &args);
    }

    pub(super) fn write_lane(&mut self, dst: Register, source: Value, lane: Value) {
        // A lane of the other half gets a number that no thread has.
        let (lane, first) = (self.lane_number(lane), WARP * u32::from(self.half));
        let args = [self.raw(dst.into()), self.raw(source), self.with(Op::Xor, lane, first.into())];
        let word = self.op(Op::WriteLane, &args);
        self.set(dst, word);
    }

    pub(super) fn shuffle(
        &mut self,
        dst: Register,
        source: Register,
        from: Lanes,
        read_inactive: bool,
        found: Option<Register>,
    ) {
        let values =
            self.each_lane(
                |this| if read_inactive { this.raw(source.into()) } else { this.read(source.into(), 1) },
            );
        // The inverse is tested, so that the test folds away when all lanes turn out to be active.
        let inactive = self.each_lane(|this| {
            let exec = if read_inactive { this.predicate(true) } else { this.exec() };
            let mask = this.op(Op::Ballot, &[exec]);
            this.not(mask)
        });
        self.each_lane(|this| {
            let (own, both) = (usize::from(this.half)..usize::from(this.half + 1), 0..values.len());
            let ((lane, exists), halves) = match from {
                Lanes::Index(index) => ((this.lane_number(index), this.predicate(true)), both),
                Lanes::Fixed(Pattern::WaveShift { by, wraps }) => (this.shifted_in_wave(by, wraps), both),
                Lanes::Fixed(Pattern::LastOfPrevious(group)) => (this.last_of_previous(group), both),
                Lanes::Fixed(pattern) => (this.source_lane(pattern), own),
            };
            let (mask, thread) = (this.for_half_of(&inactive[halves.clone()], lane), this.thread_of(lane));
            let bit = this.bit_for(mask, thread);
            let is_active = this.compare_with(Condition::EQUAL, U32, bit, 0);
            let is_found = this.and(exists, is_active);
            let (fetched, zero) = (this.fetch(&values[halves], lane), this.word(0));
            let value = this.select(is_found, fetched, zero);
            this.write_with_predicate(dst, value, found, |_| is_found);
        });
    }

    fn shifted_in_wave(&mut self, by: i8, wraps: bool) -> (Id, Id) {
        let lane = self.lane();
        let moved = self.with(Op::Add, lane, i64::from(by) as u64);
        let (is_inside, wraps) = (self.compare_with(Condition::LESS, U32, moved, 64), self.predicate(wraps));
        (moved, self.or(is_inside, wraps))
    }

    fn last_of_previous(&mut self, group: u8) -> (Id, Id) {
        let lane = self.lane();
        let first = self.with(Op::And, lane, !u64::from(group - 1));
        let (is_first_group, previous) =
            (self.compare_with(Condition::EQUAL, U32, first, 0), self.with(Op::Sub, first, 1));
        (self.select(is_first_group, lane, previous), self.predicate(true))
    }

    /// For a pattern that stays within 32 lanes: [`Pattern::source`] of each thread, and whether there is one.
    fn source_lane(&mut self, pattern: Pattern) -> (Id, Id) {
        let (lane, mut exists) = (self.special(Special::Lane), self.predicate(true));
        let (column, within, flip) = match pattern {
            Pattern::Bits { and, or, xor } => {
                let kept = self.with(Op::And, lane, and.into());
                (self.with(Op::Or, kept, or.into()), 31, xor & 31)
            }
            Pattern::Shift(by) => {
                let column = self.with(Op::And, lane, 15);
                let moved = self.with(Op::Add, column, i64::from(by) as u64);
                exists = self.compare_with(Condition::LESS, U32, moved, 16);
                (moved, 15, 0)
            }
            Pattern::WaveShift { .. } | Pattern::LastOfPrevious(_) => {
                unreachable!("{pattern:?} crosses the wave")
            }
            Pattern::Rotate(by) => (self.with(Op::Sub, lane, by.into()), 15, 0),
            Pattern::Table { bits, selectors, cross } => {
                let within = (1 << bits) - 1;
                let entry = self.with(Op::And, lane, within);
                let args = [self.constant(Kind::Pair, selectors), self.with(Op::Mul, entry, bits.into())];
                let moved = self.op(Op::ShiftRight { signed: false }, &args);
                (self.op(Op::Low, &[moved]), within, if cross { 16 } else { 0 })
            }
        };
        let parts = [self.with(Op::And, lane, 31 & !within), self.with(Op::And, column, within)];
        let source = self.op(Op::Or, &parts);
        (self.with(Op::Xor, source, flip.into()), exists)
    }

    /// Every lane examines what each other lane sends, from the lowest lane up, so the highest sender wins.
    pub(super) fn scatter(&mut self, dst: Register, source: Value, to: Value) {
        let messages = self.each_lane(|this| {
            let (exec, to, nowhere) = (this.exec(), this.lane_number(to), this.word(-1));
            [this.read(source, 1), this.select(exec, to, nowhere)]
        });
        self.each_lane(|this| {
            let (own, mut received) = (this.lane(), this.word(0));
            for (message, sender) in
                messages.iter().flat_map(|message| (0..WARP).map(move |sender| (message, sender)))
            {
                let [sent, target] = message.map(|word| this.with(Op::ReadLane, word, sender.into()));
                let is_mine = this.compare(Condition::EQUAL, U32, target, own);
                received = this.select(is_mine, sent, received);
            }
            this.write(dst, received);
        });
    }

    /// Each register that an indexed move can reach, and whether it is the one.
    fn candidates(&mut self, base: Register, index: Value) -> Vec<(Register, Id)> {
        let (index, registers) = (self.raw(index), Span::indexed(base).registers());
        registers
            .zip(0..)
            .map(|(register, n)| (register, self.compare_with(Condition::EQUAL, U32, index, n)))
            .collect()
    }

    pub(super) fn read_indexed(&mut self, dst: Register, base: Register, index: Value) {
        let mut value = self.word(0);
        for (register, is_chosen) in self.candidates(base, index) {
            let held = self.read(register.into(), 1);
            value = self.select(is_chosen, held, value);
        }
        self.write(dst, value);
    }

    pub(super) fn write_indexed(&mut self, base: Register, index: Value, source: Value) {
        let value = self.read(source, 1);
        let applies = if base.is_vector() { self.exec() } else { self.predicate(true) };
        for (register, is_chosen) in self.candidates(base, index) {
            let (is_written, old) = (self.and(applies, is_chosen), self.raw(register.into()));
            let word = self.select(is_written, value, old);
            self.set(register, word);
        }
    }
}
