//! Turns a program's operations on registers into a graph of values.
//!
//! The result is exact and slow: every lane mask is a ballot, and every vector write a selection.

mod buffer;
mod compute;
mod entry;
mod lanes;
mod memory;
mod phis;

use std::ops::{Deref, DerefMut};

use super::ir::{self, Builder, Graph, Id, Kind, Op, Special};
use super::link::{self, Program, Test};
use super::{Fault, GridMapping, Layout};
use lazyhip_isa::launch::InitialState;
use lazyhip_isa::ops::{
    self, Condition, Counter, EXEC, REAL_TIME_HZ, Register, SCALAR_REGISTERS, Type, Value,
};

const NANOSECONDS_A_SECOND: u64 = 1_000_000_000;
const _: () = assert!(ops::CYCLES_HZ == NANOSECONDS_A_SECOND);

struct Lifter {
    builder: Builder,
    /// What each register holds at this point, by [`Register::slot`].
    registers: Vec<Id>,
    /// The offset in the image of the instruction being lifted.
    offset: u64,
    /// The size of private memory, if accesses must be checked against it.
    stack_limit: Option<u32>,
    cu_mode: bool,
}

impl Deref for Lifter {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Lifter {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

pub fn lift(
    program: &Program,
    start: &InitialState,
    layout: Layout,
    mapping: GridMapping,
    stack_limit: Option<u32>,
    cu_mode: bool,
) -> Graph {
    let mut builder = Builder::new(skeleton(program));
    let merged = phis::registers_needing_phis(program, &builder);
    let registers = vec![builder.op(Op::Undefined(Kind::Word), &[]); Register::SLOTS];
    let mut lifter = Lifter { builder, registers, offset: 0, stack_limit, cu_mode };
    lifter.start(start, layout, mapping);

    let (mut at_end, mut phis) = (Vec::<Vec<Id>>::new(), Vec::new());
    for (number, block) in program.blocks.iter().enumerate() {
        lifter.enter(number);
        if number > 0 {
            lifter.registers = at_end[lifter.dominators.parent(number)].clone();
        }
        for slot in merged[number].slots() {
            let per_lane = slot >= SCALAR_REGISTERS.into();
            let phi = lifter.op(Op::Phi { kind: Kind::Word, per_lane }, &[]);
            lifter.registers[slot] = phi;
            phis.push((phi, slot));
        }
        for (offset, op) in &block.ops {
            lifter.offset = *offset;
            lifter.lift(op);
        }
        if let Some(test) = block.exit.condition() {
            let predicate = lifter.test(test);
            lifter.branch_on(predicate);
        }
        at_end.push(std::mem::take(&mut lifter.registers));
    }
    let mut graph = lifter.builder.graph;
    for (phi, slot) in phis {
        let edges = &graph.blocks[graph[phi].block].predecessors;
        graph.nodes[phi.index()].args = edges.iter().map(|&from| at_end[from][slot]).collect();
    }
    ir::rewrite(&graph, |_, _, _| None)
}

fn skeleton(program: &Program) -> Vec<ir::BasicBlock> {
    let empty = |(block, predecessors): (&link::LinkedBlock, _)| {
        let exit = match block.exit {
            link::Exit::Jump(target) => ir::Exit::Jump(target),
            link::Exit::Branch { targets, .. } => ir::Exit::branch(Id(0), targets),
            link::Exit::End => ir::Exit::End,
            link::Exit::Fail(fault, offset) => ir::Exit::Fail(fault, offset),
        };
        ir::BasicBlock { nodes: Vec::new(), exit, predecessors, divergent: false }
    };
    program.blocks.iter().zip(link::predecessors(&program.blocks)).map(empty).collect()
}

impl Lifter {
    /// One word, as it is in active and inactive lanes alike.
    fn raw(&mut self, value: Value) -> Id {
        match value {
            Value::Register(register) => self.registers[register.slot()],
            Value::Constant(bits) => self.constant(Kind::Word, bits),
        }
    }

    fn exec(&mut self) -> Id {
        let mask = self.raw(EXEC.into());
        self.op(Op::LaneBit, &[mask])
    }

    fn in_active_lanes(&mut self, value: Id) -> Id {
        let exec = self.exec();
        self.op(Op::Active, &[exec, value])
    }

    /// A source of one word or two. A vector one need only be right in the active lanes.
    fn read(&mut self, value: Value, words: u16) -> Id {
        if words == 2 {
            let halves = [0, 1].map(|index| self.read(value.word(index), 1));
            return self.op(Op::Pack, &halves);
        }
        let word = self.raw(value);
        if value.is_vector() { self.in_active_lanes(word) } else { word }
    }

    /// A scalar as a predicate: a lane mask for a vector operation, and else zero or not.
    fn read_predicate(&mut self, value: Value, per_lane: bool) -> Id {
        let word = self.raw(value);
        if !per_lane {
            return self.compare_with(Condition::DIFFERENT, Type::U32, word, 0);
        }
        let bit = self.op(Op::LaneBit, &[word]);
        self.in_active_lanes(bit)
    }

    fn write(&mut self, dst: Register, value: Id) {
        if self.graph[value].kind == Kind::Pair {
            let [low, high] = self.halves(value);
            self.write(dst, low);
            return self.write(dst.plus(1), high);
        }
        self.registers[dst.slot()] = if dst.is_vector() && !dst.is_temporary() {
            let (exec, old) = (self.exec(), self.raw(dst.into()));
            self.select(exec, value, old)
        } else {
            value
        };
    }

    /// What a scalar holds to stand for a predicate.
    fn predicate_word(&mut self, predicate: Id, per_lane: bool) -> Id {
        if !per_lane {
            return self.pick(predicate, 1, 0);
        }
        let exec = self.exec();
        let in_active_lanes = self.and(exec, predicate);
        self.op(Op::Ballot, &[in_active_lanes])
    }

    /// Writes a result and the predicate that may come with it, either of which can change `EXEC`.
    fn write_with_predicate(
        &mut self,
        dst: Register,
        value: Id,
        to: Option<Register>,
        predicate: impl FnOnce(&mut Self) -> Id,
    ) {
        let word = to.map(|_| {
            let predicate = predicate(self);
            self.predicate_word(predicate, dst.is_vector())
        });
        self.write(dst, value);
        to.into_iter().zip(word).for_each(|(to, word)| self.write(to, word));
    }

    fn non_zero(&mut self, value: Value) -> Id {
        let args = [self.raw(value), self.exec()];
        self.op(Op::NonZero, &args)
    }

    fn test(&mut self, test: Test) -> Id {
        let (register, expected) = match test {
            Test::NonZero(EXEC) => {
                let exec = self.exec();
                return self.op(Op::Occupied, &[exec]);
            }
            Test::NonZero(ops::SCC) => return self.read_predicate(ops::SCC.into(), false),
            Test::NonZero(register) => return self.non_zero(register.into()),
            Test::Selector(choice) => {
                let held = self.raw(link::SELECTOR.into());
                return self.compare_with(Condition::EQUAL, Type::U32, held, choice);
            }
            Test::Token(register, token) => (register, self.constant(Kind::Pair, token)),
            Test::Address(register, offset) => (register, self.op(Op::ImageAddress(offset), &[])),
        };
        let held = self.read(register.into(), 2);
        self.compare(Condition::EQUAL, Type::U64, held, expected)
    }

    fn lift(&mut self, op: &ops::Op) {
        use ops::Op::*;
        match *op {
            // Only targets that are refused before they are translated have these.
            Matrix(_)
            | SignalBarrier
            | AwaitBarrier
            | Compute {
                function:
                    ops::Function::Widen(_) | ops::Function::Round(_) | ops::Function::RoundStochastic(_),
                ..
            } => {
                let always = self.exec();
                self.fail_if(always, Fault::Instruction);
            }
            Compute { function, ty, dst, sources, mode } => {
                self.lift_compute(function, ty, dst, sources, mode)
            }
            Compare { condition, ty, dst, a, b } => {
                let is_test = matches!(condition, Condition::EQUAL | Condition::DIFFERENT);
                let predicate = if is_test && ty.words() == 1 && b == Value::ZERO {
                    let non_zero = self.non_zero(a);
                    self.negated_if(condition == Condition::EQUAL, non_zero)
                } else {
                    let [a, b] = [a, b].map(|value| self.read(value, ty.words()));
                    self.compare(condition, ty, a, b)
                };
                let word = self.predicate_word(predicate, false);
                self.write(dst, word);
            }
            CompareLanes { condition, ty, dst, a, b, flush } => {
                let args = [a, b].map(|value| self.read(value, ty.words()));
                self.write_mask(dst, Op::Compare { condition, ty, flush }, &args);
            }
            Classify { ty, dst, value, classes } => {
                let args = [self.read(value, ty.words()), self.read(classes, 1)];
                self.write_mask(dst, Op::Classify(ty), &args);
            }
            Select { dst, condition, if_set, if_clear } => {
                let args = [
                    self.read_predicate(condition, dst.is_vector()),
                    self.read(if_set, 1),
                    self.read(if_clear, 1),
                ];
                self.write_op(dst, Op::Select, &args);
            }
            Carry { subtract, dst, carry_out, a, b, carry_in } => {
                let carry = self.read_predicate(carry_in.unwrap_or(Value::ZERO), dst.is_vector());
                let args = [self.read(a, 1), self.read(b, 1), carry];
                let sum = self.op(Op::WithCarry { subtract }, &args);
                self.write_with_predicate(dst, sum, carry_out, |this| {
                    this.op(Op::CarryOut { subtract }, &args)
                });
            }
            MultiplyWide { signed, dst, carry_out, a, b, c } => {
                let factors = [a, b].map(|value| self.read(value, 1));
                let terms = [self.op(Op::MulWide { signed }, &factors), self.read(c, 2)];
                let sum = self.op(Op::Add, &terms);
                self.write_with_predicate(dst, sum, carry_out, |this| this.wide_carry(signed, terms, sum));
            }
            DivideScale { ty, dst, scaled, sources, flush } => {
                let args = sources.map(|value| self.read(value, ty.words()));
                let value = self.op(Op::DivideScale { ty, flush }, &args);
                self.write_with_predicate(dst, value, scaled, |this| {
                    this.op(Op::DivideScaled { ty, flush }, &args[1..])
                });
            }
            DivideFma { ty, dst, scaled, sources, flush } => {
                let ([a, b, c], scaled) =
                    (sources.map(|value| self.read(value, ty.words())), self.read_predicate(scaled, true));
                self.write_op(dst, Op::DivideFma { ty, flush }, &[a, b, c, scaled]);
            }
            LaneIndex { dst } => self.write_op(dst, Op::Special(Special::Lane), &[]),
            ReadLane { dst, source, lane } => self.read_lane(dst, source, lane),
            WriteLane { dst, source, lane } => self.write_lane(dst, source, lane),
            Shuffle { dst, source, from, read_inactive, found } => {
                self.shuffle(dst, source, from, read_inactive, found)
            }
            Scatter { dst, source, to } => self.scatter(dst, source, to),
            ReadIndexed { dst, base, index } => self.read_indexed(dst, base, index),
            WriteIndexed { base, index, source } => self.write_indexed(base, index, source),
            Load { dst, width, address, coherent } => self.load(dst, width, address, coherent),
            Store { source, width, address, .. } => self.store(source, width, address),
            Atomic { function, ty, dst, address, data, extra } => {
                self.atomic(function, ty, dst, address, [data, extra])
            }
            Fence(fence) => _ = self.op(Op::Fence(fence), &[]),
            Barrier => _ = self.op(Op::Barrier, &[]),
            GridBarrier { others } => self.grid_barrier(others),
            Sleep { cycles } => _ = self.op(Op::Sleep { nanoseconds: cycles }, &[]),
            Clock { dst, counter } => {
                let rate = if counter == Counter::RealTime { REAL_TIME_HZ } else { ops::CYCLES_HZ };
                let own = self.op(Op::Clock, &[]);
                let halves = self.halves(own).map(|half| self.with_first_lane(half));
                let nanoseconds = self.op(Op::Pack, &halves);
                let ticks = self.with(Op::Divide, nanoseconds, NANOSECONDS_A_SECOND / rate);
                self.write(dst, ticks);
            }
            ImageAddress { dst, offset } => self.write_op(dst, Op::ImageAddress(offset), &[]),
        }
    }

    fn fail_if(&mut self, predicate: Id, fault: Fault) {
        self.builder.op(Op::FailIf(fault, self.offset), &[predicate]);
    }

    fn grid_barrier(&mut self, others: Value) {
        let args = [self.special(Special::GridWorkspace), self.raw(others)];
        let is_missing = self.compare_with(Condition::EQUAL, Type::U64, args[0], 0);
        self.fail_if(is_missing, Fault::GridBarrier);
        self.op(Op::GridBarrier, &args);
    }

    fn write_op(&mut self, dst: Register, op: Op, args: &[Id]) {
        let value = self.op(op, args);
        self.write(dst, value);
    }

    fn write_mask(&mut self, dst: Register, op: Op, args: &[Id]) {
        let predicate = self.op(op, args);
        let mask = self.predicate_word(predicate, true);
        self.write(dst, mask);
    }
}
