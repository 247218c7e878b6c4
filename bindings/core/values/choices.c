#include "core/values/choices.h"

#include "core/calls/errors.h"
#include "core/values/buffers.h"
#include "core/values/lists.h"

const cb_choice *cb_choose(const cb_site *site, const cb_choices *choices, int64_t key) {
    /* Enumerators usually count up by one. */
    uint64_t guess = choices->count ? (uint64_t)key - (uint64_t)choices->choices->key : 0;
    if (guess < choices->count && choices->choices[guess].key == key &&
        choices->choices[guess].type)
        return &choices->choices[guess];
    for (const cb_choice *choice = choices->choices; choice < choices->choices + choices->count;
         choice++)
        if (choice->key == key && choice->type)
            return choice;
    PyObject *member = cb_enum_member(choices->selector, key);
    if (member)
        cb_raise(site, PyExc_ValueError, "no type of value is known for %R", member);
    Py_XDECREF(member);
    return NULL;
}

static const cb_choice *choose_for(cb_call *call, const cb_choices *choices, int selector,
                                   int64_t key) {
    const cb_choice *choice =
        call->stopped ? NULL : cb_choose(CB_ARGUMENT(call, selector), choices, key);
    cb_proceed(call, choice);
    return choice;
}

/* Never less than 8 bytes: where a header is silent on a width, a driver may write more. */
static void *room_for(cb_call *call, size_t size, size_t least) {
    void *room = cb_scratch(call, 1, size > least ? size : least < 8 ? 8 : least, 16);
    cb_proceed(call, room);
    return room;
}

static bool store_text(const cb_site *site, PyObject *object, cb_chosen *value) {
    const char *text;
    if (!cb_store_string(site, object, value->choice->usage, &text))
        return false;
    if (strlen(text) >= value->size)
        return cb_raise(site, PyExc_ValueError, "is longer than %zu bytes", value->size - 1);
    memcpy(value->data, text, strlen(text));
    return true;
}

cb_chosen cb_in_chosen(cb_call *call, int index, const cb_choices *choices, int selector,
                       int64_t key) {
    cb_chosen value = cb_out_chosen(call, choices, selector, key, CB_OWN_SIZE);
    const cb_site *site = CB_ARGUMENT(call, index);
    PyObject *object = call->args[index];
    if (call->stopped)
        return value;
    if (value.choice->form == CB_FORM_BYTES)
        cb_proceed(call, store_text(site, object, &value));
    else
        cb_proceed(call, cb_store(site, value.choice->type, object, value.data));
    return value;
}

cb_chosen cb_in_chosen_immediate(cb_call *call, int index, const cb_choices *choices, int selector,
                                 int64_t key) {
    cb_chosen value = {.choice = choose_for(call, choices, selector, key)};
    if (!value.choice)
        return value;
    const cb_site *site = CB_ARGUMENT(call, index);
    const cb_type *type = value.choice->type;
    PyObject *object = call->args[index];
    if (type->kind != CB_STRUCT)
        cb_proceed(call, cb_store(site, type, object, &value.data));
    else if (cb_is_address(object) || PyObject_CheckBuffer(object))
        cb_proceed(call, cb_store_buffer(site, object, type->size, 0, &value.data));
    else
        value.data = cb_in_struct(call, index, type);
    return value;
}

cb_chosen cb_out_chosen(cb_call *call, const cb_choices *choices, int selector, int64_t key,
                        size_t size) {
    cb_chosen value = {.choice = choose_for(call, choices, selector, key), .size = size};
    if (!value.choice)
        return value;
    size_t own = value.choice->form == CB_FORM_BYTES ? (size_t)value.choice->extent
                                                     : value.choice->type->size;
    if (size == CB_OWN_SIZE)
        value.size = own;
    value.data = room_for(call, value.size, own);
    return value;
}

static PyObject *load_chosen(cb_call *call, cb_chosen value) {
    const cb_type *type = value.choice->type;
    if (value.choice->form == CB_FORM_LIST)
        return cb_load_list(type, value.data, value.size / type->size);
    if (value.choice->form != CB_FORM_BYTES)
        return cb_load(type, value.data);
    cb_assume(call, memchr(value.data, 0, value.size), "the text ends inside its buffer");
    return call->stopped ? NULL : PyBytes_FromString(value.data);
}

void cb_return_chosen(cb_call *call, int position, cb_chosen value) {
    if (!call->stopped)
        cb_set_output(call, position, load_chosen(call, value));
}

cb_chosen_list cb_out_chosen_list(cb_call *call, const cb_choices *choices, int selector,
                                  const void *keys, const size_t *sizes, size_t count) {
    cb_chosen_list values = {.count = count};
    values.data = call->stopped ? NULL : cb_scratch(call, count, sizeof(void *), 8);
    values.items = values.data ? cb_scratch(call, count, sizeof(cb_chosen), 8) : NULL;
    if (!cb_proceed(call, values.items))
        return values;
    const cb_type *key = choices->selector;
    for (size_t i = 0; i < count && !call->stopped; i++) {
        uint64_t bits = cb_read_bits((const char *)keys + i * key->size, key->size, key->is_signed);
        values.items[i] = cb_out_chosen(call, choices, selector, (int64_t)bits,
                                        sizes ? cb_given_size(sizes[i]) : CB_OWN_SIZE);
        values.data[i] = values.items[i].data;
    }
    return values;
}

void cb_return_chosen_list(cb_call *call, int position, cb_chosen_list values) {
    if (call->stopped)
        return;
    PyObject *list = PyList_New((Py_ssize_t)values.count);
    for (size_t i = 0; list && i < values.count; i++) {
        PyObject *item = load_chosen(call, values.items[i]);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    cb_set_output(call, position, list);
}
