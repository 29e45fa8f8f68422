// Reserving addresses, creating memory, and mapping one to the other.
#include <sys/mman.h>

#include "sharing.h"

static unsigned long long access_at(void *address, int device = 0) {
    unsigned long long flags;
    hipMemLocation location{hipMemLocationTypeDevice, device};
    OK(hipMemGetAccess(&flags, &location, address));
    return flags;
}

static void fill_words(u32 *words, u32 value, u32 count) { fill<<<(count + 255) / 256, 256>>>(words, value, count); }

// As llama.cpp's pool does.
CASE_FOR_EACH_RELEASE(a_buffer_grows_in_place_and_is_unmapped_in_one_call) {
    need_real_device();
    EQUAL(attribute(hipDeviceAttributeVirtualMemoryManagementSupported), 1);
    const size_t words = granule_words(), reserved = (size_t(32) << 30) / granule();
    u32 *start = reserve(reserved);
    Words expected;
    for (u32 step = 0; step < 3; step++) {
        hipMemGenericAllocationHandle_t memory = physical();
        map_one(start + step * words, memory);
        OK(hipMemRelease(memory));
        fill_words(start + step * words, step + 1, words);
        expected.insert(expected.end(), words, step + 1);
    }
    append_digit<<<(3 * words + 255) / 256, 256>>>(start, 7, 3 * words);
    for (u32 &word : expected) word = word * 10 + 7;
    EQUAL(download(start, 3 * words), expected);
    OK(hipMemUnmap(start, 3 * granule()));
    OK(hipMemAddressFree(start, reserved * granule()));
}

CASE(copies_and_fills_run_on_into_the_next_mapping_and_no_further) {
    need_real_device();
    const size_t words = granule_words();
    u32 *start = reserve(4), *border = map_one(start + words);
    map_one(start), map_one(start + 3 * words);
    OK(hipMemsetD32(border - 8, 9, 16));
    OK(hipMemcpy(border - 2, counting(4).data(), 16, hipMemcpyDefault));
    OK(hipMemset2D(border - 4, 24, 0, 4, 2));
    EQUAL(download(border - 4, 8), Words{0, 9, 1, 2, 3, 4, 0, 9});

    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t instance;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    OK(hipMemsetAsync(start, 1, 2 * granule(), stream));
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    OK(hipGraphLaunch(instance, stream));
    EQUAL(download(start, 2 * words), Words(2 * words, 0x01010101));

    Words host(4 * words);
    INVALID(hipMemcpy(host.data(), start, 4 * granule(), hipMemcpyDefault));
    INVALID(hipMemcpy(host.data(), start + 2 * words, 4, hipMemcpyDefault));
    INVALID(hipMemset(border, 0, granule() + 1));
    OK(hipMemUnmap(border, granule()));
    REFUSED(hipGraphLaunch(instance, stream));
}

CASE_WITH(one_lane_can_straddle_two_mappings, "LAZYHIP_BACKEND=cpu") {
    u32 *start = reserve(2), *border = map_one(start + granule_words()), *sum = device_word();
    map_one(start);
    auto *straddling = reinterpret_cast<u32 *>(reinterpret_cast<char *>(border) - 2);
    fill_words(straddling, 0x04030201, 1);
    OK(hipDeviceSynchronize());
    OK(allow(border, 1, hipMemAccessFlagsProtRead));
    add<<<1, 1>>>(straddling, straddling, sum, 1);
    EQUAL(value_of(sum), 0x08060402u);
}

CASE(memory_keeps_its_contents_and_can_be_in_two_places) {
    need_real_device();
    hipMemGenericAllocationHandle_t memory = physical(), other = physical();
    u32 *first = map_one(reserve(1), memory), *second = map_one(reserve(1), memory);
    fill_words(first, 5, 1);
    EQUAL(value_of(second), 5u);
    OK(hipMemUnmap(first, granule()));
    OK(hipMemUnmap(second, granule()));
    fill_words(map_one(first, other), 6, 1);
    EQUAL(value_of(map_one(second, memory)), 5u);
    EQUAL(value_of(first), 6u);
}

CASE(a_mapping_is_device_memory_that_only_an_unmapping_ends) {
    need_real_device();
    u32 *start = reserve(2), *second = map_one(start + granule_words());
    hipPointerAttribute_t seen;
    OK(hipPointerGetAttributes(&seen, second + 1));
    EQUAL(seen.type, numbered(hipMemoryTypeDevice));
    EQUAL(seen.devicePointer, (void *)(second + 1));
    void *base;
    size_t size;
    OK(hipMemGetAddressRange(&base, &size, second + 1));
    CHECK(base == second && size == granule());
    REFUSED(hipMemGetAddressRange(&base, &size, start));
    fill_words(second, 3, 1);
    OK(hipDeviceSynchronize());

    hipIpcMemHandle_t handle;
    INVALID(hipIpcGetMemHandle(&handle, second));
    INVALID(hipFree(second));
    INVALID(hipFreeAsync(second, nullptr));
    INVALID(hipHostRegister(start, granule(), 0));
    OK(hipDeviceReset());
    EQUAL(value_of(second), 3u);
}

CASE(a_handle_counts_its_holders_and_tells_its_properties) {
    need_real_device();
    hipMemAllocationProp wanted = device_memory(hipMemHandleTypePosixFileDescriptor), told;
    hipMemGenericAllocationHandle_t memory = physical(1, wanted), retained;
    u32 *start = map_one(reserve(1), memory);
    OK(hipMemRelease(memory));
    INVALID(hipMemRelease(memory));
    for (int round = 0; round < 2; round++) OK(hipMemRetainAllocationHandle(&retained, start + 1));
    EQUAL(retained, memory);
    OK(hipMemUnmap(start, granule()));
    OK(hipMemRelease(memory));
    OK(hipMemGetAllocationPropertiesFromHandle(&told, memory));
    // Before HIP 5.3 the first word is mostly padding.
    const size_t first = is_before(5, 3) ? 4 : 0;
    CHECK(memcmp((char *)&told + first, (char *)&wanted + first, 20 - first) == 0);
    OK(hipMemRelease(memory));
    INVALID(hipMemGetAllocationPropertiesFromHandle(&told, memory));
    INVALID(hipMemMap(start, granule(), 0, memory, 0));
    INVALID(hipMemRetainAllocationHandle(&retained, start));
    INVALID(hipMemRetainAllocationHandle(&retained, device_word()));
}

CASE(access_begins_as_none_and_limits_copies) {
    need_real_device();
    u32 *start = reserve(1), *sum = device_word(), value = 4;
    OK(hipMemMap(start, granule(), 0, physical(), 0));
    EQUAL(access_at(start), 0ull);
    INVALID(hipMemcpy(&value, start, 4, hipMemcpyDefault));
    OK(allow(start, 1));
    EQUAL(access_at(start + 1), 3ull);
    OK(hipMemcpy(start, &value, 4, hipMemcpyDefault));
    OK(allow(start, 1, hipMemAccessFlagsProtRead));
    EQUAL(access_at(start), 1ull);
    INVALID(hipMemcpy(start, &value, 4, hipMemcpyDefault));
    INVALID(hipMemset(start, 0, 4));
    add<<<1, 1>>>(start, start, sum, 1);
    EQUAL(value_of(sum) + value_of(start), 12u);
}

CASE(an_unmapping_waits_for_the_work_before_it) {
    need_real_device();
    u32 *start = map_one(reserve(1)), *out = pinned_words();
    OK(hipMemset(start, 1, 4));
    OK(hipDeviceSynchronize());
    hipStream_t stream = new_stream(hipStreamNonBlocking);
    Gate gate(stream);
    OK(hipMemcpyAsync(out, start, 4, hipMemcpyDefault, stream));
    gate.blocks([&] { OK(hipMemUnmap(start, granule())); });
    EQUAL(*out, 0x01010101u);
}

CASE(a_reservation_is_aligned_and_takes_a_hint_or_leaves_it) {
    need_real_device();
    void *start, *other;
    const size_t alignment = 64 << 20;
    OK(hipMemAddressReserve(&start, granule(), alignment, nullptr, 0));
    EQUAL(uintptr_t(start) % alignment, 0u);
    for (void *hint : {start, (void *)1, (void *)~uintptr_t(0)}) {
        OK(hipMemAddressReserve(&other, granule(), 0, hint, 0));
        CHECK(other != start && uintptr_t(other) % granule() == 0);
    }
    OK(hipMemAddressFree(start, granule()));
    OK(hipMemAddressReserve(&other, granule(), 0, start, 0));
    CHECK(other == start || backend() != "cpu");
}

CASE_FOR_EACH_ABI(bad_reservations_and_memory_are_refused) {
    need_real_device();
    void *start;
    const size_t one = granule();
    const hipError_t misfit = by_abi(hipErrorOutOfMemory, hipErrorOutOfMemory, hipErrorInvalidValue);
    for (size_t size : {size_t(0), one - 1, SIZE_MAX}) RETURNS(misfit, hipMemAddressReserve(&start, size, 0, nullptr, 0));
    RETURNS(misfit, hipMemAddressReserve(&start, one, 3, nullptr, 0));
    RETURNS(hipErrorOutOfMemory, hipMemAddressReserve(&start, -one, 0, nullptr, 0));
    RETURNS(hipErrorOutOfMemory, hipMemAddressReserve(&start, one, size_t(1) << 63, nullptr, 0));
    INVALID(hipMemAddressReserve(nullptr, one, 0, nullptr, 0));
    INVALID(hipMemAddressReserve(&start, one, 0, nullptr, 1));

    hipMemGenericAllocationHandle_t memory;
    hipMemAllocationProp good = device_memory(), blank{}, elsewhere = device_memory(hipMemHandleTypeNone, 99),
                         windows = device_memory(hipMemHandleTypeWin32);
    size_t bytes;
    for (hipMemAllocationProp *bad : {&blank, &elsewhere, (hipMemAllocationProp *)nullptr}) {
        INVALID(hipMemCreate(&memory, one, bad, 0));
        INVALID(hipMemGetAllocationGranularity(&bytes, bad, hipMemAllocationGranularityMinimum));
    }
    for (size_t size : {size_t(0), one - 1, SIZE_MAX}) INVALID(hipMemCreate(&memory, size, &good, 0));
    RETURNS(hipErrorOutOfMemory, hipMemCreate(&memory, -one, &good, 0));
    RETURNS(hipErrorNotSupported, hipMemCreate(&memory, one, &windows, 0));
    INVALID(hipMemCreate(nullptr, one, &good, 0));
    INVALID(hipMemCreate(&memory, one, &good, 1));
    INVALID(hipMemRelease(nullptr));
    INVALID(hipMemRelease(reinterpret_cast<hipMemGenericAllocationHandle_t>(new_event())));
}

CASE(bad_mappings_are_refused_and_change_nothing) {
    need_real_device();
    const size_t one = granule(), words = granule_words();
    u32 *start = reserve(4), *free = start + 2 * words;
    hipMemGenericAllocationHandle_t small = physical(), large = physical(2);
    OK(hipMemMap(start, 2 * one, 0, large, 0));
    OK(allow(start, 2));
    for (u32 *place : {(u32 *)nullptr, start, start + words, free + 1, start + 4 * words, device_word()})
        INVALID(hipMemMap(place, one, 0, small, 0));
    for (size_t size : {size_t(0), one - 1, 2 * one, -one}) INVALID(hipMemMap(free, size, 0, small, 0));
    INVALID(hipMemMap(free + words, 2 * one, 0, large, 0));
    INVALID(hipMemMap(free, one, one, large, 0));
    INVALID(hipMemMap(free, one, 0, small, 1));
    INVALID(hipMemMap(free, one, 0, nullptr, 0));

    for (size_t granules : {size_t(0), size_t(1), size_t(3), -one / one}) {
        INVALID(hipMemUnmap(start, granules * one));
        INVALID(allow(start, granules, hipMemAccessFlagsProtNone));
    }
    for (u32 *place : {(u32 *)nullptr, start + words, free, device_word()}) INVALID(hipMemUnmap(place, one));
    INVALID(allow(start, 2, hipMemAccessFlags(2)));
    INVALID(allow(start, 2, hipMemAccessFlagsProtNone, 99));
    INVALID(hipMemSetAccess(start, 2 * one, nullptr, 0));
    INVALID(hipMemAddressFree(start, 4 * one));
    OK(hipMemset(start, 0, 2 * one));

    OK(hipMemUnmap(start, 2 * one));
    INVALID(hipMemAddressFree(start, one));
    INVALID(hipMemAddressFree(free, 2 * one));
    OK(hipMemAddressFree(start, 4 * one));
    INVALID(hipMemAddressFree(start, 4 * one));
}

CASE(memory_is_shared_by_a_descriptor_and_outlives_its_creator) {
    need_real_device();
    Partner creator([](Line line) {
        hipMemGenericAllocationHandle_t memory = physical(1, device_memory(hipMemHandleTypePosixFileDescriptor));
        u32 *word = map_one(reserve(1), memory);
        fill_words(word, 1, 1);
        OK(hipDeviceSynchronize());
        int descriptor;
        OK(hipMemExportToShareableHandle(&descriptor, memory, hipMemHandleTypePosixFileDescriptor, 0));
        line.send_descriptor(descriptor);
        line.receive();
        EQUAL(value_of(word), 123u);
    });
    int descriptor = creator.receive_descriptor();
    u32 *word, digit = 2;
    // HIP has taken it in both ways.
    for (void *given : {(void *)&descriptor, (void *)uintptr_t(descriptor)}) {
        hipMemGenericAllocationHandle_t memory;
        OK(hipMemImportFromShareableHandle(&memory, given, hipMemHandleTypePosixFileDescriptor));
        append(word = map_one(reserve(1), memory), digit++, nullptr);
        OK(hipDeviceSynchronize());
    }
    close(descriptor);
    creator.send();
    creator.wait_for_end();
    EQUAL(value_of(word), 123u);
}

CASE(bad_descriptors_are_refused) {
    need_real_device();
    const hipMemAllocationHandleType type = hipMemHandleTypePosixFileDescriptor;
    hipMemGenericAllocationHandle_t shareable = physical(1, device_memory(type)), memory;
    int descriptor;
    INVALID(hipMemExportToShareableHandle(&descriptor, physical(), type, 0));
    INVALID(hipMemExportToShareableHandle(&descriptor, nullptr, type, 0));
    INVALID(hipMemExportToShareableHandle(&descriptor, shareable, hipMemHandleTypeWin32, 0));
    INVALID(hipMemExportToShareableHandle(&descriptor, shareable, type, 1));
    INVALID(hipMemExportToShareableHandle(nullptr, shareable, type, 0));
    for (int bad : {-1, 999, open("/dev/null", O_RDWR), memfd_create("other", 0)})
        INVALID(hipMemImportFromShareableHandle(&memory, &bad, type));
    INVALID(hipMemImportFromShareableHandle(&memory, nullptr, type));
    OK(hipMemExportToShareableHandle(&descriptor, shareable, type, 0));
    OK(hipMemImportFromShareableHandle(&memory, &descriptor, type));
    if (backend() == "cpu") INVALID(hipMemMap(reserve(2), 2 * granule(), 0, memory, 0));
}

static void expect_fault(const char *words, void (*mistake)(u32 *mapped)) {
    Ending ending = ending_of([&] {
        u32 *start = map_one(reserve(2));
        fill_words(start, 1, 64);
        OK(hipDeviceSynchronize());
        mistake(start);
        RETURNS(hipErrorIllegalAddress, hipDeviceSynchronize());
    });
    CHECK_MSG(ending.status == 0 && (backend() != "cpu" || mentions(ending.err, words)), "%s%s", ending.out.c_str(),
              ending.err.c_str());
}

CASE(faults_follow_a_write_to_read_only_memory) {
    need_real_device();
    expect_fault("can only read", [](u32 *start) {
        OK(allow(start, 1, hipMemAccessFlagsProtRead));
        append_digit<<<1, 64>>>(start, 1, 64);
    });
}

CASE(faults_follow_an_unmapping) {
    need_real_device();
    expect_fault("nothing is mapped", [](u32 *start) {
        OK(hipMemUnmap(start, granule()));
        fill_words(start, 1, 1);
    });
}

CASE_WITH(faults_follow_every_other_access_that_is_not_allowed, "LAZYHIP_BACKEND=cpu") {
    expect_fault("nothing is mapped", [](u32 *start) { fill_words(start, 1, granule_words() + 1); });
    expect_fault("has no access", [](u32 *start) {
        OK(allow(start, 1, hipMemAccessFlagsProtNone));
        add<<<1, 1>>>(start, start, device_word(), 1);
    });
    expect_fault("can only read", [](u32 *start) {
        OK(allow(start, 1, hipMemAccessFlagsProtRead));
        sum_blocks<<<1, TILE>>>(start, start, 64);
    });
}

CASE_WITH(faults_follow_access_by_a_device_that_only_has_peer_access, "LAZYHIP_BACKEND=cpu") {
    Ending ending = ending_of([] {
        setenv("LAZYHIP_DEVICES", "2", 1);
        u32 *word = map_one(reserve(1));
        OK(hipSetDevice(1));
        OK(hipDeviceEnablePeerAccess(0, 0));
        fill_words(word, 1, 1);
        RETURNS(hipErrorIllegalAddress, hipDeviceSynchronize());
        OK(allow(word, 1, hipMemAccessFlagsProtReadWrite, 1));
        EQUAL(access_at(word, 1), 3ull);
        fill_words(word, 2, 1);
        EQUAL(value_of(word), 2u);
    });
    CHECK_MSG(ending.status == 0 && mentions(ending.err, "device 1 has no access"), "%s", ending.out.c_str());
}

CASE_WITH(memory_on_the_host_can_be_mapped_for_it, "LAZYHIP_BACKEND=cpu") {
    hipMemAllocationProp wanted = device_memory();
    wanted.location.type = hipMemLocationTypeHost;
    hipMemGenericAllocationHandle_t memory;
    if (abi_major() < 7) return INVALID(hipMemCreate(&memory, granule(), &wanted, 0));
    u32 *word = map_one(reserve(1), physical(1, wanted));
    hipMemAccessDesc access{wanted.location, hipMemAccessFlagsProtReadWrite};
    OK(hipMemSetAccess(word, granule(), &access, 1));
    *word = 1;
    append(word, 2, nullptr);
    OK(hipDeviceSynchronize());
    EQUAL(*word, 12u);
}

CASE_WITH(physical_memory_shares_one_descriptor_and_one_budget, "LAZYHIP_BACKEND=cpu") {
    size_t free, total, left;
    OK(hipMemGetInfo(&free, &total));
    const size_t descriptors = open_descriptors(), most = free / granule() * 3 / 4;
    std::vector<hipMemGenericAllocationHandle_t> all{physical(most)};
    OK(hipMemGetInfo(&left, &total));
    CHECK(left < free / 2);
    while (all.size() < 2000) all.push_back(physical());
    EQUAL(open_descriptors(), descriptors + 1);
    for (hipMemGenericAllocationHandle_t memory : all) OK(hipMemRelease(memory));
    EQUAL(open_descriptors(), descriptors);
    OK(hipMemRelease(physical(most)));
}

CASE_WITH(the_leak_check_counts_reservations_and_holders, "LAZYHIP_LEAKS=1") {
    need_real_device();
    for (int releases : {1, 2}) {
        Ending ending = ending_of([&] {
            hipMemGenericAllocationHandle_t memory = physical();
            u32 *start = map_one(reserve(1), memory);
            OK(hipMemRetainAllocationHandle(&memory, start));
            OK(hipMemUnmap(start, granule()));
            for (int done = 0; done < releases; done++) OK(hipMemRelease(memory));
            if (releases == 2) OK(hipMemAddressFree(start, granule()));
        });
        for (const char *leak : {"1 address reservation from hipMemAddressReserve", "1 memory handle of "})
            CHECK_MSG(mentions(ending.err, leak) == (releases == 1), "%s", ending.err.c_str());
    }
}
