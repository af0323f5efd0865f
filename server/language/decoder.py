"""Token ids to text, a token at a time, never splitting a character."""

import codecs
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


@dataclass(frozen=True, slots=True)
class Spelling:
    """The bytes of every token. Special tokens have none."""

    token_bytes: list[bytes]
    strips_first_space: bool

    @classmethod
    def from_tokenizer(cls, tokenizer_json: bytes, vocab_size: int) -> "Spelling":
        spec = json.loads(tokenizer_json)
        decoder: dict[str, Any] = spec["decoder"] or {}
        steps = {step.get("type"): step for step in decoder.get("decoders", [decoder])}
        spell = _from_byte_level if "ByteLevel" in steps else _from_sentencepiece
        token_bytes = [b""] * vocab_size
        for token, index in spec["model"]["vocab"].items():
            token_bytes[index] = spell(token)
        for added in spec["added_tokens"]:
            text = added["content"] if "ByteLevel" in steps else added["content"].replace("▁", " ")
            token_bytes[added["id"]] = b"" if added["special"] else text.encode()
        prepends = steps.get("Metaspace", {}).get("prepend_scheme", "never") != "never"
        return cls(token_bytes, prepends or "Strip" in steps)


class TextDecoder:
    def __init__(self, spelling: Spelling) -> None:
        self._token_bytes = spelling.token_bytes
        self._strip_space = spelling.strips_first_space
        self.held = b""  # the start of a character

    def feed(self, token: int) -> str:
        spelt = self.held + self._token_bytes[token]
        text, used = codecs.utf_8_decode(spelt, "replace", False)
        self.held = spelt[used:]
        if self._strip_space and text:
            self._strip_space = False
            return text.removeprefix(" ")
        return text

    def feed_whole(self, tokens: Sequence[int]) -> str | None:
        """None, with nothing taken, unless they spell whole characters and need no trimming."""
        spelt = self.held + b"".join(map(self._token_bytes.__getitem__, tokens))
        text, used = codecs.utf_8_decode(spelt, "replace", False)
        if used < len(spelt) or self._strip_space:
            return None
        self.held = b""
        return text

    def flush(self) -> str:
        held, self.held = self.held, b""
        return held.decode(errors="replace")


def _byte_level_alphabet() -> dict[str, bytes]:
    """Printable Latin-1 bytes stand for themselves; the rest take code points from 256 on."""
    shown = [b for b in range(256) if chr(b).isprintable() and b != 0x20]
    hidden = sorted(set(range(256)) - set(shown))
    return {chr(b): bytes([b]) for b in shown} | {
        chr(256 + n): bytes([b]) for n, b in enumerate(hidden)
    }


_ALPHABET = _byte_level_alphabet()


def _from_byte_level(token: str) -> bytes:
    return b"".join([_ALPHABET.get(char) or char.encode() for char in token])


def _from_sentencepiece(token: str) -> bytes:
    match = _BYTE_TOKEN.fullmatch(token)
    return bytes.fromhex(match[1]) if match else token.replace("▁", " ").encode()
