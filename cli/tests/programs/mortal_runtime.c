// Linked in front of a runtime that works: no event is ever reached, and to ask about one after exit has shut it down is fatal.

#include <stdlib.h>

static int is_gone;

static void shut_down(void) { is_gone = 1; }

__attribute__((constructor)) static void load(void) { atexit(shut_down); }

int hipEventQuery(void) {
    if (is_gone) abort();
    return 600;
}
