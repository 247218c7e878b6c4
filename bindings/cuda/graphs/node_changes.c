/* Calls that take uses away from a node, or copy them to another. */
#include "cuda/graphs/graphs.h"

/* Adds a reference to the root of its graph. Null if the call has failed. */
static cb_node *retain_node(cb_call *call, CUgraphNode value, int index) {
    cb_graph *graph =
        call->succeeded ? cb_graph_of_node(call->args[index], (uintptr_t)value) : NULL;
    cb_node *node = graph ? cb_node_in(graph, (uintptr_t)value) : NULL;
    if (graph && !cb_proceed(call, node))
        cb_release(graph->root, CB_WARN);
    return node;
}

static void release_destroyed_node(cb_hook_run *run) {
    const cb_node_destroyed_arguments *given = CB_ARGUMENTS(node_destroyed, run);
    cb_node *node = retain_node(run->call, given->node.value, given->node.index);
    if (!node)
        return;
    const cb_graph *graph = node->graph;
    for (const cb_setting *setting = node->settings; setting; setting = setting->next)
        if (setting->key == CB_MANY_NODES_KEY)
            cb_note_unseen_launches(setting->uses);
        else
            cb_take_from_graph(graph, setting);
    cb_forget_node(node);
    cb_release(graph->root, CB_WARN);
}

const cb_hook cb_hook_node_destroyed = {.after = release_destroyed_node};

/* A safe call has dealt with a replaced child already, in cb_hold_in_node. */
static void forget_replaced_child(cb_hook_run *run) {
    const cb_node_set_arguments *given = CB_ARGUMENTS(node_set, run);
    cb_node *node = run->call->mode == CB_SAFE_CALL
                        ? NULL
                        : retain_node(run->call, given->node.value, given->node.index);
    if (!node)
        return;
    cb_forget_inner_graphs(node);
    cb_release(node->graph->root, CB_WARN);
}

const cb_hook cb_hook_node_set = {.after = forget_replaced_child};

static void copy_attribute_uses(cb_hook_run *run) {
    const cb_attributes_copied_arguments *given = CB_ARGUMENTS(attributes_copied, run);
    cb_node *to = retain_node(run->call, given->to.value, given->to.index);
    cb_node *from = to ? retain_node(run->call, given->from.value, given->from.index) : NULL;
    PyObject *uses = from ? cb_uses_of_node(from, true) : NULL;
    if (from)
        cb_proceed(run->call,
                   uses && cb_set_uses(run->call, to, CB_COPIED_ATTRIBUTES_KEY, uses, true, 0));
    Py_XDECREF(uses);
    cb_release(from ? from->graph->root : NULL, CB_WARN);
    cb_release(to ? to->graph->root : NULL, CB_WARN);
}

const cb_hook cb_hook_attributes_copied = {.is_safe_only = true, .after = copy_attribute_uses};
