/* A pool stays alive while it is a device's current pool. */
#include "core/callbacks/callbacks.h"
#include "cuda/memory/memory.h"

#include <stdlib.h>

/* A pool that the program has made current for one location and type of allocation. */
typedef struct choice {
    CUmemLocation location;
    CUmemAllocationType type;
    cb_resource *pool;
    struct choice *next;
} choice;

/* Under the registry's lock. */
static choice *choices;

/* Unlinks the choice that has the pool of `wanted`, or if that is null, its location and type. */
static choice *take_choice(const choice *wanted) {
    cb_lock_registry();
    choice **link = &choices;
    while (*link && (wanted->pool ? (*link)->pool != wanted->pool
                                  : (*link)->type != wanted->type ||
                                        (*link)->location.type != wanted->location.type ||
                                        (*link)->location.id != wanted->location.id))
        link = &(*link)->next;
    choice *taken = *link;
    if (taken)
        *link = taken->next;
    cb_unlock_registry();
    return taken;
}

static void drop_choice(choice *taken) {
    cb_release(taken ? taken->pool : NULL, CB_WARN);
    free(taken);
}

static void choose(choice place, CUmemoryPool pool) {
    choice *earlier = take_choice(&place);
    place.pool = cb_retain_by_value(&cb_type_CUmemoryPool, (uintptr_t)pool);
    choice *chosen = place.pool ? malloc(sizeof *chosen) : NULL;
    if (chosen) {
        cb_lock_registry();
        place.next = choices;
        *(choices = chosen) = place;
        cb_unlock_registry();
    }
    drop_choice(earlier);
}

static void keep_pool_of_device(cb_hook_run *run) {
    const cb_device_pool_chosen_arguments *given = CB_ARGUMENTS(device_pool_chosen, run);
    if (run->call->succeeded)
        choose((choice){.location = cb_device_location(given->device.value),
                        .type = CU_MEM_ALLOCATION_TYPE_PINNED},
               given->pool.value);
}

const cb_hook cb_hook_device_pool_chosen = {.after = keep_pool_of_device};

static void keep_pool_of_location(cb_hook_run *run) {
    const cb_pool_chosen_arguments *given = CB_ARGUMENTS(pool_chosen, run);
    const CUmemLocation *location = given->location.value;
    if (run->call->succeeded && location)
        choose((choice){.location = *location, .type = (CUmemAllocationType)given->type.value},
               given->pool.value);
}

const cb_hook cb_hook_pool_chosen = {.after = keep_pool_of_location};

static void choose_default_pool(choice *ended) {
    CUmemoryPool pool, ours = (CUmemoryPool)ended->pool->value;
    int device = ended->location.id;
    if (ended->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
        ended->type == CU_MEM_ALLOCATION_TYPE_PINNED) {
        if (!CB_CALL_DRIVER(cuDeviceGetMemPool, &pool, device) && pool == ours &&
            !CB_CALL_DRIVER(cuDeviceGetDefaultMemPool, &pool, device))
            (void)CB_CALL_DRIVER(cuDeviceSetMemPool, device, pool);
        return;
    }
#if CUDA_VERSION >= 13000
    if (!CB_CALL_DRIVER(cuMemGetMemPool, &pool, &ended->location, ended->type) && pool == ours &&
        !CB_CALL_DRIVER(cuMemGetDefaultMemPool, &pool, &ended->location, ended->type))
        (void)CB_CALL_DRIVER(cuMemSetMemPool, &ended->location, ended->type, pool);
#endif
}

/* Destroying a current pool makes the default pool current again. Do that at the close, since
 * the pool's allocations may delay its destruction. */
static void pool_closed(cb_resource *pool) {
    for (choice *ended; (ended = take_choice(&(choice){.pool = pool})); drop_choice(ended)) {
        if (cb_callback_depth)
            continue;
        PyThreadState *thread = PyEval_SaveThread();
        int mode = cb_relax_capture_mode();
        choose_default_pool(ended);
        cb_restore_capture_mode(mode);
        PyEval_RestoreThread(thread);
    }
}

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations pools = {
        .tracking = CB_UNTRACKED, .created = cb_pool_created, .closed = pool_closed};
    cb_type_CUmemoryPool.operations = &pools;
}
