/* A line per member, laid out as cuda.bindings does, because tests in the wild compare the text. */
#include "core/structs/structs.h"

static PyObject *show_value(const cb_member *member, PyObject *value) {
    bool is_pointer = member->form == CB_FORM_BUFFER || member->form == CB_FORM_CONTEXT ||
                      member->form == CB_FORM_HANDLE_ADDRESS;
    if (is_pointer && PyLong_CheckExact(value))
        return PyNumber_ToBase(value, 16);
    if (member->usage & CB_HEX)
        return PyObject_CallMethod(value, "hex", NULL);
    if (member->usage & CB_TEXT && PyBytes_Check(value))
        return PyObject_CallMethod(value, "decode", "ss", "utf-8", "replace");
    return PyObject_Repr(value);
}

static PyObject *show_member(PyObject *self, const cb_member *member) {
    PyObject *value = cb_read_member((cb_struct *)self, member);
    PyObject *text = value ? show_value(member, value) : NULL, *line = NULL;
    if (text && member->form <= CB_FORM_ARRAY && member->type->kind == CB_STRUCT) {
        PyObject *indented = PyObject_CallMethod(text, "replace", "ss", "\n", "\n    ");
        line = indented ? PyUnicode_FromFormat("%s :\n    %U", member->name, indented) : NULL;
        Py_XDECREF(indented);
    } else if (text) {
        line = PyUnicode_FromFormat("%s : %U", member->name, text);
    }
    Py_XDECREF(value);
    Py_XDECREF(text);
    return line;
}

PyObject *cb_struct_repr(PyObject *self) {
    const cb_type *type = ((cb_struct *)self)->type;
    PyObject *lines = PyList_New(type->count);
    for (uint32_t i = 0; lines && i < type->count; i++) {
        PyObject *line = show_member(self, &type->members[i]);
        if (!line || PyList_SetItem(lines, i, line) < 0)
            Py_CLEAR(lines);
    }
    PyObject *newline = lines ? PyUnicode_FromString("\n") : NULL;
    PyObject *text = newline ? PyUnicode_Join(newline, lines) : NULL;
    Py_XDECREF(newline);
    Py_XDECREF(lines);
    return text;
}
