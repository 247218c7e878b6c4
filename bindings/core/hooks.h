/* How the core reaches the layers above it, bindings/safe and bindings/cuda, without naming
 * them.
 *
 * A layer fills in its entries of cb_hooks from a CB_AT_LOAD function. The core works with none
 * of them filled in. For the hooks that a rule gives to one function, see calls/named_hooks.h. */
#pragma once

#include "core/calls/site.h"

/* Runs when the extension is loaded, before Python calls it. It may not use Python. */
#define CB_AT_LOAD __attribute__((constructor)) static void

struct cb_struct;

extern struct cb_hooks {
    /* These run in this order for a call that `is_watched`, while its arguments are pinned. Each
     * is skipped if the call has nothing for it: see named_hooks.c. */
    void (*after_entry)(cb_call *call); /* without the GIL, after a safe call's success */
    void (*make_owners)(cb_call *call); /* may replace the outputs of a safe call */

    /* Runs if CB_LAYERS_HAVE_WORK is set, before or after a call that `lets_layers_work`. */
    void (*do_deferred_work)(const cb_call *call);
    /* Optional, after a failure. True if it has freed something, so the call is made once more. */
    bool (*free_pending)(const cb_call *call);

    /* Optional, without the GIL, just after a failure. Null if there is nothing to tell. */
    struct cb_log_excerpt *(*excerpt_log)(const cb_library *library, int status);

    /* These are only for owners, which are the handles with the flag CB_OWNER. */
    void (*closed_and_unpinned)(cb_state *owner);
    void (*freeing)(cb_call *call, int index); /* before a call that destroys or releases it */
    void (*destroyed)(cb_state *owner);
    void (*released)(cb_call *call, int index);
    void (*moved)(cb_call *call, int index, uint64_t count);
    bool (*is_buffer)(PyObject *owner);
    /* The size of the owner's memory, or SIZE_MAX if unknown. Counting may stop at `needed`. It is
     * 0 for an owner that has an `array_of`. */
    size_t (*size_of)(PyObject *owner, size_t needed, bool *is_read_only);
    /* Null unless it stands for another library's array, or for a part of one. */
    const struct cb_array *(*array_of)(PyObject *owner);

    /* The call's stream, as __dlpack__ takes it, or 0. The array's library makes that stream
     * wait. */
    uint64_t (*stream_to_order)(cb_call *call);

    /* Kernel arguments. By default, only an address or a buffer of addresses is taken. */
    bool (*store_kernel_params)(const cb_site *site, PyObject *object, void *to);
    bool (*store_launch_extra)(const cb_site *site, PyObject *object, void *to);
    void *(*convert_kernel_params)(cb_call *call, int index, int kernel);
    /* Checks a block that `has_arguments` against the kernel that the struct at `data` names. */
    bool (*check_kernel_params)(const cb_site *site, struct cb_struct *root, const char *data,
                                struct cb_struct *block);

    /* Whether the GPU reaches this host memory at the same address. By default it does not. */
    bool (*is_pinned)(uint64_t address);

    /* These decide how long a callback lives that may end up in a graph. The default is
     * cb_scope_once. */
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
