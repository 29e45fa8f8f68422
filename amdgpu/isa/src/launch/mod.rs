//! What a kernel finds when it starts, on any back end: its arguments, the structures that they point
//! to, and its first registers.

mod registers;
mod support;

pub use registers::{InitialScalar, InitialState, MAX_PACKED_BLOCKS};

pub use support::{MAX_KERNEL_OPERATIONS, Unrunnable, check, runnable_isa};

use crate::ops::{PRIVATE_APERTURE, SHARED_APERTURE};
use lazyhip_object::code_object::{ArgumentKind, Hidden, KernelInfo};

pub const MAX_BLOCK_THREADS: u32 = 1024;
/// Static and dynamic shared memory together, for one block.
pub const MAX_SHARED_BYTES: u32 = 64 << 10;

pub const PACKET_BYTES: usize = 64;
pub const GRID_INFO_BYTES: usize = 48;
/// Where the atomic barrier's counter and its number of blocks begin in [`Launch::grid_info`].
pub const GRID_BARRIER_OFFSET: u64 = 32;
pub const MULTI_GRID_BARRIER_BYTES: u64 = 8;
pub const QUEUE_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The size of the whole grid. The last block on each axis may be partial.
    pub work_items: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_lds: u32,
    /// The bytes of stack that the program has asked for each thread, where the compiler could not bound it.
    pub stack_limit: u32,
    pub cooperative: bool,
    pub multi_grid: Option<MultiGrid>,
    /// The arguments that the program passes, each at its offset.
    pub arguments: Vec<u8>,
}

/// A grid's place in a cooperative launch on several devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MultiGrid {
    /// The address of [`MULTI_GRID_BARRIER_BYTES`] of zeros, which all the grids can reach.
    pub barrier: u64,
    pub index: u32,
    pub grids: u32,
    /// Those of the grids before this one.
    pub earlier_work_items: u64,
    pub all_work_items: u64,
}

/// Where the back end has put what hidden arguments point to. Zero stands for what it has not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addresses {
    /// A [`Hostcall`](crate::services::Hostcall) buffer.
    pub hostcall: u64,
    /// [`HEAP_STATE_BYTES`](crate::services::HEAP_STATE_BYTES) of zeros, shared by all of a device's kernels.
    pub heap: u64,
    /// A writable copy of [`Launch::grid_info`].
    pub grid_info: u64,
    /// The launch's own [`PRINT_BUFFER_BYTES`](crate::services::PRINT_BUFFER_BYTES).
    pub print_buffer: u64,
    /// A copy of [`queue`].
    pub queue: u64,
}

/// How blocks cover a grid. The last on each axis may be partial.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub work_items: [u32; 3],
    pub block: [u32; 3],
}

impl Tiling {
    /// On each axis, partial ones included.
    #[inline]
    pub fn blocks(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.work_items[axis].div_ceil(self.block[axis].max(1)))
    }

    #[inline]
    pub fn block_count(self) -> u64 {
        volume(self.blocks())
    }

    #[inline]
    pub fn has_partial_blocks(self) -> bool {
        (0..3).any(|axis| !self.work_items[axis].is_multiple_of(self.block[axis]))
    }
}

impl Launch {
    pub fn tiling(&self) -> Tiling {
        Tiling { work_items: self.work_items, block: self.block }
    }

    pub fn blocks(&self) -> [u32; 3] {
        self.tiling().blocks()
    }

    pub fn block_count(&self) -> u64 {
        self.tiling().block_count()
    }

    /// The threads of the block at `index`, on each axis. Waves are filled from these, x fastest.
    pub fn threads_of(&self, index: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.block[axis].min(self.work_items[axis] - index[axis] * self.block[axis]))
    }

    fn dimensions(&self) -> u64 {
        self.work_items.iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u64 + 1)
    }

    /// Fills in the kernarg segment, which is zeroed and at least `info.kernarg_size` bytes long.
    pub fn write_arguments(&self, info: &KernelInfo, addresses: &Addresses, segment: &mut [u8]) {
        let explicit = self.arguments.len().min(info.explicit_size());
        segment[..explicit].copy_from_slice(&self.arguments[..explicit]);
        for argument in &info.hidden_arguments {
            if let ArgumentKind::Hidden(hidden) = argument.kind {
                put(&mut segment[argument.range()], self.hidden_value(hidden, addresses));
            }
        }
    }

    fn hidden_value(&self, hidden: Hidden, addresses: &Addresses) -> u64 {
        let on = |axis: u8| {
            (u64::from(self.work_items[axis as usize]), u64::from(self.block[axis as usize].max(1)))
        };
        match hidden {
            Hidden::BlockCount(axis) => on(axis).0 / on(axis).1,
            Hidden::GroupSize(axis) => on(axis).1,
            Hidden::Remainder(axis) => on(axis).0 % on(axis).1,
            Hidden::GridDims => self.dimensions(),
            Hidden::HostcallBuffer => addresses.hostcall,
            Hidden::PrintfBuffer => addresses.print_buffer,
            Hidden::Heap => addresses.heap,
            Hidden::MultigridSync if self.cooperative => addresses.grid_info,
            Hidden::DynamicLdsSize => self.dynamic_lds.into(),
            Hidden::PrivateBase => PRIVATE_APERTURE.into(),
            Hidden::SharedBase => SHARED_APERTURE.into(),
            Hidden::Queue => addresses.queue,
            Hidden::MultigridSync
            | Hidden::GlobalOffset(_)
            | Hidden::DefaultQueue
            | Hidden::CompletionAction
            | Hidden::None => 0,
        }
    }

    /// The HSA kernel dispatch packet, from which code object v4 reads the grid's shape.
    pub fn dispatch_packet(&self, info: &KernelInfo, kernarg_address: u64) -> [u8; PACKET_BYTES] {
        const KERNEL_DISPATCH: u64 = 2;
        let mut packet = [0; PACKET_BYTES];
        put(&mut packet[0..2], KERNEL_DISPATCH);
        put(&mut packet[2..4], self.dimensions());
        for axis in 0..3 {
            put(&mut packet[4 + 2 * axis..][..2], self.block[axis].into());
            put(&mut packet[12 + 4 * axis..][..4], self.work_items[axis].into());
        }
        put(&mut packet[24..28], info.scratch_size.into());
        put(&mut packet[28..32], u64::from(info.lds_size) + u64::from(self.dynamic_lds));
        put(&mut packet[40..48], kernarg_address);
        packet
    }

    /// What cooperative groups read about the grid, with the zeroed counter of their atomic barrier.
    pub fn grid_info(&self) -> [u8; GRID_INFO_BYTES] {
        let mut info = [0; GRID_INFO_BYTES];
        let all_work_items = volume(self.work_items);
        let alone = MultiGrid { barrier: 0, index: 0, grids: 1, earlier_work_items: 0, all_work_items };
        let place = self.multi_grid.unwrap_or(alone);
        put(&mut info[0..8], place.barrier);
        put(&mut info[8..12], place.index.into());
        put(&mut info[12..16], place.grids.into());
        put(&mut info[16..24], place.earlier_work_items);
        put(&mut info[24..32], place.all_work_items);
        put(&mut info[40..44], self.block_count());
        info
    }
}

/// The HSA queue, of which kernels read only the apertures.
pub fn queue() -> [u8; QUEUE_BYTES] {
    let mut queue = [0; QUEUE_BYTES];
    put(&mut queue[0x40..0x44], SHARED_APERTURE.into());
    put(&mut queue[0x44..0x48], PRIVATE_APERTURE.into());
    queue
}

/// It stops at 2^64 - 1: such a grid would never end anyway.
fn volume(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

fn put(field: &mut [u8], value: u64) {
    field.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, value)| *byte = value);
}
