/* The bytes of structs, and what those bytes keep alive. */
#include "core/calls/errors.h"
#include "core/structs/structs.h"

cb_struct *cb_new_root(PyTypeObject *class, const cb_type *type, size_t size, size_t alignment) {
    /* The allocator aligns to 16 bytes. */
    size_t slack = alignment > 16 ? alignment : 0;
    cb_struct *root = (cb_struct *)PyType_GenericAlloc(class, (Py_ssize_t)(size + slack));
    if (!root)
        return NULL;
    root->data = slack ? cb_align_up(root->storage, alignment) : root->storage;
    root->type = type;
    root->root = root;
    return root;
}

void cb_preset_items(const cb_type *type, char *data, size_t count) {
    for (; count--; data += type->size) {
        if (type->initial)
            memcpy(data, type->initial, type->size);
        for (const cb_member *member = type->members; member < type->members + type->presets_end;
             member++) {
            if (cb_extras(member)->preset)
                cb_write_bits(data + member->offset, member->size,
                              (uint64_t)cb_extras(member)->preset);
            else if (member->has_presets && !type->initial)
                cb_preset_items(member->type, data + member->offset,
                                member->size / member->type->size);
        }
    }
}

cb_struct *cb_new_preset(PyTypeObject *class, const cb_type *type, size_t size) {
    if (size > PY_SSIZE_T_MAX / 2)
        return (cb_struct *)PyErr_NoMemory();
    cb_struct *root =
        cb_new_root(class, type, size > type->size ? size : type->size, type->alignment);
    if (root && type->traits & CB_PRESET)
        cb_preset_items(type, root->data, 1);
    return root;
}

cb_struct *cb_new_block(const cb_type *item, size_t count, size_t item_size) {
    if (count > PY_SSIZE_T_MAX / 2 / item_size)
        return (cb_struct *)PyErr_NoMemory();
    cb_struct *block =
        cb_new_root(cb_block_class, item, count * item_size, item ? item->alignment : 0);
    if (block)
        block->count = count;
    return block;
}

/* `a.b.c = 1` makes and drops two views, so a few dropped ones are saved for reuse. Meanwhile
 * they have the class of blocks, which is harmless if gc.get_objects() finds them. Only the GIL
 * guards them. */
static cb_struct *spare_views[4];
static size_t spare_view_count;

static void change_class(cb_struct *view, PyTypeObject *class) {
    PyObject *earlier = (PyObject *)Py_TYPE((PyObject *)view);
    Py_SET_TYPE((PyObject *)view, (PyTypeObject *)Py_NewRef((PyObject *)class));
    /* Never the last reference, since cubind holds its classes for good. */
    Py_SET_REFCNT(earlier, Py_REFCNT(earlier) - 1);
}

__attribute__((noinline)) static void delete_view(cb_struct *view) {
    PyObject *root = (PyObject *)view->root, *class = (PyObject *)Py_TYPE((PyObject *)view);
    PyObject_GC_UnTrack(view);
    PyObject_GC_Del(view);
    Py_DECREF(class);
    Py_XDECREF(root);
}

void cb_free_view(cb_struct *view) {
    PyObject *root = (PyObject *)view->root;
    if (!CB_HAS_GIL || !root || spare_view_count == CB_COUNT(spare_views)) {
        delete_view(view);
        return;
    }
    spare_views[spare_view_count++] = view;
    view->root = NULL;
    Py_SET_REFCNT((PyObject *)view, 1);
    change_class(view, cb_block_class);
    Py_DECREF(root);
}

static PyObject *aim_view(cb_struct *view, cb_struct *root, const cb_type *type, char *data,
                          bool raw) {
    view->data = data;
    view->type = type;
    view->root = (cb_struct *)Py_NewRef((PyObject *)root);
    view->raw = raw;
    view->count = 0;
    return (PyObject *)view;
}

__attribute__((noinline)) static PyObject *allocate_view(cb_struct *root, const cb_type *type,
                                                         char *data, bool raw) {
    cb_struct *view = (cb_struct *)PyType_GenericAlloc(type->python, 0);
    return view ? aim_view(view, root, type, data, raw) : NULL;
}

PyObject *cb_new_view(cb_struct *root, const cb_type *type, char *data, bool raw) {
    if (!CB_HAS_GIL || !spare_view_count ||
        Py_REFCNT((PyObject *)spare_views[spare_view_count - 1]) != 1)
        return allocate_view(root, type, data, raw);
    cb_struct *view = spare_views[--spare_view_count];
    change_class(view, type->python);
    return aim_view(view, root, type, data, raw);
}

static cb_keep share(cb_keep keep) {
    Py_INCREF(keep.object);
    Py_XINCREF(keep.lock);
    return keep;
}

cb_keep cb_find_keep(cb_struct *root, const char *at) {
    cb_keep found = {0};
    cb_lock(&root->lock);
    const cb_keep *keep = cb_first_keep_in(&root->keeps, at, 1);
    if (keep && cb_is_current(keep))
        found = share(*keep);
    cb_unlock(&root->lock);
    return found;
}

bool cb_read_struct(cb_struct *root, const char *from, size_t size, char *to, cb_keeps *keeps) {
    cb_lock(&root->lock);
    uint32_t first = cb_first_keep_from(&root->keeps, from);
    uint32_t end = cb_first_keep_from(&root->keeps, from + size);
    bool has_room = first == end || cb_keeps_reserve(keeps, end - first);
    memcpy(to, from, size);
    for (uint32_t i = first; has_room && i < end; i++) {
        cb_keep keep = root->keeps.items[i];
        if (keep.at + sizeof keep.bytes > from + size)
            continue;
        keep.at = to + (keep.at - from);
        keeps->items[keeps->count++] = share(keep);
    }
    cb_unlock(&root->lock);
    return has_room || PyErr_NoMemory();
}

/* Under the lock. The keeps of the overwritten bytes go to `dropped`. */
static bool replace_keeps(cb_keeps *own, char *to, const char *from, size_t size, cb_keeps *added,
                          cb_keeps *dropped) {
    uint32_t first = cb_first_keep_from(own, to - (sizeof(uint64_t) - 1));
    uint32_t end = cb_first_keep_from(own, to + size);
    if (!cb_keeps_reserve(own, added->count) || !cb_keeps_reserve(dropped, end - first))
        return false;
    for (uint32_t i = first; i < end; i++)
        dropped->items[dropped->count++] = own->items[i];
    if (end < own->count)
        memmove(&own->items[first + added->count], &own->items[end],
                (own->count - end) * sizeof(cb_keep));
    for (uint32_t i = 0; i < added->count; i++) {
        own->items[first + i] = added->items[i];
        own->items[first + i].at = to + (added->items[i].at - from);
    }
    own->count += added->count - (end - first);
    added->count = 0;
    return true;
}

bool cb_write_struct(const cb_site *site, cb_struct *root, char *to, const char *from, size_t size,
                     cb_keeps *keeps) {
    cb_keeps dropped = {0};
    cb_lock(&root->lock);
    bool in_use = cb_is_in_use(root) && !site->call;
    bool written = !in_use && ((!keeps->count && !root->keeps.count) ||
                               replace_keeps(&root->keeps, to, from, size, keeps, &dropped));
    if (written)
        memcpy(to, from, size);
    cb_unlock(&root->lock);
    if (dropped.capacity)
        cb_keeps_clear(&dropped);
    if (in_use)
        return cb_raise(site, PyExc_RuntimeError, "the struct is in use by a running call");
    return written || PyErr_NoMemory();
}
