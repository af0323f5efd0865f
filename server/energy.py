"""How much of the energy that a machine reports is believed. It is pure."""

from collections.abc import Collection

from protocol.earnings import MOST_WATTS, Energy, EnergyUse

_UNREPORTED_S = 60.0  # agents report far more often, and work stops when a link does


class EnergyClaims:
    """Of one link: no more is believed than a machine could have drawn in the time."""

    def __init__(self, now_s: float) -> None:
        self._claimed_until_s = now_s - _UNREPORTED_S

    def believed(self, claim: Energy, models: Collection[str], now_s: float) -> list[EnergyUse]:
        """An unknown model is no violation: it may just have been removed."""
        believed = []
        for use in claim.uses:
            from_s = max(self._claimed_until_s, now_s - _UNREPORTED_S)
            until_s = from_s + (use.measured_joules + use.estimated_joules) / MOST_WATTS
            if use.model in models and from_s < until_s <= now_s:
                self._claimed_until_s = until_s
                believed.append(use)
        return believed
