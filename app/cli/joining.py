"""`share` and `join`."""

from argparse import Namespace

from agent_core.home import Home
from agent_core.local_model import WorkerSettings
from app.cli.common import how_to_call, worker_settings
from app.cli.terminal import Terminal
from app.member import Joined, MemberOptions, be_member
from protocol.errors import LendwattError
from protocol.invite import Invite


def share(args: Namespace, home: Home, terminal: Terminal) -> None:
    if args.when == "away":
        raise LendwattError(
            "This version cannot tell when you are away, so pass --when always and stop it with "
            "Ctrl-C when you need the computer."
        )
    _join(args, home, terminal, worker_settings(args, terminal))


def join(args: Namespace, home: Home, terminal: Terminal) -> None:
    _join(args, home, terminal, None)


def _join(args: Namespace, home: Home, terminal: Terminal, worker: WorkerSettings | None) -> None:
    def announce(joined: Joined) -> None:
        role = "This computer lends to it" if worker else "It is offered here"
        terminal.result(
            joined,
            f"\nJoined the pool {joined.pool} as the member {joined.member}. {role} until Ctrl-C."
            f"\n\n{how_to_call(joined.base_url, joined.api_key)}\n\n"
            "Whoever serves a request can read it.\n",
        )

    terminal.show_logs()
    invite = None if args.invite is None else Invite.parse(args.invite)
    be_member(home, MemberOptions(invite, args.port, args.name, worker), terminal, announce)
