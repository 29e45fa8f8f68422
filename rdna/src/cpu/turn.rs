//! Runs a gang's waves, together wherever they are at the same place.
//!
//! When waves part at a branch, those at the lowest address run first, and stop on catching up with the
//! others. Compilers lay code out so that this brings them together again.

use std::ptr::NonNull;

use super::context::{Context, Failed, QUANTUM};
use super::fault::Cause;
use super::gang::{Gang, WAVES};
use super::members;
use super::program::{Block, Ending};

/// A loop this short that polls is taken to be waiting, and ends its turn. A longer one may be working.
const SPIN_STEPS: i32 = 24;

impl Gang {
    /// Runs each wave that is not at a barrier until it ends, waits, or has had a quantum.
    ///
    /// # Safety
    ///
    /// The gang has the registers of the context's kernel, and its positions lie in that kernel's program.
    pub unsafe fn take_turn(&mut self, context: &mut Context) -> Result<(), Failed> {
        let mut pending = self.alive & !self.at_barrier & !self.at_grid_barrier;
        let mut fuel = QUANTUM;
        while pending != 0 {
            // SAFETY: the caller's promise, which every ending keeps.
            let order = |wave: usize| unsafe { self.positions[wave % WAVES].as_ref() }.order;
            let Some(leader) = members(pending).min_by_key(|&wave| order(wave)) else { break };
            let mut position = self.positions[leader % WAVES];
            let group = pending & self.waves_where(|wave| self.positions[wave] == position);
            let horizon = members(pending & !group).map(order).min().unwrap_or(u64::MAX);
            self.activate(group);
            let (fuel_before, polled_before) = (fuel, std::mem::take(&mut context.polled));
            let mut fuel_last_round = fuel;
            let done = loop {
                // SAFETY: as above. The steps were compiled for this kernel's registers.
                let block = unsafe { position.as_ref() };
                for step in &block.steps {
                    // SAFETY: as above.
                    unsafe { (step.run)(self, step, context) }?;
                }
                fuel -= block.steps.len() as i32 + 1;
                position = match block.ending {
                    Ending::Jump(next) => next,
                    Ending::Branch { condition, if_zero, if_nonzero } => {
                        let values = *self.scalar(condition);
                        let zero = group & self.waves_where(|wave| values[wave] == 0);
                        if zero != 0 && zero != group {
                            self.go_to(zero, if_zero);
                            self.go_to(group & !zero, if_nonzero);
                            break false;
                        }
                        if zero == 0 { if_nonzero } else { if_zero }
                    }
                    _ => break self.leave(block, context)?,
                };
                // SAFETY: as above.
                let order = unsafe { position.as_ref() }.order;
                if context.polled && order <= block.order {
                    let steps = std::mem::replace(&mut fuel_last_round, fuel) - fuel;
                    if steps <= SPIN_STEPS {
                        self.go_to(group, position);
                        break true;
                    }
                }
                if fuel <= 0 || order >= horizon {
                    self.go_to(group, position);
                    break false;
                }
            };
            context.spend(fuel_before - fuel);
            if done || fuel <= 0 {
                pending &= !group;
            }
            if fuel <= 0 {
                context.progressed |= !context.polled;
                fuel = QUANTUM;
            }
            context.polled |= polled_before;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn waves_where(&self, test: impl Fn(usize) -> bool) -> u32 {
        (0..WAVES).fold(0, |set, wave| set | u32::from(test(wave)) << wave)
    }

    #[inline(always)]
    fn go_to(&mut self, waves: u32, position: NonNull<Block>) {
        members(waves).for_each(|wave| self.positions[wave % WAVES] = position);
    }

    /// Carries out the rarer endings. Says whether the active waves' turn is over.
    fn leave(&mut self, block: &Block, context: &mut Context) -> Result<bool, Failed> {
        let fail = |gang: &Self, context: &mut Context, cause, wave: usize| {
            context.fail(cause, block.ending_offset, wave, gang.exec(wave).trailing_zeros() as usize % 32)
        };
        let next = match block.ending {
            Ending::End => {
                self.alive &= !self.active;
                context.progressed = true;
                return Ok(true);
            }
            Ending::Indirect { target } => {
                for wave in self.active_waves() {
                    let address = self.read(target.into(), 2, wave, 0);
                    let block =
                        context.block_at(address).map_err(|cause| fail(self, context, cause, wave))?;
                    self.positions[wave] = block.into();
                }
                return Ok(false);
            }
            Ending::Barrier(next) => {
                self.at_barrier |= self.active;
                next
            }
            Ending::GridBarrier { others, next } if context.grid.launch.cooperative => {
                for wave in self.active_waves() {
                    self.tickets[wave] = context.grid.arrive_at_barrier(self.read(others, 1, wave, 0) as u32);
                }
                self.at_grid_barrier |= self.active;
                context.progressed = true;
                next
            }
            Ending::Sleep(next) => {
                context.polled = true;
                next
            }
            Ending::GridBarrier { .. } => {
                return Err(fail(self, context, Cause::GridBarrier, self.first_active()));
            }
            Ending::Fail(cause) => return Err(fail(self, context, cause, self.first_active())),
            Ending::Jump(_) | Ending::Branch { .. } => return Ok(false),
        };
        self.go_to(self.active, next);
        Ok(true)
    }
}
