"""Describes what a package shows of each function, struct and enum, so that two can be compared.

A description maps (name, aspect) to plain data. The aspects are those of docs/migration.md.
"""

import inspect
import re
from random import Random

from examples import (
    FUNCTIONS,
    ONE_OR_A_LIST,
    TYPES,
    Example,
    class_name,
    is_wrapped,
    library_of,
    module_of,
    python_class,
    python_name,
    selectable,
    to_python,
)
from records import RECORDS, places
from standin import memory
from standin.plain import PLAIN_LIBRARIES
from standin.selectors import selector_enum
from standin.shapes import Role, shapes
from standin.toolchain import HEADERS

# What cuda.bindings happens to import, and its classes for structs that have no name in C.
INCIDENTAL = r"_.*|cuda(Bindings.*)?|anon_[a-z]+\d+|Any|Optional|List|(Int)?Enum|ctypes|cython"
# cuda.bindings has subclasses for the type names that the header defines as macros.
MACRO_NAMES = dict.fromkeys(
    ["cudaStreamAttrValue", "cudaKernelNodeAttrValue"], "cudaLaunchAttributeValue"
)
RESERVED_LINE = r" *((reserved|pad|padding)\d* :.*)?"


class RawExample(Example):
    """Writes structs as bytes, since cuda.bindings cannot assign every member."""

    def __init__(self, *arguments, bare=False, **fixed):
        """With `bare`, a list's first item is passed in its place."""
        self.arena = []
        super().__init__(*arguments, **fixed)
        for name, given in self.arguments.items():
            if bare and isinstance(given, list):
                self.arguments[name] = given[0]

    def argument(self, name):
        value, declared = self.values[name], self.function.parameters[name]
        item = declared.target or declared
        if item.kind != "record" or self.shapes[name].selector:
            return super().argument(name)
        if isinstance(value, list):
            return [self.record(item, one) for one in value]
        return self.record(item, value)

    def record(self, declared, value):
        record = python_class(self.package, declared.name)()
        if declared.name == "cudaLaunchAttributeValue":
            name = (
                "cudaStreamAttrValue"
                if "Stream" in self.function.name
                else "cudaKernelNodeAttrValue"
            )
            record = getattr(module_of(self.package, "runtime"), name)()
        memory.write(declared, record.getPtr(), value, self.arena)
        return record


def attempt(action, *arguments):
    try:
        return action(*arguments)
    except Exception as error:
        return f"raises {type(error).__name__}"


def plain(thing):
    """The type and the content of a Python result."""
    name = type(thing).__name__
    declared = TYPES.get(MACRO_NAMES.get(name, name))
    if isinstance(thing, list | tuple):
        return name, [plain(item) for item in thing]
    if declared and declared.kind == "record":
        return declared.names[0], memory.read(declared, thing.getPtr())
    if declared and is_wrapped(declared):
        return class_name(name), int(thing)
    if declared and declared.kind == "enum":
        return name, int(thing)
    return name, thing


def public_names(package):
    return {
        name
        for library in HEADERS
        for name in dir(getattr(package, library))
        if not re.fullmatch(INCIDENTAL, name)
    }


def variants(function):
    """Keywords for Example: each value of a selector, or lists of several lengths."""
    for shape in shapes(function).values():
        if shape.selector and not shape.count:
            names = {value: key for key, value in selector_enum(function, shape).values.items()}
            return [(names[key], {shape.selector: key}) for key in selectable(function, shape)]
    if function.name in ONE_OR_A_LIST and "Color" not in function.name:
        return [("", {"length": 3}), (f"{function.name}(one item)", {"length": 1, "bare": True})]
    # A tensor has at most 5 dimensions.
    beyond = f"{function.name}(rank 9)" if "tensorRank" in function.parameters else ""
    return [(label, {"length": n, "seed": n}) for label, n in [(beyond, 9), ("", 4), ("", 3)]]


def describe_function(package, standin, function):
    name, found = python_name(function), {}
    signature = inspect.signature(getattr(getattr(package, function.library), name))
    found[name, "parameters"] = [(p.name, p.default) for p in signature.parameters.values()]
    for label, options in variants(function):
        example = RawExample(package, function, **options)
        standin.reset()
        result = attempt(example)
        calls = standin.calls_of(function.name) or standin.calls[-1:]
        sent = [(call.function.symbol, visible_inputs(call)) for call in calls]
        found.setdefault((label or name, "arguments"), []).append(sent)
        if calls:
            found.setdefault((label or name, "result"), []).append(plain(result))
    if calls:
        example = RawExample(package, function, **options)
        standin.handlers[function.name] = lambda call: 1
        found[name, "failure"] = plain(attempt(example))
    standin.reset()
    return found


def visible_inputs(call):
    return {name: value for name, value in call.inputs.items() if not call.shapes[name].hidden}


def blank(package, declared):
    """A zeroed struct, but for enums that have no zero: cuda.bindings cannot read those."""
    record = python_class(package, declared.name)()
    for place in places(declared):
        if place.type.kind == "enum" and 0 not in place.type.values.values():
            valid = min(place.type.values.values())
            memory.write(place.type, record.getPtr() + place.offset, valid, [])
    return record


def lines_of(record):
    """The repr without what counts as a difference already: reserved members and classes' names."""
    text = re.sub(r"(?<=<)cuda\w+(?= \d)", lambda name: class_name(name[0]), repr(record))
    return [line for line in text.splitlines() if not re.fullmatch(RESERVED_LINE, line)]


def describe_record(package, declared):
    name, record = declared.name, attempt(blank, package, declared)
    if isinstance(record, str):
        return {(name, "layout"): record}
    sizeof = getattr(package, library_of(name)).sizeof
    found = {
        (name, "layout"): attempt(sizeof, type(record)),
        (name, "repr"): attempt(lines_of, record),
    }
    for place in places(declared):
        if attempt(place.get, record) != "raises AttributeError":
            found |= describe_member(package, declared, place)
    return found


def describe_member(package, declared, place):
    record, name = blank(package, declared), f"{declared.name}.{place}"
    found = {(name, "member"): True}
    if place.type.kind == "record":
        return found | {(name, "layout"): place.get(record).getPtr() - record.getPtr()}
    found[name, "type"] = plain(attempt(place.get, record))
    if place.shape.role in (Role.OUT, Role.KERNEL_ARGUMENTS):
        return found
    if place.is_list():
        value = memory.invent_items(place.type.target, Random(0), 1, 0)
    else:
        value = memory.invent(place.type, Random(0), 0)
        value = abs(value) if place.type.name == "CUdevice" else value

    def assign():
        place.set(record, to_python(package, place.type, value))
        stored = memory.read(place.type, record.getPtr() + place.offset)
        if place.is_list():
            stored = memory.read_items(place.type.target, stored, 1)
        return stored, plain(place.get(record))

    return found | {(name, "assignment"): attempt(assign)}


def describe(package, standin, names):
    """Covers what `names` has, which are the public names that both packages share."""
    found = {}
    for function in FUNCTIONS.values():
        if python_name(function) in names:
            found |= describe_function(package, standin, function)
    for declared in RECORDS:
        if declared.name in names:
            found |= describe_record(package, declared)
    for library in HEADERS:
        for name, thing in vars(getattr(package, library)).items():
            if name in names and hasattr(thing, "__members__"):
                found |= {
                    (f"{name}.{key}", "value"): int(member)
                    for key, member in thing.__members__.items()
                }
            elif (
                name in names
                and name.startswith("cuda")
                and hasattr(thing, "__int__")
                and callable(thing)
            ):
                found[name, "class"] = thing.__name__, repr(thing())
            elif name in names and not callable(thing):
                found[name, "value"] = int(thing) if isinstance(thing, int) else plain(thing)
    return found


def outline(package, library):
    """What shows of a library with no call: names, parameters and values, under `library.name`."""
    found = {}
    for name, thing in vars(module_of(package, library)).items():
        if re.fullmatch(INCIDENTAL, name):
            continue
        path = f"{library}.{name}"
        if hasattr(thing, "__members__"):
            members = thing.__members__.items()
            found |= {f"{path}.{key}": ("value", int(member)) for key, member in members}
        if isinstance(thing, type):
            found[path] = "type", issubclass(thing, Exception)
        elif callable(thing):
            found[path] = "parameters", list(inspect.signature(thing).parameters)
        else:
            found[path] = "value", thing
    return found


def outline_differences(ours, theirs, library):
    mine, peer = outline(ours, library), outline(theirs, library)
    found = {(name, "absent"): (None, name) for name in peer.keys() - mine.keys()}
    found |= {(name, "added"): (name, None) for name in mine.keys() - peer.keys()}
    shared = (name for name in mine.keys() & peer.keys() if mine[name] != peer[name])
    return found | {(name, mine[name][0]): (mine[name][1], peer[name][1]) for name in shared}


def differences(ours, theirs, standin):
    """Maps (name, aspect) to what cubind and cuda.bindings show, where that differs."""
    our_names, their_names = public_names(ours), public_names(theirs)
    found = {(name, "absent"): (None, name) for name in their_names - our_names}
    found |= {(name, "added"): (name, None) for name in our_names - their_names}
    for library in PLAIN_LIBRARIES:
        found |= outline_differences(ours, theirs, library)
    mine, peer = (describe(package, standin, our_names & their_names) for package in (ours, theirs))
    for key in mine.keys() | peer.keys():
        name, aspect = key
        if key in mine and key in peer:
            if mine[key] != peer[key]:
                found[key] = mine[key], peer[key]
        elif aspect == "value" or aspect == "member" and (name.partition(".")[0], "repr") in peer:
            found[name, "added" if key in mine else "absent"] = mine.get(key), peer.get(key)
    return found
