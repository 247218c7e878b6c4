"""Each function that queues work keeps what it is given. The headers say which those are."""

import ctypes
import weakref

import pytest

import cubind
from cubind import safe
from cubind.safe import driver as cu
from recipes import safe_function
from standin.shapes import Role, matches
from sweeps.examples import FUNCTIONS, Example, is_passed
from test_every_function import NOT_READY, safe_arguments

STARTS_NO_WORK = (
    "*StreamGet* *StreamSet* *StreamIs* *StreamQuery *StreamSynchronize *StreamDestroy *Capture* "
    "*Recapture* *Occupancy* *CopyAttributes *GraphInstantiate* *StreamCreate*"
)
# They give the memory up, and test_owners.py follows them.
FREES = "*FreeAsync"
WITHOUT_STREAM = "cuMemcpy* cuMemset* cudaMemcpy* cudaMemset*"
BLOCK = ctypes.create_string_buffer(1 << 16)  # the stand-in reads and writes it
STREAMS = ("CUstream", "cudaStream_t")
KEPT = (cu.CUdeviceptr, cu.CUarray, cu.CUmipmappedArray)
KEPT += (cu.CUexternalSemaphore, cu.CUgraphicsResource)
# Their arguments are events, callbacks, graphs and the like, which have tests of their own.
TAKE_NO_MEMORY = (
    "*Event* *Callback *HostFunc* *Graph[LU]* *Alloc*Async *Malloc*Async *GL* *Grid* *MultiDevice "
    "cuStreamBatchMemOp cuMemBatchDecompressAsync"
)


def has_stream(declared):
    if declared.kind == "record":
        return any(member.type.name in STREAMS for member in declared.members.values())
    return declared.name in STREAMS or (declared.kind == "pointer" and has_stream(declared.target))


def queues_work(function):
    if function.library not in ("driver", "runtime"):
        return False
    takes_stream = any(map(has_stream, function.parameters.values()))
    is_excluded = matches(f"{STARTS_NO_WORK} {FREES} {TAKE_NO_MEMORY}", function.name)
    return (takes_stream or matches(WITHOUT_STREAM, function.name)) and not is_excluded


class Holder:
    pass


class Owners:
    """Puts an owner in the place of each handle and address, and watches what that keeps."""

    def __init__(self):
        self.kept = []

    def borrow(self, handle):
        self.kept.append(weakref.ref(holder := Holder()))
        return safe.borrow(handle, owner=holder)

    def replace(self, given, value, is_address=False):
        if isinstance(given, list):
            return [self.replace(*pair, is_address) for pair in zip(given, value, strict=True)]
        if isinstance(value, dict):
            for name, inner in value.items():
                if name.endswith("MemoryType"):
                    setattr(given, name, cu.CUmemorytype.CU_MEMORYTYPE_DEVICE)
                if name[3:] in ("Host", "Array") and f"{name[:3]}MemoryType" in value:
                    continue  # CUDA does not read it
                before, count = getattr(given, name), len(self.kept)
                after = self.replace(before, inner, name == "ptr")
                if len(self.kept) > count:
                    setattr(given, name, after)
            return given
        if isinstance(given, KEPT):
            return self.borrow(given)
        return self.borrow(cu.CUdeviceptr(given)) if is_address and type(given) is int else given

    def alive(self):
        return [each() is not None for each in self.kept]


def with_owners(function, owners):
    example = Example(cubind, function)
    for name, shape in example.shapes.items():
        given = example.arguments.get(name)
        if shape.role in (Role.FILL, Role.READ, Role.ADDRESS) and not name.endswith("Host"):
            example.arguments[name] = owners.borrow(cu.CUdeviceptr(ctypes.addressof(BLOCK)))
        elif name in ("kernelParams", "args"):
            example.arguments[name] = (
                (owners.borrow(cu.CUdeviceptr(ctypes.addressof(BLOCK))),),
                (None,),
            )
        elif is_passed(shape):
            is_address = name in ("dsts", "srcs", "dptrs")
            example.arguments[name] = owners.replace(given, example.values[name], is_address)
    return example


def one_pointer(call):
    return 1 if call.inputs["paramIndex"] else call.give(paramOffset=0, paramSize=8)


QUEUING = [function for function in FUNCTIONS.values() if queues_work(function)]


@pytest.mark.parametrize("function", QUEUING, ids=lambda function: function.name)
@pytest.mark.parametrize("layer", ["status", "safe"])
def test_work_keeps_its_owners_until_it_has_run(standin, function, layer):
    for name in ("cuEventQuery", "cuStreamQuery"):
        standin.handlers[name] = lambda _: NOT_READY
    standin.fail("cuMemGetAddressRange")  # so no size is known
    standin.handlers["cuFuncGetParamInfo"] = one_pointer
    owners = Owners()
    example = with_owners(function, owners)
    if layer == "safe":
        result = safe_function(function.name)(**safe_arguments(example))
        if isinstance(result, safe.Owner):
            result.detach()
    else:
        assert example()[0] == 0
    assert owners.kept and standin.calls_of(function.name)
    del example
    cu.cuInit(0)
    assert all(owners.alive())
    del standin.handlers["cuEventQuery"], standin.handlers["cuStreamQuery"]
    cu.cuInit(0)
    assert not any(owners.alive())
