// What HIP says about a pointer, and what can be set on one.
#include "fixtures.h"

static hipError_t set_sync(void *memory, unsigned value) {
    return hipPointerSetAttribute(&value, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory);
}

static bool syncs(void *memory) {
    bool value;
    OK(hipPointerGetAttribute(&value, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory));
    return value;
}

CASE_WITH(a_copy_or_fill_within_the_device_waits_if_its_memory_asks_for_it, "LAZYHIP_ABI=6", "LAZYHIP_ABI=7") {
    u32 *to = device_word(), *from = upload(counting(2));
    CHECK(!syncs(to));
    OK(set_sync(to, 1));
    OK(set_sync(from + 1, 1));
    CHECK(syncs(to) && syncs(from));
    skip_if_departs("Unfinished calls", is_before(7, 0));
    Gate gate(nullptr);
    OK(hipMemcpyAsync(to, from + 1, 4, hipMemcpyDeviceToDevice));
    gate.blocks([&] { OK(hipMemcpy(to, from, 4, hipMemcpyDeviceToDevice)); });
    EQUAL(value_of(to), 1u);
    if (!departs("Unfinished calls")) Gate(nullptr).blocks([&] { OK(hipMemset(to, 0, 4)); });
    OK(set_sync(to, 0));
    CHECK(!syncs(to));
}

CASE(only_one_attribute_of_an_allocation_can_be_set) {
    NEEDS(hipPointerSetAttribute);
    u32 *word = device_word(), one = 1;
    INVALID(set_sync(word, 2));
    INVALID(set_sync(nullptr, 1));
    INVALID(hipPointerSetAttribute(nullptr, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, word));
    INVALID(hipPointerSetAttribute(&one, HIP_POINTER_ATTRIBUTE_IS_MANAGED, word));
    RETURNS(hipErrorInvalidDevicePointer, set_sync(&one, 1));
    OK(hipFree(word));
    RETURNS(hipErrorInvalidDevicePointer, set_sync(word, 1));
}

CASE_FOR_EACH_ABI(a_pointer_has_a_context_from_hip_7_on) {
    void *found;
    RETURNS(is_before(7, 0) ? hipErrorNotSupported : hipSuccess,
            hipPointerGetAttribute(&found, HIP_POINTER_ATTRIBUTE_CONTEXT, device_word()));
    RETURNS(hipErrorNotSupported,
            hipPointerGetAttribute(&found, HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, device_word()));
}

CASE(a_range_that_is_registered_twice_is_unregistered_once) {
    Words host(5000);
    OK(hipHostRegister(host.data(), 8192, 0));
    OK(hipHostRegister(host.data(), 8192, hipHostRegisterMapped));
    if (!departs("Overlapping registrations")) {
        RETURNS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(host.data(), 8196, 0));
        RETURNS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(&host[1], 4, 0));
    }
    if (departs("The device", is_before(5, 3))) return;
    OK(hipHostUnregister(host.data()));
    RETURNS(hipErrorHostMemoryNotRegistered, hipHostUnregister(host.data()));
}
