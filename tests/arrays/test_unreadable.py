"""Arrays, streams and images that cannot be used as they stand."""

import ctypes
import mmap
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cubind
import dlpack
import producers
from cubind import driver, runtime, safe
from cubind.safe import driver as cu
from cubind.safe import runtime as rt
from producers import Interface3, Table, Versioned, each

FLOAT32 = (2, 32, 1)
USES = {
    "launch": lambda x: driver.cuLaunchKernel(16, 1, 1, 1, 1, 1, 1, 0, 0, (x,), 0),
    "typed": lambda x: driver.cuLaunchKernel(16, *[1] * 6, 0, 0, ((x,), (ctypes.c_void_p,)), 0),
    "copy": lambda x: cu.cuMemcpyDtoD(16, x, 4),
    "runtime": lambda x: runtime.cudaMemcpyAsync(bytearray(4), x, 4, 4, 0),
    "member": lambda x: driver.CUDA_MEMCPY2D(srcDevice=x),
    "borrow": safe.borrow,
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


class Lazy(Table):
    """With the methods that PyTorch's tensors have."""

    negated, storage = False, 1

    def is_neg(self):
        return self.negated

    def untyped_storage(self):
        return SimpleNamespace(data_ptr=lambda: self.storage)


def refused(standin, use, array, reason):
    for _ in range(2):  # the second time, the class is known
        with pytest.raises(TypeError, match=reason):
            use(array)
    assert not [x for x in standin.calls if "Launch" in x.symbol or "Memcpy" in x.symbol]


@each_use
@each([x for x in producers.ALL if x is not producers.CuPy])
def test_items_with_no_address(standin, use, producer):
    array = producer(4)
    array.address = 0
    refused(standin, use, array, "no memory")


@each_use
def test_a_view_of_freed_storage(standin, use):
    array = Lazy(4)
    array.address, array.storage = 1024, 0
    refused(standin, use, array, "no memory")


@each_use
def test_a_lazily_negated_tensor(standin, use):
    array = Lazy(4, strides=(2,), dtype=FLOAT32)
    array.negated = True
    refused(standin, use, array, "resolve_neg")
    array.negated = False
    use(array)


@each_use
def test_an_export_that_is_a_copy(standin, use):
    refused(standin, use, Versioned(4, flags=dlpack.COPIED), "a copy")


@each_use
def test_a_mask(standin, use):
    class Masked(Interface3):
        def interface(self):
            return super().interface() | {"mask": mask}

    mask = Interface3(4)
    refused(standin, use, Masked(4), "mask")
    mask = None
    use(Masked(4))


def test_an_empty_array_may_have_none_for_an_address(standin):
    array = Interface3(0)
    array.address = None
    cu.cuMemsetD8(array, 0, 0)
    USES["launch"](array)
    assert standin.calls_of("cuMemsetD8")[0].inputs["dstDevice"] == 0
    array.shape = (1,)
    with pytest.raises(TypeError, match="no memory"):
        USES["launch"](array)


def test_a_later_version_of_the_stream_protocol(standin):
    with pytest.raises(TypeError, match="version 1"):
        cu.cuStreamSynchronize(SimpleNamespace(__cuda_stream__=lambda: (1, 0x1000)))
    assert standin.calls == []


def test_a_kernel_needs_its_arrays_within_reach(standin):
    class OnSecondGpu(Table):
        def tensor(self):
            tensor = super().tensor()
            tensor.device_id = 1
            return tensor

    array = OnSecondGpu(4)
    standin.give("cuCtxGetDevice", device=0)
    producers.give_pointer_attributes(standin, DEVICE_ORDINAL=1)
    with pytest.raises(ValueError, match="on GPU 1, which work on GPU 0 cannot reach"):
        USES["launch"](array)
    assert not standin.calls_of("cuLaunchKernel")
    USES["copy"](array)
    producers.give_pointer_attributes(standin, DEVICE_ORDINAL=1, DEVICE_POINTER=array.address)
    USES["launch"](array)


ELF = Path(cubind._native.__file__).read_bytes()
FATBIN = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 100) + bytes(100)
LOADS = {
    "cuModuleLoadData": cu.cuModuleLoadData,
    "cuModuleLoadDataEx": lambda x: cu.cuModuleLoadDataEx(x, [], []),
    "cuModuleLoadFatBinary": cu.cuModuleLoadFatBinary,
    "cuLibraryLoadData": lambda x: cu.cuLibraryLoadData(x, [], [], [], []),
    "cudaLibraryLoadData": lambda x: rt.cudaLibraryLoadData(x, [], [], [], []),
    "cuLinkAddData": lambda x: cu.cuLinkAddData(cu.cuLinkCreate([], []), 0, x, "name", [], []),
}


@pytest.mark.parametrize("name", [x for x in LOADS if hasattr(cu, x) or hasattr(rt, x)])
@pytest.mark.parametrize("image", [ELF, FATBIN], ids=["ELF", "fatbin"])
def test_an_image_that_is_cut_short(standin, name, image):
    for length in 1, 4, 15, 63, 64, len(image) // 2, len(image) - 1:
        for cut in image[:length], memoryview(image)[:length], np.frombuffer(image, "B", length):
            with pytest.raises(cubind.LengthError, match="cut short"):
                LOADS[name](cut)
    assert not standin.calls_of(name)
    LOADS[name](image)


def test_text_must_have_an_end():
    text = b".version 8.0"
    for whole in text, text.decode(), bytearray(text), memoryview(text), np.array([text], "S16"):
        cu.cuModuleLoadData(whole)
    with mmap.mmap(-1, len(text)) as file:
        file.write(text)
        with pytest.raises(cubind.LengthError, match="NUL"):
            cu.cuModuleLoadData(file)
