"""Writes a reply to its client as it grows, and has it billed for what was written."""

import asyncio
import math
import time
from typing import cast

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from protocol.request_id import id_headers
from server.api.admission import Admission
from server.api.http import confirm_key, encode_json
from server.api.reply import Dialect, Reply
from server.api.stride import in_stride
from server.desk import Desk
from server.errors import RequestError, as_refusal
from server.intake import Intake
from server.outcomes import RequestOutcome
from server.routing.answer import Finish
from server.wire import WIRE, Wire

STATUS_WAIT_S = 15.0  # longer than the wait for a machine, so that such a refusal has its status
KEEP_ALIVE_S = 3.0
# A client that has stopped reading is cut off at either of these.
MAX_UNSENT_CHARS = 64 * 1024
MAX_BLOCKED_S = 60.0

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def _encoded(headers: dict[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode(), value.encode()) for name, value in headers.items()]


class Delivery(Response):
    """A reply's answers stand or fall together: if one fails, the others stop."""

    _wire: Wire
    _admission: Admission

    def __init__(self, desk: Desk, intake: Intake, reply: Reply, outcome: RequestOutcome) -> None:
        self.background = None  # all that the framework asks of a response that sends itself
        self._desk, self._intake = desk, intake
        self._reply = reply
        self._outcome = outcome
        self._error: RequestError | None = None  # what it ended with
        self._left = False
        self._changed = asyncio.Event()
        self._keep_alive_due = False
        self._wrote = False
        self._blocked_since_s: float | None = None
        self._is_idle = False  # a stream of one choice, whose socket has taken all so far
        self._step_due = False
        self._crash: Exception | None = None
        self._keep_alive_timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._deliver(scope, send)
        except Exception as error:
            self._error = as_refusal(error)
            raise
        finally:
            answers = self._reply.answers
            left = any(answer.finish in (None, Finish.ABANDONED) for answer in answers)
            self._outcome.end(answers, self._error, left)
            self._desk.outcomes.publish(self._outcome)
            for answer in answers:
                answer.detach()
            vars(self).pop("_admission", None)  # it refers back to this

    async def _deliver(self, scope: Scope, send: Send) -> None:
        first, stream = self._reply.answers[0], self._reply.stream
        self._wire = scope["state"][WIRE]
        admission = self._admission = Admission(self._desk, self._reply.answers, self._on_change)
        if not admission.choices:
            await admission.entered(lambda: confirm_key(Request(scope)))
        self._wire.on_close = self._on_leaving
        if self._wire.is_closed:
            self._on_leaving()
        if stream:
            self._keep_alive_timer = self._loop.call_later(KEEP_ALIVE_S, self._check_on_client, 1)
        try:
            # The status line waits for the first token, so that an early refusal has its own.
            while not (self._advance() or (stream and (first.tokens or self._keep_alive_due))):
                await self._next_change()
            if stream and (admission.error is None or (first.tokens and first.error)):
                await self._write_events(send)
            else:
                await self._write_whole()
        finally:
            admission.abort()
            for choice in admission.choices:
                admission.settle(
                    choice, Finish.ABANDONED if self._wire.is_closed else Finish.FAILED
                )
            if self._wire.on_close == self._on_leaving:  # the next request may have begun
                self._wire.on_close = None
            if self._keep_alive_timer:
                self._keep_alive_timer.cancel()

    def _advance(self) -> bool:
        return self._left or self._admission.advance()

    async def _write_whole(self) -> None:
        headers = self._admission.choices[-1].ticket.headers
        if not (self._admission.error or self._left or self._wire.is_closed):
            for choice in self._admission.choices:
                choice.delivered_tokens = len(choice.answer.tokens)
        if error := await self._conclude():
            raise error.with_headers(headers)
        body = b""
        if not self._left:
            pieces = [answer.take() for answer in self._reply.answers]
            body = encode_json(await self._reply.dialect.whole(pieces))
        await in_stride(self._intake)
        await self._wire.reply(headers | id_headers(self._outcome.request_id), body)
        await in_stride(self._intake)

    async def _write_events(self, send: Send) -> None:
        """A slow reader gets fewer, longer deltas."""
        dialect, choices = self._reply.dialect, self._admission.choices
        assert isinstance(dialect, Dialect)
        head = {"status": 200, "headers": _STREAM_HEADERS + _encoded(choices[-1].ticket.headers)}
        await send({"type": "http.response.start", **head})
        body = dialect.opening()
        while not self._left:
            ended = self._advance()
            spelt = [choice.answer.spelt_tokens for choice in choices]
            news = b""
            for index, choice in enumerate(choices):
                if pieces := choice.answer.take():
                    news += dialect.delta(index, pieces)
            body += news or (dialect.keep_alive() if self._keep_alive_due else b"")
            self._keep_alive_due = False
            if body or self._blocked_since_s is not None:
                await self._write(send, body, more=True)
                body = b""
            if not self._wire.is_closed:
                for choice, tokens in zip(choices, spelt, strict=True):
                    choice.delivered_tokens = tokens
            if ended:
                break
            self._is_idle = len(self._reply.answers) == 1
            await self._next_change()
            self._is_idle = False
            if self._crash:
                raise self._crash
        if error := await self._conclude():
            self._error, body = error, dialect.failure(error)
        elif not self._left:
            body = await dialect.closing()
        await self._write(send, body, more=False)

    async def _conclude(self) -> RequestError | None:
        """Wait until the bills are durable. Return the error to end with, if any."""
        admission = self._admission
        admission.abort()
        if error := admission.error:
            for choice in admission.choices:
                # Nothing is free for revoking the key, or for adding a choice that must fail.
                is_owed = error.status == 401 or (
                    choice.delivered_tokens and not choice.answer.error
                )
                admission.settle(choice, Finish.ABANDONED if is_owed else Finish.FAILED)
            return error
        receipts = []
        for choice in admission.choices:
            whole = choice.delivered_tokens == len(choice.answer.tokens)
            finish = choice.answer.finish if whole else None
            receipts.append(admission.settle(choice, finish or Finish.ABANDONED))
        for receipt in receipts:
            error = await asyncio.shield(receipt) or error
        return error

    async def _write(self, send: Send, body: bytes, more: bool) -> None:
        self._wrote, self._blocked_since_s = True, time.monotonic()
        await send({"type": "http.response.body", "body": body, "more_body": more})
        if more:
            await self._wire.flush()
        self._blocked_since_s = None

    def _on_change(self) -> None:
        if self._is_idle and not self._changed.is_set():
            if not self._step_due:
                self._step_due = True
                self._loop.call_soon(self._write_at_once)  # after any more frames that have come
            return
        unread = (answer.unread_chars for answer in self._reply.answers)
        if self._blocked_since_s is not None and sum(unread) > MAX_UNSENT_CHARS:
            self._wire.hang_up()
        self._changed.set()

    def _write_at_once(self) -> None:
        """The usual step of a stream, without the cost of waking its task."""
        answer, dialect = self._reply.answers[0], cast(Dialect, self._reply.dialect)
        self._step_due = False
        if answer.finish is not None or self._changed.is_set():
            return self._changed.set()
        try:
            if (pieces := answer.take()) and (body := dialect.delta(0, pieces)):
                self._wrote = True
                if not self._wire.write_now(body):
                    self._blocked_since_s = time.monotonic()
                    return self._changed.set()
        except Exception as error:
            self._crash = error
            return self._changed.set()
        if not self._wire.is_closed:
            self._admission.choices[0].delivered_tokens = answer.spelt_tokens
        return None

    async def _next_change(self) -> None:
        await self._changed.wait()
        self._changed.clear()

    def _on_leaving(self) -> None:
        self._left = True
        self._admission.abort()
        self._changed.set()

    def _check_on_client(self, checks: int) -> None:
        if time.monotonic() - (self._blocked_since_s or math.inf) > MAX_BLOCKED_S:
            self._wire.hang_up()
        has_waited = self._reply.answers[0].segments or checks * KEEP_ALIVE_S >= STATUS_WAIT_S
        if has_waited and not self._wrote:
            self._keep_alive_due = True
            self._changed.set()
        self._wrote = False
        again = self._loop.call_later(KEEP_ALIVE_S, self._check_on_client, checks + 1)
        self._keep_alive_timer = again
