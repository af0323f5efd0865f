"""One meter as coordinators tell it to one another, in a row of the database."""

from typing import NamedTuple

from msgspec import Struct

from server.limits.meter import Meter
from server.turns.claim import NO_CLAIM, Claim

Name = tuple[str, str]  # a `Subject`, and which


class Part(Struct, frozen=True, array_like=True):
    requests: int = 0
    lines: int = 0
    tokens: int = 0
    claim: Claim = NO_CLAIM

    def plus(self, other: "Part") -> "Part":
        return Part(
            self.requests + other.requests,
            self.lines + other.lines,
            self.tokens + other.tokens,
            self.claim.plus(other.claim),
        )


class Counts(NamedTuple):
    day: int
    day_requests: int
    day_tokens: int
    month_requests: int
    month_tokens: int

    @classmethod
    def on(cls, m: Meter) -> "Counts":
        return cls(m.day, m.day_requests, m.day_tokens, m.month_requests, m.month_tokens)

    def as_of(self, day: int) -> "Counts":
        if day == self.day:
            return self
        (meter := Meter(**self._asdict())).turn_to(day)
        return Counts.on(meter)


class Level(NamedTuple):
    level: float
    at_s: float  # by the database's clock
    per_minute: int


class Gauge(Struct, frozen=True, array_like=True):
    counts: Counts
    levels: tuple[Level | None, ...] = (None, None)
    parts: dict[str, Part] = {}  # by coordinator
