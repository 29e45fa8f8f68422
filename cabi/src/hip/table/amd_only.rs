//! The functions that only AMD's runtime implements. Each file's `REASON` is what their refusal says.

pub mod arrays;
pub mod clusters;
pub mod green_contexts;
pub mod interop;
pub mod textures;
pub mod tools;

use crate::hip::argument::Pointer;

const REASON: &str = "only AMD's runtime has it";

hip_functions! { rt;
    Started {
        "4.2" __hipGetPCH(pch: Pointer, size: Pointer) -> ();
        "4.2" __hipOnError(info: Pointer) -> ();
        "7.18" hipDeviceFlushGPUDirectRDMAWrites(target: i32, scope: i32);
        "7.16" hipDeviceGetLuid(luid: Pointer, device_node_mask: Pointer, device: i32);
        "7.18" hipExtMemcpyBatchAsync(dsts: Pointer, srcs: Pointer, sizes: Pointer, dst_sizes: Pointer, waits: Pointer,
                signals: Pointer, count: u64, attrs: Pointer, attr_indices: Pointer, num_attrs: u64, stream: Pointer);
        "7.16" hipInitDevice(device: i32, device_flags: u32, flags: u32);
    }
}
