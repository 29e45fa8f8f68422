//! Stops preserving the old value of a vector register in lanes that will never read it.
//!
//! A write under `EXEC` keeps the old value in the inactive lanes. Where threads cannot [diverge](super::diverge),
//! that leaves a selection at every write and a phi at every join, and most of them only carry values that the
//! program has finished with. They can be most of a large kernel, and of the time that ptxas takes over it.
//!
//! This is the usual backward liveness analysis, from the view of one thread, except that a value is live under a
//! condition: a formula over the thread's predicates. An [`Op::Active`] reads its value only where its predicate
//! holds, and any other use reads it always.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::ir::{BasicBlock, Diagrams, Exit, Formula, Graph, Id, Kind, Op, rewrite};

/// Bounds the time and the memory of the analysis, which is abandoned beyond it.
const MAX_STEPS: usize = 1 << 22;

/// The selections and phis that are live, each with its condition.
type Live = FxHashMap<Id, Formula>;

pub fn drop_dead_lanes(graph: &Graph) -> Graph {
    let mut analysis = Analysis::new(graph);
    analysis.solve();
    let pruned = analysis.prune();
    if analysis.diagrams.is_exhausted() { graph.clone() } else { rewrite(&pruned, |_, _, _| None) }
}

struct Analysis<'a> {
    graph: &'a Graph,
    diagrams: Diagrams,
    /// For each predicate, its value in terms of those that are not gates, which are the variables.
    formulas: Vec<Formula>,
    /// For each basic block, the first of its variables. Its phis come first.
    first_variables: Vec<u32>,
    /// For each selection and phi, the condition under which it is live where it is defined.
    conditions: Vec<Formula>,
    /// For each basic block, what is live just after its phis.
    at_start: Vec<Live>,
}

fn is_tracked(graph: &Graph, id: Id) -> bool {
    matches!(graph[id].op, Op::Select | Op::Phi { .. }) && graph[id].kind == Kind::Word
}

fn phis(graph: &Graph, block: usize) -> impl Iterator<Item = Id> {
    graph.blocks[block].nodes.iter().copied().filter(|&id| matches!(graph[id].op, Op::Phi { .. }))
}

impl<'a> Analysis<'a> {
    fn new(graph: &'a Graph) -> Self {
        let (mut diagrams, mut first_variables) = (Diagrams::new(MAX_STEPS), Vec::new());
        let (mut formulas, mut variables) = (vec![Formula::TRUE; graph.nodes.len()], 1..);
        for (number, block) in graph.blocks.iter().enumerate() {
            first_variables.push(variables.start);
            let others = block.nodes.iter().copied().filter(|&id| !matches!(graph[id].op, Op::Phi { .. }));
            for id in phis(graph, number).chain(others).filter(|&id| graph[id].kind == Kind::Predicate) {
                let (op, args) = graph.view(id);
                let arg = |index: usize| formulas[args[index].index()];
                let own = diagrams.variable(variables.next().unwrap_or(u32::MAX));
                formulas[id.index()] = match op {
                    Op::Constant(_, 0) => Formula::FALSE,
                    Op::Constant(..) => Formula::TRUE,
                    Op::Not => diagrams.not(arg(0)),
                    Op::And => diagrams.and(arg(0), arg(1)),
                    Op::Or => diagrams.or(arg(0), arg(1)),
                    Op::Xor => {
                        let negated = diagrams.not(arg(1));
                        diagrams.choose(arg(0), negated, arg(1))
                    }
                    // The variable stands for the other threads' votes.
                    Op::Any | Op::Occupied => diagrams.or(arg(0), own),
                    _ => own,
                };
            }
        }
        let (conditions, at_start) =
            (vec![Formula::FALSE; formulas.len()], vec![Live::default(); graph.blocks.len()]);
        Self { graph, diagrams, formulas, first_variables, conditions, at_start }
    }

    fn solve(&mut self) {
        let mut pending: BTreeSet<_> = (0..self.graph.blocks.len()).collect();
        let mut is_visited = vec![false; pending.len()];
        while let Some(block) = pending.pop_last() {
            let mut live = Live::default();
            for &next in self.graph.blocks[block].exit.successors() {
                self.cross_edge(block, next, &mut live);
            }
            self.cross_block(block, &mut live);
            if !self.diagrams.spend(live.len()) {
                return;
            }
            if !std::mem::replace(&mut is_visited[block], true) || live != self.at_start[block] {
                self.at_start[block] = live;
                pending.extend(&self.graph.blocks[block].predecessors);
            }
        }
    }

    fn read(&mut self, live: &mut Live, value: Id, condition: Formula) {
        if condition != Formula::FALSE && is_tracked(self.graph, value) {
            let known = live.entry(value).or_insert(Formula::FALSE);
            *known = self.diagrams.or(*known, condition);
        }
    }

    /// The condition under which a thread at the end of `from` goes to `to`.
    fn edge_condition(&mut self, from: usize, to: usize) -> Formula {
        match self.graph.blocks[from].exit {
            Exit::Branch { condition, targets, .. } if targets[0] != targets[1] => {
                let taken = self.formulas[condition.index()];
                if to == targets[1] { taken } else { self.diagrams.not(taken) }
            }
            _ => Formula::TRUE,
        }
    }

    /// Restates conditions at the start of `to` in terms of the predicates at the end of its `edge`th predecessor.
    fn restater(&self, to: usize, edge: usize) -> impl FnMut(&mut Diagrams, Formula) -> Formula + use<> {
        let predicates = phis(self.graph, to).filter(|&phi| self.graph[phi].kind == Kind::Predicate);
        let values: Vec<_> =
            predicates.map(|phi| self.formulas[self.graph[phi].args[edge].index()]).collect();
        let (first, mut known) = (self.first_variables[to], FxHashMap::default());
        move |diagrams, condition| diagrams.eliminate(condition, first, &values, &mut known)
    }

    /// Adds to `live` what `to` needs from `from`.
    fn cross_edge(&mut self, from: usize, to: usize, live: &mut Live) {
        let (graph, taken) = (self.graph, self.edge_condition(from, to));
        let at_start = std::mem::take(&mut self.at_start[to]);
        for (edge, _) in graph.blocks[to].predecessors.iter().enumerate().filter(|&(_, &block)| block == from)
        {
            let mut restate = self.restater(to, edge);
            for (&value, &condition) in &at_start {
                let value = if graph[value].block == to { graph[value].args[edge] } else { value };
                let condition = restate(&mut self.diagrams, condition);
                let condition = self.diagrams.and(taken, condition);
                self.read(live, value, condition);
            }
        }
        self.at_start[to] = at_start;
    }

    fn cross_block(&mut self, block: usize, live: &mut Live) {
        let graph = self.graph;
        for &id in graph.blocks[block].nodes.iter().rev() {
            match graph.view(id) {
                (Op::Phi { .. }, _) => {}
                (Op::Select, &[predicate, if_set, if_clear]) if is_tracked(graph, id) => {
                    let condition = live.remove(&id).unwrap_or(Formula::FALSE);
                    self.conditions[id.index()] = condition;
                    let [set, clear] = self.split(condition, predicate);
                    self.read(live, if_set, set);
                    self.read(live, if_clear, clear);
                }
                (Op::Active, &[predicate, value]) => self.read(live, value, self.formulas[predicate.index()]),
                (_, args) => args.iter().for_each(|&arg| self.read(live, arg, Formula::TRUE)),
            }
        }
        for phi in phis(graph, block) {
            self.conditions[phi.index()] = live.get(&phi).copied().unwrap_or(Formula::FALSE);
        }
    }

    /// The parts of `condition` in which `predicate` is set, and clear.
    fn split(&mut self, condition: Formula, predicate: Id) -> [Formula; 2] {
        let predicate = self.formulas[predicate.index()];
        [self.diagrams.and(condition, predicate), self.diagrams.and_not(condition, predicate)]
    }

    /// A copy in which each operand of a selection or a phi that no thread needs is undefined.
    fn prune(&mut self) -> Graph {
        let (graph, mut pruned) = (self.graph, self.graph.clone());
        let undefined = pruned.append(0, Op::Undefined(Kind::Word), &[]);
        pruned.blocks[0].nodes.rotate_right(1);
        // What the branch that leads to each basic block says, if there is only one way in.
        let entered = |(number, block): (usize, &BasicBlock)| match block.predecessors[..] {
            [from] => self.edge_condition(from, number),
            _ => Formula::TRUE,
        };
        let entered: Vec<_> = graph.blocks.iter().enumerate().map(entered).collect();
        for (number, block) in graph.blocks.iter().enumerate() {
            for (edge, &from) in block.predecessors.iter().enumerate() {
                let mut restate = self.restater(number, edge);
                for phi in phis(graph, number).filter(|&phi| is_tracked(graph, phi)) {
                    let condition = restate(&mut self.diagrams, self.conditions[phi.index()]);
                    if self.diagrams.and(entered[from], condition) == Formula::FALSE {
                        pruned.nodes[phi.index()].args[edge] = undefined;
                    }
                }
            }
            for &id in block.nodes.iter().filter(|&&id| graph[id].op == Op::Select && is_tracked(graph, id)) {
                let parts = self.split(self.conditions[id.index()], graph[id].args[0]);
                for (arg, part) in pruned.nodes[id.index()].args[1..].iter_mut().zip(parts) {
                    if part == Formula::FALSE {
                        *arg = undefined;
                    }
                }
            }
        }
        pruned
    }
}
