"""The load: HTTP on bare sockets, so that it costs far less than what it measures."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import httptools
import psutil

from agent_core.hardware.values import MIB
from protocol.address import LOOPBACK_HOST
from protocol.errors import LendwattError

BROKEN = 0  # in place of a status: no reply, or one that stopped short

_PATIENCE_S = 60.0
_MOST_CONNECTIONS = 8000


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    port: int
    api_keys: Sequence[str]
    pid: int
    answered: Counter[int] = field(default_factory=Counter)  # by status, over all loads

    def mib(self) -> float:
        return psutil.Process(self.pid).memory_info().rss / MIB

    def peak_mib(self) -> float:
        """Since it started."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MIB

    def cpu_s(self) -> float:
        """Of all its threads, from Linux's clock for a process, which counts nanoseconds."""
        return time.clock_gettime(~self.pid << 3 | 2)


@dataclass(slots=True)
class Tally:
    statuses: Counter[int] = field(default_factory=Counter)
    latencies_s: list[float] = field(default_factory=list)  # of those that were answered
    refusals_s: list[float] = field(default_factory=list)
    events: int = 0
    last_failure: bytes = b""  # the end of its reply
    cpu_s: float = 0.0  # the server's
    wall_s: float = 0.0

    @property
    def answered(self) -> int:
        return self.statuses[200]


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[tuple[int, bytes]] | None = None
        self._parts: list[bytes] = []

    def ask(self, request: bytes) -> asyncio.Future[tuple[int, bytes]]:
        self._reply, self._parts = asyncio.get_running_loop().create_future(), []
        self.transport.write(request)
        return self._reply

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._parts.append(body)

    def on_message_complete(self) -> None:
        if not self._parser.should_keep_alive():
            self.transport.close()
        self._end(self._parser.get_status_code())

    def connection_lost(self, error: Exception | None) -> None:
        self._end(BROKEN)

    def _end(self, status: int) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result((status, b"".join(self._parts)))


class _Load:
    def __init__(self, target: Target, bodies: Iterator[bytes]) -> None:
        self.tally = Tally()
        self.idle: list[_Connection] = []
        self._target, self._bodies = target, bodies
        self._heads = itertools.cycle(
            f"POST /v1/chat/completions HTTP/1.1\r\nHost: {LOOPBACK_HOST}\r\n"
            f"Authorization: Bearer {key}\r\nContent-Type: application/json\r\n".encode()
            for key in target.api_keys
        )

    async def ask(self) -> None:
        body, began_s = next(self._bodies), time.perf_counter()
        request = b"%bContent-Length: %d\r\n\r\n%b" % (next(self._heads), len(body), body)
        try:
            connection = await self._connection()
        except OSError:
            self.tally.statuses[BROKEN] += 1
            return
        status, reply = await connection.ask(request)
        took_s = time.perf_counter() - began_s
        self.idle.append(connection)
        if status == 200 and not (b'"length"' in reply and reply.endswith((b"}", b"[DONE]\n\n"))):
            status = BROKEN
        if status != 200:
            self.tally.last_failure = reply[-300:]
        self.tally.statuses[status] += 1
        self.tally.events += reply.count(b"data: ")
        (self.tally.latencies_s if status == 200 else self.tally.refusals_s).append(took_s)

    async def _connection(self) -> _Connection:
        while self.idle:
            if not (connection := self.idle.pop()).transport.is_closing():
                return connection
        loop = asyncio.get_running_loop()
        return (await loop.create_connection(_Connection, LOOPBACK_HOST, self._target.port))[1]


@contextlib.asynccontextmanager
async def _loading(target: Target, bodies: Iterator[bytes]) -> AsyncIterator[_Load]:
    load, cpu_s, began_s = _Load(target, bodies), target.cpu_s(), time.perf_counter()
    try:
        async with asyncio.timeout(_PATIENCE_S):
            yield load
    except TimeoutError:
        raise LendwattError(f"{target.name} did not answer in {_PATIENCE_S:.0f} s.") from None
    finally:
        for connection in load.idle:
            connection.transport.abort()
    load.tally.cpu_s, load.tally.wall_s = target.cpu_s() - cpu_s, time.perf_counter() - began_s
    target.answered.update(load.tally.statuses)


async def flat_out(target: Target, bodies: Iterator[bytes], clients: int, seconds: float) -> Tally:
    """Each client asks at least once, and again as soon as it has its answer."""

    async def keep_asking() -> None:
        await load.ask()
        while time.perf_counter() < until_s:
            await load.ask()

    async with _loading(target, bodies) as load:
        until_s = time.perf_counter() + seconds
        await asyncio.gather(*(keep_asking() for _ in range(clients)))
    return load.tally


async def at_rate(target: Target, bodies: Iterator[bytes], per_s: float, seconds: float) -> Tally:
    """Requests come at random, whether or not the earlier ones have been answered."""
    chance, waiting = random.Random(1), set[asyncio.Task[None]]()
    async with _loading(target, bodies) as load:
        due_s = time.perf_counter()
        for _ in range(max(round(per_s * seconds), 1)):
            if (wait_s := due_s - time.perf_counter()) > 0:
                await asyncio.sleep(wait_s)
            due_s += chance.expovariate(per_s)
            if len(waiting) >= _MOST_CONNECTIONS:
                load.tally.statuses[BROKEN] += 1
                continue
            waiting.add(task := asyncio.create_task(load.ask()))
            task.add_done_callback(waiting.discard)
        await asyncio.gather(*waiting)
    return load.tally


def all_answered(target: Target, tally: Tally) -> Tally:
    if set(tally.statuses) != {200}:
        found = f"{dict(tally.statuses)}, {tally.last_failure!r}"
        raise LendwattError(f"{target.name} failed under load. By status: {found}")
    return tally
