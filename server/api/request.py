"""The one request that every dialect is parsed into, and how it becomes an answer."""

import functools
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from enum import Enum
from typing import Any, TypeVar

from msgspec import Struct, structs
from starlette.datastructures import Headers

from protocol.jobs import Sampling
from server.account import Account
from server.api.http import encode_json
from server.api.lookup import model_for
from server.api.stride import in_stride
from server.coordinator import Coordinator, now
from server.errors import RequestError, invalid
from server.language.conversation import Conversation
from server.language.model import Prompt, ServedModel
from server.limits.restrictions import strictest_trust
from server.routing.answer import Answer
from server.routing.wants import Priority, Trust, Wants

E = TypeVar("E", bound=Enum)

LONG_BODY_BYTES = 256 * 1024  # reading one can hold up the other streams

_LONG_CHARS = 4096
_CHARS_PER_MESSAGE = 64
_USUAL_WANTS = Wants()


class Generation(Struct, frozen=True, kw_only=True):
    model: str
    max_tokens: int | None = None
    stops: list[str] = []
    sampling: dict[str, Any] = {}  # what the client set, by field name
    choices: int = 1
    rivals: int | None = None  # asks for log-probabilities


class ChatRequest(Generation, frozen=True, kw_only=True):
    conversation: Conversation


def wants_in(raw_headers: list[tuple[bytes, bytes]]) -> Wants:
    """Routing hints are headers, so that they are the same in every dialect."""
    if not [name for name, _ in raw_headers if name.startswith(b"x-lendwatt-")]:
        return _USUAL_WANTS
    headers = Headers(raw=raw_headers)

    def one_of(kind: type[E], header: str, default: E) -> E:
        name = headers.get(header.lower(), "").strip().upper()
        if name and name not in kind.__members__:
            allowed = ", ".join(kind.__members__).lower()
            raise RequestError(400, f"{header} must be one of: {allowed}.", code="invalid_value")
        return kind[name] if name else default

    return Wants(
        priority=one_of(Priority, "X-Lendwatt-Priority", Priority.NORMAL),
        trust=one_of(Trust, "X-Lendwatt-Trust", Trust.ANY),
        region=headers.get("x-lendwatt-region", "").strip().casefold() or None,
        trust_is_stated=bool(headers.get("x-lendwatt-trust", "").strip()),
    )


@functools.lru_cache(maxsize=1)
def _local_time(second: int) -> datetime:
    return datetime.fromtimestamp(second).astimezone()


async def prompt_for(
    coordinator: Coordinator, account: Account, model: ServedModel, conversation: Conversation
) -> Prompt:
    today = _local_time(now())
    sizes = (len(text) + _CHARS_PER_MESSAGE for text in _texts_in(conversation))
    is_long = bool(conversation.tools or conversation.schema) or sum(sizes) > _LONG_CHARS
    return await coordinator.workshop.run(
        account, lambda: model.prompt(conversation, today, account.cache_scope), is_long
    )


async def begin_answers(
    coordinator: Coordinator, account: Account, request: ChatRequest, wants: Wants
) -> list[Answer]:
    """One for each choice."""
    model = model_for(coordinator, account, request.model)
    conversation = request.conversation
    await in_stride(coordinator.intake)
    prompt = await prompt_for(coordinator, account, model, conversation)
    await in_stride(coordinator.intake)
    if conversation.may_call and wants.trust is Trust.ANY and not wants.trust_is_stated:
        # A client may execute what comes back, and a machine can answer falsely.
        wants = replace(wants, trust=Trust.TRUSTED, trust_is_for_tools=True)
    answers = answers_to([prompt], model, account, request, wants)
    await screen(coordinator, answers[0], _texts_in(conversation))
    return answers


def answers_to(
    prompts: Sequence[Prompt], model: ServedModel, account: Account, asked: Generation, wants: Wants
) -> list[Answer]:
    manifest = model.manifest
    usual = prompts[0].sampling or manifest.sampling
    seed: dict[str, Any] = {"seed": secrets.randbits(63)}
    sampling = Sampling(**(structs.asdict(usual) | seed | asked.sampling))
    if sampling.logit_bias and max(sampling.logit_bias) >= manifest.vocab_size:
        message = f"logit_bias names a token outside this model's {manifest.vocab_size}."
        raise invalid(message, "logit_bias")
    answers = [
        Answer(
            new_id(),
            account,
            model,
            prompt,
            structs.replace(sampling, choice=choice),
            asked.max_tokens or manifest.context_tokens,
            asked.stops,
            now(),
            within_restrictions(wants, account),
            asked.rivals,
        )
        for prompt in prompts
        for choice in range(asked.choices)
    ]
    for answer in answers:
        answer.seeded_by_client = "seed" in asked.sampling
    return answers


def new_id() -> str:
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(8)}"  # in order: indexes only grow


def within_restrictions(wants: Wants, account: Account) -> Wants:
    trust = strictest_trust(account, wants.trust)
    if trust == wants.trust:
        return wants
    return replace(wants, trust=Trust(trust), trust_is_for_tools=False)


async def screen(coordinator: Coordinator, answer: Answer, texts: Iterable[str]) -> None:
    if coordinator.screen.is_on:
        await coordinator.desk.confirm_limits(answer)  # one over its limit costs the filter nothing
        await coordinator.screen.check("\n".join(texts))


def _texts_in(conversation: Conversation) -> Iterator[str]:
    for message in conversation.messages:
        yield message.text
        if message.reasoning:
            yield message.reasoning
        yield from (f"{call.name} {call.arguments}" for call in message.calls)
    for tool in conversation.tools:
        yield f"{tool.name} {tool.description} {encode_json(tool.parameters.json).decode()}"
    if conversation.schema:
        yield encode_json(conversation.schema.json).decode()
