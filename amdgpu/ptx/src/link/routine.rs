//! Finds the whole of one routine, and what is known of the addresses in it.

use super::MAX_OPERATIONS;
use super::addresses::{self, AddressAnalysis, Known};
use lazyhip_isa::Isa;
use lazyhip_isa::ops::{BasicBlock, Code, Exit, Mode, Routine};
use lazyhip_object::code_object::CodeObject;

pub fn operations(routine: &Routine) -> usize {
    routine.blocks.values().map(|block| block.ops.len()).sum()
}

/// Decodes a routine, including the code that its long branches reach. Those are encoded as indirect jumps.
pub fn discover(
    isa: Isa,
    object: &CodeObject,
    entry: u64,
    mode: Mode,
    has_stack: bool,
) -> (Routine, AddressAnalysis) {
    let code = Code::around(isa, object, entry).unwrap_or(Code::bare(isa, &[]));
    let mut routine = Routine::discover(code, entry, mode);
    let is_indirect = |block: &BasicBlock| matches!(block.exit, Exit::Call { .. } | Exit::Indirect { .. });
    let mut analysis = AddressAnalysis::default();
    let mut changed = routine.blocks.values().any(is_indirect);
    let extent = changed.then(|| object.function_at(entry)).flatten().map_or(0..0, |symbol| symbol.range());
    while std::mem::take(&mut changed) {
        analysis = addresses::follow(object, &routine, isa.wave_size, has_stack);
        for (offset, &known) in &analysis.targets {
            if let Known::Image(target) = known
                && target != entry
                && extent.contains(&target)
                && let Some(BasicBlock { exit: exit @ Exit::Indirect { .. }, .. }) =
                    routine.blocks.get_mut(offset)
            {
                *exit = Exit::Jump(target);
                if !routine.blocks.contains_key(&target) {
                    let mut further = Routine::discover(code, target, mode).blocks;
                    further.append(&mut routine.blocks);
                    routine.blocks = further;
                    // Targets can overlap, so the size of the code is no bound. The linker refuses this.
                    if operations(&routine) > MAX_OPERATIONS {
                        return (routine, analysis);
                    }
                }
                changed = true;
            }
        }
    }
    routine.remove_dead_scalars();
    (routine, analysis)
}
