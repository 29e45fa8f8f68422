//! The ways out of a trace, and its way round.

use std::ptr::NonNull;

use super::{Repeat, Trace, Translator};
use crate::native::Map;
use crate::native::block::stores_twice;
use crate::native::frame::Footprint;
use crate::native::graph::Comparison;
use crate::native::instruction::{ExitNumber, Home, Instruction, Integer, Kind, Node, Relation, Type};
use crate::native::record::Visit;
use crate::native::run::STACK_GUARD;
use crate::program::CompiledBlock;

/// Each exit writes every register that has changed, so together they could grow with the square of the trace. It ends
/// once they have this many writes, and [`WRITES_PER_OP`] more for each operation.
const FREE_WRITES: usize = 1000;
const WRITES_PER_OP: usize = 4;
/// A trace also ends before a piece whose guards alone could have this many.
const MAX_PIECE_WRITES: usize = 100_000;
/// It bounds the compiler's memory, and keeps the numbers of exits and sites within their types.
const MAX_INSTRUCTIONS: usize = 50_000;
/// A loop keeps no more scalars in registers from round to round.
const MAX_CARRIED_SCALARS: usize = 6;

#[derive(Clone)]
pub struct Exit {
    pub block: NonNull<CompiledBlock>,
    pub onward: Onward,
    pub writes: Vec<(Home, Node)>,
    /// The operations that have run before it.
    pub fuel: i32,
    /// What [`Frame::failed_guard`](crate::native::frame::Frame::failed_guard) gets, less one.
    pub guard: Option<u32>,
    /// Whether it tests what the whole trace assumes, and so comes before its loop.
    pub is_entry_test: bool,
}

/// What runs an exit's block.
#[derive(Clone, Copy)]
pub enum Onward {
    /// Its traces, if it has any and there is fuel.
    Traces,
    /// Its trace for any `EXEC`, if it has one.
    General,
    /// The trace at this address.
    Code(usize),
    Interpreter,
}

/// What is given up if a guard keeps failing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// That its instructions' addresses follow a pattern.
    Pattern,
    /// That native code can run its block.
    Operation,
}

/// What some bytes have to lie within.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Limit {
    /// Between zero and this. Their position is signed.
    Size(Node),
    /// One allocation.
    Readable,
    Writable,
    /// Likewise, but they are likely to be there whichever way the wave goes, as a kernel's arguments are.
    Arguments,
}

pub struct Guard {
    pub doubt: Doubt,
    pub block: NonNull<CompiledBlock>,
    /// Those of the instructions that rely on it.
    pub offsets: Vec<u64>,
}

pub struct Exits {
    list: Vec<Exit>,
    guards: Vec<Guard>,
    /// Where the interpreter takes over when a guard fails: the first block since the last store.
    resume: Exit,
    pub has_stored: bool,
    pub fuel: i32,
    writes: usize,
    /// The position among the guards of each that has been made.
    required: Map<Comparison, usize>,
    /// For a position and a limit: the latest check, its guard, and the count of branches before it.
    ranges: Map<(Node, Limit, Doubt), (Node, usize, usize)>,
    branches: usize,
}

impl Exits {
    pub fn new(head: &CompiledBlock) -> Self {
        let (list, guards, required, ranges) = Default::default();
        let resume = Exit {
            block: head.into(),
            onward: Onward::Interpreter,
            writes: Vec::new(),
            fuel: 0,
            guard: None,
            is_entry_test: false,
        };
        Self { list, guards, resume, has_stored: false, fuel: 0, writes: 0, required, ranges, branches: 0 }
    }

    pub fn guard_count(&self) -> usize {
        self.guards.len()
    }

    /// If there has been a guard since there were so many, it is one on the size of private memory.
    pub fn mark_stack_guard(&mut self, guards_before: usize) {
        let newest = self.list.last_mut().filter(|_| self.guards.len() > guards_before);
        newest.and_then(|exit| exit.guard.as_mut()).into_iter().for_each(|number| *number |= STACK_GUARD);
    }

    fn add(&mut self, exit: Exit) -> ExitNumber {
        self.writes += exit.writes.len();
        self.list.push(exit);
        (self.list.len() - 1) as ExitNumber
    }
}

impl Trace {
    /// For an exit that is to come before the loop, where no register has changed.
    pub fn move_exit_to_entry(&mut self, exit: usize) {
        let head = self.exits[usize::from(self.last_exit)].block;
        let exit = &mut self.exits[exit];
        (exit.block, exit.writes, exit.fuel) = (head, Vec::new(), 0);
    }
}

impl Translator<'_> {
    fn exit_to(&mut self, block: &CompiledBlock, onward: Onward) -> Exit {
        let mut writes = Vec::new();
        for home in
            self.registers.written.clone().into_iter().filter(|home| block.native.needs(home.register))
        {
            let value = self.current(home);
            writes.extend((self.graph[value].kind != Kind::Input(home)).then_some((home, value)));
        }
        Exit { block: block.into(), onward, writes, fuel: self.exits.fuel, guard: None, is_entry_test: false }
    }

    fn append_exit(&mut self, Comparison(relation, ty, a, b): Comparison, exit: ExitNumber) {
        let Instruction { kind, arguments: [mask, ..] } = self.graph[a];
        if (kind, relation, self.graph.uniform_constant(b)) == (Kind::Bits, Relation::NotEqual, Some(0)) {
            let (one, other) = self.graph.arguments_of(mask, Integer::Or, Type::Mask).unwrap_or((mask, mask));
            self.graph.append(Instruction::new(Kind::ExitIfAny(exit), &[one, other]));
        } else {
            self.graph.append(Instruction::new(Kind::ExitIf(relation, ty, exit), &[a, b]));
        }
    }

    /// A guard may fail between the two stores of one instruction. Nothing but that instruction may then run again: an
    /// earlier load would see the first store.
    pub(super) fn begin_block(&mut self) {
        let ops = self.block.native.ops.iter().map(|planned| &planned.op);
        if std::mem::take(&mut self.exits.has_stored) || stores_twice(ops) {
            self.exits.resume = self.exit_to(self.block, Onward::Interpreter);
        }
    }

    /// Whether the trace may go on into a piece with so many memory operations.
    pub(super) fn has_room_for(&self, accesses: usize) -> bool {
        // An access has up to two guards for each chunk, and a few for the wave.
        let (exits, guards) = (&self.exits, accesses * (2 * self.chunks + 3));
        exits.writes <= FREE_WRITES + WRITES_PER_OP * exits.fuel as usize
            && guards * exits.resume.writes.len() <= MAX_PIECE_WRITES
            && self.graph.instructions.len() <= MAX_INSTRUCTIONS
    }

    pub(super) fn exit_at_entry(&mut self, leaves: Comparison, onward: Onward) {
        let exit = self.exits.add(Exit { onward, is_entry_test: true, ..self.exits.resume.clone() });
        self.append_exit(leaves, exit);
    }

    pub(super) fn exit_if(&mut self, leaves: Comparison, block: &CompiledBlock) {
        if self.graph.outcome(leaves) != Some(false) {
            let exit = self.exit_to(block, Onward::Traces);
            let exit = self.exits.add(exit);
            self.append_exit(leaves, exit);
            self.exits.branches += 1;
        }
    }

    /// A new guard's exit. If an earlier operation of this instruction has stored, the interpreter stores the same again.
    pub(super) fn guard(&mut self, doubt: Doubt) -> ExitNumber {
        let number = (self.setting.first_guard + self.exits.guards.len()) as u32;
        self.exits.guards.push(Guard { doubt, block: self.block.into(), offsets: vec![self.offset] });
        self.exits.add(Exit { guard: Some(number), ..self.exits.resume.clone() })
    }

    pub(super) fn require(&mut self, holds: Comparison, doubt: Doubt) {
        if let Some(&guard) = self.exits.required.get(&holds) {
            self.exits.guards[guard].offsets.push(self.offset);
        } else if self.graph.outcome(holds) != Some(true) {
            self.exits.required.insert(holds, self.exits.guards.len());
            let exit = self.guard(doubt);
            self.append_exit(holds.negated(), exit);
        }
    }

    pub(super) fn require_word(&mut self, word: Node, expected: u32, doubt: Doubt) {
        let expected = self.graph.number(expected.into());
        self.require(Comparison(Relation::Equal, Type::Word, word, expected), doubt);
    }

    /// Requires that no active lane is in the masks, each of which comes after its chunk.
    pub(super) fn require_no_lane(&mut self, masks: impl IntoIterator<Item = (usize, Node)>, doubt: Doubt) {
        let mut any = self.graph.constant(Type::Mask, 0);
        for (chunk, mask) in masks {
            let exec = self.exec(chunk);
            let active = self.graph.integer(Integer::And, Type::Mask, mask, exec);
            any = self.graph.integer(Integer::Or, Type::Mask, any, active);
        }
        let bits = self.graph.bits(any);
        self.require_word(bits, 0, doubt);
    }

    /// Requires that the bytes from `first` to `end` past `position` lie within a limit. An earlier guard is widened to
    /// cover them, unless a branch between the two may keep the wave from them.
    pub(super) fn require_within(
        &mut self,
        position: Node,
        range @ [first, end]: [i32; 2],
        limit: Limit,
        doubt: Doubt,
    ) {
        if let Some(&(node, guard, branches)) = self.exits.ranges.get(&(position, limit, doubt))
            && let Kind::Within { first: old_first, end: old_end, .. }
            | Kind::Locate(Footprint { first: old_first, end: old_end, .. }, _) =
                &mut self.graph.instructions[node.index()].kind
            && (branches == self.exits.branches
                || limit == Limit::Arguments
                || *old_first <= first && end <= *old_end)
        {
            (*old_first, *old_end) = (first.min(*old_first), end.max(*old_end));
            return self.exits.guards[guard].offsets.push(self.offset);
        }
        let guard = self.exits.guards.len();
        let node = match limit {
            Limit::Size(size) => {
                let exit = self.guard(doubt);
                self.graph.append(Instruction::new(Kind::Within { first, end, exit }, &[position, size]))
            }
            _ => self.locate(position, range, Node::NONE, limit == Limit::Writable, doubt).0,
        };
        self.exits.ranges.insert((position, limit, doubt), (node, guard, self.exits.branches));
    }

    /// Requires that the kernel may touch some bytes of global memory, unless `only_if` is zero. Also gives their site.
    pub(super) fn locate(
        &mut self,
        address: Node,
        [first, end]: [i32; 2],
        only_if: Node,
        writes: bool,
        doubt: Doubt,
    ) -> (Node, u16) {
        let (site, exit) = (*self.sites as u16, self.guard(doubt));
        *self.sites += 1;
        (
            self.graph.append(Instruction::new(
                Kind::Locate(Footprint { first, end, site, writes }, exit),
                &[address, only_if],
            )),
            site,
        )
    }

    pub(super) fn finish(mut self, next: &CompiledBlock) -> Trace {
        let last = self.exit_to(next, Onward::Traces);
        self.into_trace(last, None)
    }

    pub(super) fn finish_loop(mut self, first: &Visit) -> Trace {
        first.exec.into_iter().for_each(|exec| self.expect_exec(exec, first.block));
        let mut last = self.exit_to(first.block, Onward::Traces);
        // An `EXEC` that the loop assumes is back at what its home has had all along.
        last.writes
            .retain(|(home, _)| first.exec.is_none() || !self.exec_registers().any(|it| it == home.register));
        let carried: Vec<Home> = last.writes.iter().map(|write| write.0).collect();
        // Where only some vectors could stay in registers, those would be spilled within the round anyway.
        let spare_vectors = if self.graph.has_avx512() { 26 } else { 12 };
        let keeps_vectors = carried.iter().filter(|home| home.register.is_vector()).count() <= spare_vectors;
        let mut scalars = 0..MAX_CARRIED_SCALARS;
        let stays = |(home, _): &mut (Home, Node)| {
            if home.register.is_vector() { keeps_vectors } else { scalars.next().is_some() }
        };
        let mut in_registers = Vec::new();
        for (home, next) in last.writes.extract_if(.., stays) {
            let input = self.graph.pure(Kind::Input(home), &[]);
            in_registers.push((input, next));
            for exit in self.exits.list.iter_mut().filter(|exit| !exit.is_entry_test) {
                // SAFETY: the program keeps its blocks.
                let is_needed = unsafe { exit.block.as_ref() }.native.needs(home.register);
                if is_needed && exit.writes.iter().all(|write| write.0 != home) {
                    exit.writes.push((home, input));
                }
            }
        }
        self.into_trace(last, Some(Repeat { carried, in_registers }))
    }

    fn into_trace(mut self, last: Exit, repeat: Option<Repeat>) -> Trace {
        let last_exit = self.exits.add(last);
        Trace {
            graph: self.graph,
            wave_size: self.wave_size,
            exits: self.exits.list,
            last_exit,
            guards: self.exits.guards,
            repeat,
        }
    }
}
