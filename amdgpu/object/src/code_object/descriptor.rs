//! The 64 bytes that tell the hardware how to start a kernel's waves.

use crate::format::{Cursor, Result};

/// The fields that are of use here, as stored; LLVM's AMDGPU guide gives their bits under "Kernel Descriptor".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelDescriptor {
    pub group_segment_fixed_size: u32,
    pub private_segment_fixed_size: u32,
    pub kernarg_size: u32,
    /// From the descriptor to the first instruction.
    pub entry_offset: i64,
    pub compute_pgm_rsrc1: u32,
    pub compute_pgm_rsrc2: u32,
    pub compute_pgm_rsrc3: u32,
    pub kernel_code_properties: u16,
    pub kernarg_preload: u16,
}

impl KernelDescriptor {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let at = |offset| Cursor::over(bytes, offset, "a kernel descriptor");
        Ok(Self {
            group_segment_fixed_size: at(0).u32()?,
            private_segment_fixed_size: at(4).u32()?,
            kernarg_size: at(8).u32()?,
            entry_offset: at(16).u64()?.cast_signed(),
            compute_pgm_rsrc1: at(48).u32()?,
            compute_pgm_rsrc2: at(52).u32()?,
            compute_pgm_rsrc3: at(44).u32()?,
            kernel_code_properties: at(56).u16()?,
            kernarg_preload: at(58).u16()?,
        })
    }

    pub fn has_private_segment_buffer(&self) -> bool {
        self.kernel_code_properties & 1 != 0
    }

    pub fn is_wave32(&self) -> bool {
        self.kernel_code_properties & 1 << 10 != 0
    }
}
