/* The native side of cubind.safe.capture: what a capture holds, and the drops that wait for it. */
#include "runtime/capture_info.h"
#include "runtime/safe_hooks.h"
#include "safe/owners.h"

#include <stdlib.h>

/* All under the registry's lock. Each recording counts in cb_safe_attention. */
typedef struct recording {
    struct recording *next;
    uint64_t id, origin;
    cb_resource *holder, *held_back;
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
    uint64_t id = cb_query_capture(&cb_library_driver, stream).id;
    PyEval_RestoreThread(thread);
    return id;
}

static bool is_not_worth_holding(cb_state *state, void *Py_UNUSED(context)) {
    const cb_owner *owner = cb_owner_with_state(state);
    return !owner || owner->handle.type->traits & CB_STREAM_PROTOCOL;
}

void cb_note_captured_call(cb_call *call) {
    cb_lock_registry();
    bool is_recording = recordings;
    cb_unlock_registry();
    if (!is_recording || cb_each_pin(call, is_not_worth_holding, NULL))
        return;
    uint64_t id = capture_id(call->stream);
    cb_lock_registry();
    cb_resource *holder = *find(id) ? (*find(id))->holder : NULL;
    if (holder)
        holder->users++;
    cb_unlock_registry();
    if (holder)
        cb_proceed(call, cb_hold_call_owners(call, holder, id));
    cb_release_resource(holder, CB_WARN);
}

bool cb_hold_back_in_capture(uint64_t id, cb_resource *resource) {
    cb_lock_registry();
    recording *ours = *find(id);
    if (ours)
        cb_enqueue(&ours->held_back, resource);
    cb_unlock_registry();
    return ours;
}

uint64_t cb_capture_origin(uint64_t id, uint64_t otherwise) {
    cb_lock_registry();
    uint64_t origin = *find(id) ? (*find(id))->origin : otherwise;
    cb_unlock_registry();
    return origin;
}

/* begin_recording(stream: int) -> int, for a stream that has just begun to capture. */
PyObject *cb_begin_recording(PyObject *Py_UNUSED(self), PyObject *stream) {
    static const cb_owner_type like_a_graph = {.holds = true};
    uint64_t origin = PyLong_AsUnsignedLongLong(stream);
    if (PyErr_Occurred())
        return NULL;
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
    cb_lock_registry();
    *added = (recording){.next = recordings, .id = id, .origin = origin, .holder = holder};
    recordings = added;
    cb_unlock_registry();
    CB_ADD(cb_safe_attention, 1);
    return result;
}

/* end_recording(id: int, graph: Owner | None), once the capture has ended. */
PyObject *cb_end_recording(PyObject *Py_UNUSED(self), PyObject *args) {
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
    CB_SUBTRACT(cb_safe_attention, 1);
    cb_resource *heir = cb_use_argument(graph);
    bool held = !heir || cb_hold_resource(heir, ended->holder);
    cb_release_resource(heir, CB_WARN);
    cb_retry(&ended->held_back);
    cb_release_resource(held ? ended->holder : NULL, CB_WARN);
    free(ended);
    return held ? Py_NewRef(Py_None) : NULL;
}
