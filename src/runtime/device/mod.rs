//! The devices as a HIP program sees them: which is current, and what has been set on each.

mod serialization;
mod teardown;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, MutexGuard};

use once_cell::race::OnceBox;
use serialization::Serialization;

use super::Runtime;
use super::multi_launch::Barriers;
use super::ordering::DeviceOrder;
use super::peer::Guests;
use super::stream::Stream;
use crate::abi::Abi;
use crate::device::{Device, Properties};
use crate::error::{Result, Status};
use crate::handle::{Handle, new_handle};
use crate::os::sync::Mutex;

const DEFAULT_STACK_LIMIT: u32 = 1024;

thread_local! {
    static CURRENT: Cell<usize> = const { Cell::new(0) };
    static HAS_CHOSEN: Cell<bool> = const { Cell::new(false) };
}

/// What a program may set on a device and read back.
pub struct Settings {
    pub flags: u32,
    /// The limits on the printf buffer and the heap. They are only remembered: the devices grow each on demand.
    buffer_limits: [u64; 2],
    pub pool: Handle,
}

pub(super) struct DeviceState {
    pub order: DeviceOrder,
    pub null_stream: OnceBox<Arc<Stream>>,
    /// By `pthread_t`. A thread's end goes unnoticed, which needs no thread-local destructor; the
    /// stream passes to the next thread that is given the same id.
    pub per_thread_streams: Mutex<BTreeMap<libc::pthread_t, Arc<Stream>>>,
    pub default_pool: Handle,
    /// The devices that have peer access to it.
    pub guests: Guests,
    pub barriers: Barriers,
    /// In HIP a context is only another name for its device.
    context: Handle,
    settings: Mutex<Settings>,
    /// Every launch reads it.
    stack_limit: AtomicU32,
    pub kernel_serialization: Serialization,
    pub transfer_serialization: Serialization,
    /// The addresses of the functions that streams and graphs have been given.
    host_functions: Mutex<BTreeSet<u64>>,
    pub device: Arc<dyn Device>,
}

impl Settings {
    fn new(pool: Handle) -> Self {
        Self { flags: 0, buffer_limits: [1 << 20, 8 << 20], pool }
    }
}

impl DeviceState {
    pub fn new(abi: Abi, device: Arc<dyn Device>, default_pool: Handle) -> Self {
        Self {
            order: DeviceOrder::default(),
            null_stream: OnceBox::new(),
            per_thread_streams: Mutex::default(),
            default_pool,
            guests: Guests::default(),
            barriers: Barriers::default(),
            context: new_handle(),
            settings: Mutex::new(Settings::new(default_pool)),
            stack_limit: DEFAULT_STACK_LIMIT.into(),
            kernel_serialization: Serialization::of_kernels(abi),
            transfer_serialization: Serialization::of_transfers(),
            host_functions: Mutex::default(),
            device,
        }
    }
}

impl Runtime {
    pub fn device_count(&self) -> usize {
        self.devices.len()
    }

    /// Checks a device's number.
    pub fn index(&self, device: i32) -> Result<usize> {
        let index = usize::try_from(device).ok().filter(|&index| index < self.devices.len());
        index.ok_or_else(|| Status::InvalidDevice.because(format!("there is no device {device}")))
    }

    pub fn current_device(&self) -> usize {
        CURRENT.get()
    }

    pub fn set_device(&self, device: i32) -> Result<()> {
        CURRENT.set(self.index(device)?);
        HAS_CHOSEN.set(true);
        Ok(())
    }

    /// Makes the first of the list current, unless this thread has set a device itself.
    pub fn set_valid_devices(&self, devices: &[i32]) -> Result<()> {
        let indices = devices.iter().map(|&device| self.index(device)).collect::<Result<Vec<_>>>()?;
        indices.first().filter(|_| !HAS_CHOSEN.get()).inspect(|&&first| CURRENT.set(first));
        Ok(())
    }

    pub(super) fn device(&self, index: usize) -> &dyn Device {
        &*self.devices[index].device
    }

    /// For what does not depend on [the GPU that is reported](Self::reported), which this leaves unsettled.
    pub fn properties(&self, device: i32) -> Result<&Properties> {
        Ok(self.device(self.index(device)?).properties())
    }

    pub fn settings(&self, index: usize) -> MutexGuard<'_, Settings> {
        self.devices[index].settings.lock()
    }

    pub(super) fn stack_limit(&self, index: usize) -> u32 {
        self.devices[index].stack_limit.load(Ordering::Relaxed)
    }

    /// Of the current device. The numbers are those of `hipLimit_t`.
    pub fn limit(&self, limit: i32) -> Result<u64> {
        match limit {
            0 => Ok(self.stack_limit(self.current_device()).into()),
            1 | 2 => Ok(self.settings(self.current_device()).buffer_limits[limit as usize - 1]),
            // HIP 7 has limits on scratch memory, numbered from 0x1000, and takes any lower number for a limit.
            3..=0x1002 if self.abi.major >= 7 => {
                Err(Status::UnsupportedLimit.because("the device has no such limit"))
            }
            _ if limit < 0 || self.abi.is_before_5_3() => {
                Err(Status::UnsupportedLimit.because("no such limit"))
            }
            _ => Err(Status::InvalidValue.because("no such limit")),
        }
    }

    pub fn set_limit(&self, limit: i32, bytes: u64) -> Result<()> {
        self.limit(limit)?;
        if limit == 0 {
            let largest = if self.abi.is_at_least(6, 4) { 262_072 } else { 131_056 };
            Status::InvalidValue.unless(bytes <= largest, "more stack than a thread can have")?;
            self.devices[self.current_device()].stack_limit.store(bytes as u32, Ordering::Relaxed);
        } else {
            self.settings(self.current_device()).buffer_limits[limit as usize - 1] = bytes;
        }
        Ok(())
    }

    pub fn context_of(&self, device: i32) -> Result<Handle> {
        Ok(self.devices[self.index(device)?].context)
    }

    pub fn device_of_context(&self, context: Handle) -> Result<i32> {
        let index = self.devices.iter().position(|state| state.context == context);
        index.map(|index| index as i32).ok_or_else(|| Status::InvalidContext.because("no such context"))
    }

    /// Free and total bytes of the current device.
    pub fn memory_info(&self) -> Result<(u64, u64)> {
        let device = self.device(self.current_device());
        Ok((device.free_memory()?, device.properties().total_memory))
    }

    pub fn synchronize_device(&self) -> Result<()> {
        self.refuse_during_any_capture()?;
        let waited = self.device(self.current_device()).synchronize();
        self.shrink_pools(self.current_device());
        waited
    }

    /// Waits for all of a device's streams, in a call whose status programs often ignore.
    pub(super) fn drain(&self, index: usize) -> Result<()> {
        let waited = self.device(index).drain();
        self.shrink_pools(index);
        waited
    }

    /// Waits for every device, even past one that has faulted, and gives the first fault.
    pub(super) fn drain_all(&self) -> Result<()> {
        (0..self.devices.len()).map(|device| self.drain(device)).fold(Ok(()), Result::and)
    }

    /// Destroys a device's streams and allocations. Modules and peer access stay, as with AMD's runtime.
    pub fn reset_device(&self, device: i32) -> Result<()> {
        let index = self.index(device)?;
        if self.stays_stalled() {
            self.abandon_held_work([index]);
        }
        // A fault in the work that is being thrown away is of no interest.
        let _ = self.device(index).synchronize();
        let state = &self.devices[index];
        let mut streams = self.streams.remove_where(|stream| stream.device == index);
        streams.extend(state.per_thread_streams.take().into_values());
        streams.iter().for_each(|stream| self.abandon_stream(stream));
        self.free_all(index);
        self.trim_graph_memory(index);
        self.pools.remove_where(|pool| pool.device == index && pool.handle != state.default_pool);
        self.pools.get(state.default_pool).iter().for_each(|pool| pool.trim_to(0));
        state.stack_limit.store(DEFAULT_STACK_LIMIT, Ordering::Relaxed);
        *self.settings(index) = Settings::new(state.default_pool);
        Ok(())
    }
}
