"""Reads the body of OpenAI's chat completions."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from server.api import fields
from server.api.fields import missing, unsupported
from server.api.openai.chat_messages import ChatMessage, messages_in
from server.api.openai.options import EFFORTS, EffortName, Options, Rivals
from server.api.request import ChatRequest
from server.errors import invalid
from server.language.conversation import Conversation, Effort, Schema, Tool, ToolChoice
from server.language.shapes import ANY_OBJECT


class Function(Struct):
    name: fields.ToolName
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class ChatTool(Struct):
    type: str
    function: Function | None = None


class AllowedTools(Struct):
    mode: Literal["auto", "required"]
    tools: list[ChatTool]


class ChosenTool(ChatTool):
    allowed_tools: AllowedTools | None = None


class NamedSchema(Struct):
    description: str | None = None
    schema: dict[str, Any] | None = None
    strict: bool | None = None


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class TemplateOptions(Struct):
    enable_thinking: bool | None = None


class ChatBody(Options, kw_only=True):
    messages: Annotated[list[ChatMessage], Meta(min_length=1, max_length=fields.MAX_MESSAGES)]
    max_completion_tokens: fields.Positive | None = None
    logprobs: bool | None = None
    top_logprobs: Rivals | None = None
    tools: Annotated[list[ChatTool], Meta(max_length=fields.MAX_TOOLS)] | None = None
    tool_choice: ToolChoice | ChosenTool | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    reasoning_effort: EffortName | None = None
    chat_template_kwargs: TemplateOptions | None = None

    # Read only so that they can be refused by name.
    functions: list[Any] | None = None
    modalities: list[str] | None = None
    audio: Any = None
    web_search_options: Any = None


def parse(body: ChatBody) -> ChatRequest:
    if body.functions:
        raise unsupported("`functions`, which `tools` has replaced", "functions")
    if set(body.modalities or ()) - {"text"}:
        raise unsupported("`modalities` other than text", "modalities")
    for name in ("audio", "web_search_options"):
        if getattr(body, name) is not None:
            raise unsupported(f"`{name}`", name)
    if body.top_logprobs and not body.logprobs:
        raise invalid("top_logprobs needs logprobs to be true.", "top_logprobs")
    tools, tool_choice, named_tool = _tools(body)
    conversation = Conversation(
        messages=messages_in(body.messages),
        tools=tools,
        tool_choice=tool_choice,
        named_tool=named_tool,
        parallel_calls=body.parallel_tool_calls is not False,
        schema=_schema(body.response_format),
        effort=_effort(body),
    )
    return ChatRequest(
        model=body.model,
        conversation=conversation,
        max_tokens=body.max_completion_tokens or body.max_tokens,
        stops=body.stops,
        sampling=fields.sampling_in(body),
        choices=body.n or 1,
        rivals=body.top_logprobs or 0 if body.logprobs else None,
    )


def _tools(body: ChatBody) -> tuple[list[Tool], ToolChoice, str | None]:
    tools = [_tool(tool, f"tools[{i}]") for i, tool in enumerate(body.tools or ())]
    choice = body.tool_choice
    if not isinstance(choice, ChosenTool):
        return tools, choice or ToolChoice.AUTO, None
    if choice.allowed_tools is None:
        return tools, ToolChoice.REQUIRED, _tool(choice, "tool_choice").name
    names = {_tool(tool, "tool_choice.allowed_tools").name for tool in choice.allowed_tools.tools}
    if unknown := names - {tool.name for tool in tools}:
        problem = f"tool_choice names {min(unknown)!r}, which is not among the tools."
        raise invalid(problem, "tool_choice.allowed_tools")
    return [t for t in tools if t.name in names], ToolChoice(choice.allowed_tools.mode), None


def _tool(tool: ChatTool, param: str) -> Tool:
    if tool.type != "function":
        raise unsupported(f"tools of the type {tool.type[:40]!r}", f"{param}.type")
    if (function := tool.function) is None:
        raise missing(param, "function")
    schema = Schema(function.parameters or {}, f"{param}.function.parameters")
    return Tool(function.name, function.description or "", schema, bool(function.strict))


def _schema(wanted: ResponseFormat | None) -> Schema | None:
    if wanted is None or wanted.type == "text":
        return None
    if wanted.type == "json_object":
        return Schema(ANY_OBJECT, "response_format")
    if wanted.json_schema is None:
        raise missing("response_format", "json_schema")
    schema, strict = wanted.json_schema.schema, wanted.json_schema.strict is not False
    described = {"description": text} if (text := wanted.json_schema.description) else {}
    return Schema(described | (ANY_OBJECT if schema is None else schema), "response_format", strict)


def _effort(body: ChatBody) -> Effort | None:
    thinks = body.chat_template_kwargs.enable_thinking if body.chat_template_kwargs else None
    if body.reasoning_effort is not None or thinks is None:
        return EFFORTS[body.reasoning_effort]
    return "medium" if thinks else "none"
