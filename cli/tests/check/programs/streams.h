// Races between streams.

PLANTED("stream-race", consumer_that_runs_second) {
    int *middle = zeroed(), *out = device();
    hipStream_t first = stream(), second = stream();
    produce<<<1, COUNT, 0, first>>>(middle);  // other-launch
    let_it_finish();
    if (fixed) order(first, second);
    consume<<<1, COUNT, 0, second>>>(middle, out);  // launch
}

PLANTED("stream-race", consumer_that_runs_first) {
    int *middle = zeroed(), *out = device();
    hipStream_t first = stream(), second = stream();
    delay(first);
    produce<<<1, COUNT, 0, first>>>(middle);  // other-launch
    if (fixed) OK(hipStreamSynchronize(first));
    consume<<<1, COUNT, 0, second>>>(middle, out);  // launch
}

PLANTED("stream-race", event_recorded_too_early) {
    int *cells = zeroed(), *host = pinned();
    hipStream_t first = stream(), second = stream();
    hipEvent_t early = recorded(first);
    OK(hipMemsetAsync(cells, 1, BYTES, first));  // other
    OK(hipEventSynchronize(fixed ? recorded(first) : early));
    OK(hipMemcpyAsync(host, cells, BYTES, hipMemcpyDeviceToHost, second));  // event
}

PLANTED("stream-race", null_stream_does_not_wait_for_a_non_blocking_one) {
    int *cells = zeroed(), host[COUNT];
    produce<<<1, COUNT, 0, stream(fixed ? hipStreamDefault : hipStreamNonBlocking)>>>(cells);  // other-launch
    OK(hipMemcpy(host, cells, BYTES, hipMemcpyDeviceToHost));  // event
}

PLANTED("stream-race", blocking_streams_meet_only_in_the_null_stream) {
    int *cells = zeroed(), *spare = zeroed();
    hipStream_t first = stream(hipStreamDefault), second = stream(hipStreamDefault);
    OK(hipMemsetAsync(cells, 1, BYTES, first));  // other
    if (fixed) OK(hipMemsetAsync(spare, 0, BYTES, nullptr));
    OK(hipMemsetAsync(cells, 2, BYTES, second));  // event
}

PLANTED("stream-race", halves_that_share_a_byte) {
    char *bytes = (char *)device();
    OK(hipMemsetAsync(bytes, 1, BYTES / 2 + !fixed, stream()));  // other
    OK(hipMemsetAsync(bytes + BYTES / 2, 2, BYTES / 2, stream()));  // event
}

PLANTED("stream-race", columns_that_overlap) {
    char *rows = (char *)device();
    OK(hipMemset2DAsync(rows, 64, 1, 32, 16, stream()));  // other
    OK(hipMemcpy2DAsync(rows + (fixed ? 32 : 31), 64, pinned(), 32, 32, 16, hipMemcpyHostToDevice, stream()));  // event
}

PLANTED("stream-race", staging_buffer_used_again) {
    int *in = device(), *out = zeroed(), *staging = pinned();
    hipStream_t up = stream(), down = stream();
    OK(hipMemcpyAsync(in, staging, BYTES, hipMemcpyHostToDevice, up));  // other
    while (fixed && hipStreamQuery(up) == hipErrorNotReady) usleep(100);
    OK(hipMemcpyAsync(staging, out, BYTES, hipMemcpyDeviceToHost, down));  // event
}

PLANTED("stream-race", counter_cleared_on_one_stream_only) {
    int *total = zeroed();
    hipStream_t first = stream(), second = stream();
    OK(hipMemsetAsync(total, 0, sizeof(int), first));  // other
    if (fixed) order(first, second);
    tally<<<1, COUNT, 0, first>>>(total);
    let_it_finish();
    tally<<<1, COUNT, 0, second>>>(total);  // launch
}

__device__ int table[COUNT];

__global__ void look_up(int *out) {
    out[threadIdx.x] = table[threadIdx.x];  // access
}

PLANTED("stream-race", variable_set_on_another_stream) {
    int *out = device();
    hipStream_t first = stream(), second = fixed ? first : stream();
    OK(hipMemcpyToSymbolAsync(HIP_SYMBOL(table), pinned(), BYTES, 0, hipMemcpyHostToDevice, first));  // other
    look_up<<<1, COUNT, 0, second>>>(out);  // launch
}

PLANTED("stream-race", graph_that_lacks_an_edge) {
    int *middle = zeroed(), *out = device();
    hipStream_t first = stream(), second = stream();
    OK(hipStreamBeginCapture(first, hipStreamCaptureModeGlobal));
    if (!fixed) order(first, second);
    produce<<<1, COUNT, 0, first>>>(middle);  // other-launch
    if (fixed) order(first, second);
    consume<<<1, COUNT, 0, second>>>(middle, out);  // launch
    order(second, first);
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamEndCapture(first, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    OK(hipGraphLaunch(executable, first));
    let_it_finish();
    OK(hipGraphLaunch(executable, second));
}

PLANTED("stream-race", any_order_launch_that_depends_on_the_last) {
    int *middle = zeroed(), *out = device();
    produce<<<1, COUNT>>>(middle);  // other-launch
    const unsigned flags = fixed ? 0 : hipExtAnyOrderLaunch;
    hipExtLaunchKernelGGL(consume, 1, COUNT, 0, nullptr, nullptr, nullptr, flags, middle, out);  // launch
}

PLANTED("stream-race", freed_in_order_on_another_stream) {
    int *cells, *seen = pinned();
    hipStream_t owner = stream(), user = stream();
    OK(hipMallocAsync(&cells, BYTES, owner));
    order(owner, user);
    produce<<<1, COUNT, 0, user>>>(cells);  // other-launch
    if (fixed) order(user, owner);
    // Were the free to run first, it would be a use after free.
    produce<<<1, COUNT, 0, user>>>(seen);
    while (!__atomic_load_n(&seen[1], __ATOMIC_RELAXED)) usleep(100);
    OK(hipFreeAsync(cells, owner));  // event
}

PLANTED("stream-race", used_before_its_stream_has_allocated_it) {
    int *cells;
    hipStream_t owner = stream(), user = stream();
    OK(hipMallocAsync(&cells, BYTES, owner));  // other
    if (fixed) order(owner, user);
    OK(hipMemsetAsync(cells, 0, BYTES, user));  // event
}

// The rest are correct.

SCENARIO(order_passes_through_a_third_stream) {
    int *middle = device(), *out = device();
    hipStream_t first = stream(), between = stream(), last = stream();
    produce<<<1, COUNT, 0, first>>>(middle);
    order(first, between);
    order(between, last);
    consume<<<1, COUNT, 0, last>>>(middle, out);
    consume<<<1, COUNT, 0, between>>>(middle, device());
}

SCENARIO(host_function_tells_the_host) {
    static int has_run;
    int *middle = device(), *out = device();
    hipStream_t first = stream();
    produce<<<1, COUNT, 0, first>>>(middle);
    OK(hipLaunchHostFunc(first, [](void *) { __atomic_store_n(&has_run, 1, __ATOMIC_RELEASE); }, nullptr));
    while (!__atomic_load_n(&has_run, __ATOMIC_ACQUIRE)) usleep(100);
    consume<<<1, COUNT, 0, stream()>>>(middle, out);
}

__global__ void raise_flag(int *flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM); }

__global__ void await_flag(int *flag) {
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) continue;
}

SCENARIO(kernel_waits_for_a_flag) {
    int *middle = device(), *out = device(), *flag = zeroed();
    hipStream_t first = stream(), second = stream();
    await_flag<<<1, 1, 0, second>>>(flag);
    consume<<<1, COUNT, 0, second>>>(middle, out);
    produce<<<1, COUNT, 0, first>>>(middle);
    raise_flag<<<1, 1, 0, first>>>(flag);
}

// It goes on running until the work that follows its flag is done.
__global__ void raise_flag_and_stay(int *flags) {
    __hip_atomic_store(&flags[0], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
    while (!__hip_atomic_load(&flags[1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) continue;
}

SCENARIO(host_polls_a_flag) {
    int *middle = device(), *out = device(), *flag = pinned();
    hipStream_t first = stream(), second = stream();
    produce<<<1, COUNT, 0, first>>>(middle);
    raise_flag_and_stay<<<1, 1, 0, first>>>(flag);
    while (!__atomic_load_n(&flag[0], __ATOMIC_ACQUIRE)) usleep(100);
    consume<<<1, COUNT, 0, second>>>(middle, out);
    OK(hipStreamSynchronize(second));
    __atomic_store_n(&flag[1], 1, __ATOMIC_RELEASE);
}

// There are more than the device keeps in quarantine, so addresses pass from one stream to the other.
SCENARIO(streams_allocate_and_free_side_by_side) {
    for (hipStream_t own : {stream(), stream()}) {
        for (int round = 0; round < 1100; round++) {
            int *cells;
            OK(hipMallocAsync(&cells, BYTES, own));
            OK(hipFreeAsync(cells, own));
        }
        let_it_finish();
    }
}

PLANTED("stream-race", value_written_too_early) {
    int *middle = zeroed(), *out = device(), *flag = zeroed();
    hipStream_t first = stream(), second = stream();
    if (!fixed) OK(hipStreamWriteValue32(first, flag, 1, 0));
    produce<<<1, COUNT, 0, first>>>(middle);  // other-launch
    if (fixed) OK(hipStreamWriteValue32(first, flag, 1, 0));
    let_it_finish();
    OK(hipStreamWaitValue32(second, flag, 1, hipStreamWaitValueEq, ~0u));
    consume<<<1, COUNT, 0, second>>>(middle, out);  // launch
}

SCENARIO(host_passes_on_a_wait_by_a_value) {
    int *middle = zeroed(), *out = device(), *flag = pinned();
    hipStream_t first = stream(), second = stream();
    OK(hipStreamWaitValue32(second, flag, 1, hipStreamWaitValueEq, ~0u));
    consume<<<1, COUNT, 0, second>>>(middle, out);
    produce<<<1, COUNT, 0, first>>>(middle);
    OK(hipStreamSynchronize(first));
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
}

SCENARIO(host_polls_a_value) {
    int *middle = zeroed(), *out = device(), *flag = pinned();
    hipStream_t first = stream(), second = stream();
    produce<<<1, COUNT, 0, first>>>(middle);
    OK(hipStreamWriteValue32(first, flag, 1, 0));
    while (!__atomic_load_n(flag, __ATOMIC_SEQ_CST)) usleep(100);
    consume<<<1, COUNT, 0, second>>>(middle, out);
}
