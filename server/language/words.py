"""Remembers the tokens of short words, since looking one up costs far less than tokenizing it.

A word ends before a space, or where ASCII letters meet other ASCII but an apostrophe. Byte-level
tokenizers start afresh at those places, so a text's tokens are those of its words.
"""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain, compress, product
from operator import iadd, not_
from typing import Any

from tokenizers import Tokenizer

# All members share the table, so it has nothing long enough to be a secret that timing could tell.
MOST_TOKENS = 4
MOST_CHARS = 32  # a tokenizer may drop the bytes that it has no token for
MOST_WORDS = 50_000  # about 8 MB

_MOST_BYTES_PER_CHAR = 1.25
_RUN = r"\s*[^\sA-Za-z]*[A-Za-z]*"
_ANY_WORD = rf"(?!\Z){_RUN}(?:(?! |(?<=[A-Za-z])[\0-&(-\x7f]){_RUN})*"
_WORD = re.compile(rf" [A-Za-z]+(?= )|{_ANY_WORD}")  # the usual kind is found sooner
_KINDS = ("a", "A", "7", "'", "'s", ".", "/", "\u4e2d", "\u0301", "\x00", " ", "\n", "\xa0")

Tokenize = Callable[[list[str]], Sequence[Sequence[int]]]  # each text apart


class Words:
    """Threads may share one."""

    def __init__(self, tokenize: Tokenize, unbroken: Sequence[str]) -> None:
        """`unbroken` are texts that the tokenizer looks for before it cuts any words."""
        self._tokenize = tokenize
        self._unbroken = re.compile("|".join(map(re.escape, unbroken)) or r"\A(?!)")
        self._known: dict[str, Sequence[int]] = {}

    def tokens_of(self, text: str) -> list[int]:
        # In other scripts, few words are short enough to keep.
        is_latin = text.isascii() or len(text.encode()) < len(text) * _MOST_BYTES_PER_CHAR
        words = _WORD.findall(text) if is_latin and not self._unbroken.search(text) else [text]
        each: list[Any] = [*map(self._known.get, words)]
        if not all(each):
            new = [*{*compress(words, map(not_, each))}]
            found = dict(zip(new, self._tokenize(new), strict=True))
            each = [*map(found.get, words, each)]
            self._keep(found)
        return reduce(iadd, each, [])

    def _keep(self, found: dict[str, Sequence[int]]) -> None:
        for word, ids in found.items():
            if len(ids) <= MOST_TOKENS and len(word) <= MOST_CHARS:
                if len(self._known) >= MOST_WORDS:
                    self._known.clear()
                self._known[word] = tuple(ids)


def goes_by_words(spec: dict[str, Any], tokenizer: Tokenizer) -> bool:
    """Whether this tokenizer's words never depend on their neighbours."""
    splitter, normalizer = spec["pre_tokenizer"] or {}, spec["normalizer"] or {"type": "NFC"}
    steps = {step.get("type") for step in splitter.get("pretokenizers", [splitter])}
    if (
        spec["model"].get("type") != "BPE"
        or spec["model"].get("dropout")
        or any(step["type"] != "NFC" for step in normalizer.get("normalizers", [normalizer]))
        or steps - {"Split", "Digits"} != {"ByteLevel"}
        or any(t["lstrip"] or t["rstrip"] or t["single_word"] for t in spec["added_tokens"])
    ):
        return False

    def pieces_of(text: str) -> list[str]:
        return [piece for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]

    probe = "".join(map("".join, product(_KINDS, repeat=3)))
    probe += "a".join(map(chr, range(128)))  # some keep a hyphen or an underscore within a word
    return pieces_of(probe) == [*chain.from_iterable(map(pieces_of, _WORD.findall(probe)))]
