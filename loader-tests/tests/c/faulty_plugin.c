// A plugin that is sound unless a macro gives it a fault.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

void start_thread(void) {
    pthread_t thread;
    // Its code is libc's, so it survives the plugin.
    pthread_create(&thread, NULL, (void *(*)(void *))(void (*)(void))pause, NULL);
}

static void thread_ended(void *value) { (void)value; }

void watch_thread(void) {
    static pthread_key_t key;
    pthread_key_create(&key, thread_ended);
    pthread_setspecific(key, &key);
}

#ifndef AT_LOAD
#define AT_LOAD
#endif
#ifndef AT_CALL
#define AT_CALL
#endif
#ifndef AT_UNLOAD
#define AT_UNLOAD
#endif

__attribute__((constructor)) static void load(void) { AT_LOAD; }
__attribute__((destructor)) static void unload(void) { AT_UNLOAD; }

int work(void) {
    AT_CALL;
    return 1;
}
