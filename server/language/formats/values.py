"""Writes a model's values as JSON while they come.

JSON is copied as it is. Gemma's notation, Python's, and the slips that models make (a raw line
break in a string, a comma too many) become JSON. A value that the output ends in is left open, so
that no client takes half a call for a whole one.
"""

import json
import re
from collections.abc import Callable

import msgspec

from server.language.formats.cursor import Cursor, Reading, Sink

Types = frozenset[str]

_GAP = re.compile(r"[ \t\r\n,]*")
_SPACE = re.compile(r"[ \t\r\n]*")
_HEX = re.compile(r"[0-9a-fA-F]*")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORDS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_FITS = {"t": "boolean", "f": "boolean", "n": "null", "{": "object", "[": "array", '"': "string"}

quoted: Callable[[str], str] = json.JSONEncoder(ensure_ascii=False).encode


def unquoted(string: str) -> str:
    """An escape can spell a lone surrogate, which could not be sent on."""
    text: str = json.loads(string)
    return text.encode(errors="replace").decode()


def escaping(sink: Sink) -> Sink:
    return lambda text: sink(quoted(text)[1:-1])


def typed(raw: str, types: Types = frozenset()) -> str:
    """JSON for unquoted text: a string, unless it spells a value of one of the other types."""
    text = raw.strip()
    text = _WORDS.get(text.lower(), text)
    if _NUMBER.fullmatch(text):
        whole = text.lstrip("-").isdigit()
        fits = "number" in types or ("integer" in types and (whole or "string" not in types))
    elif "string" in types and text.startswith('"'):
        return quoted(raw)
    else:
        try:
            msgspec.json.decode(text)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return quoted(raw)
        fits = _FITS[text[0]] in types
    return text if fits or "string" not in types else quoted(raw)


class ValueCopier:
    def __init__(self, cursor: Cursor, ends: tuple[str, ...], quote: str | None = None) -> None:
        """`ends` close what holds the value. `quote` stands around strings with no escapes."""
        self._cursor, self._ends, self._quote = cursor, ends, quote
        self._quotes = ('"', "'", quote) if quote else ('"', "'")

    def copy(self, sink: Sink, types_of: Callable[[str], Types] | None = None) -> Reading[bool]:
        """Return whether it was whole. `types_of` types the members of the outermost object."""
        cursor, closers, types = self._cursor, list[str](), Types()
        while True:
            if opener := (yield from cursor.take("{", "[")):
                sink(opener)
                closers.append("}" if opener == "{" else "]")
            elif not (yield from self._scalar(sink, types)):
                return False
            is_first = bool(opener)
            while closers:
                gap = yield from cursor.span(_GAP)
                if not (yield from cursor.take("}", "]")) and not (
                    yield from cursor.peek(*self._ends)
                ):
                    break
                sink(gap.replace(",", "") + closers.pop())
                is_first = False
            if not closers:
                return True
            if (yield from cursor.at_end()):
                return False
            sink(("" if is_first else ",") + gap.replace(",", ""))
            types = Types()
            if closers[-1] == "}":
                if (key := (yield from self.key())) is None:
                    return False
                sink(f"{key}:{(yield from cursor.span(_SPACE))}")
                if types_of and len(closers) == 1:
                    types = types_of(unquoted(key))

    def key(self) -> Reading[str | None]:
        """As JSON. Its colon is read too."""
        cursor, parts = self._cursor, list[str]()
        if quote := (yield from cursor.take(*self._quotes)):
            if not (yield from self._string(quote, parts.append)):
                return None
            yield from cursor.span()
        else:
            bare, found = yield from cursor.gather(":", "}", *self._ends)
            if found is None:
                return None
            parts.append(quoted(bare.strip()))
        yield from cursor.take(":")
        return "".join(parts)

    def _scalar(self, sink: Sink, types: Types) -> Reading[bool]:
        cursor = self._cursor
        if quote := (yield from cursor.take(*self._quotes)):
            if not types or "string" in types:
                return (yield from self._string(quote, sink))
            parts: list[str] = []
            if whole := (yield from self._string(quote, parts.append)):
                sink(typed(unquoted("".join(parts)), types))
            return whole
        bare, found = yield from cursor.gather(",", "}", "]", *self._ends)
        if found:
            word = bare.rstrip(" \t\r\n")
            sink((typed(word, types) if word else "null") + bare[len(word) :])
        return found is not None

    def _string(self, quote: str, sink: Sink) -> Reading[bool]:
        cursor, escaped = self._cursor, escaping(sink)
        sink('"')
        markers = (quote,) if quote == self._quote else (quote, "\\")
        while found := (yield from cursor.until(markers, escaped)):
            cursor.skip(found)
            if found == quote:
                sink('"')
                return True
            match (yield from cursor.take(*"\"'\\/bfnrtu")):
                case "u":
                    digits = yield from cursor.span(_HEX)
                    sink(("\\u" if len(digits) >= 4 else "\\\\u") + digits)
                case "'":
                    sink("'")
                case letter:
                    sink("\\" + (letter or "\\"))
        return False
