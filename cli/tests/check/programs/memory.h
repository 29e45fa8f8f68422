// Mistakes in the lives of allocations, and in who uses them.

PLANTED("use-after-free", kernel_after_free) {
    int *cells;
    OK(hipMalloc(&cells, BYTES));  // allocation
    if (!fixed) OK(hipFree(cells));  // free
    device();
    produce<<<1, COUNT>>>(cells);  // launch
}

PLANTED("use-after-free", kernel_after_free_in_order) {
    int *cells, *next;
    hipStream_t own = stream();
    OK(hipMallocAsync(&cells, BYTES, own));  // allocation
    delay(own);
    produce<<<1, COUNT, 0, own>>>(cells);
    OK(hipFreeAsync(cells, own));  // free
    OK(hipMallocAsync(&next, BYTES, own));
    produce<<<1, COUNT, 0, own>>>(fixed ? next : cells);  // launch
}

PLANTED("use-after-free", kernel_after_unregistering) {
    static int cells[COUNT];
    OK(hipHostRegister(cells, BYTES, 0));  // allocation
    if (!fixed) OK(hipHostUnregister(cells));  // free
    produce<<<1, COUNT>>>(cells);  // launch
}

PLANTED("use-after-free", copy_after_free) {
    int *cells, host[COUNT] = {};
    OK(hipMalloc(&cells, BYTES));  // allocation
    if (!fixed) OK(hipFree(cells));  // free
    (void)hipMemcpy(cells, host, BYTES, hipMemcpyHostToDevice);  // event
}

PLANTED("out-of-bounds", fill_of_a_byte_too_many) {
    int *cells;
    OK(hipMalloc(&cells, BYTES));  // allocation
    (void)hipMemset(cells, 0, BYTES + !fixed);  // event
}

PLANTED("out-of-bounds", managed_memory_a_byte_short) {
    int *cells;
    OK(hipMallocManaged(&cells, BYTES - !fixed));  // allocation
    produce<<<1, COUNT>>>(cells);  // launch
}

PLANTED("uninitialized-read", forgotten_fill) {
    int *total;
    OK(hipMalloc(&total, sizeof(int)));  // allocation
    if (fixed) OK(hipMemset(total, 0, sizeof(int)));
    tally<<<1, COUNT>>>(total);  // launch
}

PLANTED("uninitialized-read", forgotten_fill_behind_two_copies) {
    int *source = device(), *between = zeroed(), *in = zeroed();
    OK(hipMemset(source, 0, fixed ? BYTES : COUNT));
    OK(hipMemcpy(between, source, BYTES, hipMemcpyDeviceToDevice));
    OK(hipMemcpy2D(in, 64, between, 64, 60, BYTES / 64, hipMemcpyDeviceToDevice));
    consume<<<1, COUNT>>>(in, device());  // launch
}

PLANTED("uninitialized-read", block_that_a_pool_lends_again) {
    int *cells;
    OK(hipMallocAsync(&cells, BYTES, nullptr));
    produce<<<1, COUNT>>>(cells);
    OK(hipFreeAsync(cells, nullptr));
    OK(hipMallocAsync(&cells, BYTES, nullptr));  // allocation
    if (fixed) OK(hipMemsetD32Async(cells, 7, COUNT, nullptr));
    consume<<<1, COUNT>>>(cells, device());  // launch
}

PLANTED("host-access", host_sets_the_input) {
    int *in;
    OK(fixed ? hipMallocManaged(&in, BYTES) : hipMalloc(&in, BYTES));  // allocation
    memset(in, 1, BYTES);
    consume<<<1, COUNT>>>(in, device());  // before
}

PLANTED("host-access", host_reads_the_result) {
    int *out, *unharmed = zeroed();
    OK(hipExtMallocWithFlags((void **)&out, BYTES, fixed ? hipDeviceMallocFinegrained : 0));  // allocation
    produce<<<1, COUNT>>>(out);
    OK(hipDeviceSynchronize());  // after
    CHECK(out[7] == 7);
    OK(hipFree(unharmed));
    OK(hipFree(out));  // before
}

// It is correct: the host has written all of these, unseen.
__managed__ int managed_cells[COUNT];

SCENARIO(host_sets_memory_that_it_shares) {
    static int registered[COUNT];
    int *managed, *out = device();
    OK(hipMallocManaged(&managed, BYTES));
    OK(hipHostRegister(registered, BYTES, 0));
    for (int *in : {managed, pinned(), &registered[0], &managed_cells[0]}) {
        memset(in, 1, BYTES);
        consume<<<1, COUNT>>>(in, out);
    }
}

static hipGraphExec_t captured(hipStream_t on) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamEndCapture(on, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    return executable;
}

PLANTED("use-after-free", kernel_after_a_graphs_free_node) {
    int *cells;
    hipStream_t own = stream();
    OK(hipStreamBeginCapture(own, hipStreamCaptureModeGlobal));
    OK(hipMallocAsync(&cells, BYTES, own));
    if (!fixed) OK(hipFreeAsync(cells, own));
    produce<<<1, COUNT, 0, own>>>(cells);  // launch
    if (fixed) OK(hipFreeAsync(cells, own));
    OK(hipGraphLaunch(captured(own), own));  // free
}

PLANTED("stream-race", graph_allocation_used_by_a_stream_that_did_not_wait) {
    int *cells;
    hipStream_t own = stream(), other = stream();
    OK(hipStreamBeginCapture(own, hipStreamCaptureModeGlobal));
    OK(hipMallocAsync(&cells, BYTES, own));
    OK(hipGraphLaunch(captured(own), own));  // other
    if (fixed) order(own, other);
    produce<<<1, COUNT, 0, other>>>(cells);  // launch
}
