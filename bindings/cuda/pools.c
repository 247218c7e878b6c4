/* The driver recycles a pool's handle with the peer access that the old pool had. */
#include "cuda/lifetimes.h"

enum {
    MOST_DEVICES = 64
};

bool cb_is_pool(const cb_resource *resource) {
    return resource->kind->type == &cb_type_CUmemoryPool;
}

static CUmemLocation device_location(int device) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

/* As a mask, of those not in `except`. `if_unknown` stands in for an answer that fails. */
static uint64_t devices_with_access(CUmemoryPool pool, uint64_t except, bool if_unknown) {
    __typeof__(cuDeviceGetCount) *get_count = CB_DRIVER(cuDeviceGetCount);
    __typeof__(cuMemPoolGetAccess) *get_access = CB_DRIVER(cuMemPoolGetAccess);
    int count = 0;
    if (!get_count || !get_access || get_count(&count) != CUDA_SUCCESS)
        return if_unknown ? ~except : 0;
    uint64_t devices = 0;
    for (int device = 0; device < count && device < MOST_DEVICES; device++) {
        CUmemLocation location = device_location(device);
        CUmemAccess_flags access;
        if (!(except >> device & 1) && (get_access(&access, pool, &location) == CUDA_SUCCESS
                                            ? access != CU_MEM_ACCESS_FLAGS_PROT_NONE
                                            : if_unknown))
            devices |= (uint64_t)1 << device;
    }
    return devices;
}

/* (properties). It is read when the pool gets its resource. */
const cb_hook cb_hook_pool_created = {.is_safe_only = true};

void cb_find_home_devices(cb_resource *pool, const cb_call *call) {
    const cb_hook_run *run = call ? cb_find_hook(call, &cb_hook_pool_created) : NULL;
    if (run) {
        CUmemLocation home = ((const CUmemPoolProps *)cb_hook_pointer(run, 0))->location;
        bool is_device =
            home.type == CU_MEM_LOCATION_TYPE_DEVICE && home.id >= 0 && home.id < MOST_DEVICES;
        pool->home_devices = is_device ? (uint64_t)1 << home.id : 0;
        return;
    }
    cb_resource *earlier = pool->import ? cb_retain_by_value(pool->kind->type, pool->value) : NULL;
    if (earlier) { /* peers may have been given access since */
        pool->home_devices = earlier->home_devices;
        cb_release(earlier, CB_WARN);
        return;
    }
    /* Older drivers do not tell where an imported or adopted pool is, so spare all that could be
     * it. */
    PyThreadState *thread = PyEval_SaveThread();
    pool->home_devices = devices_with_access((CUmemoryPool)pool->value, 0, true);
    PyEval_RestoreThread(thread);
}

int cb_revoke_peers(const cb_resource *pool) {
    __typeof__(cuMemPoolSetAccess) *set_access = CB_DRIVER(cuMemPoolSetAccess);
    uint64_t peers =
        set_access ? devices_with_access((CUmemoryPool)pool->value, pool->home_devices, false) : 0;
    CUresult first_failure = CUDA_SUCCESS;
    for (int device = 0; device < MOST_DEVICES; device++) {
        CUmemAccessDesc none = {device_location(device), CU_MEM_ACCESS_FLAGS_PROT_NONE};
        /* One peer a call: the driver refuses a whole list for one bad entry. */
        CUresult status =
            peers >> device & 1 ? set_access((CUmemoryPool)pool->value, &none, 1) : CUDA_SUCCESS;
        first_failure = first_failure ? first_failure : status;
    }
    return (int)first_failure;
}
