// A library that hands its constructor and destructors to the loader, so that a scenario can run in them.

#include <stdlib.h>

enum moment { CONSTRUCTOR, STATIC_DESTRUCTOR, DESTRUCTOR };

// Weak, because a preloaded library is also loaded by the programs that start valgrind.
__attribute__((weak)) void lazyhip_loader_hook(enum moment);

static void reach(enum moment moment) {
    if (lazyhip_loader_hook) lazyhip_loader_hook(moment);
}

static void static_destructor(void) { reach(STATIC_DESTRUCTOR); }

__attribute__((constructor)) static void constructor(void) {
    // In a library this is __cxa_atexit with the library's handle, which is how C++ registers a static's destructor.
    atexit(static_destructor);
    reach(CONSTRUCTOR);
}

__attribute__((destructor)) static void destructor(void) { reach(DESTRUCTOR); }
