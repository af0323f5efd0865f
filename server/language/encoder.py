"""Tokenizes a rendered prompt so that only the template's own text yields special tokens.

Before rendering, `shield` swaps each character that could start or end a special token for a
lone surrogate, which no valid text contains. Any special token that is spelled out after
rendering is therefore the template's. Those become secret aliases, the surrogates are swapped
back, and the tokenizer, told to recognise nothing but the aliases, sees the whole prompt at once.

A template may also put its own brackets around a client's word, as Qwen3-Coder's does with a
schema's keywords. So a word that is the inside of a special token gets a surrogate added.
"""

import json
import re
import secrets
import sys
from collections.abc import Collection, Iterator

from tokenizers import AddedToken, Tokenizer

from server.language.cache import Cache, digest
from server.language.words import Words, goes_by_words

_FIRST_SURROGATE = 0xD800
_SPOILER = "\udbff"
_SLICE_CHARS = 32_768
_STRETCH_CHARS = 4096
_CACHE_BYTES = 64 << 20
# Ordinary text has fewer characters to a token, so only beyond this is it worth a rough count.
SUSPECT_CHARS_PER_TOKEN = 6


class FarTooLong(Exception):
    def __init__(self, rough_tokens: int) -> None:
        self.rough_tokens = rough_tokens


class PromptEncoder:
    def __init__(
        self, tokenizer_json: bytes, template_source: str, markers: Collection[str]
    ) -> None:
        spec = json.loads(tokenizer_json)
        spec["padding"] = spec["truncation"] = None
        # Markers such as <think> and <tool_call> are often not flagged as special.
        reserved = [
            token
            for token in spec["added_tokens"]
            if token["special"]
            or token["content"] in markers
            or _is_marker_in(token["content"], template_source)
        ]
        for token in reserved:
            token["special"] = True
        self._tokenizer = Tokenizer.from_str(json.dumps(spec))
        self._tokenizer.encode_special_tokens = True
        self.reserved = {token["content"]: token["id"] for token in reserved}
        self.reserved_ids = frozenset(self.reserved.values())
        self._strips_left = {token["content"] for token in reserved if token["lstrip"]}
        self._stretches: Cache[list[int]] = Cache(_CACHE_BYTES)

        secret = secrets.token_hex(12)
        self._aliases = {t["content"]: f"\ue000{secret}{t['id']}\ue001" for t in reserved}
        self._tokenizer.add_tokens(
            [
                AddedToken(
                    self._aliases[t["content"]],
                    lstrip=t["lstrip"],
                    rstrip=t["rstrip"],
                    normalized=False,
                )
                for t in reserved
            ]
        )
        # Prompts share these ints, so that a token takes 8 bytes and not 40.
        vocabulary = self._tokenizer.get_vocab()
        self._real_ids = list(range(max(vocabulary.values()) + 1))
        for text, alias in self._aliases.items():
            self._real_ids[vocabulary[alias]] = self.reserved[text]
        self._words = None
        if goes_by_words(spec, self._tokenizer):
            plain = [token["content"] for token in spec["added_tokens"] if not token["special"]]
            self._words = Words(self._read, plain)
        longest_first = sorted(self._aliases, key=len, reverse=True)
        self._special = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        edges = sorted({text[edge] for text in self._aliases for edge in (0, -1)})
        self._stand_ins = {char: chr(_FIRST_SURROGATE + n) for n, char in enumerate(edges)}
        self._insides = {text[1:-1] for text in self._aliases if len(text) > 2}
        self._insides |= {text[2:-1] for text in self._aliases if text.startswith("</")}

    def shield(self, text: str) -> str:
        if text in self._insides:
            text += _SPOILER
        for char, stand_in in self._stand_ins.items():
            text = text.replace(char, stand_in)
        return text

    def encode(self, rendered: str, limit_tokens: int = 2**31, scope: str = "") -> list[int]:
        """A conversation's earlier turns are not tokenized again, within one `scope`."""
        if len(rendered) < _STRETCH_CHARS:
            return self._tokens_of(rendered)
        tokens: list[int] = []
        chars = 0
        for stretch in self._stretches_of(rendered):
            key = digest(f"{scope}\0{stretch}".encode(errors="surrogatepass"))
            if (ids := self._stretches.get(key)) is None:
                if len(stretch) > limit_tokens * SUSPECT_CHARS_PER_TOKEN:
                    self.refuse_if_far_over(self._restored(stretch), limit_tokens)
                ids = self._tokens_of(stretch)
                self._stretches.put(key, ids, sys.getsizeof(ids))
            tokens += ids
            chars += len(stretch)
            if _is_far_over(len(tokens), limit_tokens):
                raise FarTooLong(len(tokens) * len(rendered) // chars)
        return tokens

    def refuse_if_far_over(self, text: str, limit_tokens: int) -> None:
        """Finds out without tokenizing all of it."""
        count = 0
        for start in range(0, len(text), _SLICE_CHARS):
            piece = text[start : start + _SLICE_CHARS]
            count += len(self._encode([piece])[0])
            if _is_far_over(count, limit_tokens):
                raise FarTooLong(count * len(text) // (start + len(piece)))

    def _stretches_of(self, rendered: str) -> Iterator[str]:
        """Cut before special tokens, where the tokenizer would start afresh anyway."""
        start = 0
        for match in self._special.finditer(rendered):
            if match.start() - start >= _STRETCH_CHARS and match[0] not in self._strips_left:
                yield rendered[start : match.start()]
                start = match.start()
        yield rendered[start:]

    def _tokens_of(self, rendered: str) -> list[int]:
        if self._words is None:
            aliased = self._special.sub(lambda match: self._aliases[match[0]], rendered)
            return self._read([self._restored(aliased)])[0]
        tokens: list[int] = []
        for at, part in enumerate(self._special.split(rendered)):
            if at % 2:
                tokens.append(self.reserved[part])
            elif part:
                tokens += self._words.tokens_of(part if part.isascii() else self._restored(part))
        return tokens

    def _restored(self, text: str) -> str:
        for char, stand_in in self._stand_ins.items():
            text = text.replace(stand_in, char)
        return text.replace(_SPOILER, "")

    def _read(self, texts: list[str]) -> list[list[int]]:
        each, real_id = [], self._real_ids.__getitem__
        for ids in self._encode(texts):
            if not self.reserved_ids.isdisjoint(ids):
                ids = [piece for token in ids for piece in self._spelled_out(token)]
            each.append([*map(real_id, ids)])
        return each

    def _encode(self, texts: list[str]) -> list[list[int]]:
        # The batch call releases the interpreter lock, and skips computing offsets.
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def _spelled_out(self, token: int) -> list[int]:
        """Undo a reserved token that ordinary merges built, or that stands for unknown text."""
        if token not in self.reserved_ids:
            return [token]
        pieces = (self._tokenizer.token_to_id(c) for c in self._tokenizer.id_to_token(token) or "")
        return [p for p in pieces if p is not None and p not in self.reserved_ids]


def _is_far_over(tokens: int, limit_tokens: int) -> bool:
    return tokens > limit_tokens * 9 // 8 + 1024


def _is_marker_in(token: str, template_source: str) -> bool:
    return token.startswith(("<", "[")) and len(token) > 2 and token in template_source
