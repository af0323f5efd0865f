"""What a machine says about itself: every 30 seconds, and at once when something changes."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from protocol.fields import Count, ModelName, Name, Sentence, Sha256

HEARTBEAT_INTERVAL_S = 30.0
MAX_SLOTS = 256

Reading = Annotated[float, Meta(ge=-1e9, le=1e9)]


class GpuState(Struct, frozen=True, kw_only=True):
    """An unknown value is None, never zero."""

    vendor: Name
    name: Name
    memory_mib: Count | None = None
    free_memory_mib: Count | None = None
    utilisation_percent: Reading | None = None
    temperature_c: Reading | None = None
    power_w: Reading | None = None


class Holding(StrEnum):
    FETCHING = "fetching"
    STORED = "stored"
    LOADING = "loading"
    LOADED = "loaded"
    UNUSABLE = "unusable"

    @property
    def takes_jobs(self) -> bool:
        return self not in (Holding.FETCHING, Holding.UNUSABLE)


class ModelState(Struct, frozen=True, kw_only=True):
    name: ModelName
    variant: Sha256
    holding: Holding
    detail: Sentence = ""
    # Known once the model has been loaded.
    context_tokens: Count | None = None
    slots: Annotated[int, Meta(ge=1, le=MAX_SLOTS)] | None = None


class Heartbeat(Struct, frozen=True, kw_only=True, tag="heartbeat"):
    state: Name
    reason: Sentence = ""
    takes_jobs: bool
    active_jobs: Count = 0
    cpu_percent: Reading | None = None
    free_memory_mib: Count | None = None
    latency_ms: Reading | None = None
    gpus: Annotated[tuple[GpuState, ...], Meta(max_length=64)] = ()
    models: Annotated[tuple[ModelState, ...], Meta(max_length=256)] = ()
