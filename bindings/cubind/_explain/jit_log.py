"""The log of the driver's compiler and linker.

The driver writes the log only into a buffer that it was given beforehand. Passing one would slow
every call, so the input of a failed call is compiled a second time, with a buffer.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cubind import _native
from cubind import driver as cu

# Among them are "no binary for the GPU", and "unknown", which a missing symbol gives the linker.
JIT_STATUSES = (200, 209, 218, 221, 222, 223, 300, 302, 303, 999)
_ROOM = 1 << 16
_OPTIONS = (
    cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
    cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
)

_Input = tuple[int, Any, bool]  # its type; data or a path; whether it is a path


def _load(inputs: Iterable[_Input], log: bytearray) -> None:
    for _, given, is_path in inputs:
        image = Path(os.fsdecode(given)).read_bytes() if is_path else given
        status, module = cu.cuModuleLoadDataEx(image, 2, _OPTIONS, [log, _ROOM])
        if not status:
            cu.cuModuleUnload(module)


def _link(inputs: Iterable[_Input], log: bytearray, name: Any, completes: bool) -> None:
    status, linker = cu.cuLinkCreate(2, _OPTIONS, [log, _ROOM])
    if status:
        return
    try:
        for kind, given, is_path in inputs:
            if is_path:
                cu.cuLinkAddFile(linker, kind, given, 0, None, None)
            else:
                cu.cuLinkAddData(linker, kind, given, _size_of(given), name, 0, None, None)
        if completes:
            cu.cuLinkComplete(linker)
    finally:
        cu.cuLinkDestroy(linker)


def _size_of(data: Any) -> int:
    return len(data.encode()) + 1 if isinstance(data, str) else memoryview(data).nbytes


def _inputs_of(handle: object) -> list[_Input]:
    return [item for item in _native.attached(handle) or () if isinstance(item, tuple)]


def _first_of(arguments: Mapping[str, Any], *names: str) -> Any:
    return next((arguments[name] for name in names if name in arguments), None)


def log_of(status: int, function: str, arguments: Mapping[str, Any]) -> str | None:
    if status not in JIT_STATUSES:
        return None
    log = bytearray(_ROOM)
    data = _first_of(arguments, "image", "code", "fatCubin", "data")
    path = _first_of(arguments, "fname", "fileName", "path")
    given = [(arguments.get("typename", 0), data if path is None else path, path is not None)]
    if function == "cuLinkComplete":
        _link(_inputs_of(arguments["state"]), log, None, completes=True)
    elif function.startswith("cuLinkAdd"):
        _link(given, log, arguments.get("name"), completes=False)
    elif "ModuleLoad" in function or "LibraryLoad" in function:
        _load(given, log)
    elif "Library" in function:
        _load(_inputs_of(_first_of(arguments, "library", "lib")), log)
    return log.partition(b"\0")[0].decode(errors="replace").strip() or None
