"""Owners for handles that were made elsewhere."""

from __future__ import annotations

from cubind import _native
from cubind._int_handle import IntHandle
from cubind.safe import driver


def _as_our_handle(handle: object) -> object:
    """The same value in our class for it. NVIDIA's handles are known by their class's name."""
    if isinstance(handle, IntHandle):
        from cubind.safe import nvjitlink  # noqa: F401  (it makes the owner's class)

        return vars(handle)["_handle"]
    for class_ in type(handle).__mro__:
        module = driver
        if class_.__name__.startswith("nvrtc"):
            from cubind.safe import nvrtc as module  # type: ignore[no-redef]
        ours = getattr(module, class_.__name__, None)
        if isinstance(ours, type) and hasattr(ours, "__index__"):
            return handle if isinstance(handle, ours) else ours(handle)
    return handle


def own(handle: object) -> object:
    """An owner that destroys `handle`, which nothing else may destroy from now on."""
    return _native.own(_as_our_handle(handle))


def borrow(handle: object, owner: object = None) -> object:
    """An owner that never destroys `handle`, and keeps `owner` alive in its place.

    Another library's stream or GPU array is both the handle and its owner.
    """
    for protocol, class_ in (
        ("__cuda_stream__", driver.CUstream),
        ("__cuda_array_interface__", driver.CUdeviceptr),
    ):
        if hasattr(handle, protocol):
            handle = _native.borrow(class_(handle), handle)  # type: ignore[arg-type]
            return handle if owner is None else _native.borrow(handle, owner)
    return _native.borrow(_as_our_handle(handle), owner)
