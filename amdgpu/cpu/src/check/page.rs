//! The history of a page of memory. Most pages are touched once in each byte, and keep only a short list of sweeps.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::calls::Site;
use super::clock::Stamp;
use super::history::{Company, Entry, LINE_BYTES, LINES, Lines, Link, bits};
use super::kind::Kind;
use lazyhip_isa::WaveSize;

const MAX_SWEEPS: usize = 32;

/// What consecutive threads of a block did to some bytes of a page, at one instruction.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub start: u64,
    pub end: u64,
    /// How far before `start` the first thread's access begins, and that thread's stamp.
    pub lead: u16,
    pub stamp: Stamp,
    pub site: Site,
    pub kind: Kind,
    /// As in an [`Entry`].
    pub size: u8,
    pub stride: u8,
    pub had_acquired: bool,
    pub wave_size: WaveSize,
}

impl Sweep {
    #[inline]
    pub fn first_thread(&self) -> u32 {
        u32::from(self.stamp.wave) * self.wave_size.lanes() as u32 + u32::from(self.stamp.lane)
    }

    /// Waves only meet at the end of a line, so that each entry is one wave's.
    #[inline]
    fn is_continued_by(&self, next: &Self) -> bool {
        let manner =
            |of: &Self| (Stamp { wave: 0, lane: 0, ..of.stamp }, of.site, of.kind, of.size, of.had_acquired);
        let threads = next.first_thread().wrapping_sub(self.first_thread());
        (self.end, next.lead, self.end % LINE_BYTES) == (next.start, 0, 0)
            && u64::from(threads) * u64::from(self.size) == self.end - self.start + u64::from(self.lead)
            && manner(self) == manner(next)
    }

    /// Its entry for some of its bytes that lie in one line.
    #[inline(always)]
    pub fn entry(&self, bytes: &Range<u64>) -> Entry {
        let Self { site, kind, size, stride, had_acquired, .. } = *self;
        let into = (bytes.start - self.start) as u32 + u32::from(self.lead);
        let before =
            if into < size.into() { 0 } else { (into - u32::from(size - stride)) / u32::from(stride) };
        let (thread, shift) = (self.first_thread() + before, self.wave_size.lanes().trailing_zeros());
        let stamp =
            Stamp { wave: (thread >> shift) as u8, lane: (thread % (1 << shift)) as u8, ..self.stamp };
        let start = ((bytes.start % LINE_BYTES) as i32 - (into - before * u32::from(stride)) as i32) as i8;
        let (bytes, company, next) = (bits(bytes), Company::None, Link::default());
        Entry { bytes, stamp, site, kind, start, size, stride, had_acquired, company, next }
    }
}

#[derive(Default)]
pub struct Page {
    pub settled: Settled,
    pub accesses: Mutex<Accesses>,
}

/// At most one of the two has anything.
#[derive(Default)]
pub struct Accesses {
    /// They are disjoint, and so are their lanes.
    pub sweeps: Vec<Sweep>,
    /// The lines that sweeps have touched, and the highest end of one. Most sweeps are seen by these to be new.
    swept_lines: u32,
    swept_until: u64,
    pub lines: Option<Box<Lines>>,
}

impl Accesses {
    /// Adds a sweep if it is plain that it races with nothing. Otherwise it gives the lines to record it in.
    #[inline(always)]
    pub fn add(&mut self, new: &Sweep) -> Option<&mut Lines> {
        let own_lines = u32::MAX << line_of(new.start) & u32::MAX >> (LINES - 1 - line_of(new.end - 1));
        let is_clear = own_lines & self.swept_lines == 0 || new.start >= self.swept_until;
        (self.swept_lines, self.swept_until) = (self.swept_lines | own_lines, self.swept_until.max(new.end));
        let is_simple = new.stride == new.size
            && self.lines.as_ref().is_none_or(|lines| lines.is_empty())
            && (is_clear || self.sweeps.iter().all(|old| old.end <= new.start || new.end <= old.start));
        let has_room = self.sweeps.len() < MAX_SWEEPS;
        match self.sweeps.last_mut() {
            Some(last) if is_simple && last.is_continued_by(new) => last.end = new.end,
            _ if is_simple && has_room => self.sweeps.push(*new),
            None => return Some(self.lines.get_or_insert_default()),
            Some(_) => return Some(self.expand()),
        }
        None
    }

    #[inline(never)]
    fn expand(&mut self) -> &mut Lines {
        let lines = self.lines.get_or_insert_default();
        for sweep in std::mem::take(&mut self.sweeps) {
            cut(sweep.start..sweep.end, LINE_BYTES)
                .for_each(|bytes| lines.push(line_of(bytes.start), sweep.entry(&bytes)));
        }
        lines
    }
}

impl Page {
    /// Forgets the accesses of one block, unless one of them is of `epoch`. Says whether it did.
    pub fn clear(&mut self, epoch: Option<u32>) -> bool {
        let Accesses { sweeps, swept_until, lines, .. } =
            self.accesses.get_mut().unwrap_or_else(PoisonError::into_inner);
        sweeps.retain(|sweep| Some(sweep.stamp.epoch) == epoch);
        *swept_until = sweeps.iter().fold(0, |highest, sweep| sweep.end.max(highest));
        let Some(lines) = lines.as_mut().filter(|lines| !lines.is_empty()) else { return sweeps.is_empty() };
        self.settled
            .0
            .iter_mut()
            .filter_map(OnceLock::get_mut)
            .for_each(|lines| **lines = Default::default());
        lines.clear(epoch);
        lines.is_empty()
    }
}

#[inline(always)]
pub fn line_of(address: u64) -> usize {
    (address / LINE_BYTES) as usize % LINES
}

/// Cuts a range at the multiples of `unit`.
#[inline(always)]
pub fn cut(Range { mut start, end }: Range<u64>, unit: u64) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let next = (start - start % unit).saturating_add(unit).min(end);
        (start < end).then(|| std::mem::replace(&mut start, next)..next)
    })
}

/// The bytes where one more read, or one more update, neither races nor needs remembering. Most reads of data that
/// all blocks use end here, without a lock.
#[derive(Default)]
pub struct Settled([OnceLock<Box<[[AtomicU64; 2]; LINES]>>; 2]);

impl Settled {
    #[inline(always)]
    pub fn covers(&self, kind: Kind, bytes: &Range<u64>) -> bool {
        let Some(lines) = Self::index(kind).and_then(|index| self.0[index].get()) else { return false };
        let [low, high] = &lines[line_of(bytes.start)];
        bits(bytes) & !(u128::from(high.load(Relaxed)) << 64 | u128::from(low.load(Relaxed))) == 0
    }

    #[inline]
    fn index(kind: Kind) -> Option<usize> {
        match kind {
            Kind::Read => Some(0),
            Kind::Update => Some(1),
            _ => None,
        }
    }

    /// The caller has the page's lines to itself, and so is the only writer.
    #[inline]
    pub fn change(&self, kind: Kind, line: usize, touched: u128, settled: u128) {
        for (index, slot) in self.0.iter().enumerate() {
            let settled = if Self::index(kind) == Some(index) { settled } else { 0 };
            let lines = if settled == 0 { slot.get() } else { Some(slot.get_or_init(Box::default)) };
            let Some([low, high]) = lines.map(|lines| &lines[line]) else { continue };
            let new =
                (u128::from(high.load(Relaxed)) << 64 | u128::from(low.load(Relaxed))) & !touched | settled;
            low.store(new as u64, Relaxed);
            high.store((new >> 64) as u64, Relaxed);
        }
    }
}
