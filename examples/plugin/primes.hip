// A plugin with a kernel of its own. It is plain HIP, and knows nothing of lazyhip.

#include <hip/hip_runtime.h>

__global__ static void mark_primes(unsigned limit, unsigned *total) {
    unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
    bool is_prime = number >= 2 && number < limit;
    for (unsigned factor = 2; is_prime && factor <= number / factor; factor++) is_prime = number % factor != 0;
    if (is_prime) atomicAdd(total, 1);
}

// How many primes there are below `limit`, or -1 if HIP fails.
extern "C" long count_primes(unsigned limit) {
    unsigned *total, count = 0;
    if (hipMalloc(&total, sizeof count) != hipSuccess) return -1;
    bool counted = hipMemset(total, 0, sizeof count) == hipSuccess;
    if (counted) mark_primes<<<limit / 256 + 1, 256>>>(limit, total);
    counted = counted && hipGetLastError() == hipSuccess &&
              hipMemcpy(&count, total, sizeof count, hipMemcpyDeviceToHost) == hipSuccess;
    return hipFree(total) == hipSuccess && counted ? long(count) : -1;
}

// An entry for `lazyhip-loader libprimes.so --entry self_test`.
extern "C" int self_test() { return count_primes(100) == 25; }
