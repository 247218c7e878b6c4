/* The named hooks that the built-in rules attach, each with the parameters that its rule lists.
 * The driver and the runtime share them, so a struct that the two name differently is `void`. */
#pragma once

#include "core/calls/named_hooks.h"

#define CB_STREAM(name) CB_PARAMETER(struct CUstream_st *, name)
#define CB_GRAPH(name) CB_PARAMETER(struct CUgraph_st *, name)
#define CB_NODE(name) CB_PARAMETER(struct CUgraphNode_st *, name)
#define CB_EXECUTABLE(name) CB_PARAMETER(struct CUgraphExec_st *, name)
#define CB_POOL(name) CB_PARAMETER(struct CUmemPoolHandle_st *, name)
#define CB_POINTER(name) CB_PARAMETER(const void *, name)
/* A hook may replace a string, so it gets the place from which the library will be given it. */
#define CB_TEXT_PLACE(name) CB_PARAMETER(const char **, name)
#define CB_TEXTS(name) CB_PARAMETER(const char *const *, name)

/* driver.c */
CB_DECLARE_PLAIN_HOOK(relaxed);

/* queues/ */
CB_DECLARE_PLAIN_HOOK(queues);
CB_DECLARE_HOOK(event_linked, CB_STREAM(stream));
CB_DECLARE_HOOK(stream_synchronized, CB_STREAM(stream));
CB_DECLARE_PLAIN_HOOK(current_context_synchronized);
CB_DECLARE_HOOK(stream_destroyed, CB_STREAM(stream));

/* contexts/ */
CB_DECLARE_HOOK(context_destroyed, CB_POINTER(context));
CB_DECLARE_HOOK(device_released, CB_PARAMETER(int, device));
CB_DECLARE_HOOK(device_reset, CB_PARAMETER(int, device));
CB_DECLARE_PLAIN_HOOK(current_device_reset);

/* kernels/ */
CB_DECLARE_PLAIN_HOOK(kernels_unloaded);
CB_DECLARE_HOOK(link_data_added, CB_POINTER(linker) CB_PARAMETER(int, type) CB_POINTER(data)
                                     CB_PARAMETER(size_t, size));
CB_DECLARE_HOOK(link_file_added, CB_POINTER(linker) CB_PARAMETER(int, type) CB_TEXT_PLACE(path));
CB_DECLARE_HOOK(library_loaded,
                CB_POINTER(image) CB_POINTER(options) CB_PARAMETER(unsigned, count));
CB_DECLARE_HOOK(library_file_loaded, CB_TEXT_PLACE(path));
CB_DECLARE_HOOK(program_created, CB_TEXT_PLACE(source) CB_PARAMETER(int, count) CB_TEXTS(headers));
CB_DECLARE_HOOK(program_compiled, CB_POINTER(program) CB_PARAMETER(int *, count)
                                      CB_PARAMETER(const char *const **, options));
CB_DECLARE_HOOK(fatbin_entry_added,
                CB_POINTER(code) CB_PARAMETER(size_t, size) CB_TEXT_PLACE(name));
CB_DECLARE_HOOK(module_file_loaded, CB_TEXT_PLACE(path));
CB_DECLARE_HOOK(image_given, CB_POINTER(image));
CB_DECLARE_HOOK(sized_image_given, CB_POINTER(image) CB_PARAMETER(size_t, size));
CB_DECLARE_HOOK(code_read, CB_POINTER(buffer));

/* graphs/ */
CB_DECLARE_HOOK(node_added, CB_POINTER(params));
CB_DECLARE_HOOK(node_set, CB_POINTER(params) CB_NODE(node));
CB_DECLARE_HOOK(executable_node_set, CB_POINTER(params));
CB_DECLARE_HOOK(child_given, CB_GRAPH(child));
CB_DECLARE_HOOK(node_destroyed, CB_NODE(node));
CB_DECLARE_HOOK(attributes_copied, CB_NODE(to) CB_NODE(from));
CB_DECLARE_HOOK(node_described, CB_POINTER(description) CB_NODE(node));
CB_DECLARE_HOOK(resource_described, CB_POINTER(description));
/* `flags` is their address, which is also that of a struct that begins with them. */
CB_DECLARE_HOOK(instantiated, CB_GRAPH(graph) CB_PARAMETER(void *, flags));
CB_DECLARE_HOOK(executable_updated, CB_GRAPH(graph) CB_EXECUTABLE(executable));
CB_DECLARE_HOOK(executable_destroyed, CB_EXECUTABLE(executable));

/* capture/ */
CB_DECLARE_HOOK(capture_begun, CB_STREAM(stream));
CB_DECLARE_HOOK(recapture_begun, CB_STREAM(stream) CB_GRAPH(graph));
CB_DECLARE_HOOK(capture_ended, CB_STREAM(stream));

/* memory/ */
CB_DECLARE_HOOK(pool_created,
                CB_POINTER(properties) CB_PARAMETER(struct CUmemPoolHandle_st **, pool));
CB_DECLARE_HOOK(device_pool_chosen, CB_POOL(pool) CB_PARAMETER(int, device));
CB_DECLARE_HOOK(pool_chosen, CB_POOL(pool) CB_POINTER(location) CB_PARAMETER(int, type));
CB_DECLARE_HOOK(tensor_mapped,
                CB_POINTER(map) CB_POINTER(address) CB_PARAMETER(int, type)
                    CB_PARAMETER(unsigned, rank) CB_POINTER(sizes) CB_POINTER(strides));
CB_DECLARE_HOOK(tensor_replaced, CB_POINTER(map) CB_POINTER(address));
CB_DECLARE_HOOK(texture_bound, CB_POINTER(description) CB_PARAMETER(uint64_t, address)
                                   CB_PARAMETER(size_t, pitch));

/* memory/array_items.c, for the rule `in_items_of(member)`: one for each type of such a member. */
typedef void cb_in_items_of(const void *member, cb_rows *rows);
cb_in_items_of cb_in_items_of_CUarray, cb_in_items_of_CUarray_format,
    cb_in_items_of_cudaChannelFormatDesc, cb_in_items_of_CUmemcpy3DOperand,
    cb_in_items_of_CUstreamBatchMemOpType, cb_in_items_of_CUstreamAtomicReductionDataType;
#define cb_in_items_of_cudaMemcpy3DOperand cb_in_items_of_CUmemcpy3DOperand
