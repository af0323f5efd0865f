"""Restarts of a coordinator, of NATS and of PostgreSQL, and which errors each can explain."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.cluster.pool import Cluster, CoordinatorProcess
from benchmarks.soak.batches import CALL
from benchmarks.soak.clients import DELETION
from benchmarks.soak.exchange import Ending, Exchange
from benchmarks.soak.fleet import Fleet, until

KILL, STOP, NATS, POSTGRES = "coordinator killed", "coordinator stopped", "NATS", "PostgreSQL"
KINDS = (KILL, NATS, POSTGRES, STOP)

_DEAD_S = 10.0  # so that its machines must go to the other
_AWAY_S = (2.0, 8.0)  # in turn: shorter and longer than a coordinator waits for a silent peer
_RECOVERY_S = 3.0  # to notice that a server has gone, or is back
_INSTANT_S = 0.5


@dataclass(slots=True)
class Restart:
    kind: str
    began_s: float
    victim: int  # the port of the coordinator that is restarted
    ended_s: float = math.inf
    exit_code: int = 0
    machines: int = 0  # that lost their link with it
    machines_back_s: float | None = None  # until the last was heard by a coordinator again
    first_job_s: float | None = None  # until one of them had a job again

    def explains(self, exchange: Exchange) -> bool:
        """A coordinator that is stopped breaks nothing, and one that dies cuts only its own."""
        if self.kind == KILL:
            return self._death_explains(exchange)
        return (
            self.kind != STOP
            and exchange.ending is Ending.REFUSED
            and exchange.status in (200, 503)  # the first is a stream's, before its error
            and self.began_s < exchange.ended_s < self.ended_s + _RECOVERY_S
        )

    def _death_explains(self, exchange: Exchange) -> bool:
        was_its_own = exchange.held_by == self.victim
        was_open = exchange.began_s - _INSTANT_S < self.began_s < exchange.ended_s
        if exchange.follows_s is not None and exchange.status in (400, 404):
            if exchange.kind == DELETION and self.victim in exchange.sent_to[:-1] and was_open:
                return True  # it had deleted that, and nginx asked the other again
            was_only_there = exchange.kept_by == {self.victim}
            return was_only_there and exchange.follows_s < self.began_s < exchange.ended_s
        if exchange.kind == CALL and exchange.status == 503 and not was_its_own:
            # The other had passed it on, and notices the death only after a silence.
            return exchange.began_s - _RECOVERY_S < self.began_s < exchange.ended_s
        return exchange.ending is Ending.CUT and was_its_own and was_open


def note_cut_leavers(log: Sequence[Exchange], restarts: Sequence[Restart], paid: set[str]) -> None:
    """A client that left in the instant before a death may not have been billed yet."""
    for kill in (restart for restart in restarts if restart.kind == KILL):
        for exchange in (each for each in log if each.ending is Ending.LEFT and each.answer_id):
            is_near = kill.began_s - _INSTANT_S < exchange.ended_s < kill.began_s + _INSTANT_S
            if is_near and exchange.held_by == kill.victim and exchange.answer_id not in paid:
                exchange.end(Ending.CUT, "its client was just leaving")
                exchange.ended_s = kill.began_s + _INSTANT_S


class Restarter:
    def __init__(self, cluster: Cluster, victim: CoordinatorProcess, fleet: Fleet) -> None:
        self.done: list[Restart] = []
        self._cluster, self._victim, self._fleet = cluster, victim, fleet

    async def restart_next(self) -> None:
        rounds, turn = divmod(len(self.done), len(KINDS))
        restart = Restart(KINDS[turn], time.monotonic(), self._victim.port)
        away_s = _AWAY_S[rounds % len(_AWAY_S)]
        if restart.kind == NATS:
            self._cluster.nats.kill()
            await asyncio.sleep(away_s)
            await asyncio.to_thread(self._cluster.nats.start)
        elif restart.kind == POSTGRES:
            await asyncio.to_thread(self._cluster.postgres.stop)
            await asyncio.sleep(away_s)
            await asyncio.to_thread(self._cluster.postgres.start)
        elif restart.kind == KILL:
            await asyncio.gather(self._kill(), self._time_machines(restart))
        else:
            self._victim.terminate()
            restart.exit_code = await asyncio.to_thread(self._victim.wait)
            await asyncio.to_thread(self._victim.start)
        restart.ended_s = time.monotonic()
        self.done.append(restart)

    async def _kill(self) -> None:
        self._victim.kill()
        await asyncio.sleep(_DEAD_S)
        await asyncio.to_thread(self._victim.start)

    async def _time_machines(self, restart: Restart) -> None:
        """Those that were frozen or cut off at that moment cannot know, so they are left out."""
        began_s, sound = restart.began_s, [o for o in self._fleet.lenders if not o.is_lost]
        await asyncio.sleep(_INSTANT_S)
        unharmed = (lender.machine.gauges for lender in sound if lender.lost_at_s < began_s)
        theirs = [gauges for gauges in unharmed if gauges.unlinked_at_s > began_s]
        restart.machines = len(theirs)

        async def seconds_until(check: Callable[[], bool]) -> float:
            await until(check)
            return round(time.monotonic() - began_s, 1)

        if theirs:
            restart.machines_back_s, restart.first_job_s = await asyncio.gather(
                seconds_until(lambda: all(gauges.heard_at_s > began_s for gauges in theirs)),
                seconds_until(lambda: any(g.job_at_s > g.heard_at_s > began_s for g in theirs)),
            )
