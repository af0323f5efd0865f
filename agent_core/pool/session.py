"""Stays connected to a pool, and sends it heartbeats."""

import asyncio
import contextlib
import logging
import random
import time
from typing import Protocol

from msgspec.structs import replace

from agent_core.pool.backoff import FIRST_DELAY_S, failures_after_link, retry_delay_s
from agent_core.pool.link import Cut, Identity, Link
from agent_core.pool.membership import Contact
from agent_core.pool.opener import Opener
from agent_core.pool.route import CONNECT_TIMEOUT_S, Route, Unreachable, find_route
from agent_core.threads import background, off_loop
from protocol.address import Address, is_loopback
from protocol.codec import FromAgent
from protocol.errors import ProtocolViolation
from protocol.handshake import Welcome
from protocol.heartbeat import HEARTBEAT_INTERVAL_S, Heartbeat
from protocol.invite import MAX_ADDRESSES

_PING_EVERY_S, _PONG_WITHIN_S = 3.0, 4.0

log = logging.getLogger(__name__)


class Listener(Protocol):
    def heartbeat(self) -> Heartbeat: ...
    async def on_welcome(self, welcome: Welcome) -> None: ...
    async def on_message(self, message: object) -> None: ...
    def on_link_lost(self) -> None: ...


class Session:
    def __init__(
        self, contact: Contact, identity: Identity, job_kinds: tuple[str, ...], listener: Listener
    ) -> None:
        self.welcome: Welcome | None = None
        self.latency_ms: float | None = None
        self._contact = contact
        self._identity = identity
        self._job_kinds = job_kinds
        self._listener = listener
        self._link: Link | None = None
        self._route: Route | None = None
        self._opener = Opener()
        self._last_failure = "Connecting to the pool."
        self._connected = asyncio.Event()
        self._needed_now = asyncio.Event()
        self._start_over = asyncio.Event()

    @property
    def offline_reason(self) -> str | None:
        return None if self._link else self._last_failure

    async def keep(self) -> None:
        """Until cancelled or dismissed. A person's first join is tried only once."""
        while True:
            self._start_over.clear()
            self._opener.forget()  # the network may be another
            async with (
                background(self._keep_trying()) as trying,
                background(self._start_over.wait()) as asked,
            ):
                await asyncio.wait([trying, asked], return_when=asyncio.FIRST_COMPLETED)
                if trying.done():
                    trying.result()

    def reconnect(self) -> None:
        """Give up on this link, or this wait, and connect afresh."""
        self._last_failure = "Connecting to the pool."
        self._start_over.set()

    def send(self, message: FromAgent) -> None:
        if self._link:
            self._link.send(message)

    async def route(self) -> Route:
        """The way to the pool. Somebody is waiting for it, so this cuts a long backoff short."""
        if self._link is None:
            self._needed_now.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._connected.wait(), CONNECT_TIMEOUT_S)
        if self._link is None or self._route is None:
            raise Unreachable(self._last_failure)
        return self._route

    async def detour(self, closed: Route) -> Route | None:
        """A coordinator that is stopping closes its port, yet keeps the links that have jobs."""
        contact = self._contact
        others = [address for address in contact.addresses if address != closed.address]
        if others and self.welcome and self.welcome.one_of_several:
            with contextlib.suppress(Unreachable):
                return await off_loop(lambda: find_route(others, contact.fingerprint))
        return None

    async def _keep_trying(self) -> None:
        failures = 0
        while True:
            self._route, started_s, was_cut = None, time.monotonic(), False
            try:
                await self._connect_and_serve()
            except Unreachable as error:
                if self._contact.invite_secret is not None and not self._contact.unattended:
                    raise
                if str(error) != self._last_failure:
                    log.warning("%s Trying again.", error)
                self._last_failure, was_cut = str(error), isinstance(error, Cut)
            if self._route is not None:
                failures = failures_after_link(failures, time.monotonic() - started_s, was_cut)
            await self._wait_to_retry(retry_delay_s(failures, random.random()))
            failures += 1

    async def _connect_and_serve(self) -> None:
        contact = self._contact
        async with self._opener.open(contact) as (route, link):
            welcome = await link.greet(contact, self._identity, self._job_kinds)
            if self.welcome is not None:
                log.info("Connected to the pool again.")
            self.welcome, self._route, self._link = welcome, route, link
            contact.invite_secret = None
            contact.api_key = welcome.api_key or contact.api_key
            contact.addresses = _addresses_after(route.address, welcome, contact.addresses)
            try:
                async with background(self._beat(link)), background(_mind(link, welcome, contact)):
                    self._connected.set()
                    await self._listener.on_welcome(welcome)
                    while True:
                        await self._listener.on_message(await link.receive())
            finally:
                self._link = self.latency_ms = None
                self._connected.clear()
                self._listener.on_link_lost()

    async def _beat(self, link: Link) -> None:
        while True:
            self.latency_ms = round(await link.latency_ms(), 2)
            self.send(replace(self._listener.heartbeat(), regular=True))
            await asyncio.sleep(HEARTBEAT_INTERVAL_S)

    async def _wait_to_retry(self, delay_s: float) -> None:
        self._needed_now.clear()
        await asyncio.sleep(FIRST_DELAY_S)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._needed_now.wait(), delay_s - FIRST_DELAY_S)


async def _mind(link: Link, welcome: Welcome, contact: Contact) -> None:
    """A coordinator whose computer dies closes no socket, and others have work meanwhile."""
    while welcome.one_of_several:
        await asyncio.sleep(_PING_EVERY_S)
        try:
            await asyncio.wait_for(link.latency_ms(), _PONG_WITHIN_S)
        except TimeoutError:
            silent, *others = contact.addresses
            contact.addresses = *others, silent  # or it would be tried first, and time out again
            link.hang_up()
            return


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
