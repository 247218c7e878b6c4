"""The runtime's streams, events, launches, graphs and sharing between processes."""

import ctypes
import multiprocessing
import shutil
import subprocess

import numpy as np
import pytest

from cubind import driver as cu
from cubind import runtime as rt
from harness import (
    POINTER,
    append_digit,
    architecture,
    arguments,
    attribute,
    cubin,
    cuda13,
    download,
    kernel,
    read_int,
    require,
    require_hopper,
)
from runtime_harness import ANY_WAY, TO_DEVICE, TO_HOST, R, pool_properties, run, runtime_kernel
from toolchain import ok, text


def new_stream(gpu):
    return gpu.own(rt.cudaStreamCreateWithFlags(rt.cudaStreamNonBlocking), rt.cudaStreamDestroy)


def digit(number, value, stream=0):
    run("append_digit", number, np.int32(value), stream=stream)


def replay(gpu, graph, times=1):
    executable = gpu.own(rt.cudaGraphInstantiate(graph, 0), rt.cudaGraphExecDestroy)
    for _ in range(times):
        ok(rt.cudaGraphLaunch(executable, 0))
    ok(rt.cudaDeviceSynchronize())
    return executable


def digit_node(number, value):
    typed = (number, value), (POINTER, ctypes.c_int)
    return rt.cudaKernelNodeParams(func=runtime_kernel("append_digit"), kernelParams=typed)


def test_an_event_orders_the_streams_of_both_libraries(gpu):
    number, ours, drivers = gpu.alloc(4), new_stream(gpu), gpu.stream()
    start, end = (gpu.own(rt.cudaEventCreate(), rt.cudaEventDestroy) for _ in range(2))
    digit(number, 1, ours)
    kernel("append_digit")
    ok(rt.cudaEventRecord(start, ours))
    release = gpu.hold(ours)
    digit(number, 2, ours)
    ok(cu.cuEventRecord(end, ours))
    ok(rt.cudaStreamWaitEvent(drivers, end, 0))
    append_digit(number, 3, drivers)
    assert rt.cudaEventQuery(end) == rt.cudaStreamQuery(drivers) == (R.cudaErrorNotReady,)
    release()
    ok(rt.cudaStreamSynchronize(drivers))
    assert read_int(number) == 123
    assert 0 < ok(rt.cudaEventElapsedTime(start, end)) < 5000


def test_a_streams_priority(gpu):
    _, greatest = ok(rt.cudaDeviceGetStreamPriorityRange())
    stream = gpu.own(rt.cudaStreamCreateWithPriority(0, greatest), cu.cuStreamDestroy)
    assert ok(cu.cuStreamGetPriority(stream)) == greatest < 0
    assert (
        ok(rt.cudaStreamGetAttribute(stream, rt.cudaStreamAttributePriority)).priority == greatest
    )


def test_callbacks_run_in_order(gpu):
    stream, log = new_stream(gpu), []
    ok(rt.cudaLaunchHostFunc(stream, log.append, "first"))
    ok(rt.cudaStreamAddCallback(stream, lambda *given: log.append(given), "second", 0))
    ok(rt.cudaStreamSynchronize(stream))
    assert log == ["first", (stream, R.cudaSuccess, "second")]


@pytest.mark.isolated(CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM="1")
def test_the_per_thread_default_stream(gpu):
    number = gpu.alloc(4)
    digit(number, 1)
    assert ok(rt.cudaStreamGetId(0)) == ok(rt.cudaStreamGetId(rt.cudaStreamPerThread))
    ok(rt.cudaStreamBeginCapture(0, R.cudaStreamCaptureModeGlobal))  # not of the legacy stream
    digit(number, 2)
    replay(gpu, ok(rt.cudaStreamEndCapture(0)), 2)
    assert read_int(number) == 122


# CUDA 12's runtime launches no CUfunction.
@pytest.mark.parametrize("find", [runtime_kernel, pytest.param(kernel, marks=cuda13)])
def test_the_geometry_of_a_launch(gpu, find):
    out = gpu.alloc(32)
    ok(rt.cudaLaunchKernel(find("geometry"), (2, 3), rt.dim3(x=4, z=5), arguments(out), 96, 0))
    assert download(out, np.uint32, 8).tolist() == [2, 3, 1, 4, 1, 5, 96, 1]


def test_a_launch_with_attributes(gpu):
    require_hopper()
    out, cluster = gpu.alloc(32), rt.cudaLaunchAttribute(id=R.cudaLaunchAttributeClusterDimension)
    cluster.val.clusterDim.x, cluster.val.clusterDim.y, cluster.val.clusterDim.z = 2, 1, 1
    config = rt.cudaLaunchConfig_t(gridDim=4, blockDim=8, attrs=[cluster], numAttrs=1)
    ok(rt.cudaLaunchKernelExC(config, runtime_kernel("geometry"), arguments(out)))
    assert download(out, np.uint32, 8).tolist() == [4, 1, 1, 8, 1, 1, 0, 2]
    assert ok(rt.cudaOccupancyMaxActiveClusters(runtime_kernel("geometry"), config)) > 0


def test_a_cooperative_launch(gpu):
    blocks = attribute("MULTIPROCESSOR_COUNT")
    arrived, seen = gpu.alloc(4), gpu.alloc(4 * blocks)
    ok(
        rt.cudaLaunchCooperativeKernel(
            runtime_kernel("meet"), blocks, 1, arguments(arrived, seen), 0, 0
        )
    )
    assert (download(seen, np.int32, blocks) == blocks).all()


def test_a_library(gpu):
    runtime_kernel("add")  # skips, if the runtime has no libraries
    library = gpu.own(rt.cudaLibraryLoadData(cubin(), [], [], 0, [], [], 0), rt.cudaLibraryUnload)
    counter, size = ok(rt.cudaLibraryGetGlobal(library, "counter"))
    factor, _ = ok(rt.cudaLibraryGetGlobal(library, "factor"))
    ok(rt.cudaMemcpy(factor, np.array([6], np.int32), 4, TO_DEVICE))
    ok(rt.cudaLaunchKernel(ok(cu.cuLibraryGetKernel(library, "scale_counter")), 1, 1, None, 0, 0))
    assert (size, read_int(counter)) == (4, 42)
    kernels = ok(rt.cudaLibraryEnumerateKernels(ok(rt.cudaLibraryGetKernelCount(library)), library))
    add = ok(rt.cudaLibraryGetKernel(library, "add"))
    assert add in kernels and ok(rt.cudaFuncGetName(add)) == b"add"
    assert ok(rt.cudaFuncGetParamInfo(add, 3)) == (24, 4)
    assert ok(rt.cudaFuncGetAttributes(add)).binaryVersion == architecture()


HOST_CODE = """
__device__ int table[4] = {1, 2, 3, 4};
__global__ void scale(int factor) { table[threadIdx.x] *= factor; }
extern "C" const void *address_of_table() { return table; }
extern "C" const void *address_of_scale() { return (const void *)scale; }
"""


@pytest.mark.isolated
def test_the_kernels_and_symbols_of_compiled_host_code(gpu, tmp_path):
    from cubind.safe import runtime as safe_runtime

    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    if f"release {rt.CUDART_VERSION // 1000}." not in subprocess.getoutput("nvcc --version"):
        pytest.skip("nvcc would link the runtime of another major")
    (tmp_path / "host.cu").write_text(HOST_CODE)
    options = f"-shared -cudart=shared -Xcompiler=-fPIC -arch=sm_{architecture()} -o host.so"
    subprocess.run(["nvcc", *options.split(), "host.cu"], cwd=tmp_path, check=True)
    ok(rt.cudaSetDevice(0))
    host = ctypes.CDLL(str(tmp_path / "host.so"))
    host.address_of_table.restype = host.address_of_scale.restype = POINTER
    table, scale, back = host.address_of_table(), host.address_of_scale(), np.empty(4, np.int32)

    assert ok(rt.cudaGetSymbolSize(table)) == 16
    ok(rt.cudaMemcpyToSymbol(table, np.array([7], np.int32), 4, 8, TO_DEVICE))
    ok(rt.cudaLaunchKernel(scale, 1, 4, arguments(np.int32(2)), 0, 0))
    safe_runtime.cudaLaunchKernel(scale, 1, 4, (5,), 0, None)
    with pytest.raises(TypeError, match="takes 'int', not the float"):
        safe_runtime.cudaLaunchKernel(scale, 1, 4, (np.float32(5),), 0, None)
    ok(rt.cudaMemcpyFromSymbol(back, table, 16, 0, TO_HOST))
    assert back.tolist() == [10, 20, 70, 40]
    assert read_int(ok(rt.cudaGetSymbolAddress(table))) == 10

    graph = gpu.graph()
    first = ok(
        rt.cudaGraphAddKernelNode(
            graph, None, 0, rt.cudaKernelNodeParams(func=scale, kernelParams=arguments(np.int32(3)))
        )
    )
    assert safe_runtime.cudaGraphKernelNodeGetParams(first).func == scale
    ok(rt.cudaGraphAddMemcpyNodeFromSymbol(graph, [first], 1, back, table, 4, 0, TO_HOST))
    replay(gpu, graph)
    assert back[0] == 30
    assert text(ok(cu.cuFuncGetName(ok(rt.cudaGetFuncBySymbol(scale))))) == "_Z5scalei"


@cuda13
def test_a_graph_built_by_both_libraries(gpu):
    number, copied, log = gpu.alloc(4), gpu.pinned(np.int32, 1), []
    graph = gpu.own(rt.cudaGraphCreate(0), cu.cuGraphDestroy)
    fill = rt.cudaMemsetParams(dst=number, value=1, elementSize=4, width=1, height=1)
    first = ok(rt.cudaGraphAddMemsetNode(graph, None, 0, fill))
    second = ok(cu.cuGraphAddEmptyNode(graph, [first], 1))
    third = ok(rt.cudaGraphAddKernelNode(graph, [second], 1, digit_node(number, 2)))
    copy = ok(rt.cudaGraphAddMemcpyNode1D(graph, [third], 1, copied, number, 4, TO_HOST))
    report = rt.cudaGraphNodeParams(type=R.cudaGraphNodeTypeHost)
    report.host.fn, report.host.userData = lambda array: log.append(int(array[0])), copied
    last = ok(rt.cudaGraphAddNode(graph, [copy], None, 1, report))
    executable = replay(gpu, graph)
    ok(rt.cudaGraphExecKernelNodeSetParams(executable, third, digit_node(number, 7)))
    ok(cu.cuGraphLaunch(executable, 0))
    ok(rt.cudaDeviceSynchronize())
    assert log == [12, 17]

    assert set(ok(rt.cudaGraphGetNodes(graph, 5))[0]) == {first, second, third, copy, last}
    sources, targets, _, count = ok(rt.cudaGraphGetEdges(graph, 4))
    assert count == 4 and (second, third) in zip(sources, targets, strict=True)
    assert ok(rt.cudaGraphMemsetNodeGetParams(first)).dst == int(number)
    assert ok(rt.cudaGraphNodeGetType(third)) is R.cudaGraphNodeTypeKernel


def test_a_graph_that_allocates(gpu):
    require("MEMORY_POOLS_SUPPORTED")
    graph, out = gpu.graph(), gpu.alloc(4)
    allocation = rt.cudaMemAllocNodeParams(poolProps=pool_properties(), bytesize=4)
    node = ok(rt.cudaGraphAddMemAllocNode(graph, None, 0, allocation))
    fill = rt.cudaMemsetParams(dst=allocation.dptr, value=9, elementSize=4, width=1, height=1)
    node = ok(rt.cudaGraphAddMemsetNode(graph, [node], 1, fill))
    node = ok(rt.cudaGraphAddMemcpyNode1D(graph, [node], 1, out, allocation.dptr, 4, ANY_WAY))
    free = ok(rt.cudaGraphAddMemFreeNode(graph, [node], 1, allocation.dptr))
    replay(gpu, graph)
    assert read_int(out) == 9
    assert ok(rt.cudaGraphMemFreeNodeGetParams(free)) == allocation.dptr


def test_a_captured_callback_runs_on_every_replay(gpu):
    number, stream, log = gpu.alloc(4), new_stream(gpu), []
    digit(number, 1, stream)
    ok(rt.cudaStreamBeginCapture(stream, R.cudaStreamCaptureModeGlobal))
    digit(number, 2, stream)
    ok(rt.cudaLaunchHostFunc(stream, lambda word: log.append(word), "ran"))
    state, _, graph, last, *_ = ok(rt.cudaStreamGetCaptureInfo(stream))
    assert state is R.cudaStreamCaptureStatusActive
    assert [ok(rt.cudaGraphNodeGetType(node)) for node in last] == [R.cudaGraphNodeTypeHost]
    assert gpu.own(rt.cudaStreamEndCapture(stream), rt.cudaGraphDestroy) == graph
    ok(rt.cudaStreamSynchronize(stream))
    replay(gpu, graph, 3)
    assert (read_int(number), log) == (1222, ["ran"] * 3)


def append_in_child(memory_handle, event_handle):
    memory = ok(rt.cudaIpcOpenMemHandle(memory_handle, rt.cudaIpcMemLazyEnablePeerAccess))
    event, number = ok(rt.cudaIpcOpenEventHandle(event_handle)), np.empty(1, np.int32)
    ok(rt.cudaStreamWaitEvent(0, event, 0))
    ok(rt.cudaMemcpy(number, memory, 4, TO_HOST))
    ok(rt.cudaMemcpy(memory, number * 10 + 2, 4, TO_DEVICE))
    ok(rt.cudaDeviceSynchronize())
    ok(rt.cudaIpcCloseMemHandle(memory))


def test_another_process_uses_our_memory_and_event(gpu):
    number = cu.CUdeviceptr(gpu.own(rt.cudaMalloc(4), rt.cudaFree))
    flags = rt.cudaEventInterprocess | rt.cudaEventDisableTiming
    event = gpu.own(rt.cudaEventCreateWithFlags(flags), rt.cudaEventDestroy)
    ok(rt.cudaMemset(number, 0, 4))
    digit(number, 4)
    ok(rt.cudaEventRecord(event, 0))
    handles = ok(rt.cudaIpcGetMemHandle(number)), ok(rt.cudaIpcGetEventHandle(event))
    child = multiprocessing.get_context("spawn").Process(target=append_in_child, args=handles)
    child.start()
    child.join()
    assert (child.exitcode, read_int(number)) == (0, 42)


def test_the_profiler_starts_and_stops(gpu):
    assert cu.cuProfilerStart() == rt.cudaProfilerStop() == (0,)
    assert rt.cudaProfilerStart() == cu.cuProfilerStop() == (0,)
