"""What the safe layer says of output that is missing or cut short, and of missing headers."""

from pathlib import Path

import pytest

import cubind
from cubind.safe import nvfatbin, nvjitlink, nvrtc

SOURCE = """
__shared__ float staged[8192];
__device__ int table[100000];
extern "C" __global__ void k(int *x) { staged[*x] = table[*x]; *x = staged[x[1]]; }
"""


def compiled(source, *options):
    program = nvrtc.nvrtcCreateProgram(source, "k.cu")
    nvrtc.nvrtcCompileProgram(program, options)
    return program


@pytest.mark.parametrize(
    ("options", "getter"),
    [
        (["-arch=compute_90"], nvrtc.nvrtcGetCUBIN),
        (["-arch=sm_90"], nvrtc.nvrtcGetLTOIR),
        (["-arch=sm_90"], nvrtc.nvrtcGetOptiXIR),
        (["-arch=sm_90", "-dlto"], nvrtc.nvrtcGetPTX),
    ],
)
def test_output_that_was_not_made(options, getter):
    with pytest.raises(cubind.PostCallError, match="-arch=sm_NN and not for compute_NN"):
        getter(compiled(SOURCE, *options))


@pytest.mark.parametrize("relocatable", ["-rdc=true", "-rdc=false"])
@pytest.mark.skipif(not cubind.available(nvfatbin.nvFatbinCreate), reason="needs nvFatbin")
def test_only_whole_images_are_linked(relocatable):
    cubin = nvrtc.nvrtcGetCUBIN(compiled(SOURCE, "-arch=sm_90", relocatable))
    packer = nvfatbin.nvFatbinCreate([])
    nvfatbin.nvFatbinAddCubin(packer, cubin, "90", "k")
    for image in cubin, nvfatbin.nvFatbinGet(packer):
        linker, kind = nvjitlink.nvJitLinkCreate(["-arch=sm_90"]), 1 if image is cubin else 4
        for length in range(1, len(image), 7):
            with pytest.raises(cubind.LengthError, match="cut short"):
                nvjitlink.nvJitLinkAddData(linker, kind, image[:length], "k")
        nvjitlink.nvJitLinkAddData(linker, kind, image, "k")


needs_whole_wheels = pytest.mark.skipif(
    nvrtc.nvrtcVersion() == (12, 0), reason="CUDA 12.0's wheels lack these files"
)


@needs_whole_wheels
@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("stdint.h", "<cuda/std/cstdint>"),
        ("type_traits", "<cuda/std/type_traits>"),
        ("my.h", "only the folders"),
    ],
)
def test_advice_for_a_missing_header(header, advice):
    folders = [f"-I{folder}" for folder in cubind.include_dirs()]
    with pytest.raises(cubind.CUDAError) as failure:
        compiled(f"#include <{header}>", *folders)
    assert advice in failure.value.advice


@needs_whole_wheels
def test_the_device_runtime_links_a_kernel_that_launches_kernels():
    source = "__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }"
    cubin = nvrtc.nvrtcGetCUBIN(compiled(source, "-arch=sm_90", "-rdc=true"))
    linker = nvjitlink.nvJitLinkCreate(["-arch=sm_90"])
    nvjitlink.nvJitLinkAddData(linker, 1, cubin, "k")
    nvjitlink.nvJitLinkAddFile(linker, 6, cubind.device_runtime_path())
    nvjitlink.nvJitLinkComplete(linker)
    assert b"cudaCDP2LaunchDevice" in nvjitlink.nvJitLinkGetLinkedCubin(linker)


def test_libdevice_is_bitcode():
    assert Path(cubind.libdevice_path()).read_bytes().startswith(b"BC\xc0\xde")
