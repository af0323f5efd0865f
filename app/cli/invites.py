"""`invite`."""

from argparse import Namespace

from agent_core.home import Home
from app.cli.terminal import Terminal, local_time, program, table
from app.reach import admin_path, own_pool, reach_pool
from protocol.admin import InviteInfo, IssuedInvite, NewInvite

_TRUST_QUESTION = (
    "A machine can read the requests that it serves, and could answer falsely.\n"
    "Do you trust the person this invite is for?"
)
_LOOPBACK_ONLY = (
    "This pool listens on loopback only, so other computers can't reach it. To change that, start "
    "it again with --listen 0.0.0.0 and make a new invite."
)


def invite(args: Namespace, home: Home, terminal: Terminal) -> None:
    operated = own_pool(home)
    pool = operated or reach_pool(home)
    if args.revoke:
        revoked = pool.call("DELETE", admin_path("invites", args.revoke), InviteInfo)
        terminal.result(revoked, "The invite no longer works.")
    elif args.list:
        found = pool.call("GET", "/admin/invites", list[InviteInfo])
        rows = [(i.id, i.member or "(new)", i.uses_left, _expiry(i), _trust(i)) for i in found]
        words = table(("ID", "MEMBER", "USES LEFT", "EXPIRES", "TRUST"), rows)
        terminal.result({"invites": found}, words if found else "No invite is open.")
    else:
        trusted = args.trusted or bool(
            operated and terminal.may_ask and terminal.confirm(_TRUST_QUESTION)
        )
        wanted = NewInvite(
            uses=args.uses, lifetime_s=args.expires, trusted=trusted, member=args.member
        )
        _show_new(pool.call("POST", "/admin/invites", IssuedInvite, wanted), terminal)


def _show_new(issued: IssuedInvite, terminal: Terminal) -> None:
    terminal.result(issued, issued.invite)
    if not terminal.as_json:
        whose = f"a machine of {issued.member}" if issued.member else "a new member"
        times = "once" if issued.uses_left == 1 else f"{issued.uses_left} times"
        terminal.say(
            f"\nIt adds {whose} ({_trust(issued)}), works {times} and expires: {_expiry(issued)}.\n"
            f"On the other computer, `{program()} share INVITE` lends to the pool and "
            f"`{program()} join INVITE` only uses it."
        )
    if issued.loopback_only:
        terminal.say(_LOOPBACK_ONLY)


def _expiry(info: InviteInfo) -> str:
    return "never" if info.expires_at is None else local_time(info.expires_at)


def _trust(info: InviteInfo) -> str:
    return "trusted" if info.trusted else "not trusted"
