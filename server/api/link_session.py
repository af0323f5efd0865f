"""One machine's link, from its greeting until it closes."""

import asyncio
import contextlib
import secrets
import time

from fastapi import WebSocket, WebSocketDisconnect
from msgspec.structs import replace

from protocol import codec, handshake
from protocol.address import is_loopback
from protocol.earnings import Energy
from protocol.errors import ProtocolViolation
from protocol.fields import one_line
from protocol.handshake import Challenge, Credentials, Hello, Refusal, Welcome
from protocol.heartbeat import HEARTBEAT_INTERVAL_S, Heartbeat
from protocol.identity import machine_is_proven
from protocol.jobs import Frame
from protocol.orders import Because, WhyIdle
from server.api.http import peer_of
from server.api.telling import Teller, why_underpaid
from server.coordinator import Coordinator, now
from server.energy import EnergyClaims
from server.errors import RequestError
from server.ledger.posting import DAY_S
from server.link_socket import MORE_FOLLOWS
from server.links import Link, refusal_for
from server.roster import why_barred

HANDSHAKE_TIMEOUT_S = 10.0
SILENCE_LIMIT_S = 3 * HEARTBEAT_INTERVAL_S

_FAREWELL_TIMEOUT_S = 1.0
_SHARES_A_WRITE_BYTES = 4096
# What the server raises on a socket that has closed.
_GONE = (WebSocketDisconnect, OSError, RuntimeError)


class LinkSession:
    def __init__(self, coordinator: Coordinator, socket: WebSocket) -> None:
        self._coordinator = coordinator
        self._socket = socket
        self._reader = codec.agent_reader()
        self._heard_at_s = time.monotonic()
        self._claims = EnergyClaims(self._heard_at_s)

    async def run(self) -> None:
        try:
            async with asyncio.timeout(HANDSHAKE_TIMEOUT_S):
                greeted = await self._greet()
            if isinstance(greeted, Credentials):
                outside = not is_loopback(self._socket.scope["server"][0])
                link = await self._coordinator.connect(greeted, peer_of(self._socket), outside)
                farewell = await self._serve(link)
            else:
                farewell = greeted
        except RequestError as error:
            farewell = Refusal(one_line(str(error)), permanent=error.status < 500)
        except ProtocolViolation as violation:
            farewell = refusal_for(violation)
        except _GONE:
            farewell = None
        with contextlib.suppress(*_GONE):
            async with asyncio.timeout(_FAREWELL_TIMEOUT_S):
                if farewell is not None:
                    await self._send(farewell)
                await self._socket.close()

    async def _greet(self) -> Credentials | Refusal:
        hello = await self._receive()
        if not isinstance(hello, Hello):
            raise ProtocolViolation("no greeting")
        entrance = self._coordinator.config.entrance
        app_url = entrance.app_url if entrance else None
        if refusal := handshake.version_refusal(hello.protocol, app_url):
            return refusal
        nonce = secrets.token_bytes(32)
        await self._send(Challenge(nonce))
        given = await self._receive()
        if not isinstance(given, Credentials):
            raise ProtocolViolation("no credentials")
        fingerprint = self._coordinator.key.fingerprint
        if not machine_is_proven(given.public_key, given.signature, fingerprint, nonce):
            message = "This computer's signature is not for this pool, so ask for a new invite."
            return Refusal(message, permanent=True)
        return given

    async def _serve(self, link: Link) -> Refusal | None:
        duties = (self._read(link), self._write(link), self._watch_silence(link))
        tasks = [asyncio.create_task(duty) for duty in duties]
        for task in tasks:
            task.add_done_callback(
                lambda _: self._coordinator.roster.disconnect(link, "connection closed")
            )
        try:
            await link.closed.wait()
        finally:
            for task in tasks:
                task.cancel()
        return link.farewell

    async def _read(self, link: Link) -> None:
        coordinator, machine = self._coordinator, link.machine
        teller = Teller(coordinator, link, time.monotonic())
        try:
            while True:
                message = await self._receive()
                if link.closed.is_set():
                    return
                self._heard_at_s = now_s = time.monotonic()
                if isinstance(message, Frame):
                    coordinator.hearer.on_frame(machine, message, now_s)
                elif isinstance(message, Heartbeat):
                    coordinator.hearer.on_heartbeat(machine, message, now_s)
                    coordinator.roster.journal.note_seen(
                        machine.id, now(), machine.record.reliability
                    )
                    teller.consider(now_s)
                elif isinstance(message, WhyIdle):
                    teller.consider(now_s)
                    reason = (
                        why_barred(machine)
                        or why_underpaid(coordinator, machine)
                        or coordinator.relay.why_idle(machine, now_s)
                    )
                    link.outbox.put_nowait(Because(one_line(reason)))
                elif isinstance(message, Energy):
                    self._note_energy(link, message, now_s)
                else:
                    raise ProtocolViolation("a second greeting")
        except ProtocolViolation as violation:
            coordinator.roster.expel(link, violation)
        except WebSocketDisconnect:
            pass

    def _note_energy(self, link: Link, claim: Energy, now_s: float) -> None:
        coordinator, machine = self._coordinator, link.machine
        day = (now() + (machine.heartbeat.utc_offset_s if machine.heartbeat else 0)) // DAY_S
        models = {manifest.name for manifest in coordinator.shelf.manifests}
        for use in self._claims.believed(claim, models, now_s):
            coordinator.roster.journal.add_energy(machine.member_id, day, machine.id, use)

    async def _write(self, link: Link) -> None:
        terms, member_id = self._coordinator.bookkeeper.books.terms, link.machine.member_id
        with contextlib.suppress(*_GONE):
            while True:
                message = await link.outbox.get()
                if isinstance(message, Welcome):
                    message = replace(
                        message, member_id=member_id, economy=terms.economy, unit=terms.unit
                    )
                await self._send(message, more_follows=not link.outbox.empty())

    async def _watch_silence(self, link: Link) -> None:
        while (left_s := self._heard_at_s + SILENCE_LIMIT_S - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left_s)
        self._coordinator.roster.disconnect(link, "three heartbeats were missed")

    async def _receive(self) -> codec.FromAgent:
        while True:
            event = await self._socket.receive()
            if event["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            payload = event.get("bytes")
            if (message := self._reader.feed("" if payload is None else payload)) is not None:
                return message

    async def _send(self, message: codec.FromPool, more_follows: bool = False) -> None:
        for payload in codec.encode(message):
            may_wait = more_follows and len(payload) < _SHARES_A_WRITE_BYTES
            event = {"type": "websocket.send", "bytes": payload, MORE_FOLLOWS: may_wait}
            await self._socket.send(event)
