// A host to build with AddressSanitizer: sanitized_host LIBRARY ENTRY ARGUMENT EXPECTED.
// With no arguments it does nothing, which shows whether the sanitizer works on this machine.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int fail(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 5) return argc != 1;
    // The second load is left open, for exit to deal with.
    for (int load = 0; load < 2; load++) {
        void *library = dlopen(argv[1], RTLD_LAZY);
        if (!library) return fail(dlerror());
        // An entry that takes no argument ignores the register.
        int (*entry)(uint64_t) = (int (*)(uint64_t))dlsym(library, argv[2]);
        if (!entry) return fail(dlerror());
        if (entry(strtoull(argv[3], NULL, 10)) != atoi(argv[4])) return fail("the call failed");
        if (load == 0 && dlclose(library) != 0) return fail(dlerror());
    }
    return 0;
}
