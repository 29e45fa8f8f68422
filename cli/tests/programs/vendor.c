/* Plays an installed libamdhip64 that `lazyhip run` has to keep out of the process. */
#include <stdio.h>

__attribute__((constructor)) static void announce(void) { puts("the vendor's runtime was loaded"); }

int hipRuntimeGetVersion(void) { return 999; }
int hipMalloc(void) { return 999; }
int hipFree(void) { return 999; }
