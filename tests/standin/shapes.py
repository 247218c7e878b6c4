"""What each pointer parameter and member points at, which a prototype cannot say.

By default a pointer to const is one input, another typed pointer is one output, and a `void *` is
an address. The tables list the rest. They restate CUDA's documentation and owe nothing to the
generator's rules; a new release needs a line for each pointer that does not fit the defaults.
"""

import fnmatch
import functools
import re
from dataclasses import dataclass
from enum import Enum, auto

REPORTED = 24  # what the stand-in answers when asked for a size, unless a test changes it


class Role(Enum):
    VALUE = auto()
    TEXT = auto()  # a C string
    ADDRESS = auto()  # a `void *` that the call gives no size for
    IN = auto()
    UPDATE = auto()  # the caller's struct, which CUDA may write to
    INOUT = auto()  # a scalar that goes in and comes back
    OUT = auto()
    READ = auto()  # the caller's buffer
    FILL = auto()  # the caller's buffer, which CUDA writes to
    CALLBACK = auto()
    USER_DATA = auto()
    KERNEL_ARGUMENTS = auto()
    OPTION_VALUES = auto()
    KERNEL = auto()  # a `void *` that is a kernel's handle
    IN_PLACE = auto()  # points at a handle, and Python passes that handle or its address


@dataclass(frozen=True)
class Shape:
    role: Role
    count: str = ""  # a Python expression over the other parameters or members
    selector: str = ""  # the parameter whose value gives the type
    hidden: bool = False  # the bindings supply it, and the caller does not

    def length(self, values, reported=REPORTED):
        """The number of items, or None for a pointer to a single one."""
        if not self.count:
            return None
        return max(0, eval(compiled(self.count), {"reported": reported}, values))

    @functools.cached_property
    def count_names(self):
        return compiled(self.count or "0").co_names


@functools.cache
def compiled(expression):
    return compile(expression, "count", "eval")


IN, OUT, INOUT, UPDATE = Role.IN, Role.OUT, Role.INOUT, Role.UPDATE

# Each key is a list of `function.parameter` patterns. The first match counts.
PARAMETERS = {
    # Graphics
    "*EGLStream*Connect*.conn": Shape(OUT),
    "*EGLStream*.conn *EGLStream*.pStream *AcquireFrame.pCudaResource": Shape(Role.IN_PLACE),
    "*ReturnFrame.eglframe": Shape(UPDATE),
    "*GLGetDevices.pCudaDevices": Shape(OUT, "cudaDeviceCount"),
    # The runtime, where it is not as the driver below
    "cuda*.func cudaGetKernel.entryFuncAddr *BySymbol.symbolPtr": Shape(Role.KERNEL),
    "cudaLaunch*.args": Shape(Role.KERNEL_ARGUMENTS),
    "cudaMemcpy2D*.src": Shape(Role.READ, "height and width and spitch * (height - 1) + width"),
    "cudaMemcpy2D*.dst": Shape(Role.FILL, "height and width and dpitch * (height - 1) + width"),
    "cudaMemset2D*.devPtr": Shape(Role.FILL, "height and width and pitch * (height - 1) + width"),
    "cudaMemcpyWith*.src cudaHostRegister.ptr cudaMemGetLoc*.devPtr": Shape(Role.READ, "size"),
    "cudaMemcpyWith*.dst": Shape(Role.FILL, "size"),
    "cuda*.src cudaMem[PAR][rda][evn]*.devPtr": Shape(Role.READ, "count"),
    "cuda*.dst cudaMemset*.devPtr": Shape(Role.FILL, "count"),
    "cudaStreamAttachMemAsync.devPtr": Shape(Role.READ, "length"),
    "cudaGraphMemFreeNodeGetParams.dptr_out cudaPointerGetAttributes.attributes": Shape(OUT),
    "cudaSetValidDevices.device_arr": Shape(IN, "len"),
    "cudaSetDouble*.d cudaGraph*.pNum*": Shape(INOUT),
    "cudaGraphGetRootNodes.pRootNodes": Shape(OUT, "pNumRootNodes"),
    "cudaGraphNodeGetDependencies*.*": Shape(OUT, "pNumDependencies"),
    "cudaGraphNodeGetDependentNodes*.*": Shape(OUT, "pNumDependentNodes"),
    "cudaGraphAdd*.pDependencies": Shape(IN, "numDependencies"),
    "cudaMemPoolSetAccess.descList": Shape(IN, "count"),
    "cudaMemPoolImportPointer.exportData *RecaptureToGraph.callbackData": Shape(IN),
    # Inputs that are not const
    "cuCtxCreate*.ctxCreateParams cuMem*.location cuMemPoolImportPointer.shareData": Shape(IN),
    "cuMemcpyWithAttributesAsync.attr cuMemcpy3DWithAttributesAsync.op": Shape(IN),
    "cuStreamBeginCaptureToCig.streamCigCaptureParams cuCheckpoint*.args": Shape(IN),
    "cuGraphNodeSetParams*.nodeParams cuGraphExecNodeSetParams.nodeParams": Shape(IN),
    "cuGraphAddNode*.nodeParams cuGraphAddMemAllocNode.nodeParams": Shape(UPDATE),
    "*.instantiateParams cuTensorMapReplaceAddress.tensorMap": Shape(UPDATE),
    "cuTensorMapSetAllocationClass.tensorMap": Shape(UPDATE),
    "cuDevSmResourceSplit.groupParams": Shape(UPDATE, "nbGroups"),
    "cuMemGetLocationInfo.location_out": Shape(UPDATE, "-(-size // summaryGranularity)"),
    "nvrtcDestroyProgram.prog nvJitLinkDestroy.handle": Shape(IN),
    "cuThreadExchangeStreamCaptureMode.mode cuLogsDump*.iterator": Shape(INOUT),
    # Lists that CUDA fills
    "cuGraphGet*Nodes.num* cuGraphGetEdges*.numEdges cuGraphNodeGetDependen*.num*": Shape(INOUT),
    "cuDeviceGetCliqueInfo.count cuDevSmResourceSplitByCount.nbGroups": Shape(INOUT),
    "cuGraphGetNodes.nodes": Shape(OUT, "numNodes"),
    "cuGraphGetRootNodes.rootNodes": Shape(OUT, "numRootNodes"),
    "cuGraphGetEdges*.*": Shape(OUT, "numEdges"),
    "cuGraphNodeGetDependencies*.*": Shape(OUT, "numDependencies"),
    "cuGraphNodeGetDependentNodes*.*": Shape(OUT, "numDependentNodes"),
    "cuModuleEnumerateFunctions.functions": Shape(OUT, "numFunctions"),
    "cuLibraryEnumerateKernels.kernels": Shape(OUT, "numKernels"),
    "*AtomicCapabilities.capabilities cuDeviceGetCliqueInfo.cliqueInfo": Shape(OUT, "count"),
    "cuDevSmResourceSplit*.result": Shape(OUT, "nbGroups"),
    "cuTexRefGetBorderColor.pBorderColor": Shape(OUT, "4"),
    "nvrtcGetSupportedArchs.supportedArchs": Shape(OUT, "reported"),
    "cuDeviceGetName.name cuDeviceGetPCIBusId.pciBusId": Shape(OUT, "len"),
    "cuDeviceGetLuid.luid": Shape(OUT, "8"),
    # Lists that CUDA reads
    "*.dependencies *.dependencyData *.from *.to *.edgeData": Shape(IN, "numDependencies"),
    "*.operations *BatchAsync.dsts *BatchAsync.srcs *BatchAsync.dptrs": Shape(IN, "count"),
    "*BatchAsync.sizes cuMemBatchDecompressAsync.paramsArray *.mapInfoList": Shape(IN, "count"),
    "cuMemSetAccess.desc cuMemPoolSetAccess.map cuStreamBatchMemOp.paramArray": Shape(IN, "count"),
    "cuGraphics*.resources": Shape(IN, "count"),
    "*BatchAsync.attrs *BatchAsync.attrsIdxs": Shape(IN, "numAttrs"),
    "*BatchAsync.opList": Shape(IN, "numOps"),
    "*.prefetchLocs *.prefetchLocIdxs": Shape(IN, "numPrefetchLocs"),
    "*.extSemArray *SemaphoresAsync.paramsArray": Shape(IN, "numExtSems"),
    "cuCtxCreate_v3.paramsArray": Shape(IN, "numParams"),
    "*.launchParamsList": Shape(IN, "numDevices"),
    "cuDevResourceGenerateDesc.resources": Shape(IN, "nbResources"),
    "*GetAttributes.attributes *GetAttributes.dataSizes": Shape(IN, "numAttributes"),
    "*.globalDim *.boxDim *.elementStrides": Shape(IN, "tensorRank"),
    "*.globalStrides": Shape(IN, "tensorRank - 1"),
    "*.pixelBoxLowerCorner *.pixelBoxUpperCorner": Shape(IN, "tensorRank - 2"),
    "cuTexRefSetBorderColor.pBorderColor": Shape(IN, "4"),
    "nvrtcCreateProgram.headers nvrtcCreateProgram.includeNames": Shape(IN, "numHeaders"),
    "*.options": Shape(IN, "numOptions"),
    "*.jitOptions": Shape(IN, "numJitOptions"),
    "*.libraryOptions": Shape(IN, "numLibraryOptions"),
    "*.optionValues": Shape(Role.OPTION_VALUES, "numOptions", "options"),
    "*.jitOptionsValues": Shape(Role.OPTION_VALUES, "numJitOptions", "jitOptions"),
    "*.libraryOptionValues": Shape(Role.OPTION_VALUES, "numLibraryOptions", "libraryOptions"),
    # Buffers
    "cuMemcpy*.srcHost": Shape(Role.READ, "ByteCount"),
    "cuLinkAddData.data nvJitLinkAddData.data *BindAddr.ptr": Shape(Role.READ, "size"),
    "cuParamSetv.ptr": Shape(Role.READ, "numbytes"),
    "cuMemcpy*.dstHost": Shape(Role.FILL, "ByteCount"),
    "cuMemHostRegister.p": Shape(Role.READ, "bytesize"),
    "cuLogsDumpToMemory.buffer": Shape(Role.FILL, "size"),
    "cuLogsDumpToMemory.size": Shape(INOUT),
    "nvrtcGetPTX.* nvrtcGetCUBIN.* nvrtcGet*IR.* nvrtcGetNVVM.*": Shape(Role.FILL, "reported"),
    "nv*.log nvJitLink*.cubin nvJitLink*.ptx nvJitLink*.ltoir": Shape(Role.FILL, "reported"),
    # Values whose type an enumerator chooses
    "cuPointerGetAttribute.data cuMemRangeGetAttribute.data": Shape(OUT, selector="attribute"),
    "*GetAttributes.data": Shape(OUT, "numAttributes", "attributes"),
    "cuPointerSetAttribute.value": Shape(IN, selector="attribute"),
    "cuMemPoolGetAttribute.value cuDeviceGetGraphMemAttribute.value": Shape(OUT, selector="attr"),
    "cuMemPoolSetAttribute.value cuDeviceSetGraphMemAttribute.value": Shape(IN, selector="attr"),
    "cuCoredumpGetAttribute*.value": Shape(OUT, selector="attrib"),
    "cuCoredumpSetAttribute*.value": Shape(IN, selector="attrib"),
    "cuCoredump*Attribute*.size": Shape(INOUT, hidden=True),
    "*ToShareableHandle.shareableHandle *.handle_out": Shape(OUT, selector="handleType"),
    "cuMemGetHandleForAddressRange.handle *Export.handle": Shape(OUT, selector="handleType"),
    # The rest
    "*.kernelParams *.extra": Shape(Role.KERNEL_ARGUMENTS),
    "*.userData *.payload cuUserObjectCreate.ptr": Shape(Role.USER_DATA),
}

# By member name. Every other pointer member is an address.
MEMBERS = {
    "attrs attrsIdxs": Shape(IN, "numAttrs"),
    "paramArray dsts srcs sizes": Shape(IN, "count"),
    "execAffinityParams": Shape(IN, "numExecAffinityParams"),
    "extSemArray paramsArray": Shape(IN, "numExtSems"),
    "accessDescs": Shape(IN, "accessDescCount"),
    "opList": Shape(IN, "numOps"),
    "gpuPairs": Shape(IN, "gpuPairsCount"),
    "perDeviceData": Shape(IN, "deviceCount"),
    "cigParams streamCigParams nextResource": Shape(IN, "1"),
    "phGraph_out": Shape(OUT, "size"),
    "kernelParams extra args": Shape(Role.KERNEL_ARGUMENTS),
    "func": Shape(Role.KERNEL),
}

# The union arm of CUgraphNodeParams or cudaGraphNodeParams that each node type selects.
NODE_ARMS = {
    "KERNEL": "kernel",
    "MEMCPY": "memcpy",
    "MEMSET": "memset",
    "HOST": "host",
    "GRAPH": "graph",
    "WAIT_EVENT": "eventWait",
    "EVENT_RECORD": "eventRecord",
    "EXT_SEMAS_SIGNAL": "extSemSignal",
    "EXT_SEMAS_WAIT": "extSemWait",
    "MEM_ALLOC": "alloc",
    "MEM_FREE": "free",
    "BATCH_MEM_OP": "memOp",
    "CONDITIONAL": "conditional",
    "MEMCPY_BATCH": "memcpyBatch",
    "FABRIC_CPY_BATCH": "fabricCpyBatch",
    "EXT_SEMAPHORE_SIGNAL": "extSemSignal",
    "EXT_SEMAPHORE_WAIT": "extSemWait",
}


@functools.cache
def any_of(patterns):
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


def matches(patterns, text):
    """A pattern for a function of the driver's also holds for the runtime's of the same name."""
    match = any_of(patterns).fullmatch
    return bool(match(text) or text.startswith("cuda") and match(f"cu{text[4:]}"))


def upper_case(enumerator):
    """The runtime's cudaJitWallTime is spelt as the driver would: CU_JIT_WALL_TIME."""
    words = re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", enumerator).upper()
    return words.replace("CUDA_", "CU_", 1) if enumerator.startswith("cuda") else enumerator


def parameter_shape(function_name, name, declared):
    if declared.kind != "pointer":
        return Shape(Role.CALLBACK if declared.kind == "callback" else Role.VALUE)
    for patterns, shape in PARAMETERS.items():
        if matches(patterns, f"{function_name}.{name}"):
            return shape
    if declared.target.kind == "void":
        return Shape(Role.ADDRESS)
    if declared.target.const:
        return Shape(Role.TEXT if declared.target.name == "char" else IN)
    return Shape(OUT)


@functools.cache
def shapes(function):
    return {
        name: parameter_shape(function.name, name, declared)
        for name, declared in function.parameters.items()
    }


@functools.cache
def member_shape(name, declared):
    if declared.kind != "pointer":
        return Shape(Role.VALUE)
    listed = (shape for names, shape in MEMBERS.items() if name in names.split())
    return next(listed, Shape(Role.ADDRESS))
