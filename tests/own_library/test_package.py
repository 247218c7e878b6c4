"""The installed package of a user's own library."""

import gc
import os
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import cubind
import cubind.safe
from cubind import driver


def run_python(site, *arguments):
    environment = os.environ | {"PYTHONPATH": str(site), "MYPYPATH": ""}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=site.parent, env=environment, capture_output=True, text=True)


def test_the_status_module_gives_a_status_and_the_outputs(tally):
    ok = tally.tally_status.TALLY_OK
    status, counter = tally.tally_create()
    assert status is ok
    assert type(counter) is tally.tally
    assert tally.tally_mean(counter) == (tally.tally_status.TALLY_EMPTY, None)
    assert tally.tally_add(counter, [1, 2, 6], 3) == (ok,)
    assert tally.tally_mean(counter) == (ok, 3)
    with pytest.raises(cubind.LengthError):
        tally.tally_add(counter, [1], 2)
    assert tally.tally_destroy(counter) == (ok,)
    with pytest.raises(cubind.ClosedError, match="destroyed"):
        tally.tally_mean(counter)


def test_each_shape_needs_no_special_word(safe):
    with safe.tally_create() as counter:
        assert safe.tally_is_empty(counter) is True
        assert safe.tally_add(counter, [1, 2, 6]) is None
        assert safe.tally_is_empty(counter) is False
        assert safe.tally_low_byte(counter) == 253
        safe.tally_scale(counter, 0.5)
        bounds = safe.tally_bounds(counter)
        assert (bounds.least, bounds.most) == (0.5, 3)
        seen = []
        safe.tally_visit(counter, lambda value, into: into.append(value), seen)
        assert seen == [0.5, 1, 3]
    assert safe.tally_extra() == 42


def test_owners_destroy_their_handles_once(safe):
    before = safe.tally_live()
    counter = safe.tally_create()
    copy = safe.tally_copy(counter)
    assert isinstance(copy, safe.Owner)
    assert safe.tally_live() == before + 2
    del counter
    gc.collect()
    safe.tally_destroy(copy)
    copy.close()
    assert safe.tally_live() == before
    with pytest.raises(cubind.ClosedError):
        safe.tally_mean(copy)


def test_a_failure_raises_with_the_library_s_own_status(tally, safe):
    with pytest.raises(cubind.CUDAError, match=r"tally_mean: TALLY_EMPTY \(1\)") as caught:
        safe.tally_mean(safe.tally_create())
    assert pickle.loads(pickle.dumps(caught.value)).status is tally.tally_status.TALLY_EMPTY


def test_a_missing_symbol_or_library_is_named(site, safe):
    with pytest.raises(cubind.UnavailableError, match="tally_declared_only.*libtally.so.2"):
        safe.tally_declared_only()
    result = run_python(site, "-c", "import tally; tally.tally_live()")
    assert "UnavailableError: tally_live needs libtally.so.2" in result.stderr
    assert "LD_LIBRARY_PATH" in result.stderr


HANDLES = [
    (driver.CUstream, lambda safe, stream: safe.tally_echo_stream(stream, None)),
    (driver.CUdeviceptr, lambda safe, memory: safe.tally_echo_memory(memory)),
]


@pytest.mark.parametrize(("class_", "echo"), HANDLES)
def test_cubind_s_handles_are_taken_until_they_are_closed(safe, class_, echo):
    owner = cubind.safe.borrow(class_(0x1230), object())
    assert [echo(safe, given) for given in (class_(0x1230), owner, 0x1230)] == [0x1230] * 3
    owner.close()
    with pytest.raises(cubind.ClosedError):
        echo(safe, owner)
    with pytest.raises(TypeError, match=f"expected {class_.__name__}, not CUevent"):
        echo(safe, driver.CUevent(0x1230))


def test_a_stream_closed_during_the_call_outlives_it(safe):
    class Resource:
        pass

    resource = Resource()
    stream, watch, alive = (
        cubind.safe.borrow(driver.CUstream(8), resource),
        weakref.ref(resource),
        [],
    )
    del resource

    def close(value, data):
        stream.close()
        alive.append(watch() is not None)

    safe.tally_echo_stream(stream, close)
    assert alive == [True]
    assert watch() is None


@pytest.mark.parametrize("layer", ["tally", "tally.safe"])
def test_a_function_with_a_stream_keeps_and_orders_memory(site, layer):
    tests = Path(__file__).parents[1]
    script = f"""if True:
        import ctypes, sys, weakref
        sys.path += [{str(tests)!r}, {str(tests / "safe")!r}]
        from cubind.safe import driver as cu
        from model.driver import Driver
        from standin import recorder
        model = Driver(recorder.load())
        ctypes.CDLL("./source/libtally.so.2")
        import {layer} as tally

        home, busy, theirs = (cu.cuStreamCreate(1) for _ in range(3))
        other, memory = cu.cuMemAlloc(8), cu.cuMemAllocAsync(8, home)
        class Array:
            __cuda_array_interface__ = dict(data=(int(other), False), stream=int(theirs), version=3)
        array = Array()
        resource, watched = model[memory], weakref.ref(array)
        for stream in (theirs, busy):
            cu.cuMemsetD8Async(int(other), 0, 1, stream)
        tally.tally_queue(memory, busy)
        tally.tally_queue(array, busy)
        del memory, array
        print(resource.alive, watched() is not None)
        cu.cuStreamSynchronize(busy)
        print(resource.alive, watched() is not None, len(model.queues.users_of(model[other])))
        home.close(), busy.close(), theirs.close(), other.close()
    """
    result = run_python(site, "-c", script)
    assert result.stdout == "True True\nFalse False 0\n", result.stderr


def test_it_needs_nothing_private_of_cubind(site):
    """So no upgrade of cubind can crash it: here cubind is only its documented exceptions."""
    script = """if True:
        import ctypes, sys, types
        cubind = sys.modules["cubind"] = types.ModuleType("cubind")
        for name in sys.argv[1:]:
            setattr(cubind, name, type(name, (Exception,), {}))
        ctypes.CDLL("./source/libtally.so.2")
        from tally import safe
        try:
            safe.tally_mean(safe.tally_create())
        except cubind.CUDAError:
            print("raised")
    """
    exceptions = [name for name in cubind.__all__ if name.endswith(("Error", "Warning"))]
    result = run_python(site, "-c", script, *exceptions)
    assert result.stdout == "raised\n", result.stderr


def test_the_stubs_check_a_program(site):
    (site.parent / "program.py").write_text(
        "import tally.safe\n"
        "from cubind.safe import driver\n"
        "mean: float = tally.safe.tally_mean(tally.safe.tally_create())\n"
        "status, live = tally.tally_live()\n"
        "tally.safe.tally_echo_stream(driver.cuStreamCreate(0), None)\n"
        "tally.safe.tally_echo_memory(driver.cuMemAlloc(8))\n"
        "tally.safe.tally_mean(driver.cuStreamCreate(0))\n"
    )
    result = run_python(site, "-m", "mypy", "--strict", "program.py")
    errors = [line for line in result.stdout.splitlines() if ": error:" in line]
    assert [error.split(":")[:2] for error in errors] == [["program.py", "7"]], result.stdout
