"""The key that the owner's own programs get. It can call models and manage nothing."""

from dataclasses import dataclass, field, replace

import msgspec

from agent_core.home import Home
from agent_core.pool.client import PoolClient, PoolRefused
from agent_core.vault import Vault
from app.tray.pages.parts.access import Access
from app.tray.role import Account, account_of
from protocol.admin import IssuedKey, NewKey
from protocol.errors import LendwattError
from protocol.fields import ModelName

KEY_NAME = "desktop app"


class _Model(msgspec.Struct):
    id: ModelName
    task: str = "chat"


class _Listing(msgspec.Struct):
    data: list[_Model]


@dataclass(frozen=True, slots=True)
class Entrance:
    api_key: str = field(repr=False)
    models: tuple[str, ...] = ()  # those that chat
    replaced: bool = False  # the pool no longer took the key before it
    trouble: str | None = None  # why the pool could not be asked


class ClientKey:
    """It blocks, and is for one thread at a time."""

    def __init__(self, home: Home) -> None:
        self._home, self._vault, self._access = home, Vault(home), Access(home)
        self._known: dict[Account, str] = {}

    def entrance(self) -> Entrance:
        try:
            return self._access.call(self._checked)
        except LendwattError as error:
            account = account_of(self._home)
            return Entrance((account and self._kept(account)) or "", trouble=str(error))

    def _checked(self, pool: PoolClient, account: Account) -> Entrance:
        kept = self._kept(account)
        if kept and (models := _models_for(pool, kept)) is not None:
            return Entrance(kept, models)
        key = pool.call("POST", "/admin/keys", IssuedKey, NewKey(name=KEY_NAME)).api_key
        self._known[account] = key  # first, so that a full disk does not make a key at each try
        self._vault.set(_name_of(account), key)
        return Entrance(key, _models_for(pool, key) or (), replaced=kept is not None)

    def _kept(self, account: Account) -> str | None:
        if account not in self._known and (key := self._vault.get(_name_of(account))):
            self._known[account] = key
        return self._known.get(account)


def _name_of(account: Account) -> str:
    return f"client-key-{account.fingerprint.hex()[:16]}-{account.member_id or 'operator'}"


def _models_for(pool: PoolClient, key: str) -> tuple[str, ...] | None:
    """None only if the pool refuses the key itself."""
    try:
        listing = replace(pool, api_key=key).call("GET", "/v1/models", _Listing)
    except PoolRefused as refusal:
        if refusal.status == 401:
            return None
        raise
    return tuple(model.id for model in listing.data if model.task == "chat")
