//! Turns a recording into instructions.
//!
//! An operation on a wave becomes the same instructions for each *chunk* of its lanes. They ignore `EXEC`, which counts
//! only when a register is written (see `registers`) and when memory is touched.

mod address;
mod caching;
mod exits;
mod float;
mod integer;
mod lanes;
mod memory_order;
mod pattern;
mod registers;
mod scalar;
mod scattered;
mod vector;
mod windows;

pub use exits::{Doubt, Exit, Guard, Onward};

use std::collections::BTreeSet;

use super::Map;
use super::graph::{Comparison, Graph};
use super::instruction::{ExitNumber, Home, Integer, Kind, Node, Relation, Type};
use super::record::{Recording, Visit};
use crate::program::{CompiledBlock, Program, Terminator};
use crate::simd::SimdLevel;
use caching::Prefetcher;
use exits::Exits;
use lazyhip_isa::WaveSize;
use lazyhip_isa::ops::{self, Address, AtomicFunction, EXEC, Fence, Function, Op, Register, Rounding, Value};
use registers::Registers;

/// A node for each chunk of a wave.
type Chunks = Vec<Node>;

/// Whether a trace can run this operation. The interpreter keeps all that waits, polls or orders memory, and what is
/// rare or gains nothing.
pub fn is_translatable(op: &Op) -> bool {
    let has_fast_address =
        op.address().is_none_or(|it| !matches!(it, Address::Buffer { .. }) || it.may_be_private_buffer());
    has_fast_address
        && match *op {
            Op::Compute { dst: Register::Scalar(_), mode, .. } => mode == ops::FloatMode::default(),
            Op::Compute { function: Function::Convert(ops::Type::F32), ty: ops::Type::F16, .. } => true,
            Op::Compute { function, mode, .. } => {
                function != Function::TrigPreop && mode.rounding == Rounding::NearestEven
            }
            Op::Load { coherent, .. } => !coherent,
            Op::Atomic { function, ty, dst, address, .. } => {
                (function, ty, dst) == (AtomicFunction::Add, ops::Type::U32, None)
                    && matches!(address, Address::Shared { .. })
            }
            // x86 keeps stores in order, and a block's waves share a thread.
            Op::Fence(fence) => fence != Fence::AcquireDevice,
            Op::Scatter { .. }
            | Op::ReadIndexed { .. }
            | Op::WriteIndexed { .. }
            | Op::Matrix(_)
            | Op::Clock { .. } => false,
            _ => !op.waits(),
        }
}

pub struct Setting<'a> {
    pub program: &'a Program,
    /// The offsets of the instructions whose addresses are known to follow no one pattern.
    pub irregular: &'a BTreeSet<u64>,
    /// If not, the only pattern is that all lanes have one address.
    pub assumes_patterns: bool,
    /// Whether the first block has a trace that assumes every lane active.
    pub has_full_trace: bool,
    /// The address of its newest trace that assumes anything of `EXEC`.
    pub older: Option<usize>,
    pub first_guard: usize,
}

pub struct Trace {
    pub graph: Graph,
    pub wave_size: WaveSize,
    pub exits: Vec<Exit>,
    /// The one at the end. In a loop, it has the writes that every round makes.
    pub last_exit: ExitNumber,
    pub guards: Vec<Guard>,
    pub repeat: Option<Repeat>,
}

/// How a loop goes round.
pub struct Repeat {
    /// The registers that one round leaves for the next.
    pub carried: Vec<Home>,
    /// The input and next value of each of those that stays in a register of the processor. Its home is out of date.
    pub in_registers: Vec<(Node, Node)>,
}

struct Translator<'a> {
    graph: Graph,
    registers: Registers,
    exits: Exits,
    prefetcher: Prefetcher,
    setting: &'a Setting<'a>,
    wave_size: WaveSize,
    /// The chunks of a wave.
    chunks: usize,
    block: &'a CompiledBlock,
    /// That of the current instruction.
    offset: u64,
    ignores_exec: bool,
    /// For each [`Space`](super::instruction::Space), how many stores there have been.
    epochs: [u32; 4],
    /// How many checks of a global address the kernel's traces have.
    sites: &'a mut usize,
    /// The two words whose sum has each of these masks as its carry.
    carries: Map<Node, [Node; 2]>,
    /// For the high word of a 64-bit sum: what it is without the carry, and the two low words.
    high_sums: Map<Node, [Node; 3]>,
    /// For a chunk's words, the same values in the order that memory has them.
    runs: Map<Vec<Node>, Vec<Node>>,
    /// The lane masks under which a store has been noted.
    noted_stores: Vec<Node>,
}

pub fn translate<'a>(recording: &Recording<'a>, setting: &'a Setting<'a>, sites: &'a mut usize) -> Trace {
    let (wave_size, head) = (setting.program.initial.isa.wave_size, recording.visits[0].block);
    let width = if setting.program.level == SimdLevel::Avx512 { 16 } else { 8 };
    let mut translator = Translator {
        graph: Graph::new(width),
        registers: Registers::default(),
        exits: Exits::new(head),
        prefetcher: Prefetcher::new(recording),
        setting,
        wave_size,
        chunks: wave_size.lanes() / width,
        block: head,
        offset: 0,
        ignores_exec: false,
        epochs: [0; 4],
        sites,
        carries: Map::default(),
        high_sums: Map::default(),
        runs: Map::default(),
        noted_stores: Vec::new(),
    };
    translator.test_entry(recording.visits[0].exec);
    for (position, visit) in recording.visits.iter().enumerate() {
        translator.block = visit.block;
        translator.begin_block();
        if !translator.has_room_for(visit.samples.len()) {
            return translator.finish(visit.block);
        }
        let next = recording.visits.get(position + 1).map_or(recording.next, |next| next.block);
        translator.visit(visit, next);
    }
    if recording.loops {
        translator.finish_loop(&recording.visits[0])
    } else {
        translator.finish(recording.next)
    }
}

impl<'a> Translator<'a> {
    fn exec_registers(&self) -> impl Iterator<Item = Register> + use<> {
        ops::Span::mask(EXEC, self.wave_size).registers()
    }

    fn test_entry(&mut self, exec: Option<u64>) {
        let words: Vec<_> = self.exec_registers().map(|register| self.scalar(register.into())).collect();
        if let Some(exec) = exec {
            for (index, &word) in words.iter().enumerate() {
                let expected = self.graph.constant(Type::Word, exec >> (32 * index));
                let onward = self.setting.older.map_or(Onward::General, Onward::Code);
                self.exit_at_entry(Comparison(Relation::NotEqual, Type::Word, word, expected), onward);
            }
            self.assume_exec(exec);
        } else if self.block.native.has_lanes && !self.setting.has_full_trace {
            // Such a wave deserves a trace of its own. This is computed once, so a loop must not find it in the graph.
            let both = super::instruction::Instruction::new(
                Kind::Integer(Integer::And, Type::Word),
                &[words[0], words[words.len() - 1]],
            );
            let (both, all) = (self.graph.append(both), self.graph.constant(Type::Word, u64::MAX));
            self.exit_at_entry(Comparison(Relation::Equal, Type::Word, both, all), Onward::Interpreter);
        }
    }

    /// Goes on in the block's other traces unless `EXEC` is this.
    fn expect_exec(&mut self, exec: u64, block: &CompiledBlock) {
        let (actual, expected) = (self.lane_mask(EXEC.into()), self.graph.number(exec));
        self.exit_if(Comparison(Relation::NotEqual, Type::Long, actual, expected), block);
        self.assume_exec(exec);
    }

    fn visit(&mut self, visit: &Visit<'a>, next: &CompiledBlock) {
        visit.exec.into_iter().for_each(|exec| self.expect_exec(exec, visit.block));
        let mut samples = visit.samples.iter();
        for planned in &visit.block.native.ops {
            (self.offset, self.ignores_exec) = (planned.offset, planned.ignores_exec);
            match planned.op.address().and_then(|_| samples.next()) {
                Some(sample) => self.access(planned.op, sample),
                None => self.op(planned.op),
            }
        }
        self.exits.fuel += visit.block.native.ops.len() as i32 + 1;
        match visit.block.terminator {
            Terminator::Branch { condition, if_zero, if_nonzero } if if_zero != if_nonzero => {
                let [low, high] = condition.map(|slot| self.scalar(Register::Scalar(slot.into()).into()));
                let either = self.graph.integer(Integer::Or, Type::Word, low, high);
                let nonzero = self.graph.nonzero(either);
                let (leaves, other) =
                    if if_zero == next.into() { (nonzero, if_nonzero) } else { (nonzero.negated(), if_zero) };
                // SAFETY: the program keeps its blocks.
                self.exit_if(leaves, unsafe { other.as_ref() });
            }
            Terminator::Indirect { target } => {
                let (actual, expected) = (self.long(target.into()), self.graph.number(visit.target));
                self.exit_if(Comparison(Relation::NotEqual, Type::Long, actual, expected), visit.block);
            }
            _ => {}
        }
    }

    /// Any operation that does not touch memory.
    fn op(&mut self, op: Op) {
        match op {
            Op::Fence(_) => {}
            Op::ImageAddress { dst, offset } => {
                self.op(Op::move_to(dst, Value::Constant(self.setting.program.base.wrapping_add(offset)), 2));
            }
            Op::LaneIndex { .. } | Op::ReadLane { .. } | Op::WriteLane { .. } | Op::Shuffle { .. } => {
                self.across_lanes(op)
            }
            _ if op.is_per_lane() => self.vector_op(op),
            _ => self.scalar_op(op),
        }
    }
}
