"""Arrays of imaginary libraries, one class for each way in which a protocol can be offered.

Each has host memory behind it, since the stand-in reads and writes what the runtime is given.
"""

import ctypes
import math
from pathlib import Path
from types import SimpleNamespace

import pytest
from cubind.driver import CUpointer_attribute as Attribute

import dlpack
from dlpack import CPU, CUDA, MANAGED

FOLDER = Path(__file__).parent
ROOM = 4096
exports = {}  # those whose deleter has yet to run, by address
misuses = []


@dlpack.Deleter
def end_export(address):
    if exports.pop(address, None) is None:
        misuses.append("a deleter ran twice")


@dlpack.Deleter
def drop_capsule(capsule):
    if dlpack.name_of(capsule) in dlpack.USED:
        dlpack.delete(dlpack.contents(capsule))


def numbers(values):
    return None if values is None else (ctypes.c_int64 * len(values))(*values)


class Array:
    """`strides` count items. `stream` is where the producer still has work."""

    can_be_read_only = True

    def __init__(self, *shape, strides=None, offset=0, dtype=(dlpack.UINT, 8, 1), **facts):
        self.shape, self.strides, self.offset, self.dtype = shape, strides, offset, dtype
        self.device, self.stream = facts.pop("device", CUDA), facts.pop("stream", None)
        self.flags = facts.pop("flags", 0) | dlpack.READ_ONLY * facts.pop("read_only", False)
        assert not facts
        self.memory = ctypes.create_string_buffer(ROOM)
        self.address = ctypes.addressof(self.memory) + offset
        self.numbers = numbers(shape), numbers(strides)
        self.streams_asked = []

    def tensor(self):
        place = self.address - self.offset, self.device, 0
        return dlpack.Tensor(*place, len(self.shape), *self.dtype, *self.numbers, self.offset)

    def export(self, major=1):
        managed = dlpack.Legacy(self.tensor(), None, end_export)
        if major:
            managed = dlpack.Versioned(major, 1, None, end_export, self.flags, self.tensor())
        exports[ctypes.addressof(managed)] = managed, self
        return ctypes.addressof(managed)


class Legacy(Array):
    """From before DLPack 1.0."""

    can_be_read_only = False

    def __dlpack_device__(self):
        return self.device, 0

    def note(self, stream):
        if stream == 0 or (stream is not None and self.device not in (CUDA, MANAGED)):
            raise ValueError(f"{stream} is no stream for this device")
        self.streams_asked.append(stream)

    def __dlpack__(self, *, stream=None):
        self.note(stream)
        return dlpack.new_capsule(self.export(0), dlpack.LEGACY, drop_capsule)


class Versioned(Legacy):
    can_be_read_only, major = True, 1

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if not max_version or max_version[0] < 1:
            return super().__dlpack__(stream=stream)
        self.note(stream)
        return dlpack.new_capsule(self.export(self.major), dlpack.VERSIONED, drop_capsule)


class Interface2(Array):
    @property
    def __cuda_array_interface__(self):
        if self.device == CPU:
            raise AttributeError("__cuda_array_interface__")
        return self.interface()

    def interface(self):
        size = self.dtype[1] * self.dtype[2] // 8
        return {
            "version": 2,
            "data": (self.address, bool(self.flags & dlpack.READ_ONLY)),
            "typestr": f"<{'iuf'[self.dtype[0]] if self.dtype[0] < 3 else 'V'}{size}",
            "shape": self.shape,
            "strides": self.strides and tuple(size * stride for stride in self.strides),
        }


class Interface3(Interface2):
    def interface(self):
        return super().interface() | {"version": 3, "stream": self.stream}


class LikeCuPy(Interface3, Versioned):
    pass


class CuPy(LikeCuPy):
    """cubind knows this class by its name."""

    @property
    def data(self):
        return SimpleNamespace(ptr=self.address)


CuPy.__module__, CuPy.__name__ = "cupy", "ndarray"


class LikeJax(Interface2, Versioned):
    pass


class WithTable(Array):
    current_stream = None  # the framework's
    fails = False


@dlpack.Export
def export_managed(array, out):
    out[0] = None if array.fails else array.export()
    return -array.fails


@dlpack.Describe
def describe(array, out):
    out[0] = array.tensor()
    return -array.fails


@dlpack.CurrentStream
def current_stream(device_type, device_id, out):
    out[0] = WithTable.current_stream
    return 0


def table(major=1, older=None, describe=describe):
    functions = {"export_managed": export_managed, "current_stream": current_stream}
    made = dlpack.Table(major, 3, older and dlpack.pointer_of(id(older), dlpack.TABLE))
    for name, function in (functions | {"describe": describe}).items() if major == 1 else ():
        setattr(made, name, function)
    _tables.append(made)
    return dlpack.new_capsule(ctypes.addressof(made), dlpack.TABLE, dlpack.Deleter())


_tables = []


class Table(WithTable):
    __dlpack_c_exchange_api__ = table()


class ShortTable(WithTable):
    """Without the optional function."""

    __dlpack_c_exchange_api__ = table(describe=dlpack.Describe())


class ChainedTable(WithTable):
    """A later major, which points at one that is understood."""

    __dlpack_c_exchange_api__ = table(3, table(2, table()))


class LaterTable(Versioned):
    """Only `__dlpack__` is understood."""

    __dlpack_c_exchange_api__ = table(2)


class LikeTorch(Table):
    """Its class converts to numbers, though only a tensor of one item does."""

    def item(self):
        if math.prod(self.shape) != 1:
            raise TypeError("only a tensor of one item is a number")
        return int.from_bytes(self.memory[: self.dtype[1] // 8], "little")

    def __len__(self):
        return self.shape[0]

    def __index__(self):
        if self.dtype[0] > dlpack.UINT:
            raise TypeError("only a tensor of integers is an index")
        return self.item()

    def __int__(self):
        return self.item()

    def __float__(self):
        return float(self.item())

    @property
    def __cuda_array_interface__(self):
        raise RuntimeError("the tensor requires a gradient")


TABLES = [Table, ShortTable, ChainedTable, LikeTorch]
DLPACKS = [*TABLES, LaterTable, Versioned, Legacy]
ALL = [*DLPACKS, Interface2, Interface3, LikeCuPy, CuPy, LikeJax]


def each(classes):
    return pytest.mark.parametrize("producer", classes, ids=lambda producer: producer.__name__)


def give_pointer_attributes(standin, **values):
    """Makes the driver give these attributes, and 0 for the others, for any address."""

    def answer(call):
        names, places = call.words["attributes"], call.words["data"]
        for i in range(call.inputs["numAttributes"]):
            name = Attribute(ctypes.c_int.from_address(names + 4 * i).value).name[21:]
            kind = ctypes.c_int if name in ("MEMORY_TYPE", "DEVICE_ORDINAL") else ctypes.c_uint64
            place = ctypes.c_void_p.from_address(places + 8 * i).value
            kind.from_address(place).value = values.get(name, 0)

    standin.unanswered.add("cuPointerGetAttributes")
    standin.handlers["cuPointerGetAttributes"] = answer
