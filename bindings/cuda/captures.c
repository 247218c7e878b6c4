/* Keeps the uses of calls that a stream has captured, whoever began the capture. */
#include "core/calls/named_hooks.h"
#include "cuda/graphs.h"

/* Maps the id of a capture to the root of its graph's record, which has no owner until the
 * capture ends. Under the registry's lock. */
static cb_table captures;

static cb_resource *take_capture(uint64_t id) {
    cb_lock_registry();
    cb_resource *root = cb_table_remove(&captures, id);
    cb_unlock_registry();
    return root;
}

void cb_forget_capture(uint64_t id) {
    cb_release(take_capture(id), CB_WARN);
}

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
        return listed ? listed : root->graph;
    cb_resource *fresh = cb_new_resource(&owners_of_CUgraph, value);
    if (fresh && cb_make_shadow(fresh) && cb_new_graph_record(fresh, value, false) &&
        !(root = retain_root(capture->id, fresh)))
        PyErr_NoMemory();
    cb_release(fresh, CB_WARN);
    return root ? root->graph : NULL;
}

static bool hold(cb_call *call, const cb_capture_info *capture, PyObject *uses) {
    if (!capture->last_node) {
        cb_give_to_graph((uintptr_t)capture->graph, uses, 0);
        return true;
    }
    cb_graph *graph = graph_of(capture);
    if (!graph)
        return false;
    cb_resource *root = graph->root;
    cb_node *node = cb_node_in(graph, (uintptr_t)capture->last_node);
    bool ok = node && cb_set_uses(call, node, 0, uses, false, graph->is_listed ? 0 : capture->id) &&
              cb_show_callback(root, call);
    cb_release(root, CB_WARN);
    return ok;
}

void cb_hold_captured_call(cb_call *call, const cb_capture_info *capture) {
    PyObject *uses = cb_graph_uses_of(call, 0, capture->id);
    cb_proceed(call, uses && (!PyList_Size(uses) || hold(call, capture, uses)));
    Py_XDECREF(uses);
}

typedef struct {
    cb_capture_info before;
    bool has_ended;
} ending;

static void prepare_to_end(cb_hook_run *run) {
    run->data = cb_scratch(run->call, 1, sizeof(ending), _Alignof(ending));
    cb_proceed(run->call, run->data && cb_check_capture_can_end(run->arguments[0].value));
}

static void look_before(cb_hook_run *run) {
    ((ending *)run->data)->before = cb_query_capture(run->arguments[0].value);
}

static void look_after(cb_hook_run *run) {
    ending *end = run->data;
    end->has_ended =
        !run->call->status ||
        (end->before.is_capturing && !cb_query_capture(run->arguments[0].value).is_capturing);
}

static void forget_ended_capture(cb_hook_run *run) {
    const ending *end = run->data;
    if (!end || !end->has_ended)
        return;
    cb_forget_capture(end->before.id);
    cb_forget_graph_of_stream(run->arguments[0].value);
    cb_resource *loan = cb_take_loan(run->arguments[0].value);
    if (loan && !run->call->succeeded)
        cb_give_up_graph(loan->value, loan->parent_count ? loan->parents[0] : NULL);
    cb_release(loan, CB_WARN);
}

/* Hook arguments: (stream). */
const cb_hook cb_hook_capture_ended = {.before = prepare_to_end,
                                       .before_without_gil = look_before,
                                       .after_without_gil = look_after,
                                       .after = forget_ended_capture};

bool cb_adopt_capture(cb_resource *graph, const cb_call *call) {
    const cb_hook_run *run = cb_find_hook(call, &cb_hook_capture_ended);
    cb_resource *root = run ? take_capture(((const ending *)run->data)->before.id) : NULL;
    if (!root)
        return true;
    cb_adopt_graph_record(graph, root->graph);
    bool ok = cb_show_callbacks_of(graph, root);
    cb_release(root, CB_WARN);
    return ok;
}
