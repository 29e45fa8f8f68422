//! What is waited for when a library is closed, and when the process exits.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::device::Marker;
use crate::lifecycle::{self, TeardownStage, reentry};
use crate::log;
use crate::os::stack;
use crate::runtime::value::STALL_LIMIT;
use crate::runtime::{Allocation, AllocationKind, Runtime};

const NOTICE_AFTER: Duration = Duration::from_secs(5);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(5);

impl Runtime {
    /// Lets the work that has been submitted finish, so that its output and its faults are not lost.
    pub(crate) fn finish_work(&self, stage: TeardownStage) {
        static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);
        static HAS_SEEN_A_BINARY_EXIT: AtomicBool = AtomicBool::new(false);
        let is_repeat =
            matches!(stage, TeardownStage::BinaryExits) && HAS_SEEN_A_BINARY_EXIT.swap(true, Relaxed);
        if is_repeat || HAS_GIVEN_UP.load(Relaxed) || !lifecycle::vendors_are_alive() {
            return;
        }
        let (mut ends, began) = (self.ends_of_work(), Instant::now());
        // An exit from a signal handler, such as Ctrl-C's, should be prompt. A host function would wait for itself.
        if !ends.is_empty() && (stack::is_in_signal_handler() || lifecycle::is_in_host_function()) {
            return HAS_GIVEN_UP.store(true, Relaxed);
        }
        let timeout = match stage {
            TeardownStage::BinaryExits if self.abi.is_at_least(6, 2) => Duration::MAX,
            TeardownStage::DevicesExit if self.abi.is_at_least(6, 2) => TeardownStage::LONG_TIMEOUT,
            _ => TeardownStage::SHORT_TIMEOUT,
        };
        let mut last_progress = began;
        loop {
            if !self.is_stalled() {
                last_progress = Instant::now();
            } else if matches!(stage, TeardownStage::BinaryExits) {
                // An exit handler that is yet to run may write the value.
                return;
            } else if last_progress.elapsed() > STALL_LIMIT {
                self.abandon_held_work(0..self.devices.len());
            }
            ends.retain(|end| matches!(end.is_reached(), Ok(false)));
            let waited = began.elapsed();
            if ends.is_empty() {
                break;
            } else if waited > timeout {
                // Closing the library is the host's own way to say that it wants no more.
                let tell = if matches!(stage, TeardownStage::Unload) { log::debug } else { log::notice };
                tell(format_args!("abandoning device work that the program never waited for"));
                return HAS_GIVEN_UP.store(true, Relaxed);
            } else if waited > NOTICE_AFTER {
                log::notice(format_args!("the exit waits for device work, as it does from HIP 6.2 on"));
            }
            std::thread::sleep(MAX_POLL_INTERVAL.min(waited / 8));
        }
        // The host's destructors may use a device's variables until the end. A fault here has been printed.
        if !matches!(stage, TeardownStage::BinaryExits) {
            let _ = self.finalize_registered();
        }
    }

    /// A marker at the end of each stream that has work.
    fn ends_of_work(&self) -> Vec<Arc<dyn Marker>> {
        let mut streams = self.streams.all();
        for state in &self.devices {
            streams.extend(state.null_stream.get().cloned());
            streams.extend(state.per_thread_streams.lock().values().cloned());
        }
        let busy = streams.iter().filter(|stream| matches!(stream.queue.is_idle(), Ok(false)));
        busy.filter_map(|stream| stream.queue.mark(false).ok()).collect()
    }

    /// Notes a function that a stream may come to call.
    pub(in crate::runtime) fn note_host_function(&self, address: u64) {
        self.devices[self.current_device()].host_functions.lock().insert(address);
    }

    /// For a library that is about to be unmapped from `span`. Work in flight keeps its kernels loaded, but cannot
    /// keep its host functions, its registered memory or its managed variables. If it has any, the work is waited for.
    pub(crate) fn before_library_unload(&self, span: Range<u64>, has_managed_variables: bool) {
        static IS_FIRST: AtomicBool = AtomicBool::new(true);
        let is_registered = |allocation: &Allocation| allocation.kind == AllocationKind::Registered;
        let registered = self.allocations.remove_within(span.clone(), is_registered);
        let functions = self
            .devices
            .iter()
            .map(|state| state.host_functions.lock().extract_if(span.clone(), |_| true).count());
        let is_needed = functions.sum::<usize>() > 0 || !registered.is_empty() || has_managed_variables;
        // AMD's runtime waits for the first library that goes, whatever it has.
        let is_first_unload = self.abi.is_at_least(6, 2) && IS_FIRST.swap(false, Relaxed);
        if (is_needed || is_first_unload)
            && lifecycle::vendors_are_alive()
            && !lifecycle::is_in_host_function()
        {
            reentry::forbid_while_waiting();
            if self.stays_stalled() {
                if !is_needed {
                    return;
                }
                self.abandon_held_work(0..self.devices.len());
            }
            let _ = self.drain_all();
        }
    }
}

impl Drop for Runtime {
    /// A GPU's driver waits for work before it frees memory, but not before it unmaps any.
    fn drop(&mut self) {
        if lifecycle::vendors_are_alive() && !self.allocations.matching(Allocation::is_mapping).is_empty() {
            let gpus = self.devices.iter().filter(|state| state.device.properties().freeing_waits);
            gpus.for_each(|state| _ = state.device.drain());
        }
    }
}
