//! Rearranges a matrix by shuffles, one for each word that results.
//!
//! A bit of the words' numbers that leaves the lane is exchanged with one that leaves the register. Each sender first
//! swaps its registers by its own lane's bit, so that every shuffle has one useful word from every lane. Each receiver
//! then swaps them into order.

use crate::ir::{Arrangement, Builder, Id, Op, Relayout};

fn position(names: &[u8], name: u8) -> Option<usize> {
    names.iter().position(|&other| other == name)
}

/// The bits that move from registers to lanes: each one's position in the register's index, and in the lane's.
pub fn into_lanes(Relayout { from, to, .. }: Relayout) -> Vec<(usize, usize)> {
    let names = from.register_bits().iter().enumerate();
    names.filter_map(|(register, &name)| Some((register, position(&to.lanes, name)?))).collect()
}

/// The index that these bits have in the register `word` of `to`, if they lay at the positions of `names`.
pub fn fixed_bits(to: Arrangement, word: usize, names: &[u8]) -> usize {
    let is_set = |name: u8| position(to.register_bits(), name).is_some_and(|bit| word >> bit & 1 == 1);
    names.iter().enumerate().map(|(bit, &name)| usize::from(is_set(name)) << bit).sum()
}

/// For each bit of a receiver's lane, what it adds to the sender's.
pub fn lane_weights(Relayout { from, to, .. }: Relayout) -> [u32; 5] {
    to.lanes.map(|name| position(&from.lanes, name).map_or(0, |bit| 1 << bit))
}

/// In the threads whose lane has `lane_bit`, exchanges the words whose indices differ in `index_bit`.
fn swap_where(new: &mut Builder, words: &[Id], index_bit: usize, lane_bit: usize) -> Vec<Id> {
    let swaps = new.lane_has(lane_bit);
    (0..words.len()).map(|index| new.select(swaps, words[index ^ 1 << index_bit], words[index])).collect()
}

pub fn rearrange(new: &mut Builder, relayout: Relayout, mut words: Vec<Id>) -> Vec<Id> {
    let Relayout { from, to, .. } = relayout;
    // A lane's bit that only tells copies apart can be exchanged too. It leaves no registers behind.
    let leaving = (0..5).filter(|&bit| position(&to.lanes, from.lanes[bit]).is_none());
    let exchanges: Vec<_> = into_lanes(relayout).into_iter().zip(leaving).collect();
    let mut weights = lane_weights(relayout);
    for &((register, receiver), sender) in &exchanges {
        words = swap_where(new, &words, register, sender);
        weights[receiver] = 1 << sender;
    }
    let varying = new.weighted_lane(weights);
    let shuffled = |word: usize| {
        let turn = fixed_bits(to, word, &from.lanes);
        let swapped: usize =
            exchanges.iter().map(|&((register, _), sender)| (turn >> sender & 1) << register).sum();
        let args = [
            words[fixed_bits(to, word, from.register_bits()) | swapped],
            new.with(Op::Xor, varying, turn as u64),
        ];
        new.op(Op::Shuffle, &args)
    };
    let mut results: Vec<_> = (0..to.words()).map(shuffled).collect();
    for ((_, receiver), sender) in exchanges {
        if let Some(register) = position(to.register_bits(), from.lanes[sender]) {
            results = swap_where(new, &results, register, receiver);
        }
    }
    results
}
