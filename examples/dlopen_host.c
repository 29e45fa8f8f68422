// A C host that runs with or without the plugin, and needs nothing of it at link time.
//
//   cc dlopen_host.c $(pkg-config --cflags lazyhip) -ldl -o dlopen_host
//   ./dlopen_host [LIBRARY]

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <lazyhip.h>

struct plugin {
    lazyhip_status (*add)(const float *, const float *, float *, size_t);
    lazyhip_status (*get_counters)(lazyhip_counters *, size_t);
    const char *(*last_error)(void);
};

// ISO C has no cast from dlsym's result to a function pointer, so the bytes are copied.
static int find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void show_starts(const struct plugin *plugin, const char *when) {
    lazyhip_counters counters;
    if (plugin->get_counters(&counters, sizeof counters) == LAZYHIP_OK)
        printf("starts %s: %llu\n", when, (unsigned long long)counters.starts);
}

int main(int argc, char **argv) {
    const float a[3] = {1, 2, 3}, b[3] = {10, 20, 30};
    float sums[3];
    struct plugin plugin;

    void *library = dlopen(argc > 1 ? argv[1] : "liblazyhip.so.0", RTLD_LAZY);
    if (!library || !find(library, "lazyhip_add", &plugin.add) ||
        !find(library, "lazyhip_get_counters", &plugin.get_counters) ||
        !find(library, "lazyhip_last_error", &plugin.last_error)) {
        fprintf(stderr, "no plugin: %s\n", dlerror());
        return 1;
    }

    show_starts(&plugin, "after dlopen");
    if (plugin.add(a, b, sums, 3) != LAZYHIP_OK) {
        fprintf(stderr, "cannot add: %s\n", plugin.last_error());
        return 1;
    }
    printf("sums: %g %g %g\n", sums[0], sums[1], sums[2]);
    show_starts(&plugin, "after the first call");
    return dlclose(library);
}
