//! Device memory for the description of a cooperative launch's grid.
//!
//! Code for a GPU without a hardware grid barrier counts arrivals inside the description. Launches that can run
//! at once therefore never share one: each stream has its own, and so has each node of a graph.

use std::sync::Arc;

use lazyhip_isa::launch::{GRID_BARRIER_OFFSET, GRID_INFO_BYTES};
use once_cell::race::OnceBox;

use super::context::Context;
use super::driver::{Driver, Handle};
use super::memory;
use crate::device::{Memory, MemoryKind};
use crate::error::Result;
use crate::os::sync::Mutex;

/// A cache line, so that two grids' barriers do not contend.
const SLOT_BYTES: u64 = 128;
const SLOTS_PER_ALLOCATION: u64 = 64;

/// Slots are reused and not freed, because freeing waits for the whole GPU.
pub struct GridInfoPool {
    context: Arc<Context>,
    allocations: Mutex<Vec<Arc<dyn Memory>>>,
    free: Mutex<Vec<u64>>,
}

impl GridInfoPool {
    pub fn new(context: &Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context: Arc::clone(context), allocations: Mutex::default(), free: Mutex::default() })
    }

    fn take(self: &Arc<Self>) -> Result<Slot> {
        loop {
            if let Some(address) = self.free.lock().pop() {
                return Ok(Slot { pool: Arc::clone(self), address });
            }
            let memory =
                memory::allocate(&self.context, MemoryKind::Device, SLOTS_PER_ALLOCATION * SLOT_BYTES)?;
            let start = memory.address();
            self.allocations.lock().push(memory);
            self.free.lock().extend((0..SLOTS_PER_ALLOCATION).map(|slot| start + slot * SLOT_BYTES));
        }
    }
}

struct Slot {
    pool: Arc<GridInfoPool>,
    address: u64,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.pool.free.lock().push(self.address);
    }
}

/// The description for launches that run one after another. It must outlive them, and takes no memory until used.
pub struct GridInfo {
    pool: Arc<GridInfoPool>,
    slot: OnceBox<Slot>,
    /// What the latest launch was given.
    contents: Mutex<Option<[u8; GRID_INFO_BYTES]>>,
}

impl GridInfo {
    pub fn new(pool: &Arc<GridInfoPool>) -> Self {
        Self { pool: Arc::clone(pool), slot: OnceBox::new(), contents: Mutex::default() }
    }

    pub fn address(&self) -> Result<u64> {
        Ok(self.slot.get_or_try_init(|| self.pool.take().map(Box::new))?.address)
    }

    /// Writes `contents` in the stream's order, and calls `launch` before any other thread can write again.
    /// Fills do the writing, since they need no host memory, which a graph would have to keep.
    ///
    /// # Safety
    /// `stream` is live, and its context current.
    pub unsafe fn write_for(
        &self,
        driver: &Driver,
        stream: Handle,
        contents: [u8; GRID_INFO_BYTES],
        launch: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let address = self.address()?;
        // SAFETY: every fill lies within the slot, and the caller vouches for the stream.
        let fill =
            |offset, word, count| unsafe { driver.cuMemsetD32Async(address + offset, word, count, stream) };
        let mut latest = self.contents.lock();
        if latest.take() == Some(contents) {
            // The launch before may have ended with arrivals that nobody waited for.
            fill(GRID_BARRIER_OFFSET, 0, 1)?;
        } else {
            fill(0, 0, GRID_INFO_BYTES as u64 / 4)?;
            let words = contents.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
            for (offset, word) in (0..).step_by(4).zip(words).filter(|&(_, word)| word != 0) {
                fill(offset, word, 1)?;
            }
        }
        *latest = Some(contents);
        launch()
    }
}
