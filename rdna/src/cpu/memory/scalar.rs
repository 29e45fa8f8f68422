//! Scalar loads. The waves of a gang nearly always ask for the same address, which is then read once.

use super::host;
use super::lane::{Lane, note_poll};
use crate::cpu::context::{Context, Failed};
use crate::cpu::fault::{Access, Cause};
use crate::cpu::gang::{Gang, WAVES, scalar_slot};
use crate::cpu::program::Step;
use crate::cpu::simd::{Simd, Task, each};
use crate::cpu::source::across;
use crate::ops::{Address, Op};

/// The step's first two sources are the base and the offset.
pub struct Load;

impl Task for Load {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, gang: &mut Gang, step: &Step, context: &mut Context) -> Result<(), Failed> {
        let Some(detail) = step.detail.as_deref() else { return Ok(()) };
        let Op::Load { dst, width, address, coherent } = detail.op else { return Ok(()) };
        let Address::Global { displacement, .. } = address else {
            return gang.active_waves().try_for_each(|wave| {
                let outcome = Lane { gang, context, site: detail.site, wave, lane: 0, last_read: &mut None }
                    .load(dst, width, address);
                outcome.map_err(|cause| context.fail(cause, detail.offset, wave, 0))
            });
        };
        let parts: [_; 3] = each(
            #[inline(always)]
            |word| across(gang, step.sources[word]),
        );
        let is_uniform =
            gang.common(&parts[0]).and(gang.common(&parts[1])).and(gang.common(&parts[2])).is_some();
        let bytes = width.bytes();
        for wave in gang.active_waves() {
            let [low, high, offset] = each(|word| u64::from(parts[word][wave]));
            let address =
                (high << 32 | low).wrapping_add(offset).wrapping_add_signed(displacement.into()) & !3;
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
}
