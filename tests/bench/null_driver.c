/* A libcuda.so.1 that sets its outputs and succeeds, so that a timing holds the binding alone.
 * Parameters after the last one that a function uses are left out. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "null_library.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SYMBOL_FOUND,
    SYMBOL_NOT_FOUND
};

static char context;
static char host_memory[4096];
/* A kernel's handle is the element whose index is its number of parameters. */
static char kernels[257];

SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxRecordEvent)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuInit)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuMemDiscardBatchAsync)
SUCCEEDS(cuMemFreeAsync)
SUCCEEDS(cuMemFreeHost)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuMemcpyHtoDAsync_v2)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamBatchMemOp_v2)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)

WRITES(cuCtxGetCurrent, void *, &context)
WRITES(cuCtxGetDevice, int, 0)
WRITES(cuCtxPopCurrent_v2, void *, &context)
WRITES(cuDeviceGet, int, 0)
WRITES(cuDeviceGetAttribute, int, 132)
WRITES(cuDevicePrimaryCtxRetain, void *, &context)
WRITES(cuDriverGetVersion, int, 13000)
WRITES(cuMemAllocHost_v2, void *, host_memory)
WRITES(cuPointerGetAttribute, int, 0)

ANSWERS(cuFuncGetParamCount, size_t, (size_t)((char *)handle - kernels))
ANSWERS(cuStreamGetCaptureInfo_v2, int, 0)
ANSWERS(cuStreamGetCtx, void *, &context)
ANSWERS(cuStreamGetId, uint64_t, (uintptr_t)handle)
ANSWERS(cuStreamIsCapturing, int, 0)

CREATES(cuEventCreate)
CREATES(cuGraphAddEmptyNode)
CREATES(cuGraphAddKernelNode_v2)
CREATES(cuGraphCreate)
CREATES(cuMemAllocAsync)
CREATES(cuModuleLoadData)
CREATES(cuStreamCreate)

typedef struct user_object {
    void *data;
    void (*destroy)(void *);
    struct user_object *next;
} user_object;

/* The benchmark has one graph at a time, and each user object has one reference. */
static user_object *in_graph;

int cuUserObjectCreate(user_object **object, void *data, void (*destroy)(void *)) {
    if ((*object = malloc(sizeof **object)) == NULL)
        return INVALID_VALUE;
    **object = (user_object){data, destroy, NULL};
    return SUCCESS;
}

int cuUserObjectRelease(user_object *object) {
    object->destroy(object->data);
    free(object);
    return SUCCESS;
}

int cuGraphRetainUserObject(void *graph, user_object *object) {
    (void)graph;
    object->next = in_graph;
    in_graph = object;
    return SUCCESS;
}

int cuGraphDestroy(void) {
    for (user_object *next; in_graph != NULL; in_graph = next) {
        next = in_graph->next;
        cuUserObjectRelease(in_graph);
    }
    return SUCCESS;
}

/* The graph's handle is its number of nodes, if it is small enough to be one. */
int cuGraphGetNodes(uintptr_t graph, uintptr_t *nodes, size_t *count) {
    if (nodes == NULL)
        *count = graph <= 1000000 ? graph : 3;
    for (size_t i = 0; nodes != NULL && i < *count; i++)
        nodes[i] = 256 * (i + 1);
    return SUCCESS;
}

int cuDeviceGetName(char *name, int size) {
    snprintf(name, size, "null driver");
    return SUCCESS;
}

/* A failed call writes two lines to the log, which always has its full 100. */
#define LOG_ENTRY                                                                                  \
    "[12:00:00.000][139637976727552][CUDA][E] The size of an allocation must not be zero\n"        \
    "[12:00:00.000][139637976727552][CUDA][E] Returning 1 (CUDA_ERROR_INVALID_VALUE) from "        \
    "cuMemAlloc_v2\n"
enum {
    LOG_ENTRIES = 50
};
static unsigned failures = LOG_ENTRIES;

int cuMemAlloc_v2(uintptr_t *address, size_t size) {
    if (!size) {
        failures++;
        return INVALID_VALUE;
    }
    *address = new_handle();
    return SUCCESS;
}

WRITES(cuLogsCurrent, unsigned, failures)

int cuLogsDumpToMemory(unsigned *iterator, char *buffer, size_t *size) {
    size_t entries = iterator ? failures - *iterator : LOG_ENTRIES, room = *size;
    const size_t length = sizeof LOG_ENTRY - 1;
    for (*size = 0; entries-- && *size < LOG_ENTRIES * length && *size + length <= room;
         *size += length)
        memcpy(buffer + *size, LOG_ENTRY, length);
    if (iterator)
        *iterator = failures;
    return SUCCESS;
}

/* Names and parameters are those of workload.py. */
int cuModuleGetFunction(char **function, void *module, const char *name) {
    (void)module;
    *function = &kernels[strtoul(name + 1, NULL, 10) % sizeof kernels];
    return SUCCESS;
}

int cuFuncGetParamInfo(const char *function, size_t index, size_t *offset, size_t *size) {
    static const size_t offsets[] = {0, 8, 16, 24, 28, 32};
    if (index >= (size_t)(function - kernels))
        return INVALID_VALUE;
    size_t place = index % 5;
    *offset = index / 5 * offsets[5] + offsets[place];
    if (size != NULL)
        *size = offsets[place + 1] - offsets[place];
    return SUCCESS;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        int *symbol_status) {
    (void)version, (void)flags;
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    *function = dlsym(library, name);
    for (int suffix = 2; *function == NULL && suffix <= 4; suffix++) {
        char symbol[256];
        snprintf(symbol, sizeof symbol, "%s_v%d", name, suffix);
        *function = dlsym(library, symbol);
    }
    if (symbol_status != NULL)
        *symbol_status = *function != NULL ? SYMBOL_FOUND : SYMBOL_NOT_FOUND;
    return SUCCESS;
}
