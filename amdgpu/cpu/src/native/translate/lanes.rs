//! Moves values between lanes.

use super::{Chunks, Translator};
use crate::native::instruction::Integer::And;
use crate::native::instruction::{Instruction, Kind, Node, Relation, Type, Unary};
use crate::native::x86::opcodes;
use lazyhip_isa::ops::{EXEC, Lanes, Op, Register};

/// A vector and one of its lanes. There is none for a lane whose value does not matter.
pub type Pick = Option<(Node, usize)>;

/// The vectors, each once.
fn sources_of<'a>(picks: impl IntoIterator<Item = &'a Pick>) -> Vec<Node> {
    let mut sources = Vec::new();
    for &(vector, _) in picks.into_iter().flatten() {
        sources.extend((!sources.contains(&vector)).then_some(vector));
    }
    sources
}

impl Translator<'_> {
    pub(super) fn lane_numbers(&mut self, chunk: usize) -> Node {
        let first = chunk * self.graph.width;
        self.graph.lanes(|lane| (first + lane) as u32)
    }

    pub(super) fn first_active_lane(&mut self) -> Node {
        let exec = self.lane_mask(EXEC.into());
        self.graph.unary(Unary::TrailingZeros, Type::Long, exec)
    }

    pub(super) fn across_lanes(&mut self, op: Op) {
        match op {
            Op::LaneIndex { dst } => {
                for chunk in 0..self.chunks {
                    let numbers = self.lane_numbers(chunk);
                    self.write(dst, chunk, numbers);
                }
            }
            Op::ReadLane { dst, source, lane } => {
                let lane = lane.map(|lane| self.scalar(lane)).unwrap_or_else(|| self.first_active_lane());
                let vectors = self.each_chunk(|this, chunk| this.all_lanes(source, chunk));
                let word = self.read_lane(&vectors, lane);
                self.set(dst, 0, word);
            }
            Op::WriteLane { dst, source, lane } => {
                for chunk in 0..self.chunks {
                    let [source, lane, old] =
                        [source, lane, dst.into()].map(|value| self.all_lanes(value, chunk));
                    let (lane, numbers) =
                        (self.int_by(And, lane, self.wave_size.lanes() as u32 - 1), self.lane_numbers(chunk));
                    let is_chosen = self.graph.compare(Relation::Equal, numbers, lane);
                    let new = self.graph.select(is_chosen, source, old);
                    self.set(dst, chunk, new);
                }
            }
            Op::Shuffle { dst, source, from, read_inactive, found } => {
                self.shuffle(dst, source, from, read_inactive, found)
            }
            _ => unreachable!("{op:?} is not across lanes"),
        }
    }

    fn shuffle(
        &mut self,
        dst: Register,
        source: Register,
        from: Lanes,
        read_inactive: bool,
        found: Option<Register>,
    ) {
        let (zero, all) = (self.every_lane(0), self.graph.constant(Type::Mask, u64::MAX));
        let readable = self.each_chunk(|this, chunk| if read_inactive { all } else { this.exec(chunk) });
        let values = self.each_chunk(|this, chunk| {
            let lanes = if read_inactive {
                this.all_lanes(source.into(), chunk)
            } else {
                this.vector(source.into(), chunk)
            };
            this.graph.select(readable[chunk], lanes, zero)
        });
        let presences = self.each_chunk(|this, chunk| this.graph.ones_in(readable[chunk]));
        let (width, mut flags) = (self.graph.width, Vec::new());
        let results: Chunks = self.each_chunk(|this, chunk| {
            let [value, presence] = [&values, &presences].map(|vectors| match from {
                Lanes::Index(lanes) => {
                    let lanes = this.vector(lanes, chunk);
                    this.permute(vectors, lanes)
                }
                Lanes::Fixed(pattern) => {
                    let pick =
                        |lane: usize| match pattern.source((chunk * width + lane) as u8).map(usize::from) {
                            Some(lane) => Some((vectors[lane / width % vectors.len()], lane % width)),
                            None => Some((zero, 0)),
                        };
                    this.assemble(&(0..width).map(pick).collect::<Vec<_>>())
                }
            });
            flags.push(this.compare_with(Relation::Less, presence, 0));
            value
        });
        results.into_iter().enumerate().for_each(|(chunk, value)| self.write(dst, chunk, value));
        found.into_iter().for_each(|found| self.write_flags(found, &flags));
    }

    /// One lane of a wave's chunks. Its number counts modulo the wave size.
    pub(super) fn read_lane(&mut self, vectors: &[Node], lane: Node) -> Node {
        let Some(lane) = self.graph.uniform_constant(lane) else {
            let everywhere = self.broadcast(vectors, lane);
            return self.first_lane(everywhere);
        };
        let (mut vector, lane) =
            (vectors[lane as usize / self.graph.width % vectors.len()], lane as usize % self.graph.width);
        // Compilers spill scalars to lanes.
        while let Instruction { kind: Kind::Select, arguments: [mask, if_set, if_clear, _] } =
            self.graph[vector]
            && let Some(bits) = self.graph.uniform_constant(mask)
        {
            vector = if bits >> lane & 1 == 1 { if_set } else { if_clear };
        }
        let picks = vec![Some((vector, lane)); if lane == 0 { 1 } else { self.graph.width }];
        let moved = self.assemble(&picks);
        self.first_lane(moved)
    }

    /// Likewise, in every lane of a vector.
    pub(super) fn broadcast(&mut self, vectors: &[Node], lane: Node) -> Node {
        let lanes = self.graph.splat(lane);
        self.permute(vectors, lanes)
    }

    /// For each lane, that of `vectors` whose number it has, modulo the count of their lanes.
    fn permute(&mut self, vectors: &[Node], numbers: Node) -> Node {
        let width = self.graph.width;
        if let Some(numbers) = self.graph.constant_lanes(numbers) {
            let pick = |&number: &u32| {
                Some((vectors[number as usize / width % vectors.len()], number as usize % width))
            };
            return self.assemble(&numbers[..width].iter().map(pick).collect::<Vec<_>>());
        }
        match *vectors {
            [only] if self.is_level(only) => only,
            [only] => self.graph.simd(opcodes::PERMUTE, &[numbers, only]),
            [low, high] if self.graph.has_avx512() && low != high => {
                self.graph.simd(opcodes::PERMUTE_TWO, &[numbers, low, high])
            }
            _ => {
                let (lower, upper) = vectors.split_at(vectors.len() / 2);
                let bit = self.int_by(And, numbers, (lower.len() * width) as u32);
                let is_lower = self.compare_with(Relation::Equal, bit, 0);
                let [lower, upper] = [lower, upper].map(|half| self.permute(half, numbers));
                self.graph.select(is_lower, lower, upper)
            }
        }
    }

    /// Whether all of a vector's lanes are known to be equal.
    pub(super) fn is_level(&mut self, vector: Node) -> bool {
        use crate::native::instruction::Transfer::Broadcast;
        matches!(self.graph[vector].kind, Kind::Load { transfer: Broadcast, .. })
            || self.graph.uniform(vector).is_some()
    }

    /// As [`Self::assemble`], for several vectors. What they take from the same two sources is first packed together,
    /// which turns the 12 shuffles of four words for each lane into 8.
    pub(super) fn assemble_all(&mut self, mut wanted: Vec<Vec<Pick>>) -> Chunks {
        let sources = sources_of(wanted.iter().flatten());
        for pair in sources.chunks_exact(2).filter(|_| sources.len() > 2) {
            let is_own = |pick: &Pick| pick.is_some_and(|pick| pair.contains(&pick.0));
            let needs_both =
                |picks: &&mut Vec<Pick>| sources_of(picks.iter().filter(|pick| is_own(pick))).len() == 2;
            let mut sharers: Vec<_> = wanted.iter_mut().filter(needs_both).collect();
            while self.graph.has_avx512() && sharers.len() > 1 {
                let (mut packed, mut count) = (Vec::new(), 0);
                for picks in &sharers {
                    let own: Vec<Pick> = picks.iter().copied().filter(is_own).collect();
                    if packed.len() + own.len() > self.graph.width {
                        break;
                    }
                    packed.extend(own);
                    count += 1;
                }
                let vector = self.assemble(&packed);
                for picks in sharers.drain(..count).filter(|_| count > 1) {
                    let own = picks.iter_mut().filter(|pick| is_own(pick));
                    own.for_each(|pick| {
                        *pick = packed.iter().position(|it| it == pick).map(|lane| (vector, lane))
                    });
                }
            }
        }
        wanted.iter().map(|picks| self.assemble(picks)).collect()
    }

    /// A vector whose first lanes are these.
    pub(super) fn assemble(&mut self, picks: &[Pick]) -> Node {
        let (width, sources) = (self.graph.width, sources_of(picks));
        let pick = |lane: usize| picks.get(lane).copied().flatten();
        let from = |vector: Node, lane: usize| pick(lane).filter(|pick| pick.0 == vector).map(|pick| pick.1);
        let Some((&first, later)) = sources.split_first() else { return self.every_lane(0) };
        if let Some(constants) =
            sources.iter().map(|&vector| self.graph.constant_lanes(vector)).collect::<Option<Vec<_>>>()
        {
            let of = |lane| {
                sources.iter().zip(&constants).find_map(|(&vector, lanes)| Some(lanes[from(vector, lane)?]))
            };
            return self.graph.lanes(|lane| of(lane).unwrap_or(0));
        }
        if self.graph.has_avx512() && !later.is_empty() {
            return later.iter().fold(first, |so_far, &vector| {
                let kept = |lane| from(so_far, lane).unwrap_or(lane);
                let numbers =
                    self.graph.lanes(|lane| from(vector, lane).map_or(kept(lane), |at| width + at) as u32);
                self.graph.simd(opcodes::PERMUTE_TWO, &[numbers, so_far, vector])
            });
        }
        let placed = |this: &mut Self, vector: Node| {
            if this.is_level(vector) || (0..width).all(|lane| from(vector, lane).is_none_or(|at| at == lane))
            {
                return vector;
            } else if (0..width).all(|lane| from(vector, lane).is_none_or(|at| at == 0)) {
                return this.graph.simd(opcodes::BROADCAST, &[vector]);
            }
            let numbers = this.graph.lanes(|lane| from(vector, lane).unwrap_or(0) as u32);
            this.graph.simd(opcodes::PERMUTE, &[numbers, vector])
        };
        let start = placed(self, first);
        later.iter().fold(start, |so_far, &vector| {
            let lanes = (0..width).map(|lane| u64::from(from(vector, lane).is_some()) << lane).sum();
            let (mask, moved) = (self.graph.constant(Type::Mask, lanes), placed(self, vector));
            self.graph.select(mask, moved, so_far)
        })
    }
}
