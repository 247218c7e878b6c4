/* What an executable keeps: a dict from each node's setting to its uses.
 *
 * If cubind.safe owns the executable, and made it or last updated it as a whole, the dict is also
 * in its user object, and has the key None. Otherwise only the table here has the dict. */
#include "core/calls/named_hooks.h"
#include "core/calls/wrapper.h"
#include "core/support/python.h"
#include "cuda/graphs.h"

/* From each executable to its dict. Under the registry's lock. */
static cb_table dicts;

PyObject *cb_setting_key(uint64_t node, uint64_t key) {
    return Py_BuildValue("KK", (unsigned long long)node, (unsigned long long)key);
}

static PyObject *find_dict(uint64_t executable) {
    cb_lock_registry();
    PyObject *dict = Py_XNewRef((PyObject *)cb_table_get(&dicts, executable));
    cb_unlock_registry();
    return dict;
}

/* Gives the one that it had. Without memory, `replacement` leaks. */
static PyObject *exchange_dict(uint64_t executable, PyObject *replacement) {
    cb_lock_registry();
    PyObject *earlier = cb_table_remove(&dicts, executable);
    if (replacement)
        cb_table_put(&dicts, executable, Py_NewRef(replacement));
    cb_unlock_registry();
    return earlier;
}

static bool is_in_user_object(PyObject *dict) {
    return PyDict_Contains(dict, Py_None) == 1;
}

static CUcontext context_of(uint64_t executable) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    CUcontext context = owned ? owned->context : NULL;
    cb_release(owned, CB_WARN);
    return context;
}

/* An upload is ordered behind all earlier launches, whoever made them and on whatever stream. */
static void release_after_launches(uint64_t executable, CUcontext context, PyObject *uses) {
    Py_INCREF(uses);
    PyThreadState *thread = PyEval_SaveThread();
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
}

static void keep_for_launches(uint64_t executable, CUcontext context, PyObject *dict) {
    if (dict && !is_in_user_object(dict))
        release_after_launches(executable, context, dict);
}

/* After an update, nodes still go by their handles in the first graph. Without memory, a replaced
 * child's uses only stay longer. */
static void copy_inner_nodes(PyObject *dict, PyObject *earlier) {
    PyObject *key, *nodes;
    for (Py_ssize_t position = 0; PyDict_Next(earlier, &position, &key, &nodes);)
        if (key != Py_None &&
            PyLong_AsUnsignedLongLong(PyTuple_GetItem(key, 1)) == CB_INNER_NODES &&
            PyDict_SetItem(dict, key, nodes) < 0)
            PyErr_Clear();
}

void cb_set_executable_dict(uint64_t executable, PyObject *dict, bool is_new) {
    PyObject *earlier = exchange_dict(executable, dict);
    if (earlier && dict && !is_new)
        copy_inner_nodes(dict, earlier);
    if (earlier && !is_new)
        keep_for_launches(executable, context_of(executable), earlier);
    Py_XDECREF(earlier);
}

void cb_executable_ends(const cb_resource *executable) {
    PyObject *dict = exchange_dict(executable->value, NULL);
    keep_for_launches(executable->value, executable->context, dict);
    Py_XDECREF(dict);
}

void cb_executable_given_away(uint64_t executable) {
    PyObject *dict = find_dict(executable);
    if (dict && is_in_user_object(dict))
        Py_XDECREF(exchange_dict(executable, NULL));
    Py_XDECREF(dict);
}

static void take_dict(cb_hook_run *run) {
    uint64_t executable = run->arguments[0].value;
    if ((run->data = exchange_dict(executable, NULL)))
        keep_for_launches(executable, context_of(executable), run->data);
}

static void drop_dict(cb_hook_run *run) {
    if (run->data && !run->call->succeeded)
        Py_XDECREF(exchange_dict(run->arguments[0].value, run->data));
    Py_XDECREF((PyObject *)run->data);
}

/* (executable), for a call that destroys it at once. */
const cb_hook cb_hook_executable_destroyed = {.before = take_dict, .after = drop_dict};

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
static bool take_uses(PyObject *dict, uint64_t node, PyObject *taken) {
    PyObject *key = cb_setting_key(node, 0), *inner_key = cb_setting_key(node, CB_INNER_NODES);
    PyObject *uses = key && inner_key ? PyDict_GetItem(dict, key) : NULL;
    bool ok = key && inner_key &&
              (!uses || (cb_extend_list(taken, uses) && PyDict_DelItem(dict, key) == 0));
    PyObject *inner = ok ? PyDict_GetItem(dict, inner_key) : NULL;
    for (Py_ssize_t i = 0; inner && ok && i < PyList_Size(inner); i++)
        ok = take_uses(dict, PyLong_AsUnsignedLongLong(PyList_GetItem(inner, i)), taken);
    Py_XDECREF(key);
    Py_XDECREF(inner_key);
    return ok;
}

static bool set_uses(cb_call *call, const cb_holding *holding, PyObject *dict, PyObject *uses) {
    uint64_t executable = call->values[holding->holder], node = cb_holding_key(call, holding);
    PyObject *key = cb_setting_key(node, 0), *earlier = key ? PyList_New(0) : NULL;
    int leaves_out = !earlier || !take_uses(dict, node, earlier) ? -1
                     : holding->replaces ? cb_carry_over(call, earlier, uses)
                                         : cb_extend_list(uses, earlier) - 1;
    if (earlier && leaves_out)
        release_after_launches(executable, context_of(executable), earlier);
    bool ok = leaves_out >= 0 && PyDict_SetItem(dict, key, uses) == 0;
    Py_XDECREF(earlier);
    Py_XDECREF(key);
    return ok;
}

static PyObject *dict_of(uint64_t executable) {
    PyObject *dict = find_dict(executable);
    if (!dict && (dict = PyDict_New()))
        cb_set_executable_dict(executable, dict, true);
    return dict;
}

bool cb_hold_in_executable(cb_call *call, const cb_holding *holding) {
    uint64_t executable = call->values[holding->holder], child = cb_child_graph_of(call);
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, executable);
    PyObject *uses = cb_graph_uses_of(call, executable, 0);
    PyObject *dict = uses ? dict_of(executable) : NULL;
    bool ok = dict && (!child || add_clone(uses, child)) && set_uses(call, holding, dict, uses) &&
              cb_show_callback(owned, call);
    Py_XDECREF(dict);
    Py_XDECREF(uses);
    cb_release(owned, CB_WARN);
    return ok;
}
