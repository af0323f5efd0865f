"""`keys`."""

from argparse import Namespace

from agent_core.home import Home
from app.cli.terminal import Terminal, local_time, table
from app.reach import admin_path, reach_pool
from protocol.admin import IssuedKey, KeyInfo, NewKey


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    keys = reach_pool(home).call("GET", "/admin/keys", list[KeyInfo])
    rows = [(k.id, k.name, k.member, k.scope, k.hint, local_time(k.created_at)) for k in keys]
    terminal.result({"keys": keys}, table(("ID", "NAME", "MEMBER", "SCOPE", "KEY", "MADE"), rows))


def create(args: Namespace, home: Home, terminal: Terminal) -> None:
    wanted = NewKey(name=args.name, member=args.member)
    key = reach_pool(home).call("POST", "/admin/keys", IssuedKey, wanted)
    terminal.result(key, key.api_key)
    if not terminal.as_json:
        terminal.say("Copy it now: the pool keeps only its hash.")


def revoke(args: Namespace, home: Home, terminal: Terminal) -> None:
    key = reach_pool(home).call("DELETE", admin_path("keys", args.key), KeyInfo)
    terminal.result(key, f"The key {args.key} no longer works.")
