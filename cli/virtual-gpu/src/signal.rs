//! Signals: 64-bit counters that the host, the queues and kernels all change and wait for.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use lazyhip::internal::virtual_gpu::{Mutex, monotonic_nanoseconds};

use crate::agent::Agent;
use crate::device::{Device, device};
use crate::event_count::EventCount;
use crate::export::{Out, exports};
use crate::memory::DevicePages;
use crate::scheduler;
use crate::status::{Result, Status};

/// Moves on whenever a signal may have changed. A kernel changes one by a plain atomic, so that is also after
/// each time slice.
pub static CHANGES: EventCount = EventCount::new();

const SIGNALS_PER_BLOCK: usize = 1024;

/// `amd_signal_t`, which AMD's device libraries use directly. A handle is its address.
#[repr(C, align(64))]
pub struct Signal {
    kind: AtomicI64,
    value: AtomicI64,
    /// With no mailbox, a kernel sends no interrupt.
    mailbox_and_event: [AtomicU64; 2],
    /// When the work that completed it started and ended.
    times: [AtomicU64; 2],
}

/// Signals are never unmapped, so even a destroyed one's handle is a valid reference.
pub type Handle = Option<&'static Signal>;

/// `hsa_signal_condition_t`, with the value to compare with.
#[derive(Clone, Copy)]
pub struct Condition {
    pub relation: u32,
    pub operand: i64,
}

impl Condition {
    pub fn holds(self, value: i64) -> bool {
        match self.relation {
            0 => value == self.operand,
            1 => value != self.operand,
            2 => value < self.operand,
            _ => value >= self.operand,
        }
    }
}

impl Signal {
    pub fn handle(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    pub fn load(&self) -> i64 {
        self.value.load(SeqCst)
    }

    /// Says that work which began at `started` has ended.
    pub fn complete(&self, started: u64) {
        self.times[0].store(started, Relaxed);
        self.times[1].store(monotonic_nanoseconds(), Relaxed);
        self.value.fetch_sub(1, SeqCst);
        CHANGES.notify_all();
    }

    fn change(&self, change: impl FnOnce(&AtomicI64)) {
        change(&self.value);
        CHANGES.notify_all();
        // It may be a doorbell, or what a barrier or a copy waits for.
        scheduler::wake();
    }
}

/// Keeps a signal from being reused.
pub struct Owner {
    pub signal: &'static Signal,
    device: &'static Device,
}

impl Owner {
    pub fn new(device: &'static Device, value: i64) -> Result<Self> {
        const USER: i64 = 1;
        let mut unused = device.signals.unused.lock();
        if unused.is_empty() {
            let pages =
                DevicePages::new(device, Agent::Cpu, (SIGNALS_PER_BLOCK * size_of::<Signal>()) as u64)?;
            // SAFETY: the pages are zeroed, aligned and that long, and are kept to the end of the process.
            unused.extend(unsafe { &*(pages.address() as *const [Signal; SIGNALS_PER_BLOCK]) });
            device.signals.blocks.lock().push(pages);
        }
        let signal = unused.pop_front().ok_or(Status::OUT_OF_RESOURCES)?;
        signal.kind.store(USER, Relaxed);
        signal.times.iter().for_each(|time| time.store(0, Relaxed));
        signal.value.store(value, SeqCst);
        Ok(Self { signal, device })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.device.signals.unused.lock().push_back(self.signal);
    }
}

#[derive(Default)]
pub struct Signals {
    blocks: Mutex<Vec<DevicePages>>,
    unused: Mutex<VecDeque<&'static Signal>>,
    /// Those that the caller has created and not destroyed, by handle.
    created: Mutex<BTreeMap<u64, Arc<Owner>>>,
}

impl Signals {
    pub fn retain(&self, handle: u64) -> Result<Arc<Owner>> {
        self.created.lock().get(&handle).cloned().ok_or(Status::INVALID_SIGNAL)
    }
}

fn create(value: i64, handle: &Out<u64>) -> Result {
    let device = device()?;
    let owner = Owner::new(device, value)?;
    handle.set(owner.signal.handle())?;
    device.signals.created.lock().insert(owner.signal.handle(), Arc::new(owner));
    Ok(())
}

fn times_of(signal: Handle) -> Result<[u64; 2]> {
    Ok(signal.ok_or(Status::INVALID_SIGNAL)?.times.each_ref().map(|time| time.load(Relaxed)))
}

exports! {
    fn hsa_signal_create(value: i64, _consumers: u32, _list: usize, handle: Out<u64>) {
        create(value, &handle)
    }

    fn hsa_amd_signal_create(value: i64, _consumers: u32, _list: usize, attributes: u64, handle: Out<u64>) {
        const BETWEEN_PROCESSES: u64 = 2;
        Status::ERROR.unless(attributes & BETWEEN_PROCESSES == 0)?;
        create(value, &handle)
    }

    fn hsa_signal_destroy(handle: u64) {
        device()?.signals.created.lock().remove(&handle).map(drop).ok_or(Status::INVALID_SIGNAL)
    }

    fn hsa_amd_signal_value_pointer(signal: Handle, pointer: Out<&'static AtomicI64>) {
        pointer.set(&signal.ok_or(Status::INVALID_SIGNAL)?.value)
    }

    fn hsa_amd_profiling_get_dispatch_time(_agent: u64, signal: Handle, times: Out<[u64; 2]>) {
        times.set(times_of(signal)?)
    }

    fn hsa_amd_profiling_get_async_copy_time(signal: Handle, times: Out<[u64; 2]>) {
        times.set(times_of(signal)?)
    }

    /// Times are always kept.
    fn hsa_amd_profiling_set_profiler_enabled(_queue: usize, _enable: i32) {
        Ok(())
    }

    fn hsa_amd_profiling_async_copy_enable(_enable: bool) {
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_load_relaxed(signal: &Signal) -> i64 {
    signal.load()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_silent_store_relaxed(signal: &Signal, value: i64) {
    signal.value.store(value, SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_relaxed(signal: &Signal, value: i64) {
    hsa_signal_store_screlease(signal, value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_screlease(signal: &Signal, value: i64) {
    signal.change(|current| current.store(value, SeqCst));
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_add_relaxed(signal: &Signal, value: i64) {
    signal.change(|current| _ = current.fetch_add(value, SeqCst));
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_subtract_relaxed(signal: &Signal, value: i64) {
    hsa_signal_add_relaxed(signal, value.wrapping_neg());
}

/// Gives the value that it last saw. It sleeps even where it is asked to spin, since the GPU needs the processor.
#[unsafe(no_mangle)]
extern "C" fn hsa_signal_wait_scacquire(
    signal: &Signal,
    relation: u32,
    operand: i64,
    limit: u64,
    _: u32,
) -> i64 {
    let deadline = monotonic_nanoseconds().saturating_add(limit);
    loop {
        let (seen, value) = (CHANGES.read(), signal.load());
        let left = deadline.saturating_sub(monotonic_nanoseconds());
        if (Condition { relation, operand }).holds(value) || left == 0 {
            return value;
        }
        CHANGES.wait(seen, Some(Duration::from_nanos(left)));
    }
}
