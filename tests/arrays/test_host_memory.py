"""HostMemory as an array of bytes."""

import numpy as np
import pytest

import cubind
import dlpack
from cubind.safe import driver as cu
from test_memory import is_allocated


def test_a_slice_is_a_buffer_that_keeps_the_whole(model):
    memory = cu.cuMemAllocHost(64)
    address, part = int(memory), memory[8:24]
    assert (memory.nbytes, part.nbytes, int(part)) == (64, 16, address + 8)
    assert type(part) is type(memory) and len(memoryview(part)) == 16
    with pytest.raises(cubind.LengthError):
        cu.cuMemcpyDtoH(part, cu.cuMemAlloc(64), ByteCount=17)
    memory.close()
    assert is_allocated(model, address)
    part.close()
    assert not is_allocated(model, address)


def test_dlpack_shares_it_and_keeps_it(model):
    memory = cu.cuMemAllocHost(64)
    address = int(memory)
    assert memory.__dlpack_device__() == (dlpack.CPU, 0)
    assert not hasattr(memory, "__cuda_array_interface__")
    view = np.from_dlpack(memory[8:])
    assert (view.ctypes.data, view.shape, view.dtype) == (address + 8, (56,), np.uint8)
    with pytest.raises(BufferError):
        memory.__dlpack__(dl_device=(dlpack.CUDA, 0))
    memory.close()
    assert is_allocated(model, address)
    del view
    assert not is_allocated(model, address)
