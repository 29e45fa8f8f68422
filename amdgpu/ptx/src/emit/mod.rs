//! Writes a graph as a PTX kernel. Most nodes become one instruction.

mod arithmetic;
mod atomic;
mod backoff;
mod barrier;
mod call;
mod control;
mod matrix;
mod memory;
mod release;
mod slow_access;
mod subgroups;

use std::fmt::{Arguments, Write};

use super::ir::{Graph, Id, Kind, Loops, Op, Special};
use super::shared_memory::ZERO_CELL_BYTES;
use super::stages::Function;
use super::{Fault, Layout, MemoryModel};
use lazyhip_isa::ops::{Fence, TWO_OVER_PI};

const AXES: [char; 3] = ['x', 'y', 'z'];

/// Adds one instruction.
macro_rules! put {
    ($writer:expr, $($text:tt)*) => { $writer.instruction(format_args!($($text)*)) };
}
use put;

/// What a kernel's text needs beside its graph.
pub struct Frame<'a> {
    pub name: &'a str,
    pub functions: &'a [Function],
    pub layout: Layout,
    pub model: MemoryModel,
    pub architecture: u32,
    pub private_bytes: u32,
    pub max_registers: Option<u32>,
    pub zero_cell: bool,
    /// The offset of the parameter that points to the hostcall buffer.
    pub hostcall: Option<u32>,
}

/// The table of the digits of 2/π. Only kernels that read it get it, because a constant bank adds a tenth to
/// the time of a short kernel.
fn two_over_pi() -> String {
    let digits = TWO_OVER_PI.map(|digits| format!("{digits:#x}")).join(", ");
    format!("\t.const .align 8 .b64 two_over_pi[{}] = {{{digits}, 0}};\n", TWO_OVER_PI.len() + 1)
}

struct Writer<'a> {
    graph: &'a Graph,
    name: &'a str,
    layout: Layout,
    model: MemoryModel,
    architecture: u32,
    text: String,
    /// What follows the last basic block.
    slow_paths: String,
    /// The accesses that are held back to share a slow path, and how many nodes have followed the last load.
    deferred: Vec<(Id, memory::Transfer)>,
    delay: usize,
    /// For each node, its first register among those of its kind.
    registers: Vec<u32>,
    /// How many predicates, words and pairs are taken.
    taken: [u32; 3],
    labels: u32,
    /// Whether a global address may point into the parameter block, which only generic accesses reach.
    parameters_escape: bool,
    failures: Vec<(u32, Fault, u64)>,
    backoff: Option<backoff::Backoff>,
    zero_cell: bool,
    loops: Loops,
    subgroups: subgroups::Subgroups,
    load_dependencies: release::LoadDependencies,
}

pub fn kernel(graph: &Graph, frame: &Frame) -> String {
    let mut writer = Writer::new(graph, frame);
    writer.declare_loaded();
    if frame.zero_cell && graph.has(|op| op == Op::Special(Special::SharedSize)) {
        writer.clear_zero_cell();
    }
    // The device library sleeps between its tries, so a kernel that never sleeps makes no call.
    let sleeps = graph.has(|op| matches!(op, Op::Sleep { .. }));
    writer.backoff = frame.hostcall.filter(|_| sleeps).map(|parameter| writer.start_backoff(parameter));
    (0..graph.blocks.len()).for_each(|block| writer.block(block));
    writer.text += &writer.slow_paths;
    writer.write_failures();

    let mut text: String =
        (0..).zip(frame.functions).map(|(number, it)| call::function(it, number, frame)).collect();
    text += &format!(
        "\n.visible .entry {}(.param .align 16 .b8 parameters[{}])\n",
        frame.name,
        frame.layout.size()
    );
    text.extend(frame.max_registers.map(|limit| format!(".maxnreg {limit}\n")));
    text + &writer.finish(frame)
}

fn register(kind: Kind, number: u32) -> String {
    format!("%{}{number}", ['p', 'r', 'd'][bank(kind)])
}

fn bank(kind: Kind) -> usize {
    match kind {
        Kind::Predicate => 0,
        Kind::Pair => 2,
        _ => 1,
    }
}

/// The type of an instruction that only moves bits.
fn untyped(kind: Kind) -> &'static str {
    ["pred", "b32", "b64"][bank(kind)]
}

impl<'a> Writer<'a> {
    fn new(graph: &'a Graph, frame: &Frame<'a>) -> Self {
        let mut writer = Writer {
            graph,
            name: frame.name,
            layout: frame.layout,
            model: frame.model,
            architecture: frame.architecture,
            text: String::new(),
            slow_paths: String::new(),
            deferred: Vec::new(),
            delay: 0,
            registers: vec![0; graph.nodes.len()],
            taken: [0; 3],
            labels: 0,
            parameters_escape: graph.has(|op| matches!(op, Op::ParameterAddress(_))),
            failures: Vec::new(),
            backoff: None,
            zero_cell: frame.zero_cell,
            loops: Loops::of(graph),
            subgroups: subgroups::Subgroups::of(graph),
            load_dependencies: release::LoadDependencies::plan(graph),
        };
        for (id, node) in graph.iter() {
            let count = match node.op {
                Op::Phi { .. } => 1 + writer.carrier(node.block),
                Op::Mma(mma) => mma.words()[2] as u32,
                Op::Call { words, .. } => words.into(),
                Op::Load(access) => access.width.words().into(),
                _ => u32::from(node.kind != Kind::Nothing && !writer.is_alias(id)),
            };
            writer.registers[id.index()] = writer.take(node.kind, count);
        }
        writer
    }

    /// The body of the kernel or function, with its declarations.
    fn finish(self, frame: &Frame) -> String {
        let Self { graph, text: body, taken: [predicates, words, pairs], .. } = self;
        let mut text = format!(
            "{{\n\t.reg .pred %p<{}>;\n\t.reg .b32 %r<{}>;\n\t.reg .b64 %d<{}>;\n",
            predicates + 1,
            words + 1,
            pairs + 1
        );
        if graph.has(|op| matches!(op, Op::Special(Special::PrivateBase | Special::PrivateWindow))) {
            text += &format!("\t.local .align 16 .b8 private_memory[{}];\n", frame.private_bytes.max(16));
        }
        if graph.has(|op| op == Op::TwoOverPi) {
            text += &two_over_pi();
        }
        text + &body + "}\n"
    }

    fn instruction(&mut self, text: Arguments) {
        let _ = writeln!(self.text, "\t{text};");
    }

    fn new_label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn define_label(&mut self, label: u32) {
        let _ = writeln!(self.text, "$L{label}:");
    }

    fn take(&mut self, kind: Kind, count: u32) -> u32 {
        self.taken[bank(kind)] += count;
        self.taken[bank(kind)] - count
    }

    fn temporary(&mut self, kind: Kind) -> String {
        register(kind, self.take(kind, 1))
    }

    /// Whether the node has no register or instruction of its own.
    fn is_alias(&self, id: Id) -> bool {
        matches!(
            self.graph[id].op,
            Op::Word(_) | Op::Coordinate(_) | Op::Constant(Kind::Word | Kind::Pair, _)
        )
    }

    /// Which register of a phi gets its value on the way in. In a loop's header that is a second one, because phis may
    /// swap values there, and the old value may still be needed on the way out.
    fn carrier(&self, block: usize) -> u32 {
        self.graph.blocks[block].predecessors.iter().any(|&from| from >= block).into()
    }

    /// The `index`th register of a node.
    fn part(&self, id: Id, index: u32) -> String {
        register(self.graph[id].kind, self.registers[id.index()] + index)
    }

    fn operand(&self, id: Id) -> String {
        match self.graph.view(id) {
            (Op::Constant(Kind::Word | Kind::Pair, bits), _) => {
                if bits < 10 {
                    bits.to_string()
                } else {
                    format!("{bits:#x}")
                }
            }
            (Op::Word(index), &[load]) => self.part(load, index.into()),
            (Op::Coordinate(_), &[value]) => self.operand(value),
            _ => self.part(id, 0),
        }
    }

    /// The operand in a register, for positions where PTX accepts no immediate.
    fn in_register(&mut self, id: Id) -> String {
        let (operand, kind) = (self.operand(id), self.graph[id].kind);
        if operand.starts_with('%') {
            return operand;
        }
        let held = self.temporary(kind);
        put!(self, "mov.{} {held}, {operand}", untyped(kind));
        held
    }

    fn node(&mut self, id: Id) {
        if self.is_alias(id) {
            return;
        }
        self.end_deferral_for(id);
        let node = &self.graph[id];
        let (to, bits, layout) = (self.part(id, 0), untyped(node.kind), self.layout);
        let args: Vec<_> = node.args.iter().map(|&arg| self.operand(arg)).collect();
        let members =
            if node.op.is_convergent() { self.subgroups.members(node.block) } else { String::new() };
        self.await_loads(id);
        match (node.op, &args[..]) {
            (Op::Constant(_, bit), _) => put!(self, "mov.pred {to}, {bit}"),
            (Op::Phi { .. }, _) if self.carrier(node.block) == 0 => {}
            (Op::Phi { .. }, _) => {
                let carrier = self.part(id, 1);
                put!(self, "mov.{bits} {to}, {carrier}");
            }
            (Op::Special(special), _) => self.special(&to, special),
            (Op::Parameter(kind, offset), _) if offset + kind.bits() / 8 > layout.size() => {
                put!(self, "mov.{bits} {to}, 0")
            }
            (Op::Parameter(_, offset), _) => put!(self, "ld.param.{bits} {to}, [parameters+{offset}]"),
            (Op::ParameterAddress(offset), _) => {
                put!(self, "mov.u64 {to}, parameters");
                put!(self, "cvta.param.u64 {to}, {to}");
                put!(self, "add.s64 {to}, {to}, {offset}");
            }
            (Op::ImageAddress(offset), _) => {
                put!(self, "ld.param.b64 {to}, [parameters+{}]", layout.image());
                put!(self, "add.s64 {to}, {to}, {offset:#x}");
            }
            (Op::Ballot, [predicate]) => put!(self, "vote.sync.ballot.b32 {to}, {predicate}, {members}"),
            (Op::Any | Op::Occupied, [predicate]) => {
                put!(self, "vote.sync.any.pred {to}, {predicate}, {members}")
            }
            (Op::ReadLane | Op::Shuffle, [value, lane]) => {
                put!(self, "shfl.sync.idx.b32 {to}, {value}, {lane}, 31, {members}")
            }
            (Op::Argument(_, index), _) => put!(self, "ld.param.{bits} {to}, [argument{index}]"),
            (Op::Call { function, words }, _) => self.call(id, function, words),
            (Op::Mma(mma), _) => self.mma(id, mma),
            (Op::Load(access), _) => self.load(id, access),
            (Op::Store(access), _) => self.store(id, access),
            (Op::Atomic(function, ty, space), _) => self.atomic(id, function, ty, space),
            (Op::Fence(fence), _) => self.between_warp_barriers(&members, |this| {
                let scope = match fence {
                    Fence::AcquireBlock => "cta",
                    Fence::Release if this.model.waits_only_for_device => "gl",
                    _ => "sys",
                };
                put!(this, "membar.{scope}");
            }),
            (Op::Await, values) => self.await_values(values),
            (Op::WarpSync, _) => put!(self, "bar.warp.sync {members}"),
            (Op::Barrier, _) => put!(self, "bar.sync 0"),
            (Op::GridBarrier, [workspace, others]) => {
                self.between_warp_barriers(&members, |this| this.grid_barrier(workspace, others))
            }
            (Op::Sleep { nanoseconds }, _) => put!(self, "nanosleep.u32 {nanoseconds}"),
            (Op::Clock, _) => put!(self, "mov.u64 {to}, %globaltimer"),
            (Op::FailIf(fault, offset), [predicate]) => self.fail(&format!("@{predicate} "), fault, offset),
            _ => self.arithmetic(node, &to, &args),
        }
    }

    /// Every thread stores the zeros, so that no barrier is needed.
    fn clear_zero_cell(&mut self) {
        let [base, size, zero] = [(); 3].map(|()| self.temporary(Kind::Word));
        self.special(&base, Special::SharedBase);
        self.special(&size, Special::SharedSize);
        put!(self, "add.s32 {base}, {base}, {size}");
        put!(self, "mov.b32 {zero}, 0");
        put!(self, "st.volatile.shared.v4.b32 [{base}], {{{zero}, {zero}, {zero}, {zero}}}");
    }

    fn special(&mut self, to: &str, special: Special) {
        let (name, axis) = match special {
            Special::ThreadNumber => ("tid", 0),
            Special::ThreadIdx(axis) => ("tid", axis),
            Special::BlockDim(axis) => ("ntid", axis),
            Special::BlockIdx(axis) => ("ctaid", axis),
            Special::GridDim(axis) => ("nctaid", axis),
            Special::Lane => return put!(self, "mov.u32 {to}, %laneid"),
            Special::SharedBase => return put!(self, "mov.u32 {to}, shared_memory"),
            Special::SharedSize => {
                put!(self, "mov.u32 {to}, %dynamic_smem_size");
                if self.zero_cell {
                    put!(self, "sub.s32 {to}, {to}, {ZERO_CELL_BYTES}");
                }
                return;
            }
            Special::PrivateBase => return put!(self, "mov.u32 {to}, private_memory"),
            Special::SharedWindow => return put!(self, "cvta.shared.u64 {to}, shared_memory"),
            Special::PrivateWindow => return put!(self, "cvta.local.u64 {to}, private_memory"),
            Special::GridWorkspace => {
                let [low, high] = [(); 2].map(|()| self.temporary(Kind::Word));
                put!(self, "mov.b32 {high}, %envreg1");
                put!(self, "mov.b32 {low}, %envreg2");
                return put!(self, "mov.b64 {to}, {{{low}, {high}}}");
            }
        };
        put!(self, "mov.u32 {to}, %{name}.{}", AXES[usize::from(axis)]);
    }
}
