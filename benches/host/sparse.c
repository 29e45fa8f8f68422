// sparse RUNTIMES: links rocSPARSE and never uses the GPU. It fails unless the runtimes that are loaded are the
// ones named: "neither", "amd", "lazyhip" or "both".

#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

int rocsparse_create_mat_descr(void **description);

int main(int count, char **arguments) {
    void *description = NULL;
    if (count != 2 || rocsparse_create_mat_descr(&description) || !description) return 1;
    static const char *const names[2][2] = {{"neither", "amd"}, {"lazyhip", "both"}};
    return strcmp(names[!!dlsym(RTLD_DEFAULT, "lazyhip_abi_version")][!!dlsym(RTLD_DEFAULT, "hsa_init")], arguments[1]) != 0;
}
