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
