cbm_note([|The .pyi files. _t is bindings/cubind/_typing.pyi, and @40 is an at sign.|])

cbm_note([|cbm_stub_file(PATH, PACKAGE, NAMES) of cbm_stub_export(NAME)|])
m4_define([|cbm_stub_file|], [|cbm_file($1.pyi)# cbm_banner
import builtins
from collections.abc import Callable
from enum import IntEnum
from typing import Final, Literal, Never, final, overload

from typing_extensions import deprecated

from $2 import _typing as _t

__all__ = [
$3]
|])
m4_define([|cbm_stub_export|], [|    "$1",
|])

m4_define([|cbm_stub_from|], [|from $1 import $2
|])

m4_define([|cbm_stub_sizeof|], [|
def sizeof(objType: type[_t.Handle | _t.Struct | IntEnum]) -> int: ...
|])

cbm_note([|cbm_stub_error(NAME, STATUS)|])
m4_define([|cbm_stub_error|], [|
class $1(Exception):
    status: $2
    log: str | None
    def __init__(self, status: int, log: str | None = None) -> None: ...
|])

cbm_note([|cbm_stub_constants(LINES) of cbm_stub_constant(NAME)|])
m4_define([|cbm_stub_constants|], [|
$1|])
m4_define([|cbm_stub_constant|], [|$1: Final[int]
|])

cbm_note([|cbm_stub_alias(NAME, CLASS)|])
m4_define([|cbm_stub_alias|], [|$1 = $2
|])

cbm_note([|cbm_stub_enum(NAME, LINES) of cbm_stub_enumerator(NAME, VALUE). The class only acts
like an IntEnum, but that lets an enumerator choose an overload.|])
m4_define([|cbm_stub_enum|], [|
@40final
class $1(IntEnum):
$2|])
m4_define([|cbm_stub_enumerator|], [|    $1 = $2
|])

cbm_note([|cbm_stub_handle(NAME, BASES)|])
m4_define([|cbm_stub_handle|], [|
class $1($2): ...
|])

cbm_note([|cbm_stub_struct(NAME, SELF, BASE, FIRST PARAMETER, MEMBERS) of cbm_stub_member(NAME, GIVES, TAKES)|])
m4_define([|cbm_stub_struct|], [|
class $1(_t.$3):
m4_define([|cbm_stub_member|], [|    $|][|1: _t.Member[$|][|2, $|][|3]
|])$5    def __init__(
        $2,
        $4,
m4_ifelse([|$5|], [||], [||], [|        *,
|])m4_define([|cbm_stub_member|], [|        $|][|1: $|][|3 = ...,
|])$5    ) -> None: ...
|])

cbm_note([|cbm_stub_function(NAME, IS OVERLOAD, DEPRECATED C NAME, RESULT, PARAMETERS)
of cbm_stub_parameter(NAME, TYPE, DEFAULT) and cbm_stub_keywords_only|])
m4_define([|cbm_stub_function|], [|
m4_ifelse([|$2|], [|true|], [|@40overload
|])m4_ifelse([|$3|], [||], [||], [|@40deprecated("$3 is deprecated")
|])def $1(m4_ifelse([|$5|], [||], [||], [|
|])$5) -> $4: ...
|])
m4_define([|cbm_stub_parameter|], [|    $1: $2[||]m4_ifelse([|$3|], [||], [||], [| = $3|]),
|])
m4_define([|cbm_stub_keywords_only|], [|    *,
|])

cbm_note([|cbm_stub_safe_imports(STATUS MODULE, PACKAGE, NAMES) of cbm_stub_import(NAME)|])
m4_define([|cbm_stub_safe_imports|], [|
from $1 import (
$3)
from $2.safe._layer import HostMemory, Owner

|])
m4_define([|cbm_stub_import|], [|    $1,
|])

cbm_note([|cbm_stub_owner(NAME, OTHER BASES, DETACHED)|])
m4_define([|cbm_stub_owner|], [|
@40final
class $1($2, Owner):
    def detach(self) -> $3: ...
|])

cbm_note([|cbm_stub_adoption_file(MODULES) of cbm_stub_import(NAME)|])
m4_define([|cbm_stub_adoption_file|], [|cbm_file(safe/_adoption.pyi)# cbm_banner
from typing import Literal, SupportsInt, overload

from cubind import _typing as _t
from cubind.safe import (
$1)
from cubind.safe._layer import Owner

|])

cbm_note([|cbm_stub_owns(OVERLOADS) of cbm_stub_own(HANDLE, OWNER), and the same for borrow. The
last overload is for another library's handle, whose class is known only at run time.|])
m4_define([|cbm_stub_owns|], [|$1[||]cbm_stub_own(SupportsInt, Owner)
|])
m4_define([|cbm_stub_own|], [|@40overload
def own(handle: $1) -> $2: ...
|])
m4_define([|cbm_stub_borrows|], [|$1[||]cbm_stub_borrow(SupportsInt, Owner)|])
m4_define([|cbm_stub_borrow|], [|@40overload
def borrow(handle: $1, owner: object = None) -> $2: ...
|])
