"""Which models the page Models lists, and what can be done with each."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from agent_core.control import Refresh, ask_agent
from agent_core.home import Home
from agent_core.models.declined import read_declined, write_declined
from agent_core.models.inventory import Stock, discard, take_stock
from agent_core.models.store import ModelStore
from agent_core.status import Status, Transfer
from app.tray.role import account_of
from protocol.heartbeat import ModelState

_ONE_WRITER = threading.Lock()


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    name: str | None
    stock: Stock | None = None
    state: ModelState | None = None  # None: the agent does not keep it
    download: Transfer | None = None
    declined: bool = False  # the pool offers it, and the owner does without


class _Silent:
    def say(self, sentence: str) -> None: ...

    def progress(self, task: str, done_bytes: int, total_bytes: int) -> None: ...


def entries(stocks: Sequence[Stock], status: Status | None) -> list[Entry]:
    """The pool's models first, and then whatever else is on the disk."""
    rest, found = {stock.variant: stock for stock in stocks}, []
    download = status.download if status else None
    for state in status.models if status else ():
        mine = download if download and download.name == state.name else None
        found.append(Entry(state.name, state.name, rest.pop(state.variant, None), state, mine))
    for name in status.declined if status else ():
        named = [stock for stock in rest.values() if stock.name == name]
        stock = max(named, key=lambda stock: stock.stored_bytes, default=None)
        found.append(Entry(name, name, stock and rest.pop(stock.variant), declined=True))
    if download and not any(entry.download for entry in found):  # a host prepares its pool's model
        found.append(Entry("download", download.name, download=download))
    left = [stock for stock in rest.values() if stock.stored_bytes or stock.elsewhere]
    return found + [Entry(f"stock {stock.variant}", stock.name, stock) for stock in left]


def survey(home: Home) -> tuple[list[Stock], int]:
    """Also the bytes that the store takes. It blocks, as do the functions below."""
    store = ModelStore(home.models, _Silent())
    return take_stock(store), store.used_bytes()


def set_declined(home: Home, name: str, declined: bool) -> None:
    """It returns once the agent has let go of the model. A host's agent keeps all of its pool's."""
    account = account_of(home)
    if account and account.member_id is not None:
        with _ONE_WRITER:
            names = read_declined(home, account.fingerprint) - {name}
            write_declined(home, account.fingerprint, names | {name} if declined else names)
    ask_agent(home, Refresh())


def remove(home: Home, entry: Entry, in_use: Collection[str]) -> None:
    """`in_use` names the models that the agent keeps: an older copy of one is only deleted."""
    if entry.name and (entry.state or entry.name not in in_use):
        set_declined(home, entry.name, True)
    if entry.stock:
        discard(ModelStore(home.models, _Silent()), entry.stock)
