"""Uses that the sweeps over functions and members do not come to."""

import ctypes
import sys

import numpy as np
import pytest

import cubind
from cubind import driver
from examples import FUNCTIONS, TYPES, Example
from processes import succeeds
from standin import memory

SUCCESS = driver.CUresult.CUDA_SUCCESS


def test_a_list_that_a_call_has_pinned_outlives_its_member():
    code = """
        from cubind import driver
        from standin import recorder

        recorder.load()
        params = driver.CUDA_KERNEL_NODE_PARAMS()
        # More pins than are undone first, and a block so large that freeing it unmaps it.
        params.kernelParams = (tuple(driver.CUoffset3D() for _ in range(16)), (None,) * 16)
        params.extra = [0] * 5_000_000

        class Node(driver.CUgraphNode):
            def __del__(self):
                params.extra = 0

        class Dependencies:
            def __len__(self):
                return 1

            def __getitem__(self, index):
                return [Node][index](5)

        print(driver.cuGraphAddKernelNode(1, Dependencies(), 1, params)[0].name, params.extra)
    """
    assert succeeds(code).split() == ["CUDA_SUCCESS", "0"]


def test_a_view_leaves_the_drivers_pointer_in_the_struct(standin):
    params = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    params.conditional.size = 2
    bodies, left = {"conditional": {"phGraph_out": [0x10, 0x20]}}, []

    def contents():
        return ctypes.string_at(params.getPtr(), driver.sizeof(driver.CUgraphNodeParams))

    def add_node(call):
        memory.write(TYPES["CUgraphNodeParams"], call.words["nodeParams"], bodies, standin.arena)
        left.append(contents())

    standin.handlers["cuGraphAddNode"] = add_node
    view = driver.CUgraphNodeParams(_ptr=params.getPtr())
    Example(cubind, FUNCTIONS["cuGraphAddNode"]).sends(standin, nodeParams=view)
    assert [contents()] == left
    assert view.conditional.phGraph_out == [driver.CUgraph(0x10), driver.CUgraph(0x20)]


def test_a_handle_stored_as_an_integer_is_kept():
    class Memory(driver.CUdeviceptr):
        pass

    pointer = Memory(4096)
    before = sys.getrefcount(pointer)
    params = driver.CUDA_KERNEL_NODE_PARAMS(kernelParams=((pointer,), (ctypes.c_uint64,)))
    assert sys.getrefcount(pointer) == before + 1
    del params
    assert sys.getrefcount(pointer) == before


@pytest.mark.parametrize("ptx", [b"ptx", "ptx"])
def test_the_size_of_text_may_count_its_nul(standin, ptx):
    seen = []
    standin.handlers["cuLinkAddData"] = lambda call: seen.append(
        ctypes.string_at(call.words["data"], 4)
    )
    assert driver.cuLinkAddData(1, 1, ptx, 4, "name", 0, None, None) == (SUCCESS,)
    assert seen == [b"ptx\0"]
    with pytest.raises(cubind.LengthError):
        driver.cuLinkAddData(1, 1, ptx, 5, "name", 0, None, None)


def test_an_array_without_a_buffer_format_is_a_member():
    times = np.zeros(4, "datetime64[s]")
    copy = driver.CUDA_MEMCPY2D(dstHost=times, WidthInBytes=times.nbytes, Height=1)
    copy.dstMemoryType = driver.CUmemorytype.CU_MEMORYTYPE_HOST
    assert copy.dstHost == times.ctypes.data
    assert driver.cuMemcpy2D(copy) == (SUCCESS,)
    copy.Height = 2
    with pytest.raises(cubind.LengthError):
        driver.cuMemcpy2D(copy)


def test_callbacks_run_in_an_exit_handler_that_is_older_than_the_import():
    code = """
        import atexit

        def last():
            driver.cuLaunchHostFunc(0, print, "ran")

        atexit.register(last)
        from cubind import driver
        from standin import recorder

        standin = recorder.load()
        standin.handlers["cuLaunchHostFunc"] = lambda call: (
            standin.fire(call.words["fn"], call.words["userData"]) and None
        )
    """
    assert succeeds(code) == "ran\n"


def test_c_code_may_refill_a_destroyed_handle(standin):
    _, event = driver.cuEventCreate(0)
    driver.cuEventDestroy(event)
    assert driver.cuEventQuery(event) != (SUCCESS,)
    ctypes.c_void_p.from_address(event.getPtr()).value = 0x40
    assert driver.cuEventQuery(event) == (SUCCESS,)
    assert standin.calls[-1].words["hEvent"] == 0x40


def test_a_class_of_two_structs_has_the_members_of_the_first():
    class Both(driver.CUoffset3D, driver.CUDA_MEMCPY3D):
        pass

    both = Both(x=1)
    assert both.x == 1
    with pytest.raises(TypeError, match="no member of CUoffset3D"):
        _ = both.Depth
    with pytest.raises(TypeError, match="no member of CUoffset3D"):
        both.Depth = 1
