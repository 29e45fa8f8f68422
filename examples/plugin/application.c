// An application that opens its plugin at start, whether or not it is going to use the GPU.
//
//   app/primes           loads the plugin, and starts nothing
//   app/primes 100000    counts the primes below 100000

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    // The dynamic loader puts this program's folder in the place of $ORIGIN.
    void *plugin = dlopen("$ORIGIN/libprimes.so", RTLD_NOW);
    long (*count_primes)(unsigned) = plugin ? (long (*)(unsigned))dlsym(plugin, "count_primes") : NULL;
    if (!count_primes) {
        fprintf(stderr, "no plugin: %s\n", dlerror());
        return 1;
    }
    puts("the plugin is loaded");

    for (int i = 1; i < argc; i++) {
        unsigned limit = strtoul(argv[i], NULL, 10);
        long count = count_primes(limit);
        if (count < 0) {
            fputs("the plugin failed\n", stderr);
            return 1;
        }
        printf("primes below %u: %ld\n", limit, count);
    }
    return dlclose(plugin);
}
