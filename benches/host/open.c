// open LIBRARY: prints the nanoseconds that dlopen takes, and the bytes that it makes resident.

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>

#include "clock.h"

// The count in statm is only approximate.
static long resident_bytes(void) {
    FILE *totals = fopen("/proc/self/smaps_rollup", "r");
    long kibibytes;
    if (!totals || fscanf(totals, "%*[^\n] Rss: %ld", &kibibytes) != 1) err(1, "smaps_rollup");
    fclose(totals);
    return kibibytes * 1024;
}

int main(int count, char **arguments) {
    if (count != 2) errx(2, "usage: open LIBRARY");
    // These two bring in their own pages of libc, which are not the library's.
    resident_bytes(), nanoseconds();
    long before = resident_bytes();
    double began = nanoseconds();
    void *library = dlopen(arguments[1], RTLD_NOW);
    double ended = nanoseconds();
    long after = resident_bytes();
    if (!library || !dlsym(library, "hipLaunchKernel")) errx(1, "%s", dlerror());
    printf("%.0f %ld\n", ended - began, after - before);
}
