//! Goes through a schedule, and emits its exits and its loop.

use std::mem::offset_of;

use super::allocator::{Allocator, FILES, File, Holders, SPARE_VECTOR, Uses};
use super::assembler::{Label, Operand, Operands, RAX, RDI, RSI, SUBTRACT_CONSTANT, Section};
use super::opcodes;
use crate::native::Map;
use crate::native::executable::Image;
use crate::native::frame::{self, FRAME, field};
use crate::native::instruction::{ExitNumber, Home, Instruction, Integer, Kind, Node, Relation};
use crate::native::translate::{Exit, Onward, Trace};
use crate::program::CompiledBlock;
use lazyhip_isa::WaveSize;

pub struct Emitter<'a> {
    pub at: Allocator<'a>,
    trace: &'a Trace,
    inputs: Map<Home, Node>,
    /// The start of the loop, with what its registers hold.
    head: Option<(Label, Holders)>,
}

/// There is none if the frame has too little room for its spills.
pub fn emit(trace: &Trace, order: &[Node]) -> Option<Image> {
    let inputs =
        (0..).zip(&trace.graph.instructions).filter_map(|(index, instruction)| match instruction.kind {
            Kind::Input(home) => Some((home, Node(index))),
            _ => None,
        });
    let (uses, invariants) = uses(trace, order);
    let mut emitter =
        Emitter { at: Allocator::new(&trace.graph, uses), trace, inputs: inputs.collect(), head: None };
    for (position, &node) in order.iter().enumerate() {
        let instruction = trace.graph[node];
        emitter.at.position = position as u32;
        emitter.at.lock(instruction.used());
        match instruction.kind {
            Kind::LoopHead => emitter.begin_loop(&invariants),
            Kind::Repeat => emitter.repeat(),
            _ => emitter.instruction(node, instruction),
        }
        instruction.used().chain([node]).for_each(|node| emitter.at.release(node));
        if instruction.kind.exit().is_some() {
            let length = order[position..]
                .iter()
                .position(|&node| matches!(trace.graph[node].kind, Kind::Leave(_)))?;
            emitter.at.begin_detour((position + length) as u32);
        }
    }
    (!emitter.at.has_overflowed).then(|| emitter.at.code.finish())
}

/// Also gives the values that a loop reads and does not change, in the order of their first uses. They last to its end.
fn uses(trace: &Trace, order: &[Node]) -> (Vec<Uses>, Vec<Node>) {
    let (graph, end) = (&trace.graph, order.len() as u32 - 1);
    let (mut uses, mut is_new, mut invariants) =
        (vec![Uses::new(); graph.instructions.len()], vec![false; graph.instructions.len()], Vec::new());
    let (mut is_in_exit, mut is_in_loop) = (false, false);
    for (position, &node) in (0..).zip(order) {
        let instruction = graph[node];
        let carried = trace.repeat.iter().flat_map(|repeat| &repeat.in_registers);
        let next_values = carried.filter(|_| instruction.kind == Kind::Repeat).map(|&(_, next)| next);
        for argument in instruction.used().chain(next_values) {
            uses[argument.index()].push((position, is_in_exit));
            let is_carried =
                |home| trace.repeat.as_ref().is_some_and(|repeat| repeat.carried.contains(&home));
            if is_in_loop && !std::mem::replace(&mut is_new[argument.index()], true) {
                invariants.extend(
                    (!matches!(graph[argument].kind, Kind::Input(home) if is_carried(home)))
                        .then_some(argument),
                );
            }
        }
        is_new[node.index()] = is_in_loop;
        is_in_loop |= instruction.kind == Kind::LoopHead;
        is_in_exit =
            instruction.kind.exit().is_some() || is_in_exit && !matches!(instruction.kind, Kind::Leave(_));
    }
    for invariant in &invariants {
        let uses = &mut uses[invariant.index()];
        uses.push((end, uses.iter().all(|&(_, is_in_exit)| is_in_exit)));
    }
    uses.iter_mut().for_each(|uses| uses.reverse());
    (uses, invariants)
}

impl Emitter<'_> {
    fn instruction(&mut self, node: Node, instruction: Instruction) {
        let [a, b, ..] = instruction.arguments;
        match instruction.kind {
            Kind::Load { transfer, displacement, .. } => self.load(node, transfer, displacement),
            Kind::Store { transfer, displacement, .. } => self.store(node, transfer, displacement),
            Kind::Call(function) => {
                self.at.prepare_for_call();
                self.at.code.copy(true, RDI, Operand::Register(FRAME));
                self.at.code.set(RSI, function as u64);
                self.at.code.set(RAX, frame::apply_row_loop as *const () as u64);
                self.at.code.call_through(Operand::Register(RAX));
            }
            Kind::Prefetch(displacement) => {
                let base = self.at.register(a);
                // prefetcht1, since the first level of cache is too small to hold lines for long.
                self.at.code.legacy(false, &[0x0f, 0x18], 2, Operand::At(base, displacement));
            }
            Kind::ExitIf(relation, ty, _) => {
                self.compare(ty, a, b);
                let exit = self.at.code.label();
                self.at.code.jump_if(relation, exit);
                self.begin_exit(exit);
            }
            Kind::Within { first, end, .. } => self.within(a, b, [first, end]),
            Kind::Locate(footprint, _) => self.locate(a, b, footprint),
            Kind::ExitIfAny(_) => {
                let (first, second, exit) = (self.at.register(a), self.at.register(b), self.at.code.label());
                if self.trace.graph.has_avx512() {
                    self.at
                        .code
                        .vex(opcodes::TEST_EITHER_MASK, Operands::new(first, 0, Operand::Register(second)));
                } else {
                    self.at.code.simd(
                        opcodes::integer(Integer::Or),
                        Operands::new(SPARE_VECTOR, first, Operand::Register(second)),
                    );
                    self.at.code.simd(
                        opcodes::TEST_SIGNS,
                        Operands::new(SPARE_VECTOR, 0, Operand::Register(SPARE_VECTOR)),
                    );
                }
                self.at.code.jump_if(Relation::NotEqual, exit);
                self.begin_exit(exit);
            }
            Kind::Write(home) => {
                self.inputs.get(&home).into_iter().for_each(|&input| self.at.leave_home(input));
                match self.trace.graph[a].kind {
                    Kind::Number(bits) => {
                        self.copies_of(home).for_each(|to| self.at.code.store_word(to, bits as u32))
                    }
                    _ => {
                        let register = self.at.register(a);
                        self.write(home, register);
                    }
                }
            }
            Kind::Leave(exit) => {
                self.leave(exit);
                self.at.end_detour();
                self.at.code.section = Section::Path;
            }
            _ if self.at.file(node) == File::Scalar => self.scalar(node, instruction),
            _ => self.vector(node, instruction),
        }
    }

    pub fn begin_exit(&mut self, label: Label) {
        self.at.code.section = Section::Exits;
        self.at.code.bind(label);
    }

    /// Each half of a wave of 64 has its own copy of a scalar.
    fn copies_of(&self, home: Home) -> impl Iterator<Item = Operand> + use<> {
        let Operand::At(base, offset) = self.at.home(home) else { unreachable!("a home has a base") };
        (0..1 + i32::from(self.trace.wave_size == WaveSize::Wave64))
            .map(move |half| Operand::At(base, offset + 4 * half))
    }

    fn write(&mut self, home: Home, register: u8) {
        if home.register.is_vector() {
            let to = self.at.home(home);
            return self.at.code.simd(opcodes::STORE, Operands::new(register, 0, to));
        }
        self.copies_of(home).for_each(|to| self.at.code.legacy(false, &[0x89], register, to));
    }

    fn burn(&mut self, fuel: i32) {
        self.at.code.with_immediate(false, SUBTRACT_CONSTANT, Operand::At(FRAME, field!(fuel)), fuel);
    }

    fn leave(&mut self, exit: ExitNumber) {
        let Exit { block, onward, fuel, guard, .. } = self.trace.exits[usize::from(exit)];
        self.at.code.set(RAX, block.as_ptr().expose_provenance() as u64);
        guard
            .into_iter()
            .for_each(|guard| self.at.code.store_word(Operand::At(FRAME, field!(failed_guard)), guard + 1));
        match onward {
            Onward::Traces => {
                let done = self.at.code.label();
                // Every way round from trace to trace has to burn some.
                self.burn(fuel.max(1));
                self.at.code.jump_if(Relation::Less, done);
                self.at.code.jump_through(Operand::At(RAX, offset_of!(CompiledBlock, native.entry) as i32));
                self.at.code.bind(done);
                self.at.code.ret();
            }
            Onward::General => {
                self.at.code.jump_through(Operand::At(RAX, offset_of!(CompiledBlock, native.general) as i32))
            }
            Onward::Code(address) => {
                self.at.code.set(RSI, address as u64);
                self.at.code.jump_through(Operand::Register(RSI));
            }
            Onward::Interpreter => self.at.code.ret(),
        }
    }

    fn carried(&self) -> impl Iterator<Item = (Node, Node)> + use<'_> {
        self.trace.repeat.iter().flat_map(|repeat| repeat.in_registers.iter().copied())
    }

    /// Puts what is carried in registers, and as many invariants as leave room for the round's own values.
    fn begin_loop(&mut self, invariants: &[Node]) {
        invariants.iter().for_each(|&invariant| self.at.save(invariant));
        self.at.holders = Holders::default();
        for (input, next) in self.carried().collect::<Vec<_>>() {
            let register = self.at.carry(input);
            self.at.hints.push((next, register));
        }
        for &invariant in invariants {
            let ((free, all), kind) =
                (self.at.room(self.at.file(invariant)), self.trace.graph[invariant].kind);
            let is_on_path =
                self.at.uses[invariant.index()].first().is_some_and(|&(_, is_in_exit)| !is_in_exit);
            if 5 * free > 2 * all && is_on_path && !matches!(kind, Kind::Number(_)) {
                self.at.register(invariant);
            }
        }
        self.head = Some((self.at.code.here(), self.at.holders));
        self.carried().collect::<Vec<_>>().into_iter().for_each(|(input, _)| self.at.release(input));
    }

    /// Gives each register what it had at the head of the loop, or the next value of that.
    fn repeat(&mut self) {
        let Some((head, holders)) = self.head else { return };
        let next_of =
            |node: Node| self.carried().find(|carried| carried.0 == node).map_or(node, |carried| carried.1);
        let wanted = holders.map(|file| file.map(next_of));
        for file in FILES {
            let wanted = wanted[file as usize];
            let mut pending: Vec<usize> = (0..32)
                .filter(|&at| ![Node::NONE, self.at.holders[file as usize][at]].contains(&wanted[at]))
                .collect();
            while !pending.is_empty() {
                let is_awaited = |at: usize| {
                    pending.iter().any(|&other| wanted[other] == self.at.holders[file as usize][at])
                };
                // In a cycle, one value has to go through memory.
                let next = pending.iter().position(|&at| !is_awaited(at)).unwrap_or_else(|| {
                    self.at.save(self.at.holders[file as usize][pending[0]]);
                    0
                });
                let at = pending.swap_remove(next);
                self.at.holders[file as usize][at] = Node::NONE;
                self.at.fetch(at as u8, wanted[at]);
                self.at.holders[file as usize][at] = wanted[at];
            }
        }
        let last = &self.trace.exits[usize::from(self.trace.last_exit)];
        self.burn(last.fuel);
        self.at.code.jump_if(Relation::NotLess, head);
        self.at.holders = holders;
        for (input, _) in self.carried().collect::<Vec<_>>() {
            if let (Kind::Input(home), Some(register)) =
                (self.trace.graph[input].kind, self.at.register_of(input))
            {
                self.write(home, register);
            }
        }
        self.at.code.set(RAX, last.block.as_ptr().expose_provenance() as u64);
        self.at.code.ret();
    }
}
