//! The variants of one kernel, and the choice of one for a launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use lazyhip_isa::WaveSize;
use lazyhip_object::code_object::demangle;
use lazyhip_ptx::{self as ptx, Bounds, Geometry, GridMapping, Options};

use super::source::{Source, register_limit};
use super::stand_in::LAUNCHES_TO_REPLACE;
use super::variant::{Uncompiled, Variant};
use super::{Image, precompile};
use crate::device::Launch;
use crate::error::{Result, Status};
use crate::log;
use crate::os::sync::Mutex;

/// ptxas accepts no lower limit, and this many registers never reduce occupancy.
const MIN_REGISTERS: u32 = 24;
/// A kernel whose launches keep changing gets one variant for all of them, once this many rely on their bounds.
const MAX_BOUNDED_VARIANTS: usize = 3;

pub struct Variants {
    pub image: Arc<Image>,
    index: usize,
    pub wave_size: WaveSize,
    loaded: Mutex<Vec<Arc<Variant>>>,
    /// The launches that have made do with a stand-in, since one was last replaced.
    stand_in_launches: AtomicU32,
}

/// What to do if the variant that suits a request best is not loaded. `Status::NotReady` says that nothing was done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Fail,
    /// Take a stand-in if that saves compiling, and otherwise do as `LoadUnlessBlocked`.
    MakeDo,
    /// A spinning kernel blocks loading.
    LoadUnlessBlocked,
    Load,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Their alignment is not used: `parameters` give it.
    options: Options,
    /// Of the CUDA block.
    threads: u32,
    has_shared_memory: bool,
    parameters: &'a [u8],
}

impl Request<'_> {
    fn limited_to(self, max_registers: Option<u32>) -> Self {
        Self { options: Options { max_registers, ..self.options }, ..self }
    }

    fn can_run_on(&self, variant: &Variant) -> bool {
        let (own, asked) = (variant.options, self.options);
        own.mapping == asked.mapping
            && (asked.zero_cell || !own.zero_cell)
            && own.bounds.is_none_or(|own| asked.bounds.is_some_and(|asked| own.cover(asked)))
            && variant.has_stack_of(asked.stack_bytes)
            && variant.has_alignment_of(self.parameters)
    }

    /// Whether a translation for this request would be no better.
    fn is_met_by(&self, variant: &Variant) -> bool {
        let (own, asked) = (variant.options, self.options);
        self.can_run_on(variant)
            && (own.max_registers, own.zero_cell) == (asked.max_registers, asked.zero_cell)
            && !(variant.is_unbounded && asked.bounds.is_some() && self.has_shared_memory)
    }
}

/// A variant for a launch.
pub struct Choice {
    pub variant: Arc<Variant>,
    /// Whether later launches of the kind should keep it.
    pub is_final: bool,
}

impl Variants {
    pub fn new(image: &Arc<Image>, index: usize) -> Arc<Self> {
        let (wave_size, loaded) = (image.source(index).wave_size(), Mutex::default());
        Arc::new(Self { image: Arc::clone(image), index, wave_size, loaded, stand_in_launches: 0.into() })
    }

    pub fn source(&self) -> Source<'_> {
        self.image.source(self.index)
    }

    fn find(&self, is_wanted: impl Fn(&Variant) -> bool) -> Option<Arc<Variant>> {
        self.loaded.lock().iter().find(|variant| is_wanted(variant)).cloned()
    }

    /// The variant for a launch or, while loading is blocked, the preloaded generic one.
    pub fn choose(
        self: &Arc<Self>,
        launch: &Launch,
        mapping: GridMapping,
        parameters: &[u8],
    ) -> Result<Choice> {
        match self.for_launch(launch, mapping, parameters, IfMissing::MakeDo) {
            Err(error) if error.status() == Status::NotReady => {
                // A cooperative grid was sized by another variant's register count.
                let fits =
                    |generic: &&Arc<Variant>| !launch.cooperative && generic.has_stack_of(launch.stack_limit);
                let generic = self.image.generic_variants.lock().get(&self.index).filter(fits).cloned();
                let wait = || self.for_launch(launch, mapping, parameters, IfMissing::Load);
                generic.map_or_else(wait, |variant| Ok(Choice { variant, is_final: false }))
            }
            outcome => outcome,
        }
    }

    pub fn for_launch(
        self: &Arc<Self>,
        launch: &Launch,
        mapping: GridMapping,
        parameters: &[u8],
        if_missing: IfMissing,
    ) -> Result<Choice> {
        let (source, lanes) = (self.source(), launch.block.iter().product());
        let shared_bytes = source.kernel.info.lds_size.saturating_add(launch.dynamic_shared_bytes);
        // The variant that gave a cooperative launch its occupancy has no bounds, and usually serves it too.
        let bounds = (!launch.cooperative).then(|| Bounds::of(launch.block, shared_bytes));
        let options =
            Options { bounds, ..source.options(mapping, launch.dynamic_shared_bytes, launch.stack_limit) };
        let threads = Geometry::threads(lanes, self.wave_size);
        let request = Request { options, threads, has_shared_memory: shared_bytes > 0, parameters };
        if !launch.cooperative {
            let choice = self.fitting(request, if_missing)?;
            if !choice.is_final && self.stand_in_launches.fetch_add(1, Relaxed) == LAUNCHES_TO_REPLACE - 1 {
                let request = Request { parameters: &[], ..request };
                self.image.platform.stand_ins.ask_to_replace(self, request, choice.variant.ptx_bytes);
            }
            return Ok(choice);
        }
        // The program has sized the grid by the occupancy that it was told.
        let if_missing =
            if if_missing == IfMissing::MakeDo { IfMissing::LoadUnlessBlocked } else { if_missing };
        let promised = self
            .for_occupancy(lanes, launch.dynamic_shared_bytes, if_missing)?
            .registers()
            .max(MIN_REGISTERS);
        let choice = self.fitting(request, if_missing)?;
        if choice.variant.registers() <= promised {
            return Ok(choice);
        }
        self.meet(request.limited_to(Some(promised)), if_missing)
    }

    /// The variant for which occupancy is reported.
    pub fn for_occupancy(
        &self,
        lanes: u32,
        dynamic_shared_bytes: u32,
        if_missing: IfMissing,
    ) -> Result<Arc<Variant>> {
        let flat_blocks = !lanes.is_multiple_of(self.wave_size.lanes() as u32);
        let options =
            self.source().options(GridMapping { flat_blocks, folded_grid: false }, dynamic_shared_bytes, 0);
        let threads = Geometry::threads(lanes, self.wave_size);
        let request = Request { options, threads, has_shared_memory: false, parameters: &[] };
        Ok(self.fitting(request, if_missing)?.variant)
    }

    /// If that fails, the stand-in stays, since it works. Only a load that was blocked is tried again.
    pub fn replace_stand_in(&self, request: Request) {
        let failure = self.fitting(request, IfMissing::LoadUnlessBlocked).err();
        if failure.is_none_or(|error| error.status() == Status::NotReady) {
            self.stand_in_launches.store(0, Relaxed);
        }
    }

    /// A variant that leaves enough registers for the block.
    fn fitting(&self, request: Request, if_missing: IfMissing) -> Result<Choice> {
        let Some(limit) = register_limit(request.threads) else { return self.meet(request, if_missing) };
        let limited = request.limited_to(Some(limit));
        // Under a limit ptxas takes registers that it could do without, so a kernel is first compiled with none.
        if !self.source().is_large() {
            let unlimited = self.meet(request, if_missing)?;
            return if unlimited.variant.takes(request.threads) {
                Ok(unlimited)
            } else {
                self.meet(limited, if_missing)
            };
        }
        // A large one would seldom fit, and is too slow to compile twice. Taking the fewest registers of those
        // that are loaded keeps an occupancy that has been reported.
        let suits = |variant: &&Arc<Variant>| {
            limited.is_met_by(variant) || (request.is_met_by(variant) && variant.takes(request.threads))
        };
        let known =
            self.loaded.lock().iter().filter(suits).min_by_key(|variant| variant.registers()).cloned();
        known.map_or_else(|| self.meet(limited, if_missing), |variant| Ok(Choice { variant, is_final: true }))
    }

    /// Threads that race here each compile it: no lock is held while the driver loads its compiler.
    fn meet(&self, mut request: Request, if_missing: IfMissing) -> Result<Choice> {
        let bounded = self.loaded.lock().iter().filter(|variant| variant.options.bounds.is_some()).count();
        if bounded >= MAX_BOUNDED_VARIANTS && self.find(|variant| request.is_met_by(variant)).is_none() {
            request.options.bounds = None;
        }
        if let Some(variant) = self.find(|variant| request.is_met_by(variant)) {
            return Ok(Choice { variant, is_final: true });
        }
        // A replacement is made without the parameters, and so for aligned pointers.
        let stands_in = |variant: &Variant| {
            request.can_run_on(variant)
                && variant.takes(request.threads)
                && variant.options.pointer_alignment == ptx::FULL_ALIGNMENT
        };
        if if_missing == IfMissing::MakeDo
            && let Some(variant) = self.find(stands_in)
        {
            return Ok(Choice { variant, is_final: false });
        }
        Status::NotReady.unless(if_missing != IfMissing::Fail, "the variant is not loaded")?;
        self.load(request, if_missing, &stands_in).inspect_err(|error| {
            // A blocked load and the exit of the process are not errors in the kernel.
            if !matches!(error.status(), Status::NotReady | Status::NotInitialized) {
                log::fault(format_args!("{error}"));
            }
        })
    }

    fn load(
        &self,
        request: Request,
        if_missing: IfMissing,
        stands_in: &dyn Fn(&Variant) -> bool,
    ) -> Result<Choice> {
        let (source, spinning) = (self.source(), &self.image.platform.spinning);
        let before_load = || {
            if if_missing != IfMissing::Load {
                return spinning.refuse_if_running();
            }
            spinning.wait_until_finished(&demangle(&source.kernel.info.name));
            Ok(())
        };
        if if_missing != IfMissing::Load {
            before_load()?;
        }
        let uncompiled = self.translate(request)?;
        let cached = uncompiled.cached();
        if cached.is_none()
            && if_missing == IfMissing::MakeDo
            && self.loaded.lock().is_empty()
            && let Some((usual, binary)) = precompile::find(source)
        {
            let variant = Arc::new(usual.finish(Some(binary), Uncompiled::compile_now, &before_load)?);
            self.loaded.lock().push(Arc::clone(&variant));
            if stands_in(&variant) {
                return Ok(Choice { variant, is_final: false });
            }
        }
        let compile = |uncompiled: &Uncompiled| precompile::compile_with_siblings(&self.image, uncompiled);
        let new = Arc::new(uncompiled.finish(cached, compile, &before_load)?);
        // A duplicate from a race is dropped after the lock is released, because its drop queries the
        // driver's streams.
        let mut loaded = self.loaded.lock();
        let variant =
            loaded.iter().find(|variant| request.is_met_by(variant)).cloned().unwrap_or_else(|| {
                loaded.push(Arc::clone(&new));
                Arc::clone(&new)
            });
        drop(loaded);
        Ok(Choice { variant, is_final: true })
    }

    /// Only a translation tells which parameters are pointers, so the first may have to be made again.
    fn translate(&self, request: Request) -> Result<Uncompiled<'_>> {
        self.image.translated.lock().insert(self.source().kernel.entry);
        let alignment_of = |pointers: &[u32]| ptx::common_alignment(request.parameters, pointers);
        let translate = |pointer_alignment| {
            Uncompiled::new(self.source(), Options { pointer_alignment, ..request.options })
        };
        let guess = self.find(|_| true).map_or(ptx::FULL_ALIGNMENT, |known| alignment_of(&known.pointers));
        let first = translate(guess)?;
        let alignment = alignment_of(&first.translation.pointers);
        if alignment == guess { Ok(first) } else { translate(alignment) }
    }
}
