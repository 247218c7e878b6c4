"""Reads the types of a kernel's parameters from its demangled name, or from its marker."""

import ctypes
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from cubind import _native
from cubind.safe._markers import name_for

# The roles of kernels.h.
ANYTHING, INTEGER, FLOAT, POINTER, STRUCT, ENUM_OR_STRUCT = range(6)
# DLPack's codes. For an integer, OPAQUE means either sign.
INT, UINT, REAL, OPAQUE, BFLOAT, COMPLEX, BOOL, E4M3, E5M2 = 0, 1, 2, 3, 4, 5, 6, 10, 12


class Parameter(NamedTuple):
    text: str
    role: int
    code: int = OPAQUE
    bits: int = 0  # of the number, or of what a pointer points at; 0 for any item
    alignment: int = 1
    is_written: bool = False


Description = tuple[str, tuple[Parameter, ...], str]  # its declaration, parameters and name

# A mangled name leaves dependent types unresolved, does not tell an enum from a struct, and may be
# too long to demangle. So safe.compile asks for markers, and notes here the name that it was
# given, by the symbol and the markers of its image.
expressions: dict[tuple[bytes, bytes | None], str] = {}

_WIDTHS = {"char": 8, "short": 16, "int": 32, "long": 8 * ctypes.sizeof(ctypes.c_long)}
_WIDTHS["long long"] = 64
_INTEGERS = {
    **{name: (INT, bits) for name, bits in _WIDTHS.items()},
    **{f"unsigned {name}": (UINT, bits) for name, bits in _WIDTHS.items()},
    "char": (OPAQUE, 8),
    "signed char": (INT, 8),
    "char8_t": (UINT, 8),
    "char16_t": (UINT, 16),
    "char32_t": (UINT, 32),
    "bool": (BOOL, 8),
}
_FLOATS = {
    name: item
    for item, names in {
        (REAL, 64): "double",
        (REAL, 32): "float",
        (REAL, 16): "__half _Float16 float16 c10::Half cutlass::half_t",
        (BFLOAT, 16): "__nv_bfloat16 __bf16 c10::BFloat16 cutlass::bfloat16_t",
        (E4M3, 8): "__nv_fp8_e4m3 c10::Float8_e4m3fn cutlass::float_e4m3_t",
        (E5M2, 8): "__nv_fp8_e5m2 c10::Float8_e5m2 cutlass::float_e5m2_t",
    }.items()
    for name in names.split()
}
_COMPLEX = re.compile(r"(?:[\w:]*::)?complex<(float|double)>")
_VECTOR = re.compile(r"u?(char|short|int|long|longlong|float|double)([1-4])(?:_(16|32)a)?")
_SCALAR_BYTES = {name.replace(" ", ""): bits // 8 for name, bits in _WIDTHS.items()}
_SCALAR_BYTES |= {"float": 4, "double": 8}
_PAIRS = {"__half2": 4, "__nv_bfloat162": 4}
_MARKED_ENUM = re.compile(r"cubind_types::cubind_enum<(.*), ([\w ]+)>")
_QUALIFIERS = re.compile(r"(.*?)((?: ?\b(?:const|volatile|restrict)\b)*)")
_ARRAY = re.compile(r"(.*) \(\*\) (?:\[\d*\])+")


def _float(name: str) -> tuple[int, int] | None:
    if parts := _COMPLEX.fullmatch(name):
        return COMPLEX, 2 * _FLOATS[parts[1]][1]
    return _FLOATS.get(name)


def _vector_alignment(name: str) -> int | None:
    if not (vector := _VECTOR.fullmatch(name)):
        return _PAIRS.get(name)
    scalar, count = _SCALAR_BYTES[vector[1]], int(vector[2])
    return int(vector[3] or min(16, scalar * (1 if count == 3 else count)))


def _unqualified(text: str) -> tuple[str, bool]:
    """The type without the qualifiers that follow it, and whether it is const."""
    parts = _QUALIFIERS.fullmatch(text)
    return (parts[1], "const" in parts[2]) if parts else (text, False)


def _pointer(text: str, target: str) -> Parameter:
    name, is_const = _unqualified(target)
    if text == f"{name} const*" and not name.endswith("*"):
        text = f"const {name}*"
    code, bits = _INTEGERS.get(name) or _float(name) or (OPAQUE, 0)
    if code in (INT, UINT, OPAQUE) and bits == 8:  # bytes stand for anything
        bits = 0
    # Each library aligns its complex numbers in its own way.
    alignment = _vector_alignment(name) or bits // (16 if code == COMPLEX else 8) or 1
    return Parameter(text, POINTER, code, bits, alignment, not is_const)


def _parameter(text: str, is_marked: bool, is_template: bool) -> Parameter:
    name = _unqualified(text)[0]
    if enum := _MARKED_ENUM.fullmatch(name):
        return Parameter(enum[1], INTEGER, _INTEGERS.get(enum[2], (OPAQUE,))[0])
    if name.endswith(("*", "&")):
        return _pointer(name, name[:-1])
    if array := _ARRAY.fullmatch(name):
        return _pointer(name, array[1])
    if name in _INTEGERS:
        return Parameter(name, INTEGER, *_INTEGERS[name])
    if item := _float(name):
        return Parameter(name, FLOAT, *item)
    # A template's name keeps `typename Traits<T>::type` as it was written.
    is_unresolved = is_template and "::" in _outside_brackets(name) and not name.endswith(">")
    if is_unresolved or name.endswith(")") or "__int128" in name or "decltype" in name:
        return Parameter(name, ANYTHING)
    is_struct = is_marked or name.endswith(">") or _vector_alignment(name)
    return Parameter(name, STRUCT if is_struct else ENUM_OR_STRUCT)


def _outermost(text: str) -> Iterator[tuple[int, str]]:
    """The characters that no brackets enclose, with their places."""
    opened = ""
    for at, character in enumerate(text):
        # In parentheses, < and > may be operators.
        is_bracket = character not in "<>" or not opened.endswith("(")
        if character in ")>}]" and is_bracket:
            opened = opened[:-1]
        if not opened:
            yield at, character
        if character in "(<{[" and is_bracket:
            opened += character


def _outside_brackets(text: str) -> str:
    return "".join(character for _, character in _outermost(text))


def _split(declaration: str) -> tuple[str, list[str]]:
    """A function's name, and its parameters."""
    start = max((at for at, each in _outermost(declaration) if each == "("), default=0)
    listed = declaration[start + 1 : declaration.rfind(")")]
    commas = [-1, *(at for at, each in _outermost(listed) if each == ","), len(listed)]
    texts = (listed[a + 1 : b].strip() for a, b in zip(commas, commas[1:], strict=False))
    return declaration[:start].removeprefix("void "), [text for text in texts if text]


# The extension keeps each description, and compares them by identity.
@functools.cache
def _describe(name: str, declaration: str) -> Description:
    """`name` is empty unless the declaration is from a marker."""
    declared, texts = _split(declaration)
    parameters = tuple(_parameter(text, bool(name), declared.endswith(">")) for text in texts)
    name = name or declared
    return f"{name}({', '.join(each.text for each in parameters)})", parameters, name


def _from_marker(name: str, markers: bytes) -> Description | None:
    key = name_for(name).encode()
    start = b"_ZN12cubind_types%d%bIFv" % (len(key), key)  # Fv begins a function's type
    found = {each for each in markers.split() if each.startswith(start)}
    marker = _native.demangle(found.pop()) if len(found) == 1 else None
    return _describe(name.lstrip("& "), marker.partition("<")[2]) if marker else None


def describe(symbol: bytes, markers: bytes | None) -> Description | None:
    for name in symbol.decode(errors="replace"), expressions.get((symbol, markers)):
        if name and markers and (found := _from_marker(name, markers)):
            return found
    declaration = _native.demangle(symbol) if symbol.startswith(b"_Z") else None
    return _describe("", declaration) if declaration and declaration.endswith(")") else None
