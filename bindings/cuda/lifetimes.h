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
void cb_wait_for_stream_of_import(cb_call *call, const cb_resource *memory, uint64_t stream);

/* contexts.c */

/* Makes the resource a child of its context. */
bool cb_link_to_context(cb_resource *resource, CUcontext current);

/* pools.c */

bool cb_is_pool(const cb_resource *resource);
void cb_find_home_devices(cb_resource *pool, const cb_call *call);
int cb_revoke_peers(const cb_resource *pool);

/* captures.c */

/* Has the capture, if it is ours, keep the call's owners. */
void cb_note_captured_call(cb_call *call, uint64_t id);
/* Chooses the stream on which to free memory of a capture. */
void cb_choose_stream_for_free(const cb_resource *memory, cb_destruction *destruction);
