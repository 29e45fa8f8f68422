//! How many blocks of a kernel a device holds at once.

use super::{Function, Runtime};
use crate::device::{Launch, MAX_BLOCK_THREADS};
use crate::error::{Result, Status};

impl Runtime {
    /// How many such blocks one multiprocessor holds at once. A cooperative grid of that many on each completes.
    pub fn resident_blocks(
        &self,
        function: &Function,
        threads: u32,
        dynamic_shared_bytes: u64,
    ) -> Result<u32> {
        Status::InvalidValue.unless(threads > 0, "the block size is not positive")?;
        let fits = threads <= MAX_BLOCK_THREADS && function.has_room_for(dynamic_shared_bytes);
        if fits { function.kernel.resident_blocks(threads, dynamic_shared_bytes as u32) } else { Ok(0) }
    }

    /// The grid and block that keep the most threads resident, the largest block on a tie. A `limit` of 0 is none.
    pub fn fullest_launch(
        &self,
        function: &Function,
        dynamic_shared_bytes: u64,
        limit: u32,
    ) -> Result<(u32, u32)> {
        let limit = if limit == 0 { u32::MAX } else { limit };
        let largest = function.traits().max_threads.min(MAX_BLOCK_THREADS).min(limit);
        let lanes = self.reported_at(function.device, None).target.wave_lanes();
        let mut best = (0, 0);
        for threads in (lanes..largest).step_by(lanes as usize).chain([largest]) {
            let blocks = self.resident_blocks(function, threads, dynamic_shared_bytes)?;
            if blocks > 0 && blocks * threads >= best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        // AMD's runtime overlooks launch bounds here, though it refuses a launch that exceeds them.
        let unbounded = limit.min(MAX_BLOCK_THREADS);
        if function.traits().max_threads_is_declared && largest < unbounded && best.0 > 0 {
            best = ((best.0 * best.1 / unbounded).max(1), unbounded);
        }
        Ok((best.0 * self.device(function.device).properties().multiprocessors, best.1))
    }

    /// The most dynamic shared memory that each block can have, if a multiprocessor is to hold `blocks` of them, or
    /// else as many as it can hold at all.
    pub fn available_shared_bytes(&self, function: &Function, blocks: u32, threads: u32) -> Result<u32> {
        let wanted = self.resident_blocks(function, threads, 0)?.min(blocks);
        Status::InvalidValue.unless(wanted > 0, "no block of that size fits")?;
        let (mut fits, mut too_much) = (0, function.max_dynamic_shared_bytes() + 1);
        while fits + 1 < too_much {
            let middle = fits.midpoint(too_much);
            if self.resident_blocks(function, threads, middle.into())? >= wanted {
                fits = middle;
            } else {
                too_much = middle;
            }
        }
        Ok(fits)
    }

    pub(super) fn check_cooperative(&self, launch: &Launch, function: &Function) -> Result<()> {
        let properties = self.device(function.device).properties();
        Status::LaunchFailure
            .unless(properties.cooperative_launch, "the device has no cooperative launch")?;
        let threads = launch.block.iter().product();
        let resident = self.resident_blocks(function, threads, launch.dynamic_shared_bytes.into())?;
        let fits =
            launch.tiling().block_count() <= u64::from(resident) * u64::from(properties.multiprocessors);
        Status::CooperativeLaunchTooLarge.unless(fits, "more blocks than can be resident at once")
    }
}
