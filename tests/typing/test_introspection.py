"""inspect.signature, help(), dir(), import * and the docstrings."""

import importlib
import inspect
import pydoc
import re
import sys
from functools import cache

import pytest

from checker import GENERATED_MODULES
from cubind import driver
from described import LIBRARIES
from generator.gen import MANIFESTS, RELEASES

RELEASE = f"{driver.CUDA_VERSION // 1000}.{driver.CUDA_VERSION % 1000 // 10}"
every_module = pytest.mark.parametrize("name", ["cubind", "cubind.safe", *GENERATED_MODULES])
generated_modules = pytest.mark.parametrize("name", GENERATED_MODULES)


def exports(name):
    module = importlib.import_module(name)
    return {public: getattr(module, public) for public in module.__all__}


def cuda_functions(name):
    return [value for value in exports(name).values() if inspect.isbuiltin(value)]


@cache
def declarations(release):
    """{prototype: (header, symbol)}"""
    text = (MANIFESTS / f"{release}.txt").read_text()
    found = re.findall(r"^function \w+ header=(\S+) .*?symbol=(\w+).*?: (.*)$", text, re.MULTILINE)
    return {prototype: (header, symbol) for header, symbol, prototype in found}


@cache
def symbols(release):
    return {symbol for _, symbol in declarations(release).values()}


def prototype_of(function):
    return function.__doc__.partition("\n")[0]


@every_module
def test_import_star_gives_what_dir_lists(name):
    imported = {}
    exec(f"from {name} import *", imported)
    del imported["__builtins__"]
    module = importlib.import_module(name)
    assert imported
    public = {each for each in dir(module) if not each.startswith("_")}
    assert imported.keys() == {each for each in public if f"{name}.{each}" not in sys.modules}


@every_module
def test_help_shows_every_class_and_signature(name):
    text = pydoc.render_doc(importlib.import_module(name), renderer=pydoc.plaintext)
    shown = set(re.findall(r"\n    (?:\w+ = class |class )?(\w+)\((?!\.\.\.)", text))
    assert shown >= {value.__name__ for value in exports(name).values() if callable(value)}


@generated_modules
def test_every_function_of_the_header_is_there_with_its_prototype(name):
    headers = LIBRARIES[name.rpartition(".")[2]].headers
    declared = [text for text, (its, _) in declarations(RELEASE).items() if its in headers]
    # A function that is written by hand keeps its wrapper under a private name.
    private = [one for key, one in vars(importlib.import_module(name)).items() if key[0] == "_"]
    wrapped = {
        *cuda_functions(name),
        *(one for one in private if inspect.isbuiltin(one) and "\nSince" in one.__doc__),
    }
    assert sorted(map(prototype_of, wrapped)) == sorted(declared)


@generated_modules
def test_a_docstring_says_what_each_parameter_takes(name):
    for function in cuda_functions(name):
        described = re.findall(r"^(\w+): \S", function.__doc__, re.MULTILINE)
        assert described == list(inspect.signature(function).parameters), function
        assert "\nReturns" in function.__doc__, function


@generated_modules
def test_a_docstring_names_the_first_release_with_the_symbol(name):
    for function in cuda_functions(name):
        _, symbol = declarations(RELEASE)[prototype_of(function)]
        first = next(release for release in RELEASES if symbol in symbols(release))
        assert f"\nSince CUDA {first}." in function.__doc__, function


@pytest.mark.parametrize(
    ("module", "name", "signature"),
    [
        ("cubind.driver", "cuMemcpyHtoD", "(dstDevice, srcHost, ByteCount)"),
        ("cubind.driver", "cuGraphGetNodes", "(hGraph, numNodes=0)"),
        ("cubind.driver", "CUstream", "(init_value=0, _ptr=0)"),
        ("cubind.driver", "CUDA_MEMCPY2D", "(_ptr=0, **members)"),
        ("cubind.nvjitlink", "add_data", "(handle, input_type, data, size, name)"),
        ("cubind.safe.driver", "cuMemcpyHtoD", "(dstDevice, srcHost, *, ByteCount=None)"),
        ("cubind.safe.nvrtc", "nvrtcCompileProgram", "(prog, options=None)"),
    ],
)
def test_signatures(module, name, signature):
    assert str(inspect.signature(exports(module)[name])) == signature


def test_dir_lists_members_and_enumerators():
    assert {"srcPitch", "getPtr"} <= set(dir(driver.CUDA_MEMCPY2D()))
    assert set(driver.CUresult.__members__) <= set(dir(driver.CUresult))
