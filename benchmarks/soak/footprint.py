"""The memory and file handles of the servers' processes, over time."""

import asyncio
import contextlib
import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping

import psutil

from agent_core.hardware.values import MIB
from benchmarks.cluster.programs import Daemon
from benchmarks.soak.memory import Sample

_EVERY_S = 1.0
_PARTS = 6
_POOLED = 7  # connections to PostgreSQL, opened as they are needed: five readers, a writer, a pulse


class Footprints:
    def __init__(self, daemons: Mapping[str, Daemon], postgres_port: int) -> None:
        self.samples: defaultdict[str, list[Sample]] = defaultdict(list)
        self._daemons, self._postgres_port = daemons, postgres_port

    def handles_now(self) -> dict[str, int]:
        running = ((name, daemon) for name, daemon in self._daemons.items() if daemon.running)
        return {name: self._unpooled(psutil.Process(daemon.pid)) for name, daemon in running}

    async def keep_sampling(self) -> None:
        while True:
            for name, daemon in self._daemons.items():
                with contextlib.suppress(psutil.Error):  # it is being restarted
                    process = psutil.Process(daemon.pid)
                    mib, handles = process.memory_info().rss / MIB, process.num_fds()
                    self.samples[name].append(Sample(time.monotonic(), mib, handles))
            await asyncio.sleep(_EVERY_S)

    def report(self) -> dict[str, dict[str, list[float]]]:
        """The median of each sixth of the run."""
        every = self.samples.items()
        return {
            "memory_mib": {name: _medians([s.memory_mib for s in its]) for name, its in every},
            "file_handles": {name: _medians([s.handles for s in its]) for name, its in every},
        }

    def _unpooled(self, process: psutil.Process) -> int:
        ports = [each.raddr.port for each in process.net_connections() if each.raddr]
        return process.num_fds() - min(ports.count(self._postgres_port), _POOLED)


def _medians(values: list[float]) -> list[float]:
    edges = [len(values) * part // _PARTS for part in range(_PARTS + 1)]
    parts = filter(None, (values[start:end] for start, end in itertools.pairwise(edges)))
    return [round(statistics.median(part), 1) for part in parts]
