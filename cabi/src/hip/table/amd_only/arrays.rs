//! Arrays: the opaque layouts behind textures.

use lazyhip_core::internal::hip::Timing::Async;
use lazyhip_core::internal::observe::Resource;

use crate::hip::argument::{Out, Pointer, Words};
use crate::hip::observed::role::product;
use crate::hip::table::{BLOCKING, BLOCKING_SPT, spt};

pub const REASON: &str = "lazyhip has no arrays; hipMallocPitch and hipMalloc3D give memory with rows";

hip_functions! { rt;
    Started {
        "4.2" hipArray3DCreate(array: Out<Pointer>, p_allocate_array: Pointer) [Allocates(array, 0)];
        "5.6" hipArray3DGetDescriptor(p_array_descriptor: Pointer, array: Pointer);
        "4.2" hipArrayCreate(p_handle: Out<Pointer>, p_allocate_array: Pointer) [Allocates(p_handle, 0)];
        "4.3" hipArrayDestroy(array: Pointer) [Destroys(Resource::Allocation, array)];
        "5.6" hipArrayGetDescriptor(p_array_descriptor: Pointer, array: Pointer);
        "5.6" hipArrayGetInfo(desc: Pointer, extent: Pointer, flags: Pointer, array: Pointer);
        "4.2" hipFreeArray(array: Pointer) [Destroys(Resource::Allocation, array)];
        "4.2" hipFreeMipmappedArray(mipmapped_array: Pointer);
        "4.2" hipGetChannelDesc(desc: Pointer, array: Pointer);
        "4.2" hipGetMipmappedArrayLevel(level_array: Pointer, mipmapped_array: Pointer, level: u32);
        "4.2" hipMalloc3DArray(array: Out<Pointer>, desc: Pointer, extent: Words<3>, flags: u32) [Allocates(array, 0)];
        "4.2" hipMallocArray(array: Out<Pointer>, desc: Pointer, width: u64, height: u64, flags: u32)
            [Allocates(array, 0)];
        "4.2" hipMallocMipmappedArray(mipmapped_array: Pointer, desc: Pointer, extent: Words<3>, num_levels: u32,
                flags: u32) [AllocatesUntracked()];
        "5.1" hipMemMapArrayAsync(map_info_list: Pointer, count: u32, stream: Pointer);
        "6.2" hipMemcpy2DArrayToArray(dst: Pointer, w_offset_dst: u64, h_offset_dst: u64, src: Pointer,
                w_offset_src: u64, h_offset_src: u64, width: u64, height: u64, kind: i32)
            [Copies(product([width, height]), BLOCKING)];
        "4.2" hipMemcpy2DFromArray(dst: Pointer, dpitch: u64, src: Pointer, w_offset: u64, h_offset: u64, width: u64,
                height: u64, kind: i32) [Copies(product([width, height]), BLOCKING)];
        "4.2" hipMemcpy2DFromArrayAsync(dst: Pointer, dpitch: u64, src: Pointer, w_offset: u64, h_offset: u64,
                width: u64, height: u64, kind: i32, stream: Pointer) [Copies(product([width, height]), Async(stream))];
        "5.3" hipMemcpy2DFromArrayAsync_spt(dst: Pointer, dpitch: u64, src: Pointer, w_offset_src: u64,
                h_offset_src: u64, width: u64, height: u64, kind: i32, stream: Pointer)
            [Copies(product([width, height]), Async(spt(stream)))];
        "5.2" hipMemcpy2DFromArray_spt(dst: Pointer, dpitch: u64, src: Pointer, w_offset: u64, h_offset: u64,
                width: u64, height: u64, kind: i32) [Copies(product([width, height]), BLOCKING_SPT)];
        "4.2" hipMemcpy2DToArray(dst: Pointer, w_offset: u64, h_offset: u64, src: Pointer, spitch: u64, width: u64,
                height: u64, kind: i32) [Copies(product([width, height]), BLOCKING)];
        "4.3" hipMemcpy2DToArrayAsync(dst: Pointer, w_offset: u64, h_offset: u64, src: Pointer, spitch: u64, width: u64,
                height: u64, kind: i32, stream: Pointer) [Copies(product([width, height]), Async(stream))];
        "5.3" hipMemcpy2DToArrayAsync_spt(dst: Pointer, w_offset: u64, h_offset: u64, src: Pointer, spitch: u64,
                width: u64, height: u64, kind: i32, stream: Pointer)
            [Copies(product([width, height]), Async(spt(stream)))];
        "5.2" hipMemcpy2DToArray_spt(dst: Pointer, w_offset: u64, h_offset: u64, src: Pointer, spitch: u64, width: u64,
                height: u64, kind: i32) [Copies(product([width, height]), BLOCKING_SPT)];
        "6.2" hipMemcpyAtoA(dst_array: Pointer, dst_offset: u64, src_array: Pointer, src_offset: u64, byte_count: u64)
            [Copies(byte_count, BLOCKING)];
        "6.2" hipMemcpyAtoD(dst_device: Pointer, src_array: Pointer, src_offset: u64, byte_count: u64)
            [Copies(byte_count, BLOCKING)];
        "4.2" hipMemcpyAtoH(dst: Pointer, src_array: Pointer, src_offset: u64, count: u64) [Copies(count, BLOCKING)];
        "6.2" hipMemcpyAtoHAsync(dst_host: Pointer, src_array: Pointer, src_offset: u64, byte_count: u64,
                stream: Pointer) [Copies(byte_count, Async(stream))];
        "6.2" hipMemcpyDtoA(dst_array: Pointer, dst_offset: u64, src_device: Pointer, byte_count: u64)
            [Copies(byte_count, BLOCKING)];
        "4.2" hipMemcpyFromArray(dst: Pointer, src_array: Pointer, w_offset: u64, h_offset: u64, count: u64, kind: i32)
            [Copies(count, BLOCKING)];
        "5.3" hipMemcpyFromArray_spt(dst: Pointer, src: Pointer, w_offset_src: u64, h_offset: u64, count: u64,
                kind: i32) [Copies(count, BLOCKING_SPT)];
        "4.2" hipMemcpyHtoA(dst_array: Pointer, dst_offset: u64, src_host: Pointer, count: u64)
            [Copies(count, BLOCKING)];
        "6.2" hipMemcpyHtoAAsync(dst_array: Pointer, dst_offset: u64, src_host: Pointer, byte_count: u64,
                stream: Pointer) [Copies(byte_count, Async(stream))];
        "4.2" hipMemcpyToArray(dst: Pointer, w_offset: u64, h_offset: u64, src: Pointer, count: u64, kind: i32)
            [Copies(count, BLOCKING)];
        "4.2" hipMipmappedArrayCreate(p_handle: Pointer, p_mipmapped_array_desc: Pointer, num_mipmap_levels: u32);
        "4.2" hipMipmappedArrayDestroy(h_mipmapped_array: Pointer);
        "4.2" hipMipmappedArrayGetLevel(p_level_array: Pointer, h_mip_mapped_array: Pointer, level: u32);
        "7.2" hipMipmappedArrayGetMemoryRequirements(memory_requirements: Pointer, mipmap: Pointer, device: i32);
    }
}
