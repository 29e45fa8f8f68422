// Kernels that fault or hang, for the messages that need no check. Each waits for its own error.

static void expect(hipError_t error) { RETURNS(error, hipDeviceSynchronize()); }

SCENARIO(null_pointer) {
    produce<<<1, COUNT>>>(nullptr);
    expect(hipErrorIllegalAddress);
}

// Unoptimised code makes a real call of `atomicAdd`.
__global__ void count(int *total) {
    atomicAdd(total, 1);  // calls
}

SCENARIO(null_pointer_in_a_call) {
    count<<<1, COUNT>>>(nullptr);
    expect(hipErrorIllegalAddress);
}

SCENARIO(host_pointer) {
    int host[COUNT];
    device();
    produce<<<1, COUNT>>>(host);
    expect(hipErrorIllegalAddress);
}

__global__ void index_local_array(int *out, int index) {
    volatile int local[8] = {};
    *out = local[index];  // indexes
}

SCENARIO(past_a_local_array) {
    index_local_array<<<1, 1>>>(device(), 100'000);
    expect(hipErrorLaunchFailure);
}

__device__ __noinline__ int descend(int depth, int index) {
    volatile int local[8] = {};
    return depth ? descend(depth - 1, index) * local[1] + local[2] : local[index];
}

__global__ void recurse(int *out, int depth, int index) { *out = descend(depth, index); }

SCENARIO(past_a_local_array_in_a_recursion) {
    recurse<<<1, 1>>>(device(), 3, 100'000);
    expect(hipErrorLaunchFailure);
}

SCENARIO(endless_recursion) {
    recurse<<<1, 1>>>(device(), 1'000'000, 0);
    expect(hipErrorLaunchFailure);
}

__global__ void hang(volatile int *never) {
    if (threadIdx.x == 70)
        while (!*never) continue;  // hangs
    __syncthreads();  // waits for the one that hangs
    never[1 + threadIdx.x] = 1;
}

SCENARIO(hung_kernel) {
    int *cells = zeroed();
    hang<<<1, 192>>>(cells);
    expect(hipErrorLaunchTimeOut);
    produce<<<1, COUNT>>>(cells);
}
