//! Merges a move with the loads from shared memory before it. Each thread fetches the address of the word that it would
//! have been sent, and loads that itself. The addresses are usually the same in every iteration of a loop.
//!
//! Four threads then read the adjacent words that one lane did, so the banks are used as AMD's code meant them to be.

use rustc_hash::FxHashMap;

use super::shuffles::{fixed_bits, into_lanes, lane_weights};
use crate::ir::{Access, Dominators, Graph, Id, Loops, Op, Ordering, Relayout, Rewriter, Space};
use crate::stages::hazards::{self, READ};
use lazyhip_isa::ops::Width;

/// Whether each value is a whole word that every lane has loaded from shared memory, all in one basic block.
pub fn are_shared_words(graph: &Graph, values: &[Id]) -> bool {
    values.iter().all(|&value| {
        let (Op::Word(_), &[load]) = graph.view(value) else { return false };
        let (Op::Load(Access { space: Space::Shared, width: Width::Words(_), .. }), &[guard, _]) =
            graph.view(load)
        else {
            return false;
        };
        graph.constant(guard) == Some(1) && graph[load].block == graph[values[0]].block
    })
}

pub struct Reloads<'a> {
    graph: &'a Graph,
    dominators: Dominators,
    loops: Loops,
    /// For the last load of each move that can be merged, those moves.
    moves: FxHashMap<Id, Vec<(Id, Relayout)>>,
}

impl<'a> Reloads<'a> {
    pub fn plan(graph: &'a Graph) -> Self {
        let (positions, hazards) = (graph.positions(), hazards::classify(graph));
        let mut moves = FxHashMap::<_, Vec<_>>::default();
        for (id, node) in graph.iter() {
            let Op::Relayout(relayout) = node.op else { continue };
            if !are_shared_words(graph, &node.args) {
                continue;
            }
            let loads = node.args.iter().map(|&word| positions[graph[word].args[0].index()]);
            let (first, last) =
                loads.fold((usize::MAX, 0), |(first, last), at| (first.min(at), last.max(at)));
            // The earlier loads are made later, which only plain reads between them allow.
            let span = &graph.blocks[graph[node.args[0]].block].nodes[first..=last];
            if span.iter().all(|&id| !graph[id].op.has_effect() && hazards[id.index()] & !READ == 0) {
                moves.entry(span[last - first]).or_default().push((id, relayout));
            }
        }
        Self { graph, dominators: graph.dominators(), loops: Loops::of(graph), moves }
    }

    /// Makes the loads that take the place of this one, and gives the words of each move that they replace.
    pub fn at(&mut self, new: &mut Rewriter, load: Id) -> Vec<(Id, Vec<Id>)> {
        let moves = self.moves.remove(&load).unwrap_or_default();
        let (block, mut loaded) = (self.graph[load].block, FxHashMap::default());
        let reload = |(id, relayout): (Id, Relayout)| {
            let addresses = self.addresses(new, relayout, &self.graph[id].args, block);
            let word = |(base, displacement)| {
                let args = [new.predicate(true), new.with(Op::Add, base, displacement)];
                *loaded.entry(args).or_insert_with(|| {
                    let load =
                        new.op(Op::Load(Access::new(Space::Shared, Width::Words(1), Ordering::Plain)), &args);
                    new.op(Op::Word(0), &[load])
                })
            };
            (id, addresses.into_iter().map(word).collect())
        };
        moves.into_iter().map(reload).collect()
    }

    /// For each word of the result, its address as a value and a constant.
    fn addresses(
        &self,
        new: &mut Rewriter,
        relayout: Relayout,
        words: &[Id],
        block: usize,
    ) -> Vec<(Id, u64)> {
        let source = |&word: &Id| {
            let (Op::Word(index), &[load]) = self.graph.view(word) else {
                unreachable!("planned for loaded words")
            };
            let (base, displacement) = self.graph.split_constant(self.graph[load].args[1]);
            (new.get(base), displacement + 4 * u64::from(index))
        };
        let sources: Vec<_> = words.iter().map(source).collect();
        // ptxas never takes a shuffle out of a loop.
        let defined = sources.iter().map(|&(base, _)| new.graph[base].block).max().unwrap_or(0);
        let before_loops = self.loops.around(block).map(|header| self.dominators.parent(header));
        new.enter(
            before_loops
                .take_while(|&before| self.dominators.dominates(defined, before))
                .last()
                .unwrap_or(block),
        );

        let (Relayout { from, to, .. }, choices) = (relayout, into_lanes(relayout));
        let varying = new.weighted_lane(lane_weights(relayout));
        let address = |word: usize| {
            let sender = new.with(Op::Or, varying, fixed_bits(to, word, &from.lanes) as u64);
            let mut registers = vec![fixed_bits(to, word, from.register_bits())];
            for &(register, _) in &choices {
                registers.extend(registers.clone().into_iter().map(|index| index | 1 << register));
            }
            let least = registers.iter().map(|&index| sources[index].1).min().unwrap_or(0);
            let bases: Vec<_> =
                registers.iter().map(|&index| new.op(Op::Shuffle, &[sources[index].0, sender])).collect();
            let steps: Vec<_> =
                registers.iter().map(|&index| new.word((sources[index].1 - least) as u32)).collect();
            let terms = [bases, steps].map(|mut candidates| {
                for &(_, lane_bit) in &choices {
                    let is_set = new.lane_has(lane_bit);
                    candidates =
                        candidates.chunks(2).map(|pair| new.select(is_set, pair[1], pair[0])).collect();
                }
                candidates[0]
            });
            (new.op(Op::Add, &terms), least)
        };
        let addresses = (0..to.words()).map(address).collect();
        new.enter(block);
        addresses
    }
}
