"""Funds and limits hold across coordinators, and what is idle on one is of use on another."""

import asyncio
import functools
import random
from contextlib import ExitStack, closing
from dataclasses import replace
from unittest.mock import AsyncMock, Mock

import pytest
from msgspec import Raw, structs
from sqlalchemy import select

from protocol.batch_lines import LineRequest
from protocol.limits import Limit, Restrictions
from protocol.money import Economy
from protocol.terms import Terms
from server.api.reply import Reply
from server.batches.feeder import Feeder
from server.cluster.refresh import take_up_terms
from server.errors import RequestError
from server.keeping import retention
from server.ledger.posting import BALANCE, DAY_S, GRANTS, Kind, Purse, transfer
from server.limits.limiter import PoolLimits
from server.routing.answer import Finish
from server.storage import files, ledger, members, news, seats, settings, usage
from server.storage.batch_schema import files as file_rows
from server.storage.cluster_schema import gauges
from server.storage.ledger_schema import answers
from tests.server.branches import PRICES, Branch
from tests.server.pools import MODEL


@pytest.fixture
def branches(postgres, tmp_path, monkeypatch):
    """`branches(nanos)` gives some, in which every member has that much to spend."""
    monkeypatch.setattr("server.turns.keeper.BUSY_TURN_S", 0.02)
    monkeypatch.setattr("server.turns.keeper.WAITING_TURN_S", 0.01)

    def make(nanos, count=2):
        terms = Terms.of_new_pool(Economy.CREDITS)
        terms = structs.replace(terms, prices=PRICES, credit_line_nanos=nanos)
        for _ in range(count):
            made.append(Branch(tmp_path, terms, *made[:1]))
            stack.enter_context(closing(made[-1].database))
        made[0].account("member")
        return made[-count:]

    made = []
    with postgres.holding(tmp_path), ExitStack() as stack:
        yield make


def on_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


def limited(branch, limit, most):
    return replace(branch.account("member"), restrictions=Restrictions(limits={limit: most}))


async def refusal_of(branch, answer):
    with pytest.raises(RequestError) as raised:
        await branch.enter(answer)
    return raised.value.code


@pytest.mark.parametrize(("seed", "by_budget"), [(1, False), (3, True)])
def test_a_race_for_the_last_credits_spends_them_all_and_no_more(branches, seed, by_budget):
    chance = random.Random(seed)
    funds = chance.randrange(4000, 6000)
    several = branches(10**9 if by_budget else funds, 3)
    account = replace(several[0].account("member"), budget_nanos=funds if by_budget else None)
    delivered = []

    async def client(branch, chance):
        while True:
            answer = branch.answer(account, max_tokens=chance.choice([30, 700, 5000]))
            try:
                admission = await branch.enter(answer)
            except RequestError as refusal:
                return refusal.status
            while answer.finish is None:
                await branch.speak(answer, chance.randrange(1, 400))
                await asyncio.sleep(chance.random() / 100)
            assert answer.finish is Finish.LENGTH
            await branch.end(admission)
            delivered.append(len(answer.tokens))

    async def race():
        clients = [client(each, random.Random(chance.random())) for each in several * 2]
        assert set(await asyncio.gather(*clients)) == {402}
        for each in several:
            assert await each.problems() == []
            assert (each.books.held_by("member"), each.books.spent[account.key_id]) == (0, funds)

    asyncio.run(race())
    assert sum(delivered) == funds == -several[0].purses("member")[BALANCE]


@on_a_loop
async def test_funds_that_are_idle_on_one_are_spent_on_the_other(branches):
    a, b = branches(900)
    idle, busy = a.answer(max_tokens=5000), b.answer(max_tokens=5000)
    first = await a.enter(idle)
    await a.speak(idle, 100)
    await b.bookkeeper.flush()
    assert b.books.held_by("member") == 900

    second = await b.enter(busy)
    await b.speak(busy, 5000)
    await a.speak(idle, 1)
    assert [(len(x.tokens), x.finish) for x in (idle, busy)] == [
        (100, Finish.LENGTH),
        (800, Finish.LENGTH),
    ]
    await asyncio.gather(a.end(first), b.end(second))
    assert await a.problems() == []


@on_a_loop
async def test_a_long_answer_with_ample_funds_never_stops_for_them(branches):
    a, _ = branches(10**9)
    admission = await a.enter(answer := a.answer(max_tokens=5000))
    while answer.finish is None:
        await a.speak(answer, 1000)
        await a.bookkeeper.flush()
    assert (len(answer.tokens), len(answer.segments)) == (5000, 1)
    await a.end(admission)


@on_a_loop
async def test_a_batchs_line_that_outruns_its_claim_goes_on_from_its_last_token(branches):
    (a,) = branches(10**9, 1)
    admission = await a.enter(line := a.answer(max_tokens=3000, batch=True))
    await a.speak(line, 3000)
    # At half a nano each, rounding down pays for one more than the 2,048 that were claimed.
    assert [segment.tokens for segment in line.segments] == [2049, 951]
    await a.end(admission)
    assert await a.problems() == []


@on_a_loop
async def test_a_grant_and_a_new_limit_through_one_count_on_the_other(branches):
    a, b = branches(0)
    assert await refusal_of(b, b.answer()) == "insufficient_funds"
    grant = transfer("grant", Kind.GRANT, 0, GRANTS, Purse("member", BALANCE), 70)
    await a.bookkeeper.transact(lambda db: (ledger.post(db, [grant]), None))
    assert a.books.balances["member"] == 70
    admission = await b.enter(b.answer())

    await a.bookkeeper.change_terms(lambda terms: structs.replace(terms, fee_bps=5))
    await b.database.run(settings.write, usage.LIMITS, PoolLimits(pool={Limit.CONCURRENCY: 1}))
    with a.database.transaction():  # reading them waits for nobody's turn
        await take_up_terms(b.database, b.books, b.desk.limiter)
    await take_up_terms(a.database, a.books, a.desk.limiter)
    assert b.books.terms.fee_bps == 5
    assert await refusal_of(a, a.answer()) == "rate_limit_exceeded"
    await b.end(admission)
    await a.desk.confirm_limits(a.answer())
    assert await a.problems() == await b.problems() == []


@on_a_loop
async def test_a_batchs_line_whose_turn_has_failed_is_tried_again_as_a_new_answer(
    branches, monkeypatch
):
    (a,) = branches(10**9, count=1)
    account, relay, publish = a.account("member"), a.pool.relay, news.publish

    def fail_once(*_):
        monkeypatch.setattr(news, "publish", publish)
        raise RequestError(503, "The database is away.")

    async def endpoint(*_):
        return Reply([a.answer(batch=True)], dialect=None)

    monkeypatch.setattr(news, "publish", fail_once)
    monkeypatch.setattr("server.batches.pacing.delay_s", lambda _: 0)
    doorkeeper = Mock(find_digest=AsyncMock(return_value=account))
    parts = {"desk": a.desk, "bookkeeper": a.bookkeeper, "database": a.database, "relay": relay}
    coordinator = Mock(doorkeeper=doorkeeper, shelf=Mock(served=[MODEL]), **parts)
    batch = Mock(cancelling_at=None, trust=None, expires_at=2**40, member_id="member")
    feeder = Feeder(coordinator, batch, endpoint, "")
    await feeder._start(1, LineRequest("line", Raw(b"{}")))
    await a.bookkeeper.flush()
    (running,) = relay.answers
    assert a.books.holds[running.id].nanos
    await feeder._flights.call_off()
    await a.bookkeeper.flush()
    ended = await a.database.read(lambda db: db.scalars(select(answers.c.id)).all())
    assert (len(ended), await a.problems()) == (2, [])


@on_a_loop
async def test_the_gauges_of_a_removed_member_go_with_history_but_for_the_latest_turns(branches):
    a, b = branches(10**9)

    async def holders_left(days):
        await retention.prune(a.database, days * DAY_S)
        names = await a.database.read(lambda db: db.scalars(select(gauges.c.name)).all())
        return set(names) & {gone.key_id, "gone", staying.key_id, "member"}

    gone, staying = a.account("gone"), a.account("member")
    await a.end(await a.enter(a.answer(gone)))
    await a.bookkeeper.flush()
    await a.database.run(members.remove, "gone", 0)
    assert await holders_left(91) == {gone.key_id, "gone"}
    await b.end(await b.enter(b.answer(staying)))
    assert len(await holders_left(89)) == 4
    assert await holders_left(91) == {staying.key_id, "member"}
    assert await a.problems() == await b.problems() == []


@pytest.mark.parametrize(
    "limit", [Limit.CONCURRENCY, Limit.REQUESTS_PER_MINUTE, Limit.REQUESTS_PER_MONTH]
)
@on_a_loop
async def test_together_they_admit_exactly_what_a_limit_allows(branches, limit):
    several = branches(10**9)
    account = limited(several[0], limit, most := 1 if limit is Limit.REQUESTS_PER_MINUTE else 3)
    asks = [each.enter(each.answer(account)) for each in several * 4]
    outcomes = await asyncio.gather(*asks, return_exceptions=True)
    assert [getattr(outcome, "status", 200) for outcome in outcomes].count(429) == 8 - most
    for each, outcome in zip(several * 4, outcomes, strict=True):
        if not isinstance(outcome, RequestError):
            await each.speak(outcome.choices[0].answer, 1)
            await each.end(outcome)

    (late,) = await asyncio.to_thread(branches, 10**9, 1)  # a turn may need the loop
    if limit is Limit.CONCURRENCY:
        await late.end(await late.enter(late.answer(account)))
    else:
        assert await refusal_of(late, late.answer(account))
        assert late.desk.limiter.pool.month_requests == most


@on_a_loop
async def test_a_quota_of_tokens_counts_what_runs_elsewhere(branches):
    a, b = branches(10**9)
    account = limited(a, Limit.TOKENS_PER_MONTH, 200)
    one, other = a.answer(account, max_tokens=999), b.answer(account, max_tokens=999)
    first, second = await a.enter(one), await b.enter(other)
    await a.speak(one, 100)
    await a.bookkeeper.flush()
    await b.bookkeeper.flush()
    while other.finish is None:
        await b.speak(other, 1)
    assert (len(other.tokens), other.finish) == (200 - 20 - 20 - 100, Finish.LENGTH)
    await asyncio.gather(a.end(first), b.end(second))


@on_a_loop
async def test_later_choices_wait_their_turn_and_one_that_is_called_off_holds_nothing(branches):
    a, b = branches(10**9)
    for goes_on in (True, False):
        admission = await a.enter(*(answers := [a.answer() for _ in range(3)]))
        await a.speak(answers[0], 1)
        assert not admission.advance()
        await a.bookkeeper.flush()
        if goes_on:
            admission.advance()
        assert [choice.answer for choice in admission.choices] == answers[: 3 if goes_on else 1]
        await a.end(admission)
        await b.bookkeeper.flush()
        assert (b.books.held_by("member"), b.desk.limiter.pool.open_requests) == (0, 0)


@on_a_loop
async def test_what_a_buried_one_held_comes_free_and_it_bills_nothing(branches, monkeypatch):
    a, b = branches(900)
    admission = await a.enter(cut := a.answer(max_tokens=5000))
    await a.speak(cut, 10)
    await a.bookkeeper.flush()
    a.bookkeeper.take_turn, a.bookkeeper._timer = lambda: None, a.bookkeeper._timer.cancel()
    with monkeypatch.context() as hurried:
        hurried.setattr("server.turns.petitions.WAIT_S", 0)
        assert await refusal_of(b, b.answer()) == "funds_unavailable"

    waiting = asyncio.create_task(b.enter(answer := b.answer(max_tokens=5000)))
    await b.database.run(seats.leave, a.database.coordinator_id, 0)
    second = await waiting
    await b.speak(answer, 5000)
    await b.end(second)
    admission.choices[0].delivered_tokens = 10
    assert "refunded" in str(await admission.settle(admission.choices[0], Finish.ABANDONED))
    assert (b.record(cut).finish, b.purses("member")) == ("failed", {BALANCE: -900})
    assert await b.problems() == []


@on_a_loop
async def test_through_an_outage_requests_get_a_503_and_a_stream_waits(
    branches, postgres, monkeypatch
):
    monkeypatch.setattr("server.storage.postgres.connections.WAIT_S", 0)
    monkeypatch.setattr("server.turns.petitions.WAIT_S", 600)
    a, b = branches(10**9)
    admission = await a.enter(answer := a.answer(max_tokens=3000))
    postgres.stop()
    try:
        speaking = asyncio.create_task(a.speak(answer, 3000))
        assert await refusal_of(a, a.answer()) == "storage_failed"
        assert (len(answer.tokens), answer.finish) == (2048, None)
    finally:
        postgres.start()
    await speaking
    await a.end(admission)
    assert (a.bookkeeper.trouble, a.purses("member")) == (None, {BALANCE: -3000})
    assert await a.problems() == await b.problems() == []


def test_only_the_uploads_of_one_that_is_gone_are_discarded(branches):
    gone, live = branches(0)
    account = live.account("member")
    with live.database.transaction() as db:
        for each, name in ((gone, "cut"), (live, "under way")):
            files.begin(db, account, name, files.UPLOAD, 0, each.database.coordinator_id)
        seats.leave(db, gone.database.coordinator_id, 0)
        files.discard_cut_uploads(db, files.ordered_id("file-"))
        kept = db.execute(file_rows.select().where(file_rows.c.expires_at > 0))
        assert [row.filename for row in kept] == ["under way"]
