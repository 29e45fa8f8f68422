// Where hipDeviceProp_t keeps what a caller needs, up to HIP 5 and from HIP 6. A test checks these against the headers.

#pragma once

#include <stddef.h>

struct layout {
    size_t size, total_memory, warp_size, threads_per_block, multiprocessors, target, cooperative_launch;
};

static const struct layout LAYOUT_5 = {792, 256, 276, 280, 336, 396, 656};
static const struct layout LAYOUT_6 = {1472, 288, 308, 320, 388, 1160, 688};
