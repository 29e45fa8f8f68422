// The fake libcuda's peer access, and the memory that GPUs share.
//
//   FAKE_UNLINKED   set, no GPU can reach another's memory

#include <stdlib.h>

#include "cuda.h"

enum { NATIVE_ATOMICS = 3, PEER_ACCESS_ALREADY_ENABLED = 704 };

static bool are_linked(int device, int peer) {
    device_target(device), device_target(peer);
    return device != peer && !getenv("FAKE_UNLINKED");
}

EXPORT int cuDeviceCanAccessPeer(int *can, int device, int peer) {
    CALL();
    *can = are_linked(device, peer);
    return SUCCESS;
}

EXPORT int cuDeviceGetP2PAttribute(int *value, int attribute, int device, int peer) {
    CALL();
    REQUIRE(attribute == NATIVE_ATOMICS && are_linked(device, peer), "only a link's atomics are known");
    *value = 0;
    return SUCCESS;
}

EXPORT int cuCtxEnablePeerAccess(uint64_t context, unsigned flags) {
    CALL();
    int peer = find(CONTEXT, context)->device;
    REQUIRE(flags == 0 && are_linked(current(), peer), "there are no flags, and a peer needs a link");
    if (has_peer_access[current()][peer]) return PEER_ACCESS_ALREADY_ENABLED;
    has_peer_access[current()][peer] = true;
    return SUCCESS;
}

EXPORT int cuCtxDisablePeerAccess(uint64_t context) {
    RELEASING_CALL();
    bool *has_access = &has_peer_access[current()][find(CONTEXT, context)->device];
    REQUIRE(*has_access, "it is not enabled");
    *has_access = false;
    return injected;
}

// Unlike the real driver's, it is out of the host's reach.
EXPORT int cuMemAllocManaged(uint64_t *address, size_t size, unsigned flags) {
    CALL();
    REQUIRE(flags == 1, "memory is attached to every stream");
    return allocate(current(), size, address);
}

// For the tests.

EXPORT bool *fake_peer_access(int device, int peer) { return &has_peer_access[device][peer]; }
