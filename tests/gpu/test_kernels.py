"""safe.compile, safe.Kernel, and the types of kernels from every kind of image."""

import ctypes
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cubind
from cubind import safe
from cubind.safe import _compile, nvfatbin, nvjitlink, nvrtc, runtime
from cubind.safe import driver as cu
from harness import require_hopper
from safe_harness import strict

pytestmark = strict
SOURCE = """
#include <cuda_fp16.h>
template <class T> __global__ void scale(T *y, const T *x, T by, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = x[i] * by;
}
extern "C" __global__ void every_other(float *y, const float *x) {
    y[threadIdx.x] = x[2 * threadIdx.x];
}
extern "C" __global__ void through_shared(int *out, int last) {
    extern __shared__ int items[];
    ((volatile int *)items)[last] = last;
    *out = ((volatile int *)items)[last];
}
"""
STORE = 'extern "C" __global__ void store(float *out, float value) { *out = value; }'


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def kernels():
    names = "scale<float>", "scale<__half>", "every_other", "through_shared"
    return dict(zip(names, safe.compile(SOURCE, *names), strict=True))


def read(memory, dtype):
    value = np.zeros(1, dtype)
    cu.cuMemcpyDtoH(value, memory)
    return value[0]


def compiled(kind, *options):
    number = "{}{}".format(*cu.cuDeviceComputeCapability(0))
    program = nvrtc.nvrtcCreateProgram(STORE, "store.cu")
    nvrtc.nvrtcCompileProgram(program, [f"-arch=sm_{number}", *options])
    return getattr(nvrtc, f"nvrtcGet{kind}")(program), number


def in_fatbin():
    fatbin, (ptx, number) = nvfatbin.nvFatbinCreate(["-compress-all"]), compiled("PTX")
    nvfatbin.nvFatbinAddPTX(fatbin, ptx, number, "store", "")
    return nvfatbin.nvFatbinGet(fatbin)


def linked():
    code, number = compiled("LTOIR", "-dlto")
    linker = nvjitlink.nvJitLinkCreate([f"-arch=sm_{number}", "-lto"])
    nvjitlink.nvJitLinkAddData(linker, nvjitlink.InputType.LTOIR, code, "store")
    nvjitlink.nvJitLinkComplete(linker)
    return nvjitlink.nvJitLinkGetLinkedCubin(linker)


IMAGES = {
    "cubin": lambda: compiled("CUBIN")[0],
    "PTX": lambda: compiled("PTX")[0].encode(),
    "fatbin": in_fatbin,
    "linked": linked,
}


def functions_from(image, path):
    path.write_bytes(image)
    for module in cu.cuModuleLoadData(bytearray(image)), cu.cuModuleLoad(path):
        yield (function := cu.cuModuleGetFunction(module, "store"))
        yield int(function)
    for library in cu.cuLibraryLoadData(image), runtime.cudaLibraryLoadFromFile(path):
        yield (kernel := cu.cuLibraryGetKernel(library, "store"))
        yield cu.CUkernel(int(kernel))
        yield cu.cuKernelGetFunction(kernel)
        yield cu.cuModuleGetFunction(cu.cuLibraryGetModule(library), "store")


@pytest.mark.parametrize("kind", IMAGES)
def test_the_types_survive(kind, tmp_path):
    out = cu.cuMemAlloc(4)
    for number, function in enumerate(functions_from(IMAGES[kind](), tmp_path / "cached")):
        assert repr(safe.Kernel(function)) == "<Kernel store(float*, float)>", number
        safe.Kernel(function)(1, 1, out, number)
        assert read(out, np.float32) == number


def test_the_types_survive_the_drivers_linker():
    linker, out = cu.cuLinkCreate(), cu.cuMemAlloc(4)
    cu.cuLinkAddData(linker, cu.CUjitInputType.CU_JIT_INPUT_PTX, compiled("PTX")[0], "store")
    module = cu.cuModuleLoadData(cu.cuLinkComplete(linker)[0])
    safe.Kernel(cu.cuModuleGetFunction(module, "store"))(1, 1, out, 3)
    assert read(out, np.float32) == 3


def test_every_launch_and_node_converts():
    function, out = safe.compile(STORE, "store").function, cu.cuMemAlloc(4)
    sizes = {f"{part}Dim{axis}": 1 for part in ("grid", "block") for axis in "XYZ"}
    config, graph = cu.CUlaunchConfig(**sizes), cu.cuGraphCreate(0)

    def node(given):
        params = cu.CUDA_KERNEL_NODE_PARAMS(kern=function, kernelParams=given, **sizes)
        added = cu.cuGraphAddKernelNode(graph, [], params)
        cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), None)
        cu.cuGraphDestroyNode(added)

    routes = [
        lambda given: cu.cuLaunchKernelEx(config, function, given),
        lambda given: cu.cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, None, given),
        lambda given: runtime.cudaLaunchKernel(function, 1, 1, given, 0, None),
        node,
    ]
    for number, route in enumerate(routes):
        for given in (out, number), ((out, number + 9), (ctypes.c_void_p, ctypes.c_int)):
            route(given)
            cu.cuCtxSynchronize()
            assert read(out, np.float32) == (number if given[0] is out else number + 9)
        with pytest.raises(TypeError, match="check the order"):
            route((1.0, out))


def test_tensors_are_checked(torch, kernels):
    scale, half = kernels["scale<float>"], kernels["scale<__half>"]
    x = torch.arange(8.0, device="cuda")
    y = torch.empty_like(x)
    half(1, 8, out := y.half(), x.half(), 0.5, 8)
    assert out.tolist() == (x / 2).tolist()
    kernels["every_other"](1, 4, y, safe.strided(x[::2]))
    assert y[:4].tolist() == x[::2].tolist()
    scale(1, 8, y, pinned := x.cpu().pin_memory(), 2, 8)
    assert y.tolist() == (2 * pinned).tolist()
    scale(0, 8, y[:0], x[:0], 2, 0)
    with pytest.raises(TypeError, match=r"item 1.*'const float\*', not an array of float64"):
        scale(1, 8, y, x.double(), 1, 8)
    with pytest.raises(TypeError, match="not an array of bfloat16"):
        half(1, 8, out, x.bfloat16(), 1, 8)
    for strided in x.view(2, 4).split(2, 1)[0], x.view(2, 4).T, x[:1].expand(8):
        with pytest.raises(ValueError, match="not C-contiguous"):
            scale(1, 8, y, strided, 1, 4)


def test_cupy_and_jax(kernels):
    cupy, scale = pytest.importorskip("cupy"), kernels["scale<float>"]
    slowly_count = safe.compile(
        """__global__ void count(float *x) {
            for (long long start = clock64(); clock64() - start < 100000000;) {}
            x[threadIdx.x] = threadIdx.x;
        }""",
        "count",
    )
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(8, dtype="f4")
        slowly_count(1, 8, x)
        assert not cupy.cuda.get_current_stream().done
        scale(1, 8, x, x, 2, 8)
        assert x.tolist() == list(range(0, 16, 2))
        with pytest.raises(TypeError, match="float64"):
            scale(1, 8, x, x.astype("f8"), 2, 8)
        with pytest.raises(ValueError, match="not C-contiguous"):
            scale(1, 8, x, x[::-1], 2, 8)
    ones = pytest.importorskip("jax.numpy").ones(8)
    scale(1, 8, x, ones, 3, 8)
    assert x.tolist() == [3] * 8
    with pytest.raises(TypeError, match="read-only"):
        scale(1, 8, ones, x, 3, 8)


def test_it_follows_pytorch(torch, kernels):
    x = torch.ones(8, device="cuda")

    def triple(x):
        y = torch.empty_like(x)
        kernels["scale<float>"](1, 8, y, safe.strided(x), 3.0, x.numel())
        return y

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        assert triple(x + 1).tolist() == [6] * 8
    with ThreadPoolExecutor(1) as pool:
        y = torch.empty_like(x)
        pool.submit(kernels["scale<float>"], 1, 8, y, x, 5, 8).result()
        assert y.tolist() == [5] * 8 and not int(pool.submit(cu.cuCtxGetCurrent).result())
    fresh = safe.compile(STORE, "store")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = triple(x)
        fresh(1, 1, y, 1, shared=100_000)
    x.fill_(4)
    graph.replay()
    assert y.tolist() == [1] + [12] * 7
    function = torch.compile(lambda x: triple(x + 1) + 1, backend="aot_eager", dynamic=True)
    assert function(x).tolist() == function(x).tolist() == [16] * 8


def test_the_default_stream_and_autograds_thread(torch, kernels):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            y = torch.empty_like(x)
            kernels["scale<float>"](1, 8, y, x.contiguous(), 3, len(x))
            return y

        backward = forward

    x = torch.ones(8, device="cuda", requires_grad=True)
    Triple.apply(x).sum().backward()
    assert x.grad.tolist() == [3] * 8


def test_it_runs_in_the_context_of_its_memory_or_stream():
    store = safe.compile(STORE, "store")
    first, primary = cu.cuMemAlloc(4), cu.cuCtxGetCurrent()
    with cu.cuCtxCreate(*[None][: cu.CUDA_VERSION >= 13000], 0, 0) as other:
        second, stream = cu.cuMemAlloc(4), cu.cuStreamCreate(0)
        store(1, 1, first, 1)
        assert cu.cuCtxGetCurrent() == other
        cu.cuCtxSetCurrent(primary)
        store(1, 1, second, 2)
        assert (read(first, "f4"), read(second, "f4")) == (1, 2)
        store(1, 1, second, 3, stream=stream)
        assert read(second, "f4") == 3
        with ThreadPoolExecutor(1) as pool:
            for number, kernel in enumerate([store, safe.compile(STORE, "store")] * 2):
                pool.submit(kernel, 1, 1, second, number, stream=stream).result()
                assert read(second, "f4") == number
    cu.cuCtxSetCurrent(primary)


def test_shared_memory_and_clusters(kernels):
    require_hopper()
    out = cu.cuMemAlloc(4)
    for size in 1024, 100_000, 60_000, 200_000:
        kernels["through_shared"](1, 1, out, size // 4 - 1, shared=size)
        assert read(out, np.int32) == size // 4 - 1
    with pytest.raises(cubind.CUDAError, match="shared"):
        kernels["through_shared"](1, 1, out, 0, shared=1 << 20)
    source = "__global__ void size(int *out) { *out = __clusterSizeInBlocks(); }"
    safe.compile(source, "size")((4, 2), 1, out, cluster=(2, 2))
    assert read(out, np.int32) == 4


def test_compile_says_what_is_wrong():
    with pytest.raises(cubind.CUDAError, match='"missing" is undefined'):
        safe.compile("__global__ void k() { missing(); }", "k")
    with pytest.raises(cubind.CUDAError, match="other"):
        safe.compile(STORE, "other")
    kernel = safe.compile(
        '#include "a.h"', "store", headers={"a.h": STORE}, options=["-arch=compute_75"]
    )
    assert repr(kernel) == "<Kernel store(float*, float)>"


def test_compile_resolves_what_a_mangled_name_does_not():
    source = """
    template <class T> struct Wider { typedef double type; };
    struct Scale { float by; };
    template <class T> __global__ void k(T *out, typename Wider<T>::type value, Scale scale) {
        *out = value * scale.by;
    }"""
    kernel, out = safe.compile(source, "k<float>"), cu.cuMemAlloc(4)
    assert repr(kernel) == "<Kernel k<float>(float*, double, Scale)>"
    kernel(1, 1, out, 3, np.float32(2))
    assert read(out, np.float32) == 6
    with pytest.raises(TypeError, match="takes 'Scale', not the int 2"):
        kernel(1, 1, out, 3, 2)
    old = safe.compile(STORE, "store", options=["-std=c++11"])
    assert repr(old) == "<Kernel store(float*, float)>"


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_types_of_another_compilers_kernel(tmp_path):
    source, image, out = tmp_path / "scale.cu", tmp_path / "scale.fatbin", cu.cuMemAlloc(4)
    source.write_text(STORE.removeprefix('extern "C"') + STORE.replace("store", "plain"))
    subprocess.run(["nvcc", "-fatbin", "-arch=native", source, "-o", image], check=True)
    module = cu.cuModuleLoad(image)
    store, plain = (
        safe.Kernel(cu.cuModuleGetFunction(module, n)) for n in ("_Z5storePff", "plain")
    )
    store(1, 1, out, 3)
    assert read(out, np.float32) == 3
    assert (repr(store), repr(plain)) == ("<Kernel store(float*, float)>", "<Kernel plain(...)>")
    with pytest.raises(TypeError, match="does not state this type"):
        plain(1, 1, out, 3.0)
    with pytest.raises(TypeError, match="has 8 bytes"):
        plain(1, 1, out, np.float64(3))


def test_a_machine_with_several_kinds_of_gpu(monkeypatch):
    here, out = "sm_{}{}".format(*cu.cuDeviceComputeCapability(0)), cu.cuMemAlloc(4)
    for number, kinds in enumerate([["sm_75", here], ["compute_75", "sm_80"]]):
        monkeypatch.setattr(_compile, "_architectures", lambda kinds=kinds: kinds)
        safe.compile(STORE, "store")(1, 1, out, number)
        assert read(out, np.float32) == number


def test_it_needs_no_context():
    program = f"""
from cubind import safe
store = safe.compile({STORE + "__global__ void nothing(int) {}"!r}, "nothing")
from cubind.safe import driver as cu
print(store, cu.cuDevicePrimaryCtxGetState(0)[1])
store(1, 1, 7)
print(int(cu.cuCtxGetCurrent()))"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("<Kernel nothing(int)> 0\n0\n", "")


def run_first_example(page):
    names, text = {}, (Path(__file__).parents[2] / page).read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    return names, " ".join(text.split())


def test_the_readme_runs(torch):
    assert run_first_example("README.md")[0]["x"].tolist() == [3] * 256


def test_the_manual_runs(torch):
    names, text = run_first_example("docs/kernels.md")
    assert names["y"].tolist() == [2] * 1000
    with pytest.raises(TypeError) as error:
        names["scale"](4, 256, names["y"], names["x"].double(), 2.0, 1000)
    assert str(error.value) in text
