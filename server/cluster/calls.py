"""Questions that one coordinator asks another, and waits for."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.msgpack import decode, encode

from protocol.errors import LendwattError
from server.cluster.mesh import Mesh
from server.cluster.messages import Ask, Reply
from server.errors import RequestError

ALL_ANSWER_S = 5.0

_NO_ANSWER = "Another of the pool's coordinators did not answer, so try again soon."

Q = TypeVar("Q")
A = TypeVar("A")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Subject(Generic[Q, A]):
    name: str
    question: type[Q]
    answer: type[A]


class Unanswered(RequestError):
    def __init__(self, message: str = _NO_ANSWER) -> None:
        super().__init__(503, message, code="coordinator_unreachable")


class Calls:
    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._ids = itertools.count()
        self._waiting: dict[int, tuple[str, asyncio.Future[Reply | None]]] = {}
        self._answerers: dict[str, Callable[[str, msgspec.Raw], Awaitable[object]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        mesh.handle(Ask, self._on_ask)
        mesh.handle(Reply, lambda _, reply: self._settle(reply.id, reply))
        mesh.on_parting.append(self._on_parting)

    def answer(self, subject: Subject[Q, A], answerer: Callable[[str, Q], Awaitable[A]]) -> None:
        kind = subject.question
        self._answerers[subject.name] = lambda peer, raw: answerer(peer, decode(raw, type=kind))

    async def ask(self, peer: str, subject: Subject[Q, A], question: Q) -> A:
        if peer not in self._mesh.peers:
            raise Unanswered
        number, future = next(self._ids), asyncio.Future[Reply | None]()
        self._waiting[number] = peer, future
        try:
            self._mesh.tell(peer, Ask(number, subject.name, _raw(question)))
            reply = await future
        finally:
            del self._waiting[number]
        if reply is None or reply.failed:
            raise Unanswered
        return decode(reply.answer, type=subject.answer)

    async def ask_all(self, subject: Subject[Q, A], question: Q) -> list[A]:
        """The answers of those that give one soon."""
        answers = []

        async def ask(peer: str) -> None:
            with contextlib.suppress(Unanswered, TimeoutError):
                async with asyncio.timeout(ALL_ANSWER_S):
                    answers.append(await self.ask(peer, subject, question))

        await asyncio.gather(*map(ask, self._mesh.peers))
        return answers

    def _on_ask(self, peer: str, ask: Ask) -> None:
        task = asyncio.create_task(self._reply(peer, ask))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _reply(self, peer: str, ask: Ask) -> None:
        try:
            reply = Reply(ask.id, _raw(await self._answerers[ask.subject](peer, ask.question)))
        except Exception as error:  # whatever it was, the peer is waiting
            if not isinstance(error, LendwattError):
                log.exception("Coordinator %s could not be answered (%s).", peer, ask.subject)
            reply = Reply(ask.id, _raw(None), failed=True)
        self._mesh.tell(peer, reply)

    def _on_parting(self, peer: str) -> None:
        for number, (asked, _) in self._waiting.items():
            if asked == peer:
                self._settle(number, None)

    def _settle(self, number: int, reply: Reply | None) -> None:
        if (waiting := self._waiting.get(number)) and not waiting[1].done():
            waiting[1].set_result(reply)


def _raw(value: Any) -> msgspec.Raw:
    return msgspec.Raw(encode(value))
