"""Another library, such as PyTorch. It calls the driver itself, and its handles are numbers."""

import ctypes
import functools

RELAXED = 2


@functools.cache
def _driver():
    return ctypes.CDLL("libcuda.so.1")


def _call(symbol, *words):
    status = getattr(_driver(), symbol)(*(ctypes.c_void_p(int(word)) for word in words))
    if status:
        raise RuntimeError(f"{symbol} gave {status}")


def _create(symbol, *words, position=0):
    made = ctypes.c_size_t()
    _call(symbol, *words[:position], ctypes.addressof(made), *words[position:])
    return made.value


def begin_capture(stream, mode=RELAXED):
    _call("cuStreamBeginCapture_v2", stream, mode)


def end_capture(stream):
    return _create("cuStreamEndCapture", stream, position=1)


def new_graph():
    return _create("cuGraphCreate", 0)


def clone(graph):
    return _create("cuGraphClone", graph)


def add_child(graph, child):
    return _create("cuGraphAddChildGraphNode", graph, 0, 0, child)


def destroy_graph(graph):
    _call("cuGraphDestroy", graph)


def instantiate(graph):
    return _create("cuGraphInstantiateWithFlags", graph, 0)


def launch(executable, stream):
    _call("cuGraphLaunch", executable, stream)


def destroy_executable(executable):
    _call("cuGraphExecDestroy", executable)
