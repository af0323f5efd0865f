"""Instant machines on the real protocol, all in one process.

It reads its orders as a line of JSON, and prints a line each time that all are in the pool.
They find the pool, prove themselves, beat and back off as agents do.
"""

import asyncio
import contextlib
import random
import ssl
import sys
import time
from typing import Any

import msgspec
import uvloop

from agent_core.pool.backoff import retry_delay_s
from agent_core.pool.route import CONNECT_TIMEOUT_S
from benchmarks.relay.machine import Link, Machine
from benchmarks.relay.workload import STEP_S
from protocol import handshake
from protocol.address import Address
from server.sockets import allow_many_sockets

_JOINING_AT_ONCE = 64
_OPEN_S, _HANDSHAKE_S = 10.0, 20.0


class Orders(msgspec.Struct, frozen=True):
    address: str
    fingerprint: bytes
    names: list[str]
    seed: str
    token_ids: list[int]


class _Fleet:
    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self.stepping: set[Link] = set()
        self.present = 0
        self._address = Address.parse(orders.address)
        self._know_pool: set[Machine] = set()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        # OpenSSL's usual first choice. A system may prefer P-384, which costs six times as much.
        self.tls.set_ecdh_curve("X25519")
        self._door = asyncio.Semaphore(_JOINING_AT_ONCE)

    async def run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(_unless_given_up)
        async with asyncio.TaskGroup() as machines:
            for name in (orders := self.orders).names:
                machine = Machine(name, orders.seed, orders.fingerprint, orders.token_ids)
                machines.create_task(self._live(machine))
            while True:
                await asyncio.sleep(STEP_S)
                for link in list(self.stepping):
                    link.step()

    async def _live(self, machine: Machine) -> None:
        failures, has_joined = 0, False
        while True:
            with contextlib.suppress(OSError):
                # People join over weeks, but after a restart nothing spaces them out.
                async with contextlib.nullcontext() if has_joined else self._door:
                    link = await self._connect(machine)
                self.present, failures, has_joined = self.present + 1, 0, True
                if self.present == len(self.orders.names):
                    print("all in", flush=True)
                await link.beat_until_lost()
                self.present -= 1
            await asyncio.sleep(retry_delay_s(failures, random.random()))
            failures += 1

    async def _connect(self, machine: Machine) -> Link:
        """As an agent's `Opener`: straight to a known pool, or else by way of its certificate."""
        began_s = time.monotonic()
        if machine in self._know_pool:
            with contextlib.suppress(OSError):
                return await self._open(machine)
            if time.monotonic() - began_s >= CONNECT_TIMEOUT_S:
                self._know_pool.remove(machine)
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            (await self._dial(asyncio.Protocol())).close()
        link = await self._open(machine)
        self._know_pool.add(machine)
        return link

    async def _dial(self, protocol: asyncio.Protocol) -> asyncio.Transport:
        loop, address = asyncio.get_running_loop(), self._address
        host, port, tls = address.host, address.port, self.tls if address.tls else None
        return (await loop.create_connection(lambda: protocol, host, port, ssl=tls))[0]

    async def _open(self, machine: Machine) -> Link:
        link = Link(machine, f"ws://{self._address.authority}{handshake.LINK_PATH}", self.stepping)
        async with asyncio.timeout(_OPEN_S):
            transport = await self._dial(link)
        async with asyncio.timeout(_HANDSHAKE_S):
            try:
                if not await link.heard:
                    raise ConnectionResetError
            except BaseException:
                transport.abort()
                raise
        return link


def _unless_given_up(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop complains of each TLS handshake that has timed out or been reset."""
    is_reset = isinstance(context.get("exception"), ConnectionResetError)
    if not is_reset and context["message"] != "Fatal error on SSL protocol":
        loop.default_exception_handler(context)


if __name__ == "__main__":
    allow_many_sockets()
    uvloop.run(_Fleet(msgspec.json.decode(sys.stdin.readline(), type=Orders)).run())
