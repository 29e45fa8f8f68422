//! Whether a kernel can run here, judged without running it.

use std::collections::BTreeSet;
use std::fmt;

use super::InitialState;
use crate::Isa;
use crate::ops::{BasicBlock, Code, Exit, Op, Refusal, Routine, Value};
use lazyhip_object::code_object::{CodeObject, Kernel};
use lazyhip_object::target::Target;

/// The most operations in all the routines of one kernel. Each address in a long run of code can start a routine of its own, so
/// the size of the code object does not bound them.
pub const MAX_KERNEL_OPERATIONS: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unrunnable {
    OtherTarget(Target),
    TooLarge,
    /// `offset` is in the loaded image.
    Instruction {
        offset: u64,
        refusal: Refusal,
    },
}

impl fmt::Display for Unrunnable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherTarget(target) => write!(f, "built for {target}, whose instructions are not decoded"),
            Self::TooLarge => {
                write!(f, "with all that it can call, it has more than {MAX_KERNEL_OPERATIONS} operations")
            }
            Self::Instruction { offset, refusal } => write!(f, "{refusal} at {offset:#x}"),
        }
    }
}

impl std::error::Error for Unrunnable {}

/// The kernel's instruction set, if it can be decoded. No instruction is looked at.
pub fn runnable_isa(object: &CodeObject, kernel: &Kernel) -> Result<Isa, Unrunnable> {
    Isa::of_kernel(object, kernel).ok_or(Unrunnable::OtherTarget(object.target()))
}

/// As [`runnable_isa`], but also looks at every instruction of the kernel's body, and of the code whose address it
/// computes, directly or in turn. Functions that it reaches only by pointers in memory are not among those.
///
/// A kernel that has an unsupported instruction still runs on the CPU, as long as no wave reaches that instruction.
pub fn check(object: &CodeObject, kernel: &Kernel) -> Result<Isa, Unrunnable> {
    let isa = runnable_isa(object, kernel)?;
    let InitialState { mode, skipped_bytes, .. } = InitialState::of(isa, &kernel.descriptor);
    let start = kernel.entry.wrapping_add(skipped_bytes);
    let (mut pending, mut seen) = (vec![start], BTreeSet::from([start]));
    let mut operations = 0;
    while let Some(entry) = pending.pop() {
        let Some(code) = Code::around(isa, object, entry) else { continue };
        let routine = Routine::discover(code, entry, mode);
        if let Some((offset, refusal)) = routine.refusals().next() {
            return Err(Unrunnable::Instruction { offset, refusal });
        }
        operations += routine.blocks.iter().map(|(&start, block)| cost(start, block)).sum::<usize>();
        if operations > MAX_KERNEL_OPERATIONS {
            return Err(Unrunnable::TooLarge);
        }
        // Where this function ends, another may start.
        let is_own = |address: &u64| {
            routine.blocks.get(address).is_some_and(|block| block.exit != Exit::Refuse(Refusal::PastEnd))
        };
        let addresses = routine.blocks.values().flat_map(computed_addresses);
        pending.extend(addresses.filter(|address| !is_own(address) && seen.insert(*address)));
    }
    Ok(isa)
}

/// A block's operations. Some instructions make none, so it counts as at least one for every eight bytes.
fn cost(start: u64, block: &BasicBlock) -> usize {
    block.ops.len().max(block.exit_offset.abs_diff(start) as usize / 8 + 1)
}

/// Compilers make an address from `s_getpc_b64` and a 64-bit add of a 32-bit distance. A call's last operation
/// makes the address to return to, which is left out.
fn computed_addresses(block: &BasicBlock) -> impl Iterator<Item = u64> {
    let count = block.ops.len().saturating_sub(matches!(block.exit, Exit::Call { .. }).into());
    block.ops[..count].iter().enumerate().filter_map(|(index, (_, op))| {
        let Op::ImageAddress { dst, offset } = *op else { return None };
        let distance = block.ops[index + 1..].iter().take(8).find_map(|(_, op)| match *op {
            Op::Carry { subtract: false, a, b: Value::Constant(distance), .. } if a == dst.into() => {
                Some(distance)
            }
            _ => None,
        });
        Some(offset.wrapping_add_signed(distance.map_or(0, |distance| (distance as i32).into())))
    })
}
