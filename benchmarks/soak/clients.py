"""Clients that each make one request after another, and note how every one ended."""

import asyncio
import base64
import contextlib
import random
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

import httpx2

from benchmarks.cluster.pool import SENT_TO
from benchmarks.soak.dialects import DIALECTS, RESPONSES, Json, Reading
from benchmarks.soak.exchange import Ending, Exchange, Usage
from benchmarks.soak.model import HALT_AFTER_TOKENS, Model, vector_of
from benchmarks.soak.question import Question
from protocol.manifest import Manifest

DELETION = "deletion"

_PATIENCE_S = 120.0
_LEAVES_AFTER_S = (0.0, 2.0)
_PAUSE_AFTER_ERROR_S = 0.5
_LONG_PROMPT_WORDS = 3000


@dataclass(frozen=True, slots=True)
class Client:
    http: httpx2.AsyncClient
    key_id: str
    model: Model
    chat: Manifest
    embedder: Manifest
    chance: random.Random
    log: list[Exchange]

    def question(self) -> Question:
        chance = self.chance
        length = _LONG_PROMPT_WORDS if chance.random() < 0.02 else chance.randint(5, 200)
        words, most = chance.choices(self.model.plain, k=length), chance.choice((16, 100, 100))
        return Question(self.model, chance.choice(DIALECTS), words, most, chance.random() < 0.7)

    async def take_turn(self) -> None:
        question, draw = self.question(), self.chance.random()
        if draw < 0.1:
            await self._embed()
        elif draw < 0.2:
            await self._ask(replace(question, words=[*question.words, self.model.halt]))
        elif draw < 0.35:
            await self._converse(replace(question, dialect=RESPONSES))
        else:
            await self._ask(question)

    @contextlib.asynccontextmanager
    async def exchanging(self, kind: str, model: Manifest) -> AsyncIterator[Exchange]:
        exchange = Exchange(kind, self.key_id, model.name, time.monotonic())
        try:
            async with asyncio.timeout(_PATIENCE_S):
                yield exchange
        except httpx2.TransportError as error:
            exchange.end(Ending.CUT, type(error).__name__)
        except TimeoutError:
            exchange.end(Ending.SILENT, f"it had not ended after {_PATIENCE_S:.0f} s")
        exchange.ended_s = time.monotonic()
        self.log.append(exchange)
        if exchange.ending in (Ending.CUT, Ending.REFUSED):
            await asyncio.sleep(_PAUSE_AFTER_ERROR_S)

    async def _converse(self, question: Question) -> None:
        """It deletes what it stored, or a day's conversations would look like a leak."""
        first, reading = await self._ask(question, {"store": True})
        if first.ending is Ending.WHOLE:
            earlier = (*question.words, *(t for t in question.answer if t != self.model.end))
            second = replace(self.question(), dialect=RESPONSES, earlier=earlier)
            again, _ = await self._ask(second, {"previous_response_id": reading.id})
            async with self.exchanging(DELETION, self.chat) as deletion:
                await accepted(await self.http.delete(f"{RESPONSES.path}/{reading.id}"), deletion)
            again.follows_s = deletion.follows_s = first.began_s
            again.kept_by = deletion.kept_by = frozenset([first.held_by])
            if again.ending is Ending.WHOLE:
                deletion.kept_by |= {again.held_by}

    async def _ask(self, question: Question, more: Json | None = None) -> tuple[Exchange, Reading]:
        """It leaves an answer that halts, so what it has received is all that was sent."""
        reading, leaves = Reading(), self.model.halt in question.words
        kind = f"{question.dialect.name}, {'streamed' if question.stream else 'whole'}"
        path, body = question.dialect.path, question.body | (more or {})
        async with self.exchanging(kind, self.chat) as exchange:
            if question.stream:
                async with self.http.stream("POST", path, json=body) as reply:
                    if await accepted(reply, exchange):
                        async for line in reply.aiter_lines():
                            question.read_line(reading, line)
                            if leaves and len(reading.text.split()) >= HALT_AFTER_TOKENS:
                                exchange.end(Ending.LEFT)
                                break
            else:
                exchange.end(Ending.LEFT)
                wait_s = self.chance.uniform(*_LEAVES_AFTER_S) if leaves else None
                with contextlib.suppress(TimeoutError):
                    reply = await asyncio.wait_for(self.http.post(path, json=body), wait_s)
                    if await accepted(reply, exchange):
                        question.dialect.read(reading, reply.json())
        question.judge(reading, exchange)
        return exchange, reading

    async def _embed(self) -> None:
        chance, manifest = self.chance, self.embedder
        assert manifest.embedding
        ends = manifest.first_token or 0, manifest.embedding.last_token or 0
        inputs = [
            [ends[0], *chance.choices(range(1000, 2000), k=chance.randint(1, 60)), ends[1]]
            for _ in range(chance.randint(1, 20))
        ]
        body = {"model": manifest.name, "input": inputs, "encoding_format": "base64"}
        async with self.exchanging("embeddings", manifest) as exchange:
            if await accepted(reply := await self.http.post("/v1/embeddings", json=body), exchange):
                data, dimensions = reply.json(), manifest.embedding.dimensions
                exchange.usage = Usage(data["usage"]["prompt_tokens"])
                vectors = [base64.b64decode(item["embedding"]) for item in data["data"]]
                if vectors != [vector_of(tokens, dimensions) for tokens in inputs]:
                    exchange.end(Ending.SILENT, "the vectors were not those of the inputs")
                elif exchange.usage.input_tokens != sum(map(len, inputs)):
                    exchange.end(Ending.SILENT, "its usage was not that of the inputs")


async def accepted(reply: httpx2.Response, exchange: Exchange) -> bool:
    exchange.status = reply.status_code
    exchange.sent_to = tuple(map(int, re.findall(r":(\d+)", reply.headers[SENT_TO])))
    if reply.is_success:
        exchange.end(Ending.WHOLE)
    elif (await reply.aread()).startswith(b"{"):
        exchange.end(Ending.REFUSED, reply.json()["error"]["message"])
    else:
        exchange.end(Ending.CUT, f"{reply.status_code} from nginx")
    return reply.is_success
