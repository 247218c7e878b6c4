import ctypes
import subprocess
import threading
import uuid

import numpy as np
import pytest

import cubind
from cubind import driver as cu
from harness import (
    C,
    attribute,
    cubin,
    cuda13,
    download,
    launch,
    raw_driver,
    read_int,
    require_functions,
    require_hopper,
)
from toolchain import ok, text


def test_device_is_the_one_that_nvidia_smi_lists(gpu):
    query = ["nvidia-smi", "--query-gpu=name,uuid,pci.bus_id", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    name = ok(cu.cuDeviceGetName(100, gpu.device))
    identity = uuid.UUID(bytes=ok(cu.cuDeviceGetUuid(gpu.device)).bytes)
    bus = text(ok(cu.cuDeviceGetPCIBusId(32, gpu.device)))
    over_spaces = ctypes.create_string_buffer(b" " * 100, 100)
    assert raw_driver().cuDeviceGetName(over_spaces, 100, 0) == 0
    assert name == over_spaces.raw
    assert f"{text(name)}, GPU-{identity}, 0000{bus.upper()}" in listed.splitlines()
    assert ok(cu.cuDeviceGetByPCIBusId(bus)) == gpu.device


def test_a_short_name_buffer_holds_the_start_of_the_name(gpu):
    whole = text(ok(cu.cuDeviceGetName(100, gpu.device)))
    short = ok(cu.cuDeviceGetName(5, gpu.device))
    assert len(short) == 5
    assert text(short) in (whole[:4], whole[:5])


def test_deprecated_properties_agree_with_attributes(gpu):
    properties = ok(cu.cuDeviceGetProperties(gpu.device))
    assert properties.maxThreadsDim == [attribute(f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"]
    assert properties.SIMDWidth == 32
    assert ok(cu.cuDeviceComputeCapability(gpu.device)) == (
        attribute("COMPUTE_CAPABILITY_MAJOR"),
        attribute("COMPUTE_CAPABILITY_MINOR"),
    )


def test_a_failure_gives_a_named_status_and_no_outputs():
    status, device = cu.cuDeviceGet(ok(cu.cuDeviceGetCount()))
    assert (status, device) == (C.CUDA_ERROR_INVALID_DEVICE, None)
    assert ok(cu.cuGetErrorName(status)) == b"CUDA_ERROR_INVALID_DEVICE"
    assert b"device" in ok(cu.cuGetErrorString(status))
    assert cu.cuGetErrorName(12345) == (C.CUDA_ERROR_INVALID_VALUE, None)


def test_primary_context_is_shared_and_active(gpu):
    assert ok(cu.cuDevicePrimaryCtxRetain(gpu.device)) == gpu.context
    ok(cu.cuDevicePrimaryCtxRelease(gpu.device))
    assert ok(cu.cuDevicePrimaryCtxGetState(gpu.device))[1] == 1
    assert ok(cu.cuCtxGetDevice()) == gpu.device


def test_each_thread_has_its_own_current_context(gpu):
    seen = []

    def look():
        seen.extend([int(ok(cu.cuCtxGetCurrent())), cu.cuMemAlloc(4)])
        ok(cu.cuCtxPushCurrent(gpu.context))
        seen.append(ok(cu.cuCtxPopCurrent()))

    thread = threading.Thread(target=look)
    thread.start()
    thread.join()
    assert seen == [0, (C.CUDA_ERROR_INVALID_CONTEXT, None), gpu.context]


@cuda13
@pytest.mark.parametrize("with_parameters", [False, True])
def test_a_created_context_runs_kernels_and_dies_once(gpu, with_parameters):
    parameters = cu.CUctxCreateParams() if with_parameters else None
    context = ok(cu.cuCtxCreate(parameters, C.CU_CTX_SCHED_BLOCKING_SYNC, gpu.device))
    assert ok(cu.cuCtxGetCurrent()) == context != gpu.context
    assert ok(cu.cuCtxGetFlags()) & C.CU_CTX_SCHED_MASK == C.CU_CTX_SCHED_BLOCKING_SYNC
    assert ok(cu.cuCtxGetId(context)) != ok(cu.cuCtxGetId(gpu.context))
    assert ok(cu.cuCtxGetDevice_v2(context)) == gpu.device

    function = ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(cubin())), "append_digit"))
    number, copy = ok(cu.cuMemAlloc(4)), ctypes.c_int()
    ok(cu.cuMemsetD32(number, 4, 1))
    launch(function, number, np.int32(2))
    ok(cu.cuCtxSynchronize_v2(context))
    ok(cu.cuMemcpyDtoH(copy, number, 4))
    assert copy.value == 42

    ok(cu.cuCtxDestroy(context))
    assert ok(cu.cuCtxGetCurrent()) == gpu.context
    assert cu.cuCtxSetCurrent(context)[0] != 0
    assert cu.cuCtxDestroy(context)[0] != 0


def test_limits_and_cache_preference_read_back(gpu):
    stack = ok(cu.cuCtxGetLimit(C.CU_LIMIT_STACK_SIZE))
    gpu.callback(cu.cuCtxSetLimit, C.CU_LIMIT_STACK_SIZE, stack)
    ok(cu.cuCtxSetLimit(C.CU_LIMIT_STACK_SIZE, stack + 1024))
    assert ok(cu.cuCtxGetLimit(C.CU_LIMIT_STACK_SIZE)) == stack + 1024

    gpu.callback(cu.cuCtxSetCacheConfig, ok(cu.cuCtxGetCacheConfig()))
    ok(cu.cuCtxSetCacheConfig(C.CU_FUNC_CACHE_PREFER_L1))
    assert ok(cu.cuCtxGetCacheConfig()) is C.CU_FUNC_CACHE_PREFER_L1


def test_proc_address_is_the_exported_function():
    address, found = ok(cu.cuGetProcAddress("cuDriverGetVersion", 12000, 0))
    version = ctypes.c_int()
    assert ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(address)(ctypes.byref(version)) == 0
    assert version.value == ok(cu.cuDriverGetVersion())
    assert found is C.CU_GET_PROC_ADDRESS_SUCCESS
    assert cu.cuGetProcAddress("cuNoSuch", 12000, 0)[2] is C.CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND


def test_only_functions_that_the_driver_lacks_are_unavailable():
    names = [name for name, value in vars(cu).items() if not isinstance(value, type)]
    functions = [name for name in names if name.startswith("cu")]
    absent = [name for name in functions if not cubind.available(getattr(cu, name))]
    assert len(functions) - len(absent) > 380
    assert [name for name in absent if hasattr(raw_driver(), name)] == []


def test_a_function_newer_than_the_driver_says_so(gpu):
    if not hasattr(cu, "cuGraphGetId") or ok(cu.cuDriverGetVersion()) >= 13010:
        pytest.skip("needs bindings newer than the driver")
    with pytest.raises(
        cubind.UnavailableError, match=r"(?s)cuGraphGetId.*13\.1|13\.1.*cuGraphGetId"
    ):
        cu.cuGraphGetId(gpu.graph())


@cuda13
def test_atomic_capabilities_come_one_per_operation(gpu):
    operations = [C.CU_ATOMIC_OPERATION_INTEGER_ADD, C.CU_ATOMIC_OPERATION_CAS]
    expected = (ctypes.c_uint * 2)()
    call = raw_driver().cuDeviceGetHostAtomicCapabilities
    assert call(expected, (ctypes.c_int * 2)(*operations), 2, 0) == 0
    assert ok(cu.cuDeviceGetHostAtomicCapabilities(operations, 2, gpu.device)) == list(expected)


@pytest.mark.isolated
def test_a_green_context_runs_on_its_share_of_multiprocessors(gpu):
    require_hopper()
    require_functions("cuGreenCtxStreamCreate")
    total = attribute("MULTIPROCESSOR_COUNT")
    whole = ok(cu.cuDeviceGetDevResource(gpu.device, C.CU_DEV_RESOURCE_TYPE_SM))
    assert whole.sm.smCount == total

    nothing, possible, _ = ok(cu.cuDevSmResourceSplitByCount(0, whole, 0, 16))
    assert nothing == []
    assert 2 <= possible <= total // 16
    groups, count, rest = ok(cu.cuDevSmResourceSplitByCount(2, whole, 0, 16))
    assert (count, [group.sm.smCount for group in groups]) == (2, [16, 16])
    assert rest.sm.smCount == total - 32

    description = ok(cu.cuDevResourceGenerateDesc(groups, 1))
    created = cu.cuGreenCtxCreate(description, gpu.device, C.CU_GREEN_CTX_DEFAULT_STREAM)
    green = gpu.own(created, cu.cuGreenCtxDestroy)
    assert ok(cu.cuGreenCtxGetDevResource(green, C.CU_DEV_RESOURCE_TYPE_SM)).sm.smCount == 16
    created = cu.cuGreenCtxStreamCreate(green, C.CU_STREAM_NON_BLOCKING, 0)
    stream = gpu.own(created, cu.cuStreamDestroy)
    assert ok(cu.cuStreamGetGreenCtx(stream)) == green
    assert int(ok(cu.cuStreamGetGreenCtx(gpu.stream()))) == 0

    out, library = gpu.alloc(4 * 4096), gpu.library(cubin())
    ok(cu.cuCtxPushCurrent(ok(cu.cuCtxFromGreenCtx(green))))
    function = ok(cu.cuLibraryGetKernel(library, "multiprocessor_of_block"))
    launch(function, out, grid=4096, block=256, stream=stream)
    ok(cu.cuStreamSynchronize(stream))
    ok(cu.cuCtxPopCurrent())
    assert 1 < len(set(download(out, np.uint32, 4096))) <= 16


@pytest.mark.isolated
def test_an_event_on_a_context_covers_all_its_streams(gpu):
    require_functions("cuCtxRecordEvent")
    number, stream, event = gpu.alloc(4), gpu.stream(), gpu.event()
    ok(cu.cuMemsetD32Async(number, 1, 1, stream))
    release = gpu.hold(stream)
    ok(cu.cuCtxRecordEvent(gpu.context, event))
    assert cu.cuEventQuery(event) == (C.CUDA_ERROR_NOT_READY,)
    release()
    ok(cu.cuEventSynchronize(event))
    assert read_int(number) == 1
