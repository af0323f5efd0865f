"""A made-up model on a real tokenizer. Each word that it says follows from all the words before.

So a client can work out its answer, and a token that is lost or repeated spoils the rest.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from tokenizers import Tokenizer

from agent_core.models.store import ModelStore
from benchmarks.roll_call import choose_words
from benchmarks.soak.framing import framing_tokens
from protocol.manifest import Manifest

HALT_AFTER_TOKENS = 6

_WORDS = 600
_LENGTHS = (1, 2, 3, 4, 8, 12, 20, 30, 45, 60)


@dataclass(frozen=True, slots=True)
class Model:
    words: dict[int, str]  # by token id
    halt: int  # with this in its prompt, an answer stops short and waits
    endless: int  # with this, only `max_tokens` ends it
    end: int
    framing: tuple[int, int]  # the tokens of a prompt besides its words, with one turn and two

    @classmethod
    def on(cls, manifest: Manifest, store: ModelStore) -> Self:
        path = store.locate(manifest.tokenizer_sha256)
        assert path is not None
        tokenizer = Tokenizer.from_file(str(path))
        words = {
            token: word
            for token, word in choose_words(path, _WORDS).items()
            if word not in manifest.chat_template and tokenizer.encode(word).ids == [token]
        }
        halt, endless = sorted(words)[-2:]
        one, two = (framing_tokens(manifest, tokenizer, words[halt], turns) for turns in (1, 2))
        return cls(words, halt, endless, manifest.end_tokens[0], (one, two))

    @property
    def plain(self) -> list[int]:
        return [token for token in self.words if token not in (self.halt, self.endless)]

    def spell(self, tokens: Iterable[int]) -> str:
        return "".join(self.words[token] for token in tokens if token != self.end)

    def answer(
        self, prompt: Sequence[int], max_tokens: int, given: Sequence[int] = ()
    ) -> list[int]:
        """What follows `given`, with any end token. The template's tokens have no say."""
        state, plain = _digest(token for token in prompt if token in self.words), self.plain
        length = _LENGTHS[state % len(_LENGTHS)]
        if self.halt in prompt:
            length += HALT_AFTER_TOKENS
        elif self.endless in prompt:
            length = max_tokens
        state, tokens = _digest(given, state), []
        for _ in range(length - len(given)):
            tokens.append(plain[state % len(plain)])
            state = _digest(tokens[-1:], state)
        return [*tokens, self.end][: max_tokens - len(given)]

    def gaps(
        self, prompt: Sequence[int], given: Sequence[int], replay: Sequence[int]
    ) -> list[float]:
        """As an auditor scores tokens: 0 for each that it would have said, and else 1."""
        own = self.answer(prompt, len(given) + len(replay), given)
        return [float(own[at : at + 1] != [token]) for at, token in enumerate(replay)]


def vector_of(tokens: Sequence[int], dimensions: int) -> bytes:
    """Four halves make a length of exactly 1, in places that the input picks."""
    numbers, quarter, state = [0.0] * dimensions, dimensions // 4, _digest(tokens)
    for part in range(4):
        state, place = divmod(state, quarter)
        numbers[part * quarter + place] = 0.5
    return struct.pack(f"<{dimensions}f", *numbers)


def _digest(tokens: Iterable[int], state: int = 0) -> int:
    return zlib.crc32(b"".join(token.to_bytes(4, "little") for token in tokens), state)
