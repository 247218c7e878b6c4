import ctypes

import numpy as np
import pytest
from cuda.bindings import driver

from cuda import core

ADD = """
extern "C" __global__ void add(int *values, int amount) { values[threadIdx.x] += amount; }
"""


@pytest.fixture
def device():
    device = core.Device()
    device.set_current()
    return device


@pytest.fixture
def stream(device):
    stream = device.create_stream()
    yield stream
    stream.close()


def compiled(device, source, target, **options):
    options = core.ProgramOptions(arch=f"sm_{device.arch}", **options)
    return core.Program(source, "c++", options).compile(target)


def pinned_zeros():
    buffer = core.LegacyPinnedMemoryResource().allocate(16)
    values = np.ctypeslib.as_array((ctypes.c_int * 4).from_address(int(buffer.handle)))
    values[:] = 0
    return buffer, values


def launch(stream, code, *arguments):
    core.launch(stream, core.LaunchConfig(grid=1, block=4), code.get_kernel("add"), *arguments)


def test_a_kernel_runs_on_device_memory(device, stream):
    host, values = pinned_zeros()
    memory = device.allocate(16, stream=stream)
    memory.copy_from(host, stream=stream)
    launch(stream, compiled(device, ADD, "cubin"), memory, np.int32(5))
    memory.copy_to(host, stream=stream)
    stream.sync()
    assert values.tolist() == [5] * 4


def test_two_parts_are_linked(device, stream):
    sources = (
        "__device__ int seven() { return 7; }",
        'extern __device__ int seven(); extern "C" __global__ void add(int *v) { *v = seven(); }',
    )
    parts = [compiled(device, text, "ltoir", link_time_optimization=True) for text in sources]
    options = core.LinkerOptions(arch=f"sm_{device.arch}", link_time_optimization=True)
    host, values = pinned_zeros()
    launch(stream, core.Linker(*parts, options=options).link("cubin"), host)
    stream.sync()
    assert values[0] == 7


def test_a_graph_is_built_and_replayed(device, stream):
    host, values = pinned_zeros()
    code = compiled(device, ADD, "cubin")
    builder = device.create_graph_builder().begin_building()
    launch(builder, code, host, np.int32(2))
    graph = builder.end_building().complete()
    for _ in range(3):
        graph.launch(stream)
    stream.sync()
    assert values.tolist() == [6] * 4


def test_its_handles_are_those_of_the_bindings(device, stream):
    event = stream.record()
    event.sync()
    assert isinstance(stream.handle, driver.CUstream) and isinstance(event.handle, driver.CUevent)
    assert driver.cuEventQuery(event.handle) == (0,)
    assert driver.cuStreamGetCtx(stream.handle)[1] == device.context.handle


def test_the_device_describes_itself(device):
    assert device.name.encode() in driver.cuDeviceGetName(99, 0)[1]
    assert len(device.uuid) == 36 and ":" in device.pci_bus_id
    assert device.properties.warp_size == 32


def test_failures_say_what_went_wrong(device):
    with pytest.raises(Exception, match="undeclared"):
        compiled(device, "__global__ void broken() { undeclared; }", "cubin")
    with pytest.raises(Exception, match="CUDA_ERROR_NOT_FOUND"):
        compiled(device, ADD, "cubin").get_kernel("missing")
