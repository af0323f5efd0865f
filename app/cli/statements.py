"""`statements`."""

import sys
from argparse import Namespace

from agent_core.home import Home
from app.cli.terminal import Terminal, table
from app.reach import reach_pool, with_query
from protocol.errors import LendwattError
from protocol.money import Economy, decimal
from protocol.spreadsheet import BYTE_ORDER_MARK, Cell, amount_cell, csv_lines
from protocol.statements import Statement, Statements

_USUAL_WEEKS = 4
_PURSES = {
    Economy.FREE: (),
    Economy.CREDITS: ("balance", "frozen"),
    Economy.MONEY: ("balance", "held", "available", "bond", "frozen"),
}
_SHOWN_IF_USED = "bond", "frozen"
# For each line, the purses that it adds to or takes from.
_GIVING = {"granted": {"balance": 1}, "taken_back": {"balance": -1}, "spent": {"balance": -1}}
_FORFEITING = {
    "forfeited": {"frozen": -1},
    "forfeit_reversed": {"frozen": 1},
    "refunded": {"balance": 1},
    "refund_reversed": {"balance": -1},
}
_LINES: dict[Economy, dict[str, dict[str, int]]] = {
    Economy.FREE: {},
    Economy.CREDITS: {
        "earned": {"balance": 1},
        "allowance": {"balance": 1},
        **_GIVING,
        "audit_pay": {"balance": 1},
        "frozen": {"balance": -1, "frozen": 1},
        "thawed": {"balance": 1, "frozen": -1},
        **_FORFEITING,
    },
    Economy.MONEY: {
        "deposited": {"balance": 1},
        **_GIVING,
        "earned": {"held": 1},
        "audit_pay": {"held": 1},
        "bonded": {"held": -1, "bond": 1},
        "bond_returned": {"held": 1, "bond": -1},
        "released": {"held": -1, "available": 1},
        "paid": {"available": -1},
        "put_back": {"available": 1},
        "frozen": {"held": -1, "frozen": 1},
        "bond_frozen": {"bond": -1, "frozen": 1},
        "thawed": {"held": 1, "frozen": -1},
        "bond_thawed": {"bond": 1, "frozen": -1},
        **_FORFEITING,
    },
}
_COUNTS = (
    *("requests", "input_tokens", "cached_tokens", "output_tokens"),
    *("served_answers", "served_input_tokens", "served_output_tokens"),
)


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    if args.csv and terminal.as_json:
        raise LendwattError("The output cannot be both CSV and JSON, so leave one out.")
    path = with_query(
        "/admin/statements",
        week=args.week,
        weeks=args.weeks or (1 if args.week else _USUAL_WEEKS),
        member=args.member,
        everyone=args.everyone,
    )
    reply = reach_pool(home).call("GET", path, Statements)
    notices = [
        f"{name} has earnings but no payout address, and is skipped by payouts until one is given "
        "with `lendwatt payouts address EMAIL`."
        for name in reply.without_address
    ]
    if args.csv:
        sys.stdout.buffer.write(as_csv(reply).encode())
        sys.stdout.buffer.flush()
        for notice in notices:
            terminal.say(notice)
    else:
        weeks = [as_text(reply, statement) for statement in reply.statements]
        none = "There is no statement for a week before joining."
        terminal.result(reply, "\n\n".join([*(weeks or [none]), *notices]))


def as_text(reply: Statements, s: Statement) -> str:
    lines = _LINES[reply.economy]
    used = {purse for line in lines if getattr(s, f"{line}_nanos") for purse in lines[line]}
    purses = [
        p
        for p in _PURSES[reply.economy]
        if p not in _SHOWN_IF_USED or p in used or getattr(s.opening, f"{p}_nanos")
    ]
    rows = [["Opening", *(decimal(getattr(s.opening, f"{p}_nanos")) for p in purses)]]
    for line, signs in lines.items():
        if nanos := getattr(s, f"{line}_nanos"):
            cells = (
                f"{'+' * (signs[p] > 0)}{decimal(signs[p] * nanos)}" if p in signs else ""
                for p in purses
            )
            rows.append([line.replace("_", " ").capitalize(), *cells])
    rows.append(["Closing", *(decimal(getattr(s.closing, f"{p}_nanos")) for p in purses)])
    so_far = "" if s.complete else ", so far"
    parts = [
        f"{s.member}, {s.week} ({s.first_day} to {s.last_day}, UTC){so_far}",
        table([f"In {reply.unit}", *map(str.upper, purses)], rows) if purses else "",
        f"Requests made: {s.requests}. Tokens: {s.input_tokens} in ({s.cached_tokens} cached), "
        f"{s.output_tokens} out.",
        f"Served for others: {s.served_answers}. Tokens: {s.served_input_tokens} in, "
        f"{s.served_output_tokens} out." * bool(s.served_answers),
    ]
    return "\n".join(filter(None, parts))


def as_csv(reply: Statements) -> str:
    purses, lines = _PURSES[reply.economy], _LINES[reply.economy]
    labels = "member", "member_id", "week", "first_day", "last_day"
    amounts = [*(f"opening_{p}" for p in purses), *lines, *(f"closing_{p}" for p in purses)]
    rows: list[list[Cell]] = [[*labels, "complete", "unit", *amounts, *_COUNTS]]
    for s in reply.statements:
        nanos = [
            *(getattr(s.opening, f"{p}_nanos") for p in purses),
            *(getattr(s, f"{line}_nanos") for line in lines),
            *(getattr(s.closing, f"{p}_nanos") for p in purses),
        ]
        rows.append(
            [
                *(getattr(s, label) for label in labels),
                "yes" if s.complete else "no",
                reply.unit,
                *map(amount_cell, nanos),
                *(getattr(s, count) for count in _COUNTS),
            ]
        )
    return BYTE_ORDER_MARK + csv_lines(rows)
