/* The calls that give a node something to use, or take it away. */
#include "core/callbacks/callbacks.h"
#include "core/calls/named_hooks.h"
#include "core/support/python.h"
#include "cuda/graphs.h"

#include <stdlib.h>

struct holder {
    uint64_t executable, capture_id;
};

/* What a node need not keep: graphs and nodes, which CUDA copies; its own executable; and memory
 * that was allocated in the same capture, which the graph's nodes free. */
static bool need_not_be_kept(const cb_owner *owner, const void *context) {
    const struct holder *holder = context;
    const cb_resource *resource = owner->resource;
    const cb_type *type = resource->kind->type;
    return type == &cb_type_CUgraph || owner->handle.type == &cb_type_CUgraphNode ||
           (type == &cb_type_CUgraphExec && resource->value == holder->executable) ||
           (resource->capture_id && resource->capture_id == holder->capture_id);
}

PyObject *cb_graph_uses_of(cb_call *call, uint64_t executable, uint64_t capture_id) {
    PyObject *uses = cb_uses_of(call, need_not_be_kept, &(struct holder){executable, capture_id});
    if (uses && call->callback && call->callback->is_held &&
        PyList_Append(uses, call->callback->lease) < 0)
        Py_CLEAR(uses);
    return uses;
}

bool cb_repeats_graph_uses(cb_call *call, uint64_t executable, PyObject *uses) {
    return !call->callback && !cb_child_graph_of(call) &&
           cb_repeats_uses(call, need_not_be_kept, &(struct holder){executable, 0}, uses);
}

/* Hook arguments: (child graph). This hook has no steps, and only tells which parameter that is. */
const cb_hook cb_hook_child_given = {.is_safe_only = true};

uint64_t cb_child_graph_of(const cb_call *call) {
    const cb_hook_run *run = cb_find_hook(call, &cb_hook_child_given);
    if (run)
        return run->arguments[0].value;
#if CUDA_VERSION >= 12020
    if (!(run = cb_find_hook(call, &cb_hook_node_set)))
        run = cb_find_hook(call, &cb_hook_described); /* as for a call that adds any type of node */
    const CUgraphNodeParams *params = run ? cb_hook_pointer(run, 0) : NULL;
    if (params && params->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return (uintptr_t)params->graph.graph;
#endif
    return 0;
}

static void take_from_graph(const cb_graph *graph, const cb_setting *setting) {
    if (!setting->object)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    (void)CB_CALL_DRIVER(cuGraphReleaseUserObject, (CUgraph)graph->value, setting->object, 1);
    PyEval_RestoreThread(thread);
}

static cb_setting *unlink_setting(cb_node *node, uint64_t key) {
    cb_lock_registry();
    cb_setting **link = &node->settings;
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    cb_setting *setting = *link;
    if (setting)
        *link = setting->next;
    cb_unlock_registry();
    return setting;
}

static void add_setting(cb_node *node, uint64_t key, PyObject *uses, uint64_t capture_id) {
    CUuserObject object = cb_give_to_graph(node->graph->value, uses, capture_id);
    cb_setting *setting = object ? malloc(sizeof *setting) : NULL;
    if (!setting)
        return; /* without a record it is never replaced */
    cb_lock_registry();
    *setting = (cb_setting){key, object, Py_NewRef(uses), node->settings};
    node->settings = setting;
    cb_unlock_registry();
}

bool cb_set_uses(cb_call *call, cb_node *node, uint64_t key, PyObject *uses, bool replaces,
                 uint64_t capture_id) {
    bool ok = true;
    cb_setting *earlier;
    while (ok && replaces && (earlier = unlink_setting(node, key))) {
        /* Carry over what is still in use before the graph releases the old user object. */
        if ((ok = cb_carry_over(call, earlier->uses, uses, NULL)))
            take_from_graph(node->graph, earlier);
        Py_DECREF(earlier->uses);
        free(earlier);
    }
    if (PyList_Size(uses))
        add_setting(node, key, uses, capture_id);
    return ok;
}

/* The child graph was moved into a node, so it now lives as long as the parent graph. */
static bool move_into(cb_resource *parent, uint64_t child) {
    cb_resource *resource = cb_retain_by_value(&cb_type_CUgraph, child);
    if (!resource)
        return true;
    cb_lock_registry();
    resource->destroyer = NULL;
    cb_unlock_registry();
    bool ok = cb_add_parent(resource, cb_retain(parent));
    cb_release(resource, CB_WARN);
    return ok;
}

static bool note_child(cb_node *node, uint64_t child) {
    cb_graph *graph = node->graph;
    CUgraph embedded = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_found =
        !CB_CALL_DRIVER(cuGraphChildGraphNodeGetGraph, (CUgraphNode)node->value, &embedded);
    PyEval_RestoreThread(thread);
    if (is_found && (uintptr_t)embedded == child)
        return move_into(graph->root, child);
    cb_graph *original = is_found && graph->is_listed ? cb_find_graph(child, NULL) : NULL;
    if (!original)
        return true;
    cb_graph *inner = cb_graph_in(node, (uintptr_t)embedded);
    bool ok = inner && cb_copy_graph_record(inner, original) &&
              cb_show_callbacks_of(graph->root, original->root);
    cb_release(original->root, CB_WARN);
    return ok;
}

static bool keeps_its_uses(cb_call *call, const cb_node *node, uint64_t key) {
    cb_lock_registry();
    const cb_setting *only = node->settings;
    PyObject *uses = only && !only->next && only->key == key ? Py_NewRef(only->uses) : NULL;
    cb_unlock_registry();
    bool is_same = uses && cb_repeats_graph_uses(call, 0, uses);
    Py_XDECREF(uses);
    return is_same;
}

static bool hold_in_node(cb_call *call, const cb_holding *holding, cb_node *node) {
    const cb_graph *graph = node->graph;
    uint64_t key = cb_holding_key(call, holding);
    if (keeps_its_uses(call, node, key))
        return true;
    uint64_t child = cb_child_graph_of(call);
    if (child)
        /* CUDA has destroyed the old child and released its objects. */
        cb_forget_inner_graphs(node);
    PyObject *uses = cb_graph_uses_of(call, 0, 0);
    bool ok = uses && cb_set_uses(call, node, key, uses, holding->replaces, 0) &&
              (!child || note_child(node, child)) &&
              (!graph->is_listed || cb_show_callback(graph->root, call));
    Py_XDECREF(uses);
    return ok;
}

/* For a node that we have no record of, we can neither find its graph nor learn when it ends. So
 * its latest uses are kept forever. */
static bool hold_for_unknown_node(cb_call *call, uint64_t node, uint64_t setting) {
    static PyObject *latest;
    PyObject *table = CB_READ(latest) ? latest : cb_publish(&latest, PyDict_New());
    PyObject *uses = table ? cb_graph_uses_of(call, 0, 0) : NULL;
    PyObject *key = uses ? cb_setting_key(node, setting) : NULL;
    PyObject *earlier = key ? PyObject_CallMethod(table, "pop", "O[]", key) : NULL;
    bool ok = earlier && cb_carry_over(call, earlier, uses, NULL) &&
              (!PyList_Size(uses) || PyDict_SetItem(table, key, uses) == 0);
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    Py_XDECREF(uses);
    return ok;
}

static cb_graph *graph_of_node(PyObject *object, uint64_t value) {
    const cb_owner *owner = cb_as_owner(object);
    return cb_find_graph_of_node(value, owner ? owner->resource : NULL);
}

static bool hold_in(cb_call *call, const cb_holding *holding, PyObject *object, uint64_t value) {
    cb_graph *graph = graph_of_node(object, value);
    if (!graph)
        return hold_for_unknown_node(call, value, cb_holding_key(call, holding));
    cb_node *node = cb_node_in(graph, value);
    bool ok = node && hold_in_node(call, holding, node);
    cb_release(graph->root, CB_WARN);
    return ok;
}

static bool hold_in_whole_graph(cb_call *call, const cb_holding *holding) {
    const cb_owner *added = call->function->output_count ? cb_as_owner(call->outputs[0]) : NULL;
    if (added && added->handle.type == &cb_type_CUgraphNode)
        return hold_in(call, holding, call->outputs[0], added->handle.value);
    PyObject *uses = cb_graph_uses_of(call, 0, 0);
    if (uses && PyList_Size(uses))
        cb_give_to_graph(call->values[holding->holder], uses, 0);
    Py_XDECREF(uses);
    return uses;
}

int cb_hold_in_graph(cb_call *call, const cb_holding *holding) {
    bool ok;
    if (holding->type == &cb_type_CUgraphNode)
        ok = hold_in(call, holding, call->args[holding->holder], call->values[holding->holder]);
    else if (holding->type == &cb_type_CUgraph)
        ok = hold_in_whole_graph(call, holding);
    else if (holding->type == &cb_type_CUgraphExec)
        ok = cb_hold_in_executable(call, holding);
    else
        return 0;
    return ok ? 1 : -1;
}

bool cb_will_hold_callback(const cb_call *call) {
    const cb_safe_function *safe =
        call->mode == CB_SAFE_CALL ? call->function->cache->lifetimes : NULL;
    if (!safe || safe->holding.type != &cb_type_CUgraphNode)
        return safe && safe->holding.type;
    int8_t index = safe->holding.holder;
    const cb_graph *graph = graph_of_node(call->args[index], call->values[index]);
    if (graph)
        cb_release(graph->root, CB_WARN);
    return graph;
}

static bool record_clone(cb_resource *clone, uint64_t original_value) {
    cb_graph *original = cb_find_graph(original_value, NULL);
    if (!original)
        return true;
    bool ok =
        cb_copy_graph_record(clone->graph, original) && cb_show_callbacks_of(clone, original->root);
    cb_release(original->root, CB_WARN);
    return ok;
}

bool cb_graph_created(cb_resource *resource, cb_call *call) {
    if (cb_is_ruined(resource->value)) {
        resource->destroyer = NULL;
        PyErr_SetString(PyExc_RuntimeError,
                        "the graph is unusable: a capture into one of its child "
                        "graphs or bodies has failed");
        return false;
    }
    if (!cb_make_shadow(resource) || (call && !cb_adopt_capture(resource, call)) ||
        (!resource->graph && !cb_new_graph_record(resource, resource->value, true)))
        return false;
    int original = call ? call->function->cache->lifetimes->products->holds_like : CB_NONE;
    return original == CB_NONE || record_clone(resource, call->values[original]);
}

/* A program that has closed a graph expects its memory back, not at some later call. */
void cb_graph_ended(cb_resource *resource) {
    if (resource->kind->type == &cb_type_CUgraphExec && !resource->destroyer)
        cb_executable_given_away(resource->value);
    bool frees_uses =
        resource->graph ? cb_forget_graph(resource) : resource->kind->type == &cb_type_CUgraphExec;
    if (frees_uses && cb_is_in_force(resource))
        cb_await_released_uses();
}

static cb_node *retain_node(const cb_hook_run *run, int position) {
    uint64_t value = run->arguments[position].value;
    cb_graph *graph =
        run->call->succeeded ? graph_of_node(cb_hook_object(run, position), value) : NULL;
    cb_node *node = graph ? cb_node_in(graph, value) : NULL;
    if (graph && !cb_proceed(run->call, node))
        cb_release(graph->root, CB_WARN);
    return node;
}

static void release_destroyed_node(cb_hook_run *run) {
    cb_node *node = retain_node(run, 0);
    if (!node)
        return;
    const cb_graph *graph = node->graph;
    for (const cb_setting *setting = node->settings; setting; setting = setting->next)
        take_from_graph(graph, setting);
    cb_forget_node(node);
    cb_release(graph->root, CB_WARN);
}

/* Hook arguments: (node). */
const cb_hook cb_hook_node_destroyed = {.after = release_destroyed_node};

static void forget_replaced_child(cb_hook_run *run) {
    cb_node *node =
        run->call->mode != CB_SAFE_CALL && run->argument_count == 2 ? retain_node(run, 1) : NULL;
    if (!node)
        return;
    cb_forget_inner_graphs(node);
    cb_release(node->graph->root, CB_WARN);
}

/* Hook arguments: (generic node parameters, node), without the node for an executable. A safe
 * call has dealt with a replaced child already, in hold_in_node. */
const cb_hook cb_hook_node_set = {.after = forget_replaced_child};

static void copy_attribute_uses(cb_hook_run *run) {
    cb_node *to = retain_node(run, 0), *from = to ? retain_node(run, 1) : NULL;
    PyObject *uses = from ? cb_uses_of_node(from, true) : NULL;
    if (from)
        cb_proceed(run->call, uses && cb_set_uses(run->call, to, UINT64_MAX, uses, true, 0));
    Py_XDECREF(uses);
    cb_release(from ? from->graph->root : NULL, CB_WARN);
    cb_release(to ? to->graph->root : NULL, CB_WARN);
}

/* Hook arguments: (destination node, source node). */
const cb_hook cb_hook_attributes_copied = {.is_safe_only = true, .after = copy_attribute_uses};

static void forget_released_objects(cb_hook_run *run) {
    const cb_owner *owner = cb_as_owner(cb_hook_object(run, 0));
    cb_graph *graph = run->call->succeeded
                          ? cb_find_graph(run->arguments[0].value, owner ? owner->resource : NULL)
                          : NULL;
    if (!graph)
        return;
    cb_forget_nodes(graph);
    cb_release(graph->root, CB_WARN);
}

/* Hook arguments: (graph). CUDA releases all of that graph's user objects. */
const cb_hook cb_hook_recapture_begun = {.after = forget_released_objects};
