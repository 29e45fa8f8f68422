//! Accesses to allocations that are too large for the cache.
//!
//! A wave reads short runs with gaps between them, which the processor's own prefetchers miss. So an instruction is taken
//! to move on as it last did in the same position of the wave group, to the next round of its loop or to the next block,
//! and that address is prefetched. A large launch's results bypass the cache, which saves reading what they replace.

use super::Translator;
use super::pattern::Origin;
use crate::address_space::Region;
use crate::native::frame::{PREDICTIONS, field};
use crate::native::instruction::Integer::{Add, And, Or, ShiftLeft, Sub};
use crate::native::instruction::Type::Long;
use crate::native::instruction::{Instruction, Kind, Node, Space, Transfer};
use crate::native::record::{Recording, Sample};
use crate::native::run::MIN_BYPASSED_BYTES;
use crate::wave_group::SUBWAVES;
use lazyhip_isa::ops::Op;

/// About what a core's own caches hold.
const CACHED_BYTES: u64 = 1 << 20;
const LINE_BYTES: i32 = 64;
/// About how much has to be on its way from memory to hide its latency.
const BYTES_AHEAD: u32 = 8192;
/// The most moves that it looks ahead is two to this power.
const MAX_DISTANCE_BITS: u32 = 2;

#[derive(Default)]
pub struct Prefetcher {
    distance_bits: u32,
    /// Addresses, with their predictions.
    predictions: Vec<(Node, Node)>,
    /// Predictions, with the offset of a line that has been asked for.
    lines: Vec<(Node, i32)>,
    /// The start of each allocation that the recording has read.
    read: Vec<u64>,
}

/// How an access treats the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caching {
    Plain,
    Prefetched,
    Bypassed,
}

fn is_large(sample: &Sample) -> bool {
    sample.region.end - sample.region.start > CACHED_BYTES
}

impl Prefetcher {
    pub fn new(recording: &Recording) -> Self {
        let accesses = recording.visits.iter().flat_map(|visit| {
            visit.block.native.ops.iter().filter(|planned| planned.op.address().is_some()).zip(&visit.samples)
        });
        let streamed = accesses.clone().filter(|(_, sample)| is_large(sample)).map(|(planned, sample)| {
            match planned.op {
                Op::Load { width, .. } | Op::Store { width, .. } => width.bytes() * sample.exec.count_ones(),
                _ => 0,
            }
        });
        let bytes_per_move =
            streamed.sum::<u32>().max(1) * if recording.loops { 1 } else { SUBWAVES as u32 / 2 };
        let distance_bits = (BYTES_AHEAD / bytes_per_move).max(1).ilog2().min(MAX_DISTANCE_BITS);
        let loads = accesses.filter(|(planned, _)| matches!(planned.op, Op::Load { .. }));
        Self {
            distance_bits,
            read: loads.map(|(_, sample)| sample.region.start).collect(),
            ..Self::default()
        }
    }
}

impl Translator<'_> {
    /// `fills_run` says that it is a store, and that the wave leaves no gaps.
    pub(super) fn caching(&self, sample: &Sample, fills_run: bool) -> Caching {
        let Region { start, end } = sample.region;
        if fills_run
            && end - start >= MIN_BYPASSED_BYTES
            && !self.setting.program.synchronises()
            && !self.prefetcher.read.contains(&start)
        {
            Caching::Bypassed
        } else if is_large(sample) {
            Caching::Prefetched
        } else {
            Caching::Plain
        }
    }

    /// Stores a whole vector.
    pub(super) fn store_vector(
        &mut self,
        space: Space,
        (at, displacement): Origin,
        vector: Node,
        caching: Caching,
    ) {
        let size = 4 * self.graph.width as i32;
        if caching != Caching::Bypassed {
            return self.store(space, Transfer::Vector(size as u8), displacement, &[at, vector]);
        }
        let place = self.graph.with_constant(Add, Long, at, displacement.rem_euclid(size) as u64);
        let misalignment = self.graph.with_constant(And, Long, place, size as u64 - 1);
        let is_small = self.graph.pure(Kind::Field(field!(is_launch_small)), &[]);
        let is_cached = self.graph.integer(Or, Long, misalignment, is_small);
        self.store(space, Transfer::NonTemporal, displacement, &[at, vector, is_cached]);
    }

    /// For an access at these offsets from an address.
    pub(super) fn prefetch(&mut self, address: Node, offsets: impl Iterator<Item = i32>) {
        let known = self.prefetcher.predictions.iter().find(|it| it.0 == address).map(|it| it.1);
        let prediction = known.unwrap_or_else(|| self.predict(address));
        for line in offsets.map(|offset| offset & -LINE_BYTES) {
            if !self.prefetcher.lines.contains(&(prediction, line)) {
                self.prefetcher.lines.push((prediction, line));
                self.graph.append(Instruction::new(Kind::Prefetch(line), &[prediction]));
            }
        }
    }

    fn predict(&mut self, address: Node) -> Node {
        let (history, place) =
            (self.graph.pure(Kind::Field(field!(history)), &[]), 8 * (*self.sites % PREDICTIONS) as i32);
        let last = self.load(Space::Frame, Transfer::Scalar(8), place, &[history]);
        self.store(Space::Frame, Transfer::Scalar(8), place, &[history, address]);
        let step = self.graph.integer(Sub, Long, address, last);
        let ahead = self.graph.with_constant(ShiftLeft, Long, step, self.prefetcher.distance_bits.into());
        let prediction = self.graph.integer(Add, Long, address, ahead);
        self.prefetcher.predictions.push((address, prediction));
        prediction
    }
}
