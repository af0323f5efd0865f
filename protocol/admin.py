"""Bodies of the admin API, which the CLI calls. Times are Unix seconds."""

import re
from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, Struct

from protocol.fields import ModelName, Name
from protocol.heartbeat import Heartbeat
from protocol.limits import KeyChange, Lifetime, Restrictions
from protocol.manifest import Manifest
from protocol.orders import Action

DEFAULT_INVITE_LIFETIME_S = 7 * 86_400
API_KEY = re.compile(r"lw-[A-Za-z0-9_-]{29,125}")  # an operator may choose their own


class Scope(StrEnum):
    """What a key may do. Each scope includes the ones above it."""

    USE = "use"  # call models
    ACCOUNT = "account"  # manage its member's keys and machines
    OPERATOR = "operator"  # manage the pool

    def covers(self, needed: "Scope") -> bool:
        return _SCOPES.index(self) >= _SCOPES.index(needed)


_SCOPES = tuple(Scope)


class Strategy(StrEnum):
    """How a pool picks the machine for a request."""

    SOONEST = "soonest"
    ROUND_ROBIN = "round-robin"
    WEIGHTED = "weighted"
    LEAST_CONNECTIONS = "least-connections"


class Health(StrEnum):
    HEALTHY = "healthy"
    DEGRADED = "degraded"
    UNHEALTHY = "unhealthy"
    OFFLINE = "offline"


class NewInvite(Struct, frozen=True, kw_only=True):
    uses: Annotated[int, Meta(ge=1, le=1_000_000)] = 1
    lifetime_s: Lifetime | None = DEFAULT_INVITE_LIFETIME_S
    trusted: bool = False
    member: Name | None = None


class InviteInfo(Struct, frozen=True, kw_only=True):
    id: str
    member: str | None
    uses_left: int
    expires_at: int | None
    trusted: bool


class IssuedInvite(InviteInfo, frozen=True, kw_only=True):
    invite: str
    loopback_only: bool
    public_url: str | None = None  # the first of its addresses, if the operator gave one
    warnings: tuple[str, ...] = ()  # why somebody may be unable to use it


class NewKey(KeyChange, frozen=True, kw_only=True):
    """Where it says nothing, it is restricted as the key that makes it is."""

    name: Name
    member: Name | None = None
    scope: Literal["use", "account"] = "use"


class KeyInfo(Restrictions, frozen=True, kw_only=True):
    id: str
    name: str
    member: str
    scope: Scope
    hint: str
    created_at: int
    spent_nanos: int = 0


class IssuedKey(KeyInfo, frozen=True, kw_only=True):
    api_key: str


class MachineInfo(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    trusted: bool
    approved: bool = True
    drained: bool = False
    joined_at: int
    last_seen_at: int
    answers: int
    output_tokens: int
    reliability: float
    health: Health = Health.OFFLINE
    stopped: bool = False  # by audits; it is false while the machine is offline
    heartbeat: Heartbeat | None = None  # None while it is offline


class MemberInfo(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    operator: bool
    customer: bool = False
    restrictions: Restrictions = Restrictions()
    joined_at: int
    machines: list[MachineInfo]
    clients: list[MachineInfo]  # computers that use the pool and have never lent to it


class NewMember(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Name
    customer: bool = False  # prepaid, and never with a machine


class AddedMember(NewMember, frozen=True, kw_only=True, forbid_unknown_fields=False):
    id: str
    key_id: str
    api_key: str


class Approval(Struct, frozen=True, kw_only=True):
    required: bool  # of each new machine


class ApprovalInfo(Approval, frozen=True, kw_only=True):
    waiting: list[str]  # machines' ids


class MachineEvent(Struct, frozen=True, kw_only=True):
    at: int
    kind: str
    detail: str


class NewAlias(Struct, frozen=True, kw_only=True):
    pattern: ModelName
    model: ModelName


class MachineTrust(Struct, frozen=True, kw_only=True):
    trusted: bool


class NewModel(Struct, frozen=True, kw_only=True):
    """A model whose tokenizer and weights are already in the coordinator's model store."""

    manifest: Manifest
    source: str  # what `--model` would name to make it again
    default: bool = False


class DefaultModel(Struct, frozen=True, kw_only=True):
    model: ModelName


class Arrangement(Struct, frozen=True, kw_only=True):
    model: ModelName
    action: Action
