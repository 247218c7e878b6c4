"""Structs that are viewed through `_ptr`, subclassed, or in use when the process forks."""

import ctypes
import os
import sys

import pytest

import cubind
from cubind import driver
from examples import TYPES, python_class
from records import every_record


def test_a_view_leaves_no_pointer_to_its_own_list_behind():
    config = driver.CUlaunchConfig()
    view = driver.CUlaunchConfig(_ptr=config.getPtr())
    view.attrs, view.numAttrs = [driver.CUlaunchAttribute(id=2)], 1
    pointer = ctypes.c_void_p.from_address(
        config.getPtr() + TYPES["CUlaunchConfig"].members["attrs"].offset
    )
    assert pointer.value
    del view
    assert not pointer.value


def test_a_view_leaves_no_pointer_to_its_kernel_arguments_behind(standin):
    params = driver.CUDA_KERNEL_NODE_PARAMS()
    view = driver.CUDA_KERNEL_NODE_PARAMS(_ptr=params.getPtr())
    view.kernelParams = (driver.CUdeviceptr(8),), (None,)
    del view
    driver.cuGraphAddKernelNode(16, None, 0, params)
    assert standin.calls[-1].inputs["nodeParams"]["kernelParams"] == 0


def subclass_with_an_argument(base):
    class Subclass(base):
        def __init__(self, size):
            super().__init__()
            self.given = size

    return Subclass


@every_record()
def test_the_argument_of_a_structs_subclass_is_not_its_address(declared):
    made = subclass_with_an_argument(python_class(cubind, declared.name))(4)
    assert made.given == 4 and made.getPtr() > 4096


def test_a_subclass_can_still_pass_an_address_on():
    class View(driver.CUlaunchConfig):
        def __init__(self, address):
            super().__init__(_ptr=address)

    config = driver.CUlaunchConfig(gridDimX=7)
    assert View(config.getPtr()).gridDimX == 7


def test_a_handles_subclass_may_take_other_arguments():
    class Named(driver.CUstream):
        def __init__(self, name, value):
            super().__init__(value)

    assert int(Named("main", 16)) == 16


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_what_another_threads_call_uses_is_free_in_a_forked_child(standin):
    stream = driver.CUstream(16)
    config = driver.CUlaunchConfig(hStream=stream, attrs=[driver.CUlaunchAttribute()], numAttrs=1)
    with standin.blocked("cuLaunchKernelEx", lambda: driver.cuLaunchKernelEx(config, 32, None, 0)):
        with pytest.raises(RuntimeError, match="in use"):
            config.attrs = []
        if (child := os.fork()) == 0:
            try:
                config.attrs = []
                driver.cuStreamDestroy(stream)
                os._exit(0)
            finally:
                os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
