// Opens a library, calls its `race`, and closes it.
#include <dlfcn.h>

#include "check.h"

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    CHECK(library);
    OK(((int (*)(void))dlsym(library, "race"))());
    return dlclose(library);
}
