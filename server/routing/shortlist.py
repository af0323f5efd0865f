"""The few lanes that are worth a closer look, taken from the top of the rankings."""

from server.routing.answer import Answer
from server.routing.fleet import Fleet
from server.routing.lane import Lane
from server.routing.wants import Trust

SHORTLIST = 12

_SIDE_LIST = 3
_MOST_LOOKED_AT = 64


def most_promising(fleet: Fleet, answer: Answer) -> list[Lane]:
    """The best with room, the best to wait for, and the best of its region."""
    lanes = _ranked(fleet, answer, SHORTLIST) + _ranked(fleet, answer, _SIDE_LIST, False)
    if answer.wants.region:
        lanes += _ranked(fleet, answer, _SIDE_LIST, region=answer.wants.region)
    return lanes


def best_newcomers(fleet: Fleet, answer: Answer) -> list[Lane]:
    """Hot machines are among them."""
    return _ranked(fleet, answer, _SIDE_LIST + 1, newcomers=True)


def _ranked(
    fleet: Fleet,
    answer: Answer,
    count: int,
    has_room: bool = True,
    region: str | None = None,
    newcomers: bool = False,
) -> list[Lane]:
    tokens, span, prompt_tokens = answer.length, answer.span, len(answer.prompt.tokens)
    lanes, trusted_only = [], answer.wants.trust is not Trust.ANY
    for ranking in fleet.rankings_for(answer.model):
        wanted, looks = count, _MOST_LOOKED_AT
        for _, _, _, lane in ranking.best(prompt_tokens, trusted_only, has_room, region, newcomers):
            if lane.fits(span) and (
                lane.sets_no_terms or (lane.terms_allow(answer) and lane.honours(answer))
            ):
                lanes.append(lane)
                looks -= 1
                # One whose cache is too full for this prompt can only be waited for.
                wanted -= not has_room or lane.has_room_for(tokens)
                if not wanted or not looks:
                    break
    return lanes
