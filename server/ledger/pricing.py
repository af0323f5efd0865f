"""What tokens cost. Every division rounds down, in the client's favour."""

from collections.abc import Sequence

from protocol.money import MILLION, Price
from protocol.terms import Terms

CACHED_DIVISOR = 10
BATCH_DIVISOR = 2

# Tenths of the base price, and the share of slots in use below which each applies.
_DEMAND_STEPS = ((9, 0.3), (10, 0.9))
_BUSY_TENTHS = 12


def input_cost(price: Price, tokens: int, cached_tokens: int) -> int:
    tenths = (tokens - cached_tokens) * CACHED_DIVISOR + cached_tokens
    return tenths * price.input_nanos // (CACHED_DIVISOR * MILLION)


def output_cost(price: Price, tokens: int) -> int:
    return tokens * price.output_nanos // MILLION


def output_within(price: Price, nanos: int, most: int) -> int:
    """How many output tokens that much pays for."""
    if output_cost(price, most) <= nanos:
        return most
    return 0 if nanos < 0 else ((nanos + 1) * MILLION - 1) // price.output_nanos


def batch_price(terms: Terms, model: str) -> Price:
    """Demand has no part in it, since a batch gets only what nobody else wants."""
    return terms.base_price(model).scaled(1, BATCH_DIVISOR)


def demand_tenths(
    terms: Terms, model: str, open_answers: int, offers: Sequence[tuple[int, Price | None]]
) -> int:
    """`offers` has each machine's slots and floor. No discount leaves too few of them willing."""
    if not (terms.demand_pricing and offers):
        return 10
    for tenths, share in _DEMAND_STEPS:
        pay = terms.pay_at(terms.base_price(model).scaled(tenths, 10))
        slots = sum(slots for slots, floor in offers if floor is None or pay.meets(floor))
        if open_answers < slots * share:
            return tenths
    return _BUSY_TENTHS


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Whole parts that add up to the total, each within 1 of its exact share."""
    if len(weights) == 1:
        return [total]
    parts, given, so_far, whole = [], 0, 0, sum(weights)
    for weight in weights:
        so_far += weight
        parts.append(total * so_far // whole - given)
        given += parts[-1]
    return parts
