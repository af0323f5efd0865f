"""How long to wait before connecting again."""

FIRST_DELAY_S = 1.0
LONGEST_DELAY_S = 60.0


def retry_delay_s(failures: int, chance: float) -> float:
    """From 1 s to 60 s, doubling. `chance` (0 to 1) keeps a fleet from returning all at once."""
    ceiling_s = min(FIRST_DELAY_S * 2.0 ** (min(failures, 16) + 1), LONGEST_DELAY_S)
    return ceiling_s * (1 + chance) / 2
