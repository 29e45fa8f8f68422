//! Checks the addresses of many subwaves at once. Nearly all are a common origin plus a word for each lane.

use std::marker::PhantomData;

use super::lane;
use super::words::Words;
use super::{Addressing, private};
use crate::context::Context;
use crate::simd::{HandlerBody, Simd, each};
use crate::step::{Step, StepResult};
use crate::vectors::Bounds;
use crate::wave_group::{Lanes, WaveGroup};
use crate::{first_subwave, joined};
use lazyhip_isa::ops::{PRIVATE_APERTURE, PRIVATE_RESOURCE, Resource, SHARED_APERTURE};

/// How far from the first lane's the other addresses may lie. It keeps offsets from wrapping in between.
const MAX_DISTANCE: u64 = 1 << 29;

/// Host memory that holds the access of each active lane of some subwaves: at `start + (word - least)`.
#[derive(Clone, Copy)]
pub struct Window {
    pub subwaves: u32,
    /// Whether no other subwave has an active lane.
    pub is_whole: bool,
    pub words: Words,
    pub least: u32,
    pub is_shared: bool,
    /// In shared memory, that of the wave group's first block.
    pub start: u64,
}

impl Window {
    #[inline(always)]
    pub fn has_one_start(&self, group: &WaveGroup) -> bool {
        group.is_one_block || !self.is_shared
    }

    #[inline(always)]
    pub fn start_of(&self, group: &WaveGroup, subwave: usize) -> u64 {
        if self.is_shared { group.shared[subwave].start } else { self.start }
    }

    #[inline(always)]
    pub fn address(&self, group: &WaveGroup, subwave: usize, word: u32) -> u64 {
        self.start_of(group, subwave).wrapping_add(word.wrapping_sub(self.least).into())
    }

    /// # Safety
    ///
    /// As for the methods of [`Words`].
    #[inline(always)]
    pub unsafe fn offsets(&self, subwave: usize) -> Lanes {
        // SAFETY: the caller's promise.
        unsafe {
            match self.words {
                Words::Affine(affine) => each(|lane| affine.lane(subwave, lane).wrapping_sub(self.least)),
                Words::Rows(rows) => each(|lane| (*rows.of(subwave))[lane].wrapping_sub(self.least)),
            }
        }
    }
}

/// The window of `subwaves`, which are all that have an active lane, if the bounds of an affine value suffice to
/// find it.
///
/// # Safety
///
/// As for [`route`].
#[inline(always)]
unsafe fn by_bounds(
    simd: impl Simd,
    group: &mut WaveGroup,
    step: &Step,
    context: &mut Context,
    subwaves: u32,
    bytes: u32,
) -> Option<Window> {
    let site = step.site;
    // SAFETY: the caller's promise.
    let mut affine_of = |word: usize| unsafe { group.vectors.affine(step.sources[word].vector?.get()) };
    let affine = affine_of(0).filter(|affine| u64::from(affine.bounds.span) < MAX_DISTANCE)?;
    let (Bounds { low, span, .. }, words) = (affine.bounds, Words::Affine(affine));
    let base = if site.addressing == Addressing::Shared {
        let (bias, start) = (site.displacement as u32, group.shared[0].start);
        let end = u64::from(low.wrapping_add(bias)) + u64::from(span) + u64::from(bytes);
        let window =
            Window { subwaves, is_whole: true, words, least: bias.wrapping_neg(), is_shared: true, start };
        return (end <= context.grid.shared_bytes.into()).then_some(window);
    } else if matches!(site.addressing, Addressing::Pointer | Addressing::Flat) {
        // No allocation lies in an aperture.
        joined(0, affine_of(1).filter(|pages| pages.bounds.span == 0)?.bounds.low)
    } else if site.addressing == Addressing::Offset {
        joined(step.sources[2].common(simd, group)?, step.sources[3].common(simd, group)?)
    } else {
        return None;
    };
    let start = base.wrapping_add_signed(site.displacement.into()).wrapping_add(low.into());
    let region = context.last_region(site.number);
    if span > !low || !region.holds(start, u64::from(span) + u64::from(bytes)) {
        return None;
    }
    Some(Window { subwaves, is_whole: true, words, least: low, is_shared: false, start })
}

enum Route {
    Window,
    /// Each lane's private address is its word plus this. They are not yet checked.
    Private(u32),
}

/// Fills in the window of some subwaves, each of which has an active lane. There is no route if they do not go
/// to one place, or if some lane is out of bounds.
///
/// # Safety
///
/// As for a handler. The step was made by [`super::step`].
#[inline(always)]
unsafe fn route(
    simd: impl Simd,
    group: &mut WaveGroup,
    step: &Step,
    context: &mut Context,
    window: &mut Window,
    bytes: u32,
) -> Option<Route> {
    let (subwaves, site) = (window.subwaves, step.site);
    let subwave = first_subwave(subwaves);
    let lane = group.first_lane(subwave);
    macro_rules! common {
        ($word:literal) => {{
            let operand = step.sources[$word];
            (subwaves & !group.wave_of(subwave) == 0 || operand.common(simd, group).is_some())
                .then_some(operand.in_subwave(group, subwave))
        }};
    }
    let bias = site.displacement as u32;
    // The highest word that a lane may have, whatever memory lies there.
    let mut highest = u32::MAX;
    // SAFETY: the caller's promise.
    unsafe {
        let words = Words::new(simd, group, step, 0);
        window.words = words;
        let base = match site.addressing {
            Addressing::Shared => None,
            Addressing::Offset => Some(joined(common!(2)?, common!(3)?)),
            Addressing::Pointer | Addressing::Flat => {
                let pages = Words::new(simd, group, step, 1);
                let page = pages.lane(subwave, lane);
                match (site.addressing, pages.lie_within(simd, group, subwaves, page, 0).then_some(page)?) {
                    (Addressing::Flat, SHARED_APERTURE) => None,
                    (Addressing::Flat, PRIVATE_APERTURE) => return Some(Route::Private(bias)),
                    _ => Some(joined(0, page)),
                }
            }
            Addressing::Private => return Some(Route::Private(bias)),
            Addressing::Buffer if common!(7)? == PRIVATE_RESOURCE[3] => {
                return Some(Route::Private(bias.wrapping_add(common!(4)? / group.wave_size.lanes() as u32)));
            }
            Addressing::Buffer => {
                let generation = context.grid.program.initial.isa.generation;
                let resource =
                    Resource::new(generation, [common!(2)?, common!(3)?, common!(6)?, common!(7)?], false);
                let (base, size) = resource.raw_extent(common!(4)?)?;
                highest =
                    size.checked_sub(bias + bytes).filter(|&highest| words.lane(subwave, lane) <= highest)?;
                Some(base)
            }
            Addressing::Other => return None,
        };
        window.is_shared = base.is_none();
        let span = if let Some(base) = base {
            let (origin, lead) =
                (base.wrapping_add_signed(site.displacement.into()), words.lane(subwave, lane));
            let address = origin.wrapping_add(lead.into());
            let region = context.region(site.number, address, bytes.into(), site.writes)?;
            window.least = lead.saturating_sub((address - region.start).min(MAX_DISTANCE) as u32);
            window.start = origin.wrapping_add(window.least.into());
            lead.saturating_add((region.end - address - u64::from(bytes)).min(MAX_DISTANCE) as u32)
                .min(highest)
                - window.least
        } else {
            (window.least, window.start) = (bias.wrapping_neg(), group.shared[0].start);
            context.grid.shared_bytes.checked_sub(bytes)?
        };
        words.lie_within(simd, group, subwaves, window.least, span).then_some(Route::Window)
    }
}

/// What a memory operation does once its addresses are known to be good.
pub trait Mover {
    /// For each lane.
    const BYTES: u32;

    /// Gives the subwaves that it has left for the general path.
    ///
    /// # Safety
    ///
    /// As for a handler. The window was made for this step.
    unsafe fn within(
        simd: impl Simd,
        group: &mut WaveGroup,
        step: &Step,
        context: &mut Context,
        window: &Window,
    ) -> u32;
}

/// The handler of a vector memory operation.
pub struct Routed<M>(PhantomData<M>);

impl<M: Mover> HandlerBody for Routed<M> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
        let pending = group.occupied_subwaves(simd);
        // SAFETY: the caller's promise.
        unsafe {
            if S::IS_VECTOR
                && pending != 0
                && let Some(window) = by_bounds(simd, group, step, context, pending, M::BYTES)
            {
                let left = M::within(simd, group, step, context, &window);
                return if left == 0 { Ok(()) } else { lane::run_subwaves(group, step, context, left) };
            }
            simd.run::<General<M>>(group, step, context)
        }
    }
}

/// Tries all the waves together, then each alone, and then lane by lane.
struct General<M>(PhantomData<M>);

impl<M: Mover> HandlerBody for General<M> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
        let mut pending = group.occupied_subwaves(simd);
        let mut window = Window {
            subwaves: pending,
            is_whole: true,
            words: Words::NONE,
            least: 0,
            is_shared: false,
            start: 0,
        };
        let first_wave = |group: &WaveGroup, set: u32| set & group.wave_of(first_subwave(set));
        while pending != 0 {
            let subwaves = window.subwaves;
            // SAFETY: the caller's promise.
            let left = unsafe {
                match (route_outlined(simd, group, step, context, &mut window, M::BYTES), step.op()) {
                    (Some(Route::Window), _) => M::within(simd, group, step, context, &window),
                    (Some(Route::Private(bias)), Some(op)) => {
                        private::transfer(simd, group, op, context, subwaves, (window.words, bias))
                    }
                    _ if subwaves == first_wave(group, subwaves) => subwaves,
                    _ => {
                        (window.subwaves, window.is_whole) = (first_wave(group, subwaves), false);
                        continue;
                    }
                }
            };
            if left != 0 {
                lane::run_subwaves(group, step, context, left)?;
            }
            pending &= !subwaves;
            window.subwaves = first_wave(group, pending);
        }
        Ok(())
    }
}

/// One copy of [`route`] for each SIMD level, whatever is moved.
#[inline(always)]
unsafe fn route_outlined(
    simd: impl Simd,
    group: &mut WaveGroup,
    step: &Step,
    context: &mut Context,
    window: &mut Window,
    bytes: u32,
) -> Option<Route> {
    // SAFETY: the caller's promise.
    simd.outlined(
        #[inline(always)]
        move || unsafe { route(simd, group, step, context, window, bytes) },
    )
}
