"""Arrays of PyTorch, CuPy, JAX and cuda.core, to and from cubind."""

import ctypes
import gc
import importlib
import os

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from cubind.safe import runtime
from harness import C, cubin, download, eventually, kernel, read_int, require_hopper
from safe_harness import MEGABYTE, is_allocated, launch, new_stream, replay, strict, upload, zero
from toolchain import ok

pytestmark = strict
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
RAMP = np.arange(8, dtype=np.float32)
SLOW = """
extern "C" __global__ void slowly_store(int *number, int value) {
    for (long long start = clock64(); clock64() - start < 100000000;) {}
    *number = value;
}"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


@pytest.fixture(params=["torch", "cupy", "jax.numpy"])
def on_gpu(request):
    module = pytest.importorskip(request.param)
    return (lambda a: module.tensor(a).cuda()) if request.param == "torch" else module.asarray


@pytest.fixture(params=["cubind.driver", "cubind.safe.driver"])
def layer(request):
    return importlib.import_module(request.param)


def slowly_store(address, value, stream):
    function = cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin(SLOW)), "slowly_store")
    launch(function, status.CUdeviceptr(address), np.int32(value), stream=stream)
    return function


def to_host(layer, out, source):
    if layer is status:
        return ok(status.cuMemcpyDtoH(out, source, out.nbytes))
    return cu.cuMemcpyDtoH(out, source)


@pytest.mark.parametrize("types", [None, (None,) * 4, (ctypes.c_void_p,) * 3 + (ctypes.c_int,)])
def test_a_kernel_takes_arrays_in_every_form(on_gpu, layer, types):
    out = upload(0 * RAMP)
    values = out, on_gpu(RAMP), on_gpu(2 * RAMP), np.int32(8)
    given = (values, types) if types else values
    layer.cuLaunchKernel(kernel("add"), 1, 1, 1, 8, 1, 1, 0, 0, given, 0)
    assert download(out, np.float32, 8).tolist() == (3 * RAMP).tolist()


def test_copies_are_checked(on_gpu, layer):
    array, out = on_gpu(RAMP), np.zeros(8, np.float32)
    to_host(layer, out, array)
    assert out.tolist() == RAMP.tolist()
    with pytest.raises(cubind.LengthError, match="srcDevice"):
        to_host(layer, np.zeros(9, np.float32), array)
    with pytest.raises(cubind.LengthError):
        runtime.cudaMemcpy(np.zeros(9, np.float32), array, 36, 4)


def test_every_kind_of_tensor_is_its_address(torch):
    plain = torch.ones(8, device="cuda")
    for tensor in (
        torch.nn.Parameter(plain),
        plain.clone().requires_grad_() * 2,
        plain.to(torch.float8_e4m3fn),
        plain.bfloat16()[3:],
        plain[::2],
        plain[:1].expand(4),
        plain.bool(),
    ):
        node = status.CUDA_MEMSET_NODE_PARAMS(dst=tensor)
        assert int(node.dst) == tensor.data_ptr()
        launch("add", *[safe.strided(tensor)] * 3, np.int32(0))


def test_tensors_with_no_plain_data_are_refused(torch):
    plain = torch.ones(8, device="cuda")
    for tensor in plain.to_sparse(), plain.to("meta"), plain.cfloat().conj():
        with pytest.raises((TypeError, BufferError), match="item 1"):
            launch("add", plain, tensor, plain, np.int32(0))
    with pytest.raises(TypeError, match=r"item 2.*CPU"):
        launch("add", plain, plain, plain.cpu(), np.int32(0))


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_cpu_tensor_is_a_host_buffer(torch, is_pinned):
    source, out = torch.arange(8.0), torch.zeros(8)
    source, out = (source.pin_memory(), out.pin_memory()) if is_pinned else (source, out)
    memory = cu.cuMemAlloc(32)
    cu.cuMemcpyHtoD(memory, source)
    cu.cuMemcpyDtoH(out, memory)
    assert out.tolist() == RAMP.tolist()
    with pytest.raises(cubind.LengthError):
        status.cuMemcpyDtoH(out[:4], memory, 32)
    with pytest.raises(TypeError, match="GPU"):
        cu.cuMemcpyDtoH(out.cuda(), memory)


def test_the_facts_of_a_tensor_are_heeded(torch):
    tensor = torch.zeros(8, device="cuda")
    with pytest.raises(cubind.LengthError):
        cu.cuMemcpyHtoD(tensor[:4], RAMP)
    with pytest.raises(ValueError, match="contiguous"):
        cu.cuMemcpyDtoH(np.zeros(4, np.float32), tensor[::2])
    matrix = torch.zeros(4, 8, dtype=torch.int32, device="cuda")
    cu.cuMemsetD2D32(matrix[:, 2:4], 32, 7, 2, 4)
    assert matrix.tolist() == [[0, 0, 7, 7, 0, 0, 0, 0]] * 4
    with pytest.raises(ValueError, match="contiguous"):
        cu.cuMemsetD2D32(matrix[:, 2:4], 32, 7, 3, 4)
    assert not tensor.any()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_array_of_jax_is_read_only(jax, dtype):
    array = jax.numpy.ones(16, dtype)
    with pytest.raises(TypeError, match="read-only"):
        cu.cuMemcpyHtoD(array, RAMP)
    out = np.zeros(16, array.dtype)
    cu.cuMemcpyDtoH(out.view(np.uint8), array)
    assert out.tolist() == array.tolist() == [1] * 16


def test_a_call_follows_the_stream_that_an_array_names(cupy, layer):
    out, other = np.zeros(1, np.int32), new_stream()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        number = cupy.zeros(1, "int32")
        with slowly_store(number.data.ptr, 4, stream):
            to_host(layer, out, number)
        assert out[0] == 4
        with slowly_store(number.data.ptr, 5, stream):
            given = number, np.int32(6)
            layer.cuLaunchKernel(kernel("append_digit"), 1, 1, 1, 1, 1, 1, 0, other, given, 0)
            assert read_int(number.data.ptr) == 56


def test_a_synchronous_copy_follows_the_current_stream_of_torch(torch, layer):
    out = np.zeros(1, np.int32)
    with torch.cuda.stream(torch.cuda.Stream()):
        number = torch.zeros(1, dtype=torch.int32, device="cuda")
        with slowly_store(number.data_ptr(), 4, torch.cuda.current_stream()):
            to_host(layer, out, number)
    assert out[0] == 4


def test_an_array_breaks_no_capture(on_gpu, layer):
    array, out, stream = on_gpu(RAMP), upload(0 * RAMP), new_stream()
    with safe.capture(stream, C.CU_STREAM_CAPTURE_MODE_GLOBAL) as recording:
        layer.cuMemcpyDtoDAsync(out, array, 32, stream)
        given = out, out, array, np.int32(8)
        layer.cuLaunchKernel(kernel("add"), 1, 1, 1, 8, 1, 1, 0, stream, given, 0)
    replay(recording.graph, stream)
    assert download(out, np.float32, 8).tolist() == (2 * RAMP).tolist()


CONSUMERS = {
    "torch.from_dlpack": lambda torch, memory: torch.from_dlpack(memory),
    "torch.as_tensor": lambda torch, memory: torch.as_tensor(memory, device="cuda"),
    "cupy.from_dlpack": lambda cupy, memory: cupy.from_dlpack(memory),
    "cupy.asarray": lambda cupy, memory: cupy.asarray(memory),
    "jax.from_dlpack": lambda jax, memory: jax.dlpack.from_dlpack(memory),
}


@pytest.mark.parametrize("consumer", CONSUMERS)
@pytest.mark.parametrize("part", [slice(None), slice(256, 512)])
def test_a_consumer_shares_memory_and_keeps_it(consumer, part):
    module = pytest.importorskip(consumer.partition(".")[0])
    expected = (np.arange(4 * MEGABYTE) % 251).astype(np.uint8)
    memory = upload(expected)
    address = int(memory)
    array = CONSUMERS[consumer](module, memory[part] if part.stop else memory)
    assert int(status.CUDA_MEMSET_NODE_PARAMS(dst=array).dst) == address + (part.start or 0)
    memory.close()
    del memory
    gc.collect()
    assert is_allocated(address)
    assert array[:256].tolist() == expected[part][:256].tolist()
    del array
    assert eventually(lambda: cu.cuEventCreate(0).close() or not is_allocated(address), 3)


@pytest.mark.parametrize("consumer", ["torch.from_dlpack", "cupy.from_dlpack", "cupy.asarray"])
def test_a_consumer_follows_the_stream_of_the_memory(consumer):
    module, stream = pytest.importorskip(consumer.partition(".")[0]), new_stream()
    memory = cu.cuMemAllocAsync(4, stream)
    with slowly_store(int(memory), 9, stream):
        assert CONSUMERS[consumer](module, memory).tolist() == [9, 0, 0, 0]


def test_cuda_core_in_both_directions():
    core = pytest.importorskip("cuda.core")
    device = core.Device(0)
    device.set_current()
    ours, memory = new_stream(), upload(RAMP)
    stream = device.create_stream(ours)
    assert int(stream.handle) == int(ours)
    view = importlib.import_module("cuda.core.utils").StridedMemoryView.from_dlpack(memory, -1)
    assert (view.ptr, view.shape, view.is_device_accessible) == (int(memory), (32,), True)

    buffer = device.allocate(32, stream=stream)
    launch("add", buffer, memory, memory, np.int32(8), block=8, stream=stream)
    stream.sync()
    out = np.zeros(8, np.float32)
    cu.cuMemcpyDtoH(out, buffer)
    assert out.tolist() == (2 * RAMP).tolist()
    with pytest.raises(cubind.LengthError):
        cu.cuMemsetD8(buffer, 0, 33)
    buffer.close()


def test_other_libraries_take_our_streams(cupy, gpu):
    for stream in new_stream(), gpu.stream(), runtime.cudaStreamCreate():
        assert cupy.cuda.Stream.from_external(stream).ptr == int(stream)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn"])
def test_narrow_floats_arrive_in_both_forms(name):
    kind = getattr(np, name, None) or getattr(pytest.importorskip("ml_dtypes"), name)
    carrier = "short" if np.dtype(kind).itemsize == 2 else "char"
    source = f'extern "C" __global__ void put({carrier} *out, {carrier} x) {{ *out = x; }}'
    put = cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin(source)), "put")
    for form in lambda out: (out, kind(1.5)), lambda out: ((out, 1.5), (None, kind)):
        out = zero()
        cu.cuLaunchKernel(put, 1, 1, 1, 1, 1, 1, 0, None, form(out))
        assert download(out, np.uint8, 4).view(kind)[0] == 1.5


def test_both_forms_are_checked_in_launches_and_nodes():
    number, function, graph = zero(), kernel("append_digit"), cu.cuGraphCreate(0)
    ones = {f"{part}Dim{axis}": 1 for part in ("grid", "block") for axis in "XYZ"}
    for wrong in (
        (number,),
        ((number,), (None,)),
        (number, np.float64(3)),
        ((number, 3.0), (None, ctypes.c_double)),
    ):
        with pytest.raises(TypeError, match="item 1"):
            cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, wrong)
        node = status.CUDA_KERNEL_NODE_PARAMS(func=function, kernelParams=wrong, **ones)
        with pytest.raises(TypeError, match="item 1"):
            cu.cuGraphAddKernelNode(graph, [], node)
    node.kernelParams = number, np.int32(3)
    cu.cuGraphAddKernelNode(graph, [], node)
    replay(graph, new_stream())
    cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, ((number, 4), (None, ctypes.c_int)))
    assert read_int(number) == 34


def test_the_constructor_counts_the_attributes():
    require_hopper()
    out = upload(np.zeros(8, np.uint32))
    cluster = status.CUlaunchAttribute(id=C.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
    cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z = 2, 1, 1
    ones = dict.fromkeys(["gridDimY", "gridDimZ", "blockDimX", "blockDimY", "blockDimZ"], 1)
    config = status.CUlaunchConfig(gridDimX=2, attrs=[cluster], **ones)
    cu.cuLaunchKernelEx(config, kernel("geometry"), (out,))
    assert download(out, np.uint32, 8)[7] == 2
