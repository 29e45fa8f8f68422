// A libamdhip64 that does next to nothing, so that none of a call's overhead can hide behind its work.

static int calls;

int hipInit(unsigned flags) { return flags != 0; }

int hipGetDeviceCount(int *count) {
    *count = 1;
    return 0;
}

// Gives the number of calls so far, which shows that each one arrived.
int hipGetDevice(int *device) {
    *device = ++calls;
    return 0;
}
