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

#include "cuda/lifetimes.h"

extern const cb_owner_type owners_of_CUgraph;
extern const struct cb_hook cb_hook_described, cb_hook_node_set;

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

/* graph_records.c. The tables change under the registry's lock. */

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

/* graph_parts.c */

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

/* side_streams.c */

/* These are resources, so that a reset or a fork does not destroy them twice. Each gives null on
 * failure, and sets no exception. */
cb_resource *cb_new_private_stream(CUcontext context);
cb_resource *cb_new_private_event(CUcontext context);

static inline bool cb_is_in_force(const cb_resource *resource) {
    return resource->destroyer && resource->generation == cb_generation;
}

typedef struct cb_side_stream {
    cb_resource *resource;
    uint64_t key; /* whose waits it was made for: an executable's value or a watcher's number */

    /* under the registry's lock */
    size_t users;
    struct cb_side_stream *next;
    struct cb_wait *last_wait; /* in the line of launch_waits.c */
} cb_side_stream;

/* A stream to upload the executable on, or null. */
cb_side_stream *cb_join_upload_stream(uint64_t executable, CUcontext context, bool is_ending);
/* A stream for host functions, or null. Those with the same key get the same one if they can. */
cb_side_stream *cb_join_report_stream(uint64_t key, CUcontext context);
/* Accepts null. */
void cb_leave_side_stream(cb_side_stream *stream);
void cb_forget_upload_stream(uint64_t executable);

/* launch_waits.c */

typedef enum {
    CB_AT_UPDATE,
    CB_AT_END
} cb_occasion;

/* Keeps `uses` until the executable's earlier launches have ended. It waits a moment, and then
 * leaves the rest to a later call. `context` is the executable's, or null. */
void cb_keep_for_launches(uint64_t executable, CUcontext context, PyObject *uses,
                          cb_occasion occasion);
/* The same for an owner whose launches a mark follows: see replaced_uses.c. */
void cb_keep_for_mark(cb_resource *mark, PyObject *owner);

/* user_objects.c */

typedef struct cb_report {
    void (*act)(struct cb_report *report);
    struct cb_report *next;
} cb_report;

/* For CUDA to call with a cb_report, which cb_drop_released_uses then acts on. */
void cb_note_report(void *report);
/* Puts `uses` in a new user object that the graph retains. On failure it gives null, and they
 * leak. */
CUuserObject cb_give_to_graph(uint64_t graph, PyObject *uses, uint64_t capture_id);
void cb_drop_released_uses(void);
/* Like cb_drop_released_uses, but first gives CUDA's thread a moment to report recent releases. */
void cb_await_released_uses(void);

/* replaced_uses.c */

/* Like cb_keep_for_launches, but much quicker for a list of owners that are kept elsewhere too. */
void cb_keep_replaced_uses(uint64_t executable, PyObject *uses);
void cb_await_mark(cb_resource *resource);

/* graph_holding.c */

/* The call's uses for a node: cb_uses_of, plus the callback's lease if it `is_held`.
 * `executable` is the one being changed, or 0. */
PyObject *cb_graph_uses_of(cb_call *call, uint64_t executable, uint64_t capture_id);
/* Whether the call gives a node just the `uses` that it has, which may be null for none. */
bool cb_repeats_graph_uses(cb_call *call, uint64_t executable, PyObject *uses);
/* The graph that the call puts into a child node, or 0. */
uint64_t cb_child_graph_of(const cb_call *call);
/* Adds `uses` to the node, or puts them in the place of those with the same key. */
bool cb_set_uses(cb_call *call, cb_node *node, uint64_t key, PyObject *uses, bool replaces,
                 uint64_t capture_id);
int cb_hold_in_graph(cb_call *call, const cb_holding *holding);
/* Whether cb_hold_in_graph will keep the call's callback. */
bool cb_will_hold_callback(const cb_call *call);
bool cb_graph_created(cb_resource *resource, cb_call *call);
void cb_graph_ended(cb_resource *resource);

/* mentions.c */

/* Adds to `uses` those of `earlier` that the call still names by address. Those that the node
 * no longer needs are added to `left_out`, unless that is null. */
bool cb_carry_over(cb_call *call, PyObject *earlier, PyObject *uses, PyObject *left_out);

/* executables.c */

PyObject *cb_setting_key(uint64_t node, uint64_t key);
/* Sets the executable's two dicts, either of which may be null. */
void cb_executable_made(uint64_t executable, PyObject *dict, PyObject *inner);
bool cb_show_callbacks_in_executable(uint64_t executable, uint64_t graph);
bool cb_hold_in_executable(cb_call *call, const cb_holding *holding);
/* Call this just before destroying the executable. */
void cb_executable_ends(const cb_resource *executable);
void cb_executable_given_away(uint64_t executable);

/* captures.c */

void cb_hold_captured_call(cb_call *call, const cb_capture_info *capture);
void cb_forget_capture(uint64_t id);
/* Moves the capture's records to `graph`, which the call has got by ending that capture. */
bool cb_adopt_capture(cb_resource *graph, const cb_call *call);

/* ruined_graphs.c */

/* A failed capture has destroyed the graph `value`, whose resource is `kept` if it has no record.
 * Closes it and the graphs around it, and never destroys them. */
void cb_give_up_graph(uint64_t value, cb_resource *kept);
bool cb_is_ruined(uint64_t graph);
bool cb_captures_ruined_graph(uint64_t stream);
void cb_forget_graph_of_stream(uint64_t stream);
/* Raises if ending the capture would destroy a ruined graph. */
bool cb_check_capture_can_end(uint64_t stream);
