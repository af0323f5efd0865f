"""The lanes of one variant, kept in order of merit so that a choice need not look at them all."""

import heapq
from bisect import bisect_left, insort
from collections.abc import Iterable

from server.routing.lane import Lane
from server.routing.work import Work

_TYPICAL = Work(prompt_tokens=2048, output_tokens=256, weights_bytes=8 * 10**9)
_ANY_LENGTH = 2**63

Entry = tuple[float, int, str, Lane]  # in the order by which it sorts; equals take turns
_Group = tuple[bool, str | None, bool]  # whether it has room, of one region, of new or hot ones
_Reach = tuple[bool, int]  # whether it is trusted, and its longest prompt as a power of two


class Ranking:
    """Holds only lanes that take anybody's jobs at the latest pay, and are no last resort."""

    def __init__(self) -> None:
        self._shelves: dict[_Group, dict[_Reach, list[Entry]]] = {}
        self._filed: dict[Lane, tuple[Entry, list[list[Entry]]]] = {}

    def file(self, lane: Lane) -> None:
        self.drop(lane)
        machine, state = lane.machine, lane.state
        has_room = lane.has_room_for(0)
        groups: list[_Group] = [(has_room, None, False)]
        if has_room and machine.region:
            groups.append((True, machine.region, False))
        if has_room and (machine.record.reliability.is_newcomer or lane.duty < 1):
            groups.append((True, None, True))
        # Lanes of one shelf take prompts of about the same length, so a long one skips the rest.
        longest = state.context_tokens - 1 if state.context_tokens else _ANY_LENGTH
        if state.max_prompt_tokens is not None:
            longest = min(longest, state.max_prompt_tokens)
        key = machine.trusted, longest.bit_length()
        shelves = [self._shelves.setdefault(group, {}).setdefault(key, []) for group in groups]
        entry = lane.cost(_TYPICAL), lane.last_attempt, machine.id, lane
        for shelf in shelves:
            insort(shelf, entry)
        self._filed[lane] = entry, shelves

    def drop(self, lane: Lane) -> None:
        if filed := self._filed.pop(lane, None):
            entry, shelves = filed
            for shelf in shelves:
                del shelf[bisect_left(shelf, entry[:3])]

    def best(
        self,
        tokens: int,
        trusted_only: bool,
        has_room: bool = True,
        region: str | None = None,
        newcomers: bool = False,
    ) -> Iterable[Entry]:
        """For a typical job, best first."""
        if not (group := self._shelves.get((has_room, region, newcomers))):
            return ()
        bits = tokens.bit_length()
        shelves = [
            shelf
            for (trusted, context_bits), shelf in group.items()
            if shelf and context_bits >= bits and (trusted or not trusted_only)
        ]
        return heapq.merge(*shelves) if len(shelves) > 1 else shelves[0] if shelves else ()

    def ahead_of(self, lane: Lane) -> int | None:
        """How many lanes with room are thought better. None if it is not ranked."""
        if (filed := self._filed.get(lane)) is None:
            return None
        shelves = self._shelves.get((True, None, False), {}).values()
        return sum(bisect_left(shelf, filed[0][:3]) for shelf in shelves)
