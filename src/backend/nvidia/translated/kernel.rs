//! One kernel, and its launches.

use std::sync::Arc;

use lazyhip_isa::Isa;
use lazyhip_isa::launch::{self, Addresses, InitialState, MAX_PACKED_BLOCKS};
use lazyhip_object::code_object::{self, Hidden, demangle};
use lazyhip_ptx::{self as ptx, Environment, Geometry, GridMapping};

use super::plan::Plan;
use super::variants::{Choice, IfMissing, Variants};
use super::{Image, Platform};
use crate::backend::nvidia::driver::{Driver, Handle};
use crate::backend::nvidia::enqueue;
use crate::backend::nvidia::grid_info::GridInfo;
use crate::device::{self, KernelTraits, Launch};
use crate::error::{Error, Result, Status};
use crate::log;
use crate::os::sync::Mutex;

pub struct Kernel {
    variants: Arc<Variants>,
    traits: KernelTraits,
    /// Identifies the kernel in a fault record.
    tag: u32,
    /// The plan of the latest launch that can be repeated. A launch may block while it holds this lock, so
    /// the lock is only ever tried.
    latest_plan: Mutex<Option<Plan>>,
}

fn too_many_blocks() -> Error {
    Status::InvalidConfiguration.because("the grid has more blocks than CUDA can number")
}

impl Kernel {
    pub(super) fn new(image: &Arc<Image>, index: usize) -> Self {
        let kernel = &image.object.kernels()[index];
        Self {
            variants: Variants::new(image, index),
            traits: (&kernel.info).into(),
            tag: image.platform.control_pages.register(&image.object, index),
            latest_plan: Mutex::default(),
        }
    }

    fn image(&self) -> &Arc<Image> {
        &self.variants.image
    }

    fn platform(&self) -> &Platform {
        &self.image().platform
    }

    fn source(&self) -> &code_object::Kernel {
        self.variants.source().kernel
    }

    fn wants(&self, argument: Hidden) -> bool {
        self.source().info.hidden(argument).is_some()
    }

    fn mapping(&self, launch: &launch::Launch) -> Result<GridMapping> {
        let [_, y, z] = launch.blocks();
        let packs_blocks =
            |isa| !InitialState::of(isa, &self.source().descriptor).trap_temporaries.is_empty();
        if y.max(z) > MAX_PACKED_BLOCKS
            && Isa::of_kernel(&self.image().object, self.source()).is_some_and(packs_blocks)
        {
            let name = demangle(&self.traits.name);
            let message =
                format!("kernel {name}: gfx12 code numbers at most {MAX_PACKED_BLOCKS} blocks on y and on z");
            log::fault(format_args!("{message}"));
            return Err(Status::InvalidValue.because(message));
        }
        Ok(Geometry::of(launch, self.variants.wave_size).ok_or_else(too_many_blocks)?.mapping)
    }

    /// Returns whether the variant for a launch is loaded.
    pub(super) fn prepare(&self, launch: &Launch, if_missing: IfMissing) -> bool {
        let load = |mapping| self.variants.for_launch(launch, mapping, &launch.arguments, if_missing);
        self.mapping(&launch.clone().into()).and_then(load).is_ok()
    }

    fn environment(&self, print_buffer: u64, grid_info: Option<&GridInfo>) -> Result<Environment> {
        let platform = self.platform();
        let mut addresses =
            Addresses { queue: platform.control_pages.queue(), print_buffer, ..Addresses::default() };
        if self.wants(Hidden::HostcallBuffer) || self.wants(Hidden::Heap) {
            (addresses.hostcall, addresses.heap) = platform.services()?.expect_calls();
        }
        addresses.grid_info = grid_info.map_or(Ok(0), GridInfo::address)?;
        let fault_record = platform.control_pages.fault_record();
        Ok(Environment { image: self.image().address, fault_record, tag: self.tag, addresses })
    }

    /// Whether a launch returns only when the kernel has ended, which keeps it out of CUDA's graphs.
    pub fn is_synchronous(&self) -> bool {
        self.wants(Hidden::PrintfBuffer)
    }

    /// # Safety
    /// As for [`enqueue::launch`].
    pub unsafe fn launch(
        &self,
        driver: &Driver,
        stream: Handle,
        launch: &Launch,
        grid_info: &GridInfo,
    ) -> Result<()> {
        self.platform().stand_ins.replace_if_idle(self.platform());
        if let Some(mut latest) = self.latest_plan.try_lock()
            && let Some(plan) = &mut *latest
            && plan.reuse_for(launch)
        {
            // SAFETY: passed on to the caller.
            return unsafe { self.launch_plan(driver, stream, plan) };
        }
        let grid_info = (launch.cooperative && self.wants(Hidden::MultigridSync)).then_some(grid_info);
        if !self.is_synchronous() {
            // SAFETY: passed on to the caller.
            return unsafe { self.enqueue(driver, stream, launch, 0, grid_info) };
        }
        let Image { platform, object, .. } = &**self.image();
        let context = &platform.activity.context;
        // SAFETY: as above, and the stream is waited for.
        unsafe {
            platform.print_buffers.print_after(context, object.printf_formats(), |buffer| {
                self.enqueue(driver, stream, launch, buffer, grid_info)?;
                context.ask(|driver| driver.cuStreamSynchronize(stream))
            })
        }
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn enqueue(
        &self,
        driver: &Driver,
        stream: Handle,
        launch: &Launch,
        print_buffer: u64,
        grid_info: Option<&GridInfo>,
    ) -> Result<()> {
        let amd = launch::Launch::from(launch.clone());
        let mapping = self.mapping(&amd)?;
        let arguments =
            ptx::parameters(&self.source().info, &amd, &self.environment(print_buffer, grid_info)?);
        let Choice { variant, is_final } = self.variants.choose(launch, mapping, &arguments)?;
        let geometry = Geometry::with_mapping(&amd, self.variants.wave_size, variant.options.mapping);
        let geometry = geometry.ok_or_else(too_many_blocks)?;
        let plan = Plan::new(launch, variant, geometry, arguments);
        // SAFETY: passed on to the caller.
        let start = || unsafe { self.launch_plan(driver, stream, &plan) };
        if let Some(grid_info) = grid_info {
            // SAFETY: as above.
            return unsafe { grid_info.write_for(driver, stream, amd.grid_info(), start) };
        }
        start()?;
        if is_final
            && !self.uses_services()
            && let Some(mut latest) = self.latest_plan.try_lock()
        {
            *latest = Some(plan);
        }
        Ok(())
    }

    /// Device services must be told of each launch, so the plans of kernels that use them are not reused.
    fn uses_services(&self) -> bool {
        [Hidden::HostcallBuffer, Hidden::Heap, Hidden::PrintfBuffer]
            .into_iter()
            .any(|service| self.wants(service))
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn launch_plan(&self, driver: &Driver, stream: Handle, plan: &Plan) -> Result<()> {
        let call = plan.call(self.traits.static_shared_bytes);
        // A cooperative launch only spins while its own workgroups wait for each other.
        let (platform, may_spin) = (self.platform(), plan.variant.may_spin && !call.cooperative);
        if may_spin {
            platform.preloader.preload_for(self.image(), plan.stack_limit().max(ptx::MIN_STACK_BYTES));
        }
        platform.control_pages.note_launch(self.tag);
        // SAFETY: passed on to the caller. A variant lasts as long as its kernel, and is then retired.
        unsafe { enqueue::call(driver, stream, &call)? };
        // Device `malloc` waits for a thread of ours, which needs the driver.
        if may_spin || self.wants(Hidden::Heap) {
            platform.spinning.note_launch();
        }
        Ok(())
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.platform().control_pages.forget(self.tag);
    }
}

impl device::Kernel for Kernel {
    fn traits(&self) -> &KernelTraits {
        &self.traits
    }

    fn max_shared_bytes(&self) -> Option<u32> {
        Some(self.image().object.target().shared_bytes().min(self.platform().compiler.max_shared_bytes))
    }

    fn resident_blocks(&self, lanes: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let (lanes, wave_size) = (lanes.clamp(1, device::MAX_BLOCK_THREADS), self.variants.wave_size);
        let shared_bytes = self.traits.static_shared_bytes.saturating_add(dynamic_shared_bytes);
        let variant = self.variants.for_occupancy(lanes, dynamic_shared_bytes, IfMissing::Load)?;
        let allocated = ptx::shared_allocation(shared_bytes, variant.options.zero_cell);
        let blocks = variant.compiled.resident_blocks(Geometry::threads(lanes, wave_size), allocated)?;
        // Where two lanes share a thread, more would fit than the device's properties allow.
        Ok(blocks.min(
            self.platform().threads_per_multiprocessor / lanes.next_multiple_of(wave_size.lanes() as u32),
        ))
    }
}
