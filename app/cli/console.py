"""`console`, `fingerprint` and `actions`."""

from argparse import Namespace

from agent_core.home import Home
from agent_core.pool.membership import MembershipFile
from app.cli.terminal import Terminal, local_time, table
from app.console import console_link, open_in_browser
from app.pool_settings import read_settings
from app.reach import own_pool, reach_pool, with_query
from protocol.console import ACTIONS_PATH, AdminAction
from protocol.errors import LendwattError
from protocol.paging import Page

_HEADINGS = ("ID", "WHEN", "WHO", "KEY", "FROM", "ACTION", "DETAILS")


def open_console(args: Namespace, home: Home, terminal: Terminal) -> None:
    link = console_link(home, reach_pool(home))
    if terminal.as_json or args.print or not open_in_browser(link.url):
        terminal.result(link, link.url)
        if not terminal.as_json:
            terminal.say("Open it in a browser within two minutes. It signs in once, as you.")
    else:
        terminal.say("The console is opening in your browser. If not, try again with --print.")
    if "fingerprint" in args and link.url.startswith("https:"):
        terminal.say("A browser warns of a certificate that the pool made itself.")


def fingerprint(args: Namespace, home: Home, terminal: Terminal) -> None:
    hosted = read_settings(home)
    pool = hosted if own_pool(home) else MembershipFile(home).read() or hosted
    if pool is None or not pool.fingerprint:
        raise LendwattError("This computer is in no pool, so run this on one that is.")
    terminal.result({"fingerprint": pool.fingerprint.hex()}, pool.fingerprint.hex())


def actions(args: Namespace, home: Home, terminal: Terminal) -> None:
    path = with_query(ACTIONS_PATH, limit=args.limit, after=args.after, member=args.member)
    page = reach_pool(home).call("GET", path, Page[AdminAction])
    words = table(_HEADINGS, [*map(_cells, page.items)])
    listed = {"actions": page.items, "next": page.next}
    terminal.result(listed, words if page.items else "There are no such actions.")
    if page.next and not terminal.as_json:
        terminal.say(f"For older ones, add --after {page.next}.")


def _cells(done: AdminAction) -> list[object]:
    source = done.address + (" (console)" if done.via == "console" else "")
    action = done.action + (f" (failed: {done.status})" if done.status >= 400 else "")
    details = " ".join(f"{name}={value}" for name, value in done.details.items())
    return [done.id, local_time(done.at), done.member, done.key_name, source, action, details]
