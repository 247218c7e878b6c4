/* A capture that fails destroys its graph, even a child graph or a conditional body. The graph
 * around that is then ruined: the driver crashes if it is instantiated or destroyed. */
#include "cuda/graphs/graphs.h"

/* Under the registry's lock. */
static cb_table ruined;

bool cb_is_ruined(uint64_t graph) {
    cb_lock_registry();
    bool is_ruined = cb_table_get(&ruined, graph);
    cb_unlock_registry();
    return is_ruined;
}

static cb_resource *graph_around(const cb_resource *graph) {
    for (int i = 0; i < graph->parent_count; i++)
        if (graph->parents[i]->kind == &owners_of_CUgraph)
            return graph->parents[i];
    return NULL;
}

void cb_give_up_graph(uint64_t value, cb_resource *kept) {
    const cb_graph *listed = cb_find_graph(value, NULL);
    cb_resource *root = listed ? listed->root : NULL;
    for (cb_resource *each = root ? root : kept; each && each->kind == &owners_of_CUgraph;
         each = graph_around(each)) {
        cb_lock_registry();
        if (each->value != value)
            cb_table_put(&ruined, each->value, &ruined);
        cb_unlock_registry();
        cb_disown_resource(each);
    }
    cb_release(root, CB_WARN);
}
