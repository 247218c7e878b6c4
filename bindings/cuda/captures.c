/* The native side of cubind.safe.capture: what a capture holds, and the drops that wait for it. */
#include "cuda/lifetimes.h"

#include <stdlib.h>

/* All under the registry's lock. */
typedef struct recording {
    struct recording *next;
    uint64_t id, origin;
    cb_resource *holder; /* the origin is the holder's parent */
} recording;
static recording *recordings;

static recording **find(uint64_t id) {
    recording **link = &recordings;
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static uint64_t capture_id(void *stream) {
    PyThreadState *thread = PyEval_SaveThread();
    uint64_t id = cb_query_capture((uintptr_t)stream).id;
    PyEval_RestoreThread(thread);
    return id;
}

void cb_note_captured_call(cb_call *call, uint64_t id) {
    cb_lock_registry();
    cb_resource *holder = *find(id) ? (*find(id))->holder : NULL;
    if (holder)
        holder->references++;
    cb_unlock_registry();
    if (holder)
        cb_proceed(call, cb_hold_call_owners(call, holder, id));
    cb_release(holder, CB_WARN);
}

/* A closed fork has been joined, and more work on it would need another join. */
void cb_choose_stream_for_free(const cb_resource *memory, cb_destruction *destruction) {
    if (!memory->capture_id || memory->destroyer->stream == CB_NONE)
        return;
    uint64_t *stream = &destruction->arguments[memory->destroyer->stream];
    cb_lock_registry();
    const recording *ours = *find(memory->capture_id);
    for (int i = 0; ours && i < memory->parent_count; i++) {
        const cb_resource *parent = memory->parents[i];
        if (parent->value == *stream && parent->destroyer && !parent->owner)
            *stream = ours->origin;
    }
    cb_unlock_registry();
}

/* begin_recording(stream: Owner) -> int, for a stream that has just begun to capture. */
static PyObject *begin_recording(PyObject *Py_UNUSED(self), PyObject *stream) {
    static const cb_owner_type like_a_graph = {.holds = true};
    const cb_owner *owner = cb_as_owner(stream);
    if (!owner)
        return PyErr_Format(PyExc_TypeError, "%R is no owner", stream);
    uint64_t origin = owner->handle.value;
    uint64_t id = capture_id((void *)origin);
    if (!id)
        return PyErr_Format(PyExc_RuntimeError,
                            "the driver does not report the capture that it began");
    PyObject *result = PyLong_FromUnsignedLongLong(id);
    recording *added = malloc(sizeof *added);
    cb_resource *holder = cb_new_resource(&like_a_graph, 0);
    if (!result || !added || !holder) {
        Py_XDECREF(result);
        free(added);
        free(holder);
        return PyErr_NoMemory();
    }
    cb_add_parent(holder, cb_retain_argument(stream));
    cb_lock_registry();
    *added = (recording){.next = recordings, .id = id, .origin = origin, .holder = holder};
    recordings = added;
    cb_unlock_registry();
    return result;
}

/* end_recording(id: int, graph: Owner | None), once the capture has ended. */
static PyObject *end_recording(PyObject *Py_UNUSED(self), PyObject *args) {
    unsigned long long id;
    PyObject *graph;
    if (!PyArg_ParseTuple(args, "KO", &id, &graph))
        return NULL;
    cb_lock_registry();
    recording **link = find(id), *ended = *link;
    if (ended)
        *link = ended->next;
    cb_unlock_registry();
    if (!ended)
        return Py_NewRef(Py_None);
    cb_resource *heir = cb_retain_argument(graph);
    bool held = !heir || cb_keep_resource(heir, ended->holder);
    cb_release(heir, CB_WARN);
    cb_release(held ? ended->holder : NULL, CB_WARN);
    free(ended);
    return held ? Py_NewRef(Py_None) : NULL;
}

CB_AT_LOAD register_methods(void) {
    static PyMethodDef methods[] = {{"begin_recording", begin_recording, METH_O, NULL},
                                    {"end_recording", end_recording, METH_VARARGS, NULL},
                                    {0}};
    static cb_method_list list = {.methods = methods};
    cb_register_methods(&list);
}
