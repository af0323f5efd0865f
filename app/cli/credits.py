"""`credits`."""

import secrets
from argparse import Namespace

from agent_core.home import Home
from agent_core.pool.client import PoolRefused
from app.cli.books import FREE_POOL, amount, change_terms
from app.cli.terminal import Terminal, local_time, table
from app.reach import admin_path, reach_pool, with_query
from protocol.credits import Balance, Balances, Grant, GrantOutcome, Grants, NewGrant, TermsChange
from protocol.errors import LendwattError
from protocol.money import Economy, decimal
from protocol.terms import Allowance, Period, Terms

_COLUMNS = {
    "BALANCE": "balance_nanos",
    "RUNNING ANSWERS": "running_nanos",
    "CREDIT LINE": "credit_line_nanos",
    "CAN SPEND": "spendable_nanos",
}
_EARNINGS = {"HELD": "held_nanos", "AVAILABLE": "available_nanos", "PAID": "paid_nanos"}
_IF_ANY = {"BOND": "bond_nanos", "FROZEN": "frozen_nanos"}


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    reply = reach_pool(home).call("GET", "/admin/credits", Balances)
    terms = reply.terms
    columns = _COLUMNS | (_EARNINGS if terms.economy is Economy.MONEY else {})
    columns |= {k: f for k, f in _IF_ANY.items() if any(getattr(b, f) for b in reply.members)}
    rows = [(_who(b), *(decimal(getattr(b, f)) for f in columns.values())) for b in reply.members]
    notes = [f"Amounts are in {terms.unit}."]
    if terms.economy is Economy.MONEY:
        notes.append("Held, available and paid are earnings.")
    if terms.allowance:
        notes.append(_allowance(terms))
    if reply.fees_nanos is not None:
        notes.append(f"The pool has taken {amount(reply.fees_nanos, terms.unit)} in fees.")
    if reply.audits_nanos:
        notes.append(f"It has paid {amount(reply.audits_nanos, terms.unit)} for audits.")
    if reply.forfeits_nanos:
        notes.append(f"It has kept {amount(reply.forfeits_nanos, terms.unit)} of forfeits.")
    words = f"{table(('MEMBER', *columns), rows)}\n\n{' '.join(notes)}"
    terminal.result(reply, FREE_POOL if terms.economy is Economy.FREE else words)


def grant(args: Namespace, home: Home, terminal: Terminal) -> None:
    grant_id, pool = args.id or f"grant_{secrets.token_hex(6)}", reach_pool(home)
    new = NewGrant(
        member=args.member, nanos=args.nanos, id=grant_id, note=args.note, deposit=args.deposit
    )
    try:
        done = pool.call("POST", "/admin/grants", GrantOutcome, new)
    except PoolRefused:
        raise
    except LendwattError:
        raise LendwattError(
            f"The pool did not say whether it recorded this, so run it again with --id {grant_id}, "
            "which counts only once."
        ) from None
    if done.changed:
        outcome = "is recorded"
    else:
        taken_back = " and then taken back" if done.taken_back_at else ""
        outcome = f"was already recorded{taken_back}, so nothing changed"
    terminal.result(done, _told(done, outcome))


def take_back(args: Namespace, home: Home, terminal: Terminal) -> None:
    done = reach_pool(home).call("DELETE", admin_path("grants", args.id), GrantOutcome)
    outcome = "is taken back" if done.changed else "was already taken back, so nothing changed"
    terminal.result(done, _told(done, outcome))


def log(args: Namespace, home: Home, terminal: Terminal) -> None:
    reply = reach_pool(home).call("GET", with_query("/admin/grants", member=args.member), Grants)
    rows = [
        (
            g.id,
            local_time(g.at),
            g.member,
            amount(g.nanos, reply.unit),
            _kind(g) + (", taken back" if g.taken_back_at else ""),
            g.note,
        )
        for g in reply.grants
    ]
    words = table(("ID", "TIME", "MEMBER", "AMOUNT", "KIND", "NOTE"), rows)
    terminal.result(reply, words if rows else "Nothing has been granted.")


def set_line(args: Namespace, home: Home, terminal: Terminal) -> None:
    terms = change_terms(home, TermsChange(credit_line_nanos=args.nanos))
    line = amount(terms.credit_line_nanos, terms.unit)
    terminal.result(terms, f"The credit line is {line} for each member; customers have none.")


def set_allowance(args: Namespace, home: Home, terminal: Terminal) -> None:
    every = args.every
    if every is None:
        before = reach_pool(home).call("GET", "/admin/credits", Balances).terms.allowance
        every = before.every if before else Period.MONTH
    terms = change_terms(home, TermsChange(allowance=Allowance(args.nanos, Period(every))))
    terminal.result(terms, _allowance(terms))


def _allowance(terms: Terms) -> str:
    if terms.allowance is None:
        return "The pool gives no allowance."
    each = amount(terms.allowance.nanos, terms.unit)
    return f"Each member gets {each} a {terms.allowance.every}."


def _who(balance: Balance) -> str:
    mark = " (removed)" if balance.removed else " (customer)" if balance.customer else ""
    return balance.member + mark


def _kind(given: Grant) -> str:
    return "deposit" if given.deposit else "grant"


def _told(done: GrantOutcome, outcome: str) -> str:
    return (
        f"The {_kind(done)} of {amount(done.nanos, done.unit)} for {done.member} (id {done.id}) "
        f"{outcome}; the balance is {amount(done.balance_nanos, done.unit)}."
    )
