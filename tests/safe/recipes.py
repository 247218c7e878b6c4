"""How to get each owned and each lent handle from cubind.safe."""

from dataclasses import dataclass

import numpy as np
import pytest

from cubind.safe import driver as cu
from cubind.safe import nvjitlink, nvrtc, runtime
from model.tables import CREATES
from standin.headers import functions

SIZE = 4096
MODULES = {"driver": cu, "nvrtc": nvrtc, "nvjitlink": nvjitlink, "runtime": runtime}
CONTEXTS = ("cuDevicePrimaryCtxRetain", "cuCtxCreate", "cuCtxAttach", "cuGreenCtxCreate")


def safe_function(name):
    return getattr(MODULES[functions()[name].library], name)


@dataclass
class Recipe:
    """
    build: takes the function and an owner from each of the recipes in `parents`.
    destroy: the C function, and `also`: its arguments, given the owner.
    """

    destroy: str | None
    build: object
    parents: tuple = ()
    also: object = lambda owner: (owner,)


def given(*arguments):
    return lambda function, *parents: function(*parents, *arguments)


def ignore(*_):
    pass


def location(device=0):
    return cu.CUmemLocation(type=cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, id=device)


def new_pool(device=0, handle_types=1):
    return cu.cuMemPoolCreate(
        cu.CUmemPoolProps(allocType=1, location=location(device), handleTypes=handle_types)
    )


def new_context(function=cu.cuCtxCreate):
    """Leaves the current context as it was."""
    plain = function is cu.cuCtxCreate and cu.CUDA_VERSION < 13000
    context = function(0, 0) if plain else function(None, 0, 0)
    cu.cuCtxPopCurrent()
    return context


def new_kernel(*sizes):
    return cu.cuModuleGetFunction(make("cuModuleLoadData"), "_".join(map(str, ("kernel", *sizes))))


def launch(function, *values, stream=None):
    cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, values)


def imported_pool(function):
    with new_pool() as pool, open(cu.cuMemPoolExportToShareableHandle(pool, 1, 0)) as file:
        return function(file.fileno(), 1, 0)


def export_data():
    with make("cuMemAllocFromPoolAsync") as memory:
        return cu.cuMemPoolExportPointer(memory)


def captured(function):
    with cu.cuStreamCreate(1) as stream:
        cu.cuStreamBeginCapture(stream, 2)
        return function(stream)


def backed_by_array(array):
    description = cu.CUDA_RESOURCE_DESC()
    description.res.array.hArray = array
    return description


def backed_by_memory(memory):
    description = cu.CUDA_RESOURCE_DESC(resType=cu.CUresourcetype.CU_RESOURCE_TYPE_LINEAR)
    description.res.linear.devPtr = memory
    return description


def struct(name):
    """Some structs are missing from some releases, so they are made late."""
    return lambda function, *parents: function(*parents, getattr(cu, name)())


def by_name(table):
    return {name: row for names, row in table.items() for name in names.split()}


MODULE, LIBRARY, GRAPH = ("cuModuleLoadData",), ("cuLibraryLoadData",), ("cuGraphCreate",)
EXTERNAL, IDS = ("cuImportExternalMemory",), ("cuLogicalEndpointIdReserve",)

OWNED = {
    "cuDevicePrimaryCtxRetain": Recipe("cuDevicePrimaryCtxRelease", given(1), also=lambda _: (1,)),
    "cuCtxCreate cuCtxCreate_v3 cuCtxCreate_v4": Recipe("cuCtxDestroy", new_context),
    "cuCtxAttach": Recipe("cuCtxDetach", given(0)),
    "cuGreenCtxCreate": Recipe("cuGreenCtxDestroy", given(1, 0, 1)),
    "cuModuleLoad": Recipe("cuModuleUnload", given("file")),
    "cuModuleLoadData cuModuleLoadDataEx": Recipe("cuModuleUnload", given(b"image\0")),
    "cuModuleLoadFatBinary": Recipe("cuModuleUnload", given(b"image\0")),
    "cuLinkCreate": Recipe("cuLinkDestroy", given()),
    "cuLibraryLoadData cuLibraryLoadFromFile": Recipe("cuLibraryUnload", given(b"image\0")),
    "cuMemAlloc": Recipe("cuMemFree", given(SIZE)),
    "cuMemAllocManaged": Recipe("cuMemFree", given(SIZE, 1)),
    "cuMemAllocPitch": Recipe("cuMemFree", lambda f: f(64, 64, 4)[0]),
    "cuMemAllocAsync": Recipe(
        "cuMemFreeAsync", lambda f, s: f(SIZE, s), ("cuStreamCreate",), lambda memory: (memory, 0)
    ),
    "cuMemAllocFromPoolAsync": Recipe(
        "cuMemFreeAsync",
        lambda f, pool, stream: f(SIZE, pool, stream),
        ("cuMemPoolCreate", "cuStreamCreate"),
        lambda memory: (memory, 0),
    ),
    "cuMemPoolImportPointer": Recipe(
        "cuMemFree", lambda f, pool: f(pool, export_data()), ("cuMemPoolImportFromShareableHandle",)
    ),
    "cuExternalMemoryGetMappedBuffer": Recipe(
        "cuMemFree", struct("CUDA_EXTERNAL_MEMORY_BUFFER_DESC"), EXTERNAL
    ),
    "cuMemAllocHost": Recipe("cuMemFreeHost", given(64)),
    "cuMemHostAlloc": Recipe("cuMemFreeHost", given(64, 0)),
    "cuMemHostRegister": Recipe("cuMemHostUnregister", lambda f: f(remember(np.zeros(8)), 0)),
    "cuIpcOpenMemHandle": Recipe("cuIpcCloseMemHandle", given(cu.CUipcMemHandle(), 1)),
    "cuArrayCreate": Recipe("cuArrayDestroy", struct("CUDA_ARRAY_DESCRIPTOR")),
    "cuArray3DCreate": Recipe("cuArrayDestroy", struct("CUDA_ARRAY3D_DESCRIPTOR")),
    "cuMipmappedArrayCreate": Recipe(
        "cuMipmappedArrayDestroy", given(cu.CUDA_ARRAY3D_DESCRIPTOR(), 2)
    ),
    "cuExternalMemoryGetMappedMipmappedArray": Recipe(
        "cuMipmappedArrayDestroy", struct("CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC"), EXTERNAL
    ),
    "cuMemAddressReserve": Recipe(
        "cuMemAddressFree", given(SIZE, 0, 0, 0), also=lambda start: (start, SIZE)
    ),
    "cuMemCreate": Recipe("cuMemRelease", given(SIZE, cu.CUmemAllocationProp(), 0)),
    "cuMemImportFromShareableHandle": Recipe("cuMemRelease", given(3, 1)),
    "cuMemRetainAllocationHandle": Recipe("cuMemRelease", given(SIZE)),
    "cuMulticastCreate": Recipe("cuMemRelease", struct("CUmulticastObjectProp")),
    "cuMemMap": Recipe(
        "cuMemUnmap",
        lambda f, start, physical: f(start, SIZE, 0, physical, 0),
        ("cuMemAddressReserve", "cuMemCreate"),
        lambda start: (start, SIZE),
    ),
    "cuMemPoolCreate": Recipe("cuMemPoolDestroy", lambda _: new_pool()),
    "cuMemPoolImportFromShareableHandle": Recipe("cuMemPoolDestroy", imported_pool),
    "cuLogicalEndpointIdReserve": Recipe(
        "cuLogicalEndpointIdRelease", given(3), also=lambda first: (first, 3)
    ),
    "cuLogicalEndpointCreate": Recipe(
        "cuLogicalEndpointDestroy", struct("CUlogicalEndpointProp"), IDS
    ),
    "cuLogicalEndpointImport": Recipe("cuLogicalEndpointDestroy", given(SIZE, 1), IDS),
    "cuStreamCreate": Recipe("cuStreamDestroy", given(1)),
    "cuStreamCreateWithPriority": Recipe("cuStreamDestroy", given(1, 0)),
    "cuGreenCtxStreamCreate": Recipe("cuStreamDestroy", given(1, 0), ("cuGreenCtxCreate",)),
    "cuEventCreate": Recipe("cuEventDestroy", given(0)),
    "cuIpcOpenEventHandle": Recipe("cuEventDestroy", struct("CUipcEventHandle")),
    "cuImportExternalMemory": Recipe(
        "cuDestroyExternalMemory", struct("CUDA_EXTERNAL_MEMORY_HANDLE_DESC")
    ),
    "cuImportExternalSemaphore": Recipe(
        "cuDestroyExternalSemaphore", struct("CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC")
    ),
    "cuGraphCreate": Recipe("cuGraphDestroy", given(0)),
    "cuStreamEndCapture": Recipe("cuGraphDestroy", captured),
    "cuGraphClone": Recipe("cuGraphDestroy", lambda f: f(cu.cuGraphCreate(0))),
    "cuGraphInstantiate cuGraphInstantiateWithFlags": Recipe(
        "cuGraphExecDestroy", lambda f: f(cu.cuGraphCreate(0), 0)
    ),
    "cuGraphInstantiateWithParams": Recipe(
        "cuGraphExecDestroy", lambda f: f(cu.cuGraphCreate(0), cu.CUDA_GRAPH_INSTANTIATE_PARAMS())
    ),
    "cuUserObjectCreate": Recipe(
        "cuUserObjectRelease", given(None, ignore, 2, 1), also=lambda owner: (owner, 2)
    ),
    "cuTexRefCreate": Recipe("cuTexRefDestroy", given()),
    "cuTexObjectCreate": Recipe(
        "cuTexObjectDestroy",
        lambda f, memory: f(backed_by_memory(memory), cu.CUDA_TEXTURE_DESC(), None),
        ("cuMemAlloc",),
    ),
    "cuSurfObjectCreate": Recipe(
        "cuSurfObjectDestroy", lambda f, array: f(backed_by_array(array)), ("cuArray3DCreate",)
    ),
    "cuDeviceRegisterAsyncNotification": Recipe(
        "cuDeviceUnregisterAsyncNotification", given(1, ignore), also=lambda owner: (1, owner)
    ),
    "cuCoredumpRegisterStartCallback": Recipe("cuCoredumpDeregisterStartCallback", given(ignore)),
    "cuCoredumpRegisterCompleteCallback": Recipe(
        "cuCoredumpDeregisterCompleteCallback", given(ignore)
    ),
    "cuLogsRegisterCallback": Recipe("cuLogsUnregisterCallback", given(ignore)),
    "nvrtcCreateProgram": Recipe("nvrtcDestroyProgram", given("source", "name")),
    "nvJitLinkCreate": Recipe("nvJitLinkDestroy", given(["-arch=sm_90"])),
}


def lent(build, *parents):
    return Recipe(None, build, parents)


def first(*arguments):
    return lambda function, parent: function(parent, *arguments)[0]


def with_node(graph):
    cu.cuGraphAddEmptyNode(graph, [])
    return graph


LENT = {
    "cuModuleGetFunction cuModuleGetTexRef cuModuleGetSurfRef": lent(given("kernel"), *MODULE),
    "cuModuleEnumerateFunctions": lent(first(), *MODULE),
    "cuModuleGetGlobal": lent(first("name"), *MODULE),
    "cuFuncGetModule": lent(given(), "cuModuleGetFunction"),
    "cuLibraryGetKernel": lent(given("kernel"), *LIBRARY),
    "cuLibraryEnumerateKernels": lent(first(), *LIBRARY),
    "cuLibraryGetModule": lent(given(), *LIBRARY),
    "cuLibraryGetGlobal cuLibraryGetManaged": lent(first("name"), *LIBRARY),
    "cuKernelGetFunction cuKernelGetLibrary": lent(given(), "cuLibraryGetKernel"),
    "cuMemGetAddressRange": lent(first(), "cuMemAlloc"),
    "cuMemHostGetDevicePointer": lent(given(0), "cuMemHostAlloc"),
    "cuArrayGetPlane": lent(given(0), "cuArrayCreate"),
    "cuMipmappedArrayGetLevel": lent(given(0), "cuMipmappedArrayCreate"),
    "cuGraphAddEmptyNode": lent(given([]), *GRAPH),
    "cuGraphAddChildGraphNode": lent(lambda f, graph: f(graph, [], cu.cuGraphCreate(0)), *GRAPH),
    "cuGraphGetNodes cuGraphGetRootNodes": lent(lambda f, graph: f(with_node(graph))[0], *GRAPH),
    "cuGraphNodeGetContainingGraph": lent(given(), "cuGraphAddEmptyNode"),
    "cuGraphChildGraphNodeGetGraph": lent(given(), "cuGraphAddChildGraphNode"),
    "cuGraphConditionalHandleCreate": lent(given(0, 0, 0), *GRAPH),
}

OWNED = {name: recipe for name, recipe in by_name(OWNED).items() if name in CREATES}
LENT = {name: recipe for name, recipe in by_name(LENT).items() if name in functions()}
RECIPES = OWNED | LENT
_remembered = []


def remember(buffer):
    """Keeps a buffer's address from being reused, which the model would take for a stale one."""
    _remembered.append(buffer)
    return buffer


def is_context(name):
    return name.startswith(CONTEXTS)


def make_parents(name):
    return [make(parent) for parent in RECIPES[name].parents]


def make(name, *parents):
    """Without `parents`, only the result refers to them."""
    if parents or not RECIPES[name].parents:
        return RECIPES[name].build(safe_function(name), *parents)
    parents = make_parents(name)
    try:
        return make(name, *parents)
    finally:
        for parent in parents:
            parent.close()


def every(recipes, condition=lambda name: True):
    return pytest.mark.parametrize("name", [name for name in recipes if condition(name)])
