/* A linker, or a library that is loaded lazily, fails long after it was given its input. The
 * input is kept, so that _explain/jit_log.py can compile it again to get the log. */
#include "core/calls/named_hooks.h"
#include "cuda/lifetimes.h"

/* Steals `input`, which may be null. */
static void keep(cb_call *call, const cb_type *type, uint64_t handle, PyObject *input) {
    cb_proceed(call, input && cb_attach(type, handle, input));
    Py_XDECREF(input);
}

static bool is_immutable(PyObject *object) {
    return PyBytes_CheckExact(object) || PyUnicode_CheckExact(object);
}

static void keep_link_input(cb_hook_run *run) {
    if (!run->call->succeeded || run->call->stopped)
        return;
    bool is_file = run->argument_count == 3;
    PyObject *given = cb_hook_object(run, 2);
    Py_ssize_t size = is_file ? 0 : (Py_ssize_t)run->arguments[3].value;
    PyObject *input = is_file || is_immutable(given)
                          ? Py_NewRef(given)
                          : PyBytes_FromStringAndSize(cb_hook_pointer(run, 2), size);
    keep(run->call, &cb_type_CUlinkState, run->arguments[0].value,
         Py_BuildValue("iNO", (int)run->arguments[1].value, input, is_file ? Py_True : Py_False));
}

/* Hook arguments: (linker, type of input, data, size), or (linker, type of input, path). */
const cb_hook cb_hook_link_input = {.is_safe_only = true, .after = keep_link_input};

void cb_keep_library_input(const cb_hook_run *run, bool is_file) {
    cb_call *call = run->call;
    PyObject *given = cb_hook_object(run, 0);
    if (!call->succeeded || call->stopped || (!is_file && !is_immutable(given)))
        return;
    /* Machine code is large, and has no log. */
    if (is_file || strncmp(cb_hook_pointer(run, 0), "\177ELF", 4) != 0)
        keep(call, &cb_type_CUlibrary, cb_as_handle(call->outputs[0])->value,
             Py_BuildValue("iOO", CU_JIT_INPUT_PTX, given, is_file ? Py_True : Py_False));
}

static void keep_library_file(cb_hook_run *run) {
    cb_keep_library_input(run, true);
}

/* Hook arguments: (path). */
const cb_hook cb_hook_library_file_loaded = {.is_safe_only = true, .after = keep_library_file};

/* attached(handle) -> list | None. Its tuples are inputs: (type, data or path, is a path). */
static PyObject *attached(PyObject *Py_UNUSED(self), PyObject *object) {
    cb_handle *handle = cb_as_handle(object);
    PyObject *list = handle ? cb_attached(handle->type, cb_handle_value(handle)) : NULL;
    return list ? list : Py_NewRef(Py_None);
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"attached", attached, METH_O, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
