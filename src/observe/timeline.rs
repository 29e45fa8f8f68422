//! When submitted work really ran: a marker goes before and after it, and both are read once they have passed.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::graph::Lanes;
use super::{GraphKernel, TimedKernels, Work, clock};
use crate::device::{Marker, NodeTime};
use crate::lifecycle::reentry::InCall;
use crate::os::sync::Mutex;

/// Work that is submitted further ahead of the device than this gets no span, which bounds the memory used.
const MAX_PENDING: usize = 1 << 14;
const MAX_IDLE_TRACKS: usize = 256;
/// Markers are compared as 32-bit milliseconds, which beyond this lose the microseconds.
const MAX_BASELINE_NANOSECONDS: u64 = 4_000_000_000;

/// A timed marker in a stream.
pub struct TimedMarker {
    pub device: usize,
    /// Tells streams apart, with 0 for the null stream.
    pub stream: u64,
    pub marker: Arc<dyn Marker>,
}

/// The marker before some work.
pub struct Started {
    pub marker: Arc<dyn Marker>,
    /// The host's time just before the marker was recorded.
    submitted: u64,
    is_on_amd: bool,
    is_traced: bool,
}

impl Started {
    pub fn new(marker: Arc<dyn Marker>, submitted: u64, is_on_amd: bool, is_traced: bool) -> Self {
        collect_before_vendors_exit();
        Self { marker, submitted, is_on_amd, is_traced }
    }
}

struct Pending {
    started: Started,
    stop: Arc<dyn Marker>,
    work: Work,
    kernel_name: Option<Arc<str>>,
    /// Those of a graph.
    inside: TimedKernels,
}

struct Track {
    number: u64,
    /// The numbers of the tracks for a graph's kernels that overlap.
    branches: Vec<u64>,
    pending: VecDeque<Pending>,
    /// When its latest span ended, or 0.
    busy_until: u64,
}

pub struct Span {
    pub device: usize,
    pub stream: u64,
    pub track: u64,
    /// Which of the stream's tracks that is. Only a graph's kernels are on any but 0.
    pub branch: usize,
    pub opens_track: bool,
    /// Whether the trace was running when the work was submitted.
    pub is_traced: bool,
    pub time: Range<u64>,
    pub work: Work,
    pub kernel_name: Option<Arc<str>>,
}

#[derive(Default)]
struct State {
    /// By device and stream.
    tracks: BTreeMap<(usize, u64), Track>,
    tracks_opened: u64,
    /// For each device, a marker and the host's time when it was reached.
    baselines: BTreeMap<usize, (Arc<dyn Marker>, u64)>,
    /// AMD's runtime may shut down at any moment after this, and a marker that outlived it could not be read or released.
    is_closed: bool,
}

#[derive(Default)]
pub struct Timeline {
    state: Mutex<State>,
    pending: AtomicUsize,
    skipped: AtomicU64,
}

impl Timeline {
    /// Succeeds if there is room for more work. Otherwise it counts the work as untimed.
    pub fn admit(&self) -> Option<()> {
        if self.pending.load(Relaxed) >= MAX_PENDING {
            self.skipped.fetch_add(1, Relaxed);
            return None;
        }
        Some(())
    }

    /// Keeps the work between two markers until it can be [collected](Self::collect).
    pub(crate) fn add(
        &self,
        started: Started,
        stop: TimedMarker,
        work: Work,
        kernel_name: Option<Arc<str>>,
        inside: TimedKernels,
    ) {
        let State { tracks, tracks_opened, baselines, is_closed } = &mut *self.state.lock();
        if *is_closed && started.is_on_amd {
            self.skipped.fetch_add(1, Relaxed);
            return;
        }
        // A device's first work finds it idle, and so starts as it is submitted.
        baselines.entry(stop.device).or_insert_with(|| (Arc::clone(&started.marker), started.submitted));
        let track = tracks.entry((stop.device, stop.stream)).or_insert_with(|| {
            *tracks_opened += 1;
            Track { number: *tracks_opened, branches: Vec::new(), pending: VecDeque::new(), busy_until: 0 }
        });
        self.pending.fetch_add(1 + inside.len(), Relaxed);
        track.pending.push_back(Pending { started, stop: stop.marker, work, kernel_name, inside });
    }

    #[inline]
    pub fn has_pending(&self) -> bool {
        self.pending.load(Relaxed) > 0
    }

    /// Gives `each` the work that has finished. It never waits, for a device or for another collector.
    pub fn collect(&self, mut each: impl FnMut(Span)) {
        let Some(mut state) = self.state.try_lock() else { return };
        let State { tracks, tracks_opened, baselines, .. } = &mut *state;
        for (&(device, stream), track) in tracks.iter_mut() {
            while let Some(done) = track.pending.pop_front_if(|pending| pending.stop.has_passed()) {
                self.pending.fetch_sub(1 + done.inside.len(), Relaxed);
                let Some(time) =
                    baselines.get_mut(&device).and_then(|baseline| done.time(baseline, track.busy_until))
                else {
                    self.skipped.fetch_add(1 + done.inside.len() as u64, Relaxed);
                    continue;
                };
                let opens_track = std::mem::replace(&mut track.busy_until, time.end) == 0;
                let (kernels, mut lanes) = (done.kernels_within(&time), Lanes::default());
                self.skipped.fetch_add((done.inside.len() - kernels.len()) as u64, Relaxed);
                let (work, kernel_name, is_traced) = (done.work, done.kernel_name, done.started.is_traced);
                each(Span {
                    device,
                    stream,
                    track: track.number,
                    branch: 0,
                    opens_track,
                    is_traced,
                    time,
                    work,
                    kernel_name,
                });
                for (time, GraphKernel { name, work }) in kernels {
                    let branch = lanes.place(&time);
                    let opens_track = branch > track.branches.len();
                    if opens_track {
                        *tracks_opened += 1;
                        track.branches.push(*tracks_opened);
                    }
                    let track = branch.checked_sub(1).map_or(track.number, |index| track.branches[index]);
                    each(Span {
                        device,
                        stream,
                        track,
                        branch,
                        opens_track,
                        is_traced,
                        time,
                        work,
                        kernel_name: Some(name),
                    });
                }
            }
        }
        if tracks.len() > MAX_IDLE_TRACKS {
            tracks.retain(|_, track| !track.pending.is_empty());
        }
    }

    /// Lets go of every marker while its runtime can still take it back.
    pub fn close(&self) {
        let mut state = self.state.lock();
        self.skipped.fetch_add(self.pending.swap(0, Relaxed) as u64, Relaxed);
        *state = State { tracks_opened: state.tracks_opened, is_closed: true, ..State::default() };
    }

    pub fn untimed(&self) -> u64 {
        self.skipped.load(Relaxed) + self.pending.load(Relaxed) as u64
    }
}

impl Pending {
    /// On the host's clock. The two clocks drift, so no span is let begin before it was submitted, or end
    /// in the future; each correction holds for later spans too.
    fn time(&self, baseline: &mut (Arc<dyn Marker>, u64), track_free: u64) -> Option<Range<u64>> {
        let marker = &self.started.marker;
        let length = nanoseconds(&*self.stop, &**marker)?.max(0) as u64;
        let reckoned = baseline.1.saturating_add_signed(nanoseconds(&**marker, &*baseline.0)?);
        let start = reckoned.min(clock::now().saturating_sub(length)).max(self.started.submitted);
        if start != reckoned || start.abs_diff(baseline.1) > MAX_BASELINE_NANOSECONDS {
            *baseline = (Arc::clone(marker), start);
        }
        let start = start.max(track_free);
        Some(start..start + length)
    }

    /// A graph's kernels in order of their starts, given the time of the whole.
    fn kernels_within(&self, whole: &Range<u64>) -> Vec<(Range<u64>, GraphKernel)> {
        let reached = |marker: &Arc<dyn Marker>| {
            let since_start = nanoseconds(&**marker, &*self.started.marker)?.max(0) as u64;
            Some(whole.end.min(whole.start + since_start))
        };
        let timed = |(kernel, NodeTime { start, stop, .. }): &(GraphKernel, NodeTime)| {
            let start = reached(start)?;
            Some((start..reached(stop)?.max(start), kernel.clone()))
        };
        let mut kernels: Vec<_> = self.inside.iter().filter_map(timed).collect();
        kernels.sort_by_key(|(time, _)| time.start);
        kernels
    }
}

fn nanoseconds(later: &dyn Marker, earlier: &dyn Marker) -> Option<i64> {
    later.milliseconds_since(earlier).ok().map(|time| (f64::from(time) * 1e6) as i64)
}

/// Exit handlers run in reverse, so this one comes before those of the vendor's runtime, which is up by now.
fn collect_before_vendors_exit() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn collect() {
        let _ = crate::os::panic::contain_panic(|| {
            // A marker that follows finished work needs a moment; unfinished work must not hold up the exit.
            // Where a signal has interrupted a call, that call may hold what a marker needs.
            let (Some(_observed), Some(_inside)) = (super::Outermost::enter(), InCall::enter()) else {
                return Ok(());
            };
            for observers in std::iter::repeat_n(super::existing(), 10).flatten() {
                observers.collect_device_work();
                if observers.timeline.has_pending() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
            super::existing().iter().for_each(|observers| observers.timeline.close());
            Ok(())
        });
    }
    crate::os::run_at_exit(&REGISTERED, collect);
}
