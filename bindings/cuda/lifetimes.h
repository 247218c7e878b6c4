/* What CUDA adds to the lifetimes of bindings/safe: contexts, captures and pools. */
#pragma once

#include "cuda/driver.h"
#include "safe/owners.h"

/* surroundings.c */

/* Where a call ran. The driver is asked right after it, before the GIL is taken back. */
typedef struct {
    CUcontext context; /* only for a call that makes owners */
    cb_capture_info capture;
} cb_surroundings;

/* Zeroes, if there was no reason to ask. */
cb_surroundings cb_surroundings_of(const cb_call *call);

/* destroy.c */

void cb_destroy_in_cuda(const cb_resource *resource, cb_destruction *destruction);
/* Call this when a resource was created: the last fault is over, so the next gets its own
 * warning. */
void cb_forget_fault(void);
/* Whether the status is a kernel's fault, after which nothing more runs in that context. */
bool cb_is_sticky(int status);

/* contexts.c */

/* Makes the resource a child of its context. */
bool cb_link_to_context(cb_resource *resource, CUcontext current);
/* Whether destroying this context also pops it off the calling thread's stack. */
bool cb_destroy_pops(const cb_resource *resource);
void cb_context_closed(const cb_resource *context);

/* During a visit the GIL is released, `context` is current unless it is null, and our calls break
 * no capture. */
typedef struct {
    PyThreadState *thread;
    bool has_pushed, has_lost_context;
    int capture_mode;
} cb_visit;
cb_visit cb_begin_visit(CUcontext context);
void cb_end_visit(cb_visit visit);

/* resets.c */

/* Without the GIL. Whether a reset has ended the resource's context, and nothing has started it
 * again. */
bool cb_awaits_context(const cb_resource *resource);

/* device_memory.c */

/* The size up to the end of the allocation, or CB_UNKNOWN_SIZE. */
size_t cb_measure_memory(const cb_type *type, uint64_t address);

/* pools.c */

void cb_pool_created(cb_resource *pool, const cb_call *call);
void cb_pool_closed(cb_resource *pool);

/* streams.c */

uint64_t cb_this_thread(void);
uint64_t cb_identify_stream(uint64_t stream);
void cb_choose_stream_for_free(const cb_resource *memory, cb_destruction *destruction);
void cb_closing_on_stream(cb_call *call, cb_resource *memory, uint64_t stream);
/* Without the GIL, and in relaxed capture mode. Gives a status. */
int cb_wait_for_all_streams(void);

/* jit_inputs.c */

struct cb_hook_run;
/* For a hook whose first argument is the image or its path. */
void cb_keep_library_input(const struct cb_hook_run *run, bool is_file);

/* ordering.c */

/* Without the GIL. Makes `later` wait for the work on `earlier`, unless that would break a
 * capture. */
void cb_order_streams(CUstream earlier, CUstream later);

/* capture_class.c */

/* Under the registry's lock. The stream of an open cubind.safe.capture, or 0. */
uint64_t cb_origin_of_capture(uint64_t id);
