"""What an ended answer costs its client, and what each of its machines earns."""

from msgspec import Struct
from msgspec.structs import replace

from protocol.money import Price
from protocol.terms import WHOLE_FEE, Terms
from server.ledger.posting import BALANCE, DAY_S, FEES, Kind, Posting, Purse
from server.ledger.pricing import apportion, input_cost, output_cost
from server.ledger.stake import earnings_purse
from server.routing.answer import Answer, Finish, Segment


class Share(Struct, frozen=True):
    """One machine's part of an answer."""

    machine_id: str
    member_id: str
    variant: str
    day: int  # where the machine is
    first_token: int
    tokens: int
    input_tokens: int
    earned_nanos: int


class Bill(Struct, frozen=True):
    """Counts only: no prompt or answer is ever stored. With no shares, nothing was served."""

    id: str
    member_id: str
    key_id: str
    model: str
    started_at: int
    ended_at: int
    finish: Finish
    price: Price
    prompt_tokens: int
    fee_bps: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    charged_nanos: int = 0
    shares: tuple[Share, ...] = ()
    posting: Posting | None = None

    def refunded(self) -> "Bill":
        return replace(
            self, finish=Finish.FAILED, output_tokens=0, charged_nanos=0, shares=(), posting=None
        )


def bill_for(
    answer: Answer, finish: Finish, delivered_tokens: int, price: Price, terms: Terms, now: int
) -> Bill:
    client, prompt_tokens = answer.account.member_id, len(answer.prompt.tokens)
    served = [] if finish is Finish.FAILED else _served(answer, delivered_tokens)
    weights = [segment.embedded_tokens or tokens or 1 for segment, tokens in served]
    if served and answer.model.manifest.embedding:  # less than all, if the client left
        prompt_tokens = sum(weights)
    input_nanos = apportion(input_cost(price, prompt_tokens, answer.cached_tokens), weights)
    entries: dict[Purse, int] = {}
    shares, charged, paid_tokens = [], 0, 0
    for (segment, tokens), input_tokens, nanos in zip(
        served, apportion(prompt_tokens, weights), input_nanos, strict=True
    ):
        owner, earned = segment.member_id, 0
        if owner != client:
            nanos += output_cost(price, paid_tokens + tokens) - output_cost(price, paid_tokens)
            earned = nanos - nanos * terms.fee_bps // WHOLE_FEE
            charged, paid_tokens = charged + nanos, paid_tokens + tokens
            purse = earnings_purse(terms, owner, segment.machine_id, now // DAY_S)
            for gainer, gain in ((purse, earned), (FEES, nanos - earned)):
                if gain:
                    entries[gainer] = entries.get(gainer, 0) + gain
        shares.append(
            Share(
                machine_id=segment.machine_id,
                member_id=owner,
                variant=segment.variant,
                day=(now + segment.utc_offset_s) // DAY_S,
                first_token=segment.first_token,
                tokens=tokens,
                input_tokens=input_tokens,
                earned_nanos=earned,
            )
        )
    moved = {Purse(client, BALANCE): -charged} | entries
    return Bill(
        id=answer.id,
        member_id=client,
        key_id=answer.account.key_id,
        model=answer.model.manifest.name,
        started_at=answer.started_at,
        ended_at=now,
        finish=finish,
        price=price,
        fee_bps=terms.fee_bps,
        prompt_tokens=prompt_tokens,
        cached_tokens=answer.cached_tokens,
        output_tokens=sum(share.tokens for share in shares),
        charged_nanos=charged,
        shares=tuple(shares),
        posting=Posting(answer.id, Kind.ANSWER, now, moved) if charged else None,
    )


def _served(answer: Answer, delivered_tokens: int) -> list[tuple[Segment, int]]:
    """If the client left with nothing, the machine that read its prompt is still paid for that."""
    if answer.model.manifest.embedding:
        return [(segment, 0) for segment in answer.segments if segment.embedded_tokens]
    fruitful = [segment for segment in answer.segments if segment.tokens]
    served = [
        (segment, min(segment.tokens, delivered_tokens - segment.first_token))
        for segment in fruitful
        if segment.first_token < delivered_tokens
    ]
    return served or [(segment, 0) for segment in fruitful[:1]]
