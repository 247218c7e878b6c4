"""cubind.utils gives what cuda.bindings.utils gives."""

import inspect

import pytest
from cuda.bindings import driver as their_driver
from cuda.bindings import utils as theirs

from cubind import driver, nvrtc, safe, utils
from toolchain import CALLEE, compile_to, text


def outcome(module, name, *arguments):
    try:
        return getattr(module, name)(*arguments)
    except (TypeError, ValueError) as error:
        return type(error)


def assert_alike(name, *arguments):
    if not hasattr(theirs, name):
        pytest.skip(f"this cuda-bindings has no {name}")
    assert outcome(utils, name, *arguments) == outcome(theirs, name, *arguments), arguments


def test_every_public_function_has_the_same_parameters():
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    public = [item for item in inspect.getmembers(theirs, inspect.isfunction) if item[0][0] != "_"]
    assert public
    for name, function in public:
        assert parameters(getattr(utils, name)) == parameters(function)


def test_a_handle_of_either_package_gives_its_value():
    for handle in (driver.CUstream(5), their_driver.CUcontext(5), safe.borrow(driver.CUevent(5))):
        assert utils.get_cuda_native_handle(handle) == 5
    for other in (5, None, "5", driver.CUresult(0), driver.CUuuid(), driver.CUstream):
        assert_alike("get_cuda_native_handle", other)


def test_the_version_of_ptx():
    ptx = text(compile_to("PTX", CALLEE))
    for source in (ptx, ".version\t10.12", ".version 8", ".version8.8", "", b".version 8.8"):
        assert_alike("get_ptx_ver", source)
    assert utils.get_ptx_ver("// .version 1.0\n/* .version 2.0\n*/ .version 7.0") == "7.0"
    _, major, minor = nvrtc.nvrtcVersion()
    needed = utils.get_minimal_required_cuda_ver_from_ptx_ver(utils.get_ptx_ver(ptx))
    assert 1000 * major <= needed <= 1000 * major + 10 * minor


def test_every_ptx_version_that_they_know_needs_the_same_release():
    name = "get_minimal_required_cuda_ver_from_ptx_ver"
    for version in (f"{major}.{minor}" for major in range(20) for minor in range(20)):
        if outcome(theirs, name, version) is not ValueError:
            assert_alike(name, version)
    for unknown in ("99.0", "8.9", " 8.8", 8.8, None):
        assert_alike(name, unknown)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-arch=compute_90", "-g"],
        ("-opt=3", "-gen-lto"),
        ["-bad"],
        ["-arch=compute_9999"],
        None,
    ],
    ids=str,
)
def test_options_for_nvvm(options):
    assert_alike("check_nvvm_compiler_options", options)


def test_a_flag_in_the_environment(monkeypatch):
    for value in (None, "", " ", " No ", *"0 1 2 -0 00 0x0 0x1 TRUE off on n 0.0 junk".split()):
        if value is not None:
            monkeypatch.setenv("A_FLAG", value)
        for default in (False, True):
            assert_alike("envvar_bool", "A_FLAG", default)
