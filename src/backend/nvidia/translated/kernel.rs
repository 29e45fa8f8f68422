//! One kernel, and the translations of it that its launches have called for.

use std::sync::Arc;

use lazyhip_isa::WaveSize;
use lazyhip_isa::launch::{self, Addresses};
use lazyhip_object::code_object::{self, Hidden, demangle};
use lazyhip_ptx::{self as ptx, Bounds, Environment, Geometry, GridMapping, Options};

use super::Image;
use super::plan::Plan;
use super::variant::{self, Uncompiled, Variant};
use crate::backend::nvidia::driver::{Driver, Handle};
use crate::backend::nvidia::enqueue;
use crate::backend::nvidia::grid_info::GridInfo;
use crate::device::{self, KernelTraits, Launch};
use crate::error::{Result, Status};
use crate::log;
use crate::os::sync::Mutex;

/// ptxas accepts no lower limit, and this many registers never reduce occupancy.
const MIN_REGISTERS: u32 = 24;
/// A kernel whose launches keep changing gets one variant for all of them, once this many rely on their bounds.
const MAX_BOUNDED_VARIANTS: usize = 3;

pub struct Kernel {
    image: Arc<Image>,
    index: usize,
    traits: KernelTraits,
    wave_size: WaveSize,
    /// Identifies the kernel in a fault record.
    tag: u32,
    variants: Mutex<Vec<Arc<Variant>>>,
    /// The plan of the latest launch that can be repeated. A launch may block while it holds this lock, so
    /// the lock is only ever tried.
    latest_plan: Mutex<Option<Plan>>,
}

/// What to do if a variant is missing while a spinning kernel blocks loading.
#[derive(Clone, Copy)]
enum IfBlocked {
    Wait,
    /// Fail with [`Status::NotReady`].
    Fail,
}

impl Kernel {
    pub(super) fn new(image: &Arc<Image>, index: usize) -> Self {
        let tag = image.platform.control_pages.register(&image.object, index);
        Self {
            image: Arc::clone(image),
            index,
            traits: (&image.object.kernels()[index].info).into(),
            wave_size: image.wave_size(&image.object.kernels()[index]),
            tag,
            variants: Mutex::default(),
            latest_plan: Mutex::default(),
        }
    }

    fn source(&self) -> &code_object::Kernel {
        &self.image.object.kernels()[self.index]
    }

    fn wants(&self, argument: Hidden) -> bool {
        self.source().info.hidden(argument).is_some()
    }

    /// Threads that race here each compile it: no lock is held while the driver loads its compiler.
    fn variant(&self, options: Options, if_blocked: IfBlocked) -> Result<Arc<Variant>> {
        let find = |variants: &[Arc<Variant>]| variants.iter().find(|known| known.serves(options)).cloned();
        if let Some(variant) = find(&self.variants.lock()) {
            return Ok(variant);
        }
        let spinning = &self.image.platform.spinning;
        let before_load = || match if_blocked {
            IfBlocked::Wait => {
                spinning.wait_until_finished(&demangle(&self.traits.name));
                Ok(())
            }
            IfBlocked::Fail => spinning.refuse_if_running(),
        };
        if let IfBlocked::Fail = if_blocked {
            before_load()?;
        }
        let bounded = self.variants.lock().iter().filter(|known| known.options.bounds.is_some()).count();
        let options =
            Options { bounds: options.bounds.filter(|_| bounded < MAX_BOUNDED_VARIANTS), ..options };
        let new = Uncompiled::new(&self.image, self.source(), options)
            .and_then(|uncompiled| uncompiled.finish(&before_load));
        let new = Arc::new(new.inspect_err(|error| {
            // A blocked load and the exit of the process are not errors in the kernel.
            if !matches!(error.status(), Status::NotReady | Status::NotInitialized) {
                log::fault(format_args!("{error}"));
            }
        })?);
        // A duplicate from a race is dropped after the lock is released, because its drop queries the
        // driver's streams.
        let mut variants = self.variants.lock();
        let winner = find(&variants).unwrap_or_else(|| {
            variants.push(Arc::clone(&new));
            Arc::clone(&new)
        });
        drop(variants);
        Ok(winner)
    }

    /// A variant that leaves enough registers for a block of this many threads.
    fn fitting(&self, options: Options, threads: u32, if_blocked: IfBlocked) -> Result<Arc<Variant>> {
        let unlimited = self.variant(options, if_blocked)?;
        if threads <= unlimited.compiled.traits().max_threads {
            return Ok(unlimited);
        }
        self.variant(Options { max_registers: Some(variant::registers_for(threads)), ..options }, if_blocked)
    }

    fn options(&self, mapping: GridMapping, dynamic_shared_bytes: u32, stack_limit: u32) -> Options {
        let shared_bytes = self.traits.static_shared_bytes.saturating_add(dynamic_shared_bytes);
        let has_room =
            ptx::shared_allocation(shared_bytes, true) <= self.image.platform.shared_bytes_per_block;
        let (stack_bytes, zero_cell) = (stack_limit.max(ptx::MIN_STACK_BYTES), shared_bytes > 0 && has_room);
        let architecture = self.image.platform.compiler.architecture;
        Options { architecture, mapping, stack_bytes, zero_cell, ..Options::default() }
    }

    /// The variant for which occupancy is reported.
    fn occupancy_variant(
        &self,
        threads: u32,
        dynamic_shared_bytes: u32,
        if_blocked: IfBlocked,
    ) -> Result<Arc<Variant>> {
        let mapping = GridMapping {
            flat_blocks: !threads.is_multiple_of(self.wave_size.lanes() as u32),
            folded_grid: false,
        };
        self.fitting(
            self.options(mapping, dynamic_shared_bytes, 0),
            Geometry::threads(threads, self.wave_size),
            if_blocked,
        )
    }

    fn variant_for(
        &self,
        launch: &Launch,
        mapping: GridMapping,
        parameters: &[u8],
        if_blocked: IfBlocked,
    ) -> Result<Arc<Variant>> {
        let threads: u32 = launch.block.iter().product();
        let whole_warps = Geometry::threads(threads, self.wave_size);
        let shared_bytes = self.traits.static_shared_bytes.saturating_add(launch.dynamic_shared_bytes);
        let bounds = Some(Bounds::of(launch.block, shared_bytes));
        let options =
            Options { bounds, ..self.options(mapping, launch.dynamic_shared_bytes, launch.stack_limit) };
        let mut variant = self.fitting(options, whole_warps, if_blocked)?;
        let pointer_alignment = ptx::common_alignment(parameters, &variant.pointers);
        if pointer_alignment != variant.options.pointer_alignment {
            variant = self.fitting(Options { pointer_alignment, ..options }, whole_warps, if_blocked)?;
        }
        // The program has sized a cooperative grid by the occupancy that it was told.
        if launch.cooperative {
            let occupancy_variant =
                self.occupancy_variant(threads, launch.dynamic_shared_bytes, if_blocked)?;
            let promised = occupancy_variant.compiled.traits().registers.max(MIN_REGISTERS);
            if variant.compiled.traits().registers > promised {
                variant =
                    self.variant(Options { max_registers: Some(promised), ..variant.options }, if_blocked)?;
            }
        }
        Ok(variant)
    }

    /// The variant for a launch or, while loading is blocked, the preloaded generic one.
    fn choose(&self, launch: &Launch, mapping: GridMapping, parameters: &[u8]) -> Result<Arc<Variant>> {
        match self.variant_for(launch, mapping, parameters, IfBlocked::Fail) {
            Err(error) if error.status() == Status::NotReady => {
                // A cooperative grid was sized by another variant's register count.
                let fits =
                    |generic: &&Arc<Variant>| !launch.cooperative && generic.has_stack_of(launch.stack_limit);
                let generic = self.image.generic_variants.lock().get(&self.index).filter(fits).cloned();
                generic.map_or_else(|| self.variant_for(launch, mapping, parameters, IfBlocked::Wait), Ok)
            }
            outcome => outcome,
        }
    }

    fn environment(&self, print_buffer: u64, grid_info: Option<&GridInfo>) -> Result<Environment> {
        let platform = &self.image.platform;
        let mut addresses =
            Addresses { queue: platform.control_pages.queue(), print_buffer, ..Addresses::default() };
        if self.wants(Hidden::HostcallBuffer) || self.wants(Hidden::Heap) {
            (addresses.hostcall, addresses.heap) = platform.services()?.expect_calls();
        }
        addresses.grid_info = grid_info.map_or(Ok(0), GridInfo::address)?;
        let fault_record = platform.control_pages.fault_record();
        Ok(Environment { image: self.image.address, fault_record, tag: self.tag, addresses })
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
        let Image { platform, object, .. } = &*self.image;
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
        let too_large =
            || Status::InvalidConfiguration.because("the grid has more blocks than CUDA can number");
        let mapping = Geometry::of(&amd, self.wave_size).ok_or_else(too_large)?.mapping;
        let arguments =
            ptx::parameters(&self.source().info, &amd, &self.environment(print_buffer, grid_info)?);
        let variant = self.choose(launch, mapping, &arguments)?;
        let geometry =
            Geometry::with_mapping(&amd, self.wave_size, variant.options.mapping).ok_or_else(too_large)?;
        let plan = Plan::new(launch, variant, geometry, arguments);
        // SAFETY: passed on to the caller.
        let start = || unsafe { self.launch_plan(driver, stream, &plan) };
        if let Some(grid_info) = grid_info {
            // SAFETY: as above.
            return unsafe { grid_info.write_for(driver, stream, amd.grid_info(), start) };
        }
        start()?;
        if self.can_repeat(&plan)
            && let Some(mut latest) = self.latest_plan.try_lock()
        {
            *latest = Some(plan);
        }
        Ok(())
    }

    /// Whether the plan can be reused. Device services must be told of each launch, and a generic variant
    /// must be replaced as soon as a specialised one can be loaded.
    fn can_repeat(&self, plan: &Plan) -> bool {
        let services = [Hidden::HostcallBuffer, Hidden::Heap, Hidden::PrintfBuffer];
        !services.into_iter().any(|service| self.wants(service))
            && self.variants.lock().iter().any(|variant| Arc::ptr_eq(variant, &plan.variant))
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn launch_plan(&self, driver: &Driver, stream: Handle, plan: &Plan) -> Result<()> {
        let call = plan.call(self.traits.static_shared_bytes);
        // A cooperative launch only spins while its own workgroups wait for each other.
        let (platform, may_spin) = (&self.image.platform, plan.variant.may_spin && !call.cooperative);
        if may_spin {
            platform.preloader.preload_for(&self.image, plan.stack_limit().max(ptx::MIN_STACK_BYTES));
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
        self.image.platform.control_pages.forget(self.tag);
    }
}

impl device::Kernel for Kernel {
    fn traits(&self) -> &KernelTraits {
        &self.traits
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let threads = threads.clamp(1, device::MAX_BLOCK_THREADS);
        let shared_bytes = self.traits.static_shared_bytes.saturating_add(dynamic_shared_bytes);
        let occupancy_variant = self.occupancy_variant(threads, dynamic_shared_bytes, IfBlocked::Wait)?;
        let allocated = ptx::shared_allocation(shared_bytes, occupancy_variant.options.zero_cell);
        occupancy_variant.compiled.resident_blocks(Geometry::threads(threads, self.wave_size), allocated)
    }
}
