"""The default strategy: the lane on which an answer would finish soonest, now or after a wait."""

from protocol.heartbeat import Holding
from server.routing.answer import Answer
from server.routing.claim import may_claim
from server.routing.fleet import Fleet
from server.routing.lane import Lane
from server.routing.shortlist import best_newcomers
from server.routing.wants import Trust
from server.routing.work import Work

OWN_MACHINE_WITHIN = 2.0
NEWCOMER_SHARE = 0.05
OTHER_REGION_WEIGHT = 1.5
# Waiting for one lane leaves another idle, which everybody in the queue pays for.
WAIT_IF_SOONER_BY = 1.5

_DOUBT = 0.05  # the longer that an answer has waited, the less the next guess is to be believed
_NEWCOMER_WITHIN = 4.0
_MOST_NEWCOMER_CREDIT = 2.0


class Soonest:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._newcomer_credit = 0.0

    def pick(
        self,
        answer: Answer,
        work: Work,
        lanes: list[Lane],
        cached: tuple[Lane, int] | None,
        waited_s: float,
        queued_s: dict[Lane, float],
        now_s: float,
    ) -> Lane | None:
        """None if it is to wait, and then its work is added to `queued_s`."""
        warm, cached_tokens = cached or (None, 0)
        region = answer.wants.region
        if answer.segments:
            lanes = without_late_loaders(lanes, answer, work, now_s, waited_s)

        def is_ready(lane: Lane) -> bool:
            known_tokens = cached_tokens if lane is warm else 0
            has_room = lane.admits(answer, now_s, known_tokens, waited_s)
            return has_room and not lane.is_clogged_for(work, known_tokens)

        def finish_s(lane: Lane) -> float:
            return lane.finish_s(work, cached_tokens if lane is warm else 0)

        costs = {lane: lane.cost(work, cached_tokens if lane is warm else 0) for lane in lanes}
        best = min(costs, key=costs.__getitem__)
        ready = [best]
        if region or not is_ready(best):  # or else no surcharge could change which is best
            ready = [*filter(is_ready, costs)]
            for lane, cost in costs.items():
                if lane not in ready:
                    wait_s = queued_s.get(lane, 0.0) + waited_s * _DOUBT
                    if not lane.admits(answer, now_s, cached_tokens * (lane is warm), waited_s):
                        wait_s += lane.vacancy_s(work)
                    cost += lane.wait_cost(wait_s)
                    cost *= 1 if lane is warm else WAIT_IF_SOONER_BY
                if region and lane.machine.region != region:
                    cost *= OTHER_REGION_WEIGHT
                costs[lane] = cost
            best = min(costs, key=costs.__getitem__)

        own = [lane for lane in lanes if lane.is_own(answer) and is_ready(lane)]
        if own and finish_s(mine := min(own, key=finish_s)) <= OWN_MACHINE_WITHIN * finish_s(best):
            return mine
        if best not in ready:
            # Waiting is a bet, which is lost once it could have been served elsewhere by now.
            served_s = Lane.first_token_s if answer.segments else Lane.finish_s
            if missed := [lane for lane in ready if waited_s >= served_s(lane, work)]:
                return min(missed, key=costs.__getitem__)
            busy_s = best.busy_s(work, cached_tokens if best is warm else 0)
            queued_s[best] = queued_s.get(best, 0.0) + busy_s
            if may_claim(answer, waited_s):
                best.keep_for(answer, now_s)
            return None
        if best is warm or answer.segments or answer.wants.trust is Trust.OWN:
            return best
        return self._or_newcomer(answer, work, best, now_s)

    def _or_newcomer(self, answer: Answer, work: Work, best: Lane, now_s: float) -> Lane:
        """Or else a new machine would never earn a record, and a hot one would get nothing."""
        self._newcomer_credit = min(self._newcomer_credit + NEWCOMER_SHARE, _MOST_NEWCOMER_CREDIT)
        if self._newcomer_credit < 1:
            return best
        hopefuls = [
            lane
            for lane in best_newcomers(self._fleet, answer)
            if lane is not best
            and lane.admits(answer, now_s)
            and lane.finish_s(work) <= _NEWCOMER_WITHIN * best.finish_s(work)
            and (lane.state.on_gpu or not best.state.on_gpu)
        ]
        self._newcomer_credit -= bool(hopefuls)
        return min(hopefuls, key=lambda lane: lane.last_attempt, default=best)


def without_late_loaders(
    lanes: list[Lane], answer: Answer, work: Work, now_s: float, waited_s: float = 0.0
) -> list[Lane]:
    """A moved answer's client sees the pause, so only a shorter one is worth a load."""
    pauses_s = {
        lane: lane.first_token_s(work)
        + (0 if lane.admits(answer, now_s) else waited_s + lane.vacancy_s(work))
        for lane in lanes
    }
    loaded = {lane for lane in lanes if lane.state.holding is Holding.LOADED}
    return [o for o in lanes if o in loaded or all(pauses_s[o] < pauses_s[k] for k in loaded)]
