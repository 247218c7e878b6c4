/* Where the program names no order, a use of some memory follows the work that is queued on it. */
#include "core/support/python.h"
#include "cuda/queues/queues.h"

bool cb_find_earlier_work(cb_earlier_work *earlier, const cb_resource_list *used) {
    for (size_t i = 0; i < used->count; i++) {
        cb_resource *resource = used->items[i];
        if (cb_operations_of(resource)->tracking != CB_TRACKED)
            continue;
        if (!cb_add_unfinished(&earlier->stamps, resource))
            return false;
        if (cb_cuda(resource)->has_unseen_launches && !earlier->whole_context.queue)
            earlier->whole_context.queue = cb_queue_of_context(cb_cuda(resource)->context);
    }
    if (earlier->whole_context.queue) {
        earlier->whole_context.serial = cb_serial_for_all(earlier->whole_context.queue);
        if (!cb_may_record(earlier->whole_context.queue))
            earlier->whole_context.serial = 0;
    }
    bool is_exported = false;
    for (size_t i = 0; i < earlier->stamps.count; i++)
        is_exported |= earlier->stamps.items[i].queue->kind == CB_ALL_STREAMS;
    if (is_exported || (earlier->whole_context.queue && !earlier->whole_context.serial))
        earlier->framework_count = cb_framework_streams(earlier->frameworks);
    return true;
}

void cb_drop_earlier_work(cb_earlier_work *earlier) {
    if (earlier->stamps.items)
        cb_drop_stamps(&earlier->stamps);
    cb_release_queue(earlier->whole_context.queue);
}

static bool is_same_stream(const cb_queue *queue, CUstream stream) {
    return queue->stream == stream && !queue->has_ended &&
           (queue->kind <= CB_PLAIN_STREAM ||
            (queue->context == cb_current_context() &&
             (queue->kind == CB_LEGACY_STREAM || queue->id == cb_this_thread())));
}

static void follow(cb_stamp stamp, CUstream later) {
    if (later)
        cb_wait_on_stream(later, stamp, cb_may_touch(stamp.queue));
    else
        (void)cb_wait_on_host(stamp, cb_may_touch(stamp.queue));
}

void cb_follow_earlier_work(const cb_earlier_work *earlier, CUstream later) {
    const cb_stamps *stamps = &earlier->stamps;
    if (!stamps->count && !earlier->whole_context.queue)
        return;
    /* A capture cannot wait for work outside it, so the host does. */
    CUstream waiter = later && !cb_is_capturing(later) ? later : NULL;
    for (const cb_stamp *each = stamps->items; each < stamps->items + stamps->count; each++)
        if (each->queue->kind != CB_ALL_STREAMS && !(later && is_same_stream(each->queue, later)))
            follow(*each, waiter);
    if (earlier->whole_context.serial)
        follow(earlier->whole_context, waiter);
    for (int i = 0; i < earlier->framework_count; i++)
        cb_order_streams(earlier->frameworks[i], cb_context_of_stream(earlier->frameworks[i]),
                         later, NULL);
}

bool cb_follow_work_on(cb_resource *resource, CUstream later, CUcontext context) {
    cb_resource_list used;
    cb_earlier_work earlier = {0};
    bool ok = cb_find_used_with(&used, resource) && cb_find_earlier_work(&earlier, &used);
    if (ok && (earlier.stamps.count || earlier.whole_context.queue)) {
        PyThreadState *thread = PyEval_SaveThread();
        cb_visit visit = cb_begin_visit(context);
        cb_follow_earlier_work(&earlier, later);
        cb_end_visit(visit);
        PyEval_RestoreThread(thread);
    }
    cb_drop_earlier_work(&earlier);
    cb_release_used(&used);
    return ok;
}

static bool are_in_one_capture(CUstream one, CUstream other) {
    uint64_t id = one == CU_STREAM_LEGACY ? 0 : cb_query_capture((uintptr_t)one).id;
    return id && id == cb_query_capture((uintptr_t)other).id;
}

void cb_order_streams(CUstream earlier, CUcontext context, CUstream later, cb_queue *queue) {
    if (!later) {
        cb_visit visit = cb_begin_visit(context);
        if (!visit.status && !cb_is_capturing(earlier))
            (void)CB_CALL_DRIVER(cuStreamSynchronize, earlier);
        cb_end_visit(visit);
        return;
    }
    if (earlier == later && context == cb_context_of_stream(later))
        return;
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
CUcontext cb_context_of_memory(uint64_t address, int device, CUcontext current) {
    static _Thread_local struct {
        CUcontext context;
        int device;
    } last;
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
