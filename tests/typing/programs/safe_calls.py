"""Correct uses of cubind.safe. Checked, never run."""

import ctypes
from typing import assert_type

import numpy as np
from cubind.safe.nvjitlink import OwnednvJitLinkHandle
from cubind.safe.nvvm import OwnednvvmProgram

from cubind import driver, nvjitlink, nvvm, safe
from cubind.safe import driver as cu


class ForeignStream:
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, 1


def owners(kernel: cu.CUfunction) -> None:
    with cu.cuStreamCreate(0) as stream, cu.cuMemAllocAsync(16, stream) as memory:
        assert_type(stream, cu.OwnedCUstream)
        assert_type(cu.cuStreamQuery(stream), bool)
        assert_type(driver.cuStreamQuery(stream), tuple[driver.CUresult])
        cu.cuMemcpyHtoD(memory, np.zeros(2))
        cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (memory, ctypes.c_int(1), None))
        cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (np.float32(1),))
        cu.cuLaunchHostFunc(stream, print)
        with cu.cuMemAllocHost(16) as host:
            assert_type(host, safe.HostMemory)
            np.frombuffer(host, np.float32)
            cu.cuMemcpyDtoH(host, memory, ByteCount=len(memoryview(host)))
        assert_type(memory.detach(), cu.CUdeviceptr)


def kernels(function: cu.CUfunction, memory: cu.OwnedCUdeviceptr) -> None:
    scale = safe.compile("...", "scale<float>", options=["--use_fast_math"], headers={"a.h": ""})
    assert_type(scale, safe.Kernel)
    forward, _backward = safe.compile("...", "forward", "backward")
    forward(4, (16, 16), memory, safe.strided(memory), 2.0, stream=ForeignStream(), shared=1024)
    safe.Kernel(function)(np.int64(4), 256, cluster=2)
    cu.cuLaunchKernel(scale.function, 1, 1, 1, 1, 1, 1, 0, None, (safe.strided(memory), 2.0, 7))


def results(device: cu.CUdevice, pointer: cu.CUdeviceptr) -> None:
    assert_type(cu.cuDeviceGetName(device), str)
    assert_type(cu.cuMemGetInfo(), tuple[int, int])
    assert_type(cu.cuCtxGetCurrent(), cu.CUcontext)
    context = cu.cuPointerGetAttribute(cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_CONTEXT, pointer)
    assert_type(context, cu.CUcontext)


def adoption(event: driver.CUevent) -> None:
    assert_type(safe.own(event), cu.OwnedCUevent)
    assert_type(safe.own(nvjitlink.create(0, [])), OwnednvJitLinkHandle)
    assert_type(safe.own(nvvm.create_program()), OwnednvvmProgram)
    cu.cuStreamWaitEvent(cu.CUstream(ForeignStream()), event, 0)
    stream = assert_type(safe.borrow(ForeignStream()), cu.OwnedCUstream)
    safe.capture(cu.CU_STREAM_PER_THREAD)
    with safe.capture(stream) as recording:
        recording.join(recording.fork())
    assert_type(cu.cuGraphGetNodes(recording.graph), list[cu.OwnedCUgraphNode])
