"""The pages' way to their pool. All of it blocks."""

from collections.abc import Callable
from typing import TypeVar

from agent_core.home import Home
from agent_core.pool.client import PoolClient
from agent_core.pool.route import Unreachable
from app.reach import joined_pool, own_pool
from app.tray.role import Account, account_of

T = TypeVar("T")


class Access:
    """Keeps its route and key between calls, so that polling leaves the keyring alone."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._kept: tuple[Account, PoolClient] | None = None

    def call(self, work: Callable[[PoolClient, Account], T]) -> T:
        account, kept, self._kept = account_of(self._home), self._kept, None
        if account is None:
            raise Unreachable("This computer is in no pool yet.")
        client = kept[1] if kept and kept[0] == account else self._connect(account)
        result = work(client, account)
        self._kept = account, client
        return result

    def _connect(self, account: Account) -> PoolClient:
        if client := (own_pool if account.member_id is None else joined_pool)(self._home):
            return client
        raise Unreachable("Your pool is not running.")
