/* Memory pools: clearing the access that a new pool inherits, and keeping a pool alive while it
 * is a device's current pool. */
#include "core/callbacks/callbacks.h"
#include "core/calls/named_hooks.h"
#include "cuda/lifetimes.h"

#include <stdlib.h>

enum {
    MOST_DEVICES = 64
};

static CUmemLocation device_location(int device) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

/* A mask of the devices that can access the pool, leaving out those in `except`. */
static uint64_t devices_with_access(CUmemoryPool pool, uint64_t except) {
    int count = 0;
    if (CB_CALL_DRIVER(cuDeviceGetCount, &count))
        return 0;
    uint64_t devices = 0;
    for (int device = 0; device < count && device < MOST_DEVICES; device++) {
        CUmemLocation location = device_location(device);
        CUmemAccess_flags access;
        if (!(except >> device & 1) &&
            !CB_CALL_DRIVER(cuMemPoolGetAccess, &access, pool, &location) &&
            access != CU_MEM_ACCESS_FLAGS_PROT_NONE)
            devices |= (uint64_t)1 << device;
    }
    return devices;
}

static uint64_t home_devices(const CUmemPoolProps *properties) {
    CUmemLocation home = properties->location;
    bool is_device =
        home.type == CU_MEM_LOCATION_TYPE_DEVICE && home.id >= 0 && home.id < MOST_DEVICES;
    return is_device ? (uint64_t)1 << home.id : 0;
}

/* The driver recycles a pool's handle with the access that the old pool had. Revoking that when the
 * old one is destroyed would fault the work that is still queued. */
static void clear_inherited_access(cb_hook_run *run) {
    enum {
        LAST_HOST_LOCATION = 4 /* CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, which old headers lack */
    };
    const CUmemPoolProps *properties = cb_hook_pointer(run, 0);
    if (run->call->status || !properties ||
        properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        (int)properties->location.type > LAST_HOST_LOCATION)
        return;
    CUmemoryPool pool = cb_read_pointer(cb_hook_pointer(run, 1));
    int mode = cb_relax_capture_mode();
    uint64_t peers = devices_with_access(pool, home_devices(properties));
    for (int device = 0; device < MOST_DEVICES; device++) {
        /* One peer a call: the driver refuses a whole list for one bad entry. */
        CUmemAccessDesc none = {device_location(device), CU_MEM_ACCESS_FLAGS_PROT_NONE};
        if (peers >> device & 1)
            (void)CB_CALL_DRIVER(cuMemPoolSetAccess, pool, &none, 1);
    }
    cb_restore_capture_mode(mode);
}

/* Hook arguments: (properties, the new pool). */
const cb_hook cb_hook_pool_created = {.is_safe_only = true,
                                      .after_without_gil = clear_inherited_access};

void cb_pool_created(cb_resource *pool, const cb_call *call) {
    pool->announces_close = true;
    const cb_hook_run *run = call ? cb_find_hook(call, &cb_hook_pool_created) : NULL;
    if (run) {
        pool->home_devices = cb_hook_pointer(run, 0) ? home_devices(cb_hook_pointer(run, 0)) : 0;
        return;
    }
    cb_resource *earlier = pool->import ? cb_retain_by_value(pool->kind->type, pool->value) : NULL;
    if (earlier) { /* peers may have been given access since */
        pool->home_devices = earlier->home_devices;
        cb_release(earlier, CB_WARN);
        return;
    }
    /* Older drivers do not tell where an imported or adopted pool is. */
    PyThreadState *thread = PyEval_SaveThread();
    pool->home_devices = devices_with_access((CUmemoryPool)pool->value, 0);
    PyEval_RestoreThread(thread);
}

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

static void keep_chosen_pool(cb_hook_run *run) {
    bool is_of_device = run->argument_count == 2;
    if (!run->call->succeeded || (!is_of_device && !cb_hook_pointer(run, 1)))
        return;
    choice place = {.location = is_of_device ? device_location((int)run->arguments[1].value)
                                             : *(const CUmemLocation *)cb_hook_pointer(run, 1),
                    .type = is_of_device ? CU_MEM_ALLOCATION_TYPE_PINNED
                                         : (CUmemAllocationType)run->arguments[2].value};
    choice *earlier = take_choice(&place);
    place.pool = cb_retain_by_value(&cb_type_CUmemoryPool, run->arguments[0].value);
    choice *chosen = place.pool ? malloc(sizeof *chosen) : NULL;
    if (chosen) {
        cb_lock_registry();
        place.next = choices;
        *(choices = chosen) = place;
        cb_unlock_registry();
    }
    drop_choice(earlier);
}

/* Hook arguments: (pool, device), or (pool, location, allocation type). */
const cb_hook cb_hook_pool_chosen = {.after = keep_chosen_pool};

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
void cb_pool_closed(cb_resource *pool) {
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
