//! The CPU as one or more devices: worker threads that execute AMD machine code.

mod checked;
mod ipc;
mod memory;
mod module;
mod queue;
mod scheduler;
mod task;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use checked::CheckedQueue;
use lazyhip_cpu::{self as executor, AddressSpace, NativeMode, SimdLevel};
use memory::Heap;
use scheduler::Scheduler;

use super::image;
use crate::device::{
    self, Device, Gpu, Ipc, Link, Memory, MemoryKind, Module, Properties, Queue, Target, VirtualMemory,
};
use crate::error::{Result, Status};
use crate::observe::check::checks;
use crate::os::probe::is_unwritable;
use crate::os::thread::parallelism;
use crate::{config, observe};

const MAX_WORKERS: u32 = 1024;

struct Cpu {
    index: usize,
    properties: Properties,
    is_strict: bool,
    heap: Arc<Heap>,
    workers: Arc<Workers>,
}

/// They serve all the devices, and stop with the last.
struct Workers {
    scheduler: Arc<Scheduler>,
}

/// Starts the workers, and gives the devices that share them.
pub fn devices() -> Result<Vec<Arc<dyn Device>>> {
    let settings @ Settings { workers, devices, strict, .. } = Settings::from_variables()?;
    let (space, checks) = (settings.prepare_executor(), checks().cloned());
    let space = checks.as_ref().map_or(space, |checks| Arc::clone(&checks.space));
    let (is_strict, heap) = (strict || checks.is_some(), Arc::new(Heap::new(space, workers, checks)));
    let properties = |index: usize| Properties {
        name: format!("lazyhip CPU ({})", executor::simd_level()),
        architecture: Target::DEFAULT.to_string(),
        target: Target::DEFAULT,
        total_memory: heap.total(),
        multiprocessors: workers,
        threads_per_multiprocessor: executor::THREADS_PER_WORKER,
        blocks_per_multiprocessor: executor::BLOCKS_PER_WORKER,
        shared_bytes_per_block: Target::DEFAULT.shared_bytes(),
        shared_bytes_per_multiprocessor: Target::DEFAULT.shared_bytes(),
        clock_khz: (lazyhip_isa::ops::CYCLES_HZ / 1000) as u32,
        // Nominal, for programs that divide by them.
        memory_clock_khz: 1_000_000,
        memory_bus_bits: 128,
        l2_cache_bytes: 4 << 20,
        pci: [0, index as u32, 0],
        uuid: format!("lazyhip-cpu-{index:04}").into_bytes().try_into().expect("it has 16 characters"),
        is_in_host_memory: true,
        integrated: false,
        cooperative_launch: true,
        multi_device_launch: true,
        virtual_memory: true,
        freeing_waits: false,
    };
    let workers = Arc::new(Workers { scheduler: Arc::new(Scheduler::new(workers as usize)) });
    observe::span("start-up", "cpu: start the workers", || workers.scheduler.start_workers())?;
    let device = |index| {
        let heap = if index == 0 { Arc::clone(&heap) } else { Arc::new(heap.sibling(index)) };
        Arc::new(Cpu { index, properties: properties(index), is_strict, heap, workers: Arc::clone(&workers) })
            as _
    };
    Ok((0..devices as usize).map(device).collect())
}

pub struct Settings {
    pub workers: u32,
    pub devices: u32,
    simd_level: Option<SimdLevel>,
    native_mode: Option<NativeMode>,
    strict: bool,
    kernel_timeout: Option<Duration>,
}

impl Settings {
    pub fn from_variables() -> Result<Self> {
        let simd_level = config::words("LAZYHIP_SIMD").map(|level| {
            SimdLevel::named(&level)
                .ok_or_else(|| config::refuse("LAZYHIP_SIMD", &level, "avx512, avx2 or baseline"))
        });
        let native_mode = config::words("LAZYHIP_NATIVE").map(|mode| {
            NativeMode::named(&mode)
                .ok_or_else(|| config::refuse("LAZYHIP_NATIVE", &mode, "hot, never or always"))
        });
        Ok(Self {
            workers: count("LAZYHIP_THREADS", MAX_WORKERS)?
                .unwrap_or_else(|| parallelism().min(MAX_WORKERS as usize) as u32),
            devices: count("LAZYHIP_DEVICES", executor::MAX_DEVICES as u32)?.unwrap_or(1),
            simd_level: simd_level.transpose()?,
            native_mode: native_mode.transpose()?,
            strict: config::switch("LAZYHIP_STRICT")?,
            kernel_timeout: config::kernel_timeout()?,
        })
    }

    /// Passes them to the executor, and gives the address space of a new device.
    pub fn prepare_executor(&self) -> Arc<AddressSpace> {
        executor::set_worker_count(self.workers as _);
        self.simd_level.into_iter().for_each(executor::set_simd_level);
        self.native_mode.into_iter().for_each(executor::set_native_mode);
        executor::set_kernel_timeout(self.kernel_timeout);
        AddressSpace::new(self.strict)
    }
}

fn count(variable: &str, most: u32) -> Result<Option<u32>> {
    let parse = |text: String| {
        let count = text.parse().ok().filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| config::refuse(variable, &text, &format!("a number from 1 to {most}")))
    };
    config::words(variable).map(parse).transpose()
}

impl Device for Cpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn properties_as(&self, gpu: &Gpu) -> Properties {
        let (mut properties, target) = (self.properties.clone(), gpu.target);
        if target != properties.target {
            properties.name += &format!(" as {}", gpu.product);
        }
        Properties {
            architecture: target.to_string(),
            target,
            shared_bytes_per_block: target.shared_bytes(),
            shared_bytes_per_multiprocessor: target.shared_bytes(),
            ..properties
        }
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.heap.free())
    }

    fn has_exact_bounds(&self) -> bool {
        self.is_strict
    }

    fn allocate(&self, kind: MemoryKind, len: u64) -> Result<Arc<dyn Memory>> {
        self.heap.allocate(kind, len)
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        Ok(&self.heap)
    }

    fn ipc(&self) -> &dyn Ipc {
        self
    }

    unsafe fn register(&self, range: Range<u64>) -> Result<Arc<dyn Memory>> {
        // A kernel's store to such a page would be the host's crash.
        Status::InvalidValue.unless(!is_unwritable(&range), "only writable memory can be registered")?;
        // SAFETY: passed on to the caller.
        Ok(unsafe { self.heap.register(range) })
    }

    fn set_number(&self, number: usize) {
        self.heap.space.set_number(number);
    }

    fn link_to(&self, _peer: &dyn Device) -> Result<Option<Link>> {
        Ok(Some(Link { has_atomics: true }))
    }

    fn set_peer_access(&self, peer: &dyn Device, is_allowed: bool) -> Result<()> {
        self.heap.space.set_peer_access(&device::own::<Self>(peer).heap.space, is_allowed);
        Ok(())
    }

    fn grant(&self, _peer: &dyn Device, allocation: Range<u64>, is_allowed: bool) -> Result<()> {
        self.heap.space.grant(allocation.start, allocation.end - allocation.start, is_allowed);
        Ok(())
    }

    fn load(&self, image: &[u8], reported: &Target) -> Result<Arc<dyn Module>> {
        image::load(image, reported, &|object| module::load(object, &self.heap), None)
    }

    fn queue(&self, _priority: i32) -> Result<Box<dyn Queue>> {
        // Busy queues share the workers slice by slice, so an urgent one never waits for a long kernel anyway.
        let queue = queue::CpuQueue::new(&self.workers.scheduler, self.index);
        Ok(match &self.heap.checks {
            Some(checks) => Box::new(CheckedQueue::new(queue, checks, self.index)),
            None => Box::new(queue),
        })
    }

    fn synchronize(&self) -> Result<()> {
        self.after_wait(self.workers.scheduler.synchronize(self.index))
    }

    fn has_nothing_to_run(&self) -> bool {
        self.workers.scheduler.has_nothing_to_run()
    }

    fn abandon_held_work(&self) -> bool {
        self.workers.scheduler.abandon_held_work(self.index)
    }

    fn drain(&self) -> Result<()> {
        self.after_wait(self.workers.scheduler.drain(self.index))
    }
}

impl Cpu {
    fn after_wait(&self, result: Result<()>) -> Result<()> {
        self.heap.checks.iter().for_each(|checks| checks.host_has_waited_for_device(self.index));
        result
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.scheduler.close();
    }
}
