//! Scalar loads. The waves of a gang nearly always ask for the same address, which is then read once.

use super::host;
use super::lane::{Lane, note_poll};
use crate::cpu::arithmetic::lanewise::across;
use crate::cpu::compile::operand;
use crate::cpu::context::{Context, Failed};
use crate::cpu::fault::{Access, Cause};
use crate::cpu::gang::{Gang, WAVES, scalar_slot};
use crate::cpu::program::Step;
use crate::ops::{Address, Op};

pub fn load(gang: &mut Gang, step: &Step, context: &mut Context) -> Result<(), Failed> {
    let Some(detail) = step.detail.as_deref() else { return Ok(()) };
    let Op::Load { dst, width, address, coherent } = detail.op else { return Ok(()) };
    let Address::Global { base, offset, displacement } = address else {
        return gang.active_waves().try_for_each(|wave| {
            let outcome = Lane { gang, context, site: detail.site, wave, lane: 0 }.load(dst, width, address);
            outcome.map_err(|cause| context.fail(cause, detail.offset, wave, 0))
        });
    };
    let parts = [base.word(0), base.word(1), offset].map(|value| across(gang, operand(value)));
    let is_uniform = parts.iter().all(|part| gang.common(part).is_some());
    let bytes = width.bytes();
    for wave in gang.active_waves() {
        let [low, high, offset] = parts.each_ref().map(|part| u64::from(part[wave]));
        let address = (high << 32 | low).wrapping_add(offset).wrapping_add_signed(displacement.into()) & !3;
        if context.region(detail.site, address, bytes.into()).is_none()
            && !context.allows_widened_load(address, bytes.into())
        {
            let lane = gang.exec(wave).trailing_zeros() as usize % 32;
            return Err(context.fail(
                Cause::Address { access: Access::Read, address, bytes },
                detail.offset,
                wave,
                lane,
            ));
        }
        if coherent {
            note_poll(gang, context, detail.site, wave, address);
        }
        for index in 0..width.words() {
            // SAFETY: the address is allowed and aligned.
            let word = unsafe { host(address).cast::<u32>().add(index.into()).read_volatile() };
            let slot = scalar_slot(dst) + index as u8;
            if is_uniform {
                gang.set_scalar(slot, [word; WAVES]);
            } else {
                gang.scalar(slot)[wave] = word;
            }
        }
        if is_uniform {
            break;
        }
    }
    Ok(())
}
