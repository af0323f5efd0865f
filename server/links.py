"""The open links to members' computers."""

import asyncio
from dataclasses import dataclass, field

from protocol.codec import FromPool
from protocol.handshake import Refusal
from server.routing.machine import Machine


@dataclass(slots=True, eq=False)
class Link:
    """Messages wait here for the socket, so that a slow machine holds nobody else up."""

    machine: Machine
    outbox: asyncio.Queue[FromPool]
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    farewell: Refusal | None = None
