// What the kernels in kernels/kernels.hip compute, and what they ask of a launch.

#include <stdlib.h>
#include <string.h>

#include "device.h"

enum { MAX_THREADS = 256, GROUP = 32 };

struct kernel {
    const char *name;
    int parameters;
    void (*run)(int device, struct shape, const uint64_t *arguments, bool wrong);
};

// An array of `head` single words, aligned vectors of four, and the remaining single words.
static void *array(int device, uint64_t address, uint64_t head, uint64_t vectors, uint64_t singles) {
    REQUIRE(head <= singles, "the head is longer than all the single words");
    REQUIRE(address % 4 == 0 && (vectors == 0 || (address + 4 * head) % 16 == 0), "an array is misaligned");
    return reach(device, address, 4 * (4 * vectors + singles));
}

static void require_cover(struct shape shape, uint64_t vectors, uint64_t singles) {
    uint64_t covered = (uint64_t)shape.grid[0] * vectors_per_block;
    REQUIRE(shape.block[0] == MAX_THREADS, "this kernel needs blocks of %d", MAX_THREADS);
    REQUIRE(covered >= vectors && 4 * covered >= singles, "the grid does not cover the array");
}

static void add(int device, struct shape shape, const uint64_t *arguments, bool wrong) {
    uint64_t head = arguments[3], vectors = arguments[4], singles = arguments[5], count = 4 * vectors + singles;
    require_cover(shape, vectors, singles);
    float *arrays[3];
    for (int i = 0; i < 3; i++) arrays[i] = array(device, arguments[i], head, vectors, singles);
    // The mistake is to leave the last element alone.
    for (uint64_t i = 0; i + wrong < count; i++) arrays[2][i] = arrays[0][i] + arrays[1][i];
}

static void count_up(int device, struct shape shape, const uint64_t *arguments, bool wrong) {
    uint64_t vectors = arguments[1];
    require_cover(shape, vectors, 0);
    uint32_t *words = array(device, arguments[0], 0, vectors, 0);
    for (uint64_t i = 0; i + wrong < 4 * vectors; i++) words[i] = (uint32_t)i;
}

// Both sums begin with the same four arguments, and end with the grid's two sizes.
static uint64_t sum_of_words(int device, struct shape shape, const uint64_t *arguments, const uint64_t *grid) {
    uint64_t head = arguments[1], vectors = arguments[2], singles = arguments[3];
    REQUIRE(grid[0] == shape.grid[0] && grid[1] == shape.block[0], "the arguments misstate the grid");
    REQUIRE(shape.block[0] % GROUP == 0 && singles < GROUP, "the sum needs whole groups, and few single words");
    const uint32_t *words = array(device, arguments[0], head, vectors, singles);
    uint64_t total = 0;
    for (uint64_t i = 0; i < 4 * vectors + singles; i++) total += words[i];
    return total;
}

static void sum_blocks(int device, struct shape shape, const uint64_t *arguments, bool wrong) {
    uint64_t *partials = reach(device, arguments[4], 8ull * shape.grid[0]);
    partials[0] = sum_of_words(device, shape, arguments, arguments + 5) + wrong;
    for (unsigned block = 1; block < shape.grid[0]; block++) partials[block] = 1, partials[0]--;
}

static void sum_partials(int device, struct shape shape, const uint64_t *arguments, bool wrong) {
    REQUIRE(shape.grid[0] == 1 && shape.block[0] == GROUP, "this kernel needs one block of %d", GROUP);
    uint64_t *partials = reach(device, arguments[0], 8 * arguments[1]), total = wrong;
    for (uint64_t block = 0; block < arguments[1]; block++) total += partials[block];
    *(uint64_t *)reach(device, arguments[2], 8) = total;
}

static void sum(int device, struct shape shape, const uint64_t *arguments, bool wrong) {
    REQUIRE(shape.cooperative, "a kernel with a grid barrier needs a cooperative launch");
    REQUIRE(arguments[4] % 8 == 0 && arguments[5] % 4 == 0 && arguments[6] % 8 == 0, "the scratch is misaligned");
    uint64_t total = sum_of_words(device, shape, arguments, arguments + 7) + wrong;
    memset(reach(device, arguments[4], 8ull * shape.grid[0]), 0x5a, 8ull * shape.grid[0]);
    uint32_t *counter = reach(device, arguments[5], 4);
    REQUIRE(*counter << 1 == 0, "the barrier's counter was not cleared, so a GPU would hang");
    *counter ^= 1u << 31;
    *(uint64_t *)reach(device, arguments[6], 8) = total;
}

const char *kernel_name(const struct kernel *kernel) { return kernel->name; }

const struct kernel *kernel_named(const char *name) {
    static const struct kernel kernels[] = {
        {"lazyhip_add", 6, add}, {"lazyhip_count_up", 2, count_up}, {"lazyhip_sum", 9, sum},
        {"lazyhip_sum_blocks", 7, sum_blocks}, {"lazyhip_sum_partials", 3, sum_partials},
    };
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
        if (!strcmp(name, kernels[i].name)) return &kernels[i];
    violation("there is no arithmetic for a kernel named %s", name);
}

int parameter_count(const struct kernel *kernel) { return kernel->parameters; }

int resident_blocks(int threads, size_t shared_bytes) {
    REQUIRE(shared_bytes == 0, "dynamic shared memory that the kernel does not use");
    REQUIRE(threads > 0 && threads <= MAX_THREADS, "a block of %d is outside the kernel's launch bounds", threads);
    return 1280 / threads;
}

int launch(const struct kernel *kernel, const struct object *stream, struct shape shape, uint64_t **parameters) {
    REQUIRE(shape.grid[1] == 1 && shape.grid[2] == 1 && shape.block[1] == 1 && shape.block[2] == 1, "more than one axis");
    REQUIRE(shape.grid[0] > 0 && (uint64_t)shape.grid[0] * shape.block[0] <= UINT32_MAX, "a grid of %u", shape.grid[0]);
    unsigned fit = MULTIPROCESSORS * resident_blocks(shape.block[0], shape.shared_bytes);
    REQUIRE(!shape.cooperative || has_cooperative_launch(), "the device has no cooperative launch");
    REQUIRE(!shape.cooperative || shape.grid[0] <= fit, "%u cooperative blocks, where %u fit", shape.grid[0], fit);
    REQUIRE(parameters, "no parameters");
    uint64_t arguments[MAX_PARAMETERS];
    for (int i = 0; i < kernel->parameters; i++) memcpy(&arguments[i], parameters[i], 8);
    const char *wrong = getenv("FAKE_WRONG");
    kernel->run(stream->device, shape, arguments, wrong && !strcmp(wrong, kernel->name));
    return SUCCESS;
}
