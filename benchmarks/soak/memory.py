"""Whether a coordinator's memory is flat: it may grow only by what two bounded caches take in."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from agent_core.hardware.values import MIB
from benchmarks.soak.exchange import Exchange

LEAST_RUN_S = 300  # in a shorter one, threads and compiled queries are still being made
NOISE_SHARE = 0.02  # allocators take and give back whole mebibytes, for each thread

_DIGEST_BYTES, _DIGESTS_KEPT_S = 128, 1200  # of paid prompts, in two generations
_LONG_TOKENS, _TOKEN_BYTES, _MOST_TOKENIZED_BYTES = 1024, 8, 64 * MIB


@dataclass(frozen=True, slots=True)
class Sample:
    at_s: float
    memory_mib: float
    handles: int


@dataclass(frozen=True, slots=True)
class Growth:
    """From the middle third of a run to the last."""

    mib: float
    allowed_mib: float


def growth_of(samples: Sequence[Sample], log: Sequence[Exchange]) -> Growth | None:
    """None if the run was too short to tell."""
    if samples[-1].at_s - samples[0].at_s < LEAST_RUN_S:
        return None
    third = len(samples) // 3
    parts = samples[third : 2 * third], samples[2 * third :]
    before, after = (statistics.median(each.memory_mib for each in part) for part in parts)
    then, now = (_cached_bytes(log, part[len(part) // 2].at_s) for part in parts)
    allowed_mib = max(now - then, 0) / MIB + NOISE_SHARE * before
    return Growth(round(after - before, 1), round(allowed_mib, 1))


def _cached_bytes(log: Sequence[Exchange], at_s: float) -> int:
    """At most, as though this coordinator had read every prompt."""
    so_far = [exchange for exchange in log if exchange.began_s <= at_s]
    recent = (each.prompt_tokens for each in so_far if at_s - each.began_s < _DIGESTS_KEPT_S)
    digests = sum(min(n, _LONG_TOKENS) // 16 + max(n - _LONG_TOKENS, 0) // 128 for n in recent)
    tokenized = sum(each.prompt_tokens for each in so_far if each.prompt_tokens > _LONG_TOKENS)
    return digests * _DIGEST_BYTES + min(tokenized * _TOKEN_BYTES, _MOST_TOKENIZED_BYTES)
