// What needs a whole program: launches, threads that work together, device services and bad kernels.
// The parts share one translation unit because HIP's headers take seconds to compile.
#include "barriers.h"
#include "contention.h"
#include "faults.h"
#include "halves.h"
#include "launch.h"
#include "patterns.h"
#include "services.h"
#include "spinning.h"
#include "waves.h"
