//! The embedded kernels on a CPU or NVIDIA device.

use std::sync::Arc;

use super::engine::{DeviceInfo, Direction, Engine, Started};
use super::kernels::{Embedded, bundle_for};
use crate::backend::{Backend, Instance};
use crate::config;
use crate::device::{Command, Device, Gpu, Kernel, Launch, Memory, MemoryKind, Properties, Queue, Transfer};
use crate::error::{Result, Status};

struct OnDevice {
    /// It never waits for a HIP program's streams, and so inherits none of their faults on the CPU.
    queue: Box<dyn Queue>,
    kernels: Vec<Arc<dyn Kernel>>,
    device: Arc<dyn Device>,
}

/// Loads the kernels on the first of the backend's devices that takes them.
pub fn start(backend: Backend, instance: Arc<Instance>, devices: &[Arc<dyn Device>]) -> Result<Started> {
    let gpu = config::named_gpu()?.unwrap_or(Gpu::GFX1030);
    let mut reasons = Vec::new();
    for (chosen, device) in devices.iter().enumerate() {
        match OnDevice::new(device, &gpu) {
            Ok(engine) => {
                let infos = devices
                    .iter()
                    .enumerate()
                    .map(|(index, device)| describe(backend, device.properties_as(&gpu), index == chosen));
                return Ok(Started { engine: Box::new(engine), devices: infos.collect(), backend: instance });
            }
            Err(error) => reasons.push(format!("{}: {error}", device.properties().name)),
        }
    }
    Err(Status::NoDevice.because(reasons.join("; ")))
}

fn describe(backend: Backend, properties: Properties, in_use: bool) -> DeviceInfo {
    DeviceInfo {
        backend,
        name: properties.name,
        target: properties.architecture,
        total_memory: properties.total_memory,
        multiprocessors: properties.multiprocessors,
        cooperative_launch: properties.cooperative_launch,
        in_use,
    }
}

impl OnDevice {
    fn new(device: &Arc<dyn Device>, gpu: &Gpu) -> Result<Self> {
        let bundle = bundle_for(&gpu.target);
        let module =
            crate::observe::span("module", "load the embedded kernels", || device.load(bundle, &gpu.target))?;
        let kernels = Embedded::COMMON.iter().map(|kernel| module.kernel(&kernel.name().to_string_lossy()));
        Ok(Self {
            kernels: kernels.collect::<Result<_>>()?,
            queue: device.queue(0)?,
            device: Arc::clone(device),
        })
    }
}

impl Engine for OnDevice {
    fn free_memory(&self) -> Result<u64> {
        self.device.free_memory()
    }

    fn allocate(&self, len: u64) -> Result<Arc<dyn Memory>> {
        self.device.allocate(MemoryKind::Device, len)
    }

    unsafe fn copy(&self, to: u64, from: u64, len: u64, _: Direction) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.queue.submit(Command::Copy(Transfer::linear(to, from, len))) }
    }

    fn resident_blocks(&self, kernel: Embedded, threads: u32) -> Result<u32> {
        self.kernels[kernel as usize].resident_blocks(threads, 0)
    }

    fn launch(&self, kernel: Embedded, blocks: u32, threads: u32, arguments: &[u64]) -> Result<()> {
        let launch = Launch {
            kernel: Arc::clone(&self.kernels[kernel as usize]),
            work_items: [blocks * threads, 1, 1],
            block: [threads, 1, 1],
            dynamic_shared_bytes: 0,
            stack_limit: 0,
            cooperative: kernel.is_cooperative(),
            multi_grid: None,
            arguments: arguments.iter().flat_map(|argument| argument.to_le_bytes()).collect(),
        };
        // SAFETY: a launch names no host memory.
        unsafe { self.queue.submit(Command::Launch(launch)) }
    }

    fn wait(&self) -> Result<()> {
        self.queue.synchronize()
    }
}
