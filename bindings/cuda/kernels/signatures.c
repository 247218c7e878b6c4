/* Reads a kernel's name and the sizes of its parameters from the driver.
 *
 * Asking for one parameter too many is an error, which the driver logs and tools such as
 * compute-sanitizer report. So the number of parameters is found out first. */
#include "cuda/kernels/kernels.h"

#include <stdlib.h>

enum {
    MOST_BYTES = 32764
};
static const size_t UNKNOWN = SIZE_MAX;

/* These came with CUDA 12.4 and 13.2, so not every header has them. */
typedef CUresult parameter_query(void *kernel, size_t index, size_t *offset, size_t *size);
typedef CUresult count_query(void *kernel, size_t *count);

static parameter_query *query_for(bool is_library_kernel) {
    return is_library_kernel ? CB_DRIVER_AS(parameter_query, "cuKernelGetParamInfo", NULL)
                             : CB_DRIVER_AS(parameter_query, "cuFuncGetParamInfo", NULL);
}

/* The driver stores a node's arguments as a table of addresses, with the values right after it.
 * Gives the length of that table, or UNKNOWN for any other layout. */
static size_t count_entries(void *const *table) {
    if (!table)
        return 0;
    uintptr_t values = (uintptr_t)table[0];
    size_t room = (values - (uintptr_t)table) / sizeof *table, count = 1;
    if (room > MOST_BYTES)
        return UNKNOWN;
    while (count < room && table[count] > table[count - 1] &&
           (uintptr_t)table[count] - values < MOST_BYTES)
        count++;
    return room - count <= 1 ? count : UNKNOWN;
}

/* A kernel may demand its block's size, or its cluster's. */
static bool choose_dimensions(CUDA_KERNEL_NODE_PARAMS *node) {
    int threads = 0, cluster[3] = {0};
    bool ok = !CB_CALL_DRIVER(cuFuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                              node->func);
    for (int i = 0; ok && i < 3; i++)
        ok = !CB_CALL_DRIVER(cuFuncGetAttribute, &cluster[i],
                             CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + i, node->func);
    node->blockDimX = (unsigned)threads;
    node->blockDimY = node->blockDimZ = 1;
    node->gridDimX = cluster[0] ? (unsigned)cluster[0] : 1;
    node->gridDimY = cluster[1] ? (unsigned)cluster[1] : 1;
    node->gridDimZ = cluster[2] ? (unsigned)cluster[2] : 1;
    return ok;
}

static size_t count_in_node(CUgraph graph, CUfunction function) {
    static char zeroes[MOST_BYTES];
    void **table = (void **)malloc(MOST_BYTES * sizeof *table);
    for (size_t i = 0; table && i < MOST_BYTES; i++)
        table[i] = zeroes;
    CUDA_KERNEL_NODE_PARAMS given = {.func = function, .kernelParams = table}, stored = {0};
    CUgraphNode node;
    bool ok = table && choose_dimensions(&given) &&
              !CB_CALL_DRIVER(cuGraphAddKernelNode, &node, graph, NULL, 0, &given) &&
              !CB_CALL_DRIVER(cuGraphKernelNodeGetParams, node, &stored) &&
              stored.func == function && stored.kernelParams != table;
    free((void *)table);
    return ok ? count_entries(stored.kernelParams) : UNKNOWN;
}

/* For a driver that cannot tell the count: add the kernel to a scratch graph, and look at the
 * node. */
static size_t count_by_node(void *kernel, bool is_library_kernel) {
    CUfunction function = kernel;
    CUgraph graph;
    if (!cb_current_context() ||
        (is_library_kernel && CB_CALL_DRIVER(cuKernelGetFunction, &function, kernel)) ||
        CB_CALL_DRIVER(cuGraphCreate, &graph, 0))
        return UNKNOWN;
    size_t count = count_in_node(graph, function);
    (void)CB_CALL_DRIVER(cuGraphDestroy, graph);
    return count;
}

static count_query *count_query_for(bool is_library_kernel) {
    return is_library_kernel ? CB_DRIVER_AS(count_query, "cuKernelGetParamCount", NULL)
                             : CB_DRIVER_AS(count_query, "cuFuncGetParamCount", NULL);
}

static size_t count_parameters(void *kernel, bool is_library_kernel) {
    count_query *query = count_query_for(is_library_kernel);
    size_t count;
    if (query)
        return query(kernel, &count) ? UNKNOWN : count;
    int mode = cb_relax_capture_mode(); /* the kernel may have to be loaded */
    count = count_by_node(kernel, is_library_kernel);
    cb_restore_capture_mode(mode);
    return count;
}

static cb_signature *read_as(void *kernel, bool is_library_kernel) {
    parameter_query *query = query_for(is_library_kernel);
    size_t count = query ? count_parameters(kernel, is_library_kernel) : 0, room = 0, offset, size;
    cb_signature *found = query ? calloc(1, sizeof *found) : NULL;
    while (found && found->count < count) {
        CUresult status = query(kernel, found->count, &offset, &size);
        if (status == CUDA_ERROR_INVALID_VALUE) /* past the last one */
            break;
        cb_signature *longer =
            status || size > MOST_BYTES || found->count == MOST_BYTES ? NULL
            : found->count < room
                ? found
                : realloc(found, sizeof *found + (room = 2 * room + 8) * sizeof size);
        if (longer)
            longer->sizes[longer->count++] = size;
        else
            free(found);
        found = longer;
    }
    return found;
}

/* A launch takes a function or a library's kernel, and each query refuses the other kind. */
cb_signature *cb_read_signature(void *kernel, bool is_library_kernel) {
    cb_signature *found = read_as(kernel, is_library_kernel);
    return found ? found : read_as(kernel, !is_library_kernel);
}

void *cb_kernel_of_stub(const cb_library *runtime, void *stub) {
    int (*get_kernel)(void **, const void *) = cb_optional_symbol(runtime, "cudaGetKernel");
    int (*clear_error)(void) = cb_optional_symbol(runtime, "cudaGetLastError");
    void *kernel = NULL;
    if (!get_kernel || !clear_error || get_kernel(&kernel, stub) == 0)
        return kernel;
    clear_error();
    return NULL;
}

/* These came with CUDA 12.3 and 12.5. */
typedef CUresult name_query(const char **name, void *kernel);
typedef CUresult image_query(void **image, void *kernel);

static const char *read_symbol(void *kernel, bool is_library_kernel) {
    name_query *query = is_library_kernel ? CB_DRIVER_AS(name_query, "cuKernelGetName", NULL)
                                          : CB_DRIVER_AS(name_query, "cuFuncGetName", NULL);
    const char *symbol = NULL;
    return query && !query(&symbol, kernel) ? symbol : NULL;
}

cb_kernel_origin cb_read_origin(void *kernel, bool is_library_kernel) {
    cb_kernel_origin origin = {read_symbol(kernel, is_library_kernel), NULL, is_library_kernel};
    if (!origin.symbol)
        origin.symbol = read_symbol(kernel, origin.is_library_kernel = !is_library_kernel);
    image_query *query = origin.is_library_kernel
                             ? CB_DRIVER_AS(image_query, "cuKernelGetLibrary", NULL)
                             : CB_DRIVER_AS(image_query, "cuFuncGetModule", NULL);
    if (origin.symbol && query && query(&origin.image, kernel))
        origin.image = NULL;
    return origin;
}

bool cb_still_has(void *kernel, bool is_library_kernel, const cb_signature *signature) {
    const char *symbol = signature->symbol ? read_symbol(kernel, is_library_kernel) : NULL;
    if (signature->symbol && (!symbol || strcmp(symbol, signature->symbol) != 0))
        return false;
    count_query *count_of = count_query_for(is_library_kernel);
    size_t count;
    if (count_of && (count_of(kernel, &count) || count != signature->count))
        return false;
    parameter_query *query = query_for(is_library_kernel);
    for (size_t i = 0, offset, size; i < signature->count; i++)
        if (query(kernel, i, &offset, &size) || size != signature->sizes[i])
            return false;
    return true;
}
