//! Scalar loads. The waves of a wave group nearly always ask for the same address, which is then read once.

use super::lane::{Lane, note_poll};
use super::{Addressing, host};
use crate::context::Context;
use crate::fault::{Access, Cause};
use crate::joined;
use crate::simd::{HandlerBody, Simd};
use crate::step::{Detail, Step, StepResult};
use crate::wave_group::{SUBWAVES, WaveGroup, scalar_slot};
use lazyhip_isa::ops::{Op, Width};

pub struct Load<const WORDS: usize>;

impl<const WORDS: usize> HandlerBody for Load<WORDS> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
        let [offset, _, low, high, ..] = &step.sources;
        if let (Some(low), Some(high), Some(offset)) =
            (low.common(simd, group), high.common(simd, group), offset.common(simd, group))
            && let address = address_of(step, [low, high, offset])
            && context.last_region(step.site.number).holds(address, 4 * WORDS as u64)
        {
            for index in 0..WORDS {
                // SAFETY: the address is allowed and aligned.
                let word = unsafe { host(address).cast::<u32>().add(index).read_volatile() };
                group.set_scalar(simd, (step.results[0] as u8).wrapping_add(index as u8), [word; SUBWAVES]);
            }
            return Ok(());
        }
        wave_by_wave(group, step, context)
    }
}

#[inline(always)]
fn address_of(step: &Step, [low, high, offset]: [u32; 3]) -> u64 {
    joined(low, high).wrapping_add(offset.into()).wrapping_add_signed(step.site.displacement.into()) & !3
}

#[inline(never)]
pub fn wave_by_wave(group: &mut WaveGroup, step: &Step, context: &mut Context) -> StepResult {
    let Some(&Detail { op: Op::Load { dst, width, address, coherent }, offset, .. }) = step.detail.as_deref()
    else {
        return Ok(());
    };
    for wave in group.active_waves() {
        let (subwave, site) = (wave.start, step.site.number);
        let outcome = if step.site.addressing == Addressing::Offset {
            load_global(group, step, context, subwave, width, coherent)
        } else {
            Lane { group, context, site, subwave, lane: 0, last_read: &mut None }.load(dst, width, address)
        };
        outcome.map_err(|cause| context.fail(cause, offset, subwave, group.first_lane_of_wave(subwave)))?;
        // A second read could find another value, and the halves of the wave would then part.
        for word in 0..width.words() {
            let values = group.scalar(scalar_slot(dst.plus(word)));
            values[wave.end - 1] = values[subwave];
        }
    }
    Ok(())
}

#[inline(always)]
fn load_global(
    group: &mut WaveGroup,
    step: &Step,
    context: &mut Context,
    subwave: usize,
    width: Width,
    coherent: bool,
) -> Result<(), Cause> {
    let (bytes, site) = (width.bytes(), step.site.number);
    let address = address_of(step, [2, 3, 0].map(|word| step.sources[word].in_subwave(group, subwave)));
    if context.region(site, address, bytes.into(), false).is_none()
        && !context.allows_widened_load(address, bytes.into())
    {
        return Err(Cause::Address { access: Access::Read, address, bytes });
    }
    if coherent {
        note_poll(group, context, site, subwave, address);
    }
    for word in 0..width.words() {
        // SAFETY: the address is allowed and aligned.
        group.scalar((step.results[0] + word) as u8)[subwave] =
            unsafe { host(address).cast::<u32>().add(word.into()).read_volatile() };
    }
    Ok(())
}
