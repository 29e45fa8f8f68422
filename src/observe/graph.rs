//! The kernels inside a graph's launch. The runtime times them, and they travel with the launch's own span.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{KernelId, Work};
use crate::device::{Launch, NodeTime};
use crate::os::sync::Mutex;
use crate::os::thread;

/// A kernel node, as the trace and the summary show it.
#[derive(Clone)]
pub(crate) struct GraphKernel {
    pub name: Arc<str>,
    pub work: Work,
}

pub(crate) type TimedKernels = Vec<(GraphKernel, NodeTime)>;

impl GraphKernel {
    /// `key` is the key or handle that the program named the kernel by. `None` if nobody wants kernels' times.
    pub fn describe(key: u64, launch: &Launch) -> Option<Self> {
        let observers = super::existing().filter(|observers| observers.times_calls())?;
        let (kernel, shared_bytes) = (KernelId::Key(key), launch.dynamic_shared_bytes.into());
        let work = Work::Kernel { kernel, grid: launch.tiling().blocks(), block: launch.block, shared_bytes };
        let name = observers.kernel_names.get_or(kernel, || Some(launch.kernel.traits().name.clone()));
        Some(Self { name, work })
    }
}

/// Reports the kernels of the graph that this thread's call is launching.
pub(crate) fn note_graph_kernels(kernels: TimedKernels) {
    if let Some(observers) = super::existing().filter(|_| !kernels.is_empty()) {
        let _unclaimed = observers.graph_kernels.0.lock().insert(thread::current(), kernels);
    }
}

/// What each thread has reported, until its call ends.
#[derive(Default)]
pub(crate) struct ReportedKernels(Mutex<BTreeMap<libc::pthread_t, TimedKernels>>);

impl ReportedKernels {
    pub fn take(&self) -> TimedKernels {
        self.0.lock().remove(&thread::current()).unwrap_or_default()
    }
}

/// Spans on one track cannot overlap, and a graph's branches can. Takes spans in order of their starts, and
/// gives each the first lane that is free.
#[derive(Default)]
pub(super) struct Lanes {
    busy_until: Vec<u64>,
}

impl Lanes {
    pub fn place(&mut self, time: &Range<u64>) -> usize {
        let lane = self.busy_until.iter().position(|&end| end <= time.start).unwrap_or(self.busy_until.len());
        self.busy_until.resize(self.busy_until.len().max(lane + 1), 0);
        self.busy_until[lane] = time.end;
        lane
    }
}

#[test]
fn only_spans_that_overlap_get_other_lanes() {
    let mut lanes = Lanes::default();
    assert_eq!([0..4, 4..9, 4..6, 5..7, 6..8, 9..10].map(|time| lanes.place(&time)), [0, 0, 1, 2, 1, 0]);
}
