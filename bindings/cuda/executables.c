/* What an executable keeps alive: a dict from each setting of each node to its uses.
 *
 * Any user object makes a launch about 2 us slower. So the dict is normally kept only by a table
 * here, and we wait for the launches ourselves before dropping it. Where a user object has to
 * keep it too (see instantiation.c), the dict is marked with the key None. */
#include "core/calls/named_hooks.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "cuda/graphs.h"

/* Both tables are by executable, and under the registry's lock. `inner_nodes` gives a dict from
 * each node to a list of the nodes directly inside it. */
static cb_table dicts, inner_nodes;

PyObject *cb_setting_key(uint64_t node, uint64_t key) {
    return key ? Py_BuildValue("KK", (unsigned long long)node, (unsigned long long)key)
               : PyLong_FromUnsignedLongLong(node);
}

static PyObject *find(const cb_table *table, uint64_t executable) {
    cb_lock_registry();
    PyObject *dict = Py_XNewRef((PyObject *)cb_table_get(table, executable));
    cb_unlock_registry();
    return dict;
}

/* Replaces the executable's entry, and gives the old one. If memory runs out, `replacement`
 * leaks. */
static PyObject *exchange(cb_table *table, uint64_t executable, PyObject *replacement) {
    cb_lock_registry();
    PyObject *earlier = cb_table_remove(table, executable);
    if (replacement)
        cb_table_put(table, executable, Py_NewRef(replacement));
    cb_unlock_registry();
    return earlier;
}

static bool is_in_user_object(PyObject *dict) {
    return PyDict_Contains(dict, Py_None) == 1;
}

static bool needs_our_wait(PyObject *dict) {
    return dict && PyDict_Size(dict) && !is_in_user_object(dict);
}

static CUcontext context_of(uint64_t executable) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    CUcontext context = owned ? owned->context : NULL;
    cb_release(owned, CB_WARN);
    return context;
}

void cb_executable_made(uint64_t executable, PyObject *dict, PyObject *inner) {
    cb_forget_upload_stream(executable); /* that of an earlier one with this value */
    Py_XDECREF(exchange(&dicts, executable, dict));
    Py_XDECREF(exchange(&inner_nodes, executable, inner));
}

void cb_executable_ends(const cb_resource *executable) {
    PyObject *dict = exchange(&dicts, executable->value, NULL);
    Py_XDECREF(exchange(&inner_nodes, executable->value, NULL));
    if (needs_our_wait(dict)) {
        cb_keep_for_launches(executable->value, executable->context, dict, CB_AT_END);
        if (!cb_attach(&cb_type_CUgraphExec, executable->value, dict)) /* until it is destroyed */
            cb_dismiss_error();
    }
    Py_XDECREF(dict);
}

void cb_executable_given_away(uint64_t executable) {
    PyObject *dict = find(&dicts, executable);
    if (dict && is_in_user_object(dict))
        cb_executable_made(executable, NULL, NULL);
    Py_XDECREF(dict);
}

static void take_dict(cb_hook_run *run) {
    uint64_t executable = run->arguments[0].value;
    if (needs_our_wait(run->data = exchange(&dicts, executable, NULL)))
        cb_keep_for_launches(executable, context_of(executable), run->data, CB_AT_END);
    Py_XDECREF(exchange(&inner_nodes, executable, NULL));
}

static void drop_dict(cb_hook_run *run) {
    if (run->data && !run->call->succeeded)
        Py_XDECREF(exchange(&dicts, run->arguments[0].value, run->data));
    Py_XDECREF((PyObject *)run->data);
}

/* Hook arguments: (executable). The call destroys it at once. */
const cb_hook cb_hook_executable_destroyed = {.before = take_dict, .after = drop_dict};

/* An update gives the executable the graph's user objects, so its dict is no longer needed. CUDA
 * pairs the nodes by position, so we could not tell which node got which uses anyway. */
static void end_dict(cb_hook_run *run) {
    if (!run->call->succeeded)
        return;
    uint64_t executable = run->arguments[1].value;
    PyObject *earlier = exchange(&dicts, executable, NULL);
    if (needs_our_wait(earlier))
        cb_keep_for_launches(executable, context_of(executable), earlier, CB_AT_UPDATE);
    Py_XDECREF(earlier);
    if (!run->call->stopped)
        cb_proceed(run->call, cb_show_callbacks_in_executable(executable, run->arguments[0].value));
}

/* Hook arguments: (graph, executable). */
const cb_hook cb_hook_executable_updated = {.after = end_dict};

bool cb_show_callbacks_in_executable(uint64_t executable, uint64_t graph) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    const cb_graph *source = owned ? cb_find_graph(graph, NULL) : NULL;
    bool ok = !source || cb_show_callbacks_of(owned, source->root);
    cb_release(source ? source->root : NULL, CB_WARN);
    cb_release(owned, CB_WARN);
    return ok;
}

/* An executable does not take the user objects of a new child graph, but a clone does. */
static bool add_clone(PyObject *uses, uint64_t child) {
    PyObject *original = PyLong_FromUnsignedLongLong(child);
    PyObject *clone =
        original ? cb_function_cuGraphClone.wrapper(CB_SAFE_CALL, &original, 1, NULL) : NULL;
    if (!clone && PyErr_ExceptionMatches(PyExc_RuntimeError)) {
        PyErr_Clear(); /* not every graph can be cloned */
        clone = cb_new_owner(&cb_type_CUgraph, child, cb_retain_by_value(&cb_type_CUgraph, child),
                             true);
    }
    bool added = clone && PyList_Append(uses, clone) == 0;
    Py_XDECREF(clone);
    Py_XDECREF(original);
    return added;
}

/* Moves the uses of the parameters of a node, and of all the nodes inside it, to `taken`. */
static bool take_uses(PyObject *dict, PyObject *inner, uint64_t node, PyObject *taken) {
    PyObject *key = cb_setting_key(node, 0), *uses = key ? PyDict_GetItem(dict, key) : NULL;
    bool ok = key && (!uses || (cb_extend_list(taken, uses) && PyDict_DelItem(dict, key) == 0));
    PyObject *nodes = ok && inner ? PyDict_GetItem(inner, key) : NULL;
    for (Py_ssize_t i = 0; nodes && ok && i < PyList_Size(nodes); i++)
        ok = take_uses(dict, inner, PyLong_AsUnsignedLongLong(PyList_GetItem(nodes, i)), taken);
    Py_XDECREF(key);
    return ok;
}

static bool set_uses(cb_call *call, uint64_t executable, uint64_t node, PyObject *dict,
                     PyObject *uses) {
    PyObject *key = cb_setting_key(node, 0), *earlier = key ? PyList_New(0) : NULL;
    PyObject *inner = find(&inner_nodes, executable), *left_out = earlier ? PyList_New(0) : NULL;
    bool ok = left_out && take_uses(dict, inner, node, earlier) &&
              cb_carry_over(call, earlier, uses, left_out) &&
              (!PyList_Size(uses) || PyDict_SetItem(dict, key, uses) == 0);
    PyObject *replaced = ok ? left_out : earlier;
    if (replaced && PyList_Size(replaced))
        cb_keep_replaced_uses(executable, replaced);
    Py_XDECREF(left_out);
    Py_XDECREF(inner);
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    return ok;
}

static PyObject *dict_of(uint64_t executable) {
    PyObject *dict = find(&dicts, executable);
    if (!dict && (dict = PyDict_New()))
        Py_XDECREF(exchange(&dicts, executable, dict));
    return dict;
}

static bool replace_uses(cb_call *call, uint64_t executable, uint64_t node, PyObject *dict) {
    uint64_t child = cb_child_graph_of(call);
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    PyObject *uses = cb_graph_uses_of(call, executable, 0);
    bool ok = uses && (!child || add_clone(uses, child)) &&
              set_uses(call, executable, node, dict, uses) && cb_show_callback(owned, call);
    Py_XDECREF(uses);
    cb_release(owned, CB_WARN);
    return ok;
}

bool cb_hold_in_executable(cb_call *call, const cb_holding *holding) {
    uint64_t executable = call->values[holding->holder], node = cb_holding_key(call, holding);
    PyObject *dict = dict_of(executable), *key = dict ? cb_setting_key(node, 0) : NULL;
    bool ok = key && (cb_repeats_graph_uses(call, executable, PyDict_GetItemWithError(dict, key)) ||
                      replace_uses(call, executable, node, dict));
    Py_XDECREF(key);
    Py_XDECREF(dict);
    return ok;
}
