"""Needs no GPU, so it is both checked and run."""

from typing import assert_type

from cubind import driver, nvjitlink, nvrtc, safe
from cubind.safe import nvjitlink as linking
from cubind.safe import nvrtc as compiling

SOURCE = "__global__ void f() {}"

_, plain = assert_type(
    nvrtc.nvrtcCreateProgram(SOURCE, b"f.cu", 0, None, None),
    tuple[nvrtc.nvrtcResult, nvrtc.nvrtcProgram],
)
assert_type(nvrtc.nvrtcCompileProgram(plain, 1, [b"-lineinfo"]), tuple[nvrtc.nvrtcResult])
assert_type(nvrtc.nvrtcGetSupportedArchs(), tuple[nvrtc.nvrtcResult, list[int]])
status = nvrtc.nvrtcResult.NVRTC_SUCCESS
assert_type(nvrtc.nvrtcGetErrorString(status), tuple[nvrtc.nvrtcResult, bytes])
with safe.own(plain) as adopted:
    assert_type(adopted, compiling.OwnednvrtcProgram)
    assert_type(compiling.nvrtcGetPTX(adopted), str)

assert_type(compiling.nvrtcVersion(), tuple[int, int])
assert_type(compiling.nvrtcGetErrorString(status), str)
with compiling.nvrtcCreateProgram(SOURCE, "f.cu") as program:
    compiling.nvrtcAddNameExpression(program, "f")
    compiling.nvrtcCompileProgram(program, ["-arch=sm_80", "-rdc=true"])
    assert_type(compiling.nvrtcGetLoweredName(program, "f"), str)
    assert_type(compiling.nvrtcGetProgramLog(program), str)
    code = assert_type(compiling.nvrtcGetCUBIN(program), bytes)
    assert_type(program.is_closed, bool)
    nvrtc.nvrtcDestroyProgram(assert_type(program.detach(), nvrtc.nvrtcProgram))

with linking.nvJitLinkCreate(["-arch=sm_80"]) as linker:
    assert_type(linker, linking.OwnednvJitLinkHandle)
    linking.nvJitLinkAddData(linker, linking.nvJitLinkInputType.CUBIN, code, "f")
    nvjitlink.complete(linker)
    assert_type(nvjitlink.get_linked_cubin_size(linker), int)
    assert_type(linking.nvJitLinkGetLinkedCubin(linker), bytes)
assert_type(safe.own(nvjitlink.create(1, ["-arch=sm_80"])), linking.OwnednvJitLinkHandle).close()

copy = driver.CUDA_MEMCPY2D(srcHost=bytearray(4), srcDevice=8, srcMemoryType=1)
assert_type(copy.srcHost, int)
assert_type(copy.srcDevice, driver.CUdeviceptr)
assert_type(copy.srcMemoryType, driver.CUmemorytype)
assert_type(driver.CUuuid().bytes, bytes)
assert_type(driver.CUDA_TEXTURE_DESC().borderColor, list[float])
config = driver.CUlaunchConfig(attrs=[driver.CUlaunchAttribute()], numAttrs=1)
assert_type(config.attrs, list[driver.CUlaunchAttribute])
assert_type(config.attrs[0].value.clusterDim.x, int)
