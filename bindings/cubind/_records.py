"""NumPy's view of NVML's structs. core/structs/records.c says when the extension asks for it."""

import functools
from typing import Any

import numpy

from cubind import _native

_layout = functools.cache(_native.layout)


@functools.cache
def dtype_of(class_: type) -> "numpy.dtype[Any]":
    members = _layout(class_)
    formats = []
    for _, item, length in members.values():
        one = dtype_of(item) if isinstance(item, type) else item
        formats.append(one if length is None else (one, (length,)))
    offsets = [offset for offset, _, _ in members.values()]
    size = _native.sizeof(class_)
    return numpy.dtype(
        {"names": [*members], "formats": formats, "offsets": offsets, "itemsize": size}
    )


class _Memory:
    """Bytes of a struct, which an array that is made of this keeps alive."""

    def __init__(self, record: Any, offset: int, size: int) -> None:
        self.record = record
        data = (record.ptr + offset, False)
        self.__array_interface__ = {"shape": (size,), "typestr": "u1", "data": data, "version": 3}


def _view(record: object, offset: int, count: int, dtype: "numpy.dtype[Any]") -> Any:
    return numpy.asarray(_Memory(record, offset, count * dtype.itemsize)).view(dtype)


def column(records: Any, name: str) -> Any:
    class_: type = type(records)
    values = _view(records, 0, len(records), dtype_of(class_))[name]
    return values.view(numpy.recarray) if values.dtype.names else values


def assign_column(records: object, name: str, value: object) -> None:
    column(records, name)[...] = value


def numbers(record: object, name: str, count: int) -> Any:
    class_: type = type(record)
    offset, item, _ = _layout(class_)[name]
    return _view(record, offset, count, numpy.dtype(item))


def as_array(items: list[int], code: str) -> Any:
    return numpy.array(items, code)


def from_data(class_: Any, data: object) -> object:
    if not isinstance(data, numpy.ndarray):
        raise TypeError(f"expected a NumPy array, not {type(data).__name__}")
    if data.dtype != dtype_of(class_) or not data.flags.c_contiguous:
        raise ValueError(f"the array must be contiguous, and have the dtype of {class_.__name__}")
    size = (data.size,) if hasattr(class_, "__len__") else ()
    if not size and data.size != 1:
        raise ValueError(f"a {class_.__name__} is one struct, and the array has {data.size}")
    return class_.from_ptr(data.ctypes.data, *size, readonly=not data.flags.writeable, owner=data)


def from_buffer(class_: type, buffer: Any) -> object:
    return from_data(class_, numpy.frombuffer(bytearray(buffer), dtype_of(class_)))
