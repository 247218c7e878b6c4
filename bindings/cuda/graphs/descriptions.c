/* When CUDA describes a node, a texture or a tensor in a struct, the struct must keep alive the
 * handles and memory that its members name. */
#include "core/calls/memory_notes.h"
#include "core/structs/structs.h"
#include "core/values/buffers.h"
#include "cuda/graphs/graphs.h"
#include "cuda/kernels/kernels.h"

#include <stdlib.h>

typedef struct {
    cb_call *call;
    cb_part node;   /* its source is 0 if the struct describes something else */
    PyObject *uses; /* of the node */
    cb_use_index index;
    PyObject *unused; /* a copy of `uses`, with None for those that a member has named */
    bool wants_owners;
    cb_struct *table_root;
    char *table_at; /* the member that points at the node's own kernel arguments */
} reading;

static bool is_kernel(const cb_type *type) {
    return type == &cb_type_CUfunction || type == &cb_type_CUkernel;
}

/* A node that was given a library's kernel also names that kernel's function, and the reverse. */
static PyObject *take_use(const reading *state, const cb_type *type, uint64_t value) {
    Py_ssize_t position = cb_find_use(&state->index, value);
    for (Py_ssize_t i = 0; position < 0 && is_kernel(type) && i < PyList_Size(state->uses); i++) {
        const cb_owner *owner = cb_as_owner(PyList_GetItem(state->uses, i));
        position = owner && is_kernel(owner->handle.type) ? i : -1;
    }
    if (position < 0)
        return NULL;
    PyList_SetItem(state->unused, position, Py_NewRef(Py_None));
    return PyList_GetItem(state->uses, position);
}

/* A borrowed owner for the value, or None if no resource of ours has that value. */
static PyObject *owner_for(reading *state, const cb_type *type, uint64_t value) {
    if (type == &cb_type_CUgraph && state->node.source) {
        state->node.value = value;
        return cb_owner_for_part(&state->node);
    }
    PyObject *use = take_use(state, type, value);
    if (use && cb_as_owner(use))
        return cb_new_part((cb_owner *)use, type, value);
    cb_resource *resource = type == &cb_type_CUcontext ? NULL : cb_retain_by_value(type, value);
    return resource ? cb_new_owner(type, value, resource, true) : Py_NewRef(Py_None);
}

static bool keep_handle(reading *state, cb_struct *root, const cb_type *type, char *at) {
    uint64_t value = type->owner_class && type->size == 8 ? (uintptr_t)cb_read_pointer(at) : 0;
    PyObject *owner = value ? owner_for(state, type, value) : Py_NewRef(Py_None);
    bool ok = owner && (owner == Py_None || cb_keep_at(state->call, root, at, value, owner, NULL));
    Py_XDECREF(owner);
    return ok;
}

static bool keep_memory(reading *state, cb_struct *root, char *at) {
    uint64_t address = (uintptr_t)cb_read_pointer(at);
    PyObject *use = address ? take_use(state, &cb_address, address) : NULL;
    if (!use)
        return keep_handle(state, root, &cb_type_CUdeviceptr, at);
    return cb_keep_at(state->call, root, at, address, use, cb_as_owner(use) ? NULL : use);
}

static bool read_members(reading *state, cb_struct *root, const cb_type *type, char *data,
                         bool is_output);

static bool read_list(reading *state, cb_struct *root, char *at) {
    cb_keep keep = cb_find_keep(root, at);
    cb_struct *block = cb_as_block(keep.object);
    bool ok = true;
    for (size_t i = 0; ok && block && i < block->count; i++) {
        char *item = block->data + i * block->type->size;
        ok = block->type->kind == CB_STRUCT ? read_members(state, block, block->type, item, true)
                                            : keep_handle(state, block, block->type, item);
    }
    cb_drop_keep(keep);
    return ok;
}

static bool read_members(reading *state, cb_struct *root, const cb_type *type, char *data,
                         bool is_output) {
    bool ok = true;
    for (const cb_member *member = type->members; ok && member < type->members + type->count;
         member++) {
        char *at = data + member->offset;
        bool is_nested = member->form == CB_FORM_VALUE && member->type->kind == CB_STRUCT;
        if (!cb_is_selected(member, data) || !(is_nested || is_output || member->usage & CB_OUTPUT))
            continue;
        if (is_nested) {
            ok = read_members(state, root, member->type, at, is_output);
        } else if (member->form == CB_FORM_KERNEL_PARAMS || member->form == CB_FORM_LAUNCH_EXTRA) {
            state->table_root = cb_read_pointer(at) ? root : state->table_root;
            state->table_at = cb_read_pointer(at) ? at : state->table_at;
        } else if (!state->wants_owners) {
            continue;
        } else if (member->form == CB_FORM_VALUE || member->form == CB_FORM_HANDLE_ADDRESS) {
            ok = keep_handle(state, root, member->type, at);
        } else if (member->form == CB_FORM_BUFFER) {
            ok = keep_memory(state, root, at);
        } else if (member->form == CB_FORM_LIST) {
            ok = read_list(state, root, at);
        }
    }
    return ok;
}

/* A block for kernel arguments. It ends in a spare slot, whose keep has the arguments' owners. */
static cb_struct *new_table(size_t entries, size_t bytes) {
    return cb_new_block(NULL, entries + bytes / sizeof(void *) + 2, sizeof(void *));
}

static cb_struct *copy_table(void *const *table, const cb_signature *signature) {
    size_t count = signature->count, bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += signature->sizes[i] + sizeof(void *);
    cb_struct *block = new_table(count * CB_ROOM_PER_ARGUMENT / sizeof(void *), bytes);
    if (!block)
        return NULL;
    void **entries = (void **)block->data;
    char *next = block->data + count * CB_ROOM_PER_ARGUMENT;
    for (size_t i = 0; i < count; i++) {
        entries[i] = memcpy(next, table[i], signature->sizes[i]);
        cb_arguments_in(entries, count)[i] =
            (cb_argument){.address = entries[i], .size = (uint32_t)signature->sizes[i]};
        next = cb_align_up(next + signature->sizes[i], sizeof(void *));
    }
    block->has_arguments = true;
    block->count = count;
    return block;
}

static cb_struct *copy_extra(void *const *extra) {
    enum {
        ENTRIES = 6
    };
    const void *buffer = NULL;
    size_t size = 0;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = *(const size_t *)extra[1];
    }
    cb_struct *block = new_table(ENTRIES, size);
    if (!block)
        return NULL;
    void **entries = (void **)block->data;
    void *own[ENTRIES] = {
        CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)&entries[ENTRIES], CU_LAUNCH_PARAM_BUFFER_SIZE,
        (void *)&entries[ENTRIES - 1],  CU_LAUNCH_PARAM_END,       (void *)size};
    memcpy((void *)entries, (void *)own, sizeof own);
    if (buffer)
        memcpy((void *)&entries[ENTRIES], buffer, size);
    return block;
}

/* None if the driver cannot tell how large the arguments are. */
static PyObject *copy_arguments(const reading *state) {
    CUDA_KERNEL_NODE_PARAMS node = {0};
    PyThreadState *thread = PyEval_SaveThread();
    cb_signature *signature =
        CB_CALL_DRIVER(cuGraphKernelNodeGetParams, (CUgraphNode)state->node.source, &node)
            ? NULL
            : cb_read_signature(node.func, false);
    PyEval_RestoreThread(thread);
    if (!signature)
        return Py_NewRef(Py_None);
    cb_struct *block = node.kernelParams ? copy_table(node.kernelParams, signature)
                                         : copy_extra(cb_read_pointer(state->table_at));
    free(signature);
    PyObject *owners = block ? PyList_AsTuple(state->unused) : NULL;
    if (!owners ||
        !cb_keeps_add(&block->keeps, block->data + Py_SIZE((PyObject *)block) - sizeof(void *),
                      owners, NULL))
        Py_CLEAR(block);
    Py_XDECREF(owners);
    return (PyObject *)block;
}

/* Without a copy, the struct points into the node, and so keeps its graph. */
static bool keep_arguments(reading *state) {
    PyObject *kept = copy_arguments(state);
    const void *table =
        cb_as_block(kept) ? ((cb_struct *)kept)->data : cb_read_pointer(state->table_at);
    if (kept == Py_None && cb_type_CUgraphNode.owner_class) {
        Py_DECREF(kept);
        kept = cb_new_owner(&cb_type_CUgraphNode, state->node.source,
                            cb_retain(state->node.source_resource), true);
    }
    bool ok = kept && cb_keep_at(state->call, state->table_root, state->table_at, (uintptr_t)table,
                                 kept, NULL);
    Py_XDECREF(kept);
    return ok;
}

/* The struct that is the call's argument, or with index -1 its output. Null if the call failed, or
 * if the struct is not cubind's or is over raw memory.
 */
static cb_struct *described_in(const cb_call *call, int index) {
    if (!call->succeeded || call->stopped)
        return NULL;
    PyObject *object = index < 0 ? NULL : call->args[index];
    for (int i = 0; !object && i < call->function->output_count; i++)
        object = cb_as_struct(call->outputs[i]) ? call->outputs[i] : NULL;
    cb_struct *found = object ? cb_as_struct(object) : NULL;
    return found && !found->root->raw ? found : NULL;
}

static PyObject *uses_of(const cb_part *part) {
    cb_graph *graph = cb_find_graph_of_node(part->source, part->source_resource);
    if (!graph)
        return PyList_New(0);
    const cb_node *node = cb_node_in(graph, part->source);
    PyObject *uses = node ? cb_uses_of_node(node, false) : NULL;
    cb_release(graph->root, CB_WARN);
    return uses;
}

/* `node` is the node's object, or None. Of a new node, only the members that CUDA sets are read. */
static void keep_described(cb_call *call, cb_struct *described, PyObject *node, uint64_t value,
                           bool is_new) {
    reading state = {.call = call,
                     .node = {.type = &cb_type_CUgraph,
                              .source_type = &cb_type_CUgraphNode,
                              .source = value,
                              .source_resource = cb_retain_argument(node)},
                     .wants_owners = call->mode == CB_SAFE_CALL};
    state.uses = uses_of(&state.node);
    state.unused = state.uses ? PySequence_List(state.uses) : NULL;
    cb_proceed(call, state.unused && cb_index_uses(&state.index, state.uses) &&
                         read_members(&state, described->root, described->type, described->data,
                                      !is_new) &&
                         (!state.table_at || keep_arguments(&state)));
    cb_clear_use_index(&state.index);
    Py_XDECREF(state.unused);
    Py_XDECREF(state.uses);
    cb_release(state.node.source_resource, CB_WARN);
}

static void keep_outputs_of_new_node(cb_hook_run *run) {
    cb_call *call = run->call;
    cb_struct *params = described_in(call, CB_ARGUMENTS(node_added, run)->params.index);
    if (params && call->mode == CB_SAFE_CALL)
        keep_described(call, params, call->outputs[0], cb_as_handle(call->outputs[0])->value, true);
}

const cb_hook cb_hook_node_added = {.needs_watching = true, .after = keep_outputs_of_new_node};

/* In a status module too, an owned node's kernel arguments are copied, since its graph may go
 * first. */
static void keep_described_node(cb_hook_run *run) {
    const cb_node_described_arguments *given = CB_ARGUMENTS(node_described, run);
    cb_call *call = run->call;
    cb_struct *described = described_in(call, given->description.index);
    PyObject *node = call->args[given->node.index];
    if (described && (call->mode == CB_SAFE_CALL || cb_as_owner(node)))
        keep_described(call, described, node, (uintptr_t)given->node.value, false);
}

const cb_hook cb_hook_node_described = {.after = keep_described_node};

static void keep_described_resource(cb_hook_run *run) {
    cb_struct *described =
        described_in(run->call, CB_ARGUMENTS(resource_described, run)->description.index);
    if (described)
        keep_described(run->call, described, Py_None, 0, false);
}

const cb_hook cb_hook_resource_described = {.is_safe_only = true, .after = keep_described_resource};
