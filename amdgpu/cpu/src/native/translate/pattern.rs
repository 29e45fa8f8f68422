//! Accesses whose lanes lie as they did in the recording, wherever the first of them is.
//!
//! One comparison of vectors checks that, for all the accesses through one register. What remains is a scalar address
//! with constant offsets, so the data moves by plain loads, stores and shuffles.

use std::ops::Range;

use super::address::{Addresses, Data};
use super::caching::Caching;
use super::exits::Limit;
use super::memory_order::start_of_run;
use super::scattered::PRIVATE_PITCH;
use super::windows::Plan;
use super::{Chunks, Doubt, Translator};
use crate::native::graph::Comparison;
use crate::native::instruction::Integer::{Add, And, ShiftLeft};
use crate::native::instruction::Type::{Long, Vector, Word};
use crate::native::instruction::{Node, Relation, Space, Transfer, Unary};
use crate::native::record::Sample;
use lazyhip_isa::ops::Width;

/// Chunks that lie further apart than this are likely to be rows of a matrix, whose size may change.
const MAX_GLOBAL_SPAN: u32 = 1024;
/// It keeps every offset and displacement far from overflowing, even in private memory.
const MAX_OFFSET: u32 = 1 << 20;
/// How many scalars are taken out of the sum that makes an address.
const MAX_TERMS: u32 = 8;

pub struct Pattern {
    /// The chunks that have one leading lane.
    groups: Vec<Range<usize>>,
    /// Each active lane's address less its leader's.
    offsets: Vec<Option<i32>>,
    is_uniform: bool,
    caching: Caching,
}

impl Pattern {
    /// A chunk joins the group before it if its lanes are within `span` of that one's leader.
    fn of(sample: &Sample, chunks: usize, width: usize, span: u32) -> Self {
        let (mut groups, mut offsets, mut leader) = (Vec::<Range<usize>>::new(), Vec::new(), None);
        for chunk in 0..chunks {
            let words = (chunk * width..(chunk + 1) * width)
                .map(|lane| (sample.exec >> lane & 1 == 1).then_some(sample.low[lane]));
            let from =
                |leader: Option<u32>| words.clone().map(move |word| Some(word?.wrapping_sub(leader?) as i32));
            match groups.last_mut() {
                Some(group) if from(leader).flatten().all(|offset| offset.unsigned_abs() <= span) => {
                    group.end += 1
                }
                _ => (leader, _) = (None, groups.push(chunk..chunk + 1)),
            }
            leader = leader.or(words.clone().flatten().next());
            offsets.extend(from(leader));
        }
        let is_uniform = groups.len() == 1 && offsets.iter().flatten().all(|&offset| offset == 0);
        Self { groups, offsets, is_uniform, caching: Caching::Plain }
    }

    /// How far any lane is from its leader, if there is one.
    fn reach(&self) -> Option<u32> {
        self.offsets.iter().flatten().map(|offset| offset.unsigned_abs()).max()
    }
}

/// A leader's host address, as a scalar and a displacement.
pub type Origin = (Node, i32);

impl Translator<'_> {
    /// What the access is to be compiled for, if anything.
    pub(super) fn pattern(
        &mut self,
        addresses: &Addresses,
        width: Width,
        sample: &Sample,
        writes: bool,
    ) -> Option<Pattern> {
        let span = if addresses.space == Space::Global {
            MAX_GLOBAL_SPAN * u32::from(width.words())
        } else {
            u32::MAX
        };
        let mut pattern = Pattern::of(sample, self.chunks, self.graph.width, span);
        // Compiled code counts on lanes with one address getting one value, even while another thread writes there. So
        // such a load is gathered only once it has been seen to have several.
        let reach = pattern.reach().or((addresses.space == Space::Global && !writes).then_some(0))?;
        let is_exec_known = self.known_exec().is_some();
        let is_possible = if addresses.space == Space::Private {
            let first = sample.low[sample.exec.trailing_zeros() as usize] as i32;
            pattern.is_uniform && width.bytes() >= 4 && (first | addresses.displacement) % 4 == 0
        } else if pattern.is_uniform {
            is_exec_known || !writes
        } else {
            is_exec_known && self.setting.assumes_patterns && reach < MAX_OFFSET
        };
        let fills_run = pattern.groups.len() == 1
            && width.bytes() >= 4
            && start_of_run(&pattern.offsets, width.words().into()).is_some();
        pattern.caching = self.caching(sample, writes && fills_run && addresses.space == Space::Global);
        if !is_exec_known {
            pattern.offsets.fill(Some(0));
        }
        let is_near = addresses.space == Space::Global || addresses.displacement.unsigned_abs() < MAX_OFFSET;
        (is_possible && is_near && sample.high.1 && !self.setting.irregular.contains(&self.offset))
            .then_some(pattern)
    }

    /// Requires that a group's lanes are their leader's word plus these offsets, and gives that word. It is a scalar plus
    /// a constant, which is kept apart.
    fn follow(&mut self, mut vectors: Chunks, group: &Range<usize>, offsets: &[Option<i32>]) -> (Node, u32) {
        let (width, mut added, mut constant) = (self.graph.width, self.graph.number(0), 0u32);
        let chunks: Vec<usize> = group.clone().filter(|&chunk| self.is_occupied(chunk)).collect();
        // What is added to every lane changes no pattern, so accesses that differ only in that share their guard.
        let mut terms = 0..MAX_TERMS;
        while let Some((_, term)) = terms.next().and(self.graph.arguments_of(vectors[chunks[0]], Add, Vector))
            && let Some(word) = self.graph.uniform(term)
            && chunks.iter().all(|&chunk| {
                self.graph.arguments_of(vectors[chunk], Add, Vector).is_some_and(|sum| sum.1 == term)
            })
        {
            chunks.iter().for_each(|&chunk| vectors[chunk] = self.graph[vectors[chunk]].arguments[0]);
            added = self.graph.integer(Add, Word, added, word);
            added = self.take_constant(added, &mut constant);
        }
        let leader = match self.known_exec() {
            Some(exec) => self.graph.number(
                (group.start * width) as u64 + u64::from((exec >> (group.start * width)).trailing_zeros()),
            ),
            None => self.first_active_lane(),
        };
        let (everywhere, mut strays) = (self.broadcast(&vectors, leader), Vec::new());
        for chunk in chunks {
            let steps = self
                .graph
                .lanes(|lane| offsets.get(chunk * width + lane).copied().flatten().unwrap_or(0) as u32);
            let expected = self.int(Add, everywhere, steps);
            strays.push((chunk, self.graph.compare(Relation::NotEqual, vectors[chunk], expected)));
        }
        self.require_no_lane(strays, Doubt::Pattern);
        let word = self.read_lane(&vectors, leader);
        let word = self.take_constant(word, &mut constant);
        (self.graph.integer(Add, Word, word, added), constant)
    }

    /// A word without the constants that have been added to it, which go to `total`.
    fn take_constant(&mut self, mut word: Node, total: &mut u32) -> Node {
        while let Some((rest, term)) = self.graph.arguments_of(word, Add, Word)
            && let Some(bits) = self.graph.uniform_constant(term)
        {
            (word, *total) = (rest, total.wrapping_add(bits as u32));
        }
        let Some(bits) = self.graph.uniform_constant(word) else { return word };
        *total = total.wrapping_add(bits as u32);
        self.graph.number(0)
    }

    /// Moves the scalar of a 64-bit sum from the lanes to the base, so that arrays with one index share their guards.
    fn take_base(&mut self, addresses: &mut Addresses) -> Option<()> {
        let (mut low, mut high, mut base) = (addresses.low.clone(), addresses.high.clone()?, None);
        for chunk in (0..self.chunks).filter(|&chunk| self.is_occupied(chunk)).collect::<Vec<_>>() {
            let [uncarried, a, b] = *self.high_sums.get(&high[chunk])?;
            let (own, added) = [(a, b), (b, a)]
                .into_iter()
                .find_map(|(own, other)| Some((own, self.graph.uniform(other)?)))?;
            let terms = self
                .graph
                .arguments_of(uncarried, Add, Vector)
                .and_then(|(own, other)| Some((own, self.graph.uniform(other)?)));
            let (own_high, added_high) = terms.unwrap_or((uncarried, self.graph.number(0)));
            if self.int(Add, a, b) != low[chunk]
                || *base.get_or_insert([added, added_high]) != [added, added_high]
            {
                return None;
            }
            (low[chunk], high[chunk]) = (own, own_high);
        }
        let added = self.graph.join(base?);
        (addresses.base, addresses.low, addresses.high) =
            (self.graph.integer(Add, Long, addresses.base, added), low, Some(high));
        Some(())
    }

    /// Checks a group's pattern, and that it may touch the bytes in `touched`, counted from its leader.
    fn origin(
        &mut self,
        addresses: &Addresses,
        pattern: &Pattern,
        group: &Range<usize>,
        bytes: i32,
        touched: Option<[i32; 2]>,
        writes: bool,
    ) -> Origin {
        let Addresses { space, base, displacement, .. } = *addresses;
        let doubt =
            if pattern.is_uniform && space != Space::Private { Doubt::Operation } else { Doubt::Pattern };
        let offsets: Vec<i32> = pattern.offsets[group.start * self.graph.width..group.end * self.graph.width]
            .iter()
            .flatten()
            .copied()
            .collect();
        let (least, most) =
            (offsets.iter().copied().min().unwrap_or(0), offsets.iter().copied().max().unwrap_or(0));
        self.require_active_lane();
        let (word, mut constant) = self.follow(addresses.low.clone(), group, &pattern.offsets);
        if space == Space::Global {
            let low = self.graph.with_constant(Add, Word, word, constant.into());
            match addresses.limit {
                Some(limit) => self.require_within(low, [least, most + bytes], Limit::Size(limit), doubt),
                None if least == most => {}
                None if least == 0 => {
                    let highest = self.graph.constant(Word, !most as u64);
                    self.require(Comparison(Relation::NotAbove, Word, low, highest), doubt);
                }
                None => {
                    let words = self.graph.number(1 << 32);
                    self.require_within(low, [least, most + 1], Limit::Size(words), doubt);
                }
            }
            let (high, constant) = addresses
                .high
                .clone()
                .map(|high| self.follow(high, group, &[]))
                .unwrap_or((self.graph.number(0), 0));
            let high = self.graph.with_constant(Add, Word, high, constant.into());
            let offset = self.graph.join([low, high]);
            let address = self.graph.integer(Add, Long, base, offset);
            let range = touched.unwrap_or([least, most + bytes]).map(|offset| offset + displacement);
            self.require_within(
                address,
                range,
                if writes { Limit::Writable } else { Limit::Readable },
                doubt,
            );
            if pattern.caching == Caching::Prefetched && least != most {
                self.prefetch(address, offsets.into_iter().map(|offset| offset + displacement));
            }
            return (address, displacement);
        }
        let base = self.take_constant(base, &mut constant);
        let mut word = self.graph.integer(Add, Word, word, base);
        if (constant as i32).unsigned_abs() >= MAX_OFFSET / 2 || space == Space::Private && constant % 4 != 0
        {
            word = self.graph.with_constant(Add, Word, word, std::mem::take(&mut constant).into());
        }
        let (position, displacement) =
            (self.graph.unary(Unary::SignExtend, Long, word), displacement + constant as i32);
        let [start, size] = self.local_memory(space);
        let guards = self.exits.guard_count();
        self.require_within(
            position,
            [displacement + least, displacement + most + bytes],
            Limit::Size(size),
            doubt,
        );
        if space == Space::Shared {
            return (self.graph.integer(Add, Long, start, position), displacement);
        }
        self.exits.mark_stack_guard(guards);
        let within = self.graph.with_constant(And, Word, word, 3);
        self.require_word(within, 0, doubt);
        let offset = self.graph.with_constant(ShiftLeft, Long, position, (PRIVATE_PITCH / 4).ilog2().into());
        (self.graph.integer(Add, Long, start, offset), displacement * (PRIVATE_PITCH / 4))
    }

    fn groups(&mut self, addresses: &mut Addresses, pattern: &Pattern) -> Vec<Range<usize>> {
        _ = (0..MAX_TERMS).try_for_each(|_| self.take_base(addresses));
        pattern
            .groups
            .iter()
            .filter(|&group| group.clone().any(|chunk| self.is_occupied(chunk)))
            .cloned()
            .collect()
    }

    /// The bits above a narrow load's are left for the caller to replace.
    pub(super) fn load_by_pattern(
        &mut self,
        mut addresses: Addresses,
        width: Width,
        pattern: &Pattern,
    ) -> Data {
        let (space, bytes, lanes) = (addresses.space, width.bytes() as i32, self.graph.width);
        let mut data = vec![vec![self.every_lane(0); self.chunks]; width.words().into()];
        for group in self.groups(&mut addresses, pattern) {
            if pattern.is_uniform {
                let (at, displacement) = self.origin(&addresses, pattern, &group, bytes, None, false);
                for (word, chunks) in (0..).zip(&mut data) {
                    *chunks = self.each_chunk(|this, chunk| match (space, bytes) {
                        (Space::Private, _) => this.load(
                            space,
                            Transfer::Vector(4 * lanes as u8),
                            displacement + word * PRIVATE_PITCH + (4 * lanes * chunk) as i32,
                            &[at],
                        ),
                        (_, 4..) => this.load(space, Transfer::Broadcast, displacement + 4 * word, &[at]),
                        _ => {
                            let narrow = this.load(space, Transfer::Scalar(bytes as u8), displacement, &[at]);
                            this.graph.splat(narrow)
                        }
                    });
                }
                continue;
            }
            let offsets = |chunk: usize| &pattern.offsets[chunk * lanes..][..lanes];
            let plans: Vec<Plan> = group.clone().map(|chunk| self.plan(offsets(chunk), bytes)).collect();
            let spans = group.clone().zip(&plans).flat_map(|(chunk, plan)| match plan {
                Plan::Quads => offsets(chunk).iter().flatten().map(|&offset| (offset, 16)).collect(),
                Plan::Windows(windows, _) => windows.clone(),
            });
            let touched = spans
                .map(|(start, size)| [start, start + size])
                .reduce(|one, other| [one[0].min(other[0]), one[1].max(other[1])]);
            let origin = self.origin(&addresses, pattern, &group, bytes, touched, false);
            for (chunk, plan) in group.zip(plans) {
                let words = self.load_chunk(space, origin, offsets(chunk), bytes, plan);
                self.note_run(space, origin, offsets(chunk), &words[..data.len()]);
                data.iter_mut().zip(words).for_each(|(chunks, word)| chunks[chunk] = word);
            }
        }
        data
    }

    pub(super) fn store_by_pattern(
        &mut self,
        mut addresses: Addresses,
        width: Width,
        pattern: &Pattern,
        data: Data,
    ) {
        let (space, bytes, lanes) = (addresses.space, width.bytes() as i32, self.graph.width);
        // No guard may come after a store.
        let groups = self.groups(&mut addresses, pattern);
        let origins: Vec<Origin> =
            groups.iter().map(|group| self.origin(&addresses, pattern, group, bytes, None, true)).collect();
        self.note_store(space);
        for (group, origin @ (at, displacement)) in groups.into_iter().zip(origins) {
            for chunk in group.filter(|&chunk| self.is_occupied(chunk)).collect::<Vec<_>>() {
                let (words, exec): (Vec<Node>, _) =
                    (data.iter().map(|chunks| chunks[chunk]).collect(), self.exec(chunk));
                let offsets = &pattern.offsets[chunk * lanes..][..lanes];
                if space == Space::Private {
                    for (index, word) in (0..).zip(words) {
                        let (transfer, place) = (
                            Transfer::Vector(4 * lanes as u8),
                            displacement + index * PRIVATE_PITCH + (4 * lanes * chunk) as i32,
                        );
                        let old = self.load(space, transfer, place, &[at]);
                        let new = self.graph.select(exec, word, old);
                        self.store(space, transfer, place, &[at, new]);
                    }
                } else if self.store_run(space, origin, offsets, &words, pattern.caching).is_none()
                    && self.store_windows(space, origin, offsets, bytes, &words, pattern.caching).is_none()
                {
                    let least = offsets.iter().flatten().copied().min().unwrap_or(0);
                    let offsets =
                        self.graph.lanes(|lane| offsets[lane].map_or(0, |offset| offset - least) as u32);
                    self.store_each_lane(
                        space,
                        Transfer::EachLane(bytes as u8),
                        (at, displacement + least),
                        offsets,
                        exec,
                        &words,
                    );
                }
            }
        }
    }
}
