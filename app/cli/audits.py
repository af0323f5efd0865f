"""`audits`: standings, the evidence for them, and reviews."""

from argparse import Namespace

from agent_core.home import Home
from app.cli.books import amount
from app.cli.standing import describe_standing, stage_words
from app.cli.terminal import Terminal, local_time, table
from app.reach import admin_path, reach_pool, with_query
from protocol.audits import Purpose, Result
from protocol.evidence import (
    COST_DAYS,
    AuditRow,
    AuditsOverview,
    CoverageRow,
    Dossier,
    MachineEvidence,
    StandingRow,
)
from protocol.fields import one_line
from protocol.hosting import PoolInfo
from protocol.paging import Page
from protocol.standing import Stage

_STANDINGS = "MACHINE", "ID", "MEMBER", "STANDING", "PASSED", "EVIDENCE", "AUDITED"
_REPLAYS = "WHEN", "MACHINE", "PURPOSE", "RESULT", "SCORED BY", "DIFFER", "MEAN GAP", "EVIDENCE"


def show_all(args: Namespace, home: Home, terminal: Terminal) -> None:
    pool = reach_pool(home)
    wanted = {name: getattr(args, name) for name in ("stage", "member", "limit", "after")}
    page = pool.call("GET", with_query("/admin/standings", **wanted), Page[StandingRow])
    info = pool.call("GET", "/admin/pool", PoolInfo)
    overview = pool.call("GET", "/admin/audits", AuditsOverview) if info.operator else None
    if not page.items:
        parts = ["No such machine has lent to the pool."]
    elif overview:
        parts = [table(_STANDINGS, [*map(_standing_cells, page.items)])]
    else:
        parts = [_paragraph(r, describe_standing(r.standing, info.unit)) for r in page.items]
    if page.next:
        parts.append(f"For more, add --after {page.next}.")
    if overview:
        parts += _of_pool(overview)
    listed = {"machines": page.items, "next": page.next, "unit": info.unit, "pool": overview}
    terminal.result(listed, "\n\n".join(parts))


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    found = reach_pool(home).call("GET", admin_path("audits/machines", args.machine), Dossier)
    terminal.result(found, _paragraph(found, _dossier_lines(found)))


def review(args: Namespace, home: Home, terminal: Terminal) -> None:
    found = _rule(home, args.machine, "review")
    words = f"{one_line(found.name)} is in review, and gets probes until it is cleared or stopped."
    terminal.result(found, words)


def reinstate(args: Namespace, home: Home, terminal: Terminal) -> None:
    found = _rule(home, args.machine, "reinstate")
    stage = stage_words(found.standing.stage)
    terminal.result(found, f"{one_line(found.name)} is reinstated, and its standing is {stage}.")


def log(args: Namespace, home: Home, terminal: Terminal) -> None:
    path = with_query("/admin/audits/log", machine=args.machine, limit=args.limit, after=args.after)
    page = reach_pool(home).call("GET", path, Page[AuditRow])
    words = table(_REPLAYS, [*map(_replay_cells, page.items)]) if page.items else "No replays yet."
    more = f"\n\nFor older ones, add --after {page.next}." if page.next else ""
    terminal.result({"audits": page.items, "next": page.next}, words + more)


def _rule(home: Home, machine: str, action: str) -> Dossier:
    path = f"{admin_path('audits/machines', machine)}/{action}"
    return reach_pool(home).call("POST", path, Dossier)


def _paragraph(row: StandingRow, lines: list[str]) -> str:
    heading = f"{row.name} of {row.member} ({row.id}{', removed' if row.removed else ''})"
    return "\n  ".join(one_line(line, 1000) for line in (heading, *lines))


def _strength(share: float) -> str:
    """Rounded down, so that 100% is only ever what reached the threshold."""
    return f"{min(int(share * 100), 100)}%"


def _rate(found: MachineEvidence) -> str:
    return "none lately" if found.rate is None else f"{found.rate:.0%}"


def _standing_cells(row: StandingRow) -> list[str]:
    stage, found = row.standing.stage, row.evidence
    cells = [row.name, row.id, row.member, stage_words(stage)]
    if found is None or stage is Stage.TRUSTED:
        return [*cells, "", "", ""]
    strength = found.review_strength if found.review_model else found.strength
    return [*cells, str(found.passed), _strength(strength), _rate(found)]


def _replay_cells(row: AuditRow) -> list[str]:
    apart = row.purpose in (Purpose.CHECK, Purpose.CALIBRATION) or row.result is Result.OVERRULED
    return [
        *(local_time(row.at), row.machine, row.purpose, row.result, row.auditor),
        f"{row.mismatches} of {row.tokens}",
        f"{row.mean_gap:.3f}",
        "" if apart else _strength(row.strength),
    ]


def _of_pool(pool: AuditsOverview) -> list[str]:
    parts = []
    if pool.coverage:
        headings = "MODEL", "VARIANT", "UNTRUSTED", "NO AUDITOR", "TRUSTED", "CALIBRATED"
        parts.append(table(headings, [*map(_coverage_cells, pool.coverage)]))
    gaps = (gap for variant in pool.coverage for gap in variant.gaps)
    parts += [one_line(f"Warning: {gap.summary} {gap.advice}", 1000) for gap in gaps]
    if pool.cost_nanos:
        paid, charged = (amount(n, pool.unit) for n in (pool.cost_nanos, pool.charged_nanos))
        parts.append(f"In {COST_DAYS} days audits cost {paid}, and clients paid {charged}.")
    return parts


def _coverage_cells(row: CoverageRow) -> list[object]:
    counts = row.machines, row.unaudited_machines, row.trusted_machines
    calibrated = "yes" if row.calibrated else _strength(row.calibration_progress)
    return [row.model, row.quantisation, *counts, calibrated]


def _dossier_lines(found: Dossier) -> list[str]:
    stake, unit = found.stake, found.unit
    lines = [f"Standing: {stage_words(found.standing.stage)}", *_evidence_lines(found.evidence)]
    for label, nanos in (
        ("Held", stake.held_nanos),
        ("Of that, waiting for audits", stake.waiting_nanos),
        ("Bond", stake.bond_nanos),
        ("Frozen", stake.frozen_nanos),
        ("Forfeited", stake.forfeited_nanos),
    ):
        if nanos:
            lines.append(f"{label}: {amount(nanos, unit)}")
    if found.standing.stage is Stage.STOPPED:
        lines.append("A faulty driver looks just like another model, so talk to its owner first.")
    return lines


def _evidence_lines(found: MachineEvidence) -> list[str]:
    lines = [
        f"Audits: {found.audits}, of which {found.passed} count as passed",
        f"Jobs audited: {_rate(found)}",
        f"Evidence from jobs: {_strength(found.strength)} of what opens a review",
    ]
    if found.review_model:
        lines.append(
            f"Evidence from {found.review_probes} probe(s) of {found.review_model}: "
            f"{_strength(found.review_strength)} of what stops it"
        )
    if found.reviews:
        lines.append(f"Reviews: {found.reviews}")
    if checks := found.checks_passed + found.checks_failed:
        lines.append(f"As an auditor: passed {found.checks_passed} of {checks} check(s)")
    if found.barred_until:
        lines.append(f"It audits nothing until {local_time(found.barred_until)}.")
    return lines
