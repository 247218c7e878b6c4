/* How graphs keep what their nodes use.
 *
 * What one call gives to a node is a list, its "uses". The list goes into a user object, which the
 * node's graph retains. CUDA passes that on to every clone, parent and executable, whoever makes
 * them, and tells us when the last has gone and its launches have run.
 *
 * To replace a node's uses we must take their object out of the graph again, and CUDA does not
 * check that the graph has it. So the records of which node has which object are trusted only for
 * as long as an owner shows that the graph is still the same one. */
#pragma once

#include "cuda/lifetimes.h"

extern const cb_owner_type owners_of_CUgraph;

/* A node's parameters, or one of its attributes. */
typedef struct cb_setting {
    uint64_t key; /* 0 for the parameters */
    CUuserObject object;
    PyObject *uses;
    struct cb_setting *next;
} cb_setting;

typedef struct {
    uint64_t value;
    struct cb_graph *graph;
    struct cb_graph *inner; /* its child graph or its bodies */
    cb_setting *settings;
} cb_node;

typedef struct cb_graph {
    uint64_t value;
    cb_resource *root; /* has the outermost record, and frees all of them at its end */
    bool is_listed;    /* we own the root, so it and its nodes can be found by value */
    cb_table nodes;
    struct cb_graph *next; /* in the same node */
} cb_graph;

/* graph_records.c. The tables change under the registry's lock. */

/* Null with MemoryError. */
cb_graph *cb_new_graph_record(cb_resource *root, uint64_t value, bool is_listed);
cb_node *cb_node_in(cb_graph *graph, uint64_t value);
cb_graph *cb_graph_in(cb_node *node, uint64_t value);

/* `source` is the resource of the argument that had this value, or null. Each gives null if the
 * record is unknown, and else adds a reference to its root. */
cb_graph *cb_find_graph(uint64_t value, const cb_resource *source);
cb_graph *cb_find_graph_of_node(uint64_t value, const cb_resource *source);

/* Moves a record to the resource that has come to own its graph. */
void cb_adopt_graph_record(cb_resource *heir, cb_graph *graph);
/* For a graph that CUDA has just cloned. */
bool cb_copy_graph_record(cb_graph *copy, cb_graph *original);
/* These tell CUDA nothing. The first gives whether only user objects still have some uses. */
bool cb_forget_graph(cb_resource *root);
void cb_forget_nodes(cb_graph *graph);
void cb_forget_inner_graphs(cb_node *node);
void cb_forget_node(cb_node *node);

/* A new list of the uses of all the node's settings, or of all but its parameters. */
PyObject *cb_uses_of_node(const cb_node *node, bool attributes_only);

/* graph_parts.c */

bool cb_find_whole_in_graph(cb_part *part);
/* The item of `uses` that has this value or memory, borrowed; or null. */
PyObject *cb_use_at(PyObject *uses, uint64_t value);
/* Whether an owner or a buffer lock has this value or memory. */
bool cb_is_use_at(PyObject *item, uint64_t value);

/* user_objects.c */

/* Without the GIL. The object takes a reference to `uses`. Null, and a leak, if it fails. */
CUuserObject cb_new_user_object(PyObject *uses, uint64_t capture_id);
/* Without the GIL: the same, but `uses` is let go when the stream's work so far has run. */
void cb_release_after(CUstream stream, PyObject *uses);
/* Null, and a leak, if it fails. */
CUuserObject cb_give_to_graph(uint64_t graph, PyObject *uses, uint64_t capture_id);
void cb_drop_released_uses(void);
/* The same, after giving CUDA's thread a moment to report what it has just been told to release. */
void cb_await_released_uses(void);

/* graph_holding.c */

/* cb_uses_of, and the call's callback if it `is_held`. */
PyObject *cb_graph_uses_of(cb_call *call, uint64_t capture_id);
/* The owner of a graph other than `target` among the call's arguments, or null. */
cb_owner *cb_child_graph_of(cb_call *call, uint64_t target);
/* Adds `uses` to the node, or puts them in the place of those with the same key. */
bool cb_set_uses(cb_call *call, cb_node *node, uint64_t key, PyObject *uses, bool replaces,
                 uint64_t capture_id);
int cb_hold_in_graph(cb_call *call, const cb_holding *holding);
/* Whether cb_hold_in_graph will keep the call's callback. */
bool cb_will_hold_callback(const cb_call *call);
bool cb_graph_created(cb_resource *resource, cb_call *call);
void cb_graph_ended(cb_resource *resource);

/* mentions.c */

/* Adds those of `earlier` that the call still names by their number. Gives 1 if that leaves some
 * out, 0 if not, or -1. */
int cb_carry_over(cb_call *call, PyObject *earlier, PyObject *uses);

/* executables.c */

bool cb_hold_in_executable(cb_call *call, const cb_holding *holding);

/* captures.c */

void cb_hold_captured_call(cb_call *call, const cb_capture_info *capture);
void cb_forget_capture(uint64_t id);
/* For the graph that the call has got by ending a capture. */
bool cb_adopt_capture(cb_resource *graph, const cb_call *call);
