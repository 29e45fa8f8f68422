//! Decides where phis are placed.

use crate::ir::Builder;
use crate::link::{self, Program};
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::Register;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct RegisterSet([u64; Register::SLOTS.div_ceil(64)]);

impl RegisterSet {
    fn written_in(block: &link::LinkedBlock, wave_size: WaveSize) -> Self {
        let mut set = Self::default();
        let written =
            block.ops.iter().flat_map(|(_, op)| op.writes(wave_size)).flat_map(|span| span.registers());
        for slot in written.filter(|register| !register.is_temporary()).map(Register::slot) {
            set.0[slot / 64] |= 1 << (slot % 64);
        }
        set
    }

    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    /// The [`Register::slot`] of each member, in order.
    pub fn slots(self) -> impl Iterator<Item = usize> {
        (0..Register::SLOTS).filter(move |slot| self.0[slot / 64] >> (slot % 64) & 1 == 1)
    }
}

/// For each basic block, the registers that need a phi: those with a write whose iterated dominance frontier
/// contains it.
pub fn registers_needing_phis(program: &Program, builder: &Builder, wave_size: WaveSize) -> Vec<RegisterSet> {
    let written: Vec<_> =
        program.blocks.iter().map(|block| RegisterSet::written_in(block, wave_size)).collect();
    let mut merged = vec![RegisterSet::default(); written.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (join, block) in builder.graph.blocks.iter().enumerate() {
            let before = merged[join];
            for mut on_the_way in block.predecessors.iter().copied() {
                while on_the_way != builder.dominators.parent(join) {
                    merged[join] = merged[join].union(written[on_the_way]).union(merged[on_the_way]);
                    on_the_way = builder.dominators.parent(on_the_way);
                }
            }
            changed |= merged[join] != before;
        }
    }
    merged
}
