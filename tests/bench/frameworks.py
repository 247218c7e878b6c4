"""The arrays that the launches take, and the frameworks' own ways to launch on them."""

import ctypes
import functools
import importlib

import workload

ITEMS = 32


def _scalars():
    *_, two, seven = workload.numpy_arguments(5, None)
    types = workload.repeat(5, ctypes.c_void_p, ctypes.c_float, ctypes.c_uint32)
    return {"two": two, "seven": seven, "types5": types}


@functools.cache
def torch_tensors():
    torch = importlib.import_module("torch")
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream is slower to launch on
    tensors = {name: torch.ones(ITEMS, device="cuda") for name in "abc"}
    return _scalars() | tensors | {"torch_stream": torch.cuda.current_stream().cuda_stream}


@functools.cache
def _cupy_stream():
    return importlib.import_module("cupy").cuda.Stream(non_blocking=True)


def cupy_arrays():
    cupy, stream = importlib.import_module("cupy"), _cupy_stream()
    stream.use()  # again for each row, since the end of a `with` of CuPy's undoes it
    arrays = {name: cupy.empty(ITEMS, "float32") for name in "xyz"}
    return _scalars() | arrays | {"cupy_stream": stream.ptr}


ARRAYS = {"torch": torch_tensors, "cupy": cupy_arrays}


def torch_add(_):
    return {"add": importlib.import_module("torch").add}


def triton_kernel(_):
    @importlib.import_module("triton").jit
    def nothing(a, b, c, real, integer):
        pass

    return {"nothing": nothing}
