"""The runtime's owners, and the driver's for graphics. Both libraries share one registry."""

import copy
import inspect

import numpy as np
import pytest

import cubind
from cubind import runtime as status_runtime
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from recipes import safe_function
from standin.shapes import matches
from sweeps.examples import FUNCTIONS, Example, keyword

# The functions that create something, what destroys it, and the driver's function that does too.
_RESOURCES = {
    "cudaMalloc cudaMallocManaged cudaMallocPitch cudaMalloc3D": ("cudaFree", "cuMemFree"),
    "cudaExternalMemoryGetMappedBuffer": ("cudaFree", "cuMemFree"),
    "cudaMemPoolImportPointer": ("cudaFree", None),
    "cudaMallocAsync cudaMallocFromPoolAsync": ("cudaFreeAsync", "cuMemFree"),
    "cudaIpcOpenMemHandle": ("cudaIpcCloseMemHandle", "cuIpcCloseMemHandle"),
    "cudaMallocHost cudaHostAlloc": ("cudaFreeHost", "cuMemFreeHost"),
    "cudaHostRegister": ("cudaHostUnregister", "cuMemHostUnregister"),
    "cudaMallocArray cudaMalloc3DArray": ("cudaFreeArray", "cuArrayDestroy"),
    "cuda*MipmappedArray": ("cudaFreeMipmappedArray", "cuMipmappedArrayDestroy"),
    "cuda*StreamCreate*": ("cudaStreamDestroy", "cuStreamDestroy"),
    "cudaEventCreate* cudaIpcOpenEventHandle": ("cudaEventDestroy", "cuEventDestroy"),
    "cudaImportExternalMemory": ("cudaDestroyExternalMemory", "cuDestroyExternalMemory"),
    "cudaImportExternalSemaphore": ("cudaDestroyExternalSemaphore", "cuDestroyExternalSemaphore"),
    "cudaMemPoolCreate": ("cudaMemPoolDestroy", "cuMemPoolDestroy"),
    "cudaMemPoolImportFromShareableHandle": ("cudaMemPoolDestroy", None),
    "cudaCreateTextureObject": ("cudaDestroyTextureObject", "cuTexObjectDestroy"),
    "cudaCreateSurfaceObject": ("cudaDestroySurfaceObject", "cuSurfObjectDestroy"),
    "cudaGraphCreate cudaGraphClone cudaStreamEndCapture": ("cudaGraphDestroy", "cuGraphDestroy"),
    "cudaGraphInstantiate*": ("cudaGraphExecDestroy", "cuGraphExecDestroy"),
    "cudaUserObjectCreate cudaUserObjectRetain": ("cudaUserObjectRelease", None),
    "cudaLibraryLoad*": ("cudaLibraryUnload", "cuLibraryUnload"),
    "cudaGreenCtxCreate": ("cudaExecutionCtxDestroy", None),
    "cudaLogsRegisterCallback": ("cudaLogsUnregisterCallback", "cuLogsUnregisterCallback"),
    "cudaDeviceRegisterAsyncNotification": ("cudaDeviceUnregisterAsyncNotification", None),
    "cudaGraphics*Register*": ("cudaGraphicsUnregisterResource", "cuGraphicsUnregisterResource"),
    "cudaEGLStreamConsumerConnect*": ("cudaEGLStreamConsumerDisconnect", None),
    "cudaEGLStreamProducerConnect": ("cudaEGLStreamProducerDisconnect", None),
    "cuGraphics*Register*": ("cuGraphicsUnregisterResource", "cudaGraphicsUnregisterResource"),
    "cuEGLStreamConsumerConnect*": ("cuEGLStreamConsumerDisconnect", None),
    "cuEGLStreamProducerConnect": ("cuEGLStreamProducerDisconnect", None),
    "cuEventCreateFromEGLSync": ("cuEventDestroy", "cudaEventDestroy"),
    "cuGLCtxCreate cuVDPAUCtxCreate": ("cuCtxDestroy", None),
}
NO_RESOURCE = "cudaCreateChannelDesc *ConditionalHandleCreate* cudaFree* *GraphicsResourceGet*"
RESOURCES = {
    name: row
    for patterns, row in reversed(_RESOURCES.items())
    for name in FUNCTIONS
    if matches(patterns, name) and not matches(NO_RESOURCE, name)
}
DEVICE_MEMORY = ("cudaFree", "cudaFreeAsync", "cudaIpcCloseMemHandle")
every_creator = pytest.mark.parametrize("name", RESOURCES)


def make(name):
    example, function = Example(cubind, FUNCTIONS[name]), safe_function(name)
    accepted = inspect.signature(function).parameters
    given = {keyword(example.function, key): value for key, value in example.arguments.items()}
    made = function(**{key: value for key, value in given.items() if key in accepted})
    return made.ptr if name == "cudaMalloc3D" else made[0] if name == "cudaMallocPitch" else made


def ended_values(standin, destroy):
    calls = standin.calls_of(destroy)
    return [value for call in calls for value in (*call.words.values(), *call.inputs.values())]


def test_the_table_has_every_function_that_creates():
    creating = "cudaMalloc* cuda*Create* cuda*Import* cuda*Open* cuda*Load* cudaHostAlloc"
    named = {name for name in FUNCTIONS if matches(f"{creating} cuda*Register*", name)}
    assert {name for name in named if not matches(f"{NO_RESOURCE} *BufferObject", name)} <= set(
        RESOURCES
    )


@every_creator
def test_closing_destroys_once(standin, name):
    owner, (destroy, _) = make(name), RESOURCES[name]
    value = int(owner)
    assert isinstance(owner, safe.Owner) and not standin.calls_of(destroy)
    owner.close()
    owner.close()
    assert len(standin.calls_of(destroy)) == 1 and value in ended_values(standin, destroy)


@pytest.mark.parametrize("name", [name for name in RESOURCES if "CtxCreate" not in name])
def test_dropping_destroys(standin, name):
    value = int(make(name))
    assert value in ended_values(standin, RESOURCES[name][0])


@pytest.mark.parametrize("name", [name for name, (_, other) in RESOURCES.items() if other])
def test_the_other_library_closes_the_owner(standin, name):
    owner, (destroy, other) = make(name), RESOURCES[name]
    safe_function(other)(owner)
    assert owner.is_closed
    del owner
    assert (len(standin.calls_of(destroy)), len(standin.calls_of(other))) == (0, 1)


def test_the_runtime_closes_the_drivers_owner_by_its_value(standin):
    memory = cu.cuMemAlloc(64)
    rt.cudaFree(int(memory))
    assert memory.is_closed
    del memory
    assert (len(standin.calls_of("cudaFree")), len(standin.calls_of("cuMemFree"))) == (1, 0)


def test_the_status_module_closes_an_owner_that_it_frees(standin):
    memory = rt.cudaMalloc(64)
    assert status_runtime.cudaFree(memory) == (0,) and memory.is_closed
    del memory
    assert len(standin.calls_of("cudaFree")) == 1


@pytest.mark.parametrize(
    "name", [name for name in RESOURCES if RESOURCES[name][0] in DEVICE_MEMORY]
)
def test_device_memory_is_no_host_buffer(standin, name):
    with make(name) as memory:
        assert type(memory) is cu.OwnedCUdeviceptr
        with pytest.raises(TypeError):
            memoryview(memory)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, f in FUNCTIONS.items()
        if matches("cuda*Get*", name) and "Attributes" not in name and "void **" in f.prototype
    ],
)
def test_nor_is_an_address_that_is_only_lent(name):
    made = make(name)
    address = made[0] if isinstance(made, tuple) else made
    assert isinstance(address, int | cu.CUdeviceptr)


def test_pinned_memory_is_a_buffer_of_its_size(standin):
    storage = np.zeros(64, "u1")
    standin.give("cudaMallocHost", ptr=storage.ctypes.data)
    with rt.cudaMallocHost(64) as memory:
        memoryview(memory)[63] = 7
        assert len(memoryview(memory)) == 64
    assert storage[63] == 7


def test_pitched_memory_lives_as_long_as_any_struct_that_has_it(standin):
    pitched = rt.cudaMalloc3D(rt.make_cudaExtent(4, 4, 4))
    assert pitched.pitch == standin.calls_of("cudaMalloc3D")[0].outputs["pitchedDevPtr"]["pitch"]
    params, twin = rt.cudaMemcpy3DParms(dstPtr=pitched), copy.copy(pitched)
    del pitched, twin
    assert not standin.calls_of("cudaFree")
    params.dstPtr.ptr.close()
    assert len(standin.calls_of("cudaFree")) == 1
    with pytest.raises(cubind.ClosedError):
        rt.cudaMemcpy3D(params)


def test_memory_keeps_a_stream_of_the_other_library(standin):
    memory = rt.cudaMallocAsync(64, cu.cuStreamCreate(1))
    assert not standin.calls_of("cuStreamDestroy")
    memory.close()
    ended = [
        call.function.name
        for call in standin.calls
        if matches("*Free* *Destroy", call.symbol.removesuffix("_v2"))
    ]
    assert ended == ["cudaFreeAsync", "cuStreamDestroy"]


def test_own_takes_a_handle_of_the_status_module(standin):
    _, stream = status_runtime.cudaStreamCreate()
    with safe.own(status_runtime.cudaStream_t(int(stream))) as owner:
        assert isinstance(owner, rt.cudaStream_t)
    assert ended_values(standin, "cuStreamDestroy")[0] == int(stream)


def test_the_address_of_host_code_never_reaches_the_driver(standin):
    standin.give("cudaGetKernel", kernelPtr=0x1000)
    standin.handlers |= dict.fromkeys(["cuKernelGetParamCount", "cuKernelGetFunction"], lambda _: 1)
    standin.handlers |= dict.fromkeys(["cuKernelGetParamInfo", "cuFuncGetParamInfo"], lambda _: 1)
    standin.handlers |= dict.fromkeys(["cuFuncGetParamCount", "cuFuncGetAttribute"], lambda _: 1)
    rt.cudaLaunchKernel(0x5000, 1, 1, (), 0, None)
    given = [
        word
        for call in standin.calls
        if call.function.library == "driver"
        for word in call.words.values()
    ]
    assert 0x1000 in given and 0x5000 not in given
