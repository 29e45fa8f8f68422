// Compiles or links a kernel at run time, for whichever target the device reports. usage: compiles compile|link
// With LINKER, it is a libhiprtc whose linker gives its input back, followed by the number of the current device.

#include <string.h>

#include "hip.h"

enum { SPIRV = 103, NOT_SUPPORTED = 801 };

#ifdef LINKER
#pragma GCC diagnostic ignored "-Wunused-parameter"
int hiprtcLinkCreate(unsigned count, int *options, void **values, char **state) { return !(*state = calloc(1, 64)); }
int hiprtcLinkAddData(char *state, int kind, char *data, size_t size) { return !strncat(state, data, size); }
int hiprtcLinkAddFile(char *state, int kind, char *path) { return 7; }
int hiprtcLinkDestroy(char *state) { return free(state), 0; }

int hiprtcLinkComplete(char *state, char **image, size_t *size) {
    int device, status = hipGetDevice(&device);
    sprintf(state + strlen(state), " %d", device);
    return *image = state, *size = strlen(state), status;
}
#else
#include <dlfcn.h>

#define CALL(name, ...) ((int (*)())dlsym(RTLD_DEFAULT, #name))(__VA_ARGS__)

static void compile(void) {
    static char code[1 << 16];
    handle program, module, function, memory;
    int answer = 0;
    OK(CALL(hiprtcCreateProgram, &program, "extern \"C\" __global__ void put(int *to) { *to = 42; }", "put", 0, NULL, NULL));
    OK(CALL(hiprtcCompileProgram, program, 0, NULL));
    OK(CALL(hiprtcGetCode, program, code));
    OK(CALL(hipModuleLoadData, &module, code));
    OK(CALL(hipModuleGetFunction, &function, module, "put"));
    OK(CALL(hipMalloc, &memory, sizeof answer));
    OK(CALL(hipModuleLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&memory}, NULL));
    OK(CALL(hipMemcpy, &answer, memory, sizeof answer, TO_HOST));
    printf("%d\n", answer);
}

static void link_twice(void) {
    for (int round = 0; round < 2; round++) {
        handle linker;
        char *image;
        size_t size;
        if (CALL(hipLinkCreate, 0, NULL, NULL, &linker) == NOT_SUPPORTED) continue;
        OK(CALL(hipLinkAddData, linker, SPIRV, "device", strlen("device"), "input", 0, NULL, NULL));
        CHECK(CALL(hipLinkAddData, linker, SPIRV, "device", SIZE_MAX / 2, "input", 0, NULL, NULL) == 200);
        CHECK(CALL(hipLinkAddFile, linker, SPIRV, "absent", 0, NULL, NULL) == 9);
        OK(CALL(hipLinkComplete, linker, &image, &size));
        printf("%.*s\n", (int)size, image);
        OK(CALL(hipLinkDestroy, linker));
        CHECK(CALL(hipLinkDestroy, linker) == 1);
    }
}

int main(int count, char **words) { count > 1 && strcmp(words[1], "link") == 0 ? link_twice() : compile(); }
#endif
