// With -DLIBRARY, a library that has a lazyLoad of its own. Otherwise a program that calls it.
#include <dlfcn.h>
#include <stdio.h>

int lazyLoad(void);

#ifdef LIBRARY
__attribute__((noinline)) int lazyLoad(void) { return 42; }
int from_inside(void) { return lazyLoad() + 1; }
#elif defined LINKED
int main(void) { printf("%d\n", lazyLoad()); }
#else
int main(int argc, char **argv) {
    int (*from_inside)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "from_inside");
    printf("%d\n", from_inside());
}
#endif
