//! Merges a move with the loads from shared memory before it. Each thread fetches the address of the word that it would
//! have been sent, and loads that itself. The addresses are usually the same in every iteration of a loop.
//!
//! Four threads then read the adjacent words that one lane did, so the banks are used as AMD's code meant them to be.

use rustc_hash::FxHashMap;

use super::shuffles::{fixed_bits, into_lanes, lane_weights};
use crate::ir::{Access, Dominators, Graph, Id, Loops, Op, Ordering, Relayout, Rewriter, Space};
use crate::stages::hazards::{self, READ};
use crate::stages::known_bits::{Bits, Given, solve};
use lazyhip_isa::ops::Width;

/// The bytes that `ldmatrix` shares out among four threads.
const ROW_BYTES: u64 = 16;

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
    /// `None` if loads may need a guard for their bounds, which `ldmatrix` cannot have.
    bits: Option<Vec<Bits>>,
    /// For the last load of each move that can be merged, those moves.
    moves: FxHashMap<Id, Vec<(Id, Relayout)>>,
}

impl<'a> Reloads<'a> {
    pub fn plan(graph: &'a Graph, zero_cell: bool) -> Self {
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
        let bits = zero_cell.then(|| solve(graph, Given::NOTHING));
        Self { graph, dominators: graph.dominators(), loops: Loops::of(graph), bits, moves }
    }

    /// Makes the loads that take the place of this one, and gives the words of each move that they replace.
    pub fn at(&mut self, new: &mut Rewriter, load: Id) -> Vec<(Id, Vec<Id>)> {
        let moves = self.moves.remove(&load).unwrap_or_default();
        let (block, mut loaded) = (self.graph[load].block, FxHashMap::default());
        let reload = |(id, relayout): (Id, Relayout)| {
            let candidates = self.candidates(relayout, &self.graph[id].args);
            let is_by_rows = into_lanes(relayout).iter().map(|&(_, lane_bit)| lane_bit).eq([0, 1])
                && candidates.iter().all(|places| self.is_row(places));
            let matrices = if is_by_rows { candidates.len().min(4) } else { 0 };
            let width = Width::Words(if is_by_rows { 4 } else { 1 });
            let access =
                Access { matrices: matrices as u8, ..Access::new(Space::Shared, width, Ordering::Plain) };

            let earlier = self.before_loops(new, &candidates, block);
            new.enter(earlier);
            let addresses = if is_by_rows {
                row_addresses(new, relayout, &candidates)
            } else {
                word_addresses(new, relayout, &candidates)
            };
            new.enter(block);
            let words = |(base, displacement)| {
                let args = [new.predicate(true), new.with(Op::Add, base, displacement)];
                let load = *loaded.entry((access, args)).or_insert_with(|| new.op(Op::Load(access), &args));
                new.words(load, matrices.max(1))
            };
            (id, addresses.into_iter().flat_map(words).collect())
        };
        moves.into_iter().map(reload).collect()
    }

    /// For each word of the result, where a sender has loaded it from, by the bits of the receiver's lane that choose.
    fn candidates(&self, relayout: Relayout, words: &[Id]) -> Vec<Vec<Place>> {
        let place = |index: usize| {
            let (Op::Word(index), &[load]) = self.graph.view(words[index]) else {
                unreachable!("planned for loaded words")
            };
            let (base, displacement) = self.graph.split_constant(self.graph[load].args[1]);
            (base, displacement + 4 * u64::from(index))
        };
        let of_word = |word: usize| {
            let mut registers = vec![fixed_bits(relayout.to, word, relayout.from.register_bits())];
            for (register, _) in into_lanes(relayout) {
                registers.extend(registers.clone().into_iter().map(|index| index | 1 << register));
            }
            registers.into_iter().map(place).collect()
        };
        (0..relayout.to.words()).map(of_word).collect()
    }

    /// Whether they are four words in a row, at an address that is aligned.
    fn is_row(&self, places: &[Place]) -> bool {
        let (base, first) = places[0];
        let is_aligned = |bits: &Vec<Bits>| {
            let Bits { known, value, .. } = bits[base.index()];
            !known % ROW_BYTES == 0 && value.wrapping_add(first) % ROW_BYTES == 0
        };
        self.bits.as_ref().is_some_and(is_aligned)
            && (0..).zip(places).all(|(word, &place)| place == (base, first + 4 * word))
    }

    /// Where to work out the new addresses. ptxas never takes a shuffle out of a loop.
    fn before_loops(&self, new: &Rewriter, candidates: &[Vec<Place>], block: usize) -> usize {
        let defined =
            candidates.iter().flatten().map(|&(base, _)| new.graph[new.get(base)].block).max().unwrap_or(0);
        let earlier = self.loops.around(block).map(|header| self.dominators.parent(header));
        earlier.take_while(|&before| self.dominators.dominates(defined, before)).last().unwrap_or(block)
    }
}

/// An address, as a value and a constant.
type Place = (Id, u64);

/// The address that these bits of each thread's lane choose, each choice being a place in the lane of its sender.
fn chosen(new: &mut Rewriter, choices: &[(Place, Id)], lane_bits: &[usize]) -> Place {
    let least = choices.iter().map(|&((_, displacement), _)| displacement).min().unwrap_or(0);
    let mut fetched = |&((base, displacement), sender): &(Place, Id)| {
        let args = [new.get(base), sender];
        (new.op(Op::Shuffle, &args), new.word((displacement - least) as u32))
    };
    let (bases, steps): (Vec<_>, Vec<_>) = choices.iter().map(&mut fetched).unzip();
    let terms = [bases, steps].map(|mut values| {
        for &lane_bit in lane_bits {
            let is_set = new.lane_has(lane_bit);
            values = values.chunks(2).map(|pair| new.select(is_set, pair[pair.len() - 1], pair[0])).collect();
        }
        values[0]
    });
    (new.op(Op::Add, &terms), least)
}

/// The lane that has this word of the result, given what the receiver's own lane adds to its number.
fn sender(new: &mut Rewriter, relayout: Relayout, weights: [u32; 5], word: usize) -> Id {
    let varying = new.weighted_lane(weights);
    new.with(Op::Or, varying, fixed_bits(relayout.to, word, &relayout.from.lanes) as u64)
}

fn word_addresses(new: &mut Rewriter, relayout: Relayout, candidates: &[Vec<Place>]) -> Vec<Place> {
    let lane_bits: Vec<_> = into_lanes(relayout).into_iter().map(|(_, lane_bit)| lane_bit).collect();
    let address = |(word, places): (usize, &Vec<Place>)| {
        let sender = sender(new, relayout, lane_weights(relayout), word);
        chosen(new, &places.iter().map(|&place| (place, sender)).collect::<Vec<_>>(), &lane_bits)
    };
    candidates.iter().enumerate().map(address).collect()
}

/// One for each four words. The low three bits of a thread's lane name a row, and the other two a word.
fn row_addresses(new: &mut Rewriter, relayout: Relayout, candidates: &[Vec<Place>]) -> Vec<Place> {
    let [_, _, first, second, third] = lane_weights(relayout);
    let row = |(word, places): (usize, &Vec<Place>)| {
        (places[0], sender(new, relayout, [first, second, third, 0, 0], word))
    };
    let rows: Vec<_> = candidates.iter().enumerate().map(row).collect();
    rows.chunks(4).map(|rows| chosen(new, rows, &[3, 4])).collect()
}
