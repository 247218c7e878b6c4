/* A linker, or a library that is loaded lazily, fails long after it was given its input. The
 * input is kept, so that _explain/jit_log.py can compile it again to get the log. So is an image
 * that CUDA goes on reading. */
#include "core/calls/named_hooks.h"
#include "cuda/kernels/kernels.h"

/* Steals `input`, which may be null. */
static void keep(cb_call *call, const cb_type *type, uint64_t handle, PyObject *input) {
    cb_proceed(call, input && cb_attach(type, handle, input));
    Py_XDECREF(input);
}

static bool is_immutable(PyObject *object) {
    return PyBytes_CheckExact(object) || PyUnicode_CheckExact(object);
}

static bool has_succeeded(const cb_call *call) {
    return call->succeeded && !call->stopped;
}

static void keep_link_data(cb_hook_run *run) {
    const cb_link_data_added_arguments *given = CB_ARGUMENTS(link_data_added, run);
    if (!has_succeeded(run->call))
        return;
    PyObject *data = run->call->args[given->data.index];
    PyObject *input = is_immutable(data) ? Py_NewRef(data)
                                         : PyBytes_FromStringAndSize(given->data.value,
                                                                     (Py_ssize_t)given->size.value);
    keep(run->call, &cb_type_CUlinkState, (uintptr_t)given->linker.value,
         Py_BuildValue("iNO", given->type.value, input, Py_False));
}

static void check_link_data(cb_hook_run *run) {
    const cb_link_data_added_arguments *given = CB_ARGUMENTS(link_data_added, run);
    cb_check_image(run->call, given->data.index, given->data.value, given->size.value);
}

const cb_hook cb_hook_link_data_added = {
    .is_safe_only = true, .before = check_link_data, .after = keep_link_data};

static void keep_link_file(cb_hook_run *run) {
    const cb_link_file_added_arguments *given = CB_ARGUMENTS(link_file_added, run);
    if (has_succeeded(run->call))
        keep(run->call, &cb_type_CUlinkState, (uintptr_t)given->linker.value,
             Py_BuildValue("iOO", given->type.value, run->call->args[given->path.index], Py_True));
}

const cb_hook cb_hook_link_file_added = {.is_safe_only = true, .after = keep_link_file};

static void keep_library_input(cb_call *call, PyObject *input, PyObject *is_file) {
    keep(call, &cb_type_CUlibrary, cb_as_handle(call->outputs[0])->value,
         Py_BuildValue("iOO", CU_JIT_INPUT_PTX, input, is_file));
}

static void keep_library_file(cb_hook_run *run) {
    cb_call *call = run->call;
    const cb_library_file_loaded_arguments *given = CB_ARGUMENTS(library_file_loaded, run);
    cb_keep_markers_of_file(call, *given->path.value);
    if (has_succeeded(call))
        keep_library_input(call, call->args[given->path.index], Py_True);
}

const cb_hook cb_hook_library_file_loaded = {.is_safe_only = true, .after = keep_library_file};

static void keep_library_image(cb_hook_run *run) {
    const cb_library_loaded_arguments *given = CB_ARGUMENTS(library_loaded, run);
    cb_call *call = run->call;
    PyObject *image = call->args[given->image.index];
    cb_keep_markers_of_image(call, given->image.index, given->image.value);
    /* Machine code is large, and has no log. */
    if (has_succeeded(call) && is_immutable(image) &&
        strncmp(given->image.value, "\177ELF", 4) != 0)
        keep_library_input(call, image, Py_False);
    const CUlibraryOption *options = given->options.value;
    bool is_preserved = false;
    for (unsigned i = 0; has_succeeded(call) && i < given->count.value; i++)
        is_preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED;
    if (!is_preserved)
        return;
    cb_resource *library = cb_as_owner(call->outputs[0])->resource;
    if (PyUnicode_Check(image))
        library->keep = Py_NewRef(image);
    else
        cb_proceed(call, cb_keep_input(library, image));
}

static void check_library_image(cb_hook_run *run) {
    const cb_library_loaded_arguments *given = CB_ARGUMENTS(library_loaded, run);
    cb_check_image(run->call, given->image.index, given->image.value, SIZE_MAX);
}

const cb_hook cb_hook_library_loaded = {
    .is_safe_only = true, .before = check_library_image, .after = keep_library_image};

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations images = {.tracking = CB_TRACKED_WITH_OTHERS};
    cb_type_CUmodule.operations = cb_type_CUlibrary.operations = &images;
}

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
