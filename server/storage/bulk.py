"""Runs one statement for many rows. SQLAlchemy's work on each row would cost more than SQLite's."""

import functools
import re
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, cast

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

Row = Mapping[str, Any]

_MOST_ROWS, _ANY_COUNT_UP_TO = 32, 8  # so that there are few texts for SQLite to keep compiled
_AMONG = "__[POSTCOMPILE_among]"
_ROW = re.compile(r"(?<=VALUES )\([?, ]+\)")


def for_each(db: Connection, statement: Insert | Delete, rows: Sequence[Row]) -> None:
    """The statement must be made once, and each row must have every value, as a plain type."""
    if not rows:
        return
    text, values_of = _compiled(statement, db.dialect)
    _run(db, text, [*map(values_of, rows)])


def insert_each(db: Connection, statement: Insert, rows: Sequence[Sequence[Any]]) -> None:
    """The same, for rows that have their table's columns in order."""
    if db.dialect.name == "sqlite":
        _run(db, _compiled(statement, db.dialect)[0], rows)
    else:
        names = statement.table.c.keys()
        for_each(db, statement, [dict(zip(names, row, strict=True)) for row in rows])


def first_values(db: Connection, query: Select[Any], values: Sequence[Any] = ()) -> list[Any]:
    """Its first column. The query must be made once, and may take `values` as "among"."""
    if db.dialect.name != "sqlite":
        return list(db.scalars(query, {"among": values} if values else {}))
    text = _text_of(query, db.dialect).replace(_AMONG, ", ".join("?" * len(values)))
    return [row[0] for row in _on_sqlite(db, text, values)]


def upsert(table: Table, dialect_name: str) -> postgresql.Insert | sqlite.Insert:
    """An insert that has `on_conflict_do_update`."""
    return (postgresql.insert if dialect_name == "postgresql" else sqlite.insert)(table)


def _run(db: Connection, text: str, rows: Sequence[Any]) -> None:
    if db.dialect.name != "sqlite":
        db.exec_driver_sql(text, list(rows))
        return
    # SQLite's driver gives up the interpreter at each row, and a busy loop is slow to return it.
    start = 0
    while left := min(len(rows) - start, _MOST_ROWS):
        count = left if left <= _ANY_COUNT_UP_TO else left - left % _ANY_COUNT_UP_TO
        values = [*chain.from_iterable(rows[start : start + count])]
        _on_sqlite(db, _repeated(text, count), values)
        start += count


def _on_sqlite(db: Connection, text: str, values: Sequence[Any]) -> list[Any]:
    driver = cast(sqlite3.Connection, db.connection.driver_connection)
    try:
        return driver.execute(text, values).fetchall()
    except sqlite3.Error as error:
        raise DBAPIError.instance(text, None, error, sqlite3.Error) from error


@functools.lru_cache(maxsize=16)
def _text_of(query: Select[Any], dialect: Dialect) -> str:
    return query.compile(dialect=dialect).string


@functools.lru_cache(maxsize=64)
def _compiled(statement: Insert | Delete, dialect: Dialect) -> tuple[str, Callable[[Row], Any]]:
    compiled = statement.compile(dialect=dialect)
    if (names := compiled.positiontup) is None:
        return compiled.string, lambda row: row
    return compiled.string, itemgetter(*names) if len(names) > 1 else lambda row: (row[names[0]],)


@functools.lru_cache(maxsize=512)
def _repeated(text: str, count: int) -> str:
    if text.startswith("DELETE"):
        head, _, condition = text.partition(" WHERE ")
        return f"{head} WHERE " + " OR ".join([f"({condition})"] * count)
    return _ROW.sub(lambda row: ", ".join([row[0]] * count), text, count=1)
