"""A token that reads /metrics and nothing else, so that no scraper holds the operator's key."""

import hmac
import secrets

import msgspec

from protocol.alerts import MetricsToken
from protocol.identity import secret_digest
from server.storage import settings
from server.storage.database import Database

PREFIX = "lw-metrics-"

_SETTING = "metrics_token"


class _Kept(msgspec.Struct, frozen=True):
    sha256: str = ""
    created_at: int | None = None


class MetricsDoor:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.transaction(read_only=True) as db:
            self._kept = settings.read(db, _SETTING, _Kept) or _Kept()

    def admits(self, token: str) -> bool:
        return hmac.compare_digest(secret_digest(token), self._kept.sha256)

    def describe(self) -> MetricsToken:
        return MetricsToken(created_at=self._kept.created_at)

    async def renew(self, now: int) -> MetricsToken:
        token = PREFIX + secrets.token_hex(24)
        await self._keep(_Kept(secret_digest(token), now))
        return MetricsToken(created_at=now, token=token)

    async def revoke(self) -> MetricsToken:
        await self._keep(_Kept())
        return self.describe()

    async def reload(self) -> None:
        kept = await self._database.read_in_order(settings.read, _SETTING, _Kept)
        self._kept = kept or _Kept()

    async def _keep(self, kept: _Kept) -> None:
        await self._database.run(settings.write, _SETTING, kept)
        self._kept = kept
