//! Moves a chunk whose lanes lie at constant offsets. A *window* is a run of memory that one vector covers.

use std::collections::BTreeMap;

use super::Translator;
use super::caching::Caching;
use super::lanes::Pick;
use super::memory_order::start_of_run;
use super::pattern::Origin;
use crate::native::instruction::Integer::{And, Or, ShiftLeft, ShiftRight};
use crate::native::instruction::Type::Mask;
use crate::native::instruction::{Node, Space, Transfer};
use crate::native::x86::opcodes;

/// How one chunk is loaded.
pub enum Plan {
    /// Each lane loads four words.
    Quads,
    /// The offset and size of each vector to load; and for each word and lane, the window and the byte in it.
    Windows(Vec<(i32, i32)>, Vec<Vec<Option<(usize, i32)>>>),
}

impl Translator<'_> {
    /// Covers a chunk's words with as few vectors as it can, unless loading each lane's own costs less.
    pub(super) fn plan(&self, offsets: &[Option<i32>], bytes: i32) -> Plan {
        let (size, words) = (4 * self.graph.width as i32, (bytes + 3) / 4);
        let least = offsets.iter().flatten().copied().min().unwrap_or(0);
        // A narrow element is taken from a word that others may share.
        let word_of = |offset: i32| {
            if (offset - least) % 4 + bytes <= 4 { offset - (offset - least) % 4 } else { offset }
        };
        let is_run = start_of_run(offsets, 1).is_some();
        let mut starts: Vec<i32> = offsets
            .iter()
            .flatten()
            .flat_map(|&offset| (0..words).map(move |word| word_of(offset) + 4 * word))
            .collect();
        starts.sort_unstable_by_key(|&start| (start.rem_euclid(4), start));
        let mut windows: Vec<(i32, i32)> = Vec::new();
        for start in starts {
            match windows.last_mut() {
                Some((first, length)) if (start - *first) % 4 == 0 && start + 4 - *first <= size => {
                    *length = start + 4 - *first
                }
                _ => windows.push((start, 4)),
            }
        }
        for (first, length) in &mut windows {
            // It is better to read some bytes twice than to read past the last lane's.
            let whole = (*length as u32).next_power_of_two() as i32;
            (*first, *length) =
                (Some(*first + *length - whole).filter(|&first| first >= least).unwrap_or(*first), whole);
        }
        if is_run && bytes >= 4 {
            windows = (0..words).map(|word| (least + 4 * word, size)).collect();
        }
        let place = |offset: i32, word: i32| {
            let start = word_of(offset) + 4 * word;
            let holds = |&(first, length): &(i32, i32)| {
                (start - first) % 4 == 0 && (first..first + length).contains(&start)
            };
            let window = if is_run && bytes >= 4 { word as usize } else { windows.iter().position(holds)? };
            Some((window, offset + 4 * word - windows[window].0))
        };
        let places: Vec<Vec<_>> =
            (0..words).map(|word| offsets.iter().map(|&offset| place(offset?, word)).collect()).collect();
        let sources = |places: &Vec<Option<(usize, i32)>>| {
            (0..windows.len()).filter(|&it| places.iter().flatten().any(|place| place.0 == it)).count()
        };
        let shuffles: usize = places.iter().map(|places| sources(places).saturating_sub(1)).sum();
        let cost = windows.len() + shuffles * if self.graph.has_avx512() { 1 } else { 2 };
        if cost <= self.graph.width + 2 * words as usize {
            Plan::Windows(windows, places)
        } else {
            Plan::Quads
        }
    }

    pub(super) fn load_chunk(
        &mut self,
        space: Space,
        (at, displacement): Origin,
        offsets: &[Option<i32>],
        bytes: i32,
        plan: Plan,
    ) -> Vec<Node> {
        let Plan::Windows(windows, places) = plan else {
            // Shared memory can be read past its ends, so neighbouring accesses can all take words of the same loads.
            let skipped = Some(displacement & 12)
                .filter(|skipped| space == Space::Shared && skipped + bytes <= 16)
                .unwrap_or(0);
            let spare = offsets.iter().flatten().next().copied().unwrap_or(0);
            let words = self
                .load_quads(space, |_, lane| (at, displacement - skipped + offsets[lane].unwrap_or(spare)));
            return words[skipped as usize / 4..].to_vec();
        };
        let vectors: Vec<Node> = windows
            .iter()
            .map(|&(first, size)| {
                self.load(
                    space,
                    if size == 4 { Transfer::Broadcast } else { Transfer::Vector(size as u8) },
                    displacement + first,
                    &[at],
                )
            })
            .collect();
        let pick =
            |place: &Option<(usize, i32)>| place.map(|(window, byte)| (vectors[window], byte as usize / 4));
        let words =
            self.assemble_all(places.iter().map(|places| places.iter().map(pick).collect()).collect());
        let shifted = |(words, places): (Node, Vec<Option<(usize, i32)>>)| {
            let shifts = self.graph.lanes(|lane| places[lane].map_or(0, |place| 8 * (place.1 as u32 % 4)));
            self.int(ShiftRight, words, shifts)
        };
        words.into_iter().zip(places).map(shifted).collect()
    }

    /// Four words for each lane of a chunk, from the address that `of_lane` gives.
    pub(super) fn load_quads(
        &mut self,
        space: Space,
        mut of_lane: impl FnMut(&mut Self, usize) -> Origin,
    ) -> [Node; 4] {
        let [a, b, c, d] = [0, 1, 2, 3].map(|first| {
            (0..self.graph.width / 4).fold(Node::NONE, |so_far, quad| {
                let (at, displacement) = of_lane(self, 4 * quad + first);
                self.load(
                    space,
                    if quad == 0 { Transfer::Vector(16) } else { Transfer::Quad(quad as u8) },
                    displacement,
                    &[at, so_far],
                )
            })
        });
        let [early, late] = [opcodes::INTERLEAVE_LOW, opcodes::INTERLEAVE_HIGH]
            .map(|opcode| [[a, b], [c, d]].map(|pair| self.graph.simd(opcode, &pair)));
        let (low, high) = (opcodes::INTERLEAVE_LOW_PAIRS, opcodes::INTERLEAVE_HIGH_PAIRS);
        [(low, early), (high, early), (low, late), (high, late)]
            .map(|(opcode, pair)| self.graph.simd(opcode, &pair))
    }

    /// Stores a chunk as a few vectors, if its lanes fill whole words that lie close together.
    pub(super) fn store_windows(
        &mut self,
        space: Space,
        (at, displacement): Origin,
        offsets: &[Option<i32>],
        bytes: i32,
        words: &[Node],
        caching: Caching,
    ) -> Option<()> {
        let (width, part_bytes) = (self.graph.width, bytes.min(4));
        let least = offsets.iter().flatten().copied().min()?;
        // For each word of memory, the parts that go into it. The highest lane wins.
        let mut parts = BTreeMap::<i32, [Pick; 4]>::new();
        for (lane, offset) in
            offsets.iter().enumerate().filter_map(|(lane, offset)| Some((lane, (*offset)? - least)))
        {
            // A pair of words has to stay within one store.
            (offset % if bytes == 8 { 8 } else { part_bytes } == 0).then_some(())?;
            for (word, &vector) in (0..).zip(words) {
                parts.entry(offset / 4 + word).or_default()[(offset % 4 / part_bytes) as usize] =
                    Some((vector, lane));
            }
        }
        let parts_in_word = (4 / part_bytes) as usize;
        parts.values().all(|parts| parts[..parts_in_word].iter().all(Option::is_some)).then_some(())?;
        let mut starts: Vec<i32> = Vec::new();
        for &word in parts.keys() {
            starts.extend(starts.last().is_none_or(|start| word - start >= width as i32).then_some(word));
        }
        (starts.len() <= words.len() + 2).then_some(())?;
        let picks = |&start: &i32| {
            let parts = &parts;
            (0..parts_in_word)
                .map(move |part| (start..start + width as i32).map(|word| parts.get(&word)?[part]).collect())
        };
        let assembled = self.assemble_all(starts.iter().flat_map(picks).collect());
        for (start, moved) in starts.into_iter().zip(assembled.chunks(parts_in_word)) {
            let mut vector = self.every_lane(0);
            for (part, &moved) in moved.iter().enumerate() {
                let kept = self.int_by(And, moved, u32::MAX >> (32 - 8 * part_bytes));
                let placed = self.int_by(ShiftLeft, kept, 8 * part_bytes as u32 * part as u32);
                vector = self.int(Or, vector, placed);
            }
            let lanes: u64 =
                parts.range(start..start + width as i32).map(|(word, _)| 1 << (word - start)).sum();
            let place = displacement + least + 4 * start;
            if lanes.count_ones() as usize == width {
                self.store_vector(space, (at, place), vector, caching);
            } else if (lanes + 1).is_power_of_two() && lanes.count_ones().is_power_of_two() {
                self.store(space, Transfer::Vector(4 * lanes.count_ones() as u8), place, &[at, vector]);
            } else {
                let mask = self.graph.constant(Mask, lanes);
                self.store(space, Transfer::Masked, place, &[at, vector, mask]);
            }
        }
        Some(())
    }
}
