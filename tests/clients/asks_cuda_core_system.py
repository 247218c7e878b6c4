"""Prints what cuda.core.system says about the first GPU. Each question only reads."""

import json

from cuda.bindings import nvml
from cuda.core import system

STEADY = """
    system.get_driver_branch() system.get_kernel_mode_driver_version() system.get_nvml_version()
    system.get_user_mode_driver_version() system.get_num_devices() system.Device.get_device_count()
    gpu.index gpu.uuid gpu.pci_bus_id gpu.numa_node_id gpu.arch gpu.name gpu.brand gpu.serial
    gpu.module_id gpu.minor_number gpu.is_c2c_enabled gpu.is_persistence_mode_enabled
    gpu.cuda_compute_capability gpu.addressing_mode gpu.mig.is_mig_device gpu.mig.mode
    gpu.mig.pending_mode gpu.mig.device_count gpu.is_auto_boosted_clocks_enabled
    gpu.supported_clock_event_reasons gpu.cooler.signal_type gpu.attributes.multiprocessor_count
    gpu.is_display_connected gpu.is_display_active gpu.num_fans gpu.inforom.image_version
    gpu.inforom.configuration_checksum gpu.inforom.board_part_number gpu.bar1_memory_info.total
    gpu.memory_info.total gpu.memory_info.reserved gpu.pci_info.bus gpu.pci_info.bus_id
    gpu.pci_info.vendor_id gpu.pci_info.device_id gpu.pci_info.base_class
    gpu.pci_info.max_link_width gpu.pci_info.max_link_generation gpu.supported_pstates
    gpu.repair_status.tpc_repair_pending len(gpu.dynamic_pstates_info)
    gpu.dynamic_pstates_info[0].is_present gpu.get_cpu_affinity() gpu.get_memory_affinity()
    gpu.get_supported_event_types() gpu.get_nvlink_count() gpu.get_nvlink(0).version
    gpu.get_nvlink(0).state gpu.get_clock("sm").get_max_mhz()
    gpu.get_clock("memory").get_min_max_clock_of_pstate_mhz(0)
    gpu.temperature.get_threshold("shutdown")
    gpu.get_clock("graphics").get_offsets(0).max_offset_mhz
    gpu.get_field_values([1,2]).get_all_values() gpu.get_field_values([1])[0].value
    gpu.temperature.get_thermal_settings("all")[0].controller system.Device(uuid=gpu.uuid).index
    system.Device(pci_bus_id=gpu.pci_bus_id).index
"""
CHANGING = """
    gpu.memory_info.used gpu.performance_state gpu.current_clock_event_reasons gpu.utilization.gpu
    gpu.temperature.get_sensor() gpu.temperature.margin gpu.get_clock("sm").get_current_mhz()
    gpu.compute_running_processes
"""


def answer(question, names):
    try:
        return eval(question, names)
    except Exception as error:
        return f"raises {type(error).__name__}"


names = {"system": system, "gpu": system.Device(index=0)}
answers = {question: repr(answer(question, names)) for question in STEADY.split()}
answers |= {question: type(answer(question, names)).__name__ for question in CHANGING.split()}
print(json.dumps(answers | {"module": nvml.__name__}))
