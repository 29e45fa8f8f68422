//! A *sweep* is what one instruction did to adjacent bytes, over many threads and often over many blocks.

use std::ops::Range;

use super::calls::Site;
use super::clock::Stamp;
use super::history::{Company, Entry, LINE_BYTES, Link, bits};
use super::kind::Kind;
use super::page_table::PAGE_BYTES;
use lazyhip_isa::WaveSize;

/// How the threads of a sweep touch memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Manner {
    pub site: Site,
    pub kind: Kind,
    /// As in an [`Entry`].
    pub size: u8,
    pub stride: u8,
    pub had_acquired: bool,
    /// Whether it is a read whose stamp alone says what it follows. Such reads can be compared with each other later.
    pub may_overlap: bool,
    pub wave_size: WaveSize,
}

/// Its accesses are `stride` apart, and are those of consecutive threads. After each *round* of `period` threads, the
/// same threads go on, of the same block or of a later one.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// Where the first access begins, and its thread's stamp.
    pub origin: u64,
    pub stamp: Stamp,
    pub manner: Manner,
    pub accesses: u16,
    /// Zero while there is only one round.
    pub period: u16,
    /// From the block of one round to that of the next.
    pub block_step: u32,
}

impl Sweep {
    #[inline(always)]
    pub fn new(origin: u64, accesses: u16, stamp: Stamp, manner: Manner) -> Self {
        Self { origin, stamp, manner, accesses, period: 0, block_step: 0 }
    }

    #[inline(always)]
    pub fn first_thread(&self) -> u32 {
        u32::from(self.stamp.wave) * self.manner.wave_size.lanes() as u32 + u32::from(self.stamp.lane)
    }

    #[inline(always)]
    fn address_of(&self, access: u16) -> u64 {
        self.origin + u64::from(access) * u64::from(self.manner.stride)
    }

    #[inline(always)]
    pub fn bytes(&self) -> Range<u64> {
        self.origin..self.address_of(self.accesses) + u64::from(self.manner.size - self.manner.stride)
    }

    /// Those of the page that starts at `page`. The others are in their own pages' histories.
    #[inline(always)]
    pub fn bytes_in(&self, page: u64) -> Range<u64> {
        let Range { start, end } = self.bytes();
        start.max(page)..end.min(page + PAGE_BYTES)
    }

    /// The block and the thread that made an access.
    #[inline(always)]
    fn maker_of(&self, access: u16) -> (u64, u32) {
        let round = access.checked_div(self.period).unwrap_or(0);
        (
            u64::from(self.stamp.block) + u64::from(round) * u64::from(self.block_step),
            self.first_thread() + u32::from(access - round * self.period),
        )
    }

    /// Whether no block has a part in both. It may fail to see that.
    #[inline]
    pub fn is_apart_from(&self, other: &Self) -> bool {
        let is_before =
            |one: &Self, other: &Self| one.maker_of(one.accesses - 1).0 < other.stamp.block.into();
        is_before(self, other) || is_before(other, self)
    }

    /// Takes in `next`, which has one round, if that is what would come next. Says whether it did.
    #[inline(always)]
    pub fn extend(&mut self, next: &Self) -> bool {
        let moment = |of: &Self| (of.stamp.epoch, of.stamp.time, of.stamp.fences);
        if self.address_of(self.accesses) != next.origin
            || self.manner != next.manner
            || moment(self) != moment(next)
        {
            return false;
        }
        let (block, thread) = (next.stamp.block, next.first_thread());
        if self.maker_of(self.accesses) == (block.into(), thread) {
            let in_round = thread - self.first_thread() + u32::from(next.accesses);
            if self.period != 0 && in_round > self.period.into() {
                return false;
            }
        } else if self.period == 0
            && thread == self.first_thread()
            && next.accesses <= self.accesses
            && let Some(step) = block.checked_sub(self.stamp.block)
        {
            (self.period, self.block_step) = (self.accesses, step);
        } else {
            return false;
        }
        self.accesses += next.accesses;
        true
    }

    /// Its parts that are each one wave's, in one round.
    pub fn by_waves(self) -> impl Iterator<Item = Self> {
        let (mut access, lanes) = (0, self.manner.wave_size.lanes() as u32);
        std::iter::from_fn(move || {
            let left = Some(self.accesses - access).filter(|&left| left > 0)?;
            let (block, thread) = self.maker_of(access);
            let left_in_round = access.checked_rem(self.period).map_or(left, |done| self.period - done);
            let count = left.min(left_in_round).min((lanes - thread % lanes) as u16);
            let (wave, lane) = ((thread / lanes) as u8, (thread % lanes) as u8);
            let stamp = Stamp { block: block as u32, wave, lane, ..self.stamp };
            let part = Self::new(self.address_of(access), count, stamp, self.manner);
            access += count;
            Some(part)
        })
    }

    /// The entry of one wave's sweep, for some of its bytes that lie in one line.
    #[inline(always)]
    pub fn entry(&self, bytes: &Range<u64>) -> Entry {
        let Manner { site, kind, size, stride, had_acquired, .. } = self.manner;
        let into = (bytes.start - self.origin) as u32;
        let before =
            if into < size.into() { 0 } else { (into - u32::from(size - stride)) / u32::from(stride) };
        let stamp = Stamp { lane: self.stamp.lane + before as u8, ..self.stamp };
        let start = ((bytes.start % LINE_BYTES) as i32 - (into - before * u32::from(stride)) as i32) as i8;
        let (bytes, company, next) = (bits(bytes), Company::None, Link::default());
        Entry { bytes, stamp, site, kind, start, size, stride, had_acquired, company, next }
    }
}
