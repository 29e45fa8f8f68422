//! The functions that only AMD's runtime implements. Each file's `REASON` is what their refusal says.

pub mod arrays;
pub mod clusters;
pub mod green_contexts;
pub mod interop;
pub mod textures;
pub mod tools;

use lazyhip_core::internal::observe::Resource;


const REASON: &str = "only AMD's runtime has it";

hip_functions! { rt;
    Started {
        "4.2" __hipGetPCH(pch: Pointer, size: Pointer) -> ();
        "4.2" __hipOnError(info: Pointer) -> ();
        "7.18" hipDeviceFlushGPUDirectRDMAWrites(target: i32, scope: i32);
        "4.5" hipDeviceGetGraphMemAttribute(device: i32, attr: i32, value: Pointer);
        "7.16" hipDeviceGetLuid(luid: Pointer, device_node_mask: Pointer, device: i32);
        "4.5" hipDeviceGraphMemTrim(device: i32);
        "4.5" hipDeviceSetGraphMemAttribute(device: i32, attr: i32, value: Pointer);
        "6.2" hipDrvGraphAddMemFreeNode(ph_graph_node: Pointer, h_graph: Pointer, dependencies: Pointer,
                num_dependencies: u64, dptr: Pointer);
        "6.0" hipDrvGraphMemcpyNodeGetParams(h_node: Pointer, node_params: Pointer);
        "7.2" hipDrvMemDiscardAndPrefetchBatchAsync(dptrs: Pointer, sizes: Pointer, count: u64, prefetch_locs: Pointer,
                prefetch_loc_idxs: Pointer, num_prefetch_locs: u64, flags: u64, stream: Pointer);
        "7.2" hipDrvMemDiscardBatchAsync(dptrs: Pointer, sizes: Pointer, count: u64, flags: u64, stream: Pointer);
        "7.18" hipExtMemcpyBatchAsync(dsts: Pointer, srcs: Pointer, sizes: Pointer, dst_sizes: Pointer, waits: Pointer,
                signals: Pointer, count: u64, attrs: Pointer, attr_indices: Pointer, num_attrs: u64, stream: Pointer);
        "4.2" hipExtStreamCreateWithCUMask(stream: Out<Pointer>, cu_mask_size: u32, cu_mask: Pointer)
            [Creates(Resource::Stream, stream)];
        "4.2" hipExtStreamGetCUMask(stream: Pointer, cu_mask_size: u32, cu_mask: Pointer);
        "6.4" hipGraphAddBatchMemOpNode(ph_graph_node: Pointer, h_graph: Pointer, dependencies: Pointer,
                num_dependencies: u64, node_params: Pointer);
        "5.5" hipGraphAddMemAllocNode(p_graph_node: Pointer, graph: Pointer, p_dependencies: Pointer,
                num_dependencies: u64, p_node_params: Pointer) [AllocatesUntracked()];
        "5.5" hipGraphAddMemFreeNode(p_graph_node: Pointer, graph: Pointer, p_dependencies: Pointer,
                num_dependencies: u64, dev_ptr: Pointer);
        "6.4" hipGraphBatchMemOpNodeGetParams(h_node: Pointer, node_params_out: Pointer);
        "6.4" hipGraphBatchMemOpNodeSetParams(h_node: Pointer, node_params: Pointer);
        "6.4" hipGraphExecBatchMemOpNodeSetParams(h_graph_exec: Pointer, h_node: Pointer, node_params: Pointer);
        "7.18" hipGraphExecGetId(graph_exec: Pointer, id: Pointer);
        "7.18" hipGraphGetId(graph: Pointer, id: Pointer);
        "5.5" hipGraphMemAllocNodeGetParams(node: Pointer, p_node_params: Pointer);
        "5.5" hipGraphMemFreeNodeGetParams(node: Pointer, dev_ptr: Pointer);
        "7.18" hipGraphNodeGetLocalId(node: Pointer, id: Pointer);
        "7.18" hipGraphNodeGetToolsId(node: Pointer, id: Pointer);
        "5.3" hipGraphReleaseUserObject(graph: Pointer, object: Pointer, count: u32);
        "5.3" hipGraphRetainUserObject(graph: Pointer, object: Pointer, count: u32, flags: u32);
        "7.16" hipInitDevice(device: i32, device_flags: u32, flags: u32);
        "4.2" hipIpcCloseMemHandle(dev_ptr: Pointer);
        "4.2" hipIpcGetEventHandle(handle: Pointer, event: Pointer);
        "4.2" hipIpcGetMemHandle(handle: Pointer, dev_ptr: Pointer);
        "4.2" hipIpcOpenEventHandle(event: Out<Pointer>, handle: Words<8>) [Creates(Resource::Event, event)];
        "4.2" hipIpcOpenMemHandle(dev_ptr: Pointer, handle: Words<8>, flags: u32);
        "5.1" hipMemAddressFree(dev_ptr: Pointer, size: u64);
        "5.1" hipMemAddressReserve(ptr: Pointer, size: u64, alignment: u64, addr: Pointer, flags: u64);
        "5.1" hipMemCreate(handle: Pointer, size: u64, prop: Pointer, flags: u64);
        "7.2" hipMemDiscardAndPrefetchBatchAsync(dptrs: Pointer, sizes: Pointer, count: u64, prefetch_locs: Pointer,
                prefetch_loc_idxs: Pointer, num_prefetch_locs: u64, flags: u64, stream: Pointer);
        "7.2" hipMemDiscardBatchAsync(dev_ptrs: Pointer, sizes: Pointer, count: u64, flags: u64, stream: Pointer);
        "5.1" hipMemExportToShareableHandle(shareable_handle: Pointer, handle: Pointer, handle_type: i32, flags: u64);
        "5.1" hipMemGetAccess(flags: Pointer, location: Pointer, ptr: Pointer);
        "5.1" hipMemGetAllocationGranularity(granularity: Pointer, prop: Pointer, option: i32);
        "5.1" hipMemGetAllocationPropertiesFromHandle(prop: Pointer, handle: Pointer);
        "7.15" hipMemGetDefaultMemPool(mem_pool: Pointer, location: Pointer, kind: i32);
        "6.5" hipMemGetHandleForAddressRange(handle: Pointer, dptr: Pointer, size: u64, handle_type: i32, flags: u64);
        "7.2" hipMemGetMemPool(pool: Pointer, location: Pointer, kind: i32);
        "5.1" hipMemImportFromShareableHandle(handle: Pointer, os_handle: Pointer, sh_handle_type: i32);
        "5.1" hipMemMap(ptr: Pointer, size: u64, offset: u64, handle: Pointer, flags: u64);
        "5.1" hipMemPoolExportPointer(export_data: Pointer, dev_ptr: Pointer);
        "5.1" hipMemPoolExportToShareableHandle(shared_handle: Pointer, mem_pool: Pointer, handle_type: i32,
                flags: u32);
        "5.1" hipMemPoolImportFromShareableHandle(mem_pool: Pointer, shared_handle: Pointer, handle_type: i32,
                flags: u32);
        "5.1" hipMemPoolImportPointer(dev_ptr: Pointer, mem_pool: Pointer, export_data: Pointer);
        "7.2" hipMemPrefetchBatchAsync(dev_ptrs: Pointer, sizes: Pointer, count: u64, prefetch_locs: Pointer,
                prefetch_loc_idxs: Pointer, num_prefetch_locs: u64, flags: u64, stream: Pointer);
        "5.1" hipMemRelease(handle: Pointer);
        "5.1" hipMemRetainAllocationHandle(handle: Pointer, addr: Pointer);
        "5.1" hipMemSetAccess(ptr: Pointer, size: u64, desc: Pointer, count: u64);
        "7.2" hipMemSetMemPool(location: Pointer, kind: i32, pool: Pointer);
        "5.1" hipMemUnmap(ptr: Pointer, size: u64);
        "4.2" hipPointerSetAttribute(value: Pointer, attribute: i32, ptr: Pointer);
        "6.4" hipStreamBatchMemOp(stream: Pointer, count: u32, param_array: Pointer, flags: u32);
        "7.2" hipStreamCopyAttributes(dst: Pointer, src: Pointer);
        "7.1" hipStreamGetAttribute(stream: Pointer, attr: i32, value_out: Pointer);
        "7.1" hipStreamSetAttribute(stream: Pointer, attr: i32, value: Pointer);
        "4.4" hipStreamWaitValue32(stream: Pointer, ptr: Pointer, value: u32, flags: u32, mask: u32);
        "4.4" hipStreamWaitValue64(stream: Pointer, ptr: Pointer, value: u64, flags: u32, mask: u64);
        "4.4" hipStreamWriteValue32(stream: Pointer, ptr: Pointer, value: u32, flags: u32);
        "4.4" hipStreamWriteValue64(stream: Pointer, ptr: Pointer, value: u64, flags: u32);
        "5.3" hipUserObjectCreate(object_out: Pointer, ptr: Pointer, destroy: Pointer, initial_refcount: u32,
                flags: u32);
        "5.3" hipUserObjectRelease(object: Pointer, count: u32);
        "5.3" hipUserObjectRetain(object: Pointer, count: u32);
    }
}
