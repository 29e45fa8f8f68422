// The HIP functions that the test programs call, so that they need no ROCm to build.

#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

typedef struct { unsigned x, y, z; } dim3;
typedef void *handle;

// With STUB, this file is a libamdhip64 to link against, which no call must reach.
#ifdef STUB
#define DECLARE(signature) signature { abort(); }
#else
#define DECLARE(signature) signature;
#endif

DECLARE(int hipInit(unsigned flags))
DECLARE(int hipGetDeviceCount(int *count))
DECLARE(int hipGetDevice(int *device))
DECLARE(int hipSetDevice(int device))
DECLARE(int hipGetDevicePropertiesR0600(void *properties, int device))
DECLARE(int hipDeviceGetAttribute(int *value, int attribute, int device))
DECLARE(int hipDeviceSynchronize(void))
DECLARE(int hipDeviceReset(void))
DECLARE(int hipDeviceCanAccessPeer(int *can, int device, int peer))
DECLARE(int hipDeviceEnablePeerAccess(int peer, unsigned flags))
DECLARE(int hipDeviceDisablePeerAccess(int peer))
DECLARE(int hipGetLastError(void))
DECLARE(int hipPeekAtLastError(void))
DECLARE(int hipGetProcAddress(const char *name, void *function, int version, uint64_t flags, int *status))
DECLARE(int hipMemGetInfo(size_t *free, size_t *total))
DECLARE(int hipMalloc(handle *memory, size_t size))
DECLARE(int hipFree(handle memory))
DECLARE(int hipHostMalloc(handle *memory, size_t size, unsigned flags))
DECLARE(int hipMallocManaged(handle *memory, size_t size, unsigned flags))
DECLARE(int hipHostRegister(void *memory, size_t size, unsigned flags))
DECLARE(int hipHostUnregister(void *memory))
DECLARE(int hipMallocAsync(handle *memory, size_t size, handle stream))
DECLARE(int hipFreeAsync(handle memory, handle stream))
DECLARE(int hipDeviceGetDefaultMemPool(handle *pool, int device))
DECLARE(int hipMemPoolSetAttribute(handle pool, int attribute, void *value))
DECLARE(int hipMemPoolSetAccess(handle pool, const void *list, size_t count))
DECLARE(int hipMemcpy(void *to, const void *from, size_t size, int kind))
DECLARE(int hipMemcpy_spt(void *to, const void *from, size_t size, int kind))
DECLARE(int hipMemcpyAsync(void *to, const void *from, size_t size, int kind, handle stream))
DECLARE(int hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size, handle stream))
DECLARE(int hipMemcpyBatchAsync(void **to, void **from, size_t *sizes, size_t count, void *attributes, size_t *firsts,
                                size_t attribute_count, size_t *failed, handle stream))
DECLARE(int hipMemsetAsync(handle memory, int value, size_t size, handle stream))
DECLARE(int hipStreamCreate(handle *stream))
DECLARE(int hipStreamCreateWithFlags(handle *stream, unsigned flags))
DECLARE(int hipStreamWaitEvent(handle stream, handle event, unsigned flags))
DECLARE(int hipStreamSynchronize(handle stream))
DECLARE(int hipStreamDestroy(handle stream))
DECLARE(int hipLaunchHostFunc(handle stream, void (*function)(void *), void *argument))
DECLARE(int hipEventCreate(handle *event))
DECLARE(int hipEventRecord(handle event, handle stream))
DECLARE(int hipEventElapsedTime(float *milliseconds, handle start, handle stop))
DECLARE(int hipEventDestroy(handle event))
DECLARE(int hipModuleLoadData(handle *module, const void *image))
DECLARE(int hipModuleGetFunction(handle *function, handle module, const char *name))
DECLARE(int hipModuleUnload(handle module))
DECLARE(int hipModuleLaunchKernel(handle function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                                  unsigned block_z, unsigned shared, handle stream, void **arguments, void **extra))
DECLARE(int hipLaunchKernel(const void *key, dim3 grid, dim3 block, void **arguments, size_t shared, handle stream))
DECLARE(int hipStreamBeginCapture(handle stream, int mode))
DECLARE(int hipStreamEndCapture(handle stream, handle *graph))
DECLARE(int hipGraphCreate(handle *graph, unsigned flags))
DECLARE(int hipGraphAddEmptyNode(handle *node, handle graph, const handle *after, size_t count))
DECLARE(int hipGraphAddDependencies(handle graph, const handle *from, const handle *to, size_t count))
DECLARE(int hipGraphDestroyNode(handle node))
DECLARE(int hipGraphInstantiateWithFlags(handle *executable, handle graph, unsigned long long flags))
DECLARE(int hipGraphLaunch(handle executable, handle stream))
DECLARE(int hipGraphExecDestroy(handle executable))
DECLARE(int hipGraphDestroy(handle graph))
DECLARE(handle __hipRegisterFatBinary(const void *wrapper))
DECLARE(void __hipRegisterFunction(handle binary, const void *key, const char *name, const char *same_name, int limit,
                                   void *thread, void *block, void *block_size, void *grid_size, void *warp_size))
DECLARE(void __hipRegisterManagedVar(handle binary, void *slot, void *initial, const char *name, size_t size, unsigned align))
DECLARE(void __hipUnregisterFatBinary(handle binary))

enum { TO_DEVICE = 1, TO_HOST = 2 };
