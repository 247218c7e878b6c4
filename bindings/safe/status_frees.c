/* A status module's destroy function acts at once, so an owner that it is given must let go. */
#include "core/arrays/arrays.h"
#include "safe/owners.h"

static void destroyed(cb_state *state) {
    cb_disown(cb_owner_with_state(state));
}

bool cb_check_not_foreign(cb_call *call, int index) {
    cb_resource *resource =
        cb_as_owner(call->args[index]) ? cb_retain_argument(call->args[index]) : NULL;
    bool is_foreign = resource && resource->array;
    cb_release(resource, CB_WARN);
    return !is_foreign || cb_proceed(call, cb_refuse_to_free(CB_ARGUMENT(call, index)));
}

/* The argument, if it is an owner of what the call ends. Unmapping the start of a reservation, say,
 * does not end the reservation. */
static cb_owner *ended_by(const cb_call *call, int index) {
    cb_owner *owner = cb_as_owner(call->args[index]);
    const cb_destroyer *own = owner && owner->resource ? owner->resource->destroyer : NULL;
    return own && cb_family(own) == cb_family(call->function->cache->destroyer) ? owner : NULL;
}

static void end_exclusive_use(cb_call *Py_UNUSED(call), void *payload) {
    cb_state *state = *(cb_state **)payload;
    if (state && CB_SUBTRACT(*state, CB_EXCLUSIVE) == (CB_OWNER | CB_CLOSED))
        cb_hooks.closed_and_unpinned(state);
}

/* The call has pinned the owner, and once more if it is a buffer. No other call may have, or do so
 * until this one ends. */
static bool begin_exclusive_use(cb_call *call, int index, cb_owner *owner) {
    cb_state **taken = (cb_state **)cb_defer(call, end_exclusive_use, sizeof(cb_state *));
    cb_state only_ours = CB_OWNER + 1 + cb_hooks.is_buffer((PyObject *)owner);
    if (!taken)
        return false;
    if (!CB_REPLACE(owner->handle.state, only_ours, only_ours | CB_EXCLUSIVE))
        return cb_refuse_handle(CB_ARGUMENT(call, index), &owner->handle);
    *taken = &owner->handle.state;
    return true;
}

static void freeing(cb_call *call, int index) {
    cb_owner *owner =
        call->stopped || !cb_check_not_foreign(call, index) ? NULL : ended_by(call, index);
    if (!owner)
        return;
    bool is_counted = owner->resource->destroyer->references != CB_NONE;
    if (!is_counted && !(CB_READ(owner->handle.state) & CB_EXCLUSIVE) &&
        !cb_proceed(call, begin_exclusive_use(call, index, owner)))
        return;
    if (cb_resource_hooks.freeing && owner->resource->generation == cb_generation)
        cb_resource_hooks.freeing(owner->resource, call);
}

static void released(cb_call *call, int index) {
    cb_owner *owner = ended_by(call, index);
    if (owner)
        cb_disown(owner);
}

/* A destroy function that takes a count has it after the handle. */
static void moved(cb_call *call, int index, uint64_t count) {
    cb_owner *owner = cb_as_owner(call->args[index]);
    if (!owner || owner->is_borrowed)
        return;
    cb_lock_registry();
    uint64_t *references = &owner->resource->arguments[1];
    bool keeps_some = *references > count;
    *references -= keeps_some ? count : 0;
    cb_unlock_registry();
    if (!keeps_some)
        cb_disown(owner);
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.freeing = freeing;
    cb_hooks.destroyed = destroyed;
    cb_hooks.released = released;
    cb_hooks.moved = moved;
}
