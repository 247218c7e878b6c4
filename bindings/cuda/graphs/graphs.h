/* How graphs keep alive what their nodes use.
 *
 * The owners and buffers that one call gives to a node are its "uses", a Python list. The list
 * goes into a CUDA user object, which the node's graph retains. CUDA passes the user object on
 * to every clone, parent graph and executable, whoever makes them, and tells us when the last of
 * them has gone and its launches have run. Only an executable that we make keeps the lists by
 * other means: see executables.c.
 *
 * To replace a node's uses we must take their user object out of the graph again, and CUDA does
 * not check that the graph has it. So we keep a record of each graph (cb_graph) and its nodes
 * (cb_node), and trust it only while an owner shows that the graph is still the same one. The
 * resource of the outermost graph is the root of those records. They are "listed" if we own the
 * root. */
#pragma once

#include "cuda/contexts/contexts.h"

extern const cb_owner_type owners_of_CUgraph;

/* Keys of settings that no setter replaces. The last outlives its node too, since it is for the
 * nodes before it as well. */
#define CB_COPIED_ATTRIBUTES_KEY UINT64_MAX
#define CB_MANY_NODES_KEY (UINT64_MAX - 1)

/* A setting is a node's parameters or one of its attributes. Each setting has its own uses. */
typedef struct cb_setting {
    uint64_t key;        /* 0 for the parameters */
    CUuserObject object; /* null if the graph no longer has it */
    PyObject *uses;
    struct cb_setting *next;
} cb_setting;

typedef struct {
    uint64_t value;
    struct cb_graph *graph;
    struct cb_graph *inner; /* its child graph, or the bodies of a conditional node */
    cb_setting *settings;
} cb_node;

typedef struct cb_graph {
    uint64_t value;
    cb_resource *root; /* the outermost graph's resource, which frees all the records */
    bool is_listed;    /* we own the root, so the graph and its nodes can be found by value */
    cb_table nodes;
    struct cb_graph *next; /* the next graph inside the same node */
} cb_graph;

/* The record whose root is this resource, or null. */
static inline cb_graph *cb_record_of(const cb_resource *root) {
    return root->kind == &owners_of_CUgraph ? ((const cb_cuda_resource *)root->layer)->details
                                            : NULL;
}

/* records.c. The tables change under the registry's lock. */

/* Null with MemoryError. */
cb_graph *cb_new_graph_record(cb_resource *root, uint64_t value, bool is_listed);
cb_node *cb_node_in(cb_graph *graph, uint64_t value);
cb_graph *cb_graph_in(cb_node *node, uint64_t value);

/* `source` is the resource of the argument that had this value, or null. Both give null if there
 * is no record, and otherwise add a reference to the record's root. */
cb_graph *cb_find_graph(uint64_t value, const cb_resource *source);
cb_graph *cb_find_graph_of_node(uint64_t value, const cb_resource *source);

/* Moves a record to the resource that has come to own its graph. */
void cb_adopt_graph_record(cb_resource *new_root, cb_graph *graph);
/* For a graph that CUDA has just cloned. */
bool cb_copy_graph_record(cb_graph *copy, cb_graph *original);
/* These free records without calling CUDA. cb_forget_graph gives true if some uses are now kept
 * only by a user object. */
bool cb_forget_graph(cb_resource *root);
void cb_forget_nodes(cb_graph *graph);
void cb_forget_inner_graphs(cb_node *node);
void cb_forget_node(cb_node *node);

/* A new list of the uses of all the node's settings, or of all but its parameters. */
PyObject *cb_uses_of_node(const cb_node *node, bool attributes_only);

/* One of the settings of a graph or of the graphs inside it. */
typedef struct {
    uint64_t graph, node;
    uint64_t outer_node; /* the node that `graph` is inside, or 0 */
    cb_setting *setting; /* null in an entry that only says where a node is */
} cb_setting_entry;

typedef struct {
    cb_setting_entry *items; /* the caller frees them */
    size_t count;
} cb_setting_list;

/* False with MemoryError. */
bool cb_list_settings(const cb_graph *graph, cb_setting_list *found);

/* parts.c */

bool cb_find_whole_in_graph(cb_part *part);

/* use_index.c */

typedef struct {
    struct cb_extent *extents;
    size_t count;
} cb_use_index;

bool cb_index_uses(cb_use_index *index, PyObject *uses);
/* The position of an owner or a buffer lock that has this value or memory, or -1. */
Py_ssize_t cb_find_use(const cb_use_index *index, uint64_t value);
void cb_clear_use_index(cb_use_index *index);

/* user_objects.c */

/* Puts `uses` in a new user object that the graph retains. On failure it gives null, and they
 * leak. With a `capture_id`, the object's end also ends that capture's record. */
CUuserObject cb_give_to_graph(uint64_t graph, PyObject *uses, uint64_t capture_id);
/* cb_give_to_graph in two steps, of which the first needs no GIL and may give null. */
void *cb_prepare_user_object(uint64_t graph);
CUuserObject cb_fill_user_object(void *prepared, PyObject *uses);
/* Like cb_give_to_graph, for a callback's lease, which is dropped without waiting for a later call.
 */
bool cb_give_lease_to_graph(uint64_t graph, PyObject *lease);
void cb_drop_released_uses(void);
/* Like cb_drop_released_uses, but first gives CUDA's thread a moment to report recent releases.
 * Gives whether there were any. */
bool cb_await_released_uses(void);

/* node_uses.c */

/* The call's uses for a node: cb_uses_of, plus the callback's lease if it `is_held`.
 * `executable` is the one being changed, and `stream` the one that captures; either may be 0. */
PyObject *cb_graph_uses_of(cb_call *call, uint64_t executable, uint64_t stream);
/* Whether the call gives a node just the `uses` that it has, which may be null for none. */
bool cb_repeats_graph_uses(cb_call *call, uint64_t executable, PyObject *uses);
/* Launches will not stamp these uses, since no record of an owned graph lists them. */
void cb_note_unseen_launches(PyObject *uses);
void cb_note_unseen_launches_of(const cb_graph *graph);
/* Adds `uses` to the node, or puts them in the place of those with the same key. */
bool cb_set_uses(cb_call *call, cb_node *node, uint64_t key, PyObject *uses, bool replaces,
                 uint64_t capture_id);
void cb_take_from_graph(const cb_graph *graph, const cb_setting *setting);
/* cb_find_graph_of_node, for an argument. */
cb_graph *cb_graph_of_node(PyObject *object, uint64_t value);
bool cb_hold_in_node(cb_call *call, const cb_holding *holding);
/* Without the GIL, after a safe call on a graph: what cb_hold_in_graph expects in `call->note`. */
void *cb_prepare_to_hold(cb_call *call, const cb_holding *holding);
bool cb_hold_in_graph(cb_call *call, const cb_holding *holding);
/* Whether the call's node will keep the call's callback. */
bool cb_will_hold_callback(const cb_call *call);

/* children.c */

/* The graph that the call puts into a child node, or 0. */
uint64_t cb_child_graph_of(const cb_call *call);
/* The node has got that graph, or a clone of it. */
bool cb_record_child(cb_node *node, uint64_t child);

/* carry_over.c */

/* Adds to `uses` those of `earlier` that the call still names by address. */
bool cb_carry_over(cb_call *call, PyObject *earlier, PyObject *uses);

/* executables.c */

/* The record of what an executable keeps is a resource, so that it can be parked behind the
 * launches. These two give a reference, or null. A new one takes effect in
 * cb_set_executable_record. */
cb_resource *cb_new_executable_record(uint64_t value);
cb_resource *cb_find_executable_record(uint64_t value);
/* Adds what a graph's settings use. Unless `by_node`, setting a node does not replace that. */
bool cb_add_graph_to_record(cb_resource *record, const cb_graph *graph,
                            const cb_setting_list *found, bool by_node);
/* After either, the executable's earlier record lasts until its launches have run. */
void cb_set_executable_record(cb_resource *record);
void cb_end_executable_record(uint64_t value);

/* captured_graphs.c */

/* Gives `uses` to the node that a capture has just added. */
bool cb_hold_in_captured_node(cb_call *call, const cb_submission *work, PyObject *uses);
/* The capture is over. Its records move to `graph`, if that is not null. */
bool cb_end_captured_graph(uint64_t id, cb_resource *graph);

/* ruined.c */

/* A failed capture has destroyed the graph `value`, whose resource is `kept` if it has no record.
 * Closes it and the graphs around it, and never destroys them. */
void cb_give_up_graph(uint64_t value, cb_resource *kept);
bool cb_is_ruined(uint64_t graph);
