"""Extents that count items of a format, against the sizes that the formats' names give."""

import re

import pytest

import cubind
from cubind import driver, runtime
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from producers import Table

Format, MapType = driver.CUarray_format, driver.CUtensorMapDataType
POINTER, ARRAY, PITCH_2D = 1, 2, 3
has_batches = pytest.mark.skipif(not hasattr(cu, "cuMemcpy3DBatchAsync"), reason="CUDA 12.8")


def element_size(name, channels):
    """None for a video format. That of a compressed format is a block's."""
    if found := re.search(r"NORM_INT(\d+)X(\d)", name):
        return int(found[1]) // 8 * int(found[2])
    if found := re.search(r"SIGNED_INT(\d+)", name):
        return int(found[1]) // 8 * channels
    if found := re.search(r"_BC(\d)", name):
        return 8 if found[1] in "14" else 16
    sizes = {"HALF": 2 * channels, "FLOAT": 4 * channels, "UNORM_INT_101010_2": 4}
    return sizes.get(name.removeprefix("CU_AD_FORMAT_"))


FORMATS = [each for each in Format if element_size(each.name, 1)]
PLAIN = [each for each in FORMATS if "_BC" not in each.name]


def assert_needs(size, call):
    call(Table(size))
    with pytest.raises(cubind.LengthError, match=f"needs {size}$"):
        call(Table(size - 1))


def array_of(standin, format, channels=2):
    def describe(call):
        place = call.words["pArrayDescriptor"]
        found = driver.CUDA_ARRAY3D_DESCRIPTOR(_ptr=place)
        found.Format, found.NumChannels = format, channels

    standin.handlers["cuArray3DGetDescriptor"] = describe
    return driver.CUarray(0x1000)


@pytest.mark.parametrize("side", ["src", "dst"])
def test_a_runtime_copy_counts_an_arrays_texels(standin, side):
    def copy(memory):
        params = runtime.cudaMemcpy3DParms()
        setattr(params, f"{side}Ptr", runtime.make_cudaPitchedPtr(memory, 128, 6, 5))
        setattr(params, "dstArray" if side == "src" else "srcArray", array)
        setattr(params, f"{side}Pos", runtime.make_cudaPos(1, 0, 0))
        params.extent = runtime.make_cudaExtent(6, 5, 1)
        runtime.cudaMemcpy3D(params)

    for format in FORMATS:
        array, size = array_of(standin, format), element_size(format.name, 2)
        assert_needs(4 * 128 + 7 * size if format in PLAIN else 128 + 3 * size, copy)


def batch_copy(layer, memory, array, side, width, height, row_length):
    is_driver = layer is driver
    operation = (driver.CUDA_MEMCPY3D_BATCH_OP if is_driver else runtime.cudaMemcpy3DBatchOp)()
    ours, other = (operation.src, operation.dst)[:: 1 if side == "src" else -1]
    ours.type, ours.op.ptr.ptr, ours.op.ptr.rowLength = POINTER, memory, row_length
    other.type, other.op.array.array = ARRAY, array
    operation.extent.width, operation.extent.height, operation.extent.depth = width, height, 1
    (cu.cuMemcpy3DBatchAsync if is_driver else rt.cudaMemcpy3DBatchAsync)([operation], 0, 0)


@has_batches
@pytest.mark.parametrize("side", ["src", "dst"])
@pytest.mark.parametrize("layer", [driver, runtime], ids=["driver", "runtime"])
def test_a_batch_counts_its_width_and_its_rows_in_elements(standin, layer, side):
    for format in FORMATS:
        array, size = array_of(standin, format), element_size(format.name, 2)
        assert_needs((2 * 8 + 5) * size, lambda x, a=array: batch_copy(layer, x, a, side, 5, 3, 8))


@has_batches
def test_a_batch_steps_over_the_gaps_between_rows(standin):
    array = array_of(standin, Format.CU_AD_FORMAT_FLOAT, 1)
    columns = Table(4, 8, strides=(16, 1), dtype=(2, 32, 1))
    batch_copy(driver, columns, array, "src", 8, 4, 16)
    with pytest.raises(ValueError, match="not contiguous"):
        batch_copy(driver, columns, array, "src", 9, 3, 16)


def test_a_pitched_texture_counts_its_texels():
    def by_driver(memory):
        resource = driver.CUDA_RESOURCE_DESC(resType=PITCH_2D)
        rows = resource.res.pitch2D
        rows.devPtr, rows.format, rows.numChannels = memory, format, 2
        rows.width, rows.height, rows.pitchInBytes = 5, 3, 64
        driver.cuTexObjectCreate(resource, driver.CUDA_TEXTURE_DESC(), None)

    def by_reference(memory):
        shape = driver.CUDA_ARRAY_DESCRIPTOR(Width=5, Height=3, Format=format, NumChannels=2)
        driver.cuTexRefSetAddress2D(0x1000, shape, memory, 64)

    def by_runtime(memory):
        resource = runtime.cudaResourceDesc(resType=PITCH_2D)
        rows = resource.res.pitch2D
        rows.devPtr, rows.desc.x, rows.desc.y = memory, 32, 32
        rows.width, rows.height, rows.pitchInBytes = 5, 3, 64
        runtime.cudaCreateTextureObject(resource, runtime.cudaTextureDesc(), None)

    assert_needs(2 * 64 + 5 * 8, by_runtime)
    for format in PLAIN:
        for call in by_driver, by_reference:
            assert_needs(2 * 64 + 5 * element_size(format.name, 2), call)


@pytest.mark.parametrize(
    "name", ["WAIT_VALUE_32", "WAIT_VALUE_64", "WRITE_VALUE_32", "WRITE_VALUE_64"]
)
def test_an_operation_on_a_value_touches_its_width(name):
    def operate(memory):
        params = driver.CUstreamBatchMemOpParams()
        arm = params.waitValue if "WAIT" in name else params.writeValue
        arm.operation = driver.CUstreamBatchMemOpType[f"CU_STREAM_MEM_OP_{name}"]
        arm.address = memory
        cu.cuStreamBatchMemOp(0, [params], 0)

    assert_needs(int(name[-2:]) // 8, operate)


def test_a_reduction_touches_its_width():
    def reduce(memory):
        params = driver.CUstreamBatchMemOpParams()
        arm = params.atomicReduction
        arm.operation, arm.dataType, arm.address = 8, kind, memory
        cu.cuStreamBatchMemOp(0, [params], 0)

    for kind in getattr(driver, "CUstreamAtomicReductionDataType", ()):
        assert_needs(int(kind.name[-2:]) // 8, reduce)


def tiled(memory, kind=MapType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32):
    return cu.cuTensorMapEncodeTiled(
        kind, memory, [8, 3, 2], [64, 512], [4, 1, 1], [1] * 3, 0, 0, 0, 0
    )


@pytest.mark.parametrize("kind", MapType, ids=lambda kind: kind.name[24:])
def test_a_tensor_map_lies_inside_its_memory(kind):
    bits = int(re.search(r"(?:INT|FLOAT|16U)(\d+)", kind.name)[1])
    assert_needs(512 + 2 * 64 + bits, lambda memory: tiled(memory, kind))


def test_a_tensor_maps_new_address_is_checked_too():
    for first in Table(4096), 0x1000:
        described = tiled(first)
        for _ in range(2):
            assert_needs(672, lambda x, map=described: cu.cuTensorMapReplaceAddress(map, x))


def test_a_tensor_map_may_describe_an_array_with_gaps():
    tiled(Table(2, 3, 8, strides=(128, 16, 1), dtype=(2, 32, 1)))


@pytest.mark.skipif(not hasattr(rt, "cudaLibraryGetGlobal"), reason="CUDA 12.8")
@pytest.mark.parametrize("name", ["cudaLibraryGetGlobal", "cudaLibraryGetManaged"])
def test_a_librarys_variable_has_its_size(standin, name):
    standin.give(name, bytes=16)
    variable, _ = getattr(rt, name)(0x1000, "counter")
    cu.cuMemsetD8(variable, 0, 16)
    with pytest.raises(cubind.LengthError):
        cu.cuMemsetD8(variable, 0, 17)


def test_the_gpus_view_of_host_memory_has_its_size():
    host = cu.cuMemAllocHost(16)
    for view in cu.cuMemHostGetDevicePointer(host, 0), rt.cudaHostGetDevicePointer(host, 0):
        assert view.nbytes == 16
