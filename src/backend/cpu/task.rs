//! Launches, copies and fills, cut into slices that any number of threads can take.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use lazyhip_cpu::{Dispatch, SliceOutcome};

use super::module::{Kernel, report};
use crate::device::{
    self, Extent, Fill, GridShare, Launch, Memory, Rows, Transfer, ValueAccess, ValueAction,
};
use crate::error::Result;
use crate::os::sync::Mutex;

/// A slice of a copy or fill. It is a multiple of every element size.
const SLICE_BYTES: u64 = 1 << 20;

pub enum Progress {
    Worked,
    /// It only found waves that wait for something else to run.
    Spinning,
    /// Other threads hold all that is left.
    Drained,
    /// Given to exactly one caller.
    Finished(Result<()>),
}

pub trait Task: Send + Sync {
    /// How many threads it can keep busy.
    fn width(&self) -> u64;
    /// Whether it may begin. Until it has once said so, it holds up its queue, and takes no thread. It is asked under the
    /// scheduler's lock.
    fn is_ready(&self) -> bool {
        true
    }
    /// Works for about a millisecond at most.
    fn run_slice(&self) -> Progress;
}

pub struct LaunchTask {
    pub dispatch: Dispatch,
    multi_grid: Option<Arc<GridShare>>,
}

impl LaunchTask {
    pub fn new(launch: Launch) -> Result<Self> {
        let multi_grid = launch.multi_grid.clone();
        let kernel = Arc::clone(&device::own::<Kernel>(&*launch.kernel).code);
        Ok(Self { dispatch: Dispatch::new(kernel, launch.into()).map_err(report)?, multi_grid })
    }
}

impl Task for LaunchTask {
    fn width(&self) -> u64 {
        self.dispatch.width()
    }

    fn run_slice(&self) -> Progress {
        let outcome = self.dispatch.run_slice();
        if let Some(share) = &self.multi_grid {
            if matches!(outcome, SliceOutcome::Finished(Err(_))) {
                share.has_failed.store(true, Ordering::Relaxed);
            } else if share.has_failed.load(Ordering::Relaxed) {
                self.dispatch.stop("stopped, since another device's grid of the same launch has failed");
            }
        }
        match outcome {
            SliceOutcome::Worked => Progress::Worked,
            SliceOutcome::Spinning => Progress::Spinning,
            SliceOutcome::Drained => Progress::Drained,
            SliceOutcome::Finished(result) => Progress::Finished(result.map_err(report)),
        }
    }
}

/// A write of one word, or a wait for one.
pub struct ValueTask(Mutex<Option<ValueAccess>>);

impl Task for ValueTask {
    fn width(&self) -> u64 {
        1
    }

    fn is_ready(&self) -> bool {
        self.0.lock().as_ref().is_none_or(|ValueAccess { request, .. }| match request.action {
            // SAFETY: the access holds its allocation, and all that this device has is the host's memory.
            ValueAction::Wait(condition) => condition.holds_for(unsafe { request.load() }),
            _ => true,
        })
    }

    fn run_slice(&self) -> Progress {
        let Some(access) = self.0.take() else { return Progress::Drained };
        // SAFETY: as above.
        unsafe { access.request.store() };
        Progress::Finished(Ok(()))
    }
}

impl ValueTask {
    pub fn new(access: ValueAccess) -> Self {
        Self(Mutex::new(Some(access)))
    }
}

/// Applies `apply` to each run of bytes in an extent, given as its row, its offset in the row and its length.
struct MemoryTask<F> {
    apply: F,
    width: u64,
    bytes: u64,
    slice_bytes: u64,
    taken: AtomicU64,
    done: AtomicU64,
    /// Let go before anyone hears that the task has finished, so that a free which follows really frees.
    owners: Mutex<[Option<Arc<dyn Memory>>; 2]>,
}

impl<F: Fn(u64, u64, usize) + Send + Sync + 'static> MemoryTask<F> {
    fn boxed(
        extent: Extent,
        slice_bytes: u64,
        owners: [Option<Arc<dyn Memory>>; 2],
        apply: F,
    ) -> Box<dyn Task> {
        let (bytes, owners) = (extent.width * extent.height * extent.depth, Mutex::new(owners));
        Box::new(Self {
            apply,
            width: extent.width,
            bytes,
            slice_bytes,
            taken: 0.into(),
            done: 0.into(),
            owners,
        })
    }
}

impl<F: Fn(u64, u64, usize) + Send + Sync> Task for MemoryTask<F> {
    fn width(&self) -> u64 {
        self.bytes.div_ceil(self.slice_bytes)
    }

    fn run_slice(&self) -> Progress {
        let start = self.taken.fetch_add(self.slice_bytes, Ordering::Relaxed);
        if start >= self.bytes {
            return Progress::Drained;
        }
        let end = self.bytes.min(start + self.slice_bytes);
        let mut next = start;
        while next < end {
            let offset = next % self.width;
            let len = (self.width - offset).min(end - next);
            (self.apply)(next / self.width, offset, len as usize);
            next += len;
        }
        if self.done.fetch_add(end - start, Ordering::AcqRel) + (end - start) < self.bytes {
            return Progress::Worked;
        }
        self.owners.take();
        Progress::Finished(Ok(()))
    }
}

/// # Safety
/// Both sides stay valid until the task has finished.
pub unsafe fn copy(Transfer { mut to, mut from, extent }: Transfer) -> Box<dyn Task> {
    // Slices run in any order, so a run that overlaps itself moves in one piece.
    let overlaps = extent.is_linear() && to.address.abs_diff(from.address) < extent.width;
    let slice_bytes = if overlaps { extent.width } else { SLICE_BYTES };
    MemoryTask::boxed(extent, slice_bytes, [to.owner.take(), from.owner.take()], move |row, offset, len| {
        let at = |rows: &Rows| (rows.row(extent, row) + offset) as *mut u8;
        // SAFETY: the run lies within the extent, which the caller vouches for on both sides.
        unsafe { ptr::copy(at(&from), at(&to), len) };
    })
}

/// # Safety
/// The memory stays valid until the task has finished.
pub unsafe fn fill(Fill { mut to, extent, value, element_bytes }: Fill) -> Box<dyn Task> {
    MemoryTask::boxed(extent, SLICE_BYTES, [to.owner.take(), None], move |row, offset, len| {
        let start = (to.row(extent, row) + offset) as *mut u8;
        // SAFETY: the run lies within the extent, which the caller vouches for, and holds whole elements.
        unsafe {
            match element_bytes {
                1 => start.write_bytes(value as u8, len),
                2 => (0..len / 2)
                    .for_each(|index| start.cast::<u16>().add(index).write_unaligned(value as u16)),
                _ => (0..len / 4).for_each(|index| start.cast::<u32>().add(index).write_unaligned(value)),
            }
        }
    })
}
