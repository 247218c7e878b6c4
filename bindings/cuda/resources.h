/* What CUDA adds to each resource of bindings/safe, and to each type of owner. */
#pragma once

#include "cuda/driver.h"
#include "safe/owners.h"

/* Says that the work on a queue, up to the one with this serial number, may use a resource. It has
 * a reference to the queue. See queues/queues.h. */
typedef struct {
    struct cb_queue *queue;
    uint64_t serial;
} cb_stamp;

typedef struct {
    CUcontext context;
    void *details;            /* its type's own struct, or null */
    size_t size;              /* of stream-ordered memory */
    bool is_exposed;          /* see cb_resource_hooks.exposed */
    bool has_unseen_launches; /* a graph uses it whose launches leave no stamp */
    bool lacks_free_node;     /* of a graph's allocation: see memory/graph_allocations.c */
    bool has_died;            /* as a context, or in the reset of one */
    bool has_outlived_reset;
    CUdevice reset_device;

    /* One for each queue, under the registry's lock. Null until it has one. */
    cb_stamp *stamps;
    uint32_t stamp_count, stamp_capacity;
    cb_stamp first_stamps[2];
} cb_cuda_resource;

static inline cb_cuda_resource *cb_cuda(cb_resource *resource) {
    return (cb_cuda_resource *)resource->layer;
}

typedef enum {
    CB_TRACKED,
    /* Its destroy function waits for the device, and no program reads it from the host. So it is
     * stamped only if the call is tracked anyway. */
    CB_TRACKED_WITH_OTHERS,
    /* CUDA lets queued work outlast the handle. */
    CB_UNTRACKED,
} cb_tracking;

struct cb_resource_list;

/* What is special about one type's resources. Each function is optional, and the folder that knows
 * the type sets the table from a CB_AT_LOAD function. The first group is called from the hook of
 * the same name in cb_resource_hooks. */
typedef struct cb_owner_operations {
    bool (*created)(cb_resource *resource, cb_call *call);
    void (*exposed)(cb_resource *resource);
    bool (*closing_on_stream)(cb_resource *resource, uint64_t stream);
    bool (*keeps_destroyer)(cb_resource *resource, const cb_destroyer *asked);
    void (*closed)(cb_resource *resource);
    bool (*postpones)(cb_resource *resource); /* default: cb_park_if_busy */
    void (*destroy)(cb_resource *resource, cb_destruction *destruction); /* in its context */
    void (*ended)(cb_resource *resource);
    void (*forgotten)(cb_resource *resource); /* `details` is freed afterwards */
    size_t (*measure)(uint64_t value);
    bool (*find_whole)(cb_part *part); /* of a part that was read from this type */
    bool (*hold)(cb_call *call, const cb_holding *holding);

    cb_tracking tracking;
    /* Under the registry's lock. Adds what work on the resource uses besides it and its parents. */
    void (*add_used)(cb_resource *resource, struct cb_resource_list *used);
    /* A node will use it. Gives what the node keeps. `stream` is 0 outside a capture. */
    cb_resource *(*given_to_node)(cb_resource *resource, uint64_t stream);
    /* Under the registry's lock. Whether a reset of that context takes it away. By default, that is
     * so if it was made there and its destroy function does not have CB_OUTLIVES_RESET. */
    bool (*dies_in_reset)(cb_resource *resource, CUcontext context);
    void (*died_in_reset)(cb_resource *resource);
} cb_owner_operations;

static inline const cb_owner_operations *cb_operations_for(const cb_type *type) {
    static const cb_owner_operations nothing_special;
    return type && type->operations ? type->operations : &nothing_special;
}

static inline const cb_owner_operations *cb_operations_of(const cb_resource *resource) {
    return cb_operations_for(resource->kind ? resource->kind->type : NULL);
}
