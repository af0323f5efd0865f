"""The desk of one of several coordinators: what needs funds or has limits is admitted in a turn."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from server.desk import Desk, Ticket
from server.errors import RequestError, as_refusal
from server.ledger.bookkeeper import Joint, Receipt
from server.ledger.books import Hold, needs_funds
from server.limits.limiter import Limiter
from server.routing.answer import Answer, Finish
from server.routing.relay import Relay
from server.turns.gauge import Name
from server.turns.gauges import names_for
from server.turns.keeper import SharedBookkeeper


class SharedDesk(Desk):
    _bookkeeper: SharedBookkeeper

    def __init__(self, relay: Relay, bookkeeper: SharedBookkeeper, limiter: Limiter) -> None:
        super().__init__(relay, bookkeeper, limiter)
        self._touch = bookkeeper.gauges.touch
        bookkeeper.books.on_top_up = self._on_top_up

    async def confirm_limits(self, answer: Answer) -> None:
        try:
            self.check_limits(answer)
        except RequestError:  # room may have come free elsewhere
            await self._bookkeeper.in_turn(lambda: self.check_limits(answer))

    def queue(
        self, answer: Answer, others: Sequence[Answer] = (), anyway: bool = False
    ) -> asyncio.Future[Ticket] | None:
        is_paid = not self._bookkeeper.trouble and needs_funds(answer, self._price_for(answer))
        if not (anyway or is_paid or self.limiter.has_any_for(answer.account)):
            return None
        return self._bookkeeper.in_turn(lambda: self.reserve(answer, others), self.withdraw)

    def reserve(self, answer: Answer, others: Sequence[Answer] = ()) -> Ticket:
        self._touch(names := _names_for(answer))
        ticket = super().reserve(answer, others)
        if ticket.limited.rules:
            count_tokens = answer.on_change

            def on_change() -> None:
                self._touch(names)
                count_tokens()

            answer.on_change = on_change
        return ticket

    def settle(
        self, ticket: Ticket, finish: Finish, delivered_tokens: int, joint: Joint | None = None
    ) -> Receipt:
        self._touch(names := _names_for(ticket.hold.answer))
        receipt = super().settle(ticket, finish, delivered_tokens, joint)
        receipt.add_done_callback(lambda done: self._touch(names) if done.result() else None)
        return receipt

    def _on_top_up(self, hold: Hold, grew: bool) -> None:
        keeper = self._bookkeeper
        if grew:  # into the slack, which the next turn makes up
            keeper.take_turn()
        else:
            funding = keeper.in_turn(lambda: keeper.books.fund_again(hold), patient=True)
            funding.add_done_callback(partial(self._go_on, hold.answer))

    def _go_on(self, answer: Answer, funding: asyncio.Future[bool]) -> None:
        error, now_s = funding.exception(), time.monotonic()
        if answer.finish is not None:
            return
        if isinstance(error, Exception):
            self.relay.abort(answer, now_s, as_refusal(error))
        elif funding.result():
            self.relay.dispatcher.resume(answer, now_s)
        else:
            self.relay.dispatcher.end(answer, Finish.LENGTH, None, now_s)


def _names_for(answer: Answer) -> tuple[Name, ...]:
    return names_for(answer.account, answer.model.manifest.name)
