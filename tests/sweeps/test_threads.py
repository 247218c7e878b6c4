"""Many threads share handles, structs, lists and buffers. Run it under ThreadSanitizer too.

The stand-ins answer in C, without a lock, so that they hide no race.
"""

import contextlib
import copy
import ctypes
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cubind
from cubind import driver, nvjitlink
from examples import FUNCTIONS, Example
from processes import succeeds

THREADS = 8
every_size = pytest.mark.parametrize(
    "rounds", [300, pytest.param(20_000, marks=pytest.mark.matrix)]
)


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture(autouse=True)
def no_sanitizer_report(capfd):
    """ThreadSanitizer only prints, and pytest would hide that for a test that passes."""
    yield
    printed = capfd.readouterr().err
    if "Sanitizer" in printed:
        pytest.fail("see the sanitizer's report on stderr", pytrace=False)


def in_parallel(work):
    barrier = threading.Barrier(THREADS)

    def run(index):
        barrier.wait()
        return work(index)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(run, range(THREADS)))


def test_every_function_from_every_thread(standin):
    examples = [Example(cubind, function) for function in FUNCTIONS.values()]

    def work(_):
        statuses = set()
        for example in examples:
            # RuntimeError: another thread is inside the same destroy.
            with contextlib.suppress(nvjitlink.nvJitLinkError, RuntimeError):
                statuses.add(example()[0])
        return statuses

    with standin.native(2) as count:
        assert set().union(*in_parallel(work)) <= {0, 2}
        assert count() > THREADS * len(examples) * 0.9


def test_first_use_from_every_thread():
    code = """
        from standin import recorder
        from test_threads import test_every_function_from_every_thread
        test_every_function_from_every_thread(recorder.load())
    """
    assert succeeds(code) == ""


@every_size
def test_a_shared_handle_is_destroyed_once(standin, rounds):
    streams = [driver.CUstream(16 * (index + 1)) for index in range(rounds)]

    def work(_):
        destroyed = reached = 0
        for stream in streams:
            # RuntimeError: another thread is using the stream, or destroying it.
            with contextlib.suppress(RuntimeError):
                reached += driver.cuStreamQuery(stream)[0] == 0
            with contextlib.suppress(RuntimeError):
                destroyed += driver.cuStreamDestroy(stream)[0] == 0
        return destroyed, reached

    with standin.native() as count:
        destroyed, reached = map(sum, zip(*in_parallel(work), work(0), strict=True))
        assert destroyed == rounds
        assert count() == reached + destroyed


@every_size
def test_a_shared_struct_list_and_buffer(standin, rounds):
    config, params = driver.CUlaunchConfig(numAttrs=2), driver.CUDA_KERNEL_NODE_PARAMS()
    # Made beforehand: ThreadSanitizer cannot see the interpreter's list hand an object over.
    node = driver.CUgraphNode(16)
    nodes, buffer, ids = [node] * 8, bytearray(64), []

    def change(step):
        config.attrs = [driver.CUlaunchAttribute(id=1)] * (step % 4)
        params.kernelParams = ((step, driver.CUdeviceptr(step)), (ctypes.c_int, None))
        nodes[:] = [node] * (step % 9)
        buffer[:] = bytes(step % 100)

    actions = [
        change,
        lambda _: driver.cuLaunchKernelEx(config, 1, 0, 0),
        lambda _: driver.cuGraphAddKernelNode(1, nodes, 4, params),
        lambda _: driver.cuMemcpyDtoH(buffer, 1, 32),
        lambda _: ids.extend(attribute.id for attribute in copy.copy(config).attrs),
    ]

    def work(index):
        for step in range(rounds):
            with contextlib.suppress(RuntimeError, BufferError):
                actions[(index + step) % len(actions)](step)

    with standin.native() as count:
        in_parallel(work)
        assert count() > 0
    change(3)
    ids.extend(attribute.id for attribute in config.attrs)
    assert set(ids) == {1}


@every_size
@pytest.mark.parametrize(
    ("kind", "member", "values"),
    [
        (driver.CUoffset3D, "x", [0, 2**64 - 1]),
        (driver.CUlaunchConfig, "hStream", [driver.CUstream(0), driver.CUstream(2**64 - 1)]),
        (driver.CUDA_MEMCPY2D, "srcHost", [0, 2**64 - 1]),
        (driver.CUipcMemHandle, "reserved", [bytes(64), b"\xff" * 64]),
        (driver.CUDA_TEXTURE_DESC, "borderColor", [[0.0] * 4, [1.0] * 4]),
        (driver.CUDA_HOST_NODE_PARAMS, "fn", [print, len]),
        (
            driver.CUDA_EXT_SEM_WAIT_NODE_PARAMS,
            "extSemArray",
            [[], [driver.CUexternalSemaphore(5)]],
        ),
    ],
    ids=["number", "handle", "address", "bytes", "array", "callable", "list"],
)
def test_a_member_is_read_while_it_is_assigned(rounds, kind, member, values):
    record = kind(**{member: values[0]})

    def work(index):
        seen = []
        for step in range(rounds):
            if index % 2:
                setattr(record, member, values[step % 2])
            else:
                seen.append(getattr(record, member))
        return seen

    # An array is read an item at a time, as from a list that another thread changes.
    whole = member != "borderColor"
    for seen in in_parallel(work):
        assert all(value in values if whole else set(value) <= {0, 1} for value in seen)


@every_size
def test_callbacks_from_native_threads_while_others_register(standin, rounds):
    log = []
    _, shared = driver.cuLogsRegisterCallback(lambda data, *_: data.append(None), log)
    words = standin.calls[-1].words

    def work(_):
        for _ in range(rounds // 10):
            _, own = driver.cuLogsRegisterCallback(print, None)
            standin.fire(words["callbackFunc"], words["userData"], 0, 0, 0)
            driver.cuLogsUnregisterCallback(own)

    with standin.native():
        in_parallel(work)
        driver.cuLogsUnregisterCallback(shared)
    assert len(log) == THREADS * (rounds // 10)


@every_size
def test_threads_with_their_own_resources(standin, rounds):
    def work(_):
        handles = []
        for _ in range(rounds):
            _, event = driver.cuEventCreate(0)
            _, logger = driver.cuLogsRegisterCallback(lambda *_: None, event)
            _, state = driver.cuLinkCreate(1, [0], [32])
            handles.append(int(event))
            done = (
                driver.cuLinkDestroy(state),
                driver.cuLogsUnregisterCallback(logger),
                driver.cuEventDestroy(event),
            )
            assert done == ((0,),) * 3
        return handles

    with standin.native():
        assert len(set().union(*in_parallel(work))) == THREADS * rounds
