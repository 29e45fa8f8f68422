//! Checks a whole wave's addresses at once. Nearly all are a common origin plus a word for each lane.

use super::lane::ADD_TID_ENABLE;
use crate::cpu::arithmetic::lanewise::Source;
use crate::cpu::context::Context;
use crate::cpu::gang::{ALL_LANES, Gang, Lanes, scalar_slot};
use crate::cpu::program::Step;
use crate::cpu::simd::{Simd, each};
use crate::ops::{Address, LANES, PRIVATE_APERTURE, SHARED_APERTURE};

/// How far from the first lane's the other addresses may lie. It keeps offsets from wrapping in between.
const REACH: u64 = 1 << 30;

pub enum Route {
    /// All lanes are active, and their elements follow one another from this host address. It is allowed.
    Contiguous { start: u64, shared: bool },
    /// Each active lane's host address is the origin plus its offset. They are all allowed.
    Scattered { origin: u64, shared: bool },
    /// The offsets are private addresses, not yet checked.
    Private,
    /// The lanes must be taken one by one.
    Irregular,
}

/// The lane mask of a test.
#[inline(always)]
pub fn lanes_where(simd: impl Simd, test: impl Fn(usize) -> bool) -> u32 {
    simd.ballot(&each(
        #[inline(always)]
        |lane| u32::from(test(lane)).wrapping_neg(),
    ))
}

/// The addresses of one step.
pub struct Router<'a> {
    address: &'a Address,
    site: u8,
    low: Source,
    /// Used only by a vector pointer.
    high: Source,
}

impl<'a> Router<'a> {
    /// # Safety
    ///
    /// As for a handler. The step was made by [`super::step`], for an operation with this address.
    #[inline(always)]
    pub unsafe fn new(simd: impl Simd, gang: &mut Gang, step: &Step, address: &'a Address, site: u8) -> Self {
        let is_pointer = match address {
            Address::Global { base, .. } => base.is_vector(),
            _ => matches!(address, Address::Flat { .. }),
        };
        // SAFETY: the compiler has checked the address's registers.
        unsafe {
            let low = Source::new(simd, gang, step, 0);
            Self { address, site, low, high: if is_pointer { Source::new(simd, gang, step, 1) } else { low } }
        }
    }

    /// The route of a wave with some active lane, each moving `bytes`, and the lanes' offsets.
    #[inline(always)]
    pub fn route(
        &self,
        simd: impl Simd,
        gang: &mut Gang,
        context: &mut Context,
        wave: usize,
        bytes: u32,
    ) -> (Route, Lanes) {
        enum Space {
            Global(u64),
            Shared,
            Private,
        }
        let exec = gang.exec(wave);
        let first = exec.trailing_zeros() as usize % LANES;
        let (space, bias) = match *self.address {
            Address::Global { base, displacement, .. } if !base.is_vector() => {
                (Some(Space::Global(gang.read(base, 2, wave, 0).wrapping_add_signed(displacement.into()))), 0)
            }
            Address::Global { displacement, .. } | Address::Flat { displacement, .. } => {
                // SAFETY: the source was made for this step.
                let (high, page) = unsafe { (self.high.read(wave), self.high.lane(wave, first)) };
                let is_flat = matches!(self.address, Address::Flat { .. });
                match page {
                    _ if exec & !lanes_where(simd, |lane| high[lane] == page) != 0 => (None, 0),
                    SHARED_APERTURE if is_flat => (Some(Space::Shared), displacement as u32),
                    PRIVATE_APERTURE if is_flat => (Some(Space::Private), displacement as u32),
                    _ => (
                        Some(Space::Global((u64::from(page) << 32).wrapping_add_signed(displacement.into()))),
                        0,
                    ),
                }
            }
            Address::Shared { displacement, .. } => (Some(Space::Shared), displacement),
            Address::Private { displacement, .. } => (Some(Space::Private), displacement as u32),
            Address::Buffer { resource, wave_offset, displacement, .. } => {
                let is_private = gang.scalar(scalar_slot(resource.plus(3)))[wave] & ADD_TID_ENABLE != 0;
                let frame = gang.read(wave_offset, 1, wave, 0) as u32 / 32;
                (is_private.then_some(Space::Private), displacement.wrapping_add(frame))
            }
        };
        // SAFETY: as above.
        let (low, lead) = unsafe { (self.low.read(wave), self.low.lane(wave, first).wrapping_add(bias)) };
        let offsets: Lanes = each(|lane| low[lane].wrapping_add(bias));
        let (origin, region, shared) = match space {
            Some(Space::Global(origin)) => {
                let region = context.region(self.site, origin.wrapping_add(lead.into()), bytes.into());
                (origin, region.unwrap_or_default(), false)
            }
            Some(Space::Shared) => (gang.shared[wave].start, gang.shared[wave], true),
            Some(Space::Private) => return (Route::Private, offsets),
            None => return (Route::Irregular, offsets),
        };
        let start = origin.wrapping_add(lead.into());
        let all_bytes = LANES as u32 * bytes;
        let route = if exec == ALL_LANES
            && lanes_where(simd, |lane| offsets[lane] == lead.wrapping_add(lane as u32 * bytes)) == ALL_LANES
            && lead.checked_add(all_bytes).is_some()
            && region.holds(start, all_bytes.into())
        {
            Route::Contiguous { start, shared }
        } else if region.holds(start, bytes.into()) {
            let least = lead.saturating_sub((start - region.start).min(REACH) as u32);
            let most = lead.saturating_add((region.end - start - u64::from(bytes)).min(REACH) as u32);
            let outside =
                lanes_where(simd, |lane| offsets[lane].wrapping_sub(least) > most.wrapping_sub(least));
            if exec & outside == 0 { Route::Scattered { origin, shared } } else { Route::Irregular }
        } else {
            Route::Irregular
        };
        (route, offsets)
    }
}
