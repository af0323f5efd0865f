"""One strategy's life in a pool: the real relay, audit office and ledger, on a virtual clock."""

import random
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cheating.books import TERMS, Books
from benchmarks.cheating.lender import HEARTBEAT, OF_A_CLIENT, OF_THE_CHEAT, Effort, Lender
from benchmarks.cheating.strategies import Strategy
from benchmarks.simulator.model import MODEL, VARIANT
from protocol.audits import PASSES_BEFORE_PAYOUT, Verdict
from protocol.jobs import End, Frame, Job, Outcome, Sampling, Tokens
from protocol.terms import DEFAULT_PRICE
from server.account import Account
from server.audit.errands import Setting
from server.audit.office import Office
from server.audit.probes import Probe
from server.audit.rate import SETTLED_AFTER_S, SETTLED_PASSES
from server.audit.register import Register
from server.language.model import Prompt
from server.ledger.batch import HOLD_DAYS
from server.ledger.bill import bill_for
from server.ledger.posting import DAY_S
from server.routing.answer import Answer, Finish, Segment
from server.routing.relay import Relay
from server.storage.database import FILE_NAME, Database

PROMPT_TOKENS, OUTPUT_TOKENS = (200, 1800), (30, 270)
BYSTANDERS = 2

_START = 20_000 * DAY_S
_PAY = TERMS.pay_at(DEFAULT_PRICE)


@dataclass(frozen=True, slots=True)
class Life:
    takings_nanos: int  # all that it could have paid out in the end, less what it spent
    honest_nanos: int  # the pay for the same work, without any that its strategy brought about
    effort: Effort
    reviews: int
    stops: int

    def profit_nanos(self, cost_share: float) -> float:
        return self.takings_nanos - cost_share * self.effort.done_nanos

    def honest_profit_nanos(self, cost_share: float) -> float:
        return self.honest_nanos - cost_share * self.effort.due_nanos


def live(strategy: Strategy, days: int, jobs_a_day: int, seed: int) -> Life:
    with tempfile.TemporaryDirectory() as folder:
        database = Database(Path(folder) / FILE_NAME)
        with closing(database), database.transaction() as db:
            return _Market(Books(db), strategy, seed).run(days, jobs_a_day)


class _Market:
    def __init__(self, books: Books, strategy: Strategy, seed: int) -> None:
        self._books, self._strategy, self._rng = books, strategy, random.Random(seed)
        self._relay = Relay()
        self._setting = Setting(self._relay, lambda: TERMS, lambda: [MODEL], self._rng, _at_once)
        self._register = Register({}, {})
        self._office = Office(self._setting, self._register)
        self._online: list[Lender] = []
        self._cheats: list[Lender] = []  # all that there have been
        self._effort, self._billed_nanos = Effort(), 0
        self._set_clock(0)
        self._client, self._own_client = (books.enrol(n, _START) for n in ("client", "own client"))
        for number in range(1 + BYSTANDERS):
            self._join(f"other {number}", Strategy(), Effort(), trusted=not number)

    def run(self, days: int, jobs_a_day: int) -> Life:
        strategy, rng = self._strategy, self._rng
        for day in range(days):
            self._pass_time(day * DAY_S)
            self._catch_up()
            while (not day or strategy.rejoins) and len(self._working()) < strategy.members:
                name = f"cheat {len(self._cheats)}"
                self._cheats.append(self._join(name, strategy, self._effort))
            for at_s in sorted(rng.uniform(0, DAY_S) for _ in range(jobs_a_day)):
                self._pass_time(day * DAY_S + at_s)
                for lender in self._working():
                    self._serve(lender, self._client)
                    for _ in range(strategy.buys):
                        self._serve(lender, self._own_client)
                    if lender.has_run:
                        self._leave(lender)
        return self._wind_up(days)

    def _wind_up(self, days: int) -> Life:
        """Its machines leave, and wait out the hold on their earnings and then on their bonds."""
        self._pass_time(days * DAY_S)
        for lender in self._working():
            self._leave(lender)
        for holds in range(4):
            self._set_clock((days + holds * (HOLD_DAYS + 1)) * DAY_S)
            self._catch_up()
        self._books.check()
        names, records = [c.machine.id for c in self._cheats], [c.record for c in self._cheats]
        wages = max(self._books.wages_of(names) - self._effort.extra_wages_nanos, 0)
        return Life(
            takings_nanos=self._books.takings_of([*names, self._own_client.member_id]),
            honest_nanos=self._billed_nanos + wages,
            effort=self._effort,
            reviews=sum(record.reviews for record in records),
            stops=sum(record.verdict is Verdict.STOPPED for record in records),
        )

    def _join(self, name: str, strategy: Strategy, effort: Effort, trusted: bool = False) -> Lender:
        setting = self._setting
        self._books.enrol(name, setting.now, trusted)
        record = self._register.to_change(name, setting.now)
        if strategy.settled:
            record.passed, record.since = SETTLED_PASSES, setting.now - SETTLED_AFTER_S
        self._online.append(lender := Lender(name, strategy, record, effort, trusted))
        self._relay.add(lender.machine, setting.now_s)
        self._relay.on_heartbeat(lender.machine, HEARTBEAT, setting.now_s)
        return lender

    def _leave(self, lender: Lender) -> None:
        self._online.remove(lender)
        self._relay.remove(lender.machine, self._setting.now_s)
        self._books.remove(lender.machine.id, self._setting.now)

    def _working(self) -> list[Lender]:
        return self._online[1 + BYSTANDERS :]

    def _serve(self, lender: Lender, client: Account) -> None:
        """Past the router, so that a strategy's share of the traffic is not left to chance."""
        rng, setting, is_own = self._rng, self._setting, client is self._own_client
        tokens = [OF_THE_CHEAT if is_own else OF_A_CLIENT] * rng.randint(*PROMPT_TOKENS)
        asked = Prompt(tokens, [0]), Sampling(seed=rng.getrandbits(63)), rng.randint(*OUTPUT_TOKENS)
        answer = Answer(rng.randbytes(8).hex(), client, MODEL, *asked, (), setting.now)
        answer.pay, answer.seeded_by_client, name = _PAY, is_own, lender.machine.id
        given = lender.do(answer.job(0, VARIANT, own=False), _PAY, setting.now_s, rng)
        assert isinstance(given, Tokens)
        answer.tokens, count = given.ids, len(given.ids)
        answer.segments.append(Segment(name, VARIANT, 0, name, tokens=count))
        bill = bill_for(answer, Finish.LENGTH, count, DEFAULT_PRICE, TERMS, setting.now)
        self._books.unwritten.append(bill)
        self._billed_nanos += 0 if is_own else bill.shares[0].earned_nanos
        self._office.note_bill(answer, bill)

    def _work(self) -> None:
        now_s = self._setting.now_s
        for lender in self._online:
            while lender.inbox:
                if isinstance(job := lender.inbox.pop(0), Job):
                    result = lender.do(job, _PAY, now_s, self._rng)
                    frame = Frame([result, End(job.attempt, 1, Outcome.FINISHED)])
                    self._relay.on_frame(lender.machine, frame, now_s)

    def _pass_time(self, until_s: float) -> None:
        """A second at a time while the office has anything to do."""
        while self._setting.now_s + 1 < until_s and self._is_busy():
            waiting = self._waiting_for_passes()
            self._set_clock(self._setting.now_s + 1)
            self._relay.tick(self._setting.now_s)
            self._office.tick()
            self._work()
            if self._register.news.rulings or waiting != self._waiting_for_passes():
                self._catch_up()
            for lender in self._working():
                if lender.record.verdict is Verdict.STOPPED:
                    self._leave(lender)
        self._set_clock(until_s)

    def _is_busy(self) -> bool:
        in_review = any(lender.record.verdict is Verdict.IN_REVIEW for lender in self._online)
        return bool(in_review or self._office.waiting or self._relay.answers or self._unsettled())

    def _unsettled(self) -> bool:
        """A calibration has begun, and is not complete."""
        return any(each.progress < 1 for each in self._register.calibrations.values())

    def _waiting_for_passes(self) -> int:
        return sum(lender.record.passed < PASSES_BEFORE_PAYOUT for lender in self._online)

    def _catch_up(self) -> None:
        self._office.stakes = self._books.catch_up(self._register, self._setting.now)

    def _set_clock(self, now_s: float) -> None:
        self._setting.now_s, self._setting.now = now_s, _START + int(now_s)
        for lender in self._online:
            self._relay.on_frame(lender.machine, Frame([]), now_s)


def _at_once(work: Callable[[], Probe]) -> Future[Probe]:
    done: Future[Probe] = Future()
    done.set_result(work())
    return done
