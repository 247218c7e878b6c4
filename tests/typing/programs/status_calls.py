"""Correct uses of cubind.driver. Checked, never run."""

import ctypes
from pathlib import Path
from typing import assert_type

import numpy as np

import cubind
from cubind import driver as cu


def memory(stream: cu.CUstream, pool: cu.CUmemoryPool) -> None:
    status, pointer = cu.cuMemAlloc(np.int64(16))
    assert_type(status, cu.CUresult)
    assert_type(pointer, cu.CUdeviceptr)
    cu.cuMemcpyHtoD(pointer, np.zeros(4), 16)
    cu.cuMemcpyHtoDAsync(int(pointer) + 4, b"1234", ByteCount=4, hStream=stream)
    cu.cuMemcpyDtoHAsync(bytearray(4), pointer, 4, None)
    threshold = cu.cuMemPoolGetAttribute(
        pool, cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    )
    assert_type(threshold, tuple[cu.CUresult, cu.cuuint64_t])


def launch(kernel: cu.CUkernel, pointer: cu.CUdeviceptr, graph: cu.CUgraph) -> None:
    assert_type(cu.cuModuleLoad(Path("f.cubin"))[1], cu.CUmodule)
    arguments = ((pointer, 1.5), (None, ctypes.c_float))
    cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
    assert_type(cu.cuGraphGetNodes(graph), tuple[cu.CUresult, list[cu.CUgraphNode], int])
    assert_type(cubind.available(cu.cuLaunchKernel), bool)


def callback(stream: cu.CUstream, names: list[str]) -> None:
    cu.cuLaunchHostFunc(stream, names.append, "done")
