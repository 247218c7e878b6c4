"""A stand-in for NVML, whose functions record their inputs and fill in their outputs.

What a pointer is for follows from the header alone: its type, its name, and the comment above the
function. The rules are not read.
"""

import ctypes
import functools
import re
import zlib
from dataclasses import dataclass

from standin import headers, libraries, toolchain

toolchain.HEADERS["nvml"] = ["nvml.h"]

HEADER = headers.header("nvml")
FUNCTIONS = list(HEADER.functions.values())
TOO_SMALL = 7
ITEMS = 3
COUNT = re.compile(r"(count|Count|[sS]ize|length|Entries|Modes)$|^num[A-Z]")
LISTS = re.compile(
    r"nodeSet|cpuSet|pstates|hwbcEntries|deviceArray|devices|clocksMHz|sessionInfos?|infos|pids"
    r"|addresses|timestamps|vgpuTypeIds|vgpuInstances|utilizationSamples|placements|samples"
    r"|gpuInstances|computeInstances|values|utilization"
)
WRITES = re.compile(
    r"Get|Query|Wait|Create|Alloc|Read|IsMig|OnSameBoard|Lock.*Table|SetMigMode|Async"
)
INPUTS = ("pciInfo", "vgpuMetadata", "pgpuMetadata")
Handler = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p))


@functools.cache
def comment_on(name):
    before = toolchain.header_path("nvml.h").read_text("latin-1").partition(f" {name}(")[0]
    return before[before.rfind("/**") :]


def read(type_, address):
    return int.from_bytes(ctypes.string_at(address, type_.size), "little", signed=type_.signed)


def write(type_, address, value):
    ctypes.memmove(address, value.to_bytes(type_.size, "little"), type_.size)


def number(seed):
    return 1 + zlib.crc32(seed.encode()) % 100


def is_text(type_):
    return type_.kind in ("pointer", "array") and type_.target.name == "char"


def count_of(members, address):
    """(type, address) of the member that counts the items behind a struct's pointer."""
    names = [name for name in members if COUNT.search(name) and name != "placementSize"]
    return members[names[0]].type, address + members[names[0]].offset


def snapshot(type_, address):
    """What the library can read there, without the addresses."""
    if type_.kind == "record":
        members = type_.members.items()
        return {name: snapshot(one.type, address + one.offset) for name, one in members}
    if type_.kind == "array":
        size = type_.size if type_.target.kind != "record" else 0
        return ctypes.string_at(address, size).rstrip(b"\0")
    if type_.kind == "pointer":
        pointer = ctypes.c_void_p.from_address(address).value
        return ctypes.string_at(pointer) if pointer and is_text(type_) else None
    return read(type_, address)


class TooSmall(Exception):
    pass


def fill(type_, address, seed):
    if type_.kind == "record":
        fill_members(type_.members, address, seed)
    elif type_.kind == "array" and is_text(type_):
        text = (b"text%d" % number(seed)).ljust(8, b"\0")
        ctypes.memmove(address, text, min(8, type_.size - 1))
    elif type_.kind == "array":
        fill_items(type_.target, address, min(type_.length, ITEMS + 1), seed)
    elif type_.kind == "float":
        ctypes.c_double.from_address(address).value = number(seed) / 4
    elif type_.kind == "enum":
        values = sorted({value for value in type_.values.values() if value >= 0})
        write(type_, address, values[number(seed) % len(values)])
    else:
        write(type_, address, number(seed))


def fill_items(type_, address, count, seed):
    for index in range(count):
        fill(type_, address + index * max(type_.size, 1), f"{seed}{index}")


def fill_members(members, address, seed):
    for name, member in members.items():
        at = address + member.offset
        if member.type.kind != "pointer":
            continue
        pointer = ctypes.c_void_p.from_address(at)
        if is_text(member.type):
            pointer.value = ctypes.cast(libraries.ERROR_TEXT, ctypes.c_void_p).value
        elif "numEvent" in members or read(*count_of(members, address)) >= ITEMS:
            item = member.type.target
            byte = headers.Type("int", size=1)
            fill_items(item if item.size else byte, pointer.value, ITEMS, seed + name)
        else:
            write(*count_of(members, address), ITEMS)
            raise TooSmall
    has_items = any(member.type.kind in ("array", "pointer") for member in members.values())
    for name, member in members.items():
        if has_items and COUNT.search(name) and member.type.kind == "int":
            write(member.type, address + member.offset, ITEMS)
        elif name not in ("version", "counterId", "inData") and member.type.kind != "pointer":
            fill(member.type, address + member.offset, seed + name)


@dataclass
class Call:
    name: str
    inputs: dict


class Standin:
    """`status` makes every function fail, and `items` is the length of every list."""

    def __init__(self):
        source = "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>\n"
        source += "int (*standin_handler)(int, void **);\n"
        source += (
            "#define standin_enter(...) (standin_handler ? standin_handler(__VA_ARGS__) : 0)\n"
        )
        source += "".join(
            libraries.stub(number, function.symbol, function)
            for number, function in enumerate(FUNCTIONS)
        )
        path = toolchain.cache_folder() / "nvml" / libraries.soname("nvml")
        self.library = ctypes.CDLL(str(libraries.link(path, "-O1", source=source)))
        self.handler = Handler(self.enter)
        self.reset()

    def reset(self):
        self.calls, self.status, self.items = [], 0, ITEMS
        self.connect(self.handler)

    def connect(self, handler):
        """With None, each function succeeds at once."""
        slot = ctypes.c_void_p.in_dll(self.library, "standin_handler")
        slot.value = ctypes.cast(handler, ctypes.c_void_p).value

    def enter(self, index, addresses):
        function = FUNCTIONS[index]
        if function.name == "nvmlErrorString":
            return 0
        types = function.parameters
        values = {
            name: ctypes.c_void_p.from_address(addresses[place]).value
            if type_.kind == "pointer"
            else read(type_, addresses[place])
            for place, (name, type_) in enumerate(types.items())
        }
        self.calls.append(Call(function.name, self.inputs(function, values)))
        try:
            return self.status or self.answer(function, values)
        except TooSmall:
            return TOO_SMALL

    def inputs(self, function, values):
        found = {}
        for name, type_ in function.parameters.items():
            if type_.kind != "pointer":
                found[name] = values[name]
            elif type_.target.const and is_text(type_):
                found[name] = ctypes.string_at(values[name])
            elif values[name] and (name == "values" or not self.is_list(function, name)):
                if type_.target.kind == "record" or not WRITES.search(function.name):
                    found[name] = snapshot(type_.target, values[name])
        return found

    def counter(self, function):
        types = function.parameters.items()
        names = (name for name, type_ in types if (type_.target or type_).kind == "int")
        return next((name for name in names if COUNT.search(name)), None)

    def is_list(self, function, name):
        return LISTS.fullmatch(name) and self.counter(function)

    def answer(self, function, values):
        if not WRITES.search(function.name):
            return 0
        counter = self.counter(function)
        outputs = {
            name: type_.target
            for name, type_ in function.parameters.items()
            if type_.kind == "pointer" and not type_.target.const
        }
        if function.name in ("nvmlDeviceQueryDrainState", "nvmlGetVgpuCompatibility"):
            outputs = {name: type_ for name, type_ in outputs.items() if name not in INPUTS}
        sized = [
            name
            for name, type_ in outputs.items()
            if type_.name == "char" or self.is_list(function, name) or name in INPUTS
        ]
        count = values.get(counter)
        if sized and counter in outputs:
            needed = self.needed(outputs[sized[0]], sized[0])
            count = read(outputs[counter], values[counter])
            write(outputs.pop(counter), values[counter], needed)
            # Two functions read no count, and trust the caller with the room.
            if "Instances" in sized[0] and "vgpu" not in sized[0]:
                count = needed if values[sized[0]] else 0
            if count < needed:
                return TOO_SMALL if "INSUFFICIENT_SIZE" in comment_on(function.name) or count else 0
            count = needed
        for name, type_ in outputs.items():
            if type_.name == "char":
                ctypes.memmove(
                    values[name],
                    b"text".ljust(self.text_length(count) - 1, b"."),
                    self.text_length(count),
                )
            elif self.is_list(function, name):
                items = count // type_.size if name == "pstates" else count
                fill_items(type_, values[name], items, name)
            else:
                fill(type_, values[name], name)
        return 0

    def text_length(self, room):
        """With its NUL."""
        return min(room or 8, 40)

    def needed(self, type_, name):
        return 40 if type_.name == "char" else type_.size + 50 if name in INPUTS else self.items
