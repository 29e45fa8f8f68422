//! Branches that only choose between values. Libraries run them on garbage in lanes whose results they then drop, so
//! such a branch on an undefined value is not reported. All that it could have changed becomes undefined instead.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::probe::Watch;
use super::taint::Taint;
use crate::{LANES, members};
use lazyhip_isa::ops::{EXEC, Exit, Function, Op, Register, Routine, SCC, Span};

/// A longer stretch of code is not looked through.
const MAX_OPERATIONS: usize = 512;

/// The code from a change of `EXEC` to where the lanes meet again, which has no loop and writes only registers.
pub struct Detour {
    /// From that change to the instruction that brings the lanes back.
    offsets: RangeInclusive<u32>,
    /// The vector registers that it writes, and the lane masks.
    results: Vec<Span>,
}

/// A detour that some lanes of a wave have taken, or not, by an undefined value.
pub struct Doubt {
    detour: Arc<Detour>,
    first_subwave: usize,
    /// Its bits are those lanes.
    taint: Taint,
}

impl Detour {
    /// That which follows the instruction at `start`, in the order of addresses.
    pub fn after(routine: &Routine, start: u64) -> Option<Self> {
        let (wave_size, first) = (routine.isa.wave_size, *routine.blocks.range(..=start).next_back()?.0);
        let (mut results, mut furthest, mut budget) = (Vec::new(), start, MAX_OPERATIONS);
        for block in routine.blocks.range(first..).map(|(_, block)| block) {
            let ops = &block.ops[block.ops.partition_point(|&(offset, _)| offset <= start)..];
            for &(offset, op) in ops {
                budget = budget.checked_sub(1).filter(|_| op.is_pure() || matches!(op, Op::Load { .. }))?;
                if offset >= furthest
                    && matches!(op, Op::Compute { function: Function::Or, dst: EXEC, sources, .. } if sources.contains(&EXEC.into()))
                {
                    return Some(Self { offsets: start as u32..=offset as u32, results });
                }
                let mut reads_exec = false;
                op.for_each_read(wave_size, |span| reads_exec |= span.first == EXEC);
                let depends = |span: &Span| {
                    span.first.is_vector()
                        || reads_exec && !span.contains(EXEC) && span.words == wave_size.mask_words()
                };
                results.extend(
                    op.writes(wave_size)
                        .filter(|span| depends(span) && !span.first.is_temporary() && span.first != SCC),
                );
            }
            let goes_forward = block.exit.successors().all(|next| next > block.exit_offset);
            budget = budget
                .checked_sub(1)
                .filter(|_| goes_forward && matches!(block.exit, Exit::Jump(_) | Exit::Branch { .. }))?;
            furthest = block.exit.successors().fold(furthest, u64::max);
        }
        None
    }
}

impl Watch<'_, '_> {
    pub fn begin_doubt(&mut self, detour: &Arc<Detour>, first_subwave: usize, taint: Taint) {
        let taint = Taint { origin: taint.origin.computed(), ..taint };
        self.batch.groups[self.group.index].doubts.push(Doubt {
            detour: Arc::clone(detour),
            first_subwave,
            taint,
        });
    }

    /// Taints the results of the detours that the active waves have come to the end of.
    #[cold]
    pub fn end_doubts(&mut self) {
        let is_over = |doubt: &mut Doubt| {
            self.group.active >> doubt.first_subwave & 1 == 1 && !doubt.detour.offsets.contains(&self.offset)
        };
        let ended: Vec<_> = self.batch.groups[self.group.index].doubts.extract_if(.., is_over).collect();
        for Doubt { detour, first_subwave, taint } in ended {
            for &span in &detour.results {
                if let Register::Scalar(_) = span.first {
                    let old = self.taint_of(span.first.into(), span.words, (first_subwave, 0));
                    self.set_taint(span, (first_subwave, 0), Taint::union(Some(taint), old));
                    continue;
                }
                for half in 0..2 {
                    for lane in members((taint.bits >> (half * LANES)) as u32) {
                        self.set_taint(
                            span,
                            (first_subwave + half, lane),
                            Some(Taint { bits: u64::MAX, ..taint }),
                        );
                    }
                }
            }
        }
    }
}
