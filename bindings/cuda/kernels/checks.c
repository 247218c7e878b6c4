/* Checking the number and the sizes of arguments against the kernel. */
#include "core/calls/errors.h"
#include "core/calls/wrapper.h"
#include "cuda/kernels/kernels.h"
#include "safe/owners.h"

#include <stdlib.h>

/* `distinct` keeps one copy of each signature forever. `latest` maps a kernel to its last known
 * signature, which may be stale, since CUDA reuses the values of kernels. */
static cb_table distinct, latest;
static cb_mutex signatures_lock;

static size_t size_of(const cb_signature *signature) {
    return sizeof *signature + signature->count * sizeof *signature->sizes;
}

/* Takes over `found`, and gives the permanent copy of that signature. */
static const cb_signature *remember(uint64_t kernel, cb_signature *found) {
    uint64_t key = found->count;
    for (size_t i = 0; i < found->count; i++)
        key = key * 1000003 + found->sizes[i];
    cb_lock(&signatures_lock);
    const cb_signature *kept;
    while ((kept = cb_table_get(&distinct, key)) &&
           (kept->count != found->count || memcmp(kept, found, size_of(found)) != 0))
        key++;
    if (kept || !cb_table_put(&distinct, key, found))
        free(found);
    else
        kept = found;
    if (kept)
        cb_table_put(&latest, kernel, kept);
    cb_unlock(&signatures_lock);
    return kept;
}

static void forget_kernels(cb_hook_run *Py_UNUSED(run)) {
    cb_lock(&signatures_lock);
    cb_table_clear(&latest);
    cb_unlock(&signatures_lock);
}

/* The next kernel at the same address may have more parameters. */
const cb_hook cb_hook_kernels_unloaded = {.after = forget_kernels};

/* C pads a struct to its alignment, and NumPy does not. */
static bool differ_by_padding(size_t one, size_t other) {
    size_t less = one < other ? one : other, more = one + other - less;
    size_t padding = more - less, alignment = more & -more;
    return padding < alignment && padding < less && padding < 16;
}

static bool fits(const cb_argument_facts *facts, const void *address, const uint64_t *cell,
                 size_t size) {
    uint64_t value = *cell;
    if (facts->size == size || !facts->size)
        return true;
    if (facts->is_lenient && facts->is_struct)
        return differ_by_padding(facts->size, size);
    if (!facts->is_lenient || !facts->is_integer || size > sizeof value)
        return false;
    /* A node reads a ctypes value in place, where no sign extends it. */
    if (address != cell && size > facts->size && (int64_t)value < 0)
        return false;
    return size == sizeof value || !(value >> 8 * size) || (int64_t)value >> (8 * size - 1) == -1;
}

/* The index of the first argument that does not fit, or `count` if their number is wrong, or
 * SIZE_MAX if all fit. */
static inline size_t find_misfit(const cb_signature *kernel, void **table, size_t count) {
    const cb_argument_facts *facts = cb_facts_of_arguments(table, count);
    if (count < kernel->count || (count > kernel->count && !facts->is_lenient))
        return count;
    uint32_t differs = 0; /* a loop without branches, which the compiler can vectorize */
    for (size_t i = 0; i < kernel->count; i++)
        differs |= facts[i].size ^ (uint32_t)kernel->sizes[i];
    for (size_t i = 0; differs && i < kernel->count; i++)
        if (!fits(&facts[i], table[i], &cb_argument_cells(table, count)[i], kernel->sizes[i]))
            return i;
    return SIZE_MAX;
}

static bool check(const cb_site *site, const cb_signature *kernel, void **table, size_t count) {
    size_t misfit = kernel ? find_misfit(kernel, table, count) : SIZE_MAX;
    if (CB_LIKELY(misfit == SIZE_MAX))
        return true;
    if (misfit == count && count < kernel->count)
        return cb_raise(site, PyExc_TypeError,
                        "the kernel takes %zu arguments, not %zu: item %zu is missing",
                        kernel->count, count, count);
    if (misfit == count)
        return cb_raise(site, PyExc_TypeError, "the kernel takes %zu arguments, not %zu",
                        kernel->count, count);
    return cb_raise(site, PyExc_TypeError,
                    "item %zu has %u bytes, but the kernel's parameter has %zu", misfit,
                    cb_facts_of_arguments(table, count)[misfit].size, kernel->sizes[misfit]);
}

/* `object` is what was given for the kernel, or null. */
static bool ask_and_check(const cb_site *site, PyObject *object, uint64_t kernel,
                          bool is_library_kernel, void **table, size_t count) {
    const cb_handle *handle = object ? cb_as_handle(object) : NULL;
    cb_owner *owner = handle ? cb_as_owner(object) : NULL;
    const cb_signature *known = owner ? CB_READ(owner->signature) : NULL;
    if (known)
        return check(site, known, table, count);
    if (!kernel)
        return true;
    const cb_library *library = site->call->function->library;
    bool may_be_stub = !handle && library != &cb_library_driver;
    if (!cb_entry(site->call, site->call->function))
        return false;
    is_library_kernel |= handle && handle->type == &cb_type_CUkernel;
    cb_lock(&signatures_lock);
    known = owner ? NULL : cb_table_get(&latest, kernel);
    cb_unlock(&signatures_lock);
    PyThreadState *thread = PyEval_SaveThread();
    bool is_confirmed = known && find_misfit(known, table, count) == SIZE_MAX &&
                        (may_be_stub || cb_still_has((void *)kernel, is_library_kernel, known));
    cb_signature *found = is_confirmed  ? NULL
                          : may_be_stub ? cb_read_signature_of_stub(library, (void *)kernel)
                                        : cb_read_signature((void *)kernel, is_library_kernel);
    PyEval_RestoreThread(thread);
    known = found ? remember(kernel, found) : NULL;
    if (owner)
        CB_WRITE(owner->signature, known);
    return check(site, known, table, count);
}

bool cb_check_launch(const cb_site *site, int kernel, void **table, size_t count) {
    PyObject *object = site->call->args[kernel];
    bool is_owner = Py_IS_TYPE(object, cb_type_CUfunction.owner_class);
    const cb_signature *known = is_owner ? CB_READ(((cb_owner *)object)->signature) : NULL;
    return CB_LIKELY(known)
               ? check(site, known, table, count)
               : ask_and_check(site, object, site->call->values[kernel], false, table, count);
}

bool cb_check_node(const cb_site *site, cb_struct *root, const char *data, cb_struct *block) {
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
    return true;
}
