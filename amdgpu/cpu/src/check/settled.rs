//! The bytes of a page where one more read, or one more update, neither races nor needs remembering. Most reads of data
//! that all blocks use end here, without a lock.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::history::{LINE_BYTES, LINES, bits};
use super::kind::Kind;
use super::page::lines_of;
use super::page_table::PAGE_BYTES;
use crate::members;

/// For reads and for updates.
#[derive(Default)]
pub struct Settled([Bytes; 2]);

#[derive(Default)]
struct Bytes {
    /// The set of the lines that have all their bits.
    whole_lines: AtomicU32,
    lines: OnceLock<Box<[[AtomicU64; 2]; LINES]>>,
}

#[inline(always)]
fn load([low, high]: &[AtomicU64; 2]) -> u128 {
    u128::from(high.load(Relaxed)) << 64 | u128::from(low.load(Relaxed))
}

impl Settled {
    #[inline(always)]
    fn index(kind: Kind) -> Option<usize> {
        match kind {
            Kind::Read => Some(0),
            Kind::Update => Some(1),
            _ => None,
        }
    }

    /// Whether it has all of some bytes of its page.
    #[inline(always)]
    pub fn covers(&self, kind: Kind, bytes: &Range<u64>) -> bool {
        let Some(settled) = Self::index(kind).map(|index| &self.0[index]) else { return false };
        let in_doubt = lines_of(bytes) & !settled.whole_lines.load(Relaxed);
        in_doubt == 0
            || settled.lines.get().is_some_and(|lines| {
                members(in_doubt).all(|line| {
                    let start = bytes.start - bytes.start % PAGE_BYTES + line as u64 * LINE_BYTES;
                    bits(&(bytes.start.max(start)..bytes.end.min(start + LINE_BYTES))) & !load(&lines[line])
                        == 0
                })
            })
    }

    /// The caller has the page's accesses to itself, and so is the only writer.
    #[inline]
    pub fn change(&self, kind: Kind, line: usize, touched: u128, settled: u128) {
        for (index, Bytes { whole_lines, lines }) in self.0.iter().enumerate() {
            let settled = if Self::index(kind) == Some(index) { settled } else { 0 };
            let lines = if settled == 0 { lines.get() } else { Some(lines.get_or_init(Box::default)) };
            let Some(words @ [low, high]) = lines.map(|lines| &lines[line]) else { continue };
            let new = load(words) & !touched | settled;
            low.store(new as u64, Relaxed);
            high.store((new >> 64) as u64, Relaxed);
            let others = whole_lines.load(Relaxed) & !(1 << line);
            whole_lines.store(others | u32::from(new == u128::MAX) << line, Relaxed);
        }
    }

    pub fn clear(&mut self) {
        for Bytes { whole_lines, lines } in &mut self.0 {
            *whole_lines.get_mut() = 0;
            lines.get_mut().into_iter().for_each(|lines| **lines = Default::default());
        }
    }
}
