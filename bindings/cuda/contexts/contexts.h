/* Resources belong to contexts: they keep them, are destroyed in them, and die in their resets. */
#pragma once

#include "cuda/queues/queues.h"

/* contexts.c */

/* Makes the resource a child of the context that it was made in. */
bool cb_link_to_context(cb_resource *resource);
/* Whether destroying this context also pops it off the calling thread's stack. */
bool cb_destroy_pops(const cb_resource *resource);

/* destroy.c */

/* Without the GIL. */
void cb_destroy_in_cuda(cb_resource *resource, cb_destruction *destruction);
/* Call this when a resource was created: the last fault is over, so the next gets its own
 * warning. */
void cb_forget_fault(void);

/* resets.c */

/* For a resource whose context a reset has ended: the list to wait in until that starts again, or
 * null if it can be destroyed without. */
cb_waiting_list *cb_restart_list_for(cb_resource *resource);
/* Releases what waits there, if its context has started again. Gives whether any still waits. */
bool cb_retry_after_restart(void);
/* What cb_owner_operations.dies_in_reset means by default. */
bool cb_dies_with_context(cb_resource *resource, CUcontext context);
