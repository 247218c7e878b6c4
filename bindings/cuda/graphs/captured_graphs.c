/* The record of a graph that is being captured, whoever began the capture. */
#include "cuda/graphs/graphs.h"

/* Maps the id of a capture to the root of its graph's record, which has no owner until the
 * capture ends. Under the registry's lock. */
static cb_table captures;

/* Retains the capture's root. If it has none yet, `fresh` becomes the root, unless that is null. */
static cb_resource *retain_root(uint64_t id, cb_resource *fresh) {
    cb_lock_registry();
    cb_resource *root = cb_table_get(&captures, id);
    if (!root && fresh && cb_table_put(&captures, id, fresh))
        (root = fresh)->references++;
    if (root)
        root->references++;
    cb_unlock_registry();
    return root;
}

/* The record of the graph that is being captured. Adds a reference to its root. */
static cb_graph *graph_of(const cb_capture_info *capture) {
    uint64_t value = (uintptr_t)capture->graph;
    cb_graph *listed = cb_find_graph(value, NULL);
    cb_resource *root = listed ? listed->root : retain_root(capture->id, NULL);
    if (root)
        return listed ? listed : cb_record_of(root);
    cb_resource *fresh = cb_new_resource(&owners_of_CUgraph, value);
    if (fresh && cb_make_shadow(fresh) && cb_new_graph_record(fresh, value, false) &&
        !(root = retain_root(capture->id, fresh)))
        PyErr_NoMemory();
    cb_release(fresh, CB_WARN);
    return root ? cb_record_of(root) : NULL;
}

bool cb_hold_in_captured_node(cb_call *call, const cb_submission *work, PyObject *uses) {
    const cb_capture_info *capture = &work->capture;
    if (!capture->last_node) {
        cb_note_unseen_launches(uses);
        cb_give_to_graph((uintptr_t)capture->graph, uses, 0);
        return true;
    }
    cb_graph *graph = graph_of(capture);
    if (!graph)
        return false;
    cb_resource *root = graph->root;
    cb_node *node = cb_node_in(graph, (uintptr_t)capture->last_node);
    uint64_t key = work->may_add_many_nodes ? CB_MANY_NODES_KEY : 0;
    bool ok = node &&
              cb_set_uses(call, node, key, uses, false, graph->is_listed ? 0 : capture->id) &&
              cb_show_callback(root, call);
    cb_release(root, CB_WARN);
    return ok;
}

bool cb_end_captured_graph(uint64_t id, cb_resource *graph) {
    cb_lock_registry();
    cb_resource *root = cb_table_remove(&captures, id);
    cb_unlock_registry();
    bool ok = true;
    if (root && graph) {
        (void)cb_forget_graph(graph); /* the empty record that it was made with */
        cb_adopt_graph_record(graph, cb_record_of(root));
        ok = cb_show_callbacks_of(graph, root);
    } else if (root) {
        cb_note_unseen_launches_of(cb_record_of(root));
    }
    cb_release(root, CB_WARN);
    return ok;
}
