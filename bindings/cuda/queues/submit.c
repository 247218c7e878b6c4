/* The hook around every function that queues work: it orders that work, and keeps what it uses. */
#include "core/arrays/arrays.h"
#include "core/callbacks/callbacks.h"
#include "core/calls/memory_notes.h"
#include "core/support/python.h"
#include "cuda/queues/queues.h"

void (*cb_keep_captured_call)(cb_call *call, const cb_submission *work);

const cb_submission *cb_submission_of(const cb_call *call) {
    const cb_hook_run *run = cb_find_hook(call, &cb_hook_queues);
    return run ? run->data : NULL;
}

static CUstream stream_of(const cb_call *call) {
    return cb_explicit_stream(call->has_stream ? (uintptr_t)call->stream : 0);
}

static CUstream stream_in(const cb_memory_note *memory) {
    return memory->stream ? (CUstream)memory->stream : CU_STREAM_LEGACY;
}

/* Also follow the streams of arrays that the call reaches through an owner or a graph. */
static bool note_borrowed_arrays(cb_call *call, const cb_resource_list *used) {
    for (size_t i = 0; i < used->count; i++)
        if (used->items[i]->array && !cb_note_stream_of_array(call, used->items[i]->array))
            return false;
    return true;
}

/* With None for a stream, the call goes to the stream of its first array's library. */
static void choose_stream(cb_call *call) {
    const cb_memory_note *first = NULL;
    for (const cb_memory_note *memory = call->memory; memory; memory = memory->next)
        first = memory->names_stream && !memory->is_ordered ? memory : first;
    if (first)
        *call->unnamed_stream = call->stream = stream_in(first);
}

/* A launch on several devices has a run of this hook for each of its streams. */
static void start_further_runs(cb_call *call) {
    for (const cb_further_stream *each = call->further_streams; each; each = each->next) {
        cb_hook_run *run = cb_scratch(call, 1, sizeof *run, _Alignof(cb_hook_run));
        if (cb_proceed(call, run))
            cb_start_hook(call, run, &cb_hook_queues, each);
    }
}

/* Gives whether any array or buffer is left, which must then be ordered, kept and checked. */
static bool mark_arrays_on_own_stream(const cb_call *call, CUstream stream) {
    /* A default stream has the same value on every GPU, so a match with one proves nothing. */
    bool is_default = cb_is_default_stream(stream), has_others = false;
    for (cb_memory_note *memory = call->memory; memory; memory = memory->next) {
        memory->is_on_own_stream = memory->stream == (uintptr_t)stream &&
                                   memory->is_current_stream && memory->device >= 0 && !is_default;
        has_others |= !memory->is_on_own_stream;
    }
    return has_others;
}

static bool needs_no_stamp(cb_state *state, void *Py_UNUSED(context)) {
    const cb_owner *owner = cb_owner_with_state(state);
    cb_resource *resource = owner ? owner->resource : NULL;
    return !resource || (cb_operations_of(resource)->tracking == CB_TRACKED_WITH_OTHERS &&
                         !cb_cuda(resource)->has_died);
}

bool cb_is_frameworks_own_launch(cb_call *call, bool enters_context_of_arrays) {
    const cb_memory_note *last = call->memory;
    if (!last || last->device < 0 || !cb_each_pin(call, needs_no_stamp, NULL))
        return false;
    for (const cb_memory_note *memory = last; memory; memory = memory->next)
        if (!memory->is_current_stream || memory->stream != last->stream ||
            memory->device != last->device)
            return false;
    CUstream stream = stream_in(last);
    if (cb_is_default_stream(stream) && !enters_context_of_arrays)
        return false;
    if (call->unnamed_stream)
        *call->unnamed_stream = call->stream = stream;
    return stream_of(call) == stream;
}

static void prepare(cb_hook_run *run) {
    cb_call *call = run->call;
    cb_submission *work = cb_unset_scratch(call, 1, sizeof *work, _Alignof(cb_submission));
    if (!cb_proceed(call, work))
        return;
    run->data = work;
    call->lets_layers_work = true;
    const cb_safe_function *safe =
        call->mode == CB_SAFE_CALL ? call->function->cache->lifetimes : NULL;
    work->allocates = safe && safe->product_count && safe->products->destroyer;
    work->may_add_many_nodes = false;
    work->capture = (cb_capture_info){0};
    work->stamp = (cb_stamp){0};
    bool ok = cb_find_used(&work->used, call) && note_borrowed_arrays(call, &work->used);
    if ((work->follows_earlier = ok && call->function->traits & (CB_SYNCHRONOUS | CB_FREES))) {
        work->earlier = (cb_earlier_work){0};
        ok = cb_find_earlier_work(&work->earlier, &work->used);
    }
    if (cb_proceed(call, ok) && call->unnamed_stream)
        choose_stream(call);
    work->stream = run->arguments
                       ? cb_explicit_stream(((const cb_further_stream *)run->arguments)->value)
                       : stream_of(call);
    work->owned_queue = cb_queue_in_owner(work->used.stream, work->stream);
    work->has_other_arrays = mark_arrays_on_own_stream(call, work->stream);
    if (work->has_other_arrays && !call->stopped && !call->further_streams)
        cb_proceed(call, cb_check_reach(call, work->stream));
    if (!run->arguments && call->further_streams)
        start_further_runs(call);
}

static cb_queue *find_queue(cb_submission *work, bool is_capturing) {
    if (!work->stamp.queue)
        work->stamp.queue = work->owned_queue ? work->owned_queue
                                              : cb_queue_of((uintptr_t)work->stream, is_capturing);
    return work->stamp.queue;
}

void cb_release_queue_of(cb_submission *work) {
    if (work->stamp.queue != work->owned_queue)
        cb_release_queue(work->stamp.queue);
    work->stamp.queue = NULL;
}

static cb_queue *queue_unless_capturing(cb_submission *work) {
    if (!work->stamp.queue && !work->capture.is_capturing &&
        !(work->capture.is_capturing = cb_is_capturing(work->stream)))
        find_queue(work, false);
    return work->stamp.queue;
}

/* Gives whether the array's library works on the call's own stream. */
static bool follow_library(cb_submission *work, const cb_memory_note *memory) {
    CUstream stream = stream_in(memory);
    bool is_default = cb_is_default_stream(stream);
    if (stream == work->stream && !is_default)
        return true;
    CUcontext current = is_default ? cb_current_context() : NULL;
    CUcontext context = is_default ? cb_context_of_memory(memory->address, memory->device, current)
                                   : cb_context_of_stream(stream);
    if (stream == work->stream && context == current)
        return true;
    cb_order_streams(stream, context, work->stream, queue_unless_capturing(work));
    return false;
}

static const cb_memory_note *earlier_with_same_stream(const cb_call *call,
                                                      const cb_memory_note *memory) {
    const cb_memory_note *other = call->memory;
    while (other != memory && !(other->names_stream && other->stream == memory->stream &&
                                other->device == memory->device))
        other = other->next;
    return other == memory ? NULL : other;
}

static void order(cb_hook_run *run) {
    cb_submission *work = run->data;
    cb_memory_note *first = work->has_other_arrays ? run->call->memory : NULL;
    for (cb_memory_note *memory = first; memory; memory = memory->next) {
        if (!memory->names_stream)
            continue;
        const cb_memory_note *same = earlier_with_same_stream(run->call, memory);
        memory->is_on_own_stream = same ? same->is_on_own_stream : follow_library(work, memory);
    }
    if (work->follows_earlier)
        cb_follow_earlier_work(&work->earlier, work->stream);
}

/* A framework's array on that framework's current stream is as safe as in its own operations. If we
 * kept it, its allocator could not reuse the memory. */
static bool must_be_parked(const cb_memory_note *memory) {
    return memory->must_be_kept && !(memory->is_current_stream && memory->is_on_own_stream);
}

static void track(cb_hook_run *run) {
    const cb_call *call = run->call;
    cb_submission *work = run->data;
    bool may_be_captured = work->used.count || work->used.has_untracked || call->memory ||
                           call->callback || work->allocates;
    if (call->status || !may_be_captured)
        return;
    bool is_captured = !work->stamp.queue && cb_is_capturing(work->stream);
    cb_is_in_foreign_capture = is_captured && !cb_open_captures;
    if (is_captured) {
        work->capture = cb_query_capture((uintptr_t)work->stream);
        if (work->capture.id)
            work->capture.last_node = cb_last_captured_node((uintptr_t)work->stream);
        if (work->allocates)
            find_queue(work, true);
        return;
    }
    bool parks = false;
    for (const cb_memory_note *memory = call->memory; memory && work->has_other_arrays;
         memory = memory->next)
        parks |= must_be_parked(memory);
    if (!parks && !work->used.needs_tracking && !work->allocates)
        return;
    /* Work on new arrays gets its own checkpoint, so each is freed early. Other work moves the last
     * one. */
    if (find_queue(work, false))
        work->stamp.serial =
            cb_submit(work->stamp.queue, parks && work->stamp.queue->has_parked_anew);
}

static void park_memory(const cb_call *call, cb_stamp stamp) {
    PyObject *pending = cb_take_error();
    bool is_any_new = false;
    for (const cb_memory_note *memory = call->memory; memory; memory = memory->next) {
        if (!must_be_parked(memory))
            continue;
        PyObject *keeper = cb_new_keeper(memory);
        cb_dismiss_error();
        is_any_new |= cb_park_object(stamp, keeper ? keeper : memory->object);
        Py_XDECREF(keeper);
    }
    atomic_store_explicit(&stamp.queue->has_parked_anew, is_any_new, memory_order_relaxed);
    cb_restore_error(pending);
}

static void keep(cb_hook_run *run) {
    cb_call *call = run->call;
    cb_submission *work = run->data;
    if (!work)
        return;
    cb_wait_policy outer_policy = cb_thread_wait_policy;
    cb_thread_wait_policy = CB_MUST_NOT_WAIT;
    if (work->stamp.serial) {
        cb_stamp_all(work->used.items, work->used.count, work->stamp);
        if (call->memory)
            park_memory(call, work->stamp);
        if (CB_READ(work->stamp.queue->parking) && !call->stopped)
            cb_limit_parked(work->stamp.queue);
    } else if (work->capture.id && !call->stopped) {
        cb_note_captured_call(work->capture.id);
        cb_keep_captured_call(call, work);
    }
    cb_release_used(&work->used);
    if (work->follows_earlier)
        cb_drop_earlier_work(&work->earlier);
    cb_release_queue_of(work);
    cb_thread_wait_policy = outer_policy;
}

const cb_hook cb_hook_queues = {.needs_watching = true,
                                .before = prepare,
                                .before_without_gil = order,
                                .after_without_gil = track,
                                .after = keep};

/* For __dlpack__, whose producer makes this stream wait. A capture cannot wait for outside work. */
static uint64_t stream_to_order(cb_call *call) {
    CUstream stream = stream_of(call);
    if (stream == CU_STREAM_LEGACY)
        return (uintptr_t)stream;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_capturing = cb_is_capturing(stream);
    PyEval_RestoreThread(thread);
    return is_capturing ? 0 : (uintptr_t)stream;
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.stream_to_order = stream_to_order;
}
