"""What each function creates, lends and destroys. Each key is a list of functions."""

from standin.headers import functions


def by_function(table):
    known = functions()
    return {name: row for names, row in table.items() for name in names.split() if name in known}


# The parameter that holds the new value, its kind, then the parameters that hold what it needs.
CREATES = by_function(
    {
        "cuDevicePrimaryCtxRetain": ("pctx", "primary context"),
        "cuCtxCreate cuCtxCreate_v3 cuCtxCreate_v4": ("pctx", "context"),
        "cuCtxAttach": ("pctx", "attachment"),
        "cuGreenCtxCreate": ("phCtx", "green context"),
        "cuModuleLoad cuModuleLoadData cuModuleLoadDataEx": ("module", "module"),
        "cuModuleLoadFatBinary": ("module", "module"),
        "cuLinkCreate": ("stateOut", "link state"),
        "cuLibraryLoadData cuLibraryLoadFromFile": ("library", "library"),
        "cuMemAlloc cuMemAllocManaged cuMemAllocPitch": ("dptr", "memory"),
        "cuMemAllocAsync": ("dptr", "memory", "hStream"),
        "cuMemAllocFromPoolAsync": ("dptr", "memory", "hStream", "pool"),
        "cuMemPoolImportPointer": ("ptr_out", "memory", "pool"),
        "cuExternalMemoryGetMappedBuffer": ("devPtr", "memory", "extMem"),
        "cuMemAllocHost cuMemHostAlloc": ("pp", "host memory"),
        "cuMemHostRegister": ("p", "registration"),
        "cuIpcOpenMemHandle": ("pdptr", "opened memory"),
        "cuArrayCreate cuArray3DCreate": ("pHandle", "array"),
        "cuMipmappedArrayCreate": ("pHandle", "mipmap"),
        "cuExternalMemoryGetMappedMipmappedArray": ("mipmap", "mipmap", "extMem"),
        "cuMemAddressReserve": ("ptr", "reservation"),
        "cuMemCreate cuMemImportFromShareableHandle": ("handle", "physical memory"),
        "cuMemRetainAllocationHandle": ("handle", "physical memory"),
        "cuMulticastCreate": ("mcHandle", "physical memory"),
        "cuMemMap": ("ptr", "mapping", "handle"),
        "cuMemPoolCreate": ("pool", "pool"),
        "cuMemPoolImportFromShareableHandle": ("pool_out", "pool"),
        "cuLogicalEndpointIdReserve": ("baseLeId", "endpoint ids"),
        "cuLogicalEndpointCreate cuLogicalEndpointImport": ("leId", "endpoint", "leId"),
        "cuStreamCreate cuStreamCreateWithPriority": ("phStream", "stream"),
        "cuGreenCtxStreamCreate": ("phStream", "stream", "greenCtx"),
        "cuEventCreate cuIpcOpenEventHandle": ("phEvent", "event"),
        "cuImportExternalMemory": ("extMem_out", "external memory"),
        "cuImportExternalSemaphore": ("extSem_out", "external semaphore"),
        "cuGraphCreate cuStreamEndCapture": ("phGraph", "graph"),
        "cuGraphClone": ("phGraphClone", "graph"),
        "cuGraphInstantiate cuGraphInstantiateWithFlags": ("phGraphExec", "executable"),
        "cuGraphInstantiateWithParams": ("phGraphExec", "executable"),
        "cuUserObjectCreate": ("object_out", "user object"),
        "cuUserObjectRetain": ("object", "user object"),
        "cuTexRefCreate": ("pTexRef", "texture reference"),
        "cuTexObjectCreate": ("pTexObject", "texture", "pResDesc"),
        "cuSurfObjectCreate": ("pSurfObject", "surface", "pResDesc"),
        "cuDeviceRegisterAsyncNotification": ("callback", "notification"),
        "cuCoredumpRegisterStartCallback": ("callbackOut", "dump start callback"),
        "cuCoredumpRegisterCompleteCallback": ("callbackOut", "dump end callback"),
        "cuLogsRegisterCallback": ("callback_out", "log callback"),
        "nvrtcCreateProgram": ("prog", "program"),
        "nvJitLinkCreate": ("handle", "linker"),
    }
)

# The parameter that holds the value, and its kind.
DESTROYS = by_function(
    {
        "cuDevicePrimaryCtxRelease": ("dev", "primary context"),
        "cuCtxDestroy": ("ctx", "context"),
        "cuCtxDetach": ("ctx", "attachment"),
        "cuGreenCtxDestroy": ("hCtx", "green context"),
        "cuModuleUnload": ("hmod", "module"),
        "cuLinkDestroy": ("state", "link state"),
        "cuLibraryUnload": ("library", "library"),
        "cuMemFree cuMemFreeAsync": ("dptr", "memory"),
        "cuMemFreeHost": ("p", "host memory"),
        "cuMemHostUnregister": ("p", "registration"),
        "cuIpcCloseMemHandle": ("dptr", "opened memory"),
        "cuArrayDestroy": ("hArray", "array"),
        "cuMipmappedArrayDestroy": ("hMipmappedArray", "mipmap"),
        "cuMemAddressFree": ("ptr", "reservation"),
        "cuMemRelease": ("handle", "physical memory"),
        "cuMemUnmap": ("ptr", "mapping"),
        "cuMemPoolDestroy": ("pool", "pool"),
        "cuLogicalEndpointIdRelease": ("baseLeId", "endpoint ids"),
        "cuLogicalEndpointDestroy": ("leId", "endpoint"),
        "cuStreamDestroy": ("hStream", "stream"),
        "cuEventDestroy": ("hEvent", "event"),
        "cuDestroyExternalMemory": ("extMem", "external memory"),
        "cuDestroyExternalSemaphore": ("extSem", "external semaphore"),
        "cuGraphDestroy": ("hGraph", "graph"),
        "cuGraphExecDestroy": ("hGraphExec", "executable"),
        "cuUserObjectRelease": ("object", "user object"),
        "cuTexRefDestroy": ("hTexRef", "texture reference"),
        "cuTexObjectDestroy": ("texObject", "texture"),
        "cuSurfObjectDestroy": ("surfObject", "surface"),
        "cuDeviceUnregisterAsyncNotification": ("callback", "notification"),
        "cuCoredumpDeregisterStartCallback": ("callback", "dump start callback"),
        "cuCoredumpDeregisterCompleteCallback": ("callback", "dump end callback"),
        "cuLogsUnregisterCallback": ("callback", "log callback"),
        "cuGraphicsUnregisterResource": ("resource", "graphics resource"),
        "nvrtcDestroyProgram": ("prog", "program"),
        "nvJitLinkDestroy": ("handle", "linker"),
    }
)

# An output that is valid as long as an input is.
LENDS = by_function(
    {
        "cuModuleGetFunction": ("hfunc", "hmod"),
        "cuModuleEnumerateFunctions": ("functions", "mod"),
        "cuModuleGetGlobal": ("dptr", "hmod"),
        "cuModuleGetTexRef": ("pTexRef", "hmod"),
        "cuModuleGetSurfRef": ("pSurfRef", "hmod"),
        "cuFuncGetModule": ("hmod", "hfunc"),
        "cuLibraryGetKernel": ("pKernel", "library"),
        "cuLibraryEnumerateKernels": ("kernels", "lib"),
        "cuLibraryGetModule": ("pMod", "library"),
        "cuLibraryGetGlobal cuLibraryGetManaged": ("dptr", "library"),
        "cuKernelGetFunction": ("pFunc", "kernel"),
        "cuKernelGetLibrary": ("pLib", "kernel"),
        "cuMemGetAddressRange": ("pbase", "dptr"),
        "cuMemHostGetDevicePointer": ("pdptr", "p"),
        "cuArrayGetPlane": ("pPlaneArray", "hArray"),
        "cuMipmappedArrayGetLevel": ("pLevelArray", "hMipmappedArray"),
        "cuGraphConditionalHandleCreate": ("pHandle_out", "hGraph"),
        "cuGraphicsSubResourceGetMappedArray": ("pArray", "resource"),
        "cuGraphicsResourceGetMappedPointer": ("pDevPtr", "resource"),
    }
)

# These die with the context that was current at their creation.
IN_CONTEXT = {
    "array", "event", "executable", "external memory", "external semaphore", "host memory",
    "link state", "memory", "mipmap", "module", "opened memory", "registration", "stream",
    "surface", "texture", "texture reference",
}  # fmt: skip

# These have the value of another resource.
ALIASES = {"attachment", "endpoint", "mapping"}

# What a destroying call must repeat from the creating one.
REPEATS = {"cuMemAddressFree": "size", "cuLogicalEndpointIdRelease": "count"}
