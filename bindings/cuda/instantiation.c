/* Giving a new executable its dict of uses: see executables.c.
 *
 * An executable inherits its graph's user objects, and can never give one up. So they are taken
 * out of the graph during the instantiation, and put back after it. */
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
    PyObject *dict, *inner_nodes;
    CUuserObject object; /* keeps the dict, if the graph may allocate */
} substitution;

/* While `plan->findings` is null, this only counts them. */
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

static bool add_to_dicts(const substitution *plan, const finding *found) {
    if (found->setting) {
        PyObject *uses = list_for(plan->dict, found->node, found->setting->key);
        return uses && cb_extend_list(uses, found->setting->uses);
    }
    PyObject *nodes = list_for(plan->inner_nodes, found->outer_node, 0);
    PyObject *node = nodes ? PyLong_FromUnsignedLongLong(found->node) : NULL;
    bool added = node && PyList_Append(nodes, node) == 0;
    Py_XDECREF(node);
    return added;
}

static void end_substitution(cb_call *Py_UNUSED(call), void *payload) {
    substitution *plan = payload;
    free(plan->findings);
    Py_XDECREF(plan->dict);
    Py_XDECREF(plan->inner_nodes);
    cb_release(plan->root, CB_WARN);
}

/* Without the GIL. True if the driver cannot tell. */
static bool may_allocate(CUgraph graph) {
    size_t count = 0;
    bool has_failed = CB_CALL_DRIVER(cuGraphGetNodes, graph, NULL, &count);
    if (has_failed || !count)
        return has_failed;
    CUgraphNode *nodes = (CUgraphNode *)calloc(count, sizeof(CUgraphNode));
    bool may = !nodes || CB_CALL_DRIVER(cuGraphGetNodes, graph, nodes, &count);
    for (size_t i = 0; !may && i < count; i++) {
        CUgraphNodeType type;
        CUgraph child;
        may = CB_CALL_DRIVER(cuGraphNodeGetType, nodes[i], &type) ||
              type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
              (type == CU_GRAPH_NODE_TYPE_GRAPH &&
               (CB_CALL_DRIVER(cuGraphChildGraphNodeGetGraph, nodes[i], &child) ||
                may_allocate(child)));
    }
    free((void *)nodes);
    return may;
}

/* A graph that allocates needs a user object after all: the way in which we wait for launches,
 * cuGraphUpload, would reserve its allocations a second time. */
static bool give_user_object_if_needed(substitution *plan) {
    PyThreadState *thread = PyEval_SaveThread();
    bool is_needed = may_allocate(plan->graph);
    PyEval_RestoreThread(thread);
    if (!is_needed)
        return true;
    plan->object = cb_give_to_graph((uintptr_t)plan->graph, plan->dict, 0);
    return PyDict_SetItem(plan->dict, Py_None, Py_None) == 0;
}

static void plan_substitution(cb_hook_run *run) {
    const cb_graph *graph =
        run->call->mode == CB_SAFE_CALL ? cb_find_graph(run->arguments[0].value, NULL) : NULL;
    if (!graph)
        return;
    substitution *plan = run->data = cb_defer(run->call, end_substitution, sizeof *plan);
    if (!cb_proceed(run->call, plan)) {
        cb_release(graph->root, CB_WARN);
        return;
    }
    *plan = (substitution){.graph = cb_hook_pointer(run, 0), .root = graph->root};
    list_settings(graph, plan);
    bool ok = (plan->dict = PyDict_New()) && (plan->inner_nodes = PyDict_New());
    for (size_t i = 0; ok && i < plan->count; i++)
        ok = add_to_dicts(plan, &plan->findings[i]);
    cb_proceed(run->call, ok && (!plan->count || give_user_object_if_needed(plan)));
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
    for (size_t i = 0; i < plan->count; i++)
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
    uint64_t executable = cb_as_handle(call->outputs[0])->value;
    cb_executable_made(executable, plan ? plan->dict : NULL, plan ? plan->inner_nodes : NULL);
    cb_proceed(call, cb_show_callbacks_in_executable(executable, run->arguments[0].value));
}

/* Hook arguments: (graph). In a status module, it only clears what an earlier executable with
 * the same value has left. */
const cb_hook cb_hook_instantiated = {.before = plan_substitution,
                                      .before_without_gil = substitute,
                                      .after_without_gil = put_back,
                                      .after = give_dict};
