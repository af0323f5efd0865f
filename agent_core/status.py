"""What this machine is doing and why, decided in one place for the CLI and the pool."""

from collections.abc import Sequence
from enum import StrEnum

import msgspec

from protocol.heartbeat import Holding, ModelState


class AgentState(StrEnum):
    STOPPED = "stopped"
    OFFLINE = "offline"
    JOINED = "joined"  # uses the pool and lends nothing
    PREPARING = "preparing"
    NEEDS_ATTENTION = "needs_attention"
    SHARING = "sharing"


class Status(msgspec.Struct, frozen=True, kw_only=True):
    state: AgentState
    reason: str
    active_jobs: int = 0
    worker_pids: list[int] = []
    pool: str | None = None
    member: str | None = None
    machine_id: str | None = None
    base_url: str | None = None
    latency_ms: float | None = None
    models: list[ModelState] = []


def explain(
    offline_reason: str | None, lends: bool, models: Sequence[ModelState]
) -> tuple[AgentState, str]:
    if offline_reason is not None:
        return AgentState.OFFLINE, offline_reason
    if not lends:
        return AgentState.JOINED, "This computer uses the pool; `lendwatt share` would lend to it."
    if ready := [model.name for model in models if model.holding.takes_jobs]:
        return AgentState.SHARING, f"Serving {', '.join(ready)}."
    if fetching := [model.name for model in models if model.holding is Holding.FETCHING]:
        return AgentState.PREPARING, f"Fetching {fetching[0]}."
    if models:
        return AgentState.NEEDS_ATTENTION, models[0].detail
    return AgentState.PREPARING, "Waiting for the pool to name a model."
