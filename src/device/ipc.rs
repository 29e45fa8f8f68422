//! Memory and events that other processes use too.

use std::sync::Arc;
use std::time::Instant;

use super::{Memory, Queue};
use crate::error::Result;
use crate::lifecycle::reentry;
use crate::os::shared_file::Locator;
use crate::os::sync::poll_interval;

/// What a backend needs to find an object of another process. It is the size of CUDA's handles.
pub type IpcName = [u8; 64];

/// A name that is opened was made by the same backend, in another process, which still had the object a moment ago.
pub trait Ipc: Send + Sync {
    /// Tells this backend's names from another's.
    fn backend(&self) -> &'static str;
    /// For what [`allocate`](super::Device::allocate) gave as device memory. Work may be using it.
    fn export_memory(&self, memory: &dyn Memory) -> Result<IpcName>;
    /// `len` is no more than was exported.
    fn open_memory(&self, name: &IpcName, len: u64) -> Result<Arc<dyn Memory>>;
    fn create_event(&self) -> Result<(Arc<dyn SharedEvent>, IpcName)>;
    /// `exporter` can be found for as long as the process that made the event lives.
    fn open_event(&self, name: &IpcName, exporter: Locator) -> Result<Arc<dyn SharedEvent>>;
}

/// An event that any of its processes can record. Waits and queries are about the latest recording by any of them, and
/// fail if that process has ended short of it.
pub trait SharedEvent: Send + Sync {
    fn record_on(self: Arc<Self>, queue: &dyn Queue) -> Result<()>;
    fn hold_up(self: Arc<Self>, queue: &dyn Queue) -> Result<()>;
    fn is_reached(&self) -> Result<bool>;
    fn synchronize(&self) -> Result<()>;
}

/// Waits for another process, which may end at any time and so cannot be counted on to wake this one.
pub fn wait_by_polling(is_over: impl Fn() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !is_over()? {
        reentry::while_waiting(|| std::thread::sleep(poll_interval(began.elapsed())));
    }
    Ok(())
}
