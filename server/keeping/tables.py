"""Every table: how long its rows stay, which are a member's, and what erasing does to those.

A test fails if the database has a table that is not here. docs/privacy.md says the same in words.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from sqlalchemy import ColumnElement, Table, func, select

from server.storage import (
    access_schema,
    activity_schema,
    alert_schema,
    audit_schema,
    batch_schema,
    cluster_schema,
    forecast_schema,
    schema,
)
from server.storage import ledger_schema as books

Rows = ColumnElement[bool]
Whose = Callable[[str], Rows]  # from a member's id


class Stays(Enum):
    FOR_GOOD = auto()
    BY_ITS_OWN_RULE = auto()  # the code that writes it also deletes it


class Erasing(Enum):
    KEEPS = auto()  # it holds only ids and numbers
    DELETES = auto()
    HAS_A_STEP = auto()  # of its own, in erasure.py


class Copied(Enum):
    ALWAYS = auto()
    ON_REQUEST = auto()  # it holds prompts
    NEVER = auto()


@dataclass(frozen=True, slots=True)
class Personal:
    whose: Whose
    erasing: Erasing | Mapping[str, object]  # or the values that it overwrites columns with
    unexported: tuple[str, ...] = ()
    exported: bool = True


@dataclass(frozen=True, slots=True)
class Treatment:
    table: Table
    stays: Stays | Callable[[int], Rows]  # or, for history, its rows from before a time
    personal: Personal | None
    copied: Copied = field(default=Copied.ALWAYS, kw_only=True)
    least_days: int = field(default=0, kw_only=True)  # whatever the retention period


def _own(table: Table, column: str = "member_id") -> Whose:
    return lambda member_id: table.c[column] == member_id


def _through(table: Table, column: str, parent: Table) -> Whose:
    return lambda who: table.c[column].in_(select(parent.c.id).where(parent.c.member_id == who))


def _of_machines(table: Table, column: str = "machine_id") -> Whose:
    return _through(table, column, schema.machines)


def _postings_of(member_id: str) -> Rows:
    theirs = select(books.entries.c.posting).where(books.entries.c.owner == member_id)
    return books.postings.c.number.in_(theirs)


def _gauges_ended(before: int) -> Rows:
    """The latest turn's stay, since the next is numbered from them."""
    gauges, keys, members = cluster_schema.gauges.c, schema.api_keys.c, schema.members.c
    revoked = gauges.name.in_(select(keys.id).where(keys.revoked_at < before))
    removed = gauges.name.in_(select(members.id).where(members.removed_at < before))
    latest = select(func.max(gauges.turn)).correlate(None).scalar_subquery()
    return (revoked | removed) & (gauges.turn < latest)


def _ledger(table: Table, whose: Whose) -> Treatment:
    return Treatment(table, Stays.FOR_GOOD, Personal(whose, Erasing.KEEPS))


def _batch(table: Table, whose: Whose, *unexported: str) -> Treatment:
    personal = Personal(whose, Erasing.DELETES, unexported)
    return Treatment(table, Stays.BY_ITS_OWN_RULE, personal, copied=Copied.ON_REQUEST)


ERASED = "erased"

# A table comes after those that it refers to.
TREATMENTS = (
    *(
        Treatment(table, Stays.FOR_GOOD, None)
        for table in (schema.models, schema.blocked_drivers, schema.settings)
    ),
    *(
        Treatment(table, Stays.BY_ITS_OWN_RULE, None, copied=Copied.NEVER)
        for table in (
            cluster_schema.coordinators,
            cluster_schema.commit_marks,
            cluster_schema.pool_key,
        )
    ),
    Treatment(cluster_schema.gauges, _gauges_ended, None, copied=Copied.NEVER),
    Treatment(
        schema.members,
        Stays.FOR_GOOD,
        Personal(_own(schema.members, "id"), Erasing.HAS_A_STEP, ("cache_scope", "handle")),
    ),
    Treatment(
        schema.machines,
        Stays.FOR_GOOD,
        Personal(_own(schema.machines), {"name": ERASED, "public_key": None}),
    ),
    Treatment(
        schema.machine_events,
        lambda before: schema.machine_events.c.at < before,
        Personal(_of_machines(schema.machine_events), Erasing.DELETES),
    ),
    Treatment(
        schema.api_keys,
        Stays.FOR_GOOD,
        Personal(
            _own(schema.api_keys),
            {"name": ERASED, "hint": "", "sha256": schema.api_keys.c.id}
            | dict.fromkeys(("restrictions", "imposed")),
            ("sha256",),
        ),
    ),
    Treatment(
        schema.invites,
        Stays.FOR_GOOD,
        Personal(_own(schema.invites), Erasing.KEEPS, ("sha256",)),
    ),
    Treatment(books.postings, Stays.FOR_GOOD, Personal(_postings_of, Erasing.HAS_A_STEP)),
    *(_ledger(t, _own(t, "owner")) for t in (books.entries, books.balances, books.movements)),
    *(_ledger(t, _own(t)) for t in (books.answers, books.usage, books.work)),
    *(_ledger(t, _of_machines(t)) for t in (books.segments, books.wages)),
    Treatment(books.holds, Stays.BY_ITS_OWN_RULE, Personal(_own(books.holds), Erasing.KEEPS)),
    Treatment(books.energy, Stays.FOR_GOOD, Personal(_own(books.energy), Erasing.DELETES)),
    Treatment(
        books.payout_addresses,
        Stays.FOR_GOOD,
        Personal(_own(books.payout_addresses), Erasing.DELETES),
    ),
    Treatment(books.payouts, Stays.FOR_GOOD, Personal(_own(books.payouts), {"address": ""})),
    _batch(batch_schema.files, _own(batch_schema.files)),
    _batch(
        batch_schema.file_pieces,
        _through(batch_schema.file_pieces, "file_id", batch_schema.files),
        "data",
    ),
    _batch(batch_schema.batches, _own(batch_schema.batches)),
    Treatment(
        activity_schema.requests,
        lambda before: activity_schema.requests.c.at < before,
        Personal(_own(activity_schema.requests), Erasing.DELETES),
    ),
    Treatment(  # they go with their request
        activity_schema.request_legs,
        Stays.BY_ITS_OWN_RULE,
        Personal(_of_machines(activity_schema.request_legs), Erasing.KEEPS),
    ),
    Treatment(activity_schema.pool_usage, Stays.FOR_GOOD, None),
    _ledger(activity_schema.member_months, _own(activity_schema.member_months)),
    Treatment(
        alert_schema.alerts,
        lambda before: alert_schema.alerts.c.cleared_at < before,
        Personal(_of_machines(alert_schema.alerts, "subject"), Erasing.DELETES),
    ),
    # An export of these would tell an owner which jobs were picked, and how near it is to a review.
    Treatment(
        audit_schema.standings,
        Stays.FOR_GOOD,
        Personal(_of_machines(audit_schema.standings), Erasing.KEEPS, ("record", "passed")),
    ),
    Treatment(
        audit_schema.audits,
        lambda before: audit_schema.audits.c.at < before,
        Personal(_of_machines(audit_schema.audits), Erasing.KEEPS, exported=False),
        least_days=90,  # the operator decides on a forfeit by them
    ),
    Treatment(forecast_schema.demand_hours, Stays.BY_ITS_OWN_RULE, None),
    Treatment(
        forecast_schema.lending_days,
        Stays.BY_ITS_OWN_RULE,
        Personal(_of_machines(forecast_schema.lending_days), Erasing.DELETES),
    ),
    Treatment(
        access_schema.sessions,
        Stays.BY_ITS_OWN_RULE,
        Personal(
            _through(access_schema.sessions, "key_id", schema.api_keys),
            Erasing.DELETES,
            ("sha256",),
        ),
        copied=Copied.NEVER,
    ),
    Treatment(
        access_schema.admin_actions,
        lambda before: access_schema.admin_actions.c.at < before,
        Personal(_own(access_schema.admin_actions), Erasing.HAS_A_STEP),
        least_days=365,  # or a stolen key could shorten the period to cover its tracks
    ),
)


def left_out_of_backups(batch_files: bool) -> set[str]:
    copied = (Copied.ALWAYS, Copied.ON_REQUEST) if batch_files else (Copied.ALWAYS,)
    return {each.table.name for each in TREATMENTS if each.copied not in copied}
