"""The machines, and their losses. One counts only if its machine had a job at that moment."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

from benchmarks.cluster.pool import Cluster
from benchmarks.soak.agent import Orders
from benchmarks.soak.machine import Machine
from benchmarks.soak.model import Model
from benchmarks.soak.wire import Wire
from protocol.errors import LendwattError
from protocol.invite import Invite

MACHINES, UNTRUSTED = 64, 16
LOSSES_PER_S = 3.0

_KINDS = ("kill", "freeze", "partition")
_DEAD_S = (0.5, 3.0)
_SILENT_S = (4.0, 8.0)  # longer than the pool waits
_WAIT_S = 120


@dataclass(slots=True, eq=False)
class Lender:
    machine: Machine
    wire: Wire
    is_lost: bool = False
    lost_at_s: float = 0.0


class Fleet:
    def __init__(self, lenders: list[Lender], chance: random.Random) -> None:
        self.lenders = lenders
        self.losses: Counter[str] = Counter()
        self._chance = chance

    @property
    def all_heard(self) -> bool:
        return all(lender.machine.gauges.heard for lender in self.lenders)

    @property
    def jobs(self) -> int:
        return sum(lender.machine.gauges.jobs for lender in self.lenders)

    async def lose(self, go_on: Callable[[], bool]) -> None:
        """Each loss is undone before this returns."""
        kinds, due_s = itertools.cycle(_KINDS), time.monotonic()
        async with asyncio.TaskGroup() as losses:
            while go_on():
                if busy := [o for o in self.lenders if o.machine.gauges.jobs and not o.is_lost]:
                    losses.create_task(self._lose(self._chance.choice(busy), next(kinds)))
                due_s += self._chance.expovariate(LOSSES_PER_S)
                await asyncio.sleep(max(due_s - time.monotonic(), 0))

    async def _lose(self, lender: Lender, kind: str) -> None:
        machine, wire, chance = lender.machine, lender.wire, self._chance
        lender.is_lost, lender.lost_at_s = True, time.monotonic()
        if kind == "kill":
            self.losses[kind] += machine.kill() > 0
            await asyncio.sleep(chance.uniform(*_DEAD_S))
            machine.start()
        else:
            (machine.freeze if kind == "freeze" else wire.cut)()
            self.losses[kind] += machine.gauges.jobs > 0
            await asyncio.sleep(chance.uniform(*_SILENT_S))
            if kind == "partition" and chance.random() < 0.5:
                wire.forget()
            (machine.thaw if kind == "freeze" else wire.mend)()
        await asyncio.sleep(0.5)  # for it to hear which of its jobs have moved
        lender.is_lost = False


@contextlib.asynccontextmanager
async def fleet_of(cluster: Cluster, model: Model, chance: random.Random) -> AsyncIterator[Fleet]:
    """Each machine is a member. The untrusted are audited."""
    plain, trusting = (
        Invite.parse(cluster.call("POST", "/admin/invites", new)["invite"])
        for new in ({"uses": UNTRUSTED}, {"uses": MACHINES - UNTRUSTED, "trusted": True})
    )
    nginx, lenders = plain.addresses[0], []
    with contextlib.ExitStack() as stack:
        for number in range(MACHINES):
            wire, invite = Wire(nginx.port), plain if number < UNTRUSTED else trusting
            own = replace(invite, addresses=(replace(nginx, port=await wire.open()),))
            stack.callback(wire.close)
            machine = Machine(Orders(f"machine-{number}", own, cluster.certificate, model))
            stack.callback(machine.kill)
            lenders.append(Lender(machine, wire))
        fleet = Fleet(lenders, chance)
        if not await until(lambda: fleet.all_heard):
            raise LendwattError(f"The machines were not all in the pool after {_WAIT_S} s.")
        yield fleet


async def until(check: Callable[[], object], patience_s: float = _WAIT_S) -> bool:
    deadline_s = time.monotonic() + patience_s
    while not check():
        if time.monotonic() > deadline_s:
            return False
        await asyncio.sleep(0.05)
    return True
