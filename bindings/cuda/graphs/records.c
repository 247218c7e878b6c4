/* Which graph a node is in, and which user objects it has there. */
#include "core/support/python.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

/* The records that are listed, by value. */
static cb_table graphs, nodes;

static cb_graph *new_graph(cb_resource *root, uint64_t value, bool is_listed) {
    cb_graph *graph = PyMem_Malloc(sizeof *graph);
    if (!graph)
        return (cb_graph *)PyErr_NoMemory();
    *graph = (cb_graph){.value = value, .root = root, .is_listed = is_listed};
    cb_lock_registry();
    if (is_listed)
        cb_table_put(&graphs, value, graph);
    cb_unlock_registry();
    return graph;
}

cb_graph *cb_new_graph_record(cb_resource *root, uint64_t value, bool is_listed) {
    return cb_cuda(root)->details = new_graph(root, value, is_listed);
}

cb_node *cb_node_in(cb_graph *graph, uint64_t value) {
    cb_lock_registry();
    cb_node *node = cb_table_get(&graph->nodes, value);
    if (!node && (node = PyMem_Malloc(sizeof *node))) {
        *node = (cb_node){.value = value, .graph = graph};
        if (!cb_table_put(&graph->nodes, value, node)) {
            PyMem_Free(node);
            node = NULL;
        }
    }
    if (node && graph->is_listed)
        cb_table_put(&nodes, value, node);
    cb_unlock_registry();
    return node ? node : (cb_node *)PyErr_NoMemory();
}

cb_graph *cb_graph_in(cb_node *node, uint64_t value) {
    cb_lock_registry();
    cb_graph *inner = node->inner;
    while (inner && inner->value != value)
        inner = inner->next;
    cb_unlock_registry();
    if (inner || !(inner = new_graph(node->graph->root, value, node->graph->is_listed)))
        return inner;
    cb_lock_registry();
    inner->next = node->inner;
    node->inner = inner;
    cb_unlock_registry();
    return inner;
}

/* Under the lock. A root that has left the registry is being destroyed. */
static cb_graph *retain(cb_graph *listed, const cb_resource *source) {
    cb_graph *own = source ? cb_record_of(source) : NULL;
    cb_graph *graph = listed && listed->root->is_registered ? listed
                      : own && !own->is_listed              ? own
                                                            : NULL;
    if (graph)
        graph->root->references++;
    return graph;
}

cb_graph *cb_find_graph(uint64_t value, const cb_resource *source) {
    cb_lock_registry();
    cb_graph *graph =
        retain(cb_table_get(&graphs, value), source && source->value == value ? source : NULL);
    cb_unlock_registry();
    return graph;
}

cb_graph *cb_find_graph_of_node(uint64_t value, const cb_resource *source) {
    cb_lock_registry();
    const cb_node *node = cb_table_get(&nodes, value);
    cb_graph *graph = retain(node ? node->graph : NULL, source);
    cb_unlock_registry();
    return graph;
}

void cb_adopt_graph_record(cb_resource *new_root, cb_graph *graph) {
    cb_lock_registry();
    cb_cuda(graph->root)->details = NULL;
    graph->root = new_root;
    cb_cuda(new_root)->details = graph;
    graph->is_listed = true;
    cb_table_put(&graphs, graph->value, graph);
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&graph->nodes, &position));)
        cb_table_put(&nodes, entry->key, entry->value);
    cb_unlock_registry();
}

static cb_node *next_node(cb_graph *graph, size_t *position) {
    cb_lock_registry();
    const cb_table_entry *entry = cb_table_next(&graph->nodes, position);
    cb_node *node = entry ? entry->value : NULL;
    cb_unlock_registry();
    return node;
}

static bool copy_settings(cb_node *copy, const cb_node *original) {
    for (const cb_setting *setting = original->settings; setting; setting = setting->next) {
        cb_setting *own = PyMem_Malloc(sizeof *own);
        if (!own)
            return PyErr_NoMemory();
        *own =
            (cb_setting){setting->key, setting->object, Py_NewRef(setting->uses), copy->settings};
        copy->settings = own;
    }
    return true;
}

static bool copy_node(cb_graph *copy, const cb_node *original) {
    CUgraphNode value = NULL;
    CUgraph child = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool is_found = !CB_CALL_DRIVER(cuGraphNodeFindInClone, &value, (CUgraphNode)original->value,
                                    (CUgraph)copy->value);
    bool has_child = is_found && original->inner &&
                     !CB_CALL_DRIVER(cuGraphChildGraphNodeGetGraph, value, &child);
    PyEval_RestoreThread(thread);
    cb_node *node = is_found ? cb_node_in(copy, (uintptr_t)value) : NULL;
    if (!node || node->settings || node->inner)
        return node || !is_found;
    cb_graph *inner = has_child ? cb_graph_in(node, (uintptr_t)child) : NULL;
    return (!has_child || (inner && cb_copy_graph_record(inner, original->inner))) &&
           copy_settings(node, original);
}

bool cb_copy_graph_record(cb_graph *copy, cb_graph *original) {
    const cb_node *node;
    for (size_t position = 0; (node = next_node(original, &position));)
        if ((node->settings || node->inner) && !copy_node(copy, node))
            return false;
    return true;
}

/* The settings that the free_ functions have unlinked. Their uses are dropped after unlocking. */
typedef cb_setting *leftovers;

static void unlist(cb_table *table, uint64_t value, const void *record) {
    if (cb_table_get(table, value) == record)
        cb_table_remove(table, value);
}

static void free_graphs(cb_graph *graph, leftovers *left);

static void free_node(cb_node *node, leftovers *left) {
    unlist(&nodes, node->value, node);
    free_graphs(node->inner, left);
    for (cb_setting *setting = node->settings, *next; setting; setting = next) {
        next = setting->next;
        setting->next = *left;
        *left = setting;
    }
    PyMem_Free(node);
}

static void free_nodes(cb_graph *graph, leftovers *left) {
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&graph->nodes, &position));)
        free_node(entry->value, left);
    cb_table_clear(&graph->nodes);
}

static void free_graphs(cb_graph *graph, leftovers *left) {
    for (cb_graph *next; graph; graph = next) {
        next = graph->next;
        unlist(&graphs, graph->value, graph);
        free_nodes(graph, left);
        PyMem_Free(graph);
    }
}

static bool unlock_and_drop(leftovers left) {
    cb_unlock_registry();
    bool leaves_some_to_cuda = false;
    for (cb_setting *next; left; left = next) {
        next = left->next;
        /* One reference is ours, and the other the user object's. */
        leaves_some_to_cuda |= Py_REFCNT(left->uses) == 2;
        Py_DECREF(left->uses);
        PyMem_Free(left);
    }
    return leaves_some_to_cuda;
}

bool cb_forget_graph(cb_resource *root) {
    leftovers left = NULL;
    cb_lock_registry();
    free_graphs(cb_record_of(root), &left);
    cb_cuda(root)->details = NULL;
    return unlock_and_drop(left);
}

void cb_forget_nodes(cb_graph *graph) {
    leftovers left = NULL;
    cb_lock_registry();
    free_nodes(graph, &left);
    unlock_and_drop(left);
}

void cb_forget_inner_graphs(cb_node *node) {
    leftovers left = NULL;
    cb_lock_registry();
    free_graphs(node->inner, &left);
    node->inner = NULL;
    unlock_and_drop(left);
}

void cb_forget_node(cb_node *node) {
    leftovers left = NULL;
    cb_lock_registry();
    cb_table_remove(&node->graph->nodes, node->value);
    free_node(node, &left);
    unlock_and_drop(left);
}

PyObject *cb_uses_of_node(const cb_node *node, bool attributes_only) {
    PyObject *uses = PyList_New(0);
    for (const cb_setting *setting = node->settings; uses && setting; setting = setting->next)
        if ((setting->key || !attributes_only) && !cb_extend_list(uses, setting->uses))
            Py_CLEAR(uses);
    return uses;
}

/* While `found->items` is null, this only counts. */
static void add_entry(cb_setting_list *found, cb_setting_entry item) {
    if (found->items)
        found->items[found->count] = item;
    found->count++;
}

static void find_settings(const cb_graph *graph, uint64_t outer_node, cb_setting_list *found) {
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&graph->nodes, &position));) {
        const cb_node *node = entry->value;
        if (outer_node || node->inner)
            add_entry(found, (cb_setting_entry){graph->value, node->value, outer_node, NULL});
        for (cb_setting *each = node->settings; each; each = each->next)
            add_entry(found, (cb_setting_entry){graph->value, node->value, outer_node, each});
        for (const cb_graph *inner = node->inner; inner; inner = inner->next)
            find_settings(inner, node->value, found);
    }
}

bool cb_list_settings(const cb_graph *graph, cb_setting_list *found) {
    *found = (cb_setting_list){0};
    cb_lock_registry();
    find_settings(graph, 0, found);
    found->items = malloc((found->count + 1) * sizeof *found->items);
    found->count = 0;
    if (found->items)
        find_settings(graph, 0, found);
    cb_unlock_registry();
    return found->items || PyErr_NoMemory();
}
