// Nodes that allocate and free, whether they are added or captured.
#include "graphs.h"

namespace {

// A multiple of every device's granule.
constexpr size_t SIZE = 2 << 20;

hipMemAllocNodeParams on_device(size_t bytes) {
    hipMemAllocNodeParams params = {.bytesize = bytes};
    params.poolProps.allocType = hipMemAllocationTypePinned;
    params.poolProps.location = {hipMemLocationTypeDevice, 0};
    return params;
}

// A graph that allocates, and stores 42 at the start of the allocation.
struct Producer {
    explicit Producer(size_t bytes = SIZE) {
        NEEDS(hipGraphAddMemAllocNode);
        auto params = on_device(bytes);
        allocation = add_node(hipGraphAddMemAllocNode, graph, {}, &params);
        word = (u32 *)params.dptr;
        auto four = word_fill(word, 4, 1);
        last = add_append(graph, {add_node(hipGraphAddMemsetNode, graph, {allocation}, &four)}, word, 2);
    }

    hipGraph_t graph = new_graph();
    hipGraphNode_t allocation, last;
    u32 *word;
};

size_t figure(hipGraphMemAttributeType which) {
    size_t bytes;
    OK(hipDeviceGetGraphMemAttribute(0, which, &bytes));
    return bytes;
}

// Adds `digit` to `*total` by way of a temporary allocation.
u32 *append_by_temporary(u32 *total, u32 digit, hipStream_t stream) {
    u32 *temporary;
    OK(hipMallocAsync(&temporary, SIZE, stream));
    OK(hipMemcpyAsync(temporary, total, 4, hipMemcpyDeviceToDevice, stream));
    append(temporary, digit, stream);
    OK(hipMemcpyAsync(total, temporary, 4, hipMemcpyDeviceToDevice, stream));
    OK(hipFreeAsync(temporary, stream));
    return temporary;
}

hipGraph_t end_capture(hipStream_t stream) {
    hipGraph_t graph;
    OK(hipStreamEndCapture(stream, &graph));
    return graph;
}

}  // namespace

CASE(an_allocation_lasts_from_its_node_to_its_free_node) {
    Producer producer;
    u32 *out = device_word();
    hipGraphNode_t copy = add_node(hipGraphAddMemcpyNode1D, producer.graph, {producer.last}, out, producer.word,
                                   4, hipMemcpyDeviceToDevice);
    hipGraphNode_t free = add_node(hipGraphAddMemFreeNode, producer.graph, {copy}, producer.word);
    EQUAL(type_of(producer.allocation), hipGraphNodeTypeMemAlloc);
    EQUAL(type_of(free), hipGraphNodeTypeMemFree);
    hipMemAllocNodeParams read;
    void *freed;
    OK(hipGraphMemAllocNodeGetParams(producer.allocation, &read));
    OK(hipGraphMemFreeNodeGetParams(free, &freed));
    CHECK(read.dptr == producer.word && read.bytesize == SIZE && freed == producer.word);

    hipGraphExec_t exec = instantiate(producer.graph);
    OK(hipGraphDestroy(producer.graph));
    for (int launch = 0; launch < 3; launch++) {
        OK(hipMemset(out, 0, 4));
        run(exec);
        EQUAL(value_of(out), 42u);
        if (launch == 1) OK(hipDeviceGraphMemTrim(0));
    }
}

CASE(an_allocation_outlives_its_graph_until_it_is_freed) {
    Producer producer;
    hipGraphExec_t exec = instantiate(producer.graph);
    hipStream_t stream = new_stream();
    run(exec, stream);
    EQUAL(value_of(producer.word), 42u);
    if (!departs("Unchecked input", !is_before(7, 0))) INVALID(hipGraphLaunch(exec, stream));
    OK(hipFreeAsync(producer.word, stream));
    OK(hipGraphLaunch(exec, stream));
    append(producer.word, 1, stream);
    OK(hipGraphExecDestroy(exec));
    OK(hipGraphDestroy(producer.graph));
    EQUAL(value_of(producer.word), 421u);
    OK(hipFree(producer.word));
    OK(hipDeviceGraphMemTrim(0));
    EQUAL(figure(hipGraphMemAttrReservedMemCurrent), size_t(0));
}

CASE(another_graph_uses_and_frees_an_allocation) {
    Producer producer;
    u32 *out = device_word();
    hipGraph_t consumer = new_graph();
    hipGraphNode_t copy =
        add_node(hipGraphAddMemcpyNode1D, consumer, {}, out, producer.word, 4, hipMemcpyDeviceToDevice);
    add_node(hipGraphAddMemFreeNode, consumer, {copy}, producer.word);
    hipGraphExec_t first = instantiate(producer.graph), second = instantiate(consumer);
    for (int round = 0; round < 2; round++) {
        OK(hipMemset(out, 0, 4));
        OK(hipGraphLaunch(first, nullptr));
        run(second);
        EQUAL(value_of(out), 42u);
        OK(hipDeviceGraphMemTrim(0));
    }
}

CASE(a_launch_can_free_what_the_last_one_left) {
    Producer producer;
    hipGraphExec_t exec;
    OK(hipGraphInstantiateWithFlags(&exec, producer.graph, hipGraphInstantiateFlagAutoFreeOnLaunch));
    for (int launch = 0; launch < 3; launch++) {
        run(exec);
        EQUAL(value_of(producer.word), 42u);
        EQUAL(figure(hipGraphMemAttrUsedMemCurrent), SIZE);
    }
    OK(hipFree(producer.word));
}

CASE(a_capture_takes_allocations_and_frees_as_nodes) {
    NEEDS(hipGraphAddMemAllocNode);
    u32 *total = device_word();
    hipStream_t stream = new_stream();
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    append_by_temporary(total, 1, stream);
    append_by_temporary(total, 2, stream);
    hipGraph_t graph = end_capture(stream);
    Nodes nodes = listed(hipGraphGetNodes, graph);
    EQUAL(nodes.size(), size_t(10));
    EQUAL(type_of(nodes[0]), hipGraphNodeTypeMemAlloc);
    EQUAL(type_of(nodes[9]), hipGraphNodeTypeMemFree);
    hipGraphExec_t exec = instantiate(graph);
    OK(hipGraphLaunch(exec, stream));
    run(exec, stream);
    EQUAL(value_of(total), 1212u);
}

CASE(allocations_share_memory_only_if_edges_keep_them_apart) {
    NOT_ABOUT_HIP();
    u32 *totals = upload(Words{0, 0});
    hipStream_t stream = new_stream(), side = new_stream();
    hipEvent_t event = new_event();
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipEventRecord(event, stream));
    OK(hipStreamWaitEvent(side, event, 0));
    u32 *first = append_by_temporary(totals, 1, stream);
    CHECK(append_by_temporary(totals + 1, 7, side) != first);
    const bool is_shared = append_by_temporary(totals, 2, stream) == first;
    EQUAL(is_shared, !getenv("LAZYHIP_CHECK"));
    OK(hipEventRecord(event, side));
    OK(hipStreamWaitEvent(stream, event, 0));
    hipGraph_t graph = end_capture(stream);
    run(graph);
    CHECK(download(totals, 2) == Words{12, 7});
    EQUAL(figure(hipGraphMemAttrReservedMemHigh), (is_shared ? 2 : 3) * SIZE);
    Nodes nodes = listed(hipGraphGetNodes, graph);
    if (is_shared) RETURNS(hipErrorNotSupported, hipGraphRemoveDependencies(graph, &nodes[0], &nodes[1], 1));
}

CASE(the_figures_follow_the_launches) {
    Producer first, second;
    hipGraphExec_t exec = instantiate(first.graph);
    skip_if_departs("The device");
    EQUAL(figure(hipGraphMemAttrReservedMemHigh), size_t(0));
    run(exec), run(second.graph);
    EQUAL(figure(hipGraphMemAttrUsedMemCurrent), 2 * SIZE);
    OK(hipFree(first.word));
    OK(hipDeviceGraphMemTrim(0));
    EQUAL(value_of(second.word), 42u);
    EQUAL(figure(hipGraphMemAttrUsedMemCurrent), SIZE);
    EQUAL(figure(hipGraphMemAttrReservedMemCurrent), SIZE);
    size_t zero = 0;
    for (auto peak : {hipGraphMemAttrUsedMemHigh, hipGraphMemAttrReservedMemHigh}) {
        EQUAL(figure(peak), 2 * SIZE);
        OK(hipDeviceSetGraphMemAttribute(0, peak, &zero));
        EQUAL(figure(peak), size_t(0));
    }
    OK(hipDeviceReset());
    EQUAL(figure(hipGraphMemAttrReservedMemCurrent), size_t(0));
}

CASE(a_trim_leaves_the_memory_of_a_launch_in_flight) {
    Producer producer;
    add_node(hipGraphAddMemFreeNode, producer.graph, {producer.last}, producer.word);
    hipGraphExec_t exec = instantiate(producer.graph);
    skip_if_departs("The device");
    hipStream_t stream = new_stream();
    u32 *flag = pinned_words();
    OK(hipStreamWaitValue32(stream, flag, 1, hipStreamWaitValueEq));
    OK(hipGraphLaunch(exec, stream));
    OK(hipGraphExecDestroy(exec));
    OK(hipGraphDestroy(producer.graph));
    OK(hipDeviceGraphMemTrim(0));
    EQUAL(figure(hipGraphMemAttrReservedMemCurrent), SIZE);
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    OK(hipStreamSynchronize(stream));
    EQUAL(figure(hipGraphMemAttrReservedMemCurrent), size_t(0));
}

CASE(bad_nodes_and_figures_are_refused) {
    Producer producer;
    hipGraph_t graph = producer.graph, clone;
    hipGraphNode_t node;
    auto empty = on_device(0), elsewhere = on_device(4), vast = on_device(SIZE_MAX), sound = on_device(4);
    elsewhere.poolProps.location.id = 99;
    for (auto *params : {&empty, &elsewhere, decltype(&empty)()})
        INVALID(hipGraphAddMemAllocNode(&node, graph, nullptr, 0, params));
    INVALID(hipGraphAddMemAllocNode(&node, nullptr, nullptr, 0, &sound));
    INVALID(hipGraphAddMemFreeNode(&node, graph, nullptr, 0, device_word()));
    INVALID(hipGraphAddMemFreeNode(&node, graph, nullptr, 0, producer.word + 1));
    INVALID(hipGraphMemAllocNodeGetParams(producer.last, &sound));
    INVALID(hipGraphMemFreeNodeGetParams(producer.allocation, &sound.dptr));
    add_node(hipGraphAddMemFreeNode, graph, {producer.last}, producer.word);
    INVALID(hipGraphAddMemFreeNode(&node, graph, nullptr, 0, producer.word));
    RETURNS(hipErrorNotSupported, hipGraphDestroyNode(producer.allocation));
    RETURNS(hipErrorNotSupported, hipGraphClone(&clone, graph));
    hipGraphExec_t exec = instantiate(graph);
    RETURNS(hipErrorNotSupported, hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));

    size_t one = 1;
    RETURNS(hipErrorInvalidDevice, hipDeviceGraphMemTrim(99));
    RETURNS(hipErrorInvalidDevice, hipDeviceGetGraphMemAttribute(-1, hipGraphMemAttrUsedMemHigh, &one));
    INVALID(hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrUsedMemHigh, nullptr));
    INVALID(hipDeviceSetGraphMemAttribute(0, hipGraphMemAttrUsedMemHigh, &one));
    INVALID(hipDeviceSetGraphMemAttribute(0, hipGraphMemAttrUsedMemCurrent, &one));
    skip_if_departs("Unchecked input");
    RETURNS(hipErrorOutOfMemory, hipGraphAddMemAllocNode(&node, graph, nullptr, 0, &vast));
}

CASE(bad_uses_of_an_allocation_that_is_not_live_are_refused) {
    skip_if_departs("Unchecked input");
    Producer producer;
    hipGraph_t user = new_graph(), freer = new_graph();
    auto fill = word_fill(producer.word, 1, 1);
    add_node(hipGraphAddMemsetNode, user, {}, &fill);
    add_node(hipGraphAddMemFreeNode, freer, {}, producer.word);
    hipGraphExec_t use = instantiate(user), free = instantiate(freer);
    for (int round = 0; round < 2; round++) {
        INVALID(hipMemset(producer.word, 0, 4));
        INVALID(hipStreamWriteValue32(nullptr, producer.word, 0, 0));
        INVALID(hipFree(producer.word));
        INVALID(hipFreeAsync(producer.word, nullptr));
        INVALID(hipGraphLaunch(use, nullptr));
        INVALID(hipGraphLaunch(free, nullptr));
        if (round == 0) run(producer.graph), run(use), run(free);
    }
    hipStream_t stream = new_stream();
    u32 *pooled;
    OK(hipMallocAsync(&pooled, 4, stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    INVALID(hipFreeAsync(pooled, stream));
}
