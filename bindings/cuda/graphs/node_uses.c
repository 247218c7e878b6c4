/* The calls that give a node something to use. */
#include "core/callbacks/callbacks.h"
#include "core/support/python.h"
#include "cuda/graphs/graphs.h"

struct holder {
    uint64_t executable, stream;
};

static cb_resource *kept_by_node(const cb_owner *owner, const void *context) {
    const struct holder *holder = context;
    cb_resource *resource = owner->resource;
    const cb_owner_operations *operations = cb_operations_of(resource);
    if (owner->handle.type == &cb_type_CUgraphNode ||
        (resource->kind->type == &cb_type_CUgraphExec && resource->value == holder->executable))
        return NULL;
    return operations->given_to_node ? operations->given_to_node(resource, holder->stream)
                                     : resource;
}

PyObject *cb_graph_uses_of(cb_call *call, uint64_t executable, uint64_t stream) {
    PyObject *uses = cb_uses_of(call, kept_by_node, &(struct holder){executable, stream});
    if (uses && call->callback && call->callback->is_held &&
        PyList_Append(uses, call->callback->lease) < 0)
        Py_CLEAR(uses);
    return uses;
}

bool cb_repeats_graph_uses(cb_call *call, uint64_t executable, PyObject *uses) {
    return !call->callback && !cb_child_graph_of(call) &&
           cb_repeats_uses(call, kept_by_node, &(struct holder){executable, 0}, uses);
}

void cb_note_unseen_launches(PyObject *uses) {
    for (Py_ssize_t i = 0; i < PyList_Size(uses); i++) {
        const cb_owner *use = cb_as_owner(PyList_GetItem(uses, i));
        if (use && use->resource)
            cb_cuda(use->resource)->has_unseen_launches = true;
    }
}

void cb_note_unseen_launches_of(const cb_graph *graph) {
    cb_setting_list found;
    if (!cb_list_settings(graph, &found))
        PyErr_Clear();
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i].setting)
            cb_note_unseen_launches(found.items[i].setting->uses);
    free(found.items);
}

static void take_back(uint64_t graph, CUuserObject object) {
    if (!object)
        return;
    CB_WITHOUT_GIL((void)CB_CALL_DRIVER(cuGraphReleaseUserObject, (CUgraph)graph, object, 1));
}

void cb_take_from_graph(const cb_graph *graph, const cb_setting *setting) {
    take_back(graph->value, setting->object);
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

static bool is_never_kept(cb_state *state, void *Py_UNUSED(context)) {
    const cb_owner *owner = cb_owner_with_state(state);
    return !owner || !owner->resource || owner->resource->kind == &owners_of_CUgraph ||
           owner->handle.type->traits & CB_STREAM_PROTOCOL;
}

void *cb_prepare_to_hold(cb_call *call, const cb_holding *holding) {
    bool has_uses = call->memory || (call->callback && call->callback->is_held) ||
                    !cb_each_pin(call, is_never_kept, NULL);
    return has_uses ? cb_prepare_user_object(call->values[holding->holder]) : NULL;
}

/* What cb_prepare_to_hold has given this graph, or null. */
static void *take_prepared(cb_call *call, uint64_t graph) {
    const cb_safe_function *safe =
        call->mode == CB_SAFE_CALL ? call->function->cache->lifetimes : NULL;
    if (!safe || safe->holding.type != &cb_type_CUgraph ||
        call->values[safe->holding.holder] != graph)
        return NULL;
    void *prepared = call->note;
    call->note = NULL;
    return prepared;
}

static CUuserObject give(cb_call *call, uint64_t graph, PyObject *uses, uint64_t capture_id) {
    void *prepared = take_prepared(call, graph);
    return prepared ? cb_fill_user_object(prepared, uses)
                    : cb_give_to_graph(graph, uses, capture_id);
}

static void add_setting(cb_call *call, cb_node *node, uint64_t key, PyObject *uses,
                        uint64_t capture_id) {
    CUuserObject object = give(call, node->graph->value, uses, capture_id);
    cb_setting *setting = object ? PyMem_Malloc(sizeof *setting) : NULL;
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
        if ((ok = cb_carry_over(call, earlier->uses, uses)))
            cb_take_from_graph(node->graph, earlier);
        Py_DECREF(earlier->uses);
        PyMem_Free(earlier);
    }
    if (!node->graph->is_listed && !capture_id)
        cb_note_unseen_launches(uses);
    if (PyList_Size(uses))
        add_setting(call, node, key, uses, capture_id);
    return ok;
}

static bool has_same_uses(cb_call *call, const cb_node *node, uint64_t key) {
    cb_lock_registry();
    const cb_setting *only = node->settings;
    PyObject *uses = only && !only->next && only->key == key ? Py_NewRef(only->uses) : NULL;
    cb_unlock_registry();
    bool is_same = (uses || !only) && cb_repeats_graph_uses(call, 0, uses);
    Py_XDECREF(uses);
    return is_same;
}

static bool hold_in_recorded_node(cb_call *call, const cb_holding *holding, cb_node *node) {
    const cb_graph *graph = node->graph;
    uint64_t key = cb_holding_key(call, holding);
    if (has_same_uses(call, node, key))
        return true;
    uint64_t child = cb_child_graph_of(call);
    if (child)
        /* CUDA has destroyed the old child and released its objects. */
        cb_forget_inner_graphs(node);
    PyObject *uses = cb_graph_uses_of(call, 0, 0);
    bool ok = uses && cb_set_uses(call, node, key, uses, holding->replaces, 0) &&
              (!child || cb_record_child(node, child)) &&
              (!graph->is_listed || cb_show_callback(graph->root, call));
    Py_XDECREF(uses);
    return ok;
}

/* For a node that we have no record of, we can neither find its graph nor learn when it ends. So
 * its latest uses are kept forever. */
static bool hold_for_unknown_node(cb_call *call, uint64_t node, uint64_t setting) {
    static PyObject *latest;
    PyObject *table = CB_READ(latest) ? latest : cb_publish(&latest, PyDict_New());
    if (table && !PyDict_Size(table) && cb_repeats_graph_uses(call, 0, NULL))
        return true;
    PyObject *uses = table ? cb_graph_uses_of(call, 0, 0) : NULL;
    if (uses)
        cb_note_unseen_launches(uses);
    PyObject *key =
        uses ? Py_BuildValue("KK", (unsigned long long)node, (unsigned long long)setting) : NULL;
    PyObject *earlier = key ? PyObject_CallMethod(table, "pop", "O[]", key) : NULL;
    bool ok = earlier && cb_carry_over(call, earlier, uses) &&
              (!PyList_Size(uses) || PyDict_SetItem(table, key, uses) == 0);
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    Py_XDECREF(uses);
    return ok;
}

cb_graph *cb_graph_of_node(PyObject *object, uint64_t value) {
    const cb_owner *owner = cb_as_owner(object);
    return cb_find_graph_of_node(value, owner ? owner->resource : NULL);
}

static bool hold_in(cb_call *call, const cb_holding *holding, PyObject *object, uint64_t value) {
    cb_graph *graph = cb_graph_of_node(object, value);
    if (!graph) /* a program that only uses the status modules could never get those uses back */
        return call->mode != CB_SAFE_CALL ||
               hold_for_unknown_node(call, value, cb_holding_key(call, holding));
    cb_node *node = cb_node_in(graph, value);
    bool ok = node && hold_in_recorded_node(call, holding, node);
    cb_release(graph->root, CB_WARN);
    return ok;
}

bool cb_hold_in_node(cb_call *call, const cb_holding *holding) {
    return hold_in(call, holding, call->args[holding->holder], call->values[holding->holder]);
}

static bool hold_in_graph(cb_call *call, const cb_holding *holding) {
    const cb_owner *added = call->function->output_count ? cb_as_owner(call->outputs[0]) : NULL;
    if (added && added->handle.type == &cb_type_CUgraphNode)
        return hold_in(call, holding, call->outputs[0], added->handle.value);
    PyObject *uses = cb_graph_uses_of(call, 0, 0);
    if (uses && PyList_Size(uses)) {
        cb_note_unseen_launches(uses);
        give(call, call->values[holding->holder], uses, 0);
    }
    Py_XDECREF(uses);
    return uses;
}

bool cb_hold_in_graph(cb_call *call, const cb_holding *holding) {
    uint64_t graph = call->values[holding->holder];
    bool ok = hold_in_graph(call, holding);
    /* Even an empty user object would slow the graph's launches. */
    void *unused = take_prepared(call, graph);
    if (unused)
        take_back(graph, cb_fill_user_object(unused, NULL));
    return ok;
}

bool cb_will_hold_callback(const cb_call *call) {
    const cb_safe_function *safe =
        call->mode == CB_SAFE_CALL ? call->function->cache->lifetimes : NULL;
    if (!safe || safe->holding.type != &cb_type_CUgraphNode)
        return safe && safe->holding.type;
    int8_t index = safe->holding.holder;
    const cb_graph *graph = cb_graph_of_node(call->args[index], call->values[index]);
    if (graph)
        cb_release(graph->root, CB_WARN);
    return graph;
}
