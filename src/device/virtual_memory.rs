//! The three parts of an allocation, taken one at a time: addresses, memory, and the mapping of one to the other.

use std::any::Any;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::Memory;
use crate::error::Result;

/// What a device may do with a mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    #[default]
    None,
    Read,
    ReadWrite,
}

/// What physical memory is wanted for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backing {
    /// Whether it can be [exported](PhysicalMemory::export).
    pub is_shareable: bool,
    /// Whether it is the host's memory. Only for a device that [serves the host](VirtualMemory::serves_host).
    pub is_on_host: bool,
}

/// All the devices of a backend share one address space, so one's reservation takes another's memory.
pub trait VirtualMemory: Send + Sync {
    /// What the addresses and lengths of reservations and of physical memory are multiples of.
    fn granularity(&self) -> Result<u64>;
    /// Whether the host can use mappings as its own memory.
    fn serves_host(&self) -> bool;
    /// `alignment` is a power of two, and `preferred` is only a hint. Either may be 0.
    fn reserve(&self, len: u64, alignment: u64, preferred: u64) -> Result<Arc<dyn Reservation>>;
    fn create(&self, len: u64, backing: Backing) -> Result<Arc<dyn PhysicalMemory>>;
    /// The descriptor stays the caller's, and may refer to anything.
    fn import(&self, descriptor: BorrowedFd) -> Result<Arc<dyn PhysicalMemory>>;
    /// Sets this device's access. A new mapping gives no device any.
    fn set_access(&self, mapping: &dyn Mapping, protection: Protection) -> Result<()>;
}

/// Addresses that nothing else is given. A kernel faults on those that are not mapped.
pub trait Reservation: Send + Sync {
    fn address(&self) -> u64;
    /// Maps the first `len` bytes of `memory`, rounded up to the granularity, over addresses that no mapping has. A
    /// device with [exact bounds](super::Device::has_exact_bounds) lets kernels reach only `len`.
    fn map(
        self: Arc<Self>,
        address: u64,
        len: u64,
        memory: &Arc<dyn PhysicalMemory>,
    ) -> Result<Arc<dyn Mapping>>;
}

/// Memory that has no address. It keeps its contents from one mapping to the next, and may have several at once.
pub trait PhysicalMemory: Any + Send + Sync {
    /// A new descriptor, from which any process can [import](VirtualMemory::import) the memory.
    fn export(&self) -> Result<OwnedFd>;
}

/// Keeps its reservation and its memory. Dropping it unmaps at once, so no work may be using it by then.
pub trait Mapping: Memory {}
