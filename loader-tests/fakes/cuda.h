// What the two files of the fake libcuda share.

#pragma once

#include "device.h"

// The device whose context is current.
int current(void);
// Runs all that is left on a stream, or with 0 on every stream.
void run_pending(uint64_t stream);
