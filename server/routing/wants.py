"""What a request asks of the router: how soon, where, and who may read it."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple


class Priority(IntEnum):
    HIGH = 0
    NORMAL = 1
    LOW = 2


class Trust(StrEnum):
    """Which machines may read a request."""

    ANY = "any"
    TRUSTED = "trusted"  # or its member's own
    OWN = "own"

    def allows(self, own: bool, trusted: bool) -> bool:
        return own or self is Trust.ANY or (trusted and self is Trust.TRUSTED)


class Pin(NamedTuple):
    """The one lane that may run an errand of the pool's own."""

    machine_id: str
    variant: str


@dataclass(frozen=True, slots=True)
class Wants:
    priority: Priority = Priority.NORMAL
    trust: Trust = Trust.ANY
    region: str | None = None  # case-folded
    trust_is_stated: bool = False  # by the client, so that no default narrows it
    trust_is_for_tools: bool = False  # it was narrowed because the request has tools
    batch: bool = False  # it is a line of a batch, so it takes only spare room
    pin: Pin | None = None
