"""cubind.safe.compile: from CUDA C++ to kernels that can be called."""

import functools
from collections.abc import Iterable, Mapping
from typing import overload

import cubind
from cubind.safe import _kernel_types, _markers, nvrtc
from cubind.safe import driver as cu
from cubind.safe._kernels import Kernel

_ARCHITECTURE_OPTIONS = ("-arch", "--gpu-architecture")


@functools.cache
def _include_options() -> tuple[str, ...]:
    return tuple(f"-I{folder}" for folder in cubind.include_dirs())


def _header_options() -> tuple[str, ...]:
    """Many kernels need no header. The error for one that does says how to get them."""
    try:
        return _include_options()
    except cubind.UnavailableError:
        return ()


@functools.cache
def _architectures() -> list[str]:
    """One for each kind of GPU here. For one that NVRTC does not know, the driver compiles PTX."""
    known = nvrtc.nvrtcGetSupportedArchs()
    capabilities = map(cu.cuDeviceComputeCapability, range(cu.cuDeviceGetCount()))
    present = sorted({10 * major + minor for major, minor in capabilities})
    usable = [each for each in present if each >= min(known)]
    return [
        f"sm_{each}" if each in known else f"compute_{max(k for k in known if k < each)}"
        for each in usable
    ] or [f"sm_{present[0]}"]


def _compile_once(
    source: str, names: tuple[str, ...], options: list[str], headers: Mapping[str, str]
) -> tuple[bytes, list[str]]:
    """The image, and the kernels' names in it."""
    texts, files = list(headers.values()), list(headers)
    with nvrtc.nvrtcCreateProgram(source, "source.cu", texts, files) as program:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name)
        nvrtc.nvrtcCompileProgram(program, options)
        has_cubin = nvrtc.nvrtcGetCUBINSize(program)
        image = nvrtc.nvrtcGetCUBIN(program) if has_cubin else nvrtc.nvrtcGetPTX(program).encode()
        return image, [nvrtc.nvrtcGetLoweredName(program, name) for name in names]


def _combine(images: dict[str, bytes]) -> bytes:
    from cubind.safe import nvfatbin

    with nvfatbin.nvFatbinCreate([]) as fatbin:
        for architecture, image in images.items():
            kind, _, number = architecture.partition("_")
            if kind == "sm":
                nvfatbin.nvFatbinAddCubin(fatbin, image, number, "source.cu")
            else:
                nvfatbin.nvFatbinAddPTX(fatbin, image, number, "source.cu", "")
        return nvfatbin.nvFatbinGet(fatbin)


@overload
def compile(
    source: str, name: str, /, *, options: Iterable[str] = (), headers: Mapping[str, str] = {}
) -> Kernel: ...
@overload
def compile(
    source: str,
    name: str,
    second: str,
    /,
    *names: str,
    options: Iterable[str] = (),
    headers: Mapping[str, str] = {},
) -> tuple[Kernel, ...]: ...
def compile(
    source: str, /, *names: str, options: Iterable[str] = (), headers: Mapping[str, str] = {}
) -> Kernel | tuple[Kernel, ...]:
    """Compiles CUDA C++ for this machine's GPUs, and gives a Kernel for each name.

    A name is written as in C++, such as "scale<float>". `options` are NVRTC's, and `headers` maps
    the names in #include lines to their texts.
    """
    if not names or not all(isinstance(each, str) for each in (source, *names)):
        raise TypeError("compile() takes the source and the name of each kernel, all as str")
    if isinstance(options, str):
        raise TypeError(f"compile() takes a list of options, such as [{options!r}]")
    cu.cuInit(0)
    options = [*options, *_header_options()]
    source += _markers.request(names)
    is_chosen = any(option.lstrip().startswith(_ARCHITECTURE_OPTIONS) for option in options)
    images = {}
    for architecture in [""] if is_chosen else _architectures():
        chosen = [f"-arch={architecture}"] if architecture else []
        images[architecture], symbols = _compile_once(source, names, options + chosen, headers)
    image = _combine(images) if len(images) > 1 else images[architecture]
    markers = _markers.markers_in(memoryview(image))
    for symbol, name in zip(symbols, names, strict=True):
        _kernel_types.expressions[symbol.encode(), markers] = name
    library = cu.cuLibraryLoadData(image)
    kernels = tuple(Kernel(cu.cuLibraryGetKernel(library, symbol)) for symbol in symbols)
    return kernels if len(kernels) > 1 else kernels[0]
