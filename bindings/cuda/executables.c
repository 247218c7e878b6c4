/* What an executable keeps: a dict from each node's setting to its uses, in one user object.
 *
 * An executable cannot give up one of the user objects that it has inherited. So while it is made
 * or updated, those of the graph's nodes are taken out, and the dict's is put in their place. */
#include "core/calls/named_hooks.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "core/support/system.h"
#include "cuda/graphs.h"

#include <stdlib.h>

static PyObject *setting_key(uint64_t node, uint64_t key) {
    return Py_BuildValue("KK", (unsigned long long)node, (unsigned long long)key);
}

/* Gives the dict that the executable had, or None. With `replacement` null it keeps that. */
static PyObject *exchange_dict(uint64_t executable, PyObject *replacement) {
    PyObject *attached = cb_attached(&cb_type_CUgraphExec, executable), *found = NULL;
    for (Py_ssize_t i = 0; attached && !found && i < PyList_Size(attached); i++) {
        if (!PyDict_CheckExact(PyList_GetItem(attached, i)))
            continue;
        found = Py_NewRef(PyList_GetItem(attached, i));
        if (replacement)
            PyList_SetItem(attached, i, Py_NewRef(replacement));
    }
    Py_XDECREF(attached);
    if (!found && replacement && !cb_attach(&cb_type_CUgraphExec, executable, replacement))
        return NULL;
    return found ? found : Py_NewRef(Py_None);
}

/* An upload is ordered behind all earlier launches, whoever made them and on whatever stream. */
static void release_after_launches(uint64_t executable, PyObject *uses) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    Py_INCREF(uses);
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext context = owned ? owned->context : NULL;
    bool has_pushed =
        context && context != cb_current_context() && !CB_CALL_DRIVER(cuCtxPushCurrent, context);
    int mode = cb_relax_capture_mode();
    CUstream stream;
    if (!CB_CALL_DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING)) {
        if (!CB_CALL_DRIVER(cuGraphUpload, (CUgraphExec)executable, stream))
            cb_release_after(stream, uses);
        (void)CB_CALL_DRIVER(cuStreamDestroy, stream);
    }
    cb_restore_capture_mode(mode);
    if (has_pushed)
        (void)CB_CALL_DRIVER(cuCtxPopCurrent, &context);
    PyEval_RestoreThread(thread);
    cb_release(owned, CB_WARN);
}

/* An executable does not take the user objects of a new child graph, but a clone does. */
static bool add_clone(PyObject *uses, cb_owner *child) {
    PyObject *original = (PyObject *)child;
    PyObject *clone = cb_function_cuGraphClone.wrapper(CB_SAFE_CALL, &original, 1, NULL);
    if (!clone && PyErr_ExceptionMatches(PyExc_RuntimeError)) {
        PyErr_Clear(); /* not every graph can be cloned */
        clone = cb_new_part(child, &cb_type_CUgraph, child->handle.value);
    }
    bool added = clone && PyList_Append(uses, clone) == 0;
    Py_XDECREF(clone);
    return added;
}

static bool set_uses(cb_call *call, const cb_holding *holding, PyObject *dict, PyObject *uses) {
    PyObject *key = setting_key(cb_holding_key(call, holding), 0);
    PyObject *earlier = key ? PyObject_CallMethod(dict, "get", "O[]", key) : NULL;
    int leaves_out = !earlier            ? -1
                     : holding->replaces ? cb_carry_over(call, earlier, uses)
                                         : cb_extend_list(uses, earlier) - 1;
    if (leaves_out > 0)
        release_after_launches(call->values[holding->holder], earlier);
    bool ok = leaves_out >= 0 && PyDict_SetItem(dict, key, uses) == 0;
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    return ok;
}

static PyObject *dict_of(uint64_t executable) {
    PyObject *dict = exchange_dict(executable, NULL);
    if (dict != Py_None)
        return dict;
    Py_DECREF(dict);
    if ((dict = PyDict_New()) && !cb_attach(&cb_type_CUgraphExec, executable, dict))
        Py_CLEAR(dict);
    return dict;
}

bool cb_hold_in_executable(cb_call *call, const cb_holding *holding) {
    uint64_t executable = call->values[holding->holder];
    cb_owner *child = cb_child_graph_of(call, 0);
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    PyObject *uses = cb_graph_uses_of(call, 0), *dict = uses ? dict_of(executable) : NULL;
    bool ok = dict && (!child || add_clone(uses, child)) && set_uses(call, holding, dict, uses) &&
              cb_show_callback(owned, call);
    Py_XDECREF(dict);
    Py_XDECREF(uses);
    cb_release(owned, CB_WARN);
    return ok;
}

typedef struct {
    uint64_t graph, node;
    cb_setting setting;
    bool is_taken_out;
} found_setting;

typedef struct {
    CUgraph graph;
    cb_resource *root;
    found_setting *settings;
    size_t count;
    PyObject *dict;
    CUuserObject object; /* that has the dict, while the graph has it */
} substitution;

/* Under the lock. Only counts, while `found->settings` is null. */
static void find_settings(const cb_graph *graph, substitution *found) {
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&graph->nodes, &position));) {
        const cb_node *node = entry->value;
        for (const cb_setting *each = node->settings; each; each = each->next, found->count++)
            if (found->settings)
                found->settings[found->count] =
                    (found_setting){graph->value, node->value, *each, false};
        for (const cb_graph *inner = node->inner; inner; inner = inner->next)
            find_settings(inner, found);
    }
}

static void list_settings(const cb_graph *graph, substitution *found) {
    cb_lock_registry();
    find_settings(graph, found);
    found->settings = found->count ? calloc(found->count, sizeof *found->settings) : NULL;
    found->count = 0;
    if (found->settings)
        find_settings(graph, found);
    for (size_t i = 0; i < found->count; i++)
        Py_INCREF(found->settings[i].setting.uses);
    cb_unlock_registry();
}

static bool fill_dict(const substitution *plan) {
    bool ok = true;
    for (size_t i = 0; i < plan->count; i++) {
        const found_setting *found = &plan->settings[i];
        PyObject *key = ok ? setting_key(found->node, found->setting.key) : NULL;
        PyObject *uses = key ? PyObject_CallMethod(plan->dict, "setdefault", "O[]", key) : NULL;
        ok = uses && cb_extend_list(uses, found->setting.uses);
        Py_XDECREF(uses);
        Py_XDECREF(key);
        Py_DECREF(found->setting.uses);
    }
    return ok;
}

static void end_substitution(cb_call *Py_UNUSED(call), void *payload) {
    substitution *plan = payload;
    free(plan->settings);
    Py_XDECREF(plan->dict);
    cb_release(plan->root, CB_WARN);
}

static void plan_substitution(cb_hook_run *run) {
    substitution *plan = run->data = cb_defer(run->call, end_substitution, sizeof *plan);
    if (!cb_proceed(run->call, plan && (plan->dict = PyDict_New())))
        return;
    plan->graph = cb_hook_pointer(run, 0);
    const cb_graph *graph = cb_find_graph((uintptr_t)plan->graph, NULL);
    if (graph) {
        plan->root = graph->root;
        list_settings(graph, plan);
    }
    /* The key None says that a user object has the dict. */
    if (cb_proceed(run->call, fill_dict(plan) && PyDict_SetItem(plan->dict, Py_None, Py_None) == 0))
        Py_INCREF(plan->dict);
}

/* Threads may instantiate one graph at the same time, which our changes must not disturb. */
static cb_os_mutex substitution_lock = CB_UNLOCKED;

static void substitute(cb_hook_run *run) {
    substitution *plan = run->data;
    cb_lock_os_mutex(&substitution_lock);
    plan->object = cb_new_user_object(plan->dict, 0);
    if (plan->object && CB_CALL_DRIVER(cuGraphRetainUserObject, plan->graph, plan->object, 1,
                                       CU_GRAPH_USER_OBJECT_MOVE)) {
        (void)CB_CALL_DRIVER(cuUserObjectRelease, plan->object, 1);
        plan->object = NULL;
    }
    for (found_setting *each = plan->settings; plan->object && each < plan->settings + plan->count;
         each++)
        each->is_taken_out = !CB_CALL_DRIVER(cuUserObjectRetain, each->setting.object, 1) &&
                             !CB_CALL_DRIVER(cuGraphReleaseUserObject, (CUgraph)each->graph,
                                             each->setting.object, 1);
}

static void put_back(cb_hook_run *run) {
    const substitution *plan = run->data;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->settings[i].is_taken_out)
            (void)CB_CALL_DRIVER(cuGraphRetainUserObject, (CUgraph)plan->settings[i].graph,
                                 plan->settings[i].setting.object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (plan->object)
        (void)CB_CALL_DRIVER(cuGraphReleaseUserObject, plan->graph, plan->object, 1);
    cb_unlock_os_mutex(&substitution_lock);
}

static void give_dict(cb_hook_run *run) {
    cb_call *call = run->call;
    if (!call->succeeded || call->stopped)
        return;
    const substitution *plan = run->data;
    bool is_new = run->argument_count == 1;
    uint64_t executable = is_new ? cb_as_handle(call->outputs[0])->value : run->arguments[1].value;
    PyObject *earlier = exchange_dict(executable, plan->dict);
    if (!is_new && earlier && earlier != Py_None && !PyDict_Contains(earlier, Py_None))
        release_after_launches(executable, earlier);
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    cb_proceed(call, earlier && cb_show_callbacks_of(owned, plan->root));
    cb_release(owned, CB_WARN);
    Py_XDECREF(earlier);
}

/* (graph) for a call that makes an executable, and (graph, executable) for one that updates it. */
const cb_hook cb_hook_executable_set = {.is_safe_only = true,
                                        .before = plan_substitution,
                                        .before_without_gil = substitute,
                                        .after_without_gil = put_back,
                                        .after = give_dict};
