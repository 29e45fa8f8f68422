//! Follows the sums of a product through the arithmetic that treats them all alike.
//!
//! A *bundle* is a list of values, one for each register of a matrix. Any bundle can be moved to another arrangement,
//! so a poor guess here only costs time.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Id, Kind, Op, Relayout};
use lazyhip_isa::ops::Function;

pub struct Bundles {
    /// Those that derive from sums, in the order found, each with the move to the arrangement of those sums.
    pub derived: Vec<(Vec<Id>, Relayout)>,
    numbers: FxHashMap<Vec<Id>, usize>,
    /// The first bundle that each value is in.
    of_value: FxHashMap<Id, usize>,
}

/// Whether a node gives a word that depends only on words of its own lane.
pub fn is_elementwise(graph: &Graph, id: Id) -> bool {
    let node = &graph[id];
    let is_local = matches!(node.op, Op::Phi { .. }) || (node.op.is_pure() && !node.op.is_convergent());
    is_local
        && !node.args.is_empty()
        && node.args.iter().chain([&id]).all(|&word| graph[word].kind == Kind::Word)
}

/// Whether the values are elementwise, and all made by one operation in one basic block.
pub fn are_alike(graph: &Graph, bundle: &[Id]) -> bool {
    let key = |id: Id| (graph[id].op, graph[id].block);
    bundle.iter().all(|&id| key(id) == key(bundle[0]) && is_elementwise(graph, id))
}

fn commutes(op: Op) -> bool {
    matches!(
        op,
        Op::And
            | Op::Or
            | Op::Xor
            | Op::Add
            | Op::Mul
            | Op::Compute(Function::Add | Function::Mul | Function::Fma, ..)
    )
}

impl Bundles {
    pub fn find(graph: &Graph, users: &[Vec<Id>]) -> Self {
        let mut bundles =
            Self { derived: Vec::new(), numbers: FxHashMap::default(), of_value: FxHashMap::default() };
        for (id, node) in graph.iter() {
            if let Op::Relayout(relayout @ Relayout { for_tensor_cores: false, .. }) = node.op {
                let word = |index| {
                    users[id.index()].iter().copied().find(|&word| graph[word].op == Op::Word(index as u8))
                };
                let words: Option<Vec<_>> = (0..relayout.to.words()).map(word).collect();
                words.into_iter().for_each(|words| bundles.add(words, relayout.inverse()));
            }
        }
        let mut next = 0;
        while let Some((bundle, relayout)) = bundles.derived.get(next).cloned() {
            next += 1;
            let key = |id: Id| (graph[id].op, graph[id].block);
            let mut remaining: Vec<_> = bundle.iter().map(|value| users[value.index()].clone()).collect();
            remaining.iter_mut().for_each(Vec::dedup);
            // The nth such user of each value belongs with the nth of the others.
            for first in remaining[0].clone().into_iter().filter(|&user| is_elementwise(graph, user)) {
                let take = |users: &mut Vec<Id>| {
                    Some(users.remove(users.iter().position(|&user| key(user) == key(first))?))
                };
                let found: Option<Vec<_>> = remaining.iter_mut().map(take).collect();
                found
                    .into_iter()
                    .filter(|found| are_alike(graph, found))
                    .for_each(|found| bundles.add(found, relayout));
            }
        }
        bundles
    }

    /// A value in two bundles would mean that it combines different elements, as a sum along a row does.
    fn add(&mut self, bundle: Vec<Id>, relayout: Relayout) {
        let is_new = |(index, value): (usize, &Id)| {
            !self.of_value.contains_key(value) && !bundle[..index].contains(value)
        };
        if bundle.iter().enumerate().all(is_new) {
            self.of_value.extend(bundle.iter().map(|&value| (value, self.derived.len())));
            self.numbers.insert(bundle.clone(), self.derived.len());
            self.derived.push((bundle, relayout));
        }
    }

    pub fn is_derived(&self, bundle: &[Id], relayout: Relayout) -> bool {
        self.numbers.get(bundle).is_some_and(|&number| self.derived[number].1 == relayout)
    }

    /// For each argument of a bundle of values that are alike, the bundle of that argument.
    pub fn arguments(&self, graph: &Graph, bundle: &[Id]) -> Vec<Vec<Id>> {
        let (op, model) = graph.view(bundle[0]);
        // AMD's compiler swaps the sources of some instructions and not of others.
        let likeness = |a: Id, b: Id| {
            let (of_a, of_b) = (self.of_value.get(&a), self.of_value.get(&b));
            4 * usize::from(of_a.is_some() && of_a == of_b)
                + 2 * usize::from(a == b)
                + usize::from(graph[a].op == graph[b].op)
        };
        let mut arguments = vec![Vec::new(); model.len()];
        for &value in bundle {
            let mut args = graph[value].args.clone();
            let score = |a: usize, b: usize| likeness(args[a], model[0]) + likeness(args[b], model[1]);
            if commutes(op) && score(1, 0) > score(0, 1) {
                args.swap(0, 1);
            }
            arguments.iter_mut().zip(args).for_each(|(argument, arg)| argument.push(arg));
        }
        arguments
    }
}
