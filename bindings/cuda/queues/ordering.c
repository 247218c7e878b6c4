/* Where the program names no order, a use of some memory follows the work that is queued on it. */
#include "core/support/python.h"
#include "cuda/queues/queues.h"

bool cb_find_earlier_work(cb_stamps *earlier, cb_resource *resource) {
    cb_used used;
    cb_begin_used(&used);
    cb_lock_registry();
    cb_add_used(&used, resource);
    cb_unlock_registry();
    bool ok = !used.has_failed || PyErr_NoMemory();
    for (size_t i = 0; ok && i < used.count; i++)
        ok = cb_add_unfinished(earlier, used.items[i]);
    cb_release_used(&used);
    return ok;
}

static bool is_same_stream(const cb_queue *queue, CUstream stream) {
    return queue->stream == stream && !queue->has_ended &&
           (queue->kind <= CB_PLAIN_STREAM ||
            (queue->context == cb_current_context() &&
             (queue->kind == CB_LEGACY_STREAM || queue->id == cb_this_thread())));
}

void cb_follow_earlier_work(const cb_stamps *earlier, CUstream later) {
    /* A capture cannot wait for work outside it. */
    bool waits_on_host = !later || (earlier->count && cb_is_capturing(later));
    for (const cb_stamp *each = earlier->items; each < earlier->items + earlier->count; each++) {
        if (each->queue->kind == CB_ALL_STREAMS || (later && is_same_stream(each->queue, later)))
            continue;
        if (waits_on_host)
            (void)cb_wait_on_host(*each, cb_may_touch(each->queue));
        else
            cb_wait_on_stream(later, *each, cb_may_touch(each->queue));
    }
}

static bool are_in_one_capture(CUstream one, CUstream other) {
    uint64_t id = one == CU_STREAM_LEGACY ? 0 : cb_query_capture((uintptr_t)one).id;
    return id && id == cb_query_capture((uintptr_t)other).id;
}

void cb_order_streams(CUstream earlier, CUcontext context, CUstream later, cb_queue *queue) {
    bool is_captured = !queue && cb_is_capturing(later);
    if (is_captured == cb_is_capturing(earlier) &&
        (!is_captured || are_in_one_capture(earlier, later)))
        cb_follow_stream(earlier, context, later, queue);
}

static CUcontext ask_context_of_memory(uint64_t address, CUcontext current) {
    CUcontext context = NULL;
    CUdevice device = -1, current_device;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_CONTEXT,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *places[] = {(void *)&context, &device};
    if (CB_CALL_DRIVER(cuPointerGetAttributes, CB_COUNT(names), names, places, address) ||
        device < 0)
        return current;
    if (context) /* a pool's memory and mapped memory have none */
        return context;
    if (current && !CB_CALL_DRIVER(cuCtxGetDevice, &current_device) && current_device == device)
        return current;
    return (context = cb_primary_context(device)) ? context : current;
}

/* Launch after launch has arrays of the current context, so that answer is remembered. */
CUcontext cb_context_of_memory(uint64_t address, int device) {
    static _Thread_local struct {
        CUcontext context;
        int device;
    } last;
    CUcontext current = cb_current_context();
    if (!address || (current && device >= 0 && current == last.context && device == last.device))
        return current;
    CUcontext context = ask_context_of_memory(address, current);
    if (context == current) {
        last.context = context;
        last.device = device;
    }
    return context;
}

int cb_framework_streams(CUstream streams[CB_MOST_FRAMEWORKS]) {
    PyObject *ask = cb_import("_frameworks", "current_streams");
    PyObject *list = ask ? PyObject_CallNoArgs(ask) : NULL;
    int count = list ? 0 : -1;
    for (; list && count < PyList_Size(list) && count < CB_MOST_FRAMEWORKS; count++) {
        void *stream = PyLong_AsVoidPtr(PyList_GetItem(list, count));
        streams[count] = stream ? stream : CU_STREAM_LEGACY;
    }
    Py_XDECREF(list);
    Py_XDECREF(ask);
    cb_dismiss_error();
    return count;
}
