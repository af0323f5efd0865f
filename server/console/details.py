"""What the log of actions says of a request. Text is left out unless its type marks it a name."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from msgspec import UNSET, Struct, structs

from protocol.admin import API_KEY
from protocol.fields import ModelName, Name, one_line

_MOST_DETAILS = 24
_MOST_CHARS = 200
_SECRET_FIELD = re.compile(r"secret|password|api_key|token$")


def details_of(path: Mapping[str, str], body: object, reply: object) -> dict[str, str]:
    found = dict(_fields(body)) if isinstance(body, Struct) else {}
    if isinstance(made := getattr(reply, "id", None), str):
        found["id"] = made
    pairs = list({**path, **found, **path}.items())[:_MOST_DETAILS]
    return {name: one_line(API_KEY.sub("lw-...", text), _MOST_CHARS) for name, text in pairs}


def _fields(body: Struct) -> Iterator[tuple[str, str]]:
    for field in structs.fields(body):
        name, value = field.encode_name, getattr(body, field.name)
        if value is UNSET or (value is None and field.default is None):
            continue
        if _SECRET_FIELD.search(name):
            continue
        if isinstance(value, Struct):
            yield from ((f"{name}.{inner}", text) for inner, text in _fields(value))
        elif isinstance(value, dict):
            plain = ((k, _text(v, False)) for k, v in value.items() if isinstance(k, Enum))
            yield from ((f"{name}.{k.value}", text) for k, text in plain if text is not None)
        elif (text := _text(value, _is_name(field.type))) is not None:
            yield name, text


def _text(value: object, is_name: bool) -> str | None:
    if isinstance(value, Enum):
        return str(value.value)
    if value is None or isinstance(value, int | float):
        return str(value).lower()
    if is_name and isinstance(value, list | tuple):
        return ", ".join(item for item in value if isinstance(item, str))
    return value if is_name and isinstance(value, str) else None


def _is_name(kind: Any) -> bool:
    if kind in (Name, ModelName) or get_origin(kind) is Literal:
        return True
    return any(map(_is_name, get_args(kind)))
