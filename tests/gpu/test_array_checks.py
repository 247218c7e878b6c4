"""What is refused and what is taken of other libraries' arrays and events, and of images."""

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import runtime, safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from harness import cubin, require_hopper
from safe_harness import launch, new_stream, strict

pytestmark = strict
UNWRITTEN, POINTER, ARRAY, IN_STREAM_ORDER, DEFAULT = 0xA5, 1, 2, 1, 4
SLOW = """
extern "C" __global__ void slowly_store(int *number, int value) {
    for (long long start = clock64(); clock64() - start < 100000000;) {}
    *number = value;
}
extern "C" __global__ void touch(const void *) {}
template <class T> __global__ void scale(T *) {}
template __global__ void scale<float>(float *);
"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def function(name):
    return cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin(SLOW)), name)


def every_array():
    for format in status.CUarray_format:
        for channels in 1, 2, 3, 4:
            shape = {"Width": 64, "Height": 32, "Depth": 8, "NumChannels": channels}
            described = status.CUDA_ARRAY3D_DESCRIPTOR(Format=format, **shape)
            failed, array = status.cuArray3DCreate(described)
            if not failed:
                yield f"{format.name} x {channels}", safe.own(array)


def by_runtime(array, host, stream):
    params = runtime.cudaMemcpy3DParms(srcArray=array, kind=DEFAULT)
    params.dstPtr = runtime.make_cudaPitchedPtr(host, 256, 6, 20)
    params.dstPos, params.extent = runtime.make_cudaPos(3, 5, 1), runtime.make_cudaExtent(6, 5, 2)
    rt.cudaMemcpy3DAsync(params, stream)


def by_batch(array, host, stream):
    if not cubind.available(getattr(status, "cuMemcpy3DBatchAsync", status.cuInit)):
        pytest.skip("needs CUDA 12.8")
    copy = status.CUDA_MEMCPY3D_BATCH_OP(srcAccessOrder=IN_STREAM_ORDER)
    copy.src.type, copy.src.op.array.array = ARRAY, array
    copy.dst.type, copy.dst.op.ptr.ptr = POINTER, host
    copy.dst.op.ptr.rowLength, copy.dst.op.ptr.layerHeight = 16, 8
    copy.extent.width, copy.extent.height, copy.extent.depth = 6, 5, 2
    cu.cuMemcpy3DBatchAsync([copy], 0, stream)


@pytest.mark.parametrize("copy", [by_runtime, by_batch])
def test_the_size_that_is_asked_for_is_what_cuda_writes(copy):
    host, stream, sizes = cu.cuMemAllocHost(1 << 16), new_stream(), {}
    seen = np.frombuffer(host, np.uint8)
    for name, array in every_array():
        seen[:] = UNWRITTEN
        copy(array, int(host), stream)
        cu.cuStreamSynchronize(stream)
        with pytest.raises(cubind.LengthError) as refusal:
            copy(array, host[:1], stream)
        sizes[name] = (
            int(str(refusal.value).split()[-1]),
            int(np.flatnonzero(seen != UNWRITTEN)[-1]) + 1,
        )
    assert len(sizes) > 40
    assert {name: pair for name, pair in sizes.items() if pair[0] != pair[1]} == {}


def test_a_batch_copies_columns_into_an_array(torch):
    x, stream = torch.arange(64.0, device="cuda").view(4, 16), new_stream()
    array = cu.cuArrayCreate(
        status.CUDA_ARRAY_DESCRIPTOR(Width=8, Height=4, Format=32, NumChannels=1)
    )
    copy = status.CUDA_MEMCPY3D_BATCH_OP(srcAccessOrder=IN_STREAM_ORDER)
    copy.src.type, copy.src.op.ptr.ptr, copy.src.op.ptr.rowLength = POINTER, x[:, :8], 16
    copy.dst.type, copy.dst.op.array.array = ARRAY, array
    copy.extent.width, copy.extent.height, copy.extent.depth = 8, 4, 1
    cu.cuMemcpy3DBatchAsync([copy], 0, stream)
    cu.cuStreamSynchronize(stream)
    out = np.zeros((4, 8), np.float32)
    rt.cudaMemcpy2DFromArray(out, 32, array, 0, 0, 32, 4, DEFAULT)
    assert out.tolist() == x[:, :8].tolist()


def test_a_tensor_map_lies_inside_its_tensor(torch):
    require_hopper()

    def encode(tensor, rows):
        kind = status.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32
        return cu.cuTensorMapEncodeTiled(kind, tensor, [8, rows], [64], [4, 1], [1, 1], 0, 0, 0, 0)

    x = torch.zeros(4, 16, device="cuda")
    with pytest.raises(cubind.LengthError):
        encode(x, 5)
    described = encode(x[:, :8], 4)
    cu.cuTensorMapReplaceAddress(described, x.clone())
    with pytest.raises(cubind.LengthError):
        cu.cuTensorMapReplaceAddress(described, x[:3])


def test_copies_that_would_scramble(torch, cupy):
    x = torch.arange(12.0, device="cuda").view(3, 4)
    for source in x.T.contiguous().T, cupy.zeros((3, 4), "f4", "F"), np.zeros((3, 4), "f4", "F"):
        with pytest.raises(ValueError, match="different orders"):
            cu.cuMemcpyAsync(x, source, 48, None)
    for to in x, cupy.zeros(12, "f4"):
        for source in x.int(), cupy.zeros(6), np.zeros(6), torch.zeros(6, dtype=torch.float64):
            with pytest.raises(TypeError, match="does not convert"):
                cu.cuMemcpyAsync(to, source, 48, None)
    with pytest.raises(ValueError, match="not contiguous"):
        cu.cuMemsetD8(safe.borrow(x.view(-1)[::2])[:], 0, 24)
    to = cupy.zeros((3, 4), "f4")
    cu.cuMemcpyAsync(to, cupy.asarray(x), 48, None)
    assert to.tolist() == x.tolist()
    with pytest.raises(cubind.LengthError):
        cu.cuMemcpyAsync(to, cupy.zeros(11, "f4"), 48, None)


def test_tensors_that_cannot_be_read(torch):
    from torch._subclasses.fake_tensor import FakeTensorMode

    freed, z = torch.ones(1024, device="cuda"), torch.ones(4, dtype=torch.cfloat, device="cuda")
    view, touch, out = freed[256:], function("touch"), cu.cuMemAlloc(4)
    freed.untyped_storage().resize_(0)
    with FakeTensorMode():
        fake = torch.ones(4, device="cuda")
    for tensor, reason in (
        (freed, "no memory"),
        (view, "no memory"),
        (fake, "no memory|cannot be shared"),
        (z.conj().imag[:1], "resolve_neg"),
        (z.conj().imag, "resolve_neg"),
        (z.conj(), "resolve_conj"),
    ):
        for _ in range(2):
            with pytest.raises((TypeError, BufferError), match=reason):
                launch(touch, tensor)
            with pytest.raises((TypeError, BufferError), match=reason):
                cu.cuMemcpyDtoD(out, tensor, 4)
    launch(touch, torch.ones(0, device="cuda"))


def test_host_memory_at_unified_addresses(torch):
    x, stream = torch.zeros(4, device="cuda"), new_stream()
    pinned = torch.arange(4.0).pin_memory()
    for source in pinned, pinned.numpy(), torch.arange(4.0), np.arange(4, dtype="f4"):
        attributes = status.CUmemcpyAttributes(srcAccessOrder=IN_STREAM_ORDER)
        for copy in (
            lambda y: cu.cuMemcpyAsync(x, y, 16, stream),
            lambda y: cu.cuMemcpyBatchAsync([x], [y], [16], [attributes], [0], stream),  # noqa: B023
        ):
            x.zero_()
            copy(source)
            cu.cuStreamSynchronize(stream)
            assert x.tolist() == [0, 1, 2, 3]
    flag = torch.zeros(1, dtype=torch.int64).pin_memory()
    cu.cuStreamWriteValue64(stream, flag, 7, 0)
    cu.cuStreamSynchronize(stream)
    assert flag.item() == 7
    with safe.capture(stream) as captured:
        cu.cuMemsetD8Async(pinned, 0, 16, stream)
    del captured
    with pytest.raises(TypeError, match="on the GPU or pinned"):
        cu.cuMemsetD8(torch.ones(4), 0, 16)


def test_host_memory_is_handed_over_after_the_work_on_it(torch):
    host, stream, store = cu.cuMemAllocHost(64), new_stream(), function("slowly_store")
    for value, consumer in enumerate([torch.from_dlpack, np.from_dlpack], 1):
        launch(store, host[16:], np.int32(value), stream=stream)
        assert consumer(host)[16] == value
    tensor = torch.from_dlpack(host[16:20])
    host.close()
    assert tensor.is_pinned() and tensor.cuda().tolist() == [2, 0, 0, 0]


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_event_orders_two_streams(library):
    event = pytest.importorskip(library).cuda.Event()
    first, second, number = new_stream(), new_stream(), cu.cuMemAllocHost(8)
    store, numbers = function("slowly_store"), np.frombuffer(number, np.int32)
    numbers[:] = 0
    cu.cuStreamWaitEvent(second, event, 0)
    launch(store, number, np.int32(7), stream=first)
    cu.cuEventRecord(event, first)
    assert not cu.cuEventQuery(event)
    rt.cudaStreamWaitEvent(second, event, 0)
    cu.cuStreamSynchronize(second)
    assert numbers[0] == 7
    event.synchronize()


def test_a_cubin_that_is_cut_short():
    image = cubin(SLOW)
    for length in range(1, len(image), 37):
        for load in cu.cuModuleLoadData, lambda x: cu.cuLibraryLoadData(x, [], [], [], []):
            with pytest.raises(cubind.LengthError):
                load(image[:length])


def test_a_name_expression_is_explained():
    with pytest.raises(cubind.CUDAError, match=r"_Z5scaleIfE.*nvrtcAddNameExpression"):
        function("scale<float>")
