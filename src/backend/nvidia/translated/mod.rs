//! AMD's code objects on an NVIDIA GPU. Loading one copies its data; each kernel is translated to PTX,
//! and compiled by the driver, when it is first needed.

mod cache;
mod compiler;
mod control_pages;
mod heap;
mod kernel;
mod plan;
mod precompile;
mod preload;
mod print_buffer;
mod services;
mod source;
mod spinning;
mod stand_in;
mod variant;
mod variants;
mod wait_notice;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub use control_pages::ControlPages;
pub use kernel::Kernel;
use lazyhip_object::code_object::{self, CodeObject};
use once_cell::race::OnceBox;

use super::activity::Activity;
use super::driver::{Driver, Handle};
use super::memory;
use crate::backend::image::not_found;
use crate::device::{self, Launch, Memory, MemoryKind, Properties};
use crate::error::Result;
use crate::os::memory::Mapping;
use crate::os::sync::Mutex;
use compiler::Compiler;
use preload::Preloader;
use print_buffer::PrintBuffers;
use services::Services;
use source::Source;
use spinning::SpinningKernels;
use stand_in::StandIns;
use variant::Variant;
use variants::IfMissing;

/// Code objects are linked to be loaded on a page boundary.
const IMAGE_ALIGNMENT: u64 = 4096;
/// A wave of either size becomes one warp.
const WARP_THREADS: u32 = 32;

pub fn check_variables() -> Result<()> {
    Preloader::new()?;
    compiler::named_threads()?;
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
    stand_ins: StandIns,
    resident_waves: u32,
    threads_per_multiprocessor: u32,
}

impl Platform {
    pub fn new(activity: &Arc<Activity>, properties: &Properties, max_shared_bytes: u32) -> Result<Self> {
        Ok(Self {
            activity: Arc::clone(activity),
            compiler: Compiler::new(activity, properties, max_shared_bytes)?,
            control_pages: ControlPages::new(&activity.context)?,
            services: OnceBox::new(),
            print_buffers: PrintBuffers::default(),
            preloader: Preloader::new()?,
            spinning: SpinningKernels::new(activity),
            stand_ins: StandIns::new(),
            resident_waves: properties.multiprocessors * properties.threads_per_multiprocessor / WARP_THREADS,
            threads_per_multiprocessor: properties.threads_per_multiprocessor,
        })
    }

    /// Returns whether it had to be compiled.
    pub fn precompile(&self, object: &CodeObject, kernel: &code_object::Kernel) -> Result<bool> {
        precompile::precompile(Source { compiler: &self.compiler, object, kernel })
    }

    /// Loads the variants that suit a graph's launches best, several kernels at a time. A graph keeps the variants
    /// that it captures, so it is not to make do with stand-ins. What fails here fails again in the capture.
    pub fn prepare<'a>(&self, launches: impl Iterator<Item = (&'a Kernel, &'a Launch)>) {
        let mut missing: Vec<_> =
            launches.filter(|(kernel, launch)| !kernel.prepare(launch, IfMissing::Fail)).collect();
        missing.sort_by_key(|&(kernel, _)| std::ptr::from_ref(kernel));
        let by_kernel: Vec<_> = missing.chunk_by(|one, next| std::ptr::eq(one.0, next.0)).collect();
        self.compiler.for_each(&by_kernel, |launches| {
            launches.iter().all(|(kernel, launch)| kernel.prepare(launch, IfMissing::LoadUnlessBlocked));
        });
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
    /// The entries of the kernels that have been translated, which need no precompiling.
    translated: Mutex<BTreeSet<u64>>,
}

impl Image {
    fn source(&self, index: usize) -> Source<'_> {
        Source {
            compiler: &self.platform.compiler,
            object: &self.object,
            kernel: &self.object.kernels()[index],
        }
    }

    fn sources(&self) -> impl Iterator<Item = Source<'_>> {
        (0..self.object.kernels().len()).map(|index| self.source(index))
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
        translated: Mutex::default(),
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
