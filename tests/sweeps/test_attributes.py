"""Every enumerator that chooses the type of a `void *`, with its width and sign."""

import ctypes

import pytest

import cubind
from cubind import driver
from examples import FUNCTIONS, Example, every_parameter, selectable
from standin import memory
from standin.selectors import BOOL, PATH, selected_type, selector_enum
from standin.shapes import Role, shapes


def every_enumerator(role):
    chosen = [
        pytest.param(function, name, value, id=f"{function.name}-{key}")
        for function in FUNCTIONS.values()
        for name, shape in shapes(function).items()
        if shape.selector and shape.role is role and not shape.count
        for key, value in selector_enum(function, shape).values.items()
        if value in selectable(function, shape)
    ]
    return pytest.mark.parametrize(("function", "name", "key"), chosen)


def selecting(function, name, key):
    return Example(cubind, function, **{shapes(function)[name].selector: key})


@every_enumerator(Role.OUT)
def test_get(standin, function, name, key):
    example = selecting(function, name, key)
    result = example()
    assert example.wrong_inputs(standin.calls[-1]) == {}
    assert example.wrong_outputs(standin.calls[-1], result) == {}
    if example.item_type(name) is BOOL:
        standin.give(function.name, **{name: 0})
        assert example()[1] is False


@every_enumerator(Role.IN)
def test_set(standin, function, name, key):
    example = selecting(function, name, key)
    item = example.item_type(name)
    assert example.wrong_inputs(example.sends(standin)) == {}
    example.refuses(standin, TypeError, **{name: object()})
    if item is PATH:
        example.refuses(standin, ValueError, **{name: b"a\0b"})
    elif item is BOOL:
        assert example.sends(standin, **{name: False}).inputs[name] == 0
    else:
        assert example.sends(standin, **{name: 1}).inputs[name] == 1
        example.refuses(standin, OverflowError, **{name: 2 ** (8 * item.size)})


@pytest.mark.parametrize("name", ["cuPointerGetAttributes", "cuMemRangeGetAttributes"])
def test_get_all_at_once(standin, name):
    function = FUNCTIONS[name]
    example = Example(cubind, function, len(selectable(function, shapes(function)["data"])))
    result = example()
    assert example.wrong_outputs(standin.calls[0], result) == {}


def test_the_ordinal_of_memory_on_device_3(standin):
    standin.give("cuPointerGetAttribute", data=3)
    ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    assert driver.cuPointerGetAttribute(ordinal, 0x1000) == (0, 3)


@pytest.mark.parametrize("devices", [1, 2, 500])
def test_the_device_list_of_a_range_has_the_size_given(standin, devices):
    accessed_by = driver.CUmem_range_attribute.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY
    item = selected_type(
        FUNCTIONS["cuMemRangeGetAttribute"],
        shapes(FUNCTIONS["cuMemRangeGetAttribute"])["data"],
        accessed_by,
    ).target
    expected = list(range(-2, devices - 2))
    standin.handlers["cuMemRangeGetAttribute"] = lambda call: memory.write_items(
        item, call.words["data"], expected, []
    )
    assert driver.cuMemRangeGetAttribute(4 * devices, accessed_by, 1, 1) == (0, expected)


@every_parameter(
    lambda declared, _: (
        (declared.target or declared).name
        in (
            "CUpointer_attribute",
            "CUmemPool_attribute",
            "CUgraphMem_attribute",
            "CUcoredumpSettings",
            "CUjit_option",
            "CUlibraryOption",
        )
    )
)
def test_an_unknown_selector_is_refused_since_its_type_is_unknown(standin, function, name):
    example = Example(cubind, function, 1)
    given = [12345] if example.shapes[name].count else 12345
    assert "12345" in str(example.refuses(standin, ValueError, **{name: given}))


def test_a_stream_attribute_is_a_union(standin):
    standin.give("cuStreamGetAttribute", value_out={"priority": -3})
    status, value = driver.cuStreamGetAttribute(1, driver.CU_STREAM_ATTRIBUTE_PRIORITY)
    assert (status, value.priority) == (0, -3)


@pytest.mark.parametrize(
    "name", ["cuMemImportFromShareableHandle", "cuMemPoolImportFromShareableHandle"]
)
def test_an_exported_handle_can_be_imported(standin, name):
    example, kinds = Example(cubind, FUNCTIONS[name]), driver.CUmemAllocationHandleType
    handle, kind, *_ = example.arguments
    fabric, seen = driver.CUmemFabricHandle(data=bytes(range(64))), []
    descriptor = {handle: 7, kind: kinds.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR}
    assert example.sends(standin, **descriptor).words[handle] == 7
    example.arguments[kind] = kinds.CU_MEM_HANDLE_TYPE_FABRIC
    standin.handlers[name] = lambda call: seen.append(ctypes.string_at(call.words[handle], 64))
    for given in (fabric, fabric.data, fabric.getPtr()):
        example.sends(standin, **{handle: given})
    assert seen == [bytes(range(64))] * 3
    example.refuses(standin, cubind.LengthError, **{handle: bytes(63)})
