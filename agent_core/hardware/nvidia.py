"""The state of NVIDIA cards, through NVML."""

from collections.abc import Callable
from typing import Any

import pynvml

from protocol.fields import MAX_NAME_CHARS, one_line
from protocol.heartbeat import GpuState

_MIB = 1024 * 1024


def read_gpus() -> tuple[GpuState, ...]:
    """Nothing where there is no driver. NVML is closed again, so that a laptop's card can sleep."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return ()
    try:
        count = _ask(pynvml.nvmlDeviceGetCount) or 0
        handles = [_ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(count)]
        return tuple(_read(handle) for handle in handles if handle is not None)
    finally:
        _ask(pynvml.nvmlShutdown)


def _read(handle: object) -> GpuState:
    memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
    rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
    milliwatts = _ask(pynvml.nvmlDeviceGetPowerUsage, handle)
    return GpuState(
        vendor="nvidia",
        name=one_line(_ask(pynvml.nvmlDeviceGetName, handle) or "", MAX_NAME_CHARS) or "NVIDIA GPU",
        memory_mib=None if memory is None else memory.total // _MIB,
        free_memory_mib=None if memory is None else memory.free // _MIB,
        utilisation_percent=None if rates is None else rates.gpu,
        temperature_c=_ask(pynvml.nvmlDeviceGetTemperature, handle, pynvml.NVML_TEMPERATURE_GPU),
        power_w=None if milliwatts is None else milliwatts / 1000,
    )


def _ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except (pynvml.NVMLError, UnicodeDecodeError):
        return None
