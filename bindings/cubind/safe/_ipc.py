"""Sending pools, pool memory and events to another process.

C code pushes the contexts and owns the descriptors, so that a KeyboardInterrupt cannot leave a
context pushed or a descriptor open.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from multiprocessing import reduction
from typing import Final, Protocol, TypeVar

from cubind import UnavailableError, _native
from cubind.safe import driver as cu
from cubind.safe._adoption import borrow

_FILE_DESCRIPTOR: Final = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
_Result = TypeVar("_Result")


class _SentDescriptor(Protocol):
    def detach(self) -> int: ...


class _ExportedPool:
    """One for each pool, since a spawned child cannot be given the same descriptor twice."""

    def __init__(self, pool: cu.CUmemoryPool, home_devices: int) -> None:
        # Ordinals differ between processes that see different devices.
        self._device = _uuid(home_devices.bit_length() - 1 if home_devices else cu.cuCtxGetDevice())
        export = partial(cu.cuMemPoolExportToShareableHandle, pool, _FILE_DESCRIPTOR, 0)
        self._descriptor, self._closer = _native.own_descriptor(export)

    def __reduce__(self) -> tuple[object, ...]:
        return _import_pool, (reduction.DupFd(self._descriptor), self._device)


def _uuid(device: int | cu.CUdevice) -> bytes:
    return cu.cuDeviceGetUuid(device).bytes


def _find_device(uuid: bytes) -> cu.CUdevice:
    cu.cuInit(0)
    for device in map(cu.cuDeviceGet, range(cu.cuDeviceGetCount())):
        if _uuid(device) == uuid:
            return device
    raise RuntimeError(f"this process cannot see the GPU {uuid.hex()} that the object belongs to")


def _in_some_context(device: cu.CUdevice, action: Callable[[], _Result]) -> _Result:
    """Unpickling comes before the receiver's own code, which may not have made a context yet."""
    if int(cu.cuCtxGetCurrent()):
        return action()
    # The imported resource keeps this context alive.
    return _native.call_in_context(partial(cu.cuDevicePrimaryCtxRetain, device), action)


def _import_pool(sent: _SentDescriptor, uuid: bytes) -> tuple[cu.OwnedCUmemoryPool, cu.CUdevice]:
    descriptor, closer = _native.own_descriptor(sent.detach)
    try:
        device = _find_device(uuid)
        action = partial(cu.cuMemPoolImportFromShareableHandle, descriptor, _FILE_DESCRIPTOR, 0)
        return _in_some_context(device, action), device
    finally:
        del closer  # Close it now: a traceback would keep it open.


def _receive_pool(imported: tuple[cu.OwnedCUmemoryPool, cu.CUdevice]) -> cu.OwnedCUmemoryPool:
    return imported[0]


def _receive_memory(
    imported: tuple[cu.OwnedCUmemoryPool, cu.CUdevice], data: cu.CUmemPoolPtrExportData
) -> cu.OwnedCUdeviceptr:
    pool, device = imported
    return _in_some_context(device, partial(cu.cuMemPoolImportPointer, pool, data))


def _receive_part(
    imported: tuple[cu.OwnedCUmemoryPool, cu.CUdevice], data: cu.CUmemPoolPtrExportData, part: slice
) -> cu.OwnedCUdeviceptr:
    return _receive_memory(imported, data)[part]


def _receive_event(handle: cu.CUipcEventHandle, uuid: bytes) -> cu.OwnedCUevent:
    return _in_some_context(_find_device(uuid), partial(cu.cuIpcOpenEventHandle, handle))


def _exported(pool: cu.CUmemoryPool) -> object:
    notes = _native.notes(pool)
    if notes is None:
        raise TypeError("only a pool that cubind.safe owns, and memory from it, can be sent")
    home_devices = notes["home_devices"]
    if "exported" not in notes and isinstance(home_devices, int):
        notes.setdefault("exported", _ExportedPool(pool, home_devices))
    return notes["exported"]


def _whole(owner: object) -> object:
    address = _native.whole_of(owner)
    return owner if address is None else cu.CUdeviceptr(address)


def reduce_owner(owner: cu.CUmemoryPool | cu.CUdeviceptr | cu.CUevent) -> tuple[object, ...]:
    int(owner)  # refuses a closed one
    if not isinstance(owner, cu.CUmemoryPool | cu.CUdeviceptr | cu.CUevent):
        raise TypeError(f"cannot pickle {owner!r}: only pools, pool memory and events can be sent")
    if sys.platform == "win32" and not isinstance(owner, cu.CUevent):
        raise UnavailableError(
            "on Windows, pools and their memory cannot be sent to another process"
        )
    # A queue pickles on a thread of its own, which has no context.
    with borrow(owner):  # This keeps its context alive meanwhile.
        context = (_native.notes(_whole(owner)) or {}).get("context")
        if not isinstance(context, int) or not context:
            return _reduce(owner)
        return _native.call_in_context(partial(cu.CUcontext, context), partial(_reduce, owner))


def _reduce(owner: cu.CUmemoryPool | cu.CUdeviceptr | cu.CUevent) -> tuple[object, ...]:
    if isinstance(owner, cu.CUmemoryPool):
        return _receive_pool, (_exported(owner),)
    if isinstance(owner, cu.CUdeviceptr):
        attribute: Final = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        whole = _native.whole_of(owner)
        pool = cu.CUmemoryPool(cu.cuPointerGetAttribute(attribute, whole or owner))
        sent = _exported(pool), cu.cuMemPoolExportPointer(whole or owner)
        if whole is None or not isinstance(owner, cu.OwnedCUdeviceptr):
            return _receive_memory, sent
        start = int(owner) - whole
        return _receive_part, (*sent, slice(start, start + owner.nbytes))
    return _receive_event, (cu.cuIpcGetEventHandle(owner), _uuid(cu.cuCtxGetDevice()))
