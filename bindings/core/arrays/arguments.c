/* Arrays and owners as arguments: they must have the bytes that the call touches, and the call
 * must wait for the work that fills them. */
#include "core/arrays/arrays.h"
#include "core/calls/errors.h"
#include "core/calls/memory_notes.h"
#include "core/handles/handles.h"
#include "core/hooks.h"

static cb_array_request request_for(const cb_site *site, unsigned usage) {
    cb_call *call = site->keeps ? NULL : site->call;
    return (cb_array_request){.ordered = call && call->function->traits & CB_QUEUES ? call : NULL,
                              .needs_facts = usage & (CB_TOUCHED | CB_WRITTEN)};
}

/* A call that steps over the gaps, row by row, may take an array that has them. */
static bool stays_in(cb_stretch touched, cb_stretch pieces) {
    return touched.step && touched.end <= pieces.end && touched.step % pieces.step == 0;
}

static bool avoids_gaps(const cb_site *site, cb_stretch pieces, size_t size) {
    return !pieces.step || size <= pieces.end || stays_in(site->rows, pieces) ||
           stays_in(site->planes, pieces) ||
           cb_raise(site, PyExc_ValueError,
                    "the array is not contiguous: it has a gap after %zu bytes", pieces.end);
}

static bool check(const cb_site *site, const cb_array *array, size_t size, unsigned usage) {
    if (usage & CB_WRITTEN && array->is_read_only)
        return cb_raise(site, PyExc_TypeError, "CUDA writes to this array, but it is read-only");
    if (!(usage & CB_SKIPS_GAPS) && (!avoids_gaps(site, array->layout.runs, size) ||
                                     !avoids_gaps(site, array->layout.groups, size)))
        return false;
    if (size > array->layout.size)
        return cb_raise_short(site, "byte", array->layout.size, size);
    return !array->item.bits || cb_check_copy_end(site, NULL, array, size, usage);
}

bool cb_find_on_device(cb_array *array) {
    if (array->may_be_pinned && array->on_host && !array->on_device &&
        (!array->layout.size || cb_hooks.is_pinned(array->address))) {
        array->on_device = true;
        array->device = -1;
    }
    return array->on_device;
}

bool cb_note_array(cb_call *call, PyObject *object, const cb_array *array) {
    cb_memory_note *memory = cb_note_memory(call, object);
    if (!memory)
        return false;
    memory->export = array->needs_capsule ? Py_XNewRef(array->capsule) : NULL;
    memory->address = array->address;
    memory->stream = array->stream;
    memory->device = array->device;
    memory->on_device = array->on_device;
    memory->must_be_reachable = !array->on_host;
    memory->must_be_kept = array->on_device || !(call->function->traits & CB_SYNCHRONOUS);
    memory->names_stream = array->names_stream;
    memory->is_current_stream = array->is_current_stream;
    memory->is_ordered = array->is_ordered;
    return true;
}

bool cb_note_stream_of_array(cb_call *call, PyObject *object) {
    for (const cb_memory_note *memory = call->memory; memory; memory = memory->next)
        if (memory->is_current_stream && Py_TYPE(memory->object) == Py_TYPE(object))
            return true;
    cb_array array;
    int found = cb_read_array(object, &(cb_array_request){.ordered = call}, &array);
    bool ok = found >= 0 && (!found || cb_note_array(call, object, &array));
    if (ok && found)
        call->memory->must_be_kept = call->memory->must_be_reachable = false;
    cb_end_export(array.capsule);
    return ok;
}

bool cb_refuse_to_free(const cb_site *site) {
    return cb_raise(site, PyExc_TypeError, "the array belongs to another library, which frees it");
}

static bool check_and_note(const cb_site *site, PyObject *object, const cb_array *array,
                           size_t size, unsigned usage) {
    cb_call *call = site->keeps ? NULL : site->call;
    if (call && call->function->traits & CB_FREES)
        return cb_refuse_to_free(site);
    if (!check(site, array, size, usage) || (call && !cb_note_array(call, object, array)))
        return false;
    if (call && (usage & CB_TOUCHED || site->member))
        call->memory->must_be_reachable = false;
    return true;
}

static void end_export(cb_call *Py_UNUSED(call), void *payload) {
    cb_end_export(*(PyObject **)payload);
}

static bool keep(const cb_site *site, PyObject *object, const cb_array *array, void *to) {
    if (site->keeps) { /* the export or None marks the keep as an array's */
        PyObject *mark = array->capsule ? cb_keep_export(array->capsule) : Py_NewRef(Py_None);
        bool is_kept = mark && cb_keeps_add(site->keeps, to, object, mark);
        Py_XDECREF(mark);
        return is_kept;
    }
    if (array->capsule && site->call) {
        PyObject **held = (PyObject **)cb_defer(site->call, end_export, sizeof(PyObject *));
        if (!held)
            return false;
        *held = Py_NewRef(array->capsule);
    }
    return cb_site_keep(site, to, object);
}

static bool check_place(const cb_site *site, cb_array *array, unsigned usage) {
    bool takes_host = !(usage & CB_DEVICE_ONLY),
         takes_device = usage & (CB_ON_DEVICE | CB_DEVICE_ONLY);
    if ((array->on_host && takes_host) || (takes_device && cb_find_on_device(array)))
        return true;
    return cb_raise(site, PyExc_TypeError, "%s",
                    array->on_host     ? "the array is on the CPU, but must be on the GPU or pinned"
                    : array->on_device ? "the array is on the GPU, but must be a host buffer"
                                       : "the array is on a device that CUDA cannot reach");
}

bool cb_stands_for_number(const cb_site *site, cb_array *array, unsigned usage) {
    if (!(usage & CB_OR_NUMBER) || !array->is_one_integer || cb_find_on_device(array))
        return false;
    return usage & CB_DEVICE_ONLY ||
           (array->layout.size == sizeof(void *) && !(site->call && cb_is_safe(site->call)));
}

static int store(const cb_site *site, PyObject *object, size_t size, unsigned usage, void *to,
                 cb_array_request request, cb_array *array) {
    int found = cb_read_array(object, &request, array);
    if (found <= 0)
        return found ? cb_reraise(site) - 1 : 0;
    cb_write_bits(to, sizeof(void *), array->address);
    if (cb_stands_for_number(site, array, usage))
        found = 0;
    else if (!check_place(site, array, usage) ||
             !check_and_note(site, object, array, size, usage) || !keep(site, object, array, to))
        found = -1;
    cb_end_export(array->capsule);
    return found;
}

int cb_store_array(const cb_site *site, PyObject *object, size_t size, unsigned usage, void *to) {
    cb_array array;
    return store(site, object, size, usage, to, request_for(site, usage), &array);
}

int cb_store_and_describe_array(const cb_site *site, PyObject *object, unsigned usage, void *to,
                                cb_array *array) {
    return store(site, object, 0, usage, to, request_for(site, CB_TOUCHED), array);
}

bool cb_check_owner(const cb_site *site, PyObject *handle, size_t size, unsigned usage) {
    if (!(CB_READ(((cb_handle *)handle)->state) & CB_OWNER))
        return true;
    const cb_array *borrowed = cb_hooks.array_of(handle);
    if (borrowed)
        return check(site, borrowed, size, usage);
    bool is_read_only;
    size_t room = cb_hooks.size_of(handle, size, &is_read_only);
    return (size <= room && !is_read_only) ||
           check(site, &(cb_array){.layout.size = room, .is_read_only = is_read_only}, size, usage);
}

bool cb_check_kept_memory(const cb_site *site, cb_keep keep, size_t size, unsigned usage) {
    if (cb_as_handle(keep.object))
        return cb_check_owner(site, keep.object, size, usage);
    cb_array array = {0};
    cb_array_request request = request_for(site, usage);
    int found = keep.lock ? cb_read_array(keep.object, &request, &array) : 0;
    if (found > 0 && array.address != keep.bytes && array.layout.size)
        cb_raise(site, PyExc_ValueError, "the array has moved since it was assigned");
    bool ok = found < 0 ? cb_reraise(site)
                        : !found || (!PyErr_Occurred() &&
                                     check_and_note(site, keep.object, &array, size, usage));
    cb_end_export(array.capsule);
    return ok;
}
