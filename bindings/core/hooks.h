/* How the core reaches the layers above it without naming them.
 *
 * A layer fills in its entries from a CB_AT_LOAD function. Each entry has a default, so the core
 * works alone. For the hooks that a rule gives to one function, see calls/named_hooks.h. */
#pragma once

#include "core/calls/site.h"

/* Runs when the extension is loaded, before Python calls it. It may not use Python. */
#define CB_AT_LOAD __attribute__((constructor)) static void

struct cb_struct;

extern struct cb_hooks {
    /* For a call that `is_watched`, in this order. Its arguments are still pinned. */
    void (*after_entry)(cb_call *call); /* without the GIL, after a success */
    void (*make_owners)(cb_call *call); /* in a safe call; may replace the outputs */
    void (*after_call)(cb_call *call);  /* after the named hooks */

    /* At the end of a safe call, and before one that makes owners, if CB_LAYERS_HAVE_WORK. */
    void (*do_deferred_work)(void);

    /* About handles with the flag CB_OWNER. */
    void (*closed_and_unpinned)(cb_state *owner);
    void (*destroyed)(cb_state *owner);
    void (*released)(cb_call *call, int index);
    void (*moved)(cb_call *call, int index, uint64_t count);
    bool (*is_buffer)(PyObject *owner);
    /* How many bytes it has, or SIZE_MAX. It need not look further than `needed`. */
    size_t (*size_of)(PyObject *owner, size_t needed, bool *is_read_only);

    /* About arrays. By default nothing is ordered. */
    bool (*order_after)(cb_call *call, uint64_t stream);
    /* The stream that a producer may make wait, in DLPack's numbering; or 0. */
    uint64_t (*stream_to_order)(cb_call *call);

    /* Kernel arguments. By default, only an address or a buffer of addresses is taken. */
    bool (*store_kernel_params)(const cb_site *site, PyObject *object, void *to);
    bool (*store_launch_extra)(const cb_site *site, PyObject *object, void *to);
    void *(*convert_kernel_params)(cb_call *call, int index, int kernel);
    /* For a block that `has_arguments`, in the struct at `data`. */
    bool (*check_kernel_params)(const cb_site *site, struct cb_struct *root, const char *data,
                                struct cb_struct *block);

    /* The bytes in an item of what the handle holds, which may be null. By default, 1. */
    size_t (*item_size_of)(uint64_t handle);

    /* The call's callback may go into a graph. By default, it is kept for good if it is not `once`.
     */
    void (*scope_stream)(cb_call *call, void *stream);
    void (*scope_graph)(cb_call *call, void *graph);
    void (*scope_node)(cb_call *call, void *node);
} cb_hooks;

/* A layer's functions for the module _native. */
typedef struct cb_method_list {
    PyMethodDef *methods;
    struct cb_method_list *next;
} cb_method_list;

void cb_register_methods(cb_method_list *list);
int cb_add_registered_methods(PyObject *module);

static inline void cb_unpin(cb_state *state) {
    if (!CB_LIKELY(CB_SUBTRACT(*state, 1) != (CB_OWNER | CB_CLOSED)))
        cb_hooks.closed_and_unpinned(state);
}
