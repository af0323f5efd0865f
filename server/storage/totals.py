"""Running totals. They are kept with each commit, so that no query adds up the ledger."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Insert, Table

from server.storage.bulk import insert_each, upsert

ALL_TIME = -1  # in place of a day


class Totals:
    """Additions to one table, whose key comes first and whose other columns are sums."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._sums: dict[tuple[Any, ...], Sequence[int]] = {}

    @property
    def keys(self) -> list[tuple[Any, ...]]:
        return list(self._sums)

    @property
    def items(self) -> list[tuple[tuple[Any, ...], Sequence[int]]]:
        return list(self._sums.items())

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return [(*key, *sums) for key, sums in self._sums.items()]

    def add(self, key: tuple[Any, ...], *amounts: int) -> None:
        before = self._sums.get(key)
        self._sums[key] = [*map(operator.add, before, amounts)] if before else amounts

    def write(self, db: Connection) -> None:
        insert_each(db, _adding_to(self.table, db.dialect.name), self.rows)


@functools.cache
def _adding_to(table: Table, dialect_name: str) -> Insert:
    new = upsert(table, dialect_name)
    sums = {c.name: c + new.excluded[c.name] for c in table.c if not c.primary_key}
    return new.on_conflict_do_update(index_elements=table.primary_key, set_=sums)
