"""What a client asks, and whether what it got is the answer."""

import json
import re
from dataclasses import dataclass

from benchmarks.soak.dialects import Dialect, Json, Reading
from benchmarks.soak.exchange import Ending, Exchange
from benchmarks.soak.framing import OPENING
from benchmarks.soak.model import Model


@dataclass(frozen=True, slots=True)
class Question:
    model: Model
    dialect: Dialect
    words: list[int]
    max_tokens: int = 100
    stream: bool = False
    earlier: tuple[int, ...] = ()  # the words of the turns that the pool is to remember
    may_be_begun_twice: bool = False  # a batch's line is, if its coordinator dies

    @property
    def body(self) -> Json:
        text = OPENING + self.model.spell(self.words)
        return {"model": "default"} | self.dialect.body(text, self.max_tokens, self.stream)

    @property
    def answer(self) -> list[int]:
        return self.model.answer([*self.earlier, *self.words], self.max_tokens)

    @property
    def shared_tokens(self) -> int:
        """The most of its prompt that an earlier one can have had, since its words are drawn."""
        return self.model.framing[bool(self.earlier)] + len(self.earlier)

    def read_line(self, reading: Reading, line: str) -> None:
        """Of a stream."""
        if line == "data: [DONE]":
            reading.ended = True
        elif line.startswith("data: "):
            if error := (event := json.loads(line[6:])).get("error"):
                reading.error = error["message"]
            else:
                self.dialect.read(reading, event)

    def judge(self, reading: Reading, exchange: Exchange) -> None:
        """`exchange` already has its ending if the client left, or the reply was none."""
        answer = self.answer
        expected = self.model.spell(answer)
        exchange.answer_id = reading.id and re.split("[-_]", reading.id)[-1]
        exchange.usage, exchange.words = reading.usage, len(reading.text.split())
        exchange.prompt_tokens = self.shared_tokens + len(self.words)
        if not expected.startswith(reading.text):
            exchange.end(Ending.SILENT, f"the text was {reading.text!r}, not {expected!r}")
        elif reading.error:
            exchange.end(Ending.REFUSED, reading.error)
        elif exchange.ending is not Ending.WHOLE:
            return
        elif not (reading.ended and reading.text == expected and reading.usage):
            exchange.end(Ending.SILENT, f"it stopped after {exchange.words} of {len(answer)}")
        elif reading.usage.output_tokens != len(answer):
            exchange.end(Ending.SILENT, f"{len(answer)} tokens came with {reading.usage}")
        elif reading.usage.input_tokens != exchange.prompt_tokens:
            exchange.end(Ending.SILENT, "its usage was not that of the prompt")
        elif reading.usage.cached_tokens > self.shared_tokens and not self.may_be_begun_twice:
            exchange.end(Ending.SILENT, "more of its prompt was cached than had been sent before")
        elif reading.cut_short != (answer[-1] != self.model.end):
            exchange.end(Ending.SILENT, "it gave the wrong reason for its end")
