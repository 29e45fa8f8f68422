//! The roles that a row of the table can declare, and what each means to the observers.
//!
//! A role is built from the call's arguments, and asks no backend anything, so it holds for AMD's runtime too.

use lazyhip_core::Result;
use lazyhip_core::internal::hip::{Abi, DeviceLaunch, Entry, Grid, Handle, Tiling, Timing};
use lazyhip_core::internal::observe::{Effect, KernelId, Resource, Value, Work};

use crate::hip::argument::{In, Out, Pointer, Text};
use crate::hip::configuration::Configuration;
use crate::hip::copy::read_driver_cuboid;
use crate::hip::layout::{Extent, HipLaunchConfig, Memcpy2d, Memcpy3dParms};

pub trait Role {
    const KIND: Kind;
    fn action(self) -> Action;
}

/// What is known of a role without a call's arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Other,
    /// `LAZYHIP_FAIL` fails it for lack of memory, unless told otherwise.
    Allocation,
    /// It only gives something back, so a signal handler on its way to `exit` may skip it.
    Release,
    /// It returns the status of an earlier call.
    LastError {
        clears: bool,
    },
    /// It returns a handle in place of a status.
    Registration,
}

/// What one call does if it succeeds.
pub struct Action {
    pub effect: Effect,
    pub handle: NewHandle,
    /// The kernels of a launch on several devices, each with its stream.
    pub launches: Vec<(Work, Handle)>,
}

impl Action {
    pub const NONE: Self = Self::of(Effect::None);

    const fn of(effect: Effect) -> Self {
        Self { effect, handle: NewHandle::None, launches: Vec::new() }
    }

    fn creating(resource: Resource, detail: u64, handle: NewHandle) -> Self {
        Self { handle, ..Self::of(Effect::Creates { resource, detail }) }
    }

    fn submitting(work: Work, stream: Handle) -> Self {
        Self::of(Effect::Submits { work, stream })
    }
}

/// Where to find the handle or address that a call hands out.
#[derive(Clone, Copy)]
pub enum NewHandle {
    None,
    Stored(Out<Handle>),
    Known(Handle),
    Returned,
}

impl NewHandle {
    /// Gives 0 if the call handed out nothing.
    #[inline]
    pub fn after(self, result: Value) -> Handle {
        match (self, result) {
            (Self::Stored(out), Value::Status(0, _)) => out.get().unwrap_or(0),
            (Self::Known(handle), Value::Status(0, _)) | (Self::Returned, Value::Address(handle)) => handle,
            _ => 0,
        }
    }
}

macro_rules! roles {
    ($($(#[$doc:meta])* $role:ident($($field:ident: $type:ty),*): $kind:expr => $action:expr;)*) => {$(
        $(#[$doc])*
        pub struct $role($(pub $type),*);

        impl Role for $role {
            const KIND: Kind = $kind;

            fn action(self) -> Action {
                let Self($($field),*) = self;
                $action
            }
        }
    )*};
}

roles! {
    /// `bytes` is 0 where the arguments do not give the size.
    Allocates(out: Out<Pointer>, bytes: u64): Kind::Allocation
        => Action::creating(Resource::Allocation, bytes, NewHandle::Stored(out));
    AllocatesPhysical(out: Out<Handle>, bytes: u64): Kind::Allocation
        => Action::creating(Resource::PhysicalMemory, bytes, NewHandle::Stored(out));
    /// An allocation that the leak check does not follow.
    AllocatesUntracked(): Kind::Allocation => Action::NONE;
    RegistersMemory(start: Pointer, bytes: u64): Kind::Other
        => Action::creating(Resource::Allocation, bytes, NewHandle::Known(start));
    RegistersBinary(wrapper: Pointer): Kind::Registration
        => Action::creating(Resource::FatBinary, wrapper, NewHandle::Returned);
    Creates(resource: Resource, out: Out<Handle>): Kind::Other => Action::creating(resource, 0, NewHandle::Stored(out));
    Destroys(resource: Resource, handle: Handle): Kind::Release => Action::of(Effect::Destroys(resource, handle));
    ResetsDevice(device: Option<i32>): Kind::Release => Action::of(Effect::ResetsDevice(device));

    /// It takes effect whatever the status, since AMD's runtime refuses these calls.
    SwitchesTrace(is_on: bool): Kind::Other => Action::of(Effect::SwitchesTrace(is_on));

    TakesLastError(): Kind::LastError { clears: true } => Action::NONE;
    PeeksAtLastError(): Kind::LastError { clears: false } => Action::NONE;

    FindsFunctionByName(out: Out<Handle>, module: Handle, name: Text): Kind::Other => Action {
        effect: Effect::NamesFunction { module, name: Value::Text(name.address()) },
        handle: NewHandle::Stored(out),
        ..Action::NONE
    };
    FindsFunctionByKey(out: Out<Handle>, key: Pointer): Kind::Other => Action {
        effect: Effect::NamesFunction { module: 0, name: Value::Address(key) },
        handle: NewHandle::Stored(out),
        ..Action::NONE
    };

    /// `bytes` is 0 where the arguments do not give the size.
    Copies(bytes: u64, timing: Timing): Kind::Other => {
        let is_blocking = !matches!(timing, Timing::Async(_));
        Action::submitting(Work::Copy { bytes, is_blocking }, stream_of(timing))
    };
    Fills(bytes: u64, timing: Timing): Kind::Other => Action::submitting(Work::Fill { bytes }, stream_of(timing));
    LaunchesGraph(stream: Handle): Kind::Other => Action::submitting(Work::Graph, stream);
    Launches(kernel: KernelId, grid: [u32; 3], block: [u32; 3], shared_bytes: u64, stream: Handle): Kind::Other
        => Action::submitting(Work::Kernel { kernel, grid, block, shared_bytes }, stream);
    /// A launch whose grid is counted in work items, not in blocks.
    LaunchesWorkItems(kernel: KernelId, work_items: [u32; 3], block: [u32; 3], shared_bytes: u64, stream: Handle):
        Kind::Other => Launches(kernel, Tiling { work_items, block }.blocks(), block, shared_bytes, stream).action();
    LaunchesAsPushed(kernel: KernelId, given: Configuration): Kind::Other
        => Launches(kernel, given.grid.0, given.block.0, given.shared_bytes, given.stream).action();
    LaunchesAsConfigured(kernel: KernelId, given: HipLaunchConfig): Kind::Other
        => Launches(kernel, given.grid_dim.0, given.block_dim.0, given.dynamic_smem_bytes, given.stream).action();
    LaunchesOnDevices(launches: Vec<DeviceLaunch>): Kind::Other
        => Action { launches: launches.into_iter().map(work_on_device).collect(), ..Action::NONE };
}

fn work_on_device(DeviceLaunch { entry, shape, stream, .. }: DeviceLaunch) -> (Work, Handle) {
    let kernel = match entry {
        Entry::Key(key) => KernelId::Key(key),
        Entry::Function(function) => KernelId::Function(function),
    };
    let (Grid::Blocks(grid) | Grid::WorkItems(grid)) = shape.grid;
    (Work::Kernel { kernel, grid, block: shape.block, shared_bytes: shape.dynamic_shared_bytes }, stream)
}

fn stream_of(timing: Timing) -> Handle {
    let (Timing::Blocking(stream) | Timing::WithStream(stream) | Timing::Async(stream)) = timing;
    stream
}

/// The sizes are a caller's and have not been checked, so the product saturates.
pub fn product<const N: usize>(sizes: [u64; N]) -> u64 {
    sizes.into_iter().fold(1, u64::saturating_mul)
}

pub fn total(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

pub fn extent_bytes(extent: Extent) -> u64 {
    product([extent.width, extent.height, extent.depth])
}

pub fn cuboid_bytes(copy: In<Memcpy3dParms>) -> Result<u64> {
    Ok(extent_bytes(copy.get()?.extent))
}

pub fn driver_rectangle_bytes(copy: In<Memcpy2d>) -> Result<u64> {
    copy.get().map(|copy| product([copy.width_in_bytes, copy.height]))
}

/// `copy` is a `HIP_MEMCPY3D`, whose layout depends on the HIP version.
pub fn driver_cuboid_bytes(copy: Pointer) -> Result<u64> {
    // SAFETY: only rows call this, with the pointer that C gave for that struct.
    let copy = unsafe { read_driver_cuboid(Abi::of_process()?, copy) }?;
    Ok(product([copy.width_in_bytes, copy.height, copy.depth]))
}
