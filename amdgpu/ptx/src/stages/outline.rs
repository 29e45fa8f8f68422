//! Turns arithmetic that a large kernel repeats into functions.
//!
//! AMD's compiler inlines every call, so numerical code can hold hundreds of copies of one sine or logarithm, and
//! ptxas takes as long over each. A *run* is the plain arithmetic in a stretch of a basic block. Runs share a
//! function if they have the same dataflow, in whatever order they were scheduled.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::ir::{BasicBlock, Builder, Exit, Graph, Id, Kind, Op, Rewriter, rewrite};
use lazyhip_isa::ops::{Condition, Type};

/// A call costs a little time at each execution. So it is only for kernels that would take seconds to compile, and
/// that lose at least one part in `MIN_SHARE` of their nodes by it.
const MIN_KERNEL_NODES: usize = 8000;
const MIN_SHARE: usize = 4;
/// A function has at least this many nodes, and this many for each value that is passed in or out.
const MIN_NODES: usize = 24;
const MIN_NODES_PER_VALUE: usize = 3;
/// More would not be passed in registers.
const MAX_VALUES: usize = 32;

/// One basic block, which starts from [`Op::Argument`]s.
pub struct Function {
    pub graph: Graph,
    /// Words.
    pub results: Vec<Id>,
}

/// What a run computes, with its nodes numbered in an order that depends on that alone.
#[derive(Default, PartialEq, Eq, Hash)]
struct Dataflow {
    nodes: Vec<(Op, Vec<Id>)>,
    outputs: Vec<Id>,
}

/// The kernel's own nodes for a dataflow's inputs and outputs.
#[derive(Default)]
struct Site {
    inputs: Vec<Id>,
    outputs: Vec<Id>,
}

/// Returns `None` if the kernel is better as it is.
pub fn share_repeated(graph: &Graph) -> Option<(Graph, Vec<Function>)> {
    if graph.nodes.len() < MIN_KERNEL_NODES {
        return None;
    }
    let mut groups = repeated_runs(graph);
    groups.truncate(u16::MAX.into());
    let saved: usize = groups.iter().map(|(dataflow, sites)| dataflow.operations() * (sites.len() - 1)).sum();
    if saved * MIN_SHARE < graph.nodes.len() {
        return None;
    }
    let mut made_by = FxHashMap::default();
    for ((_, sites), function) in groups.iter().zip(0..) {
        made_by
            .extend(sites.iter().flat_map(|site| site.outputs.iter().map(move |&id| (id, (function, site)))));
    }
    // Each of a site's outputs asks for the same call, of which value numbering keeps one.
    let outlined = rewrite(graph, |new, id, _| {
        made_by.get(&id).map(|&(function, site)| call(graph, new, function, site, id))
    });
    Some((outlined, groups.iter().map(|(dataflow, _)| dataflow.function()).collect()))
}

fn is_arithmetic(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Not | And | Or | Xor | Add | Sub | Mul | Divide | ShiftLeft | ShiftRight { .. } | Select | Permute
    ) || matches!(op, Pack | Low | High | Extend { .. } | MulWide { .. } | TwoOverPi)
        || matches!(op, Compare { .. } | Compute(..) | OnHalves(_) | Quotient { .. })
}

/// A run ends where its arithmetic needs something else that came after its start, so all of it can be done there.
fn runs(graph: &Graph, block: &BasicBlock) -> Vec<Vec<Id>> {
    let (mut runs, mut run, mut later) = (Vec::new(), Vec::new(), FxHashSet::default());
    for &id in &block.nodes {
        if !is_arithmetic(graph[id].op) {
            later.extend((!run.is_empty()).then_some(id));
            continue;
        }
        if graph[id].args.iter().any(|arg| later.contains(arg)) {
            runs.push(std::mem::take(&mut run));
            later = FxHashSet::default();
        }
        run.push(id);
    }
    runs.push(run);
    runs
}

/// The dataflows that are worth a function, in the order of their first runs.
fn repeated_runs(graph: &Graph) -> Vec<(Dataflow, Vec<Site>)> {
    let (users, mut groups) = (graph.users(), FxHashMap::<_, Vec<_>>::default());
    let mut is_condition = vec![false; graph.nodes.len()];
    graph
        .blocks
        .iter()
        .filter_map(|block| block.exit.condition())
        .for_each(|id| is_condition[id.index()] = true);
    for run in graph.blocks.iter().flat_map(|block| runs(graph, block)).filter(|run| run.len() >= MIN_NODES) {
        let shapes = shapes(graph, &run);
        let escapes = |id: &Id| {
            is_condition[id.index()] || users[id.index()].iter().any(|user| !shapes.contains_key(user))
        };
        let mut outputs: Vec<_> = run.iter().copied().filter(escapes).collect();
        outputs.sort_by_key(|id| shapes[id]);
        let (dataflow, site) = Dataflow::of(graph, &shapes, outputs);
        let values = site.inputs.len() + site.outputs.len();
        if values <= MAX_VALUES && dataflow.operations() >= values * MIN_NODES_PER_VALUE {
            groups.entry(dataflow).or_default().push(site);
        }
    }
    let mut groups: Vec<_> = groups.into_iter().filter(|(_, sites)| sites.len() > 1).collect();
    groups.sort_by_key(|(_, sites)| sites[0].outputs.first().copied());
    groups
}

/// For each node of a run, a hash of its expression in which all inputs are alike. It only orders nodes, so a
/// collision costs a match at worst.
fn shapes(graph: &Graph, run: &[Id]) -> FxHashMap<Id, u64> {
    let mut shapes = FxHashMap::default();
    for &id in run {
        let args = ordered_arguments(graph, &shapes, id);
        let args: Vec<_> = args.into_iter().map(|arg| shape_of(graph, &shapes, arg)).collect();
        shapes.insert(id, FxBuildHasher.hash_one((graph[id].op, args)));
    }
    shapes
}

fn shape_of(graph: &Graph, shapes: &FxHashMap<Id, u64>, id: Id) -> u64 {
    shapes
        .get(&id)
        .copied()
        .unwrap_or_else(|| graph.constant(id).map_or(0, |bits| FxBuildHasher.hash_one((1, bits))))
}

/// The builder orders those of a commutative operation by their age, which depends on the schedule.
fn ordered_arguments(graph: &Graph, shapes: &FxHashMap<Id, u64>, id: Id) -> Vec<Id> {
    let mut args = graph[id].args.clone();
    if graph[id].op.is_commutative() {
        args.sort_by_key(|&arg| (graph.constant(arg).is_some(), shape_of(graph, shapes, arg)));
    }
    args
}

impl Dataflow {
    /// Numbers the nodes of the run that `shapes` has, depth first from its outputs.
    fn of(graph: &Graph, shapes: &FxHashMap<Id, u64>, outputs: Vec<Id>) -> (Self, Site) {
        let (mut dataflow, mut inputs, mut numbers) = (Self::default(), Vec::new(), FxHashMap::default());
        let mut pending: Vec<_> = outputs.iter().rev().copied().collect();
        while let Some(&id) = pending.last() {
            if numbers.contains_key(&id) {
                pending.pop();
                continue;
            }
            let node = if shapes.contains_key(&id) {
                let args = ordered_arguments(graph, shapes, id);
                if let Some(&first) = args.iter().find(|arg| !numbers.contains_key(*arg)) {
                    pending.push(first);
                    continue;
                }
                (graph[id].op, args.iter().map(|arg| numbers[arg]).collect())
            } else if graph.constant(id).is_some() {
                (graph[id].op, Vec::new())
            } else {
                inputs.push(id);
                (Op::Argument(graph[id].kind, inputs.len() as u32 - 1), Vec::new())
            };
            numbers.insert(id, Id(dataflow.nodes.len() as u32));
            dataflow.nodes.push(node);
        }
        dataflow.outputs = outputs.iter().map(|output| numbers[output]).collect();
        (dataflow, Site { inputs, outputs })
    }

    fn operations(&self) -> usize {
        self.nodes.iter().filter(|(op, _)| is_arithmetic(*op)).count()
    }

    /// A predicate is passed as a word, and a pair is returned as two.
    fn function(&self) -> Function {
        let block =
            BasicBlock { nodes: Vec::new(), exit: Exit::End, predecessors: Vec::new(), divergent: true };
        let (mut new, mut ids) = (Builder::new(vec![block]), Vec::new());
        for (op, args) in &self.nodes {
            let args: Vec<_> = args.iter().map(|arg: &Id| ids[arg.index()]).collect();
            ids.push(match *op {
                Op::Argument(Kind::Predicate, index) => {
                    let word = new.op(Op::Argument(Kind::Word, index), &[]);
                    new.compare_with(Condition::DIFFERENT, Type::U32, word, 0)
                }
                op => new.op(op, &args),
            });
        }
        let as_words = |output: &Id| match new.graph[ids[output.index()]].kind {
            Kind::Predicate => vec![new.pick(ids[output.index()], 1, 0)],
            Kind::Pair => new.halves(ids[output.index()]).to_vec(),
            _ => vec![ids[output.index()]],
        };
        let results = self.outputs.iter().flat_map(as_words).collect();
        Function { graph: new.graph, results }
    }
}

/// What takes the place of `output`.
fn call(old: &Graph, new: &mut Rewriter, function: u16, site: &Site, output: Id) -> Id {
    let as_argument = |&input: &Id| {
        let value = new.get(input);
        if old[input].kind == Kind::Predicate { new.pick(value, 1, 0) } else { value }
    };
    let args: Vec<_> = site.inputs.iter().map(as_argument).collect();
    let words = |id: &Id| 1 + u8::from(old[*id].kind == Kind::Pair);
    let results = new.op(Op::Call { function, words: site.outputs.iter().map(words).sum() }, &args);
    let first: u8 = site.outputs.iter().take_while(|&&id| id != output).map(words).sum();
    let word = new.op(Op::Word(first), &[results]);
    match old[output].kind {
        Kind::Predicate => new.compare_with(Condition::DIFFERENT, Type::U32, word, 0),
        Kind::Pair => {
            let high = new.op(Op::Word(first + 1), &[results]);
            new.op(Op::Pack, &[word, high])
        }
        _ => word,
    }
}
