//! The history of a page of memory. Most pages are only read, or touched once in each byte, and keep only a short list
//! of sweeps.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::clock::{Clock, Observer};
use super::history::{Company, Encounters, LINE_BYTES, LINES, Lines, Visit, bits};
use super::kind::Kind;
use super::settled::Settled;
use super::sweep::Sweep;

const MAX_SWEEPS: usize = 48;

#[derive(Default)]
pub struct Page {
    pub settled: Settled,
    pub accesses: Mutex<Accesses>,
}

/// At most one of the two has anything.
#[derive(Default)]
pub struct Accesses {
    /// No two accesses among them share a byte, unless both [may](super::sweep::Manner::may_overlap).
    pub sweeps: Vec<Sweep>,
    /// The lines that sweeps have touched, and the highest end of one. Most sweeps are seen by these to be new.
    swept_lines: u32,
    swept_until: u64,
    /// Whether some sweep may not be overlapped.
    has_exclusive: bool,
    pub lines: Option<Box<Lines>>,
}

/// Which page some [`Accesses`] are of.
#[derive(Clone, Copy)]
pub struct Home<'a> {
    pub start: u64,
    pub settled: &'a Settled,
    /// The most company that there can be.
    pub enough: Company,
}

impl Accesses {
    /// Adds a sweep if it is plain that it races with nothing. Otherwise it gives the lines to record it in.
    #[inline(always)]
    pub fn add(&mut self, new: &Sweep, home: Home) -> Option<&mut Lines> {
        if self.lines.as_ref().is_some_and(|lines| !lines.is_empty()) {
            return self.lines.as_deref_mut();
        }
        let (bytes, may_overlap) = (new.bytes_in(home.start), new.manner.may_overlap);
        let is_clear = lines_of(&bytes) & self.swept_lines == 0 || bytes.start >= self.swept_until;
        let is_harmless = if may_overlap {
            is_clear || !self.has_exclusive || self.avoids(&bytes, |old| !old.manner.may_overlap)
        } else {
            new.manner.stride == new.manner.size && (is_clear || self.avoids(&bytes, |_| true))
        };
        if !is_harmless {
            return Some(self.expand(home));
        }
        self.swept_lines |= lines_of(&bytes);
        self.swept_until = self.swept_until.max(bytes.end);
        self.has_exclusive |= !may_overlap;
        // The reads of several waves and instructions take turns on a page, so any of those may go on.
        let candidates = if may_overlap { MAX_SWEEPS } else { 1 };
        if self.sweeps.iter_mut().rev().take(candidates).any(|old| old.extend(new))
            || may_overlap && !is_clear && self.settle(&bytes, home)
        {
            None
        } else if self.sweeps.len() < MAX_SWEEPS {
            // Most pages never get a second one.
            self.sweeps.reserve_exact(usize::from(self.sweeps.is_empty()));
            self.sweeps.push(*new);
            None
        } else {
            Some(self.expand(home))
        }
    }

    #[inline(always)]
    fn avoids(&self, bytes: &Range<u64>, counts: impl Fn(&Sweep) -> bool) -> bool {
        !self.sweeps.iter().any(|old| old.origin < bytes.end && bytes.start < old.bytes().end && counts(old))
    }

    /// Looks for two reads of all these bytes, by different blocks. All that they have in common is then settled.
    #[inline(never)]
    fn settle(&self, bytes: &Range<u64>, home: Home) -> bool {
        let mut reads =
            self.sweeps.iter().filter(|old| old.origin <= bytes.start && bytes.end <= old.bytes().end);
        let Some(first) = reads.next() else { return false };
        let Some(second) = reads.find(|other| other.is_apart_from(first)) else { return false };
        let [first, second] = [first, second].map(|sweep| sweep.bytes_in(home.start));
        for part in cut(first.start.max(second.start)..first.end.min(second.end), LINE_BYTES) {
            home.settled.change(Kind::Read, line_of(part.start), 0, bits(&part));
        }
        true
    }

    #[inline(never)]
    fn expand(&mut self, home: Home) -> &mut Lines {
        let (lines, mut sweeps) = (self.lines.get_or_insert_default(), std::mem::take(&mut self.sweeps));
        // A read takes the place of its wave's earlier ones, so it has to come after them.
        sweeps.sort_by_key(|sweep| (sweep.stamp.epoch, sweep.stamp.time, sweep.stamp.fences));
        // Only reads meet here, and those do not race.
        let (nothing, mut met) = (Clock::default(), Encounters::default());
        for sweep in sweeps.into_iter().flat_map(Sweep::by_waves) {
            let observer = &Observer::with_only(sweep.stamp, &nothing);
            for part in cut(sweep.bytes_in(home.start), LINE_BYTES) {
                let address = part.start - part.start % LINE_BYTES;
                let visit = Visit { address, entry: sweep.entry(&part), observer, enough: home.enough };
                lines.record(home.settled, &visit, || 0, &mut met);
            }
        }
        lines
    }
}

impl Page {
    /// Forgets the accesses of one block, unless one of them is of `epoch`. Says whether it did.
    pub fn clear(&mut self, epoch: Option<u32>) -> bool {
        let Accesses { sweeps, swept_lines, swept_until, has_exclusive, lines } =
            self.accesses.get_mut().unwrap_or_else(PoisonError::into_inner);
        sweeps.retain(|sweep| Some(sweep.stamp.epoch) == epoch);
        if sweeps.is_empty() {
            (*swept_lines, *swept_until, *has_exclusive) = (0, 0, false);
        }
        let Some(lines) = lines.as_mut().filter(|lines| !lines.is_empty()) else { return sweeps.is_empty() };
        self.settled.clear();
        lines.clear(epoch);
        lines.is_empty()
    }
}

#[inline(always)]
pub fn line_of(address: u64) -> usize {
    (address / LINE_BYTES) as usize % LINES
}

/// The set of the lines that have some bytes of a page.
#[inline(always)]
pub fn lines_of(bytes: &Range<u64>) -> u32 {
    u32::MAX << line_of(bytes.start) & u32::MAX >> (LINES - 1 - line_of(bytes.end - 1))
}

/// Cuts a range at the multiples of `unit`.
#[inline(always)]
pub fn cut(Range { mut start, end }: Range<u64>, unit: u64) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let next = (start - start % unit).saturating_add(unit).min(end);
        (start < end).then(|| std::mem::replace(&mut start, next)..next)
    })
}
