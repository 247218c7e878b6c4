/* JIT and library options: parallel arrays of keys and of pointer-sized value slots. */
#include "core/calls/errors.h"
#include "core/handles/handles.h"
#include "core/support/python.h"
#include "core/values/buffers.h"
#include "core/values/choices.h"
#include "core/values/lists.h"

/* The content of the block. The keys follow the values. */
typedef struct {
    const cb_choices *choices;
    size_t count;
    void *values[];
} option_table;

static char *keys_of(option_table *table) {
    return (char *)&table->values[table->count];
}

static int64_t key_at(option_table *table, size_t index) {
    const cb_type *key = table->choices->selector;
    return (int64_t)cb_read_bits(keys_of(table) + index * key->size, key->size, key->is_signed);
}

/* The length that the option `key` gives. If the key is given twice, the larger one counts. */
static size_t stated_length(option_table *table, int64_t key) {
    size_t length = 0;
    for (size_t i = 0; i < table->count; i++)
        if (key_at(table, i) == key && (uintptr_t)table->values[i] > length)
            length = (uintptr_t)table->values[i];
    return length;
}

static bool store_number(const cb_site *site, const cb_choice *choice, PyObject *value,
                         void *slot) {
    if (value == Py_None)
        return true;
    if (!cb_is_ctypes(value, "_SimpleCData"))
        return cb_store(site, choice->type, value, slot);
    PyObject *number = PyObject_GetAttrString(value, "value");
    bool stored = number && (number == Py_None || cb_store(site, choice->type, number, slot));
    Py_XDECREF(number);
    return stored && (!(choice->usage & CB_OUTPUT) || cb_site_keep(site, slot, value));
}

static bool store_pointer(const cb_site *site, option_table *table, const cb_choice *choice,
                          PyObject *value, void *slot) {
    const cb_type *type = choice->type;
    bool is_list = choice->form == CB_FORM_LIST;
    size_t length = choice->extent < 0 ? 1 : stated_length(table, choice->extent);
    if (is_list && !cb_is_address(value) && !PyObject_CheckBuffer(value))
        return cb_store_list(site, type, value, length, choice->usage, slot);
    return cb_store_buffer(site, value, length * (is_list ? type->size : 1), choice->usage, slot);
}

/* Numbers come first, because they say how long the buffers and lists must be. */
static bool store_values(const cb_site *keys_site, const cb_site *site, option_table *table,
                         const cb_sequence *values, bool numbers) {
    for (size_t i = 0; i < table->count; i++) {
        const cb_choice *choice = cb_choose(keys_site, table->choices, key_at(table, i));
        if (choice && (choice->form == CB_FORM_VALUE) != numbers)
            continue;
        PyObject *value = choice ? cb_sequence_item(site, values, i) : NULL;
        bool stored =
            value && (numbers ? store_number(site, choice, value, &table->values[i])
                              : store_pointer(site, table, choice, value, &table->values[i]));
        Py_XDECREF(value);
        if (!stored)
            return false;
    }
    return true;
}

static cb_struct *make_table(cb_call *call, int keys_index, int values_index,
                             const cb_choices *choices, const void *keys, size_t count) {
    cb_site site = {.call = call, .index = (int16_t)values_index};
    cb_sequence values;
    if (!cb_open_sequence(&site, &cb_address, call->args[values_index], 0, &values))
        return NULL;
    cb_struct *block = NULL;
    if (values.length < count)
        cb_raise_short(&site, "item", values.length, count);
    else
        block = cb_new_block(NULL, count + 1, sizeof(option_table));
    if (block) {
        option_table *table = (option_table *)block->data;
        *table = (option_table){choices, count};
        if (count)
            memcpy(keys_of(table), keys, count * choices->selector->size);
        site.keeps = &block->keeps;
        if (!store_values(CB_ARGUMENT(call, keys_index), &site, table, &values, true) ||
            !store_values(CB_ARGUMENT(call, keys_index), &site, table, &values, false))
            Py_CLEAR(block);
    }
    cb_close_sequence(&values);
    return block;
}

cb_options cb_in_options(cb_call *call, int keys_index, int values_index, const cb_choices *choices,
                         size_t count) {
    void *keys;
    if (call->stopped ||
        !cb_proceed(call, cb_store_list(CB_ARGUMENT(call, keys_index), choices->selector,
                                        call->args[keys_index], count, 0, &keys)))
        return (cb_options){0};
    cb_struct *block = make_table(call, keys_index, values_index, choices, keys, count);
    bool kept = block && cb_keep_for_call(call, (PyObject *)block);
    Py_XDECREF((PyObject *)block);
    if (!cb_proceed(call, kept) || !count)
        return (cb_options){0};
    option_table *table = (option_table *)block->data;
    return (cb_options){keys_of(table), table->values, (PyObject *)block};
}

void cb_report_options(cb_call *call, PyObject *storage) {
    cb_struct *block = cb_as_block(storage);
    for (uint32_t i = 0; block && i < block->keeps.count && !call->stopped; i++) {
        option_table *table = (option_table *)block->data;
        const cb_keep *keep = &block->keeps.items[i];
        int64_t key = key_at(table, (size_t)((void **)keep->at - table->values));
        const cb_choice *choice = cb_choose(CB_ARGUMENT(call, 0), table->choices, key);
        if (!(choice->usage & CB_OUTPUT) || !cb_is_ctypes(keep->object, "_SimpleCData"))
            continue;
        PyObject *number = cb_load(choice->type, keep->at);
        cb_proceed(call, number && PyObject_SetAttrString(keep->object, "value", number) == 0);
        Py_XDECREF(number);
    }
}

void cb_attach_options(cb_call *call, const cb_type *type, uint64_t handle, PyObject *storage) {
    if (storage && !call->stopped && !cb_proceed(call, cb_attach(type, handle, storage)))
        Py_INCREF(storage); /* CUDA may still write to it */
}

void cb_report_attached_options(cb_call *call, const cb_type *type, uint64_t handle) {
    PyObject *attached = call->stopped ? NULL : cb_attached(type, handle);
    for (Py_ssize_t i = 0; attached && i < PyList_Size(attached); i++)
        cb_report_options(call, PyList_GetItem(attached, i));
    Py_XDECREF(attached);
}
