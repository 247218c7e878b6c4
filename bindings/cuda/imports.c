/* Two imports of one allocation give one pointer, and the first free unmaps it. So they share an
 * entry here, and imports and frees take turns. The lock is taken after the GIL is released and
 * given up before it is taken back, so the two cannot deadlock. */
#include "core/hooks.h"
#include "core/support/system.h"
#include "safe/resources.h"

#include <stdlib.h>
#include <string.h>

struct cb_shared_import {
    cb_shared_import *next;
    const cb_type *type;
    uint64_t value;
    size_t importers;
    bool is_given_away; /* then it has left the table, and is not ours to free */
};

enum {
    BUCKETS = 1024
};
static cb_os_mutex import_lock = CB_UNLOCKED;
static cb_shared_import *buckets[BUCKETS];
static _Thread_local cb_shared_import *last_import;

void cb_forget_imports(void) {
    import_lock = (cb_os_mutex)CB_UNLOCKED;
    memset((void *)buckets, 0, sizeof buckets);
}

static cb_shared_import **find(const cb_type *type, uint64_t value) {
    cb_shared_import **link = &buckets[cb_hash(value, BUCKETS)];
    while (*link && ((*link)->type != type || (*link)->value != value))
        link = &(*link)->next;
    return link;
}

static cb_shared_import *add_importer(const cb_type *type, uint64_t value) {
    cb_shared_import **link = find(type, value);
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (cb_shared_import){.type = type, .value = value};
    if (*link)
        (*link)->importers++;
    return *link;
}

static const cb_product *product_of(const cb_call *call) {
    return call->safe && call->layer != Py_None ? call->function->cache->lifetimes->products : NULL;
}

void cb_begin_import(cb_call *call) {
    if (product_of(call))
        cb_lock_os_mutex(&import_lock);
}

void cb_end_import(cb_call *call, int status, uint64_t value) {
    const cb_product *product = product_of(call);
    if (!product)
        return;
    last_import = status || !value ? NULL : add_importer(product->kind->type, value);
    cb_unlock_os_mutex(&import_lock);
}

cb_shared_import *cb_last_import(void) {
    return last_import;
}

void cb_leave_import(const cb_resource *resource, const cb_ending *ending, cb_outcome *outcome) {
    cb_shared_import *shared = resource->import;
    cb_lock_os_mutex(&import_lock);
    bool is_last = shared->importers == 1;
    if (is_last && ending->entry && !shared->is_given_away)
        cb_destroy(resource, ending, outcome);
    if (!outcome->must_wait) {
        if (!shared->is_given_away && (is_last || !ending->entry)) {
            *find(shared->type, shared->value) = shared->next;
            shared->is_given_away = true;
        }
        if (!--shared->importers)
            free(shared);
    }
    cb_unlock_os_mutex(&import_lock);
}
