//! A kernel's compiled code. A routine is compiled when a wave first jumps to it, and then kept.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::RwLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::allocation::check_memory;
use super::check::Instrumenter;
use super::compile::Compiler;
use super::fault::Cause;
use super::simd::SimdLevel;
use super::step::Step;
use super::{read_lock, write_lock};
use lazyhip_isa::Isa;
use lazyhip_isa::launch::{InitialScalar, InitialState, MAX_KERNEL_OPERATIONS};
use lazyhip_isa::ops::{Code, Refusal, Register, Routine, Value};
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
    /// The vector registers that may be read from here on, a bit for each number modulo 64.
    pub live_vectors: u64,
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
    base: u64,
    pub entry: u64,
    is_inert: AtomicBool,
    pub level: SimdLevel,
    is_checked: bool,
    compiled: RwLock<Compiled>,
}

#[derive(Default)]
struct Compiled {
    /// Never changed or dropped before the program is, so pointers into them stay good.
    routines: Vec<Vec<CompiledBlock>>,
    by_offset: BTreeMap<u64, NonNull<CompiledBlock>>,
    steps: usize,
}

// SAFETY: the pointers are to blocks that the value itself owns and never changes.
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
        Self {
            entry: kernel.entry.wrapping_add(initial.skipped_bytes),
            initial,
            block_scalars,
            base,
            is_inert: AtomicBool::new(false),
            level: SimdLevel::chosen(),
            is_checked,
            compiled: RwLock::default(),
        }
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
        let probes = self.is_checked.then(|| Instrumenter::new(self.level, code, &routine));
        let unlinked = Compiler::new(self.level, &self.initial, self.base, probes).routine(routine);
        if is_inert
            && !unlinked.blocks.iter().any(|pending| matches!(pending.terminator, Terminator::Fail(_)))
        {
            self.is_inert.store(true, Relaxed);
        }

        let mut blocks = Vec::<CompiledBlock>::with_capacity(unlinked.blocks.len());
        let first = NonNull::new(blocks.as_mut_ptr()).ok_or(Cause::OutOfMemory)?;
        // SAFETY: each position is that of a draft, and there is room for them all, so the vector never moves.
        let at = |position: usize| unsafe { first.add(position) };
        for pending in unlinked.blocks {
            compiled.steps += pending.steps.len() + 1;
            let terminator = pending.terminator.link(|next| at(next.position(&unlinked.starts)));
            blocks.push(CompiledBlock {
                steps: pending.steps.into(),
                terminator,
                order: pending.order,
                terminator_offset: pending.terminator_offset,
                live_vectors: pending.live_vectors,
            });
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
