"""What a client says to a model, in no dialect's words."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

Role = Literal["system", "user", "assistant", "tool"]
Effort = Literal["none", "low", "medium", "high"]


@dataclass(frozen=True, slots=True)
class Schema:
    json: dict[str, Any]
    param: str  # where the request has it, for errors
    strict: bool = True  # of an answer: False lets what no grammar enforces be a mere hint


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Schema
    strict: bool = False
    listed: bool = True  # False: a message describes it, so the prompt's head need not change


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str  # as the client sent them: usually a JSON object, but not always


class Message(Struct, frozen=True):
    role: Role
    text: str
    reasoning: str = ""
    calls: Sequence[Call] = ()
    call_id: str | None = None  # of the call that a tool's message answers


class ToolChoice(StrEnum):
    AUTO = "auto"
    NONE = "none"
    REQUIRED = "required"


class Conversation(Struct, frozen=True):
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    tool_choice: ToolChoice = ToolChoice.AUTO
    named_tool: str | None = None  # the one that is required
    parallel_calls: bool = True
    schema: Schema | None = None  # of the answer's text
    effort: Effort | None = None  # how much to reason; None leaves it to the model
    prefill: bool = False  # the last message is the assistant's, and the answer continues it

    @property
    def may_call(self) -> bool:
        return bool(self.tools) and self.tool_choice is not ToolChoice.NONE
