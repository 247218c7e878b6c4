"""A wrong tensor map faults in the kernel and ends the context, so those tests run isolated."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cubind import driver as cu
from harness import C, download, launch, require_hopper
from toolchain import ok

MATRIX = np.arange(32 * 64, dtype=np.float32).reshape(32, 64)
FLOAT32 = C.CU_TENSOR_MAP_DATA_TYPE_FLOAT32
PLAIN = (
    C.CU_TENSOR_MAP_INTERLEAVE_NONE,
    C.CU_TENSOR_MAP_SWIZZLE_NONE,
    C.CU_TENSOR_MAP_L2_PROMOTION_NONE,
    C.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
)


@pytest.fixture(autouse=True)
def hopper(gpu):
    require_hopper()


def tiled(pointer, row_bytes=256, wide=list, narrow=list):
    extents = wide([64, 32]), wide([row_bytes]), narrow([16, 4]), narrow([1, 1])
    return cu.cuTensorMapEncodeTiled(FLOAT32, 2, pointer, *extents, *PLAIN)


def load(gpu, tensor_map, x, y, shape, im2col=False):
    count = shape[0] * shape[1]
    out = gpu.alloc(4 * count)
    launch("load_tensor", out, tensor_map, *np.int32([x, y, count]), np.bool_(im2col))
    return download(out, np.float32, shape)


@pytest.mark.isolated
def test_a_tile_is_loaded_and_its_map_is_moved(gpu):
    tensor_map = ok(tiled(gpu.upload(MATRIX)))
    assert_array_equal(load(gpu, tensor_map, 32, 8, (4, 16)), MATRIX[8:12, 32:48])
    ok(cu.cuTensorMapReplaceAddress(tensor_map, gpu.upload(-MATRIX)))
    assert_array_equal(load(gpu, tensor_map, 0, 28, (4, 16)), -MATRIX[28:, :16])


@pytest.mark.isolated
def test_pixels_are_loaded_through_an_im2col_map(gpu):
    """One image of 32 pixels with 64 channels, of which a load takes 8 pixels and 16 channels."""
    shape = [64, 32, 1], [256, MATRIX.nbytes]
    encoded = cu.cuTensorMapEncodeIm2col(
        FLOAT32, 3, gpu.upload(MATRIX), *shape, [0], [0], 16, 8, [1, 1, 1], *PLAIN
    )
    assert_array_equal(load(gpu, ok(encoded), 16, 4, (8, 16), im2col=True), MATRIX[4:12, 16:32])


def test_every_kind_of_list_gives_the_same_map(gpu):
    pointer = gpu.upload(MATRIX)
    wrapped = tiled(
        pointer,
        wide=lambda items: [cu.cuuint64_t(item) for item in items],
        narrow=lambda items: [cu.cuuint32_t(item) for item in items],
    )
    results = [tiled(pointer), tiled(int(pointer), wide=np.uint64, narrow=np.uint32), wrapped]
    first, *others = ([int(word) for word in ok(result).opaque] for result in results)
    assert first[0] == int(pointer)
    assert others == [first, first]


def test_a_bad_stride_gives_no_map(gpu):
    assert tiled(gpu.upload(MATRIX), row_bytes=257) == (C.CUDA_ERROR_INVALID_VALUE, None)
