"""Every member of every struct and union: its place, its conversions and its lifetime."""

import copy
import ctypes
import gc
import math
import pickle
import struct
import weakref
from random import Random

import numpy
import pytest

import cubind
from cubind import driver
from examples import (
    FUNCTIONS,
    TYPES,
    Example,
    every_value,
    fill,
    is_wrapped,
    mismatch,
    python_class,
    to_python,
)
from leaks import assert_no_leak, churn
from records import assigned_lists, bytes_of, every_member, every_record, holds_lists, places
from standin import memory
from standin.shapes import Role


def new(declared):
    return python_class(cubind, declared.name)()


def initial_bytes(declared):
    """Zeroes, but for a dim3 that is no arm of a union: its sizes start at 1."""
    data = bytearray(declared.size)
    parts = [(declared, 0), *((member.type, member.offset) for member in declared.members.values())]
    for offset in (offset for part, offset in parts if part.name == "dim3"):
        data[offset : offset + 12] = struct.pack("3I", 1, 1, 1)
    return bytes(data)


def filled(declared, seed=0):
    values = memory.invent(declared, Random(seed), 2)
    return to_python(cubind, declared, values), values


def is_address(place):
    return place.shape.role is Role.ADDRESS and place.type.target.kind == "void"


def is_bytes(place):
    return place.type.kind == "array" and memory.is_byte(place.type.target)


def assert_refused(declared, place, value, error):
    record = new(declared)
    with pytest.raises(error, match=place.path[-1]):
        place.set(record, value)
    assert bytes_of(declared, record) == initial_bytes(declared)


@every_record()
def test_a_new_struct_is_zeroed_and_aligned(declared):
    records = [new(declared) for _ in range(8)]
    records += [copy.copy(record) for record in records]
    for record in records:
        assert record.getPtr() % declared.alignment == 0
        assert bytes_of(declared, record) == initial_bytes(declared)


@every_record()
def test_each_member_is_where_the_compiler_puts_it(declared):
    for place in places(declared):
        if place.type.kind == "record":
            record = new(declared)
            assert place.get(record).getPtr() == record.getPtr() + place.offset, place
        elif place.shape.role is Role.VALUE or is_address(place):
            value = memory.invent(place.type, Random(place.offset), 0)
            record, expected = (
                new(declared),
                ctypes.create_string_buffer(initial_bytes(declared), declared.size),
            )
            memory.write(place.type, ctypes.addressof(expected) + place.offset, value, [])
            place.set(record, to_python(cubind, place.type, value))
            assert bytes_of(declared, record) == expected.raw, place
            assert mismatch(place.type, place.get(record), value) is None, place


@every_record()
def test_a_view_shares_the_storage(declared):
    owner = new(declared)
    view = type(owner)(_ptr=owner.getPtr())
    values = memory.invent(declared, Random(0), 2)
    fill(cubind, declared, view, values)
    assert view.getPtr() == owner.getPtr()
    assert memory.contains(memory.read(declared, owner.getPtr()), values)


@every_record()
def test_members_as_keywords(declared):
    source, values = filled(declared)
    record = type(source)(**{name: getattr(source, name) for name in values})
    assert memory.contains(memory.read(declared, record.getPtr()), values)
    with pytest.raises(TypeError):
        type(source)(no_such_member=1)
    with pytest.raises(AttributeError):
        record.no_such_member = 1
    with pytest.raises((AttributeError, TypeError)):
        delattr(record, next(iter(declared.members)))


@every_record()
@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_outlives_its_original(declared, duplicate):
    original, values = filled(declared)
    record = duplicate(original)
    assert record.getPtr() != original.getPtr()
    ctypes.memset(original.getPtr(), 0, declared.size)
    del original
    churn()
    assert memory.contains(memory.read(declared, record.getPtr()), values)


@every_record()
def test_only_a_struct_without_pointers_and_handles_pickles(declared):
    record, _ = filled(declared)
    leaves = [place.type for place in places(declared)]
    leaves += [leaf.target for leaf in leaves if leaf.kind == "array"]
    if any(leaf.kind in ("pointer", "handle", "callback") for leaf in leaves):
        with pytest.raises(TypeError):
            pickle.dumps(record)
    elif not any(leaf.name == "CUdeviceptr" for leaf in leaves):
        assert bytes_of(declared, pickle.loads(pickle.dumps(record))) == bytes_of(declared, record)


@every_record()
def test_building_and_reading_a_struct_leaks_nothing(standin, declared):
    record, values = filled(declared)

    def use():
        repr(copy.copy(to_python(cubind, declared, values)))
        fill(cubind, declared, record, values)

    assert_no_leak(standin, use, [record, type(record)], rounds=16)


@every_record(lambda declared: any(place.type.kind == "int" for place in places(declared)))
def test_integer_members(declared):
    for place in (place for place in places(declared) if place.type.kind == "int"):
        record, (least, most) = new(declared), memory.limits(place.type)
        forms = [least, most, numpy.uint8(3), True] + ([] if is_wrapped(place.type) else [4.0])
        for value in forms:
            place.set(record, value)
            assert int(place.get(record)) == value, place
        for value in (least - 1, most + 1, math.inf):
            assert_refused(declared, place, value, OverflowError)
        for value in (1000 / 256, math.nan, numpy.float32(0.5)):
            assert_refused(declared, place, value, ValueError)
        for value in ("1", object()):
            assert_refused(declared, place, value, TypeError)


@every_member(lambda place: place.type.kind == "enum", per_type=True)
def test_enum_members(declared, place):
    record = new(declared)
    place.set(record, 12345)
    assert (place.get(record), place.get(record).name) == (12345, None)
    assert_refused(declared, place, 2**32, OverflowError)
    assert_refused(declared, place, 0.5, ValueError)


def test_the_name_of_a_device_is_text():
    properties = cubind.runtime.cudaDeviceProp(name=b"x" * 256)
    assert properties.name == b"x" * 256
    properties.name = b"NVIDIA H100"
    assert ctypes.string_at(properties.getPtr(), 256) == b"NVIDIA H100".ljust(256, b"\0")
    assert properties.name == b"NVIDIA H100"
    with pytest.raises(cubind.LengthError):
        properties.name = bytes(257)


@every_member(lambda place: is_bytes(place) and place.path != ("name",))
def test_byte_arrays(declared, place):
    record, length = new(declared), place.type.length
    items = ([-128, 255, 0, -1] * length)[:length]
    place.set(record, items)
    assert place.get(record) == bytes(item % 256 for item in items)
    for value in (bytes(length + 1), [1] * (length + 1)):
        assert_refused(declared, place, value, ValueError)
    for item in (-129, 256):
        assert_refused(declared, place, [1] * (length - 1) + [item], OverflowError)


@every_member(lambda place: place.type.kind == "array" and not is_bytes(place))
def test_other_arrays(declared, place):
    length, item = place.type.length, place.type.target
    one = new(item) if item.kind == "record" else 1
    assert_refused(declared, place, [one] * (length + 1), ValueError)
    assert_refused(declared, place, [one] * (length - 1) + ["1"], TypeError)
    if item.kind not in ("float", "record"):
        assert_refused(declared, place, [1] * (length - 1) + [2**64], OverflowError)


@every_member(lambda place: place.type.kind == "record", per_type=True)
def test_a_nested_view_keeps_its_parent_and_assignment_copies(declared, place):
    values = memory.invent(place.type, Random(0), 2)
    source = fill(cubind, place.type, place.get(new(declared)), values)
    churn()
    assert mismatch(place.type, source, values) is None
    record = new(declared)
    place.set(record, source)
    ctypes.memset(source.getPtr(), 0, place.type.size)
    del source
    churn()
    assert memory.contains(memory.read(place.type, record.getPtr() + place.offset), values)
    place.set(record, place.get(record))
    assert mismatch(place.type, place.get(record), values) is None
    assert_refused(declared, place, driver.CUipcMemHandle(), TypeError)


@every_member(
    lambda place: place.type.kind == "handle" or place.type.name == "CUdeviceptr", per_type=True
)
def test_a_handle_member_reads_as_a_value(declared, place):
    record = new(declared)
    place.set(record, 0x1230)
    handle = place.get(record)
    place.set(record, 0x4560)
    del record
    churn()
    assert int(handle) == 0x1230


@every_member(is_address)
def test_a_buffer_lives_as_long_as_any_struct_that_points_at_it(declared, place):
    record, buffer = new(declared), numpy.zeros(64, "u1")
    address, alive = buffer.ctypes.data, weakref.ref(buffer)
    place.set(record, buffer)
    duplicate = copy.copy(record)
    del buffer
    place.set(record, 0)
    assert alive() is not None and place.get(duplicate) == address
    del duplicate
    assert alive() is None


@every_member(lambda place: place.is_list())
@pytest.mark.parametrize("length", [1, 70])
def test_list_members(declared, place, length):
    record, item = new(declared), place.type.target
    length = length if place.shape.count_names else 1
    values = memory.invent_items(item, Random(0), length, 2)
    items = to_python(cubind, place.type, values)
    place.set(record, items)
    assert all(getattr(place.parent(record), name) == 0 for name in place.shape.count_names)
    for given in items if item.kind == "record" else ():
        ctypes.memset(given.getPtr(), 0, item.size)
    del items
    churn()
    address = memory.read(place.type, record.getPtr() + place.offset)
    assert memory.contains(memory.read_items(item, address, length), values)
    assert_refused(declared, place, [object()], TypeError)

    views = place.get(record)
    if item.kind == "record":
        assert [view.getPtr() for view in views] == [address + i * item.size for i in range(length)]
    place.set(record, [])
    assert place.get(record) == []
    del record
    churn()
    assert mismatch(place.type, views, values) is None


@every_member(lambda place: place.is_list())
def test_a_refused_list_member_leaks_nothing(standin, declared, place):
    record = new(declared)
    items = to_python(cubind, place.type, memory.invent_items(place.type.target, Random(0), 3, 2))

    def assign():
        with pytest.raises(TypeError):
            place.set(record, [*items, ...])

    assert_no_leak(standin, assign, items, rounds=16)


def test_a_subclass_may_watch_assignments():
    class Doubling(driver.CUoffset3D):
        def __setattr__(self, name, value):
            super().__setattr__(name, 2 * value)

    offset = Doubling()
    offset.x = 4
    assert offset.x == 8


def test_a_cycle_through_a_member_is_collected():
    class Owner(driver.CUDA_MEMCPY2D):
        pass

    class Buffer(bytearray):
        pass

    record, buffer = Owner(), Buffer(8)
    record.srcHost, buffer.owner, alive = buffer, record, weakref.ref(buffer)
    del record, buffer
    gc.collect()
    assert alive() is None


@every_value(lambda declared: declared.kind == "record" and holds_lists(declared))
def test_a_count_member_above_its_list_is_refused_at_the_call(standin, function, name):
    declared, seen = function.parameters[name].target, 0
    for seed in range(60 if memory.node_arms(declared) else 1):
        example = Example(cubind, function, seed=seed)
        for holder, member, counts in assigned_lists(
            declared, example.arguments[name], example.values[name]
        ):
            items = getattr(holder, member)
            setattr(holder, member, items[:-1])
            if counts:
                assert member in str(example.refuses(standin, cubind.LengthError))
            setattr(holder, member, items)
            example.sends(standin)
            seen += 1
    assert seen


def test_only_the_selected_union_arm_is_checked(standin):
    example, kinds = Example(cubind, FUNCTIONS["cuGraphAddNode"]), driver.CUgraphNodeType
    params = driver.CUgraphNodeParams(type=kinds.CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
    params.memOp.paramArray = [driver.CUstreamBatchMemOpParams()]
    params.memOp.count = 2
    example.refuses(standin, cubind.LengthError, nodeParams=params)
    params.type = kinds.CU_GRAPH_NODE_TYPE_EMPTY
    example.sends(standin, nodeParams=params)


@every_value(lambda declared: declared.kind == "record")
def test_a_struct_parameter(standin, function, name):
    example = Example(cubind, function)
    for given in (driver.CUoffset3D(), driver.CUstream(1), object(), 1.5):
        example.refuses(standin, TypeError, **{name: given})
    if function.parameters[name].kind == "pointer":
        assert example.sends(standin, **{name: None}).words[name] == 0
    else:
        example.refuses(standin, TypeError, **{name: None})


def test_the_graphs_of_a_conditional_node(standin):
    params = driver.CUgraphNodeParams(type=driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    params.conditional.size = 2
    assert [int(graph) for graph in params.conditional.phGraph_out] == [0, 0]
    bodies = {"conditional": {"phGraph_out": [0x10, 0x20]}}

    def add_node(call):
        memory.write(TYPES["CUgraphNodeParams"], call.words["nodeParams"], bodies, standin.arena)

    standin.handlers["cuGraphAddNode"] = add_node
    Example(cubind, FUNCTIONS["cuGraphAddNode"]).sends(standin, nodeParams=params)
    standin.take_back_loans()
    assert params.conditional.phGraph_out == [driver.CUgraph(0x10), driver.CUgraph(0x20)]
    params.conditional.size = 3
    assert len(params.conditional.phGraph_out) <= 3
