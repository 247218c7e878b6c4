/* Values whose type an enumerator chooses: attributes, shareable handles, JIT options. */
#pragma once

#include "core/structs/structs.h"

/* Raises ValueError for a key that has no known type. */
const cb_choice *cb_choose(const cb_site *site, const cb_choices *choices, int64_t key);

typedef struct {
    void *data;
    size_t size;
    const cb_choice *choice;
} cb_chosen;

/* In place of a size: as large as the chosen type. */
#define CB_OWN_SIZE SIZE_MAX

static inline size_t cb_given_size(size_t size) {
    return size == CB_OWN_SIZE ? size - 1 : size;
}

/* `selector` is the index of the argument that gave `key`. */
cb_chosen cb_in_chosen(cb_call *call, int index, const cb_choices *choices, int selector,
                       int64_t key);
/* Like cb_in_chosen, but a number is passed in the pointer itself. */
cb_chosen cb_in_chosen_immediate(cb_call *call, int index, const cb_choices *choices, int selector,
                                 int64_t key);
cb_chosen cb_out_chosen(cb_call *call, const cb_choices *choices, int selector, int64_t key,
                        size_t size);
void cb_return_chosen(cb_call *call, int position, cb_chosen value);

typedef struct {
    void **data;
    cb_chosen *items;
    size_t count;
} cb_chosen_list;

/* `keys` are enumerators; `sizes` may be null. */
cb_chosen_list cb_out_chosen_list(cb_call *call, const cb_choices *choices, int selector,
                                  const void *keys, const size_t *sizes, size_t count);
void cb_return_chosen_list(cb_call *call, int position, cb_chosen_list values);

/* options.c */

typedef struct {
    void *keys;
    void **values;
    PyObject *storage; /* a block that the call keeps, or null if there are no options */
} cb_options;

cb_options cb_in_options(cb_call *call, int keys_index, int values_index, const cb_choices *choices,
                         size_t count);

/* Hands what CUDA has written into the value slots to the ctypes scalars that were given. */
void cb_report_options(cb_call *call, PyObject *storage);

/* After a success: the handle keeps the options. */
void cb_attach_options(cb_call *call, const cb_type *type, uint64_t handle, PyObject *storage);
void cb_report_attached_options(cb_call *call, const cb_type *type, uint64_t handle);
