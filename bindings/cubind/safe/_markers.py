"""Markers: variables whose mangled names carry the types of extern "C" kernels into an image.

The search for kernels is no parser, and need not be right. A name that is no kernel gets a marker
with no function type, and if our lines do not compile, markers.c compiles the source without them.
"""

import mmap
import os
import re
import zlib
from collections.abc import Iterable, Iterator

_MARKER = re.compile(rb"_ZN12cubind_types[\w$]+")
# markers.c knows our lines in a log by the word cubind, so each has it. The warnings that are
# turned off are for a deprecated type.
# A __device__ marker changes an offset in code that calls printf. So it is __constant__, unless it
# could then overflow the 64 KiB of a later link, or the language is C++11.
_START = """

#if !defined(CUBIND_WITHOUT_TYPES) && __cplusplus >= 201103L
#pragma nv_diag_suppress 1215, 1444
namespace cubind_types {
template <class cubind_T, class cubind_U> struct cubind_enum;
template <class cubind_T, bool = __is_enum(cubind_T)> struct cubind_one { typedef cubind_T __type;
}; template <class cubind_T> struct cubind_one<cubind_T, true> {
    typedef cubind_enum<cubind_T, __underlying_type(cubind_T)> __type; };
template <class cubind_F> struct cubind_all { typedef cubind_F __type; };
template <class... cubind_T> struct cubind_all<void (*)(cubind_T...)> {
    typedef void __type(typename cubind_one<cubind_T>::__type...); };
template <class... cubind_T>
__device__ auto cubind_pick(void (*)(cubind_T...), int) -> void (*)(cubind_T...);
__device__ int cubind_pick(int (*)(cubind_all<int>), long); }
#if defined(CUBIND_FOR_PTX) || defined(__CUDACC_RDC__)
#define CUBIND_SPACE __device__
#else
#define CUBIND_SPACE __constant__
#endif
#if __cplusplus >= 201402L
#define CUBIND_MARK(name, ...) namespace cubind_types { \\
    template <class cubind_F> CUBIND_SPACE char name; \\
    template CUBIND_SPACE char name<cubind_all<__VA_ARGS__>::__type>; }
#else
#define CUBIND_MARK(name, ...) namespace cubind_types { \\
    template <class cubind_F> struct name { static const char __byte; }; \\
    template <class cubind_F> __attribute__((__used__)) const char name<cubind_F>::__byte = 0; \\
    template struct name<cubind_all<__VA_ARGS__>::__type>; }
#endif
"""
# The name has a second overload, which is picked where #if has removed the kernel.
_FOR_KERNEL = """namespace cubind_absent {{ __device__ int {name}(cubind_types::cubind_all<int>); }}
{opening} namespace cubind_lookup {{
using namespace ::cubind_absent;
typedef decltype(::cubind_types::cubind_pick({name}, 0)) cubind_{index}; }} {closing}
CUBIND_MARK({name}, {scope}::cubind_lookup::cubind_{index})
"""
_FOR_EXPRESSION = "CUBIND_MARK({name}, decltype(&{expression}))\n"
_REQUEST = re.compile(r"^// cubind_types &? *(?!\w+_cast\b)([\w:][\w: ]*(?:<.*>)?) *$", re.M)

_IGNORED = re.compile(
    r"""/\*.*?\*/|//[^\n]*|("C")|R"(\w*)\(.*?\)\2"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.S
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+)(?:\(([^)]*)\))?)?(.*)", re.M)
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_TOKEN = re.compile(r'[{}]|namespace\s*([\w:]*)\s*\{|extern\s*"C"\s*\{|__global__')
_ATTRIBUTE = re.compile(rf"\b(?:__\w+__|__declspec)\s*{_PARENTHESES}")
# The name may be the call of a macro, which the preprocessor expands in our lines too.
_NAME = re.compile(
    rf"\b(?:void|auto)\b[^;{{]*?(\w+(?:\s*{_PARENTHESES})?)\s*{_PARENTHESES}[\w\s>-]*$"
)
_KEYWORDS = "__global__", '"C"'
_MOST_MACRO_DEPTH = 4

Macros = dict[str, tuple[list[str] | None, str]]


def _substitute(macros: Macros, use: re.Match[str]) -> str:
    parameters, body = macros[use[1]]
    if parameters is None or not use[2]:
        return body + (use[2] or "") if parameters is None else use[0]
    given = re.findall(rf"((?:[^,()]|{_PARENTHESES})*),", use[2].strip()[1:-1] + ",")
    values = dict(zip(parameters, map(str.strip, given), strict=False))
    return re.sub(r"\s*##\s*", "", re.sub(r"\w+", lambda word: values.get(word[0], word[0]), body))


def _code_of(texts: Iterable[str]) -> str:
    joined = re.sub(r"\\\r?\n", "", "\n".join(texts))
    return _IGNORED.sub(lambda found: found[1] or " ", joined)


def _macros_for_kernels(code: str) -> Macros:
    """Macros that expand to `__global__` or `extern "C"`, in any branch of an #if."""
    definitions = [each.groups() for each in _DIRECTIVE.finditer(code) if each[1]]
    found: Macros = {}
    for _ in range(_MOST_MACRO_DEPTH):
        words = re.compile("|".join((*_KEYWORDS, *(rf"\b{name}\b" for name in found))))
        found = {
            name: (None if parameters is None else re.findall(r"\w+", parameters), body)
            for name, parameters, body in definitions
            if name != "__global__" and words.search(body)
        }
    return found


def _lines_with(text: str, word: str) -> Iterator[str]:
    """The start of each line that has the word."""
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        yield text[text.rfind("\n", 0, at) + 1 : at].lstrip()


def _may_declare(header: str, words: Iterable[str]) -> bool:
    """A cheap test, since a library has megabytes of headers."""
    return any(line.startswith("#") for line in _lines_with(header, '"C"')) or any(
        not line.startswith(("* ", "//")) for word in words for line in _lines_with(header, word)
    )


def _expand(source: str, headers: list[str]) -> str:
    """The code without directives, with those macros expanded."""

    def code_with(*words: str) -> str:
        return _code_of([*(text for text in headers if _may_declare(text, words)), source])

    macros = _macros_for_kernels(code := code_with("__global__"))
    if any("__global__" in body for _, body in macros.values()) and headers:
        macros = _macros_for_kernels(code := code_with("__global__", *macros))
    code = _DIRECTIVE.sub("", code)
    if macros:
        uses = re.compile(rf"\b({'|'.join(macros)})\b(\s*{_PARENTHESES})?")
        for _ in range(_MOST_MACRO_DEPTH):
            code = uses.sub(lambda use: _substitute(macros, use), code)
    return code


def _declared_at(code: str, at: int, in_c_block: bool) -> str | None:
    """The name of the kernel whose __global__ is there, if it has C's linkage."""
    start = max(code.rfind(each, 0, at) for each in ";{}") + 1
    end = min((place for each in ";{" if (place := code.find(each, at)) >= 0), default=at)
    declaration = _ATTRIBUTE.sub("", code[start:end])
    name = _NAME.search(declaration) if in_c_block or '"C"' in declaration else None
    return name[1] if name and not re.search(r"\btemplate\s*<", declaration) else None


def _kernels(code: str) -> Iterator[tuple[str, ...]]:
    """The namespaces and the name of each extern "C" kernel."""
    scopes: list[re.Match[str]] = []
    for token in _TOKEN.finditer(code):
        if token[0] == "}":
            del scopes[-1:]
        elif token[0] != "__global__":
            scopes.append(token)
        elif name := _declared_at(code, token.start(), any('"C"' in each[0] for each in scopes)):
            yield *(part for each in scopes if each[1] for part in each[1].split("::")), name


def name_for(expression: str) -> str:
    """The name of the marker that `request` gets for a kernel."""
    expression = expression.lstrip("& ")
    is_name = expression.isascii() and expression.isidentifier()
    return expression if is_name else f"cubind_{zlib.crc32(expression.encode()):x}"


def request(expressions: Iterable[str]) -> str:
    """Lines that get a marker for these kernels, wherever and however they are declared."""
    return "\n\n" + "".join(f"// cubind_types {each}\n" for each in expressions if "\n" not in each)


def _requested_lines(source: str) -> dict[str, str]:
    return {
        (name := name_for(each)): _FOR_EXPRESSION.format(
            name=name, expression="::" + each.removeprefix("::")
        )
        for each in (_REQUEST.findall(source) if "// cubind_types" in source else ())
    }


def _found_lines(source: str, headers: list[str]) -> dict[str, str]:
    if not all(any(word in text for text in (source, *headers)) for word in _KEYWORDS):
        return {}
    return {
        name: _FOR_KERNEL.format(
            name=name,
            index=index,
            scope="::".join(("", *namespaces)),
            opening="".join(f"namespace {each} {{" for each in namespaces),
            closing="}" * len(namespaces),
        )
        for index, (*namespaces, name) in enumerate(_kernels(_expand(source, headers)))
    }


def mark_source(source: bytes, *headers: bytes) -> bytes | None:
    """The source with a marker for each kernel that it requests, or else for each extern "C" one in
    it or in its headers. None if there is none."""
    text, *others = (each.decode(errors="surrogateescape") for each in (source, *headers))
    lines = _requested_lines(text) or _found_lines(text, others)
    added = f"{_START}{''.join(lines.values())}#endif\n"
    return source + added.encode(errors="surrogateescape") if lines else None


def markers_in(image: memoryview | mmap.mmap) -> bytes:
    return b" ".join(dict.fromkeys(_MARKER.findall(image)))


def markers_in_file(path: bytes) -> bytes:
    """CUDA has just loaded the file, but it may be a pipe, or gone."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return b""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        return markers_in(image)


def mark_name(name: bytes | None, code: memoryview) -> bytes | None:
    """The name of a fatbin's entry, followed by its markers. None if it has none."""
    markers = markers_in(code)
    return (name or b"") + b" " + markers if markers else None
