//! Between two barriers, most kernels only read shared memory, only update it atomically, or only write it. Reads cannot
//! race with each other, and nor can updates, or stores that do not overlap. So they are merely listed until something else comes, and the next
//! barrier usually drops them unseen.

use std::ops::Range;

use super::calls::Site;
use super::clock::Stamp;
use super::kind::Kind;
use super::runs::Run;
use super::window::Window;
use crate::LANES;
use crate::simd::Baseline;
use crate::wave_group::{Lanes, SUBWAVES};

/// The most that a block lists: single runs, and windows' rows of words.
pub const MAX_RUNS: usize = 2048;
const MAX_ROWS: usize = 2048;

/// The stamp has the first lane of the run's subwave.
pub type Listed = (Run, Site, Stamp);

/// Waves of one block that have passed the same barriers and fences, and so differ only in their numbers.
#[derive(Clone, Copy)]
pub struct Cohort {
    pub stamp: Stamp,
    /// The number of each subwave's wave.
    pub waves: [u8; SUBWAVES],
    pub is_wave64: bool,
}

struct ListedWindow {
    window: Window,
    site: Site,
    cohort: Cohort,
    /// How many single runs came before it.
    position: usize,
}

#[derive(Default)]
pub struct Deferred {
    /// That of all that is listed.
    kind: Option<Kind>,
    runs: Vec<Listed>,
    windows: Vec<ListedWindow>,
    rows: Vec<Lanes>,
    /// A range that holds all the listed stores.
    stored: Range<u64>,
    /// Whether the block's history is in use.
    is_closed: bool,
}

impl Deferred {
    #[inline(always)]
    pub fn admits(&self, kind: Kind) -> bool {
        !self.is_closed && self.kind.is_none_or(|listed| listed == kind)
    }

    /// Lists a read, if it can. What a wave `has_acquired` is not kept, so such a read only joins a short list.
    #[inline(always)]
    pub fn add_read(&mut self, read: Listed, has_acquired: bool) -> bool {
        let fits = self.runs.len() < MAX_RUNS && (self.windows.is_empty() || !has_acquired);
        let is_listed = fits && self.admits(Kind::Read);
        if is_listed {
            self.kind = Some(Kind::Read);
            self.runs.push(read);
        }
        is_listed
    }

    /// Says whether stores to these bytes can be listed, and if so keeps later ones off them.
    #[inline(always)]
    pub fn claim(&mut self, bytes: Range<u64>) -> bool {
        let Range { start, end } =
            if self.kind.is_none() { bytes.start..bytes.start } else { self.stored.clone() };
        self.stored = start.min(bytes.start)..end.max(bytes.end);
        bytes.end <= start || end <= bytes.start
    }

    /// Lists the accesses of waves that have acquired nothing, if it can. Stores must have made their claim.
    #[inline(always)]
    pub fn add_window(
        &mut self,
        window: &Window,
        rows: &[Lanes],
        kind: Kind,
        site: Site,
        cohort: Cohort,
    ) -> bool {
        let is_listed = self.rows.len() < MAX_ROWS && self.admits(kind);
        if is_listed {
            self.kind = Some(kind);
            self.windows.push(ListedWindow { window: *window, site, cohort, position: self.runs.len() });
            rows.iter().for_each(|row| self.rows.push(*row));
        }
        is_listed
    }

    /// Lists nothing more until it is cleared. Gives the kind of what it still has, which has to be drained.
    #[inline(always)]
    pub fn close(&mut self) -> Option<Kind> {
        self.is_closed = true;
        self.kind.take()
    }

    /// Gives up its runs, in the order in which they were made.
    pub fn drain(&mut self, mut visit: impl FnMut(Listed)) {
        let (mut rows, mut done) = (&self.rows[..], 0);
        for ListedWindow { window, site, cohort, position } in self.windows.drain(..) {
            self.runs[std::mem::replace(&mut done, position)..position].iter().copied().for_each(&mut visit);
            let own;
            (own, rows) = rows.split_at(window.rows());
            window.for_each_run(Baseline, own, true, |run| {
                let half = usize::from(run.subwave) & usize::from(cohort.is_wave64);
                let (wave, lane) = (cohort.waves[usize::from(run.subwave)], (half * LANES) as u8);
                visit((run, site, Stamp { wave, lane, ..cohort.stamp }));
            });
        }
        self.runs.drain(..).skip(done).for_each(visit);
        self.rows.clear();
    }

    /// Keeps only what is of `epoch`.
    pub fn clear(&mut self, epoch: Option<u32>, is_history_empty: bool) {
        if self.windows.iter().any(|listed| Some(listed.cohort.stamp.epoch) == epoch) {
            let mut all = Vec::new();
            self.drain(|listed| all.push(listed));
            self.runs = all;
        }
        self.windows.clear();
        self.rows.clear();
        self.runs.retain(|(_, _, stamp)| Some(stamp.epoch) == epoch);
        self.kind = self.kind.filter(|_| !self.runs.is_empty());
        self.is_closed = !is_history_empty;
    }
}
