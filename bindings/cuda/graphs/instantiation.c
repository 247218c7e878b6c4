/* An executable gets a graph's uses when it is instantiated or updated: see executables.c.
 *
 * It would also inherit the graph's user objects. So those are taken out of the graph during the
 * call, and put back after it. */
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

typedef struct {
    const cb_graph *graph;
    cb_setting_list found;
    bool *is_taken_out; /* for each entry */
    cuuint64_t *changed_flags;
} detached_objects;

static void end_detaching(cb_call *Py_UNUSED(call), void *payload) {
    detached_objects *plan = payload;
    if (plan->changed_flags) /* they may be in the program's struct */
        *plan->changed_flags &= ~(cuuint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    free(plan->found.items);
    cb_release(plan->graph->root, CB_WARN);
}

static void plan_detaching(cb_hook_run *run, CUgraph value) {
    const cb_graph *graph = cb_find_graph((uintptr_t)value, NULL);
    if (!graph)
        return;
    detached_objects *plan = run->data = cb_defer(run->call, end_detaching, sizeof *plan);
    if (!cb_proceed(run->call, plan)) {
        cb_release(graph->root, CB_WARN);
        return;
    }
    plan->graph = graph;
    cb_proceed(run->call,
               cb_list_settings(graph, &plan->found) &&
                   (plan->is_taken_out = cb_scratch(run->call, plan->found.count + 1, 1, 1)));
}

/* Threads may instantiate one graph at the same time, which our changes must not disturb. */
static cb_os_mutex detaching_lock = CB_UNLOCKED;

static void take_out(cb_hook_run *run) {
    const detached_objects *plan = run->data;
    if (!plan)
        return;
    cb_lock_os_mutex(&detaching_lock);
    for (size_t i = 0; i < plan->found.count; i++) {
        const cb_setting_entry *each = &plan->found.items[i];
        CUuserObject object = each->setting ? each->setting->object : NULL;
        plan->is_taken_out[i] =
            object && !CB_CALL_DRIVER(cuUserObjectRetain, object, 1) &&
            !CB_CALL_DRIVER(cuGraphReleaseUserObject, (CUgraph)each->graph, object, 1);
    }
}

static void put_back(cb_hook_run *run) {
    const detached_objects *plan = run->data;
    if (!plan)
        return;
    for (size_t i = 0; i < plan->found.count; i++) {
        const cb_setting_entry *each = &plan->found.items[i];
        if (plan->is_taken_out[i] &&
            CB_CALL_DRIVER(cuGraphRetainUserObject, (CUgraph)each->graph, each->setting->object, 1,
                           CU_GRAPH_USER_OBJECT_MOVE))
            each->setting->object = NULL; /* it leaks */
    }
    cb_unlock_os_mutex(&detaching_lock);
}

/* Without a plan, the executable has got the graph's user objects, and needs no record. */
static void give_uses(cb_call *call, const detached_objects *plan, uint64_t executable,
                      bool by_node) {
    if (!plan) {
        cb_end_executable_record(executable);
        return;
    }
    cb_resource *record = cb_new_executable_record(executable);
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    if (cb_proceed(call, record &&
                             cb_add_graph_to_record(record, plan->graph, &plan->found, by_node) &&
                             cb_show_callbacks_of(owned, plan->graph->root)))
        cb_set_executable_record(record);
    else
        cb_retain(plan->graph->root); /* it keeps the uses, by leaking */
    cb_release(owned, CB_WARN);
    cb_release(record, CB_WARN);
}

static bool leaves_memory_allocated(const cb_setting_list *found) {
    for (const cb_setting_entry *each = found->items; each < found->items + found->count; each++) {
        for (Py_ssize_t i = 0; each->setting && i < PyList_Size(each->setting->uses); i++) {
            const cb_owner *use = cb_as_owner(PyList_GetItem(each->setting->uses, i));
            if (use && use->resource && cb_cuda(use->resource)->lacks_free_node)
                return true;
        }
    }
    return false;
}

/* A graph cannot be launched again while its memory is allocated, unless the launch frees it. */
static void plan_instantiation(cb_hook_run *run) {
    const cb_instantiated_arguments *given = CB_ARGUMENTS(instantiated, run);
    if (run->call->mode == CB_SAFE_CALL)
        plan_detaching(run, given->graph.value);
    detached_objects *plan = run->data;
    cuuint64_t *flags = given->flags.value, frees = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    if (plan && flags && !(*flags & (frees | CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH)) &&
        leaves_memory_allocated(&plan->found)) {
        plan->changed_flags = flags;
        *flags |= frees;
    }
}

static void finish_instantiation(cb_hook_run *run) {
    cb_call *call = run->call;
    if (call->succeeded && !call->stopped)
        give_uses(call, run->data, cb_as_handle(call->outputs[0])->value, true);
}

const cb_hook cb_hook_instantiated = {.before = plan_instantiation,
                                      .before_without_gil = take_out,
                                      .after_without_gil = put_back,
                                      .after = finish_instantiation};

/* Let another library's executable inherit the user objects: only they tell us when it is
 * destroyed. */
static void plan_update(cb_hook_run *run) {
    const cb_executable_updated_arguments *given = CB_ARGUMENTS(executable_updated, run);
    cb_resource *owned =
        cb_retain_by_value(&cb_type_CUgraphExec, (uintptr_t)given->executable.value);
    if (owned && owned->destroyer)
        plan_detaching(run, given->graph.value);
    cb_release(owned, CB_WARN);
}

/* CUDA pairs the nodes by position, so we cannot tell which node has got which uses. */
static void finish_update(cb_hook_run *run) {
    cb_wait_policy outer_policy = cb_thread_wait_policy;
    cb_thread_wait_policy = CB_MUST_NOT_WAIT;
    if (run->call->succeeded)
        give_uses(run->call, run->data,
                  (uintptr_t)CB_ARGUMENTS(executable_updated, run)->executable.value, false);
    cb_thread_wait_policy = outer_policy;
}

const cb_hook cb_hook_executable_updated = {.before = plan_update,
                                            .before_without_gil = take_out,
                                            .after_without_gil = put_back,
                                            .after = finish_update};
