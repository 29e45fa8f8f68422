//! A kernel's machine code, and the options for translating it that follow from the code and the GPU alone.

use std::fmt::Display;

use lazyhip_isa::{Isa, WaveSize};
use lazyhip_object::code_object::{CodeObject, Kernel, demangle};
use lazyhip_ptx::{self as ptx, Geometry, GridMapping, Options};

use super::compiler::Compiler;
use crate::device::MAX_BLOCK_THREADS;
use crate::error::{Error, Status};

/// The registers that one block can have, on every GPU since Volta.
const REGISTERS_PER_BLOCK: u32 = 64 << 10;
const MAX_REGISTERS: u32 = 255;
/// From about here on, compiling a kernel takes more than a second.
const LARGE_CODE_BYTES: u64 = 32 << 10;

/// The limit on each thread's registers in a CUDA block of this many, if that is below the usual one.
pub fn register_limit(threads: u32) -> Option<u32> {
    let limit = REGISTERS_PER_BLOCK / threads.clamp(1, MAX_BLOCK_THREADS).next_power_of_two();
    (limit < MAX_REGISTERS).then_some(limit)
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub compiler: &'a Compiler,
    pub object: &'a CodeObject,
    pub kernel: &'a Kernel,
}

impl Source<'_> {
    pub fn wave_size(self) -> WaveSize {
        Isa::of_kernel(self.object, self.kernel).map_or(WaveSize::Wave32, |isa| isa.wave_size)
    }

    /// Without the functions that it calls.
    pub fn code_bytes(self) -> u64 {
        self.object.function_at(self.kernel.entry).map_or(0, |symbol| symbol.size)
    }

    pub fn is_large(self) -> bool {
        self.code_bytes() >= LARGE_CODE_BYTES
    }

    /// The [`register_limit`] for the largest block that the kernel was compiled for.
    pub fn tightest_register_limit(self) -> Option<u32> {
        register_limit(Geometry::threads(self.kernel.info.max_flat_workgroup_size, self.wave_size()))
    }

    pub fn options(self, mapping: GridMapping, dynamic_shared_bytes: u32, stack_limit: u32) -> Options {
        let Compiler { architecture, max_shared_bytes, .. } = *self.compiler;
        let shared_bytes = self.kernel.info.lds_size.saturating_add(dynamic_shared_bytes);
        let has_room = ptx::shared_allocation(shared_bytes, true) <= max_shared_bytes;
        let (stack_bytes, zero_cell) = (stack_limit.max(ptx::MIN_STACK_BYTES), shared_bytes > 0 && has_room);
        Options { architecture, mapping, stack_bytes, zero_cell, ..Options::default() }
    }

    pub fn refuse(self, status: Status, reason: &dyn Display) -> Error {
        status
            .because(format!("kernel {} cannot run on this GPU: {reason}", demangle(&self.kernel.info.name)))
    }
}
