"""`payouts`."""

from argparse import Namespace

from msgspec import structs

from agent_core.home import Home
from agent_core.pool.client import PoolClient, PoolRefused
from app.cli import payout_file
from app.cli.books import amount, change_terms
from app.cli.terminal import Terminal, local_time, table
from app.reach import admin_path, reach_pool, with_query
from protocol.audits import PASSES_BEFORE_PAYOUT
from protocol.credits import TermsChange
from protocol.errors import LendwattError
from protocol.payouts import (
    BatchFile,
    BatchOutcome,
    NewAddress,
    NewBatch,
    PayoutAddress,
    Payouts,
    PutBack,
)
from protocol.stakes import BOND_SHARE_BPS, NewRelease, ReleaseOutcome


def make(args: Namespace, home: Home, terminal: Terminal) -> None:
    pool, path = reach_pool(home), None
    if not args.dry_run:
        payout_file.require_free(args.output)
    try:
        made = pool.call(
            "POST", "/admin/payouts/batches", BatchOutcome, NewBatch(dry_run=args.dry_run)
        )
    except PoolRefused:
        raise
    except LendwattError:
        raise LendwattError(
            "The pool did not say whether it made a batch, so look at `lendwatt payouts list`."
        ) from None
    if made.batch:
        try:
            path, _ = _save(pool, made.batch, args)
        except LendwattError as error:
            raise LendwattError(
                f"{str(error).rstrip('.')}; the batch was made, and `lendwatt payouts fetch "
                f"{made.batch}` writes its file."
            ) from None
    terminal.result(structs.asdict(made) | {"file": path}, "\n".join(_report(made, path)))


def fetch(args: Namespace, home: Home, terminal: Terminal) -> None:
    _refuse_dry_run(args)
    path, left_out = _save(reach_pool(home), args.batch, args)
    without = f", less the {left_out} put back" if left_out else ""
    terminal.result(
        {"batch": args.batch, "file": path, "left_out": left_out},
        f"{path} has the payouts of {args.batch}{without}; never upload a batch twice.",
    )


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    reply = reach_pool(home).call("GET", with_query("/admin/payouts", member=args.member), Payouts)
    rows = [
        (
            p.batch,
            p.id,
            local_time(p.at),
            p.member,
            p.address,
            amount(p.nanos, reply.unit),
            local_time(p.put_back_at) if p.put_back_at else "",
        )
        for p in reply.payouts
    ]
    words = table(("BATCH", "PAYOUT", "MADE", "MEMBER", "ADDRESS", "AMOUNT", "PUT BACK"), rows)
    terminal.result(reply, words if rows else "There have been no payouts.")


def put_back(args: Namespace, home: Home, terminal: Terminal) -> None:
    _refuse_dry_run(args)
    done = reach_pool(home).call("POST", admin_path("payouts", args.id) + "/put-back", PutBack)
    lines = [
        f"{amount(p.nanos, done.unit)} is available to {p.member} again." for p in done.payouts
    ]
    if done.changed:
        lines.append("A later batch pays that, so do not upload the old file.")
    else:
        lines.append(f"{args.id} was already put back, so nothing changed.")
    terminal.result(done, "\n".join(lines))


def address(args: Namespace, home: Home, terminal: Terminal) -> None:
    _refuse_dry_run(args)
    pool, path = reach_pool(home), "/admin/payouts/address"
    if args.email is None and not args.remove:
        found = pool.call("GET", with_query(path, member=args.member), PayoutAddress)
    else:
        new = NewAddress(address=args.email, member=args.member)
        found = pool.call("PUT", path, PayoutAddress, new)
    if found.address:
        threshold = amount(found.threshold_nanos, found.unit)
        words = f"{found.member} is paid at {found.address}, once over {threshold} is available."
    else:
        words = (
            f"{found.member} has no payout address and is skipped by payouts, so give one with "
            "`lendwatt payouts address EMAIL`."
        )
    held, available = (amount(n, found.unit) for n in (found.held_nanos, found.available_nanos))
    words += f"\n{available} is available, and {held} is held."
    if found.waiting_nanos:
        waiting = amount(found.waiting_nanos, found.unit)
        words += f" Of that, {waiting} waits for {PASSES_BEFORE_PAYOUT} passed audits."
    terminal.result(found, words)


def set_threshold(args: Namespace, home: Home, terminal: Terminal) -> None:
    _refuse_dry_run(args)
    terms = change_terms(home, TermsChange(payout_threshold_nanos=args.nanos))
    threshold = amount(terms.payout_threshold_nanos, terms.unit)
    terminal.result(terms, f"Owners are paid once over {threshold} is available.")


def set_bond(args: Namespace, home: Home, terminal: Terminal) -> None:
    _refuse_dry_run(args)
    terms = change_terms(home, TermsChange(bond_nanos=args.nanos))
    words = (
        f"Each untrusted machine builds up a bond of {amount(terms.bond_nanos, terms.unit)}, out "
        f"of {BOND_SHARE_BPS / 100:g}% of its earnings."
    )
    terminal.result(terms, words if terms.bond_nanos else "Machines build up no bond.")


def release(args: Namespace, home: Home, terminal: Terminal) -> None:
    asked = NewRelease(machine=args.machine, dry_run=args.dry_run)
    done = reach_pool(home).call("POST", "/admin/releases", ReleaseOutcome, asked)
    released, bonded, held = (
        amount(nanos, done.unit)
        for nanos in (done.released_nanos, done.bonded_nanos, done.held_nanos)
    )
    if done.released_nanos:
        verb = "would be" if args.dry_run else "is"
        words = f"{released} of {done.machine}'s earnings {verb} available"
        words += f", and {bonded} {verb} added to its bond." if done.bonded_nanos else "."
    else:
        words = f"{done.machine} has nothing that has been held for long enough."
    terminal.result(done, words + f" {held} is still held." * bool(done.held_nanos))


def _refuse_dry_run(args: Namespace) -> None:
    if args.dry_run:
        raise LendwattError("Only a batch and a release have a dry run, so leave that out.")


def _save(pool: PoolClient, batch: str, args: Namespace) -> tuple[str, int]:
    route = with_query(admin_path("payouts/batches", batch), decimal_comma=args.decimal_comma)
    file = pool.call("GET", route, BatchFile)
    return payout_file.write(args.output or f"{batch}.csv", file.csv.encode()), file.left_out


def _report(made: BatchOutcome, path: str | None) -> list[str]:
    unit, lines = made.unit, []
    if made.payouts:
        rows = [(due.member, due.address, amount(due.nanos, unit)) for due in made.payouts]
        total = amount(sum(due.nanos for due in made.payouts), unit)
        lines += [table(("MEMBER", "ADDRESS", "AMOUNT"), rows), ""]
        if path:
            lines.append(f"{made.batch} pays {total}: upload {path} to PayPal, once.")
        else:
            lines.append(f"A batch would pay {total}; this dry run changed nothing.")
    else:
        lines.append(
            f"Nobody with an address has over {amount(made.threshold_nanos, unit)} available."
        )
    lines += [
        f"{due.member} has {amount(due.nanos, unit)} available but is skipped, having given no "
        "address with `lendwatt payouts address`."
        for due in made.without_address
    ]
    lines += [
        f"{due.member} has {amount(due.nanos, unit)} that waits for audits; `lendwatt audits` says "
        "why."
        for due in made.waiting
    ]
    if made.deferred:
        rest = amount(sum(due.nanos for due in made.deferred), unit)
        lines.append(f"Another {rest} is over PayPal's limits for one file, so run this again.")
    if made.previous_batch and not made.payouts:
        lines.append(
            f"The last batch was {made.previous_batch}; if its file is lost, `lendwatt payouts "
            f"fetch {made.previous_batch}` writes it again."
        )
    return lines
