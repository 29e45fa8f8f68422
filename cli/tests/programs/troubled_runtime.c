// A libamdhip64 that goes wrong as it starts: it hangs with HANG defined, and otherwise crashes.

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int hipRuntimeGetVersion(int *version) {
    *version = 60200001;
    return 0;
}

int hipInit(unsigned flags) {
    fprintf(stderr, "no \x1b[1mluck with flags %u\n", flags);
#ifdef HANG
    pause();
#endif
    abort();
}
