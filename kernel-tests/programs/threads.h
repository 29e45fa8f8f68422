// Threads that work together: waves, barriers, contended atomics, grid barriers and spinning.
#pragma once

#include <algorithm>

#include "scenario.h"

__device__ inline u32 acquire(const u32* place) { return __atomic_load_n(place, __ATOMIC_ACQUIRE); }
__device__ inline void release(u32* place, u32 value) { __atomic_store_n(place, value, __ATOMIC_RELEASE); }

struct Exchanged {
    u32 picked, above, below, across, ballot, any, all;
    double wide;
};

__global__ void exchange_in_waves(Exchanged* out) {
    const u32 me = position(), value = noise(me);
    out[me] = {__shfl(value, value % 32), __shfl_up(value, 3, 16), __shfl_down(value, 5), __shfl_xor(value, 6, 8)};
    out[me].wide = __shfl_xor(value * 0.1, 31);
    if (value % 3 == 0) return;
    out[me].ballot = __ballot(value & 8), out[me].any = __any(value % 64 == 1), out[me].all = __all(value % 64 != 2);
}

SCENARIO(wave_functions) {
    const u32 count = 20 * 96;
    Buffer<Exchanged> buffer(count);
    exchange_in_waves<<<20, 96>>>(buffer);
    const auto got = buffer.read();
    const auto ballot = [](u32 me, bool (*vote)(u32)) {
        u32 mask = 0;
        for (u32 lane = 0; lane < 32; lane++) mask |= u32(noise((me & ~31) + lane) % 3 && vote(noise((me & ~31) + lane))) << lane;
        return noise(me) % 3 ? mask : 0;
    };
    EXPECT_EACH(count, got[i].picked, noise((i & ~31) + noise(i) % 32));
    EXPECT_EACH(count, got[i].above, noise(i % 16 < 3 ? i : i - 3));
    EXPECT_EACH(count, got[i].below, noise(i % 32 > 26 ? i : i + 5));
    EXPECT_EACH(count, got[i].across, noise(i ^ 6));
    EXPECT_EACH(count, got[i].wide, noise(i ^ 31) * 0.1);
    EXPECT_EACH(count, got[i].ballot, ballot(i, [](u32 value) { return (value & 8) != 0; }));
    EXPECT_EACH(count, got[i].any, ballot(i, [](u32 value) { return value % 64 == 1; }) != 0);
    EXPECT_EACH(count, got[i].all, noise(i) % 3 && !ballot(i, [](u32 value) { return value % 64 == 2; }));
}

// Blocks take different numbers of turns and waves do different amounts of work, so nothing stays in step.
__global__ void pass_round(u32* out, u32 staying) {
    __shared__ u32 ring[1024];
    if (threadIdx.x >= staying) return;
    u32 value = position();
    for (u32 turn = 0; turn <= blockIdx.x % 4; turn++) {
        for (u32 step = 0; step < threadIdx.x / 32 % 3; step++) value = noise(value);
        ring[threadIdx.x] = value;
        __syncthreads();
        value = ring[(threadIdx.x + 45) % staying];
        __syncthreads();
    }
    out[position()] = value;
}

// Waves that have ended do not count at a barrier.
SCENARIO(barriers) {
    const u32 blocks = 11, sizes[][2] = {{7, 7}, {64, 64}, {100, 100}, {1024, 1024}, {512, 320}, {96, 32}};
    for (const auto& [size, staying] : sizes) {
        Buffer<u32> buffer(blocks * size);
        pass_round<<<blocks, size>>>(buffer, staying);
        std::vector<u32> expected(blocks * size);
        for (u32 block = 0; block < blocks; block++) {
            u32* ring = &expected[block * size];
            for (u32 i = 0; i < staying; i++) ring[i] = block * size + i;
            for (u32 turn = 0; turn <= block % 4; turn++) {
                for (u32 i = 0; i < staying; i++)
                    for (u32 step = 0; step < i / 32 % 3; step++) ring[i] = noise(ring[i]);
                std::rotate(ring, ring + 45 % staying, ring + staying);
            }
        }
        const auto got = buffer.read();
        EXPECT_EACH(got.size(), got[i], expected[i]);
    }
}

struct Totals {
    u32 count, parity, highest, wrapped, swapped, by_swap, flags;
    int lowest;
    u64 wide;
    float narrow_float;
    double wide_float;
};

__host__ __device__ inline u32 contribution(u32 me) { return noise(me) % 4 ? noise(me) : 0; }

__device__ void contribute(Totals* totals, u32* tickets, u32* displaced) {
    const u32 me = position(), value = contribution(me);
    tickets[me] = atomicAdd(&totals->count, 1);
    if (!value) return;
    atomicXor(&totals->parity, value), atomicMax(&totals->highest, value), atomicMin(&totals->lowest, int(value));
    atomicInc(&totals->wrapped, 99), atomicOr(&totals->flags, 1 << value % 29), atomicAdd(&totals->wide, u64(value) << 8);
    displaced[me] = atomicExch(&totals->swapped, value);
    if (me % 8) return;
    atomicAdd(&totals->narrow_float, float(value % 16)), atomicAdd(&totals->wide_float, double(value));
    for (u32 seen = 0, guess = 1; seen != guess;) guess = seen, seen = atomicCAS(&totals->by_swap, guess, guess + value);
}

__global__ void contend_in_memory(Totals* totals, u32* tickets, u32* displaced) { contribute(totals, tickets, displaced); }

__global__ void contend_in_lds(Totals* totals, u32* tickets, u32* displaced) {
    __shared__ Totals shared;
    if (threadIdx.x == 0) shared = {};
    __syncthreads();
    contribute(&shared, tickets, displaced);
    __syncthreads();
    if (threadIdx.x == 0) totals[blockIdx.x] = shared;
}

inline void check_contention(void (*kernel)(Totals*, u32*, u32*), u32 blocks, u32 size, u32 sharing) {
    Buffer<Totals> all_totals(blocks);
    Buffer<u32> all_tickets(blocks * size), all_displaced(blocks * size);
    kernel<<<blocks, size>>>(all_totals, all_tickets, all_displaced);
    const auto totals = all_totals.read();
    auto tickets = all_tickets.read(), displaced = all_displaced.read();
    for (u32 first = 0; first < blocks * size; first += sharing) {
        const Totals& got = totals[first / sharing];
        Totals sum = {};
        u32 unaccounted = got.swapped;
        for (u32 me = first; me < first + sharing; me++) {
            const u32 value = contribution(me);
            if (!value) continue;
            sum.parity ^= value, sum.highest = std::max(sum.highest, value), sum.lowest = std::min(sum.lowest, int(value));
            sum.wrapped++, sum.flags |= 1 << value % 29, sum.wide += u64(value) << 8;
            unaccounted += displaced[me] - value;
            if (me % 8 == 0) sum.narrow_float += value % 16, sum.wide_float += value, sum.by_swap += value;
        }
        std::sort(&tickets[first], &tickets[first] + sharing);
        EXPECT_EACH(sharing, tickets[first + i], i);
        EXPECT(got.parity, sum.parity), EXPECT(got.highest, sum.highest), EXPECT(got.lowest, sum.lowest);
        EXPECT(got.wrapped, sum.wrapped % 100), EXPECT(got.flags, sum.flags), EXPECT(got.wide, sum.wide);
        EXPECT(got.narrow_float, sum.narrow_float), EXPECT(got.wide_float, sum.wide_float);
        EXPECT(got.by_swap, sum.by_swap), EXPECT(unaccounted, 0);
    }
}

SCENARIO(contended_atomics) {
    check_contention(contend_in_memory, 60, 200, 60 * 200);
    check_contention(contend_in_lds, 9, 1000, 1000);
    check_contention(contend_in_lds, 30, 40, 40);
}

// Each adds or takes the number of active lanes, and gives them all the count as it was.
__global__ void append_and_consume(int* out) {
    __shared__ int counts[2];
    const auto count = (__attribute__((address_space(3))) int*)&counts[1];
    counts[0] = 0, counts[1] = 100;
    __syncthreads();
    if (threadIdx.x % 3 == 0) out[threadIdx.x] = __builtin_amdgcn_ds_append(count);
    __syncthreads();
    if (threadIdx.x % 3 == 1 && threadIdx.x < 12) out[threadIdx.x] = __builtin_amdgcn_ds_consume(count);
    __syncthreads();
    if (threadIdx.x % 3 == 2) out[threadIdx.x] = counts[0] + counts[1];
}

SCENARIO(append_and_consume) {
    Buffer<int> buffer(32);
    append_and_consume<<<1, 32>>>(buffer);
    const auto got = buffer.read();
    EXPECT_EACH(32, got[i], i % 3 == 0 ? 100 : i % 3 == 2 ? 107 : i < 12 ? 111 : 0);
}

// Compilers take a load from one address to give all lanes one value, and branch on it without masking.
#define WATCH(instruction)                                                                   \
    asm volatile(instruction "\n s_waitcnt 0" : "=v"(seen) : "v"(changing) : "memory"); \
    if (seen != __shfl(seen, 0)) atomicAdd(torn, 1);

__global__ void watch_one_address(volatile u32* changing, u32* torn) {
    for (u32 turn = 0, seen; turn < 1000; turn++) {
        if (blockIdx.x % 2) {
            for (u32 store = 0; store < 20; store++) *changing = turn * 20 + store;
            continue;
        }
        WATCH("global_load_dword %0, %1, off glc dlc")
        WATCH("global_load_dword %0, %1, off")
        WATCH("global_load_ubyte %0, %1, off glc dlc")
        WATCH("flat_load_ushort %0, %1 glc dlc")
    }
}

SCENARIO(one_value_for_a_wave) {
    Buffer<u32> changing(1), torn(1);
    watch_one_address<<<4, 256>>>(changing, torn);
    EXPECT(torn.read()[0], 0);
}

// Neighbouring bytes belong to different blocks, so a store that rewrote a whole word would lose some.
__global__ void interleave_bytes(unsigned char* bytes) { bytes[threadIdx.x * gridDim.x + blockIdx.x] += 1 + blockIdx.x % 7; }

SCENARIO(neighbouring_bytes) {
    Buffer<unsigned char> buffer(500 * 256);
    interleave_bytes<<<500, 256>>>(buffer);
    const auto bytes = buffer.read();
    EXPECT_EACH(bytes.size(), bytes[i], 1 + i % 500 % 7);
}

// The barrier that AMD's library uses where there is no GWS. Its words follow the hidden multi-grid pointer.
__device__ inline void grid_sync_by_atomics() {
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
        u32* words = ((u32* const*)(u64)__builtin_amdgcn_implicitarg_ptr())[CODE_OBJECT_VERSION < 5 ? 6 : 11];
        u32 *counter = &words[8], blocks = words[10], seen = atomicAdd(counter, 1);
        if ((seen & 0xffff) == blocks - 1) atomicAdd(counter, 0x10000 - blocks);
        while (acquire(counter) >> 16 == seen >> 16) __builtin_amdgcn_s_sleep(1);
    }
    __syncthreads();
}

constexpr u32 ROUNDS = 5;

template <bool by_atomics> __global__ void pass_round_grid(u32* ring) {
    const u32 me = position(), count = gridDim.x * blockDim.x;
    u32 value = me;
    for (u32 round = 0; round < ROUNDS; round++) {
        ring[me] = noise(value);
        by_atomics ? grid_sync_by_atomics() : __ockl_grid_sync();
        value = ring[(me + count / 2 + 1) % count];
        by_atomics ? grid_sync_by_atomics() : __ockl_grid_sync();
    }
    ring[me] = value;
}

inline void check_grid_sync(void (*kernel)(u32*)) {
    int units, each;
    REQUIRE(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
    for (const u32 size : {32, 100, 1024}) {
        REQUIRE(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, size, 0));
        for (const u32 blocks : {1, units * each}) {
            const u32 count = blocks * size;
            Buffer<u32> buffer(count);
            u32* ring = buffer;
            void* arguments[] = {&ring};
            REQUIRE(hipLaunchCooperativeKernel((const void*)kernel, blocks, size, arguments, 0, 0));
            const auto got = buffer.read();
            EXPECT_EACH(count, got[i], noise(noise(noise(noise(noise((i + ROUNDS * (count / 2 + 1)) % count))))));
        }
    }
}

SCENARIO(grid_sync_by_gws) { check_grid_sync(pass_round_grid<false>); }
SCENARIO(grid_sync_by_atomics) { check_grid_sync(pass_round_grid<true>); }

// Each block waits for the one before it, as in a single-pass scan.
__global__ void chain_forwards(u32* sums) {
    if (threadIdx.x) return;
    u32 before;
    while (!(before = acquire(&sums[blockIdx.x]))) {}
    release(&sums[blockIdx.x + 1], before + blockIdx.x);
}

// Each wave waits for the one after it, so all must be running, as they are on any GPU at this size.
__global__ void chain_backwards(volatile u32* sums) {
    const u32 wave = position() / 32, waves = gridDim.x * blockDim.x / 32;
    while (wave + 1 < waves && !sums[wave + 1]) {}
    sums[wave] = wave + 1 < waves ? sums[wave + 1] + 1 : 1;
}

__global__ void chain_in_lds(u32* out) {
    __shared__ volatile u32 turn;
    if (threadIdx.x == 0) turn = blockDim.x / 32;
    __syncthreads();
    while (turn != threadIdx.x / 32 + 1) {}
    if (threadIdx.x % 32 == 0) turn = threadIdx.x / 32, atomicAdd(out, 1);
}

__global__ void count_under_lock(u32* lock, volatile u32* count) {
    if (threadIdx.x % 32) return;
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *count = *count + 1;
    release(lock, 0);
}

SCENARIO(spinning_on_earlier_blocks) {
    std::vector<u32> start(201);
    start[0] = 1;
    Buffer<u32> sums(start);
    chain_forwards<<<200, 64>>>(sums);
    EXPECT(sums.read()[200], 1 + 199 * 200 / 2);
}

SCENARIO(spinning_on_later_blocks) {
    for (const auto& [blocks, size] : {std::pair(24, 32), {6, 160}, {2, 1024}}) {
        Buffer<u32> sums(blocks * size / 32);
        chain_backwards<<<blocks, size>>>(sums);
        EXPECT(sums.read()[0], blocks * size / 32);
    }
}

SCENARIO(spinning_within_a_block) {
    Buffer<u32> turns(1);
    chain_in_lds<<<5, 640>>>(turns);
    EXPECT(turns.read()[0], 100);
}

SCENARIO(spinning_on_a_lock) {
    Buffer<u32> lock(1), count(1);
    count_under_lock<<<40, 160>>>(lock, count);
    EXPECT(count.read()[0], 200);
}

__global__ void answer_host(u32* ball, u32 rallies) {
    for (u32 rally = 0; rally < rallies; rally++) {
        while (acquire(ball) != 2 * rally + 1) {}
        release(ball, 2 * rally + 2);
    }
}

SCENARIO(spinning_on_the_host) {
    u32* ball;
    REQUIRE(hipHostMalloc(&ball, 4, hipHostMallocCoherent));
    *ball = 0;
    answer_host<<<1, 1>>>(ball, 20);
    REQUIRE(hipGetLastError());
    for (u32 rally = 0; rally < 20; rally++) {
        __atomic_store_n(ball, 2 * rally + 1, __ATOMIC_RELEASE);
        while (__atomic_load_n(ball, __ATOMIC_ACQUIRE) != 2 * rally + 2 && hipStreamQuery(0) == hipErrorNotReady) usleep(50);
    }
    REQUIRE(hipDeviceSynchronize());
    (void)hipGetLastError();
    EXPECT(*ball, 40);
    REQUIRE(hipHostFree(ball));
}
