/* Device memory: its pools, when and where it is freed, and its way to and from other libraries. */
#pragma once

#include "cuda/capture/capture.h"

/* The details of memory that is freed on a stream. */
typedef struct {
    cb_queue *home; /* of that stream */
    bool is_from_pool;
    bool is_home_named; /* the program passed it to cuMemFreeAsync, so the free follows all its work
                         */
    bool frees_at_home; /* the choice for the next attempt; otherwise on a stream of our own */
    bool avoids_home;   /* another library was capturing it */
    bool has_home_stamp; /* it has a stamp for the work that the home had at the release */

    /* if it was allocated in a capture */
    uint64_t capture_id, capture_number;
    uint64_t thread, stream; /* `stream` is as cb_identify_stream gives it */
    bool is_used_elsewhere;  /* than on that stream */
    CUstream free_node_stream;
    cb_resource *allocation; /* a parent: see graph_allocations.c */
    bool is_left_to_graph;   /* it was released too late for a free node */

    bool is_graph_allocation; /* it is such a parent */
} cb_ordered_memory;

static inline cb_ordered_memory *cb_ordered(cb_resource *memory) {
    return memory->kind->type == &cb_type_CUdeviceptr ? cb_cuda(memory)->details : NULL;
}

/* device_memory.c */

typedef struct {
    CUdeviceptr start;
    size_t size;
    unsigned memory_type;
    int device;
} cb_allocation;

/* Zeroes, for an address that is not backed by memory. */
cb_allocation cb_allocation_at(uint64_t address);
/* The size up to the end of the allocation, or CB_UNKNOWN_SIZE. */
size_t cb_measure_memory(uint64_t address);
/* For a hook that checks the size of an argument that has been converted. False for a number, which
 * must not be read twice, and for a status module's buffer, which cuda.bindings takes unchecked. */
bool cb_has_size_to_check(const cb_call *call, int index);
/* -1 with an exception. */
Py_ssize_t cb_size_of_memory(const cb_owner *memory);
/* Calls `action` with the owner pinned. */
PyObject *cb_call_pinned(PyObject *self, PyObject *(*action)(cb_owner *memory, void *data),
                         void *data);

/* exports.c */

PyObject *cb_memory_interface(PyObject *self, void *closure);
PyObject *cb_memory_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *cb_memory_dlpack_device(PyObject *self, PyObject *none);

/* free_nodes.c, for memory that was allocated in a capture */

bool cb_postpones_free_node(cb_resource *memory);
/* Without the GIL. */
void cb_add_free_node(cb_resource *memory, cb_destruction *destruction);

/* graph_allocations.c */

bool cb_add_graph_allocation(cb_resource *memory);
void cb_leave_to_graph(cb_resource *memory);

/* pool_access.c */

/* A pool's details. */
typedef struct {
    uint64_t home_devices; /* a bit for each device that its memory is on */
} cb_pool;

bool cb_pool_created(cb_resource *pool, cb_call *call);

static inline CUmemLocation cb_device_location(int device) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}
