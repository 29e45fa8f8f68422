/* The environment as the copy of lazyhip that plays the vendor sees it. */
#include <stdlib.h>
#include <string.h>

const char *cpuenv(const char *name) { return strcmp(name, "LAZYHIP_BACKEND") == 0 ? "cpu" : getenv(name); }
