//! What native code needs of each block, and where blocks are split for it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};

use super::frame::return_to_interpreter;
use super::translate::is_translatable;
use crate::liveness::Live;
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{BasicBlock, EXEC, Exit, Op, Register, Span};

/// A trace ends only between pieces, so this bounds how far it can overshoot its own limit.
const MAX_PIECE_OPS: usize = 128;
/// The heat of a block at which no trace is to start.
const NEVER: u32 = u32::MAX;
/// A fault's message reads these: `EXEC`, a function's return address and the stack pointer.
const ALWAYS_NEEDED: [Span; 2] =
    [Span { first: EXEC, words: 2 }, Span { first: Register::Scalar(30), words: 3 }];

pub struct PlannedOp {
    pub op: Op,
    pub offset: u64,
    /// Whether its vector results may be written in inactive lanes too.
    pub ignores_exec: bool,
}

pub struct NativeBlock {
    /// The newest trace that starts here. One that was made for another `EXEC` goes on to the one before it.
    pub(super) entry: AtomicPtr<u8>,
    /// Where the oldest of those goes on: to the trace that serves any `EXEC`.
    pub(super) general: AtomicPtr<u8>,
    /// How often it has been interpreted since it was last recorded.
    heat: AtomicU32,
    is_traceable: AtomicBool,
    /// Whether any of `ops` works on lanes.
    pub(super) has_lanes: bool,
    pub(super) ops: Box<[PlannedOp]>,
    /// Before its first operation. There is none if the kernel has no native code.
    pub(super) live: Option<Box<Live>>,
}

impl Default for NativeBlock {
    fn default() -> Self {
        Self {
            entry: AtomicPtr::new(no_code()),
            general: AtomicPtr::new(no_code()),
            heat: AtomicU32::new(NEVER),
            is_traceable: AtomicBool::new(false),
            has_lanes: false,
            ops: Box::default(),
            live: None,
        }
    }
}

pub(super) fn no_code() -> *mut u8 {
    return_to_interpreter as *mut u8
}

impl NativeBlock {
    #[inline(always)]
    pub fn has_code(&self) -> bool {
        self.entry.load(Acquire) != no_code()
    }

    /// Counts a run in the interpreter, and says whether the block is hot. Threads may lose each other's counts.
    #[inline(always)]
    pub fn warm(&self, hot_count: u32) -> bool {
        let heat = self.heat.load(Relaxed);
        if heat < hot_count {
            self.heat.store(heat + 1, Relaxed);
        }
        (hot_count..NEVER).contains(&heat)
    }

    pub(super) fn cool(&self) {
        _ = self.heat.try_update(Relaxed, Relaxed, |heat| (heat != NEVER).then_some(0));
    }

    pub(super) fn stop_warming(&self) {
        self.heat.store(NEVER, Relaxed);
    }

    pub(super) fn is_traceable(&self) -> bool {
        self.is_traceable.load(Relaxed)
    }

    /// No trace that is made from now on runs it.
    pub(super) fn leave_to_interpreter(&self) {
        self.is_traceable.store(false, Relaxed);
        self.stop_warming();
    }

    pub(super) fn drop_traces(&self) {
        self.entry.store(no_code(), Release);
        self.general.store(no_code(), Release);
    }

    /// Whether a trace that stops before it has to leave this register where the interpreter finds it.
    pub(super) fn needs(&self, register: Register) -> bool {
        ALWAYS_NEEDED.iter().any(|span| span.contains(register))
            || !register.is_temporary() && self.live.as_ref().is_none_or(|live| live.contains(register))
    }
}

fn stores(op: &Op) -> bool {
    matches!(op, Op::Store { .. } | Op::Atomic { .. })
}

pub(super) fn stores_twice<'a>(ops: impl Iterator<Item = &'a Op>) -> bool {
    ops.filter(|op| stores(op)).count() > 1
}

/// A part of a basic block. It is made of whole instructions, so no temporary is live at its start, except after a wait.
pub struct Piece {
    /// The position of its first operation.
    pub first: usize,
    pub native: NativeBlock,
}

/// Splits a block so that each piece is wholly for the interpreter or not at all, stores only in its last instruction,
/// and works on its lanes under one `EXEC`. An instruction that stores twice is a piece of its own. Any exit but a jump
/// or a branch is in a piece with no other work for a trace.
pub fn pieces(block: &BasicBlock, mut live: Live, wave_size: WaveSize) -> Vec<Piece> {
    let exec = Span::mask(EXEC, wave_size);
    // The first operation of each piece, and whether a trace can run it.
    let mut starts: Vec<(usize, bool)> = Vec::new();
    let (mut position, mut must_split, mut has_new_exec) = (0, true, false);
    for instruction in block.ops.chunk_by(|one, next| one.0 == next.0) {
        let any = |test: &dyn Fn(&Op) -> bool| instruction.iter().any(|(_, op)| test(op));
        // A jump's target that is in a temporary would be lost between two pieces.
        let keeps_target = position + instruction.len() == block.ops.len()
            && block.exit.read(wave_size).is_some_and(|span| span.first.is_temporary());
        let is_traceable = !any(&|op| !is_translatable(op)) && !keeps_target;
        let continues = |&(first, is_last_traceable): &(usize, bool)| {
            is_traceable == is_last_traceable && (!is_traceable || position - first < MAX_PIECE_OPS)
        };
        if must_split
            || stores_twice(instruction.iter().map(|(_, op)| op))
            || !starts.last().is_some_and(continues)
            || is_traceable && has_new_exec && any(&Op::is_per_lane)
        {
            starts.push((position, is_traceable));
            has_new_exec = false;
        }
        has_new_exec |= any(&|op| op.writes(wave_size).any(|span| span.overlaps(exec)));
        must_split = any(&|op| op.waits() || is_traceable && stores(op));
        position += instruction.len();
    }
    let is_plain = matches!(block.exit, Exit::Jump(_) | Exit::Branch { .. });
    let is_indirect = matches!(block.exit, Exit::Call { .. } | Exit::Indirect { .. });
    if block.ops.last().is_none_or(|(_, op)| op.waits())
        || !is_plain && starts.last().is_some_and(|start| start.1)
    {
        starts.push((position, is_plain || is_indirect));
    }

    let mut pieces = Vec::with_capacity(starts.len());
    for (first, is_traceable) in starts.into_iter().rev() {
        let mut ops = Vec::new();
        for last in (first..position).rev() {
            let (offset, op) = block.ops[last];
            if is_traceable {
                let ignores_exec = !op.writes(wave_size).any(|span| live.is_live_in_inactive_lanes(span));
                ops.push(PlannedOp { op, offset, ignores_exec });
            }
            live.step_back(&block.ops[..=last], wave_size);
        }
        ops.reverse();
        // A trace follows an indirect jump only to where it has seen it go, so one that began there could do no more.
        let may_start = is_traceable && (is_plain || first < block.ops.len());
        let native = NativeBlock {
            heat: AtomicU32::new(if may_start { 0 } else { NEVER }),
            is_traceable: AtomicBool::new(is_traceable),
            has_lanes: ops.iter().any(|planned| planned.op.is_per_lane()),
            ops: ops.into(),
            live: Some(Box::new(live)),
            ..NativeBlock::default()
        };
        pieces.push(Piece { first, native });
        position = first;
    }
    pieces.reverse();
    pieces
}
