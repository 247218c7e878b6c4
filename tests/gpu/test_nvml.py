"""cubind.nvml gives what pynvml gives. Only the getters listed here are called."""

import contextlib
import ctypes
import json
import subprocess
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from clients.both_ways import FOLDER, LAUNCHERS
from cubind import driver, nvml

OF_THE_SYSTEM = """
    device_get_count get_excluded_device_count get_vgpu_version system_get_conf_compute_capabilities
    system_get_conf_compute_gpus_ready_state system_get_conf_compute_key_rotation_threshold_info
    system_get_conf_compute_state system_get_cuda_driver_version system_get_cuda_driver_version_v2
    system_get_driver_branch system_get_driver_version system_get_hic_version
    system_get_nvml_version system_get_nvlink_bw_mode unit_get_count
"""
# Each is device_get_NAME, with these arguments after the device.
OF_A_DEVICE = {
    (): """
    accounting_buffer_size accounting_mode accounting_pids active_vgpus adaptive_clock_info_status
    addressing_mode architecture attributes_v2 auto_boosted_clocks_enabled bar1_memory_info board_id
    board_part_number brand bridge_chip_info bus_type c2c_mode_info_v clk_mon_status
    compute_instance_id compute_mode compute_running_processes_v3 conf_compute_mem_size_info
    conf_compute_protected_memory_usage cooler_info creatable_vgpus cuda_compute_capability
    curr_pcie_link_generation curr_pcie_link_width current_clock_freqs current_clocks_event_reasons
    decoder_utilization default_ecc_mode display_active display_mode dram_encryption_mode
    dynamic_pstates_info ecc_mode encoder_sessions encoder_stats encoder_utilization
    enforced_power_limit fbc_sessions fbc_stats fan_speed gpc_clk_min_max_vf_offset
    gpc_clk_vf_offset gpu_instance_id gpu_max_pcie_link_generation gpu_operation_mode
    graphics_running_processes_v3 grid_licensable_features_v4 gsp_firmware_mode gsp_firmware_version
    host_vgpu_mode hostname_v1 index inforom_configuration_checksum inforom_image_version irq_num
    jpg_utilization last_bbx_flush_time mps_compute_running_processes_v3 margin_temperature
    max_mig_device_count max_pcie_link_generation max_pcie_link_width mem_clk_min_max_vf_offset
    mem_clk_vf_offset memory_bus_width memory_info mig_mode min_max_fan_speed minor_number module_id
    multi_gpu_board name num_fans num_gpu_cores numa_node_id ofa_utilization pci_info_v3
    pcie_link_max_speed pcie_replay_counter pcie_speed pdi performance_modes performance_state
    persistence_mode pgpu_metadata_string power_management_default_limit power_management_limit
    power_management_limit_constraints power_management_mode power_source power_state power_usage
    remapped_rows repair_status retired_pages_pending_status row_remapper_histogram serial
    supported_clocks_event_reasons supported_event_types supported_memory_clocks
    supported_performance_states supported_vgpus total_energy_consumption uuid
    unrepairable_memory_flag_v1 utilization_rates vbios_version vgpu_heterogeneous_mode
    vgpu_scheduler_capabilities vgpu_scheduler_state virtualization_mode
    """,
    (0,): """
    api_restriction applications_clock default_applications_clock max_customer_boost_clock
    clock_info max_clock_info encoder_capacity fan_control_policy_v2 fan_speed_v2 target_fan_speed
    gpu_instance_profile_info_v inforom_version mig_device_handle_by_index nvlink_remote_device_type
    nvlink_remote_pci_info_v2 nvlink_state nvlink_version retired_pages temperature
    temperature_threshold temperature_v thermal_settings vgpu_capabilities
    """,
    (0, 0): """
    clock detailed_ecc_errors total_ecc_errors min_max_clock_of_p_state nvlink_capability
    nvlink_error_counter
    """,
    (0, 0, 2): "memory_error_counter",
    (4,): "cpu_affinity",
    (4, 0): "cpu_affinity_within_scope memory_affinity",
    (50,): "topology_nearest_gpus",
}
# pynvml takes these structs from its caller: {getter: (its class, its version)}.
FILLED_IN = {
    "gpu_fabric_info_v": ("c_nvmlGpuFabricInfo_v3_t", "nvmlGpuFabricInfo_v3"),
    "nvlink_bw_mode": ("c_nvmlNvlinkGetBwMode_v1_t", "nvmlNvlinkGetBwMode_v1"),
    "pci_info_ext": ("nvmlPciInfoExt_v1_t", "nvmlPciInfoExt_v1"),
    "platform_info": ("c_nvmlPlatformInfo_v2_t", "nvmlPlatformInfo_v2"),
    "sram_ecc_error_status": ("c_nvmlEccSramErrorStatus_v1_t", "nvmlEccSramErrorStatus_v1"),
}
# What pynvml keeps of our result, which is as cuda.bindings gives it.
KEPT = {
    "get_vgpu_version": lambda both: [(one.min_version, one.max_version) for one in both],
    "device_get_addressing_mode": lambda mode: mode.value,
    "device_get_cooler_info": lambda info: [info.signal_type, info.target],
    "device_get_default_ecc_mode": lambda mode: [mode],
    # pynvml asks for the second version, and the third has an empty name in cuda.bindings too.
    "device_get_gpu_instance_profile_info_v": lambda info: SimpleNamespace(
        **{name: getattr(info, name) for name in dir(info) if name != "name" and name[0] != "_"}
    ),
    "device_get_pgpu_metadata_string": lambda text: (text, None),
    "device_get_repair_status": lambda its: [
        its.b_channel_repair_pending,
        its.b_tpc_repair_pending,
    ],
    "device_get_supported_performance_states": lambda states: [one for one in states if one != 32],
    "device_get_thermal_settings": lambda settings: list(settings.sensor),
}
GETTERS = [(name, None) for name in OF_THE_SYSTEM.split()] + [
    (f"device_get_{name}", arguments)
    for arguments, names in [*OF_A_DEVICE.items(), ((), " ".join(FILLED_IN))]
    for name in names.split()
]


def bare(name):
    return name.lower().replace("_", "")


@pytest.fixture(scope="module")
def pynvml():
    pynvml = pytest.importorskip("pynvml")
    pynvml.nvmlInit()
    nvml.init_v2()
    yield pynvml
    nvml.shutdown()
    pynvml.nvmlShutdown()


def assert_agree(ours, theirs):
    """Where both have a member, it is the same. pynvml gives None for a value that is absent."""
    if isinstance(theirs, ctypes._SimpleCData):
        theirs = theirs.value
    if isinstance(theirs, ctypes._Pointer):
        theirs = ctypes.cast(theirs, ctypes.c_void_p).value
    if isinstance(theirs, str) and isinstance(ours, int):
        theirs = ord(theirs)  # pynvml takes a number of one byte for a character
    if isinstance(theirs, bytes | str):
        ours = ours if isinstance(ours, str) else bytes(ours).split(b"\0")[0].decode("latin-1")
        theirs = (theirs if isinstance(theirs, str) else theirs.decode("latin-1")).rstrip("\0")
    if isinstance(theirs, list | tuple | ctypes.Array):
        ours = ours.tolist() if isinstance(ours, np.ndarray) else list(ours)
        # An array in a struct is cut to its count here.
        assert len(ours) == len(theirs) or isinstance(theirs, ctypes.Array)
        for pair in zip(ours, theirs, strict=False):
            assert_agree(*pair)
    elif isinstance(theirs, int | float | str | None):
        ours = ours[0] if isinstance(ours, np.ndarray) else ours
        assert ours == theirs or None in (ours, theirs)
    else:
        names = (
            [name for name, *_ in theirs._fields_] if hasattr(theirs, "_fields_") else vars(theirs)
        )
        if isinstance(ours, int | str):
            assert ours in [getattr(theirs, name) for name in names]
            return
        members = {bare(name): name for name in dir(ours)}
        shared = [name for name in names if bare(name) in members and name != "version"]
        assert shared
        for name in shared:
            assert_agree(getattr(ours, members[bare(name)]), getattr(theirs, name))


def outcome(function):
    try:
        return function()
    except nvml.NvmlError as error:
        return ["status", error.status]
    except sys.modules["pynvml"].NVMLError as error:
        return ["status", error.value]


def ask(pynvml, name, arguments):
    functions = {bare(key): value for key, value in vars(pynvml).items() if callable(value)}
    function = functions.get(f"nvml{bare(name)}") or functions[f"nvml{bare(name[:-3])}"]
    if arguments is None:
        return function()
    device = pynvml.nvmlDeviceGetHandleByIndex(0)
    if not (filled := FILLED_IN.get(name.removeprefix("device_get_"))):
        return function(device, *arguments)
    struct = getattr(pynvml, filled[0])()
    struct.version = getattr(pynvml, filled[1])
    function(device, ctypes.byref(struct))
    return struct


@pytest.mark.parametrize(("name", "arguments"), GETTERS, ids=[name for name, _ in GETTERS])
def test_a_getter_agrees_with_pynvml(pynvml, name, arguments):
    """A reading such as the power may change between two calls, so it has several tries."""
    if not hasattr(nvml, name):
        pytest.skip("this release of CUDA lacks it")
    given = () if arguments is None else (nvml.device_get_handle_by_index_v2(0), *arguments)
    for _ in range(10):
        ours = outcome(lambda: KEPT.get(name, lambda all_: all_)(getattr(nvml, name)(*given)))
        theirs = outcome(lambda: ask(pynvml, name, arguments))
        if name == "device_get_topology_nearest_gpus" and not len(ours):
            pytest.skip("pynvml fails where there is no other GPU")
        with contextlib.suppress(AssertionError):
            assert_agree(ours, theirs)
            break
    print(f"{name}: {ours!r:.300}, and in pynvml {theirs!s:.300}")
    assert_agree(ours, theirs)


def test_cuda_core_system_gives_the_same_answers_under_the_switch():
    if not find_spec("cuda") or not find_spec("cuda.core"):
        pytest.skip("cuda-core is not installed")
    if driver.CUDA_VERSION < 13000:
        pytest.skip("the switch leaves NVML to NVIDIA's package")
    answers = {}
    for package, launcher in LAUNCHERS.items():
        command = [sys.executable, *launcher, FOLDER / "asks_cuda_core_system.py"]
        answers[package] = json.loads(subprocess.check_output(command))
        assert answers[package].pop("module") == f"{package}.nvml"
    print(answers["cubind"])
    assert answers["cubind"] == answers["cuda.bindings"]
