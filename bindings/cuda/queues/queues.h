/* Queued work keeps what it uses. docs/architecture.md has the whole picture.
 *
 * A queue is our record of one stream. Each piece of work that we track gets the queue's next
 * serial number, and leaves that as a stamp on the resources that it uses. To learn that the work
 * up to some serial has run, we record an event behind it: a checkpoint.
 *
 * A resource that is released before its work has run is parked on the queue, and released again by
 * a later call. Other libraries' arrays and host buffers are parked when the work is queued, since
 * we do not see their release.
 *
 * The driver crashes if one thread uses a stream while another begins or ends a capture on it. A
 * stream is private as long as the program has only its owner. We then see every such call, and a
 * lock keeps us out of their way, so a checkpoint can wait until one is needed. Any other stream
 * gets its checkpoint during the call that queues the work. */
#pragma once

#include "cuda/resources.h" /* first, because Python.h must be */

#include "core/support/system.h"

#include <stdatomic.h>

/* A serial for work that we do not see. The resource's release replaces it with the queue's latest.
 */
#define CB_UNTIL_RELEASE UINT64_MAX

typedef enum {
    CB_OWNED_STREAM,  /* has an owner, so we see it destroyed */
    CB_PLAIN_STREAM,  /* may be destroyed unseen, and its handle reused */
    CB_LEGACY_STREAM, /* of one context */
    CB_THREAD_STREAM, /* of one context and thread */
    CB_ALL_STREAMS,   /* of one context, for work whose stream we cannot know */
} cb_queue_kind;

typedef struct {
    uint64_t serial;
    CUevent event;
} cb_checkpoint;

typedef struct cb_queue {
    cb_queue_kind kind;
    CUstream stream;
    uint64_t key; /* in the table */
    uint64_t id;  /* CUDA's stream id, or the thread of a per-thread stream; 0 if unknown */
    unsigned generation;
    _Atomic(CUcontext) context;
    _Atomic size_t references;
    _Atomic uint64_t submitted, recorded, finished; /* serials, each at most the one before */
    _Atomic uint64_t thread;                        /* that last gave it work */
    _Atomic bool is_private, has_ended;
    _Atomic bool was_capturing; /* it was seen capturing after its latest tracked work */
    _Atomic bool has_pending_free;
    _Atomic bool has_parked_anew; /* the last call parked a new object, so the next probably has
                                     temporaries too */

    /* Take this only without the GIL. It guards the checkpoints and our use of the stream. */
    cb_os_mutex lock;
    cb_checkpoint *ring; /* oldest first; the unused places keep their events for reuse */
    size_t first, count, capacity;
    bool can_move_last; /* nobody waits for the newest checkpoint, so its event may be recorded
                           again */

    struct cb_parking *parking;     /* under the registry's lock; null while nothing is parked */
    struct cb_queue *next_released; /* see table.c */
} cb_queue;

/* table.c. Each function that gives a queue adds a reference to it, and may give null. */

cb_queue *cb_new_owned_queue(CUstream stream, bool is_private);
/* The queue of all streams of a context. This thread becomes the one that may touch it. */
cb_queue *cb_queue_of_context(CUcontext context);
cb_queue *cb_legacy_queue(CUcontext context);

/* These two need the GIL to be released. The stream must be one that the program has just given. */
cb_queue *cb_queue_of(uint64_t stream, bool is_capturing);
cb_queue *cb_existing_queue_of(uint64_t stream);

/* All queues of a context, in a list that ends with a null and that the caller frees. */
cb_queue **cb_queues_in(CUcontext context);
bool cb_has_queues(void);
/* Takes the queue out of the table, since its stream is about to go. */
void cb_remove_from_table(cb_queue *queue);

static inline cb_queue *cb_retain_queue(cb_queue *queue) {
    queue->references++;
    return queue;
}

/* With the GIL, and outside the registry's lock. Accepts null. */
void cb_release_queue(cb_queue *queue);

/* Call these without the GIL, around a call that may end a context. Between them no thread touches
 * our events. `ended` is the context that has gone with its events and work, or null. */
void cb_before_context_ends(void);
void cb_after_context_ends(CUcontext ended);
extern _Atomic int cb_ending_contexts;

/* checkpoints.c. Only the first three may be called with the GIL. */

/* Whether this thread may use the stream outside a call that the program makes on it. */
bool cb_may_touch(const cb_queue *queue);
/* Takes a new serial, which covers all work now on the stream, tracked or not. */
uint64_t cb_serial_for_all(cb_queue *queue);
void cb_note_finished(cb_queue *queue, uint64_t serial);

/* The program has just queued work. Gives its serial. `is_exact` asks for a checkpoint that later
 * work does not move. */
uint64_t cb_submit(cb_queue *queue, bool is_exact);
/* Under the queue's lock, during a call on its stream. Records a checkpoint after all its work,
 * which later work will not move. */
void cb_record_final_checkpoint(cb_queue *queue);

/* False if the stream is capturing. Otherwise the caller may use it until cb_end_touch. */
bool cb_begin_touch(cb_queue *queue);
void cb_end_touch(cb_queue *queue);

/* These record a checkpoint for the stamp, if it has none and `may_touch`. */
bool cb_has_finished(cb_stamp stamp, bool may_touch);
bool cb_wait_on_host(cb_stamp stamp, bool may_touch);
void cb_wait_on_stream(CUstream later, cb_stamp stamp, bool may_touch);

/* Makes the stream of `queue`, or else `later`, wait for all that is on `earlier` now. */
void cb_follow_stream(CUstream earlier, CUcontext context, CUstream later, cb_queue *queue);

/* known_captures.c */

/* A capture that began through cubind, and is still open. */
typedef struct {
    CUstream origin;
    uint64_t number;   /* unlike CUDA's id, it differs between two captures into one graph */
    uint64_t id;       /* for a status module's capture, 0 until we have had to ask */
    CUgraph graph;     /* CUDA no longer tells it once the capture is invalid */
    CUcontext context; /* null for a status module's capture */
    bool is_recapture;
} cb_open_capture;

/* Beginning a capture holds this lock until it has been counted. */
extern cb_os_mutex cb_capture_lock;
extern _Atomic size_t cb_open_captures;

/* This thread's latest work went into a capture that did not begin through cubind, and the thread
 * has not synchronized since. */
extern _Thread_local bool cb_is_in_foreign_capture;
/* Call this with the GIL after a call was captured. */
void cb_note_captured_call(uint64_t capture_id);
/* Whether a capture may be open. Unless `is_urgent`, one that may have ended unseen counts too. */
bool cb_may_be_capturing(bool is_urgent);

/* These two give all zeroes for another library's capture. `stream` takes part in it. */
cb_open_capture cb_capture_on(uint64_t origin);
cb_open_capture cb_find_open_capture(uint64_t id, CUstream stream);
/* A null capture removes the entry. This lowers cb_open_captures; the caller raises it. */
void cb_set_capture_on(uint64_t origin, const cb_open_capture *capture);
/* Also forgets those whose context is not known. */
void cb_forget_captures_in(CUcontext context);

/* stamps.c */

/* The resources that some work uses, each with a reference. It points into itself, so do not copy
 * it. */
typedef struct cb_resource_list {
    cb_resource **items;
    size_t count, capacity;
    const cb_owner *stream; /* one that the call has pinned, or null */
    bool needs_tracking;    /* some are CB_TRACKED */
    bool has_untracked; /* the call also has CB_UNTRACKED owners, which matter only in a capture */
    bool has_dead;      /* some died in a reset */
    bool has_failed;    /* memory ran out */
    cb_resource *first_items[16];
} cb_resource_list;

/* Begins with the call's owners. False with an exception. Call cb_release_used in any case. */
bool cb_find_used(cb_resource_list *used, cb_call *call);
/* Begins with a resource, and all that work on it uses. False with MemoryError. */
bool cb_find_used_with(cb_resource_list *used, cb_resource *resource);
/* Under the registry's lock. Adds the resource, and all that work on it uses. */
void cb_add_used(cb_resource_list *used, cb_resource *resource);
void cb_release_used(cb_resource_list *used);

/* Stamps all of them. If memory runs out, a resource leaks. */
void cb_stamp_all(cb_resource *const *resources, size_t count, cb_stamp stamp);
void cb_clear_stamps(cb_resource *resource);

/* Copies of stamps, one for each queue. Empty when zeroed. */
typedef struct {
    cb_stamp *items;
    size_t count;
} cb_stamps;

/* Adds the resource's stamps that are not known to have finished. False with MemoryError. */
bool cb_add_unfinished(cb_stamps *to, cb_resource *resource);
void cb_drop_stamps(cb_stamps *stamps);
/* Clears the stamps that the freeing stream now waits for. One without a checkpoint stays. */
void cb_forget_stamps(cb_resource *resource, const cb_stamps *followed);

/* parking.c */

/* How long a release on this thread may take. */
typedef enum {
    CB_MAY_WAIT, /* the program has let go, so a free that waits anyway may wait now */
    CB_MAY_FREE, /* a free that waits for the device may run, once the resource's work has finished
                  */
    CB_MUST_NOT_WAIT, /* inside a launch or an update */
    CB_NEEDS_MEMORY,  /* an allocation has failed */
} cb_wait_policy;
extern _Thread_local cb_wait_policy cb_thread_wait_policy;

/* Whether the resource's destroy function may wait for the whole device. */
static inline bool cb_free_waits(const cb_resource *resource) {
    const cb_destroyer *destroyer = resource->destroyer;
    return destroyer && destroyer->stream == CB_NONE &&
           cb_family(destroyer)->function->traits & CB_WAITS;
}

/* For a resource that is down to its last reference. True if that has been parked, since work on a
 * queue other than `except` has not finished. */
bool cb_park_if_busy(cb_resource *resource, const cb_queue *except);
/* cb_may_touch, unless an event now might break a capture. */
bool cb_may_record(const cb_queue *queue);
/* Drops a reference, which may be null. An array's library may free it with a call that a capture
 * forbids, so this relaxes the capture mode. */
void cb_drop_kept(PyObject *object);
/* Keeps a Python object until the stamp's work has run. If memory runs out, it leaks. Gives whether
 * it is new to the queue. */
bool cb_park_object(cb_stamp stamp, PyObject *object);
/* Releases the items whose work has finished. Gives whether anything is still parked. */
bool cb_poll_parked(void);
/* Waits for the work of all that is parked and would give memory back, and releases it. False if
 * nothing was. */
bool cb_finish_parked(void);
/* Waits a while if the queue keeps much that the program has dropped. */
void cb_limit_parked(cb_queue *queue);

/* ordering.c */

enum {
    CB_MOST_FRAMEWORKS = 4
};

/* The current streams of the frameworks that the process has started. Gives their number, or -1 if
 * that is not known. Sets no exception. */
int cb_framework_streams(CUstream streams[CB_MOST_FRAMEWORKS]);

/* The unfinished work on some resources. Empty when zeroed. */
typedef struct {
    cb_stamps stamps;
    cb_stamp whole_context; /* if a graph that we cannot follow uses one; else its queue is null */
    CUstream frameworks[CB_MOST_FRAMEWORKS]; /* their current streams, if one was exported */
    int framework_count;
} cb_earlier_work;

/* False with MemoryError. Call cb_drop_earlier_work in any case. */
bool cb_find_earlier_work(cb_earlier_work *earlier, const cb_resource_list *used);
/* Without the GIL. A null stream stands for the host. */
void cb_follow_earlier_work(const cb_earlier_work *earlier, CUstream later);
void cb_drop_earlier_work(cb_earlier_work *earlier);
/* All three, for a resource and its parents. `context`, which may be null, is that of `later`. */
bool cb_follow_work_on(cb_resource *resource, CUstream later, CUcontext context);

/* Without the GIL. Makes `later`, or the host if that is null, wait for all on `earlier`, unless
 * that would break a capture. `context` is that of `earlier`. `queue` is that of `later` if it is
 * known not to capture. */
void cb_order_streams(CUstream earlier, CUcontext context, CUstream later, cb_queue *queue);
/* Without the GIL. The context of this memory. When its library names a default stream, it means
 * that context's. */
CUcontext cb_context_of_memory(uint64_t address, int device, CUcontext current);

/* submit.c */

/* One call's work on one stream. */
typedef struct cb_submission {
    CUstream stream;
    cb_resource_list used;
    cb_earlier_work earlier; /* if `follows_earlier` */
    bool follows_earlier;
    bool has_other_arrays;   /* some array or buffer may not be on its framework's current stream */
    bool may_add_many_nodes; /* to a capture */
    bool allocates;
    cb_queue *owned_queue; /* borrowed from the stream's owner, or null */
    cb_capture_info capture;
    cb_stamp stamp; /* its queue is null if there was nothing to track */
} cb_submission;

/* Whether a launch has only its kernel and one framework's arrays, and goes to that framework's
 * current stream. It then needs cb_hook_queues only if it is captured. If the call named no stream,
 * this sets it. A default stream counts only if the launch will enter the arrays' context. */
bool cb_is_frameworks_own_launch(cb_call *call, bool enters_context_of_arrays);

/* Releases the queue of the submission's stamp, unless that is borrowed. */
void cb_release_queue_of(cb_submission *work);

/* Null unless the call queues work and has something to keep. */
const cb_submission *cb_submission_of(const cb_call *call);

/* Gives what a captured call uses to the graph. capture/ sets it. */
extern void (*cb_keep_captured_call)(cb_call *call, const cb_submission *work);

/* streams.c */

/* The queue that a pinned owner keeps for this stream, with no new reference. May give null. */
cb_queue *cb_queue_in_owner(const cb_owner *owner, CUstream stream);

/* Streams that are capturing, and memory that is to be freed on them. */
extern cb_waiting_list cb_until_capture_ends;
/* Retries that list, unless its oldest item still waits for a capture. True in that case. */
bool cb_retry_after_capture(void);

/* reach.c */

/* Raises if a kernel on `stream` would fault on one of the call's arrays, as it is on another GPU.
 */
bool cb_check_reach(const cb_call *call, CUstream stream);
bool cb_has_several_gpus(void);
