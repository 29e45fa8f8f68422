//! Kernels that may be waiting for something that has yet to be launched.
//!
//! The driver loads a module only when the GPU is idle, and until then holds up every thread's calls. With a
//! kernel spinning until the host or a later kernel acts, that is never. So nothing is loaded while one may run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::backend::nvidia::activity::Activity;
use crate::backend::nvidia::queue;
use crate::device::Marker;
use crate::error::{Result, Status};
use crate::log;
use crate::os::sync::Mutex;

/// How long a load is held up before the user is told why.
const SILENT_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_micros(200);

pub struct Waiters {
    activity: Arc<Activity>,
    /// Whether one has been launched that `markers` are not behind. Launches pay only for setting this.
    is_unmarked: AtomicBool,
    markers: Mutex<Vec<Arc<dyn Marker>>>,
}

impl Waiters {
    pub fn new(activity: &Arc<Activity>) -> Self {
        Self {
            activity: Arc::clone(activity),
            is_unmarked: AtomicBool::new(false),
            markers: Mutex::default(),
        }
    }

    /// For once the launch is in its stream.
    pub fn note_launch(&self) {
        self.is_unmarked.store(true, SeqCst);
    }

    pub fn may_be_running(&self) -> bool {
        let mut markers = self.markers.lock();
        if self.is_unmarked.swap(false, SeqCst) {
            let busy = self.activity.busy_streams().into_iter();
            *markers = busy.filter_map(|stream| queue::mark(&stream, false).ok()).collect();
        }
        markers.retain(|marker| !marker.has_passed());
        !markers.is_empty()
    }

    /// Fails with [`Status::NotReady`].
    pub fn refuse_if_running(&self) -> Result<()> {
        Status::NotReady.unless(!self.may_be_running(), "a kernel that waits may be running")
    }

    /// Waits outside the driver, so that other threads can still do what the kernels are waiting for.
    pub fn outlast(&self, newcomer: &str) {
        let mut silent_until = Some(Instant::now() + SILENT_WAIT);
        // Others that are launched meanwhile must not keep this thread here for ever.
        let ahead = if self.may_be_running() { self.markers.lock().clone() } else { Vec::new() };
        while !ahead.iter().all(|marker| marker.has_passed()) {
            if silent_until.take_if(|until| Instant::now() > *until).is_some() {
                log::notice(format_args!(
                    "NVIDIA cannot load kernel {newcomer} until those that are running have ended. If one is \
                     waiting for it, launch it once beforehand, or raise LAZYHIP_STANDBY_MB"
                ));
            }
            std::thread::sleep(POLL);
        }
    }
}
