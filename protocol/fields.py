"""Bounded field types. msgspec enforces the bounds whenever it decodes a message."""

from typing import Annotated

from msgspec import Meta

MAX_NAME_CHARS = 64
MAX_SENTENCE_CHARS = 500

# No control characters, so that text from a peer cannot drive a terminal or forge a log line.
_PRINTABLE = r"\A[^\x00-\x1f\x7f-\x9f]*\Z"

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS, pattern=_PRINTABLE)]
ModelName = Annotated[str, Meta(min_length=1, max_length=200, pattern=_PRINTABLE)]
Sentence = Annotated[str, Meta(max_length=MAX_SENTENCE_CHARS, pattern=_PRINTABLE)]
Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53)]
TokenId = Annotated[int, Meta(ge=0, lt=2**31)]
Nonce = Annotated[bytes, Meta(min_length=32, max_length=32)]


def one_line(text: str, limit: int = MAX_SENTENCE_CHARS) -> str:
    """Make any text fit a `Sentence`, or a `Name` with that limit."""
    printable = "".join(c if c.isprintable() else " " for c in text[: limit * 4])
    return " ".join(printable.split())[:limit]
