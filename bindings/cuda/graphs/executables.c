/* What an executable keeps alive.
 *
 * An executable that has a user object launches more slowly, and blocks when a few dozen launches
 * are queued. So ours have none. A record keeps the uses of each node, and a launch stamps them as
 * a kernel's launch stamps its arguments. */
#include "core/support/python.h"
#include "cuda/graphs/graphs.h"

#include <stdlib.h>

typedef struct node {
    PyObject *uses;            /* of its parameters, or null */
    uint64_t outer;            /* the node that it is inside, or 0 */
    struct node *inner, *next; /* the first node inside it, and the next one beside it */
} node;

/* It changes under the registry's lock. */
typedef struct {
    cb_table nodes;
    node permanent;     /* has the uses that setting a node does not replace */
    cb_table resources; /* maps each resource among all those uses to how often it is there */
    size_t use_count;
    cb_queue *graph_queue; /* of the whole context of its graph, which may end first */
} executable;

/* Maps an executable to its record, to which it has a reference. Under the registry's lock. */
static cb_table records;

static cb_type record_type;
static const cb_owner_type record_kind = {.type = &record_type};

static executable *details_of(cb_resource *record) {
    return cb_cuda(record)->details;
}

cb_resource *cb_find_executable_record(uint64_t value) {
    cb_lock_registry();
    cb_resource *record = cb_table_get(&records, value);
    if (record)
        record->references++;
    cb_unlock_registry();
    return record;
}

/* We do not see the launches of an executable that the program has as a number. So what it lets go
 * of waits for all the streams of its contexts. */
static void stamp_unseen_launches(cb_resource *record) {
    const executable *own = details_of(record);
    if (!cb_cuda(record)->is_exposed || !own->use_count || record->generation != cb_generation)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    CUcontext context = cb_cuda(record)->context ? cb_cuda(record)->context : cb_current_context();
    PyEval_RestoreThread(thread);
    cb_queue *queues[] = {cb_queue_of_context(context), own->graph_queue};
    for (size_t i = 0; i < 2 && (!i || queues[1] != queues[0]); i++) {
        if (!queues[i])
            continue;
        queues[i]->thread = cb_this_thread();
        cb_stamp_all(&record, 1, (cb_stamp){queues[i], cb_serial_for_all(queues[i])});
    }
    cb_release_queue(queues[0]);
}

/* If memory runs out, `record` leaks. It may be null. */
static void replace_record(uint64_t value, cb_resource *record) {
    cb_lock_registry();
    cb_resource *earlier = cb_table_remove(&records, value);
    if (record) {
        record->references++;
        (void)cb_table_put(&records, value, record);
    }
    cb_unlock_registry();
    if (earlier)
        stamp_unseen_launches(earlier);
    cb_release(earlier, CB_WARN);
}

void cb_end_executable_record(uint64_t value) {
    replace_record(value, NULL);
}

static cb_resource *new_record(uint64_t value, bool is_exposed, CUcontext context) {
    cb_resource *record = cb_new_resource(&record_kind, value);
    if (record && !(cb_cuda(record)->details = calloc(1, sizeof(executable)))) {
        PyMem_Free(record);
        return (cb_resource *)PyErr_NoMemory();
    }
    if (record) {
        cb_cuda(record)->is_exposed = is_exposed;
        cb_cuda(record)->context = context;
    }
    return record;
}

cb_resource *cb_new_executable_record(uint64_t value) {
    cb_resource *owned = cb_retain_by_value(&cb_type_CUgraphExec, value);
    cb_resource *record = new_record(value, !owned || cb_cuda(owned)->is_exposed,
                                     owned ? cb_cuda(owned)->context : NULL);
    cb_release(owned, CB_WARN);
    return record;
}

void cb_set_executable_record(cb_resource *record) {
    replace_record(record->value, record);
}

/* Null for a use that launches do not stamp. */
static cb_resource *stamped_resource(PyObject *use) {
    const cb_owner *owner = cb_as_owner(use);
    return owner && owner->resource && cb_operations_of(owner->resource)->tracking != CB_UNTRACKED
               ? owner->resource
               : NULL;
}

static bool count_uses(executable *own, PyObject *uses, int change) {
    bool ok = true;
    cb_lock_registry();
    for (Py_ssize_t i = 0; i < PyList_Size(uses); i++) {
        uint64_t key = (uintptr_t)stamped_resource(PyList_GetItem(uses, i));
        intptr_t count = key ? (intptr_t)cb_table_get(&own->resources, key) + change : 0;
        if (count > 0)
            ok &= cb_table_put(&own->resources, key, (void *)count);
        else if (key)
            cb_table_remove(&own->resources, key);
        own->use_count += (size_t)change;
    }
    cb_unlock_registry();
    return ok || PyErr_NoMemory();
}

static bool add_uses(executable *own, node *to, PyObject *uses) {
    return !PyList_Size(uses) || ((to->uses || cb_publish(&to->uses, PyList_New(0))) &&
                                  cb_extend_list(to->uses, uses) && count_uses(own, uses, 1));
}

/* Null with MemoryError. */
static node *node_of(executable *own, uint64_t value, uint64_t outer_value) {
    cb_lock_registry();
    node *found = cb_table_get(&own->nodes, value), *outer = cb_table_get(&own->nodes, outer_value);
    if (!found && (found = calloc(1, sizeof *found))) {
        if (!cb_table_put(&own->nodes, value, found)) {
            free(found);
            found = NULL;
        } else if (outer) {
            found->outer = outer_value;
            found->next = outer->inner;
            outer->inner = found;
        }
    }
    cb_unlock_registry();
    return found ? found : (node *)PyErr_NoMemory();
}

static bool copy_nesting(executable *to, const executable *from, uint64_t value) {
    uint64_t outer = ((const node *)cb_table_get(&from->nodes, value))->outer;
    return (!outer || copy_nesting(to, from, outer)) && node_of(to, value, outer);
}

/* Setters still take the original graph's nodes after an update, so copy their nesting. */
static bool keep_nesting(cb_resource *record) {
    cb_resource *earlier = cb_find_executable_record(record->value);
    const executable *from = earlier ? details_of(earlier) : NULL;
    const cb_table_entry *entry;
    bool ok = true;
    for (size_t position = 0; from && ok && (entry = cb_table_next(&from->nodes, &position));)
        ok = !((node *)entry->value)->outer || copy_nesting(details_of(record), from, entry->key);
    cb_release(earlier, CB_WARN);
    return ok;
}

bool cb_add_graph_to_record(cb_resource *record, const cb_graph *graph,
                            const cb_setting_list *found, bool by_node) {
    executable *own = details_of(record);
    if (!own->graph_queue)
        own->graph_queue = cb_queue_of_context(cb_cuda(graph->root)->context);
    for (const cb_setting_entry *each = found->items; each < found->items + found->count; each++) {
        bool is_replaceable = by_node && !(each->setting && each->setting->key);
        node *to = is_replaceable ? node_of(own, each->node, each->outer_node) : &own->permanent;
        if (!to || (each->setting && !add_uses(own, to, each->setting->uses)))
            return false;
    }
    return by_node || keep_nesting(record);
}

/* An executable does not take the user objects of a new child graph, but a clone does. */
static bool add_clone(PyObject *uses, uint64_t child) {
    if (!cb_type_CUgraph.owner_class)
        return true;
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

/* The child's own uses are listed too, so that launches stamp them. */
static bool add_child(PyObject *uses, uint64_t child) {
    const cb_graph *graph = cb_find_graph(child, NULL);
    cb_setting_list found = {0};
    bool ok = !graph || cb_list_settings(graph, &found);
    for (size_t i = 0; ok && i < found.count; i++)
        ok = !found.items[i].setting || cb_extend_list(uses, found.items[i].setting->uses);
    free(found.items);
    cb_release(graph ? graph->root : NULL, CB_WARN);
    return ok && add_clone(uses, child);
}

/* Moves the uses of a node, and of all the nodes inside it, to `taken`. */
static bool take_uses(executable *own, node *from, PyObject *taken) {
    if (from->uses && !(cb_extend_list(taken, from->uses) && count_uses(own, from->uses, -1)))
        return false;
    Py_CLEAR(from->uses);
    for (node *inner = from->inner; inner; inner = inner->next)
        if (!take_uses(own, inner, taken))
            return false;
    return true;
}

/* The launches so far have stamped the resources. Anything else is parked behind those launches. */
static bool keep_for_launches(cb_resource *record, PyObject *replaced) {
    bool needs_parking = cb_cuda(record)->is_exposed;
    for (Py_ssize_t i = 0; i < PyList_Size(replaced); i++)
        needs_parking |= !stamped_resource(PyList_GetItem(replaced, i));
    cb_stamps launches = {0};
    bool ok = !needs_parking || !PyList_Size(replaced) || cb_add_unfinished(&launches, record);
    for (size_t i = 0; i < launches.count; i++)
        cb_park_object(launches.items[i], replaced);
    cb_drop_stamps(&launches);
    return ok;
}

static bool replace_uses(cb_call *call, cb_resource *record, node *changed) {
    executable *own = details_of(record);
    uint64_t child = cb_child_graph_of(call);
    PyObject *uses = cb_graph_uses_of(call, record->value, 0),
             *earlier = uses ? PyList_New(0) : NULL;
    if (changed->uses || changed->inner)
        stamp_unseen_launches(record);
    bool ok = earlier && (!child || add_child(uses, child)) && take_uses(own, changed, earlier) &&
              cb_carry_over(call, earlier, uses) && add_uses(own, changed, uses) &&
              keep_for_launches(record, earlier);
    if (ok) { /* otherwise the node may use any of them, so they leak */
        Py_DECREF(earlier);
        Py_DECREF(uses);
    }
    return ok;
}

static bool hold_in_executable(cb_call *call, const cb_holding *holding) {
    uint64_t value = call->values[holding->holder];
    cb_resource *record = cb_find_executable_record(value);
    if (!record && (record = cb_new_executable_record(value)))
        cb_set_executable_record(record);
    node *changed = record ? node_of(details_of(record), cb_holding_key(call, holding), 0) : NULL;
    bool ok = changed && ((!changed->inner && cb_repeats_graph_uses(call, value, changed->uses)) ||
                          replace_uses(call, record, changed));
    cb_release(record, CB_WARN);
    cb_resource *owned =
        ok && call->callback ? cb_retain_by_value(&cb_type_CUgraphExec, value) : NULL;
    ok = ok && cb_show_callback(owned, call);
    cb_release(owned, CB_WARN);
    return ok;
}

static void add_used_by_launch(cb_resource *owned, cb_resource_list *used) {
    cb_resource *record = cb_table_get(&records, owned->value);
    const executable *own = record ? details_of(record) : NULL;
    if (!own || !own->use_count)
        return;
    cb_add_used(used, record);
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&own->resources, &position));)
        cb_add_used(used, (cb_resource *)entry->key);
}

static void record_forgotten(cb_resource *record) {
    executable *own = details_of(record);
    const cb_table_entry *entry;
    for (size_t position = 0; (entry = cb_table_next(&own->nodes, &position));) {
        Py_XDECREF(((node *)entry->value)->uses);
        free(entry->value);
    }
    Py_XDECREF(own->permanent.uses);
    cb_table_clear(&own->nodes);
    cb_table_clear(&own->resources);
    cb_release_queue(own->graph_queue);
}

static void executable_exposed(cb_resource *owned) {
    cb_resource *record = cb_find_executable_record(owned->value);
    if (record)
        cb_cuda(record)->is_exposed = true;
    cb_release(record, CB_WARN);
}

/* The record leaves the table before the executable goes, since a new one may get its value. It
 * becomes a parent, to be released after the destroy. This never postpones. */
static bool take_record(cb_resource *owned) {
    cb_resource *record = owned->destroyer ? cb_find_executable_record(owned->value) : NULL;
    if (record) {
        cb_end_executable_record(owned->value);
        if (!cb_add_parent(owned, record))
            PyErr_Clear();
    }
    return false;
}

/* After detach() we may never see its end, so an empty record should not stay. */
static void executable_ended(cb_resource *owned) {
    cb_resource *record = owned->destroyer || !cb_cuda(owned)->is_exposed
                              ? NULL
                              : cb_find_executable_record(owned->value);
    if (record && !details_of(record)->use_count)
        cb_end_executable_record(owned->value);
    cb_release(record, CB_WARN);
}

/* It belongs to the context of its nodes, which need not be the one that was current. If we do not
 * know that, it may be gone or not, so it is never destroyed. */
static bool dies_in_reset(cb_resource *owned, CUcontext context) {
    cb_resource *record = cb_table_get(&records, owned->value);
    const executable *own = record ? details_of(record) : NULL;
    const cb_queue *of_graph = own ? own->graph_queue : NULL;
    bool dies = cb_cuda(owned)->context == context || (of_graph && of_graph->context == context);
    const cb_table_entry *entry;
    for (size_t position = 0; own && !dies && (entry = cb_table_next(&own->resources, &position));)
        dies = cb_cuda((cb_resource *)entry->key)->context == context;
    if (!of_graph)
        owned->destroyer = NULL;
    return dies;
}

static void died_in_reset(cb_resource *owned) {
    cb_resource *record = cb_find_executable_record(owned->value);
    if (record)
        cb_cuda(record)->is_exposed = false; /* no launch is left */
    cb_release(record, CB_WARN);
    cb_end_executable_record(owned->value);
}

static void take_record_of_destroyed(cb_hook_run *run) {
    uint64_t value = (uintptr_t)CB_ARGUMENTS(executable_destroyed, run)->executable.value;
    if ((run->data = cb_find_executable_record(value)))
        cb_end_executable_record(value);
}

static void drop_record_of_destroyed(cb_hook_run *run) {
    if (run->data && !run->call->succeeded)
        cb_set_executable_record(run->data);
    cb_release(run->data, CB_WARN);
}

const cb_hook cb_hook_executable_destroyed = {.before = take_record_of_destroyed,
                                              .after = drop_record_of_destroyed};

CB_AT_LOAD register_operations(void) {
    static const cb_owner_operations executables = {.tracking = CB_UNTRACKED,
                                                    .exposed = executable_exposed,
                                                    .postpones = take_record,
                                                    .ended = executable_ended,
                                                    .hold = hold_in_executable,
                                                    .add_used = add_used_by_launch,
                                                    .dies_in_reset = dies_in_reset,
                                                    .died_in_reset = died_in_reset},
                                     of_records = {.forgotten = record_forgotten};
    cb_type_CUgraphExec.operations = &executables;
    record_type.operations = &of_records;
}
