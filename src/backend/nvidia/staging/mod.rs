//! Long copies between pageable memory and the GPU.
//!
//! The driver passes those through its own pinned buffer on the calling thread, at the speed of one core. Here a
//! [`Crew`] fills or empties one pinned slab while the GPU transfers another. The transfers go on the copy's own
//! stream, so they keep its order.

mod crew;

use std::sync::Arc;

use crew::{Crew, Job, PIECE};

use super::context::{Context, Owned};
use super::driver::{Driver, Handle};
use super::enqueue;
use super::memory::SharedPages;
use crate::device::Transfer;
use crate::error::Result;
use crate::log;
use crate::os::sync::Mutex;

/// Shorter copies would take too long to earn back the pinning of the slabs.
const SHORTEST_COPY: u64 = 8 << 20;
const SLAB_BYTES: usize = 8 << 20;
const SLABS: usize = 3;
/// PCIe carries a copy each way at once.
const STAGERS: usize = 2;
/// Nothing overlaps a copy's first step or its last, so even a short one takes this many.
const FEWEST_STEPS: usize = 4;

const POINTER_MEMORY_TYPE: i32 = 2;
const MEMORY_TYPE_UNKNOWN: u32 = 0;
const MEMORY_TYPE_DEVICE: u32 = 2;

/// One GPU's stagers. Each is made when a copy finds those before it in use.
#[derive(Default)]
pub struct Staging([Mutex<Option<Stager>>; STAGERS]);

struct Stager {
    crew: Crew,
    /// For each slab, the end of its latest transfer.
    transferred: Vec<Owned>,
    slabs: SharedPages,
}

/// A linear copy on a stream whose context is current.
#[derive(Clone, Copy)]
struct Route<'a> {
    driver: &'a Driver,
    stream: Handle,
    to: u64,
    from: u64,
    len: usize,
}

/// The part of a copy that goes through one slab.
struct Step {
    offset: u64,
    len: usize,
    slab: u64,
    transferred: Handle,
}

impl Staging {
    /// As [`enqueue::copy`]. Like the driver, it returns only when it is done with pageable memory.
    ///
    /// # Safety
    /// As for that, and the driver and the stream are `context`'s.
    pub unsafe fn copy(
        &self,
        context: &Arc<Context>,
        driver: &Driver,
        stream: Handle,
        transfer: &Transfer,
    ) -> Result<()> {
        // SAFETY: passed on to the caller.
        let leave_to_driver = || unsafe { enqueue::copy(driver, stream, transfer) };
        let (to, from, extent) = (transfer.to.address, transfer.from.address, transfer.extent);
        if !extent.is_linear() || extent.width < SHORTEST_COPY {
            return leave_to_driver();
        }
        // Only the driver knows the memory that the host has from CUDA itself.
        let run = match [to, from].map(|address| memory_type(driver, address)) {
            [Ok(MEMORY_TYPE_DEVICE), Ok(MEMORY_TYPE_UNKNOWN)] => Stager::upload,
            [Ok(MEMORY_TYPE_UNKNOWN), Ok(MEMORY_TYPE_DEVICE)] => Stager::download,
            _ => return leave_to_driver(),
        };
        // SAFETY: the stream is live.
        let wait = || unsafe { driver.cuStreamSynchronize(stream) };
        // Earlier work may still write the source, and should keep no stager idle while it runs.
        wait()?;
        // A stager's copy may be held up by a kernel that waits for this thread, so none is waited for.
        let Some(mut place) = self.0.iter().find_map(Mutex::try_lock) else { return leave_to_driver() };
        if place.is_none() {
            let explain = |error: &_| log::debug(format_args!("nvidia: a copy goes unstaged: {error}"));
            *place = Stager::new(context).inspect_err(explain).ok();
        }
        let Some(stager) = &mut *place else { return leave_to_driver() };
        // SAFETY: passed on to the caller.
        let outcome = unsafe { run(stager, Route { driver, stream, to, from, len: extent.width as usize }) };
        // Even after a failure, the slabs must be at rest before the next copy has them.
        outcome.and(wait())
    }

    /// Joins the threads and unpins the slabs.
    pub fn close(&self) {
        self.0.iter().for_each(|stager| drop(stager.take()));
    }
}

fn memory_type(driver: &Driver, address: u64) -> Result<u32> {
    let mut kind = MEMORY_TYPE_UNKNOWN;
    // SAFETY: there is one attribute, and a local of its size for it. The address is only looked up.
    unsafe { driver.cuPointerGetAttributes(1, &POINTER_MEMORY_TYPE, &(&raw mut kind).cast(), address)? };
    Ok(kind)
}

impl Stager {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let create = |driver: &Driver, event: &mut _| driver.new_event(false).map(|new| *event = new);
        // SAFETY: creates and destroys an event.
        let event = |_| unsafe { Owned::new(context, create, Driver::cuEventDestroy_v2) };
        Ok(Self {
            slabs: SharedPages::new(context, SLABS * SLAB_BYTES)?,
            transferred: (0..SLABS).map(event).collect::<Result<_>>()?,
            crew: Crew::new(),
        })
    }

    /// The nth step of a copy of `len` bytes, if it has so many.
    fn step(&self, len: usize, nth: usize) -> Option<Step> {
        let stride = len.div_ceil(FEWEST_STEPS).next_multiple_of(PIECE).min(SLAB_BYTES);
        let (offset, slab) = (nth * stride, nth % SLABS);
        (offset < len).then(|| Step {
            offset: offset as u64,
            len: stride.min(len - offset),
            slab: self.slabs.address() + (slab * SLAB_BYTES) as u64,
            transferred: self.transferred[slab].handle,
        })
    }

    /// # Safety
    /// The route is valid, and leads from pageable memory to the device.
    unsafe fn upload(&mut self, route: Route) -> Result<()> {
        for nth in 0.. {
            let Some(step) = self.step(route.len, nth) else { break };
            // SAFETY: the step lies within the route and fits the slab, whose last transfer is waited for.
            unsafe {
                if nth >= SLABS {
                    route.driver.cuEventSynchronize(step.transferred)?;
                }
                let from = route.from + step.offset;
                self.crew.copy(Job { to: step.slab, from, len: step.len, streaming: false });
                route.transfer(route.to + step.offset, step.slab, &step)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The route is valid, and leads from the device to pageable memory.
    unsafe fn download(&mut self, route: Route) -> Result<()> {
        // SAFETY: the step lies within the route and fits the slab, which is only asked for once it is empty.
        let request = |step: Step| unsafe { route.transfer(step.slab, route.from + step.offset, &step) };
        (0..SLABS).map_while(|nth| self.step(route.len, nth)).try_for_each(request)?;
        for nth in 0.. {
            let Some(step) = self.step(route.len, nth) else { break };
            // SAFETY: as above, and the slab's transfer is waited for.
            unsafe {
                route.driver.cuEventSynchronize(step.transferred)?;
                let to = route.to + step.offset;
                self.crew.copy(Job { to, from: step.slab, len: step.len, streaming: true });
            }
            self.step(route.len, nth + SLABS).map_or(Ok(()), request)?;
        }
        Ok(())
    }
}

impl Route<'_> {
    /// # Safety
    /// Both ranges are valid for the step's length.
    unsafe fn transfer(self, to: u64, from: u64, step: &Step) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            self.driver.cuMemcpyAsync(to, from, step.len as u64, self.stream)?;
            self.driver.cuEventRecord(step.transferred, self.stream)
        }
    }
}
