// Starts the library that it is given, and prints the device's name or the reason that there is none.
// With PLANTED defined it is a library instead, which says that it has been loaded.

#include <dlfcn.h>
#include <stdio.h>

#include "lazyhip.h"

#ifdef PLANTED
__attribute__((constructor)) static void announce(void) { puts("planted code ran"); }
#else
#define CALL(name) ((__typeof__(&name))dlsym(library, #name))

int main(int count, char **arguments) {
    void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library) return 2;
    lazyhip_device device;
    int failed = CALL(lazyhip_get_device)(0, &device, sizeof device) != LAZYHIP_OK;
    puts(failed ? CALL(lazyhip_last_error)() : device.name);
    return failed;
}
#endif
