"""Compares the ledger with what clients received, answer by answer. It has its own arithmetic."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.soak.batches import LINE
from benchmarks.soak.exchange import Ending, Exchange, Usage

# For one token, at a new pool's prices. A batch's line costs half.
_INPUT_NANOS, _CACHED_NANOS, _OUTPUT_NANOS = 100, 10, 400

ROWS = (
    "SELECT id, key_id, model, charged_nanos, prompt_tokens, cached_tokens, output_tokens"
    " FROM answers"
)


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    key_id: str
    model: str
    charged_nanos: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int


@dataclass(frozen=True, slots=True)
class Difference:
    nanos: int
    what: str


def cost_nanos(usage: Usage) -> int:
    fresh, cached = usage.input_tokens - usage.cached_tokens, usage.cached_tokens
    return fresh * _INPUT_NANOS + cached * _CACHED_NANOS + usage.output_tokens * _OUTPUT_NANOS


def differences(log: Sequence[Exchange], rows: Sequence[Row]) -> Iterator[Difference]:
    unclaimed = {row.id: row for row in rows}
    # A client has no id for embeddings, nor for a whole answer that it left.
    embedded: Counter[tuple[str, str, int]] = Counter()
    left: Counter[tuple[str, int]] = Counter()
    for exchange in log:
        if exchange.answer_id:
            row = unclaimed.pop(exchange.answer_id, None)
            charged, owed = row.charged_nanos if row else 0, _owed_nanos(exchange, row)
            if charged != owed:
                yield Difference(abs(charged - owed), f"{owed} was owed for {exchange}: {row}")
        elif exchange.usage:
            embedded[exchange.key_id, exchange.model, cost_nanos(exchange.usage)] += 1
        elif exchange.ending is Ending.LEFT:
            left[exchange.key_id, exchange.prompt_tokens] += 1
    for row in (row for row in unclaimed.values() if row.charged_nanos):
        input_nanos = cost_nanos(Usage(row.input_tokens, row.cached_tokens))
        if embedded[row.key_id, row.model, row.charged_nanos]:
            embedded[row.key_id, row.model, row.charged_nanos] -= 1
        elif left[row.key_id, row.input_tokens] and row.charged_nanos == input_nanos:
            left[row.key_id, row.input_tokens] -= 1
        else:
            yield Difference(row.charged_nanos, f"no client received {row}")
    for key_id, _model, nanos in embedded.elements():
        yield Difference(nanos, f"the ledger lacks embeddings of key {key_id}")


def _owed_nanos(exchange: Exchange, row: Row | None) -> int:
    if exchange.ending is Ending.LEFT:  # before it was told its usage
        cached_tokens = row.cached_tokens if row else 0
        return cost_nanos(Usage(exchange.prompt_tokens, cached_tokens, exchange.words))
    if exchange.usage:
        return cost_nanos(exchange.usage) // (2 if exchange.kind == LINE else 1)
    return 0
