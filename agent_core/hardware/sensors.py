"""The readings that go into a heartbeat."""

import asyncio
import contextlib
from concurrent.futures import Future
from dataclasses import dataclass

import psutil

from agent_core.hardware.nvidia import read_gpus
from agent_core.threads import in_background
from protocol.heartbeat import GpuState

_DRIVER_TIMEOUT_S = 3.0


@dataclass(frozen=True, slots=True)
class Readings:
    cpu_percent: float | None = None
    free_memory_mib: int | None = None
    gpus: tuple[GpuState, ...] = ()


class Sensors:
    def __init__(self) -> None:
        self._asking: Future[tuple[GpuState, ...]] | None = None
        psutil.cpu_percent()  # each reading covers the time since the one before

    async def read(self) -> Readings:
        # A driver that hangs keeps one thread, and is not asked again until it answers.
        if self._asking is None or self._asking.done():
            self._asking = in_background(read_gpus)
        gpus: tuple[GpuState, ...] = ()
        with contextlib.suppress(TimeoutError):
            gpus = await asyncio.wait_for(asyncio.wrap_future(self._asking), _DRIVER_TIMEOUT_S)
        return Readings(psutil.cpu_percent(), psutil.virtual_memory().available // 2**20, gpus)
