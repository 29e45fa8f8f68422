//! What the GPUs share, which lasts from the first `hsa_init` to the end of the process.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use lazyhip::internal::virtual_gpu::{Mutex, Settings, Thread, fault, monotonic_nanoseconds};
use lazyhip::internal::{named_gpu, switch};
use lazyhip_cpu::AddressSpace;
use lazyhip_object::target::Target;

use crate::executable::Loader;
use crate::export::{Attribute, Out, exports};
use crate::handler::Handlers;
use crate::memory::Memory;
use crate::scheduler::Scheduler;
use crate::signal::Signals;
use crate::status::{Result, Status};

pub struct Device {
    pub target: Target,
    /// Each is reported as one multiprocessor.
    pub workers: u32,
    pub has_cooperative_queues: bool,
    /// One for each GPU.
    pub spaces: Vec<Arc<AddressSpace>>,
    pub memory: Memory,
    pub loader: Loader,
    pub signals: Signals,
    pub handlers: Handlers,
    pub scheduler: Scheduler,
}

/// liblazyhip.so looks for this when AMD's runtime does not start.
#[unsafe(export_name = "lazyhip_virtual_gpu")]
static MARK: u8 = 1;

static DEVICE: OnceLock<Result<Device>> = OnceLock::new();
/// The calls of `hsa_init` that no `hsa_shut_down` has matched.
static USERS: Mutex<u64> = Mutex::new(0);

pub fn device() -> Result<&'static Device> {
    DEVICE.get().and_then(|device| device.as_ref().ok()).ok_or(Status::NOT_INITIALIZED)
}

impl Device {
    fn start() -> lazyhip::Result<Self> {
        let settings = Settings::from_variables()?;
        let first = settings.prepare_executor();
        let others: Vec<_> = (1..settings.devices as usize).map(|index| first.sibling(index)).collect();
        let device = Self {
            target: named_gpu()?.map_or(Target::DEFAULT, |gpu| gpu.target),
            workers: settings.workers,
            has_cooperative_queues: !switch("LAZYHIP_NO_COOPERATIVE")?,
            spaces: [vec![first], others].concat(),
            memory: Memory::new(),
            loader: Loader::default(),
            signals: Signals::default(),
            handlers: Handlers::default(),
            scheduler: Scheduler::default(),
        };
        // A thread that is named for lazyhip would be taken for one that the library had left behind.
        const WORKER: &CStr = c"vgpu-worker";
        let with_device = |body: fn(&'static Device)| move || DEVICE.wait().iter().for_each(body);
        let mut threads = (0..device.workers)
            .map(|_| Thread::spawn(WORKER, with_device(|device| device.scheduler.work(device))));
        threads.try_for_each(|thread| thread.map(Thread::detach))?;
        Thread::spawn_for_host(c"vgpu-handlers", with_device(|device| device.handlers.serve()))?.detach();
        Ok(device)
    }
}

/// Tells on stderr what a status cannot, since HIP drops a device or a module without a word.
pub fn explain(status: Status, reason: impl std::fmt::Display) -> Status {
    fault(format_args!("virtual GPU: {reason}"));
    status
}

exports! {
    fn hsa_init() {
        let started = DEVICE.get_or_init(|| Device::start().map_err(|error| explain(Status::ERROR, error)));
        started.as_ref().map(|_| *USERS.lock() += 1).map_err(|&status| status)
    }

    fn hsa_shut_down() {
        let mut users = USERS.lock();
        *users = users.checked_sub(1).ok_or(Status::NOT_INITIALIZED)?;
        if *users == 0 {
            device()?.handlers.forget_all();
        }
        Ok(())
    }

    fn hsa_system_get_info(attribute: u32, value: Attribute) {
        match attribute {
            // The version of HSA, major and minor.
            0 | 1 => value.put(1u16),
            // The clock, and its rate.
            2 => value.put(monotonic_nanoseconds()),
            3 => value.put(1_000_000_000u64),
            // SVM, SVM by default, `mwaitx`, dma-buf, virtual memory and XNACK.
            0x201..=0x206 => value.put(false),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    fn hsa_system_extension_supported(_extension: u16, _major: u16, _minor: u16, supported: Out<bool>) {
        supported.set(false)
    }

    fn hsa_agent_extension_supported(_extension: u16, _agent: u64, _major: u16, _minor: u16, supported: Out<bool>) {
        supported.set(false)
    }
}
