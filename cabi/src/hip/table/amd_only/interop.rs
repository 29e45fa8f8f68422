//! Interop with graphics APIs, and the memory and semaphores that they export.

use crate::hip::argument::Pointer;

pub const REASON: &str = "lazyhip shares no memory or semaphores with graphics APIs or other drivers";

hip_functions! { rt;
    Started {
        "4.3" hipDestroyExternalMemory(ext_mem: Pointer);
        "4.3" hipDestroyExternalSemaphore(ext_sem: Pointer);
        "4.3" hipExternalMemoryGetMappedBuffer(dev_ptr: Pointer, ext_mem: Pointer, buffer_desc: Pointer);
        "4.3" hipExternalMemoryGetMappedMipmappedArray(mipmap: Pointer, ext_mem: Pointer, mipmap_desc: Pointer);
        "4.3" hipGLGetDevices(p_hip_device_count: Pointer, p_hip_devices: Pointer, hip_device_count: u32,
                device_list: i32);
        "5.3" hipGraphAddExternalSemaphoresSignalNode(p_graph_node: Pointer, graph: Pointer, p_dependencies: Pointer,
                num_dependencies: u64, node_params: Pointer);
        "5.3" hipGraphAddExternalSemaphoresWaitNode(p_graph_node: Pointer, graph: Pointer, p_dependencies: Pointer,
                num_dependencies: u64, node_params: Pointer);
        "5.3" hipGraphExecExternalSemaphoresSignalNodeSetParams(h_graph_exec: Pointer, h_node: Pointer,
                node_params: Pointer);
        "5.3" hipGraphExecExternalSemaphoresWaitNodeSetParams(h_graph_exec: Pointer, h_node: Pointer,
                node_params: Pointer);
        "5.3" hipGraphExternalSemaphoresSignalNodeGetParams(h_node: Pointer, params_out: Pointer);
        "5.3" hipGraphExternalSemaphoresSignalNodeSetParams(h_node: Pointer, node_params: Pointer);
        "5.3" hipGraphExternalSemaphoresWaitNodeGetParams(h_node: Pointer, params_out: Pointer);
        "5.3" hipGraphExternalSemaphoresWaitNodeSetParams(h_node: Pointer, node_params: Pointer);
        "4.3" hipGraphicsGLRegisterBuffer(resource: Pointer, buffer: u32, flags: u32);
        "4.5" hipGraphicsGLRegisterImage(resource: Pointer, image: u32, target: u32, flags: u32);
        "4.3" hipGraphicsMapResources(count: i32, resources: Pointer, stream: Pointer);
        "4.3" hipGraphicsResourceGetMappedPointer(dev_ptr: Pointer, size: Pointer, resource: Pointer);
        "4.5" hipGraphicsSubResourceGetMappedArray(array: Pointer, resource: Pointer, array_index: u32, mip_level: u32);
        "4.3" hipGraphicsUnmapResources(count: i32, resources: Pointer, stream: Pointer);
        "4.3" hipGraphicsUnregisterResource(resource: Pointer);
        "4.3" hipImportExternalMemory(ext_mem_out: Pointer, mem_handle_desc: Pointer);
        "4.3" hipImportExternalSemaphore(ext_sem_out: Pointer, sem_handle_desc: Pointer);
        "6.5" hipMemGetHandleForAddressRange(handle: Pointer, dptr: Pointer, size: u64, handle_type: i32, flags: u64);
        "4.3" hipSignalExternalSemaphoresAsync(ext_sem_array: Pointer, params_array: Pointer, num_ext_sems: u32,
                stream: Pointer);
        "4.3" hipWaitExternalSemaphoresAsync(ext_sem_array: Pointer, params_array: Pointer, num_ext_sems: u32,
                stream: Pointer);
    }
}
