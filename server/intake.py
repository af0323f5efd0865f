"""Turns requests away before they cost much, when more come than the coordinator can prepare.

No member may take more than half of any room. It is pure, with time passed in.
"""

from collections import defaultdict
from dataclasses import dataclass

from server.errors import RequestError

# Requests wait in their sockets while the event loop works. So the more of them that one turn of
# the loop finds, the further behind it is.
MOST_IN_A_TURN = 64
BURST = 512  # beyond that, so that many clients may start at once
BURST_REGAINED_PER_S = 32.0
CROWD = 2

MOST_PREPARING = 512
MOST_IN_STRIDE = 192  # each keeps its place meanwhile, so a burst must not fill a member's half
MOST_BODY_BYTES = 256 * 1024 * 1024
UNCOUNTED_BYTES = 64 * 1024  # of each body: its connection's buffer holds that much anyway


class _Room:
    def __init__(self, size: int, what: str) -> None:
        self._size, self._what = size, what
        self.used = 0
        self._of_member: defaultdict[str, int] = defaultdict(int)

    def try_to_take(self, member_id: str, more: int) -> bool:
        if self.used + more > self._size or self._is_over_half(member_id, more):
            return False
        self.used += more
        self._of_member[member_id] += more
        return True

    def refusal(self, member_id: str, more: int) -> RequestError:
        if self._is_over_half(member_id, more):
            message = f"You have too many {self._what}, so send fewer at once."
            return RequestError(429, message, code="too_many_requests")
        message = f"The pool has too many {self._what}, so try again soon."
        return RequestError(503, message, code="overloaded")

    def take(self, member_id: str, more: int) -> None:
        if not self.try_to_take(member_id, more):
            raise self.refusal(member_id, more)

    def give_back(self, member_id: str, taken: int) -> None:
        self.used -= taken
        self._of_member[member_id] -= taken

    def empty(self) -> None:
        self.used = 0
        self._of_member.clear()

    def _is_over_half(self, member_id: str, more: int) -> bool:
        return self._of_member.get(member_id, 0) + more > self._size // 2


@dataclass(slots=True)
class Place:
    """A request's, from its first byte until its prompt is ready."""

    _member_id: str
    _preparing: _Room
    _bodies: _Room
    _counted_bytes: int = 0

    def grow_to(self, body_bytes: int) -> None:
        """Raises a refusal."""
        if (more := body_bytes - UNCOUNTED_BYTES - self._counted_bytes) > 0:
            self._bodies.take(self._member_id, more)
            self._counted_bytes += more

    def __enter__(self) -> "Place":
        return self

    def __exit__(self, *_: object) -> None:
        self._preparing.give_back(self._member_id, 1)
        if self._counted_bytes:
            self._bodies.give_back(self._member_id, self._counted_bytes)


class Intake:
    def __init__(self) -> None:
        self.turn_is_open = False
        self.is_crowded = False  # the latest requests came several in one turn
        self._turn = _Room(MOST_IN_A_TURN, "requests arriving")
        self._preparing = _Room(MOST_PREPARING, "requests being read")
        self._bodies = _Room(MOST_BODY_BYTES, "large requests being read")
        self._burst, self._burst_at_s = float(BURST), 0.0

    def arrive(self, member_id: str, now_s: float) -> RequestError | None:
        """Return its refusal, if any. `end_turn` must follow, once for all that arrive together."""
        self.turn_is_open = True
        self.is_crowded = self.is_crowded or self._turn.used + 1 >= CROWD
        if self._turn.try_to_take(member_id, 1):
            return None
        regained, self._burst_at_s = (now_s - self._burst_at_s) * BURST_REGAINED_PER_S, now_s
        self._burst = min(self._burst + regained, BURST)
        if self._burst < 1:
            return self._turn.refusal(member_id, 1)
        self._burst -= 1
        return None

    def end_turn(self) -> None:
        self.turn_is_open, self.is_crowded = False, self._turn.used >= CROWD
        self._turn.empty()

    def place_for(self, member_id: str) -> Place:
        """Raises a refusal."""
        self._preparing.take(member_id, 1)
        if self._preparing.used > MOST_IN_STRIDE:
            self.is_crowded = False
        return Place(member_id, self._preparing, self._bodies)
