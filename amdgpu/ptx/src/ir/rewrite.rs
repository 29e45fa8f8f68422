//! Copies a graph through a [`Builder`], which is how every stage changes one.
//!
//! The copy leaves out dead nodes and redundant phis, and folds whatever a stage's changes allow.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use super::{BasicBlock, Builder, Graph, Id, Kind, Node, Op};

/// Each round simplifies the phis of one more level of loops. Stopping early only makes the kernel slower.
const MAX_ROUNDS: usize = 12;

pub struct Rewriter<'a> {
    old: &'a Graph,
    builder: Builder,
    copies: Vec<Option<Id>>,
    /// For each old node, the node that it always equals, which is usually itself.
    originals: Vec<Id>,
    /// Loop phis whose arguments are filled in last. Each has the operation that makes an argument, and the
    /// old phis whose arguments that operation takes.
    loop_phis: Vec<(Id, Op, Vec<Id>)>,
    /// Spares each node an allocation.
    arguments: Vec<Id>,
}

impl Deref for Rewriter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Rewriter<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

/// Offers each node that is in use to `replace`, and copies those that it declines. Then simplifies.
pub fn rewrite(old: &Graph, mut replace: impl FnMut(&mut Rewriter, Id, &Node) -> Option<Id>) -> Graph {
    let (mut graph, mut is_settled) = copy(old, Some(&mut replace));
    for _ in 0..MAX_ROUNDS {
        if is_settled {
            break;
        }
        (graph, is_settled) = copy(&graph, None);
    }
    graph
}

type Replace<'a> = &'a mut dyn FnMut(&mut Rewriter, Id, &Node) -> Option<Id>;

/// Also returns whether another copy is of no use. Copies are most of the translator's time.
fn copy(old: &Graph, mut replace: Option<Replace>) -> (Graph, bool) {
    let originals = originals(old);
    let roots = old.iter().filter(|(_, node)| node.op.has_effect()).map(|(id, _)| id);
    let roots = roots.chain(old.blocks.iter().filter_map(|block| block.exit.condition()));
    let used = old.closure(roots.map(|id| originals[id.index()]).collect(), |id, next| {
        next.extend(old[id].args.iter().map(|arg| originals[arg.index()]));
    });
    let emptied = |block: &BasicBlock| BasicBlock {
        nodes: Vec::new(),
        predecessors: block.predecessors.clone(),
        ..*block
    };
    let mut builder = Builder::new(old.blocks.iter().map(emptied).collect());
    builder.reserve(used.iter().filter(|&&is_used| is_used).count());
    // Whether nothing has happened but that unused nodes were left out.
    let mut is_verbatim = originals.iter().zip(0..).all(|(&original, id)| original == Id(id));
    let mut new = Rewriter {
        old,
        builder,
        copies: vec![None; old.nodes.len()],
        originals,
        loop_phis: Vec::new(),
        arguments: Vec::new(),
    };
    for (number, block) in old.blocks.iter().enumerate() {
        new.enter(number);
        for &id in block.nodes.iter().filter(|id| used[id.index()]) {
            let node = &old[id];
            new.origin = node.origin;
            let next = Id(new.graph.nodes.len() as u32);
            let replacement = replace.as_mut().and_then(|replace| replace(&mut new, id, node));
            let copy = replacement.unwrap_or_else(|| match node.op {
                Op::Phi { .. } => new.phi(node.op, Op::Copy, &[id]),
                op => new.apply(op, &node.args),
            });
            is_verbatim = is_verbatim && replacement.is_none() && copy == next && new.is_as_it_was(id, copy);
            new.rebind(id, copy);
        }
        if let Some(condition) = block.exit.condition() {
            let predicate = new.get(condition);
            new.branch_on(predicate);
            is_verbatim &= new.graph.blocks[number].exit.condition() == Some(predicate);
        }
    }
    let removed_phis = new.finish_phis();
    let mut graph = new.builder.graph;
    let pruned = graph.prune();
    let has_stalled = replace.is_none() && graph.nodes.len() >= old.nodes.len();
    (graph, (is_verbatim || has_stalled) && !removed_phis && !pruned)
}

impl Rewriter<'_> {
    /// The copy of an old node that has already been visited.
    pub fn get(&self, old: Id) -> Id {
        self.copies[self.originals[old.index()].index()].expect("a definition before its use")
    }

    /// Whether `copy` is the same operation as `old`, on the copies of its arguments in any order.
    fn is_as_it_was(&self, old: Id, copy: Id) -> bool {
        let ((op, args), (own_op, own_args)) = (self.old.view(old), self.graph.view(copy));
        op == own_op && (own_args.is_empty() || args.iter().all(|&arg| own_args.contains(&self.get(arg))))
    }

    /// Makes `new` stand for `old` from here on.
    pub fn rebind(&mut self, old: Id, new: Id) {
        self.copies[old.index()] = Some(new);
    }

    /// An operation on the copies of old nodes.
    pub fn apply(&mut self, op: Op, old_args: &[Id]) -> Id {
        let mut args = std::mem::take(&mut self.arguments);
        args.clear();
        args.extend(old_args.iter().map(|&arg| self.get(arg)));
        let id = self.op(op, &args);
        self.arguments = args;
        id
    }

    /// A new `phi`, whose argument on each edge is `make` of those of the old phis `from`.
    pub fn phi(&mut self, phi: Op, make: Op, from: &[Id]) -> Id {
        let block = self.at;
        if self.graph.blocks[block].predecessors.iter().any(|&earlier| earlier >= block) {
            let id = self.graph.append(block, phi, &[]);
            self.loop_phis.push((id, make, from.to_vec()));
            return id;
        }
        let args = self.incoming(block, make, from);
        match self.sole_value(block, None, &args) {
            Some((value, negated)) => self.negated_if(negated, value),
            None => self.graph.append(block, phi, &args),
        }
    }

    fn incoming(&mut self, block: usize, make: Op, from: &[Id]) -> Vec<Id> {
        let edges = self.old.blocks[block].predecessors.len();
        let on_edge = |edge: usize| {
            self.at = self.graph.blocks[block].predecessors[edge];
            let args: Vec<_> = from.iter().map(|&phi| self.old[phi].args[edge]).collect();
            self.apply(make, &args)
        };
        let args = (0..edges).map(on_edge).collect();
        self.at = block;
        args
    }

    /// An earlier value, perhaps negated, that equals a phi's argument on every edge.
    fn sole_value(&self, block: usize, phi: Option<Id>, args: &[Id]) -> Option<(Id, bool)> {
        let edges =
            || args.iter().zip(&self.old.blocks[block].predecessors).filter(|(arg, _)| Some(**arg) != phi);
        let first = *edges().next()?.0;
        if edges().all(|(&arg, _)| arg == first) {
            return Some((first, false));
        }
        if self.graph[first].kind != Kind::Predicate {
            return None;
        }
        let parent = self.dominators.parent(block);
        let fork = self.graph.blocks[parent].exit.condition();
        let earlier = args.iter().copied().chain(fork);
        let earlier =
            earlier.filter(|&predicate| self.dominators.dominates(self.graph[predicate].block, parent));
        earlier.flat_map(|predicate| [(predicate, false), (predicate, true)]).find(|&(predicate, negated)| {
            edges().all(|(&arg, &from)| {
                let known = self.known_in(from, predicate).map(|value| u64::from(value != negated));
                (arg == predicate && !negated) || (known.is_some() && known == self.graph.constant(arg))
            })
        })
    }

    /// Fills in the phis of loops. Returns whether any turned out to be redundant.
    fn finish_phis(&mut self) -> bool {
        let mut redundant = false;
        for (phi, make, from) in std::mem::take(&mut self.loop_phis) {
            let block = self.graph[phi].block;
            let args = self.incoming(block, make, &from);
            let sole = self.sole_value(block, Some(phi), &args);
            let node = &mut self.builder.graph.nodes[phi.index()];
            match sole {
                Some((value, negated)) => {
                    (node.op, node.args) = (if negated { Op::Not } else { Op::Copy }, vec![value])
                }
                None => node.args = args,
            }
            redundant |= sole.is_some();
        }
        redundant
    }
}

/// For each node, the first node that is known to equal it.
fn originals(graph: &Graph) -> Vec<Id> {
    let mut originals = passed_around(graph);
    // The two lanes of a thread, and the two words of a lane mask, often get phis that are alike.
    let mut twins = FxHashMap::default();
    for block in graph.blocks.iter().filter(|block| block.predecessors.len() > 1) {
        twins.clear();
        for &phi in block.nodes.iter().filter(|&&id| matches!(graph[id].op, Op::Phi { .. })) {
            if originals[phi.index()] == phi {
                let args =
                    graph[phi].args.iter().map(|arg| Some(originals[arg.index()]).filter(|&arg| arg != phi));
                let first = *twins.entry((graph[phi].op, args.collect::<Vec<_>>())).or_insert(phi);
                originals[phi.index()] = first;
            }
        }
    }
    (0..originals.len()).map(|index| originals[originals[index].index()]).collect()
}

/// Finds the cycles of phis that only pass one value around, by optimistic iteration.
fn passed_around(graph: &Graph) -> Vec<Id> {
    let themselves = || (0..graph.nodes.len() as u32).map(Id);
    let phis: Vec<_> = graph.iter().filter(|(_, node)| matches!(node.op, Op::Phi { .. })).collect();
    let mut guesses: Vec<_> = themselves().map(Some).collect();
    phis.iter().for_each(|(phi, _)| guesses[phi.index()] = None);
    for _ in 0..4 * MAX_ROUNDS {
        let mut changed = false;
        for &(phi, node) in &phis {
            let mut values =
                node.args.iter().filter(|&&arg| arg != phi).filter_map(|arg| guesses[arg.index()]);
            let mut values = values.by_ref().filter(|&value| value != phi);
            let guess =
                values.next().map(|first| if values.all(|value| value == first) { first } else { phi });
            changed |= std::mem::replace(&mut guesses[phi.index()], guess) != guess;
        }
        if !changed {
            return guesses.into_iter().zip(themselves()).map(|(guess, id)| guess.unwrap_or(id)).collect();
        }
    }
    themselves().collect()
}
