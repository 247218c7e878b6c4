/* Two imports of one allocation give one pointer, and the first free unmaps it. So they share an
 * entry here, and imports and frees take turns. The lock is taken after the GIL is released and
 * given up before it is taken back, so the two cannot deadlock. */
#include "core/calls/named_hooks.h"
#include "core/support/system.h"
#include "safe/resources.h"

#include <stdlib.h>

struct cb_shared_import {
    size_t importers;
    bool is_given_away; /* an importer was detached, so the memory is not ours to free */
};

static cb_os_mutex import_lock = CB_UNLOCKED;
static cb_table imports;

void cb_forget_imports(void) {
    import_lock = (cb_os_mutex)CB_UNLOCKED;
    imports = (cb_table){0};
}

/* Handles of two types can have one value. No address uses the top bits. */
static uint64_t key_of(const cb_type *type, uint64_t value) {
    return value ^ (uintptr_t)type << 44;
}

static cb_shared_import *add_importer(uint64_t key) {
    cb_shared_import *shared = cb_table_get(&imports, key);
    if (!shared && (shared = calloc(1, sizeof *shared)) && !cb_table_put(&imports, key, shared)) {
        free(shared);
        return NULL;
    }
    if (shared)
        shared->importers++;
    return shared;
}

static void begin_import(cb_hook_run *Py_UNUSED(run)) {
    cb_lock_os_mutex(&import_lock);
}

static void end_import(cb_hook_run *run) {
    const cb_type *type = run->call->function->cache->lifetimes->products->kind->type;
    uint64_t value =
        cb_read_bits(CB_ARGUMENTS(shared, run)->output.value, type->size, type->is_signed);
    if (!run->call->status && value)
        run->data = add_importer(key_of(type, value));
    cb_unlock_os_mutex(&import_lock);
}

/* The hook for the rule word `shared`. */
const cb_hook cb_hook_shared = {
    .is_safe_only = true, .before_without_gil = begin_import, .after_without_gil = end_import};

cb_shared_import *cb_import_of(const cb_call *call) {
    return cb_find_hook(call, &cb_hook_shared)->data;
}

void cb_leave_import(cb_resource *resource, cb_destruction *destruction) {
    cb_shared_import *shared = resource->import;
    cb_lock_os_mutex(&import_lock);
    bool is_last = shared->importers == 1;
    if (is_last && destruction->entry && !shared->is_given_away)
        cb_resource_hooks.destroy(resource, destruction);
    else
        destruction->is_destroyed = true;
    if (!destruction->waits_in) {
        if (!shared->is_given_away && (is_last || !destruction->entry)) {
            cb_table_remove(&imports, key_of(resource->kind->type, resource->value));
            shared->is_given_away = true;
        }
        if (!--shared->importers)
            free(shared);
    }
    cb_unlock_os_mutex(&import_lock);
}
