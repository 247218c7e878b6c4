/* Two imports of one allocation give one pointer, and the first free unmaps it. So they share a
 * resource, and imports and frees take turns. The lock is taken after the GIL is released and
 * given up before it is taken back, so the two cannot deadlock. */
#include "runtime/safe_hooks.h"
#include "runtime/system.h"
#include "safe/resources.h"

static cb_mutex import_lock = CB_UNLOCKED;

static _Thread_local struct {
    cb_resource *resource;
    bool is_new;
} last_import;

void cb_lock_imports(void) {
    cb_lock_mutex(&import_lock);
}

void cb_unlock_imports(void) {
    cb_unlock_mutex(&import_lock);
}

void cb_reset_import_lock(void) {
    import_lock = (cb_mutex)CB_UNLOCKED;
}

static const cb_product *product_of(const cb_call *call) {
    return call->safe && call->layer != Py_None ? call->function->cache->lifetimes->products : NULL;
}

void cb_begin_import(cb_call *call) {
    if (product_of(call))
        cb_lock_imports();
}

/* It is complete enough to be destroyed, since another thread can find it from now on. */
static cb_resource *new_import(const cb_product *product, uint64_t value) {
    cb_resource *resource = cb_new_resource(product->kind, value);
    if (!resource)
        return NULL;
    resource->is_shared = true;
    resource->destroyer = product->destroyer;
    resource->arguments[0] = value;
    cb_register(resource, value);
    return resource;
}

void cb_end_import(cb_call *call, int status, uint64_t value) {
    const cb_product *product = product_of(call);
    if (!product)
        return;
    cb_resource *open = !status && value ? cb_use_by_value(product->kind->type, value) : NULL;
    last_import.is_new = !open;
    last_import.resource = open || status || !value ? open : new_import(product, value);
    cb_unlock_imports();
}

cb_resource *cb_take_import(bool *is_new) {
    cb_resource *resource = last_import.resource;
    last_import.resource = NULL;
    *is_new = last_import.is_new;
    return resource;
}
