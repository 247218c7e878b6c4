#include "core/calls/results.h"

#include "core/loading/library.h"
#include "core/values/values.h"

void cb_return_text(cb_call *call, int position, const void *text, size_t room) {
    if (call->stopped)
        return;
    size_t length = !text ? 0 : room == SIZE_MAX ? strlen(text) : strnlen(text, room);
    cb_set_output(call, position,
                  text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace")
                       : Py_NewRef(Py_None));
}

void cb_return_pointee(cb_call *call, int position, const cb_type *type, const void *pointer) {
    if (!call->stopped)
        cb_set_output(call, position, pointer ? cb_load(type, pointer) : Py_NewRef(Py_None));
}

void cb_return_lent_bytes(cb_call *call, int position, const void *bytes, size_t size,
                          unsigned usage) {
    bool is_none = !bytes && usage & CB_NULLABLE;
    cb_assume(call, is_none || (size <= PY_SSIZE_T_MAX && (bytes || !size)),
              "bytes have a size, and are not null unless it is 0");
    if (!call->stopped)
        cb_set_output(call, position,
                      is_none ? Py_NewRef(Py_None)
                              : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size));
}

void cb_free_output(cb_call *call, void **cache, const char *symbol, const void *memory) {
    void (*release)(const void *) =
        memory ? cb_cached_symbol(cache, call->function->library, symbol) : NULL;
    if (!release)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    release(memory);
    PyEval_RestoreThread(thread);
}

void cb_raise_os_error(cb_call *call, int number) {
    if (!number || call->stopped)
        return;
    call->stopped = true;
    errno = number;
    PyErr_SetFromErrno(PyExc_OSError);
}
