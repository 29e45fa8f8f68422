//! Checks the addresses of many waves at once. Nearly all are a common origin plus a word for each lane.

use std::marker::PhantomData;

use super::lane::{self, ADD_TID_ENABLE};
use super::private;
use crate::cpu::arithmetic::lanewise::expand;
use crate::cpu::context::{Context, Failed};
use crate::cpu::gang::{ALL_LANES, Gang, Lanes, WAVES, chunks_of};
use crate::cpu::members;
use crate::cpu::program::{Detail, Step};
use crate::cpu::simd::{Simd, Task, each};
use crate::cpu::source::{self, Source};
use crate::cpu::vectors::{Ramp, is_gentle};
use crate::ops::{Address, LANES, Op, PRIVATE_APERTURE, SHARED_APERTURE, Value};

/// How far from the first lane's the other addresses may lie. It keeps offsets from wrapping in between.
const REACH: u64 = 1 << 29;
/// About what a core's own caches hold.
const CACHED_BYTES: u64 = 256 << 10;

/// One word of an address, in each lane.
#[derive(Clone, Copy)]
pub enum Words {
    /// Its stride is gentle.
    Ramp(Ramp),
    Rows(Source),
}

/// The unsafe methods require a `wave` of the gang, within the step for which the words were found.
impl Words {
    #[inline(always)]
    unsafe fn new(simd: impl Simd, gang: &mut Gang, step: &Step, word: usize) -> Self {
        // SAFETY: the compiler has checked the address's registers.
        unsafe {
            match source::ramp(simd, gang, step, word) {
                Some(ramp) if is_gentle(ramp.stride) => Self::Ramp(ramp),
                _ => Self::Rows(Source::new(simd, gang, step, word)),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn lane(self, wave: usize, lane: usize) -> u32 {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Ramp(ramp) => ramp.lane(wave, lane % LANES),
                Self::Rows(rows) => rows.row(wave)[lane % LANES],
            }
        }
    }

    /// Whether each active lane of `waves` is at most `span` above `least`. `span` is less than 2^31.
    #[inline(always)]
    pub unsafe fn lie_within(self, simd: impl Simd, gang: &Gang, waves: u32, least: u32, span: u32) -> bool {
        let all = &[ALL_LANES; LANES];
        let limits = [span; LANES];
        match self {
            Self::Ramp(Ramp { starts, stride }) => {
                // SAFETY: the caller's promise.
                let firsts = unsafe { &*starts };
                let highest = simd.raise(&limits, firsts, least, all);
                let highest = simd.raise(&highest, firsts, least.wrapping_sub(stride.wrapping_mul(7)), all);
                let beyond = simd.nonzero(&simd.offset(&highest, span.wrapping_neg()));
                let doubtful = beyond & chunks_of(waves) & !simd.whole_chunks(gang.execs()).1;
                members(doubtful).all(|chunk| {
                    let (wave, lanes) = (chunk / 4 % WAVES, 0xff << (chunk % 4 * 8));
                    // SAFETY: the caller's promise.
                    members(gang.exec(wave) & lanes)
                        .all(|lane| unsafe { self.lane(wave, lane) }.wrapping_sub(least) <= span)
                })
            }
            Self::Rows(rows) => {
                let mut highest = limits;
                for wave in members(waves).map(|wave| wave % WAVES) {
                    // SAFETY: the caller's promise.
                    let (row, exec) = (unsafe { rows.row(wave) }, gang.exec(wave));
                    let active = if exec == ALL_LANES { all } else { &expand(exec) };
                    highest = simd.raise(&highest, row, least, active);
                }
                simd.nonzero(&simd.offset(&highest, span.wrapping_neg())) == 0
            }
        }
    }
}

/// Host memory that holds the access of each active lane of some waves: at `start + (word - least)`.
pub struct Window {
    pub waves: u32,
    pub words: Words,
    pub least: u32,
    pub is_shared: bool,
    /// Where the same instruction will probably go next time, from where it goes now. Zero for no guess.
    pub advance: u64,
    pub global_start: u64,
}

impl Window {
    #[inline(always)]
    pub fn start(&self, gang: &Gang, wave: usize) -> u64 {
        if self.is_shared { gang.shared[wave].start } else { self.global_start }
    }

    /// # Safety
    ///
    /// As for the methods of [`Words`].
    #[inline(always)]
    pub unsafe fn offsets(&self, _: impl Simd, wave: usize) -> Lanes {
        // SAFETY: the caller's promise.
        unsafe {
            match self.words {
                Words::Ramp(ramp) => each(|lane| ramp.lane(wave, lane).wrapping_sub(self.least)),
                Words::Rows(rows) => each(|lane| rows.row(wave)[lane].wrapping_sub(self.least)),
            }
        }
    }
}

enum Route {
    Window(Window),
    /// Each lane's private address is its word plus this. They are not yet checked.
    Private(Words, u32),
    /// The waves do not go to one place, or some lane is out of bounds.
    Irregular,
}

/// The route of `waves`, each of which has some active lane.
///
/// # Safety
///
/// As for a handler. The step was made by [`super::step`].
#[inline(always)]
unsafe fn route(
    simd: impl Simd,
    gang: &mut Gang,
    step: &Step,
    context: &mut Context,
    waves: u32,
    bytes: u32,
) -> Option<Route> {
    let Detail { op, site, .. } = step.detail.as_deref()?;
    let (Op::Load { address, .. } | Op::Store { address, .. } | Op::Atomic { address, .. }) = op else {
        return None;
    };
    let wave = waves.trailing_zeros() as usize % WAVES;
    let lane = gang.exec(wave).trailing_zeros() as usize;
    let common = |gang: &mut Gang, value: Value| {
        let values = source::across(gang, crate::cpu::compile::operand(value));
        (waves == 1 << wave || gang.common(&values).is_some()).then_some(values[wave])
    };
    // SAFETY: the caller's promise.
    let words = unsafe { Words::new(simd, gang, step, 0) };
    let (origin, shared_bias) = match *address {
        Address::Global { base, displacement, .. } if !base.is_vector() => {
            let base = u64::from(common(gang, base.word(1))?) << 32 | u64::from(common(gang, base.word(0))?);
            (base.wrapping_add_signed(displacement.into()), None)
        }
        Address::Global { displacement, .. } | Address::Flat { displacement, .. } => {
            // SAFETY: the caller's promise.
            let page = unsafe {
                let pages = Words::new(simd, gang, step, 1);
                let page = pages.lane(wave, lane);
                pages.lie_within(simd, gang, waves, page, 0).then_some(page)?
            };
            match (address, page) {
                (Address::Flat { .. }, SHARED_APERTURE) => (0, Some(displacement as u32)),
                (Address::Flat { .. }, PRIVATE_APERTURE) => {
                    return Some(Route::Private(words, displacement as u32));
                }
                _ => ((u64::from(page) << 32).wrapping_add_signed(displacement.into()), None),
            }
        }
        Address::Shared { displacement, .. } => (0, Some(displacement)),
        Address::Private { displacement, .. } => return Some(Route::Private(words, displacement as u32)),
        Address::Buffer { resource, wave_offset, displacement, .. } => {
            common(gang, resource.plus(3).into()).filter(|flags| flags & ADD_TID_ENABLE != 0)?;
            return Some(Route::Private(words, displacement.wrapping_add(common(gang, wave_offset)? / 32)));
        }
    };
    let mut advance = 0;
    let (least, span) = if let Some(bias) = shared_bias {
        (bias.wrapping_neg(), context.grid.shared_bytes.checked_sub(bytes)?)
    } else {
        // SAFETY: the caller's promise.
        let lead = unsafe { words.lane(wave, lane) };
        let address = origin.wrapping_add(lead.into());
        let region = context.region(*site, address, bytes.into())?;
        // Small moves stay in the cache, and so do small allocations.
        advance = Some(context.advance(*site, address))
            .filter(|&by| by >= 64 && region.end - region.start > CACHED_BYTES)
            .unwrap_or(0);
        let least = lead.saturating_sub((address - region.start).min(REACH) as u32);
        (least, lead.saturating_add((region.end - address - u64::from(bytes)).min(REACH) as u32) - least)
    };
    let window = Window {
        waves,
        words,
        least,
        is_shared: shared_bias.is_some(),
        advance,
        global_start: origin.wrapping_add(least.into()),
    };
    // SAFETY: the caller's promise.
    unsafe { words.lie_within(simd, gang, waves, least, span) }.then_some(Route::Window(window))
}

/// One copy of [`route`] for each SIMD level, whatever is moved.
#[inline(always)]
unsafe fn shared_route(
    simd: impl Simd,
    gang: &mut Gang,
    step: &Step,
    context: &mut Context,
    waves: u32,
    bytes: u32,
) -> Route {
    // SAFETY: the caller's promise.
    simd.apart(
        #[inline(always)]
        move || unsafe { route(simd, gang, step, context, waves, bytes) }.unwrap_or(Route::Irregular),
    )
}

/// What a memory operation does once its addresses are known to be good.
pub trait Mover {
    /// For each lane.
    const BYTES: u32;

    /// Gives the waves that it has left for the general path.
    ///
    /// # Safety
    ///
    /// As for a handler. The window was made for this step.
    unsafe fn within(
        simd: impl Simd,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
        window: &Window,
    ) -> u32;
}

/// Tries all the waves together, then each alone, and then lane by lane.
pub struct Routed<M>(PhantomData<M>);

impl<M: Mover> Task for Routed<M> {
    #[inline(always)]
    unsafe fn run<S: Simd>(
        simd: S,
        gang: &mut Gang,
        step: &Step,
        context: &mut Context,
    ) -> Result<(), Failed> {
        let Some(detail) = step.detail.as_deref() else { return Ok(()) };
        let mut pending = gang.active;
        if simd.whole_chunks(gang.execs()).1 & gang.active_chunks != 0 {
            pending &= gang.waves_where(|wave| gang.exec(wave) != 0);
        }
        let mut waves = pending;
        while pending != 0 {
            // SAFETY: the caller's promise.
            let left = unsafe {
                match shared_route(simd, gang, step, context, waves, M::BYTES) {
                    Route::Window(window) => M::within(simd, gang, step, context, &window),
                    Route::Private(words, bias) => {
                        private::transfer(simd, gang, &detail.op, context, waves, (words, bias))
                    }
                    Route::Irregular if waves.is_power_of_two() => waves,
                    Route::Irregular => {
                        waves &= waves.wrapping_neg();
                        continue;
                    }
                }
            };
            members(left).try_for_each(|wave| lane::run_wave(gang, detail, context, wave))?;
            pending &= !waves;
            waves = pending & pending.wrapping_neg();
        }
        Ok(())
    }
}
