// A race between two fills, made by a library of its own.
#include "hip.h"

int race(void) {
    void *bytes, *streams[2];
    if (hipMalloc(&bytes, 64)) return 1;
    for (int index = 0; index < 2; index++) {
        if (hipStreamCreate(&streams[index]) || hipMemsetAsync(bytes, index, 64, streams[index])) return 1;
    }
    return hipDeviceSynchronize();
}
