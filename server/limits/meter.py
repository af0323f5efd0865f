"""What one key, member or model, or the pool, has used lately."""

from dataclasses import dataclass, field

from msgspec import Struct

from server.ledger.periods import first_of_month
from server.ledger.posting import DAY_S

MINUTE_S = 60.0


class Moment(Struct, frozen=True):
    steady_s: float  # for rates, which setting the clock must not disturb
    unix_s: float

    @property
    def day(self) -> int:
        return int(self.unix_s // DAY_S)


@dataclass(slots=True)
class Bucket:
    """Use fills it, and it drains evenly, by its limit in a minute."""

    level: float = 0.0
    at_s: float = 0.0
    # For several coordinators: what the others have not been told of, and the limit at that time.
    poured: int = 0
    per_minute: int = 0

    def pour(self, amount: int, per_minute: int, now_s: float) -> None:
        level = self.drain(per_minute, now_s) + amount
        self.level = level if level > 0 else 0.0
        self.poured += amount
        self.per_minute = per_minute

    def drain(self, per_minute: int, now_s: float) -> float:
        level = self.level - (now_s - self.at_s) * per_minute / MINUTE_S
        self.level, self.at_s = level if level > 0 else 0.0, now_s
        return self.level


@dataclass(slots=True)
class Meter:
    """An answer is `open` until it ends. It then counts for that day, as in the books."""

    open_requests: int = 0
    open_lines: int = 0  # of batches, among those
    open_tokens: int = 0
    day: int = 0
    day_requests: int = 0
    day_tokens: int = 0
    month_requests: int = 0
    month_tokens: int = 0
    recent_requests: Bucket = field(default_factory=Bucket)
    recent_tokens: Bucket = field(default_factory=Bucket)
    recent_counts: Bucket = field(default_factory=Bucket)  # of a prompt's tokens

    def add(self, day: int, requests: int, tokens: int) -> None:
        if day > self.day:
            self.turn_to(day)
        self.day_requests += requests
        self.day_tokens += tokens
        self.month_requests += requests
        self.month_tokens += tokens

    def turn_to(self, day: int) -> None:
        if day > self.day:
            if first_of_month(day) > self.day:
                self.month_requests = self.month_tokens = 0
            self.day, self.day_requests, self.day_tokens = day, 0, 0
