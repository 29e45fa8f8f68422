//! A kernel's compiled code. A routine is compiled when a wave first jumps to it, and then kept.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::RwLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::allocation::check_memory;
use super::check::Instrumenter;
use super::compile::{Compiler, UnlinkedBlock};
use super::fault::Cause;
use super::native::{NativeBlock, NativeCode};
use super::simd::SimdLevel;
use super::step::Step;
use super::{read_lock, write_lock};
use lazyhip_isa::Isa;
use lazyhip_isa::launch::{InitialScalar, InitialState, MAX_KERNEL_OPERATIONS};
use lazyhip_isa::ops::{BasicBlock, Code, Exit, Op, Refusal, Register, Routine, Value};
use lazyhip_object::code_object::{CodeObject, Kernel};

/// More than compiling ever holds at once for one operation.
const BYTES_PER_OPERATION: usize = 1024;

/// A basic block, as steps.
pub struct CompiledBlock {
    pub steps: Box<[Step]>,
    pub terminator: Terminator<NonNull<CompiledBlock>>,
    /// Increases with the block's address.
    pub order: u64,
    pub terminator_offset: u64,
    /// The offsets of the code that it was split from for native code's sake. A message gives the same place either way.
    pub unsplit: RangeInclusive<u64>,
    /// What running it costs, in steps.
    pub fuel: i32,
    /// The [digests](super::liveness::digest) of the registers that it writes, and of those that may be read from here on.
    pub written: u64,
    pub live_vectors: u64,
    pub native: NativeBlock,
}

/// `Next` names a block: by position while a routine is being compiled, and then by pointer.
#[derive(Clone, Copy)]
pub enum Terminator<Next> {
    Jump(Next),
    /// On whether two scalars, which may be the same, are both zero.
    Branch {
        condition: [u8; 2],
        if_zero: Next,
        if_nonzero: Next,
    },
    Indirect {
        target: Register,
    },
    Barrier(Next),
    SignalBarrier(Next),
    AwaitBarrier(Next),
    GridBarrier {
        others: Value,
        next: Next,
    },
    Sleep(Next),
    End,
    Fail(Cause),
}

impl<Next> Terminator<Next> {
    pub fn link<Linked>(self, find: impl Fn(Next) -> Linked) -> Terminator<Linked> {
        match self {
            Self::Jump(next) => Terminator::Jump(find(next)),
            Self::Branch { condition, if_zero, if_nonzero } => {
                Terminator::Branch { condition, if_zero: find(if_zero), if_nonzero: find(if_nonzero) }
            }
            Self::Indirect { target } => Terminator::Indirect { target },
            Self::Barrier(next) => Terminator::Barrier(find(next)),
            Self::SignalBarrier(next) => Terminator::SignalBarrier(find(next)),
            Self::AwaitBarrier(next) => Terminator::AwaitBarrier(find(next)),
            Self::GridBarrier { others, next } => Terminator::GridBarrier { others, next: find(next) },
            Self::Sleep(next) => Terminator::Sleep(find(next)),
            Self::End => Terminator::End,
            Self::Fail(cause) => Terminator::Fail(cause),
        }
    }
}

pub struct Program {
    pub initial: InitialState,
    /// Those of the initial scalars that differ between blocks or waves, with their slots.
    pub block_scalars: Vec<(u8, InitialScalar)>,
    /// The address of the loaded image.
    pub base: u64,
    pub entry: u64,
    is_inert: AtomicBool,
    synchronises: AtomicBool,
    pub level: SimdLevel,
    is_checked: bool,
    pub native: NativeCode,
    /// About what its latest launches have taken, or zero before the first.
    pub steps_per_block: AtomicU64,
    compiled: RwLock<Compiled>,
}

#[derive(Default)]
struct Compiled {
    /// Never changed or dropped before the program is, so pointers into them stay good.
    routines: Vec<Vec<CompiledBlock>>,
    by_offset: BTreeMap<u64, NonNull<CompiledBlock>>,
    steps: usize,
}

// SAFETY: the pointers are to blocks that the value itself owns and changes only through atomics.
unsafe impl Send for Compiled {}
// SAFETY: as above.
unsafe impl Sync for Compiled {}

impl Program {
    /// `base` is the address of the loaded image.
    pub fn new(isa: Isa, kernel: &Kernel, base: u64, is_checked: bool) -> Self {
        let initial = InitialState::of(isa, &kernel.descriptor);
        let scalars = (0..).zip(initial.scalars.iter().copied());
        let block_scalars = scalars
            .filter(|(_, scalar)| {
                matches!(scalar, InitialScalar::BlockIndex { .. } | InitialScalar::BlockInfo)
            })
            .chain(initial.trap_temporaries.iter().copied())
            .collect();
        let level = SimdLevel::chosen();
        Self {
            entry: kernel.entry.wrapping_add(initial.skipped_bytes),
            initial,
            block_scalars,
            base,
            is_inert: AtomicBool::new(false),
            synchronises: AtomicBool::new(false),
            level,
            native: NativeCode::new(level, is_checked),
            steps_per_block: AtomicU64::new(0),
            is_checked,
            compiled: RwLock::default(),
        }
    }

    /// Whether a wave could tell another that its stores are done. It is known once the kernel's entry is compiled.
    pub fn synchronises(&self) -> bool {
        self.synchronises.load(Relaxed)
    }

    /// Whether the kernel has been compiled, and found to end on every path without any visible effect.
    pub fn is_inert(&self) -> bool {
        self.is_inert.load(Relaxed)
    }

    /// `object` is the one that holds the kernel.
    pub fn block_at(&self, object: &CodeObject, address: u64) -> Result<&CompiledBlock, Cause> {
        let offset = address.wrapping_sub(self.base);
        let known = read_lock(&self.compiled).by_offset.get(&offset).copied();
        let block = known.map_or_else(|| self.compile(object, offset), Ok)?;
        // SAFETY: the block lives, unchanged, as long as the program.
        Ok(unsafe { block.as_ref() })
    }

    #[cold]
    fn compile(&self, object: &CodeObject, entry: u64) -> Result<NonNull<CompiledBlock>, Cause> {
        let mut compiled = write_lock(&self.compiled);
        if let Some(&block) = compiled.by_offset.get(&entry) {
            return Ok(block);
        } else if compiled.steps > MAX_KERNEL_OPERATIONS {
            return Err(Cause::TooMuchCode);
        }
        let code = Code::around(self.initial.isa, object, entry)
            .ok_or(Cause::Jump { address: self.base.wrapping_add(entry) })?;
        let check_memory =
            |operations| check_memory(operations * BYTES_PER_OPERATION).ok_or(Cause::OutOfMemory);
        let routine = Routine::try_discover(code, entry, self.initial.mode, check_memory)?;
        let is_inert = entry == self.entry && routine.is_inert();
        self.synchronises.fetch_or(routine.blocks.values().any(may_synchronise), Relaxed);
        let probes = self.is_checked.then(|| Instrumenter::new(self.level, code, &routine));
        let unlinked = Compiler::new(self, probes).routine(routine);
        if is_inert
            && !unlinked.blocks.iter().any(|pending| matches!(pending.terminator, Terminator::Fail(_)))
        {
            self.is_inert.store(true, Relaxed);
        }

        let mut blocks = Vec::<CompiledBlock>::with_capacity(unlinked.blocks.len());
        let first = NonNull::new(blocks.as_mut_ptr()).ok_or(Cause::OutOfMemory)?;
        // SAFETY: each position is that of a draft, and there is room for them all, so the vector never moves.
        let at = |position: usize| unsafe { first.add(position) };
        for UnlinkedBlock { mut block, terminator } in unlinked.blocks {
            compiled.steps += block.fuel as usize;
            block.terminator = terminator.link(|next| at(next.position(&unlinked.starts)));
            blocks.push(block);
        }
        for (&offset, &position) in &unlinked.starts {
            // Where this function ends, another may start.
            let is_past_end =
                matches!(blocks[position].terminator, Terminator::Fail(Cause::Refused(Refusal::PastEnd)));
            if offset == entry || !is_past_end {
                compiled.by_offset.entry(offset).or_insert(at(position));
            }
        }
        compiled.routines.push(blocks);
        Ok(compiled.by_offset[&entry])
    }
}

fn may_synchronise(block: &BasicBlock) -> bool {
    let orders = |op: &Op| {
        op.waits() || matches!(op, Op::Fence(_) | Op::Atomic { .. } | Op::Load { coherent: true, .. })
    };
    matches!(block.exit, Exit::Call { .. } | Exit::Indirect { .. })
        || block.ops.iter().any(|(_, op)| orders(op))
}
