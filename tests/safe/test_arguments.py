"""Counts, sizes and results that differ from the status modules'."""

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind.safe import driver as cu
from cubind.safe import nvjitlink, nvrtc
from recipes import SIZE, remember


def test_both_layers_share_their_classes():
    shared = [name for name in status.__all__ if isinstance(getattr(status, name), type)]
    assert "CUDA_MEMCPY2D" in shared
    assert all(getattr(cu, name) is getattr(status, name) for name in shared)


def test_a_size_follows_from_the_buffer_unless_it_is_given(standin):
    cu.cuMemcpyHtoD(16, np.zeros(3, np.int32))
    cu.cuMemcpyHtoD(16, bytes(9), ByteCount=4)
    sizes = [call.inputs["ByteCount"] for call in standin.calls]
    with pytest.raises(cubind.LengthError):
        cu.cuMemcpyHtoD(16, bytes(9), ByteCount=10)
    with pytest.raises(TypeError, match="by keyword"):
        cu.cuMemcpyHtoD(16, 4096)
    assert (sizes, len(standin.calls)) == ([12, 4], 2)


def test_lists_that_share_a_count_must_agree(standin):
    with pytest.raises(cubind.LengthError):
        nvrtc.nvrtcCreateProgram("", "name", ["text"], ["a.h", "b.h"])
    assert standin.calls == []


def test_text_is_str_and_a_binary_is_bytes(standin):
    texts = cu.cuDeviceGetName(0), nvrtc.nvrtcGetPTX(16), nvjitlink.nvJitLinkGetInfoLog(16)
    assert all(text.startswith("stand-in text") and "\0" not in text for text in texts)
    cubin = nvrtc.nvrtcGetCUBIN(16)
    assert type(cubin) is bytes and cubin == standin.calls[-1].outputs["cubin"]


def test_a_float_is_no_integer_and_bytes_is_never_written(standin):
    for call in (
        lambda: cu.cuMemAlloc(16.0),
        lambda: cu.cuMemsetD8(np.float64(16), 0, 1),
        lambda: cu.cuMemFree(16.0),
        lambda: cu.cuMemcpyDtoH(bytes(8), 16),
    ):
        with pytest.raises((TypeError, BufferError)):
            call()
    assert standin.calls == []


@pytest.mark.parametrize("buffer", [bytearray(64), np.zeros(8)], ids=["bytearray", "array"])
def test_unregistering_a_buffer_closes_its_registration(model, buffer):
    registered = cu.cuMemHostRegister(remember(buffer), 0)
    resource = model[registered]
    cu.cuMemHostUnregister(buffer)
    assert registered.is_closed and resource.releases == 1


def test_a_destroy_with_another_size_is_refused(model):
    reserved = cu.cuMemAddressReserve(SIZE, 0, 0, 0)
    with pytest.raises(ValueError, match="differ"):
        cu.cuMemAddressFree(reserved, SIZE // 2)
    assert not reserved.is_closed
