//! What a program has advised about managed memory. The devices need not take it, but it can be read back.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::os::memory::PAGE;
use crate::os::sync::Mutex;

/// A place is a device's number, or -1 for the host.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Hints {
    pub read_mostly: bool,
    pub coarse_grained: bool,
    pub preferred_place: Option<i32>,
    pub prefetched_to: Option<i32>,
    pub accessed_by: Vec<i32>,
}

/// The hints of one allocation, by the address from which each holds until the next.
#[derive(Default)]
pub struct Advice(Mutex<BTreeMap<u64, Hints>>);

fn whole_pages(range: Range<u64>) -> Range<u64> {
    range.start / PAGE as u64 * PAGE as u64..range.end.next_multiple_of(PAGE as u64)
}

fn at(runs: &BTreeMap<u64, Hints>, address: u64) -> Hints {
    runs.range(..=address).next_back().map(|(_, hints)| hints.clone()).unwrap_or_default()
}

impl Advice {
    pub fn change(&self, range: Range<u64>, change: impl Fn(&mut Hints)) {
        let (pages, mut runs) = (whole_pages(range), self.0.lock());
        for edge in [pages.start, pages.end] {
            let hints = at(&runs, edge);
            runs.insert(edge, hints);
        }
        runs.range_mut(pages).for_each(|(_, hints)| change(hints));
    }

    /// What holds for every page of the range.
    pub fn throughout(&self, range: Range<u64>) -> Hints {
        let (pages, runs) = (whole_pages(range), self.0.lock());
        let mut common = at(&runs, pages.start);
        for (_, hints) in runs.range(pages) {
            common.read_mostly &= hints.read_mostly;
            common.coarse_grained &= hints.coarse_grained;
            common.preferred_place.take_if(|place| Some(*place) != hints.preferred_place);
            common.prefetched_to.take_if(|place| Some(*place) != hints.prefetched_to);
            common.accessed_by.retain(|place| hints.accessed_by.contains(place));
        }
        common
    }
}
