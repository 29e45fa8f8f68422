//! What all the blocks of one launch share.

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::address_space::Region;
use super::fault::{Fault, FaultKind};
use super::gang::{Across, Row, WAVES};
use super::services::Services;
use super::{AddressSpace, Kernel, lock};
use crate::code_object::Hidden;
use crate::launch::{
    self, Addresses, InitialScalar, Launch, MAX_BLOCK_THREADS, MAX_SHARED_BYTES, Unrunnable,
};
use crate::ops::LANES;
use crate::services::{PRINT_BUFFER_BYTES, PRINT_BUFFER_HEADER, buffered_prints};

// The launch's own memory. Padding follows the arguments, because scalar loads may be wider than they are.
// A print buffer, if the kernel has one, comes last.
const PACKET_AT: usize = 0;
const GRID_INFO_AT: usize = PACKET_AT + launch::PACKET_BYTES;
const QUEUE_AT: usize = 128;
const KERNARG_AT: usize = QUEUE_AT + launch::QUEUE_BYTES;
const KERNARG_PADDING: usize = 64;

/// The hardware hands out shared memory in pieces of this size.
const SHARED_GRANULE: u32 = 512;
/// For each thread of a kernel that recurses, calls through pointers or has arrays of variable length.
const DYNAMIC_STACK_BYTES: u32 = 128 << 10;

pub struct Grid {
    pub kernel: Arc<Kernel>,
    pub launch: Launch,
    pub blocks: [u32; 3],
    /// Whether the last block on some axis is smaller than the others.
    pub is_ragged: bool,
    pub waves_per_block: usize,
    /// The scalars that every wave starts with, and zero for those that depend on its block.
    pub first_scalars: Vec<Across>,
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    pub stopped: AtomicBool,
    /// What the time slices that have ended stored in streams.
    pub streamed_bytes: AtomicU64,
    memory: Box<[UnsafeCell<Row>]>,
    barrier: Mutex<Barrier>,
}

// SAFETY: once the grid is made, only kernels touch `memory`, as they do any device memory.
unsafe impl Sync for Grid {}

#[derive(Default)]
struct Barrier {
    arrived: u64,
    openings: u64,
}

impl Grid {
    pub fn new(kernel: Arc<Kernel>, launch: Launch) -> Result<Self, Fault> {
        let (info, descriptor) = (kernel.info(), &kernel.definition().descriptor);
        if let Some(reason) = Unrunnable::at_a_glance(&kernel.module.object, kernel.definition()) {
            return Err(Fault::in_kernel(FaultKind::IllegalInstruction, &kernel, reason));
        }
        let threads = launch.block.into_iter().fold(1, u32::saturating_mul);
        let shared = descriptor.group_segment_fixed_size.saturating_add(launch.dynamic_lds);
        if !(1..=MAX_BLOCK_THREADS).contains(&threads) || shared > MAX_SHARED_BYTES {
            let problem =
                format_args!("no block can have {threads} threads and {shared} bytes of shared memory");
            return Err(Fault::in_kernel(FaultKind::InvalidLaunch, &kernel, problem));
        }
        let space = &kernel.module.space;
        let mut addresses = Addresses::default();
        if info.hidden(Hidden::HostcallBuffer).or(info.hidden(Hidden::Heap)).is_some() {
            let services = Services::of(space).ok_or_else(|| {
                Fault::in_kernel(FaultKind::OutOfMemory, &kernel, "no memory for device services")
            })?;
            (addresses.hostcall, addresses.heap) = (services.hostcall_address(), services.heap_address());
        }
        let print_bytes = info.hidden(Hidden::PrintfBuffer).map_or(0, |_| PRINT_BUFFER_BYTES);
        let rows = (KERNARG_AT + info.kernarg_size as usize + KERNARG_PADDING + print_bytes)
            .div_ceil(size_of::<Row>());
        // Code object v4 cannot say that the stack is dynamic; its compilers allow 16 KiB more instead.
        let is_dynamic = info.uses_dynamic_stack || descriptor.private_segment_fixed_size >= 16 << 10;
        let fixed_stack =
            descriptor.private_segment_fixed_size.min(4 * DYNAMIC_STACK_BYTES).next_multiple_of(4);
        let mut grid = Self {
            blocks: launch.blocks(),
            is_ragged: (0..3).any(|axis| !launch.work_items[axis].is_multiple_of(launch.block[axis])),
            first_scalars: Vec::new(),
            waves_per_block: (threads as usize).div_ceil(LANES),
            shared_bytes: shared.next_multiple_of(if space.is_strict() { 1 } else { SHARED_GRANULE }),
            stack_bytes: fixed_stack + if is_dynamic { DYNAMIC_STACK_BYTES } else { 0 },
            stopped: AtomicBool::new(false),
            streamed_bytes: AtomicU64::new(0),
            memory: (0..rows).map(|_| UnsafeCell::default()).collect(),
            barrier: Mutex::default(),
            kernel,
            launch,
        };
        grid.fill_memory(addresses);
        let scalars = grid.kernel.program.initial.scalars.iter();
        grid.first_scalars = scalars.map(|&scalar| Across([grid.first_scalar(scalar); WAVES])).collect();
        Ok(grid)
    }

    fn first_scalar(&self, scalar: InitialScalar) -> u32 {
        let (at, word) = match scalar {
            InitialScalar::Constant(value) => return value,
            InitialScalar::BlockIndex { .. } | InitialScalar::BlockInfo => return 0,
            InitialScalar::PacketAddress { word } => (PACKET_AT, word),
            InitialScalar::QueueAddress { word } => (QUEUE_AT, word),
            InitialScalar::KernargAddress { word } => (KERNARG_AT, word),
        };
        ((self.own_memory().start + at as u64) >> (32 * word)) as u32
    }

    fn fill_memory(&mut self, addresses: Addresses) {
        let Region { start, end } = self.own_memory();
        let mut addresses =
            Addresses { grid_info: start + GRID_INFO_AT as u64, queue: start + QUEUE_AT as u64, ..addresses };
        // SAFETY: the rows are plain bytes, and no kernel has seen them yet.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, (end - start) as usize) };
        let (info, launch) = (self.kernel.info(), &self.launch);
        let packet = launch.dispatch_packet(info, start + KERNARG_AT as u64);
        for (at, part) in
            [(PACKET_AT, &packet[..]), (GRID_INFO_AT, &launch.grid_info()), (QUEUE_AT, &launch::queue())]
        {
            bytes[at..][..part.len()].copy_from_slice(part);
        }
        if let Some(address) = self.print_buffer_address() {
            addresses.print_buffer = address;
            bytes[(address - start) as usize..][..PRINT_BUFFER_HEADER.len()]
                .copy_from_slice(&PRINT_BUFFER_HEADER);
        }
        launch.write_arguments(info, &addresses, &mut bytes[KERNARG_AT..]);
    }

    fn print_buffer_address(&self) -> Option<u64> {
        self.kernel
            .info()
            .hidden(Hidden::PrintfBuffer)
            .map(|_| self.own_memory().end - PRINT_BUFFER_BYTES as u64)
    }

    /// # Safety
    ///
    /// No thread runs the kernel any more.
    pub unsafe fn print_buffered(&self) {
        let Some(address) = self.print_buffer_address() else { return };
        // SAFETY: these bytes are the grid's own, and by the caller's promise nothing writes to them.
        let buffer = unsafe { std::slice::from_raw_parts(address as *const u8, PRINT_BUFFER_BYTES) };
        for (stream, text) in buffered_prints(buffer, self.kernel.module.object.printf_formats()) {
            stream.print(&text);
        }
    }

    pub fn space(&self) -> &AddressSpace {
        &self.kernel.module.space
    }

    pub fn own_memory(&self) -> Region {
        let start = UnsafeCell::raw_get(self.memory.as_ptr()).expose_provenance() as u64;
        Region { start, end: start + size_of_val(&*self.memory) as u64 }
    }

    pub fn block_index(&self, number: u64) -> [u32; 3] {
        coordinates(number, self.blocks)
    }

    /// Counts one wave in. It may go on once [`barrier_openings`](Self::barrier_openings) exceeds the result.
    pub fn arrive_at_barrier(&self, others: u32) -> u64 {
        let mut barrier = lock(&self.barrier);
        let ticket = barrier.openings;
        barrier.arrived += 1;
        if barrier.arrived > others.into() {
            *barrier = Barrier { arrived: 0, openings: ticket + 1 };
        }
        ticket
    }

    pub fn barrier_openings(&self) -> u64 {
        lock(&self.barrier).openings
    }
}

/// The x, y and z of a thread in its block, or of a block in its grid, where x counts fastest.
pub fn coordinates(number: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = sizes.map(u64::from);
    if number < width {
        return [number as u32, 0, 0];
    }
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}
