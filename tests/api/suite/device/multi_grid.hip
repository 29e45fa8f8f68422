// A kernel that reads its grid's place in a launch on several devices, and meets the other grids, as the device
// library's multi-grid group does. It is for version 4 code objects.
#include "device.h"

struct GridInfo {
    volatile u32 *barrier;
    u32 index, grids;
    u64 earlier_threads, all_threads;
};

// Each grid has one block. It stores its index plus one in `parts`, and once all have, their sum in `out[3]`.
KERNEL void sum_across_devices(volatile u32 *parts, u32 *out) {
    constexpr int GRID_INFO = 6;
    const GridInfo &info = *((GridInfo *const *)__builtin_amdgcn_implicitarg_ptr())[GRID_INFO];
    if (THREAD(x) != 0) return;
    out[0] = info.grids, out[1] = info.earlier_threads, out[2] = info.all_threads, out[3] = 0;
    parts[info.index] = info.index + 1;
    // The word counts arrivals in its low byte, and openings above that.
    u32 before = __atomic_fetch_add(info.barrier, 1, __ATOMIC_SEQ_CST);
    if ((before & 0xff) == info.grids - 1) __atomic_fetch_add(info.barrier, 0x100 - info.grids, __ATOMIC_SEQ_CST);
    while (info.grids > 1 && *info.barrier >> 8 == before >> 8) FENCE();
    FENCE();
    for (u32 grid = 0; grid < info.grids; grid++) out[3] += parts[grid];
}
