"""Takes alerts to the operator's webhook. Its URL is a secret, so no log or reply has it."""

import asyncio
import base64
import logging
import re
import secrets
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import msgspec

from protocol.alerts import IssuedWebhook, WebhookInfo, WebhookTest
from server.errors import RequestError, invalid
from server.outside import Clients, is_web_url
from server.storage import settings
from server.storage.database import Database
from server.watch import notices
from server.watch.alerts import TELL_WITHIN_S, Alerts
from server.watch.notices import Notice, Retry

TIMEOUT_S = 10.0

_SETTING = "webhook"

log = logging.getLogger(__name__)


class _Hook(msgspec.Struct, frozen=True):
    url: str = ""
    secret: str = ""


@dataclass(frozen=True, slots=True)
class _Failure:
    words: str  # our own: a library's or the receiver's may quote the URL
    retry_after_s: float = 0.0


class Courier:
    def __init__(self, database: Database, alerts: Alerts, pool_name: str) -> None:
        self.failures = 0
        self._database = database
        self._alerts = alerts
        self._pool_name = pool_name
        with database.transaction(read_only=True) as db:
            self._take_up(settings.read(db, _SETTING, _Hook))
        self._clients = Clients()
        self._retries: dict[str, Retry] = {}
        self._resting_until_s = 0.0
        self._delivered_at: int | None = None
        self._failure: str | None = None

    async def reload(self) -> None:
        self._take_up(await self._database.read(settings.read, _SETTING, _Hook))

    def describe(self) -> WebhookInfo:
        untold = self._alerts.untold.values()
        return WebhookInfo(
            host=urlsplit(self._hook.url).hostname,
            waiting=sum(each.raising_untold + each.clearing_untold for each in untold),
            delivered_at=self._delivered_at,
            failure=self._failure,
        )

    async def set(self, url: str) -> IssuedWebhook:
        _check(url := url.strip())
        secret = notices.SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        await self._change(_Hook(url, secret))
        return IssuedWebhook(**msgspec.structs.asdict(self.describe()), secret=secret)

    async def remove(self) -> WebhookInfo:
        await self._change(_Hook())
        return self.describe()

    async def test(self) -> WebhookTest:
        if not self._hook.url:
            message = "The pool has no webhook, so set one with `lendwatt alerts webhook set`."
            raise RequestError(409, message, code="no_webhook")
        message_id = f"test_{secrets.token_hex(12)}"
        body = notices.body_of_test(message_id, self._pool_name, int(time.time()))
        if failure := await _post(self._clients, self._hook, message_id, body):
            return WebhookTest(delivered=False, failure=failure.words)
        self._retries, self._resting_until_s = {}, 0.0  # it works, so what waits can go at once
        return WebhookTest(delivered=True)

    async def deliver(self, now_s: float) -> None:
        """Send some of what is due, until a message fails."""
        if not self._hook.url or now_s < self._resting_until_s:
            return
        hook, began_s = self._hook, time.monotonic()
        for notice in notices.due(self._alerts.untold.values(), self._retries, now_s):
            await self._alerts.save()  # first, or after a crash it would be raised under a new id
            if time.time() - notice.at > TELL_WITHIN_S:
                log.warning("The webhook never accepted %s, which is given up.", notice.id)
            else:
                (named,) = await self._alerts.with_names([notice.alert])
                body = notices.body_of(Notice(named, notice.of_clearing), self._pool_name)
                failure = await _post(self._clients, hook, notice.id, body)
                if hook.url != self._hook.url:  # its successor has yet to hear
                    return
                self._note_try(notice, failure, now_s + time.monotonic() - began_s)
                if failure:
                    return
            self._retries.pop(notice.id, None)
            self._alerts.note_told(notice.alert.id, notice.of_clearing)
            await self._alerts.save()

    def _take_up(self, kept: _Hook | None) -> None:
        self._hook = kept or _Hook()
        self._alerts.telling = bool(self._hook.url)

    def _note_try(self, notice: Notice, failure: _Failure | None, now_s: float) -> None:
        if failure is None:
            if self._failure:
                log.warning("The webhook takes alerts again.")
            self._delivered_at, self._failure = int(time.time()), None
            return
        if not self._failure:
            log.warning("The webhook %s, so alerts wait and are tried again.", failure.words)
        self.failures, self._failure = self.failures + 1, failure.words
        self._retries[notice.id] = self._retries.get(notice.id, Retry()).after_failure(now_s)
        self._resting_until_s = now_s + max(failure.retry_after_s, notices.FIRST_WAIT_S)

    async def _change(self, hook: _Hook) -> None:
        await self._database.run(settings.write, _SETTING, hook)
        moved, self._hook = hook.url != self._hook.url, hook
        self._retries, self._resting_until_s = {}, 0.0
        if moved:
            self._delivered_at = self._failure = None
            (self._alerts.start_telling if hook.url else self._alerts.stop_telling)()
            await self._alerts.save()


def _check(url: str) -> None:
    if not is_web_url(url) or not re.fullmatch(r"[!-~]+", url):
        message = "A webhook is an http or https URL with no spaces, so copy it from its service."
        raise invalid(message, "url")


async def _post(clients: Clients, hook: _Hook, message_id: str, body: bytes) -> _Failure | None:
    """Of the reply it reads only the head."""
    headers = notices.signed_headers(message_id, body, hook.secret, int(time.time()))
    try:
        client = await clients.for_url(hook.url)
        async with (
            asyncio.timeout(TIMEOUT_S),
            client.stream("POST", hook.url, content=body, headers=headers) as reply,
        ):
            status, after = reply.status_code, reply.headers.get("retry-after", "")
    except TimeoutError:
        return _Failure(f"did not answer within {TIMEOUT_S:g} s")
    except Exception as error:  # whatever it was, its message must not reach a log
        return _Failure(f"could not be reached ({type(error).__name__})")
    if 200 <= status < 300:
        return None
    after_s = float(after) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", after) else 0
    return _Failure(f"answered with HTTP status {status}", min(after_s, notices.LONGEST_WAIT_S))
