//! `LAZYHIP_CHECK`. The executor finds the mistakes within a launch. This module finds those that involve more than
//! one, tells the executor what happens between launches, and reports both kinds.
//!
//! | | |
//! |---|---|
//! | `work`, `site` | what the program has submitted, and from where |
//! | `memory` | where each allocation was made and freed |
//! | `order`, `history` | races between streams, by vector clocks |
//! | `host_access` | the host's own use of device memory |
//! | `wording`, `report`, `json`, `ignored` | the reports |

mod history;
mod host_access;
mod ignored;
mod json;
mod memory;
mod order;
mod report;
mod site;
mod wording;
mod work;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lazyhip_cpu::AddressSpace;
use lazyhip_cpu::check::{Checker, Touch};

use host_access::HostWatch;
use ignored::Ignored;
pub use json::prepare_check_report;
use memory::Records;
pub use memory::Region;
use order::Order;
pub use order::{Clock, Track};
use report::Reports;
use site::Sites;
pub use site::{CallSite, set_current_call};
pub use work::{KernelCode, Submitted, Task};

use crate::config;
use crate::error::Result;
use crate::os::panic::contain_panic;
use crate::os::sync::Mutex;

pub struct Checks {
    /// The first CPU device's. The others' are its siblings.
    pub space: Arc<AddressSpace>,
    checker: Arc<Checker>,
    /// Numbers allocations and submissions in the order of the host's calls.
    tickets: AtomicU64,
    sites: Sites,
    records: Mutex<Records>,
    order: Mutex<Order>,
    host_watch: Mutex<HostWatch>,
    reports: Reports,
}

/// The checks, if they are on.
#[inline]
pub(crate) fn checks() -> Option<&'static Arc<Checks>> {
    super::existing()?.checks.as_ref()
}

impl Checks {
    pub(super) fn from_variables() -> Result<Option<Arc<Self>>> {
        Ok(config::switch("LAZYHIP_CHECK")?.then(|| {
            let checker = Checker::new();
            Arc::new(Self {
                space: AddressSpace::checked(Arc::clone(&checker)),
                checker,
                tickets: AtomicU64::new(1),
                sites: Sites::default(),
                records: Mutex::default(),
                order: Mutex::default(),
                host_watch: Mutex::default(),
                reports: Reports::new(Ignored::from_variable()),
            })
        }))
    }

    /// Makes sure, before the program starts its work, that the reports can be written.
    pub(super) fn prepare(&self) -> Result<()> {
        self.reports.prepare()
    }

    /// Prints the summary, and says whether anything was found.
    pub(super) fn conclude(&self) -> bool {
        // A call that a signal has interrupted may hold any lock, and waiting for that one panics.
        let _ = contain_panic(|| {
            let races = self.order.lock().take_suspects();
            self.report_races(races);
            let accesses = self.host_watch.lock().resume();
            self.report_host_accesses(accesses);
            Ok(())
        });
        self.reports.conclude()
    }

    fn next_ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Relaxed)
    }

    /// The HIP call that this thread is in, and who made it.
    pub fn call_site(&self) -> Option<Arc<CallSite>> {
        self.sites.here()
    }

    pub fn allocated(&self, bytes: Range<u64>, region: Region) {
        if region == Region::Device {
            self.checker.allocated(bytes.start, bytes.end - bytes.start);
        }
        let site = if matches!(region, Region::Variable(_)) { None } else { self.call_site() };
        self.records.lock().add(bytes, region, self.next_ticket(), site);
    }

    /// Looks out for the host's accesses to device memory that is [shared](crate::os::memory::map_again) and
    /// still unused.
    pub fn watch(&self, bytes: Range<u64>) {
        let site = self.call_site();
        self.host_watch.lock().add(bytes, site);
    }

    /// Says that the memory at `start` is the host's to use, unseen.
    pub fn share_with_host(&self, start: u64, region: Region) {
        self.checker.freed(start);
        self.host_watch.lock().remove(start);
        self.records.lock().reclassify(start, region);
    }

    /// Notes who has asked for a free in stream order. The memory stays usable until the stream gets there.
    pub fn will_be_freed(&self, start: u64) {
        let site = self.call_site();
        self.records.lock().free(start, site);
    }

    /// Called before the memory is given up.
    pub fn freed(&self, start: u64) {
        let access = self.host_watch.lock().remove(start);
        self.report_host_accesses(access);
        self.checker.freed(start);
        self.will_be_freed(start);
        self.records.lock().release(start, self.next_ticket());
    }

    /// For memory that goes back to the host, which may use its addresses for anything.
    pub fn forget(&self, start: u64) {
        self.records.lock().remove(start);
    }

    /// For a copy or fill that is refused for its addresses. Many programs never look at the status.
    pub fn refused(&self, touch: Touch, bytes: Range<u64>) {
        let record = self.records.lock().holding(bytes.start).cloned();
        if let Some(record) = record.filter(|record| record.region != Region::Registered) {
            let work = work::Work::new(0, Task::Copy, None, self.call_site());
            self.reports.add(wording::refusal(&work, touch, bytes, &record));
        }
    }

    fn report_host_accesses(&self, accesses: impl IntoIterator<Item = host_access::Access>) {
        for access in accesses {
            let Some(record) = self.records.lock().holding(access.start).cloned() else { continue };
            // Whatever the host has written there, kernels are not to be blamed for reading it.
            self.checker.freed(access.start);
            self.reports.add(wording::host_access(&access, &self.call_site(), &record));
        }
    }

    fn report_races(&self, races: Vec<order::Race>) {
        for race in races {
            let record = self.records.lock().holding(race.address).cloned();
            // Otherwise the address has passed to another allocation between the two.
            if record.as_ref().is_none_or(|record| record.ticket < race.accesses[0].work.ticket) {
                self.reports.add(wording::stream_race(&race, record.as_ref()));
            }
        }
    }

    /// Follows a new queue.
    pub fn track(&self, device: usize) -> Arc<Track> {
        self.order.lock().add_track(self.next_ticket(), device)
    }

    /// What the queue has done so far, and all that came before that.
    pub fn clock_of(&self, track: &Track) -> Clock {
        self.order.lock().clock_of(track)
    }

    /// What every queue has done so far.
    pub fn clock_of_all(&self) -> Clock {
        self.order.lock().clock_of_all()
    }

    /// The queue has waited for all that `clock` stands for.
    pub fn follow(&self, track: &Track, clock: &Clock) {
        self.order.lock().follow(track, clock);
    }

    /// Whatever the host submits from now on follows all that `clock` stands for.
    pub fn host_follows(&self, clock: &Clock) {
        self.order.lock().host_follows(clock);
    }

    /// The host has waited for all that `clock` stands for.
    pub fn host_has_waited(&self, clock: &Clock) {
        self.host_follows(clock);
        if self.host_watch.lock().can_pause() {
            let site = self.call_site();
            self.host_watch.lock().pause(site);
        }
    }

    pub fn host_has_waited_for_device(&self, device: usize) {
        let clock = self.order.lock().clock_of_device(device);
        self.host_has_waited(&clock);
    }
}
