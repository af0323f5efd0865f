"""Coordinators that share a database keep the pool's key in it, so that a folder may be empty."""

from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select

from protocol.errors import LendwattError
from server.keeping import disk
from server.keeping.backup import KEY
from server.pool_key import PoolKey
from server.storage.cluster_schema import pool_key
from server.storage.schema import settings


def fetch(db: Connection, folder: Path, database_name: str) -> bool:
    """Return whether the database, of whatever revision, has it. If so, the folder now has too."""
    if not inspect(db).has_table(pool_key.name) or not (pem := db.scalar(select(pool_key.c.pem))):
        return False
    if not (path := folder / KEY).exists():
        with disk.new_file(path) as file:
            file.write(pem)
    elif path.read_bytes().split() != pem.split():
        raise LendwattError(
            f"{path} is not the key of the pool in {database_name}, so correct the URL, or give "
            "this coordinator an empty LENDWATT_HOME."
        )
    return True


def share(db: Connection, folder: Path, database_name: str) -> None:
    if fetch(db, folder, database_name):
        return
    if not (path := folder / KEY).exists() and db.execute(select(settings).limit(1)).first():
        raise LendwattError(
            f"{database_name} holds a pool whose key is not in {folder}, so start the first "
            "coordinator in that pool's own LENDWATT_HOME."
        )
    PoolKey(path)  # which makes one, or refuses a damaged one
    db.execute(insert(pool_key).values(pem=path.read_bytes()))
