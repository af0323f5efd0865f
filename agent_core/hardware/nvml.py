"""NVIDIA cards, through NVML."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import pynvml

from agent_core.hardware import nvidia_figures
from agent_core.hardware.families import completed
from agent_core.hardware.seldom import Seldom
from agent_core.hardware.values import MIB, label, number
from protocol.heartbeat import GpuState, Sensor

RESTART_AFTER_S = 30.0  # once a card has stopped answering

_THERMAL_REASONS = 0x60  # software and hardware slowdown for heat; a power cap is another bit
_ARCHITECTURES = {  # under nvidia-smi's names
    2: "Kepler",
    3: "Maxwell",
    4: "Pascal",
    5: "Volta",
    6: "Turing",
    7: "Ampere",
    8: "Ada Lovelace",
    9: "Hopper",
    10: "Blackwell",
    13: "Rubin",
}


@dataclass(frozen=True, slots=True)
class Card:
    handle: object
    gpu: GpuState  # only what never changes


class Session:
    """NVML stays open, since starting it costs far more than asking it. It counts its users."""

    def __init__(self) -> None:
        self._cards = Seldom(self._start)
        self._started = self._failing = False

    def cards(self, now_s: float) -> list[Card]:
        """Empty if NVML does not start."""
        return self._cards.answer(now_s, RESTART_AFTER_S if self._failing else math.inf)

    def gpus(self, now_s: float) -> list[GpuState]:
        gpus = [*map(_read, self.cards(now_s))]
        self._failing = any(g.temperature_c is None and g.utilisation_percent is None for g in gpus)
        return gpus

    def close(self) -> None:
        if self._started:
            self._stop()
            self._cards.forget()

    def _start(self) -> list[Card]:
        self._stop()
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError:
            return []
        self._started = True
        count = ask(pynvml.nvmlDeviceGetCount) or 0
        handles = [ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(count)]
        cards = [Card(handle, _describe(handle)) for handle in handles if handle is not None]
        if not cards:
            self._stop()
        return cards

    def _stop(self) -> None:
        if self._started:
            self._started = False
            ask(pynvml.nvmlShutdown)


def with_load(card: Card) -> GpuState:
    rates = ask(pynvml.nvmlDeviceGetUtilizationRates, card.handle)
    encoder = ask(pynvml.nvmlDeviceGetEncoderUtilization, card.handle)
    decoder = ask(pynvml.nvmlDeviceGetDecoderUtilization, card.handle)
    return msgspec.structs.replace(
        card.gpu,
        utilisation_percent=rates and number(rates.gpu),
        encoder_percent=encoder and number(encoder[0]),
        decoder_percent=decoder and number(decoder[0]),
    )


def ask(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except (pynvml.NVMLError, UnicodeDecodeError):
        return None


def _describe(handle: object) -> GpuState:
    version = ask(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    capability = version and number("{}.{}".format(*version))
    gpu = GpuState(
        vendor="nvidia",
        name=label(ask(pynvml.nvmlDeviceGetName, handle)),
        architecture=_ARCHITECTURES.get(ask(pynvml.nvmlDeviceGetArchitecture, handle)),
        compute_capability=capability,
        bandwidth_gb_s=nvidia_figures.bandwidth_gb_s(
            ask(pynvml.nvmlDeviceGetMemoryBusWidth, handle),
            ask(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_MEM),
        ),
        fp16_tflops=nvidia_figures.fp16_tflops(
            capability,
            ask(pynvml.nvmlDeviceGetNumGpuCores, handle),
            ask(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM),
        ),
    )
    return completed(gpu, None)


def _read(card: Card) -> GpuState:
    handle = card.handle
    memory = ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
    reasons = ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
    if reasons is None:  # its name in older drivers
        reasons = ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
    core = ask(pynvml.nvmlDeviceGetTemperature, handle, pynvml.NVML_TEMPERATURE_GPU)
    return msgspec.structs.replace(
        with_load(card),
        driver=label(ask(pynvml.nvmlSystemGetDriverVersion)),
        memory_mib=memory.total // MIB if memory and memory.total else None,
        free_memory_mib=memory.free // MIB if memory and memory.total else None,
        temperature_c=number(core),
        other_sensors=_memory_sensor(handle),
        heat_throttled=None if reasons is None else bool(reasons & _THERMAL_REASONS),
        power_w=number(ask(pynvml.nvmlDeviceGetPowerUsage, handle), 1000),
    )


def _memory_sensor(handle: object) -> tuple[Sensor, ...]:
    fields = ask(pynvml.nvmlDeviceGetFieldValues, handle, [pynvml.NVML_FI_DEV_MEMORY_TEMP])
    answered = fields is not None and fields[0].nvmlReturn == pynvml.NVML_SUCCESS
    if not answered or not (celsius := number(fields[0].value.uiVal)):  # zero is no sensor either
        return ()
    threshold = pynvml.NVML_TEMPERATURE_THRESHOLD_MEM_MAX
    limit = number(ask(pynvml.nvmlDeviceGetTemperatureThreshold, handle, threshold))
    return (Sensor("memory", celsius, limit or None),)
