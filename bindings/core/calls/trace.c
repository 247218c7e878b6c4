#include "core/calls/trace.h"

#include "core/handles/handles.h"
#include "core/structs/structs.h"
#include "core/support/python.h"
#include "core/support/system.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LONGEST_LINE = 2048,
    LONGEST_TEXT = 60,
    MOST_ITEMS = 12,
    DEEPEST = 3,
    ROOM_FOR_END = 256
};

/* A line is built here and written in one piece, so that the lines of threads do not mix. */
typedef struct {
    char text[LONGEST_LINE];
    size_t length;
} line;

void cb_choose_tracing(void) {
    const char *setting = cb_environment("CUBIND_TRACE");
    if (setting && *setting && strcmp(setting, "0") != 0)
        cb_deferred_work |= CB_TRACING;
}

static void add(line *to, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    int length = vsnprintf(to->text + to->length, sizeof to->text - to->length, pattern, arguments);
    va_end(arguments);
    to->length += length < 0 ? 0 : (size_t)length;
    to->length = to->length < sizeof to->text ? to->length : sizeof to->text - 1;
}

/* Steals `text`, which may be null. */
static void add_text(line *to, const char *pattern, PyObject *text) {
    const char *bytes = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    add(to, pattern, bytes ? bytes : "?");
    Py_XDECREF(text);
    cb_dismiss_error();
}

static void add_object(line *to, PyObject *object, int depth);

static void add_items(line *to, PyObject *items, int depth) {
    Py_ssize_t count = PySequence_Size(items);
    add(to, PyList_CheckExact(items) ? "[" : "(");
    for (Py_ssize_t i = 0; i < count && i < MOST_ITEMS; i++) {
        PyObject *item = PySequence_GetItem(items, i);
        add(to, i ? ", " : "");
        add_object(to, item, depth + 1);
        Py_XDECREF(item);
    }
    if (count > MOST_ITEMS)
        add(to, ", ... %lld in all", (long long)count);
    add(to, PyList_CheckExact(items) ? "]" : ")");
}

static bool is_zero(const char *bytes, size_t size) {
    while (size && !bytes[size - 1])
        size--;
    return !size;
}

/* Shows only the members that are not zero. */
static void add_members(line *to, cb_struct *self, int depth) {
    const cb_type *type = self->type;
    const char *separator = "";
    add(to, "%s(", *type->name == '_' ? "" : type->name);
    for (const cb_member *member = type->members; member < type->members + type->count; member++) {
        if (!cb_is_selected(member, self->data) ||
            is_zero(self->data + member->offset, member->size))
            continue;
        PyObject *value =
            member->form == CB_FORM_LIST && self->raw ? NULL : cb_read_member(self, member);
        add(to, "%s%s=", separator, member->name);
        add_object(to, value, depth + 1);
        Py_XDECREF(value);
        separator = ", ";
    }
    add(to, ")");
}

static void add_start_of_text(line *to, PyObject *text) {
    PyObject *start = PySequence_GetSlice(text, 0, LONGEST_TEXT);
    bool is_cut = PyObject_Size(text) > LONGEST_TEXT;
    add_text(to, is_cut ? "%s..." : "%s", start ? PyObject_Repr(start) : NULL);
    Py_XDECREF(start);
}

/* Whether it is one number of NumPy or ctypes. */
static bool is_scalar(PyObject *object) {
    Py_buffer view;
    if (!PyObject_CheckBuffer(object) || PyObject_GetBuffer(object, &view, PyBUF_STRIDES) < 0) {
        cb_dismiss_error();
        return false;
    }
    bool is_one = !view.ndim && view.len <= 16;
    PyBuffer_Release(&view);
    return is_one;
}

/* Another library's object shows only its class: the repr of a tensor would wait for the GPU. */
static void add_object(line *to, PyObject *object, int depth) {
    cb_dismiss_error();
    const cb_type *own = object ? cb_type_of_class(Py_TYPE(object)) : NULL;
    if (!object || to->length > LONGEST_LINE - ROOM_FOR_END)
        add(to, object ? "" : "?");
    else if (own && own->kind == CB_ENUM)
        add_text(to, "%s", PyObject_Repr(object));
    else if (own && cb_as_handle(object))
        add(to, "<%s 0x%" PRIx64 ">", own->name, cb_handle_value((cb_handle *)object));
    else if (PyLong_Check(object))
        add_text(to, "%s", PyNumber_ToBase(object, PyLong_AsDouble(object) > UINT32_MAX ? 16 : 10));
    else if (object == Py_None || PyFloat_CheckExact(object) || is_scalar(object) ||
             PyType_Check(object))
        add_text(to, "%s",
                 PyType_Check(object) ? PyType_GetName((PyTypeObject *)object)
                                      : PyObject_Repr(object));
    else if (PyUnicode_CheckExact(object) || PyBytes_CheckExact(object))
        add_start_of_text(to, object);
    else if (depth < DEEPEST && (PyTuple_CheckExact(object) || PyList_CheckExact(object)))
        add_items(to, object, depth);
    else if (depth < DEEPEST && cb_as_struct(object))
        add_members(to, (cb_struct *)object, depth);
    else
        add_text(to, "<%s>", PyType_GetName(Py_TYPE(object)));
}

static void add_status(line *to, const cb_library *library, int status) {
    const cb_type *type = library->status;
    const char *name = type ? type->enumerator_names : "";
    for (uint32_t i = 0; *name; i++, name = cb_next_name(name))
        if (type->enumerators[i] == status) {
            add(to, "%s", name);
            return;
        }
    add(to, type ? "status %d" : "done", status);
}

static void print(line *whole, uint64_t nanoseconds) {
    whole->length = whole->length < LONGEST_LINE - 32 ? whole->length : LONGEST_LINE - 32;
    add(whole, " [%.1f us]\n", (double)nanoseconds / 1000);
    fwrite(whole->text, 1, whole->length, stderr);
}

void cb_trace_call(const cb_call *call) {
    uint64_t duration = cb_nanoseconds() - call->start;
    PyObject *error = cb_take_error();
    line whole = {.length = 0};
    add(&whole, "cubind: %s(", cb_called_name(call));
    for (int i = 0; i < call->function->parameter_count; i++) {
        add_text(&whole, i ? ", %s=" : "%s=", cb_parameter_name(call->function, i));
        add_object(&whole, call->args[i], 0);
    }
    add(&whole, ") -> ");
    if (error)
        add_text(&whole, "raised %s", PyType_GetName(Py_TYPE(error)));
    else
        add_status(&whole, call->function->library, call->status);
    for (int i = 0; i < call->function->output_count; i++) {
        add(&whole, call->outputs[i] ? ", " : "");
        if (call->outputs[i])
            add_object(&whole, call->outputs[i], 0);
    }
    print(&whole, duration);
    cb_restore_error(error);
}

void cb_trace_plain_call(const cb_function *function, const uint64_t *arguments, int status,
                         uint64_t start) {
    uint64_t duration = cb_nanoseconds() - start;
    line whole = {.length = 0};
    add(&whole, "cubind: %s(", function->c_name);
    const char *name = function->parameters;
    for (int i = 0; i < function->parameter_count; i++, name += strcspn(name, " ") + 1)
        add(&whole, "%s%.*s=0x%" PRIx64, i ? ", " : "", (int)strcspn(name, " |"), name,
            arguments[i]);
    add(&whole, ") -> ");
    add_status(&whole, function->library, status);
    print(&whole, duration);
}
