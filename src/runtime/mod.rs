//! HIP's rules, written once above the [`Device`](crate::device::Device) trait.
//!
//! This layer owns every handle and checks every range and launch shape. It knows no C layout and
//! dereferences none of the program's pointers, but for the images and kernel arguments that it is given.

mod advice;
mod arguments;
mod capture;
mod device;
mod event;
mod graph;
mod image;
mod ipc;
mod launch;
mod library;
mod linker;
mod locate;
mod memory;
mod module;
mod multi_launch;
mod occupancy;
mod operation;
mod ordering;
mod peer;
mod pool;
mod registered;
mod reported;
mod stream;
#[cfg(test)]
mod tests;
mod transfer;
mod value;
mod virtual_memory;
mod visibility;

use std::sync::Arc;

pub use arguments::{Arguments, MAX_ARGUMENT_BYTES};
pub use capture::{CaptureInfo, CaptureMode};
pub use device::Settings;
pub use graph::{AllocationRequest, Block, GraphAllocation, UpdateFailure};
pub use ipc::IpcHandle;
pub use launch::{Entry, Extras, Grid, LaunchConfig};
pub use memory::{Allocation, AllocationKind};
pub use module::Function;
pub use multi_launch::DeviceLaunch;
pub use operation::{HostFunction, KernelCall, Operation};
pub use pool::{Pool, PoolFigure};
pub use stream::{NULL_STREAM, PER_THREAD_STREAM, PRIORITIES};
pub use transfer::{CopyKind, CopyRequest, FillRequest, Side, Timing};
pub use value::ValueBatch;
pub use virtual_memory::MemoryRequest;
pub(crate) use visibility::Visibility;

use crate::abi::Abi;
use crate::device::Device;
use crate::error::Result;
use crate::handle::Table;

pub struct Runtime {
    pub abi: Abi,
    reported: reported::Reported,
    // Fields are dropped in this order, and the devices must go last.
    captures: capture::Captures,
    executables: Table<graph::Executable>,
    graphs: graph::Graphs,
    events: Table<event::Event>,
    streams: Table<stream::Stream>,
    pools: Table<Pool>,
    allocations: memory::Allocations,
    virtual_ranges: virtual_memory::VirtualRanges,
    sharing: ipc::Sharing,
    graph_memory: graph::GraphMemory,
    value_waits: value::ValueWaits,
    registered: registered::Registered,
    linkers: linker::Linkers,
    libraries: library::Libraries,
    functions: Table<Function>,
    modules: Table<module::LoadedModule>,
    devices: Vec<device::DeviceState>,
}

impl Runtime {
    /// `devices` are those that the program sees, of which there is at least one.
    pub(crate) fn new(abi: Abi, devices: Vec<Arc<dyn Device>>) -> Result<Self> {
        let pools = Table::default();
        devices.iter().enumerate().for_each(|(number, device)| device.set_number(number));
        let numbered = devices.into_iter().enumerate();
        let devices = numbered
            .map(|(index, device)| device::DeviceState::new(abi, device, Pool::add(&pools, index, 0)))
            .collect();
        Ok(Self {
            abi,
            reported: reported::Reported::from_variables()?,
            captures: Default::default(),
            executables: Table::default(),
            graphs: Default::default(),
            events: Table::default(),
            streams: Table::default(),
            pools,
            allocations: Default::default(),
            virtual_ranges: Default::default(),
            sharing: Default::default(),
            graph_memory: Default::default(),
            value_waits: Default::default(),
            registered: Default::default(),
            linkers: Table::default(),
            libraries: Default::default(),
            functions: Table::default(),
            modules: Table::default(),
            devices,
        })
    }
}
