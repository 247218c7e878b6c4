/* Python sequences as C arrays, and back. Items are always copied. */
#pragma once

#include "core/values/values.h"

/* The count for a struct's member: copy the whole list, since only a call can check the real
 * count. */
#define CB_ALL_ITEMS SIZE_MAX

typedef struct {
    PyObject *items; /* a list or a tuple; null for an array or None */
    Py_buffer array; /* in use if `array.obj` */
    size_t length;
    bool is_signed; /* of an array's items */
} cb_sequence;

static inline const char *cb_array_item(const Py_buffer *array, size_t index) {
    return (char *)array->buf +
           (Py_ssize_t)index * (array->strides ? array->strides[0] : array->itemsize);
}

bool cb_open_sequence(const cb_site *site, const cb_type *item, PyObject *object, unsigned usage,
                      cb_sequence *sequence);
void cb_close_sequence(cb_sequence *sequence);

/* A new reference. Raises if the list has shrunk since it was opened. */
PyObject *cb_sequence_item(const cb_site *site, const cb_sequence *sequence, size_t index);

/* runs.c. Stores the items from `first` on for as long as they are of one usual kind, and gives the
 * index of the next one. After an exception it gives `count`. With CB_TOUCHED it takes no owners,
 * whose sizes the caller must check. */
size_t cb_store_run(const cb_site *site, const cb_type *item, const cb_sequence *sequence,
                    size_t first, size_t count, unsigned usage, char *to);

bool cb_store_items(const cb_site *site, const cb_type *item, const cb_sequence *sequence,
                    size_t count, char *to);

/* Allocates zeroed room that the site keeps alive, and stores its address at `to`. `inner`
 * becomes the site for storing items in the room. `item` is null for room that Python never
 * reads back. */
char *cb_site_room(const cb_site *site, const cb_type *item, size_t count, size_t item_size,
                   void *to, cb_site *inner);

/* Stores the address of a copy of the first `count` items: null for None or an empty list. */
bool cb_store_list(const cb_site *site, const cb_type *item, PyObject *object, size_t count,
                   unsigned usage, void *to);

/* The usual case of that: a call's argument that is exactly a list or a tuple, with `count` or more
 * items. Gives the copy, or null with an exception. */
void *cb_store_exact_list(const cb_site *site, const cb_type *item, PyObject *list, size_t count);

/* For numbers that the library updates. A list is copied, and cb_update_numbers copies it back
 * after the call. An array is passed as it is. A failure stops the site's call. */
void *cb_store_updated_numbers(const cb_site *site, const cb_type *item, PyObject *object,
                               size_t count, unsigned usage);
bool cb_update_numbers(const cb_type *item, PyObject *object, const void *items, size_t count);

/* A null `items` reads as zeroes. */
PyObject *cb_load_list(const cb_type *item, const void *items, size_t count);
