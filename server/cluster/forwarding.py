"""Sends the requests that concern the leader's duties to the leader, and its replies back.

The leader's application is given the request as though it had come there. Each piece of either
body is asked for and waited on, so a large one is never held whole.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from server.api.http import error_response
from server.cluster.calls import Calls, Subject, Unanswered
from server.errors import RequestError

LEADER_WITHIN_S = 20.0  # a dead one's lease is free by then

# Besides the duties' own, those that change a list which is kept whole in memory.
_LEADERS = (
    "/v1/batches",
    *(
        f"/admin/{name}"
        for name in (
            *("alerts", "aliases", "audits", "backups", "default-model", "erasure", "filter"),
            *("forfeits", "models", "payouts", "releases", "retention", "standings", "supply"),
            "webhook",
        )
    ),
)
_OF_SCOPE = (
    *("type", "asgi", "http_version", "method", "scheme", "path", "raw_path", "root_path"),
    *("query_string", "headers", "client", "server"),
)
_POLL_S = 0.05
_IDLE_WITHIN_S = 5.0
_LEAD_MOVED = "The pool's leading coordinator changed during this request, so send it again."
_NO_LEADER = "This needs the pool's leading coordinator, which is out of reach, so check NATS."

_SERVE = Subject("serve", tuple[int, dict[str, Any]], bool)
_RECEIVE = Subject("receive", int, dict[str, Any])
_SEND = Subject("send", tuple[int, dict[str, Any]], bool)


@dataclass(slots=True)
class _Passed:
    """A request that the leader has been offered."""

    receive: Receive
    send: Send
    has_begun: bool = False  # its reply


class Forwarding:
    def __init__(
        self,
        calls: Calls,
        app: ASGIApp,
        leads: Callable[[], bool],
        leader: Callable[[], str | None],
    ) -> None:
        self.serving: set[asyncio.Future[None]] = set()
        self._calls, self._app, self._has_lead, self._leader = calls, app, leads, leader
        self._is_closing = self._is_closed = False
        self._open: dict[int, _Passed] = {}
        self._numbers = itertools.count()
        calls.answer(_SERVE, self._serve)
        calls.answer(_RECEIVE, self._receive)
        calls.answer(_SEND, self._send)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        if scope["type"] == "http" and scope["path"].startswith(_LEADERS):
            return self._forward(scope, receive, send)
        return self._app(scope, receive, send)

    async def close(self, within_s: float = _IDLE_WITHIN_S) -> None:
        """So that no duty begins after the lead has been given up."""
        self._is_closing = True
        if self.serving:
            await asyncio.wait(self.serving, timeout=within_s)
        self._is_closed = True

    def _leads(self) -> bool:
        return self._has_lead() and not self._is_closing

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_in_time() -> Message:
            message = await receive()
            if self._is_closed and message.get("body"):
                raise Unanswered(_LEAD_MOVED)
            return message

        self.serving.add(ended := asyncio.Future[None]())
        try:
            await self._app(scope, receive_in_time, send)
        finally:
            self.serving.remove(ended)
            ended.set_result(None)

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        passed, loop = _Passed(receive, send), asyncio.get_running_loop()
        until_s = loop.time() + LEADER_WITHIN_S
        try:
            while not self._leads():
                leader = self._leader()
                if leader is not None and await self._offer(leader, scope, passed):
                    return
                if loop.time() >= until_s:
                    raise Unanswered(_NO_LEADER)
                await asyncio.sleep(_POLL_S)
        except RequestError as error:
            if not passed.has_begun:  # otherwise the server cuts the reply short
                await error_response(error)(scope, receive, send)
            return
        await self._run(scope, receive, send)

    async def _offer(self, leader: str, scope: Scope, passed: _Passed) -> bool:
        """Return False if the next leader may have it: nothing was done, or it only looks."""
        self._open[number := next(self._numbers)] = passed
        try:
            return await self._calls.ask(leader, _SERVE, (number, {k: scope[k] for k in _OF_SCOPE}))
        except Unanswered:
            if scope["method"] != "GET" or passed.has_begun or self._leader() == leader:
                raise
            return False
        finally:
            del self._open[number]

    async def _serve(self, peer: str, question: tuple[int, dict[str, Any]]) -> bool:
        """Return False, with nothing done, if this is no longer the leader."""
        number, scope = question
        if not self._leads():
            return False

        async def receive() -> Message:
            try:
                return await self._calls.ask(peer, _RECEIVE, number)
            except Unanswered:
                return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            with contextlib.suppress(Unanswered):  # as a server does for a client that has left
                await self._calls.ask(peer, _SEND, (number, dict(message)))

        await self._run(scope | {"headers": list(map(tuple, scope["headers"]))}, receive, send)
        return True

    async def _receive(self, _peer: str, number: int) -> dict[str, Any]:
        return dict(await self._passed(number).receive())

    async def _send(self, _peer: str, given: tuple[int, dict[str, Any]]) -> bool:
        passed = self._passed(given[0])
        passed.has_begun = True
        await passed.send(given[1])
        return True

    def _passed(self, number: int) -> _Passed:
        if number not in self._open:
            raise Unanswered
        return self._open[number]
