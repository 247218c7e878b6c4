import threading
import time

import numpy as np
import pytest

from cubind import driver as cu
from harness import C, append_digit, kernel, read_int, require
from toolchain import ok

NOT_READY = (C.CUDA_ERROR_NOT_READY,)
PER_THREAD = "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"


def test_a_stream_reports_how_it_was_made(gpu):
    least, greatest = ok(cu.cuCtxGetStreamPriorityRange())
    created = cu.cuStreamCreateWithPriority(C.CU_STREAM_NON_BLOCKING, greatest)
    stream = gpu.own(created, cu.cuStreamDestroy)
    assert ok(cu.cuStreamGetPriority(stream)) == greatest < least
    assert ok(cu.cuStreamGetFlags(stream)) == C.CU_STREAM_NON_BLOCKING
    assert ok(cu.cuStreamGetCtx(stream)) == gpu.context
    assert ok(cu.cuStreamGetId(stream)) != ok(cu.cuStreamGetId(gpu.stream()))


def test_stream_attributes_are_set_read_and_copied(gpu):
    first, second, memory = gpu.stream(), gpu.stream(), gpu.alloc(4096)
    policy, window = C.CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, cu.CUstreamAttrValue()
    value = cu.CUstreamAttrValue(syncPolicy=C.CU_SYNC_POLICY_YIELD)
    ok(cu.cuStreamSetAttribute(first, policy, value))
    assert ok(cu.cuStreamGetAttribute(first, policy)).syncPolicy is C.CU_SYNC_POLICY_YIELD

    require("MAX_ACCESS_POLICY_WINDOW_SIZE")
    window.accessPolicyWindow = cu.CUaccessPolicyWindow(
        base_ptr=int(memory), num_bytes=4096, hitRatio=0.5, hitProp=C.CU_ACCESS_PROPERTY_STREAMING
    )
    ok(cu.cuStreamSetAttribute(first, C.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, window))
    ok(cu.cuStreamCopyAttributes(second, first))
    copied = ok(cu.cuStreamGetAttribute(second, C.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW))
    found = copied.accessPolicyWindow
    assert (found.base_ptr, found.num_bytes, found.hitRatio) == (int(memory), 4096, 0.5)


def test_queries_say_not_ready_while_work_is_pending(gpu):
    stream, start, end = gpu.stream(), gpu.event(), gpu.event()
    ok(cu.cuEventRecord(start, stream))
    ok(cu.cuEventSynchronize(start))
    release = gpu.hold(stream)
    ok(cu.cuEventRecordWithFlags(end, stream, 0))
    assert cu.cuStreamQuery(stream) == cu.cuEventQuery(end) == NOT_READY
    assert cu.cuEventElapsedTime(start, end) == (C.CUDA_ERROR_NOT_READY, None)
    time.sleep(0.05)
    release()
    ok(cu.cuEventSynchronize(end))
    ok(cu.cuStreamQuery(stream))
    assert 45 < ok(cu.cuEventElapsedTime(start, end)) < 4000


def test_an_event_orders_two_streams(gpu):
    number, early, late, event = gpu.alloc(4), gpu.stream(), gpu.stream(), gpu.event()
    kernel("append_digit")
    release = gpu.hold(early)
    append_digit(number, 1, early)
    ok(cu.cuEventRecord(event, early))
    ok(cu.cuStreamWaitEvent(late, event, 0))
    append_digit(number, 2, late)
    time.sleep(0.02)
    release()
    assert read_int(number) == 12


@pytest.mark.isolated
def test_destroyed_streams_and_events_never_reach_the_driver():
    stream, event = ok(cu.cuStreamCreate(0)), ok(cu.cuEventCreate(0))
    ok(cu.cuStreamDestroy(stream))
    ok(cu.cuEventDestroy(event))
    results = [cu.cuStreamQuery(stream), cu.cuStreamDestroy(stream), cu.cuEventRecord(event, 0)]
    assert results == [(C.CUDA_ERROR_INVALID_HANDLE,)] * 3


@pytest.mark.isolated
def test_a_stream_is_not_destroyed_under_a_waiting_thread(gpu):
    stream = gpu.stream()
    release = gpu.hold(stream)
    waiter = threading.Thread(target=cu.cuStreamSynchronize, args=(stream,))
    waiter.start()
    time.sleep(0.2)
    with pytest.raises(RuntimeError):
        cu.cuStreamDestroy(stream)
    release()
    waiter.join()


@pytest.mark.parametrize("call", ["stream", "event", "context", "copy"])
def test_python_runs_while_another_thread_waits_for_the_gpu(gpu, call):
    """The kernel ends only when the timer's thread sets its flag, for which it needs the GIL."""
    event, memory = gpu.event(), gpu.alloc(4)
    timer = threading.Timer(0.1, gpu.hold(0))
    ok(cu.cuEventRecord(event, 0))
    waits = {
        "stream": lambda: cu.cuStreamSynchronize(0),
        "event": lambda: cu.cuEventSynchronize(event),
        "context": cu.cuCtxSynchronize,
        "copy": lambda: cu.cuMemcpyDtoH(bytearray(4), memory, 4),
    }
    start = time.monotonic()
    timer.start()
    ok(waits[call]())
    waited = time.monotonic() - start
    timer.join()  # it writes to memory that the fixture frees
    assert 0.09 < waited < 4


@pytest.mark.parametrize(("bits", "value"), [(32, 0xFEEDFACE), (64, 0xFEEDFACE12345678)])
def test_a_stream_waits_for_a_value_and_writes_one(gpu, bits, value):
    require("CAN_USE_64_BIT_STREAM_MEM_OPS")
    words, stream = gpu.pinned(f"u{bits // 8}", 2), gpu.stream()
    wait, write = (getattr(cu, f"cuStream{verb}Value{bits}") for verb in ("Wait", "Write"))
    ok(wait(stream, words.ctypes.data, value, C.CU_STREAM_WAIT_VALUE_EQ))
    try:
        ok(write(stream, words.ctypes.data + bits // 8, value + 1, 0))
        assert cu.cuStreamQuery(stream) == NOT_READY
    finally:
        words[0] = value
    ok(cu.cuStreamSynchronize(stream))
    assert words[1] == value + 1


def test_a_batch_of_memory_operations(gpu):
    words, stream = gpu.pinned(np.uint32, 3), gpu.stream()
    operations = [cu.CUstreamBatchMemOpParams() for _ in words]
    for i, operation in enumerate(operations):
        operation.writeValue.operation = C.CU_STREAM_MEM_OP_WRITE_VALUE_32
        operation.writeValue.address = words.ctypes.data + 4 * i
        operation.writeValue.value = 10 + i
    ok(cu.cuStreamBatchMemOp(stream, 2, operations, 0))
    ok(cu.cuStreamSynchronize(stream))
    assert words.tolist() == [10, 11, 0]


def assert_default_stream_is(gpu, named, other):
    assert ok(cu.cuStreamGetId(0)) == ok(cu.cuStreamGetId(named)) != ok(cu.cuStreamGetId(other))
    number = gpu.alloc(4)
    append_digit(number, 4)
    append_digit(number, 2, named)
    assert read_int(number) == 42


@pytest.mark.isolated(**{PER_THREAD: "1"})
def test_the_per_thread_default_stream_is_chosen_by_the_environment(gpu):
    assert_default_stream_is(gpu, cu.CU_STREAM_PER_THREAD, cu.CU_STREAM_LEGACY)
    function = kernel("nothing")
    # The legacy stream cannot be captured.
    ok(cu.cuStreamBeginCapture(0, C.CU_STREAM_CAPTURE_MODE_GLOBAL))
    ok(cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, None, 0))
    assert ok(cu.cuGraphGetNodes(gpu.own(cu.cuStreamEndCapture(0), cu.cuGraphDestroy)))[1] == 1


@pytest.mark.isolated(**{PER_THREAD: "0"})
def test_a_zero_in_the_environment_keeps_the_legacy_stream(gpu):
    assert_default_stream_is(gpu, cu.CU_STREAM_LEGACY, cu.CU_STREAM_PER_THREAD)
