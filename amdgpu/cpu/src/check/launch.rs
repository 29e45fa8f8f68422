//! What the threads of one checked launch share.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::calls::{CallTree, Site};
use super::clock::Clock;
use super::page::Page;
use super::page_table::PageTable;
use super::{Action, Event, Finding, LaunchReport, Place, Problem, Witnesses};
use crate::grid::{Grid, coordinates};
use crate::lock;

/// Atomic variables share this many clocks, which can only add to what counts as ordered. It is a prime.
const CLOCKS: usize = 1021;

/// An [`Event`], in a few words.
#[derive(Clone, Copy)]
pub struct Deed {
    pub action: Action,
    pub site: Site,
    pub block: u32,
    pub thread: u16,
}

#[derive(Default)]
pub struct LaunchCheck {
    pub(super) calls: Mutex<CallTree>,
    pub(super) history: PageTable<Page>,
    time: Time,
    clocks: OnceLock<Box<[Mutex<Clock>]>>,
    findings: Mutex<Findings>,
}

/// It has a cache line to itself, since it changes while its neighbours are read.
#[derive(Default)]
#[repr(align(64))]
struct Time(AtomicU32);

#[derive(Default)]
struct Findings {
    all: Vec<Finding>,
    /// By the kind of problem and its places.
    positions: BTreeMap<(u8, Site, Site), usize>,
}

impl LaunchCheck {
    pub(super) fn time(&self) -> u32 {
        self.time.0.load(SeqCst)
    }

    pub(super) fn advance_time(&self) {
        _ = self.time.0.fetch_update(SeqCst, SeqCst, |time| (time < u32::MAX - 1).then(|| time + 1));
    }

    /// What has been released through the atomic variable at this address.
    pub(super) fn clock_at(&self, address: u64) -> MutexGuard<'_, Clock> {
        let clocks = self.clocks.get_or_init(|| (0..CLOCKS).map(|_| Mutex::default()).collect());
        lock(&clocks[(address / 4) as usize % CLOCKS])
    }

    #[cold]
    pub(super) fn record(&self, grid: &Grid, problem: Problem, deed: Deed, other: Option<Deed>) {
        let (site, other_site) = (deed.site, other.map_or(deed.site, |other| other.site));
        let key = match problem {
            Problem::OutOfBounds(_) => (0, site, site),
            Problem::Unwritten(_) => (1, site, site),
            Problem::Race(_) => (2, site.min(other_site), site.max(other_site)),
            Problem::SkippedBarrier => (3, site, other_site),
            Problem::MissingWait(_) => (4, site, other_site),
        };
        let event = |Deed { action, site, block, thread }| {
            let block = grid.block_index(block.into());
            let thread = coordinates(thread.into(), grid.launch.threads_of(block));
            Event { action, place: self.place(site), block, thread }
        };
        let Findings { all, positions } = &mut *lock(&self.findings);
        let position = *positions.entry(key).or_insert_with(|| {
            all.push(Finding { problem, event: event(deed), other: other.map(event), count: 0 });
            all.len() - 1
        });
        all[position].count += 1;
    }

    pub(super) fn place(&self, site: Site) -> Place {
        lock(&self.calls).place(site)
    }

    pub fn report(&self, grid: &Grid) -> LaunchReport {
        let (footprint, stretches) = self.footprint(grid.wave_size());
        let witnesses = Arc::new(Witnesses { stretches, blocks: grid.blocks, block_size: grid.launch.block });
        LaunchReport { findings: lock(&self.findings).all.clone(), footprint, witnesses }
    }
}
