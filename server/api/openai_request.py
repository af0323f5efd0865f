"""Reads the body of OpenAI's chat completions. Unknown fields are ignored; null means unset."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from protocol import jobs
from protocol.fields import TokenId
from server.api.request import ChatRequest
from server.errors import RequestError
from server.language.template import Message

MAX_MESSAGES = 10_000
MAX_STOPS = 16
MAX_STOP_CHARS = 256
MAX_BIASES = 1024

_Stop = Annotated[str, Meta(max_length=MAX_STOP_CHARS)]
_Positive = Annotated[int, Meta(ge=1)]


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None
    tool_calls: list[Any] | None = None
    function_call: Any = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _ResponseFormat(Struct):
    type: str


class ChatBody(Struct):
    model: str
    messages: Annotated[list[_Message], Meta(min_length=1, max_length=MAX_MESSAGES)]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    max_tokens: _Positive | None = None
    max_completion_tokens: _Positive | None = None
    stop: _Stop | Annotated[list[_Stop], Meta(max_length=MAX_STOPS)] | None = None

    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    temperature: jobs.Temperature | None = None
    top_k: Annotated[int, Meta(ge=-1)] | None = None
    top_p: jobs.Share | None = None
    min_p: jobs.Share | None = None
    presence_penalty: jobs.Penalty | None = None
    frequency_penalty: jobs.Penalty | None = None
    repetition_penalty: jobs.RepetitionPenalty | None = None
    logit_bias: Annotated[dict[TokenId, jobs.Bias], Meta(max_length=MAX_BIASES)] | None = None

    # Read only so that they can be refused by name.
    n: _Positive | None = None
    logprobs: bool | None = None
    tools: list[Any] | None = None
    tool_choice: Any = None
    functions: list[Any] | None = None
    response_format: _ResponseFormat | None = None
    modalities: list[str] | None = None


def parse(body: ChatBody) -> ChatRequest:
    unsupported = {
        "n": (body.n or 1) > 1,
        "logprobs": body.logprobs,
        "tools": body.tools and body.tool_choice != "none",
        "tool_choice": body.tool_choice not in (None, "none", "auto"),
        "functions": body.functions,
        "response_format": body.response_format and body.response_format.type != "text",
        "modalities": set(body.modalities or ()) - {"text"},
    }
    for param, asked in unsupported.items():
        if asked:
            raise _unsupported(f"`{param}`", param)

    names = (name for name in jobs.Sampling.__struct_fields__ if name != "choice")
    sampling = {name: value for name in names if (value := getattr(body, name)) is not None}
    if body.top_k is not None and not 0 < body.top_k <= jobs.MAX_TOP_K:
        sampling["top_k"] = jobs.MAX_TOP_K  # other servers read 0 and -1 as "no limit"
    return ChatRequest(
        model=body.model,
        messages=[_message(m, f"messages[{i}]") for i, m in enumerate(body.messages)],
        max_tokens=body.max_completion_tokens or body.max_tokens,
        stops=[body.stop] if isinstance(body.stop, str) else body.stop or [],
        sampling=sampling,
    )


def _message(message: _Message, param: str) -> Message:
    role = message.role
    if role in ("tool", "function") or message.tool_calls or message.function_call:
        raise _unsupported("tool calls and their results", param)
    if message.content is None and role != "assistant":
        raise _missing(param, "content")
    if isinstance(message.content, list):
        parts = enumerate(message.content)
        text = "\n".join(_text(part, f"{param}.content[{i}]") for i, part in parts)
    else:
        text = message.content or ""
    return Message(role if role in ("user", "assistant") else "system", text)


def _text(part: _Part, param: str) -> str:
    if part.type not in ("text", "refusal"):
        raise _unsupported(f"content of the type {part.type[:40]!r}", param)
    text = part.text if part.type == "text" else part.refusal
    if text is None:
        raise _missing(param, part.type)
    return text


def _missing(param: str, field: str) -> RequestError:
    message = f"{param} has no {field}."
    return RequestError(400, message, code="invalid_value", param=f"{param}.{field}")


def _unsupported(what: str, param: str) -> RequestError:
    message = f"This pool does not support {what}. Send the request without."
    return RequestError(400, message, code="unsupported_parameter", param=param)
