"""`ledger`. It reads the pool's database itself, so that it works after a crash too."""

import contextlib
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import msgspec
from sqlalchemy import Connection, inspect

from agent_core.home import AlreadyRunning, Home
from app.cli.terminal import Terminal
from app.reach import own_pool
from protocol.errors import LendwattError
from protocol.spreadsheet import BYTE_ORDER_MARK, amount_cell, csv_lines
from server.errors import RequestError
from server.keeping import disk
from server.storage import bills, ledger, seats
from server.storage.cluster_schema import coordinators
from server.storage.database import FILE_NAME, Database
from server.storage.proof import prove
from server.storage.store import is_on_a_server, store_of

_HEADINGS = ("posting", "id", "time", "kind", "owner", "member", "purse", "amount", "note")


def check(args: Namespace, home: Home, terminal: Terminal) -> None:
    with _snapshot(home) as (db, released):
        proof = prove(db)
    if pool := own_pool(home):
        proof.problems.extend(pool.call("GET", "/admin/ledger/disagreements", list[str]))
    lines = [f"Wrong: {problem}." for problem in proof.problems] or [
        f"The books balance. Postings: {proof.postings}. Entries: {proof.entries}. "
        f"Answers: {proof.answers}, and {proof.holds} under way."
    ]
    if released:
        lines.append(f"Released {released} hold(s) of answers that a crash cut.")
    report = {"balanced": not proof.problems, **asdict(proof), "released_holds": released}
    terminal.result(report, "\n".join(lines))
    if proof.problems:
        raise LendwattError(
            f"The books do not balance ({proof.problems[0]}), so pay nothing out, and compare "
            f"{store_of(home.pool).name} with a backup."
        )


def export(args: Namespace, home: Home, terminal: Terminal) -> None:
    with _snapshot(home) as (db, _):
        if args.file is None:
            (_write_json if terminal.as_json else _write_csv)(db, sys.stdout.buffer)
            return
        path = Path(args.file)
        with disk.new_file(path) as file:  # a part of the books could be taken for all of them
            file.write(BYTE_ORDER_MARK.encode())
            count = _write_csv(db, file)
    terminal.result({"file": str(path), "entries": count}, f"Wrote {count} entries to {path}.")


@contextlib.contextmanager
def _snapshot(home: Home) -> Iterator[tuple[Connection, int]]:
    """With no coordinator running, it first does what starting one would: release stale holds."""
    path, released = home.pool, 0
    if not ((path / FILE_NAME).is_file() or is_on_a_server(path)):
        raise LendwattError(
            "No pool keeps its books here, so run this where `lendwatt up` or `lendwatt serve` "
            "runs, with the same LENDWATT_HOME."
        )
    with contextlib.closing(Database(path, migrate=False)) as reader:
        # A full disk must not prevent a proof.
        with contextlib.suppress(AlreadyRunning, RequestError), home.only_one("coordinator"):
            if not _is_shared(reader):
                with contextlib.closing(Database(path)) as writer, writer.transaction() as db:
                    released = bills.release_stale_holds(db, int(time.time()))
        with reader.transaction(read_only=True) as db:
            yield db, released


def _is_shared(database: Database) -> bool:
    """Other homes' coordinators may be running, though PostgreSQL has just lost them."""
    with database.transaction(read_only=True) as db:
        return inspect(db).has_table(coordinators.name) and bool(seats.ids(db))


def _write_csv(db: Connection, file: IO[bytes]) -> int:
    count = 0
    file.write(csv_lines([_HEADINGS]).encode())
    for rows in ledger.all_entries(db):
        lines = (
            (r.posting, r.id, _utc(r.at), r.kind, r.owner, r.member, r.purse, amount, r.note)
            for r in rows
            for amount in [amount_cell(r.nanos)]
        )
        file.write(csv_lines(lines).encode())
        count += len(rows)
    return count


def _write_json(db: Connection, file: IO[bytes]) -> None:
    file.write(b'{"entries":[')
    for number, rows in enumerate(ledger.all_entries(db)):
        listed = msgspec.json.encode([{str(k): v for k, v in r._asdict().items()} for r in rows])
        file.write(b"," * bool(number) + listed[1:-1])
    file.write(b"]}\n")


def _utc(unix_s: int) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
