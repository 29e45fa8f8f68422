//! One HIP call, as the observers hear of it.

use std::sync::Arc;

use super::Observers;
use super::leaks::Leak;
use super::timeline::Started;
use crate::os::monotonic_nanoseconds;

#[derive(Clone, Copy)]
pub enum Value {
    Nothing,
    Signed(i64),
    Unsigned(u64),
    Address(u64),
    Real(f32),
    Triple([u64; 3]),
    /// The address of a terminated string that lasts for the call, or 0.
    Text(u64),
    /// A `hipError_t` and its name.
    Status(i32, &'static str),
    /// The name of a `hipError_t` that tells of an earlier call.
    EarlierStatus(&'static str),
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub name: &'static str,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Allocation,
    Stream,
    Event,
    Module,
    Graph,
    ExecutableGraph,
    FatBinary,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KernelId {
    Key(u64),
    Function(u64),
}

/// What a call gives a device to do.
#[derive(Clone, Copy)]
pub enum Work {
    Kernel { kernel: KernelId, grid: [u32; 3], block: [u32; 3], shared_bytes: u64 },
    Copy { bytes: u64 },
    Fill { bytes: u64 },
    Graph,
}

/// What a call does, if it succeeds.
#[derive(Clone, Copy)]
pub enum Effect {
    None,
    /// `detail` is an allocation's size, or the address of a fat binary's wrapper.
    Creates {
        resource: Resource,
        detail: u64,
    },
    Destroys(Resource, u64),
    ResetsDevice,
    /// Hands out a function for a name in a module, or for a host's key.
    NamesFunction {
        module: u64,
        name: Value,
    },
    Submits {
        work: Work,
        stream: u64,
    },
}

/// A call that has begun. No lock is held while it lasts.
pub struct Call<'a> {
    observers: &'a Observers,
    pub(super) name: &'static str,
    pub(super) arguments: &'a [Argument],
    pub(super) effect: Effect,
    pub(super) kernel_name: Option<Arc<str>>,
    began: u64,
    on_device: Option<Started>,
    /// Struck off before the call, after which another thread may be given the same address.
    destroyed: Option<Leak>,
}

impl Observers {
    pub fn begin<'a>(&'a self, name: &'static str, arguments: &'a [Argument], effect: Effect) -> Call<'a> {
        let began = monotonic_nanoseconds();
        let mut call = Call {
            observers: self,
            name,
            arguments,
            effect,
            kernel_name: None,
            began,
            on_device: None,
            destroyed: None,
        };
        match effect {
            Effect::Destroys(resource, handle) => {
                call.destroyed = self.leaks.as_ref().and_then(|leaks| leaks.remove(resource, handle))
            }
            Effect::Submits { work, stream } if self.times_calls() => {
                let kernel = if let Work::Kernel { kernel, .. } = work { Some(kernel) } else { None };
                call.kernel_name = kernel.map(|kernel| self.kernel_names.get(kernel));
                call.on_device = self.timeline.start(name, stream, kernel);
            }
            _ => {}
        }
        call
    }

    /// Passes on the device work that has finished.
    pub(super) fn collect_device_work(&self) {
        self.timeline.collect(|span| {
            self.trace.iter().for_each(|trace| trace.device_span(&span));
            self.summary.iter().for_each(|summary| summary.note_device_time(&span));
        });
    }
}

impl Call<'_> {
    /// `created` is the handle or address that the call gave, if its effect is to give one.
    pub fn end(mut self, result: Value, created: u64) {
        let (observers, time) = (self.observers, self.began..monotonic_nanoseconds());
        let failed = matches!(result, Value::Status(code, _) if code != 0);
        // Before the trace is written, which would otherwise count as the work's time.
        if let (false, Some(started), Effect::Submits { work, .. }) =
            (failed, self.on_device.take(), self.effect)
        {
            observers.timeline.stop(started, work, self.kernel_name.clone());
        }
        if let Some(trace) = &observers.trace {
            trace.call(&self, result, created, time.clone());
        }
        if let Some(summary) = &observers.summary {
            summary.note_call(&self, result, time.end - time.start);
        }
        if failed {
            observers.leaks.iter().zip(self.destroyed).for_each(|(leaks, leak)| leaks.restore(leak));
            return;
        }
        match self.effect {
            Effect::Creates { resource, detail } if created != 0 => {
                observers.leaks.iter().for_each(|leaks| leaks.add(resource, created, detail, self.name));
            }
            Effect::Destroys(resource, handle) => observers.kernel_names.forget(resource, handle),
            Effect::ResetsDevice => observers.leaks.iter().for_each(super::Leaks::note_reset),
            Effect::NamesFunction { module, name } => {
                observers.kernel_names.note_function(created, module, name)
            }

            _ => {}
        }
        // Asking AMD's runtime anything overwrites its last error, which after a success is no loss.
        if matches!(result, Value::Status(..)) {
            observers.collect_device_work();
        }
    }
}

impl Value {
    /// The string of a `Text`, while its call lasts. Bytes that are not UTF-8 become U+FFFD.
    pub(super) fn text(self) -> Option<String> {
        let Self::Text(address @ 1..) = self else { return None };
        // SAFETY: whoever made the value promised a terminated string.
        Some(unsafe { std::ffi::CStr::from_ptr(address as *const _) }.to_string_lossy().into_owned())
    }
}
