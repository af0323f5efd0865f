"""The readings that go into a heartbeat."""

from dataclasses import dataclass

import psutil

from agent_core.hardware.detect import Detector
from agent_core.hardware.values import MIB
from agent_core.threads import off_loop
from protocol.heartbeat import GpuState


@dataclass(frozen=True, slots=True)
class Readings:
    cpu_percent: float | None = None
    free_memory_mib: int | None = None
    gpus: tuple[GpuState, ...] = ()


class Sensors:
    def __init__(self) -> None:
        self._detector = Detector()
        psutil.cpu_percent()  # each reading covers the time since the one before

    async def read(self) -> Readings:
        gpus = tuple(await off_loop(self._detector.gpus))
        return Readings(psutil.cpu_percent(), psutil.virtual_memory().available // MIB, gpus)
