//! NVIDIA GPUs, through the CUDA driver.

mod activity;
mod backlog;
mod context;
mod driver;
mod enqueue;
mod graph;
mod grid_info;
mod ipc;
mod jit;
mod memory;
mod module;
mod peer;
mod queue;
mod staging;
mod translated;
mod virtual_memory;

use std::ops::Range;
use std::sync::Arc;

use activity::Activity;
use context::Context;
use driver::Driver;
use lazyhip_object::code_object::{self, CodeObject};
use once_cell::race::OnceBox;
use translated::Platform;
pub use translated::check_variables;

use super::image;
use crate::device::{
    self, Command, CompiledGraph, Device, GraphNode, Ipc, Link, Memory, MemoryKind, Module, Properties,
    Queue, Target, VirtualMemory,
};
use crate::error::{Result, Status};
use crate::lifecycle::{self, ExitGuard};
use crate::os::text_in;
use crate::{log, observe};

struct Gpu {
    driver: Arc<Driver>,
    device: i32,
    properties: Properties,
    /// The most that a block can have. Programs size their tiles by what an AMD GPU offers, so they are told no more.
    max_shared_bytes: u32,
    peers: peer::Peers,
    /// A context takes a tenth of a second and hundreds of megabytes, so only a GPU that is used gets one.
    activity: OnceBox<Arc<Activity>>,
    platform: OnceBox<Arc<Platform>>,
}

/// What translated code needs: independently scheduled threads, and a driver that knows PTX 7.7.
const MIN_ARCHITECTURE: u32 = 70;
const MIN_DRIVER_VERSION: i32 = 11_070;

/// Starts the driver and lists its GPUs, of which there is at least one.
pub(super) fn devices() -> Result<Vec<Arc<dyn Device>>> {
    let driver = Arc::new(observe::span("start-up", "nvidia: start the driver", Driver::start)?);
    ExitGuard::NvidiaDriver.call(|| Ok(list(&driver)?.into_iter().map(|gpu| Arc::new(gpu) as _).collect()))
}

fn list(driver: &Arc<Driver>) -> Result<Vec<Gpu>> {
    let mut count = 0;
    // SAFETY: the only pointer is to a local.
    unsafe { driver.cuDeviceGetCount(&mut count)? };
    Status::NoDevice.unless(count > 0, "the NVIDIA driver reports no device")?;
    let open = |ordinal| -> Result<Gpu> {
        let mut device = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { driver.cuDeviceGet(&mut device, ordinal)? };
        let own = describe(driver, device)?;
        Ok(Gpu {
            driver: Arc::clone(driver),
            device,
            properties: as_target(&own, Target::DEFAULT, own.shared_bytes_per_block),
            max_shared_bytes: own.shared_bytes_per_block,
            peers: peer::Peers::default(),
            activity: OnceBox::new(),
            platform: OnceBox::new(),
        })
    };
    (0..count).map(open).collect()
}

fn as_target(properties: &Properties, target: Target, max_shared_bytes: u32) -> Properties {
    Properties {
        target,
        shared_bytes_per_block: max_shared_bytes.min(target.shared_bytes()),
        ..properties.clone()
    }
}

/// The numbers are those of `CUdevice_attribute`.
fn describe(driver: &Driver, device: i32) -> Result<Properties> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { driver.cuDeviceGetAttribute(&mut value, attribute, device) }.map(|()| value.max(0) as u32)
    };
    let (mut name, mut uuid, mut total_memory) = ([0; 256], [0; 16], 0);
    // SAFETY: the only pointers are to locals of the sizes that the driver fills.
    unsafe {
        driver.cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device)?;
        driver.cuDeviceGetUuid(&mut uuid, device)?;
        driver.cuDeviceTotalMem_v2(&mut total_memory, device)?;
    }
    let integrated = attribute(18)? != 0;
    Ok(Properties {
        name: text_in(&name),
        architecture: format!("sm_{}{}", attribute(75)?, attribute(76)?),
        target: Target::DEFAULT,
        total_memory,
        multiprocessors: attribute(16)?,
        threads_per_multiprocessor: attribute(39)?,
        blocks_per_multiprocessor: attribute(106)?,
        shared_bytes_per_block: attribute(97)?,
        shared_bytes_per_multiprocessor: attribute(81)?,
        clock_khz: attribute(13)?,
        memory_clock_khz: attribute(36)?,
        memory_bus_bits: attribute(37)?,
        l2_cache_bytes: attribute(38)?,
        pci: [attribute(50)?, attribute(33)?, attribute(34)?],
        uuid,
        is_in_host_memory: integrated,
        integrated,
        cooperative_launch: attribute(95)? != 0,
        // The grids meet in managed memory, which they must be able to use at the same time.
        multi_device_launch: attribute(95)? != 0 && attribute(89)? != 0,
        virtual_memory: attribute(102)? != 0,
        freeing_waits: true,
    })
}

impl Gpu {
    /// It calls the driver, so the caller is inside an [`ExitGuard::call`].
    fn obstacle_to_translation(&self) -> Option<String> {
        let Properties { name, architecture, .. } = &self.properties;
        if architecture.trim_start_matches("sm_").parse().is_ok_and(|number: u32| number < MIN_ARCHITECTURE) {
            return Some(format!(
                "{name} is {architecture}, and AMD code needs sm_{MIN_ARCHITECTURE} or later"
            ));
        }
        let mut version = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { self.driver.cuDriverGetVersion(&mut version) }.ok()?;
        let [has, needs] =
            [version, MIN_DRIVER_VERSION].map(|it| format!("{}.{}", it / 1000, it % 1000 / 10));
        (version < MIN_DRIVER_VERSION)
            .then(|| format!("{name} has a driver for CUDA {has}, and AMD code needs {needs} or later"))
    }

    /// Threads that race here each retain the context, and the losers release it: no lock is held in the driver.
    fn activity(&self) -> Result<&Arc<Activity>> {
        self.activity.get_or_try_init(|| {
            let context = Context::retain(&self.driver, self.device)?;
            jit::open(&context)?;
            let activity = Arc::new(Activity::new(context));
            lifecycle::stop_at_unload(Arc::<Activity>::downgrade(&activity));
            Ok(Box::new(activity))
        })
    }

    fn enable_peer(&self, peer: &dyn Device, is_kept: bool) -> Result<()> {
        self.peers.enable(&self.activity()?.context, &device::own::<Self>(peer).activity()?.context, is_kept)
    }

    fn platform(&self) -> Result<&Arc<Platform>> {
        self.platform.get_or_try_init(|| {
            if let Some(obstacle) = self.obstacle_to_amd_code()? {
                log::notice(format_args!("{obstacle}"));
                return Err(Status::NoBinaryForGpu.because(obstacle));
            }
            Ok(Box::new(Arc::new(Platform::new(self.activity()?, &self.properties, self.max_shared_bytes)?)))
        })
    }
}

impl Device for Gpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn properties_as(&self, gpu: &device::Gpu) -> Properties {
        as_target(&self.properties, gpu.target, self.max_shared_bytes)
    }

    fn obstacle_to_amd_code(&self) -> Result<Option<String>> {
        ExitGuard::NvidiaDriver.call(|| Ok(self.obstacle_to_translation()))
    }

    fn free_memory(&self) -> Result<u64> {
        memory::free_bytes(&self.activity()?.context)
    }

    fn allocate(&self, kind: MemoryKind, len: u64) -> Result<Arc<dyn Memory>> {
        memory::allocate(&self.activity()?.context, kind, len)
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        Status::NotSupported
            .unless(self.properties.virtual_memory, "this GPU has no virtual memory management")?;
        Ok(self)
    }

    fn ipc(&self) -> &dyn Ipc {
        self
    }

    unsafe fn register(&self, range: Range<u64>) -> Result<Arc<dyn Memory>> {
        // SAFETY: passed on to the caller.
        unsafe { memory::register(&self.activity()?.context, range) }
    }

    fn start(&self) -> Result<()> {
        self.activity().map(drop)
    }

    fn link_to(&self, peer: &dyn Device) -> Result<Option<Link>> {
        peer::link(&self.driver, self.device, device::own::<Self>(peer).device)
    }

    fn set_peer_access(&self, peer: &dyn Device, is_allowed: bool) -> Result<()> {
        if is_allowed {
            return self.enable_peer(peer, false);
        }
        self.peers.disable(device::own::<Self>(peer).device);
        Ok(())
    }

    fn grant(&self, peer: &dyn Device, _allocation: Range<u64>, is_allowed: bool) -> Result<()> {
        if is_allowed { self.enable_peer(peer, true) } else { Ok(()) }
    }

    fn load(&self, image: &[u8], reported: &Target) -> Result<Arc<dyn Module>> {
        let activity = self.activity()?;
        // A program that always unloads while its kernel runs would otherwise keep every module.
        activity.sweep();
        image::load(
            image,
            reported,
            &|object| translated::load(self.platform()?, object),
            Some(&|code| module::load(activity, code, self.properties.shared_bytes_per_block)),
        )
    }

    fn precompile(&self, object: &CodeObject, kernel: &code_object::Kernel) -> Result<bool> {
        self.platform()?.precompile(object, kernel)
    }

    fn queue(&self, priority: i32) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::Stream::new(self.activity()?, priority)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.activity.get().map_or(Ok(()), |activity| activity.synchronize())
    }

    fn has_nothing_to_run(&self) -> bool {
        self.activity.get().is_none_or(|activity| activity.has_nothing_to_run())
    }

    fn abandon_held_work(&self) -> bool {
        self.activity.get().is_some_and(|activity| activity.abandon_backlogs())
    }

    fn load_kernels(&self, commands: &mut dyn Iterator<Item = &Command>) {
        if let Some(platform) = self.platform.get() {
            platform.prepare(commands.filter_map(enqueue::translated_launch));
        }
    }

    fn compile(&self, nodes: &[GraphNode]) -> Result<Option<Arc<dyn CompiledGraph>>> {
        if !nodes.iter().filter_map(|node| node.command.as_ref()).all(enqueue::can_be_captured) {
            return Ok(None);
        }
        Ok(Some(Arc::new(graph::Graph::compile(self.activity()?, nodes)?)))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if let Some(activity) = self.activity.get() {
            activity.close();
        }
        self.platform.get().inspect(|platform| platform.close());
    }
}
