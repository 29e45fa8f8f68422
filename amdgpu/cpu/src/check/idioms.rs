//! Recognises the atomic accesses that machine code does not mark, by the loops that they are in.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use super::kind::Kind;
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{
    Address, AtomicFunction, BasicBlock, EXEC, Exit, Function, Op, Register, Routine, Span,
};

/// A loop of more bytes is not taken for one that waits.
const MAX_LOOP_BYTES: u64 = 2048;

#[derive(Default)]
pub struct Idioms {
    /// What some instructions are, in spite of their looks.
    kinds: BTreeMap<u64, Kind>,
    /// The coherent loads that are the only one in a short loop without a barrier.
    in_loops: BTreeSet<u64>,
}

impl Idioms {
    pub fn of(routine: &Routine) -> Self {
        let mut idioms = Self::default();
        let updates: BTreeSet<u64> = routine
            .blocks
            .iter()
            .filter(|&(&start, block)| is_update_loop(start, block))
            .map(|(&start, _)| start)
            .collect();
        for (start, block) in &routine.blocks {
            let is_guessing = block.exit.successors().any(|next| updates.contains(&next));
            for &(offset, op) in block.ops.iter().filter(|_| is_guessing) {
                match op {
                    Op::Load { coherent: false, .. } => idioms.kinds.insert(offset, Kind::Guess),
                    _ if is_compare_swap(&op) && updates.contains(start) => {
                        idioms.kinds.insert(offset, Kind::Update)
                    }
                    _ => None,
                };
            }
        }
        for block in routine.blocks.values() {
            let is_near = |&start: &u64| {
                block.exit_offset.checked_sub(start).is_some_and(|bytes| bytes <= MAX_LOOP_BYTES)
            };
            for start in block.exit.successors().filter(is_near) {
                let body: Vec<_> =
                    routine.blocks.range(start..=block.exit_offset).map(|(_, block)| block).collect();
                idioms.look_at_loop(&body, routine.isa.wave_size);
                idioms.look_before_loop(
                    &body,
                    routine.blocks.range(..start).rev().take(2).map(|(_, block)| block),
                );
            }
        }
        idioms
    }

    fn look_at_loop(&mut self, body: &[&BasicBlock], wave_size: WaveSize) {
        let ops = || body.iter().flat_map(|block| &block.ops);
        if ops().any(|(_, op)| op.waits() && !matches!(op, Op::Sleep { .. })) {
            return;
        }
        let loads = || {
            ops().filter(|(_, op)| matches!(op, Op::Load { .. }) && !is_spill(op)).map(|&(offset, _)| offset)
        };
        let mut coherent = ops().filter(|(_, op)| matches!(op, Op::Load { coherent: true, .. }));
        if let (Some(&(offset, _)), None) = (coherent.next(), coherent.next()) {
            self.in_loops.insert(offset);
        }
        let works = body.iter().any(|block| matches!(block.exit, Exit::Call { .. }))
            || ops().any(|(_, op)| matches!(op, Op::Store { .. } | Op::Atomic { .. }) && !is_spill(op));
        // A compiler would have moved a plain load of one address out of a loop that writes nothing.
        if !works && rereads(&ops().map(|&(_, op)| op).collect::<Vec<_>>(), wave_size) {
            self.kinds.extend(loads().map(|offset| (offset, Kind::AtomicRead)));
        }
    }

    /// The first look at a flag often stands just before the loop that waits for it.
    fn look_before_loop<'a>(&mut self, body: &[&BasicBlock], before: impl Iterator<Item = &'a BasicBlock>) {
        let is_load = |(_, op): &&(u64, Op)| matches!(op, Op::Load { .. }) && !is_spill(op);
        let Some(&(offset, first)) = before.flat_map(|block| block.ops.iter().rev()).find(is_load) else {
            return;
        };
        let is_coherent = matches!(first, Op::Load { coherent: true, .. });
        // Its address may be in other registers.
        let memory_of = |op: &Op| op.address().as_ref().map(discriminant);
        let repeats_it = |&(at, op): &(u64, Op)| {
            self.kinds.get(&at) == Some(&Kind::AtomicRead) && memory_of(&op) == memory_of(&first)
                || is_coherent && self.in_loops.contains(&at)
        };
        if body.iter().flat_map(|block| &block.ops).any(repeats_it) {
            self.kinds.insert(offset, Kind::AtomicRead);
        }
    }

    /// What a memory operation is in global memory, and what in shared memory.
    pub fn kinds(&self, offset: u64, op: &Op) -> [Kind; 2] {
        let kind = match (*op, self.kinds.get(&offset)) {
            (Op::Store { coherent, .. }, _) => {
                return [if coherent { Kind::AtomicWrite } else { Kind::Write }, Kind::Write];
            }
            (_, Some(&kind)) => kind,
            // Shared memory is often volatile only for the sake of lockstep, and still needs its barriers.
            (Op::Load { coherent: true, .. }, _) if !self.in_loops.contains(&offset) => {
                return [Kind::AtomicRead, Kind::Read];
            }
            (Op::Load { coherent: true, .. }, _) => Kind::AtomicRead,
            (Op::Atomic { function: AtomicFunction::Swap, .. }, _) => Kind::Swap,
            (Op::Atomic { function: AtomicFunction::CompareSwap, .. }, _) => Kind::CompareSwap,
            (Op::Atomic { .. }, _) => Kind::Update,
            _ => Kind::Read,
        };
        [kind; 2]
    }
}

fn is_compare_swap(op: &Op) -> bool {
    matches!(op, Op::Atomic { function: AtomicFunction::CompareSwap, .. })
}

/// Whether a block is the loop by which a target without the instruction adds floats atomically.
fn is_update_loop(start: u64, block: &BasicBlock) -> bool {
    let adds = |op: &Op| matches!(op, Op::Compute { function: Function::Add | Function::Sub, ty, .. } if ty.is_float());
    block.exit.successors().any(|next| next == start)
        && block.ops.iter().any(|(_, op)| is_compare_swap(op))
        && block.ops.iter().any(|(_, op)| adds(op))
}

fn is_spill(op: &Op) -> bool {
    op.address()
        .is_some_and(|address| matches!(address, Address::Private { .. }) || address.may_be_private_buffer())
}

/// Whether no load of a loop has an address that depends on the round before.
fn rereads(ops: &[Op], wave_size: WaveSize) -> bool {
    let mut varying: BTreeSet<Register> =
        ops.iter().flat_map(|op| op.writes(wave_size)).flat_map(Span::registers).collect();
    ops.iter().all(|op| {
        let mut varies = false;
        // Unoptimised code keeps its scalars in lanes, and its lane masks with them.
        if !matches!(op, Op::ReadLane { lane: Some(_), .. }) {
            op.for_each_read(wave_size, |span| {
                varies |= span.first != EXEC && span.registers().any(|register| varying.contains(&register));
            });
        }
        for register in op.writes(wave_size).flat_map(Span::registers) {
            _ = if varies { varying.insert(register) } else { varying.remove(&register) };
        }
        !(varies && matches!(op, Op::Load { .. }))
    })
}
