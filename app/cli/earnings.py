"""`earnings`."""

import contextlib
import time
from argparse import Namespace
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

from msgspec.structs import asdict

from agent_core.earnings import saved, view, words
from agent_core.earnings.export import write_csv
from agent_core.earnings.saved import Saved
from agent_core.earnings.view import By, Line, Summary, Tally
from agent_core.home import Home
from agent_core.owner.settings import Settings
from agent_core.owner.settings_file import SettingsFile
from agent_core.pool.membership import MembershipFile
from app.cli import prospects
from app.cli.terminal import Terminal, local_time, table
from app.pool_settings import read_settings
from app.reach import own_pool, reach_pool, with_query
from app.remote import Afar
from protocol.earnings import EARNINGS_PATH, MOST_DAYS, USUAL_DAYS, Earnings
from protocol.errors import LendwattError
from protocol.money import Economy


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    days = args.days or (MOST_DAYS if args.csv and args.by in (None, "day") else None)
    mine = args.member is None and not isinstance(home, Afar)
    if mine:
        known, offline_reason = _latest(home, days or USUAL_DAYS)
        earnings, at, settings = known.earnings, known.at, _settings(home, terminal)
    else:  # whose tariff is not this computer's, and whose figures are not to be kept here
        route = with_query(EARNINGS_PATH, member=args.member, days=max(days or 0, USUAL_DAYS))
        earnings = reach_pool(home).call("GET", route, Earnings)
        at, offline_reason, settings = int(time.time()), None, Settings()
    summary = view.summarise(earnings, settings, datetime.now().astimezone().date(), days)
    week = prospects.find(home, settings) if mine and not (args.csv or offline_reason) else None

    if args.csv:
        if (path := Path(args.csv).expanduser()).is_file():
            raise LendwattError(f"{path} exists already, so name another file.")
        rows = write_csv(path, earnings, settings, summary, args.by)
        said = f"Wrote {_count(rows, 'row')} to {path}, {_span(summary.since)}."
    else:
        said = _in_words(summary, args.by or "day", mine)
        said += f"\n\n{prospects.in_words(week)}" if week else ""
    if offline_reason:
        said = (
            f"These are the last known figures, from {local_time(at)}.\n{offline_reason}\n\n{said}"
        )
    more = {"as_of": at, "offline_reason": offline_reason, "next_week": week}
    terminal.result(asdict(summary) | more, said)


def _settings(home: Home, terminal: Terminal) -> Settings:
    settings, mistake = SettingsFile(home).in_force()
    if mistake:
        terminal.say(f"{mistake} The last good settings stay.")
    return settings


def _latest(home: Home, days: int) -> tuple[Saved, str | None]:
    """The figures, and why they are not fresh if they are not."""
    hosted, joined = read_settings(home), MembershipFile(home).read()
    running_here = own_pool(home)
    pool = hosted if running_here else joined or hosted
    if pool is None:
        raise LendwattError(
            "This computer is in no pool, so it has no earnings; `lendwatt up` starts one, and "
            "`lendwatt share INVITE` lends to somebody else's."
        )
    try:
        fresh = saved.fetch(running_here or reach_pool(home), pool.fingerprint, days)
    except LendwattError as error:
        member_id = (joined.member_id or "") if joined and pool is joined else None
        why = str(error)
        if known := saved.last_known(home, pool.fingerprint, member_id):
            return known, why
        raise LendwattError(f"No figures are saved yet, and {why[:1].lower()}{why[1:]}") from None
    with contextlib.suppress(OSError):  # a full disk must not hide them
        saved.save(home, fresh)
    return fresh, None


def _in_words(summary: Summary, by: By, mine: bool) -> str:
    subject = "Contribution" if summary.economy is Economy.FREE else "Earnings"
    parts, notes = [f"{subject} of {summary.member}"], []
    if words.has_worked(summary):
        periods = {"Today": summary.today, "This week": summary.this_week, "All time": summary}
        lists = {"day": summary.by_day, "model": summary.by_model, "machine": summary.by_machine}
        lines = [line for line in lists[by] if words.has_worked(line)]
        parts += [_table(summary, "", [*periods.items()]), _breakdown(summary, by, lines)]
        if any(map(words.is_estimate, (*periods.values(), *lines))):
            notes.append(words.ESTIMATE_NOTE)
        notes += words.explanations(summary) if mine else []
    else:
        parts.append(words.why_empty(summary) if mine else "No work for other members yet.")
    if summary.own_answers:
        free = "" if summary.economy is Economy.FREE else ", which is free and earns nothing"
        parts.append(
            f"Own use{free}: {_count(summary.own_answers, 'answer')}, with "
            f"{summary.own_input_tokens:,} input and {summary.own_output_tokens:,} output tokens."
        )
    warning = words.payout_warning(summary)
    parts.append("\n".join(words.funds(summary) + ([warning] if warning and mine else [])))
    return "\n\n".join([*parts, "\n".join(notes)]).rstrip()


def _breakdown(summary: Summary, by: By, lines: Sequence[Line]) -> str:
    span = _span(summary.days_since if by == "day" else summary.since)
    if not lines:
        return f"No work for other members {span}; a larger --days looks further back."
    return f"By {by}, {span}:\n{_table(summary, by, [(_label(n, lines), n) for n in lines])}"


def _label(line: Line, among: Sequence[Line]) -> str:
    name = words.name_of(line, among)
    return f"{name} (removed)" if line.machine_removed else name


def _table(summary: Summary, first: str, rows: Sequence[tuple[str, Tally]]) -> str:
    cells = [{first.upper(): label} | _cells(summary, tally) for label, tally in rows]
    return table(list(cells[0]), [list(row.values()) for row in cells])


def _cells(summary: Summary, tally: Tally) -> dict[str, str]:
    cells = {
        "ANSWERS": f"{tally.answers:,}",
        "TOKENS IN": f"{tally.input_tokens:,}",
        "TOKENS OUT": f"{tally.output_tokens:,}",
    }
    if summary.economy is not Economy.FREE:
        cells[f"{summary.unit.upper()} EARNED"] = words.amount(tally.earned_nanos)
    cells["ENERGY"] = words.marked(words.energy(tally.joules), tally)
    for heading, nanos in (("ELECTRICITY", tally.electricity_nanos), ("NET", tally.net_nanos)):
        if nanos is not None:
            cells[heading] = words.marked(words.amount(nanos), tally)
    return cells


def _span(since: date | None) -> str:
    return f"since {since}" if since else "for all time"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
