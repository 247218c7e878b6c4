"""What a failure says: everything that the driver knows about it, and nothing about another."""

import ctypes
import datetime
import pickle
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import cubind
from cubind import driver, runtime
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from processes import succeeds
from standin.headers import functions
from standin.libraries import ERROR_TEXT

needs_log = pytest.mark.skipif("cuLogsDumpToMemory" not in functions(), reason="needs CUDA 12.9")
LIMIT = "One or more of block dimensions (2048,1,1) exceeds the maximum of (1024,1024,64)"
JIT_LOG = "ptxas application ptx input, line 4; error   : Not a name of any instruction: 'rett'"
PTX = ".version 7.0\nrett;"


class Log:
    """The driver's log, as a driver of CUDA 13.0 writes it."""

    start = 0

    def __init__(self, standin):
        self.standin, self.text = standin, ""
        standin.unanswered.add("cuLogsDumpToMemory")
        standin.handlers["cuLogsDumpToMemory"] = self.dump
        standin.handlers["cuLogsCurrent"] = lambda call: call.give(iterator_out=self.end())
        Log.start = Log.start + 1_000_000  # A thread's position outlasts a test.

    def end(self):
        return self.start + len(self.text)

    def dump(self, call):
        first = 0
        if call.words["iterator"]:
            position = ctypes.c_uint.from_address(call.words["iterator"])
            first, position.value = max(0, position.value - self.start), self.end()
        latest = "".join(self.text[first:].splitlines(keepends=True)[-100:])
        data = latest.encode(errors="surrogateescape")[: call.inputs["size"]]
        ctypes.memmove(call.words["buffer"], data, len(data))
        call.give(size=len(data))

    def write(self, *lines, thread=None, age=0):
        now = datetime.datetime.now() - datetime.timedelta(seconds=age)
        stamp = f"[{now.time().isoformat('milliseconds')}][{thread or threading.get_ident()}]"
        self.text += "".join(f"{stamp}[CUDA][E] {line}\n" for line in lines)

    def fail(self, name, *causes, then=lambda: None, ending=None):
        def enter(call):
            self.write(*causes, f"Returning 1 (CUDA_ERROR_INVALID_VALUE) from {ending or name}")
            then()
            return 1

        self.standin.handlers[name] = enter


@pytest.fixture(autouse=True)
def log(standin):
    standin.handlers["cuGetErrorString"] = lambda c: c.give(pStr=b"text of %d" % c.inputs["error"])
    return Log(standin)


def failure_of(action, *arguments):
    with pytest.raises(cubind.CUDAError) as caught:
        action(*arguments)
    return caught.value


def launch():
    cu.cuLaunchKernel(0, 1, 1, 1, 2048, 1, 1, 0, 0, None)


def test_the_description_is_the_librarys(standin):
    standin.fail("cuInit", 2)
    standin.fail("cudaSetDevice", 2)
    error = failure_of(cu.cuInit, 0)
    assert (error.description, error.cause, error.log) == ("text of 2", None, None)
    assert str(error) == "cuInit: CUDA_ERROR_OUT_OF_MEMORY (2)\ntext of 2"
    assert failure_of(rt.cudaSetDevice, 0).description == ERROR_TEXT.decode()


def test_a_status_asks_for_its_text_when_that_is_read(standin):
    status = driver.CUresult.CUDA_ERROR_NOT_MAPPED
    assert standin.calls == []
    assert status.__doc__ == "text of 211"
    assert runtime.cudaError_t.cudaErrorInvalidValue.__doc__ == ERROR_TEXT.decode()
    assert "CUresult" in driver.CUresult.__doc__


def test_a_status_that_the_driver_does_not_know(standin):
    standin.fail("cuGetErrorString")
    standin.fail("cuInit", 12345)
    error = failure_of(cu.cuInit, 0)
    assert (int(error.status), error.description) == (12345, None)


@needs_log
def test_the_cause_is_the_drivers_sentence(log):
    log.fail("cuLaunchKernel", LIMIT)
    error = failure_of(launch)
    assert error.cause == LIMIT and LIMIT in str(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@needs_log
@pytest.mark.parametrize(
    ("name", "ending", "call"),
    [
        ("cuMemAlloc", "cuMemAlloc_v2", lambda: cu.cuMemAlloc(0)),
        ("cudaMalloc", "cuMemAlloc_v2", lambda: rt.cudaMalloc(0)),
        ("cuStreamDestroy", "cuStreamDestroy_v2", lambda: cu.cuStreamCreate(0).close()),
    ],
)
def test_the_log_may_name_another_symbol(log, name, ending, call):
    log.fail(name, "first", "second", ending=ending)
    assert failure_of(call).cause == "first\nsecond"


@needs_log
def test_other_failures_are_left_out(log):
    log.write("of a call that succeeded", age=1)
    log.write("of another thread", thread=77)
    log.fail("cuLaunchKernel", LIMIT, then=lambda: log.write("later", "Returning 1", thread=77))
    assert failure_of(launch).cause == LIMIT
    log.fail("cuLaunchKernel", "another cause")
    assert failure_of(launch).cause == "another cause"
    log.fail("cuLaunchKernel")
    assert failure_of(launch).cause is None


@needs_log
@pytest.mark.parametrize("earlier", ["safe", "old", "another function", "a longer name"])
def test_a_silent_failure_gets_no_earlier_cause(standin, log, earlier):
    ending = "Returning 1 (CUDA_ERROR_INVALID_VALUE) from "
    if earlier == "safe":
        log.fail("cuLaunchKernel", LIMIT)
        failure_of(launch)
        log.write("since then", thread=77)
    elif earlier == "old":
        log.write(LIMIT, ending + "cuLaunchKernel", age=30)
    else:
        log.write(LIMIT, ending + ("cuInit" if "another" in earlier else "cuLaunchKernelEx"))
    standin.fail("cuLaunchKernel")
    assert failure_of(launch).cause is None


@needs_log
def test_a_cause_that_is_read_late_on_another_thread_is_still_its_own(standin, log):
    errors = []
    for number in range(120):
        log.fail("cuLaunchKernel", f"cause {number}")
        errors.append(failure_of(launch))
    standin.calls.clear()
    time.sleep(0.6)
    with ThreadPoolExecutor(1) as pool:
        causes = list(pool.map(lambda error: error.cause, errors))
    assert causes == [f"cause {number}" for number in range(120)]
    assert standin.calls == []


def test_an_error_keeps_no_argument_alive(standin):
    standin.fail("cuMemsetD8")
    error = failure_of(lambda: cu.cuMemsetD8(cu.cuMemAlloc(8), 0, 8))
    assert error.function == "cuMemsetD8" and standin.calls_of("cuMemFree")


@needs_log
def test_a_log_that_cannot_be_read_hides_nothing(standin, log):
    log.text = "[xx][\0\udcff\n" * 9
    log.fail("cuLaunchKernel", LIMIT)
    assert failure_of(launch).cause == LIMIT
    standin.handlers["cuLogsDumpToMemory"] = lambda call: 801
    assert (failure_of(launch).status, failure_of(launch).cause) == (1, None)


def test_success_and_the_status_modules_pay_nothing(standin):
    cu.cuInit(0)
    cu.cuDeviceGetCount()
    standin.fail("cuInit")
    assert driver.cuInit(0) == (1,)
    assert [call.symbol for call in standin.calls] == ["cuInit", "cuDeviceGetCount", "cuInit"]
    with cu.cuModuleLoadData(PTX):
        assert [call.symbol for call in standin.calls if "Load" in call.symbol] == [
            "cuModuleLoadData"
        ]


def break_the_jit(standin, *names):
    """Like the driver, it writes its log only into a buffer that it has been given."""
    buffers, key = [], driver.CUjit_option.CU_JIT_ERROR_LOG_BUFFER

    def note_buffer(call):
        options = call.inputs.get("options") or call.inputs.get("jitOptions") or []
        values = call.inputs.get("optionValues") or call.inputs.get("jitOptionsValues")
        buffers[:] = [values[options.index(key)]] if key in options else []

    def compile_badly(call):
        if "Load" in call.symbol:
            note_buffer(call)
        for buffer in buffers:
            ctypes.memmove(buffer, JIT_LOG.encode() + b"\0", len(JIT_LOG) + 1)
        return 218

    standin.handlers |= {"cuLinkCreate": note_buffer} | dict.fromkeys(names, compile_badly)


def link(add):
    with cu.cuLinkCreate() as linker:
        add(linker)
        cu.cuLinkComplete(linker)


PTX_INPUT = cu.CUjitInputType.CU_JIT_INPUT_PTX
LOADS = {
    "cuModuleLoadData": lambda path: cu.cuModuleLoadData(PTX),
    "cuModuleLoadDataEx": lambda path: cu.cuModuleLoadDataEx(PTX.encode()),
    "cuModuleLoadFatBinary": lambda path: cu.cuModuleLoadFatBinary(PTX.encode()),
    "cuModuleLoad": lambda path: cu.cuModuleLoad(path),
    "cuLibraryLoadData": lambda path: cu.cuLibraryLoadData(PTX),
    "cuLibraryLoadFromFile": lambda path: cu.cuLibraryLoadFromFile(path),
    "cuLibraryGetKernel": lambda path: cu.cuLibraryGetKernel(cu.cuLibraryLoadData(PTX), "k"),
    "cudaLibraryLoadData": lambda path: rt.cudaLibraryLoadData(PTX),
    "cudaLibraryLoadFromFile": lambda path: rt.cudaLibraryLoadFromFile(path),
    "cuLinkAddData": lambda path: link(lambda x: cu.cuLinkAddData(x, PTX_INPUT, PTX, "k")),
    "cuLinkAddFile": lambda path: link(lambda x: cu.cuLinkAddFile(x, PTX_INPUT, path)),
    "cuLinkComplete": lambda path: link(lambda x: cu.cuLinkAddData(x, PTX_INPUT, PTX, "k")),
}


@pytest.mark.parametrize("name", [name for name in LOADS if name in functions()])
def test_bad_ptx_gives_the_jits_log(standin, tmp_path, name):
    (tmp_path / "k.ptx").write_text(PTX)
    break_the_jit(standin, name, "cuModuleLoadDataEx")
    error = failure_of(LOADS[name], tmp_path / "k.ptx")
    assert (error.function, error.log) == (name, JIT_LOG)
    assert JIT_LOG in str(error)
    assert len(standin.calls_of("cuLinkCreate")) == len(standin.calls_of("cuLinkDestroy"))


@pytest.mark.parametrize(
    ("status", "advice"),
    [(3, "cuInit(0)"), (201, "cuCtxSetCurrent"), (222, "CUDA 12.4"), (700, "compute-sanitizer")],
)
def test_advice_for_common_slips(standin, status, advice):
    standin.give("cuDriverGetVersion", driverVersion=12040)
    standin.fail("cuModuleLoadData", status)
    error = failure_of(cu.cuModuleLoadData, PTX)
    assert advice in error.advice and error.advice in str(error)


@pytest.mark.skipif("cuFuncGetName" not in functions(), reason="needs CUDA 12.4")
@pytest.mark.parametrize(
    ("present", "advice"), [(b"scale", "mean 'scale'"), (b"_Z5scaelPf", 'extern "C"'), (b"x", "")]
)
def test_a_missing_kernel_is_named(standin, present, advice):
    standin.give("cuModuleGetFunctionCount", count=1)
    standin.give("cuFuncGetName", name=present)
    standin.fail("cuModuleGetFunction", 500)
    error = failure_of(cu.cuModuleGetFunction, cu.cuModuleLoadData(PTX), "scael")
    assert "'scael'" in str(error) and advice in error.advice


@pytest.mark.parametrize(
    ("module", "name"), [(cu, "cuGraphExecUpdate"), (rt, "cudaGraphExecUpdate")]
)
def test_a_failed_update_gives_its_reason(standin, module, name):
    standin.handlers[name] = lambda call: call.give(resultInfo={"result": 2}) or 910
    assert "TOPOLOGY" in str(failure_of(getattr(module, name), 16, 32)).upper()


def test_a_fault_warns_once_for_all_that_is_dropped():
    output = succeeds("""
        import warnings
        from standin import recorder
        standin = recorder.load()
        from cubind.safe import driver as cu
        with standin.native():
            held = [cu.cuMemAlloc(8) for _ in range(1000)]
            held += [cu.cuStreamCreate(0), cu.cuEventCreate(0)]
        with standin.native(700), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            held.clear()
        print(len(caught), caught[0].message)
    """)
    assert output.startswith("1 ") and "ILLEGAL_ADDRESS" in output


def test_other_failed_drops_each_warn(standin):
    standin.fail("cuEventDestroy", 1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cu.cuEventCreate(0), cu.cuEventCreate(0)
    assert len(caught) == 2
