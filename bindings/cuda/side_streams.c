/* The streams of our own that wait for an executable's launches.
 *
 * A stream that waits takes up one of the device's connections, of which there are 8 by default.
 * When none is left, the program's other streams stall behind those launches too. So the waits
 * share a few streams, each of which lives only while some wait uses it. */
#include "core/support/python.h"
#include "cuda/graphs.h"

#include <stdlib.h>

enum {
    MOST_REPORT_STREAMS = 3 /* in one context */
};

extern const cb_owner_type owners_of_CUstream, owners_of_CUevent;

/* Under the registry's lock. The table is by executable, and the list has the newest first. */
static cb_table upload_streams;
static cb_side_stream *report_streams;

static cb_resource *new_private_resource(const cb_owner_type *kind, CUcontext context) {
    void *value = NULL;
    cb_visit visit = cb_begin_visit(context);
    CUresult status =
        kind == &owners_of_CUstream
            ? CB_CALL_DRIVER(cuStreamCreate, (CUstream *)&value, CU_STREAM_NON_BLOCKING)
            : CB_CALL_DRIVER(cuEventCreate, (CUevent *)&value, CU_EVENT_DISABLE_TIMING);
    cb_end_visit(visit);
    if (status)
        return NULL;
    cb_resource *made = cb_new_resource(kind, (uintptr_t)value);
    if (!made) {
        PyErr_Clear();
        return NULL;
    }
    made->is_private = true;
    made->destroyer = kind->destroyer;
    made->arguments[0] = made->value;
    cb_link_to_context(made, context); /* cannot fail for a first parent */
    cb_register(made, made->value);
    return made;
}

cb_resource *cb_new_private_stream(CUcontext context) {
    return new_private_resource(&owners_of_CUstream, context);
}

cb_resource *cb_new_private_event(CUcontext context) {
    return new_private_resource(&owners_of_CUevent, context);
}

static cb_side_stream *new_side_stream(uint64_t key, CUcontext context) {
    cb_side_stream *made = malloc(sizeof *made);
    cb_resource *resource = made ? cb_new_private_stream(context) : NULL;
    if (!resource) {
        free(made);
        return NULL;
    }
    *made = (cb_side_stream){.resource = resource, .key = key, .users = 1};
    return made;
}

static bool serves(const cb_side_stream *stream, CUcontext context) {
    return stream->resource->context == context && cb_is_in_force(stream->resource);
}

/* Under the lock. At the limit it gives the newest, which is the least likely to be stuck. */
static cb_side_stream *find_report_stream(uint64_t key, CUcontext context) {
    cb_side_stream *newest = NULL;
    int count = 0;
    for (cb_side_stream *each = report_streams; each; each = each->next) {
        if (!serves(each, context))
            continue;
        if (each->key == key)
            return each;
        if (!count++)
            newest = each;
    }
    return count < MOST_REPORT_STREAMS ? NULL : newest;
}

cb_side_stream *cb_join_report_stream(uint64_t key, CUcontext context) {
    cb_lock_registry();
    cb_side_stream *stream = find_report_stream(key, context);
    if (stream)
        stream->users++;
    cb_unlock_registry();
    if (!stream && (stream = new_side_stream(key, context))) {
        cb_lock_registry();
        stream->next = report_streams;
        report_streams = stream;
        cb_unlock_registry();
    }
    return stream;
}

cb_side_stream *cb_join_upload_stream(uint64_t executable, CUcontext context, bool is_ending) {
    cb_lock_registry();
    cb_side_stream *stream = cb_table_get(&upload_streams, executable);
    bool is_found = stream && serves(stream, context);
    if (is_found)
        stream->users++;
    cb_unlock_registry();
    if (is_found)
        return stream;
    /* Later launches follow an upload, so only an executable that will have none may share. */
    if (is_ending)
        return cb_join_report_stream(executable, context);
    if ((stream = new_side_stream(executable, context))) {
        cb_lock_registry();
        (void)cb_table_put(&upload_streams, executable, stream); /* if not, it is not shared */
        cb_unlock_registry();
    }
    return stream;
}

void cb_forget_upload_stream(uint64_t executable) {
    cb_lock_registry();
    cb_table_remove(&upload_streams, executable);
    cb_unlock_registry();
}

/* Under the lock. */
static void unlist(const cb_side_stream *stream) {
    if (cb_table_get(&upload_streams, stream->key) == stream)
        cb_table_remove(&upload_streams, stream->key);
    cb_side_stream **link = &report_streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    if (*link)
        *link = stream->next;
}

void cb_leave_side_stream(cb_side_stream *stream) {
    if (!stream)
        return;
    cb_lock_registry();
    bool was_last = !--stream->users;
    if (was_last)
        unlist(stream);
    cb_unlock_registry();
    if (was_last) {
        cb_release(stream->resource, CB_WARN);
        free(stream);
    }
}
