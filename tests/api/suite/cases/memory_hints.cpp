// What a program can say about memory that it has, and the newer ways of naming a pool.
#include "fixtures.h"

// The suite's headers are older than these.
extern "C" {
hipError_t hipMemPrefetchBatchAsync(void **, size_t *, size_t, hipMemLocation *, size_t *, size_t, unsigned long long,
                                    hipStream_t);
decltype(hipMemPrefetchBatchAsync) hipMemDiscardAndPrefetchBatchAsync, hipDrvMemDiscardAndPrefetchBatchAsync;
hipError_t hipMemDiscardBatchAsync(void **, size_t *, size_t, unsigned long long, hipStream_t);
decltype(hipMemDiscardBatchAsync) hipDrvMemDiscardBatchAsync;
hipError_t hipMemGetMemPool(hipMemPool_t *, hipMemLocation *, hipMemAllocationType);
decltype(hipMemGetMemPool) hipMemGetDefaultMemPool;
hipError_t hipMemSetMemPool(hipMemLocation *, hipMemAllocationType, hipMemPool_t);
}

CASE(a_batch_is_prefetched_by_groups_or_not_at_all) {
    NEEDS(hipDrvMemDiscardAndPrefetchBatchAsync);
    hipStream_t stream = new_stream();
    for (auto prefetch : {hipMemPrefetchBatchAsync, hipMemDiscardAndPrefetchBatchAsync, hipDrvMemDiscardAndPrefetchBatchAsync}) {
        void *starts[3];
        size_t sizes[] = {4096, 4096, 4096}, firsts[] = {0, 2}, unordered[] = {0, 0}, beyond[] = {0, 3};
        for (void *&start : starts) OK(hipMallocManaged(&start, 4096));
        auto places = [&] {
            std::vector<int> all(3);
            for (int i = 0; i < 3; i++)
                OK(hipMemRangeGetAttribute(&all[i], 4, hipMemRangeAttributeLastPrefetchLocation, starts[i], 4096));
            return all;
        };
        hipMemLocation locations[] = {{hipMemLocationTypeDevice, 0}, {hipMemLocationTypeDevice, 99}};
        RETURNS(hipErrorInvalidDevice, prefetch(starts, sizes, 3, locations, firsts, 2, 0, stream));
        locations[1] = {hipMemLocationTypeHost, 0};
        for (size_t *bad : {unordered, beyond, (size_t *)nullptr}) INVALID(prefetch(starts, sizes, 3, locations, bad, 2, 0, stream));
        INVALID(prefetch(starts, sizes, 3, locations, firsts + 1, 1, 0, stream));
        INVALID(prefetch(starts, sizes, 3, locations, firsts, 0, 0, stream));
        EQUAL(places(), std::vector<int>(3, hipInvalidDeviceId));
        OK(prefetch(starts, sizes, 3, locations, firsts, 2, 0, stream));
        EQUAL(places(), std::vector<int>{0, 0, hipCpuDeviceId});
    }
}

CASE(a_discard_takes_managed_memory_and_spares_the_rest_of_it) {
    NEEDS(hipDrvMemDiscardBatchAsync);
    hipStream_t stream = new_stream();
    u32 *words;
    OK(hipMallocManaged(&words, 8));
    words[0] = 7;
    void *second = words + 1, *device = device_word();
    size_t size = 4, none = 0, too_long = 5;
    for (auto discard : {hipMemDiscardBatchAsync, hipDrvMemDiscardBatchAsync}) {
        OK(discard(&second, &size, 1, 0, stream));
        for (size_t *bad : {&none, &too_long, (size_t *)nullptr}) INVALID(discard(&second, bad, 1, 0, stream));
        INVALID(discard(&device, &size, 1, 0, stream));
        INVALID(discard(&second, &size, 0, 0, stream));
        INVALID(discard(&second, &size, 1, 1, stream));
        INVALID(discard(&second, &size, 1, 0, nullptr));
    }
    OK(hipStreamSynchronize(stream));
    EQUAL(words[0], 7u);
}

CASE(a_location_names_its_devices_pool) {
    NEEDS(hipMemGetDefaultMemPool);
    const hipMemAllocationType pinned = hipMemAllocationTypePinned;
    hipMemPoolProps wanted{pinned, hipMemHandleTypeNone, {hipMemLocationTypeDevice, 0}};
    hipMemLocation nowhere{hipMemLocationTypeDevice, 99};
    hipMemPool_t created, usual, told;
    OK(hipMemPoolCreate(&created, &wanted));
    OK(hipMemSetMemPool(&wanted.location, pinned, created));
    OK(hipDeviceGetMemPool(&told, 0));
    EQUAL(told, created);
    OK(hipMemGetMemPool(&told, &wanted.location, pinned));
    EQUAL(told, created);
    OK(hipDeviceGetDefaultMemPool(&usual, 0));
    OK(hipMemGetDefaultMemPool(&told, &wanted.location, pinned));
    EQUAL(told, usual);
    INVALID(hipMemGetMemPool(&told, &nowhere, pinned));
    INVALID(hipMemGetMemPool(&told, &wanted.location, hipMemAllocationTypeInvalid));
    INVALID(hipMemSetMemPool(&wanted.location, pinned, nullptr));
}
