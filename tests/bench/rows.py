"""What is timed: for each row, the statement that a user of each contestant would write.

The names in the statements come from contestants.py.
"""

from dataclasses import dataclass

CUBIND, SAFE, BINDINGS = "cubind", "cubind.safe", "cuda.bindings"
CTYPES, FLOOR, CORE, CUPY = "ctypes", "floor", "cuda.core", "CuPy"
TRITON, TORCH, TORCH_KERNEL = "Triton", "torch.add", "torch._compile_kernel"
V2 = "cuda.bindings._v2"  # private, and the fastest peer
NEED_A_GPU = (CORE, CUPY, TRITON, TORCH, TORCH_KERNEL)
CONTESTANTS = (CUBIND, SAFE, BINDINGS, V2, CTYPES, FLOOR, *NEED_A_GPU)


@dataclass
class Row:
    statements: dict[str, str]
    creates: bool
    framework: str | None  # whose arrays it takes, on a real GPU


ROWS: dict[str, Row] = {}


def row(name, status=None, *, creates=False, framework=None, **others):
    """`status` is for cubind and cuda.bindings; `...` means the same statement."""
    keys = {"safe": SAFE, "ctypes": CTYPES, "floor": FLOOR, "core": CORE, "cupy": CUPY}
    keys |= {"bindings": BINDINGS, "triton": TRITON, "torch": TORCH, "torch_kernel": TORCH_KERNEL}
    statements = {CUBIND: status, BINDINGS: status} if status else {}
    statements |= {keys[key]: status if text is ... else text for key, text in others.items()}
    ROWS[name] = Row(statements, creates, framework)


def typed_launch(count):
    return f"launch, {count} typed arguments"


def _launch(count, *last):
    return f"driver.cuLaunchKernel(k{count}, 1, 1, 1, 32, 1, 1, 0, stream, {', '.join(last)})"


def _typed_launch_row(count, **more):
    row(
        typed_launch(count),
        _launch(count, f"typed{count}", "0"),
        safe=_launch(count, f"typed{count}"),
        ctypes=f"cells = [type_(value) for value, type_ in zip(*typed{count})]\n"
        + _launch(count, f"(c_void_p * {count})(*map(addressof, cells))", "0"),
        core=f"launch(stream, config, k{count}, *flat{count})",
        cupy=f"k{count}((1,), (32,), flat{count})",
        **more,
    )


# The rows that have a floor.
row(
    "get current context",
    "driver.cuCtxGetCurrent()",
    safe=...,
    floor=...,
    ctypes="out = c_void_p(); driver.cuCtxGetCurrent(byref(out)); out.value",
)
row("set current context", "driver.cuCtxSetCurrent(context)", safe=..., floor=..., ctypes=...)
row(
    "device attribute",
    "driver.cuDeviceGetAttribute(multiprocessors, device)",
    safe=...,
    floor=...,
    ctypes="out = c_int(); driver.cuDeviceGetAttribute(byref(out), multiprocessors, device)\n"
    "out.value",
)
row(
    "event create and destroy",
    "driver.cuEventDestroy(driver.cuEventCreate(2)[1])",
    safe="driver.cuEventCreate(2).close()",
    floor=...,
    ctypes="out = c_void_p(); driver.cuEventCreate(byref(out), 2); driver.cuEventDestroy(out)",
    core="device.create_event().close()",
    creates=True,
)
row(
    "event record",
    "driver.cuEventRecord(event, stream)",
    safe=...,
    floor=...,
    ctypes=...,
    core="stream.record(event)",
    cupy="event.record(stream)",
)
row(
    "event record, int handles",
    "driver.cuEventRecord(event_int, stream_int)",
    safe=...,
    floor=...,
    ctypes=...,
)
row(
    "alloc and free, async",
    "driver.cuMemFreeAsync(driver.cuMemAllocAsync(256, stream)[1], stream)",
    safe="driver.cuMemAllocAsync(256, stream).close()",
    floor=...,
    ctypes="out = c_uint64(); driver.cuMemAllocAsync(byref(out), 256, stream)\n"
    "driver.cuMemFreeAsync(out, stream)",
    core="device.allocate(256, stream=stream).close()",
    creates=True,
)
row(
    "copy 64 B, address",
    "driver.cuMemcpyHtoDAsync(memory, host, 64, stream)",
    safe="driver.cuMemcpyHtoDAsync(memory, host, stream, ByteCount=64)",
    floor=...,
    ctypes=...,
    cupy="memory.copy_from_host_async(host, 64, stream)",
)
PACKED_LAUNCH = _launch(5, "packed", "0")
row("launch, packed arguments", PACKED_LAUNCH, safe=_launch(5, "packed"), floor=..., ctypes=...)
_typed_launch_row(5, floor=PACKED_LAUNCH)

# Three arrays and two scalars, on their framework's current stream. A peer that takes no tensors is
# given their addresses, as its users write it, and CuPy has arrays of its own.
FLAT_TENSORS, TYPED_TENSORS = "launch, 3 tensors, flat", "launch, 3 tensors, typed"
CUPY_ARRAYS = "launch, 3 CuPy arrays"
_ADDRESSES = "a.data_ptr(), b.data_ptr(), c.data_ptr()"
_RAW_KERNEL = "raw_kernel((1,), (32,), (x, y, z, two, seven))"
_ON_TORCH = "driver.cuLaunchKernel(k5, 1, 1, 1, 32, 1, 1, 0, torch_stream, {})"
_PEERS_ON_TENSORS = {
    "framework": "torch",
    "floor": _ON_TORCH.format("packed, 0"),
    "bindings": _ON_TORCH.format(f"(({_ADDRESSES}, 2.0, 7), types5), 0"),
    "core": f"launch(stream, config, k5, {_ADDRESSES}, two, seven)",
    "cupy": _RAW_KERNEL,
    "triton": "nothing[(1,)](a, b, c, 2.0, 7, num_warps=1)",
    "torch": "add(a, b, out=c)",
}
for _name, _given in (
    (FLAT_TENSORS, "(a, b, c, two, seven)"),
    (TYPED_TENSORS, "((a, b, c, 2.0, 7), types5)"),
):
    row(_name, _ON_TORCH.format(f"{_given}, 0"), safe=_ON_TORCH.format(_given), **_PEERS_ON_TENSORS)
# Given only tensors and Python numbers. The names are from operator_launch.py.
OPERATOR = "launch in an operator"
_NUMBERS = "float32(2.0), int32(7)"
row(
    OPERATOR,
    framework="torch",
    safe="kernel(1, 32, a, b, c, 2.0, 7)",
    floor=_PEERS_ON_TENSORS["floor"],
    bindings="driver.cuLaunchKernel(k5, 1, 1, 1, 32, 1, 1, 0, current_stream().cuda_stream, "
    f"(({_ADDRESSES}, 2.0, 7), types5), 0)",
    core=f"launch(wrapped(current_stream()), config, k5, {_ADDRESSES}, {_NUMBERS})",
    cupy=f"kernel((1,), (32,), ({_ADDRESSES}, {_NUMBERS}), stream=wrapped(current_stream()))",
    triton=_PEERS_ON_TENSORS["triton"],
    torch_kernel="kernel((1, 1, 1), (32, 1, 1), [a, b, c, 2.0, 7])",
)
row("read 3 tensors, no launch", floor="driver.describe(a, b, c)", framework="torch")
_ON_CUPY = "driver.cuLaunchKernel(k5, 1, 1, 1, 32, 1, 1, 0, cupy_stream, {})"
row(
    CUPY_ARRAYS,
    _ON_CUPY.format("(x, y, z, two, seven), 0"),
    safe=_ON_CUPY.format("(x, y, z, two, seven)"),
    bindings=_ON_CUPY.format("((x.data.ptr, y.data.ptr, z.data.ptr, 2.0, 7), types5), 0"),
    floor=_ON_CUPY.format("packed, 0"),
    cupy=_RAW_KERNEL,
    framework="cupy",
)

# Other calls.
_typed_launch_row(16)
_typed_launch_row(256)
row("launch, 5 flat arguments", safe=_launch(5, "flat5"))
row("launch, a Kernel's call", safe="kernel(1, 32, *flat5, stream=stream)")
row(
    "launch with attributes",
    "driver.cuLaunchKernelEx(config, k5, packed, 0)",
    safe="driver.cuLaunchKernelEx(config, k5, packed)",
    ctypes="driver.cuLaunchKernelEx(byref(config), k5, packed, 0)",
)
_FILL_CONFIG = (
    "c = driver.CUlaunchConfig(); c.gridDimX = c.gridDimY = c.gridDimZ = 1; c.blockDimX = 32\n"
    "c.hStream = stream\n"
)
_BUILD_CONFIG = _FILL_CONFIG + (
    "c.blockDimY = c.blockDimZ = 1\n"
    "a = driver.CUlaunchAttribute(); a.id = priority; a.value.priority = 0\n"
    "c.attrs = [a]; c.numAttrs = 1\n"
)
row(
    "fill attributes and launch",
    _BUILD_CONFIG + "driver.cuLaunchKernelEx(c, k5, typed5, 0)",
    safe=_BUILD_CONFIG + "driver.cuLaunchKernelEx(c, k5, typed5)",
)
row("event record, keywords", "driver.cuEventRecord(hEvent=event, hStream=stream)", safe=...)
row(
    "launch, keywords",
    "driver.cuLaunchKernel(f=k5, gridDimX=1, gridDimY=1, gridDimZ=1, blockDimX=32, blockDimY=1,"
    " blockDimZ=1, sharedMemBytes=0, hStream=stream, kernelParams=packed, extra=0)",
    safe=...,
)
row(
    "copy 64 B, buffer",
    "driver.cuMemcpyHtoDAsync(memory, host_buffer, 64, stream)",
    safe="driver.cuMemcpyHtoDAsync(memory, host_buffer, stream)",
    core="small.copy_from(host_buffer, stream=stream)",
)
row(
    "pointer attribute",
    "driver.cuPointerGetAttribute(ordinal, memory)",
    safe=...,
    ctypes="out = c_int(); driver.cuPointerGetAttribute(byref(out), ordinal, memory); out.value",
)
_TENSOR = "address, dims, strides, box, steps, interleave, swizzle, promotion, fill"
row(
    "encode a tensor map",
    f"driver.cuTensorMapEncodeTiled(float32, 2, {_TENSOR})",
    safe=f"driver.cuTensorMapEncodeTiled(float32, {_TENSOR})",
    ctypes="out = TensorMapRoom(); aligned = addressof(out) + 127 & -128\n"
    f"driver.cuTensorMapEncodeTiled(aligned, float32, 2, {_TENSOR})",
)
row(
    "build a graph of 8 kernels",
    "graph = driver.cuGraphCreate(0)[1]; last = []\n"
    "for _ in range(8): last = [driver.cuGraphAddKernelNode(graph, last, len(last), node)[1]]\n"
    "driver.cuGraphDestroy(graph)",
    safe="graph = driver.cuGraphCreate(0); last = []\n"
    "for _ in range(8): last = [driver.cuGraphAddKernelNode(graph, last, node)]\n"
    "del graph, last",
    ctypes="graph = c_void_p(); driver.cuGraphCreate(byref(graph), 0); last = None\n"
    "for n in range(8):\n"
    "    new = byref(c_void_p())\n"
    "    driver.cuGraphAddKernelNode(new, graph, last, n > 0, byref(node)); last = new\n"
    "driver.cuGraphDestroy(graph)",
    creates=True,
)

FAILURE = "a failure, raised and caught"
row(
    FAILURE,
    "driver.cuMemAlloc(0)",
    safe="try: driver.cuMemAlloc(0)\nexcept RuntimeError: pass",
    creates=True,
)

# Owners that are dropped rather than closed.
DROPS = ("event create and drop", "stream create and drop", "alloc and drop, async")
row(
    DROPS[0],
    safe="driver.cuEventCreate(2)",
    core="device.create_event()",
    cupy="cuda.Event(disable_timing=True)",
    creates=True,
)
row(
    DROPS[1],
    safe="driver.cuStreamCreate(1)",
    core="device.create_stream()",
    cupy="cuda.Stream(non_blocking=True)",
    creates=True,
)
row(
    DROPS[2],
    safe="driver.cuMemAllocAsync(256, stream)",
    core="device.allocate(256, stream=stream)",
    cupy="cuda.malloc_async(256)",
    creates=True,
)

# No driver call. cubind.safe has the same classes as cubind.
row("status check", "status != driver.CUresult.CUDA_SUCCESS")
row("enum from int", "driver.CUresult(700)")
row("enum name", "status.name")
row("enum value", "status.value")
row("enum flags", "blocking | untimed")
row("handle to int", "int(stream)")
row("struct create", "driver.CUDA_MEMCPY3D()")
row("member read", "config.blockDimX", ctypes=...)
row("member write", "config.blockDimX = 32", ctypes=...)
row("nested member write", "attribute.value.clusterDim.x = 1")
row("fill launch config", _FILL_CONFIG)

# The runtime. cuda.bindings has no cudaLaunchKernel.
RUNTIME = "runtime: "


def _runtime_row(name, status, **others):
    row(RUNTIME + name, status, **{"safe": ...} | others)


_runtime_row("get device", "runtime.cudaGetDevice()", floor=...)
_runtime_row("set device", "runtime.cudaSetDevice(0)", floor=...)
_runtime_row("last error", "runtime.cudaGetLastError()", floor=...)
_runtime_row("device attribute", "runtime.cudaDeviceGetAttribute(processors, 0)", floor=...)
_runtime_row(
    "event create and destroy",
    "runtime.cudaEventDestroy(runtime.cudaEventCreateWithFlags(2)[1])",
    safe="runtime.cudaEventCreateWithFlags(2).close()",
    floor=...,
    creates=True,
)
_runtime_row("event record", "runtime.cudaEventRecord(its_event, its_stream)", floor=...)
_runtime_row("stream synchronize", "runtime.cudaStreamSynchronize(its_stream)", floor=...)
_runtime_row(
    "alloc and free, async",
    "runtime.cudaFreeAsync(runtime.cudaMallocAsync(256, its_stream)[1], its_stream)",
    safe="runtime.cudaMallocAsync(256, its_stream).close()",
    floor=...,
    creates=True,
)
_COPY = "runtime.cudaMemcpyAsync(its_memory, {}, 64, to_device, its_stream)"
_runtime_row("copy 64 B, address", _COPY.format("host"), floor=...)
_runtime_row("set 64 B", "runtime.cudaMemsetAsync(its_memory, 0, 64, its_stream)", floor=...)
_runtime_row("copy 64 B, buffer", _COPY.format("host_buffer"))
_runtime_row("pointer attributes", "runtime.cudaPointerGetAttributes(its_memory)")
_runtime_row("device properties", "runtime.cudaGetDeviceProperties(0)")


def _v2_launch(count, arguments):
    return f"driver.launch_kernel(k{count}, 1, 1, 1, 32, 1, 1, 0, stream, {arguments}, 0)"


# It has no runtime, and takes plain ints for handles.
_IN_V2 = {
    "get current context": "driver.ctx_get_current()",
    "set current context": "driver.ctx_set_current(context)",
    "device attribute": "driver.device_get_attribute(multiprocessors, device)",
    "event create and destroy": "driver.event_destroy_v2(driver.event_create(2))",
    "event record": "driver.event_record(event, stream)",
    "event record, int handles": "driver.event_record(event_int, stream_int)",
    "event record, keywords": "driver.event_record(h_event=event, h_stream=stream)",
    "alloc and free, async": "driver.mem_free_async(driver.mem_alloc_async(256, stream), stream)",
    "copy 64 B, address": "driver.memcpy_htod_async_v2(memory, host, 64, stream)",
    "copy 64 B, buffer": "driver.memcpy_htod_async_v2(memory, host_buffer, 64, stream)",
    "launch, packed arguments": _v2_launch(5, "packed"),
    **{typed_launch(count): _v2_launch(count, f"typed{count}") for count in (5, 16, 256)},
    "launch with attributes": "driver.launch_kernel_ex(config, k5, packed, 0)",
    "pointer attribute": "driver.pointer_get_attribute(ordinal, memory)",
    "build a graph of 8 kernels": "graph = driver.graph_create(0); last = []\n"
    "for _ in range(8): last = [driver.graph_add_kernel_node_v2(graph, last, len(last), node)]\n"
    "driver.graph_destroy(graph)",
    FAILURE: "try: driver.mem_alloc_v2(0)\nexcept Exception: pass",
    "member read": "config.block_dim_x",
    "member write": "config.block_dim_x = 32",
}
for _name, _statement in _IN_V2.items():
    ROWS[_name].statements[V2] = _statement
