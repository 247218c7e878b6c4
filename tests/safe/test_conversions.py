"""No argument is converted twice: another thread could change it in between."""

from collections import Counter

import pytest

import cubind
from cubind.safe import driver as cu
from recipes import SIZE, safe_function
from standin.shapes import Role, shapes
from sweeps.examples import Example, every_function
from test_every_function import safe_arguments, small_counts  # noqa: F401


class Counted:
    def __init__(self, label, value, counts):
        self.label, self.value, self.counts = label, value, counts

    def read(self):
        self.counts[self.label] += 1
        return self.value


class Number(Counted):
    __index__ = Counted.read


class Stream(Counted):
    def __cuda_stream__(self):
        return 0, self.read()


class Array(Counted):
    @property
    def __cuda_array_interface__(self):
        data = self.read(), False
        return {"data": data, "shape": (1 << 62,), "typestr": "|u1", "version": 3}


def counted(label, value, counts):
    if isinstance(value, list):
        return [counted((label, index), item, counts) for index, item in enumerate(value)]
    if isinstance(value, cu.CUstream):
        return Stream(label, int(value), counts)
    is_number = type(value) is int or (not isinstance(value, int) and hasattr(value, "__index__"))
    return Number(label, int(value), counts) if is_number else value


def takes_a_handle_in_place(function):
    """There a number is an address to read."""
    return any(shape.role is Role.IN_PLACE for shape in shapes(function).values())


@every_function(lambda function: not takes_a_handle_in_place(function))
def test_each_number_and_stream_is_read_once(standin, function):
    example = Example(cubind, function)
    for call, arguments in (
        (lambda given: safe_function(function.name)(**given), safe_arguments(example)),
        (lambda given: example(**given), example.arguments),
    ):
        counts = Counter()
        result = call({name: counted(name, value, counts) for name, value in arguments.items()})
        for each in result if isinstance(result, tuple) else [result]:
            if isinstance(each, cubind.safe.Owner):
                each.detach()  # The stand-in will give the same value again.
        assert set(counts.values()) <= {1}, counts


def test_pinned_memory_has_the_size_that_cuda_was_asked_for(model, standin):
    sizes = iter([64, 64 << 20])

    class Changing:
        def __index__(self):
            return next(sizes)

    assert len(memoryview(cu.cuMemAllocHost(Changing()))) == 64


@pytest.mark.parametrize("is_owned", [False, True])
def test_a_destroy_function_reads_its_arguments_once(model, is_owned):
    counts, stream = Counter(), cu.cuStreamCreate(1)
    memory = cu.cuMemAllocAsync(SIZE, stream)
    address = int(memory if is_owned else memory.detach())
    cu.cuMemFreeAsync(Number("memory", address, counts), Stream("stream", int(stream), counts))
    assert counts == {"memory": 1, "stream": 1} and not model[address].alive
