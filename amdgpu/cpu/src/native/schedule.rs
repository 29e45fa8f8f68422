//! Puts the instructions that a trace needs in order.
//!
//! Arithmetic keeps the order that it had. A load, and what only moves its lanes about, waits for its first use: a GPU's
//! compiler issues loads as early as it can, and here their results would only be spilled. What only an exit needs is
//! computed in that exit, and what is the same in every round of a loop is computed before it.

use std::collections::VecDeque;

use super::Map;
use super::instruction::{ExitNumber, Instruction, Kind, Node, Space};
use super::translate::Trace;

/// How many instructions may be computed in exits, for each that the trace has.
const SUNK_PER_INSTRUCTION: usize = 4;

/// The instructions of an exit follow the one that may take it, and end with a [`Kind::Leave`].
pub fn schedule(trace: &mut Trace) -> Vec<Node> {
    let count = trace.graph.instructions.len();
    let [on_path, anywhere] = [false, true].map(|counts_exits| needed(trace, counts_exits));
    let is_prefetch = |instruction: &&Instruction| matches!(instruction.kind, Kind::Prefetch(_));
    let prefetches = trace.graph.instructions.iter().filter(is_prefetch).count();
    let mut scheduler = Scheduler {
        prefetches: VecDeque::new(),
        prefetch_interval: on_path.iter().filter(|&&is_needed| is_needed).count() / (2 * prefetches + 1),
        next_prefetch: 0,
        trace,
        order: Vec::new(),
        is_placed: vec![false; count],
        may_sink: SUNK_PER_INSTRUCTION * count,
    };
    if scheduler.trace.repeat.is_some() {
        scheduler.hoist(&on_path);
    }
    let mut waiting_loads: Vec<(Space, Node)> = Vec::new();
    for node in (0..count as u32).map(Node).filter(|node| anywhere[node.index()]) {
        match scheduler.trace.graph[node].kind {
            // The frame's fields change without a store that is seen here.
            Kind::Load { space: Space::Frame, .. } => scheduler.place(node),
            Kind::Load { space, .. } => waiting_loads.push((space, node)),
            Kind::Store { space, .. } => {
                waiting_loads
                    .extract_if(.., |load| load.0 == space)
                    .for_each(|(_, load)| scheduler.place(load));
                scheduler.place(node);
            }
            Kind::Prefetch(_) => {
                scheduler.place(scheduler.trace.graph[node].arguments[0]);
                scheduler.prefetches.push_back(node);
            }
            kind if on_path[node.index()] && !waits_for_use(kind) => scheduler.place(node),
            _ => {}
        }
    }
    scheduler.end();
    scheduler.order
}

fn waits_for_use(kind: Kind) -> bool {
    match kind {
        Kind::Simd(opcode, _) => opcode.only_moves,
        _ => matches!(kind, Kind::Splat | Kind::Canonical { .. } | Kind::Bits | Kind::Unpack),
    }
}

/// The instructions that the trace's own path needs, or else that and its exits.
fn needed(trace: &Trace, counts_exits: bool) -> Vec<bool> {
    let mut needed: Vec<bool> = trace.graph.instructions.iter().map(|it| it.kind.has_effect()).collect();
    let exits =
        trace.exits.iter().filter(|_| counts_exits).chain([&trace.exits[usize::from(trace.last_exit)]]);
    let carried = trace.repeat.iter().flat_map(|repeat| &repeat.in_registers).map(|&(_, next)| next);
    exits
        .flat_map(|exit| &exit.writes)
        .map(|write| write.1)
        .chain(carried)
        .for_each(|node| needed[node.index()] = true);
    for (index, instruction) in trace.graph.instructions.iter().enumerate().rev() {
        if needed[index] {
            instruction.used().for_each(|argument| needed[argument.index()] = true);
        }
    }
    needed
}

struct Scheduler<'a> {
    trace: &'a mut Trace,
    order: Vec<Node>,
    is_placed: Vec<bool>,
    may_sink: usize,
    /// They are spread out, because a burst of them would leave the processor waiting and then memory idle.
    prefetches: VecDeque<Node>,
    prefetch_interval: usize,
    /// How many more instructions come before the next.
    next_prefetch: usize,
}

impl Scheduler<'_> {
    fn is_ready(&self, node: Node) -> bool {
        self.trace.graph[node].kind.is_leaf() || self.is_placed[node.index()]
    }

    /// The instructions that `root` still needs and then itself, each after its arguments. A chain can be too long for
    /// the stack.
    fn unplaced(&self, root: Node, mut is_new: impl FnMut(Node) -> bool) -> Vec<Node> {
        let (mut found, mut pending) = (Vec::new(), vec![(root, false)]);
        while let Some((node, has_arguments)) = pending.pop() {
            if has_arguments {
                found.push(node);
            } else if !self.is_ready(node) && is_new(node) {
                pending.push((node, true));
                pending
                    .extend(self.trace.graph[node].arguments.iter().rev().map(|&argument| (argument, false)));
            }
        }
        found
    }

    fn place(&mut self, root: Node) {
        let mut pending = vec![root];
        while let Some(&node) = pending.last() {
            let instruction = self.trace.graph[node];
            match instruction.used().find(|&argument| !self.is_ready(argument)) {
                _ if self.is_ready(node) => _ = pending.pop(),
                Some(argument) => pending.push(argument),
                None => {
                    let exit = instruction.kind.exit().map(|exit| self.exit(exit));
                    self.is_placed[node.index()] = true;
                    self.order.push(node);
                    self.order.extend(exit.into_iter().flatten());
                    self.next_prefetch = self.next_prefetch.saturating_sub(1);
                    if let Some(prefetch) = self.prefetches.pop_front_if(|_| self.next_prefetch == 0) {
                        self.order.push(prefetch);
                        self.next_prefetch = self.prefetch_interval;
                    }
                }
            }
        }
    }

    fn append(&mut self, kind: Kind, arguments: &[Node]) -> Node {
        self.trace.graph.append(Instruction::new(kind, arguments))
    }

    /// An exit's own instructions. Once the exits have too many, what they need is placed on the path instead.
    fn exit(&mut self, number: ExitNumber) -> Vec<Node> {
        let (mut own, mut copies) = (Vec::new(), Map::<Node, Node>::default());
        for (home, value) in self.trace.exits[usize::from(number)].writes.clone() {
            if self.may_sink == 0 && !copies.contains_key(&value) {
                self.place(value);
            }
            for node in self
                .unplaced(value, |node| !copies.contains_key(&node) && copies.insert(node, node).is_none())
            {
                let Instruction { kind, arguments } = self.trace.graph[node];
                let copy =
                    self.append(kind, &arguments.map(|argument| *copies.get(&argument).unwrap_or(&argument)));
                copies.insert(node, copy);
                own.push(copy);
                self.may_sink = self.may_sink.saturating_sub(1);
            }
            own.push(self.append(Kind::Write(home), &[*copies.get(&value).unwrap_or(&value)]));
        }
        own.push(self.append(Kind::Leave(number), &[]));
        own
    }

    /// Places what does not change from round to round, with the guards on it that the first round is sure to reach.
    fn hoist(&mut self, on_path: &[bool]) {
        let (mut is_invariant, mut has_branched) = (vec![true; on_path.len()], false);
        for node in (0..on_path.len() as u32).map(Node) {
            let (instruction, trace) = (self.trace.graph[node], &mut *self.trace);
            let exit = instruction.kind.exit().map(usize::from);
            let is_entry_test = exit.is_some_and(|exit| trace.exits[exit].is_entry_test);
            has_branched |= exit.is_some_and(|exit| trace.exits[exit].guard.is_none()) && !is_entry_test;
            is_invariant[node.index()] = instruction.used().all(|argument| is_invariant[argument.index()])
                && match instruction.kind {
                    Kind::Input(home) => {
                        trace.repeat.as_ref().is_some_and(|repeat| !repeat.carried.contains(&home))
                    }
                    // The bytes stay good for as long as the wave runs.
                    Kind::Locate(..) => !has_branched && instruction.arguments[1] == Node::NONE,
                    Kind::ExitIf(..) | Kind::ExitIfAny(_) | Kind::Within { .. } => !has_branched,
                    Kind::Load { .. } | Kind::Store { .. } | Kind::Call(_) | Kind::Prefetch(_) => false,
                    _ => true,
                };
            if is_entry_test || is_invariant[node.index()] && on_path[node.index()] {
                exit.into_iter().for_each(|exit| trace.move_exit_to_entry(exit));
                self.place(node);
            }
        }
        let head = self.append(Kind::LoopHead, &[]);
        self.order.push(head);
    }

    fn end(&mut self) {
        self.order.extend(self.prefetches.drain(..));
        let (last, repeat) = (self.trace.last_exit, self.trace.repeat.as_ref());
        let carried: Option<Vec<_>> =
            repeat.map(|repeat| repeat.in_registers.iter().map(|&(_, next)| next).collect());
        carried.iter().flatten().for_each(|&next| self.place(next));
        for (home, value) in self.trace.exits[usize::from(last)].writes.clone() {
            self.place(value);
            let write = self.append(Kind::Write(home), &[value]);
            self.order.push(write);
        }
        let end = self.append(if carried.is_some() { Kind::Repeat } else { Kind::Leave(last) }, &[]);
        self.order.push(end);
    }
}
