//! Reporting one HIP call to the observers, and timing the work that it gives a device.

use std::sync::Arc;

use super::Route;
use crate::handle::Handle;
use crate::observe::check::set_current_call;
use crate::observe::leaks::Leak;
use crate::observe::timeline::Started;
use crate::observe::{Argument, Call, Effect, KernelId, Observers, Resource, Value, Work, clock};
use crate::os::thread::Uncancellable;

/// A call, from [`begin`](Self::begin) to [`end`](Self::end). No lock is held in between.
///
/// Both may be called with cancellation on. They hold it back wherever they call a runtime or touch a file.
pub struct ObservedCall<'a> {
    observers: &'a Observers,
    call: Call<'a>,
    began: u64,
    is_traced: bool,
    /// The stream that has been marked before the call's work.
    on_device: Option<(Route, Handle, Started)>,
    /// Taken off the list of live objects before the call, after which another thread may be given the same address.
    destroyed: Option<Leak>,
    launches: Vec<DeviceLaunch>,
}

/// One device's part of a launch on several.
struct DeviceLaunch {
    work: Work,
    kernel_name: Arc<str>,
    on_device: Option<(Route, Handle, Started)>,
}

impl Observers {
    #[inline]
    pub fn call<'a>(&'a self, name: &'static str, arguments: &'a [Argument]) -> ObservedCall<'a> {
        let call = Call { name, arguments, effect: Effect::None, kernel_name: None, is_captured: false };
        ObservedCall {
            observers: self,
            call,
            began: 0,
            is_traced: self.running_trace().is_some(),
            on_device: None,
            destroyed: None,
            launches: Vec::new(),
        }
    }
}

impl ObservedCall<'_> {
    #[inline]
    pub fn begin(&mut self, effect: Effect) {
        self.began = clock::now();
        if !matches!(effect, Effect::None) {
            self.call.effect = effect;
            self.prepare_effect();
        }
        if self.observers.checks.is_some() {
            set_current_call(Some(self.call.name));
        }
    }

    /// For each kernel of a call that launches on several devices.
    pub fn add_launch(&mut self, work: Work, stream: Handle) {
        if let (Work::Kernel { kernel, .. }, true) = (work, self.observers.times_calls()) {
            let _deferred = Uncancellable::new();
            let kernel_name = self.observers.kernel_names.get_or(kernel, || name_of(kernel));
            self.launches.push(DeviceLaunch {
                work,
                kernel_name,
                on_device: self.stamp_start(stream, Some(kernel)),
            });
        }
    }

    fn record_launches(&mut self, failed: bool) {
        let (observers, _deferred) = (self.observers, Uncancellable::new());
        for DeviceLaunch { work, kernel_name, on_device } in self.launches.drain(..).filter(|_| !failed) {
            observers.summary.iter().for_each(|summary| summary.note_launch(&kernel_name));
            if let Some((route, stream, started)) = on_device
                && let Some(stop) = route.stamp(stream)
            {
                observers.timeline.add(started, stop, work, Some(kernel_name), Vec::new());
            }
        }
    }

    fn prepare_effect(&mut self) {
        let observers = self.observers;
        match self.call.effect {
            Effect::Destroys(resource, handle) => {
                self.destroyed = observers.leaks.as_ref().and_then(|leaks| leaks.remove(resource, handle))
            }
            Effect::SwitchesTrace(is_on) => {
                observers.trace.iter().for_each(|trace| trace.switch(is_on));
                self.is_traced |= is_on;
            }
            Effect::Submits { work, stream } if self.is_traced || observers.summary.is_some() => {
                let _deferred = Uncancellable::new();
                let kernel = if let Work::Kernel { kernel, .. } = work { Some(kernel) } else { None };
                self.call.kernel_name =
                    kernel.map(|kernel| observers.kernel_names.get_or(kernel, || name_of(kernel)));
                self.on_device = self.stamp_start(stream, kernel);
                self.call.is_captured = self.on_device.is_none()
                    && kernel.is_some()
                    && matches!(super::route(self.call.name), Ok(Route::Own(runtime)) if runtime.is_capturing(stream));
            }
            _ => {}
        }
    }

    /// Marks the stream, unless it is being captured or the call is bound to fail.
    fn stamp_start(&self, stream: Handle, kernel: Option<KernelId>) -> Option<(Route, Handle, Started)> {
        self.observers.timeline.admit()?;
        // The call would start the backend, make its stream and load its kernel anyway. None of that is the work's time.
        let route = super::route(self.call.name).ok()?;
        if let Route::Own(runtime) = route {
            let device = runtime.stream(stream).ok()?.device;
            if let Some(KernelId::Key(key)) = kernel {
                runtime.kernel_for(key, device).ok()?;
            }
        }
        // Read first, so that the marker cannot have been reached any earlier.
        let submitted = clock::now();
        let marker = route.stamp(stream)?.marker;
        Some((route, stream, Started::new(marker, submitted, matches!(route, Route::Amd(_)), self.is_traced)))
    }

    /// `created` is the handle or address that the call gave, if its effect is to give one.
    pub fn end(&mut self, result: Value, created: u64) {
        let (observers, time) = (self.observers, self.began..clock::now());
        if observers.checks.is_some() {
            set_current_call(None);
        }
        let failed = matches!(result, Value::Status(code, _) if code != 0);
        // Before the trace is written, which would otherwise count as the work's time.
        if !matches!(self.call.effect, Effect::None) {
            self.record_effect(failed, created);
        } else if !self.launches.is_empty() {
            self.record_launches(failed);
        }
        if let Some(trace) = observers.trace.as_ref().filter(|_| self.is_traced) {
            trace.call(&self.call, &result, created, time.clone());
        }
        if let Some(summary) = &observers.summary {
            summary.note_call(&self.call, result, time.end - time.start);
        }
        // Asking AMD's runtime anything overwrites its last error, which after a success is no loss.
        if matches!(result, Value::Status(0, _)) {
            observers.collect_device_work();
        }
    }

    fn record_effect(&mut self, failed: bool, created: u64) {
        let (observers, _deferred) = (self.observers, Uncancellable::new());
        let (leaks, started) = (observers.leaks.iter(), self.on_device.take());
        let is_graph = matches!(self.call.effect, Effect::Submits { work: Work::Graph, .. });
        let inside = if is_graph { observers.graph_kernels.take() } else { Vec::new() };
        if let Some(summary) = &observers.summary {
            inside.iter().for_each(|(kernel, _)| summary.note_launch(&kernel.name));
        }
        match self.call.effect {
            _ if failed => leaks.zip(self.destroyed.take()).for_each(|(leaks, leak)| leaks.restore(leak)),
            Effect::Creates { resource, detail } if created != 0 => {
                // Registration is no time to call AMD's runtime, and no reset touches a fat binary.
                let device = || match (resource, super::current()) {
                    (Resource::FatBinary, _) => 0,
                    // A stream or a pool may be another device's.
                    (Resource::Allocation, Some(Route::Own(runtime)))
                        if let Some(allocation) = runtime.allocation_at(created) =>
                    {
                        allocation.device as i32
                    }
                    _ => current_device(),
                };
                leaks.for_each(|leaks| leaks.add(resource, created, detail, self.call.name, device()));
            }
            Effect::Destroys(resource, handle) => observers.kernel_names.forget(resource, handle),
            Effect::ResetsDevice(device) => {
                leaks.for_each(|leaks| leaks.note_reset(device.unwrap_or_else(current_device)))
            }
            Effect::NamesFunction { module, name } => {
                observers.kernel_names.note_function(created, module, name)
            }
            Effect::Submits { work, .. } if let Some((route, stream, started)) = started => {
                let Some(stop) = route.stamp(stream) else { return };
                // After a blocking copy the program may count on an idle stream. If earlier work is pending, it did not block.
                if matches!(work, Work::Copy { is_blocking: true, .. }) && started.marker.has_passed() {
                    let _ = stop.marker.synchronize();
                }
                observers.timeline.add(started, stop, work, self.call.kernel_name.clone(), inside);
            }
            _ => {}
        }
    }
}

/// Only for after a call that has succeeded, since asking AMD's runtime overwrites its last error.
fn current_device() -> i32 {
    let mut device = 0;
    match super::current() {
        Some(Route::Own(runtime)) => device = runtime.current_device() as i32,
        // SAFETY: the only pointer is to a local.
        Some(Route::Amd(vendor)) => _ = unsafe { vendor.0.api.hipGetDevice(&mut device) },
        None => {}
    }
    device
}

/// For a function that no call has named, such as one that the program has enumerated.
fn name_of(kernel: KernelId) -> Option<String> {
    let (KernelId::Key(handle) | KernelId::Function(handle)) = kernel;
    let Route::Own(runtime) = super::current()? else { return None };
    Some(runtime.function(handle).ok()?.name.to_string_lossy().into_owned())
}
