"""The few names of cubind.nvml that no rule can state, as cuda.bindings.nvml has them."""

from __future__ import annotations

from cubind import nvml

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    Fields = nvml.FieldValue | Sequence[int | tuple[int, int]]
    # CUDA 12 lacks all that is ignored in this file, and does not import the functions that use it.
    Counters: TypeAlias = nvml.PRMCounter_v1  # type: ignore[attr-defined, name-defined, unused-ignore]

NvmlMemoryError = nvml.MemoryError
NvmlTimeoutError = nvml.TimeoutError
GRID_LICENSE_FEATURE_MAX_COUNT: int = nvml.NVML_GRID_LICENSE_FEATURE_MAX_COUNT
MAX_GPU_UTILIZATIONS: int = nvml.NVML_MAX_GPU_UTILIZATIONS
# Clients ask about this many links, and a driver older than the header refuses any more.
NVLINK_MAX_LINKS: int = min(nvml.NVML_NVLINK_MAX_LINKS, 18)


def check_status(status: int) -> int:
    """Raises the exception for a status that is a failure."""
    if status:
        raise vars(nvml)["_error"](status, None)
    return 0


def check_status_size(status: int) -> int:
    """Like check_status, but it lets a status pass that asks for more room."""
    return 0 if status == nvml.Return.ERROR_INSUFFICIENT_SIZE else check_status(status)


def _field_values(values: Fields) -> nvml.FieldValue:
    if isinstance(values, nvml.FieldValue):
        return values
    fields = nvml.FieldValue(len(values))
    for field, value in zip(fields, values, strict=True):
        field.field_id, field.scope_id = value if isinstance(value, tuple) else (value, 0)
    return fields


def device_get_field_values(device: int, values: Fields) -> nvml.FieldValue:
    """Fills in `values`, which may also be a list of field ids or of (field id, scope id)."""
    fields = _field_values(values)
    if fields:
        nvml._device_get_field_values(device, len(fields), fields)
    return fields


def device_clear_field_values(device: int, values: Fields) -> None:
    """Clears the fields, which are given as for device_get_field_values."""
    fields = _field_values(values)
    if fields:
        nvml._device_clear_field_values(device, len(fields), fields)


def device_read_prm_counters_v1(device: int, counters: Counters) -> Counters:
    """Fills in the counters' values."""
    request = nvml.PRMCounterList_v1(counters=counters)  # type: ignore[attr-defined, unused-ignore]
    nvml._device_read_prm_counters_v1(device, request)  # type: ignore[attr-defined, unused-ignore]
    filled = request.counters
    counters["counter_value"][...] = filled["counter_value"]
    return counters


def system_event_set_wait(
    event_set: int, timeout_ms: int, buffer_size: int
) -> nvml.SystemEventData_v1:
    """Waits for events, and gives at most `buffer_size` of them."""
    request = nvml._system_event_set_wait(event_set, timeout_ms, buffer_size)
    return request.data[: request.num_event]
