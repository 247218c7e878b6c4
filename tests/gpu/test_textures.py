import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cubind import driver as cu
from harness import C, address, attribute, download, launch, raw_driver
from toolchain import ok

PICTURE = np.arange(32, dtype=np.float32).reshape(4, 8)
FLOATS = {"Format": C.CU_AD_FORMAT_FLOAT, "NumChannels": 1}


def fill(array, picture):
    height, width = picture.shape
    copy = cu.CUDA_MEMCPY2D(WidthInBytes=4 * width, Height=height)
    copy.srcMemoryType, copy.srcHost, copy.srcPitch = C.CU_MEMORYTYPE_HOST, picture, 4 * width
    copy.dstMemoryType, copy.dstArray = C.CU_MEMORYTYPE_ARRAY, array
    ok(cu.cuMemcpy2D(copy))


def array_resource(gpu, flags=0):
    descriptor = cu.CUDA_ARRAY3D_DESCRIPTOR(Width=8, Height=4, Flags=flags, **FLOATS)
    resource = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_ARRAY)
    resource.res.array.hArray = gpu.own(cu.cuArray3DCreate(descriptor), cu.cuArrayDestroy)
    return resource


def texture(gpu, resource, view=None, **settings):
    created = cu.cuTexObjectCreate(resource, cu.CUDA_TEXTURE_DESC(**settings), view)
    return gpu.own(created, cu.cuTexObjectDestroy)


def sample(gpu, source, shift=0.0):
    out = gpu.alloc(PICTURE.nbytes)
    launch("sample_2d", out, source, np.float32(shift), grid=4, block=8)
    return download(out, np.float32, PICTURE.shape)


def test_an_array_describes_itself(gpu):
    array = array_resource(gpu).res.array.hArray
    flat, solid = ok(cu.cuArrayGetDescriptor(array)), ok(cu.cuArray3DGetDescriptor(array))
    assert (flat.Width, flat.Height, flat.Format) == (8, 4, C.CU_AD_FORMAT_FLOAT)
    assert (solid.Width, solid.Height, solid.Depth, solid.NumChannels) == (8, 4, 0, 1)


def test_a_texture_over_linear_memory(gpu):
    resource, out = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_LINEAR), gpu.alloc(128)
    linear = resource.res.linear
    linear.devPtr, linear.sizeInBytes = gpu.upload(PICTURE), PICTURE.nbytes
    linear.format, linear.numChannels = C.CU_AD_FORMAT_FLOAT, 1
    source = texture(gpu, resource)
    launch("fetch_1d", out, source, block=32)
    assert_array_equal(download(out, np.float32, PICTURE.shape), PICTURE)
    assert ok(cu.cuTexObjectGetResourceDesc(source)).res.linear.devPtr == linear.devPtr


def test_a_texture_over_pitched_memory(gpu):
    rows = np.zeros((4, max(8, attribute("TEXTURE_PITCH_ALIGNMENT"))), np.float32)
    rows[:, :8] = PICTURE
    resource = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_PITCH2D)
    pitched = resource.res.pitch2D
    pitched.devPtr, pitched.format, pitched.numChannels = gpu.upload(rows), C.CU_AD_FORMAT_FLOAT, 1
    pitched.width, pitched.height, pitched.pitchInBytes = 8, 4, rows.strides[0]
    assert_array_equal(sample(gpu, texture(gpu, resource)), PICTURE)


def test_filtering_and_the_border_colour(gpu):
    resource = array_resource(gpu)
    fill(resource.res.array.hArray, PICTURE)
    settings = {
        "addressMode": [C.CU_TR_ADDRESS_MODE_BORDER] * 3,
        "filterMode": C.CU_TR_FILTER_MODE_LINEAR,
        "borderColor": [100.0, 2.0, 3.0, 4.0],
    }
    source = texture(gpu, resource, **settings)
    to_the_right = np.hstack([PICTURE[:, 1:], np.full((4, 1), 100, np.float32)])
    assert_array_equal(sample(gpu, source, shift=0.5), (PICTURE + to_the_right) / 2)
    found = ok(cu.cuTexObjectGetTextureDesc(source))
    assert (found.addressMode, found.filterMode) == (
        settings["addressMode"],
        settings["filterMode"],
    )
    # Driver 580 does not give the border colour back.
    expected = ctypes.create_string_buffer(cu.sizeof(cu.CUDA_TEXTURE_DESC))
    assert raw_driver().cuTexObjectGetTextureDesc(expected, address(source)) == 0
    assert ctypes.string_at(found.getPtr(), len(expected)) == expected.raw


def test_a_view_of_an_array(gpu):
    resource = array_resource(gpu)
    fill(resource.res.array.hArray, PICTURE)
    view = cu.CUDA_RESOURCE_VIEW_DESC(format=C.CU_RES_VIEW_FORMAT_FLOAT_1X32, width=8, height=4)
    source = texture(gpu, resource, view)
    assert_array_equal(sample(gpu, source), PICTURE)
    assert ok(cu.cuTexObjectGetResourceViewDesc(source)).width == 8


def test_each_mipmap_level_has_its_own_data(gpu):
    descriptor = cu.CUDA_ARRAY3D_DESCRIPTOR(Width=8, Height=8, **FLOATS)
    mipmap = gpu.own(cu.cuMipmappedArrayCreate(descriptor, 3), cu.cuMipmappedArrayDestroy)
    for level in range(3):
        picture = np.full((8 >> level, 8 >> level), 10 + level, np.float32)
        fill(ok(cu.cuMipmappedArrayGetLevel(mipmap, level)), picture)
    resource, out = cu.CUDA_RESOURCE_DESC(resType=C.CU_RESOURCE_TYPE_MIPMAPPED_ARRAY), gpu.alloc(12)
    resource.res.mipmap.hMipmappedArray = mipmap
    source = texture(gpu, resource, flags=cu.CU_TRSF_NORMALIZED_COORDINATES, maxMipmapLevelClamp=2)
    for level in range(3):
        launch("sample_level", cu.CUdeviceptr(int(out) + 4 * level), source, np.float32(level))
    assert download(out, np.float32, 3).tolist() == [10, 11, 12]


def test_a_surface_is_written_and_then_sampled(gpu):
    resource = array_resource(gpu, cu.CUDA_ARRAY3D_SURFACE_LDST)
    surface = gpu.own(cu.cuSurfObjectCreate(resource), cu.cuSurfObjectDestroy)
    launch("write_surface", surface, grid=4, block=8)
    assert_array_equal(sample(gpu, texture(gpu, resource)), PICTURE)
    found = ok(cu.cuSurfObjectGetResourceDesc(surface))
    assert found.res.array.hArray == resource.res.array.hArray


@pytest.mark.isolated
def test_a_texture_reference_keeps_all_four_border_channels(gpu):
    reference = gpu.own(cu.cuTexRefCreate(), cu.cuTexRefDestroy)
    ok(cu.cuTexRefSetBorderColor(reference, [0.25, 0.5, 0.75, 1.0]))
    ok(cu.cuTexRefSetFormat(reference, C.CU_AD_FORMAT_FLOAT, 2))
    assert ok(cu.cuTexRefGetBorderColor(reference)) == [0.25, 0.5, 0.75, 1.0]
    assert ok(cu.cuTexRefGetFormat(reference)) == (C.CU_AD_FORMAT_FLOAT, 2)
