//! Which bytes of device memory have been written: a bit for each.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};

use super::page::cut;
use crate::pages::{PAGE_BYTES, Pages};
use crate::{read_lock, write_lock};

/// The bits of so many bytes take no longer to look at than those of an instruction's runs.
const SHORT_BYTES: u64 = 2048;
/// How much further a search for the first hole goes than it has to, so that it is rarely needed.
const LOOK_AHEAD_BYTES: u64 = 1 << 16;

/// What the checks know between launches. Devices that share memory share one.
///
/// Memory that it has not been told of counts as written. So does what the host can write unseen, which is
/// therefore not to be announced.
#[derive(Default)]
pub struct Checker {
    /// By their starts.
    allocations: RwLock<BTreeMap<u64, Arc<WrittenBits>>>,
}

impl Checker {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Announces device memory that nothing has written, in place of any that had the same start. Gives `None` if
    /// there is no memory to follow it, and it then counts as written.
    pub fn allocated(&self, start: u64, bytes: u64) -> Option<()> {
        self.freed(start);
        let bits = WrittenBits::new(start..start.checked_add(bytes)?)?;
        write_lock(&self.allocations).insert(start, Arc::new(bits));
        Some(())
    }

    pub fn freed(&self, start: u64) {
        write_lock(&self.allocations).remove(&start);
    }

    /// After a fill, or a copy from the host.
    pub fn written(&self, start: u64, bytes: u64) {
        for (bits, part) in self.parts(start, bytes) {
            bits.fill(part);
        }
    }

    /// After a copy between any two kinds of memory. Each byte is as written as its source was.
    pub fn copied(&self, to: u64, from: u64, bytes: u64) {
        let sources = self.parts(from, bytes);
        for (target, part) in self.parts(to, bytes) {
            for (at, count) in pieces(part) {
                let origin = from.wrapping_add(at - to);
                let unwritten = sources.iter().fold(0, |all, (bits, _)| all | bits.unwritten(origin, count));
                target.set(at, count, !unwritten);
            }
        }
    }

    /// The announced allocations that a range overlaps, each with the overlap.
    pub(super) fn parts(&self, start: u64, bytes: u64) -> Vec<(Arc<WrittenBits>, Range<u64>)> {
        let end = start.saturating_add(bytes);
        let allocations = read_lock(&self.allocations);
        let overlapping =
            allocations.range(..end).rev().map(|(_, bits)| bits).take_while(|bits| bits.bytes.end > start);
        overlapping
            .map(|bits| (Arc::clone(bits), start.max(bits.bytes.start)..end.min(bits.bytes.end)))
            .collect()
    }
}

/// The starts and lengths of the parts of a range whose bits are in one word.
#[inline]
fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, u32)> {
    cut(bytes, 64).map(|part| (part.start, (part.end - part.start) as u32))
}

/// The lowest `count` bits, of which there are 1 to 64.
#[inline]
pub fn low_bits(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

/// The bits of one allocation. Those of a large one take memory only once they are set.
pub struct WrittenBits {
    bytes: Range<u64>,
    storage: Storage,
    /// All the bytes below both of these are written. The first grows as they are seen to be, and the second is the
    /// lowest that has lost its bit again. With two, a thread that raises the one cannot undo the other.
    seen_until: AtomicU64,
    first_lost: AtomicU64,
}

enum Storage {
    Small(Box<[AtomicU64]>),
    Large(Pages, usize),
}

impl WrittenBits {
    pub fn new(bytes: Range<u64>) -> Option<Self> {
        let words = (bytes.end.div_ceil(64) - bytes.start / 64) as usize;
        let storage = if 8 * words <= 16 * PAGE_BYTES {
            Storage::Small((0..words).map(|_| AtomicU64::new(0)).collect())
        } else {
            Storage::Large(Pages::sparse(8 * words)?, words)
        };
        Some(Self { seen_until: bytes.start.into(), first_lost: u64::MAX.into(), bytes, storage })
    }

    pub fn clear(&mut self) {
        self.words().iter().for_each(|word| word.store(0, Relaxed));
        (self.seen_until, self.first_lost) = (self.bytes.start.into(), u64::MAX.into());
    }

    #[inline]
    fn word(&self, address: u64) -> &AtomicU64 {
        &self.words()[(address / 64 - self.bytes.start / 64) as usize]
    }

    #[inline]
    fn words(&self) -> &[AtomicU64] {
        match &self.storage {
            Storage::Small(words) => words,
            // SAFETY: the pages began as zeros, are that long, and are used in no other way.
            Storage::Large(pages, words) => unsafe {
                std::slice::from_raw_parts(pages.start().as_ptr().cast::<AtomicU64>(), *words)
            },
        }
    }

    /// Calls `visit` with each word and its bits for a range of its own bytes, for as long as that gives true.
    #[inline(always)]
    fn all_words(&self, bytes: Range<u64>, visit: impl Fn(&AtomicU64, u64) -> bool) -> bool {
        let Some(last) = bytes.end.checked_sub(1).filter(|&last| last >= bytes.start) else { return true };
        let index = |address: u64| (address / 64 - self.bytes.start / 64) as usize;
        let (head, tail) = (u64::MAX << (bytes.start % 64), u64::MAX >> (63 - last % 64));
        match &self.words()[index(bytes.start)..index(last) + 1] {
            [first, middle @ .., last] => {
                visit(first, head) && middle.iter().all(|word| visit(word, u64::MAX)) && visit(last, tail)
            }
            only => only.iter().all(|word| visit(word, head & tail)),
        }
    }

    #[inline(always)]
    pub fn has_all(&self, bytes: Range<u64>) -> bool {
        self.all_words(bytes, |word, bits| !word.load(Relaxed) & bits == 0)
    }

    /// Like [`Self::has_all`], but it gives up on a long range that comes after a hole.
    #[inline(always)]
    pub fn plainly_has_all(&self, bytes: Range<u64>) -> bool {
        let seen = self.seen_until.load(Relaxed);
        bytes.end <= self.first_lost.load(Relaxed)
            && (bytes.end <= seen || bytes.end <= self.look_on(seen, bytes.end))
            || bytes.end - bytes.start <= SHORT_BYTES && self.has_all(bytes)
    }

    /// Raises `seen_until` from `seen` to the first hole, or to well beyond `end`.
    #[inline(never)]
    fn look_on(&self, seen: u64, end: u64) -> u64 {
        let limit = end.saturating_add(LOOK_AHEAD_BYTES).min(self.bytes.end);
        let first_hole = pieces(seen..limit).find_map(|(at, count)| {
            let holes = !self.word(at).load(Relaxed) >> (at % 64) & low_bits(count);
            (holes != 0).then(|| at + u64::from(holes.trailing_zeros()))
        });
        let until = first_hole.unwrap_or(limit);
        if until > seen {
            self.seen_until.fetch_max(until, Relaxed);
        }
        until
    }

    /// Whether it has `size` bytes at each of `count` places that are `stride` apart.
    #[inline(always)]
    pub fn has_spaced(&self, start: u64, size: u8, stride: u16, count: u8) -> bool {
        let (stride, size) = (u64::from(stride), u64::from(size));
        let mut starts = (0..u64::from(count)).map(|index| start + index * stride);
        if !size.is_power_of_two() || (start | stride) & (size - 1) != 0 {
            return starts.all(|at| self.has_all(at..at + size));
        }
        // Each place lies within a word.
        let (words, first) = (self.words(), self.bytes.start / 64);
        let common = starts
            .fold(u64::MAX, |all, at| all & words[(at / 64 - first) as usize].load(Relaxed) >> (at % 64));
        !common & low_bits(size as u32) == 0
    }

    /// Like [`Self::fill`], without its locked instructions.
    #[inline(always)]
    pub fn fill_alone(&mut self, bytes: Range<u64>) {
        self.all_words(bytes, |word, bits| {
            word.store(word.load(Relaxed) | bits, Relaxed);
            true
        });
    }

    #[inline(always)]
    pub fn fill(&self, bytes: Range<u64>) {
        self.all_words(bytes, |word, bits| {
            if bits == u64::MAX {
                word.store(bits, Relaxed);
            } else if !word.load(Relaxed) & bits != 0 {
                word.fetch_or(bits, Relaxed);
            }
            true
        });
    }

    /// A bit for each of up to 64 bytes, which is set if the byte is this allocation's and has not been written.
    #[inline]
    pub fn unwritten(&self, start: u64, count: u32) -> u64 {
        let own = start.max(self.bytes.start)..start.saturating_add(count.into()).min(self.bytes.end);
        pieces(own).fold(0, |all, (at, count)| {
            all | (!self.word(at).load(Relaxed) >> (at % 64) & low_bits(count)) << (at - start)
        })
    }

    /// Says of each of up to 64 bytes whether it is written. Those of other allocations are passed over.
    #[inline]
    pub fn set(&self, start: u64, count: u32, written: u64) {
        let own = start.max(self.bytes.start)..start.saturating_add(count.into()).min(self.bytes.end);
        for (at, count) in pieces(own) {
            let (word, mask) = (self.word(at), low_bits(count) << (at % 64));
            let (old, new) = (word.load(Relaxed), written >> (at - start) << (at % 64) & mask);
            if new & !old != 0 {
                word.fetch_or(new, Relaxed);
            }
            if old & mask & !new != 0 {
                self.first_lost.fetch_min(at, Relaxed);
                word.fetch_and(new | !mask, Relaxed);
            }
        }
    }
}
