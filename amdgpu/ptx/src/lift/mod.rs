//! Turns a program's operations on registers into a graph of values.
//!
//! The result is exact and slow: every lane mask is a ballot, and every vector write a selection.

mod buffer;
mod compute;
mod entry;
mod lanes;
mod matrix;
mod memory;
mod phis;
mod registers;

use std::ops::{Deref, DerefMut};

use super::ir::{self, Builder, Graph, Id, Kind, Op, Special};
use super::link::{self, Program, Test};
use super::{Fault, Layout, Options};
use lazyhip_isa::Isa;
use lazyhip_isa::launch::InitialState;
use lazyhip_isa::ops::{
    self, Condition, Counter, EXEC, Fence, REAL_TIME_HZ, Register, SCALAR_REGISTERS, Type, VECTOR_REGISTERS,
    Value,
};

const NANOSECONDS_A_SECOND: u64 = 1_000_000_000;
const _: () = assert!(ops::CYCLES_HZ == NANOSECONDS_A_SECOND);

/// That of one lane.
#[derive(Clone, Copy)]
pub struct PrivateMemory {
    pub bytes: u32,
    /// The offset that accesses must be checked against, if any.
    pub stack_limit: Option<u32>,
}

struct Lifter {
    builder: Builder,
    isa: Isa,
    architecture: u32,
    /// What each register holds at this point, by [`slot`](Self::slot).
    registers: Vec<Id>,
    /// Which of the thread's lanes is being lifted. Thread `t` has lanes `t` and `t + 32` of a wave of 64, so this is
    /// also the word of a lane mask that has the lane's bit.
    half: u16,
    /// The words of lane masks that the operation has made. They are written once every lane has read its sources.
    new_masks: Vec<(Register, Id)>,
    /// The parts of the latest load by the thread's first lane.
    first_lanes_loads: Vec<Id>,
    /// The offset in the image of the instruction being lifted.
    offset: u64,
    /// See [`Access::in_flight`](ir::Access::in_flight).
    in_flight: u16,
    private: PrivateMemory,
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
    private: PrivateMemory,
    options: &Options,
) -> Graph {
    let (mut builder, isa) = (Builder::new(skeleton(program)), start.isa);
    let merged = phis::registers_needing_phis(program, &builder, isa.wave_size);
    let slots = usize::from(SCALAR_REGISTERS + isa.wave_size.mask_words() * VECTOR_REGISTERS);
    let registers = vec![builder.op(Op::Undefined(Kind::Word), &[]); slots];
    let (architecture, new_masks) = (options.architecture, Vec::new());
    let mut lifter = Lifter {
        builder,
        isa,
        architecture,
        registers,
        half: 0,
        new_masks,
        first_lanes_loads: Vec::new(),
        offset: 0,
        in_flight: 0,
        private,
    };
    lifter.start(start, layout, options.mapping);

    let (mut at_end, mut phis) = (Vec::<Vec<Id>>::new(), Vec::new());
    for (number, block) in program.blocks.iter().enumerate() {
        lifter.enter(number);
        if number > 0 {
            lifter.registers = at_end[lifter.dominators.parent(number)].clone();
        }
        for slot in merged[number].slots() {
            let per_lane = slot >= SCALAR_REGISTERS.into();
            for slot in (slot..slots).step_by(VECTOR_REGISTERS.into()).take(if per_lane { 2 } else { 1 }) {
                let phi = lifter.op(Op::Phi { kind: Kind::Word, per_lane }, &[]);
                lifter.registers[slot] = phi;
                phis.push((phi, slot));
            }
        }
        lifter.operations(&block.ops, &program.waits);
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
    fn operations(&mut self, operations: &[(u64, ops::Op)], waits: &link::Waits) {
        // Where stores are marked, the fence that follows one is not needed before the wave waits for it.
        let mut release_at = None;
        for (index, (offset, op)) in operations.iter().enumerate() {
            let wait = waits.get(offset).copied();
            if release_at.take_if(|at| *at <= *offset).is_some() {
                self.op(Op::Fence(Fence::Release), &[]);
            }
            if *op == ops::Op::Fence(Fence::Release) && self.isa.marks_atomics() && wait.is_some() {
                release_at = release_at.or(wait);
                continue;
            }
            let before_wait = |wait| operations[index + 1..].partition_point(|&(later, _)| later < wait);
            self.in_flight = wait.map_or(0, before_wait).try_into().unwrap_or(u16::MAX);
            self.offset = *offset;
            self.origin += 1;
            self.lift(op);
        }
        release_at.inspect(|_| _ = self.op(Op::Fence(Fence::Release), &[]));
    }

    /// Whether a scalar of one word or two is other than zero.
    fn non_zero(&mut self, value: Value, words: u16) -> Id {
        // Only a whole lane mask can be related to `EXEC`.
        let mut args = vec![if words == self.lanes() { self.any_exec() } else { self.predicate(true) }];
        args.extend((0..words).map(|index| self.raw(value.word(index))));
        self.op(Op::NonZero, &args)
    }

    fn test(&mut self, test: Test) -> Id {
        let (register, expected) = match test {
            Test::NonZero(EXEC) => {
                let exec = self.any_exec();
                return self.op(Op::Occupied, &[exec]);
            }
            Test::NonZero(ops::SCC) => return self.read_predicate(ops::SCC.into(), false),
            Test::NonZero(register) => return self.non_zero(register.into(), self.lanes()),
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
            ReadLane { dst, source, lane } => self.read_lane(dst, source, lane),
            Shuffle { dst, source, from, read_inactive, found } => {
                self.shuffle(dst, source, from, read_inactive, found)
            }
            Scatter { dst, source, to } => self.scatter(dst, source, to),
            Matrix(ref matrix) => self.matrix(matrix),
            // A warp cannot go on after it has arrived at CUDA's barrier, so it arrives when it waits.
            SignalBarrier => {}
            Compute { dst, .. }
            | Select { dst, .. }
            | Carry { dst, .. }
            | ReadIndexed { dst, .. }
            | WriteIndexed { base: dst, .. }
            | Load { dst, .. }
                if !dst.is_vector() =>
            {
                self.lift_for_lane(op)
            }
            Compare { .. }
            | Fence(_)
            | Barrier
            | AwaitBarrier
            | GridBarrier { .. }
            | Sleep { .. }
            | Clock { .. }
            | ImageAddress { .. } => self.lift_for_lane(op),
            _ => _ = self.each_lane(|this| this.lift_for_lane(op)),
        }
        self.write_new_masks();
    }

    /// An operation in which no lane looks at another. A scalar one is lifted once.
    fn lift_for_lane(&mut self, op: &ops::Op) {
        use ops::Op::*;
        match *op {
            ReadLane { .. } | Shuffle { .. } | Scatter { .. } | Matrix(_) | SignalBarrier => {
                unreachable!("{op:?} is lifted for the whole wave")
            }
            Compute { function, ty, dst, sources, mode } => {
                self.lift_compute(function, ty, dst, sources, mode)
            }
            Compare { condition, ty, dst, a, b } => {
                let is_test = matches!(condition, Condition::EQUAL | Condition::DIFFERENT);
                let predicate = if is_test && !ty.is_float() && ty.words() <= self.lanes() && b == Value::ZERO
                {
                    let non_zero = self.non_zero(a, ty.words());
                    self.negated_if(condition == Condition::EQUAL, non_zero)
                } else {
                    let [a, b] = [a, b].map(|value| self.read(value, ty.words()));
                    self.compare(condition, ty, a, b)
                };
                let word = self.pick(predicate, 1, 0);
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
            LaneIndex { dst } => {
                let lane = self.lane();
                self.write(dst, lane);
            }
            WriteLane { dst, source, lane } => self.write_lane(dst, source, lane),
            ReadIndexed { dst, base, index } => self.read_indexed(dst, base, index),
            WriteIndexed { base, index, source } => self.write_indexed(base, index, source),
            Load { dst, width, address, coherent } => self.load(dst, width, address, coherent),
            Store { source, width, address, coherent } => self.store(source, width, address, coherent),
            Atomic { function, ty, dst, address, data, extra } => {
                self.atomic(function, ty, dst, address, [data, extra])
            }
            Fence(fence) => _ = self.op(Op::Fence(fence), &[]),
            Barrier | AwaitBarrier => _ = self.op(Op::Barrier, &[]),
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
}
