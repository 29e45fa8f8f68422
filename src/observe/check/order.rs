//! Races between streams, found with vector clocks.
//!
//! The runtime builds every rule of HIP out of queues, markers and waits, so following those covers the null stream,
//! events, graphs and any-order launches alike. The host has one clock for all its threads, since their own locks
//! cannot be seen from here.
//!
//! Work is compared, when it finishes, with what has finished on other queues. Of two racing pieces one must finish
//! second, so the order in which they ran does not matter.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use lazyhip_cpu::check::Touch::{self, Atomic, AtomicRead, Read, Write};

use super::history::{Footprint, History, Span};
use super::work::{Task, Work};
use crate::os::sync::Mutex;

/// Pairs of accesses that race unless something orders them.
const CONFLICTS: [[Touch; 2]; 7] = [
    [Write, Write],
    [Write, Read],
    [Read, Write],
    [Write, Atomic],
    [Atomic, Write],
    [Atomic, Read],
    [Read, Atomic],
];
/// Pairs by which a running kernel may have waited for another stream.
const SIGNALS: [[Touch; 2]; 5] =
    [[Atomic, Atomic], [Atomic, AtomicRead], [AtomicRead, Atomic], [AtomicRead, Write], [Write, AtomicRead]];

/// For each queue, the ticket of its latest work that is known to have finished.
pub type Clock = BTreeMap<u64, u64>;

/// A queue, as the checks know it.
pub struct Track {
    id: u64,
    pub name: Mutex<Arc<str>>,
}

struct Timeline {
    track: Weak<Track>,
    clock: Clock,
    history: History,
}

#[derive(Default)]
pub struct Order {
    timelines: BTreeMap<u64, Timeline>,
    host: Arc<Clock>,
    /// The host's clock when each piece of unfinished work was submitted, by ticket.
    pending: BTreeMap<u64, Arc<Clock>>,
}

/// Two accesses, in the order of their submission.
pub struct Race {
    pub address: u64,
    pub accesses: [(Touch, Span); 2],
}

fn at(clock: &Clock, id: u64) -> u64 {
    clock.get(&id).copied().unwrap_or(0)
}

fn join(clock: &mut Clock, other: &Clock) {
    for (&id, &ticket) in other {
        clock.entry(id).and_modify(|own| *own = ticket.max(*own)).or_insert(ticket);
    }
}

impl Order {
    pub fn add_track(&mut self, id: u64) -> Arc<Track> {
        let track = Arc::new(Track { id, name: Mutex::new("a stream of lazyhip's own".into()) });
        let timeline =
            Timeline { track: Arc::downgrade(&track), clock: Clock::new(), history: History::default() };
        self.timelines.insert(id, timeline);
        track
    }

    pub fn clock_of(&self, track: &Track) -> Clock {
        self.timelines[&track.id].clock.clone()
    }

    pub fn follow(&mut self, track: &Track, clock: &Clock) {
        let mut joined = self.clock_of(track);
        join(&mut joined, clock);
        joined.retain(|id, _| self.timelines.contains_key(id));
        self.timelines.entry(track.id).and_modify(|timeline| timeline.clock = joined);
    }

    pub fn host_follows(&mut self, clock: &Clock) {
        join(Arc::make_mut(&mut self.host), clock);
        self.forget_the_past();
    }

    pub fn host_follows_all(&mut self) {
        let ends = self.timelines.iter().map(|(&id, timeline)| (id, at(&timeline.clock, id)));
        self.host_follows(&ends.collect());
    }

    /// Drops the histories that all unfinished and future work follows, and with them the queues that are gone.
    fn forget_the_past(&mut self) {
        let floor = self.pending.values().next().unwrap_or(&self.host);
        self.timelines.retain(|&id, timeline| {
            let is_past = at(&timeline.clock, id) <= at(floor, id);
            if is_past {
                timeline.history = History::default();
            }
            !is_past || timeline.track.strong_count() > 0
        });
        Arc::make_mut(&mut self.host).retain(|id, _| self.timelines.contains_key(id));
    }

    /// The ticket is drawn under the same lock, so that the host's clock never goes back as tickets go up.
    pub fn submit(&mut self, ticket: u64) {
        self.pending.insert(ticket, Arc::clone(&self.host));
    }

    pub fn withdraw(&mut self, ticket: u64) {
        self.pending.remove(&ticket);
    }

    /// Gives one race for each pair of places and of pieces of work.
    pub fn finish(&mut self, track: &Track, work: &Work, footprint: Footprint) -> Vec<Race> {
        let (host, mut clock) = (&self.pending[&work.ticket], self.clock_of(track));
        join(&mut clock, &Clock::from([(track.id, work.ticket)]));
        let (mut races, mut partners) = (BTreeMap::new(), Vec::new());
        for (&id, other) in &self.timelines {
            let known = at(host, id).max(at(&clock, id));
            if at(&other.clock, id) <= known {
                continue;
            }
            let unordered = |[own, theirs]: [Touch; 2]| {
                let pairs = other.history.overlaps(theirs, &footprint[own as usize]);
                pairs
                    .filter(move |[_, span]| span.work.ticket > known)
                    .map(move |[a, b]| [(own, a), (theirs, b)])
            };
            let is_partner = SIGNALS.into_iter().flat_map(unordered).next().is_some();
            partners.extend(is_partner.then_some(id));
            for mut pair in CONFLICTS.into_iter().flat_map(unordered) {
                pair.sort_by_key(|(_, span)| span.work.ticket);
                if (is_partner && !is_reset_of_counter(&pair)) || pair[0].1.work.may_have_told_host() {
                    continue;
                }
                let places = pair.map(|(_, span)| (span.work.ticket, span.place.as_ref().map(Arc::as_ptr)));
                races.entry(places).or_insert_with(|| Race {
                    address: pair[0].1.bytes.start.max(pair[1].1.bytes.start),
                    accesses: pair.map(|(touch, span)| (touch, span.clone())),
                });
            }
        }
        // Which of two partners waited for the other is not known, so each is taken to follow the other.
        for id in partners {
            self.timelines.entry(id).and_modify(|partner| {
                join(&mut partner.clock, &clock);
                join(&mut clock, &partner.clock);
            });
        }
        if work.may_have_told_host() {
            join(Arc::make_mut(&mut self.host), &clock);
        }
        self.timelines.entry(track.id).and_modify(|timeline| {
            timeline.clock = clock;
            timeline.history.add(footprint);
        });
        races.into_values().collect()
    }
}

/// Kernels that add to one counter look like partners, but that does not order them with the fill that clears it.
fn is_reset_of_counter(pair: &[(Touch, &Span); 2]) -> bool {
    pair.iter().any(|(touch, _)| *touch == Atomic)
        && pair.iter().any(|(touch, span)| *touch == Write && !matches!(span.work.task, Task::Kernel(_)))
}
