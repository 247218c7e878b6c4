/* The captures that have begun through cubind and are still open. */
#include "cuda/queues/queues.h"

#include <stdlib.h>

cb_os_mutex cb_capture_lock = CB_UNLOCKED;
_Atomic size_t cb_open_captures;
_Thread_local bool cb_is_in_foreign_capture;

/* By cb_identify_stream of the origin. Under the registry's lock. */
static cb_table open_captures;

static void forget_parents_captures(void) {
    open_captures = (cb_table){0};
    cb_open_captures = 0;
    cb_capture_lock = (cb_os_mutex)CB_UNLOCKED;
}

CB_AT_LOAD watch_forks(void) {
    cb_run_in_forked_child(forget_parents_captures);
}

cb_open_capture cb_capture_on(uint64_t origin) {
    cb_lock_registry();
    const cb_open_capture *found = cb_table_get(&open_captures, cb_identify_stream(origin));
    cb_open_capture copy = found ? *found : (cb_open_capture){0};
    cb_unlock_registry();
    return copy;
}

cb_open_capture cb_find_open_capture(uint64_t id, CUstream stream) {
    cb_lock_registry();
    cb_open_capture *found =
        stream ? cb_table_get(&open_captures, cb_identify_stream((uintptr_t)stream)) : NULL;
    if (found && !found->id)
        found->id = id;
    const cb_table_entry *entry;
    for (size_t position = 0; !(found && found->id == id) && open_captures.count &&
                              (entry = cb_table_next(&open_captures, &position));)
        found = entry->value;
    cb_open_capture copy = found && found->id == id ? *found : (cb_open_capture){0};
    cb_unlock_registry();
    return copy;
}

void cb_set_capture_on(uint64_t origin, const cb_open_capture *capture) {
    uint64_t key = cb_identify_stream(origin);
    cb_open_capture *own = capture ? malloc(sizeof *own) : NULL;
    if (own)
        *own = *capture;
    cb_lock_registry();
    cb_open_capture *earlier = cb_table_remove(&open_captures, key);
    bool is_added = own && cb_table_put(&open_captures, key, own);
    cb_unlock_registry();
    cb_open_captures -= (earlier != NULL) + (capture && !is_added);
    free(earlier);
    free(is_added ? NULL : own);
}

void cb_forget_captures_in(CUcontext context) {
    cb_lock_registry();
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&open_captures, &position));) {
        const cb_open_capture *capture = entry->value;
        if (capture->context && capture->context != context)
            continue;
        free(cb_table_remove(&open_captures, entry->key));
        cb_open_captures--;
        position = 0; /* a removal moves entries */
    }
    cb_unlock_registry();
}

/* True also if that is not known. */
static bool is_framework_capturing(void) {
    CUstream streams[CB_MOST_FRAMEWORKS];
    int count = cb_framework_streams(streams);
    bool is_capturing = count < 0;
    for (int i = 0; i < count; i++)
        CB_WITHOUT_GIL(is_capturing |= cb_is_capturing(streams[i]));
    return is_capturing;
}

/* This thread's latest foreign capture. A framework's current stream tells when its own ends. */
static _Thread_local struct {
    uint64_t id;
    bool is_frameworks;
} foreign;

void cb_note_captured_call(uint64_t capture_id) {
    if (!cb_is_in_foreign_capture || capture_id == foreign.id)
        return;
    foreign.id = capture_id;
    foreign.is_frameworks = is_framework_capturing();
}

bool cb_may_be_capturing(bool is_urgent) {
    return cb_open_captures || (cb_is_in_foreign_capture && !foreign.is_frameworks && !is_urgent) ||
           is_framework_capturing();
}
