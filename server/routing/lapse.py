"""Tells a process that has stood still from others that have fallen silent."""

import math

_LAPSE_S = 1.5


class Ticks:
    def __init__(self) -> None:
        self._last_s = math.inf

    def ends_lapse(self, now_s: float) -> bool:
        """Call this at each tick. If so, the others were not silent: nobody was listening."""
        gap_s, self._last_s = now_s - self._last_s, now_s
        return gap_s > _LAPSE_S
