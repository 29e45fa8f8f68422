// A library that hands its constructor and destructors to the loader, so that a scenario can run in them.

#include <stdlib.h>

enum moment { CONSTRUCTOR, STATIC_DESTRUCTOR, DESTRUCTOR };

void lazyhip_loader_hook(enum moment);

static void static_destructor(void) { lazyhip_loader_hook(STATIC_DESTRUCTOR); }

__attribute__((constructor)) static void constructor(void) {
    // In a library this is __cxa_atexit with the library's handle, which is how C++ registers a static's destructor.
    atexit(static_destructor);
    lazyhip_loader_hook(CONSTRUCTOR);
}

__attribute__((destructor)) static void destructor(void) { lazyhip_loader_hook(DESTRUCTOR); }
