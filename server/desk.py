"""Where a request of any dialect is admitted, and settled when it has ended."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import Struct

from protocol.money import Price
from server.errors import RequestError
from server.language.model import ServedModel
from server.ledger.bill import Bill
from server.ledger.bookkeeper import Bookkeeper, Joint, Receipt
from server.ledger.books import Hold
from server.ledger.pricing import batch_price, demand_tenths
from server.limits.limiter import Limiter, Pass
from server.limits.meter import Moment
from server.outcomes import Outcomes
from server.routing.answer import Answer, Finish
from server.routing.choice import can_run
from server.routing.relay import Relay
from server.routing.wants import Trust

_REPRICE_EVERY_S = 1.0


class Ticket(Struct, frozen=True):
    hold: Hold
    limited: Pass
    headers: dict[str, str] = {}  # for its response


class Desk:
    def __init__(
        self, relay: Relay, bookkeeper: Bookkeeper, limiter: Limiter | None = None
    ) -> None:
        self.relay = relay
        self.limiter = limiter or Limiter()
        self.outcomes = Outcomes()
        self.on_bill: Callable[[Answer, Bill], None] = lambda _answer, _bill: None
        self._bookkeeper = bookkeeper
        self._demand: dict[str, tuple[float, int]] = {}  # by model: until when, and the tenths

    def price_of(self, model: ServedModel) -> Price:
        terms, name, now_s = self._bookkeeper.books.terms, model.manifest.name, time.monotonic()
        if not terms.demand_pricing:
            return terms.base_price(name)
        if name not in self._demand or now_s >= self._demand[name][0]:
            offers = [
                (lane.slots, lane.state.floor)
                for lane in self.relay.fleet.lanes_for(model)
                if lane.state.holding.takes_jobs and lane.machine.takes_jobs_of(None)
            ]
            demand = self.relay.dispatcher.demands.get(name)
            tenths = demand_tenths(terms, name, demand.open_answers if demand else 0, offers)
            self._demand[name] = now_s + _REPRICE_EVERY_S, tenths
        return terms.base_price(name).scaled(self._demand[name][1], 10)

    def pay_for(self, model: ServedModel) -> Price:
        """What its machines' owners get now."""
        return self._bookkeeper.books.terms.pay_at(self.price_of(model))

    def check_limits(self, answer: Answer, others: Sequence[Answer] = ()) -> Pass:
        """Raises a refusal, and uses nothing up. `others` are the choices that are to follow."""
        name, prompt_tokens = answer.model.manifest.name, len(answer.prompt.tokens)
        theirs, is_line = [len(other.prompt.tokens) for other in others], answer.wants.batch
        return self.limiter.check(answer.account, name, prompt_tokens, _moment(), theirs, is_line)

    async def confirm_limits(self, answer: Answer) -> None:
        """As `check_limits`, but never for what is only out of date."""
        self.check_limits(answer)

    def queue(
        self, answer: Answer, others: Sequence[Answer] = (), anyway: bool = False
    ) -> asyncio.Future[Ticket] | None:
        """None means that `admit` will do. Else start or withdraw its ticket, or cancel it."""
        return None

    def admit(self, answer: Answer, others: Sequence[Answer] = ()) -> Ticket:
        """Raises a refusal. Otherwise the ticket must be settled, once."""
        return self.start(self.reserve(answer, others))

    def reserve(self, answer: Answer, others: Sequence[Answer] = ()) -> Ticket:
        limited = self.check_limits(answer, others)
        answer.max_tokens = min(answer.max_tokens, limited.most_output_tokens or answer.max_tokens)
        hold = self._hold(answer)
        if limited.rules:
            _keep_within(limited, answer)
        return Ticket(hold, limited, limited.begin(_moment()))

    def start(self, ticket: Ticket) -> Ticket:
        self.relay.submit(ticket.hold.answer, time.monotonic())
        return ticket

    def withdraw(self, ticket: Ticket) -> None:
        self.settle(ticket, Finish.FAILED, 0)

    def settle(
        self, ticket: Ticket, finish: Finish, delivered_tokens: int, joint: Joint | None = None
    ) -> Receipt:
        bill, receipt = self._bookkeeper.close(ticket.hold, finish, delivered_tokens, joint)
        limited, now = ticket.limited, _moment()
        # All that was generated, or leaving just before the end would get round a limit.
        limited.end(len(ticket.hold.answer.tokens) if bill.shares else None, now)
        if limited.rules and bill.posting:  # a bill that cannot be written is refunded
            receipt.add_done_callback(lambda done: limited.refund(now) if done.result() else None)
        self.on_bill(ticket.hold.answer, bill)
        return receipt

    def _price_for(self, answer: Answer) -> Price:
        if answer.wants.batch:
            return batch_price(self._bookkeeper.books.terms, answer.model.manifest.name)
        return self.price_of(answer.model)

    def _hold(self, answer: Answer) -> Hold:
        """What cannot be paid for may still run on its member's own machines, which are free."""
        price = self._price_for(answer)
        try:
            return self._bookkeeper.open(answer, price)
        except RequestError:
            if not any(can_run(lane, answer) for lane in self.relay.fleet.own_lanes(answer)):
                raise
        answer.wants = replace(answer.wants, trust=Trust.OWN)
        return self._bookkeeper.open(answer, price)


def _keep_within(limited: Pass, answer: Answer) -> None:
    """Count its output as it comes, and end it with `length` when a quota runs out.

    No output is reserved, so a huge `max_tokens` takes nothing from its siblings.
    """
    tell_client = answer.on_change

    def on_change() -> None:
        if answer.finish is None and not limited.advance(len(answer.tokens), _moment()):
            answer.close(Finish.LENGTH)  # the relay looks for an end after each step
        else:
            tell_client()

    answer.on_change = on_change


def _moment() -> Moment:
    return Moment(time.monotonic(), time.time())
