// Halves that are computed one by one and stored four at a time, which ptxas miscompiles if it can see that.
#pragma once

#include "scenario.h"

using Half4 = _Float16 __attribute__((ext_vector_type(4)));

__global__ void pack_halves(const float4* singles, Half4* converted, Half4* from_shared, u64* added) {
    __shared__ Half4 staged[64];
    const float4 in = singles[threadIdx.x];
    const Half4 halves = {_Float16(in.x), _Float16(in.y), _Float16(in.z), _Float16(in.w)};
    converted[threadIdx.x] = halves;
    staged[threadIdx.x] = halves + halves.yzwx;
    atomicAdd(added + threadIdx.x, __builtin_bit_cast(u64, Half4(halves.wzyx)));
    __syncthreads();
    from_shared[threadIdx.x] = staged[63 - threadIdx.x];
}

SCENARIO(halves_in_fours) {
    std::vector<float> singles(256);
    for (u32 i = 0; i < 256; i++) singles[i] = 1024 + 2 * i;
    const Buffer<float> in(singles);
    Buffer<unsigned short> converted(256), from_shared(256), added(256);
    pack_halves<<<1, 64>>>((float4*)in.get(), (Half4*)converted.get(), (Half4*)from_shared.get(), (u64*)added.get());
    // A half's last bit is worth 1 from 1024 on, and 2 from 2048 on.
    const u32 half_1024 = 0x6400, half_2048 = 0x6800;
    const auto first = converted.read(), second = from_shared.read(), third = added.read();
    EXPECT_EACH(256, first[i], half_1024 + 2 * i);
    EXPECT_EACH(256, second[i ^ 252], half_2048 + i + (i & ~3) + (i + 1) % 4);
    EXPECT_EACH(256, third[i ^ 3], half_1024 + 2 * i);
}
