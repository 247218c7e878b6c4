"""An enum's members are made on first use. Each test has a fresh process, where none was used."""

import sys

import pytest

from processes import succeeds

START = """
import copyreg, inspect, pickle
from cubind import driver as cu
enum, name = cu.CUmemLocationType, "CU_MEM_LOCATION_TYPE_DEVICE"
"""
FIRST_USES = [
    "enum.CU_MEM_LOCATION_TYPE_DEVICE",
    "getattr(enum, name.lower().upper())",
    "enum(1)",
    "enum[name]",
    "list(enum)[1]",
    "list(reversed(enum))[-2]",
    "enum.__members__[name]",
    "vars(enum)[name]",
    "inspect.getattr_static(enum, name)",
    "name in dir(enum) and enum(1)",
    "1 in enum and enum(1)",
    "len(enum) and enum(1)",
    "cu.CUmemLocation(type=1).type",
    "cu.CUmemLocation().type.CU_MEM_LOCATION_TYPE_DEVICE",
    "enum[copyreg.__newobj__(enum, 1).name]",
    r"pickle.loads(b'ccubind.driver\nCUmemLocationType\n(I1\ntR.')",
]
EVERY_ENUM = """
from cubind import driver as cu
enums = [x for x in vars(cu).values() if type(x) is type(cu.CUresult)]
assert len(enums) > 50
"""


@pytest.mark.parametrize("use", FIRST_USES)
def test_any_first_use_finds_the_member(use):
    code = f"{START}member = {use}\nprint(repr(member), member is vars(enum)[name] is enum(1))"
    assert succeeds(code) == "<CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE: 1> True\n"


def test_threads_that_start_at_once_get_the_same_members():
    succeeds(f"""{EVERY_ENUM}
import threading
from concurrent.futures import ThreadPoolExecutor
barrier = threading.Barrier(4)
def use(_):
    return [(barrier.wait(), list(enum))[1] for enum in enums]
with ThreadPoolExecutor(4) as pool:
    for found in pool.map(use, range(4)):
        assert all(x is getattr(type(x), x.name) for members in found for x in members)
""")


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="an allocation starts no collection there")
def test_the_collector_may_use_an_enum_during_its_first_use():
    succeeds(f"""{EVERY_ENUM}
import gc
found, held = [], []
gc.disable()
gc.callbacks.append(lambda *_: found.extend(enum))
for enum in enums:
    # With no spare tuple left, a new one starts a collection.
    held.extend([(x,) for x in range(3000)])
    gc.enable()
    len(enum)
    gc.disable()
gc.callbacks.clear()
assert found and all(x is getattr(type(x), x.name) for x in found)
""")
