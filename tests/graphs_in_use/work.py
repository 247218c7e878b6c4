"""Each kind of node, and each way to add, capture and change it."""

from dataclasses import dataclass

import numpy as np

from cubind.safe import driver as cu

HOST, DEVICE = 1, 2
EXTERNAL = 1
ONE_THREAD = {f"{part}Dim{axis}": 1 for part in ("grid", "block") for axis in "XYZ"}


@dataclass
class Work:
    """
    spelling: as in cuGraphAddKernelNode.
    given: what those functions take. `members` says the same in CUgraphNodeParams.
    enqueue: gives the same work to a stream.
    keeps: the owner of something that it names by its number.
    """

    spelling: str
    type: str
    arm: str
    given: object
    members: dict
    enqueue: object = None
    keeps: object = None

    def params(self):
        params = cu.CUgraphNodeParams(
            type=getattr(cu.CUgraphNodeType, f"CU_GRAPH_NODE_TYPE_{self.type}")
        )
        for name, value in self.members.items():
            setattr(getattr(params, self.arm), name, value)
        return params

    @property
    def _context(self):
        return [cu.cuCtxGetCurrent()] if self.type in ("MEMCPY", "MEMSET") else []

    @property
    def _setter(self):
        return f"{self.spelling}NodeSet{'Event' if 'EVENT' in self.type else 'Params'}"

    def add(self, graph, after=(), generic=False):
        if generic:
            return add_node(graph, after, self.params())
        add = getattr(cu, f"cuGraphAdd{self.spelling}Node")
        return add(graph, list(after), self.given, *self._context)

    def set(self, node, generic=False):
        if generic or self.type == "GRAPH":
            cu.cuGraphNodeSetParams(node, self.params())
        else:
            getattr(cu, f"cuGraph{self._setter}")(node, self.given)

    def set_in(self, executable, node, generic=False):
        if generic:
            cu.cuGraphExecNodeSetParams(executable, node, self.params())
        else:
            getattr(cu, f"cuGraphExec{self._setter}")(executable, node, self.given, *self._context)


def add_node(graph, after, params):
    edges = [None] if cu.CUDA_VERSION >= 13000 else []
    return cu.cuGraphAddNode(graph, list(after), *edges, params)


def add_conditional(graph, after=()):
    """Gives the node and its body, which runs once in each launch."""
    context = cu.cuCtxGetCurrent()
    condition = cu.cuGraphConditionalHandleCreate(
        graph, context, 1, cu.CU_GRAPH_COND_ASSIGN_DEFAULT
    )
    members = {"handle": condition, "size": 1, "ctx": context}
    params = Work("", "CONDITIONAL", "conditional", None, members).params()
    return add_node(graph, after, params), params.conditional.phGraph_out[0]


def add_allocation(graph, after=()):
    """Gives a node that allocates, and the node that frees its memory."""
    params = cu.CUDA_MEM_ALLOC_NODE_PARAMS(bytesize=256)
    params.poolProps.allocType, params.poolProps.location.type = 1, 1
    first = cu.cuGraphAddMemAllocNode(graph, list(after), params)
    return first, cu.cuGraphAddMemFreeNode(graph, [first], params.dptr)


def kernel(function, *values):
    members = {"func": function, "kernelParams": (values, (None,) * len(values)), **ONE_THREAD}

    def enqueue(stream):
        cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, values)

    return Work(
        "Kernel", "KERNEL", "kernel", cu.CUDA_KERNEL_NODE_PARAMS(**members), members, enqueue
    )


def fill(memory, value=0):
    members = {"dst": memory, "value": value, "elementSize": 4, "width": 1, "height": 1}
    given = cu.CUDA_MEMSET_NODE_PARAMS(**members)

    def enqueue(stream):
        cu.cuMemsetD32Async(memory, value, 1, stream)

    return Work(
        "Memset", "MEMSET", "memset", given, members | {"ctx": cu.cuCtxGetCurrent()}, enqueue
    )


def upload(memory, source):
    given = cu.CUDA_MEMCPY3D(srcMemoryType=HOST, srcHost=source, WidthInBytes=4, Height=1, Depth=1)
    given.dstMemoryType, given.dstDevice = DEVICE, memory
    members = {"copyParams": given, "copyCtx": cu.cuCtxGetCurrent()}

    def enqueue(stream):
        cu.cuMemcpyHtoDAsync(memory, source, stream, ByteCount=4)

    return Work("Memcpy", "MEMCPY", "memcpy", given, members, enqueue)


def write_value(memory, value=0):
    operation = cu.CUstreamBatchMemOpParams()
    operation.operation = cu.CUstreamBatchMemOpType.CU_STREAM_MEM_OP_WRITE_VALUE_32
    operation.writeValue.address, operation.writeValue.value = memory, np.uint32(value)
    members = {"ctx": cu.cuCtxGetCurrent(), "count": 1, "paramArray": [operation]}
    given = cu.CUDA_BATCH_MEM_OP_NODE_PARAMS(**members)

    def enqueue(stream):
        cu.cuStreamWriteValue32(stream, memory, value, 0)

    return Work("BatchMemOp", "BATCH_MEM_OP", "memOp", given, members, enqueue)


def host_call(function, payload=None):
    members = {"fn": function, "userData": payload}

    def enqueue(stream):
        cu.cuLaunchHostFunc(stream, function, payload)

    return Work("Host", "HOST", "host", cu.CUDA_HOST_NODE_PARAMS(**members), members, enqueue)


def record(event):
    def enqueue(stream):
        cu.cuEventRecordWithFlags(event, stream, EXTERNAL)

    return Work("EventRecord", "EVENT_RECORD", "eventRecord", event, {"event": event}, enqueue)


def wait(event):
    def enqueue(stream):
        cu.cuStreamWaitEvent(stream, event, EXTERNAL)

    return Work("EventWait", "WAIT_EVENT", "eventWait", event, {"event": event}, enqueue)


def semaphore_work(verb, semaphore):
    """`verb` is "Signal" or "Wait"."""
    details = [getattr(cu, f"CUDA_EXTERNAL_SEMAPHORE_{verb.upper()}_PARAMS")()]
    members = {"extSemArray": [semaphore], "paramsArray": details, "numExtSems": 1}
    given = getattr(cu, f"CUDA_EXT_SEM_{verb.upper()}_NODE_PARAMS")(**members)

    def enqueue(stream):
        getattr(cu, f"cu{verb}ExternalSemaphoresAsync")([semaphore], details, stream)

    names = f"ExternalSemaphores{verb}", f"EXT_SEMAS_{verb.upper()}", f"extSem{verb}"
    return Work(*names, given, members, enqueue)


def child(graph):
    return Work("ChildGraph", "GRAPH", "graph", graph, {"graph": graph})


def graph_of(made, generic=False):
    graph = cu.cuGraphCreate(0)
    return graph, made.add(graph, generic=generic)
