// A HIP plugin that is sound unless AT_LOAD, AT_CALL or AT_UNLOAD gives it a fault.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef AT_LOAD
#define AT_LOAD
#endif
#ifndef AT_CALL
#define AT_CALL
#endif
#ifndef AT_UNLOAD
#define AT_UNLOAD
#endif

#define HELPER [[maybe_unused]] static

// Finds the runtime at the first call, with no lock held.
template <typename... Arguments> static bool hip(const char *name, Arguments... arguments) {
    void *runtime = dlopen("libamdhip64.so", RTLD_LAZY | RTLD_NODELETE);
    void *function = runtime ? dlsym(runtime, name) : nullptr;
    return function && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

HELPER bool called;
HELPER void *volatile pointer;

// The thread's code is libc's, so it survives the plugin.
HELPER void start_thread() {
    pthread_t thread;
    pthread_create(&thread, nullptr, reinterpret_cast<void *(*)(void *)>(reinterpret_cast<void (*)()>(pause)), nullptr);
}

HELPER void allocate_on_device() {
    void *memory;
    hip("hipMalloc", &memory, size_t{4096});
}

HELPER void watch_thread() {
    static pthread_key_t key;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_key_create(&key, [](void *) {}); });
    pthread_setspecific(key, &key);
}

HELPER void open_itself() {
    Dl_info self;
    dladdr(&called, &self);
    dlopen(self.dli_fname, RTLD_LAZY);
}

HELPER bool is_forked() {
    static pid_t first = getpid();
    return first != getpid();
}

HELPER bool is_alone() {
    static int inside;
    bool alone = __atomic_fetch_add(&inside, 1, __ATOMIC_SEQ_CST) == 0;
    usleep(20000);
    __atomic_fetch_sub(&inside, 1, __ATOMIC_SEQ_CST);
    return alone;
}

HELPER void wait_for_thread_that_looks_up() {
    pthread_t thread;
    pthread_create(&thread, nullptr, [](void *) { return dlsym(RTLD_DEFAULT, "malloc"); }, nullptr);
    pthread_join(thread, nullptr);
}

#ifdef UNIQUE
inline int &call_count() {
    static int count;
    return count;
}
#endif

#ifdef THREAD_LOCAL
static thread_local struct Scratch {
    void *memory = malloc(16);
    ~Scratch() { free(memory); }
} scratch;
#endif

__attribute__((constructor)) static void load() { AT_LOAD; }
__attribute__((destructor)) static void unload() { AT_UNLOAD; }

#ifndef MANGLED
extern "C"
#endif
int work() {
    AT_CALL;
    unsigned char *memory, seen = 0;
    if (!hip("hipMalloc", &memory, size_t{64})) return 0;
    bool worked = hip("hipMemset", memory, 7, size_t{64}) && hip("hipMemcpy", &seen, memory + 63, size_t{1}, 2);
    return hip("hipFree", memory) && worked && seen == 7;
}
