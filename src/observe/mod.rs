//! The observers: the trace, the summary, the leak check, the checks of kernels, injected failures, the ban on starting, and what a
//! kernel's fault does to the process. Each exists only when a variable asks for it.
//!
//! They only record and report. The backends give them spans and faults, and `hip` gives them calls.

mod call;
pub(crate) mod check;
pub(crate) mod clock;
mod fault;
mod graph;
mod injection;
mod kernel_names;
pub(crate) mod leaks;
mod origin;
mod summary;
mod text;
pub(crate) mod timeline;
mod trace;
mod verdict;

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use call::Call;
pub use call::{Argument, Effect, KernelId, Outermost, Resource, Value, Work};
use check::Checks;
pub use check::prepare_check_report;
use fault::OnFault;
pub(crate) use fault::kernel_fault;
use graph::ReportedKernels;
pub(crate) use graph::{GraphKernel, TimedKernels, note_graph_kernels};
pub use injection::Injection;
use kernel_names::KernelNames;
use leaks::Leaks;
use summary::Summary;
pub use text::{counted, printable};
use timeline::Timeline;
use trace::Trace;
pub use trace::prepare_trace;
pub use verdict::CHECK_FAILED;

use crate::error::{Error, Result};
use crate::lifecycle::reentry;
use crate::os::panic::contain_panic;
use crate::os::thread::Uncancellable;
use crate::{config, log, os};

#[derive(Default)]
pub struct Observers {
    pub(crate) trace: Option<Trace>,
    pub(crate) summary: Option<Summary>,
    pub(crate) leaks: Option<Leaks>,
    pub(crate) checks: Option<Arc<Checks>>,
    forbid_start: bool,
    /// Filled by the C side, which knows the functions' names.
    pub injections: OnceLock<Vec<Injection>>,
    /// The error of an invalid setting. Carrying on without it could pass a test that was meant to fail.
    refusal: OnceLock<Error>,
    pub(crate) kernel_names: KernelNames,
    pub(crate) timeline: Timeline,
    pub(crate) graph_kernels: ReportedKernels,
}

/// Null until the variables have been read, and `NONE` if they ask for nothing.
static OBSERVERS: AtomicPtr<Observers> = AtomicPtr::new(ptr::null_mut());
const NONE: *mut Observers = ptr::dangling_mut();

/// The observers, if any are wanted. The first call reads the variables; later ones cost a load.
#[inline]
pub fn observers() -> Option<&'static Observers> {
    if OBSERVERS.load(Ordering::Acquire).is_null() {
        set_up();
    }
    existing()
}

#[inline]
fn existing() -> Option<&'static Observers> {
    // SAFETY: any other pointer is a box that only `unload` frees.
    Some(OBSERVERS.load(Ordering::Acquire))
        .filter(|&pointer| pointer != NONE)
        .and_then(|pointer| unsafe { pointer.as_ref() })
}

#[cold]
fn set_up() {
    let wanted = Observers::from_variables().unwrap_or_else(|error| {
        let observers = Observers::default();
        observers.refuse(error);
        Some(observers)
    });
    if wanted.is_some() {
        start_afresh_in_children();
    }
    let pointer = wanted.map_or(NONE, |observers| Box::into_raw(Box::new(observers)));
    if OBSERVERS.compare_exchange(ptr::null_mut(), pointer, Ordering::AcqRel, Ordering::Acquire).is_err()
        && pointer != NONE
    {
        // SAFETY: another thread was first, so nobody has seen this box.
        drop(unsafe { Box::from_raw(pointer) });
    }
}

/// A forked child abandons its parent's observers, whose locks may be held, and reports only its own calls.
fn start_afresh_in_children() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn abandon() {
        OBSERVERS.store(ptr::null_mut(), Ordering::Relaxed);
        trace::note_fork();
    }
    os::run_at_forks(&REGISTERED, [None, None, Some(abandon)]);
}

/// Checks the observers' variables, and creates nothing.
pub fn check_variables() -> Result<()> {
    OnFault::from_variable().and(Observers::from_variables().map(drop))
}

impl Observers {
    fn from_variables() -> Result<Option<Self>> {
        let is_paused = config::switch("LAZYHIP_TRACE_PAUSED")?;
        let observers = Self {
            trace: config::variable("LAZYHIP_TRACE").map(|path| Trace::new(path, !is_paused)),
            summary: config::switch("LAZYHIP_SUMMARY")?.then(Summary::default),
            leaks: config::switch("LAZYHIP_LEAKS")?.then(Leaks::default),
            checks: Checks::from_variables()?,
            forbid_start: config::switch("LAZYHIP_FORBID_INIT")?,
            ..Self::default()
        };
        let wanted = observers.times_calls()
            || observers.leaks.is_some()
            || observers.checks.is_some()
            || observers.forbid_start;
        Ok((wanted || Injection::requested().is_some()).then_some(observers))
    }

    /// The trace, unless `hipProfilerStop` has paused it.
    #[inline]
    pub(crate) fn running_trace(&self) -> Option<&Trace> {
        self.trace.as_ref().filter(|trace| trace.is_on())
    }

    pub(crate) fn times_calls(&self) -> bool {
        self.trace.is_some() || self.summary.is_some()
    }

    /// Makes every start fail with `error`.
    pub fn refuse(&self, error: Error) {
        log::fault(format_args!("{error}"));
        self.refusal.get_or_init(|| error);
    }

    /// Passes on the device work that has finished.
    pub(crate) fn collect_device_work(&self) {
        if !self.timeline.has_pending() {
            return;
        }
        let _deferred = Uncancellable::new();
        self.timeline.collect(|span| {
            self.trace.iter().for_each(|trace| trace.device_span(&span));
            self.summary.iter().for_each(|summary| summary.note_device_time(&span));
        });
    }

    fn has_found_mistakes(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.conclude())
    }

    /// Writes what is still to be written of the other observers, and says whether there are leaks.
    fn conclude(&self) -> bool {
        // A signal handler that exits leaves a call behind, which may hold any lock. Each report does what it can.
        let attempt = |report: &dyn Fn()| {
            _ = contain_panic(|| {
                report();
                Ok(())
            })
        };
        let is_interrupted = reentry::is_in_call() || Outermost::enter().is_none();
        if !is_interrupted {
            self.collect_device_work();
        }
        attempt(&|| self.trace.iter().for_each(Trace::stop_buffering));
        attempt(&|| {
            self.summary.iter().for_each(|summary| log::say(&summary.report(self.timeline.untimed())))
        });
        let missed = self.injections.get().into_iter().flatten().filter_map(Injection::miss);
        missed.for_each(|miss| log::say(&miss));
        let Some(leaks) = &self.leaks else { return false };
        if is_interrupted {
            // What the exit handlers released has gone unseen.
            log::say("leaks were not checked: the process is exiting from inside a HIP call");
            return false;
        }
        leaks.report().inspect(|report| verdict::fail(report)).is_some()
    }
}

/// Runs before `call` starts a backend, and may prevent that.
pub(crate) fn starting(call: &'static str) -> Result<()> {
    OnFault::from_variable()?.install();
    let Some(observers) = observers() else { return Ok(()) };
    observers.refusal.get().cloned().map_or(Ok(()), Err)?;
    observers.checks.iter().try_for_each(|checks| checks.prepare())?;
    if !observers.forbid_start && observers.summary.is_none() {
        return Ok(());
    }
    let stack = origin::Stack::here();
    let origin = format!("{call}, called from {}, {}", stack.caller(), stack.moment());
    observers.summary.iter().for_each(|summary| summary.note_start(&origin));
    if observers.forbid_start {
        verdict::fail(&format!(
            "starting the GPU is forbidden, and it was started by {origin}\n{}",
            stack.backtrace()
        ));
        observers.trace.iter().for_each(Trace::stop_buffering);
        verdict::end_process_now();
    }
    Ok(())
}

/// Runs a step of start-up or of loading, and shows it in the trace.
pub(crate) fn span<T>(category: &str, name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(trace) = existing().and_then(Observers::running_trace) else { return step() };
    let began = clock::now();
    let result = step();
    trace.step(category, name, began..clock::now(), result.as_ref().err());
    result
}

pub(crate) fn is_observing() -> bool {
    existing().is_some()
}

/// Arranges to conclude once every library's destructors have run, since they may still call and free.
pub(crate) fn conclude_at_exit() {
    extern "C" fn conclude(status: i32, _: *mut std::ffi::c_void) {
        let failed =
            contain_panic(|| Ok(existing().is_some_and(|it| it.has_found_mistakes() | it.conclude())));
        if (failed.is_ok_and(|failed| failed) || fault::has_carried_on()) && status as u8 == 0 {
            verdict::change_exit_status();
        }
    }
    unsafe extern "C" {
        fn on_exit(
            handler: extern "C" fn(i32, *mut std::ffi::c_void),
            argument: *mut std::ffi::c_void,
        ) -> i32;
    }
    let has_verdict = is_observing() || fault::has_carried_on();
    // SAFETY: the process is exiting, so the library stays mapped. A handler that is added while the
    // destructors run is called after the last of them.
    if has_verdict && unsafe { on_exit(conclude, ptr::null_mut()) } != 0 {
        conclude(0, ptr::null_mut());
    }
}

/// Concludes and frees. No call may be in progress.
pub(crate) fn unload() {
    if let Some(observers) = existing() {
        if observers.has_found_mistakes() {
            verdict::fail_at_exit();
        }
        observers.conclude();
        // SAFETY: the pointer is a box, and nobody is left to use it.
        drop(unsafe { Box::from_raw(OBSERVERS.swap(NONE, Ordering::AcqRel)) });
    }
}
