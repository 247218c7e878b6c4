"""Stand-ins for the libraries that have no tables here, made from their prototypes alone.

A stub notes that it was reached and whether the GIL was held. It succeeds and writes nothing,
unless a test makes it fail: then it fills one item behind each typed pointer with rubbish.
"""

import ctypes
import functools
import hashlib
import pickle
import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from described import LIBRARIES
from standin.libraries import link
from standin.toolchain import HEADERS, cache_folder, compile_c, published

# NVML has a stand-in of its own, in tests/nvml.
PLAIN_LIBRARIES = [name for name in LIBRARIES if name not in (*HEADERS, "nvml")]
TEXT = "stand-in text"
ATTRIBUTES = (
    r"__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)|\bextern\b|\b__stdcall\b"
)
PREAMBLE = """
#include <string.h>
int (*plain_gil_check)(void);
int plain_failing = -1, plain_status, plain_reached[%d], plain_gil_held;
static int enter(int number) {
    plain_reached[number]++;
    plain_gil_held += plain_gil_check();
    return number == plain_failing ? plain_status : 0;
}
#define SPOIL(pointer) if (status && pointer) memset(pointer, 0xA5, sizeof *pointer)
"""


@dataclass
class Prototype:
    result: str
    symbol: str
    parameters: str

    @property
    def writable(self):
        """Pointers to a named type that is not const. A byte or a void has no size to go by."""
        pattern = r"(?!const |void |char |struct \w+_st |unsigned char )[\w ]+\*[* ]*(\w+)"
        found = (re.fullmatch(pattern, text.strip()) for text in self.parameters.split(","))
        return [match[1] for match in found if match]


def includes(name):
    """The lines that include the library's headers."""
    defines = (word.replace("=", " ", 1) for word in LIBRARIES[name].words["define"])
    lines = [f"#define {define}\n" for define in defines]
    return "".join(lines + [f"#include <{header}>\n" for header in LIBRARIES[name].headers])


def read_prototypes(name):
    own, inside = [], False
    for line in compile_c("-E", source=includes(name)).splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            inside = Path(marker[1]).name in LIBRARIES[name].headers
        elif inside and not line.startswith("#"):
            own.append(line)
    text, count = re.sub(ATTRIBUTES, "", " ".join(own)), 1
    while count:
        text, count = re.subn(r"\{[^{}]*\}", "@;", text)
    statements = (" ".join(statement.split()) for statement in text.split(";"))
    pattern = r"(?!typedef |static )([\w *]+[ *])(\w+) ?\((.*)\)"
    found = (re.fullmatch(pattern, statement) for statement in statements)
    return {match[2]: Prototype(match[1].strip(), match[2], match[3]) for match in found if match}


def folder_of(name):
    digest = hashlib.sha256(f"{includes(name)}{Path(__file__).read_text()}".encode())
    return cache_folder() / f"{name}-{digest.hexdigest()[:8]}"


@functools.cache
def prototypes(name):
    path = folder_of(name) / "prototypes.pickle"
    if not path.exists():
        with published(path) as scratch:
            scratch.write_bytes(pickle.dumps(read_prototypes(name)))
    return pickle.loads(path.read_bytes())


def gives_status(name, prototype):
    return prototype.result == LIBRARIES[name].words["status"][0]


def stub(name, number, prototype):
    head = f"{prototype.result} stub{number}({prototype.parameters})"
    body = "".join(f"SPOIL({pointer}); " for pointer in prototype.writable)
    if gives_status(name, prototype):
        body += "return status;"
    elif re.fullmatch(r"const char ?\*", prototype.result):
        body += f'return "{TEXT}";'
    elif prototype.result != "void":
        body += f"static {prototype.result} zero; return zero;"
    definition = f"{head} {{ int status = enter({number}); {body} }}"
    return f'{head} __asm__("{prototype.symbol}");\n{definition}\n'


def build(name):
    found = prototypes(name).values()
    stubs = "".join(stub(name, *numbered) for numbered in enumerate(found))
    path = folder_of(name) / LIBRARIES[name].file_name()
    return link(path, source=includes(name) + PREAMBLE % len(found) + stubs)


class Plain:
    def __init__(self, name):
        self.symbols = list(prototypes(name))
        self.library = ctypes.CDLL(str(build(name)))
        check = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p)
        ctypes.c_void_p.in_dll(self.library, "plain_gil_check").value = check.value
        self._reached = (ctypes.c_int * len(self.symbols)).in_dll(self.library, "plain_reached")
        self._gil_held, self._failing, self._status = (
            ctypes.c_int.in_dll(self.library, f"plain_{variable}")
            for variable in ("gil_held", "failing", "status")
        )

    def take_record(self):
        """The symbols reached since the last time, and how many calls held the GIL."""
        reached = [
            symbol for symbol, count in zip(self.symbols, self._reached, strict=True) if count
        ]
        held, self._gil_held.value = self._gil_held.value, 0
        ctypes.memset(self._reached, 0, ctypes.sizeof(self._reached))
        return reached, held

    @contextmanager
    def failing(self, symbol, status):
        self._failing.value, self._status.value = self.symbols.index(symbol), status
        try:
            yield
        finally:
            self._failing.value = -1


load = functools.cache(Plain)
