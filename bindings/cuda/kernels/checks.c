/* Finds the signature of the kernel that a call names, and remembers it. */
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "cuda/kernels/kernels.h"
#include "safe/owners.h"

#include <stdlib.h>

/* `distinct` keeps one copy of each signature forever. `latest` maps a kernel to its last known
 * signature, which may be stale, since CUDA reuses the values of kernels. */
static cb_table distinct, latest;
static cb_mutex signatures_lock;

static const char *symbol_of(const cb_signature *signature) {
    return signature->symbol ? signature->symbol : "";
}

static uint64_t key_of(const cb_signature *signature) {
    uint64_t key = signature->count + (uintptr_t)signature->description;
    for (size_t i = 0; i < signature->count; i++)
        key = key * 1000003 + signature->sizes[i];
    for (const char *letter = symbol_of(signature); *letter; letter++)
        key = key * 1000003 + (unsigned char)*letter;
    return key;
}

/* _kernel_types.py gives one object for equal descriptions. */
static bool are_equal(const cb_signature *one, const cb_signature *other) {
    return one->count == other->count && one->description == other->description &&
           !memcmp(one->sizes, other->sizes, one->count * sizeof *one->sizes) &&
           !strcmp(symbol_of(one), symbol_of(other));
}

static void discard(cb_signature *signature) {
    Py_XDECREF(signature->description);
    free(signature->parameters);
    free(signature->symbol);
    free(signature);
}

/* Takes over `found`, and gives the permanent copy of that signature. Null with MemoryError. */
static const cb_signature *remember(uint64_t kernel, cb_signature *found) {
    uint64_t key = key_of(found);
    cb_lock(&signatures_lock);
    const cb_signature *kept;
    while ((kept = cb_table_get(&distinct, key)) && !are_equal(kept, found))
        key++;
    if (!kept && cb_table_put(&distinct, key, found))
        kept = found;
    if (kept)
        cb_table_put(&latest, kernel, (void *)(uintptr_t)kept);
    cb_unlock(&signatures_lock);
    if (kept != found)
        discard(found);
    if (!kept)
        PyErr_NoMemory();
    return kept;
}

void cb_forget_kernels(void) {
    cb_lock(&signatures_lock);
    cb_table_clear(&latest);
    cb_unlock(&signatures_lock);
}

static void forget_kernels(cb_hook_run *Py_UNUSED(run)) {
    cb_forget_kernels();
}

const cb_hook cb_hook_kernels_unloaded = {.after = forget_kernels};

/* Takes over `found`, which has only sizes. Null with an exception. */
static const cb_signature *complete(uint64_t kernel, cb_signature *found, cb_kernel_origin origin,
                                    const cb_owner *owner) {
    size_t room = origin.symbol ? strlen(origin.symbol) + 1 : 0;
    char *symbol = room ? malloc(room) : NULL;
    found->symbol = symbol ? memcpy(symbol, origin.symbol, room) : NULL;
    PyObject *description = cb_describe_kernel(origin, owner);
    bool ok = description && (description == Py_None || cb_add_types(found, description));
    Py_XDECREF(description);
    if (ok)
        return remember(kernel, found);
    discard(found);
    return NULL;
}

/* Null, with no exception, if the driver cannot tell. `runtime` is null unless the kernel may be a
 * host stub. */
static const cb_signature *ask(const cb_call *call, uint64_t value, bool is_library_kernel,
                               const cb_library *runtime, const cb_owner *owner, size_t count) {
    cb_lock(&signatures_lock);
    const cb_signature *known = owner ? NULL : cb_table_get(&latest, value);
    cb_unlock(&signatures_lock);
    PyThreadState *thread = PyEval_SaveThread();
    void *kernel = runtime ? cb_kernel_of_stub(runtime, (void *)value) : (void *)value;
    is_library_kernel |= runtime != NULL;
    bool is_confirmed =
        kernel && known && known->count == count && cb_still_has(kernel, is_library_kernel, known);
    cb_signature *found = NULL;
    cb_kernel_origin origin = {0};
    if (kernel && !is_confirmed) {
        /* A library's kernel runs in its stream's context, but is described in the current one. */
        bool lacks_context = call->has_stream && call->stream && !cb_current_context();
        cb_visit visit = cb_begin_visit(lacks_context ? cb_context_of_stream(call->stream) : NULL);
        if ((found = cb_read_signature(kernel, is_library_kernel)))
            origin = cb_read_origin(kernel, is_library_kernel);
        cb_end_visit(visit);
    }
    PyEval_RestoreThread(thread);
    return is_confirmed ? known : found ? complete(value, found, origin, owner) : NULL;
}

/* `object` is what was given for the kernel, or null. */
static bool ask_and_check(const cb_site *site, PyObject *object, uint64_t kernel,
                          bool is_library_kernel, void **table, size_t count) {
    const cb_handle *handle = object ? cb_as_handle(object) : NULL;
    cb_owner *owner = handle ? cb_as_owner(object) : NULL;
    const cb_signature *known = owner ? CB_READ(owner->signature) : NULL;
    if (known || !kernel)
        return cb_fit_arguments(site, known, table, count);
    const cb_library *library = site->call->function->library;
    if (!cb_entry(site->call, site->call->function))
        return false;
    known =
        ask(site->call, kernel, is_library_kernel || (handle && handle->type == &cb_type_CUkernel),
            !handle && library != &cb_library_driver ? library : NULL, owner, count);
    if (owner)
        CB_WRITE(owner->signature, known);
    return (known || !PyErr_Occurred()) && cb_fit_arguments(site, known, table, count);
}

bool cb_check_launch(const cb_site *site, int kernel, void **table, size_t count) {
    if (kernel < 0)
        return cb_fit_arguments(site, NULL, table, count);
    return ask_and_check(site, site->call->args[kernel], site->call->values[kernel], false, table,
                         count);
}

bool cb_check_node(const cb_site *site, cb_struct *root, const char *data, cb_struct *block) {
    if (!cb_is_safe(site->call))
        return cb_pass_arguments(site, (void **)block->data, block->count);
    const cb_type *type = site->container;
    for (const cb_member *member = type->members; member < type->members + type->count; member++) {
        bool is_library_kernel = member->type == &cb_type_CUkernel;
        uint64_t kernel = is_library_kernel || member->type == &cb_type_CUfunction
                              ? (uintptr_t)cb_read_pointer(data + member->offset)
                              : 0;
        if (!kernel)
            continue;
        cb_keep keep = cb_find_keep(root, data + member->offset);
        /* The kernel's member may come later in the struct, and so not be pinned yet. */
        bool ok = (!keep.object || !cb_as_handle(keep.object) ||
                   cb_pin_or_keep_handle(site, keep.object, NULL)) &&
                  ask_and_check(site, keep.object, kernel, is_library_kernel, (void **)block->data,
                                block->count);
        cb_drop_keep(keep);
        return ok;
    }
    return cb_fit_arguments(site, NULL, (void **)block->data, block->count);
}
