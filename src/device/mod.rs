//! The narrow interface that the CPU and NVIDIA backends offer.
//!
//! A device only executes: the layers above have checked every handle, range and launch shape.
//! Addresses are plain numbers in the one address space that host and devices share.

mod command;
mod ipc;
mod value;
mod virtual_memory;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

pub use command::{Command, Extent, Fill, GridShare, HostCall, Launch, Rows, Transfer};
pub use ipc::{Ipc, IpcName, SharedEvent, wait_by_polling};
pub use lazyhip_isa::launch::MAX_BLOCK_THREADS;
use lazyhip_object::code_object::{self, CodeObject};
pub use lazyhip_object::gpu::Gpu;
pub use lazyhip_object::target::Target;
pub use value::{Comparison, Condition, ValueAccess, ValueAction, ValueRequest};
pub use virtual_memory::{Backing, Mapping, PhysicalMemory, Protection, Reservation, VirtualMemory};

use crate::error::{Result, Status};

#[derive(Clone, Debug, Default)]
pub struct Properties {
    pub name: String,
    /// The device's own architecture, such as `sm_90`.
    pub architecture: String,
    /// The AMD GPU that these are the properties of.
    pub target: Target,
    pub total_memory: u64,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub blocks_per_multiprocessor: u32,
    pub shared_bytes_per_block: u32,
    pub shared_bytes_per_multiprocessor: u32,
    pub clock_khz: u32,
    pub memory_clock_khz: u32,
    pub memory_bus_bits: u32,
    pub l2_cache_bytes: u32,
    /// Domain, bus and device.
    pub pci: [u32; 3],
    pub uuid: [u8; 16],
    /// Whether device memory is the host's memory.
    pub is_in_host_memory: bool,
    /// What programs are told of that. They must take the paths of the GPU whose code they run, and some set all of an
    /// integrated GPU's memory aside, which would leave the host none.
    pub integrated: bool,
    pub cooperative_launch: bool,
    /// Whether such a launch can span several devices.
    pub multi_device_launch: bool,
    pub virtual_memory: bool,
    /// Whether releasing memory waits for all the device's work.
    pub freeing_waits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Device,
    /// Host memory that kernels can reach.
    Pinned,
    /// Memory that follows whoever uses it.
    Managed,
}

impl MemoryKind {
    /// How much of an allocation of this kind counts as the device's.
    pub fn device_bytes(self, len: u64) -> u64 {
        if self == Self::Pinned { 0 } else { len }
    }
}

/// The way by which one device's kernels can reach another's memory.
#[derive(Clone, Copy)]
pub struct Link {
    /// Whether their atomic operations on it are atomic for the other device too.
    pub has_atomics: bool,
}

/// A *peer* is another device of the same backend.
pub trait Device: Any + Send + Sync {
    /// Its properties while it reports gfx1030.
    fn properties(&self) -> &Properties;
    /// Its properties while it reports another GPU.
    fn properties_as(&self, gpu: &Gpu) -> Properties;
    /// Why it cannot run AMD's machine code, if it cannot. It may still run PTX.
    fn obstacle_to_amd_code(&self) -> Result<Option<String>> {
        Ok(None)
    }
    fn free_memory(&self) -> Result<u64>;
    /// Whether a kernel faults at the first byte past the length that was allocated or registered.
    fn has_exact_bounds(&self) -> bool {
        false
    }
    /// `len` is not zero. The address is a multiple of 256.
    fn allocate(&self, kind: MemoryKind, len: u64) -> Result<Arc<dyn Memory>>;
    /// Fails unless its properties say that it has any.
    fn virtual_memory(&self) -> Result<&dyn VirtualMemory>;
    fn ipc(&self) -> &dyn Ipc;
    /// Lets kernels reach host memory.
    ///
    /// # Safety
    /// The range stays mapped until the result is dropped.
    unsafe fn register(&self, range: Range<u64>) -> Result<Arc<dyn Memory>>;
    /// Gives it the number that the program knows it by, for its messages.
    fn set_number(&self, _number: usize) {}
    /// Does now what it would otherwise do at its first use, which may call the dynamic loader.
    fn start(&self) -> Result<()> {
        Ok(())
    }
    fn link_to(&self, peer: &dyn Device) -> Result<Option<Link>>;
    /// Lets its kernels touch all the device memory of a peer that it has a link to, or no longer.
    fn set_peer_access(&self, peer: &dyn Device, is_allowed: bool) -> Result<()>;
    /// The same for one allocation, and apart from that. A device may allow more than it is asked to.
    fn grant(&self, peer: &dyn Device, allocation: Range<u64>, is_allowed: bool) -> Result<()>;
    /// Loads a bundle, a code object, or anything else that the device takes. Code for `reported` is preferred.
    fn load(&self, image: &[u8], reported: &Target) -> Result<Arc<dyn Module>>;
    /// Compiles a kernel into a cache for later processes, if the device keeps one. Returns whether it had to.
    fn precompile(&self, _object: &CodeObject, _kernel: &code_object::Kernel) -> Result<bool> {
        Ok(false)
    }
    /// A queue that is ordered with no other. Priorities run from -1 (urgent) to 1.
    fn queue(&self, priority: i32) -> Result<Box<dyn Queue>>;
    /// Waits for all that has been submitted, to live queues and to dropped ones.
    fn synchronize(&self) -> Result<()>;
    /// The same wait, as part of another operation such as a free. A fault that it gives is left for a later wait
    /// to give too.
    fn drain(&self) -> Result<()> {
        self.synchronize()
    }
    /// Whether all its unfinished work, if it has any, waits for a value or is behind work that does.
    fn has_nothing_to_run(&self) -> bool;
    /// Discards that work, and says whether there was any. The markers among it are reached.
    fn abandon_held_work(&self) -> bool;
    /// Readies the kernels of a graph, one of which may have to start while another waits for it.
    fn load_kernels(&self, _commands: &mut dyn Iterator<Item = &Command>) {}
    /// The device's own form of a graph, if it has one. Each node follows those that it depends on.
    fn compile(&self, _nodes: &[GraphNode]) -> Result<Option<Arc<dyn CompiledGraph>>> {
        Ok(None)
    }
}

/// Released when dropped, which may wait for the whole device.
pub trait Memory: Any + Send + Sync {
    fn address(&self) -> u64;
    /// False for addresses that a graph has yet to allocate. No command that holds those may be submitted.
    fn is_mapped(&self) -> bool {
        true
    }
}

pub trait Module: Send + Sync {
    fn kernel(&self, name: &str) -> Result<Arc<dyn Kernel>>;
    fn global(&self, name: &str) -> Result<Range<u64>>;
    /// The kernels that a program may launch, each once.
    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// The kernels that construct the module's variables. Each runs once, on one thread, before any other.
    fn initializers(&self) -> Vec<String> {
        Vec::new()
    }
    /// The kernels that destroy them. Each runs once, on one thread, after all others.
    fn finalizers(&self) -> Vec<String> {
        Vec::new()
    }
    fn managed_variables(&self) -> Vec<ManagedVariable> {
        Vec::new()
    }
}

/// A `__managed__` variable. Kernels reach it through a pointer, and whoever loads the module gives it memory.
#[derive(Clone)]
pub struct ManagedVariable {
    pub name: String,
    /// The pointer's address. The compiler drops the pointer from code that never uses it.
    pub pointer: Option<u64>,
    /// Where the module holds the variable's first value.
    pub initial: Range<u64>,
}

/// Keeps its module loaded.
pub trait Kernel: Any + Send + Sync {
    fn traits(&self) -> &KernelTraits;
    /// The most shared memory that a block can have, where that depends on the code's target and not on the device.
    fn max_shared_bytes(&self) -> Option<u32> {
        None
    }
    /// How many such blocks one multiprocessor holds at once.
    fn resident_blocks(&self, threads: u32, dynamic_shared_bytes: u32) -> Result<u32>;
}

#[derive(Clone, Debug, Default)]
pub struct KernelTraits {
    pub name: String,
    /// Where each parameter lies in the argument buffer, unless the driver is too old to say.
    pub parameters: Option<Vec<Range<usize>>>,
    pub max_threads: u32,
    /// Whether that comes from the kernel's launch bounds alone, and not from what it needs of the device.
    pub max_threads_is_declared: bool,
    pub static_shared_bytes: u32,
    pub private_bytes: u32,
    pub registers: u32,
    /// Whether the code assumes that every block is whole.
    pub uniform_blocks: bool,
}

/// Runs commands in order. Dropping it neither waits for them nor cancels them.
pub trait Queue: Any + Send + Sync {
    /// # Safety
    /// The memory that a copy or fill names stays valid until the command has run.
    unsafe fn submit(&self, command: Command) -> Result<()>;
    /// A marker that is reached once everything submitted so far has run.
    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>>;
    /// Holds later commands until a marker of the same backend is reached.
    fn wait(&self, marker: &Arc<dyn Marker>) -> Result<()>;
    /// Whether it keeps its work on the host for now, behind a wait for a value, and so can take no [`CompiledGraph`].
    fn is_held(&self) -> bool {
        false
    }
    fn is_idle(&self) -> Result<bool>;
    fn synchronize(&self) -> Result<()>;
    /// See [`Device::drain`].
    fn drain(&self) -> Result<()> {
        self.synchronize()
    }
}

/// One point in one queue. Asking about it reports a fault in the work before it.
pub trait Marker: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;
    fn synchronize(&self) -> Result<()>;
    /// Whether it has been reached, with or without a fault.
    fn has_passed(&self) -> bool;
    /// The time between two reached, timed markers.
    fn milliseconds_since(&self, earlier: &dyn Marker) -> Result<f32>;
}

pub struct GraphNode {
    /// `None` only orders its neighbours.
    pub command: Option<Command>,
    pub dependencies: Vec<usize>,
    /// Whether each launch of the graph is to give a [`NodeTime`] for it.
    pub is_timed: bool,
}

/// Timed markers around one node, in one launch of its graph. They can be read once that launch has ended.
pub struct NodeTime {
    pub node: usize,
    pub start: Arc<dyn Marker>,
    pub stop: Arc<dyn Marker>,
}

pub trait CompiledGraph: Send + Sync {
    /// Submits the whole graph as one command.
    ///
    /// # Safety
    /// As for [`Queue::submit`], for every node.
    unsafe fn submit_to(&self, queue: &dyn Queue) -> Result<Vec<NodeTime>>;
}

/// A backend's own type behind one of these traits. Each API uses one backend, so another's is a bug.
pub fn own<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("an object of another backend")
}

/// Turns the answer of a query into whether the work has finished.
pub fn finished(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.status() == Status::NotReady => Ok(false),
        answer => answer.map(|()| true),
    }
}
