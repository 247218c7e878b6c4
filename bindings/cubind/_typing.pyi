"""What the generated stubs share. This module exists for type checkers only.

Every handle has __int__ and __index__. So no type here asks for just those, or an event would pass
for a stream or a size.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from os import PathLike
from typing import (
    Generic,
    Protocol,
    Self,
    SupportsFloat,
    SupportsInt,
    TypeAlias,
    TypeVar,
)

from typing_extensions import Buffer

from . import _int_handle

_Name = TypeVar("_Name")
_Read_co = TypeVar("_Read_co", covariant=True)
_Written_contra = TypeVar("_Written_contra", contravariant=True)

# A callback's user data, which comes back as it was given.
Data = TypeVar("Data")

class Handle:
    def __init__(
        self, init_value: SupportsInt | Stream | DeviceArray | None = 0, _ptr: Int = 0
    ) -> None: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def getPtr(self) -> int: ...

class Number(Handle):
    """A handle that is an ordinary integer, such as cuuint64_t or CUdevice."""

class DevicePointer(Handle): ...

class StreamHandle(Handle):
    def __cuda_stream__(self) -> tuple[int, int]: ...

class DeviceMemory:
    """What an owner of device memory has."""

    @property
    def nbytes(self) -> int: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, object]: ...
    def __getitem__(self, part: slice, /) -> Self: ...
    def __dlpack__(
        self,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class IntHandle(_int_handle.IntHandle, Generic[_Name]):
    """`_Name` is the name of the C type, so that handles of different types do not mix."""

class BoxedInt(Handle):
    """The class that cubind.safe has for a handle that is otherwise an IntHandle."""

class Struct:
    def getPtr(self) -> int: ...

class Member(Generic[_Read_co, _Written_contra]):
    """A struct's member, which takes more types than it gives."""

    def __get__(self, instance: Struct, owner: type | None = None, /) -> _Read_co: ...
    def __set__(self, instance: Struct, value: _Written_contra, /) -> None: ...

class Items(Protocol[_Read_co]):
    """A list, a tuple or an array. The signature of __contains__ rules out str and bytes."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[_Read_co]: ...
    def __getitem__(self, index: int, /) -> _Read_co: ...
    def __contains__(self, value: object, /) -> bool: ...

class _Integral(Protocol):
    """NumPy's integers."""

    def __index__(self) -> int: ...
    def __invert__(self) -> Self: ...

class _HostArray(Protocol):
    """NumPy's arrays and scalars, which declare no __buffer__ before Python 3.12."""

    @property
    def __array_interface__(self) -> object: ...

class _HasInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> object: ...

class Tensor(Protocol):
    """An array on any device. Only the call can check that it is the right one."""

    def __dlpack_device__(self) -> object: ...

DeviceArray: TypeAlias = _HasInterface | Tensor

class Stream(Protocol):
    @property
    def __cuda_stream__(self) -> object: ...

Int: TypeAlias = int | _Integral | Number
Float: TypeAlias = SupportsFloat
Text: TypeAlias = str | bytes | bytearray
Path: TypeAlias = Text | PathLike[str] | PathLike[bytes]
# What stands in for any handle.
Raw: TypeAlias = int | _Integral | None
Bytes: TypeAlias = Buffer | _HostArray
Memory: TypeAlias = Raw | Number | DevicePointer | Bytes | Tensor
ByteItems: TypeAlias = Bytes | Items[Int]

KernelParams: TypeAlias = tuple[Sequence[object], Sequence[type | None]] | Memory
# Values that know their own C types.
KernelArguments: TypeAlias = Sequence[Handle | Struct | IntEnum | DeviceArray | Bytes | None]
LaunchExtra: TypeAlias = Items[Memory] | Memory
OptionValue: TypeAlias = Memory | Float | Struct | Items[Text | Memory | Struct]
