/* The C types of a kernel's parameters, which _kernel_types.py reads from a demangled name. */
#include "core/support/system.h"
#include "cuda/kernels/kernels.h"

#include <stdlib.h>

typedef char *demangler(const char *symbol, char *buffer, size_t *length, int *status);

/* The C++ library has the demangler, and few programs that use CUDA have not loaded it. */
static demangler *find_demangler(void) {
#ifdef _WIN32
    extern demangler __cxa_demangle; /* linked in, since Microsoft's library has none */
    return __cxa_demangle;
#else
    static void *cache;
    void *library = CB_READ_SHARED(cache) ? NULL : cb_open_library("libstdc++.so.6", false);
    if (library)
        CB_WRITE_SHARED(cache, cb_find_symbol(library, "__cxa_demangle"));
    return (demangler *)CB_READ_SHARED(cache);
#endif
}

/* demangle(symbol: bytes) -> str | None */
static PyObject *demangle(PyObject *Py_UNUSED(module), PyObject *object) {
    const char *symbol = PyBytes_AsString(object);
    if (!symbol)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    demangler *function = find_demangler();
    char *text = function ? function(symbol, NULL, NULL, NULL) : NULL;
    PyEval_RestoreThread(thread);
    PyObject *result =
        text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : Py_NewRef(Py_None);
    free(text);
    return result;
}

PyObject *cb_ask_about_types(const char *module, const char *name, PyObject *arguments) {
    PyObject *function = arguments ? cb_import(module, name) : NULL;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    if (result || Py_IsInitialized())
        return result;
    PyErr_Clear();
    Py_RETURN_NONE;
}

PyObject *cb_describe_kernel(cb_kernel_origin origin, const cb_owner *owner) {
    if (!origin.symbol)
        return Py_NewRef(Py_None);
    PyObject *markers = cb_markers_of(origin, owner);
    if (!markers || (markers == Py_None && strncmp(origin.symbol, "_Z", 2) != 0))
        return markers;
    return cb_ask_about_types("_kernel_types", "describe",
                              Py_BuildValue("yN", origin.symbol, markers));
}

/* CB_DL_OPAQUE stands for an integer whose sign is not known. */
static const cb_type *integer_type(uint8_t code, size_t size) {
    static const cb_type *const types[][4] = {
        [CB_DL_INT] = {&cb_int8, &cb_int16, &cb_int32, &cb_int64},
        [CB_DL_UINT] = {&cb_uint8, &cb_uint16, &cb_uint32, &cb_uint64},
        [CB_DL_OPAQUE] = {&cb_bits8, &cb_bits16, &cb_bits32, &cb_bits64},
        [CB_DL_BOOL] = {&cb_bool}};
    bool is_usual = size && size <= 8 && !(size & (size - 1));
    return is_usual && code < CB_COUNT(types) ? types[code][__builtin_ctzll(size)] : NULL;
}

const cb_type *cb_float_type(cb_item item) {
    if (item.code == CB_DL_COMPLEX)
        return item.bits == 64 ? &cb_complex64 : &cb_complex128;
    return item.code == CB_DL_BFLOAT ? &cb_bfloat16
           : item.bits == 16         ? &cb_float16
           : item.bits == 32         ? &cb_float32
           : item.bits == 64         ? &cb_float64
                                     : NULL;
}

/* False if the parameter cannot have this size. */
static bool choose_type(cb_parameter *parameter, size_t size) {
    if (parameter->role == CB_TAKES_POINTER)
        return size == sizeof(void *);
    if (parameter->role == CB_TAKES_FLOAT) {
        parameter->type = cb_float_type(parameter->item);
        return 8 * size == parameter->item.bits;
    }
    if (parameter->role == CB_TAKES_INTEGER || parameter->role == CB_TAKES_ENUM_OR_STRUCT)
        parameter->type = integer_type(parameter->item.code, size);
    return parameter->type || parameter->role != CB_TAKES_INTEGER;
}

bool cb_add_types(cb_signature *signature, PyObject *description) {
    PyObject *listed = PyTuple_GetItem(description, 1);
    if (!listed || (size_t)PyTuple_Size(listed) != signature->count)
        return !PyErr_Occurred();
    cb_parameter *parameters = calloc(signature->count + 1, sizeof *parameters);
    if (!parameters)
        return PyErr_NoMemory();
    bool agrees = true;
    for (size_t i = 0; agrees && i < signature->count; i++) {
        cb_parameter *each = &parameters[i];
        int is_written = 0;
        agrees = PyArg_ParseTuple(PyTuple_GetItem(listed, (Py_ssize_t)i), "sbbIbp", &each->text,
                                  &each->role, &each->item.code, &each->item.bits, &each->alignment,
                                  &is_written) &&
                 choose_type(each, signature->sizes[i]);
        each->item.lanes = 1;
        each->is_written = is_written;
    }
    if (agrees) {
        signature->parameters = parameters;
        signature->description = Py_NewRef(description);
    } else {
        free(parameters);
    }
    return !PyErr_Occurred();
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"demangle", demangle, METH_O, NULL}, {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
