//! AMD's code objects on an NVIDIA GPU. Loading one copies its data; each kernel is translated to PTX,
//! and compiled by the driver, when it is first needed.

mod cache;
mod compiler;
mod control_pages;
mod heap;
mod kernel;
mod plan;
mod preload;
mod print_buffer;
mod services;
mod spinning;
mod variant;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub use control_pages::ControlPages;
pub use kernel::Kernel;
use lazyhip_isa::{Isa, WaveSize};
use lazyhip_object::code_object::{self, CodeObject};
use once_cell::race::OnceBox;

use super::activity::Activity;
use super::driver::{Driver, Handle};
use super::memory;
use crate::backend::image::not_found;
use crate::device::{self, Memory, MemoryKind, Properties};
use crate::error::Result;
use crate::os::memory::Mapping;
use crate::os::sync::Mutex;
use compiler::Compiler;
use preload::Preloader;
use print_buffer::PrintBuffers;
use services::Services;
use spinning::SpinningKernels;
use variant::Variant;

/// Code objects are linked to be loaded on a page boundary.
const IMAGE_ALIGNMENT: u64 = 4096;
/// A wave of either size becomes one warp.
const WARP_THREADS: u32 = 32;

pub fn check_variables() -> Result<()> {
    Preloader::new()?;
    cache::Cache::of_user().map(drop)
}

/// What all of one GPU's translated modules share.
pub struct Platform {
    activity: Arc<Activity>,
    compiler: Compiler,
    control_pages: Arc<ControlPages>,
    services: OnceBox<Services>,
    print_buffers: PrintBuffers,
    preloader: Preloader,
    spinning: SpinningKernels,
    resident_waves: u32,
    shared_bytes_per_block: u32,
}

impl Platform {
    pub fn new(activity: &Arc<Activity>, properties: &Properties) -> Result<Self> {
        Ok(Self {
            activity: Arc::clone(activity),
            compiler: Compiler::new(activity, properties)?,
            control_pages: ControlPages::new(&activity.context)?,
            services: OnceBox::new(),
            print_buffers: PrintBuffers::default(),
            preloader: Preloader::new()?,
            spinning: SpinningKernels::new(activity),
            resident_waves: properties.multiprocessors * properties.threads_per_multiprocessor / WARP_THREADS,
            shared_bytes_per_block: properties.shared_bytes_per_block,
        })
    }

    /// Starts the device services when a kernel first has a hidden argument that needs them.
    fn services(&self) -> Result<&Services> {
        self.services.get_or_try_init(|| Services::start(&self.activity, self.resident_waves).map(Box::new))
    }

    /// Joins the thread that serves kernels, once none is running. Modules may be dropped later.
    pub fn close(&self) {
        self.services.get().inspect(|services| services.stop());
    }
}

/// A code object, and its copy in device memory.
struct Image {
    platform: Arc<Platform>,
    object: Arc<CodeObject>,
    memory: Arc<dyn Memory>,
    address: u64,
    /// The preloaded generic variants, by their kernel's index in the code object.
    generic_variants: Mutex<BTreeMap<usize, Arc<Variant>>>,
}

impl Image {
    fn wave_size(&self, kernel: &code_object::Kernel) -> WaveSize {
        Isa::of_kernel(&self.object, kernel).map_or(WaveSize::Wave32, |isa| isa.wave_size)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        self.platform.activity.retire(Arc::clone(&self.memory));
    }
}

struct Module {
    image: Arc<Image>,
    /// By index in the code object, so that looking a kernel up twice does not translate it twice.
    kernels: Mutex<BTreeMap<usize, Arc<Kernel>>>,
}

pub fn load(platform: &Arc<Platform>, object: CodeObject) -> Result<Arc<dyn device::Module>> {
    let size = object.image_size();
    let memory =
        memory::allocate(&platform.activity.context, MemoryKind::Device, size as u64 + IMAGE_ALIGNMENT)?;
    let address = memory.address().next_multiple_of(IMAGE_ALIGNMENT);
    let contents = Mapping::new(size.max(1))?;
    // SAFETY: the block is fresh, zeroed and long enough, and outlives the copy, which is waited for.
    unsafe {
        object.load(std::slice::from_raw_parts_mut(contents.address() as *mut u8, size), address);
        run_now(&platform.activity, |driver, stream| {
            driver.cuMemcpyAsync(address, contents.address(), size as u64, stream)
        })?;
    }
    let image = Arc::new(Image {
        platform: Arc::clone(platform),
        object: Arc::new(object),
        memory,
        address,
        generic_variants: Mutex::default(),
    });
    platform.preloader.register(&image);
    Ok(Arc::new(Module { image, kernels: Mutex::default() }))
}

/// Enqueues something on a stream of its own, behind none of the program's work, and waits for it.
fn run_now(activity: &Activity, enqueue: impl FnOnce(&Driver, Handle) -> Result<()>) -> Result<()> {
    let stream = activity.new_stream(0)?;
    activity.context.enter(|driver| {
        enqueue(driver, stream.handle)?;
        // SAFETY: the stream is held.
        unsafe { driver.cuStreamSynchronize(stream.handle) }
    })
}

impl device::Module for Module {
    fn kernel(&self, name: &str) -> Result<Arc<dyn device::Kernel>> {
        let index = self.image.object.kernel_index(name).ok_or_else(|| not_found("kernel", name))?;
        let mut kernels = self.kernels.lock();
        Ok(kernels.entry(index).or_insert_with(|| Arc::new(Kernel::new(&self.image, index))).clone())
    }

    fn global(&self, name: &str) -> Result<Range<u64>> {
        let variable = self.image.object.variable(name).ok_or_else(|| not_found("variable", name))?;
        let start = self.image.address + variable.address;
        Ok(start..start + variable.size)
    }
}
