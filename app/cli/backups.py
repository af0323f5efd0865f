"""`backup` and `backups`."""

import contextlib
import time
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from agent_core.files import human_size
from agent_core.home import Home
from agent_core.pool.client import PoolClient, PoolRefused
from app.cli.downloading import pieces_of
from app.cli.terminal import Terminal, local_time, program, table
from app.reach import admin_path, own_pool, reach_pool
from app.remote import Afar
from protocol.errors import LendwattError
from protocol.keeping import BackupInfo, Backups, NewBackup
from server.keeping import archive, disk

_ROUTE = "/admin/backups"
_NO_ROOM = 507


def make(args: Namespace, home: Home, terminal: Terminal) -> None:
    target = Path(args.file).expanduser().absolute()
    disk.require_new(target)
    is_here = not isinstance(home, Afar) and home.pool.is_dir()
    pool = own_pool(home) if is_here else reach_pool(home)
    try:
        if pool:
            _through_api(pool, target, args.batch_files)
    except PoolRefused as refusal:
        if not (is_here and refusal.status == _NO_ROOM):
            raise
        pool = None  # the target's disk may have the room that the pool's lacks
    if pool is None:
        _from_files(home, target, args.batch_files)
    _report(target, terminal)


def fetch(args: Namespace, home: Home, terminal: Terminal) -> None:
    target = Path(args.file or Path(args.name).name).expanduser().absolute()
    _download(reach_pool(home), args.name, target)
    _report(target, terminal)


def delete(args: Namespace, home: Home, terminal: Terminal) -> None:
    gone = reach_pool(home).call("DELETE", admin_path("backups", args.name), BackupInfo)
    terminal.result(gone, f"{gone.name} is deleted.")


def show(args: Namespace, home: Home, terminal: Terminal) -> None:
    found = reach_pool(home).call("GET", _ROUTE, Backups)
    rows = [
        (b.name, local_time(b.at), "being made" if b.bytes is None else _size(b.bytes))
        for b in found.backups
    ]
    listed = [table(("BACKUP", "MADE", "SIZE"), rows)] if rows else []
    failed = [f"The last one failed. {found.problem}"] if found.problem else []
    terminal.result(found, "\n\n".join([*listed, _schedule_in_words(found), *failed]))


def schedule(args: Namespace, home: Home, terminal: Terminal) -> None:
    pool = reach_pool(home)
    given = {k: v for k, v in vars(args).items() if k in ("every_s", "keep", "batch_files")}
    if "folder" in args:
        is_here = args.folder and not isinstance(home, Afar)
        given["folder"] = (
            str(Path(args.folder).expanduser().absolute()) if is_here else args.folder or None
        )
    wanted = replace(pool.call("GET", _ROUTE, Backups).schedule, **given)
    after = pool.call("PUT", f"{_ROUTE}/schedule", Backups, wanted)
    terminal.result(after, _schedule_in_words(after))


def _through_api(pool: PoolClient, target: Path, batch_files: bool) -> None:
    wanted = NewBackup(batch_files=batch_files, for_download=True)
    info = pool.call("POST", _ROUTE, BackupInfo, wanted)
    route = admin_path("backups", info.name)
    while info.bytes is None:
        info = pool.call("GET", route, BackupInfo)
    try:
        _download(pool, info.name, target)
    finally:
        with contextlib.suppress(LendwattError):  # the pool deletes it anyway, after an hour
            pool.call("DELETE", route, BackupInfo)


def _download(pool: PoolClient, name: str, target: Path) -> None:
    with disk.appearing(target) as partial:
        with disk.durable(partial) as file:
            file.writelines(pieces_of(pool, admin_path("backups", name) + "/file"))
        try:
            archive.unpack(partial, archive.read_contents(partial), None)
        except LendwattError:
            raise LendwattError(
                "The backup is damaged or of a newer Lendwatt, so it was not saved; update this "
                "one, or make another."
            ) from None


def _from_files(home: Home, target: Path, batch_files: bool) -> None:
    from server.keeping.backup import write_backup
    from server.storage.store import store_of

    source = store_of(home.pool)
    if source.revision() is None:
        raise LendwattError(f"{home.pool} holds no database, so there is nothing to back up.")
    write_backup(source, home.pool, target, int(time.time()), batch_files)


def _report(path: Path, terminal: Terminal) -> None:
    contents, size_bytes = archive.read_contents(path), path.stat().st_size
    report = {"file": str(path), "bytes": size_bytes, "made_at": contents.made_at}
    terminal.result(
        report | {"batch_files": contents.batch_files},
        f"Wrote {path} ({_size(size_bytes)}), {'with' if contents.batch_files else 'without'} "
        "batch files. It holds the pool's private key and members' data, so keep it safe.",
    )


def _schedule_in_words(backups: Backups) -> str:
    planned = backups.schedule
    if planned.every_s is None or backups.next_at is None:
        return f"No backups are scheduled; `{program()} backups schedule daily` starts that."
    units = (86_400, "d"), (3600, "h"), (60, "m"), (1, "s")
    every = next(f"{planned.every_s // s}{unit}" for s, unit in units if planned.every_s % s == 0)
    return (
        f"The pool is backed up every {every} into {backups.folder}, and the last {planned.keep} "
        f"are kept. The next is due at {local_time(backups.next_at)}."
    )


def _size(size_bytes: int) -> str:
    return human_size(size_bytes) if size_bytes >= 1e6 else f"{size_bytes / 1e3:.0f} kB"
