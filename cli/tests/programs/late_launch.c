// Launches a kernel during exit, after its binary has been unregistered. It takes the addresses of `exit` and `dlclose`.

#include <dlfcn.h>

#include "kernels.h"

void *volatile addresses[2];
static struct image images[2];
static handle binaries[2];

static void unregister_first(void) { __hipUnregisterFatBinary(binaries[0]); }
static void unregister_second(void) { __hipUnregisterFatBinary(binaries[1]); }

static void launch(void) {
    void *arguments[] = {&(handle){NULL}, &(uint64_t){0}};
    for (int i = 0; i < 2; i++)
        printf("%d\n", hipLaunchKernel(&images[i], (dim3){1, 1, 1}, (dim3){256, 1, 1}, arguments, 0, NULL));
}

__attribute__((constructor)) static void load(int count, char **words) {
    addresses[0] = exit, addresses[1] = dlclose;
    for (int i = 0; i < 2; i++) binaries[i] = register_image(&images[i], MANGLED);
    atexit(launch);
    if (count > 1 && !strcmp(words[1], "early")) unregister_second();
    else atexit(unregister_second);
    atexit(unregister_first);
}

int main(void) {}
