"""Where CUDA's headers take a pointer, and how many bytes a call touches there.

The places come from the prototypes. The expectations restate CUDA's documentation, each as one
worked example, and owe nothing to cubind's rules.
"""

import functools
import inspect
from dataclasses import dataclass, field

import cubind
from examples import FUNCTIONS, Example, is_passed, keyword, module_of, python_class
from standin.headers import Function
from standin.memory import UNUSED_MEMBERS, node_arms
from standin.shapes import Role, matches, member_shape, shapes


@dataclass
class Extent:
    """values: of other parameters, or of members of the struct that the pattern names."""

    size: int
    is_written: bool
    values: dict = field(default_factory=dict)
    on_host: bool = False


def reads(size, values=None, /, **more):
    return Extent(size, False, (values or {}) | more)


def writes(size, values=None, /, **more):
    return Extent(size, True, (values or {}) | more)


def on_host(extent):
    return Extent(extent.size, extent.is_written, extent.values, True)


UNSIZED = "the call gives no size, or does not touch the memory"
HOST, DEVICE, DEFAULT_KIND, ACCESS_POLICY = 1, 2, 4, 1

# Values that the function or struct lacks are left out.
LINE = dict.fromkeys(["ByteCount", "count", "size", "length", "bytes", "N"], 24)
LINE |= {"kind": DEFAULT_KIND}
ROWS = dict.fromkeys(["dstPitch", "dpitch", "spitch", "pitch"], 32) | {"kind": DEFAULT_KIND}
ROWS |= {"Width": 5, "width": 5, "Height": 3, "height": 3}
BATCH = {"count": 1, "sizes": [24]}
BOX = {"extent.width": 5, "extent.height": 3, "extent.depth": 2}


def driver_copy(side, memory_type, is_3d):
    """From (2, 1, 1), in rows of 32 bytes and planes of 4 rows."""
    values = {"XInBytes": 2, "Y": 1, "Z": 1, "Pitch": 32, "Height": 4, "MemoryType": memory_type}
    values = {side + name: value for name, value in values.items()}
    values |= {"WidthInBytes": 5, "Height": 3, "Depth": 2}
    size = 2 * 128 * is_3d + 3 * 32 + 2 + 5
    return Extent(size, side == "dst", values, on_host=memory_type == HOST)


def runtime_copy(side):
    values = {"Pos.x": 2, "Pos.y": 1, "Pos.z": 1, "Ptr.pitch": 32, "Ptr.ysize": 4}
    values = {side + name: value for name, value in values.items()}
    return Extent(2 * 128 + 3 * 32 + 2 + 5, side == "dst", values | BOX | {"kind": DEFAULT_KIND})


def batched_copy(side):
    values = {"src.type": 1, "dst.type": 1}
    values |= {f"{side}.op.ptr.rowLength": 32, f"{side}.op.ptr.layerHeight": 4}
    return Extent(128 + 2 * 32 + 5, side == "dst", values | BOX)


def texture_rows(**format):
    """Rows of five bytes."""
    values = {"width": 5, "height": 3, "pitchInBytes": 64} | format
    values = {f"res.pitch2D.{name}": value for name, value in values.items()}
    return reads(2 * 64 + 5, values, resType=3)


# Patterns of `function.parameter` or `Struct.path`. The first match counts.
EXPECTATIONS = {
    # Host memory, handles of the system's, and what a callback is given
    "*.userData *.nvSci* *.image *.fatCubin *.code *.osHandle *.shareableHandle": UNSIZED,
    "*.handle *.handle.* *.params.nvSciSync.fence *.win32* *haredData *.symbol*": UNSIZED,
    "*.func *.entryFuncAddr *Attribute*.value cuUserObjectCreate.ptr cuLinkAddData.data": UNSIZED,
    "cu*Host*.p cudaHost*.p* cudaFreeHost.ptr cuParamSetv.ptr *EglFrame*.* *eglFrame*.*": UNSIZED,
    # An address that only names an allocation
    "*Free*.* *FREE*.* *AllocNodeParams*.dptr CUDA_MEM_ALLOC_*.dptr cuIpc*.* *.alias": UNSIZED,
    "cuPointer*.ptr cuMemPoolExportPointer.ptr cuMemGetAddressRange.dptr": UNSIZED,
    "cuMemRetainAllocationHandle.addr cuMemGetAccess.ptr CUcheckpoint*.devPtr": UNSIZED,
    # A range of addresses, which may span several mappings or none
    "cuMemAddressReserve.addr cuMemMap.ptr cuMemUnmap.ptr cuMemSetAccess.ptr": UNSIZED,
    "cuMemGetHandleForAddressRange.dptr *BindAddr*.*ptr": UNSIZED,
    # Their extents are in test_item_extents.py
    "cuTensorMap*.globalAddress cuTexRefSetAddress2D.dptr": UNSIZED,
    # Copies
    "*MemcpyBatch*.dsts *MEMCPY_BATCH*.dsts": writes(24, BATCH),
    "*MemcpyBatch*.srcs *MEMCPY_BATCH*.srcs": reads(24, BATCH),
    "cudaMemcpy2D*.dst": writes(2 * 32 + 5, ROWS),
    "cudaMemcpy2D*.src": reads(2 * 32 + 5, ROWS),
    "cu*Memcpy*.dstHost": on_host(writes(24, LINE)),
    "cu*Memcpy*.srcHost": on_host(reads(24, LINE)),
    "cu*Memcpy*.dst cuMemcpy*.dstDevice": writes(24, LINE),
    "cu*Memcpy*.src cuMemcpy*.srcDevice": reads(24, LINE),
    **{
        f"CUDA_MEMCPY{2 + is_3d}D*.{side}{name}": driver_copy(side, memory_type, is_3d)
        for is_3d in (False, True)
        for side in ("src", "dst")
        for name, memory_type in (("Host", HOST), ("Device", DEVICE))
    },
    **{f"cudaMemcpy3D*Parms.{side}Ptr.ptr": runtime_copy(side) for side in ("src", "dst")},
    **{
        f"CUDA_MEMCPY3D_BATCH_OP.{side}.* cudaMemcpy3DBatchOp.{side}.*": batched_copy(side)
        for side in ("src", "dst")
    },
    "CUDA_FABRIC_COPY_BATCH_OP.src.*": reads(24, {"src.type": 1, "size": 24}),
    "CUDA_FABRIC_COPY_BATCH_OP.dst.*": writes(24, {"dst.type": 1, "size": 24}),
    "CUmemDecompressParams.src": reads(24, srcNumBytes=24),
    "CUmemDecompressParams.dst": writes(24, dstNumBytes=24),
    # Memsets
    **{f"cuMemsetD{8 * n}*.dstDevice": writes(24 * n, LINE) for n in (1, 2, 4)},
    **{f"cuMemsetD2D{8 * n}*.dstDevice": writes(2 * 32 + 5 * n, ROWS) for n in (1, 2, 4)},
    "cudaMemset2D*.devPtr": writes(2 * 32 + 5, ROWS),
    "cudaMemset3D*.pitchedDevPtr.ptr": writes(
        128 + 2 * 32 + 5, BOX | {"pitchedDevPtr.pitch": 32, "pitchedDevPtr.ysize": 4}
    ),
    "cudaMemset*.devPtr": writes(24, LINE),
    "CUDA_MEMSET_NODE*.dst cudaMemsetParams*.dst": writes(2 * 32 + 5 * 4, ROWS, elementSize=4),
    # Managed memory
    "cuMemDiscard*.dptrs": writes(24, BATCH),
    "cuMemPrefetchBatchAsync.dptrs": reads(24, BATCH),
    "cuMemPrefetch*.devPtr cuMemAdvise*.devPtr cuMemRange*.devPtr": reads(24, LINE),
    "cuStreamAttachMemAsync.*tr cuMemGetLocationInfo.*tr": reads(24, LINE),
    # Single values
    "cuStreamWaitValue32.addr": reads(4),
    "cuStreamWaitValue64.addr": reads(8),
    "cuStreamWriteValue32.addr": writes(4),
    "cuStreamWriteValue64.addr": writes(8),
    "CUstreamBatchMemOpParams.waitValue.address": reads(4, {"waitValue.operation": 1}),
    "CUstreamBatchMemOpParams.writeValue.address": writes(4, {"writeValue.operation": 2}),
    "CUstreamBatchMemOpParams.atomicReduction.address": writes(4, {"operation": 8}),
    # Caches and textures
    "*ccessPolicyWindow.base_ptr": reads(24, num_bytes=24),
    "cuTexRefSetAddress.dptr": reads(24, LINE),
    "*.res.linear.devPtr": reads(24, {"res.linear.sizeInBytes": 24}, resType=2),
    "CUDA_RESOURCE_DESC.res.pitch2D.devPtr": texture_rows(format=1, numChannels=1),
    "cudaResourceDesc.res.pitch2D.devPtr": texture_rows(**{"desc.x": 8}),
}


@dataclass(frozen=True)
class Place:
    """steps: from the parameter inward, each the function or struct and the name in it."""

    function: Function
    steps: tuple

    def __str__(self):
        return ".".join([self.function.name, *(name for _, name in self.steps)])

    def call(self, package, memory):
        depth, extent = find(self)
        path = [name for _, name in self.steps]
        # The example sizes its other buffers by these. `length` is a parameter of its own.
        names = () if depth else extent.values.keys() & self.function.parameters.keys() - {"length"}
        example = Example(cubind, self.function, 1, **{name: extent.values[name] for name in names})
        arguments = Arguments(example)
        arguments.clear(path[0])
        if "accessPolicyWindow" in path:
            arguments.assign([*path[: path.index("accessPolicyWindow") - 1], "id"], ACCESS_POLICY)
            arguments.assign(["attr"], ACCESS_POLICY)
        for index, (holder, name) in enumerate(self.steps):
            for member, value in selectors(holder, name).items():
                arguments.assign([*path[:index], member], value)
        for name, value in extent.values.items():
            arguments.assign([*path[:depth], *name.split(".")], value)
        if path[-1] in ("dsts", "srcs"):  # the other side is any address
            for side in "dsts", "srcs":
                arguments.assign([*path[:-1], side], [16])
        arguments.assign(path, [memory] if is_list_of_addresses(self.declared) else memory)
        function = getattr(module_of(package, self.function.library), self.function.name)
        given = {keyword(self.function, name): x for name, x in example.arguments.items()}
        function(**{name: given[name] for name in given.keys() & parameters_of(function)})

    @property
    def declared(self):
        return type_in(*self.steps[-1])


class Arguments:
    """Sets a value deep inside a call's arguments. A list on the way gets one item."""

    def __init__(self, example):
        self.function, self.values = example.function, example.arguments

    def new(self, declared):
        return python_class(cubind, (declared.target or declared).names[-1])()

    def clear(self, name):
        declared = self.function.parameters[name]
        if (declared.target or declared).kind == "record":
            fresh = self.new(declared)
            self.values[name] = [fresh] if shapes(self.function)[name].count else fresh

    def assign(self, path, value):
        if path[0] not in self.values:
            return
        if len(path) == 1:
            self.values[path[0]] = value
        else:
            self.assign_in(self.values[path[0]], self.function.parameters[path[0]], path[1:], value)

    def assign_in(self, record, declared, path, value):
        record = record[0] if isinstance(record, list) else record
        member = (declared.target or declared).members.get(path[0])
        if member and len(path) == 1:
            setattr(record, path[0], value)
        elif member and member.type.kind == "pointer":
            items = getattr(record, path[0]) or [self.new(member.type)]
            self.assign_in(items, member.type, path[1:], value)
            setattr(record, path[0], items)
        elif member:
            self.assign_in(getattr(record, path[0]), member.type, path[1:], value)


@functools.cache
def parameters_of(function):
    """cubind.safe leaves out the counts that follow from a list."""
    return set(inspect.signature(function).parameters)


def selectors(holder, name):
    """What else must be set for CUDA to look at this member."""
    if isinstance(holder, Function):
        return {}
    kinds = {arm: {"type": kind} for kind, arm in node_arms(holder).items()}
    counts = member_shape(name, type_in(holder, name)).count_names
    return kinds.get(name, {}) | dict.fromkeys(counts, 1)


def type_in(holder, name):
    return holder.parameters[name] if isinstance(holder, Function) else holder.members[name].type


def is_address(declared):
    is_void = declared.kind == "pointer" and declared.target.kind == "void"
    return is_void or declared.name.startswith("CUdeviceptr")


def is_list_of_addresses(declared):
    return declared.kind == "pointer" and is_address(declared.target)


def paths_from(holder, name, shape, outer=()):
    declared, steps = type_in(holder, name), (*outer, (holder, name))
    record = declared.target or declared
    if is_address(declared) or (is_list_of_addresses(declared) and shape.role is Role.IN):
        yield steps
    elif record.kind == "record" and not any(record.members is x.members for x, _ in steps[1:]):
        for inner, member in record.members.items():
            if not matches(UNUSED_MEMBERS, inner):
                yield from paths_from(record, inner, member_shape(inner, member.type), steps)


def every_place():
    return [
        Place(function, steps)
        for function in FUNCTIONS.values()
        if function.library in ("driver", "runtime") and not function.name.startswith("make_")
        for name, shape in shapes(function).items()
        if is_passed(shape)
        for steps in paths_from(function, name, shape)
    ]


@functools.cache
def find(place):
    """Gives the expectation, and how many steps lie outside the struct that its pattern names."""
    spellings = [
        (depth, ".".join([holder_name, *(name for _, name in place.steps[depth:])]))
        for depth, (holder, _) in enumerate(place.steps)
        for holder_name in ([holder.name] if depth == 0 else holder.names)
    ]
    for patterns, expectation in EXPECTATIONS.items():
        for depth, spelling in reversed(spellings):
            if (depth or len(place.steps) == 1 or "Memset3D" in patterns) and matches(
                patterns, spelling
            ):
                return depth, expectation
    return 0, None


def expectation_for(place):
    return find(place)[1]
