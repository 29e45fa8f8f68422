//! Races between streams, found with vector clocks.
//!
//! The runtime builds every rule of HIP out of queues, markers and waits, so following those covers the null stream,
//! events, graphs and any-order launches alike. The host has one clock for all its threads, since their own locks
//! cannot be seen from here.
//!
//! Work is compared, when it finishes, with what has finished on other queues. Of two racing pieces one must finish
//! second, so the order in which they ran does not matter.
//!
//! A kernel can also order work while it runs, through a flag in memory, and what it has touched is known only at its
//! end. So a race is held back until the work that was running when it was found has finished.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use lazyhip_cpu::check::Place;
use lazyhip_cpu::check::Touch::{self, Atomic, AtomicRead, Read, Write};

use super::history::{Footprint, History, Span};
use super::work::{Task, Work};
use crate::device::Condition;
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

/// Beyond this many, races are not held back.
const MAX_SUSPECTS: usize = 1024;

/// For each queue, the ticket of its latest work that is known to have finished.
pub type Clock = BTreeMap<u64, u64>;

/// A queue, as the checks know it.
pub struct Track {
    pub(super) id: u64,
    pub name: Mutex<Arc<str>>,
}

struct Timeline {
    track: Weak<Track>,
    device: usize,
    clock: Clock,
    history: History,
}

#[derive(Default)]
pub struct Order {
    timelines: BTreeMap<u64, Timeline>,
    host: Arc<Clock>,
    /// The work that has not finished, by ticket.
    pending: BTreeMap<u64, Pending>,
    suspects: Vec<Suspect>,
    /// By address, the values that streams have written.
    signals: BTreeMap<u64, Signal>,
}

#[derive(Default)]
struct Signal {
    /// All that came before the writes.
    clock: Clock,
    /// That of the latest, unless it was an addition.
    value: Option<u64>,
}

struct Pending {
    queue: u64,
    /// What the host had waited for when it was submitted.
    host: Arc<Clock>,
}

/// A race that a flag may yet explain.
struct Suspect {
    race: Race,
    /// The tickets of the work that could have set or seen that flag.
    awaited: Vec<u64>,
}

/// Two accesses, in the order of their submission.
pub struct Race {
    pub address: u64,
    pub accesses: [Access; 2],
}

pub struct Access {
    pub touch: Touch,
    pub work: Arc<Work>,
    pub place: Option<Arc<Place>>,
    /// The block and the thread.
    pub thread: Option<[[u32; 3]; 2]>,
}

impl Race {
    fn between(pair: [(Touch, &Span); 2]) -> Self {
        let address = pair[0].1.bytes.start.max(pair[1].1.bytes.start);
        let accesses = pair.map(|(touch, Span { work, place, .. })| {
            let thread = work.witnesses().and_then(|witnesses| witnesses.at(address)).map(Into::into);
            Access { touch, work: Arc::clone(work), place: place.clone(), thread }
        });
        Self { address, accesses }
    }

    fn is_between(&self, queues: [u64; 2]) -> bool {
        self.accesses.iter().all(|access| queues.contains(&access.work.queue))
    }

    /// Kernels that add to one counter look like partners, but that does not order them with the fill that clears it.
    fn is_reset_of_counter(&self) -> bool {
        self.accesses.iter().any(|access| access.touch == Atomic)
            && self.accesses.iter().any(|it| it.touch == Write && !matches!(it.work.task, Task::Kernel(_)))
    }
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
    pub fn add_track(&mut self, id: u64, device: usize) -> Arc<Track> {
        let track = Arc::new(Track { id, name: Mutex::new("a stream of lazyhip's own".into()) });
        let timeline = Timeline {
            track: Arc::downgrade(&track),
            device,
            clock: Clock::new(),
            history: History::default(),
        };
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

    pub fn clock_of_all(&self) -> Clock {
        self.timelines.iter().map(|(&id, timeline)| (id, at(&timeline.clock, id))).collect()
    }

    /// What all of a device's queues have done, and the other devices' work that they have waited for.
    pub fn clock_of_device(&self, device: usize) -> Clock {
        let is_own = |timeline: &Timeline| timeline.device == device;
        let own = self.timelines.iter().filter(|(_, timeline)| is_own(timeline));
        let mut clock = own.clone().map(|(&id, timeline)| (id, at(&timeline.clock, id))).collect();
        if !self.timelines.values().all(is_own) {
            own.for_each(|(_, timeline)| join(&mut clock, &timeline.clock));
        }
        clock
    }

    /// Drops the histories that all unfinished and future work follows, and with them the queues that are gone.
    fn forget_the_past(&mut self) {
        let floor = self.pending.values().next().map_or(&self.host, |oldest| &oldest.host);
        self.timelines.retain(|&id, timeline| {
            let is_past = at(&timeline.clock, id) <= at(floor, id);
            if is_past {
                timeline.history = History::default();
            }
            !is_past || timeline.track.strong_count() > 0
        });
        self.signals.retain(|_, signal| {
            signal
                .clock
                .iter()
                .any(|(&id, &ticket)| ticket > at(floor, id) && self.timelines.contains_key(&id))
        });
        Arc::make_mut(&mut self.host).retain(|id, _| self.timelines.contains_key(id));
    }

    /// The ticket is drawn under the same lock, so that the host's clock never goes back as tickets go up.
    pub fn submit(&mut self, work: &Work) {
        self.pending.insert(work.ticket, Pending { queue: work.queue, host: Arc::clone(&self.host) });
    }

    /// Ends a piece of work, and gives the races that are now certain.
    pub fn withdraw(&mut self, work: &Work) -> Vec<Race> {
        self.pending.remove(&work.ticket);
        let is_full = self.suspects.len() > MAX_SUSPECTS;
        let is_certain = |suspect: &mut Suspect| {
            is_full || !suspect.awaited.iter().any(|ticket| self.pending.contains_key(ticket))
        };
        self.suspects.extract_if(.., is_certain).map(|suspect| suspect.race).collect()
    }

    /// A stream writes a value, which the host too may be polling if the memory is coherent.
    pub fn release(&mut self, work: &Work, address: u64, value: Option<u64>, is_coherent: bool) {
        let mut clock = self.timelines[&work.queue].clock.clone();
        join(&mut clock, &self.pending[&work.ticket].host);
        if is_coherent {
            join(Arc::make_mut(&mut self.host), &clock);
        }
        let signal = self.signals.entry(address).or_default();
        join(&mut signal.clock, &clock);
        signal.value = value;
    }

    /// A stream's wait for a value has ended. If no stream's write explains that, the host may have written it, after
    /// any of its waits so far. A kernel, copy or fill that has written it is found as a partner.
    pub fn acquire(&mut self, work: &Work, address: u64, condition: Condition) {
        let (signal, timeline) = (self.signals.get(&address), self.timelines.get_mut(&work.queue));
        let clock = &mut timeline.expect("unfinished work keeps its queue").clock;
        signal.inspect(|signal| join(clock, &signal.clock));
        if !signal.and_then(|signal| signal.value).is_some_and(|value| condition.holds_for(value)) {
            join(clock, &self.host);
        }
    }

    /// For the end of the process.
    pub fn take_suspects(&mut self) -> Vec<Race> {
        self.suspects.drain(..).map(|suspect| suspect.race).collect()
    }

    /// Compares what a piece of work has touched with the other queues' histories, and adds it to its own.
    pub fn finish(&mut self, work: &Work, footprint: Footprint) {
        let mut clock = self.timelines[&work.queue].clock.clone();
        join(&mut clock, &Clock::from([(work.queue, work.ticket)]));
        let (races, partners) = self.compare(&clock, &self.pending[&work.ticket].host, &footprint);
        if !races.is_empty() {
            let mut heads = BTreeMap::new();
            self.pending.iter().for_each(|(&ticket, it)| _ = heads.entry(it.queue).or_insert(ticket));
            let suspect = |race| Suspect { race, awaited: heads.values().copied().collect() };
            self.suspects.extend(races.into_iter().map(suspect));
        }
        // Which of two partners waited for the other is not known, so each is taken to follow the other.
        for id in partners {
            self.suspects.retain(|Suspect { race, .. }| {
                !race.is_between([id, work.queue]) || race.is_reset_of_counter()
            });
            self.timelines.entry(id).and_modify(|partner| {
                join(&mut partner.clock, &clock);
                join(&mut clock, &partner.clock);
            });
        }
        if work.may_have_told_host() {
            self.tell_host(work.ticket, &clock);
        }
        self.timelines.entry(work.queue).and_modify(|timeline| {
            timeline.clock = clock;
            timeline.history.add(work, footprint);
        });
    }

    /// Gives one race for each other piece of work, since one wait mends them all, and the queues that share a flag with this one.
    fn compare(&self, clock: &Clock, host: &Clock, footprint: &Footprint) -> (Vec<Race>, Vec<u64>) {
        let (mut races, mut partners) = (BTreeMap::new(), Vec::new());
        for (&id, other) in &self.timelines {
            let known = at(host, id).max(at(clock, id));
            if at(&other.clock, id) <= known {
                continue;
            }
            let unordered = |[own, theirs]: [Touch; 2]| {
                let pairs = other.history.overlaps(theirs, &footprint[own as usize]);
                pairs
                    .filter(move |[_, span]| span.work.ticket > known)
                    .map(move |[a, b]| [(own, a), (theirs, b)])
            };
            // Between two streams' own writes and waits, the direction is known.
            let is_undirected =
                |pair: &[(_, &Span); 2]| !pair.iter().all(|(_, it)| matches!(it.work.task, Task::Value));
            partners.extend(SIGNALS.into_iter().flat_map(unordered).find(is_undirected).map(|_| id));
            for mut pair in CONFLICTS.into_iter().flat_map(unordered) {
                pair.sort_by_key(|(_, span)| span.work.ticket);
                races.entry(pair.map(|(_, span)| span.work.ticket)).or_insert_with(|| Race::between(pair));
            }
        }
        (races.into_values().collect(), partners)
    }

    /// Takes all that was submitted after `ticket` to follow `clock`.
    fn tell_host(&mut self, ticket: u64, clock: &Clock) {
        let later = self.pending.range_mut(ticket..).map(|(_, pending)| &mut pending.host);
        later.chain([&mut self.host]).for_each(|host| join(Arc::make_mut(host), clock));
        self.suspects.retain(|Suspect { race: Race { accesses: [earlier, later], .. }, .. }| {
            later.work.ticket <= ticket || earlier.work.ticket > at(clock, earlier.work.queue)
        });
    }
}
