"""What an owner may know of a machine's standing and pay, and telling a connected one of it."""

import asyncio
import contextlib
import random

from protocol.audits import Verdict
from protocol.errors import LendwattError
from protocol.money import Economy, decimal
from protocol.stakes import Stake
from protocol.standing import AuditStanding, Stands
from server.audit.standing import standing_of
from server.coordinator import Coordinator, now
from server.links import Link
from server.routing.machine import Machine
from server.storage import stakes

_STAKE_S_PER_MACHINE = 0.5  # so that a pool of any size reads about two stakes a second


def verdict_now(coordinator: Coordinator, machine_id: str, for_owner: bool) -> Verdict:
    record = coordinator.audits.record_of(machine_id)
    return record.verdict_for_owner(now()) if for_owner else record.verdict


def standing_now(
    coordinator: Coordinator, machine_id: str, trusted: bool, stake: Stake, for_owner: bool
) -> AuditStanding:
    verdict = verdict_now(coordinator, machine_id, for_owner)
    passed = coordinator.audits.record_of(machine_id).passed
    return standing_of(verdict, passed, trusted, coordinator.bookkeeper.books.terms.economy, stake)


def why_underpaid(coordinator: Coordinator, machine: Machine) -> str | None:
    """If no model of the machine pays its floor. The router learns that only from a request."""
    terms, reasons = coordinator.bookkeeper.books.terms, []
    states = {s.variant: s for s in machine.heartbeat.models} if machine.heartbeat else {}
    for model in coordinator.shelf.served:
        for state in (states[v] for v in model.variant_ids if v in states):
            pay = coordinator.desk.pay_for(model)
            if state.floor is None or pay.meets(state.floor):
                return None
            reasons.append(
                f"{model.manifest.name} pays {decimal(pay.output_nanos)} {terms.unit} a million "
                f"output tokens and {decimal(pay.input_nanos)} for input, which is under its "
                "owner's floor."
            )
    return next(iter(reasons), None)


class Teller:
    """The verdict is in memory, and is told at once. The stake follows when it has been read."""

    def __init__(self, coordinator: Coordinator, link: Link, now_s: float) -> None:
        self._coordinator, self._link = coordinator, link
        self._told: AuditStanding | None = None
        self._stake = Stake()
        self._stake_due_s = now_s + random.random() * self._gap_s  # all come back at a restart
        self._was_ruled = False
        self._reading: asyncio.Task[None] | None = None

    @property
    def _gap_s(self) -> float:
        return (len(self._coordinator.relay.machines) - 1) * _STAKE_S_PER_MACHINE

    def consider(self, now_s: float) -> None:
        if not self._link.machine.job_kinds:
            return
        before, standing = self._told, self._tell()
        if self._coordinator.bookkeeper.books.terms.economy is Economy.FREE:
            return
        if before is not None and before.stage is not standing.stage:
            self._stake_due_s, self._was_ruled = now_s, True
        if not self._reading and now_s >= self._stake_due_s:
            self._stake_due_s = now_s + max(self._gap_s, _STAKE_S_PER_MACHINE)
            self._reading = asyncio.create_task(self._read_stake())

    def _tell(self) -> AuditStanding:
        machine = self._link.machine
        standing = standing_now(self._coordinator, machine.id, machine.trusted, self._stake, True)
        if standing != self._told:
            self._told = standing
            self._link.outbox.put_nowait(Stands(standing))
        return standing

    async def _read_stake(self) -> None:
        database, terms = self._coordinator.database, self._coordinator.bookkeeper.books.terms
        machine_id = self._link.machine.id
        try:
            if self._was_ruled:  # what that froze or thawed may not be written yet
                self._was_ruled = False
                await self._coordinator.audits.write()
            with contextlib.suppress(LendwattError):  # a failing disk has an alert of its own
                self._stake = await database.read(stakes.stake_of, terms, machine_id, now())
                self._tell()
        finally:
            self._reading = None
