"""NVIDIA cards, through NVML."""

from collections.abc import Callable
from typing import Any

import pynvml

from agent_core.hardware.families import completed
from agent_core.hardware.values import MIB, label, number
from protocol.heartbeat import GpuState

_THERMAL_REASONS = 0x60  # software and hardware slowdown for heat; a power cap is another bit


def read_gpus() -> list[GpuState] | None:
    """None if NVML does not start. It is closed again, so that a laptop's card can sleep."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    try:
        driver = label(_ask(pynvml.nvmlSystemGetDriverVersion))
        count = _ask(pynvml.nvmlDeviceGetCount) or 0
        handles = [_ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(count)]
        return [_read(handle, driver) for handle in handles if handle is not None]
    finally:
        _ask(pynvml.nvmlShutdown)


def _read(handle: object, driver: str | None) -> GpuState:
    memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
    rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
    capability = _ask(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    encoder = _ask(pynvml.nvmlDeviceGetEncoderUtilization, handle)
    decoder = _ask(pynvml.nvmlDeviceGetDecoderUtilization, handle)
    reasons = _ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
    if reasons is None:  # its name in older drivers
        reasons = _ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
    core = _ask(pynvml.nvmlDeviceGetTemperature, handle, pynvml.NVML_TEMPERATURE_GPU)
    gpu = GpuState(
        vendor="nvidia",
        name=label(_ask(pynvml.nvmlDeviceGetName, handle)),
        compute_capability=capability and number("{}.{}".format(*capability)),
        driver=driver,
        memory_mib=memory.total // MIB if memory and memory.total else None,
        free_memory_mib=memory.free // MIB if memory and memory.total else None,
        utilisation_percent=rates and number(rates.gpu),
        encoder_percent=encoder and number(encoder[0]),
        decoder_percent=decoder and number(decoder[0]),
        temperature_c=number(core),
        heat_throttled=None if reasons is None else bool(reasons & _THERMAL_REASONS),
        power_w=number(_ask(pynvml.nvmlDeviceGetPowerUsage, handle), 1000),
    )
    return completed(gpu, None)


def _ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except (pynvml.NVMLError, UnicodeDecodeError):
        return None
