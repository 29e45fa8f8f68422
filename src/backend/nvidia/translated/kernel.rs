//! One kernel, and the translations of it that its launches have called for.

use std::sync::Arc;
use std::time::Instant;

use lazyhip_rdna::code_object::{self, Hidden, demangle};
use lazyhip_rdna::launch::{self, Addresses};
use lazyhip_rdna::ptx::{self, Environment, Geometry, Options, Shape};

use super::Image;
use crate::backend::nvidia::driver::{Driver, Handle};
use crate::backend::nvidia::enqueue::{self, Call};
use crate::device::{self, KernelTraits, Launch, WAVE_LANES};
use crate::error::{Result, Status};
use crate::log;
use crate::os::sync::Mutex;

/// The registers that one block can have, on every GPU since Volta.
const REGISTERS_PER_BLOCK: u32 = 64 << 10;
/// The assembler accepts no tighter limit, and this one never holds a block back.
const FEWEST_REGISTERS: u32 = 24;

pub struct Kernel {
    image: Arc<Image>,
    index: usize,
    traits: KernelTraits,
    /// Names the kernel in the mailbox.
    tag: u32,
    variants: Mutex<Vec<Arc<Variant>>>,
}

struct Variant {
    options: Options,
    compiled: Arc<dyn device::Kernel>,
    /// See [`ptx::Translation::pointers`].
    pointers: Vec<u32>,
}

impl Kernel {
    pub(super) fn new(image: &Arc<Image>, index: usize) -> Self {
        let kernel = &image.object.kernels()[index];
        let tag = image.platform.mailbox.enrol(&kernel.info.name, kernel.entry);
        Self {
            image: Arc::clone(image),
            index,
            traits: (&kernel.info).into(),
            tag,
            variants: Mutex::default(),
        }
    }

    fn source(&self) -> &code_object::Kernel {
        &self.image.object.kernels()[self.index]
    }

    /// Threads that race here each compile it: no lock is held while the driver loads its compiler.
    fn variant(&self, options: Options) -> Result<Arc<Variant>> {
        let find =
            |variants: &[Arc<Variant>]| variants.iter().find(|known| known.options == options).cloned();
        if let Some(variant) = find(&self.variants.lock()) {
            return Ok(variant);
        }
        let refuse = |status: Status, reason: &dyn std::fmt::Display| {
            let message = format!("kernel {} cannot run on this GPU: {reason}", demangle(&self.traits.name));
            log::notice(format_args!("{message}"));
            status.because(message)
        };
        if self.source().info.hidden(Hidden::PrintfBuffer).is_some() {
            return Err(refuse(Status::NotSupported, &"build it without -mprintf-kind=buffered"));
        }
        let start = Instant::now();
        let translation = ptx::translate(&self.image.object, self.source(), &options);
        let translation = translation.map_err(|reason| refuse(Status::LaunchFailure, &reason))?;
        let (text, translating) = (ptx::preamble([self.source()]) + &translation.text, start.elapsed());
        let compiled =
            self.image.platform.compiler.kernel(&text, &translation.name, translation.may_optimise);
        let compiled = compiled.map_err(|error| refuse(error.status(), &error))?;
        log::debug(format_args!(
            "nvidia: {}: {} bytes of PTX in {translating:.0?}, loaded in {:.0?}, for {options:?}",
            demangle(&self.traits.name),
            text.len(),
            start.elapsed() - translating
        ));
        let new = Arc::new(Variant { options, compiled, pointers: translation.pointers });
        // The loser of a race is dropped after the lock, for that asks the driver about its streams.
        let mut variants = self.variants.lock();
        let winner = find(&variants).unwrap_or_else(|| {
            variants.push(Arc::clone(&new));
            Arc::clone(&new)
        });
        drop(variants);
        Ok(winner)
    }

    /// A variant that leaves enough registers for a block of this many threads.
    fn fitting(&self, options: Options, threads: u32) -> Result<Arc<Variant>> {
        let roomy = self.variant(options)?;
        if threads <= roomy.compiled.traits().max_threads {
            return Ok(roomy);
        }
        self.variant(Options {
            max_registers: Some(REGISTERS_PER_BLOCK / threads.next_power_of_two()),
            ..options
        })
    }

    fn options(&self, shape: Shape) -> Options {
        Options { shape, lockstep: self.image.platform.lockstep, ..Options::default() }
    }

    /// The variant by which occupancy is reckoned.
    fn usual(&self, threads: u32) -> Result<Arc<Variant>> {
        let shape = Shape { flat_blocks: !threads.is_multiple_of(WAVE_LANES), folded_grid: false };
        self.fitting(self.options(shape), threads.next_multiple_of(WAVE_LANES))
    }

    fn variant_for(&self, launch: &Launch, shape: Shape, parameters: &[u8]) -> Result<Arc<Variant>> {
        let threads: u32 = launch.block.iter().product();
        let whole_warps = threads.next_multiple_of(WAVE_LANES);
        let mut variant = self.fitting(self.options(shape), whole_warps)?;
        let pointer_alignment = ptx::common_alignment(parameters, &variant.pointers);
        if pointer_alignment != variant.options.pointer_alignment {
            variant = self.fitting(Options { pointer_alignment, ..self.options(shape) }, whole_warps)?;
        }
        // The program has sized a cooperative grid by the occupancy that it was told.
        if launch.cooperative {
            let promised = self.usual(threads)?.compiled.traits().registers.max(FEWEST_REGISTERS);
            if variant.compiled.traits().registers > promised {
                variant = self.variant(Options { max_registers: Some(promised), ..variant.options })?;
            }
        }
        Ok(variant)
    }

    fn environment(&self, launch: &launch::Launch) -> Result<Environment> {
        let (platform, wants) = (&self.image.platform, |hidden| self.source().info.hidden(hidden).is_some());
        let mut addresses = Addresses { queue: platform.mailbox.queue(), ..Addresses::default() };
        if wants(Hidden::HostcallBuffer) || wants(Hidden::Heap) {
            (addresses.hostcall, addresses.heap) = platform.services()?.expect_calls();
        }
        if launch.cooperative && wants(Hidden::MultigridSync) {
            addresses.grid_info = platform.mailbox.post(launch.grid_info())?;
        }
        let fault_record = platform.mailbox.fault_record();
        Ok(Environment { image: self.image.address, fault_record, tag: self.tag, addresses })
    }

    /// # Safety
    /// `stream` is live, and its context current.
    pub unsafe fn launch(&self, driver: &Driver, stream: Handle, launch: &Launch) -> Result<()> {
        let amd = launch::Launch::from(launch.clone());
        let too_large =
            || Status::InvalidConfiguration.because("the grid has more blocks than CUDA can number");
        let Geometry { shape, grid, block } = Geometry::of(&amd).ok_or_else(too_large)?;
        let arguments = ptx::parameters(&self.source().info, &amd, &self.environment(&amd)?);
        let variant = self.variant_for(launch, shape, &arguments)?;
        self.image.platform.mailbox.note_launch(self.tag);
        let call = Call {
            kernel: &*variant.compiled,
            grid,
            block,
            shared_bytes: self.traits.static_shared_bytes.saturating_add(launch.dynamic_shared_bytes),
            cooperative: launch.cooperative,
            arguments: &arguments,
        };
        // SAFETY: passed on to the caller. A variant lasts as long as its kernel, and is then retired.
        unsafe { enqueue::call(driver, stream, &call) }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.image.platform.mailbox.forget(self.tag);
    }
}

impl device::Kernel for Kernel {
    fn traits(&self) -> &KernelTraits {
        &self.traits
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32> {
        let threads = threads.clamp(1, device::MAX_BLOCK_THREADS);
        let shared_bytes = self.traits.static_shared_bytes.saturating_add(dynamic_shared_bytes);
        self.usual(threads)?.compiled.resident_blocks(threads.next_multiple_of(WAVE_LANES), shared_bytes)
    }
}
