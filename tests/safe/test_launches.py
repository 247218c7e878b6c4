"""Kernel arguments as a flat tuple."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

import cubind
from cubind import driver as status
from cubind import safe
from cubind.safe import driver as cu
from recipes import SIZE, launch, make, new_kernel
from standin.headers import functions

pytestmark = pytest.mark.skipif("cuFuncGetParamInfo" not in functions(), reason="needs CUDA 12.4")


def pointer(value):
    return int(value).to_bytes(8, "little")


@pytest.mark.parametrize("container", [tuple, list])
def test_each_kind_of_value_arrives_as_its_bytes(model, container):
    memory, pinned = cu.cuMemAlloc(SIZE), cu.cuMemAllocHost(4)
    record = np.array([(1, 2.5)], [("a", "i8"), ("b", "f8")])[0]
    scalars = [
        np.int8(-3),
        np.float32(1.5),
        np.float64(2.5),
        np.bool_(True),
        np.complex128(1j),
        record,
    ]
    scalars += [
        np.array(7, np.int16),
        ctypes.c_int(-5),
        ctypes.c_void_p(9),
        (ctypes.c_int * 3)(1, 2, 3),
    ]
    array = SimpleNamespace(__cuda_array_interface__={"data": (4096, False)})
    values = [memory, pinned, cu.CUdeviceptr(8), array, None, *scalars]
    expected = [
        *map(pointer, (memory, pinned, 8, 4096, 0)),
        *(memoryview(x).tobytes() for x in scalars),
    ]
    cu.cuLaunchKernel(new_kernel(*map(len, expected)), 1, 1, 1, 1, 1, 1, 0, 0, container(values))
    assert model.kernels.launched == [expected]


def library_kernel():
    return cu.cuLibraryGetKernel(make("cuLibraryLoadData"), "kernel_8_4")


FORMS = {
    "owner": lambda kernel: kernel,
    "plain function": lambda kernel: cu.CUfunction(int(kernel)),
    "number": int,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "source", [lambda: new_kernel(8, 4), library_kernel], ids=["module", "library"]
)
def test_the_number_and_sizes_are_checked(model, source, form):
    kernel, memory, four = source(), cu.cuMemAlloc(SIZE), np.int32(1)
    function = FORMS[form](kernel)
    for wrong, problem in [
        ((memory,), "takes 2 arguments, not 1"),
        ((memory, four, four), "takes 2 arguments, not 3"),
        ((memory, np.int64(1)), "item 1 has 8 bytes, but the kernel's parameter has 4"),
        ((four, four), "item 0 has 4 bytes"),
    ]:
        with pytest.raises(TypeError, match=problem):
            launch(function, *wrong)
    launch(function, memory, four)
    assert len(model.kernels.launched) == 1


def test_an_owner_asks_for_its_parameters_once(model):
    kernel = new_kernel(4)
    launch(kernel, np.int32(1))
    model.called()
    launch(kernel, np.int32(1))
    assert not [name for name in model.called() if "ParamInfo" in name]


def test_a_longer_kernel_at_a_reused_address_is_checked_anew(model):
    kernel = new_kernel(8)
    launch(int(kernel), None)
    model.kernels.declared[b"kernel_8"] = [8, 4]
    status.cuModuleUnload(make("cuModuleLoadData").detach())
    with pytest.raises(TypeError, match="item 1 is missing"):
        launch(int(kernel), None)


def test_nothing_is_checked_where_the_driver_cannot_tell(standin):
    for query in ("cuFuncGetParamInfo", "cuKernelGetParamInfo"):
        standin.fail(query, 801)
    launch(cu.CUfunction(16), np.int32(1))
    assert len(standin.calls_of("cuLaunchKernel")) == 1


@pytest.mark.parametrize("value", [1, 1.5, True, "1", np.zeros(2, np.int32), b"12345678"], ids=repr)
def test_a_value_with_no_c_type_is_refused_with_advice(model, value):
    with pytest.raises(TypeError, match=r"with a C type, such as .*numpy.float32\(1\)"):
        launch(new_kernel(8), value)
    assert model.kernels.launched == []


@pytest.mark.parametrize("name", ["cuMemAlloc", "cuMemAllocHost", "cuTexObjectCreate"])
def test_a_closed_argument_is_refused_in_every_form(model, name):
    kernel, owner = new_kernel(8), make(name)
    node = cu.CUDA_KERNEL_NODE_PARAMS(func=kernel, kernelParams=((owner,), (None,)))
    launch(kernel, owner)
    cu.cuCtxSynchronize()
    owner.close()
    start = (kernel, 1, 1, 1, 1, 1, 1, 0, 0)
    model.called()
    for use in (
        lambda: launch(kernel, owner),
        lambda: cu.cuLaunchKernel(*start, ((owner,), (None,))),
        lambda: status.cuLaunchKernel(*start, ((owner,), (ctypes.c_void_p,)), 0),
        lambda: cu.cuGraphAddKernelNode(16, [], node),
        lambda: safe.borrow(owner),
    ):
        with pytest.raises(cubind.ClosedError):
            use()
    assert model.called() == []


def test_a_closed_argument_is_refused_before_the_kernel_is_asked(model):
    kernel, memory = new_kernel(8), cu.cuMemAlloc(SIZE)
    memory.close()
    model.called()
    with pytest.raises(cubind.ClosedError):
        launch(kernel, memory)
    assert model.called() == []
