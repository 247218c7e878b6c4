"""Shows a call of the runtime's as the driver's call that does the same."""

from dataclasses import replace

from standin.headers import functions

# Otherwise cudaX is cuX. The parameters are in the same order.
DRIVER_NAMES = {
    "cudaDeviceSynchronize": "cuCtxSynchronize",
    "cudaEventCreateWithFlags": "cuEventCreate",
    "cudaFree": "cuMemFree",
    "cudaFreeAsync": "cuMemFreeAsync",
    "cudaFreeHost": "cuMemFreeHost",
    "cudaMalloc": "cuMemAlloc",
    "cudaMallocAsync": "cuMemAllocAsync",
    "cudaMallocFromPoolAsync": "cuMemAllocFromPoolAsync",
    "cudaMallocHost": "cuMemAllocHost",
    "cudaMemsetAsync": "cuMemsetD8Async",
    "cudaStreamCreateWithFlags": "cuStreamCreate",
}
# These say the same to the model as the driver's function, in other parameters.
ALIKE = {
    "cudaLaunchKernel": ("cuLaunchKernel", {"func": "f", "args": "kernelParams"}),
}


class DriverCall:
    def __init__(self, call, function, renamed):
        self._call, self._original = call, {new: old for old, new in renamed.items()}
        self.function = replace(function, parameters=rename(call.function.parameters, renamed))
        self.inputs, self.words = rename(call.inputs, renamed), rename(call.words, renamed)
        self.outputs = rename(call.outputs, renamed)

    def __repr__(self):
        return repr(self._call)

    def give(self, **outputs):
        self._call.give(**rename(outputs, self._original))


def rename(values, names):
    return {names.get(name, name): value for name, value in values.items()}


def as_driver_call(call):
    name = call.function.name
    if call.function.library != "runtime":
        return call
    if name in ALIKE:
        return DriverCall(call, functions()[ALIKE[name][0]], ALIKE[name][1])
    function = functions().get(DRIVER_NAMES.get(name, name.replace("cuda", "cu", 1)))
    if not function:
        return call
    renamed = dict(zip(call.function.parameters, function.parameters, strict=False))
    return DriverCall(call, function, renamed)
