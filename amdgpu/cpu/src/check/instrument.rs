//! Decides which probes go between a routine's steps.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::detours::Detour;
use super::idioms::Idioms;
use super::probe::{Duty, MemoryDuty, Probe};
use crate::simd::SimdLevel;
use crate::step::Step;
use lazyhip_isa::encoding::Counted;
use lazyhip_isa::ops::{BasicBlock, Code, EXEC, Exit, Fence, Op, Register, Routine, Span};
use lazyhip_isa::{Generation, WaveSize};

pub struct Instrumenter<'a> {
    level: SimdLevel,
    code: Code<'a>,
    idioms: Idioms,
    /// By the offsets at which they begin.
    detours: BTreeMap<u64, Arc<Detour>>,
    /// A probe without a duty for each of the current block's instructions that is still to come.
    instructions: VecDeque<Probe>,
}

impl<'a> Instrumenter<'a> {
    pub fn new(level: SimdLevel, code: Code<'a>, routine: &Routine) -> Self {
        let sets_exec = |op: &Op| op.writes(code.isa.wave_size).any(|span| span.first == EXEC);
        let starts = routine.blocks.values().flat_map(|block| &block.ops).filter(|(_, op)| sets_exec(op));
        let detours = starts
            .filter_map(|&(start, _)| Some((start, Arc::new(Detour::after(routine, start)?))))
            .collect();
        Self { level, code, detours, idioms: Idioms::of(routine), instructions: VecDeque::new() }
    }

    fn wave_size(&self) -> WaveSize {
        self.code.isa.wave_size
    }

    /// Waits have no operations, so the block's instructions are decoded again.
    pub fn begin_block(&mut self, mut offset: u64, block: &BasicBlock) {
        self.instructions.clear();
        let mut ops = &block.ops[..];
        while offset <= block.exit_offset
            && let Ok(instruction) = self.code.decode(offset)
        {
            let own;
            (own, ops) = ops.split_at(ops.iter().take_while(|&&(at, _)| at == offset).count());
            let exit = block.exit.read(self.wave_size()).filter(|_| offset == block.exit_offset);
            self.instructions.push_back(self.of_instruction(offset, instruction.counted(), own, exit));
            offset += instruction.size();
        }
    }

    fn of_instruction(
        &self,
        offset: u64,
        counted: Option<Counted>,
        ops: &[(u64, Op)],
        exit: Option<Span>,
    ) -> Probe {
        let (mut operands, mut results) = (Vec::new(), Vec::new());
        let fills_half = matches!(counted, Some(Counted::Issue { fills_half: true, .. }));
        for (_, op) in ops {
            // Two loads may fill the halves of a register with no wait between them.
            let only_merges = fills_half && op.address().is_none();
            if !only_merges && !matches!(op, Op::ReadIndexed { .. } | Op::WriteIndexed { .. }) {
                op.for_each_read(self.wave_size(), |span| {
                    operands.extend(span.registers().filter(|register| !results.contains(register)));
                });
            }
            results.extend(op.writes(self.wave_size()).flat_map(Span::registers));
        }
        operands.extend(exit.into_iter().flat_map(Span::registers));
        // Newer code waits for each half of a register alone, which is not followed.
        let is_followed = !(fills_half && self.code.isa.generation >= Generation::Gfx11);
        let exec = Span::mask(EXEC, self.wave_size());
        let is_result =
            |register: &Register| is_followed && !register.is_temporary() && !exec.contains(*register);
        let results = slots(results.into_iter().filter(is_result));
        let first = results.first().copied().unwrap_or(0);
        let adjacent =
            (first..).zip(&results).take_while(|&(expected, &slot)| slot == expected).count() as u16;
        Probe {
            operands: slots(operands.into_iter().filter(|register| !register.is_temporary())),
            counted,
            results: first..first + adjacent,
            ..Probe::at(offset)
        }
    }

    /// Adds the probes of the instructions before `offset` that had no operation. Gives that of the one there.
    fn catch_up(&mut self, offset: u64, steps: &mut Vec<Step>) -> Probe {
        while let Some(probe) = self.instructions.pop_front_if(|probe| u64::from(probe.offset) <= offset) {
            if u64::from(probe.offset) == offset {
                return probe;
            }
            probe.add_to(self.level, steps);
        }
        Probe::at(offset)
    }

    /// Adds an operation's probe to `steps`, whose last ones, from `first` on, are the operation's own.
    pub fn watch(&mut self, offset: u64, op: Op, steps: &mut Vec<Step>, first: usize) {
        let mut own = steps.split_off(first);
        let mut probe = self.catch_up(offset, steps);
        let mut registers: Vec<_> = op.writes(self.wave_size()).flat_map(Span::registers).collect();
        op.for_each_read(self.wave_size(), |span| registers.extend(span.registers()));
        probe.registers = slots(registers.into_iter());
        probe.duty = match op {
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } => match own.pop() {
                Some(step) => {
                    Duty::Memory(Box::new(MemoryDuty { op, kinds: self.idioms.kinds(offset, &op), step }))
                }
                None => Duty::None,
            },
            Op::Fence(Fence::Release | Fence::WriteBack) => Duty::Fence,
            Op::Barrier | Op::SignalBarrier => Duty::Arrive,
            Op::GridBarrier { .. } => Duty::ArriveAtGrid,
            _ if op.is_pure() => Duty::Propagate(op, self.detours.get(&offset).cloned()),
            _ => Duty::None,
        };
        probe.add_to(self.level, steps);
        steps.append(&mut own);
    }

    /// Adds the probe for a wave that goes on after an operation at which it has waited.
    pub fn resume(&self, offset: u64, op: Op, steps: &mut Vec<Step>) {
        let duty = match op {
            Op::Barrier | Op::AwaitBarrier => Duty::Depart,
            Op::GridBarrier { .. } => Duty::DepartFromGrid,
            _ => Duty::None,
        };
        Probe { duty, ..Probe::at(offset) }.add_to(self.level, steps);
    }

    pub fn end_block(&mut self, block: &BasicBlock, steps: &mut Vec<Step>) {
        let mut probe = self.catch_up(block.exit_offset, steps);
        if let Some(read) = block.exit.read(self.wave_size()) {
            probe.registers = slots(read.registers());
            probe.duty = match block.exit {
                Exit::Call { resume, .. } => Duty::Call { target: read, resume },
                Exit::Indirect { .. } => Duty::Jump(read),
                _ => Duty::Branch(read),
            };
        }
        probe.add_to(self.level, steps);
    }
}

/// In order, and each once.
fn slots(registers: impl Iterator<Item = Register>) -> Box<[u16]> {
    let mut slots: Vec<u16> = registers
        .map(Register::slot)
        .filter(|&slot| slot < Register::SLOTS)
        .map(|slot| slot as u16)
        .collect();
    slots.sort_unstable();
    slots.dedup();
    slots.into()
}
