/* Memory that a capture allocates exists anew in each launch of the graph.
 *
 * Its owner must be able to end during the capture, since that adds the free node. So the nodes do
 * not keep the owner's resource but a parent of it, the allocation, which launches stamp. If there
 * is no free node, the allocation frees what the last launch has left. */
#include "cuda/memory/memory.h"

#include <stdlib.h>

bool cb_add_graph_allocation(cb_resource *memory) {
    cb_resource *allocation = cb_new_resource(memory->kind, memory->value);
    if (!allocation || !cb_add_parent(memory, allocation))
        return false;
    cb_ordered_memory *own = cb_cuda(allocation)->details = calloc(1, sizeof *own);
    if (!own)
        return PyErr_NoMemory();
    own->is_graph_allocation = cb_cuda(allocation)->lacks_free_node = true;
    cb_cuda(allocation)->context = cb_cuda(memory)->context;
    cb_ordered(memory)->allocation = allocation;
    cb_register(allocation, (uintptr_t)allocation); /* for a reset, and not to be found by value */
    return cb_link_to_context(allocation);
}

/* A program that has had the address may free the memory by that. */
void cb_leave_to_graph(cb_resource *memory) {
    const cb_ordered_memory *own = cb_ordered(memory);
    if (!own || !own->is_left_to_graph || !own->allocation || cb_cuda(memory)->is_exposed)
        return;
    cb_lock_registry();
    own->allocation->destroyer = memory->destroyer;
    memcpy(own->allocation->arguments, memory->arguments, sizeof memory->arguments);
    cb_unlock_registry();
}
