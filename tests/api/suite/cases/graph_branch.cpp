// Branches that run beside each other, and graphs and events that a capture takes as nodes.
#include "graphs.h"

namespace {

hipGraphNode_t add_flag_kernel(hipGraph_t graph, Nodes after, void (*kernel)(volatile u32 *), u32 *flag) {
    void *arguments[] = {&flag};
    hipKernelNodeParams params = {.blockDim = 1, .func = (void *)kernel, .gridDim = 1, .kernelParams = arguments};
    return add_node(hipGraphAddKernelNode, graph, after, &params);
}

// Runs a graph whose kernels wait for these flags. Should it hang, the host raises them, so that no GPU is left
// spinning, and the case fails.
void run_or_rescue(hipGraphExec_t exec, u32 *flags, size_t count) {
    std::atomic<bool> has_ended = false, was_rescued = false;
    std::thread rescuer([&] {
        for (int tick = 0; !has_ended && tick < 20'000; tick++)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        was_rescued = !has_ended;
        if (was_rescued) std::fill_n((volatile u32 *)flags, count, 1);
    });
    run(exec, new_stream());
    has_ended = true;
    rescuer.join();
    CHECK(!was_rescued);
}

// Each branch waits for the other, so neither order of running them in turn would do.
void check_handshake(bool has_event_node) {
    skip_if_departs("Lost work", is_before(6, 0));
    u32 *flags = pinned_words(2), *word = device_word();
    hipGraph_t graph = new_graph();
    hipGraphNode_t root = add_append(graph, {}, word, 1);
    hipGraphNode_t left = add_flag_kernel(graph, {root}, wait_for_flag, flags);
    left = add_flag_kernel(graph, {left}, raise_flag, flags + 1);
    hipGraphNode_t right = add_flag_kernel(graph, {root}, raise_flag, flags);
    right = add_flag_kernel(graph, {right}, wait_for_flag, flags + 1);
    hipGraphNode_t end = add_append(graph, {left, right}, word, 2);
    if (has_event_node) add_node(hipGraphAddEventRecordNode, graph, {end}, new_event());
    run_or_rescue(instantiate(graph), flags, 2);
    EQUAL(value_of(word), 12u);
}

}  // namespace

CASE_WITH(kernels_of_two_branches_wait_for_each_other, "LAZYHIP_THREADS=1") { check_handshake(false); }

CASE(they_do_so_in_a_graph_with_an_event_node) { check_handshake(true); }

CASE(a_very_wide_graph_runs_every_node_before_the_join) {
    constexpr u32 WIDTH = 300;
    u32 *words = upload(Words(WIDTH, 0));
    hipGraph_t graph = new_graph();
    Nodes branches;
    for (u32 i = 0; i < WIDTH; i++) branches.push_back(add_append(graph, {}, words + i, 1));
    Append all(words, 2);
    all.count = WIDTH;
    add_node(hipGraphAddEventRecordNode, graph, {add_node(hipGraphAddKernelNode, graph, branches, &all.params)},
             new_event());
    run(graph);
    CHECK(download(words, WIDTH) == Words(WIDTH, 12));
}

CASE(a_launch_in_a_capture_becomes_a_child_graph) {
    skip_if_departs("Lost work");
    u32 *word = device_word();
    hipGraph_t inner = new_graph(), outer;
    hipGraphNode_t first = add_append(inner, {}, word, 2), second = add_append(inner, {first}, word, 7);
    hipGraphExec_t exec = instantiate(inner);
    Append three(word, 3);
    OK(hipGraphExecKernelNodeSetParams(exec, second, &three.params));
    hipStream_t stream = new_stream();
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    append(word, 1, stream);
    OK(hipGraphLaunch(exec, stream));
    OK(hipGraphNodeSetEnabled(exec, first, 0));
    OK(hipGraphLaunch(exec, stream));
    INVALID(hipGraphLaunch(nullptr, stream));
    OK(hipStreamEndCapture(stream, &outer));
    OK(hipGraphExecDestroy(exec));
    EQUAL(value_of(word), 0u);
    Nodes nodes = listed(hipGraphGetNodes, outer);
    CHECK(nodes.size() == 3 && type_of(nodes[1]) == hipGraphNodeTypeGraph);
    run(outer);
    EQUAL(value_of(word), 1233u);
}

CASE(a_capture_takes_external_events_as_nodes) {
    NEEDS(hipEventRecordWithFlags);
    u32 *word = device_word();
    hipStream_t stream = new_stream(), other = new_stream();
    hipEvent_t before = new_event(), after = new_event();
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipStreamWaitEvent(stream, before, hipEventWaitExternal));
    append(word, 2, stream);
    OK(hipEventRecordWithFlags(after, stream, hipEventRecordExternal));
    hipGraph_t graph;
    OK(hipStreamEndCapture(stream, &graph));
    Nodes nodes = listed(hipGraphGetNodes, graph);
    EQUAL(nodes.size(), size_t(3));
    CHECK(type_of(nodes[0]) == hipGraphNodeTypeWaitEvent && type_of(nodes[2]) == hipGraphNodeTypeEventRecord);
    hipGraphExec_t exec = instantiate(graph);
    Gate gate(other);
    append(word, 1, other);
    OK(hipEventRecord(before, other));
    OK(hipGraphLaunch(exec, stream));
    gate.blocks([&] { OK(hipEventSynchronize(after)); });
    EQUAL(value_of(word), 12u);
}

CASE(a_driver_style_copy_node_is_read_back) {
    NEEDS(hipDrvGraphMemcpyNodeGetParams);
    if (abi_major() == 5) return RETURNS(hipErrorInvalidValue, hipDrvGraphMemcpyNodeGetParams(nullptr, nullptr));
    Words source = counting(64);
    HIP_MEMCPY3D given = {.srcY = 1, .srcMemoryType = hipMemoryTypeHost, .srcHost = source.data(), .srcPitch = 16,
                          .srcHeight = 4, .dstMemoryType = hipMemoryTypeDevice, .dstDevice = upload(source),
                          .dstPitch = 32, .dstHeight = 2, .WidthInBytes = 8, .Height = 2, .Depth = 2}, read;
    hipCtx_t context;
    OK(hipCtxCreate(&context, 0, 0));
    hipGraphNode_t node = add_node(hipDrvGraphAddMemcpyNode, new_graph(), {}, &given, context);
    OK(hipDrvGraphMemcpyNodeGetParams(node, &read));
    auto fields = [](const HIP_MEMCPY3D &it) {
        return std::tuple(it.srcY, it.srcMemoryType, it.srcHost, it.srcPitch, it.srcHeight, it.dstMemoryType,
                          it.dstDevice, it.dstPitch, it.dstHeight, it.WidthInBytes, it.Height, it.Depth);
    };
    CHECK(fields(read) == fields(given));
    INVALID(hipDrvGraphMemcpyNodeGetParams(node, nullptr));
    INVALID(hipDrvGraphMemcpyNodeGetParams(nullptr, &read));
}
