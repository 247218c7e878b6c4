/* A holder is a handle that keeps a call's uses, which are the owners and buffers that the
 * library goes on using after the call. */
#include "core/calls/memory_notes.h"
#include "core/support/python.h"
#include "safe/owners.h"

typedef struct {
    PyObject *uses;
    cb_use_chooser *choose;
    const void *context;
} gathering;

/* Steals `item`, which may be null. */
static bool add_use(PyObject *uses, PyObject *item) {
    bool added = item && PyList_Append(uses, item) == 0;
    Py_XDECREF(item);
    return added;
}

/* Only C will refer to it, so the collector could never free it, and need not visit it. */
static PyObject *untracked(PyObject *object) {
    if (object)
        PyObject_GC_UnTrack(object);
    return object;
}

static cb_resource *kept_for(const gathering *found, const cb_owner *owner) {
    /* Streams are left out: work is queued on a stream, but does not refer to it. */
    return owner && owner->resource && !(owner->handle.type->traits & CB_STREAM_PROTOCOL)
               ? found->choose(owner, found->context)
               : NULL;
}

static bool add_pinned(cb_state *state, void *context) {
    const gathering *found = context;
    const cb_owner *owner = cb_owner_with_state(state);
    cb_resource *kept = kept_for(found, owner);
    if (!kept)
        return true;
    cb_owner whole = {.handle.value = owner->handle.value,
                      .resource = kept,
                      .size = owner->size,
                      .is_read_only = owner->is_read_only};
    return add_use(found->uses,
                   untracked(cb_new_part(&whole, owner->handle.type, owner->handle.value)));
}

static PyObject *new_use_of(const cb_memory_note *memory) {
    if (memory->on_device && cb_resource_hooks.borrow_array)
        return cb_resource_hooks.borrow_array(memory->object);
    return cb_new_keeper(memory);
}

PyObject *cb_uses_of(cb_call *call, cb_use_chooser *choose, const void *context) {
    gathering found = {untracked(PyList_New(0)), choose, context};
    bool ok = found.uses && cb_each_pin(call, add_pinned, &found);
    for (const cb_memory_note *memory = call->memory; ok && memory; memory = memory->next)
        ok = !memory->must_be_kept || add_use(found.uses, new_use_of(memory));
    if (!ok)
        Py_CLEAR(found.uses);
    return found.uses;
}

typedef struct {
    gathering wanted;
    Py_ssize_t count, matched;
} comparison;

static bool matches_pinned(cb_state *state, void *context) {
    comparison *so_far = context;
    const cb_owner *owner = cb_owner_with_state(state);
    const cb_resource *wanted = kept_for(&so_far->wanted, owner);
    if (!wanted)
        return true;
    if (so_far->matched == so_far->count)
        return false;
    PyObject *use = PyList_GetItem(so_far->wanted.uses, so_far->matched++);
    const cb_owner *kept = (cb_owner *)use;
    return Py_IS_TYPE(use, owner->handle.type->owner_class) && kept->resource == wanted &&
           kept->handle.value == owner->handle.value && kept->size == owner->size;
}

bool cb_repeats_uses(cb_call *call, cb_use_chooser *choose, const void *context, PyObject *uses) {
    comparison so_far = {{uses, choose, context}, uses ? PyList_Size(uses) : 0, 0};
    return !call->memory && cb_each_pin(call, matches_pinned, &so_far) &&
           so_far.matched == so_far.count;
}

static PyObject *held_by(cb_resource *holder) {
    PyObject *held = CB_READ(holder->held);
    return held ? held : cb_publish(&holder->held, PyDict_New());
}

/* Steals `key` and `uses`. */
static bool store(cb_resource *holder, PyObject *key, PyObject *uses, bool replaces) {
    PyObject *held = key && uses ? held_by(holder) : NULL;
    PyObject *earlier =
        held && !replaces ? PyObject_CallMethod(held, "setdefault", "O[]", key) : NULL;
    bool stored = held && (replaces ? PyDict_SetItem(held, key, uses) == 0
                                    : earlier && cb_extend_list(earlier, uses));
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    Py_XDECREF(uses);
    return stored;
}

static cb_resource *unless_part_of(const cb_owner *owner, const void *holder) {
    return owner->resource == holder ? NULL : owner->resource;
}

bool cb_hold(cb_call *call, const cb_holding *holding) {
    int done = cb_resource_hooks.hold ? cb_resource_hooks.hold(call, holding) : 0;
    cb_resource *holder = done ? NULL : cb_retain_argument(call->args[holding->holder]);
    if (!holder)
        return done >= 0;
    /* Several parts of one resource can each be a holder. */
    PyObject *key = Py_BuildValue("KK", (unsigned long long)call->values[holding->holder],
                                  (unsigned long long)cb_holding_key(call, holding));
    bool held = store(holder, key, cb_uses_of(call, unless_part_of, holder), holding->replaces);
    cb_release(holder, CB_WARN);
    return held;
}
