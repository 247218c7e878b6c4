"""cubind.nvml beside cuda.bindings.nvml, on one stand-in: the same names, calls and results."""

import inspect
import pickle
import re

import numpy as np
import pytest

from cubind import nvml as ours
from described import RELEASE
from model import FUNCTIONS, TOO_SMALL
from pins import PINNED

theirs = pytest.importorskip("cuda.bindings.nvml")
if "{}.{}".format(*RELEASE) not in PINNED.values():
    pytest.skip("cuda.bindings is installed for the pinned releases", allow_module_level=True)

PUBLIC = {name: value for name, value in vars(theirs).items() if name[0] != "_"}
# NVIDIA's package for CUDA 12 has CUDA 13's NVML, so it has more than nvml.h does.
if RELEASE[0] == 12:
    PUBLIC = {name: value for name, value in PUBLIC.items() if hasattr(ours, name)}
ENUMS = [name for name, value in PUBLIC.items() if hasattr(value, "__members__")]
STRUCTS = [name for name, value in PUBLIC.items() if hasattr(value, "from_ptr")]
CALLS = [name for name, value in PUBLIC.items() if callable(value) and not isinstance(value, type)]
BY_NAME = {function.name[4:].lower().replace("_", ""): function for function in FUNCTIONS}
NO_MEMBERS = ("ptr", "from_ptr", "from_buffer", "from_data", "opaque_data")

# docs/nvml.md gives the reasons.
OTHER_CALLS = {
    "device_get_gsp_firmware_version": "theirs gives the first character's code",
    "device_get_gpu_fabric_info_v4": "theirs has only the first clique",
    "device_get_nv_link_telemetry_samples_v1": "theirs has no way to pass the request",
    "device_get_vgpu_type_supported_placements": "theirs does not pass `mode`",
    "device_set_nvlink_device_low_power_threshold": "theirs does not pass `threshold`",
    "device_get_vgpu_metadata": "theirs gives an empty struct",
    "vgpu_instance_get_metadata": "theirs gives an empty struct",
    "vgpu_type_get_name": "theirs keeps the NUL at the end",
    "system_get_cper_v1": "theirs makes no room for the records",
}
if RELEASE[0] == 12:
    OTHER_CALLS["device_get_platform_info"] = "theirs asks for the first version"


def members(struct):
    return [name for name in dir(struct) if name[0] != "_" and name not in NO_MEMBERS]


def plain(value, guide):
    """`value` as plain Python. `guide` is their value, which says what to look at."""
    if isinstance(guide, np.ndarray):
        assert isinstance(value, np.ndarray)
        names = guide.dtype.names
        return (
            {name: plain(value[name], guide[name]) for name in names} if names else value.tolist()
        )
    if hasattr(guide, "from_ptr"):
        assert isinstance(value, getattr(ours, type(guide).__name__, object) | type(guide))
        is_list = hasattr(guide, "__len__") and len(guide) != 1
        items = [plain(*pair) for pair in zip(value, guide, strict=True)] if is_list else None
        pairs = {name: (getattr(value, name), getattr(guide, name)) for name in members(guide)}
        return items, {
            name: plain(*pair)
            for name, pair in pairs.items()
            if not is_list or isinstance(pair[1], np.ndarray)
        }
    if isinstance(guide, int | float | str | bytes | None):
        assert isinstance(value, type(guide))
        return value
    return [plain(one, other) for one, other in zip(value, guide, strict=True)]


def parameters(name):
    listed = re.match(r"\w+\((.*?)\)", getattr(theirs, name).__doc__)[1]
    return [parameter.split()[-1].lstrip("*") for parameter in listed.split(",") if parameter]


def argument(module, name, parameter, position, alive):
    special = {
        "nonce": bytes(range(1, 33)),
        "in_data": b"register",
        "hostname": "host",
        "uuid": b"GPU-".ljust(40, b"1") if name.endswith("uuidv") else "GPU-1",
        "values": [3, (4, 5)],
        "buffer_size": 5,
    }
    if parameter == "counters":
        return module.PRMCounter_v1(3)
    if parameter in special:
        return special[parameter]
    function = BY_NAME.get(name.replace("_", ""))
    by_name = {key.lower(): one for key, one in function.parameters.items()} if function else {}
    type_ = by_name.get(parameter.replace("_", ""))
    if not type_ or type_.kind != "pointer" or parameter == "dram_encryption":
        return 1 if parameter == "type" else 2 + position
    if type_.target.name == "char":
        return "text"
    if type_.target.kind != "record":
        return 2 + position
    alive.append(struct := getattr(ours, type_.target.name[4:-2])())
    if name in ("get_vgpu_compatibility", "device_set_nvlink_bw_mode"):
        return getattr(module, type(struct).__name__)()
    return struct.ptr


def call(module, name, standin):
    alive = []
    names = parameters(name)
    arguments = {one: argument(module, name, one, place, alive) for place, one in enumerate(names)}
    standin.calls.clear()
    result = getattr(module, name)(**arguments)
    asked = [one for one in standin.calls if "CudaDriverVersion" not in one.name] or standin.calls
    return result, asked[-1:]


def inputs(sent, guide):
    """What `guide` sets. They leave the rest as it lay on the stack, and choose their own room."""
    room = re.compile(r"length|size|.*[cC]ount|numProcArrayEntries|bufferSize|placementSize")
    if isinstance(guide, dict):
        names = [name for name in guide if guide[name] and not room.fullmatch(name)]
        return {name: inputs(sent.get(name), guide[name]) for name in names}
    return sent[: len(guide)] if isinstance(guide, bytes) else sent


def test_every_name_is_there():
    assert len(PUBLIC) > 600
    assert [name for name in PUBLIC if not hasattr(ours, name)] == []
    numbers = {name: value for name, value in PUBLIC.items() if isinstance(value, int)}
    assert {name: getattr(ours, name) for name in numbers} == numbers


@pytest.mark.parametrize("name", ENUMS)
def test_an_enum_has_their_members(name):
    wanted, found = getattr(theirs, name).__members__, getattr(ours, name).__members__
    # A few of their counts are those of an older header.
    wanted = {
        key: int(value) for key, value in wanted.items() if not key.endswith(("COUNT", "MAX"))
    }
    if RELEASE[0] == 12:
        # 12.9 alone gives other numbers to the fields from 251 on.
        wanted = {
            key: value
            for key, value in wanted.items()
            if key in found and (name != "FieldId" or value < 251)
        }
    assert wanted and {key: found.get(key) for key in wanted} == wanted
    first = next(iter(getattr(theirs, name)))
    assert RELEASE[0] == 12 or getattr(ours, name)(first).name == first.name


@pytest.mark.parametrize("name", STRUCTS)
def test_a_struct_has_their_members_and_layout(name):
    their_class, our_class = getattr(theirs, name), getattr(ours, name)
    assert hasattr(our_class, "__len__") == hasattr(their_class, "__len__")
    assert [member for member in members(their_class) if not hasattr(our_class, member)] == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if name.endswith("_dtype")])
def test_a_dtype_has_their_offsets(name):
    wanted, found = PUBLIC[name], getattr(ours, name)
    assert found.itemsize == wanted.itemsize
    assert {key: found.fields[key][1] for key in wanted.names} == {
        key: wanted.fields[key][1] for key in wanted.names
    }


@pytest.mark.parametrize("name", [name for name in CALLS if not name.startswith("check_")])
def test_a_function_makes_their_call_and_gives_their_result(name, standin):
    if name in OTHER_CALLS:
        pytest.skip(OTHER_CALLS[name])
    names = parameters(name)
    assert list(inspect.signature(getattr(ours, name)).parameters)[: len(names)] == names
    wanted, their_calls = call(theirs, name, standin)
    result, our_calls = call(ours, name, standin)
    assert [one.name for one in our_calls] == [one.name for one in their_calls]
    for mine, other in zip(our_calls, their_calls, strict=True):
        assert inputs(mine.inputs, mine.inputs) == inputs(other.inputs, mine.inputs)
    assert plain(result, wanted) == plain(wanted, wanted)


@pytest.mark.parametrize("status", [int(status) for status in ours.Return if status] + [555])
def test_a_failure_raises_their_exception(status, standin):
    standin.status = status
    raised = []
    for module in (theirs, ours):
        with pytest.raises(module.NvmlError) as caught:
            module.device_get_index(1)
        raised.append(caught.value)
        with pytest.raises(type(caught.value)):
            module.check_status(status)
    assert type(raised[1]) is getattr(ours, type(raised[0]).__name__)
    assert raised[1].status == raised[0].status == status
    assert type(pickle.loads(pickle.dumps(raised[1]))) is type(raised[1])
    assert ours.check_status_size(TOO_SMALL) == theirs.check_status_size(TOO_SMALL)


def exercise_lists(module):
    values = module.FieldValue(3)
    values.field_id = [1, 2, 3]
    values.scope_id[1] = 7
    values[2].timestamp = 9
    values[-1].value.ui_val[0] = 5
    one = module.FieldValue()
    one.field_id = 4
    data = np.zeros(2, module.field_value_dtype)
    module.FieldValue.from_data(data)[1].field_id = 6
    info = module.PciInfo()
    info.bus, info.bus_id = 3, "00:03"
    view = module.PciInfo.from_ptr(info.ptr, owner=info)
    copy = module.PciInfo.from_ptr(info.ptr)
    info.domain = 8
    return (
        [(each.field_id, each.scope_id, each.timestamp) for each in values],
        values.value.ui_val.tolist(),
        (len(values[1:]), values[1:].field_id.tolist(), len(one), one.field_id),
        (values == values[:], values[0] == values[1], int(one) == one.ptr),
        data["field_id"].tolist(),
        module.FieldValue.from_buffer(data.tobytes()).field_id.tolist(),
        (view.domain, copy.domain, copy.bus_id, view == info),
    )


def test_lists_of_structs_behave_as_theirs():
    assert exercise_lists(ours) == exercise_lists(theirs)
