//! The interpreter's loop. It runs a wave group's waves, in lockstep wherever they have the same program counter.
//!
//! When waves diverge at a branch, those at the lowest address run first, and stop on catching up with the
//! others. Compilers lay code out so that this makes them reconverge.

use super::context::{Context, Failed, QUANTUM};
use super::fault::Cause;
use super::native;
use super::program::{CompiledBlock, Terminator};
use super::simd::{Baseline, Simd, each};
use super::wave_group::{WaveGroup, scalar_slot};
use super::wave_pcs::{NextWaves, PcEntry};

/// [`WaveGroup::interpret`], compiled for one level.
pub type Interpreter = unsafe fn(&mut WaveGroup, &mut Context) -> Result<(), Failed>;

/// A loop this short that polls is taken to be waiting, and yields. A longer one may be working.
const SPIN_STEPS: i32 = 24;

impl WaveGroup {
    /// Runs each wave that is not at a barrier until it ends, waits, or has had a quantum.
    ///
    /// # Safety
    ///
    /// The wave group has the registers of the context's kernel, and its program counters point into that kernel's
    /// program.
    #[inline(always)]
    pub unsafe fn interpret<S: Simd>(&mut self, simd: S, context: &mut Context) -> Result<(), Failed> {
        let mut pending = self.alive & !self.at_barrier & !self.at_grid_barrier;
        let mut fuel = QUANTUM;
        // The waves that native code has handed back. Their next block is interpreted.
        let mut handed_back = 0;
        let hot_count = context.grid.program.native.hot_count();
        // SAFETY: the caller's promise, which every terminator keeps.
        while let Some(NextWaves { entry, stop_at, live_elsewhere }) = unsafe { self.pcs.take_next(pending) }
        {
            let PcEntry { block: mut position, subwaves } = entry;
            self.activate(subwaves, live_elsewhere);
            let (fuel_before, polled_before) = (fuel, std::mem::take(&mut context.polled));
            let mut fuel_last_round = fuel;
            let done = loop {
                // SAFETY: as above. The steps were compiled for this kernel's registers.
                let block = unsafe { position.as_ref() };
                // Only this loop can tell that a wave is spinning, so one that has polled stays in it.
                if S::IS_VECTOR && !context.polled {
                    if block.native.has_code() && handed_back & subwaves == 0 {
                        // SAFETY: as above.
                        let run = unsafe { native::run(simd, self, block, context) };
                        fuel -= run.fuel;
                        pending &= !run.out_of_fuel;
                        context.progressed |= run.out_of_fuel != 0;
                        handed_back |= subwaves;
                        break false;
                    }
                    // SAFETY: as above.
                    if block.native.warm(hot_count) && unsafe { native::record(self, block, context) }? {
                        fuel -= block.fuel.max(1);
                        break false;
                    }
                }
                handed_back &= !subwaves;
                self.compact |= block.written;
                for step in &block.steps {
                    // SAFETY: as above.
                    unsafe { (step.run)(self, step, context) }?;
                }
                fuel -= block.fuel;
                position = match block.terminator {
                    Terminator::Jump(next) => next,
                    Terminator::Branch { condition, if_zero, if_nonzero } => {
                        let [low, high] = [*self.scalar(condition[0]), *self.scalar(condition[1])];
                        let zero =
                            subwaves & simd.zero_subwaves(&each(|subwave| low[subwave] | high[subwave]));
                        if zero != 0 && zero != subwaves {
                            self.pcs.put(zero, if_zero);
                            self.pcs.put(subwaves & !zero, if_nonzero);
                            break false;
                        }
                        if zero == 0 { if_nonzero } else { if_zero }
                    }
                    Terminator::Barrier(next) if self.has_whole_blocks && subwaves == self.alive => next,
                    Terminator::End => {
                        self.alive &= !subwaves;
                        context.progressed = true;
                        break true;
                    }
                    _ => break self.run_terminator(block, context)?,
                };
                // SAFETY: as above.
                let order = unsafe { position.as_ref() }.order;
                if context.polled && order <= block.order {
                    let steps = std::mem::replace(&mut fuel_last_round, fuel) - fuel;
                    if steps <= SPIN_STEPS {
                        self.pcs.put(subwaves, position);
                        break true;
                    }
                }
                if fuel <= 0 || order >= stop_at {
                    self.pcs.put(subwaves, position);
                    break false;
                }
            };
            context.spend(fuel_before - fuel);
            if done || fuel <= 0 {
                pending &= !subwaves;
            }
            if fuel <= 0 {
                context.progressed |= !context.polled;
                fuel = QUANTUM;
            }
            context.polled |= polled_before;
        }
        Ok(())
    }

    /// Carries out the rarer terminators. Says whether the active waves must yield.
    #[inline(never)]
    fn run_terminator(&mut self, block: &CompiledBlock, context: &mut Context) -> Result<bool, Failed> {
        let fail = |group: &Self, context: &mut Context, cause, subwave: usize| {
            context.fail(cause, block.terminator_offset, subwave, group.first_lane_of_wave(subwave))
        };
        let next = match block.terminator {
            Terminator::Indirect { target } => {
                let agree =
                    [target, target.plus(1)].map(|word| self.common(Baseline, scalar_slot(word)).is_some());
                let mut left = self.active;
                while left != 0 {
                    let subwave = left.trailing_zeros() as usize;
                    let subwaves = if agree == [true; 2] { left } else { self.wave_of(subwave) };
                    let address = self.read(target.into(), 2, subwave, 0);
                    let block =
                        context.block_at(address).map_err(|cause| fail(self, context, cause, subwave))?;
                    self.pcs.put(subwaves, block.into());
                    left &= !subwaves;
                }
                return Ok(false);
            }
            Terminator::Barrier(next) => {
                self.at_barrier |= self.active;
                next
            }
            Terminator::SignalBarrier(next) => {
                self.signalled |= self.active;
                next
            }
            Terminator::AwaitBarrier(next) => {
                self.at_barrier |= self.active & self.signalled;
                next
            }
            Terminator::GridBarrier { others, next } if context.grid.launch.cooperative => {
                for wave in self.active_waves() {
                    let ticket = context.grid.arrive_at_barrier(self.read(others, 1, wave.start, 0) as u32);
                    self.tickets[wave].fill(ticket);
                }
                self.at_grid_barrier |= self.active;
                context.progressed = true;
                next
            }
            Terminator::Sleep(next) => {
                context.polled = true;
                next
            }
            Terminator::GridBarrier { .. } => {
                return Err(fail(self, context, Cause::GridBarrier, self.first_active()));
            }
            Terminator::Fail(cause) => return Err(fail(self, context, cause, self.first_active())),
            Terminator::Jump(_) | Terminator::Branch { .. } | Terminator::End => {
                unreachable!("the main loop handles these")
            }
        };
        self.pcs.put(self.active, next);
        Ok(true)
    }
}
