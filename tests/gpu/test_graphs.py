import ctypes
import gc

import numpy as np
import pytest

from cubind import driver as cu
from harness import (
    C,
    address,
    append_digit,
    cubin,
    cuda13,
    device_location,
    digit_node,
    download,
    kernel,
    launch,
    raw_driver,
    read_int,
    replay,
    require,
    require_hopper,
)
from toolchain import ok

GLOBAL = C.CU_STREAM_CAPTURE_MODE_GLOBAL
COUNTDOWN = """
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long, unsigned);
extern "C" __global__ void count_down(int *left, unsigned long long handle) {
    cudaGraphSetConditional(handle, --*left > 0);
}
"""


def add_digit(graph, number, digit, *after):
    return ok(cu.cuGraphAddKernelNode(graph, after, len(after), digit_node(number, digit)))


def chain(gpu, number, *digits):
    graph, nodes = gpu.graph(), []
    for digit in digits:
        nodes.append(add_digit(graph, number, digit, *nodes[-1:]))
    return graph, nodes


def copy_params(target, source):
    params = cu.CUDA_MEMCPY3D(srcDevice=source, dstDevice=target, WidthInBytes=4, Height=1, Depth=1)
    params.srcMemoryType = params.dstMemoryType = C.CU_MEMORYTYPE_DEVICE
    return params


def memset_params(target, value):
    return cu.CUDA_MEMSET_NODE_PARAMS(dst=target, value=value, elementSize=4, width=1, height=1)


def test_a_forked_capture_replays(gpu):
    left, right, main, side = gpu.alloc(4), gpu.alloc(4), gpu.stream(), gpu.stream()
    fork, join = gpu.event(), gpu.event()
    kernel("append_digit")
    ok(cu.cuStreamBeginCapture(main, GLOBAL))
    ok(cu.cuEventRecord(fork, main))
    ok(cu.cuStreamWaitEvent(side, fork, 0))
    append_digit(left, 1, main)
    append_digit(right, 2, side)
    status = ok(cu.cuStreamIsCapturing(side))
    ok(cu.cuEventRecord(join, side))
    ok(cu.cuStreamWaitEvent(main, join, 0))
    append_digit(right, 3, main)
    graph = gpu.own(cu.cuStreamEndCapture(main), cu.cuGraphDestroy)
    assert status is C.CU_STREAM_CAPTURE_STATUS_ACTIVE
    assert (ok(cu.cuGraphGetRootNodes(graph))[1], read_int(right)) == (2, 0)
    replay(gpu.instantiate(graph), 2)
    assert (read_int(left), read_int(right)) == (11, 2323)


@cuda13
def test_capture_info_lists_the_current_dependencies(gpu):
    number, stream = gpu.alloc(4), gpu.stream()
    graph, nodes = chain(gpu, number, 1)
    assert ok(cu.cuStreamGetCaptureInfo(stream))[0] is C.CU_STREAM_CAPTURE_STATUS_NONE

    ok(cu.cuStreamBeginCaptureToGraph(stream, graph, nodes, None, 1, GLOBAL))
    append_digit(number, 2, stream)
    status, _, captured, dependencies, edges, count = ok(cu.cuStreamGetCaptureInfo(stream))
    by_hand = add_digit(captured, number, 3, *dependencies)
    replace = C.CU_STREAM_SET_CAPTURE_DEPENDENCIES
    ok(cu.cuStreamUpdateCaptureDependencies(stream, [by_hand], None, 1, replace))
    append_digit(number, 4, stream)
    assert ok(cu.cuStreamEndCapture(stream)) == graph == captured

    assert (status, count, len(dependencies)) == (C.CU_STREAM_CAPTURE_STATUS_ACTIVE, 1, 1)
    assert [edge.type for edge in edges] == [0]
    replay(gpu.instantiate(graph))
    assert read_int(number) == 1234


@pytest.mark.isolated
def test_an_invalidated_capture_gives_no_graph_and_frees_the_stream(gpu):
    number, stream = gpu.alloc(4), gpu.stream()
    ok(cu.cuStreamBeginCapture(stream, GLOBAL))
    assert cu.cuStreamSynchronize(stream) == (C.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,)
    assert cu.cuStreamEndCapture(stream) == (C.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, None)
    append_digit(number, 7, stream)
    assert read_int(number) == 7


def test_exchanging_the_capture_mode_returns_the_old_one():
    relaxed = C.CU_STREAM_CAPTURE_MODE_RELAXED
    assert ok(cu.cuThreadExchangeStreamCaptureMode(relaxed)) is GLOBAL
    assert ok(cu.cuThreadExchangeStreamCaptureMode(GLOBAL)) is relaxed


def test_node_queries_count_clamp_and_pad(gpu):
    graph, nodes = chain(gpu, gpu.alloc(4), 1, 2, 3)
    assert ok(cu.cuGraphGetNodes(graph)) == ([], 3)
    assert set(ok(cu.cuGraphGetNodes(graph, 3))[0]) == set(nodes)
    some, _ = ok(cu.cuGraphGetNodes(graph, 2))
    assert len(some) == 2 and set(some) < set(nodes)
    assert ok(cu.cuGraphGetRootNodes(graph, 3)) == ([nodes[0], *[cu.CUgraphNode(0)] * 2], 1)
    assert ok(cu.cuGraphNodeGetType(nodes[0])) is C.CU_GRAPH_NODE_TYPE_KERNEL


@cuda13
def test_edges_keep_their_data(gpu):
    require_hopper()
    number, graph = gpu.alloc(4), gpu.graph()
    first, second, third = (add_digit(graph, number, digit) for digit in (1, 2, 3))
    early = cu.CUgraphEdgeData(
        from_port=cu.CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
        type=C.CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
    )
    ok(cu.cuGraphAddDependencies(graph, [first], [second], [early], 1))
    ok(cu.cuGraphAddDependencies(graph, [second], [third], [cu.CUgraphEdgeData()], 1))
    sources, targets, edges, count = ok(cu.cuGraphGetEdges(graph, 2))
    gc.collect()
    found = {(sources[i], targets[i], edges[i].from_port, edges[i].type) for i in range(count)}
    assert found == {(first, second, 1, 1), (second, third, 0, 0)}
    assert ok(cu.cuGraphNodeGetDependencies(third, 1))[0] == [second]
    assert ok(cu.cuGraphNodeGetDependentNodes(first, 1))[1][0].from_port == 1

    ok(cu.cuGraphRemoveDependencies(graph, [first], [second], [early], 1))
    ok(cu.cuGraphAddDependencies(graph, [third], [first], None, 1))
    replay(gpu.instantiate(graph))
    assert read_int(number) == 231


@cuda13
def test_a_list_of_edge_data_has_the_effect_of_the_same_c_array(gpu):
    """Driver 580 gives both edges the first item's data, so the driver is the reference."""
    require_hopper()
    number, graphs = gpu.alloc(4), [gpu.graph(), gpu.graph()]
    ours, raw = ([add_digit(graph, number, 1) for _ in range(3)] for graph in graphs)
    data = [cu.CUgraphEdgeData(from_port=1, type=1), cu.CUgraphEdgeData()]
    ok(cu.cuGraphAddDependencies(graphs[0], ours[:2], ours[1:], data, 2))
    ends = [(ctypes.c_void_p * 2)(*map(int, nodes)) for nodes in (raw[:2], raw[1:])]
    array, count = bytes([1, 0, 1]).ljust(16, b"\0"), ctypes.c_size_t(2)
    assert raw_driver().cuGraphAddDependencies_v2(address(graphs[1]), *ends, array, count) == 0

    def incoming(nodes):
        edges = [ok(cu.cuGraphNodeGetDependencies(node, 1))[1][0] for node in nodes[1:]]
        return [(edge.from_port, edge.type) for edge in edges]

    assert incoming(ours) == incoming(raw)
    assert incoming(ours)[0] == (1, 1)


def test_kernel_nodes_are_read_changed_and_disabled(gpu):
    number = gpu.alloc(4)
    graph, (first, second) = chain(gpu, number, 1, 2)
    params = ok(cu.cuGraphKernelNodeGetParams(second))
    addresses = (ctypes.c_void_p * 2).from_address(int(params.kernelParams))
    assert (params.func, params.blockDimX) == (kernel("append_digit"), 1)
    assert ctypes.c_int.from_address(addresses[1]).value == 2

    ok(cu.cuGraphKernelNodeSetParams(second, digit_node(number, 3)))
    executable = gpu.instantiate(graph)
    replay(executable)
    ok(cu.cuGraphExecKernelNodeSetParams(executable, first, digit_node(number, 4)))
    replay(executable)
    ok(cu.cuGraphNodeSetEnabled(executable, second, 0))
    replay(executable)
    assert (read_int(number), ok(cu.cuGraphNodeGetEnabled(executable, second))) == (13434, 0)


def test_kernel_node_attributes(gpu):
    _, (first, second) = chain(gpu, gpu.alloc(4), 1, 2)
    _, greatest = ok(cu.cuCtxGetStreamPriorityRange())
    selector, value = C.CU_LAUNCH_ATTRIBUTE_PRIORITY, cu.CUkernelNodeAttrValue(priority=greatest)
    ok(cu.cuGraphKernelNodeSetAttribute(first, selector, value))
    found = [ok(cu.cuGraphKernelNodeGetAttribute(node, selector)) for node in (first, second)]
    assert [value.priority for value in found] == [greatest, 0]


def test_memset_and_copy_nodes(gpu):
    source, target, other, graph = gpu.alloc(4), gpu.alloc(4), gpu.alloc(4), gpu.graph()
    fill = ok(cu.cuGraphAddMemsetNode(graph, None, 0, memset_params(source, 7), gpu.context))
    copy = ok(cu.cuGraphAddMemcpyNode(graph, [fill], 1, copy_params(target, source), gpu.context))
    assert ok(cu.cuGraphMemsetNodeGetParams(fill)).value == 7
    assert ok(cu.cuGraphMemcpyNodeGetParams(copy)).dstDevice == target
    executable = gpu.instantiate(graph)
    replay(executable)
    ok(cu.cuGraphExecMemsetNodeSetParams(executable, fill, memset_params(source, 8), gpu.context))
    ok(cu.cuGraphExecMemcpyNodeSetParams(executable, copy, copy_params(other, source), gpu.context))
    replay(executable)
    assert (read_int(target), read_int(other)) == (7, 8)


def test_child_graphs_clones_and_removed_nodes(gpu):
    number = gpu.alloc(4)
    graph, (first,) = chain(gpu, number, 1)
    child = ok(cu.cuGraphAddChildGraphNode(graph, [first], 1, chain(gpu, number, 2, 3)[0]))
    last = add_digit(graph, number, 4, ok(cu.cuGraphAddEmptyNode(graph, [child], 1)))
    assert ok(cu.cuGraphGetNodes(ok(cu.cuGraphChildGraphNodeGetGraph(child))))[1] == 2
    clone = gpu.own(cu.cuGraphClone(graph), cu.cuGraphDestroy)
    ok(cu.cuGraphDestroyNode(ok(cu.cuGraphNodeFindInClone(last, clone))))
    replay(gpu.instantiate(graph))
    replay(gpu.instantiate(clone))
    assert read_int(number) == 1234123


def test_event_nodes(gpu):
    number, start, end, earlier = gpu.alloc(4), gpu.event(), gpu.event(), gpu.event()
    graph = gpu.graph()
    ok(cu.cuEventRecord(earlier, 0))
    wait = ok(cu.cuGraphAddEventWaitNode(graph, [], 0, earlier))
    record = ok(cu.cuGraphAddEventRecordNode(graph, [wait], 1, start))
    ok(cu.cuGraphAddEventRecordNode(graph, [add_digit(graph, number, 5, record)], 1, end))
    assert ok(cu.cuGraphEventWaitNodeGetEvent(wait)) == earlier
    assert ok(cu.cuGraphEventRecordNodeGetEvent(record)) == start
    replay(gpu.instantiate(graph))
    assert read_int(number) == 5
    assert ok(cu.cuEventElapsedTime(start, end)) > 0


def test_a_batch_memory_operation_node_returns_its_operations(gpu):
    number, graph, operation = gpu.alloc(4), gpu.graph(), cu.CUstreamBatchMemOpParams()
    operation.writeValue.operation = C.CU_STREAM_MEM_OP_WRITE_VALUE_32
    operation.writeValue.address, operation.writeValue.value = number, 42
    params = cu.CUDA_BATCH_MEM_OP_NODE_PARAMS(ctx=gpu.context, count=1, paramArray=[operation])
    node = ok(cu.cuGraphAddBatchMemOpNode(graph, None, 0, params))
    replay(gpu.instantiate(graph))
    returned = ok(cu.cuGraphBatchMemOpNodeGetParams(node))
    assert [int(item.writeValue.value) for item in returned.paramArray] == [42]
    assert read_int(number) == 42


def test_allocation_nodes(gpu):
    require("MEMORY_POOLS_SUPPORTED")
    result, graph = gpu.alloc(4), gpu.graph()
    access = cu.CUmemAccessDesc(
        location=device_location(), flags=C.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    )
    params = cu.CUDA_MEM_ALLOC_NODE_PARAMS(bytesize=4096, accessDescs=[access], accessDescCount=1)
    params.poolProps.allocType = C.CU_MEM_ALLOCATION_TYPE_PINNED
    params.poolProps.location = device_location()
    node = ok(cu.cuGraphAddMemAllocNode(graph, None, 0, params))
    scratch = params.dptr
    assert ok(cu.cuGraphMemAllocNodeGetParams(node)).dptr == scratch != cu.CUdeviceptr(0)
    node = ok(cu.cuGraphAddMemsetNode(graph, [node], 1, memset_params(scratch, 4), gpu.context))
    node = add_digit(graph, scratch, 2, node)
    node = ok(cu.cuGraphAddMemcpyNode(graph, [node], 1, copy_params(result, scratch), gpu.context))
    node = ok(cu.cuGraphAddMemFreeNode(graph, [node], 1, scratch))
    assert ok(cu.cuGraphMemFreeNodeGetParams(node)) == scratch
    replay(gpu.instantiate(graph), 2)
    assert read_int(result) == 42
    high = ok(cu.cuDeviceGetGraphMemAttribute(gpu.device, C.CU_GRAPH_MEM_ATTR_USED_MEM_HIGH))
    assert int(high) >= 4096


def test_an_update_says_why_it_failed(gpu):
    number = gpu.alloc(4)
    executable = gpu.instantiate(chain(gpu, number, 1, 2)[0])
    info = ok(cu.cuGraphExecUpdate(executable, chain(gpu, number, 3, 4)[0]))
    assert info.result is C.CU_GRAPH_EXEC_UPDATE_SUCCESS
    replay(executable)
    assert read_int(number) == 34
    status, info = cu.cuGraphExecUpdate(executable, chain(gpu, number, 5)[0])
    assert status is C.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE
    assert info.result is C.CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED


def test_instantiation_writes_into_its_parameters(gpu):
    number = gpu.alloc(4)
    params = cu.CUDA_GRAPH_INSTANTIATE_PARAMS(
        flags=C.CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD,
        hUploadStream=gpu.stream(),
        result_out=C.CUDA_GRAPH_INSTANTIATE_ERROR,
    )
    created = cu.cuGraphInstantiateWithParams(chain(gpu, number, 6)[0], params)
    replay(gpu.own(created, cu.cuGraphExecDestroy))
    assert (params.result_out, read_int(number)) == (C.CUDA_GRAPH_INSTANTIATE_SUCCESS, 6)


@pytest.mark.parametrize("name", ["AUTO_FREE_ON_LAUNCH", "USE_NODE_PRIORITY"])
def test_instantiation_flags_read_back_as_they_do_in_c(gpu, name):
    """Driver 580 does not report every flag that it was given."""
    flag = int(getattr(C, f"CUDA_GRAPH_INSTANTIATE_FLAG_{name}"))
    graph, _ = chain(gpu, gpu.alloc(4), 1)
    raw, expected = ctypes.c_void_p(), ctypes.c_uint64(2**64 - 1)
    instantiate = raw_driver().cuGraphInstantiateWithFlags
    assert instantiate(ctypes.byref(raw), address(graph), ctypes.c_uint64(flag)) == 0
    gpu.callback(cu.cuGraphExecDestroy, raw.value)
    assert raw_driver().cuGraphExecGetFlags(raw, ctypes.byref(expected)) == 0

    params = cu.CUDA_GRAPH_INSTANTIATE_PARAMS(flags=flag)
    for created in (
        cu.cuGraphInstantiate(graph, flag),
        cu.cuGraphInstantiateWithParams(graph, params),
    ):
        flags = ok(cu.cuGraphExecGetFlags(gpu.own(created, cu.cuGraphExecDestroy)))
        assert int(flags) == expected.value


def test_a_graph_prints_itself(gpu, tmp_path):
    ok(cu.cuGraphDebugDotPrint(chain(gpu, gpu.alloc(4), 1)[0], tmp_path / "graph.dot", 0))
    assert "append_digit" in (tmp_path / "graph.dot").read_text()


@cuda13
def test_nodes_of_any_type_through_one_function(gpu):
    number, graph = gpu.alloc(4), gpu.graph()
    fill = cu.CUgraphNodeParams(type=C.CU_GRAPH_NODE_TYPE_MEMSET)
    fill.memset = cu.CUDA_MEMSET_NODE_PARAMS_v2(
        dst=number, value=4, elementSize=4, width=1, height=1, ctx=gpu.context
    )
    run = cu.CUgraphNodeParams(type=C.CU_GRAPH_NODE_TYPE_KERNEL)
    digit_node(number, 2, run.kernel)
    gc.collect()
    node = ok(
        cu.cuGraphAddNode(graph, [ok(cu.cuGraphAddNode(graph, [], None, 0, fill))], None, 1, run)
    )
    executable = gpu.instantiate(graph)
    replay(executable)
    assert read_int(number) == 42
    digit_node(number, 3, run.kernel)
    ok(cu.cuGraphExecNodeSetParams(executable, node, run))
    replay(executable)
    assert read_int(number) == 43


def add_conditional(gpu, graph, kind, size, default):
    assign = cu.CU_GRAPH_COND_ASSIGN_DEFAULT
    handle = ok(cu.cuGraphConditionalHandleCreate(graph, gpu.context, default, assign))
    params = cu.CUgraphNodeParams(type=C.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    params.conditional.handle, params.conditional.ctx = handle, gpu.context
    params.conditional.type, params.conditional.size = kind, size
    assert [int(body) for body in params.conditional.phGraph_out] == [0] * size
    ok(cu.cuGraphAddNode(graph, None, None, 0, params))
    return handle, params.conditional.phGraph_out


@cuda13
@pytest.mark.isolated
def test_a_switch_runs_the_chosen_body(gpu):
    number, graph = gpu.alloc(4), gpu.graph()
    _, bodies = add_conditional(gpu, graph, C.CU_GRAPH_COND_TYPE_SWITCH, 3, default=2)
    for digit, body in zip((5, 6, 7), bodies, strict=True):
        add_digit(body, number, digit)
    replay(gpu.instantiate(graph))
    assert read_int(number) == 7


@cuda13
@pytest.mark.isolated
def test_a_loop_runs_until_its_kernel_stops_it(gpu):
    number, left = gpu.alloc(4), gpu.upload(np.array([4], np.int32))
    graph, stream = gpu.graph(), gpu.stream()
    count_down = ok(cu.cuModuleGetFunction(gpu.module(cubin(COUNTDOWN)), "count_down"))
    kernel("append_digit")
    handle, (body,) = add_conditional(gpu, graph, C.CU_GRAPH_COND_TYPE_WHILE, 1, default=1)
    ok(cu.cuStreamBeginCaptureToGraph(stream, body, None, None, 0, GLOBAL))
    append_digit(number, 9, stream)
    launch(count_down, left, handle, stream=stream)
    ok(cu.cuStreamEndCapture(stream))
    replay(gpu.instantiate(graph))
    assert (read_int(number), download(left, np.int32, 1)[0]) == (9999, 0)
