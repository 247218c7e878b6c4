"""Every name of the headers is bound, and nothing else is public."""

import inspect

import pytest

import cubind
from examples import (
    JITLINK_ENUMS,
    TYPES,
    every_function,
    is_passed,
    keyword,
    python_class,
    python_name,
)
from standin.headers import header
from standin.shapes import shapes

# What cuda.bindings offers besides the exported functions.
HELPERS = {
    "sizeof",
    "getLocalRuntimeVersion",
    "make_cudaExtent",
    "make_cudaPitchedPtr",
    "make_cudaPos",
}
C_NAMED = pytest.mark.parametrize("library", ["driver", "nvrtc", "runtime"])


@every_function()
def test_function_takes_its_inputs_in_order(function):
    bound = getattr(getattr(cubind, function.library), python_name(function))
    inputs = [name for name, shape in shapes(function).items() if is_passed(shape)]
    flags = ["query_only"] if function.name.endswith("DevSmResourceSplit") else []
    wanted = [keyword(function, name) for name in inputs] + flags
    assert list(inspect.signature(bound).parameters) == wanted
    assert cubind.available(bound)


@C_NAMED
def test_every_typedef_and_tag_is_a_class(library):
    types = header(library).types
    wanted = [name for name, found in types.items() if found.kind != "enum" or name == found.name]
    module = getattr(cubind, library)
    wanted = [name for name in wanted if not name.endswith("_enum") and name != "cudaError"]
    assert [name for name in wanted if not isinstance(getattr(module, name, None), type)] == []


@C_NAMED
def test_every_macro_has_the_compilers_value(library):
    macros = header(library).macros
    assert {name: getattr(getattr(cubind, library), name, None) for name in macros} == macros


def test_sizeof_is_the_compilers():
    for library in ("driver", "nvrtc", "runtime"):
        types = {name: t for name, t in header(library).types.items() if t.kind != "enum"}
        sizeof = getattr(cubind, library).sizeof
        sizes = {name: sizeof(python_class(cubind, name)) for name in types}
        assert sizes == {name: declared.size for name, declared in types.items()}
    with pytest.raises(TypeError):
        cubind.driver.sizeof(int)


@pytest.mark.parametrize("library", ["driver", "nvrtc", "nvjitlink", "runtime"])
def test_no_function_is_invented(library):
    module = getattr(cubind, library)
    public = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    bound = {name for name, found in public.items() if inspect.isroutine(found)} - HELPERS
    assert bound == {python_name(function) for function in header(library).functions.values()}


def test_nvjitlink_has_only_the_types_that_it_renames():
    assert set(header("nvjitlink").types) == {*JITLINK_ENUMS, "nvJitLinkHandle"}
    assert all(TYPES[name].kind == "enum" for name in JITLINK_ENUMS)


def test_a_module_imports_under_its_dotted_name():
    import cubind.driver as cuda

    assert cuda is cubind.driver
    assert cuda.CU_STREAM_LEGACY == 1
