/* A copy moves bytes, so two arrays must agree on what those mean. A call of CUDA's is a copy where
 * it reads and writes the same extent: in its arguments, in one struct, or at one place in two
 * lists. Likewise an array must agree with a pointer to numbers. */
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/support/python.h"

typedef struct {
    bool is_set, is_written;
    const char *record;
    size_t size;
    PyObject *buffer; /* null for an array. A buffer is described only if it meets another end */
    cb_item item;
    uint64_t shape, order;
} copy_end;

/* The ends that have not met their other end, by cb_site.item. */
typedef struct cb_copy_ends {
    size_t count;
    copy_end items[];
} cb_copy_ends;

static copy_end *place_for(const cb_site *site) {
    cb_copy_ends *old = site->call->copy_ends;
    if (old && site->item < old->count)
        return &old->items[site->item];
    size_t count = 2 * (size_t)site->item + 1;
    cb_copy_ends *ends =
        cb_scratch(site->call, 1, sizeof *ends + count * sizeof(copy_end), _Alignof(cb_copy_ends));
    if (!ends)
        return NULL;
    if (old)
        memcpy(ends->items, old->items, old->count * sizeof(copy_end));
    ends->count = count;
    site->call->copy_ends = ends;
    return &ends->items[site->item];
}

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape is read as a tensor's");

static void describe_buffer(copy_end *end) {
    Py_buffer view;
    bool has_format = PyObject_GetBuffer(end->buffer, &view, PyBUF_RECORDS_RO) == 0;
    cb_dismiss_error();
    if (!has_format && PyObject_GetBuffer(end->buffer, &view, PyBUF_STRIDES) < 0) {
        cb_dismiss_error();
        return;
    }
    if (has_format)
        end->item = cb_item_of_format(view.format, (size_t)view.itemsize);
    cb_layout layout = cb_layout_of(view.shape ? view.ndim : 0, (const int64_t *)view.shape,
                                    (const int64_t *)view.strides, 8 * (size_t)view.itemsize, 8);
    end->shape = layout.shape;
    end->order = layout.order;
    PyBuffer_Release(&view);
}

static bool is_untyped(cb_item item) {
    return !item.bits || !item.lanes || item.code == CB_DL_OPAQUE ||
           (item.code <= CB_DL_UINT && item.bits == 8);
}

/* Integers of either sign have the same bits. */
static bool have_same_bytes(cb_item one, cb_item other) {
    return (one.code == other.code || (one.code <= CB_DL_UINT && other.code <= CB_DL_UINT)) &&
           one.bits / one.lanes == other.bits / other.lanes && one.is_swapped == other.is_swapped;
}

static bool check_pair(const cb_site *site, const copy_end *from, const copy_end *to) {
    if (from->shape && from->shape == to->shape && from->order != to->order)
        return cb_raise(site, PyExc_ValueError,
                        "the two arrays have their dimensions in different orders in memory, so "
                        "the copy would scramble the items; make both C-contiguous");
    if (is_untyped(from->item) || is_untyped(to->item) || have_same_bytes(from->item, to->item))
        return true;
    PyObject *source = cb_item_name(from->item), *target = source ? cb_item_name(to->item) : NULL;
    if (target)
        cb_raise(site, PyExc_TypeError,
                 "a copy does not convert %U to %U; convert the array first, or view one as uint8 "
                 "to copy the bits",
                 source, target);
    Py_XDECREF(source);
    Py_XDECREF(target);
    return false;
}

static bool check_number(const cb_site *site, PyObject *buffer, const cb_array *array) {
    const cb_type *type = site->number;
    cb_item wanted = {.bits = 8 * type->size,
                      .lanes = 1,
                      .code = type == &cb_bfloat16                              ? CB_DL_BFLOAT
                              : type == &cb_complex64 || type == &cb_complex128 ? CB_DL_COMPLEX
                              : type->kind == CB_FLOAT                          ? CB_DL_FLOAT
                              : type->is_signed                                 ? CB_DL_INT
                                                                                : CB_DL_UINT};
    copy_end given = {.buffer = buffer, .item = array ? array->item : (cb_item){0}};
    if (!array)
        describe_buffer(&given);
    if (is_untyped(given.item) || is_untyped(wanted) || have_same_bytes(given.item, wanted))
        return true;
    PyObject *has = cb_item_name(given.item), *needs = has ? cb_item_name(wanted) : NULL;
    if (needs)
        cb_raise(site, PyExc_TypeError, "the array holds %U, but must hold %U", has, needs);
    Py_XDECREF(has);
    Py_XDECREF(needs);
    return false;
}

bool cb_check_copy_end(const cb_site *site, PyObject *object, const cb_array *array, size_t size,
                       unsigned usage) {
    if (site->number)
        return check_number(site, object, array);
    if (!CB_IS_CUBIND || !size || !(usage & CB_TOUCHED) || site->keeps ||
        !cb_keeps_memory(site->call))
        return true;
    /* Rows have a size for each end, because each has its own pitch. */
    copy_end end = {.is_set = true,
                    .is_written = usage & CB_WRITTEN,
                    .record = site->record,
                    .size = site->rows.step ? 0 : size,
                    .buffer = array ? NULL : object};
    if (array) {
        end.item = array->item;
        end.shape = array->layout.shape;
        end.order = array->layout.order;
    }
    copy_end *other = place_for(site);
    if (!other)
        return false;
    if (!other->is_set || other->record != end.record || other->size != end.size ||
        other->is_written == end.is_written) {
        *other = end;
        return true;
    }
    other->is_set = false;
    /* cuda.bindings copies between any two buffers. */
    if (end.buffer && other->buffer && !cb_is_safe(site->call))
        return true;
    if (end.buffer)
        describe_buffer(&end);
    if (other->buffer)
        describe_buffer(other);
    return end.is_written ? check_pair(site, other, &end) : check_pair(site, &end, other);
}
