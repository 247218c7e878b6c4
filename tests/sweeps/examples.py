"""A valid call of any function, made from its prototype, for cubind or for cuda.bindings."""

import functools
import importlib
import re
from random import Random

import pytest

from standin import headers, memory
from standin.libraries import ERROR_TEXT
from standin.selectors import PATH, UNSIGNED, selected_type, selected_types, selector_enum
from standin.shapes import Role, matches, shapes, upper_case

FUNCTIONS = headers.functions()
TYPES = headers.types()
MAJOR = headers.release()[0]
JITLINK_ENUMS = {"nvJitLinkResult": "Result", "nvJitLinkInputType": "InputType"}
LIST_ROLES = (Role.IN, Role.UPDATE, Role.OPTION_VALUES)
POINTS_AT_ONE = (Role.IN, Role.UPDATE, Role.INOUT, Role.IN_PLACE)
KEYWORDS = {
    "type": "typename",
    "format": "pformat",
    "bytes": "numbytes",
    "len": "length",
    "from": "from_",
    "input": "input_",
}
WIN32_HANDLE = 2  # the kind of shareable handle that is any address
# Where an arbitrary value would not be valid, or would not arrive unchanged.
NEEDED_INPUTS = {
    "cuMemGetLocationInfo": {"summaryGranularity": 1},
    "cuMemImportFromShareableHandle": {"shHandleType": WIN32_HANDLE},
    "cuMemPoolImportFromShareableHandle": {"handleType": WIN32_HANDLE},
    "cuGetProcAddress": {"flags": 1},
}
# cuda.bindings takes one item where these read several, so cubind takes one item or a list.
ONE_OR_A_LIST = (
    "cuGraphicsMapResources",
    "cuGraphicsUnmapResources",
    "cuMemBatchDecompressAsync",
    "cuMemGetLocationInfo",
    "cuTexRefSetBorderColor",
    "cudaGraphicsMapResources",
    "cudaGraphicsUnmapResources",
    "cudaMemGetLocationInfo",
)
# The runtime's names for types of the driver's, besides pointers to the same struct.
SAME_TYPES = {
    "cudaArray_t": "CUarray",
    "cudaArray_const_t": "CUarray",
    "cudaMipmappedArray_t": "CUmipmappedArray",
    "cudaMipmappedArray_const_t": "CUmipmappedArray",
    "cudaGraphicsResource_t": "CUgraphicsResource",
    "cudaExternalMemory_t": "CUexternalMemory",
    "cudaExternalSemaphore_t": "CUexternalSemaphore",
    "cudaTextureObject_t": "CUtexObject",
    "cudaSurfaceObject_t": "CUsurfObject",
    "cudaGraphConditionalHandle": "CUgraphConditionalHandle",
    "cudaLogIterator": "CUlogIterator",
    "cudaHostFn_t": "CUhostFn",
}
ENDS_SOMETHING = "*Destroy* *Free* *Unload *Release *Unregister* *Deregister* *Unmap *Close*"
# They give the last error of our own calls, so both only peek at the library's record.
LAST_ERROR = ("cudaGetLastError", "cudaPeekAtLastError")


def is_wrapped(declared):
    """Whether Python has a class for this handle or integer type."""
    return declared.kind in ("int", "handle", "callback") and declared.name in TYPES


@functools.cache
def class_name(type_name):
    """The name of the class that cubind has for a handle or an integer type."""
    tag = TYPES[type_name].tag
    first = next(name for name, other in TYPES.items() if other.tag == tag) if tag else type_name
    return re.sub(r"_v\d$", "", SAME_TYPES.get(first, first))


def python_name(function):
    if function.library != "nvjitlink":
        return function.name
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=IR)(?=S)", "_", function.name[9:]).lower()


def keyword(function, name):
    """The keyword for a parameter of the header, as cuda.bindings spells it."""
    if function.library == "nvjitlink":
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return KEYWORDS.get(name, name)


@functools.cache
def library_of(type_name):
    return next(name for name in headers.HEADERS if type_name in headers.header(name).types)


def module_of(package, library):
    return importlib.import_module(f"{package.__name__}.{library}")


def python_class(package, type_name):
    module = module_of(package, library_of(type_name))
    return getattr(module, JITLINK_ENUMS.get(type_name, type_name))


def is_passed(shape):
    return shape.role is not Role.OUT and not shape.hidden


def every_function(condition=lambda function: True):
    """But for those of LAST_ERROR, which have tests of their own."""
    chosen = [f for f in FUNCTIONS.values() if f.name not in LAST_ERROR and condition(f)]
    assert chosen
    return pytest.mark.parametrize("function", chosen, ids=lambda function: function.name)


def every_parameter(condition, per_type=False):
    """Runs a test for each parameter that Python passes and `condition(type, shape)` picks.

    A test of what a shared converter does runs `per_type`, on one parameter of each. That a
    parameter has the converter of its type is tested for every function.
    """
    chosen = [
        (function, name)
        for function in FUNCTIONS.values()
        for name, shape in shapes(function).items()
        if is_passed(shape) and condition(function.parameters[name], shape)
    ]
    assert chosen
    if per_type:
        chosen = {type_and_use(*one): one for one in chosen}.values()
    cases = [pytest.param(*one, id=f"{one[0].name}.{one[1]}") for one in chosen]
    return pytest.mark.parametrize(("function", "name"), cases)


def type_and_use(function, name):
    """All that a parameter's conversion depends on."""
    declared, shape = function.parameters[name], shapes(function)[name]
    item = declared.target or declared
    return (
        (function.library, declared.kind, item.kind, item.name, item.const),
        (shape.role, bool(shape.count), shape.selector, is_count(function, name)),
        (matches(ENDS_SOMETHING, function.name), function.name in ONE_OR_A_LIST),
    )


def values_of(function, condition):
    """The names of the parameters that take one value, of a type that `condition` picks."""
    passed = [name for name, shape in shapes(function).items() if is_passed(shape)]
    return [name for name in passed if condition(value_type(function, name))]


def every_function_with(condition):
    return every_function(lambda function: values_of(function, condition))


def is_count(function, name):
    return any(name in shape.count_names for shape in shapes(function).values())


def value_type(function, name):
    """The type of what Python passes: for a pointer to one item, that item's."""
    shape, declared = shapes(function)[name], function.parameters[name]
    single = shape.role in (Role.IN, Role.UPDATE, Role.INOUT) and not shape.count
    return declared.target if single else declared


def every_value(condition, per_type=False):
    """Runs a test for each parameter that takes one value, of a type that `condition` picks."""

    def picks(declared, shape):
        single = shape.role in (Role.IN, Role.UPDATE, Role.INOUT) and not shape.count
        return condition(declared.target if single else declared)

    return every_parameter(picks, per_type)


def every_list(condition=lambda item: True, per_type=False):
    return every_parameter(
        lambda declared, shape: (
            shape.role in LIST_ROLES and shape.count and condition(declared.target)
        ),
        per_type,
    )


def to_python(package, declared, value):
    """The object that a user would pass for a plain value."""
    if declared.kind == "record":
        return fill(package, declared, python_class(package, declared.name)(), value)
    if isinstance(value, list):
        return [to_python(package, declared.target, item) for item in value]
    if declared.name == "bool":
        return bool(value)
    if declared.name != "nvJitLinkHandle" and (declared.kind == "enum" or is_wrapped(declared)):
        return python_class(package, declared.name)(value)
    return value


def fill(package, declared, record, values):
    for name, value in values.items():
        member = declared.members[name].type
        if member.kind == "record":
            fill(package, member, getattr(record, name), value)
        else:
            setattr(record, name, to_python(package, member, value))
    return record


def mismatch(declared, result, expected):
    """Says how a Python result differs from a plain value of a C type, or gives None."""
    kind = type(result).__name__
    if declared is PATH:
        expected = expected.rstrip(b"\0")
    if isinstance(expected, dict):
        if declared.names and kind not in declared.names:
            return f"a {kind} for a {declared.name}"
        found = (
            mismatch(declared.members[name].type, getattr(result, name), value)
            for name, value in expected.items()
        )
        return next(filter(None, found), None)
    if isinstance(expected, list):
        if kind != "list" or len(result) != len(expected):
            return f"{result!r} for a list of {len(expected)}"
        found = (mismatch(declared.target, *pair) for pair in zip(result, expected, strict=True))
        return next(filter(None, found), None)
    if declared.name == "nvJitLinkHandle":
        right = isinstance(result, int)
    elif declared.kind == "enum":
        right = kind in declared.names
    elif is_wrapped(declared):
        # A member that was given an instance of a subclass gives that back.
        right = kind in (class_name(declared.name), declared.name)
    else:
        right = kind == ("bool" if declared.name == "bool" else type(expected).__name__)
    if not right or (int(result) if isinstance(expected, int) else result) != expected:
        return f"{result!r} for the {declared.name or declared.kind} {expected!r}"
    return None


class Example:
    """
    values: each input as plain data, which is what the library should receive.
    arguments: the Python object for each, by C parameter name, in order. Tests change these.
    """

    def __init__(self, package, function, length=3, seed=0, **fixed):
        self.package, self.function, self.shapes = package, function, shapes(function)
        self.callable = getattr(module_of(package, function.library), python_name(function))
        self.values = invent_inputs(function, Random(f"{function.name}{seed}"), length, fixed)
        self.arguments = {
            name: self.argument(name) for name, shape in self.shapes.items() if is_passed(shape)
        }

    def argument(self, name):
        shape, declared, value = (
            self.shapes[name],
            self.function.parameters[name],
            self.values[name],
        )
        if shape.role is Role.FILL:
            return bytearray(shape.length(self.values))
        if shape.role is Role.READ:
            return bytearray(value)
        if shape.role is Role.OPTION_VALUES:
            return list(value)
        if shape.role is Role.TEXT and self.function.library == "nvjitlink":
            return value.decode()
        if shape.role in POINTS_AT_ONE and not shape.count:
            declared = self.item_type(name)
        return to_python(self.package, declared, value)

    def item_type(self, name):
        shape = self.shapes[name]
        if shape.selector:
            return selected_type(self.function, shape, self.values[shape.selector])
        return self.function.parameters[name].target

    def __call__(self, **changed):
        """Calls by position. The result has the form (status, *outputs), for nvjitlink too."""
        result = self.callable(*(self.arguments | changed).values())
        if self.function.library != "nvjitlink":
            return result
        return (0, *(() if result is None else result if isinstance(result, tuple) else (result,)))

    def refuses(self, standin, error, /, **changed):
        """Checks that the call raises `error` and does not reach the library."""
        before = len(standin.calls_of(self.function.name))
        with pytest.raises(error) as caught:
            self(**changed)
        assert len(standin.calls_of(self.function.name)) == before
        return caught.value

    def sends(self, standin, **changed):
        """Makes the call, which must succeed, and gives what the library saw."""
        standin.calls.clear()
        assert self(**changed)[0] == 0
        (call,) = standin.calls_of(self.function.name)
        return call

    def output_names(self):
        shown = {name: shape.role for name, shape in self.shapes.items() if not shape.hidden}
        return [name for name, role in shown.items() if role in (Role.OUT, Role.INOUT)]

    def wrong_inputs(self, call):
        return {
            name: (call.inputs[name], value)
            for name, value in self.values.items()
            if name in call.inputs and not memory.contains(call.inputs[name], value)
        }

    def wrong_outputs(self, call, result):
        if self.function.result.kind == "pointer":
            return {} if result == (0, ERROR_TEXT) else {"result": result}
        if self.function.result.kind == "record":
            return (
                {"result": wrong}
                if (wrong := mismatch(self.function.result, result[1], self.values))
                else {}
            )
        names = self.output_names()
        if len(result) != 1 + len(names) or result[0] != 0:
            return {"result": f"{result} for the outputs {names}"}
        found = {
            name: self.wrong_output(name, output, call.outputs[name])
            for name, output in zip(names, result[1:], strict=True)
        }
        for name, shape in self.shapes.items():
            if shape.role is Role.FILL and self.arguments[name] != bytes(call.outputs[name]):
                found[name] = f"the buffer holds {self.arguments[name]}"
        return {name: problem for name, problem in found.items() if problem}

    def wrong_output(self, name, output, expected):
        shape, declared = self.shapes[name], self.function.parameters[name]
        if shape.selector and shape.count:
            kinds = [
                selected_type(self.function, shape, key) for key in self.values[shape.selector]
            ]
            found = [mismatch(*item) for item in zip(kinds, output, expected, strict=True)]
            return next(filter(None, found), None)
        if shape.count and isinstance(expected, bytes):
            return mismatch(declared, output, expected.ljust(shape.length(self.values)))
        return mismatch(declared if shape.count else self.item_type(name), output, expected)


def invent_inputs(function, random, length, fixed):
    """Counts are `length`, so that lists and buffers stay small."""
    found = shapes(function)
    values = {
        name: length for shape in found.values() for name in shape.count_names if name in found
    }
    for patterns, needed in NEEDED_INPUTS.items():
        values |= needed if matches(patterns, function.name) else {}
    if "len" in values and function.name != "cudaSetValidDevices":  # Text needs room for its NUL.
        values["len"] = max(1, length)
    values |= fixed
    for shape in found.values():
        if shape.selector and shape.selector not in values:
            keys = selectable(function, shape)
            count = shape.length(values)
            values[shape.selector] = keys[0] if count is None else (keys * count)[:count]
    for name, shape in found.items():
        if name not in values and is_passed(shape):
            values[name] = invent_input(function, name, random, length, values)
    if "MemRangeGetAttribute" in function.name:
        add_data_sizes(function, values)
    return values


def selectable(function, shape):
    """The selector's values that need no company: for options, the plain numbers."""
    found = selected_types(selector_enum(function, shape).name)
    if shape.role is Role.OPTION_VALUES:
        names = {value: name for name, value in selector_enum(function, shape).values.items()}
        alone = [key for key in found if not upper_case(names[key]).endswith(("_BYTES", "_COUNT"))]
        return [key for key in alone if found[key] is UNSIGNED]
    if function.name == "cuPointerSetAttribute":
        return [TYPES["CUpointer_attribute"].values["CU_POINTER_ATTRIBUTE_SYNC_MEMOPS"]]
    return list(found)


def invent_input(function, name, random, length, values):
    shape, declared = shapes(function)[name], function.parameters[name]
    if shape.role in (Role.KERNEL_ARGUMENTS, Role.FILL):
        return 0
    if shape.role is Role.OPTION_VALUES:
        return [random.randrange(1, 100) for _ in range(shape.length(values))]
    if shape.count:
        return memory.invent_items(declared.target, random, shape.length(values), length)
    if shape.selector:
        declared = selected_type(function, shape, values[shape.selector])
    elif shape.role in POINTS_AT_ONE:
        declared = declared.target
    return b"core.%p" if declared is PATH else memory.invent(declared, random, length)


def add_data_sizes(function, values):
    shape = shapes(function)["data"]
    if shape.count:
        values["dataSizes"] = [selected_type(function, shape, k).size for k in values["attributes"]]
    else:
        values["dataSize"] = selected_type(function, shape, values["attribute"]).size
