import pytest
from sqlalchemy import insert, update

from protocol.earnings import MOST_WATTS, Energy, EnergyUse, date_of
from protocol.money import Economy, Price
from protocol.terms import Terms
from server.energy import EnergyClaims
from server.ledger.bill import Bill, Share
from server.ledger.posting import AVAILABLE, BALANCE, DEPOSITS, PAID, Kind, Purse, held_on, transfer
from server.routing.answer import Finish
from server.storage import bills, earnings, history, ledger, schema
from server.storage.ledger_schema import payout_addresses

TODAY = 20_000
TERMS = Terms.of_new_pool(Economy.MONEY)


def serve(office, days, machine="attic", owner="ann", client="bob"):
    key_id, nanos = office.account(client).key_id, 0 if owner == client else 7
    made = [
        Bill(
            *(
                f"{machine} {client} {day}",
                client,
                key_id,
                "tiny",
                0,
                0,
                Finish.LENGTH,
                Price(),
                20,
            ),
            shares=(Share(machine, owner, "v", day, 0, 5, 20, nanos),),
        )
        for day in days
    ]
    with office.database.transaction() as db:
        bills.write(db, (), made)


def of(office, member="ann", since_day=TODAY - 7):
    with office.database.transaction(read_only=True) as db:
        return earnings.of_member(db, member, TERMS, since_day)


def test_a_member_gets_recent_days_and_all_time_for_each_machine_even_a_removed_one(office):
    for machine, owner in (("attic", "ann"), ("cellar", "ann"), ("shed", "cy")):
        office.machine(machine, owner)
        serve(office, [TODAY - 8, TODAY], machine, owner)
    serve(office, [TODAY], client="ann")
    with office.database.transaction() as db:
        cellar = update(schema.machines).where(schema.machines.c.id == "cellar")
        db.execute(cellar.values(removed_at=1, name="old one"))
    found = of(office)
    assert {row.day for row in found.days} == {date_of(TODAY)}
    assert [
        (r.machine, r.machine_removed, r.own, r.output_tokens, r.earned_nanos)
        for r in found.all_time
    ] == [
        ("attic", False, False, 10, 14),
        ("attic", False, True, 5, 0),
        ("old one", True, False, 10, 14),
    ]


def test_reported_energy_adds_up_even_on_a_day_that_earned_nothing(office):
    office.machine("attic", "ann")
    serve(office, [TODAY])
    journal, later = history.Journal(), history.Journal()
    journal.add_energy("ann", TODAY, "attic", EnergyUse("tiny", 100, 0))
    later.add_energy("ann", TODAY - 1, "attic", EnergyUse("tiny", 0, 30))
    journal.absorb(later)
    with office.database.transaction() as db:
        history.write(db, journal)
        history.write(db, later)
    found = of(office)
    rows = *found.days, *found.all_time
    seen = [(row.answers, row.measured_joules, row.estimated_joules) for row in rows]
    assert seen == [(0, 0, 60), (1, 100, 0), (1, 100, 60)]


def test_held_earnings_come_with_the_day_of_their_release(office):
    office.machine("attic", member="ann", trusted=True)
    purses = [held_on("ann", "attic", 10_000), held_on("ann", "attic", 9_999)]
    purses += [Purse("ann", name) for name in (AVAILABLE, PAID, BALANCE)]
    moves = [transfer(p.name, Kind.DEPOSIT, 0, DEPOSITS, p, n) for n, p in enumerate(purses, 1)]
    assert not of(office).funds.has_payout_address
    with office.database.transaction() as db:
        ledger.post(db, moves)
        db.execute(insert(payout_addresses).values(member_id="ann", address="ann@example.com"))
    funds = of(office).funds
    assert [(r.on, r.nanos) for r in funds.releases] == [(date_of(10_007), 2), (date_of(10_008), 1)]
    assert (funds.held_nanos, funds.available_nanos, funds.paid_nanos) == (3, 3, 4)
    assert (funds.balance_nanos, funds.has_payout_address) == (5, True)


@pytest.mark.parametrize("either_database", ["sqlite"], indirect=True)
def test_the_query_does_no_more_work_as_history_grows(office):
    def steps():
        counted = []
        with office.database.transaction(read_only=True) as db:
            sqlite = db.connection.driver_connection
            sqlite.set_progress_handler(lambda: counted.append(1), 1)
            earnings.of_member(db, "ann", TERMS, TODAY - 7)
            sqlite.set_progress_handler(None, 1)
        return len(counted)

    office.machine("attic", "ann")
    serve(office, range(TODAY - 10, TODAY))
    steps()  # reads the schema
    before = steps()
    serve(office, range(TODAY - 2000, TODAY - 10))
    assert steps() == before


def test_no_more_energy_is_believed_than_a_machine_could_have_drawn():
    claims = EnergyClaims(now_s=0)

    def believed(seconds, now_s, model="tiny"):
        use = EnergyUse(model, seconds * MOST_WATTS, 0)
        return len(claims.believed(Energy((use, use)), {"tiny"}, now_s))

    assert believed(1, now_s=0, model="not the pool's") == 0
    assert believed(61, now_s=0) == 0
    assert believed(40, now_s=0) == 1
    assert believed(20, now_s=20) == 2
    assert believed(1, now_s=20) == 0
    assert believed(61, now_s=86_400) == 0
