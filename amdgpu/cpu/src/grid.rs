//! What all the blocks of one launch share.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::check::LaunchCheck;
use super::fault::{Fault, FaultKind};
use super::launch_memory::{LaunchMemory, RawLaunch};
use super::program::Program;
use super::services::Services;
use super::wave_group::{SUBWAVES, ScalarRow};
use super::{AddressSpace, Kernel, LANES, lock};
use lazyhip_isa::WaveSize;
use lazyhip_isa::launch::{Addresses, Launch, MAX_BLOCK_THREADS, MAX_PACKED_BLOCKS};
use lazyhip_object::code_object::{Hidden, KernelDescriptor};

/// The hardware hands out shared memory in pieces of this size.
const SHARED_GRANULE: u32 = 512;
/// For each thread of a kernel that recurses, calls through pointers or has arrays of variable length, unless
/// the program asks for more.
const DYNAMIC_STACK_BYTES: u32 = 128 << 10;
/// Twice what the hardware can give a thread.
const MAX_FIXED_STACK_BYTES: u32 = 512 << 10;

pub struct Grid {
    pub kernel: Arc<Kernel>,
    pub program: Arc<Program>,
    pub launch: Launch,
    pub blocks: [u32; 3],
    /// Whether the last block on some axis is smaller than the others.
    pub is_ragged: bool,
    pub subwaves_per_block: usize,
    /// The scalars that every wave starts with, and zero for those that depend on its block.
    pub first_scalars: Vec<ScalarRow>,
    pub shared_bytes: u32,
    pub stack_bytes: u32,
    pub makes_hostcalls: bool,
    pub stopped: AtomicBool,
    pub memory: LaunchMemory,
    pub check: Option<Box<LaunchCheck>>,
    barrier: Mutex<Barrier>,
}

#[derive(Default)]
struct Barrier {
    arrived: u64,
    openings: u64,
}

impl Grid {
    pub fn new(kernel: Arc<Kernel>, launch: Launch, raw: Option<RawLaunch>) -> Result<Self, Fault> {
        let (info, descriptor) = (kernel.info(), &kernel.definition().descriptor);
        let program = kernel
            .program
            .clone()
            .map_err(|reason| Fault::in_kernel(FaultKind::IllegalInstruction, &kernel, reason))?;
        let threads = launch.block.into_iter().fold(1, u32::saturating_mul);
        let shared = descriptor.group_segment_fixed_size.saturating_add(launch.dynamic_lds);
        if !(1..=MAX_BLOCK_THREADS).contains(&threads) || shared > kernel.max_shared_bytes() {
            let problem =
                format_args!("no block can have {threads} threads and {shared} bytes of shared memory");
            return Err(Fault::in_kernel(FaultKind::InvalidLaunch, &kernel, problem));
        }
        let blocks = launch.blocks();
        if !program.initial.trap_temporaries.is_empty() && blocks[1].max(blocks[2]) > MAX_PACKED_BLOCKS {
            let problem = format_args!("gfx12 code numbers at most {MAX_PACKED_BLOCKS} blocks on y and on z");
            return Err(Fault::in_kernel(FaultKind::InvalidLaunch, &kernel, problem));
        }
        let space = &kernel.module.space;
        let out_of_memory =
            || Fault::in_kernel(FaultKind::OutOfMemory, &kernel, "no memory for device services");
        let mut addresses = Addresses::default();
        if raw.is_none() && info.hidden(Hidden::HostcallBuffer).or(info.hidden(Hidden::Heap)).is_some() {
            let services = Services::of(space).ok_or_else(out_of_memory)?;
            (addresses.hostcall, addresses.heap) = (services.hostcall_address(), services.heap_address());
        }
        let memory = match raw {
            Some(raw) => LaunchMemory::raw(raw),
            None => LaunchMemory::new(info, &launch, addresses).ok_or_else(out_of_memory)?,
        };
        let scalars = program.initial.scalars.iter();
        // Code object v4 cannot say that the stack is dynamic; its compilers allow 16 KiB more instead.
        let is_dynamic = info.uses_dynamic_stack || descriptor.private_segment_fixed_size >= 16 << 10;
        let dynamic_stack = if is_dynamic { DYNAMIC_STACK_BYTES.max(launch.stack_limit) } else { 0 };
        Ok(Self {
            blocks,
            is_ragged: launch.tiling().has_partial_blocks(),
            first_scalars: scalars
                .map(|&scalar| ScalarRow([memory.first_scalar(space, scalar); SUBWAVES]))
                .collect(),
            subwaves_per_block: (threads as usize).next_multiple_of(program.initial.isa.wave_size.lanes())
                / LANES,
            shared_bytes: shared.next_multiple_of(if space.is_strict() { 1 } else { SHARED_GRANULE }),
            stack_bytes: fixed_stack_bytes(descriptor).saturating_add(dynamic_stack),
            makes_hostcalls: info.hidden(Hidden::HostcallBuffer).is_some(),
            stopped: AtomicBool::new(false),
            memory,
            check: space.checker().map(|_| Box::default()),
            barrier: Mutex::default(),
            kernel,
            program,
            launch,
        })
    }

    /// # Safety
    ///
    /// No thread runs the kernel any more.
    pub unsafe fn print_buffered(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.memory.print_buffered(self.kernel.module.object.printf_formats()) }
    }

    pub fn wave_size(&self) -> WaveSize {
        self.program.initial.isa.wave_size
    }

    /// How many waves this many subwaves make.
    pub fn waves_in(&self, subwaves: usize) -> usize {
        subwaves * LANES / self.wave_size().lanes()
    }

    pub fn space(&self) -> &AddressSpace {
        &self.kernel.module.space
    }

    /// The device's count of them, if this kernel could add to it.
    pub fn unanswered_hostcalls(&self) -> Option<u64> {
        self.makes_hostcalls.then(|| Some(self.space().services.get()?.hostcall.unanswered()))?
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

pub fn fixed_stack_bytes(descriptor: &KernelDescriptor) -> u32 {
    descriptor.private_segment_fixed_size.min(MAX_FIXED_STACK_BYTES).next_multiple_of(4)
}

/// The x, y and z of a thread in its block, or of a block in its grid, where x counts fastest.
pub fn coordinates(number: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = sizes.map(u64::from);
    if number < width {
        return [number as u32, 0, 0];
    }
    [number % width, number / width % height, number / width / height].map(|index| index as u32)
}
