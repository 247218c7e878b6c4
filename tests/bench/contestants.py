"""For each contestant, the names that its statements in rows.py use.

cubind, cuda.bindings, ctypes and the floor work on the same handles. The others own theirs.
"""

import ctypes
import importlib
import tempfile
import timeit

import ctypes_driver
import frameworks
import null_runtime
import operator_launch
import rows
import workload
from workload import ARGUMENT_COUNTS, DEVICE_BYTES, HOST_BYTES

_KERNELS = [f"k{count}" for count in ARGUMENT_COUNTS]
# name: (enum, enumerator, the value for contestants that have no enums)
_ENUMERATORS = {
    "multiprocessors": ("CUdevice_attribute", "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT", 16),
    "ordinal": ("CUpointer_attribute", "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL", 9),
    "priority": ("CUlaunchAttributeID", "CU_LAUNCH_ATTRIBUTE_PRIORITY", 8),
    "cooperative": ("CUlaunchAttributeID", "CU_LAUNCH_ATTRIBUTE_COOPERATIVE", 2),
    "float32": ("CUtensorMapDataType", "CU_TENSOR_MAP_DATA_TYPE_FLOAT32", 7),
    "interleave": ("CUtensorMapInterleave", "CU_TENSOR_MAP_INTERLEAVE_NONE", 0),
    "swizzle": ("CUtensorMapSwizzle", "CU_TENSOR_MAP_SWIZZLE_NONE", 0),
    "promotion": ("CUtensorMapL2promotion", "CU_TENSOR_MAP_L2_PROMOTION_NONE", 0),
    "fill": ("CUtensorMapFloatOOBfill", "CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE", 0),
    "blocking": ("CUevent_flags", "CU_EVENT_BLOCKING_SYNC", 1),
    "untimed": ("CUevent_flags", "CU_EVENT_DISABLE_TIMING", 2),
    "status": ("CUresult", "CUDA_SUCCESS", 0),
}
_RUNTIME_ENUMERATORS = {
    "processors": ("cudaDeviceAttr", "cudaDevAttrMultiProcessorCount", 16),
    "to_device": ("cudaMemcpyKind", "cudaMemcpyHostToDevice", 1),
}


def _with_plain_values(names):
    address = int(names["memory"])
    cells = [
        type_(value) for value, type_ in zip(*workload.typed_arguments(5, address), strict=True)
    ]
    table = (ctypes.c_void_p * 5)(*map(ctypes.addressof, cells))
    return {
        **{name: value for name, (_, _, value) in _ENUMERATORS.items()},
        **{f"typed{count}": workload.typed_arguments(count, address) for count in ARGUMENT_COUNTS},
        **names,
        "address": address,
        "event_int": int(names["event"]),
        "stream_int": int(names["stream"]),
        "host_buffer": memoryview((ctypes.c_char * HOST_BYTES).from_address(names["host"])),
        "packed": ctypes.addressof(table),
        "behind_packed": (cells, table),
    }


def _structs(names, config, attributes, node, as_list):
    for struct in config, node:
        struct.gridDimX = struct.gridDimY = struct.gridDimZ = 1
        struct.blockDimX, struct.blockDimY, struct.blockDimZ = 32, 1, 1
    attributes[0].id, attributes[1].id = names["priority"], names["cooperative"]
    config.hStream, config.attrs, config.numAttrs = names["stream"], as_list(attributes), 2
    node.func, node.kernelParams = names["k5"], names["packed"]
    return {"config": config, "node": node}


def _tensor_shape(wide, narrow):
    return {
        "dims": wide([64, 32]),
        "strides": wide([256]),
        "box": narrow([16, 4]),
        "steps": narrow([1, 1]),
    }


def _with_classes(driver, handles):
    names = _with_plain_values(handles) | {"driver": driver}
    for name, (enum, enumerator, _) in _ENUMERATORS.items():
        names[name] = getattr(getattr(driver, enum), enumerator)
    attributes = [driver.CUlaunchAttribute(), driver.CUlaunchAttribute()]
    node = driver.CUDA_KERNEL_NODE_PARAMS()
    return {
        **names,
        **_structs(names, driver.CUlaunchConfig(), attributes, node, list),
        # cuda.bindings takes no plain ints here.
        **_tensor_shape(
            lambda items: list(map(driver.cuuint64_t, items)),
            lambda items: list(map(driver.cuuint32_t, items)),
        ),
        "attribute": driver.CUlaunchAttribute(),
    }


def _with_runtime(runtime, stream, event, memory):
    """cuda.bindings has classes of its own for the runtime's handles."""
    names = {"runtime": runtime, "its_stream": stream, "its_event": event, "its_memory": memory}
    for name, (enum, enumerator, value) in _RUNTIME_ENUMERATORS.items():
        names[name] = (
            getattr(getattr(runtime, enum), enumerator) if hasattr(runtime, enum) else value
        )
    return names


def _status_module(package, handles):
    if package == rows.BINDINGS:
        null_runtime.divert_peer_if_in_use()
    driver, runtime = (
        importlib.import_module(f"{package}.{name}") for name in ("driver", "runtime")
    )
    stream, event = runtime.cudaStream_t(handles["stream"]), runtime.cudaEvent_t(handles["event"])
    classes = dict.fromkeys(_KERNELS, driver.CUfunction) | {
        "device": driver.CUdevice,
        "context": driver.CUcontext,
        "stream": driver.CUstream,
        "event": driver.CUevent,
        "memory": driver.CUdeviceptr,
        "host": int,
    }
    names = _with_classes(driver, {name: classes[name](value) for name, value in handles.items()})
    return names | _with_runtime(runtime, stream, event, handles["memory"])


def _safe(_):
    driver = importlib.import_module("cubind.safe.driver")
    device = driver.cuDeviceGet(0)
    module, host = driver.cuModuleLoadData(workload.PTX), driver.cuMemAllocHost(HOST_BYTES)
    owners = {
        "device": device,
        "context": driver.cuDevicePrimaryCtxRetain(device),
        "stream": driver.cuStreamCreate(1),
        "event": driver.cuEventCreate(2),
        "memory": driver.cuMemAlloc(DEVICE_BYTES),
        "host": int(host),
        "behind_host": host,
    } | {name: driver.cuModuleGetFunction(module, name) for name in _KERNELS}
    runtime = importlib.import_module("cubind.safe.runtime")
    names = _with_classes(driver, owners)
    # That took their numbers. Work on such owners costs more, which queued_work.py shows.
    stream, memory = driver.cuStreamCreate(1), driver.cuMemAlloc(DEVICE_BYTES)
    names["config"].hStream = stream
    return {
        **names,
        **_with_runtime(runtime, stream, owners["event"], memory),
        "stream": stream,
        "memory": memory,
        "behind_numbers": owners,
        "flat5": workload.numpy_arguments(5, memory),
        "kernel": importlib.import_module(rows.SAFE).Kernel(owners["k5"]),
    }


def _second_peer(handles):
    driver = importlib.import_module(f"{rows.V2}.driver")
    names = _with_plain_values(handles) | {"driver": driver}
    config, node = driver.LaunchConfig(), driver.KernelNodeParams_v2()
    attributes = (ctypes_driver.LaunchAttribute * 2)((names["priority"],), (names["cooperative"],))
    for struct in config, node:
        struct.grid_dim_x = struct.grid_dim_y = struct.grid_dim_z = 1
        struct.block_dim_x, struct.block_dim_y, struct.block_dim_z = 32, 1, 1
    config.h_stream, config.num_attrs = names["stream"], 2
    config.attrs = ctypes.addressof(attributes)
    node.func, node.kernel_params = names["k5"], names["packed"]
    return names | {"config": config, "node": node, "behind_config": attributes}


def _floor(handles):
    floor = importlib.import_module("floor")
    importlib.import_module("cubind.runtime").cudaRuntimeGetVersion()  # loads it for the floor
    names = _with_runtime(floor, handles["stream"], handles["event"], handles["memory"])
    return _with_plain_values(handles) | names | {"driver": floor}


def _ctypes(handles):
    def array_of(type_):
        return lambda items: (type_ * len(items))(*items)

    names = _with_plain_values(handles)
    config, node = ctypes_driver.LaunchConfig(), ctypes_driver.KernelNodeParams()
    attributes = [ctypes_driver.LaunchAttribute(), ctypes_driver.LaunchAttribute()]
    return {
        **vars(ctypes),
        **names,
        **_structs(names, config, attributes, node, array_of(ctypes_driver.LaunchAttribute)),
        **_tensor_shape(array_of(ctypes.c_uint64), array_of(ctypes.c_uint32)),
        "driver": ctypes_driver.load(),
        "TensorMapRoom": ctypes.c_char * 256,
    }


def _kernels_and_arguments(get_kernel, memory):
    return {name: get_kernel(name) for name in _KERNELS} | {
        f"flat{count}": workload.numpy_arguments(count, memory) for count in ARGUMENT_COUNTS
    }


def _core(_):
    core = importlib.import_module("cuda.core")
    device = core.Device(0)
    device.set_current()
    stream = device.create_stream()
    code = core.ObjectCode.from_ptx(workload.PTX)
    memory = device.allocate(DEVICE_BYTES, stream=stream)
    return _kernels_and_arguments(code.get_kernel, memory) | {
        "launch": core.launch,
        "config": core.LaunchConfig(grid=1, block=32),
        "device": device,
        "stream": stream,
        "event": device.create_event(),
        "small": device.allocate(HOST_BYTES, stream=stream),
        "host_buffer": core.LegacyPinnedMemoryResource().allocate(HOST_BYTES),
        "behind_kernels": code,
    }


def _cupy(handles):
    cupy = importlib.import_module("cupy")
    shared = frameworks.cupy_arrays()
    array = cupy.empty(DEVICE_BYTES, dtype="uint8")
    # CuPy reads the file when it pleases, so the file stays.
    file = tempfile.NamedTemporaryFile(suffix=".ptx")
    file.write(workload.PTX)
    file.flush()
    module = cupy.RawModule(path=file.name)
    return _kernels_and_arguments(module.get_function, array) | {
        **shared,
        "raw_kernel": module.get_function("k5"),
        "cuda": cupy.cuda,
        "stream": cupy.cuda.get_current_stream(),
        "event": cupy.cuda.Event(disable_timing=True),
        "memory": array.data,
        "host": handles["host"],
        "behind_kernels": (file, module),
    }


class _Checked:
    """Stands for a module whose functions return a status, and raises unless that is 0."""

    def __init__(self, driver):
        self._driver = driver

    def __getattr__(self, name):
        found = getattr(self._driver, name)
        if not name.startswith("cu"):
            return found
        return lambda *args, **keywords: ctypes_driver.check(name, found(*args, **keywords))


class Contestant:
    def __init__(self, name, handles):
        set_up = {rows.SAFE: _safe, rows.FLOOR: _floor, rows.CTYPES: _ctypes}
        set_up |= {rows.CORE: _core, rows.CUPY: _cupy, rows.V2: _second_peer}
        set_up |= {rows.TORCH: frameworks.torch_add, rows.TRITON: frameworks.triton_kernel}
        set_up[rows.TORCH_KERNEL] = lambda _: {}
        self.name = name
        self.names = set_up[name](handles) if name in set_up else _status_module(name, handles)

    def verify(self, row):
        """Runs the row once, and raises if any call in it fails."""
        if row != rows.FAILURE:
            self._timer(row, self.checked(self.names)).timeit(1)

    def checked(self, names):
        if self.name in (rows.SAFE, rows.V2, *rows.NEED_A_GPU):
            return names
        return names | {key: _Checked(names[key]) for key in ("driver", "runtime") if key in names}

    def timer(self, row):
        return self._timer(row, self.names)

    def _timer(self, row, names):
        if framework := rows.ROWS[row].framework:
            names = frameworks.ARRAYS[framework]() | names
        if row == rows.OPERATOR:
            names = names | operator_launch.names(self.name)
        return timeit.Timer(rows.ROWS[row].statements[self.name], globals=names)
