"""Hands a batch's lines to the pool as fast as its spare room and the key's limits allow."""

import asyncio
import contextlib
import logging
import time

from protocol.batch_lines import LineRequest
from server.account import Account
from server.api.reply import Endpoint, Reply
from server.batches import pacing, results
from server.batches.flight import Flight
from server.batches.flights import Flights
from server.batches.reading import Kind, kind_of, unanswered
from server.coordinator import Coordinator, now
from server.errors import RequestError, our_fault
from server.ledger.bookkeeper import Writer
from server.limits.meter import Moment
from server.routing.wants import Trust, Wants
from server.storage import batches, files
from server.storage.batches import Batch, Result

ERRORS_AT_ONCE = 500

_LOOK_EVERY_S = 0.25

log = logging.getLogger(__name__)


class Feeder:
    def __init__(
        self, coordinator: Coordinator, batch: Batch, endpoint: Endpoint, key_digest: str
    ) -> None:
        self.cancelled = batch.cancelling_at is not None
        self.lost_key = False
        self._coordinator = coordinator
        self._batch = batch
        self._record: Writer = lambda db, done: batches.record(db, batch, done)
        self._endpoint = endpoint
        self._key_digest = key_digest
        self._wants = Wants(
            trust=Trust(batch.trust or Trust.ANY), trust_is_stated=bool(batch.trust), batch=True
        )
        self._flights = Flights(coordinator.relay.dispatcher.backfill)
        self._passed_over: set[Kind] = set()
        self._known_account: Account | None = None
        self._errors: list[Result] = []  # not yet written
        self._changed = asyncio.Event()
        self._delay: str | None = None
        self._has_room, self._room_checked_s = True, 0.0

    @property
    def must_stop(self) -> bool:
        return self.cancelled or self.lost_key or now() >= self._batch.expires_at

    @property
    def waiting_because(self) -> str | None:
        return next(iter(self._flights.stranded().values()), self._delay)

    def cancel(self) -> None:
        self.cancelled = True
        self._changed.set()

    async def go_through(self) -> None:
        """Give each line that has no result one try. When it returns, none is under way."""
        self._passed_over.clear()
        try:
            async for line, request in unanswered(self._coordinator.database, self._batch):
                await self._start(line, request)
                if self.must_stop:
                    break
            while not (self.must_stop or self._is_time_to_go_round()):
                await self.pause(_LOOK_EVERY_S)
        finally:
            await self._flights.call_off()
        await self._write_errors()

    async def pause(self, seconds: float) -> None:
        """Or less, if a line ends, the key changes or the batch must stop."""
        await self._write_errors()
        until_s = time.monotonic() + seconds
        while not (self._changed.is_set() or self.must_stop) and time.monotonic() < until_s:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(until_s - time.monotonic(), _LOOK_EVERY_S)):
                    await self._changed.wait()
            await self._account()
        self._changed.clear()
        await asyncio.sleep(0)  # even if it did not wait, live requests get their turn

    async def _start(self, line: int, request: LineRequest) -> None:
        reply: Reply | None = None
        while (account := await self._account()) and not self.must_stop:
            # While no machine can take one line, those like it must not hold up the others.
            if (stranded := self._flights.stranded_kinds()) and kind_of(request) in stranded:
                self._passed_over.add(kind_of(request))
                return
            if self._flights.are_enough() or self._coordinator.bookkeeper.is_behind:
                await self.pause(_LOOK_EVERY_S)
                continue
            try:
                await self._check_pool()
                if reply is None or self._is_outdated(reply, account):
                    body = bytes(request.body)
                    reply = await self._endpoint(self._coordinator, account, body, self._wants)
                    continue  # which took time, in which its key may have changed
                # If its turn fails, those answers are settled, and another try needs new ones.
                flight, reply = self._admit(line, request, reply), None
                await self._launch(flight)
            except RequestError as error:
                # Lines under way may give back some of the funds that they hold.
                if pacing.passes(error) or (error.status == 402 and self._flights.any_can_end()):
                    self._delay = str(error)
                    await self.pause(pacing.delay_s(error))
                    continue
                self._refuse(line, request.custom_id, error)
            except Exception:  # whatever it was, it must not hold up the other lines
                log.exception("Line %d of %s could not be started.", line, self._batch.id)
                self._refuse(line, request.custom_id, our_fault())
            self._delay = None
            if len(self._errors) >= ERRORS_AT_ONCE:
                await self._write_errors()
            await asyncio.sleep(0)  # live requests share this loop
            return

    def _admit(self, line: int, request: LineRequest, reply: Reply) -> Flight:
        answers = reply.answers
        rules = self._coordinator.desk.check_limits(answers[0], answers[1:]).rules
        prompts_tokens = [len(answer.prompt.tokens) for answer in answers]
        pacing.leave_half(rules, prompts_tokens, Moment(time.monotonic(), time.time()))
        return Flight(self._coordinator, self._record, line, request, reply, self._batch.endpoint)

    async def _launch(self, flight: Flight) -> None:
        if not flight.admission.choices:
            await flight.admission.entered()
        self._flights.add(flight, asyncio.create_task(self._follow(flight)))

    async def _follow(self, flight: Flight) -> None:
        try:
            error = await flight.land()
        except RequestError as refusal:
            error = None if pacing.passes(refusal) else refusal
        except Exception:
            log.exception("Line %d of %s could not be finished.", flight.line, self._batch.id)
            error = our_fault()
        finally:
            self._flights.remove(flight)
            self._changed.set()
        if error:
            self._refuse(flight.line, flight.custom_id, error, flight.answers[0].id)

    def _refuse(
        self, line: int, custom_id: str, error: RequestError, request_id: str | None = None
    ) -> None:
        error = error.on_route(self._batch.endpoint)
        self._errors.append(results.refused(line, custom_id, error, request_id))

    def _is_outdated(self, reply: Reply, account: Account) -> bool:
        first = reply.answers[0]
        return first.account != account or first.model not in self._coordinator.shelf.served

    def _is_time_to_go_round(self) -> bool:
        waiting_for = self._flights.stranded_kinds()
        return not self._flights.any_can_end() and bool(
            self._passed_over - waiting_for or not waiting_for
        )

    async def _account(self) -> Account | None:
        """As it is now: a key may be changed or revoked while its batch runs."""
        account = await self._coordinator.doorkeeper.find_digest(self._key_digest)
        self.lost_key = account is None or account.has_expired(now())
        if account is not self._known_account:
            self._known_account = account
            self._flights.recall_outdated(account)
            self._changed.set()
        return account

    async def _check_pool(self) -> None:
        if refusal := self._coordinator.relay.refusal:
            raise refusal
        if time.monotonic() - self._room_checked_s >= 1:
            database, self._room_checked_s = self._coordinator.database, time.monotonic()
            self._has_room = await database.read(files.has_room, self._batch.member_id)
        if not self._has_room:
            raise RequestError(503, str(files.storage_full()))

    async def _write_errors(self) -> None:
        errors, self._errors = self._errors, []
        if errors:
            await self._coordinator.database.run(batches.record, self._batch, errors)
