"""`members export`, `members erase` and `retention`."""

import sys
from argparse import Namespace
from pathlib import Path

from agent_core.home import Home
from app.cli.downloading import pieces_of
from app.cli.terminal import Terminal, program
from app.reach import admin_path, reach_pool, with_query
from protocol.errors import LendwattError
from protocol.keeping import Erasure, ErasurePlan, NewErasure, Retention
from server.keeping import disk


def export(args: Namespace, home: Home, terminal: Terminal) -> None:
    pool, route = reach_pool(home), with_query("/admin/personal-data", member=args.member)
    if args.output is None:
        sys.stdout.buffer.writelines(pieces_of(pool, route))
        return
    path = Path(args.output).expanduser().absolute()
    with disk.new_file(path) as file:
        file.writelines(pieces_of(pool, route))
    terminal.result({"file": str(path), "bytes": path.stat().st_size}, f"Wrote {path}.")


def erase(args: Namespace, home: Home, terminal: Terminal) -> None:
    pool = reach_pool(home)
    plan = pool.call("GET", with_query("/admin/erasure", member=args.member), ErasurePlan)
    is_refused = plan.unsettled and not args.unsettled  # the pool says why
    if not (args.yes or is_refused):
        if not terminal.may_ask:
            raise LendwattError(f"Erasing {plan.member} cannot be undone, so add --yes to go on.")
        if not terminal.confirm(f"Remove {plan.member} and erase its personal data, for good?"):
            raise LendwattError("Nothing was erased.")
    wanted = NewErasure(unsettled=args.unsettled)
    done = pool.call("POST", admin_path("erasure", plan.member_id), Erasure, wanted)
    lines = [f"{plan.member} is erased, and the books now call it {done.now_called}."]
    if plan.unsettled:
        lines.append(f"It still {plan.unsettled}.")
    if not done.wiped:
        lines.append("Traces may stay in the database's files until the pool next starts.")
    if done.older_backups:
        lines.append(
            f"{done.older_backups} earlier backup(s) may hold its data; see `{program()} backups`."
        )
    terminal.result(done, "\n".join(lines))


def retention(args: Namespace, home: Home, terminal: Terminal) -> None:
    wanted = Retention(history_days=args.days) if args.days else None
    kept = reach_pool(home).call("PUT" if wanted else "GET", "/admin/retention", Retention, wanted)
    terminal.result(
        kept,
        f"History is kept for {kept.history_days} day(s), the log of actions for at least a year, "
        "and the ledger for good.",
    )
