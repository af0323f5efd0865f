"""Qwen3-Coder's and Qwen 3.5's calls, whose values are bare text that only a schema can type."""

import json
import operator
import re

from server.language.formats.base import Format, Plan
from server.language.formats.cursor import Cursor, Reading, Sink, discard
from server.language.formats.lark import ANY_TEXT, NOTHING, Lark, either, literal, string_terminal
from server.language.formats.output import Output
from server.language.formats.values import ValueCopier, escaping, quoted, typed
from server.language.shapes import Node, Shapes, types_of

_FUNCTION, _END_FUNCTION = "<function=", "</function>"
_PARAMETER, _END_PARAMETER = "<parameter=", "</parameter>"
_END_VALUE = "\n" + _END_PARAMETER
_INLINE_ENDS = tuple(
    _END_PARAMETER + gap + then for gap in ("", "\n") for then in (_PARAMETER, _END_FUNCTION)
)
_NAME = re.compile(r"[^\s<>\ud800-\ud8ff]*")
_WORDS: dict[str, list[bool | None]] = {"boolean": [True, False], "null": [None]}
_OPENERS = {"object": r"\{", "array": r"\["}
_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_LONGEST_NULL = 8
_LONGEST_KEY = 64


class QwenXml(Format):
    names = re.compile(r"[^\s<>]+")

    def openers(self, plan: Plan) -> tuple[str, ...]:
        marked = super().openers(plan)
        return marked if plan.bound else (*marked, _FUNCTION)  # Qwen3-Coder forgets the marker

    def read_call(self, cursor: Cursor, out: Output, plan: Plan) -> Reading[None]:
        is_marked = yield from cursor.take(self.sign(self.call_open))
        yield from cursor.span()
        if not (yield from cursor.take(_FUNCTION)):
            return
        name = yield from cursor.span(_NAME)
        if not (name and (is_marked or name in plan.tools) and (yield from cursor.take(">"))):
            return
        self.begin_call(cursor, out, name)
        keys = plan.tools.get(name, {}).get("properties", ())
        close, comma = self.sign(self.call_close), ""
        # Without a grammar, a value may lack its line break or its end tag.
        slips = (
            *_INLINE_ENDS,
            f"\n{_END_FUNCTION}\n{close}",
            *(f"\n{_PARAMETER}{key}>" for key in keys if len(key) <= _LONGEST_KEY),
        )
        ends = (_END_VALUE,) if plan.bound else (_END_VALUE, *slips)
        parameters = plan.parameters(name)
        out.arguments("{")
        while (
            found := (yield from cursor.until((_PARAMETER, _END_FUNCTION, close), discard))
        ) == _PARAMETER:
            cursor.skip(found)
            key, found = yield from cursor.gather(">\n" if plan.bound else ">")
            if found is None:
                return
            cursor.skip(found)
            if not plan.bound:
                yield from cursor.take("\n")
            out.arguments(f"{comma}{quoted(key)}: ")
            if not (yield from _read_value(cursor, out.arguments, parameters.shapes(key), ends)):
                return
            comma = ", "
        if found or not cursor.cut_short:
            out.arguments("}")
            yield from cursor.take(_END_FUNCTION)
            yield from self.end_call(cursor)

    def call_rule(self, lark: Lark, name: str, parameters: Node) -> str:
        shapes = Shapes(parameters)
        objects = (shape for shape in shapes.of(parameters) if shape["type"] == "object")
        body = either(_parameters_rule(lark, shape, shapes) for shape in objects)
        head, tail = literal(f"\n{_FUNCTION}{name}>\n"), literal(f"{_END_FUNCTION}\n")
        return f"{head} {body} {tail} {lark.marker(self.call_close)}"


def _read_value(
    cursor: Cursor, sink: Sink, options: list[Node], ends: tuple[str, ...]
) -> Reading[bool]:
    types = types_of(options)
    if types and "string" not in types:
        yield from cursor.span(re.compile(" *"))
        if (yield from cursor.peek("{", "[")):
            return (yield from ValueCopier(cursor, (_END_PARAMETER, _END_FUNCTION)).copy(sink))
    held: list[str] = []
    escaped, is_text, chars = escaping(sink), False, 0
    may_be_text = "string" in types and types <= {"string", "null"}

    def hold(text: str) -> None:
        nonlocal is_text, chars
        if is_text:
            escaped(text)
            return
        held.append(text)
        chars += len(text)
        if is_text := may_be_text and ("null" not in types or chars > _LONGEST_NULL):
            sink(quoted("".join(held))[:-1])

    if (yield from cursor.until(ends, hold)) is None:
        return False
    sink('"' if is_text else _as_json("".join(held), options))
    return True


def _as_json(raw: str, options: list[Node]) -> str:
    if any(raw in shape.get("enum", ()) for shape in options):
        return quoted(raw)
    value = typed(raw, types_of(options))
    if value[0] in "-0123456789" and any(shape["type"] == "string" for shape in options):
        # A grammar allows any digits here, as a string.
        return value if any(_admits(shape, float(value)) for shape in options) else quoted(raw)
    return value


def _admits(shape: Node, number: float) -> bool:
    return (
        (shape["type"] == "number" or (shape["type"] == "integer" and number.is_integer()))
        and number in shape.get("enum", (number,))
        and all(holds(number, shape[key]) for key, holds in _BOUNDS.items() if key in shape)
        and ("multipleOf" not in shape or (number / shape["multipleOf"]).is_integer())
    )


def _parameters_rule(lark: Lark, shape: Node, shapes: Shapes) -> str:
    required = shape.get("required", ())
    listed = shape.get("properties", {})
    members = []
    for key, node in (listed | {key: {} for key in required if key not in listed}).items():
        if shapes.of(node) or key in required:
            head = literal(f"{_PARAMETER}{key}>\n")
            member = lark.rule(f"{head} {_value_rule(lark, node, shapes)}")
            members.append(member if key in required else f"{member}?")
    if not listed and shape.get("additionalProperties") is not False:
        head = lark.terminal(rf'"{_PARAMETER}" /[^<>\n]{{1,64}}/ ">\n"')
        members.append(lark.rule(f"{head} {_value_rule(lark, {}, shapes)}") + "*")
    return lark.rule(" ".join(members)) if members else NOTHING


def _value_rule(lark: Lark, node: Node, shapes: Shapes) -> str:
    options, end = [], literal(_END_VALUE)
    allowed = shapes.of(node)
    # A string must not pass for an object or array that has a shape to keep.
    shaped = [shape for shape in allowed if shape["type"] in _OPENERS and len(shape) > 1]
    openers = "|".join(sorted({_OPENERS[shape["type"]] for shape in shaped}))
    for shape in allowed:
        if shape["type"] != "string":
            values = shape.get("enum") or _WORDS.get(shape["type"])
            value = None
            if values and shape["type"] not in ("object", "array"):
                # Its templates write True and None, and so do the models.
                value = either(literal(spell(v)) for v in values for spell in (json.dumps, str))
            options.append(f"{value or lark.json(shape, shapes.root)} {end}")
        elif openers and "enum" not in shape:
            text = rf"{string_terminal(shape)} & ~/\s*({openers})(?s:.*)/"
            options.append(lark.until(_END_VALUE, text))
        elif (text := string_terminal(shape)) == ANY_TEXT:
            options = [lark.until(_END_VALUE)]
            break
        else:
            options.append(lark.until(_END_VALUE, text))
    return rf'{either(options)} "\n"'
