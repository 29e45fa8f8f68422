//! Rewrites the idioms that are free on a GPU and cost steps here, and drops the vector results that this leaves unread.
//!
//! It looks at one basic block at a time, and keeps the rule that a temporary does not outlast its instruction.

use std::collections::BTreeMap;

use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::Function::{self, *};
use lazyhip_isa::ops::Value::Constant;
use lazyhip_isa::ops::{EXEC, Exit, FloatMode, Op, Register, Routine, Span, Type, Value};

/// Running this many operations in no lane costs less than a branch that is hard to predict.
const MAX_UNSKIPPED_OPS: usize = 8;

/// Removes the branches that only skip a little vector arithmetic when no lane is active.
pub fn drop_short_skips(routine: &mut Routine) {
    let is_idle_without_lanes = |(_, op): &(u64, Op)| match *op {
        Op::Compute { dst, .. } | Op::Select { dst, .. } => dst.is_vector(),
        Op::MultiplyWide { carry_out, .. } => carry_out.is_none(),
        _ => false,
    };
    let skips = routine.blocks.iter().filter_map(|(&start, block)| {
        let Exit::Branch { condition: EXEC, if_zero, if_nonzero } = block.exit else { return None };
        let skipped = &routine.blocks[&if_nonzero];
        (skipped.exit == Exit::Jump(if_zero)
            && skipped.ops.len() <= MAX_UNSKIPPED_OPS
            && skipped.ops.iter().all(is_idle_without_lanes))
        .then_some((start, if_nonzero))
    });
    for (start, skipped) in skips.collect::<Vec<_>>() {
        routine.blocks.entry(start).and_modify(|block| block.exit = Exit::Jump(skipped));
    }
}

pub fn simplify(ops: &mut Vec<(u64, Op)>, wave_size: WaveSize) {
    let mut earlier = Earlier { wave_size, ops: Vec::new(), last_writers: BTreeMap::new() };
    for (offset, op) in ops.iter_mut() {
        while let Some(simpler) = earlier.simpler(*offset, op) {
            *op = simpler;
        }
        earlier.push(*offset, *op);
    }
    remove_dead_vectors(ops, wave_size);
}

/// What a result says about its lane's number. In a wave of 64, compilers add the last two to get the first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LaneCount {
    Below,
    BelowInLowerHalf,
    BelowInUpperHalf,
}

/// The operations before the one that is being looked at.
struct Earlier {
    wave_size: WaveSize,
    ops: Vec<(u64, Op, Option<LaneCount>)>,
    /// As positions in `ops`.
    last_writers: BTreeMap<Register, usize>,
}

/// An earlier [`Op::Compute`]. A source is `None` if it can no longer be read.
struct Definition {
    function: Function,
    ty: Type,
    sources: [Option<Value>; 3],
    mode: FloatMode,
}

impl Earlier {
    fn push(&mut self, offset: u64, op: Op) {
        let count = match op {
            Op::LaneIndex { .. } => Some(LaneCount::Below),
            Op::Compute { function, ty: Type::U32, sources: [lane, Constant(32), _], .. }
                if self.lane_count(lane) == Some(LaneCount::Below) =>
            {
                match function {
                    Min => Some(LaneCount::BelowInLowerHalf),
                    SubSaturating => Some(LaneCount::BelowInUpperHalf),
                    _ => None,
                }
            }
            _ => None,
        };
        for register in op.writes(self.wave_size).flat_map(Span::registers) {
            self.last_writers.insert(register, self.ops.len());
        }
        self.ops.push((offset, op, count));
    }

    fn is_unchanged_since(&self, position: usize, span: Span) -> bool {
        span.registers().all(|register| self.last_writers.get(&register) < Some(&position))
    }

    /// The position of the operation that last wrote a value, in all the lanes that are active now.
    fn writer(&self, value: Value) -> Option<usize> {
        let Value::Register(register) = value else { return None };
        let exec = Span::mask(EXEC, self.wave_size);
        self.last_writers
            .get(&register)
            .copied()
            .filter(|&at| !register.is_vector() || self.is_unchanged_since(at, exec))
    }

    fn lane_count(&self, value: Value) -> Option<LaneCount> {
        self.ops[self.writer(value)?].2
    }

    /// What gave all the words of a value, as the instruction at `offset` may use it.
    fn definition(&self, offset: u64, value: Value, words: u16) -> Option<Definition> {
        let position = self.writer(value)?;
        let (own_offset, Op::Compute { function, ty, dst, sources, mode }, _) = self.ops[position] else {
            return None;
        };
        let (result_words, source_words) = function.signature(ty);
        let is_readable = |index: &usize| match sources[*index] {
            Value::Register(first) => {
                (own_offset == offset || !first.is_temporary())
                    && self.is_unchanged_since(position, Span { first, words: source_words[*index] })
            }
            Constant(_) => true,
        };
        let sources = [0, 1, 2].map(|index| Some(index).filter(is_readable).map(|index| sources[index]));
        let is_whole = (value, words) == (dst.into(), result_words)
            && self.writer(value.word(words - 1)) == Some(position);
        is_whole.then_some(Definition { function, ty, sources, mode })
    }

    /// An operation with the same result, which leaves an earlier one unneeded or is cheaper itself.
    fn simpler(&self, offset: u64, op: &Op) -> Option<Op> {
        let Op::Compute { function, ty, dst, sources: [a, b, c], mode } = *op else { return None };
        let with = |function, sources| Some(Op::Compute { function, ty, dst, sources, mode });
        let made_by = |wanted: Function, value: Value| {
            let definition = self.definition(offset, value, ty.words())?;
            ((definition.function, definition.ty) == (wanted, ty)).then_some(definition.sources)
        };
        match (function, [a, b, c]) {
            // An instruction that saves EXEC works out the new value first, in case it overwrites its own source.
            (Move, [Value::Register(from @ Register::Scalar(_)), ..])
                if from.is_temporary() && !dst.is_vector() =>
            {
                let Definition { function, ty, sources: [a, b, c], mode } =
                    self.definition(offset, a, ty.words())?;
                Some(Op::Compute { function, ty, dst, sources: [a?, b?, c?], mode })
            }
            // Packed floats have no subtraction.
            (Add, _) if ty.is_float() => {
                let subtract = |from, negated| with(Sub, [from, made_by(Neg, negated)?[0]?, c]);
                subtract(a, b).or_else(|| subtract(b, a))
            }
            (Add, _) => {
                let halves = [LaneCount::BelowInUpperHalf, LaneCount::BelowInLowerHalf].map(Some);
                ([a, b].map(|value| self.lane_count(value)) == halves).then_some(Op::LaneIndex { dst })
            }
            (Blend, [mask @ Constant(_), _, Value::ZERO]) => with(And, [b, mask, Value::ZERO]),
            // Code for 16-bit registers fills a word with two moves, one to each half.
            (Blend, [Constant(mask), ..]) => match made_by(Blend, c)? {
                [Some(Constant(other)), Some(rest), _] if (mask | other) as u32 == u32::MAX => {
                    with(Blend, [a, b, rest])
                }
                _ => None,
            },
            (And, [_, Constant(mask), _]) if ty == Type::U32 => match made_by(ShiftRight, a)? {
                [Some(value), Some(Constant(by)), _]
                    if u32::MAX.wrapping_shr(by as u32) & !(mask as u32) == 0 =>
                {
                    with(ShiftRight, [value, Constant(by), c])
                }
                _ => None,
            },
            _ => None,
        }
    }
}

/// The next operation that reads a register, or replaces it in the active lanes.
struct Use {
    replaces: bool,
    offset: u64,
    /// Operations between the same two changes of `EXEC` have the same number.
    stretch: u32,
}

/// Drops the arithmetic whose result is replaced, in the same lanes, before anything reads it.
fn remove_dead_vectors(ops: &mut Vec<(u64, Op)>, wave_size: WaveSize) {
    let mut next_uses = BTreeMap::<Register, Use>::new();
    let mut stretch = 0;
    ops.reverse();
    ops.retain(|&(offset, op)| {
        if op.writes(wave_size).any(|span| span.overlaps(Span::mask(EXEC, wave_size))) {
            stretch += 1;
        }
        if let Op::Compute { dst: Register::Vector(_), .. } | Op::LaneIndex { .. } = op {
            let is_dead = |register: Register| match next_uses.get(&register) {
                Some(next) if next.offset == offset || !register.is_temporary() => {
                    next.replaces && next.stretch == stretch
                }
                _ => register.is_temporary(),
            };
            let results = || op.writes(wave_size).flat_map(Span::registers);
            if results().all(is_dead) {
                return false;
            }
            next_uses.extend(results().map(|register| (register, Use { replaces: true, offset, stretch })));
        }
        op.for_each_read(wave_size, |span| {
            let vectors = span.registers().filter(|register| register.is_vector());
            next_uses.extend(vectors.map(|register| (register, Use { replaces: false, offset, stretch })));
        });
        true
    });
    ops.reverse();
}
