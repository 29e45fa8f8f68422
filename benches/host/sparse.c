// sparse RUNTIMES: links rocSPARSE and never uses the GPU. It fails unless the runtimes that are loaded are the
// ones named: "amd", "lazyhip" or "both".

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

int rocsparse_create_mat_descr(void **description);

int main(int count, char **arguments) {
    void *description = NULL;
    if (count != 2 || rocsparse_create_mat_descr(&description) || !description) return 1;
    const char *loaded = !dlsym(RTLD_DEFAULT, "lazyhip_abi_version") ? "amd" : dlsym(RTLD_DEFAULT, "hsa_init") ? "both" : "lazyhip";
    return strcmp(loaded, arguments[1]) != 0;
}
