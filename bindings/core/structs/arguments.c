/* Structs as arguments: pinned with all that they point at, and checked against their counts. */
#include "core/arrays/arrays.h"
#include "core/callbacks/callbacks.h"
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/handles/handles.h"
#include "core/hooks.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/support/twins.h"
#include "core/values/buffers.h"

/* This limit stops a struct that points at itself. No chain that CUDA takes comes near it. */
enum {
    DEEPEST_CHAIN = 200
};

typedef struct {
    cb_site site;
    int depth;
    /* The struct whose callbacks need binding. */
    const cb_type *callback_holder;
    char *callback_data;
    cb_struct *callback_root;
    const char *unnamed_stream; /* a member of the outermost struct that was left as None */
    PyObject *last_handle;
} walk;

static bool check_members(walk *state, cb_struct *root, const cb_type *type, char *data);

/* The caller keeps its argument alive, and that keeps its root. */
static bool pin_argument(cb_call *call, cb_struct *root) {
    if (!CB_LIKELY(call->pin_count < CB_INLINE_PINS))
        return cb_pin_root(call, root);
    call->pins[call->pin_count++] = cb_add_pin(root);
    return true;
}

/* Kernel arguments matter to a call that keeps them, and a stream to one that queues work. */
static inline bool has_only_keeps_to_check(const cb_call *call, const cb_type *type) {
    unsigned traits = call->function->traits;
    return !(type->traits & CB_HAS_LISTS) &&
           !(type->has_arguments && traits & CB_DESCRIBES && call->is_watched) &&
           !(type->has_stream && traits & CB_QUEUES);
}

static bool pin_struct(walk *state, cb_struct *object) {
    return cb_pin_root(state->site.call, object->root) &&
           check_members(state, object->root, object->type, object->data);
}

static bool pin_block(walk *state, cb_struct *block, size_t count);

static bool pin_kept(walk *state, PyObject *object) {
    if (object == state->last_handle) /* the arms of a union share it */
        return true;
    cb_struct *block = cb_as_block(object);
    if (block)
        return pin_block(state, block, block->count);
    if (cb_as_handle(object))
        return cb_pin_or_keep_handle(&state->site, state->last_handle = object, NULL);
    if (cb_as_struct(object))
        return pin_struct(state, (cb_struct *)object);
    for (Py_ssize_t i = 0; PyTuple_CheckExact(object) && i < Py_SIZE(object); i++)
        if (!pin_kept(state, PyTuple_GetItem(object, i)))
            return false;
    return cb_note_foreign(&state->site, object);
}

/* For a keep with no extent to check. */
static bool pin_or_note(walk *state, cb_keep keep) {
    bool is_array = keep.lock && !cb_is_buffer_lock(keep.lock);
    if (!is_array)
        return !keep.object || pin_kept(state, keep.object);
    return !cb_keeps_memory(state->site.call) || cb_check_kept_memory(&state->site, keep, 0, 0);
}

/* Only the first `count` items reach CUDA. */
static bool pin_block(walk *state, cb_struct *block, size_t count) {
    if (++state->depth > DEEPEST_CHAIN)
        return cb_raise(&state->site, PyExc_ValueError,
                        "the structs point at each other endlessly");
    const cb_type *item = block->type;
    bool ok = cb_pin_root(state->site.call, block);
    if (item && item->kind == CB_STRUCT) {
        bool needs_walk = block->keeps.count || !has_only_keeps_to_check(state->site.call, item);
        for (size_t i = 0; ok && needs_walk && i < count; i++)
            ok = check_members(state, block, item, block->data + i * item->size);
    } else {
        for (uint32_t i = 0; ok && i < block->keeps.count; i++) {
            const cb_keep *keep = &block->keeps.items[i];
            if (!item || keep->at < block->data + count * item->size)
                ok = pin_or_note(state, *keep);
        }
    }
    state->depth--;
    return ok;
}

static bool pin_kept_at(walk *state, cb_struct *root, const char *at) {
    cb_keep keep = cb_find_keep(root, at);
    bool ok = pin_or_note(state, keep);
    cb_drop_keep(keep);
    return ok;
}

static bool check_array(walk *state, cb_struct *root, const cb_member *member, char *data) {
    const cb_type *item = member->type;
    size_t count = cb_items_in_use(root, state->site.container, member, data);
    if (cb_extras(member)->filled.size && cb_read_field(cb_extras(member)->filled, data) > count)
        return cb_raise_short(&state->site, "item", count,
                              cb_read_field(cb_extras(member)->filled, data));
    bool ok = true;
    for (size_t i = 0; ok && i < count && cb_holds_anything(item); i++) {
        char *at = data + member->offset + i * item->size;
        ok = item->kind == CB_STRUCT ? check_members(state, root, item, at)
                                     : pin_kept_at(state, root, at);
    }
    return ok;
}

static bool check_list(walk *state, cb_struct *root, const cb_member *member, const char *data,
                       cb_keep keep) {
    cb_struct *block = cb_as_block(keep.object);
    if (!block && cb_read_pointer(data + member->offset))
        return true; /* a raw address */
    size_t length = block && block->type == member->type ? block->count : 0;
    size_t count = member->extent ? cb_read_field(member->extent[0], data) : length;
    if (count > length && (length || !(member->usage & CB_NULLABLE)))
        return cb_raise_short(&state->site, "item", length, count);
    cb_site site = state->site;
    return !length || (pin_block(state, block, count) &&
                       (member->extent_count < 2 ||
                        cb_check_each_extent(&site, root, member, data, block, count)));
}

static bool note_stream(walk *state, const char *at, PyObject *assigned) {
    cb_call *call = state->site.call;
    void *stream = cb_read_pointer(at);
    if (!call->has_stream) {
        cb_note_stream(call, stream);
        state->unnamed_stream = stream || assigned || state->depth ? NULL : at;
        return true;
    }
    cb_further_stream *further = cb_scratch(call, 1, sizeof *further, _Alignof(cb_further_stream));
    if (further) {
        *further = (cb_further_stream){(uintptr_t)stream, call->further_streams};
        call->further_streams = further;
    }
    return further;
}

static bool check_kept(walk *state, cb_struct *root, const cb_member *member, char *data) {
    if (member->form == CB_FORM_ARRAY || member->form == CB_FORM_BYTES)
        return check_array(state, root, member, data);
    char *at = data + member->offset;
    cb_keep keep = cb_find_keep(root, at);
    bool ok = true;
    if (member->form == CB_FORM_LIST) {
        ok = check_list(state, root, member, data, keep);
    } else if (keep.object &&
               (member->form == CB_FORM_CALLBACK || member->form == CB_FORM_CONTEXT)) {
        if (member->form == CB_FORM_CALLBACK || !state->callback_root) {
            state->callback_holder = state->site.container;
            state->callback_data = data;
            state->callback_root = root;
        }
    } else if (keep.object) {
        cb_site site = state->site; /* a copy, since pin_kept changes the walk's site */
        cb_struct *block = cb_as_block(keep.object);
        if (member->form == CB_FORM_BUFFER || member->extent)
            ok = pin_kept(state, keep.object) && cb_check_extent(&site, root, member, data);
        else if (member->type->traits & CB_EVENT_PROTOCOL && !cb_as_handle(keep.object))
            ok = cb_note_event(&site, keep.object);
        else
            ok = pin_or_note(state, keep);
        if (ok && block && block->has_arguments)
            ok = cb_hooks.check_kernel_params(&site, root, data, block);
    }
    if (member->form == CB_FORM_KERNEL_PARAMS || member->form == CB_FORM_LAUNCH_EXTRA)
        state->site.call->has_raw_table |= cb_read_pointer(at) && !cb_as_block(keep.object);
    if (ok && member->type->traits & CB_STREAM_PROTOCOL && member->form == CB_FORM_VALUE)
        ok = note_stream(state, at, keep.object);
    cb_drop_keep(keep);
    return ok;
}

/* Pins what the nested struct points at, and only then checks its size. */
static bool check_nested(walk *state, cb_struct *root, const cb_member *member, char *data) {
    cb_site site = state->site;
    return check_members(state, root, member->type, data + member->offset) &&
           (!member->extent || cb_check_extent(&site, root, member, data));
}

/* Pins a handle before the library is asked for the size of its items. */
static bool pin_item_source(walk *state, cb_struct *root, cb_field source, const char *data) {
    const cb_keep *keep = cb_first_keep_in(&root->keeps, data + source.offset, source.size);
    return !keep || !cb_as_handle(keep->object) || pin_kept_at(state, root, keep->at);
}

static bool lacks_stream(const cb_call *call) {
    return (call->function->traits & (CB_QUEUES | CB_SYNCHRONOUS)) == CB_QUEUES &&
           !call->has_stream;
}

/* A count must be checked, and a stream or a raw table of arguments noted. */
static inline bool matters_without_keep(const cb_member *member, const char *data) {
    const cb_type *type = member->type;
    if (member->form == CB_FORM_VALUE)
        return type->traits & (CB_HAS_LISTS | CB_STREAM_PROTOCOL) || type->has_arguments ||
               type->has_stream;
    if (member->form == CB_FORM_KERNEL_PARAMS || member->form == CB_FORM_LAUNCH_EXTRA)
        return cb_read_pointer(data + member->offset);
    return member->form == CB_FORM_LIST || member->form == CB_FORM_ARRAY ||
           member->form == CB_FORM_BYTES;
}

static bool check_members(walk *state, cb_struct *root, const cb_type *type, char *data) {
    /* An opaque struct that describes some memory, such as a tensor map, keeps that memory. */
    if (!cb_holds_anything(type))
        return !root->keeps.count || pin_kept_at(state, root, data);
    if (has_only_keeps_to_check(state->site.call, type) &&
        cb_pin_kept_handles(state->site.call, root, type, data))
        return true;
    /* The root is pinned, so its keeps do not change. */
    for (const cb_member *const *each = type->checked_members; *each; each++) {
        const cb_member *member = *each;
        bool is_nested = member->form == CB_FORM_VALUE && member->type->kind == CB_STRUCT;
        if (!cb_is_selected(member, data) ||
            !(matters_without_keep(member, data) ||
              cb_first_keep_in(&root->keeps, data + member->offset, member->size)))
            continue;
        state->site.container = type;
        state->site.member = member;
        if (cb_extras(member)->rows_in_bytes &&
            !pin_item_source(state, root, cb_extras(member)->item_size, data))
            return false;
        if (!(is_nested ? check_nested : check_kept)(state, root, member, data))
            return false;
    }
    return true;
}

/* A struct of NVIDIA's bindings is known by the name of its class or of a base. */
static bool is_foreign_struct(const cb_type *type, PyObject *object) {
    for (PyTypeObject *class = Py_TYPE(object); class; class = PyType_GetSlot(class, Py_tp_base)) {
        PyObject *name = PyType_GetName(class);
        const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
        bool matches = text && cb_type_is_called(type, text);
        Py_XDECREF(name);
        PyErr_Clear();
        if (matches)
            return true;
    }
    return false;
}

static int find_foreign_storage(const cb_type *type, PyObject *object, void **data) {
    const cb_twin *twin = cb_twin_of(Py_TYPE(object), type);
    if (twin && twin->get_ptr)
        return cb_take_address(PyObject_CallFunctionObjArgs(twin->get_ptr, object, NULL), data);
    return !cb_as_struct(object) && is_foreign_struct(type, object) ? cb_call_get_ptr(object, data)
                                                                    : 0;
}

static char *foreign_storage(const cb_site *site, const cb_type *type, PyObject *object) {
    void *data = NULL;
    if (site->call)
        site->call->has_raw_table = true;
    if (type->traits & CB_RECORD && PyLong_Check(object) && PyObject_IsTrue(object))
        return cb_store_integer(site, &cb_address, object, (void *)&data) ? data : NULL;
    int found = find_foreign_storage(type, object, &data);
    if (found < 0)
        cb_reraise(site);
    else if (!data)
        cb_raise_type(site, type->name, object);
    for (uint32_t i = 0;
         found > 0 && data && site->call && lacks_stream(site->call) && i < type->count; i++)
        if (type->members[i].type->traits & CB_STREAM_PROTOCOL)
            cb_note_stream(site->call, cb_read_pointer((char *)data + type->members[i].offset));
    return found > 0 ? data : NULL;
}

/* A copy of a foreign struct points into memory that the foreign object owns. */
static bool keep_foreign(const cb_site *site, const cb_type *type, char *data, PyObject *object) {
    for (const cb_member *member = type->members; member < type->members + type->count; member++) {
        char *at = data + member->offset;
        bool is_pointer = member->form == CB_FORM_STRING ||
                          (member->form >= CB_FORM_BUFFER && member->form <= CB_FORM_LAUNCH_EXTRA);
        if (!cb_is_selected(member, data))
            continue;
        if (is_pointer && cb_read_pointer(at) && !cb_keeps_add(site->keeps, at, object, NULL))
            return false;
        if (member->form == CB_FORM_VALUE && member->type->kind == CB_STRUCT &&
            !keep_foreign(site, member->type, at, object))
            return false;
    }
    return true;
}

typedef struct {
    char *to;
    const char *from;
    size_t size;
} update;

static void write_back(cb_call *call, void *payload) {
    const update *item = payload;
    if (call->succeeded)
        memcpy(item->to, item->from, item->size);
}

bool cb_can_copy_structs(const cb_site *site, const cb_type *type) {
    return site->call && !site->keeps && !site->write_back &&
           (!cb_holds_anything(type) || has_only_keeps_to_check(site->call, type));
}

static bool is_bare(const cb_site *site, const cb_struct *object) {
    return CB_HAS_GIL && !object->root->keeps.count && cb_can_copy_structs(site, object->type);
}

bool cb_store_struct(const cb_site *site, const cb_type *type, PyObject *object, void *to) {
    cb_struct *ours = Py_IS_TYPE(object, type->python) ? (cb_struct *)object : cb_as_struct(object);
    if (!ours && type->traits & CB_DIMENSIONS && cb_are_dimensions(object))
        return cb_store_dimensions(site, type, object, to);
    if (ours && ours->type != type)
        ours = NULL;
    if (ours && site->keeps)
        return cb_read_struct(ours->root, ours->data, type->size, to, site->keeps);
    char *data = ours ? ours->data : foreign_storage(site, type, object);
    if (!data)
        return false;
    if (site->keeps)
        return keep_foreign(site, type, memcpy(to, data, type->size), object);
    if (ours && is_bare(site, ours)) {
        cb_copy_out(ours->root, data, type->size, to);
        return true;
    }
    if (!(ours ? pin_struct(&(walk){.site = *site}, ours) : cb_keep_for_call(site->call, object)))
        return false;
    memcpy(to, data, type->size);
    if (!site->write_back)
        return true;
    update *item = cb_defer(site->call, write_back, sizeof *item);
    if (item)
        *item = (update){data, to, type->size};
    return item;
}

/* The caller's struct must stay as it is, so CUDA gets a copy with the trampoline's context. */
static void *bind_in_copy(const walk *state, const cb_struct *object) {
    size_t size = cb_size_of_struct(object);
    char *copy = cb_scratch(state->site.call, 1, size, object->type->alignment);
    if (!copy)
        return NULL;
    memcpy(copy, object->data, size);
    const cb_type *holder = state->callback_holder;
    char *data = state->callback_data, *copied = copy + (data - object->data);
    bool bound = true;
    for (uint32_t i = 0; bound && i < holder->count; i++) {
        const cb_member *member = &holder->members[i];
        if (member->form != CB_FORM_CALLBACK)
            continue;
        cb_keep callback = cb_find_keep(object->root, data + member->offset);
        cb_keep context = cb_find_keep(object->root, data + member->extent->offset);
        bound = cb_bind_callback_members(CB_ARGUMENT(state->site.call, state->site.index),
                                         member->type, callback.object, context.object,
                                         copied + member->offset, copied + member->extent->offset);
        cb_drop_keep(callback);
        cb_drop_keep(context);
    }
    return bound ? copy : NULL;
}

/* The call may choose a stream, which must not end up in the caller's struct. */
static void *copy_with_open_stream(const walk *state, const cb_struct *object, const void *data) {
    cb_call *call = state->site.call;
    size_t size = cb_size_of_struct(object);
    char *copy = cb_unset_scratch(call, 1, size, object->type->alignment);
    if (!copy)
        return NULL;
    call->unnamed_stream = (void **)(copy + (state->unnamed_stream - object->data));
    return memcpy(copy, data, size);
}

static void *checked_storage(cb_call *call, int index, cb_struct *object) {
    walk state = {.site = {.call = call, .index = (int16_t)index}};
    if (!check_members(&state, object->root, object->type, object->data))
        return NULL;
    void *data = state.callback_root == object->root ? bind_in_copy(&state, object) : object->data;
    return data && state.unnamed_stream && call->function->traits & CB_QUEUES
               ? copy_with_open_stream(&state, object, data)
               : data;
}

void *cb_in_struct(cb_call *call, int index, const cb_type *type) {
    PyObject *object = call->args[index];
    if (call->stopped || object == Py_None)
        return NULL;
    uint64_t address;
    if (type->traits & CB_RECORD && PyLong_CheckExact(object) &&
        cb_fitting_int(object, &cb_address, &address) && address)
        return (void *)address;
    cb_struct *ours = Py_IS_TYPE(object, type->python) ? (cb_struct *)object : cb_as_struct(object);
    void *data;
    if (!ours || ours->type != type)
        data = foreign_storage(CB_ARGUMENT(call, index), type, object);
    else if (!pin_argument(call, ours->root))
        data = NULL;
    else if (!ours->root->keeps.count && has_only_keeps_to_check(call, type))
        data = ours->data;
    else
        data = checked_storage(call, index, ours);
    cb_proceed(call, data);
    return data;
}
