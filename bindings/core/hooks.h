/* Where the runtime and the wrappers call into cubind.safe (bindings/safe). */
#pragma once

#include "core/calls/site.h"

/* Its part of cubind._native. */
extern PyMethodDef cb_safe_methods[];

/* Not 0 while that layer must see every call: during a capture, or with a drop held back. */
extern int cb_safe_attention;

/* Before the call's pins are undone. It may replace the outputs, and may stop the call. */
void cb_safe_finish(cb_call *call);

/* Nothing uses this closed owner any more. */
void cb_closed_and_unpinned(cb_state *state);

static inline void cb_unpin(cb_state *state) {
    if (!CB_LIKELY(CB_SUBTRACT(*state, 1) != (CB_OWNER | CB_CLOSED)))
        cb_closed_and_unpinned(state);
}

/* A call has destroyed this owner's resource, so it is closed and must not do so again. */
void cb_safe_destroyed(cb_state *state);

/* The call has released or taken over what its argument, which may be an owner, stands for. */
void cb_safe_released(cb_call *call, int index);
void cb_safe_moved(cb_call *call, int index, uint64_t count);

/* A tuple of self-typed kernel arguments, checked against the kernel in argument `kernel`. */
bool cb_store_flat_params(const cb_site *site, PyObject *values, int kernel, void *to);

/* Around an import whose result may be one that is already open. Both run without the GIL. */
void cb_begin_import(cb_call *call);
void cb_end_import(cb_call *call, int status, uint64_t value);

/* Sets this thread's capture mode, and gives the earlier one, or -1. Given -1, it does nothing. */
int cb_exchange_capture_mode(int mode);
enum {
    CB_RELAXED_CAPTURE = 2
};
