"""What cubind.nvml promises beyond NVIDIA's package."""

import gc
import subprocess
import sys

import pytest

from cubind import nvml
from cubind.safe import nvml as safe
from described import RELEASE
from model import ITEMS


@pytest.mark.parametrize("items", [0, 1, 2, 500])
def test_a_list_comes_back_whole(items, standin):
    standin.items = items
    assert len(nvml.device_get_compute_running_processes_v3(1)) == items
    assert len(nvml.device_get_accounting_pids(1)) == items
    assert len(safe.nvmlDeviceGetAccountingPids(1)) == items


def test_a_list_may_grow_between_the_calls(standin, monkeypatch):
    sizes = iter([ITEMS, 100, 1000])
    monkeypatch.setattr(standin, "needed", lambda *_: next(sizes, 1000))
    assert len(nvml.device_get_compute_running_processes_v3(1)) == 1000


def test_every_version_that_the_header_defines_is_filled_in():
    classes = {value for value in vars(nvml).values() if hasattr(value, "from_ptr")}
    versioned = [one for one in classes if "_v" in one.__name__ and hasattr(one, "version")]
    assert len(versioned) > 30
    assert [one.__name__ for one in versioned if not one().version] == []


@pytest.mark.parametrize(
    ("create", "destroy"),
    [("nvmlEventSetCreate", "nvmlEventSetFree"), ("nvmlGpmSampleAlloc", "nvmlGpmSampleFree")],
)
def test_an_owner_frees_once(create, destroy, standin):
    with getattr(safe, create)() as owner:
        pass
    owner.close()
    getattr(safe, create)()
    gc.collect()
    assert [call.name for call in standin.calls] == [create, destroy] * 2


def test_a_slip_raises_before_the_call(standin):
    with pytest.raises(TypeError):
        nvml.device_get_name("0")
    with pytest.raises(OverflowError):
        nvml.device_get_handle_by_index_v2(-1)
    with pytest.raises(IndexError):
        nvml.FieldValue(2)[2]
    assert standin.calls == []


def test_a_column_keeps_its_structs_alive():
    wanted = nvml.device_get_compute_running_processes_v3(1).pid.tolist()
    column = nvml.device_get_compute_running_processes_v3(1).pid
    others = [nvml.ProcessInfo(ITEMS) for _ in range(100)]
    assert column.tolist() == wanted and not others[0].pid.any()


def test_the_switch_gives_a_module_with_all_the_names_of_nvidias():
    """cuda.core imports names that CUDA 12's header lacks."""
    pytest.importorskip("cuda.bindings.nvml")
    code = "from cuda.bindings import nvml; print(nvml.__name__, nvml.ResetTypeNotSupportedError)"
    said = subprocess.check_output([sys.executable, "-m", "cubind", "run", "-c", code], text=True)
    assert said.split()[0] == ("cubind.nvml" if RELEASE[0] > 12 else "cuda.bindings.nvml")
