"""The other coordinators that are in touch, and typed messages to and from them. It is pure."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from server.cluster.channel import Channel, Packet
from server.cluster.messages import Goodbye, Message
from server.routing.lapse import Ticks

EVERYONE = "all"
SILENT_PEER_S = 3.0
QUIET_PEER_S = 0.75  # it speaks four times a second

_FORGOTTEN_S = 60.0
_BEACON = Packet(epoch=0)

M = TypeVar("M")

log = logging.getLogger(__name__)

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Message).decode


class Mesh:
    """Its owner sets the two times before each call."""

    def __init__(self) -> None:
        self.now_s, self.now_ms = 0.0, 0  # steady, and by the calendar
        self.peers: dict[str, Channel] = {}  # those in touch
        self.on_meeting: list[Callable[[str], None]] = []
        self.on_parting: list[Callable[[str], None]] = []
        self.on_outgoing: Callable[[], None] = lambda: None
        self._channels: dict[str, Channel] = {}
        self._handlers: dict[type, Callable[[str, Any], None]] = {}
        self._ticks = Ticks()
        self._beacon_due, self._has_left = True, False
        self.handle(Goodbye, lambda peer, _: self._part(peer, "has stopped"))

    def handle(self, kind: type[M], handler: Callable[[str, M], None]) -> None:
        self._handlers[kind] = handler

    def tell(self, peer: str, message: Message) -> None:
        """It arrives, once and in order, unless the two part first."""
        if channel := self.peers.get(peer):
            channel.send(_encode(message))
            self.on_outgoing()

    def tell_all(self, message: Message) -> None:
        if self.peers:
            encoded = _encode(message)
            for channel in self.peers.values():
                channel.send(encoded)
            self.on_outgoing()

    def leave(self) -> None:
        self.tell_all(Goodbye())
        self._has_left = True

    def is_quiet(self, peer: str) -> bool:
        return self.now_s - self.peers[peer].heard_s >= QUIET_PEER_S

    def outgoing(self) -> list[tuple[str, Packet]]:
        channels = self.peers if self._has_left else self._channels  # or they would meet again
        packets = [(to, packet) for to, c in channels.items() for packet in c.outgoing()]
        if self._beacon_due and not self._has_left:
            packets.append((EVERYONE, _BEACON))
        self._beacon_due = False
        return packets

    def receive(self, peer: str, packet: Packet) -> None:
        if self._has_left:
            return
        if (channel := self._channels.get(peer)) is None:
            channel = self._channels[peer] = Channel(self.now_ms, self.now_s)
        if packet.epoch > channel.epoch:
            self._part(peer, "has lost touch", packet.epoch)
        if packet.epoch == channel.epoch:
            if not channel.is_open:
                self._meet(peer, channel)
            for message in channel.receive(packet, self.now_s):
                if channel.is_open:
                    self._dispatch(peer, message)
        self.on_outgoing()

    def tick(self) -> None:
        has_lapsed = self._ticks.ends_lapse(self.now_s)
        for peer, channel in list(self._channels.items()):
            channel.owes_word = True
            if has_lapsed:
                channel.heard_s = self.now_s
            silent_s = self.now_s - channel.heard_s
            if channel.is_open and silent_s >= SILENT_PEER_S:
                self._part(peer, "has fallen silent")
            elif channel.is_swamped:
                self._part(peer, "cannot keep up")
            elif silent_s >= _FORGOTTEN_S:
                del self._channels[peer]
        self._beacon_due = True
        self.on_outgoing()

    def _meet(self, peer: str, channel: Channel) -> None:
        log.info("Coordinator %s is in touch.", peer)
        channel.is_open, self.peers[peer] = True, channel
        for listener in self.on_meeting:
            listener(peer)

    def _part(self, peer: str, why: str, epoch: int | None = None) -> None:
        channel = self._channels[peer]
        # From the calendar, so that it is also past any epoch that one end has forgotten.
        channel.begin(epoch or max(channel.epoch + 1, self.now_ms))
        if self.peers.pop(peer, None):
            log.warning("Coordinator %s %s.", peer, why)
            for listener in self.on_parting:
                listener(peer)

    def _dispatch(self, peer: str, encoded: bytes) -> None:
        try:
            message = _decode(encoded)
        except msgspec.DecodeError:
            log.warning("Coordinator %s sent what this version cannot read, so update it.", peer)
            return
        try:
            self._handlers[type(message)](peer, message)
        except Exception:  # the messages after it are of other machines and requests
            log.exception("A message from coordinator %s could not be acted on.", peer)
