//! Graphs.

use lazyhip_core::Result;
use lazyhip_core::internal::Status;
use lazyhip_core::internal::hip::{Handle, Operation, PoolFigure, Runtime};
use lazyhip_core::internal::observe::Resource;

use super::spt;
use crate::hip::argument::{In, Out, Pointer, Text, list, no_flags, require};
use crate::hip::dispatch::unsupported;
use crate::hip::graph_node::*;
use crate::hip::layout::{
    BatchMemOpNodeParams, HostNodeParams, InstantiateParams, KernelNodeParams, MemAllocNodeParams,
    Memcpy3dParms, MemsetParams,
};
use crate::hip::{copy, fill, graph_memory, node_attribute, value};

/// The flags concern memory nodes, uploading and priorities. Only a launch from the device would need more.
fn instantiate(runtime: &Runtime, executable: Out<Handle>, graph: Handle, flags: u64) -> Result<()> {
    const LAUNCHED_BY_DEVICE: u64 = 4;
    require(flags < 16 && flags.count_ones() <= 1, "unknown flags, or more than one")?;
    if flags & LAUNCHED_BY_DEVICE != 0 {
        return Err(unsupported("launching a graph from the device"));
    }
    executable.set_with(|| runtime.instantiate(graph, flags))
}

hip_functions! { rt;
    Started {
        "4.3" hipGraphCreate(graph: Out<Handle>, flags: u32) [Creates(Resource::Graph, graph)]
            => graph.set_with(|| no_flags(flags).map(|()| rt.create_graph()));
        "4.3" hipGraphDestroy(graph: Handle) [Destroys(Resource::Graph, graph)] => rt.destroy_graph(graph);
        "4.5" hipGraphClone(clone: Out<Handle>, graph: Handle) [Creates(Resource::Graph, clone)]
            => clone.set_with(|| rt.clone_graph(graph));
        "4.5" hipGraphNodeFindInClone(node: Out<Handle>, original: Handle, clone: Handle)
            => node.set(rt.find_in_clone(original, clone)?);
        "4.5" hipGraphDestroyNode(node: Handle) => rt.destroy_node(node);
        "4.4" hipGraphAddDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: u64)
            => rt.set_edges(graph, &from.array(count)?, &to.array(count)?, true);
        "4.5" hipGraphRemoveDependencies(graph: Handle, from: In<Handle>, to: In<Handle>, count: u64)
            => rt.set_edges(graph, &from.array(count)?, &to.array(count)?, false);
        "4.4" hipGraphGetNodes(graph: Handle, nodes: Out<Handle>, count: Out<u64>)
            => list([nodes], count, [rt.nodes(graph)?]);
        "4.4" hipGraphGetRootNodes(graph: Handle, nodes: Out<Handle>, count: Out<u64>)
            => list([nodes], count, [rt.roots(graph)?]);
        "4.5" hipGraphGetEdges(graph: Handle, from: Out<Handle>, to: Out<Handle>, count: Out<u64>)
            => list([from, to], count, rt.edges(graph)?.into());
        "4.5" hipGraphNodeGetDependencies(node: Handle, nodes: Out<Handle>, count: Out<u64>)
            => list([nodes], count, [rt.dependencies(node)?]);
        "4.5" hipGraphNodeGetDependentNodes(node: Handle, nodes: Out<Handle>, count: Out<u64>)
            => list([nodes], count, [rt.dependents(node)?]);
        "4.5" hipGraphNodeGetType(node: Handle, number: Out<i32>)
            => number.set(type_number(rt, &rt.node_operation(node)?));
        "7.18" hipGraphGetId(graph: Handle, id: Out<u32>) => id.set(rt.graph_id(graph)?);
        "7.18" hipGraphExecGetId(executable: Handle, id: Out<u32>) => id.set(rt.executable_id(executable)?);
        "7.18" hipGraphNodeGetLocalId(node: Handle, id: Out<u32>) => id.set(rt.node_ids(node)?.1);
        "7.18" hipGraphNodeGetToolsId(node: Handle, id: Out<u64>)
            => id.set(rt.node_ids(node).map(|(graph, local)| u64::from(graph) << 32 | u64::from(local))?);
        "5.3" hipGraphDebugDotPrint(graph: Handle, path: Text, flags: u32) => {
            let (path, text) = (path.path()?, rt.graph_as_dot(graph, flags != 0)?);
            std::fs::write(path, text).map_err(|error| Status::OperatingSystem.because(format!("{}: {error}", path.display())))
        };

        "4.3" hipGraphInstantiate(executable: Out<Handle>, graph: Handle, error_node: Pointer, log: Pointer,
                log_size: u64) [Creates(Resource::ExecutableGraph, executable)]
            => instantiate(rt, executable, graph, 0);
        "4.5" hipGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64)
            [Creates(Resource::ExecutableGraph, executable)]
            => instantiate(rt, executable, graph, flags);
        "6.1" hipGraphInstantiateWithParams(executable: Out<Handle>, graph: Handle, parameters: Out<InstantiateParams>)
            [Creates(Resource::ExecutableGraph, executable)]
            => {
            let given = parameters.get()?;
            let outcome = instantiate(rt, executable, graph, given.flags);
            parameters.set(InstantiateParams { err_node_out: 0, result_out: outcome.is_err().into(), ..given }).and(outcome)
        };
        "6.2" hipGraphExecGetFlags(executable: Handle, flags: Out<u64>) => flags.set(rt.executable_flags(executable)?);
        "4.3" hipGraphExecDestroy(executable: Handle) [Destroys(Resource::ExecutableGraph, executable)]
            => rt.destroy_executable(executable);
        // Instantiating has uploaded it already.
        "5.3" hipGraphUpload(executable: Handle, stream: Handle)
            => rt.executable_flags(executable).and(rt.stream(stream)).map(drop);
        "4.3" hipGraphLaunch(executable: Handle, stream: Handle) [LaunchesGraph(stream)]
            => rt.launch_graph(executable, stream);
        "5.3" hipGraphLaunch_spt(executable: Handle, stream: Handle) [LaunchesGraph(spt(stream))]
            => rt.launch_graph(executable, spt(stream));
        "4.5" hipGraphExecUpdate(executable: Handle, graph: Handle, error_node: Out<Handle>, outcome: Out<i32>) => {
            require(!error_node.is_null() && !outcome.is_null(), "a pointer is null")?;
            let (number, node) = rt.update_executable(executable, graph)?.map_or((0, 0), |(why, node)| (why as i32, node));
            error_node.set(node).and(outcome.set(number))?;
            Status::GraphExecUpdateFailure.unless(number == 0, "the graphs differ in more than parameters")
        };
        "5.3" hipGraphNodeGetEnabled(executable: Handle, node: Handle, enabled: Out<u32>)
            => enabled.set(rt.node_enabled(executable, node, None)?.into());
        "5.3" hipGraphNodeSetEnabled(executable: Handle, node: Handle, enabled: u32)
            => rt.node_enabled(executable, node, Some(enabled != 0)).map(drop);

        "5.5" hipGraphAddNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64, parameters: Pointer)
            => add_any(rt, node, graph, after, count, parameters);
        "6.2" hipGraphNodeSetParams(node: Handle, parameters: Pointer) => set(rt, node, any(rt, parameters)?);
        "6.2" hipGraphExecNodeSetParams(executable: Handle, node: Handle, parameters: Pointer)
            => set_in_executable(rt, executable, node, any(rt, parameters)?);
        "4.4" hipGraphAddEmptyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64)
            => add(rt, node, graph, after, count, Operation::Empty);

        "4.3" hipGraphAddKernelNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: In<KernelNodeParams>)
            => add(rt, node, graph, after, count, kernel(rt, parameters)?);
        "4.4" hipGraphKernelNodeSetParams(node: Handle, parameters: In<KernelNodeParams>)
            => set(rt, node, kernel(rt, parameters)?);
        "4.4" hipGraphExecKernelNodeSetParams(executable: Handle, node: Handle, parameters: In<KernelNodeParams>)
            => set_in_executable(rt, executable, node, kernel(rt, parameters)?);
        "4.4" hipGraphKernelNodeGetParams(node: Handle, out: Out<KernelNodeParams>)
            => out.set(describe_kernel(&contents!(rt, node, Kernel), rt.node_argument_pointers(node)?));
        "5.0" hipGraphKernelNodeGetAttribute(node: Handle, attribute: i32, value: Out<i32>)
            => node_attribute::get(rt, node, attribute, value);
        "5.0" hipGraphKernelNodeSetAttribute(node: Handle, attribute: i32, value: In<i32>)
            => node_attribute::set(rt, node, attribute, value);
        "5.3" hipGraphKernelNodeCopyAttributes(from: Handle, to: Handle)
            => rt.copy_node_attributes(&contents!(rt, from, Kernel), to);

        "4.3" hipGraphAddMemcpyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: In<Memcpy3dParms>)
            => add(rt, node, graph, after, count, Operation::Copy(copy::cuboid(parameters)?));
        "4.4" hipGraphMemcpyNodeSetParams(node: Handle, parameters: In<Memcpy3dParms>)
            => set(rt, node, Operation::Copy(copy::cuboid(parameters)?));
        "4.5" hipGraphExecMemcpyNodeSetParams(executable: Handle, node: Handle, parameters: In<Memcpy3dParms>)
            => set_in_executable(rt, executable, node, Operation::Copy(copy::cuboid(parameters)?));
        "4.3" hipGraphAddMemcpyNode1D(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64, to: Pointer,
                from: Pointer, size: u64, kind: i32)
            => add(rt, node, graph, after, count, Operation::Copy(copy::linear(to, from, size, kind)));
        "4.5" hipGraphMemcpyNodeSetParams1D(node: Handle, to: Pointer, from: Pointer, size: u64, kind: i32)
            => set(rt, node, replacement_copy(copy::linear(to, from, size, kind))?);
        "4.5" hipGraphExecMemcpyNodeSetParams1D(executable: Handle, node: Handle, to: Pointer, from: Pointer, size: u64,
                kind: i32)
            => set_in_executable(rt, executable, node, replacement_copy(copy::linear(to, from, size, kind))?);
        "4.5" hipGraphAddMemcpyNodeToSymbol(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                symbol: Pointer, from: Pointer, size: u64, offset: u64, kind: i32)
            => add(rt, node, graph, after, count, Operation::Copy(copy::to_symbol(rt, symbol, from, size, offset, kind)?));
        "4.5" hipGraphMemcpyNodeSetParamsToSymbol(node: Handle, symbol: Pointer, from: Pointer, size: u64, offset: u64,
                kind: i32)
            => set(rt, node,
                replacement_symbol_copy(rt, copy::to_symbol(rt, symbol, from, size, offset, kind)?, from)?);
        "4.5" hipGraphExecMemcpyNodeSetParamsToSymbol(executable: Handle, node: Handle, symbol: Pointer, from: Pointer,
                size: u64, offset: u64, kind: i32)
            => set_in_executable(rt, executable, node,
                replacement_symbol_copy(rt, copy::to_symbol(rt, symbol, from, size, offset, kind)?, from)?);
        "4.5" hipGraphAddMemcpyNodeFromSymbol(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                to: Pointer, symbol: Pointer, size: u64, offset: u64, kind: i32)
            => add(rt, node, graph, after, count, Operation::Copy(copy::from_symbol(rt, to, symbol, size, offset, kind)?));
        "4.5" hipGraphMemcpyNodeSetParamsFromSymbol(node: Handle, to: Pointer, symbol: Pointer, size: u64, offset: u64,
                kind: i32)
            => set(rt, node,
                replacement_symbol_copy(rt, copy::from_symbol(rt, to, symbol, size, offset, kind)?, to)?);
        "4.5" hipGraphExecMemcpyNodeSetParamsFromSymbol(executable: Handle, node: Handle, to: Pointer, symbol: Pointer,
                size: u64, offset: u64, kind: i32)
            => set_in_executable(rt, executable, node,
                replacement_symbol_copy(rt, copy::from_symbol(rt, to, symbol, size, offset, kind)?, to)?);
        "5.6" hipDrvGraphAddMemcpyNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: Pointer, context: Handle)
            => add(rt, node, graph, after, count, Operation::Copy(copy::driver_cuboid(rt, parameters)?));
        "6.2" hipDrvGraphExecMemcpyNodeSetParams(executable: Handle, node: Handle, parameters: Pointer, context: Handle)
            => set_in_executable(rt, executable, node, Operation::Copy(copy::driver_cuboid(rt, parameters)?));
        "6.0" hipDrvGraphMemcpyNodeSetParams(node: Handle, parameters: Pointer)
            => set(rt, node, Operation::Copy(copy::driver_cuboid(rt, parameters)?));
        "6.0" hipDrvGraphMemcpyNodeGetParams(node: Handle, out: Out<u8>)
            => copy::describe_for_driver(rt, &contents!(rt, node, Copy), out);
        "4.4" hipGraphMemcpyNodeGetParams(node: Handle, out: Out<Memcpy3dParms>)
            => out.set(copy::describe(&contents!(rt, node, Copy)));

        "4.3" hipGraphAddMemsetNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: In<MemsetParams>)
            => add(rt, node, graph, after, count, Operation::Fill(fill::node(parameters)?));
        "4.4" hipGraphMemsetNodeSetParams(node: Handle, parameters: In<MemsetParams>)
            => set(rt, node, Operation::Fill(fill::node(parameters)?));
        "4.5" hipGraphExecMemsetNodeSetParams(executable: Handle, node: Handle, parameters: In<MemsetParams>)
            => set_in_executable(rt, executable, node, Operation::Fill(fill::node(parameters)?));
        "5.6" hipDrvGraphAddMemsetNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: Pointer, context: Handle)
            => add(rt, node, graph, after, count, Operation::Fill(fill::driver_node(rt, parameters)?));
        "6.2" hipDrvGraphExecMemsetNodeSetParams(executable: Handle, node: Handle, parameters: Pointer, context: Handle)
            => set_in_executable(rt, executable, node, Operation::Fill(fill::driver_node(rt, parameters)?));
        "4.4" hipGraphMemsetNodeGetParams(node: Handle, out: Out<MemsetParams>)
            => out.set(fill::describe(&contents!(rt, node, Fill)));

        "4.5" hipGraphAddHostNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: In<HostNodeParams>)
            => add(rt, node, graph, after, count, host(parameters)?);
        "4.5" hipGraphHostNodeSetParams(node: Handle, parameters: In<HostNodeParams>)
            => set(rt, node, host(parameters)?);
        "4.5" hipGraphExecHostNodeSetParams(executable: Handle, node: Handle, parameters: In<HostNodeParams>)
            => set_in_executable(rt, executable, node, host(parameters)?);
        "4.5" hipGraphHostNodeGetParams(node: Handle, out: Out<HostNodeParams>) => {
            let [function, user_data] = contents!(rt, node, Host).described_as;
            out.set(HostNodeParams { function, user_data })
        };

        "4.5" hipGraphAddEventRecordNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64, event: Handle)
            => add(rt, node, graph, after, count, Operation::RecordEvent(event));
        "4.5" hipGraphEventRecordNodeSetEvent(node: Handle, event: Handle)
            => set(rt, node, Operation::RecordEvent(event));
        "4.5" hipGraphExecEventRecordNodeSetEvent(executable: Handle, node: Handle, event: Handle)
            => set_in_executable(rt, executable, node, Operation::RecordEvent(event));
        "4.5" hipGraphEventRecordNodeGetEvent(node: Handle, event: Out<Handle>)
            => event.set(contents!(rt, node, RecordEvent));
        "4.5" hipGraphAddEventWaitNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64, event: Handle)
            => add(rt, node, graph, after, count, Operation::WaitForEvent(event));
        "4.5" hipGraphEventWaitNodeSetEvent(node: Handle, event: Handle)
            => set(rt, node, Operation::WaitForEvent(event));
        "4.5" hipGraphExecEventWaitNodeSetEvent(executable: Handle, node: Handle, event: Handle)
            => set_in_executable(rt, executable, node, Operation::WaitForEvent(event));
        "4.5" hipGraphEventWaitNodeGetEvent(node: Handle, event: Out<Handle>)
            => event.set(contents!(rt, node, WaitForEvent));

        "4.5" hipGraphAddChildGraphNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64, child: Handle)
            => add(rt, node, graph, after, count, Operation::Child(child));
        "4.5" hipGraphExecChildGraphNodeSetParams(executable: Handle, node: Handle, child: Handle)
            => set_in_executable(rt, executable, node, Operation::Child(child));
        "4.5" hipGraphChildGraphNodeGetGraph(node: Handle, child: Out<Handle>) => child.set(contents!(rt, node, Child));

        "6.4" hipGraphAddBatchMemOpNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: In<BatchMemOpNodeParams>)
            => add(rt, node, graph, after, count, value::node(parameters)?);
        "6.4" hipGraphBatchMemOpNodeSetParams(node: Handle, parameters: In<BatchMemOpNodeParams>)
            => set(rt, node, value::node(parameters)?);
        "6.4" hipGraphExecBatchMemOpNodeSetParams(executable: Handle, node: Handle,
                parameters: In<BatchMemOpNodeParams>)
            => set_in_executable(rt, executable, node, value::node(parameters)?);
        "6.4" hipGraphBatchMemOpNodeGetParams(node: Handle, out: Out<BatchMemOpNodeParams>)
            => out.set(value::describe(rt, &contents!(rt, node, Values))?);

        "5.5" hipGraphAddMemAllocNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                parameters: Out<MemAllocNodeParams>) [AllocatesUntracked()]
            => graph_memory::add_allocation(rt, node, graph, after, count, parameters);
        "5.5" hipGraphMemAllocNodeGetParams(node: Handle, out: Out<MemAllocNodeParams>)
            => out.set(graph_memory::describe(&contents!(rt, node, Allocate)));
        "5.5" hipGraphAddMemFreeNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64, address: Pointer)
            [Destroys(Resource::Allocation, address)]
            => graph_memory::add_free(rt, node, graph, after, count, address);
        "6.2" hipDrvGraphAddMemFreeNode(node: Out<Handle>, graph: Handle, after: In<Handle>, count: u64,
                address: Pointer) [Destroys(Resource::Allocation, address)]
            => graph_memory::add_free(rt, node, graph, after, count, address);
        "5.5" hipGraphMemFreeNodeGetParams(node: Handle, address: Out<Pointer>)
            => address.set(contents!(rt, node, Free).range.start);
        "4.5" hipDeviceGetGraphMemAttribute(device: i32, attribute: i32, value: Out<u64>)
            => value.set(rt.graph_memory_figure(rt.index(device)?, graph_memory::figure(attribute)?));
        "4.5" hipDeviceSetGraphMemAttribute(device: i32, attribute: i32, value: In<u64>) => {
            let (device, figure) = (rt.index(device)?, graph_memory::figure(attribute)?);
            // The value is not read for a figure that cannot be set.
            require(matches!(figure, PoolFigure::UsedPeak | PoolFigure::ReservedPeak), "only a peak can be set")?;
            require(value.get()? == 0, "a peak can only be set to 0").map(|()| rt.reset_graph_memory_peak(device, figure))
        };
        "4.5" hipDeviceGraphMemTrim(device: i32) => rt.index(device).map(|device| rt.trim_graph_memory(device));

        "5.3" hipUserObjectCreate(object: Out<Handle>, data: Pointer, destructor: Callback, count: u32, flags: u32) => {
            require(flags == 1, "the flag hipUserObjectNoDestructorSync is needed")?;
            object.set_with(|| rt.create_user_object(host_function(destructor, data)?, count))
        };
        "5.3" hipUserObjectRetain(object: Handle, count: u32) => rt.retain_user_object(object, count);
        "5.3" hipUserObjectRelease(object: Handle, count: u32) => rt.release_user_object(object, count);
        "5.3" hipGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32)
            => require(flags <= 1, "unknown flags").and_then(|()| rt.retain_in_graph(graph, object, count, flags == 1));
        "5.3" hipGraphReleaseUserObject(graph: Handle, object: Handle, count: u32)
            => rt.release_in_graph(graph, object, count);
    }
}
