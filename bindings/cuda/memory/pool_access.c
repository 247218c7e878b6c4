/* Which devices can reach a new pool. */
#include "cuda/memory/memory.h"

#include <stdlib.h>

enum {
    MOST_DEVICES = 64
};

/* A mask of the devices that can access the pool, leaving out those in `except`. */
static uint64_t devices_with_access(CUmemoryPool pool, uint64_t except) {
    int count = 0;
    if (CB_CALL_DRIVER(cuDeviceGetCount, &count))
        return 0;
    uint64_t devices = 0;
    for (int device = 0; device < count && device < MOST_DEVICES; device++) {
        CUmemLocation location = cb_device_location(device);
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
    const CUmemPoolProps *properties = CB_ARGUMENTS(pool_created, run)->properties.value;
    if (run->call->status || !properties ||
        properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        (int)properties->location.type > LAST_HOST_LOCATION)
        return;
    CUmemoryPool pool = *CB_ARGUMENTS(pool_created, run)->pool.value;
    int mode = cb_relax_capture_mode();
    uint64_t peers = devices_with_access(pool, home_devices(properties));
    for (int device = 0; device < MOST_DEVICES; device++) {
        /* One peer a call: the driver refuses a whole list for one bad entry. */
        CUmemAccessDesc none = {cb_device_location(device), CU_MEM_ACCESS_FLAGS_PROT_NONE};
        if (peers >> device & 1)
            (void)CB_CALL_DRIVER(cuMemPoolSetAccess, pool, &none, 1);
    }
    cb_restore_capture_mode(mode);
}

const cb_hook cb_hook_pool_created = {.is_safe_only = true,
                                      .after_without_gil = clear_inherited_access};

static uint64_t find_home_devices(const cb_resource *pool, const cb_call *call) {
    const cb_hook_run *run = call ? cb_find_hook(call, &cb_hook_pool_created) : NULL;
    if (run) {
        const CUmemPoolProps *properties = CB_ARGUMENTS(pool_created, run)->properties.value;
        return properties ? home_devices(properties) : 0;
    }
    cb_resource *earlier = pool->import ? cb_retain_by_value(pool->kind->type, pool->value) : NULL;
    const cb_pool *known = earlier ? cb_cuda(earlier)->details : NULL;
    uint64_t devices = known ? known->home_devices : 0; /* peers may have been given access since */
    cb_release(earlier, CB_WARN);
    if (known)
        return devices;
    /* Older drivers do not tell where an imported or adopted pool is. */
    CB_WITHOUT_GIL(devices = devices_with_access((CUmemoryPool)pool->value, 0));
    return devices;
}

bool cb_pool_created(cb_resource *pool, cb_call *call) {
    cb_pool *own = cb_cuda(pool)->details = malloc(sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    own->home_devices = find_home_devices(pool, call);
    pool->announces_close = true;
    return true;
}
