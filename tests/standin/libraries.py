"""Builds the stand-in libraries: for each symbol, a stub that enters core.c."""

import functools
import hashlib

from described import LIBRARIES
from standin.headers import header, include_line, release
from standin.toolchain import HEADERS, SOURCES, WINDOWS, cache_folder, compile_c, published

ERROR_TEXT = b"stand-in error"  # from a function that gives text in place of a status


def soname(library):
    return LIBRARIES[library].file_name()


@functools.cache
def exports():
    """Maps each symbol to its function. A symbol's position is the number that its stub passes."""
    major, minor = release()
    found = {}
    for library in HEADERS:
        for function in header(library).functions.values():
            symbols = [function.symbol, function.per_thread_symbol]
            if function.symbol.startswith("__nvJitLink"):
                symbols += [f"__{function.name}_{major}_{older}" for older in range(minor)]
                symbols += [function.name]
            found |= dict.fromkeys(symbols, function)
        found |= header(library).retired
    return found


def stub(number, symbol, function):
    # The label keeps the header's renaming macros away from the symbol.
    prototype = function.prototype.replace("@", f"stub{number}")
    addresses = "".join(f"(void *)&{name}, " for name in function.parameters)
    result = {
        "pointer": f'"{ERROR_TEXT.decode()}"',
        "record": f"(struct {function.result.name}){{{', '.join(function.parameters)}}}",
    }.get(function.result.kind, "answer_")
    return (
        f'{prototype} __asm__("{symbol}");\n'
        f"{prototype} {{\n"
        f"    int answer_ = standin_enter({number}, (void *[]){{{addresses}0}});\n"
        f"    return {result};\n"
        "}\n"
    )


def link(path, *options, source=None):
    if not path.exists():
        with published(path) as scratch:
            shared = ["-shared", "-fPIC", "-o", scratch]
            shared += [] if WINDOWS else ["-pthread", f"-Wl,-soname,{path.name}"]
            compile_c(*shared, *options, source=source)
    return path


def build_core():
    """On Windows the others link with the import library that this leaves beside it."""
    if WINDOWS:
        imports = f"-Wl,--out-implib,{cache_folder() / 'standin.lib'}"
        return link(cache_folder() / "standin.dll", "-O1", imports, SOURCES / "core.c")
    return link(cache_folder() / "libstandin.so", "-O1", SOURCES / "core.c")


def build(library, without=()):
    """Gives the path of a library. `without` names symbols to leave out, as an older one would."""
    variant = hashlib.sha256(" ".join(sorted(without)).encode()).hexdigest()[:8]
    source = include_line(library) + "int standin_enter(int symbol, void **arguments);\n"
    source += "".join(
        stub(number, symbol, function)
        for number, (symbol, function) in enumerate(exports().items())
        if function.library == library and symbol not in without
    )
    path = cache_folder() / variant / soname(library)
    if WINDOWS:
        return link(path, build_core().with_suffix(".lib"), source=source)
    return link(path, "-Wl,--no-as-needed,-rpath,$ORIGIN/..", build_core(), source=source)
