"""What the batching loop needs from a model runtime.

An engine holds numbered sequences of tokens and knows nothing of jobs, so a sequence can outlive
the job that filled it. How it stores them is its own affair: one shared cache (llama.cpp) and a
cache per sequence (MLX) both fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]


class EngineError(Exception):
    """The runtime failed, and its sequences can no longer be trusted."""


@dataclass(frozen=True, slots=True)
class Limits:
    sequences: int
    cache_tokens: int  # all sequences together
    context_tokens: int  # any one sequence
    batch_tokens: int  # one `forward`
    logit_rows: int  # one `forward`
    can_rewind: bool  # False for recurrent, hybrid and sliding-window models


@dataclass(frozen=True, slots=True)
class Feed:
    """Tokens to append to a sequence."""

    sequence: int
    tokens: Sequence[int]
    logits_at: Sequence[int] = ()  # ascending offsets in `tokens`


@dataclass(frozen=True, slots=True)
class Checkpoint:
    length: int
    state: object  # whatever the engine cannot recover by dropping later tokens


class Engine(Protocol):
    @property
    def limits(self) -> Limits: ...

    def forward(self, feeds: Sequence[Feed]) -> Logits:
        """Run one batch. Return a row per position asked for, valid until the next call."""

    def truncate(self, sequence: int, length: int) -> None:
        """Keep the first `length` tokens. Without `can_rewind`, only 0 is allowed."""

    def checkpoint(self, sequence: int) -> Checkpoint: ...

    def restore(self, sequence: int, checkpoint: Checkpoint) -> None:
        """Go back to a checkpoint of this sequence, which has only grown since."""

    def close(self) -> None: ...
