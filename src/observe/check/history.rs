//! The latest accesses of one queue to each byte.
//!
//! Only the latest of each kind matters: whatever races with an earlier one races with that too.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use lazyhip_cpu::check::{Place, Touch, Witnesses};

use super::work::Work;

pub const TOUCHES: [Touch; 4] = [Touch::Write, Touch::Atomic, Touch::Read, Touch::AtomicRead];

/// How many of a queue's latest launches can still name the thread that touched a byte. That takes far more memory.
const MAX_WITNESSED: usize = 16;

#[derive(Clone)]
pub struct Span {
    pub bytes: Range<u64>,
    pub work: Arc<Work>,
    /// The instruction, if the work is a kernel.
    pub place: Option<Arc<Place>>,
}

/// For each of [`TOUCHES`], disjoint spans in the order of their addresses.
pub type Footprint = [Vec<Span>; 4];

/// Layers of footprints, the oldest first. A layer is merged into the one below when it has grown to half its size, so
/// memory follows the bytes that have been touched and not the number of launches.
#[derive(Default)]
pub struct History {
    layers: [Vec<Vec<Span>>; 4],
    witnesses: VecDeque<Arc<Witnesses>>,
}

impl History {
    pub fn add(&mut self, work: &Work, footprint: Footprint) {
        self.witnesses.extend(work.witnesses());
        self.witnesses.drain(..self.witnesses.len().saturating_sub(MAX_WITNESSED));
        for (layers, mut spans) in
            self.layers.iter_mut().zip(footprint).filter(|(_, spans)| !spans.is_empty())
        {
            while let Some(older) = layers.pop_if(|older| older.len() <= 2 * spans.len()) {
                spans = overlay(spans, older);
            }
            layers.push(spans);
        }
    }

    /// Each span of this kind that overlaps one of `spans`, after that one.
    pub fn overlaps<'a>(&'a self, touch: Touch, spans: &'a [Span]) -> impl Iterator<Item = [&'a Span; 2]> {
        self.layers[touch as usize].iter().flat_map(move |layer| {
            let is_smaller = layer.len() < spans.len();
            let (few, many) = if is_smaller { (&layer[..], spans) } else { (spans, &layer[..]) };
            few.iter().flat_map(move |one| {
                let after = &many[many.partition_point(|other| other.bytes.end <= one.bytes.start)..];
                let others = after.iter().take_while(move |other| other.bytes.start < one.bytes.end);
                others.map(move |other| if is_smaller { [other, one] } else { [one, other] })
            })
        })
    }
}

/// All of `newer`, and the parts of `older` that it leaves uncovered.
fn overlay(newer: Vec<Span>, older: Vec<Span>) -> Vec<Span> {
    let mut merged = Vec::with_capacity(newer.len().max(older.len()));
    let (mut newer, mut covered_to) = (newer.into_iter().peekable(), 0);
    for old in older {
        let part = |bytes: Range<u64>| (!bytes.is_empty()).then(|| Span { bytes, ..old.clone() });
        while let Some(new) = newer.next_if(|new| new.bytes.start < old.bytes.end) {
            merged.extend(part(old.bytes.start.max(covered_to)..new.bytes.start));
            covered_to = new.bytes.end;
            merged.push(new);
        }
        merged.extend(part(old.bytes.start.max(covered_to)..old.bytes.end));
    }
    merged.extend(newer);
    merged
}

#[cfg(test)]
mod tests {
    use super::super::Task;
    use super::*;

    #[test]
    fn every_byte_keeps_its_latest_access_in_bounded_room() {
        const BYTES: u64 = 200;
        let (mut history, mut latest, mut state) = (History::default(), [0; BYTES as usize], 1_u64);
        let mut random = |below: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % below
        };
        for ticket in 1..500 {
            let work = Arc::new(Work::new(ticket, Task::Fill, None, None));
            let span = |bytes| Span { bytes, work: Arc::clone(&work), place: None };
            let mut ends: Vec<_> = (0..2 + 2 * random(4)).map(|_| random(BYTES)).collect();
            ends.sort_unstable();
            ends.dedup();
            let spans: Vec<_> = ends.as_chunks().0.iter().map(|&[start, end]| span(start..end)).collect();
            spans.iter().flat_map(|span| span.bytes.clone()).for_each(|byte| latest[byte as usize] = ticket);
            history.add(&work, [spans, Vec::new(), Vec::new(), Vec::new()]);

            for byte in 0..BYTES {
                let probe = [span(byte..byte + 1)];
                let found = history.overlaps(Touch::Write, &probe).map(|[_, old]| old.work.ticket).max();
                assert_eq!(found.unwrap_or(0), latest[byte as usize], "byte {byte} after {ticket}");
            }
            assert!(history.layers[0].iter().map(Vec::len).sum::<usize>() <= 2 * BYTES as usize);
        }
    }
}
