//! Launches with a grid on each of several devices.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lazyhip_isa::launch::{MULTI_GRID_BARRIER_BYTES, MultiGrid};

use super::ordering::WorkKind;
use super::stream::Stream;
use super::{Arguments, Entry, LaunchConfig, NULL_STREAM, Runtime};
use crate::device::{Command, Extent, Fill, GridShare, Launch, Marker, Memory, MemoryKind, Rows};
use crate::error::{Result, Status};
use crate::handle::Handle;
use crate::lifecycle::reentry;
use crate::observe;
use crate::os::sync::Mutex;

/// The flags, which leave out the host's wait for the streams before the launch and after it.
const NO_PRE_SYNC: u32 = 1;
const NO_POST_SYNC: u32 = 2;
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// One device's part of a launch.
#[derive(Clone, Copy)]
pub struct DeviceLaunch {
    pub entry: Entry,
    pub shape: LaunchConfig,
    pub arguments: Arguments,
    pub stream: Handle,
}

/// The counter at which a launch's grids meet. It is managed memory, since every device can reach that, and atomics
/// on it hold across GPUs that have none on the host's memory.
struct Barrier {
    memory: Arc<dyn Memory>,
    /// The end of each grid.
    ends: Vec<Arc<dyn Marker>>,
}

/// Those of earlier launches. They are used again, because freeing memory may wait for a whole device.
#[derive(Default)]
pub(super) struct Barriers(Mutex<Vec<Barrier>>);

type Part = (Arc<Stream>, Launch);

impl Runtime {
    /// No grid starts unless all are valid. Cooperative ones form one multi-grid group, in the order given.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), for each.
    pub unsafe fn launch_on_devices(&self, launches: &[DeviceLaunch], flags: u32) -> Result<()> {
        let is_possible = (1..=self.devices.len()).contains(&launches.len());
        Status::InvalidValue
            .unless(is_possible, "a launch is for one device at least, and for all at most")?;
        Status::InvalidValue.unless(flags & !(NO_PRE_SYNC | NO_POST_SYNC) == 0, "unknown flags")?;
        let mut parts = Vec::<Part>::new();
        for launch in launches {
            let stream = self.stream_for_part(launch.stream)?;
            let is_repeat = parts.iter().any(|(other, _)| other.device == stream.device);
            Status::InvalidDevice.unless(!is_repeat, "two of the streams are on one device")?;
            let is_supported = self.device(stream.device).properties().multi_device_launch;
            Status::LaunchFailure.unless(
                is_supported || !launch.shape.cooperative,
                "the device has no cooperative launch with others",
            )?;
            Status::InvalidConfiguration.unless(!launch.shape.block.contains(&0), "a block size is zero")?;
            // SAFETY: passed on to the caller.
            let call =
                unsafe { self.kernel_call(launch.entry, launch.shape, launch.arguments, stream.device)? };
            parts.push((stream, call.launch));
        }
        let are_alike = launches.iter().all(|launch| launch.shape == launches[0].shape);
        Status::InvalidValue
            .unless(are_alike || self.abi.major < 7, "the grids differ in shape or shared memory")?;

        let streams: Vec<_> = parts.iter().map(|(stream, _)| Arc::clone(stream)).collect();
        if flags & NO_PRE_SYNC == 0 {
            self.wait_for_streams(streams.clone())?;
        }
        if launches[0].shape.cooperative {
            self.submit_as_one_grid(parts)?;
        } else {
            parts.into_iter().try_for_each(|(stream, launch)| self.submit_part(&stream, launch).map(drop))?;
        }
        if flags & NO_POST_SYNC == 0 { self.wait_for_streams(streams) } else { Ok(()) }
    }

    fn stream_for_part(&self, handle: Handle) -> Result<Arc<Stream>> {
        Status::InvalidHandle.unless(handle != NULL_STREAM, "the null stream names no device")?;
        let stream = self.stream(handle).map_err(|error| Status::InvalidValue.because(error.to_string()))?;
        self.refuse_if_capturing(&stream).map(|()| stream)
    }

    /// Gives a marker at the grid's end.
    fn submit_part(&self, stream: &Arc<Stream>, launch: Launch) -> Result<Arc<dyn Marker>> {
        // SAFETY: a launch names no host memory.
        let submitted = self.submit(stream, WorkKind::Kernel, |queue| unsafe {
            queue.submit(Command::Launch(launch)).and_then(|()| queue.mark(false))
        });
        submitted.inspect_err(|error| {
            if error.status().is_fault() {
                observe::kernel_fault(error)
            }
        })
    }

    fn submit_as_one_grid(&self, parts: Vec<Part>) -> Result<()> {
        let first_device = parts[0].0.device;
        let mut barrier = Barrier { memory: self.cleared_barrier(first_device)?, ends: Vec::new() };
        // The grids fit their devices, so the sums are small.
        let threads = |launch: &Launch| launch.work_items.into_iter().map(u64::from).product::<u64>();
        let mut place = MultiGrid {
            barrier: barrier.memory.address(),
            index: 0,
            grids: parts.len() as u32,
            earlier_work_items: 0,
            all_work_items: parts.iter().map(|(_, launch)| threads(launch)).sum(),
        };
        let has_failed = Arc::default();
        let submitted = parts.into_iter().try_for_each(|(stream, launch)| {
            let share = GridShare { place, has_failed: Arc::clone(&has_failed) };
            place.index += 1;
            place.earlier_work_items += threads(&launch);
            let end = self.submit_part(&stream, Launch { multi_grid: Some(Arc::new(share)), ..launch });
            end.map(|end| barrier.ends.push(end))
        });
        has_failed.fetch_or(submitted.is_err(), Relaxed);
        self.devices[first_device].barriers.0.lock().push(barrier);
        submitted
    }

    fn cleared_barrier(&self, device: usize) -> Result<Arc<dyn Memory>> {
        let is_over = |barrier: &mut Barrier| barrier.ends.iter().all(|end| end.has_passed());
        let spare = self.devices[device].barriers.0.lock().extract_if(.., is_over).next();
        // The checks do not know that its last launch is over, and would find a race with that.
        let memory = match spare.filter(|_| observe::check::checks().is_none()) {
            Some(spare) => spare.memory,
            None => self.obtain(device, MemoryKind::Managed, MULTI_GRID_BARRIER_BYTES)?,
        };
        let to = Rows { address: memory.address(), pitch: 0, slice_pitch: 0, owner: None };
        let fill = Fill { to, extent: Extent::linear(MULTI_GRID_BARRIER_BYTES), value: 0, element_bytes: 4 };
        // SAFETY: the memory is held, and is that long.
        unsafe { self.run_apart(device, Command::Fill(fill)) }.map(|()| memory)
    }

    /// Ends at the first fault, since a GPU that waits for the grid that has failed would wait for ever.
    fn wait_for_streams(&self, mut busy: Vec<Arc<Stream>>) -> Result<()> {
        while !busy.is_empty() {
            let has_ended = |stream: &Arc<Stream>| {
                busy.len() == 1 || !matches!(self.settle(stream, |queue| queue.is_idle()), Ok(false))
            };
            match busy.iter().position(has_ended) {
                Some(ended) => self.wait_until_idle(&busy.swap_remove(ended))?,
                None => reentry::while_waiting(|| std::thread::sleep(POLL_INTERVAL)),
            }
        }
        Ok(())
    }
}
