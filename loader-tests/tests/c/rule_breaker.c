// rule_breaker N CODE_OBJECT: uses HIP rightly up to the Nth mistake.

#include <stdio.h>
#include <stdlib.h>

int hipInit(unsigned), hipSetDevice(int), hipMalloc(void **, size_t), hipFree(void *);
int hipStreamCreateWithFlags(void **, unsigned), hipMemcpyAsync(void *, const void *, size_t, int, void *);
int hipModuleLoadData(void **, const void *), hipModuleGetFunction(void **, void *, const char *);
int hipModuleLaunchCooperativeKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
                                     void **);

int main(int argc, char **argv) {
    enum { ROOM = 1 << 20 };
    void *memory, *stream, *module, *function;
    char *image = calloc(ROOM, 1);
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file || !fread(image, 1, ROOM, file)) return 2;
    int mistake = atoi(argv[1]);

    if (mistake != 0) hipInit(0);
    hipMalloc(&memory, 16);
    hipStreamCreateWithFlags(&stream, 1);
    if (mistake == 3) hipSetDevice(1);
    hipMemcpyAsync(memory, image, mistake == 2 ? 17 : 16, 1, stream);
    hipFree(memory);
    if (mistake == 1) hipFree(memory);
    if (mistake == 4) hipSetDevice(1);
    hipModuleLoadData(&module, image);
    hipModuleGetFunction(&function, module, "lazyhip_sum");
    if (mistake == 5) free(image);
    if (mistake == 6) hipModuleLaunchCooperativeKernel(function, 31, 1, 1, 256, 1, 1, 0, stream, NULL);
    return 0;
}
