//! Moves each change to NVIDIA's arrangement back towards the values' sources, until it meets its inverse.
//!
//! Arithmetic and phis on the way are rebuilt in that arrangement. Whatever still needs AMD's gets a move back.

use rustc_hash::FxHashMap;

use super::bundles::{Bundles, are_alike};
use super::loads;
use crate::ir::{Graph, Id, Op, Relayout, rewrite};

/// Bounds the recursion, which would otherwise follow a chain as long as the kernel.
const MAX_DEPTH: usize = 200;
/// How much arithmetic is rebuilt just to reach loads.
const MAX_STEPS_TO_LOADS: usize = 3;

/// Where new nodes go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Start(usize),
    After(Id),
}

struct Propagation<'a> {
    old: &'a Graph,
    graph: Graph,
    bundles: &'a Bundles,
    users: &'a [Vec<Id>],
    uniform: Vec<bool>,
    positions: Vec<usize>,
    inserted: FxHashMap<Place, Vec<Id>>,
    converted: FxHashMap<(Relayout, Vec<Id>), Vec<Id>>,
    /// For an old value, the new one that its users take.
    replacements: FxHashMap<Id, Id>,
    /// The same, but the new one comes later in the basic block, so it only serves phis and other blocks.
    late_replacements: FxHashMap<Id, Id>,
}

pub fn keep_arrangements(old: &Graph) -> Graph {
    let users = old.users();
    let bundles = Bundles::find(old, &users);
    let (inserted, converted, replacements, late_replacements) = Default::default();
    let mut propagation = Propagation {
        old,
        graph: old.clone(),
        bundles: &bundles,
        users: &users,
        uniform: old.uniform(),
        positions: old.positions(),
        inserted,
        converted,
        replacements,
        late_replacements,
    };
    for (id, node) in old.iter() {
        if let Op::Relayout(relayout @ Relayout { for_tensor_cores: true, .. }) = node.op {
            let words = propagation.convert(relayout, &node.args, 0);
            for &user in &users[id.index()] {
                let Op::Word(index) = old[user].op else { continue };
                propagation.replacements.insert(user, words[usize::from(index)]);
            }
        }
    }
    // Sums that are gathered in a loop are best moved once, after it, even if no product takes them.
    for (bundle, relayout) in &bundles.derived {
        if propagation.only_merges_sums(bundle, *relayout) {
            propagation.convert(*relayout, bundle, 0);
        }
    }
    rewrite(&propagation.finish(), |_, _, _| None)
}

impl Propagation<'_> {
    fn is_phi(&self, bundle: &[Id]) -> bool {
        matches!(self.old[bundle[0]].op, Op::Phi { .. })
    }

    fn is_uniform(&self, bundle: &[Id]) -> bool {
        self.uniform[bundle[0].index()] && bundle.iter().all(|&value| value == bundle[0])
    }

    fn only_merges_sums(&self, bundle: &[Id], relayout: Relayout) -> bool {
        let block = self.old[bundle[0]].block;
        let edges = &self.old.blocks[block].predecessors;
        let is_loop = edges.iter().any(|&from| from >= block);
        self.is_phi(bundle)
            && self.bundles.arguments(self.old, bundle).iter().zip(edges).all(|(argument, &from)| {
                (is_loop && from < block)
                    || self.is_uniform(argument)
                    || self.bundles.is_derived(argument, relayout)
            })
    }

    /// Whether the values come from shared memory, by a few steps that have no other sources but single values.
    fn leads_to_loads(&self, bundle: &[Id], steps: usize) -> bool {
        let is_single = |bundle: &[Id]| bundle.iter().all(|&value| value == bundle[0]);
        if is_single(bundle) || loads::are_shared_words(self.old, bundle) {
            return !is_single(bundle);
        }
        steps > 0 && are_alike(self.old, bundle) && !self.is_phi(bundle) && {
            let arguments = self.bundles.arguments(self.old, bundle);
            arguments.iter().all(|argument| is_single(argument) || self.leads_to_loads(argument, steps - 1))
        }
    }

    /// The words that `relayout` would make of these.
    fn convert(&mut self, relayout: Relayout, bundle: &[Id], depth: usize) -> Vec<Id> {
        let (old, key) = (self.old, (relayout, bundle.to_vec()));
        if let Some(words) = self.converted.get(&key) {
            return words.clone();
        }
        if self.is_uniform(bundle) {
            return vec![bundle[0]; relayout.to.words()];
        }
        if let (Op::Word(_), &[source]) = old.view(bundle[0])
            && old[source].op == Op::Relayout(relayout.inverse())
            && (0..).zip(bundle).all(|(index, &word)| old.view(word) == (Op::Word(index), &[source]))
        {
            return old[source].args.clone();
        }
        let last = bundle.iter().max_by_key(|value| (old[**value].block, self.positions[value.index()]));
        let after_all = Place::After(*last.expect("a matrix has words"));
        let is_derived = self.bundles.is_derived(bundle, relayout);
        // A factor that a loop loads an iteration ahead reaches its product through phis.
        let is_only_passed_on = |value: &Id| {
            self.users[value.index()]
                .iter()
                .all(|&user| matches!(old[user].op, Op::Phi { .. } | Op::Relayout(_)))
        };
        let pays = is_derived
            || if self.is_phi(bundle) {
                bundle.iter().all(is_only_passed_on)
            } else {
                self.leads_to_loads(bundle, MAX_STEPS_TO_LOADS)
            };
        let words = if depth > MAX_DEPTH || !pays || !are_alike(old, bundle) {
            self.insert_move(after_all, relayout, bundle)
        } else if self.is_phi(bundle) {
            self.rebuild_phis(relayout, bundle, is_derived, depth)
        } else {
            let arguments = self.convert_arguments(relayout, bundle, depth);
            // The way round a loop may have come by here.
            if let Some(words) = self.converted.get(&key) {
                return words.clone();
            }
            let words: Vec<_> =
                arguments.iter().map(|args| self.insert(after_all, old[bundle[0]].op, args)).collect();
            if is_derived {
                let moved_back = self.insert_move(after_all, relayout.inverse(), &words);
                self.late_replacements.extend(bundle.iter().copied().zip(moved_back));
            }
            words
        };
        self.converted.insert(key, words.clone());
        words
    }

    /// For each word of the converted bundle, its arguments.
    fn convert_arguments(&mut self, relayout: Relayout, bundle: &[Id], depth: usize) -> Vec<Vec<Id>> {
        let arguments = self.bundles.arguments(self.old, bundle);
        let converted: Vec<_> =
            arguments.iter().map(|argument| self.convert(relayout, argument, depth + 1)).collect();
        (0..relayout.to.words())
            .map(|word| converted.iter().map(|argument| argument[word]).collect())
            .collect()
    }

    fn rebuild_phis(&mut self, relayout: Relayout, bundle: &[Id], is_derived: bool, depth: usize) -> Vec<Id> {
        let (op, start) = (self.old[bundle[0]].op, Place::Start(self.old[bundle[0]].block));
        let phis: Vec<_> = (0..relayout.to.words()).map(|_| self.insert(start, op, &[])).collect();
        self.converted.insert((relayout, bundle.to_vec()), phis.clone());
        if is_derived {
            let moved_back = self.insert_move(start, relayout.inverse(), &phis);
            self.replacements.extend(bundle.iter().copied().zip(moved_back));
        }
        for (phi, args) in phis.iter().zip(self.convert_arguments(relayout, bundle, depth)) {
            self.graph.nodes[phi.index()].args = args;
        }
        phis
    }

    fn insert(&mut self, place: Place, op: Op, args: &[Id]) -> Id {
        let block = match place {
            Place::Start(block) => block,
            Place::After(node) => self.old[node].block,
        };
        let id = self.graph.create(block, op, args);
        self.inserted.entry(place).or_default().push(id);
        id
    }

    fn insert_move(&mut self, place: Place, relayout: Relayout, words: &[Id]) -> Vec<Id> {
        let node = self.insert(place, Op::Relayout(relayout), words);
        (0..relayout.to.words() as u8).map(|index| self.insert(place, Op::Word(index), &[node])).collect()
    }

    fn finish(mut self) -> Graph {
        for node in &mut self.graph.nodes {
            for arg in &mut node.args {
                let is_elsewhere = || matches!(node.op, Op::Phi { .. }) || self.old[*arg].block != node.block;
                let late = self.late_replacements.get(arg).filter(|_| is_elsewhere());
                *arg = *late.or(self.replacements.get(arg)).unwrap_or(arg);
            }
        }
        for (number, block) in self.graph.blocks.iter_mut().enumerate() {
            let mut take = |place| self.inserted.remove(&place).unwrap_or_default();
            for id in std::mem::replace(&mut block.nodes, take(Place::Start(number))) {
                block.nodes.push(id);
                block.nodes.extend(take(Place::After(id)));
            }
        }
        self.graph
    }
}
