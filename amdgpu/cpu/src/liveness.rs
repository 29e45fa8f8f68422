//! Liveness: which registers can still be read, and in which lanes.
//!
//! A read sees only the lanes that are active at the time. So unless `EXEC` widens between a write and a
//! read, what the write does to inactive lanes is never seen, and it may as well write them all.

use std::collections::BTreeMap;

use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{
    BasicBlock, EXEC, Exit, FIRST_VECTOR_TEMPORARY, Function, Op, Register, Routine, ScalarSet, Span,
    VECTOR_REGISTERS, Value,
};

/// How far apart the compiler is expected to have put related instructions.
pub const WINDOW: usize = 16;

type Set = [u64; (VECTOR_REGISTERS as usize).div_ceil(64)];

#[derive(Clone, Copy, Default)]
pub struct Live {
    scalars: ScalarSet,
    lanes: LaneLiveness,
}

impl Live {
    /// What is live after the last operation of each block.
    pub fn after_blocks(routine: &Routine) -> BTreeMap<u64, Self> {
        let lanes = LaneLiveness::of(routine).into_values();
        routine
            .live_scalars()
            .into_iter()
            .zip(lanes)
            .map(|((start, scalars), lanes)| (start, Self { scalars, lanes }))
            .collect()
    }

    /// Moves from after the last of `ops` to before it.
    pub fn step_back(&mut self, ops: &[(u64, Op)], wave_size: WaveSize) {
        ops.last().into_iter().for_each(|(_, op)| self.scalars.step_back(op, wave_size));
        self.lanes.step_back(ops, wave_size);
    }

    pub fn contains(&self, register: Register) -> bool {
        self.scalars.contains(register) || self.lanes.is_live(Span { first: register, words: 1 })
    }

    /// The [`digest`] of the live registers.
    pub fn digest(&self) -> u64 {
        let live = union(self.lanes.active, self.lanes.any);
        live[..usize::from(FIRST_VECTOR_TEMPORARY / 64)].iter().fold(0, |all, word| all | word)
    }

    pub fn is_live_in_inactive_lanes(&self, span: Span) -> bool {
        bits(span).any(|(word, bit)| self.lanes.any[word] & bit != 0)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct LaneLiveness {
    /// Registers that may be read in lanes that are active now.
    active: Set,
    /// Registers that may be read in any lane. No write takes them out, since it may miss some lanes.
    any: Set,
}

fn bits(span: Span) -> impl Iterator<Item = (usize, u64)> {
    span.registers().filter_map(|register| match register {
        Register::Vector(number) => Some((usize::from(number / 64), 1 << (number % 64))),
        Register::Scalar(_) => None,
    })
}

/// A summary of some registers: a bit for each vector register's number modulo 64. Temporaries never outlast a basic
/// block, and have none.
pub fn digest(spans: impl Iterator<Item = Span>) -> u64 {
    spans.filter(|span| !span.first.is_temporary()).flat_map(bits).fold(0, |all, (_, bit)| all | bit)
}

fn union(one: Set, other: Set) -> Set {
    std::array::from_fn(|word| one[word] | other[word])
}

impl LaneLiveness {
    /// What is live after the last operation of each block.
    fn of(routine: &Routine) -> BTreeMap<u64, Self> {
        let at_exit = |exit: &Exit| {
            let leaves = matches!(exit, Exit::Call { .. } | Exit::Indirect { .. });
            let mut any = Set::default();
            let all =
                Span { first: Register::Vector(0), words: if leaves { FIRST_VECTOR_TEMPORARY } else { 0 } };
            bits(all).for_each(|(word, bit)| any[word] |= bit);
            Self { any, ..Self::default() }
        };
        let merge = |one: Self, other: Self| Self {
            active: union(one.active, other.active),
            any: union(one.any, other.any),
        };
        routine.flow_backward(at_exit, merge, |block: &BasicBlock, mut live_lanes| {
            (0..block.ops.len())
                .rev()
                .for_each(|index| live_lanes.step_back(&block.ops[..=index], routine.isa.wave_size));
            live_lanes
        })
    }

    fn is_live(&self, span: Span) -> bool {
        bits(span).any(|(word, bit)| (self.any[word] | self.active[word]) & bit != 0)
    }

    /// Moves from after the last of `ops` to before it.
    fn step_back(&mut self, ops: &[(u64, Op)], wave_size: WaveSize) {
        let Some((_, op)) = ops.last() else { return };
        if op.writes(wave_size).any(|span| span.overlaps(Span::mask(EXEC, wave_size)))
            && !narrows(ops, wave_size)
        {
            self.any = union(self.any, self.active);
        }
        // If the high word of a wide multiply-add is dead, the operation does not read its addend's high word.
        let unread = match *op {
            Op::MultiplyWide { dst, carry_out: None, a, b, c, .. }
                if !self.is_live(Span { first: dst.plus(1), words: 1 }) =>
            {
                Some(c.word(1)).filter(|high| ![a, b].contains(high))
            }
            _ => None,
        };
        op.writes(wave_size).flat_map(bits).for_each(|(word, bit)| self.active[word] &= !bit);
        let ignores_exec = matches!(
            op,
            Op::ReadLane { .. }
                | Op::WriteLane { .. }
                | Op::Matrix(_)
                | Op::Shuffle { read_inactive: true, .. }
        );
        let set = if ignores_exec { &mut self.any } else { &mut self.active };
        op.for_each_read(wave_size, |span| {
            for first in span.registers().filter(|&register| Some(register.into()) != unread) {
                bits(Span { first, words: 1 }).for_each(|(word, bit)| set[word] |= bit);
            }
        });
    }
}

/// Whether the last of `ops`, which writes `EXEC`, can only switch lanes off.
fn narrows(ops: &[(u64, Op)], wave_size: WaveSize) -> bool {
    let is_subset = |op: &Op| match op {
        Op::Compute { function: Function::And, sources, .. } => sources.contains(&EXEC.into()),
        _ => matches!(op, Op::CompareLanes { .. } | Op::Classify { .. }),
    };
    let Some(((_, last), earlier)) = ops.split_last() else { return false };
    let gives_subset = |op: &Op, mask: Span| op.writes(wave_size).next() == Some(mask) && is_subset(op);
    let exec = Span::mask(EXEC, wave_size);
    match *last {
        // An instruction that saves EXEC, or a comparison that also keeps its result, works out the new value elsewhere.
        Op::Compute { function: Function::Move, dst: EXEC, sources: [Value::Register(new), ..], .. } => {
            let new = Span::mask(new, wave_size);
            let writes_either =
                |op: &&Op| op.writes(wave_size).any(|span| span.overlaps(new) || span.overlaps(exec));
            let mut nearby = earlier.iter().rev().take(WINDOW).map(|(_, op)| op);
            nearby.find(writes_either).is_some_and(|op| gives_subset(op, new))
        }
        _ => gives_subset(last, exec),
    }
}
