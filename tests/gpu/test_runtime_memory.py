"""The runtime's memory, copies, pools and textures."""

import numpy as np
import pytest

import cubind
from cubind import driver as cu
from cubind import runtime as rt
from harness import C, attribute, cuda13, download, host_array, require
from runtime_harness import ANY_WAY, TO_DEVICE, TO_HOST, R, floats, pool_properties, run
from toolchain import ok, text


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def pitched(array):
    *_, rows, columns = array.shape
    return rt.make_cudaPitchedPtr(array, array.strides[-2], columns, rows)


def test_the_device_is_the_drivers(gpu):
    properties = ok(rt.cudaGetDeviceProperties(ok(rt.cudaGetDevice())))
    assert properties.name.decode() == text(ok(cu.cuDeviceGetName(256, gpu.device)))
    assert properties.uuid.bytes == ok(cu.cuDeviceGetUuid(gpu.device)).bytes
    assert properties.totalGlobalMem == ok(cu.cuDeviceTotalMem(gpu.device))
    assert properties.maxThreadsDim == [attribute(f"MAX_BLOCK_DIM_{axis}") for axis in "XYZ"]
    processors = ok(rt.cudaDeviceGetAttribute(R.cudaDevAttrMultiProcessorCount, 0))
    assert processors == properties.multiProcessorCount == attribute("MULTIPROCESSOR_COUNT")
    assert ok(rt.cudaDeviceGetByPCIBusId(text(ok(rt.cudaDeviceGetPCIBusId(32, 0))))) == 0


def test_device_memory(gpu):
    values, back = numbered(64), np.empty(64, np.float32)
    first, second = (gpu.own(rt.cudaMalloc(values.nbytes), rt.cudaFree) for _ in range(2))
    assert type(first) is int and ok(cu.cuMemGetAddressRange(first))[1] == values.nbytes
    ok(rt.cudaMemcpy(first, values, values.nbytes, TO_DEVICE))
    ok(rt.cudaMemcpy(second, cu.CUdeviceptr(first), values.nbytes, ANY_WAY))
    ok(rt.cudaMemset(second + 8, 0, 16))
    ok(rt.cudaMemcpy(back, second, back.nbytes, TO_HOST))
    values[2:6] = 0
    assert (back == values).all()
    found = ok(rt.cudaPointerGetAttributes(first + 4))
    assert (found.type, found.devicePointer) == (R.cudaMemoryTypeDevice, first + 4)
    with pytest.raises(cubind.LengthError):
        rt.cudaMemcpy(back[:-1], second, back.nbytes, TO_HOST)


def test_pinned_and_registered_memory(gpu):
    pinned = gpu.own(rt.cudaHostAlloc(32, rt.cudaHostAllocMapped), rt.cudaFreeHost)
    host_array(pinned, np.float32, 8)[:] = numbered(8)
    registered = np.zeros(8, np.float32)
    ok(rt.cudaHostRegister(registered, registered.nbytes, rt.cudaHostRegisterMapped))
    out, given = (
        cu.CUdeviceptr(ok(rt.cudaHostGetDevicePointer(p, 0))) for p in (registered, pinned)
    )
    run("add", out, given, given, np.int32(8), block=8)
    ok(rt.cudaDeviceSynchronize())
    ok(rt.cudaHostUnregister(registered))
    assert (registered == 2 * numbered(8)).all()


@cuda13
def test_managed_memory(gpu):
    require("CONCURRENT_MANAGED_ACCESS")
    memory = gpu.own(rt.cudaMallocManaged(4096, rt.cudaMemAttachGlobal), rt.cudaFree)
    number, device = host_array(memory, np.int32, 1024), pool_properties().location
    number[0] = 4
    ok(rt.cudaMemAdvise(number, 4096, R.cudaMemAdviseSetAccessedBy, device))
    ok(rt.cudaMemPrefetchAsync(memory, 4096, device, 0, 0))
    run("append_digit", cu.CUdeviceptr(memory), np.int32(2))
    ok(rt.cudaDeviceSynchronize())
    assert number[0] == 42
    accessors = ok(rt.cudaMemRangeGetAttribute(8, R.cudaMemRangeAttributeAccessedBy, memory, 4096))
    assert accessors == [0, rt.cudaInvalidDeviceId]


def test_2d_copies(gpu):
    values, back = numbered(5, 7), np.zeros((4, 9), np.float32)
    memory, pitch = ok(rt.cudaMallocPitch(28, 5))
    gpu.callback(rt.cudaFree, memory)
    ok(rt.cudaMemcpy2D(memory, pitch, values, 28, 28, 5, TO_DEVICE))
    ok(rt.cudaMemset2D(memory + pitch + 4, pitch, 0, 8, 2))
    values[1:3, 1:3] = 0
    assert (download(memory, np.float32, (5, pitch // 4))[:, :7] == values).all()
    array = gpu.own(rt.cudaMallocArray(floats(), 7, 5, 0), rt.cudaFreeArray)
    ok(rt.cudaMemcpy2DToArray(array, 0, 0, memory, pitch, 28, 5, ANY_WAY))
    ok(rt.cudaMemcpy2DFromArrayAsync(back, 36, array, 4, 1, 24, 4, TO_HOST, 0))
    ok(rt.cudaStreamSynchronize(0))
    assert (back[:, :6] == values[1:, 1:]).all() and not back[:, 6:].any()


def test_3d_copies(gpu):
    values, back = numbered(4, 5, 6), np.zeros((4, 5, 6), np.float32)
    in_bytes, in_items = rt.make_cudaExtent(24, 5, 4), rt.make_cudaExtent(6, 5, 4)
    memory = ok(rt.cudaMalloc3D(in_bytes))
    gpu.callback(rt.cudaFree, memory.ptr)
    array = gpu.own(rt.cudaMalloc3DArray(floats(), in_items, 0), rt.cudaFreeArray)
    Copy = rt.cudaMemcpy3DParms
    ok(rt.cudaMemcpy3D(Copy(srcPtr=pitched(values), dstPtr=memory, extent=in_bytes, kind=ANY_WAY)))
    ok(rt.cudaMemset3D(memory, 0, rt.make_cudaExtent(8, 5, 2)))
    values[:2, :, :2] = 0
    ok(rt.cudaMemcpy3D(Copy(srcPtr=memory, dstArray=array, extent=in_items, kind=ANY_WAY)))
    part = Copy(srcArray=array, dstPtr=pitched(back), kind=TO_HOST)
    part.srcPos, part.extent = rt.make_cudaPos(1, 2, 1), rt.make_cudaExtent(5, 3, 3)
    ok(rt.cudaMemcpy3D(part))
    assert (back[:3, :3, :5] == values[1:, 2:, 1:]).all() and back.sum() == values[1:, 2:, 1:].sum()
    assert (
        ok(cu.cuArray3DGetDescriptor(array)).Depth == ok(rt.cudaArrayGetInfo(array))[1].depth == 4
    )


@pytest.mark.parametrize("short", [0, 1])
def test_the_width_of_a_copy_to_an_array_is_in_its_elements(gpu, short):
    extent = rt.make_cudaExtent(6, 1, 1)
    array = gpu.own(rt.cudaMalloc3DArray(floats(), extent, 0), rt.cudaFreeArray)
    source = rt.make_cudaPitchedPtr(bytes(24 - short), 24, 6, 1)
    copy = rt.cudaMemcpy3DParms(srcPtr=source, dstArray=array, extent=extent, kind=TO_DEVICE)
    if short:
        with pytest.raises(cubind.LengthError):
            rt.cudaMemcpy3D(copy)
    else:
        ok(rt.cudaMemcpy3D(copy))


@cuda13
def test_a_batch_of_copies(gpu):
    sources, stream = [numbered(4), numbered(8) + 10], gpu.stream()
    targets = [gpu.alloc(source.nbytes) for source in sources]
    attributes = rt.cudaMemcpyAttributes(srcAccessOrder=R.cudaMemcpySrcAccessOrderStream)
    ok(rt.cudaMemcpyBatchAsync(targets, sources, [16, 32], 2, [attributes], [0], 1, stream))
    for target, source in zip(targets, sources, strict=True):
        assert (download(target, np.float32, source.shape) == source).all()


def test_a_pool(gpu):
    require("MEMORY_POOLS_SUPPORTED")
    pool = gpu.own(rt.cudaMemPoolCreate(pool_properties()), rt.cudaMemPoolDestroy)
    stream, threshold = gpu.stream(), R.cudaMemPoolAttrReleaseThreshold
    ok(rt.cudaMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(2**40 + 5)))
    assert int(ok(rt.cudaMemPoolGetAttribute(pool, threshold))) == 2**40 + 5
    assert int(ok(cu.cuMemPoolGetAttribute(pool, C.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD))) == 2**40 + 5
    memory = ok(rt.cudaMallocFromPoolAsync(4096, pool, stream))
    ok(rt.cudaMemsetAsync(memory, 3, 4096, stream))
    assert (download(memory, np.uint8, 4096) == 3).all()
    assert int(ok(rt.cudaMemPoolGetAttribute(pool, R.cudaMemPoolAttrUsedMemCurrent))) == 4096
    ok(rt.cudaFreeAsync(memory, stream))
    ok(rt.cudaStreamSynchronize(stream))
    assert int(ok(rt.cudaMemPoolGetAttribute(pool, R.cudaMemPoolAttrUsedMemCurrent))) == 0
    assert ok(rt.cudaDeviceGetDefaultMemPool(0)) == ok(cu.cuDeviceGetDefaultMemPool(0))


def backed_by(array):
    resource = rt.cudaResourceDesc(resType=R.cudaResourceTypeArray)
    resource.res.array.array = array
    return resource


def test_a_texture_interpolates_an_array(gpu):
    values, out = numbered(3, 4), gpu.alloc(48)
    array = gpu.own(rt.cudaMallocArray(floats(), 4, 3, 0), rt.cudaFreeArray)
    ok(rt.cudaMemcpy2DToArray(array, 0, 0, values, 16, 16, 3, TO_DEVICE))
    sampling = rt.cudaTextureDesc(filterMode=R.cudaFilterModeLinear)
    sampling.addressMode = [R.cudaAddressModeClamp] * 3
    made = rt.cudaCreateTextureObject(backed_by(array), sampling, None)
    texture = gpu.own(made, rt.cudaDestroyTextureObject)
    run("sample_2d", out, texture, np.float32(0.5), grid=3, block=4)
    assert (download(out, np.float32, (3, 4)) == values + [0.5, 0.5, 0.5, 0]).all()
    assert ok(rt.cudaGetTextureObjectResourceDesc(texture)).res.array.array == array
    assert ok(cu.cuTexObjectGetResourceDesc(texture)).res.array.hArray == array


def test_a_texture_reads_linear_memory(gpu):
    resource, out = rt.cudaResourceDesc(resType=R.cudaResourceTypeLinear), gpu.alloc(32)
    linear = resource.res.linear
    linear.devPtr, linear.desc, linear.sizeInBytes = gpu.upload(numbered(8)), floats(), 32
    made = rt.cudaCreateTextureObject(resource, rt.cudaTextureDesc(), None)
    run("fetch_1d", out, gpu.own(made, rt.cudaDestroyTextureObject), block=8)
    assert (download(out, np.float32, 8) == numbered(8)).all()


def test_a_surface_writes_an_array_of_the_drivers(gpu):
    shape = cu.CUDA_ARRAY3D_DESCRIPTOR(Width=4, Height=3, NumChannels=1)
    shape.Format, shape.Flags = C.CU_AD_FORMAT_FLOAT, cu.CUDA_ARRAY3D_SURFACE_LDST
    array, back = gpu.own(cu.cuArray3DCreate(shape), rt.cudaFreeArray), np.empty((3, 4), np.float32)
    surface = gpu.own(rt.cudaCreateSurfaceObject(backed_by(array)), cu.cuSurfObjectDestroy)
    run("write_surface", surface, grid=3, block=4)
    ok(rt.cudaMemcpy2DFromArray(back, 16, array, 0, 0, 16, 3, TO_HOST))
    assert (back == numbered(3, 4)).all()


def test_the_libraries_share_mipmaps(gpu):
    made = rt.cudaMallocMipmappedArray(floats(), rt.make_cudaExtent(8, 8, 0), 3, 0)
    mipmap = gpu.own(made, cu.cuMipmappedArrayDestroy)
    level = ok(rt.cudaGetMipmappedArrayLevel(mipmap, 2))
    assert level == ok(cu.cuMipmappedArrayGetLevel(mipmap, 2))
    assert ok(cu.cuArrayGetDescriptor(level)).Width == 2
