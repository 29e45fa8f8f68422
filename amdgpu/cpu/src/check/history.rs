//! The accesses to a page that a later one could race with.
//!
//! A page is cut into *lines*, each with a list of entries. An entry is what some adjacent lanes of one instruction
//! did to the line, with a bit for each byte. So a wave's coalesced access is one entry, and yet exact to the byte.

use std::ops::Range;

use super::calls::Site;
use super::clock::{Gap, Observer, Stamp};
use super::kind::Kind;
use super::page::line_of;
use super::page_table::PAGE_BYTES;
use super::settled::Settled;

pub const LINE_BYTES: u64 = 128;
pub const LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;

/// The bits of some bytes that lie in one line.
#[inline(always)]
pub fn bits(bytes: &Range<u64>) -> u128 {
    u128::MAX >> (LINE_BYTES - (bytes.end - bytes.start)) << (bytes.start % LINE_BYTES)
}

/// Who else had an unordered access of the same kind to an entry's bytes. Two waves and two blocks are enough to
/// remember, since whoever writes next differs from one of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    None,
    Wave,
    Block,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub bytes: u128,
    /// Of the first lane.
    pub stamp: Stamp,
    pub site: Site,
    pub kind: Kind,
    /// Where in the line the first lane's access starts, how long each lane's is, and how far on the next one's is.
    pub start: i8,
    pub size: u8,
    pub stride: u8,
    /// Whether its wave had acquired anything, which a store may pass on.
    pub had_acquired: bool,
    pub company: Company,
    pub next: Link,
}

impl Entry {
    /// The first lane that touched this byte of the line.
    #[inline]
    pub fn lane_at(&self, byte: u32) -> u8 {
        self.stamp.lane + (self.reach(byte).max(0) as u32 / u32::from(self.stride)) as u8
    }

    /// How far a byte is into the part that lanes touch one after the other. Before that, the first lane's overlaps.
    #[inline]
    pub fn reach(&self, byte: u32) -> i32 {
        byte as i32 - i32::from(self.start) - i32::from(self.size - self.stride)
    }
}

/// One more than an entry's position, or zero at the end of a list.
#[derive(Clone, Copy, Default)]
pub struct Link(u16);

impl Link {
    fn position(self) -> Option<usize> {
        usize::from(self.0).checked_sub(1)
    }
}

/// What an access has met in its line.
#[derive(Default)]
pub struct Encounters {
    /// The earlier accesses that it races with, each cut down to the bytes in question, and with the access itself.
    pub races: Vec<(u64, Entry, Entry)>,
    /// The stores whose values an atomic access may have seen.
    pub sources: Vec<Entry>,
}

#[derive(Default)]
pub struct Lines {
    /// The bytes that some entry has, or has had.
    touched: [u128; LINES],
    heads: [Link; LINES],
    entries: Vec<Entry>,
    free: Link,
}

/// An access to one line.
pub struct Visit<'a> {
    /// That of the line.
    pub address: u64,
    pub entry: Entry,
    pub observer: &'a Observer<'a>,
    /// The most company that there can be.
    pub enough: Company,
}

impl Lines {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Unless an entry is of `epoch`.
    pub fn clear(&mut self, epoch: Option<u32>) {
        if epoch.is_none_or(|epoch| self.entries.iter().all(|entry| entry.stamp.epoch != epoch)) {
            (self.touched, self.heads, self.free) = Default::default();
            self.entries.clear();
        }
    }

    pub fn of_line(&self, line: usize) -> impl Iterator<Item = &Entry> {
        let follow = |link: Link| link.position().map(|at| &self.entries[at]);
        std::iter::successors(follow(self.heads[line]), move |entry| follow(entry.next))
    }

    /// Compares an access with those before it, and remembers it. For a store, `unchanged` gives the bytes of the
    /// lanes that write what is there already.
    #[inline(always)]
    pub fn record(
        &mut self,
        settled: &Settled,
        visit: &Visit,
        unchanged: impl Fn() -> u128,
        met: &mut Encounters,
    ) {
        let line = line_of(visit.address);
        if self.touched[line] & visit.entry.bytes == 0 {
            self.push(line, visit.entry);
        } else if visit.entry.kind.is_store() {
            self.record_store(line, visit, unchanged, met);
            settled.change(visit.entry.kind, line, visit.entry.bytes, 0);
        } else {
            let full = self.record_other(line, visit, met);
            settled.change(visit.entry.kind, line, visit.entry.bytes, full);
        }
    }

    /// A store takes the place of all that came before it.
    fn record_store(
        &mut self,
        line: usize,
        visit: &Visit,
        unchanged: impl Fn() -> u128,
        met: &mut Encounters,
    ) {
        let new = visit.entry;
        let rivals = self.of_line(line).filter(|old| old.kind.is_store() && old.bytes & new.bytes != 0);
        let contested = rivals
            .filter(|old| old.kind == Kind::AgreedWrite || races(old, visit))
            .fold(0, |all, old| all | old.bytes & new.bytes);
        let agreed = if contested == 0 { 0 } else { contested & unchanged() };
        self.scan(line, new.bytes, |old, common| {
            if common & !agreed != 0 && races(old, visit) {
                met.races.push((visit.address, Entry { bytes: common & !agreed, ..*old }, new));
            }
            common
        });
        self.push(line, Entry { bytes: new.bytes & !agreed, ..new });
        self.push(line, Entry { bytes: agreed, kind: Kind::AgreedWrite, ..new });
    }

    /// Any other access takes the place of those of its kind that it follows. Gives the bytes that are now settled.
    fn record_other(&mut self, line: usize, visit: &Visit, met: &mut Encounters) -> u128 {
        let new = visit.entry;
        let [mut known, mut replaced, mut mixed, mut of_block, mut of_others] = [0; 5];
        let [mut two_waves, mut two_blocks] = [0; 2];
        self.scan(line, new.bytes, |old, common| {
            if old.kind != new.kind {
                mixed |= common;
                if races(old, visit) {
                    met.races.push((visit.address, Entry { bytes: common, ..*old }, new));
                } else if new.kind.acquires() && old.kind.is_store() {
                    met.sources.push(*old);
                }
            } else if (Stamp { lane: new.stamp.lane, ..old.stamp }) == new.stamp {
                known |= common;
            } else if visit.observer.follows(&old.stamp, Gap::None) {
                replaced |= common;
                return common;
            } else {
                let is_of_block = old.stamp.block == new.stamp.block;
                *if is_of_block { &mut of_block } else { &mut of_others } |= common;
                match old.company {
                    Company::Block => two_blocks |= common,
                    Company::Wave if is_of_block => two_waves |= common,
                    _ => {}
                }
            }
            0
        });
        let wanted = new.bytes & !known & (replaced | !(two_blocks | two_waves & !of_others));
        let with_wave = wanted & of_block & !of_others;
        self.push(line, Entry { bytes: wanted & !of_block & !of_others, ..new });
        self.push(line, Entry { bytes: with_wave, company: Company::Wave, ..new });
        self.push(line, Entry { bytes: wanted & of_others, company: Company::Block, ..new });
        let full = if visit.enough == Company::Wave {
            two_waves | with_wave
        } else {
            two_blocks | wanted & of_others
        };
        full & !mixed
    }

    /// Shows `look` each entry that has some of `bytes`, with those bytes. It gives the ones to take from the entry.
    #[inline]
    fn scan(&mut self, line: usize, bytes: u128, mut look: impl FnMut(&Entry, u128) -> u128) {
        let (mut previous, mut link) = (None::<usize>, self.heads[line]);
        while let Some(at) = link.position() {
            let entry = &mut self.entries[at];
            let next = entry.next;
            if entry.bytes & bytes != 0 {
                entry.bytes &= !look(entry, entry.bytes & bytes);
            }
            if entry.bytes == 0 {
                entry.next = std::mem::replace(&mut self.free, link);
                *previous.map_or(&mut self.heads[line], |at| &mut self.entries[at].next) = next;
            } else {
                previous = Some(at);
            }
            link = next;
        }
    }

    /// An entry for which there is no room is forgotten.
    #[inline(always)]
    pub fn push(&mut self, line: usize, mut entry: Entry) {
        if entry.bytes == 0 {
            return;
        }
        entry.next = self.heads[line];
        self.touched[line] |= entry.bytes;
        if let Some(at) = self.free.position() {
            self.heads[line] = std::mem::replace(&mut self.free, self.entries[at].next);
            self.entries[at] = entry;
        } else if let Ok(link) = u16::try_from(self.entries.len() + 1)
            && self.entries.try_reserve(if link == 1 { LINES } else { 1 }).is_ok()
        {
            self.entries.push(entry);
            self.heads[line] = Link(link);
        }
    }
}

#[inline]
fn races(old: &Entry, Visit { entry: new, observer, .. }: &Visit) -> bool {
    let gap = match (old.kind, new.kind) {
        // It may be an unmarked atomic store, which needs no fence.
        (Kind::Write, Kind::Update) => Gap::None,
        (Kind::Write, _) => Gap::Fence,
        // That two waves both add to a total does not let either read it.
        (Kind::Update, Kind::Read) => Gap::Time,
        _ => Gap::None,
    };
    old.kind.conflicts_with(new.kind) && !observer.follows(&old.stamp, gap)
}
