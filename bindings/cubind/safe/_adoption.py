"""Owners for handles that were made elsewhere."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from cubind import _native
from cubind.safe import driver
from cubind.safe._handles import module_of

if TYPE_CHECKING:
    from cubind._typing import Event


def _as_our_handle(handle: object) -> object:
    """Converts a handle of NVIDIA's, known by its class's name, to our class of that name."""
    if isinstance(handle, int):
        handle = getattr(handle, "_handle", handle)
    for class_ in type(handle).__mro__:
        if module := module_of(class_.__name__):
            ours = getattr(module, class_.__name__)
            return handle if isinstance(handle, ours) else ours(handle)
    return handle


def own(handle: object) -> object:
    """An owner that destroys `handle`, which nothing else may destroy from now on."""
    return _native.own(_as_our_handle(handle))


def borrow(handle: object, owner: object = None) -> object:
    """An owner that never destroys `handle`, and keeps `owner` alive in its place.

    Another library's stream, event or GPU array is both the handle and its owner.
    """
    ours = _as_our_handle(handle)
    if ours is not handle or isinstance(handle, driver.CUstream | driver.CUdeviceptr):
        return _native.borrow(ours, owner)
    if hasattr(handle, "__cuda_stream__"):
        borrowed = _native.borrow(driver.CUstream(handle), handle)
    elif any(class_.__name__ == "Event" for class_ in type(handle).__mro__):
        borrowed = _native.borrow(driver.CUevent(cast("Event", handle)), handle)
    else:
        borrowed = _native.borrow_array(handle) or _native.borrow(handle, None)
    return borrowed if owner is None else _native.borrow(borrowed, owner)
