"""The driver through ctypes: a contestant, and a neutral way to set up and synchronize."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from types import SimpleNamespace

import workload


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("pad", c_int), ("value", c_int), ("rest", c_int * 15))


_GEOMETRY = [
    *((f"{part}Dim{axis}", c_uint) for part in ("grid", "block") for axis in "XYZ"),
    ("sharedMemBytes", c_uint),
]


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        *_GEOMETRY,
        ("hStream", c_void_p),
        ("attrs", POINTER(LaunchAttribute)),
        ("numAttrs", c_uint),
    )


class KernelNodeParams(ctypes.Structure):
    _fields_ = (
        ("func", c_void_p),
        *_GEOMETRY,
        *((name, c_void_p) for name in ("kernelParams", "extra", "kern", "ctx")),
    )


_SIGNATURES = {
    "cuCtxGetCurrent": [c_void_p],
    "cuCtxSetCurrent": [c_void_p],
    "cuCtxSynchronize": [],
    "cuDeviceGetAttribute": [c_void_p, c_int, c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDevicePrimaryCtxRetain": [c_void_p, c_int],
    "cuDriverGetVersion": [c_void_p],
    "cuEventCreate": [c_void_p, c_uint],
    "cuEventDestroy_v2": [c_void_p],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuGraphAddKernelNode_v2": [*[c_void_p] * 3, c_size_t, c_void_p],
    "cuGraphCreate": [c_void_p, c_uint],
    "cuGraphDestroy": [c_void_p],
    "cuInit": [c_uint],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, *[c_void_p] * 3],
    "cuLaunchKernelEx": [c_void_p] * 4,
    "cuMemAllocAsync": [c_void_p, c_size_t, c_void_p],
    "cuMemAllocHost_v2": [c_void_p, c_size_t],
    "cuMemAlloc_v2": [c_void_p, c_size_t],
    "cuMemFreeAsync": [c_uint64, c_void_p],
    "cuMemcpyHtoDAsync_v2": [c_uint64, c_void_p, c_size_t, c_void_p],
    "cuModuleGetFunction": [c_void_p, c_void_p, c_char_p],
    "cuModuleLoadData": [c_void_p, c_char_p],
    "cuPointerGetAttribute": [c_void_p, c_int, c_uint64],
    "cuStreamCreate": [c_void_p, c_uint],
    "cuTensorMapEncodeTiled": [c_void_p, c_int, c_uint, *[c_void_p] * 5, *[c_int] * 4],
}


def load(loader=ctypes.CDLL):
    library = loader("libcuda.so.1")
    driver = SimpleNamespace()
    for symbol, types in _SIGNATURES.items():
        function = getattr(library, symbol)
        function.argtypes = types
        setattr(driver, symbol.removesuffix("_v2"), function)
    return driver


def check(function, result):
    """`result` is a status, or a tuple that starts with one."""
    status = result[0] if isinstance(result, tuple) else result
    if int(status) != 0:
        raise RuntimeError(f"{function} gave {status!r}")
    return result


class Gpu:
    """Device 0, with its primary context made current."""

    def __init__(self):
        self.driver = load()
        self.call("cuInit", 0)
        self.context = self.output("cuDevicePrimaryCtxRetain", 0)
        self.call("cuCtxSetCurrent", self.context)

    def call(self, function, *arguments):
        check(function, getattr(self.driver, function)(*arguments))

    def output(self, function, *arguments):
        value = c_uint64()
        self.call(function, ctypes.byref(value), *arguments)
        return value.value

    def describe(self):
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), 0)
        major, rest = divmod(self.output("cuDriverGetVersion"), 1000)
        return f"{name.value.decode()}, CUDA {major}.{rest // 10}"

    def new_handles(self):
        """Integers, under the names that the rows use. They last as long as the process."""
        stream = self.output("cuStreamCreate", 1)
        module = self.output("cuModuleLoadData", workload.PTX)
        # An empty pool gives its memory back at every synchronization.
        self.output("cuMemAllocAsync", 256, stream)
        return {
            "device": 0,
            "context": self.context,
            "stream": stream,
            "event": self.output("cuEventCreate", 2),
            "memory": self.output("cuMemAlloc", workload.DEVICE_BYTES),
            "host": self.output("cuMemAllocHost", workload.HOST_BYTES),
        } | {
            f"k{count}": self.output("cuModuleGetFunction", module, b"k%d" % count)
            for count in workload.ARGUMENT_COUNTS
        }
