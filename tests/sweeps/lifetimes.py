"""The function that destroys each kind of opaque handle, from CUDA's documentation."""

import cubind
from examples import FUNCTIONS, Example, python_class

_DESTROYERS = {
    "CUarray": "cuArrayDestroy",
    "CUasyncCallbackHandle": "cuDeviceUnregisterAsyncNotification",
    "CUcontext": "cuCtxDestroy",
    "CUcoredumpCallbackHandle": "cuCoredumpDeregisterStartCallback",
    "CUevent": "cuEventDestroy",
    "CUexternalMemory": "cuDestroyExternalMemory",
    "CUexternalSemaphore": "cuDestroyExternalSemaphore",
    "CUgraph": "cuGraphDestroy",
    "CUgraphExec": "cuGraphExecDestroy",
    "CUgraphNode": "cuGraphDestroyNode",
    "CUgraphicsResource": "cuGraphicsUnregisterResource",
    "CUgreenCtx": "cuGreenCtxDestroy",
    "CUlibrary": "cuLibraryUnload",
    "CUlinkState": "cuLinkDestroy",
    "CUlogsCallbackHandle": "cuLogsUnregisterCallback",
    "CUmipmappedArray": "cuMipmappedArrayDestroy",
    "CUmodule": "cuModuleUnload",
    "CUstream": "cuStreamDestroy",
    "CUtexref": "cuTexRefDestroy",
    "cudaArray_t": "cudaFreeArray",
    "cudaArray_const_t": "cudaFreeArray",
    "cudaAsyncCallbackHandle_t": "cudaDeviceUnregisterAsyncNotification",
    "cudaEvent_t": "cudaEventDestroy",
    "cudaExecutionContext_t": "cudaExecutionCtxDestroy",
    "cudaExternalMemory_t": "cudaDestroyExternalMemory",
    "cudaExternalSemaphore_t": "cudaDestroyExternalSemaphore",
    "cudaGraphExec_t": "cudaGraphExecDestroy",
    "cudaGraphNode_t": "cudaGraphDestroyNode",
    "cudaGraph_t": "cudaGraphDestroy",
    "cudaGraphicsResource_t": "cudaGraphicsUnregisterResource",
    "cudaLibrary_t": "cudaLibraryUnload",
    "cudaLogsCallbackHandle": "cudaLogsUnregisterCallback",
    "cudaMipmappedArray_t": "cudaFreeMipmappedArray",
    "cudaStream_t": "cudaStreamDestroy",
    "nvJitLinkHandle": "nvJitLinkDestroy",
    "nvrtcProgram": "nvrtcDestroyProgram",
}
DESTROYERS = {kind: name for kind, name in _DESTROYERS.items() if name in FUNCTIONS}


def is_destroyable(declared):
    return declared.name in DESTROYERS


def live_handle(kind):
    if kind == "nvJitLinkHandle":
        return cubind.nvjitlink.create(0, [])
    return python_class(cubind, kind)(0x5000)


def destroy(kind, handle):
    """Gives the status."""
    example = Example(cubind, FUNCTIONS[DESTROYERS[kind]])
    *_, name = example.arguments
    return status_of(example, **{name: handle})


def dead_handle(kind):
    handle = live_handle(kind)
    assert destroy(kind, handle) == 0
    return handle


def status_of(example, **changed):
    try:
        return example(**changed)[0]
    except cubind.nvjitlink.nvJitLinkError as error:
        return error.status
