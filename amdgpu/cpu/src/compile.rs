//! Turns a routine into basic blocks of steps. They are split wherever a wave may have to wait, and wherever native
//! code may start or stop.

use std::collections::BTreeMap;

use super::check::Instrumenter;
use super::fault::Cause;
use super::fuse::{Plan, plan};
use super::liveness::{Live, digest};
use super::native::{self, NativeBlock, Piece};
use super::program::{CompiledBlock, Program, Terminator};
use super::select::Selector;
use super::simd::SimdLevel;
use super::simplify::{drop_short_skips, simplify};
use super::wave_group::scalar_slot;
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{self, Exit, Op, Register, Routine, Span, Value};

/// A compiled block before its successors have addresses. Its own terminator is not yet the real one.
pub struct UnlinkedBlock {
    pub block: CompiledBlock,
    pub terminator: Terminator<Next>,
}

#[derive(Clone, Copy)]
pub enum Next {
    Offset(u64),
    Position(usize),
}

impl Next {
    pub fn position(self, starts: &BTreeMap<u64, usize>) -> usize {
        match self {
            Self::Offset(offset) => starts[&offset],
            Self::Position(position) => position,
        }
    }
}

#[derive(Default)]
pub struct Unlinked {
    pub blocks: Vec<UnlinkedBlock>,
    /// The position of the block that starts at each offset.
    pub starts: BTreeMap<u64, usize>,
}

pub struct Compiler<'a> {
    /// The baseline trusts no analysis of vector registers, and so is a reference for the other levels.
    optimises: bool,
    has_native_code: bool,
    probes: Option<Instrumenter<'a>>,
    wave_size: WaveSize,
    vector_registers: u16,
    selector: Selector,
    unlinked: Unlinked,
    open: OpenBlock,
    /// The position of the first block since the last that ended for any reason but a split.
    first_piece: usize,
}

/// The block that steps are being added to.
#[derive(Default)]
struct OpenBlock {
    order: u64,
    written: u64,
    /// Known from its first operation on.
    live_vectors: Option<u64>,
    native: NativeBlock,
}

impl<'a> Compiler<'a> {
    pub fn new(program: &Program, probes: Option<Instrumenter<'a>>) -> Self {
        let (level, wave_size) = (program.level, program.initial.isa.wave_size);
        Self {
            optimises: level != SimdLevel::Baseline,
            has_native_code: program.native.is_enabled(),
            probes,
            wave_size,
            vector_registers: program.initial.vector_registers,
            selector: Selector::new(level, wave_size, program.base),
            unlinked: Unlinked::default(),
            open: OpenBlock::default(),
            first_piece: 0,
        }
    }

    pub fn routine(mut self, mut routine: Routine) -> Unlinked {
        // An operation on a register that the kernel lacks has to fail it, even if nothing reads the result.
        let is_sound =
            routine.blocks.values().flat_map(|block| &block.ops).all(|(_, op)| self.has_registers_for(op));
        // Probes need each operation as it is.
        if self.optimises && is_sound && self.probes.is_none() {
            routine.blocks.values_mut().for_each(|block| simplify(&mut block.ops, self.wave_size));
            drop_short_skips(&mut routine);
        }
        routine.remove_dead_scalars();
        let live = (self.optimises && is_sound).then(|| Live::after_blocks(&routine));
        for (&start, block) in &routine.blocks {
            self.unlinked.starts.insert(start, self.unlinked.blocks.len());
            let live = live.as_ref().map(|live| live[&start]);
            let pieces =
                live.filter(|_| self.has_native_code).map(|live| native::pieces(block, live, self.wave_size));
            let starts: Vec<usize> = pieces.iter().flatten().map(|piece| piece.first).collect();
            let plans = live.map(|live| plan(&block.ops, &starts, live, self.wave_size));
            let live_after = live.map_or(u64::MAX, |live| live.digest());
            self.block(start, block, pieces.unwrap_or_default(), &plans.unwrap_or_default(), live_after);
        }
        self.unlinked
    }

    /// One block can make several: a piece begins one, and an operation at which a wave may have to wait ends one.
    fn block(
        &mut self,
        start: u64,
        block: &ops::BasicBlock,
        pieces: Vec<Piece>,
        plans: &[Plan],
        live_after: u64,
    ) {
        let mut pieces = pieces.into_iter().peekable();
        let mut begin_piece = |this: &mut Self, index: usize| {
            let Some(piece) = pieces.next_if(|piece| piece.first == index) else { return };
            if index > 0 && !block.ops[index - 1].1.waits() {
                let order = block.ops.get(index).map_or(block.exit_offset, |&(offset, _)| offset);
                let after = this.open.order + 1;
                // The split costs no fuel, so that a loop's cost is the same with native code and without.
                this.close(Terminator::Jump, block.ops[index - 1].0).fuel -= 1;
                this.open.order = order.max(after);
            }
            this.open.native = piece.native;
        };
        self.open.order = start;
        let runnable = block.ops.iter().take_while(|(_, op)| self.has_registers_for(op)).count();
        self.probes.iter_mut().for_each(|probes| probes.begin_block(start, block));
        for (index, &(offset, op)) in block.ops[..runnable].iter().enumerate() {
            begin_piece(self, index);
            let (first_step, plan) =
                (self.selector.steps().len(), plans.get(index).copied().unwrap_or(Plan::PLAIN));
            self.open.live_vectors.get_or_insert(plan.live_vectors);
            if !op.waits() {
                self.selector.add(op, offset, plan);
            }
            self.open.written |= digest(op.writes(self.wave_size));
            self.probes
                .iter_mut()
                .for_each(|probes| probes.watch(offset, op, self.selector.steps(), first_step));
            let first_wait =
                |ops: &mut dyn Iterator<Item = &(u64, Op)>| ops.map(|&(_, op)| op).find(Op::waits);
            match op {
                // Nothing between these two can hold the wave up, so it may as well arrive when it waits.
                Op::SignalBarrier
                    if first_wait(&mut block.ops[index + 1..].iter()) == Some(Op::AwaitBarrier) =>
                {
                    _ = self.close(Terminator::Jump, offset)
                }
                Op::AwaitBarrier
                    if first_wait(&mut block.ops[..index].iter().rev()) == Some(Op::SignalBarrier) =>
                {
                    self.end(Terminator::Barrier, offset)
                }
                Op::SignalBarrier => self.end(Terminator::SignalBarrier, offset),
                Op::AwaitBarrier => self.end(Terminator::AwaitBarrier, offset),
                Op::Barrier => self.end(Terminator::Barrier, offset),
                Op::GridBarrier { others } => {
                    self.end(|next| Terminator::GridBarrier { others, next }, offset)
                }
                Op::Sleep { .. } => self.end(Terminator::Sleep, offset),
                _ => continue,
            };
            self.probes.iter().for_each(|probes| probes.resume(offset, op, self.selector.steps()));
        }
        begin_piece(self, runnable);
        self.open.live_vectors.get_or_insert(live_after);
        self.probes.iter_mut().for_each(|probes| probes.end_block(block, self.selector.steps()));
        let terminator = match block.exit {
            _ if runnable < block.ops.len() => {
                Terminator::Fail(Cause::Registers { allotted: self.vector_registers })
            }
            Exit::Jump(target) => Terminator::Jump(target),
            Exit::Branch { condition, if_zero, if_nonzero } => {
                let words = block.exit.read(self.wave_size).map_or(1, |span| span.words);
                let condition = [condition, condition.plus(words - 1)].map(scalar_slot);
                Terminator::Branch { condition, if_zero, if_nonzero }
            }
            Exit::Call { target, .. } | Exit::Indirect { target } => Terminator::Indirect { target },
            Exit::End => Terminator::End,
            Exit::Trap => Terminator::Fail(Cause::Trap),
            Exit::Refuse(refusal) => Terminator::Fail(Cause::Refused(refusal)),
        };
        let offset = block.ops.get(runnable).map_or(block.exit_offset, |&(offset, _)| offset);
        self.end(|_| terminator.link(Next::Offset), offset);
    }

    fn end(&mut self, terminator: impl FnOnce(Next) -> Terminator<Next>, offset: u64) {
        self.close(terminator, offset);
        let blocks = &mut self.unlinked.blocks;
        let first = std::mem::replace(&mut self.first_piece, blocks.len());
        // The order of a block that follows a wait is one more than the wait's offset.
        let unsplit = blocks[first].block.order & !1..=offset;
        blocks[first..].iter_mut().for_each(|piece| piece.block.unsplit = unsplit.clone());
    }

    /// Closes the open block. Its terminator is made from the block that follows.
    fn close(
        &mut self,
        terminator: impl FnOnce(Next) -> Terminator<Next>,
        offset: u64,
    ) -> &mut CompiledBlock {
        let next = OpenBlock { order: offset + 1, ..OpenBlock::default() };
        let OpenBlock { order, written, live_vectors, native } = std::mem::replace(&mut self.open, next);
        let steps: Box<[_]> = self.selector.take_steps().into();
        let fuel = steps.len() as i32 + 1;
        let block = CompiledBlock {
            steps,
            terminator: Terminator::End,
            order,
            terminator_offset: offset,
            unsplit: order..=offset,
            fuel,
            written,
            live_vectors: live_vectors.unwrap_or(u64::MAX),
            native,
        };
        let terminator = terminator(Next::Position(self.unlinked.blocks.len() + 1));
        &mut self.unlinked.blocks.push_mut(UnlinkedBlock { block, terminator }).block
    }

    /// Handlers do not check vector slots, so this check is what keeps bad code inside the register file.
    fn has_registers_for(&self, op: &Op) -> bool {
        let mut fits = true;
        let mut check = |span: Span| {
            fits &= match span.first {
                Register::Vector(first) if !span.first.is_temporary() => {
                    first + span.words <= self.vector_registers
                }
                _ => true,
            };
        };
        // The handlers of indexed moves check the register that they pick, and any that they name.
        match *op {
            Op::ReadIndexed { dst, .. } => check(Span { first: dst, words: 1 }),
            Op::WriteIndexed { source: Value::Register(first), .. } => check(Span { first, words: 1 }),
            Op::WriteIndexed { .. } => {}
            _ => {
                op.writes(self.wave_size).for_each(&mut check);
                op.for_each_read(self.wave_size, check);
            }
        }
        fits
    }
}
