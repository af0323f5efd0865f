"""The agent: stays connected to its pool, reports to it, and hands its jobs to the lender."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Awaitable, Callable

from agent_core.hardware.sensors import Readings, Sensors
from agent_core.lender import Lender
from agent_core.pool.backoff import FIRST_DELAY_S, retry_delay_s
from agent_core.pool.client import PoolClient
from agent_core.pool.link import Identity, Link, open_link
from agent_core.pool.membership import Contact
from agent_core.pool.route import CONNECT_TIMEOUT_S, Route, Unreachable, find_route
from agent_core.status import AgentState, Status, explain
from agent_core.threads import off_loop
from protocol.address import Address, is_loopback
from protocol.errors import ProtocolViolation
from protocol.fields import one_line
from protocol.handshake import Models, Welcome
from protocol.heartbeat import HEARTBEAT_INTERVAL_S, Heartbeat
from protocol.invite import MAX_ADDRESSES
from protocol.jobs import GENERATE, Cancel, Frame, Job

_STEADY_LINK_S = 10.0  # after a link that lasted this long, waiting starts from the shortest again

log = logging.getLogger(__name__)


class Agent:
    def __init__(
        self,
        contact: Contact,
        identity: Identity,
        lender: Lender | None,
        on_welcome: Callable[[Welcome], Awaitable[None]] | None = None,
    ) -> None:
        self._contact = contact
        self._identity = identity
        self._lender = lender
        self._on_welcome = on_welcome
        self._welcome: Welcome | None = None
        self._link: Link | None = None
        self._route: Route | None = None
        self._offline_reason = "Connecting to the pool."
        self._connected = asyncio.Event()
        self._needed_now = asyncio.Event()
        self._sensors = Sensors()
        self._readings = Readings()
        self._latency_ms: float | None = None

    async def run(self) -> None:
        """Until cancelled or dismissed. A first join that fails is reported, not retried."""
        failures = 0
        try:
            while True:
                started_s = time.monotonic()
                try:
                    await self._connect_and_serve()
                except Unreachable as error:
                    if self._contact.invite_secret is not None:
                        raise
                    if str(error) != self._offline_reason:
                        log.warning("%s Trying again.", error)
                    self._offline_reason = str(error)
                if self._route is not None and time.monotonic() - started_s > _STEADY_LINK_S:
                    failures = 0
                self._route = None
                await self._wait_to_retry(retry_delay_s(failures, random.random()))
                failures += 1
        finally:
            if self._lender:
                await self._lender.close()

    def status(self) -> Status:
        lender, welcome = self._lender, self._welcome
        models = [model.state for model in lender.models.values()] if lender else []
        state, reason = explain(None if self._link else self._offline_reason, bool(lender), models)
        return Status(
            state=state,
            reason=one_line(reason),
            active_jobs=lender.active_jobs if lender else 0,
            worker_pids=lender.worker_pids if lender else [],
            pool=welcome.pool_name if welcome else None,
            member=welcome.member_name if welcome else None,
            machine_id=welcome.machine_id if welcome else None,
            latency_ms=self._latency_ms if self._link else None,
            models=models,
        )

    async def route(self) -> Route:
        """The way to the pool. Somebody is waiting for it, so this cuts a long backoff short."""
        if self._link is None:
            self._needed_now.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._connected.wait(), CONNECT_TIMEOUT_S)
        if self._link is None or self._route is None:
            raise Unreachable(self._offline_reason)
        return self._route

    async def client(self) -> PoolClient:
        return PoolClient(await self.route(), self._contact.api_key or "")

    def send_frame(self, frame: Frame) -> None:
        if self._link:
            self._link.send(frame)

    def send_heartbeat(self) -> None:
        if self._link is None:
            return
        status, readings = self.status(), self._readings
        self._link.send(
            Heartbeat(
                state=status.state,
                reason=status.reason,
                takes_jobs=status.state is AgentState.SHARING,
                active_jobs=status.active_jobs,
                cpu_percent=readings.cpu_percent,
                free_memory_mib=readings.free_memory_mib,
                latency_ms=status.latency_ms,
                gpus=readings.gpus,
                models=tuple(status.models),
            )
        )

    async def _connect_and_serve(self) -> None:
        contact = self._contact
        route = await off_loop(lambda: find_route(contact.addresses, contact.fingerprint))
        async with open_link(route) as link:
            kinds = (GENERATE,) if self._lender else ()
            welcome = await link.greet(contact, self._identity, kinds)
            if self._welcome is not None:
                log.info("Connected to the pool again.")
            self._welcome, self._route, self._link = welcome, route, link
            contact.invite_secret = None
            contact.api_key = welcome.api_key or contact.api_key
            contact.addresses = _addresses_after(route.address, welcome, contact.addresses)
            beating = asyncio.create_task(self._beat(link))
            try:
                self._connected.set()
                if self._on_welcome:
                    await self._on_welcome(welcome)
                while True:
                    self._handle(await link.receive())
            finally:
                self._link = None
                self._connected.clear()
                if self._lender:
                    self._lender.link_lost()
                beating.cancel()
                await asyncio.gather(beating, return_exceptions=True)

    def _handle(self, message: object) -> None:
        lender = self._lender
        if isinstance(message, Models):
            if lender:
                lender.offer(message.manifests, self)
                self.send_heartbeat()
        elif isinstance(message, Job) and lender:
            if refusal := lender.submit(message):
                self.send_frame(Frame([refusal]))
        elif isinstance(message, Cancel) and lender:
            lender.cancel(message)
        else:
            raise ProtocolViolation("a message that was not due")

    async def _beat(self, link: Link) -> None:
        while True:
            if self._lender:  # a computer that lends nothing tells the pool nothing about itself
                self._readings = await self._sensors.read()
            self._latency_ms = round(await link.latency_ms(), 2)
            self.send_heartbeat()
            await asyncio.sleep(HEARTBEAT_INTERVAL_S)

    async def _wait_to_retry(self, delay_s: float) -> None:
        self._needed_now.clear()
        await asyncio.sleep(FIRST_DELAY_S)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._needed_now.wait(), delay_s - FIRST_DELAY_S)


def _addresses_after(
    working: Address, welcome: Welcome, known: tuple[Address, ...]
) -> tuple[Address, ...]:
    """The one that works comes first. A pool elsewhere cannot point this computer at itself."""
    try:
        offered = [Address.parse(url) for url in welcome.addresses]
    except ValueError:
        raise ProtocolViolation("a malformed address") from None
    outside = [address for address in offered if not is_loopback(address.host)]
    return tuple(dict.fromkeys([working, *outside, *known]))[:MAX_ADDRESSES]
