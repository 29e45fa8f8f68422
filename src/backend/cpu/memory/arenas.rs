//! A best-fit allocator of addresses within a few large mappings.
//!
//! Its accounts are kept apart from the memory, so no stray store can corrupt them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use lazyhip_cpu::pages::Pages;

use crate::os::shared_file::SharedFile;

struct Arena {
    pages: Pages,
    len: u64,
    /// The file that all of it has been moved into.
    file: Option<Arc<SharedFile>>,
}

#[derive(Default)]
pub struct Arenas {
    /// By start. `Pages` have gaps around them, so free ranges of two arenas never join.
    arenas: BTreeMap<u64, Arena>,
    bytes: u64,
    /// The end of each free range, by its start.
    free: BTreeMap<u64, u64>,
    /// The length and start of each free range.
    free_by_length: BTreeSet<(u64, u64)>,
}

pub enum Freed {
    /// The free range that it has become a part of.
    Within(Range<u64>),
    /// It was the last of its arena, which is unmapped when this is dropped.
    Arena(Pages),
}

impl Arenas {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn add(&mut self, pages: Pages, len: u64) {
        let start = pages.address();
        self.arenas.insert(start, Arena { pages, len, file: None });
        self.bytes += len;
        self.insert_free(start..start + len);
    }

    /// The arena of an address that has been taken, and its file.
    pub fn holding(&mut self, address: u64) -> (Range<u64>, &mut Option<Arc<SharedFile>>) {
        let (&start, arena) = self.arenas.range_mut(..=address).next_back().expect("it lies in one");
        (start..start + arena.len, &mut arena.file)
    }

    pub fn take(&mut self, len: u64) -> Option<Range<u64>> {
        let &(room, start) = self.free_by_length.range((len, 0)..).next()?;
        self.remove_free(start);
        if room > len {
            self.insert_free(start + len..start + room);
        }
        Some(start..start + len)
    }

    pub fn give_back(&mut self, mut range: Range<u64>) -> Freed {
        if let Some((&start, &end)) = self.free.range(..range.start).next_back()
            && end == range.start
        {
            self.remove_free(start);
            range.start = start;
        }
        range.end = self.remove_free(range.end).unwrap_or(range.end);
        let is_whole = |_: &u64, arena: &mut Arena| arena.len == range.end - range.start;
        if let Some((_, Arena { pages, len, .. })) =
            self.arenas.extract_if(range.start..=range.start, is_whole).next()
        {
            self.bytes -= len;
            return Freed::Arena(pages);
        }
        self.insert_free(range.clone());
        Freed::Within(range)
    }

    fn insert_free(&mut self, Range { start, end }: Range<u64>) {
        self.free.insert(start, end);
        self.free_by_length.insert((end - start, start));
    }

    /// Gives the end of the free range that began at `start`, if one did.
    fn remove_free(&mut self, start: u64) -> Option<u64> {
        let end = self.free.remove(&start)?;
        self.free_by_length.remove(&(end - start, start));
        Some(end)
    }
}
