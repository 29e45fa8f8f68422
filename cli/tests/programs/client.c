/* Prints the runtime's major version. Then opens each argument, and frees through it what the first allocated. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef LINKED
int hipRuntimeGetVersion(int *);
int hipMalloc(void **, size_t);
#define FIRST(function) function
#else
#define FIRST(function) ((int (*)())dlsym(dlopen(argv[1], RTLD_NOW), #function))
#endif

int main(int argc, char **argv) {
    int version;
    if (FIRST(hipRuntimeGetVersion)(&version) != 0) return 1;
    printf("HIP %d\n", version / 10000000);
    for (int i = 1; i < argc; i++) {
        void *memory, *library = dlopen(argv[i], RTLD_NOW);
        if (!library || FIRST(hipMalloc)(&memory, (size_t)64) != 0) return 2;
        if (((int (*)(void *))dlsym(library, "hipFree"))(memory) != 0) return 3;
    }
    return 0;
}
