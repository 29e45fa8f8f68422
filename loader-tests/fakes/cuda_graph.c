// The fake libcuda's graphs, and the work that they can hold. A graph's nodes run in the order of their capture.

#include <string.h>

#include "cuda.h"

enum { MAX_NODES = 64 };

// The contents of a graph, and of an executable. A node's handle is its graph's plus one more than its position.
struct graph {
    uint64_t source;
    size_t count;
    struct node nodes[MAX_NODES];
};

static __thread struct {
    uint64_t stream, graph, dependencies[MAX_NODES];
    size_t dependency_count;
} capture;
static uint64_t instantiations;

static struct graph *graph_of(enum kind kind, uint64_t handle) { return (struct graph *)find_on(current(), kind, handle)->bytes; }

int submit(uint64_t stream, const struct node *node) {
    if (stream == capture.stream) {
        struct graph *graph = graph_of(GRAPH, capture.graph);
        if (node->kind == FILL_NODE) reach(current(), node->fill.to, node->fill.count * node->fill.width);
        REQUIRE(graph->count < MAX_NODES, "too many nodes for the fake");
        graph->nodes[graph->count++] = *node;
        capture.dependencies[0] = capture.graph + graph->count, capture.dependency_count = 1;
        return SUCCESS;
    }
    run_pending(find_on(current(), STREAM, stream)->handle);
    if (node->kind == LAUNCH_NODE) run_translated(&node->launch);
    if (node->kind == RECORD_NODE) record(node->event, stream);
    for (uint64_t i = 0; node->kind == FILL_NODE && i < node->fill.count; i++)
        memcpy(reach(current(), node->fill.to + i * node->fill.width, node->fill.width), &node->fill.value, node->fill.width);
    return SUCCESS;
}

EXPORT int cuMemsetD8Async(uint64_t to, unsigned char value, size_t count, uint64_t stream) {
    CALL();
    return submit(stream, &(struct node){.kind = FILL_NODE, .fill = {to, count, value, 1}});
}

EXPORT int cuMemsetD32Async(uint64_t to, unsigned value, size_t count, uint64_t stream) {
    CALL();
    return submit(stream, &(struct node){.kind = FILL_NODE, .fill = {to, count, value, 4}});
}

EXPORT int cuEventRecordWithFlags(uint64_t event, uint64_t stream, unsigned flags) {
    CALL();
    REQUIRE(flags == 1 && stream == capture.stream, "only a capture takes an external record");
    return submit(stream, &(struct node){.kind = RECORD_NODE, .event = find_on(current(), EVENT, event)->handle});
}

EXPORT int cuStreamBeginCapture_v2(uint64_t stream, int mode) {
    CALL();
    REQUIRE(mode == 2 && !capture.stream, "only one relaxed capture at a time is known");
    capture.stream = find_on(current(), STREAM, stream)->handle, capture.dependency_count = 0;
    capture.graph = create(GRAPH, current(), sizeof(struct graph))->handle;
    graph_of(GRAPH, capture.graph)->source = capture.graph;
    graph_of(GRAPH, capture.graph)->count = 0;
    return SUCCESS;
}

EXPORT int cuStreamUpdateCaptureDependencies(uint64_t stream, const uint64_t *nodes, size_t count, unsigned flags) {
    CALL();
    REQUIRE(stream == capture.stream && flags == 1 && count <= MAX_NODES, "dependencies are set on a stream that is capturing");
    for (capture.dependency_count = 0; count--; nodes++) {
        REQUIRE(*nodes - capture.graph - 1 < graph_of(GRAPH, capture.graph)->count, "not a node of this capture");
        capture.dependencies[capture.dependency_count++] = *nodes;
    }
    return SUCCESS;
}

EXPORT int cuStreamGetCaptureInfo_v2(uint64_t stream, int *status, uint64_t *id, uint64_t *graph, const uint64_t **nodes,
                                     size_t *count) {
    CALL();
    REQUIRE(stream == capture.stream, "the stream is not capturing");
    *status = 1, *id = *graph = capture.graph, *nodes = capture.dependencies, *count = capture.dependency_count;
    return SUCCESS;
}

EXPORT int cuStreamEndCapture(uint64_t stream, uint64_t *graph) {
    CALL();
    REQUIRE(stream == capture.stream, "the stream is not capturing");
    capture.stream = 0;
    *graph = capture.graph;
    return SUCCESS;
}

EXPORT int cuGraphInstantiateWithFlags(uint64_t *executable, uint64_t graph, uint64_t flags) {
    CALL();
    REQUIRE(flags == 0, "no flag is known");
    *executable = create(EXECUTABLE, current(), sizeof(struct graph))->handle;
    *graph_of(EXECUTABLE, *executable) = *graph_of(GRAPH, graph);
    instantiations++;
    return SUCCESS;
}

// For the tests.
EXPORT uint64_t fake_instantiations(void) { return instantiations; }

EXPORT int cuGraphExecEventRecordNodeSetEvent(uint64_t executable, uint64_t node, uint64_t event) {
    CALL();
    struct graph *graph = graph_of(EXECUTABLE, executable);
    uint64_t position = node - find(GRAPH, graph->source)->handle - 1;
    REQUIRE(position < graph->count && graph->nodes[position].kind == RECORD_NODE, "not a node that records an event");
    graph->nodes[position].event = find_on(current(), EVENT, event)->handle;
    return SUCCESS;
}

EXPORT int cuGraphLaunch(uint64_t executable, uint64_t stream) {
    CALL();
    const struct graph *graph = graph_of(EXECUTABLE, executable);
    for (size_t position = 0; position < graph->count; position++) submit(stream, &graph->nodes[position]);
    return SUCCESS;
}

EXPORT int cuGraphExecDestroy(uint64_t executable) {
    RELEASING_CALL();
    destroy(find_on(current(), EXECUTABLE, executable));
    return injected;
}

EXPORT int cuGraphDestroy(uint64_t graph) {
    RELEASING_CALL();
    destroy(find_on(current(), GRAPH, graph));
    return injected;
}
