// User objects, which graphs keep alive, and the ids of graphs and nodes.
#include "graphs.h"

namespace {

// Counts the runs of its destructor.
struct Object {
    explicit Object(unsigned references = 1) {
        NEEDS(hipUserObjectCreate);
        auto destroy = [](void *object) { ++static_cast<Object *>(object)->ends; };
        OK(hipUserObjectCreate(&handle, this, destroy, references, hipUserObjectNoDestructorSync));
    }

    hipUserObject_t handle;
    std::atomic<int> ends = 0;
};

// These functions are newer than the suite's headers.
template <class Id = u32>
hipError_t get_id(const char *function, const void *of, Id *id) {
    return ((hipError_t(*)(const void *, Id *))dlsym(RTLD_DEFAULT, function))(of, id);
}

template <class Id = u32>
Id id_by(const char *function, const void *of) {
    Id id;
    OK(get_id(function, of, &id));
    return id;
}

}  // namespace

CASE(the_last_release_destroys_an_object) {
    Object object(2);
    OK(hipUserObjectRetain(object.handle, 3));
    OK(hipUserObjectRelease(object.handle, 6));
    OK(hipUserObjectRelease(object.handle, 4));
    EQUAL(object.ends.load(), 0);
    OK(hipUserObjectRelease(object.handle, 1));
    EQUAL(object.ends.load(), 1);
    skip_if_departs("Dead handles");
    OK(hipUserObjectRetain(object.handle, 1));
    OK(hipUserObjectRelease(object.handle, 1));
    EQUAL(object.ends.load(), 1);
}

CASE(a_graph_holds_new_references_or_the_programs) {
    Object copied, moved;
    hipGraph_t graph = new_graph();
    OK(hipGraphRetainUserObject(graph, copied.handle, 2, 0));
    OK(hipGraphRetainUserObject(graph, moved.handle, 1, hipGraphUserObjectMove));
    OK(hipUserObjectRelease(copied.handle, 1));
    OK(hipGraphReleaseUserObject(graph, copied.handle, 1));
    EQUAL(copied.ends + moved.ends, 0);
    OK(hipGraphReleaseUserObject(graph, copied.handle, 1));
    CHECK(copied.ends == 1 && moved.ends == 0);
    OK(hipGraphDestroy(graph));
    CHECK(copied.ends == 1 && moved.ends == 1);
}

CASE(clones_parents_instances_and_launches_keep_an_object) {
    Object object;
    skip_if_departs("Lost work");
    hipGraph_t graph = new_graph(), parent = new_graph(), clone;
    add_append(graph, {}, device_word(), 1);
    OK(hipGraphRetainUserObject(graph, object.handle, 1, hipGraphUserObjectMove));
    OK(hipGraphClone(&clone, graph));
    OK(hipGraphDestroy(graph));
    add_node(hipGraphAddChildGraphNode, parent, {}, clone);
    OK(hipGraphDestroy(clone));
    hipGraphExec_t exec = instantiate(parent);
    OK(hipGraphDestroy(parent));
    hipStream_t stream = new_stream();
    Gate gate(stream);
    OK(hipGraphLaunch(exec, stream));
    OK(hipGraphExecDestroy(exec));
    gate.linger();
    EQUAL(object.ends.load(), 0);
    gate.open();
    OK(hipStreamSynchronize(stream));
    EQUAL(object.ends.load(), 1);
}

CASE(an_update_exchanges_the_objects_of_an_instance) {
    Object objects[2];
    skip_if_departs("Lost work");
    hipGraph_t graphs[] = {new_graph(), new_graph()};
    for (int i : {0, 1}) OK(hipGraphRetainUserObject(graphs[i], objects[i].handle, 1, hipGraphUserObjectMove));
    hipGraphExec_t exec = instantiate(graphs[0]);
    OK(hipGraphDestroy(graphs[0]));
    hipGraphNode_t culprit;
    hipGraphExecUpdateResult result;
    OK(hipGraphExecUpdate(exec, graphs[1], &culprit, &result));
    OK(hipGraphDestroy(graphs[1]));
    CHECK(objects[0].ends == 1 && objects[1].ends == 0);
    OK(hipGraphExecDestroy(exec));
    EQUAL(objects[1].ends.load(), 1);
}

CASE(bad_objects_are_refused) {
    Object object;
    hipUserObject_t handle;
    hipGraph_t graph = new_graph();
    INVALID(hipUserObjectCreate(nullptr, nullptr, append_nine, 1, 1));
    INVALID(hipUserObjectCreate(&handle, nullptr, nullptr, 1, 1));
    INVALID(hipUserObjectCreate(&handle, nullptr, append_nine, 1, 0));
    for (unsigned count : {0u, 1u << 31}) {
        INVALID(hipUserObjectCreate(&handle, nullptr, append_nine, count, 1));
        INVALID(hipUserObjectRetain(object.handle, count));
        INVALID(hipGraphReleaseUserObject(graph, object.handle, count));
    }
    INVALID(hipUserObjectRelease(nullptr, 1));
    INVALID(hipGraphRetainUserObject(nullptr, object.handle, 1, 0));
    INVALID(hipGraphRetainUserObject(graph, object.handle, 1, 2));
    skip_if_departs("Dead handles");
    OK(hipGraphDestroy(graph));
    INVALID(hipGraphRetainUserObject(graph, object.handle, 1, hipGraphUserObjectMove));
    EQUAL(object.ends.load(), 0);
}

CASE(ids_tell_graphs_and_nodes_apart) {
    skip_if_departs("Newer formats");
    hipGraph_t graph = new_graph(), other = new_graph();
    hipGraphNode_t first = add_empty(graph), second = add_empty(graph);
    const u32 id = id_by("hipGraphGetId", graph);
    const std::set<u32> ids{0, id, id_by("hipGraphGetId", other), id_by("hipGraphExecGetId", instantiate(graph))};
    EQUAL(ids.size(), size_t(4));
    EQUAL(id_by("hipGraphNodeGetLocalId", first), 0u);
    OK(hipGraphDestroyNode(first));
    EQUAL(id_by("hipGraphNodeGetLocalId", add_empty(graph)), 2u);
    EQUAL(id_by<u64>("hipGraphNodeGetToolsId", second), u64(id) << 32 | 1);
    u32 unused;
    INVALID(get_id("hipGraphNodeGetLocalId", first, &unused));
    INVALID(get_id("hipGraphExecGetId", graph, &unused));
    INVALID(get_id<u32>("hipGraphGetId", graph, nullptr));
}
