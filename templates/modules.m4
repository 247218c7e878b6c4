cbm_note([|The Python modules. The extension adds their functions and classes at import.|])

cbm_note([|cbm_module(FILE, PACKAGE, DOCSTRING, IMPORTS), then the error class or sizeof, then
cbm_module_populate(LIBRARY, ERROR CLASS), any cbm_module_alias(NAME, VALUE), and cbm_module_end|])
m4_define([|cbm_module|], [|cbm_file($1.py)# cbm_banner
$3

import sys as _sys

from $2 import _native
$4|])
m4_define([|cbm_module_populate|], [|

_native.populate(_sys.modules[__name__], "$1", $2)
|])
m4_define([|cbm_module_alias|], [|$1 = globals()["$2"]
|])
m4_define([|cbm_module_reexport|], [|$1 = _status.$1
|])
m4_define([|cbm_module_end|], [|__all__ = [name for name in globals() if name[0] != "_"]
|])

cbm_note([|cbm_module_import(PACKAGE, LIBRARY): importing LIBRARY makes classes that this module uses|])
m4_define([|cbm_module_import|], [|from $1 import $2 as _$2
|])
m4_define([|cbm_module_bridge|], [|from $1 import _bridge
|])
m4_define([|cbm_module_owners|], [|from $1.safe._layer import HostMemory, Owner
|])

m4_define([|cbm_module_sizeof|], [|

def sizeof(objType: type) -> int:
    """The size in bytes of a C type."""
    return _native.sizeof(objType)
|])

cbm_note([|cbm_module_maker(NAME, PARAMETERS, STRUCT, ARGUMENTS)|])
m4_define([|cbm_module_maker|], [|

def $1($2) -> object:
    """A $3 with these members."""
    return globals()["$3"]($4)
|])

cbm_note([|cbm_module_error(NAME, STATUS)|])
m4_define([|cbm_module_error|], [|

class $1(Exception):
    """A call failed with `status`. `log` is the library's own text, if the call gave one."""

    def __init__(self, status: int, log: str | None = None) -> None:
        statuses = globals()["$2"] or ()  # It is None late in Python's shutdown.
        self.status = statuses(status) if statuses and status in statuses else status
        self.log = log
        name = getattr(self.status, "name", None) or "unknown status"
        super().__init__(f"{name} ({int(status)})\n{log or ''}".rstrip())

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.status, self.log), vars(self)
|])

cbm_note([|cbm_module_error_class(NAME, BASE, STATUS), then cbm_module_errors(BASE, ROWS) of cbm_module_error_row(VALUE, NAME)|])
m4_define([|cbm_module_error_class|], [|

class $1($2):
    """$3"""
|])
m4_define([|cbm_module_errors|], [|

_ERRORS = {
$2}


def _error(status: int, log: str | None) -> $1:
    return _ERRORS.get(status, $1)(status, log)
|])
m4_define([|cbm_module_error_row|], [|    $1: $2,
|])

cbm_note([|cbm_module_by_hand(LIBRARY, NAME). That code uses this module, so it comes last.|])
m4_define([|cbm_module_by_hand|], [|from cubind._$1 import $2
|])
m4_define([|cbm_module_records|], [|

def __getattr__(name: str) -> object:
    if name.endswith("_dtype"):
        from cubind._records import dtype_of

        for key, value in globals().items():
            if f"{key.lower()}dtype".replace("_", "") == name.replace("_", "") and hasattr(value, "ptr"):
                return dtype_of(value)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


|])

cbm_note([|cbm_safe_module(FILE, PACKAGE, LIBRARY, STATUS MODULE, DOCSTRING, IMPORTS)|])
m4_define([|cbm_safe_module|], [|cbm_file(safe/$1.py)# cbm_banner
$5

import $4 as _status
from $2.safe import _layer
$6
_layer.populate(__name__, "$3", _status)
|])

cbm_note([|cbm_described(ROWS) of cbm_described_library(NAME, then the fields of Library)|])
m4_define([|cbm_described|], [|cbm_file(_described.py)# cbm_banner
"""What the libraries' descriptions say about where to find them."""


class Library:
    def __init__(
        self,
        title: str,
        wheel: str | None,
        files_in_wheel: list[str],
        companions: list[str],
        pathfinder_name: str | None,
        advice: str | None,
        stamp: str | None,
    ) -> None:
        self.title, self.wheel, self.files_in_wheel = title, wheel, files_in_wheel
        self.companions, self.pathfinder_name = companions, pathfinder_name
        self.advice, self.stamp = advice, stamp


LIBRARIES = {
$1}
|])
m4_define([|cbm_described_library|], [|    "$1": Library($2, $3, $4, $5, $6, $7, $8),
|])

cbm_note([|cbm_handle_index(BRANCHES) of cbm_handles_of(LIBRARY, NAMES) of cbm_handle_name(NAME)|])
m4_define([|cbm_handle_index|], [|cbm_file(safe/_handles.py)# cbm_banner
"""Which library each kind of resource belongs to."""

from types import ModuleType


def module_of(class_name: str) -> ModuleType | None:
    """The safe module that has a handle class of this name. It is imported if need be."""
$1    return None
|])
m4_define([|cbm_handles_of|], [|    if class_name in {
$2    }:
        from cubind.safe import $1

        return $1
|])
m4_define([|cbm_handle_name|], [|        "$1",
|])
