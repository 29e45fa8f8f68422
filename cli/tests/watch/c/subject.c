// The program that the observers are tested on. usage: subject SCENARIO [ARGUMENT]

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "call_log.h"

static struct image image;

// What works on any runtime, with or without a device.
static void calls(const char *library) {
    int count;
    size_t free, total;
    handle memory = NULL;
    LOGGED(hipInit, 0);
    LOGGED(hipGetDeviceCount, &count);
    int (*found)(int *) = dlsym(*library ? dlopen(library, RTLD_NOW) : RTLD_DEFAULT, "hipGetDeviceCount");
    log_call("hipGetDeviceCount", found(&count));
    LOGGED(hipMemGetInfo, &free, &total);
    LOGGED(hipMalloc, &memory, 12345);
    LOGGED(hipFree, memory);
}

static void by_address(const char *unused) {
    int count, (*found)(int *);
    LOGGED_OK(hipGetProcAddress, "hipGetDeviceCount", &found, 600, 0, NULL);
    log_call("hipGetDeviceCount", found(&count));
}

static void work(const char *unused) {
    enum { WORDS = 3 * 4096 };
    static unsigned words[WORDS];
    handle binary = register_image(&image, MANGLED), memory, stream, module, function, graph, executable;
    uint64_t vectors = WORDS / 4;
    void *arguments[] = {&memory, &vectors};
    LOGGED_OK(hipMalloc, &memory, sizeof words);
    LOGGED_OK(hipMemcpy, memory, words, 1000, TO_DEVICE);
    for (int i = 0; i < 2; i++) LOGGED_OK(hipLaunchKernel, &image, (dim3){3, 2, 1}, (dim3){256, 1, 1}, arguments, 0, NULL);

    static struct image plain;
    read_image(&plain, COUNT_UP);
    LOGGED_OK(hipModuleLoadData, &module, plain.code);
    LOGGED_OK(hipModuleGetFunction, &function, module, COUNT_UP);
    LOGGED_OK(hipStreamCreate, &stream);
    LOGGED_OK(hipStreamBeginCapture, stream, 0);
    LOGGED_OK(hipMemsetAsync, memory, 1, 64, stream);
    LOGGED_OK(hipStreamEndCapture, stream, &graph);
    LOGGED_OK(hipGraphInstantiateWithFlags, &executable, graph, 0);
    LOGGED_OK(hipGraphLaunch, executable, stream);
    LOGGED_OK(hipMemsetAsync, memory, 0xff, sizeof words, stream);
    LOGGED_OK(hipModuleLaunchKernel, function, WORDS / 4 / 256, 1, 1, 256, 1, 1, 128, stream, arguments, NULL);
    LOGGED_OK(hipStreamSynchronize, stream);
    LOGGED_OK(hipMemcpy, words, memory, sizeof words, TO_HOST);
    for (unsigned i = 0; i < WORDS; i++) CHECK(words[i] == i);

    LOGGED(hipMemcpy, memory, words, 16, 99);
    LOGGED(hipGetLastError);
    LOGGED_OK(hipGraphExecDestroy, executable);
    LOGGED_OK(hipGraphDestroy, graph);
    LOGGED_OK(hipStreamDestroy, stream);
    LOGGED_OK(hipModuleUnload, module);
    LOGGED_OK(hipFree, memory);
    __hipUnregisterFatBinary(binary);
}

static void odd_names(const char *unused) {
    static const char name[] = "a\"b\\c\n\x1b[1m\xc3\xa9%s}]";
    handle module, function, memory = NULL;
    void *arguments[] = {&memory, &(uint64_t){0}};
    read_image(&image, name);
    LOGGED_OK(hipModuleLoadData, &module, image.code);
    LOGGED_OK(hipModuleGetFunction, &function, module, name);
    LOGGED_OK(hipModuleLaunchKernel, function, 1, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL);
    LOGGED_OK(hipDeviceSynchronize);
    LOGGED(hipModuleGetFunction, &function, module, "bad\xff");
    LOGGED(hipModuleGetFunction, &function, module, NULL);
}

static void *repeat(void *times) {
    int device;
    for (long i = atol(times); i > 0; i--) CHECK(!hipGetDevice(&device));
    return NULL;
}

static void crash(const char *times) {
    repeat((void *)times);
    raise(SIGKILL);
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

// Prints by how many KiB the process grew after its first round.
static void long_run(const char *rounds) {
    long before = 0;
    // An error that nobody reads must not keep anything alive.
    CHECK(hipFree(&before));
    for (long round = atol(rounds); round > 0; round--) {
        handle stream, memory;
        CHECK(!hipStreamCreate(&stream) && !hipMalloc(&memory, 64));
        for (int i = 0; i < 10; i++) CHECK(!hipMemsetAsync(memory, 0, 64, stream));
        repeat("100");
        CHECK(!hipStreamSynchronize(stream) && !hipStreamDestroy(stream) && !hipFree(memory));
        if (!before) before = peak_kib();
    }
    printf("%ld", peak_kib() - before);
}

static void *named_thread(void *times) {
    dprintf(1, "%d\n", gettid());
    return repeat(times);
}

static void threads(const char *times) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) CHECK(!pthread_create(&all[i], NULL, named_thread, (void *)times));
    for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
}

static sem_t released;

static void hold_stream(void *unused) { sem_wait(&released); }

static void *call_then_release(void *stream) {
    handle event;
    usleep(200000);
    LOGGED_OK(hipEventCreate, &event);
    LOGGED_OK(hipEventDestroy, event);
    sem_post(&released);
    return NULL;
}

// One thread's call cannot return until another thread has made two.
static void overlap(const char *unused) {
    handle stream;
    pthread_t other;
    sem_init(&released, 0, 0);
    LOGGED_OK(hipStreamCreate, &stream);
    LOGGED_OK(hipLaunchHostFunc, stream, hold_stream, NULL);
    CHECK(!pthread_create(&other, NULL, call_then_release, stream));
    LOGGED_OK(hipStreamSynchronize, stream);
    pthread_join(other, NULL);
    LOGGED_OK(hipStreamDestroy, stream);
}

// The parent holds memory while its child, which cannot use the runtime, makes one call and exits.
static void forks(const char *unused) {
    handle memory;
    int status;
    CHECK(!hipMalloc(&memory, 64));
    pid_t child = fork();
    if (!child) exit(hipDeviceSynchronize() ? 0 : 1);
    CHECK(waitpid(child, &status, 0) == child && status == 0 && !hipFree(memory));
    printf("%d", child);
}

static void execs(const char *scenario) {
    LOGGED_OK(hipDeviceSynchronize);
    execl("/proc/self/exe", "subject", scenario, NULL);
}

static void registers(const char *unused) { __hipUnregisterFatBinary(register_image(&image, MANGLED)); }

static void leaks(const char *status) {
    handle made, graph;
    read_image(&image, COUNT_UP);
    for (int i = 1; i <= 2; i++) LOGGED_OK(hipMalloc, &made, 1000 * i);
    CHECK(hipFree(&made));
    LOGGED_OK(hipHostMalloc, &made, 77, 0);
    LOGGED_OK(hipStreamCreate, &made);
    LOGGED_OK(hipEventCreate, &made);
    LOGGED_OK(hipModuleLoadData, &made, image.code);
    LOGGED_OK(hipGraphCreate, &graph, 0);
    LOGGED_OK(hipGraphInstantiateWithFlags, &made, graph, 0);
    printf("buffered output\n");
    exit(atoi(status));
}

static handle kept;

static void free_kept(void) { LOGGED_OK(hipFree, kept); }

static void frees_late(const char *unused) {
    atexit(free_kept);
    LOGGED_OK(hipMalloc, &kept, 64);
}

static void fill_kept(void) { LOGGED_OK(hipMemsetAsync, kept, 0, 64, NULL); }

// The handler runs before the runtime's own, and after any that the first fill registers.
static void fills_late(const char *unused) {
    LOGGED_OK(hipMalloc, &kept, 64);
    atexit(fill_kept);
    fill_kept();
}

static void *read_line(void *stream) { return fgets((char[8]){0}, 8, stream); }

// Starts the GPU while another thread waits for input, and so holds that stream's lock.
static void reads(const char *unused) {
    int ends[2];
    pthread_t reader;
    CHECK(!pipe(ends));
    FILE *stream = fdopen(ends[0], "r");
    CHECK(!pthread_create(&reader, NULL, read_line, stream));
    while (!ftrylockfile(stream)) funlockfile(stream), usleep(1000);
    printf("buffered output\n");
    LOGGED(hipInit, 0);
}

// Runs a command between two calls.
static void around(const char *command) {
    repeat("1");
    CHECK(!system(command));
    repeat("1");
}

static void resets(const char *unused) {
    LOGGED_OK(hipMalloc, &kept, 64);
    LOGGED_OK(hipDeviceReset);
}

static void plugin(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    if (!getenv("IDLE")) ((void (*)(void))dlsym(library, "plugin_work"))();
    if (!getenv("KEEP_OPEN")) dlclose(library);
}

// Two plugins, of which the second is loaded where the first was.
static void successor(const char *unused) {
    void *works[2];
    handle memory;
    // What the first allocation maps must not take the first plugin's place.
    LOGGED_OK(hipMalloc, &memory, 1), LOGGED_OK(hipFree, memory);
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(i ? "./second.so" : "./first.so", RTLD_NOW);
        CHECK(library && (works[i] = dlsym(library, "plugin_work")));
        ((void (*)(void))works[i])();
        dlclose(library);
    }
    CHECK(works[0] == works[1]);
}

static void allocates(const char *unused) {
    for (int i = 0; i < 3; i++) {
        handle memory = NULL;
        if (!LOGGED(hipMalloc, &memory, 64)) {
            LOGGED(hipFree, memory);
            continue;
        }
        CHECK(!memory);
        LOGGED(hipPeekAtLastError);
        LOGGED(hipGetLastError);
        LOGGED(hipGetLastError);
    }
}

static void spellings(const char *unused) {
    static uint64_t properties[256];
    int from = 1, to = 0;
    LOGGED(hipGetDevicePropertiesR0600, properties, 0);
    LOGGED(hipMemcpy, &from, &(int){2}, sizeof from, 0);
    LOGGED(hipMemcpy_spt, &to, &from, sizeof from, 0);
    LOGGED(hipDeviceSynchronize);
    LOGGED(hipGetLastError);
    dprintf(1, "copied %d\n", to);
}

static void managed(const char *unused) {
    static int initial = 5, *variable;
    // The fake runtimes refuse an image that lies in a mapped file, and a kernel that they cannot run.
    handle binary = register_image(calloc(1, sizeof image), "lazyhip_count_up");
    __hipRegisterManagedVar(binary, &variable, &initial, "variable", sizeof initial, sizeof initial);
    CHECK(*variable == 5);
    __hipUnregisterFatBinary(binary);
}

#define LOOKED_UP(name, ...) ((int (*)())dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__)

static void profiled(const char *unused) {
    handle memory;
    OK(hipMalloc(&memory, 4));
    for (size_t bytes = 1; bytes <= 4; bytes++) {
        OK(hipMemsetAsync(memory, 0, bytes, NULL));
        bytes % 2 ? LOOKED_UP(hipProfilerStart) : LOOKED_UP(hipProfilerStop);
    }
    OK(hipDeviceSynchronize());
}

// Launches a kernel that it has only enumerated, by its own handle and by its function's.
static void library(const char *unused) {
    handle library, kernels[16] = {0}, function, memory;
    uint64_t vectors = 256;
    OK(hipMalloc(&memory, 16 * vectors));
    read_image(&image, COUNT_UP);
    OK(LOOKED_UP(hipLibraryLoadData, &library, image.code, NULL, NULL, 0, NULL, NULL, 0));
    OK(LOOKED_UP(hipLibraryEnumerateKernels, kernels, 15, library));
    for (handle *kernel = kernels; *kernel; kernel++) {
        const char *name;
        OK(LOOKED_UP(hipKernelGetName, &name, *kernel));
        if (strcmp(name, COUNT_UP)) continue;
        OK(LOOKED_UP(hipKernelGetFunction, &function, *kernel));
        for (int i = 0; i < 2; i++)
            OK(hipModuleLaunchKernel(i ? function : *kernel, 1, 1, 1, 256, 1, 1, 0, NULL, (void *[]){&memory, &vectors}, NULL));
    }
    OK(hipDeviceSynchronize());
    OK(hipFree(memory));
}

static void own_api(const char *unused) { ((int (*)(void))dlsym(RTLD_DEFAULT, "lazyhip_warm_up"))(); }

static void early(const char *unused) {}

__attribute__((constructor)) static void before_main(int count, char **words) {
    if (count > 1 && !strcmp(words[1], "early")) LOGGED(hipInit, 0);
}

int main(int count, char **words) {
#define SCENARIO(name) {#name, name}
    static const struct { const char *name; void (*run)(const char *); } scenarios[] = {
        SCENARIO(allocates), SCENARIO(by_address), SCENARIO(calls),     SCENARIO(crash),  SCENARIO(early),
        SCENARIO(execs),     SCENARIO(forks),      SCENARIO(frees_late), SCENARIO(leaks), SCENARIO(long_run),
        SCENARIO(odd_names), SCENARIO(overlap),    SCENARIO(plugin),    SCENARIO(registers), SCENARIO(resets),
        SCENARIO(spellings), SCENARIO(threads),    SCENARIO(work),      SCENARIO(managed), SCENARIO(own_api),
        SCENARIO(around),    SCENARIO(fills_late), SCENARIO(reads),     SCENARIO(successor),
        SCENARIO(profiled),  SCENARIO(library),
    };
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(words[1], scenarios[i].name)) continue;
        scenarios[i].run(count > 2 ? words[2] : "");
        return 0;
    }
    fprintf(stderr, "no such scenario\n");
    return 64;
}
