"""The runtime records each thread's last error, and other packages read the same record."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cubind
from cubind import runtime
from cubind.safe import runtime as safe_runtime
from examples import Example, every_function

SUCCESS, FAILURE, OTHER_FAILURE, NO_DRIVER, INVALID_HANDLE, NOT_READY = 0, 2, 101, 35, 400, 600


class Record(threading.local):
    """As the library keeps it. `stays` is an error that reading does not reset."""

    error = stays = SUCCESS

    def fail(self, status):
        self.error = status
        return status

    def get(self, _):
        error, self.error = self.error, self.stays
        return error


@pytest.fixture
def record(standin):
    runtime.cudaGetLastError()
    kept = Record()
    standin.handlers["cudaGetLastError"] = kept.get
    standin.handlers["cudaPeekAtLastError"] = lambda _: kept.error
    standin.handlers["cudaSetDevice"] = lambda call: kept.fail(FAILURE)
    yield kept
    assert not any(call.gil_held for call in standin.calls)


@every_function(lambda function: function.result.name == "cudaError_t")
def test_a_failure_is_reported_to_us_alone(standin, record, function):
    standin.handlers[function.name] = lambda _: record.fail(FAILURE)
    assert Example(cubind, function)()[0] == FAILURE
    assert record.error == SUCCESS
    assert runtime.cudaPeekAtLastError() == runtime.cudaGetLastError() == (FAILURE,)
    assert runtime.cudaPeekAtLastError() == runtime.cudaGetLastError() == (SUCCESS,)


def test_a_success_leaves_it(record):
    runtime.cudaSetDevice(9)
    assert runtime.cudaDeviceSynchronize() == (SUCCESS,)
    assert runtime.cudaGetLastError() == (FAILURE,)


def test_each_thread_has_its_own(record):
    runtime.cudaSetDevice(9)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(runtime.cudaGetLastError).result() == (SUCCESS,)
    assert runtime.cudaGetLastError() == (FAILURE,)


def test_the_error_of_another_package_stays_its_own(standin, record):
    record.fail(OTHER_FAILURE)
    standin.handlers["cudaStreamQuery"] = lambda _: NOT_READY
    assert runtime.cudaStreamQuery(0) == (NOT_READY,)
    assert runtime.cudaPeekAtLastError() == runtime.cudaGetLastError() == (SUCCESS,)
    assert record.error == OTHER_FAILURE


def test_a_library_that_cannot_start_says_so_before_any_other_call(standin, record):
    record.error = record.stays = NO_DRIVER
    standin.handlers["cudaGetDeviceCount"] = lambda _: NO_DRIVER
    assert [runtime.cudaGetLastError() for _ in range(2)] == [(NO_DRIVER,)] * 2


def test_an_error_that_the_library_keeps_is_reported_again(record):
    record.stays = FAILURE
    runtime.cudaSetDevice(9)
    assert [runtime.cudaGetLastError() for _ in range(2)] == [(FAILURE,)] * 2
    record.error = record.stays = SUCCESS


def test_a_destroyed_handle_counts_as_a_failure(record):
    _, stream = runtime.cudaStreamCreate()
    runtime.cudaStreamDestroy(stream)
    assert runtime.cudaStreamQuery(stream) == runtime.cudaGetLastError() == (INVALID_HANDLE,)


def test_the_safe_layer_does_the_same(standin, record):
    with pytest.raises(cubind.CUDAError):
        safe_runtime.cudaSetDevice(9)
    assert (record.error, runtime.cudaGetLastError()) == (SUCCESS, (FAILURE,))

    standin.handlers["cudaFree"] = lambda _: record.fail(OTHER_FAILURE)
    with pytest.warns(cubind.CUDAWarning):
        safe_runtime.cudaMalloc(16)
    assert (record.error, runtime.cudaGetLastError()) == (SUCCESS, (OTHER_FAILURE,))
