// The attributes of streams, and their masks of compute units.
#include "fixtures.h"

static Words mask_of(hipStream_t stream) {
    Words mask((attribute(hipDeviceAttributeMultiprocessorCount) + 31) / 32);
    OK(hipExtStreamGetCUMask(stream, mask.size(), mask.data()));
    return mask;
}

static hipStream_t masked(Words mask) {
    hipStream_t stream;
    OK(hipExtStreamCreateWithCUMask(&stream, mask.size(), mask.data()));
    return stream;
}

CASE_WITH(a_mask_is_read_back_within_the_units_of_the_device, "LAZYHIP_THREADS=2") {
    const Words all = mask_of(nullptr);
    int units = 0;
    for (u32 word : all) units += __builtin_popcount(word);
    EQUAL(units, attribute(hipDeviceAttributeMultiprocessorCount));
    CHECK(mask_of(new_stream()) == all);
    skip_if_departs("The device");
    CHECK(mask_of(masked(Words(64, ~0u))) == all);
    CHECK(mask_of(masked({0})) == all);
    hipStream_t stream = masked({2});
    Words second_only(all.size());
    second_only[0] = 2;
    CHECK(mask_of(stream) == second_only);
    u32 *word = device_word();
    append(word, 1, stream);
    append(word, 2, nullptr);
    EQUAL(value_of(word), 12u);
}

CASE(bad_masks_are_refused) {
    hipStream_t stream;
    u32 mask[64] = {1};
    RETURNS(hipErrorInvalidHandle, hipExtStreamCreateWithCUMask(nullptr, 1, mask));
    INVALID(hipExtStreamCreateWithCUMask(&stream, 0, mask));
    INVALID(hipExtStreamCreateWithCUMask(&stream, 1, nullptr));
    INVALID(hipExtStreamGetCUMask(nullptr, 0, mask));
    INVALID(hipExtStreamGetCUMask(nullptr, 64, nullptr));
    skip_if_departs("Dead handles");
    OK(hipStreamDestroy(stream = new_stream()));
    REFUSED(hipExtStreamGetCUMask(stream, 64, mask));
}

CASE(a_policy_is_set_read_and_copied) {
    NEEDS(hipStreamCopyAttributes);
    // It is newer than the suite's headers.
    auto copy = (hipError_t(*)(hipStream_t, hipStream_t))dlsym(RTLD_DEFAULT, "hipStreamCopyAttributes");
    const auto POLICY = hipStreamAttributeSynchronizationPolicy;
    hipStream_t urgent, other = new_stream();
    OK(hipStreamCreateWithPriority(&urgent, 0, -1));
    hipStreamAttrValue value;
    OK(hipStreamGetAttribute(urgent, hipStreamAttributePriority, &value));
    EQUAL(value.priority, -1);
    INVALID(hipStreamSetAttribute(urgent, hipStreamAttributePriority, &value));
    OK(hipStreamGetAttribute(other, POLICY, &value));
    EQUAL(value.syncPolicy, hipSyncPolicyAuto);

    value.syncPolicy = hipSyncPolicyYield;
    OK(hipStreamSetAttribute(urgent, POLICY, &value));
    OK(copy(other, urgent));
    value = {};
    OK(hipStreamGetAttribute(other, POLICY, &value));
    EQUAL(value.syncPolicy, hipSyncPolicyYield);

    value.syncPolicy = hipSynchronizationPolicy(5);
    INVALID(hipStreamSetAttribute(other, POLICY, &value));
    INVALID(hipStreamSetAttribute(other, POLICY, nullptr));
    INVALID(hipStreamGetAttribute(other, POLICY, nullptr));
    INVALID(hipStreamGetAttribute(other, hipLaunchAttributeCooperative, &value));
    skip_if_departs("Dead handles");
    OK(hipStreamDestroy(urgent));
    RETURNS(hipErrorInvalidHandle, hipStreamGetAttribute(urgent, POLICY, &value));
    RETURNS(hipErrorInvalidHandle, copy(other, urgent));
}
