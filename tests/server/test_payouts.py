import asyncio

import pytest
from msgspec.structs import replace
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from protocol.credits import NewGrant
from protocol.money import NANOS, Economy, nanos_in
from protocol.payouts import Due, Payout
from protocol.terms import Terms
from server.chores import Chores
from server.errors import RequestError
from server.ledger.batch import plan_batch
from server.ledger.posting import (
    AVAILABLE,
    BALANCE,
    DAY_S,
    PAID,
    Kind,
    Purse,
    held_on,
    transfer,
)
from server.ledger.rail import RAIL, Limits
from server.storage import grants, ledger, ledger_schema, members, payout_proof, payouts, releases

MONEY = Terms.of_new_pool(Economy.MONEY)
LATER = 8 * DAY_S


@pytest.fixture
def db(office):
    for name in ("ada", "bo"):
        office.machine(name, member=name, trusted=True)
    with office.database.transaction() as db:
        for name in ("ada", "bo"):
            payouts.set_address(db, name, f"{name}@example.org")
        yield db


def earn(db, member, amount, now=0):
    purses = Purse("client", BALANCE), held_on(member, member, now // DAY_S)
    earning = transfer(f"{member} {amount} {now}", Kind.ANSWER, now, *purses, nanos_in(amount))
    ledger.post(db, [earning])


def pay(db, terms=MONEY, **options):
    releases.release(db, MONEY, LATER)
    made = payouts.make_batch(db, terms, LATER, **options)[1]
    assert payout_proof.problems(db) == []
    return made


def paid(dues):
    return [(due.member, due.nanos) for due in dues]


def test_earnings_are_held_for_seven_whole_days_and_released_once(db):
    earn(db, "ada", "1", DAY_S - 1), earn(db, "ada", "2", DAY_S)
    assert [len(releases.release(db, MONEY, now)) for now in (LATER - 1, LATER, LATER)] == [0, 1, 0]
    assert ledger.purses_of(db, "ada") == {AVAILABLE: NANOS, "held:ada:1": 2 * NANOS}
    earn(db, "ada", "4")  # the clock was set back
    releases.release(db, MONEY, LATER)
    assert ledger.purses_of(db, "ada")[AVAILABLE] == 5 * NANOS


def test_a_running_pool_releases_when_the_day_begins(office):
    office.restart(MONEY), office.machine("ada", member="ada", trusted=True)
    with office.database.transaction() as db:
        earn(db, "ada", "1")
    chores = Chores(office.bookkeeper)
    for now, purse in ((LATER - 1, "held:ada:0"), (LATER, AVAILABLE)):
        asyncio.run(chores.do(now))
        assert office.purses("ada") == {purse: NANOS}


def test_a_batch_pays_whole_cents_over_the_threshold_and_only_once(db):
    earn(db, "ada", "20.019"), earn(db, "bo", "20")
    trial, made, again = pay(db, dry_run=True), pay(db), pay(db)
    assert paid(trial.payouts) == paid(made.payouts) == [("ada", nanos_in("20.01"))]
    assert (trial.batch, again.batch, again.previous_batch) == (None, None, made.batch)
    assert ledger.purses_of(db, "ada") == {AVAILABLE: nanos_in("0.009"), PAID: nanos_in("20.01")}
    assert paid(pay(db, replace(MONEY, payout_threshold_nanos=0)).payouts) == [("bo", 20 * NANOS)]


def test_batches_made_at_once_pay_once(office):
    office.machine("ada", member="ada", trusted=True)
    with office.database.transaction() as db:
        earn(db, "ada", "30"), releases.release(db, MONEY, LATER)
        payouts.set_address(db, "ada", "ada@example.org")

    async def race():
        transact = office.bookkeeper.transact
        tries = (transact(lambda db: payouts.make_batch(db, MONEY, LATER)) for _ in range(5))
        return await asyncio.gather(*tries)

    assert sum(made.batch is not None for made in asyncio.run(race())) == 1


def test_an_owner_without_an_address_is_skipped_and_a_removed_one_is_paid(db):
    earn(db, "ada", "30"), earn(db, "bo", "40")
    payouts.set_address(db, "ada", None), members.remove(db, "bo", 1)
    made = pay(db)
    assert paid(made.without_address) == [("ada", 30 * NANOS)]
    assert paid(made.payouts) == [("bo", 40 * NANOS)]


def test_a_deposit_is_never_paid_out(db):
    grants.grant(db, MONEY, NewGrant(member="ada", nanos=100 * NANOS, deposit=True), 0)
    assert pay(db).payouts == []


def test_a_file_can_be_had_again_as_it_was(db):
    earn(db, "ada", "30.5")
    batch = pay(db).batch
    payouts.set_address(db, "ada", "new@example.org")
    (payout,) = payouts.listing(db, "ada")
    line = f"ada@example.org,30.50,USD,{payout.id},Lendwatt earnings,PAYPAL\r\n"
    assert (payouts.file_of(db, MONEY, batch).csv, payouts.listing(db, "bo")) == (line, [])
    with pytest.raises(IntegrityError, match="append-only"):
        db.exec_driver_sql("UPDATE payouts SET address = 'new@example.org'")


def test_what_is_put_back_leaves_its_file_and_is_paid_by_the_next_batch(db):
    earn(db, "ada", "30"), earn(db, "bo", "40")
    batch = pay(db).batch
    (failed,) = payouts.listing(db, "ada")
    assert [len(payouts.put_back(db, failed.id, LATER)[1]) for _ in range(2)] == [1, 0]
    file = payouts.file_of(db, MONEY, batch)
    assert (file.left_out, "ada@" in file.csv, "bo@" in file.csv) == (1, False, True)
    assert paid(pay(db).payouts) == [("ada", 30 * NANOS)]

    assert paid(payouts.put_back(db, batch, LATER)[1]) == [("bo", 40 * NANOS)]
    assert ledger.purses_of(db, "ada") == {PAID: 30 * NANOS}
    assert (ledger.purses_of(db, "bo"), payout_proof.problems(db)) == ({AVAILABLE: 40 * NANOS}, [])
    with pytest.raises(RequestError, match="was put back"):
        payouts.file_of(db, MONEY, batch)
    payouts.put_back(db, pay(db, dry_run=True).previous_batch, LATER)
    assert pay(db, dry_run=True).previous_batch is None


def test_the_check_finds_payouts_and_postings_that_lack_each_other(db):
    row = {"batch_id": "b", "member_id": "ada", "address": "ada@example.org", "nanos": 5}
    db.execute(insert(ledger_schema.payouts).values(id="lone", **row))
    purses = Purse("bo", AVAILABLE), Purse("bo", PAID)
    ledger.post(db, [transfer("payout:stray", Kind.PAYOUT, 0, *purses, 5)])
    found = " ".join(payout_proof.problems(db))
    for part in ("lone has no posting", "stray belongs to no", "bo was paid more", "What ada was"):
        assert part in found


def test_what_is_over_the_rails_limits_waits_for_the_next_batch():
    dues = [Due(member=str(n), member_id=str(n), address="a", nanos=n) for n in (25, 175, 35, 9)]
    plan = plan_batch(dues, 0, Limits(step_nanos=10, most_nanos=100, most_payouts=2))
    assert paid(plan.payouts) == [("175", 100), ("35", 30)]
    assert paid(plan.deferred) == [("175", 70), ("25", 20)]


def test_amounts_are_written_as_their_currency_and_country_need():
    def cell(amount, currency, comma=False):
        fields = {"id": "p", "batch": "b", "member": "m", "member_id": "m", "address": "a@b.cd"}
        payout = Payout(**fields, nanos=nanos_in(amount), at=0, put_back_at=None)
        return RAIL.file([payout], currency, comma).removeprefix("a@b.cd,").split(f",{currency}")[0]

    assert [cell("300", "JPY"), cell("300", "EUR")] == ["300", "300.00"]
    assert cell("5.4", "EUR", comma=True) == '"5,40"'
    assert RAIL.limits("JPY").step_nanos == NANOS
    with pytest.raises(RequestError, match="does not pay in XTS"):
        RAIL.limits("XTS")


@pytest.mark.parametrize(
    "address", ["a@b.co", "O'Neil+gpu.2@mail.example.org", "_@xn--p1ai.xn--p1ai"]
)
def test_ordinary_addresses_are_taken(address):
    RAIL.check_address(address)


@pytest.mark.parametrize(
    "address",
    [
        *(f"{start}a@b.co" for start in ("=", "+", "-", "@", "\t", " ", "'", "\uff1d", "\u212a")),
        *(f"a{inside}1@b.co" for inside in (",", ";", '"', "\n", " ", "..", "@", "|", "=")),
        *("", "a", "a@b", "a@b.co\n", "a@-b.co", "a@b..co", "a" * 123 + "@b.co"),
    ],
)
def test_an_address_that_could_be_a_formula_or_break_a_row_is_refused(address):
    with pytest.raises(RequestError, match="not an address"):
        RAIL.check_address(address)
