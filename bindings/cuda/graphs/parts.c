/* What a handle that was read from a graph or a node must keep alive. */
#include "cuda/graphs/graphs.h"

/* A root for a graph that we do not own. It lives as long as the owners that this call returns. */
static cb_resource *new_unlisted_graph(uint64_t value, cb_resource *parent) {
    cb_resource *root = cb_new_resource(&owners_of_CUgraph, value);
    if (root &&
        (!cb_add_parent(root, cb_retain(parent)) || !cb_new_graph_record(root, value, false))) {
        cb_release(root, CB_WARN);
        return NULL;
    }
    return root;
}

/* Makes a record for the part's source, a graph that we do not own. Adds a reference to its
 * root. */
static cb_graph *record_foreign_source(cb_part *part) {
    cb_resource *source = part->source_resource;
    bool is_borrower =
        source && source->kind == &owners_of_CUgraph && source->value == part->source;
    if (is_borrower && !cb_record_of(source))
        return cb_new_graph_record(source, source->value, false) ? cb_record_of(cb_retain(source))
                                                                 : NULL;
    part->source_resource = new_unlisted_graph(part->source, source);
    cb_release(source, CB_WARN);
    return part->source_resource ? cb_record_of(cb_retain(part->source_resource)) : NULL;
}

/* For a graph that was read from a node: the graph that the node is in, or one inside the node. */
static bool find_whole_of_graph(cb_part *part, cb_graph *around) {
    if (around && around->value == part->value)
        return true;
    if (around && around->is_listed) {
        cb_node *node = cb_node_in(around, part->source);
        return node && cb_graph_in(node, part->value);
    }
    const cb_graph *listed = cb_find_graph(part->value, NULL);
    part->whole = listed ? listed->root : new_unlisted_graph(part->value, part->source_resource);
    return part->whole;
}

/* A handle such as an event keeps its own resource, not the graph: the node may later be given
 * another event, and drop this one. */
static bool find_whole_among_uses(cb_part *part, cb_graph *graph) {
    const cb_node *node = graph ? cb_node_in(graph, part->source) : NULL;
    PyObject *uses = node ? cb_uses_of_node(node, false) : NULL;
    cb_use_index index = {0};
    bool ok = uses ? cb_index_uses(&index, uses) : !graph;
    Py_ssize_t position = cb_find_use(&index, part->value);
    part->whole = position >= 0 ? cb_retain_argument(PyList_GetItem(uses, position))
                                : cb_retain_by_value(part->type, part->value);
    cb_clear_use_index(&index);
    Py_XDECREF(uses);
    return ok;
}

bool cb_find_whole_in_graph(cb_part *part) {
    bool is_of_node = part->source_type == &cb_type_CUgraphNode;
    cb_graph *graph =
        (is_of_node ? cb_find_graph_of_node : cb_find_graph)(part->source, part->source_resource);
    if (!graph && !is_of_node && !(graph = record_foreign_source(part)))
        return false;
    bool is_found = part->type == &cb_type_CUgraphNode ? !graph || cb_node_in(graph, part->value)
                    : !is_of_node                      ? true
                    : part->type == &cb_type_CUgraph   ? find_whole_of_graph(part, graph)
                                                       : find_whole_among_uses(part, graph);
    if (graph && is_found && !part->whole)
        part->whole = graph->root;
    else if (graph)
        cb_release(graph->root, CB_WARN);
    return is_found;
}
