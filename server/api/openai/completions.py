"""OpenAI's plain completions: a prompt goes to the model as it is, with no template."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec import Meta

from protocol.fields import TokenId
from server.account import Account
from server.api import fields
from server.api.http import decode_body
from server.api.lookup import model_for
from server.api.openai.choices import ChoicesDialect, Json
from server.api.openai.logprobs import listed_odds
from server.api.openai.options import Options, Rivals
from server.api.reply import Reply
from server.api.request import Generation, answers_to, screen
from server.api.serving import serve
from server.coordinator import Coordinator
from server.errors import invalid
from server.language.model import Prompt, ServedModel
from server.language.pieces import Piece, text_of
from server.routing.answer import Answer
from server.routing.wants import Wants

MAX_ANSWERS = 64  # prompts times `n`
DEFAULT_MAX_TOKENS = 16

Given = str | list[int]  # a prompt, as text or as token ids

router = APIRouter(prefix="/v1")


class CompletionBody(Options, kw_only=True):
    prompt: str | Annotated[list[str | TokenId | list[TokenId]], Meta(min_length=1)]
    echo: bool | None = None
    logprobs: Rivals | None = None

    # Read only so that they can be refused by name.
    suffix: str | None = None
    best_of: int | None = None


@router.post("/completions")
async def create_completion(request: Request) -> Response:
    return await serve(request, completions)


async def completions(
    coordinator: Coordinator, account: Account, raw: bytes, wants: Wants
) -> Reply:
    body = decode_body(raw, CompletionBody)
    generation, given = _generation(body), _prompts(body)
    model = model_for(coordinator, account, body.model)
    prompts, texts = await coordinator.workshop.run(
        account, lambda: _read(model, given, account.cache_scope)
    )
    answers = answers_to(prompts, model, account, generation, wants)
    await screen(coordinator, answers[0], texts)
    each = [text for text in texts for _ in range(generation.choices)]
    dialect = CompletionDialect(answers, body.streams_usage, each, bool(body.echo))
    return Reply(answers, dialect, bool(body.stream))


def _generation(body: CompletionBody) -> Generation:
    if body.suffix:
        raise fields.unsupported("`suffix`", "suffix")
    if (body.best_of or 1) > (body.n or 1):
        raise fields.unsupported("a `best_of` over `n`", "best_of")
    if body.echo and body.logprobs is not None:
        raise fields.unsupported("the log-probabilities of an echoed prompt", "echo")
    return Generation(
        model=body.model,
        max_tokens=body.max_tokens or DEFAULT_MAX_TOKENS,
        stops=body.stops,
        sampling=fields.sampling_in(body),
        choices=body.n or 1,
        rivals=body.logprobs,
    )


def _prompts(body: CompletionBody) -> list[Given]:
    if isinstance(body.prompt, str):
        return [body.prompt]
    one_of_tokens = isinstance(body.prompt[0], int)
    if not one_of_tokens and len(body.prompt) * (body.n or 1) > MAX_ANSWERS:
        raise invalid(f"The prompts times n may be at most {MAX_ANSWERS}.", "prompt")
    try:
        return msgspec.convert([body.prompt] if one_of_tokens else body.prompt, list[Given])
    except msgspec.ValidationError:
        raise invalid("prompt mixes token ids with whole prompts.", "prompt") from None


def _read(model: ServedModel, given: list[Given], scope: str) -> tuple[list[Prompt], list[str]]:
    """Token ids are spelt out too, or they would get round the filter."""
    prompts, spelt = [model.raw_prompt(raw, scope) for raw in given], model.spelling.token_bytes
    return prompts, [
        raw if isinstance(raw, str) else b"".join([spelt[t] for t in raw]).decode(errors="replace")
        for raw in given
    ]


class CompletionDialect(ChoicesDialect):
    ID_PREFIX, WHOLE_OBJECT, CHUNK_OBJECT = "cmpl", "text_completion", "text_completion"

    def __init__(
        self, answers: Sequence[Answer], streams_usage: bool, prompts: Sequence[str], echo: bool
    ) -> None:
        super().__init__(answers, streams_usage)
        self._unechoed = [prompt if echo else "" for prompt in prompts]
        self._offsets = [len(prompt) for prompt in prompts]

    def opening(self) -> bytes:
        return b"".join(self.delta(index, ()) for index, text in enumerate(self._unechoed) if text)

    def delta(self, choice: int, pieces: Sequence[Piece]) -> bytes:
        return self._chunk(choice, self._content(choice, pieces))

    def _no_delta(self) -> Json:
        return {"text": ""}

    def _content(self, choice: int, pieces: Sequence[Piece]) -> Json:
        content: Json = {"text": self._unechoed[choice] + text_of(pieces)}
        self._unechoed[choice] = ""
        if (answer := self._answers[choice]).rivals is not None:
            content["logprobs"] = self._columns(choice, listed_odds(pieces, answer.model.spelling))
        return content

    def _columns(self, choice: int, listed: list[dict[str, Any]]) -> Json:
        offsets = []
        for entry in listed:
            offsets.append(self._offsets[choice])
            self._offsets[choice] += sum(byte & 0xC0 != 0x80 for byte in entry["bytes"])  # UTF-8
        return {
            "tokens": [entry["token"] for entry in listed],
            "token_logprobs": [entry["logprob"] for entry in listed],
            "top_logprobs": [
                {rival["token"]: rival["logprob"] for rival in (*entry["top_logprobs"], entry)}
                for entry in listed
            ],
            "text_offset": offsets,
        }
