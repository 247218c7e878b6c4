"""Each comment is the code of the error that mypy must give on its line."""

from cubind import driver, nvjitlink, nvrtc, safe
from cubind.safe import driver as cu
from cubind.safe import nvjitlink as linking
from cubind.safe import nvrtc as compiling


def calls(event: driver.CUevent, stream: driver.CUstream, program: nvrtc.nvrtcProgram) -> None:
    driver.cuStreamSynchronize(event)  # arg-type
    driver.cuMemAlloc(stream)  # arg-type
    driver.cuMemAlloc("16")  # arg-type
    driver.cuEventRecord(event)  # call-arg
    driver.cuInit(flags=0)  # call-arg
    driver.cuStreamSynchronise(stream)  # attr-defined
    driver.cuMemFree(driver.cuMemAlloc(16))  # arg-type
    (status,) = driver.cuMemAlloc(16)  # misc
    driver.cuMemcpy2D(driver.CUDA_MEMCPY3D())  # arg-type
    driver.cuGraphAddEmptyNode(None, [event], 1)  # list-item
    driver.cuLaunchHostFunc(stream, len, 5)  # arg-type
    driver.cuCtxDetach(None)  # deprecated
    nvrtc.nvrtcCompileProgram(program, 1, "-G")  # arg-type
    nvjitlink.complete(program)  # arg-type


def members(copy: driver.CUDA_MEMCPY2D, event: driver.CUevent) -> None:
    copy.srcPich = 4  # attr-defined
    copy.srcArray = event  # assignment
    driver.CUDA_MEMCPY2D(Width=4)  # call-arg
    driver.CUlaunchAttribute().value.clusterDim.w = 1  # attr-defined
    print(driver.CUresult.CUDA_SUCCES)  # attr-defined


def safe_calls(event: cu.OwnedCUevent, kernel: cu.CUfunction, plain: cu.CUstream) -> None:
    cu.cuStreamSynchronize(event)  # arg-type
    cu.cuStreamCreate()  # call-arg
    cu.cuMemAlloc(1.5)  # arg-type
    cu.cuMemcpyHtoD(0, b"1234", 4)  # call-arg
    cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, (1, "2"))  # arg-type
    driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, (1, 2.0), 0)  # arg-type
    safe.Kernel(kernel)(1.5, 256)  # arg-type
    plain.close()  # attr-defined
    safe.capture(event)  # arg-type
    cu.cuStreamSynchronize(safe.borrow(event))  # arg-type
    compiling.nvrtcGetPTX(None).decode()  # attr-defined
    linking.nvJitLinkCreate(1, ["-lto"])  # arg-type  # call-arg
