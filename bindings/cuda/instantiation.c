/* Giving an executable its dict (see executables.c), when it is made or updated as a whole.
 *
 * An executable cannot give up one of the user objects that it has inherited. So during the call,
 * those of the graph's nodes are taken out, and one with the dict is put in their place. */
#include "core/calls/named_hooks.h"
#include "core/support/python.h"
#include "core/support/system.h"
#include "cuda/graphs.h"

#include <stdlib.h>

typedef struct {
    uint64_t graph, node;
    cb_setting *setting; /* null if this only says that the node is inside `outer_node` */
    uint64_t outer_node;
    bool is_taken_out;
} finding;

typedef struct {
    CUgraph graph;
    cb_resource *root;
    finding *findings;
    size_t count;
    PyObject *dict;
    CUuserObject object; /* that has the dict, while the graph has it */
} substitution;

/* Only counts, while `plan->findings` is null. */
static void add_finding(substitution *plan, finding found) {
    if (plan->findings)
        plan->findings[plan->count] = found;
    plan->count++;
}

static void find_settings(const cb_graph *graph, uint64_t outer_node, substitution *plan) {
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&graph->nodes, &position));) {
        const cb_node *node = entry->value;
        if (outer_node)
            add_finding(plan, (finding){.node = node->value, .outer_node = outer_node});
        for (cb_setting *each = node->settings; each; each = each->next)
            add_finding(plan,
                        (finding){.graph = graph->value, .node = node->value, .setting = each});
        for (const cb_graph *inner = node->inner; inner; inner = inner->next)
            find_settings(inner, node->value, plan);
    }
}

static void list_settings(const cb_graph *graph, substitution *plan) {
    cb_lock_registry();
    find_settings(graph, 0, plan);
    plan->findings = plan->count ? calloc(plan->count, sizeof *plan->findings) : NULL;
    plan->count = 0;
    if (plan->findings)
        find_settings(graph, 0, plan);
    cb_unlock_registry();
}

/* The dict's list for a setting, borrowed. */
static PyObject *list_for(PyObject *dict, uint64_t node, uint64_t setting) {
    PyObject *key = cb_setting_key(node, setting), *list = key ? PyDict_GetItem(dict, key) : NULL;
    if (key && !list) {
        PyObject *empty = PyList_New(0);
        list = empty && PyDict_SetItem(dict, key, empty) == 0 ? empty : NULL;
        Py_XDECREF(empty);
    }
    Py_XDECREF(key);
    return list;
}

static bool add_to_dict(PyObject *dict, const finding *found) {
    if (found->setting) {
        PyObject *uses = list_for(dict, found->node, found->setting->key);
        return uses && cb_extend_list(uses, found->setting->uses);
    }
    PyObject *nodes = list_for(dict, found->outer_node, CB_INNER_NODES);
    PyObject *node = nodes ? PyLong_FromUnsignedLongLong(found->node) : NULL;
    bool added = node && PyList_Append(nodes, node) == 0;
    Py_XDECREF(node);
    return added;
}

/* An update pairs nodes by their places in the graph, so we cannot tell which gets which uses. */
static bool fill_dict(const substitution *plan, bool is_update) {
    PyObject *of_all_nodes = list_for(plan->dict, 0, 0);
    bool ok = of_all_nodes;
    for (const finding *each = plan->findings; ok && each < plan->findings + plan->count; each++)
        ok = is_update ? !each->setting || cb_extend_list(of_all_nodes, each->setting->uses)
                       : add_to_dict(plan->dict, each);
    return ok && PyDict_SetItem(plan->dict, Py_None, Py_None) == 0;
}

static void end_substitution(cb_call *Py_UNUSED(call), void *payload) {
    substitution *plan = payload;
    free(plan->findings);
    Py_XDECREF(plan->dict);
    cb_release(plan->root, CB_WARN);
}

static bool is_update(const cb_hook_run *run) {
    return run->argument_count == 2;
}

static void plan_substitution(cb_hook_run *run) {
    if (run->call->mode != CB_SAFE_CALL)
        return;
    substitution *plan = run->data = cb_defer(run->call, end_substitution, sizeof *plan);
    if (!cb_proceed(run->call, plan && (plan->dict = PyDict_New())))
        return;
    plan->graph = cb_hook_pointer(run, 0);
    const cb_graph *graph = cb_find_graph((uintptr_t)plan->graph, NULL);
    if (graph) {
        plan->root = graph->root;
        list_settings(graph, plan);
    }
    if (cb_proceed(run->call, fill_dict(plan, is_update(run))))
        Py_INCREF(plan->dict); /* for the user object */
}

/* Threads may instantiate one graph at the same time, which our changes must not disturb. */
static cb_os_mutex substitution_lock = CB_UNLOCKED;

static bool take_out(const finding *found) {
    CUuserObject object = found->setting ? found->setting->object : NULL;
    return object && !CB_CALL_DRIVER(cuUserObjectRetain, object, 1) &&
           !CB_CALL_DRIVER(cuGraphReleaseUserObject, (CUgraph)found->graph, object, 1);
}

static void substitute(cb_hook_run *run) {
    substitution *plan = run->data;
    if (!plan)
        return;
    cb_lock_os_mutex(&substitution_lock);
    plan->object = cb_new_user_object(plan->dict, 0);
    if (plan->object && CB_CALL_DRIVER(cuGraphRetainUserObject, plan->graph, plan->object, 1,
                                       CU_GRAPH_USER_OBJECT_MOVE))
        plan->object = NULL; /* the dict then leaks, with all that the executable will be given */
    for (size_t i = 0; plan->object && i < plan->count; i++)
        plan->findings[i].is_taken_out = take_out(&plan->findings[i]);
}

static void put_back(cb_hook_run *run) {
    const substitution *plan = run->data;
    if (!plan)
        return;
    for (const finding *each = plan->findings; each < plan->findings + plan->count; each++)
        if (each->is_taken_out &&
            CB_CALL_DRIVER(cuGraphRetainUserObject, (CUgraph)each->graph, each->setting->object, 1,
                           CU_GRAPH_USER_OBJECT_MOVE))
            each->setting->object = NULL; /* it leaks */
    if (plan->object)
        (void)CB_CALL_DRIVER(cuGraphReleaseUserObject, plan->graph, plan->object, 1);
    cb_unlock_os_mutex(&substitution_lock);
}

static void give_dict(cb_hook_run *run) {
    cb_call *call = run->call;
    const substitution *plan = run->data;
    if (!call->succeeded || call->stopped)
        return;
    uint64_t executable =
        is_update(run) ? run->arguments[1].value : cb_as_handle(call->outputs[0])->value;
    cb_resource *owned = plan ? cb_retain_by_value(&cb_type_CUgraphExec, executable) : NULL;
    /* We would not learn of the end of another's executable, so only its user object has that. */
    cb_set_executable_dict(executable, owned ? plan->dict : NULL, !is_update(run));
    if (owned)
        cb_proceed(call, cb_show_callbacks_of(owned, plan->root));
    cb_release(owned, CB_WARN);
}

/* (graph) for a call that makes an executable, and (graph, executable) for one that updates it. A
 * status module's call only ends the earlier dict. */
const cb_hook cb_hook_executable_set = {.before = plan_substitution,
                                        .before_without_gil = substitute,
                                        .after_without_gil = put_back,
                                        .after = give_dict};
