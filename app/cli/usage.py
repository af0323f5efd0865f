"""`usage`."""

from argparse import Namespace

from agent_core.home import Home
from app.cli.terminal import Terminal, table
from app.reach import reach_pool, with_query
from protocol.money import decimal
from protocol.usage import Usage, Used

_HEADINGS = ("DAY (UTC)", "MEMBER", "KEY", "MODEL", "REQUESTS", "INPUT", "CACHED", "OUTPUT")


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    path = with_query("/admin/usage", days=args.days, member=args.member)
    usage = reach_pool(home).call("GET", path, Usage)
    rows = [(r.day, r.member, r.key, r.model, *_counts(r)) for r in usage.rows]
    total = ("Total", "", "", "", *_counts(usage.total))
    words = table((*_HEADINGS, f"SPENT ({usage.unit})"), [*rows, total])
    terminal.result(usage, words if rows else f"Nothing has been used since {usage.since}.")


def _counts(used: Used) -> list[object]:
    tokens = used.input_tokens, used.cached_tokens, used.output_tokens
    return [used.requests, *tokens, decimal(used.spent_nanos)]
