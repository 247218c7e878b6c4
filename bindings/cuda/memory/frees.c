/* When and where device memory is freed.
 *
 * Stream-ordered memory is parked until its work on other streams has run. Making its own stream
 * wait for those would undo the overlap that the program uses them for. Then it is freed on its own
 * stream, its home, whose next allocation can have it at once. If this thread may not touch the
 * home, the memory is parked for that work too, and freed on a stream of our own. */
#include "cuda/memory/memory.h"

#include <stdlib.h>

static cb_ordered_memory *make_ordered(cb_resource *memory) {
    cb_cuda_resource *own = cb_cuda(memory);
    if (!own->details && !(own->details = calloc(1, sizeof(cb_ordered_memory))))
        PyErr_NoMemory();
    return own->details;
}

static bool memory_created(cb_resource *memory, cb_call *call) {
    const cb_submission *work = call ? cb_submission_of(call) : NULL;
    if (!work || memory->destroyer->stream == CB_NONE || !work->stamp.queue)
        return true;
    cb_ordered_memory *own = make_ordered(memory);
    if (!own)
        return false;
    own->home = cb_retain_queue(work->stamp.queue);
    own->is_from_pool = true;
    if (own->home->context)
        cb_cuda(memory)->context = own->home->context;
    int8_t size = call->function->cache->lifetimes->products->size[0];
    cb_cuda(memory)->size = size == CB_NONE ? 0 : call->values[size];
    if (work->stamp.serial)
        cb_stamp_all(&memory, 1, work->stamp);
    if ((own->capture_id = work->capture.id)) {
        own->capture_number = cb_find_open_capture(own->capture_id, work->stream).number;
        own->thread = cb_this_thread();
        own->stream = cb_identify_stream((uintptr_t)work->stream);
    }
    return !own->capture_id || cb_add_graph_allocation(memory);
}

/* The stream that the program names becomes the home, and waits for the work on the others. */
static bool closing_on_stream(cb_resource *memory, uint64_t stream) {
    if (!CB_READ(memory->owner))
        return true;
    cb_ordered_memory *own = make_ordered(memory);
    if (!own)
        return false;
    cb_earlier_work earlier = {0};
    bool ok = cb_add_unfinished(&earlier.stamps, memory);
    PyThreadState *thread = PyEval_SaveThread();
    bool is_capturing = cb_is_capturing(cb_explicit_stream(stream));
    cb_queue *home = cb_queue_of(stream, is_capturing);
    bool follows = ok && home && !is_capturing && !memory->import;
    if (follows)
        cb_follow_earlier_work(&earlier, home->stream);
    PyEval_RestoreThread(thread);
    if (follows)
        cb_forget_stamps(memory, &earlier.stamps);
    cb_drop_earlier_work(&earlier);
    if (!home)
        return ok;
    home->thread = own->thread = cb_this_thread();
    own->is_home_named = true;
    own->is_used_elsewhere |= own->stream != cb_identify_stream(stream);
    cb_queue *former = own->home;
    own->home = home;
    cb_release_queue(former);
    return ok;
}

static bool keeps_destroyer(cb_resource *memory, const cb_destroyer *asked) {
    const cb_ordered_memory *own = cb_ordered(memory);
    /* After a reset, only a free on a stream gives memory back to its pool. */
    return own && own->is_from_pool && asked->stream == CB_NONE &&
           (own->capture_id || cb_cuda(memory)->has_outlived_reset);
}

static cb_resource *given_to_node(cb_resource *memory, uint64_t stream) {
    cb_ordered_memory *own = cb_ordered(memory);
    if (!own || !own->capture_id)
        return memory;
    own->is_used_elsewhere |= stream != own->stream;
    return own->allocation;
}

/* A program may reach a mapping through its reserved range, or through a neighbour. */
static void inherit_stamps(cb_resource *mapping) {
    cb_stamps stamps = {0};
    cb_resource_list used;
    bool ok = cb_find_used_with(&used, mapping);
    for (size_t i = 0; ok && i < used.count; i++)
        ok = cb_add_unfinished(&stamps, used.items[i]);
    cb_release_used(&used);
    if (!ok) {
        PyErr_Clear();
        cb_retain(mapping);
    }
    for (size_t i = 0; i < stamps.count; i++)
        cb_stamp_all(&mapping, 1, stamps.items[i]);
    cb_drop_stamps(&stamps);
}

/* Work that was given only its address has left no stamp. */
static void stamp_with_home_work(cb_resource *memory, cb_ordered_memory *own) {
    cb_queue *home = own->home;
    cb_stamp_all(&memory, 1, (cb_stamp){home, home->submitted});
    bool has_context_ended = home->finished == CB_UNTIL_RELEASE;
    if (has_context_ended || (!cb_cuda(memory)->is_exposed && !own->is_home_named))
        return;
    /* The legacy stream follows the per-thread streams of all threads, even of those that ended. */
    cb_queue *queue = memory->may_have_lost_stream ? cb_queue_of_context(home->context)
                      : home->kind == CB_THREAD_STREAM && !cb_may_touch(home) && !home->has_ended
                          ? cb_legacy_queue(home->context)
                          : cb_retain_queue(home);
    if (!queue)
        return;
    cb_stamp stamp = {queue, cb_serial_for_all(queue)};
    cb_stamp_all(&memory, 1, stamp);
    if (own->frees_at_home) { /* record its checkpoint now: a retry on another thread may not touch
                                 the stream */
        CB_WITHOUT_GIL((void)cb_has_finished(stamp, true));
    }
    cb_release_queue(queue);
}

static bool postpones(cb_resource *memory) {
    cb_ordered_memory *own = cb_ordered(memory);
    if (memory->span.end && memory->parent_count && !own && !memory->has_waited)
        inherit_stamps(memory);
    if (!own || !own->home || !memory->destroyer)
        return cb_park_if_busy(memory, NULL);
    if (own->capture_id)
        return cb_postpones_free_node(memory);
    const cb_queue *home = own->home;
    own->frees_at_home = memory->destroyer->stream != CB_NONE && cb_may_touch(home) &&
                         (home->is_private || !home->was_capturing) && !own->avoids_home &&
                         !memory->may_have_lost_stream && cb_thread_wait_policy != CB_NEEDS_MEMORY;
    bool may_change_threads = !home->is_private && cb_cuda(memory)->stamp_count > 1;
    if ((!own->frees_at_home || may_change_threads) && !own->has_home_stamp) {
        own->has_home_stamp = true;
        stamp_with_home_work(memory, own);
    }
    return cb_park_if_busy(memory, own->frees_at_home ? home : NULL);
}

static void free_at_home(cb_resource *memory, cb_ordered_memory *own, cb_destruction *destruction) {
    cb_queue *home = own->home;
    uint64_t *stream = &destruction->arguments[memory->destroyer->stream];
    if (cb_explicit_stream(*stream) != home->stream)
        *stream = (uintptr_t)home->stream;
    bool is_elsewhere = home->context != cb_cuda(memory)->context;
    cb_visit visit = is_elsewhere ? cb_begin_visit(home->context) : (cb_visit){0};
    if (visit.status || !cb_begin_touch(home)) {
        /* Wait for our own capture to end. For another library's, free on a new stream instead. */
        own->avoids_home = visit.status || !cb_open_captures;
        destruction->waits_in = own->avoids_home ? &cb_until_next_call : &cb_until_capture_ends;
    } else {
        cb_call_destroyer(memory, destruction);
        home->has_pending_free = true;
        cb_end_touch(home);
    }
    if (is_elsewhere)
        cb_end_visit(visit);
}

/* cuMemFree would do, but the pool then goes on counting the memory as used. */
static void free_on_temporary_stream(cb_resource *memory, cb_destruction *destruction) {
    CUstream stream;
    CUresult status = CB_CALL_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
        cb_ordered(memory)->avoids_home = false;
        destruction->waits_in = &cb_until_next_call;
        return;
    }
    if (status) {
        destruction->failures[0] = (cb_failure){"cuStreamCreate", &cb_library_driver, (int)status};
        return;
    }
    destruction->arguments[memory->destroyer->stream] = (uintptr_t)stream;
    cb_call_destroyer(memory, destruction);
    if (cb_thread_wait_policy == CB_NEEDS_MEMORY)
        (void)CB_CALL_DRIVER(cuStreamSynchronize, stream);
    (void)CB_CALL_DRIVER(cuStreamDestroy, stream);
}

/* Without a stamp it was never launched. And a free node of another graph may have freed it. */
static void free_graph_allocation(cb_resource *allocation, cb_destruction *destruction) {
    if (cb_cuda(allocation)->stamp_count && !cb_cuda(allocation)->is_exposed)
        free_on_temporary_stream(allocation, destruction);
    if (destruction->failures[1].status == CUDA_ERROR_INVALID_VALUE)
        destruction->failures[1] = (cb_failure){0};
}

static void free_memory(cb_resource *memory, cb_destruction *destruction) {
    cb_ordered_memory *own = cb_ordered(memory);
    if (own && own->is_graph_allocation)
        free_graph_allocation(memory, destruction);
    else if (!own || !own->home || memory->destroyer->stream == CB_NONE)
        cb_call_destroyer(memory, destruction);
    else if (own->capture_id)
        cb_add_free_node(memory, destruction);
    else if (own->frees_at_home)
        free_at_home(memory, own, destruction);
    else
        free_on_temporary_stream(memory, destruction);
}

static bool dies_in_reset(cb_resource *memory, CUcontext context) {
    const cb_ordered_memory *own = cb_ordered(memory);
    bool is_of_pool = memory->import || (own && own->is_from_pool && !own->capture_id);
    return !is_of_pool && cb_dies_with_context(memory, context);
}

static void memory_forgotten(cb_resource *memory) {
    if (cb_ordered(memory))
        cb_release_queue(cb_ordered(memory)->home);
}

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations memory = {.created = memory_created,
                                               .closing_on_stream = closing_on_stream,
                                               .keeps_destroyer = keeps_destroyer,
                                               .postpones = postpones,
                                               .destroy = free_memory,
                                               .ended = cb_leave_to_graph,
                                               .forgotten = memory_forgotten,
                                               .measure = cb_measure_memory,
                                               .given_to_node = given_to_node,
                                               .dies_in_reset = dies_in_reset};
    cb_type_CUdeviceptr.operations = &memory;
}
