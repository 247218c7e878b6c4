"""What holds for each function of the headers."""

import inspect

import pytest

import cubind
from cubind import safe
from cubind.safe import driver as cu
from model.tables import CREATES
from recipes import MODULES, safe_function
from standin.libraries import ERROR_TEXT
from standin.shapes import Role, matches
from sweeps.examples import (
    FUNCTIONS,
    TYPES,
    Example,
    class_name,
    every_function,
    is_count,
    is_passed,
    is_wrapped,
    keyword,
    value_type,
)

HOST_MEMORY = (Role.ADDRESS, Role.READ, Role.FILL)
NOT_READY = 600
# Members that CUDA writes or only hands back.
NOT_READ = "*.userData *.hErrNode_out *.alloc.dptr *MemAllocNode.nodeParams.dptr"
# A member, the member that selects it, and the values that do.
SELECTED = {
    **{f"{side}Host": [(f"{side}MemoryType", 1)] for side in ("src", "dst")},
    **{f"{side}Device": [(f"{side}MemoryType", 2, 4)] for side in ("src", "dst")},
    **{f"{side}Array": [(f"{side}MemoryType", 3)] for side in ("src", "dst")},
    "op": [("type", 1)],
    "value": [("id", 1)],
    "res": [("resType", 0)],
    "resource": [("resourceType", 1)],
}
ANSWERS = "cuStreamQuery cuEventQuery"
# These give an owner for an argument, which they map, register or retain.
OWN_AN_INPUT = {"cudaHostRegister": "ptr", "cudaUserObjectRetain": "object"}


@pytest.fixture(autouse=True)
def small_counts(standin):
    for name in ("cuModuleGetFunctionCount", "cuLibraryGetKernelCount", "cuDeviceGetCliqueCount"):
        standin.give(name, count=2)
    standin.give("cudaLibraryGetKernelCount", count=2)


def safe_arguments(example, **changed):
    """Those that the safe function requires or that carry data, by keyword."""
    function = example.function
    accepted = inspect.signature(safe_function(function.name)).parameters
    names = {
        name: name if name in accepted else keyword(function, name) for name in example.arguments
    }
    return {
        names[name]: value
        for name, value in (example.arguments | changed).items()
        if names[name] in accepted and accepted[names[name]].kind != inspect.Parameter.KEYWORD_ONLY
    }


@pytest.mark.parametrize("library", MODULES)
def test_the_module_offers_exactly_the_headers_functions(library):
    module = MODULES[library]
    offered = {name for name in module.__all__ if inspect.isbuiltin(getattr(module, name))}
    declared = {name for name, function in FUNCTIONS.items() if function.library == library}
    assert offered - {"sizeof", "getLocalRuntimeVersion"} == declared


def is_same(result, expected):
    if isinstance(expected, bytes) and isinstance(result, str):
        return result == expected.partition(b"\0")[0].decode()
    if isinstance(expected, dict):
        return all(is_same(getattr(result, name), value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(result) == len(expected) and all(map(is_same, result, expected))
    return (int(result) if isinstance(expected, int) else result) == expected


@every_function()
def test_a_call_sends_its_arguments_and_returns_no_status(standin, function):
    example = Example(cubind, function)
    arguments = safe_arguments(example)
    result = safe_function(function.name)(**arguments)
    call = standin.calls_of(function.name)[-1]
    # A count that sizes only outputs is the safe function's own choice.
    reads = [shape for shape in example.shapes.values() if is_passed(shape)]
    for name in example.wrong_inputs(call):
        assert is_count(function, name) and not any(name in shape.count_names for shape in reads)
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    names = [name for name in example.output_names() if not is_count(function, name)]
    names = [name for name in names if name not in ("errorLog", "numDependencies_out")]
    names += ["size"] if matches("cuLogsDumpToMemory", function.name) else []
    expected = [call.outputs[name] for name in names]
    filled = [name for name, shape in example.shapes.items() if shape.role is Role.FILL]
    expected += [call.outputs[name] for name in filled if name not in arguments]
    expected = {"pointer": [ERROR_TEXT], "record": [example.values]}.get(
        function.result.kind, expected
    )
    if matches(ANSWERS, function.name):
        expected = [True]
    if function.name in OWN_AN_INPUT:
        expected = [call.words[OWN_AN_INPUT[function.name]]]
    if function.name in CREATES and CREATES[function.name][0] in arguments:
        expected = [call.words[CREATES[function.name][0]]]  # it maps or retains an argument
    assert len(results) == len(expected) and all(map(is_same, results, expected)), expected
    for each in results:
        if isinstance(each, safe.Owner):
            each.detach()  # The stand-in will give the same value again.


@every_function(lambda function: function.result.kind == "enum")
def test_a_failure_raises(standin, function):
    standin.handlers[function.name] = lambda _: 2
    with pytest.raises(cubind.CUDAError) as raised:
        safe_function(function.name)(**safe_arguments(Example(cubind, function)))
    assert (raised.value.function, raised.value.status) == (function.name, 2)
    assert "ERROR" in raised.value.status.name.upper()


@pytest.mark.parametrize("query", [cu.cuStreamQuery, cu.cuEventQuery])
def test_a_query_answers_with_a_bool(standin, query):
    assert query(16) is True
    standin.fail(query.__name__, NOT_READY)
    assert query(16) is False


def owner_class(declared):
    if declared.kind == "pointer":
        return safe.HostMemory if declared.target.kind == "void" else None
    name = class_name(declared.name) if is_wrapped(declared) else declared.name
    found = (getattr(module, f"Owned{name}", None) for module in MODULES.values())
    return next(filter(None, found), None)


def places(declared, value, path=()):
    """The path and type of everything in a value that an owner can stand for."""
    if isinstance(value, dict):
        for name, item in value.items():
            member = TYPES["CUfunction"] if name == "func" else declared.members[name].type
            yield from places(member, item, (*path, name))
    elif isinstance(value, list):
        if value:
            yield from places(declared.target, value[-1], (*path, len(value) - 1))
    elif isinstance(value, int) and owner_class(declared):
        yield path, declared


def with_owner(made, path, owner):
    """Puts the owner at a path into a struct or a list."""
    if not path:
        return owner
    step, *rest = path
    if isinstance(step, int):
        made[step] = with_owner(made[step], rest, owner)
    else:
        setattr(made, step, with_owner(getattr(made, step), rest, owner))
    return made


def places_of(example):
    for name, shape in example.shapes.items():
        declared = value_type(example.function, name)
        if shape.role is Role.FILL and example.function.name.startswith("nv"):
            continue  # the safe function makes that buffer
        if shape.role in HOST_MEMORY and declared.target.kind == "void":
            yield name, (), declared
        elif shape.role is Role.KERNEL:
            yield name, (), TYPES["CUfunction"]
        elif shape.role in (Role.VALUE, Role.IN, Role.UPDATE) and not shape.selector:
            for path, found in places(declared, example.values[name]):
                yield name, path, found


def every_place():
    found = {}
    for function in FUNCTIONS.values():
        targets = [x.target.name for x in function.parameters.values() if x.target]
        # Each seed picks one type of node.
        for seed in range(
            100 if {"CUgraphNodeParams", "cudaGraphNodeParams"} & set(targets) else 1
        ):
            for name, path, declared in places_of(Example(cubind, function, seed=seed)):
                label = ".".join(map(str, (function.name, name, *path)))
                if not matches(NOT_READ, label):
                    found[label] = pytest.param(function, name, path, declared, id=label)
    return pytest.mark.parametrize("function, name, path, declared", found.values())


def new_owner(declared, size):
    if owner_class(declared) is safe.HostMemory:
        return cu.cuMemAllocHost(size)
    return safe.borrow(owner_class(declared).__mro__[1](16))


def is_read(example, name, path):
    """Whether the example's enumerators select the union arms on the path."""
    value = example.values[name]
    for step in path:
        if isinstance(value, dict) and step not in value:
            return False
        if selector := next((x for x in SELECTED.get(step, ()) if x[0] in value), None):
            if value[selector[0]] not in selector[1:]:
                return False
        value = value[step]
    return True


@every_place()
def test_a_closed_object_is_refused_with_no_call(standin, function, name, path, declared):
    examples = (Example(cubind, function, seed=seed) for seed in range(5000))
    example = next(example for example in examples if is_read(example, name, path))
    owner = new_owner(declared, 0 if path else 64)  # with 0, no member's extent is checked first
    changed = {name: with_owner(example.arguments[name], path, owner)}
    owner.close()
    standin.calls.clear()
    with pytest.raises(cubind.ClosedError, match=type(owner).__name__[-6:]):
        safe_function(function.name)(**safe_arguments(example, **changed))
    with pytest.raises(cubind.ClosedError):
        example(**changed)
    assert standin.calls == []
