/* Resources whose destruction has been put off. */
#include "core/callbacks/callbacks.h"
#include "safe/resources.h"

cb_waiting_list cb_until_next_call;

void cb_register_again(cb_resource *resource) {
    resource->has_waited = true;
    if (resource->key && resource->generation == cb_generation) {
        cb_register(resource, resource->key);
        cb_lock_registry();
        cb_move_to_ring_end(resource);
        cb_unlock_registry();
    }
}

/* Under the lock. A forked child destroys nothing that its parent had put off. */
static cb_waiting_list *of_this_process(cb_waiting_list *list) {
    if (list->generation != cb_generation) {
        list->generation = cb_generation;
        CB_WRITE(list->oldest, NULL);
    }
    return list;
}

void cb_wait_in(cb_waiting_list *list, cb_resource *resource) {
    cb_register_again(resource);
    cb_lock_registry();
    resource->next_waiting = NULL;
    if (of_this_process(list)->oldest)
        list->newest->next_waiting = resource;
    else
        CB_WRITE(list->oldest, resource);
    list->newest = resource;
    cb_unlock_registry();
    cb_deferred_work |= CB_LAYERS_HAVE_WORK;
}

void cb_retry(cb_waiting_list *list) {
    cb_lock_registry();
    cb_resource *resource = of_this_process(list)->oldest;
    CB_WRITE(list->oldest, NULL);
    cb_unlock_registry();
    for (cb_resource *next; resource; resource = next) {
        next = resource->next_waiting;
        cb_release(resource, CB_WARN);
    }
}

static void do_deferred_work(const cb_call *call) {
    if (cb_callback_depth)
        return;
    if (cb_resource_hooks.do_deferred_work) {
        cb_resource_hooks.do_deferred_work(call);
        return;
    }
    cb_deferred_work &= ~CB_LAYERS_HAVE_WORK;
    cb_retry(&cb_until_next_call);
}

CB_AT_LOAD register_hooks(void) {
    cb_hooks.do_deferred_work = do_deferred_work;
}
