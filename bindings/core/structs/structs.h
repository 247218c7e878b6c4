/* Structs and unions: one implementation that reads cb_member tables.
 *
 * - A root has the storage, and keeps alive whatever its bytes point at (see cb_keep).
 * - A view is a nested struct or a list's item, whose bytes lie in a root.
 * - A block is a root that holds the C copy of a list. The program never sees one.
 *
 * A call pins each root that it uses. Assigning to a pinned root raises, so CUDA never sees a
 * pointer change under it. */
#pragma once

#include "core/values/values.h"

typedef struct cb_struct {
    PyVarObject ob_base;
    char *data;
    const cb_type *type;    /* of a block: the type of its items, or null for pointer tables */
    struct cb_struct *root; /* a root points at itself; a view has a reference to its root */
    bool raw; /* made with _ptr, so reads also follow pointers that we did not store */

    /* used in roots only */
    cb_mutex lock;            /* for the bytes, `keeps`, and taking a pin */
    cb_state state;           /* pins */
    unsigned generation;      /* of the pins */
    bool is_exposed;          /* getPtr() has given out its address */
    bool has_arguments;       /* a block of `count` kernel arguments that can be checked */
    size_t count;             /* of a block's items; with CB_COLUMNS, of those after the first */
    struct cb_struct *viewed; /* with `raw`: the root that has the bytes, if it is known */
    cb_keeps keeps;
    _Alignas(16) char storage[];
} cb_struct;

extern PyTypeObject *cb_struct_base, *cb_block_class;

bool cb_make_struct_bases(void);
bool cb_make_struct_class(cb_type *type, const char *module);

__attribute__((nonnull)) static inline cb_struct *cb_as_struct(PyObject *object) {
    return PyObject_TypeCheck(object, cb_struct_base) ? (cb_struct *)object : NULL;
}

static inline cb_struct *cb_as_block(PyObject *object) {
    return object && Py_IS_TYPE(object, cb_block_class) ? (cb_struct *)object : NULL;
}

/* The root that `keeps` is a field of, for a site that stores into a block. */
static inline cb_struct *cb_root_of_keeps(cb_keeps *keeps) {
    return (cb_struct *)((char *)keeps - offsetof(cb_struct, keeps));
}

/* storage.c */

/* New roots and blocks are zeroed. */
cb_struct *cb_new_root(PyTypeObject *class, const cb_type *type, size_t size, size_t alignment);
cb_struct *cb_new_block(const cb_type *item, size_t count, size_t item_size);
PyObject *cb_new_view(cb_struct *root, const cb_type *type, char *data, bool raw);
void cb_free_view(cb_struct *view);

/* Gives zeroed structs with CB_PRESET the values that they start with. */
void cb_preset_items(const cb_type *type, char *data, size_t count);
/* A new root that has its preset values, and at least `size` bytes. */
cb_struct *cb_new_preset(PyTypeObject *class, const cb_type *type, size_t size);

static inline cb_struct *cb_new_struct(const cb_type *type) {
    return cb_new_preset(type->python, type, 0);
}

/* The bytes that the struct at `data` has. Only a root's own can be more than its type's size. */
static inline size_t cb_room_at(const cb_struct *root, const cb_type *type, const char *data) {
    if (root->raw)
        return PTRDIFF_MAX;
    bool is_whole = data == root->data && type == root->type && !root->count;
    return is_whole ? (size_t)(root->storage + root->ob_base.ob_size - data) : type->size;
}

/* How many items there is room for in an array of the struct at `data`. */
static inline size_t cb_capacity(const cb_struct *root, const cb_type *type,
                                 const cb_member *member, const char *data) {
    size_t bytes =
        member->is_flexible ? cb_room_at(root, type, data) - member->offset : member->size;
    return bytes / member->type->size;
}

/* The bytes to copy. */
static inline size_t cb_size_of_struct(const cb_struct *self) {
    const cb_type *type = self->type;
    if (type->traits & CB_COLUMNS)
        return type->size * (self->count + 1);
    bool is_flexible = type->count && type->members[type->count - 1].is_flexible;
    return is_flexible && !self->root->raw ? cb_room_at(self->root, type, self->data) : type->size;
}

/* False if CUDA or a raw write has replaced the value. */
static inline bool cb_is_current(const cb_keep *keep) {
    return !memcmp(keep->at, &keep->bytes, sizeof keep->bytes);
}

/* The keep for the value that is now at `at`, with new references. All zeroes if there is none. */
cb_keep cb_find_keep(cb_struct *root, const char *at);

static inline void cb_drop_keep(cb_keep keep) {
    Py_XDECREF(keep.lock);
    Py_XDECREF(keep.object);
}

static inline void cb_copy_out(cb_struct *root, const char *from, size_t size, void *to) {
    cb_lock(&root->lock);
    memcpy(to, from, size);
    cb_unlock(&root->lock);
}

/* Copies bytes out of a root, and adds what they keep alive to `keeps`. */
bool cb_read_struct(cb_struct *root, const char *from, size_t size, char *to, cb_keeps *keeps);

/* Overwrites bytes of a root, and moves `keeps`, which describe `from`, into the root. Raises if
 * the root is pinned, unless the site belongs to a call. */
bool cb_write_struct(const cb_site *site, cb_struct *root, char *to, const char *from, size_t size,
                     cb_keeps *keeps);

/* Whether a call pins the root. The caller holds the root's lock. */
static inline bool cb_is_in_use(cb_struct *root) {
    if (root->generation != cb_generation) {
        root->generation = cb_generation;
        CB_WRITE(root->state, 0);
    }
    return CB_READ(root->state);
}

static inline cb_state *cb_add_pin(cb_struct *root) {
    cb_lock(&root->lock);
    (void)cb_is_in_use(root); /* drops the pins from before a fork */
    CB_ADD(root->state, 1);
    cb_unlock(&root->lock);
    return &root->state;
}

/* Until the call ends. False with MemoryError. */
static inline bool cb_pin_root(cb_call *call, cb_struct *root) {
    if (!cb_has_room_to_hold(call))
        return false;
    cb_hold_for_call(call, Py_NewRef((PyObject *)root), cb_add_pin(root));
    return true;
}

/* raw_views.c */

void cb_note_exposed(cb_struct *self);
void cb_forget_exposed(const cb_struct *root);
void cb_begin_raw_view(cb_struct *view, char *address);
/* The copies of lists die with the view, so the pointers to them become null. */
void cb_end_raw_view(cb_struct *view);

/* members.c */

PyObject *cb_read_member(cb_struct *self, const cb_member *member);
/* Converts `value` into the member's bytes at `to`. */
bool cb_store_member(const cb_site *site, const cb_member *member, PyObject *value, char *to);
bool cb_assign_member(cb_struct *self, const cb_member *member, PyObject *value);
/* The items that `value` gives to an array member. -1 with an exception. */
Py_ssize_t cb_items_given(const cb_member *array, PyObject *value);
/* Makes a count of the struct at `data` at least `length`, which is -1 after an exception. */
bool cb_grow_count(const cb_site *site, cb_field count, Py_ssize_t length, char *data);

static inline uint64_t cb_read_field(cb_field field, const char *data) {
    return field.size ? cb_read_bits(data + field.offset, field.size, false) : field.offset;
}

static inline bool cb_is_selected(const cb_member *member, const char *data) {
    if (!cb_extras(member)->selector.size)
        return true;
    int64_t value = (int64_t)cb_read_field(cb_extras(member)->selector, data);
    return value == cb_extras(member)->selected || value == cb_extras(member)->selected_too;
}

/* Of an array. A count beyond its room is for a call to refuse. */
static inline size_t cb_items_in_use(const cb_struct *root, const cb_type *type,
                                     const cb_member *array, const char *data) {
    size_t capacity = cb_capacity(root, type, array, data);
    size_t count =
        cb_extras(array)->filled.size ? cb_read_field(cb_extras(array)->filled, data) : capacity;
    return count < capacity ? count : capacity;
}

/* bit_fields.c */

PyObject *cb_read_bit_field(cb_struct *self, const cb_member *member);
bool cb_assign_bit_field(cb_struct *self, const cb_member *member, PyObject *value);

/* dimensions.c */

/* Whether `object` is a number or a sequence, and so cannot be another package's struct. */
bool cb_are_dimensions(PyObject *object);
bool cb_store_dimensions(const cb_site *site, const cb_type *type, PyObject *object, char *to);

/* member_access.c */

/* Fills the type's `accessors` and `named_members`. */
bool cb_make_accessors(cb_type *type);
PyObject *cb_struct_getattr(PyObject *self, PyObject *name);
int cb_struct_setattr(PyObject *self, PyObject *name, PyObject *value);

/* records.c */

/* The base for the class of a struct with CB_RECORD. Null with an exception. */
PyTypeObject *cb_record_base(const cb_type *type);
/* `count` structs with CB_COLUMNS as one object: a view of them, or a copy. */
PyObject *cb_view_columns(cb_struct *root, const cb_type *type, char *data, size_t count, bool raw);
PyObject *cb_copy_columns(const cb_type *type, const void *items, size_t count);

/* repr.c */

PyObject *cb_struct_repr(PyObject *self);

/* checked_members.c */

static inline bool cb_holds_anything(const cb_type *item) {
    return item->kind >= CB_ADDRESS && (item->traits & (CB_PORTABLE | CB_HAS_LISTS)) != CB_PORTABLE;
}

bool cb_list_checked_members(cb_type *type);

/* For a struct that has nothing to check but its keeps. It runs no Python code. If the keeps are
 * all handles, this pins them and checks the owners' sizes. False, with no exception, if it takes a
 * walk after all. */
bool cb_pin_kept_handles(cb_call *call, cb_struct *root, const cb_type *type, const char *data);

/* arguments.c */

/* Whether a struct that keeps nothing may just be copied to this site, with no pin or check. */
bool cb_can_copy_structs(const cb_site *site, const cb_type *type);

bool cb_store_struct(const cb_site *site, const cb_type *type, PyObject *object, void *to);

/* The struct's own storage, checked and pinned; or a copy where a callback had to be bound. */
void *cb_in_struct(cb_call *call, int index, const cb_type *type);

/* extents.c */

/* The bytes that the struct at `data` says are touched through a member. Sets the site's rows. */
size_t cb_touched_size(cb_site *site, const cb_member *member, const char *data);

/* Checks the memory that a member points at against what the struct says is touched. */
bool cb_check_extent(const cb_site *site, cb_struct *root, const cb_member *member,
                     const char *data);
/* Like cb_check_extent, for each pointer in a list whose sizes are in another list. */
bool cb_check_each_extent(const cb_site *site, cb_struct *root, const cb_member *member,
                          const char *data, cb_struct *block, size_t count);
/* Like cb_check_extent, for the one pointer in a struct argument. */
void cb_check_pointer_in(cb_call *call, int index, cb_rows rows, unsigned usage);

/* outputs.c */

/* Replaces the pointers to CUDA's own arrays, which can die at any time, by pointers to copies.
 * With `outputs_only`, just those in members that CUDA sets. */
bool cb_make_self_contained(cb_call *call, cb_struct *root, const cb_type *type, char *data,
                            bool outputs_only);
/* Stores 8 bytes in a root that the call has pinned or made, and keeps `object` for them. `lock`
 * may be null. */
bool cb_keep_at(cb_call *call, cb_struct *root, char *at, uint64_t bytes, PyObject *object,
                PyObject *lock);
PyObject *cb_struct_copy_of(const cb_type *type, const void *from);
