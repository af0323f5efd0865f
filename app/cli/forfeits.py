"""`audits forfeit`, `audits forfeits` and `audits reverse`."""

from argparse import Namespace

from agent_core.home import Home
from app.cli.books import amount
from app.cli.terminal import Terminal, local_time, program, table
from app.reach import admin_path, reach_pool, with_query
from protocol.errors import LendwattError
from protocol.fields import one_line
from protocol.stakes import Forfeit, ForfeitOutcome, Forfeits, NewForfeit

_PATH = "/admin/forfeits"
_HEADINGS = "ID", "WHEN", "MACHINE", "MEMBER", "AMOUNT", "CLIENTS", "REVERSED"


def forfeit(args: Namespace, home: Home, terminal: Terminal) -> None:
    pool = reach_pool(home)
    outcome = pool.call("GET", with_query(f"{_PATH}/preview", machine=args.machine), ForfeitOutcome)
    if (plan := outcome.forfeit) and not args.dry_run:
        if not args.yes:
            if not terminal.may_ask:
                raise LendwattError("That moves money, so add --yes, or --dry-run to see how much.")
            terminal.say(_describe(outcome) + "\n")
            if not terminal.confirm("Forfeit it?"):
                raise LendwattError("Nothing was forfeited.")
        wanted = NewForfeit(machine=plan.machine_id, nanos=plan.nanos)
        outcome = pool.call("POST", _PATH, ForfeitOutcome, wanted)
    terminal.result(outcome, _describe(outcome))


def reverse(args: Namespace, home: Home, terminal: Terminal) -> None:
    done = reach_pool(home).call(
        "POST", admin_path("forfeits", args.id) + "/reverse", ForfeitOutcome
    )
    words = "That forfeit was reversed already, so nothing changed."
    if done.changed and done.forfeit:
        words = (
            f"The refunds are taken back, and {_what(done.forfeit, done.unit)} is returned. "
            "It stays frozen for as long as the machine is stopped."
        )
    terminal.result(done, words)


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    reply = reach_pool(home).call("GET", with_query(_PATH, machine=args.machine), Forfeits)
    rows = [
        (
            *(each.id, local_time(each.at), each.machine, each.member),
            amount(each.nanos, reply.unit),
            len(each.refunds),
            local_time(each.reversed_at) if each.reversed_at else "",
        )
        for each in reply.forfeits
    ]
    terminal.result(reply, table(_HEADINGS, rows) if rows else "Nothing has been forfeited.")


def _describe(outcome: ForfeitOutcome) -> str:
    made, unit = outcome.forfeit, outcome.unit
    if made is None:
        return "That machine has nothing frozen."
    if outcome.changed:
        return (
            f"{_what(made, unit)} is forfeited. `{program()} audits reverse {made.id}` undoes it."
        )
    rows = [(refund.member, amount(refund.nanos, unit)) for refund in made.refunds]
    kept = [("(kept by the pool)", amount(made.kept_nanos, unit))] if made.kept_nanos else []
    return (
        f"{_what(made, unit)} would go to the clients that it served since {made.since}:\n\n"
        + table(("CLIENT", "REFUND"), rows + kept)
    )


def _what(made: Forfeit, unit: str) -> str:
    return one_line(f"{amount(made.nanos, unit)} of {made.member}'s machine {made.machine}")
