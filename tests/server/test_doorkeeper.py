import asyncio
import threading
from contextlib import closing

import pytest
from starlette.requests import HTTPConnection

from protocol.admin import Approval, NewInvite, Scope
from protocol.handshake import Credentials
from protocol.limits import Restrictions
from server import doorkeeper
from server.api.http import api_key_of
from server.doorkeeper import Doorkeeper
from server.errors import RequestError
from server.limits import guesses
from server.limits.guesses import FREE_GUESSES, Guesses, network_of
from server.roster import Roster, why_barred
from server.storage import approval, invites, keys, machines, members
from server.storage.database import Database

PEER = "192.0.2.1"  # only ever a dictionary's key


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "pool.sqlite3")) as database:
        yield database


def new_key(database, **restrictions):
    with database.transaction() as db:
        own = Restrictions(**restrictions)
        return keys.issue(db, members.operator_id(db, 0), None, "k", Scope.USE, 0, restrictions=own)


def credentials(key, secret=None):
    fields = {"machine_name": "laptop", "job_kinds": ("generate",), "invite_secret": secret}
    return Credentials(public_key=key * 32, signature=bytes(64), **fields)


def invited(database, key):
    with database.transaction() as db:
        return credentials(key, invites.issue(db, NewInvite(lifetime_s=None), None, None, 0)[1])


@pytest.mark.parametrize("given", [b"Bearer lw-key", b"bearer  lw-key ", b"Bearer lw-key\xa0"])
def test_space_that_was_pasted_with_a_key_is_no_part_of_it(given):
    scope = {"type": "http", "headers": [(b"authorization", given)]}
    assert api_key_of(HTTPConnection(scope)) == "lw-key"


def test_a_few_wrong_guesses_are_free_and_the_rest_wait_their_turn():
    seen = Guesses()
    waits = [seen.wait_s(PEER, 0) for _ in range(FREE_GUESSES + 6)]
    assert waits == [0] * FREE_GUESSES + [1, 2, 3, 4, None, None]
    assert seen.wait_s("192.0.2.2", 0) == 0
    assert seen.wait_s(PEER, 5) == 0


def test_ipv6_counts_by_its_network_and_mapped_ipv4_by_its_address():
    assert network_of("2001:db8::1") == network_of("2001:db8::ffff:2%eth0")
    assert network_of("2001:db8::1") != network_of("2001:db8:0:1::1")
    assert network_of(f"::ffff:{PEER}") == network_of(PEER)


def test_only_so_many_addresses_are_remembered(monkeypatch):
    monkeypatch.setattr(guesses, "MOST_ADDRESSES", 5)
    seen = Guesses()
    for peer in [PEER] * 20 + list("abcde"):
        seen.wait_s(peer, 0)
    assert seen.wait_s(PEER, 0) == 0


def test_a_flood_of_guesses_needs_no_writer_and_holds_up_no_good_key(database, monkeypatch):
    good, queries, accounts_for = new_key(database), [], keys.accounts_for
    monkeypatch.setattr(keys, "accounts_for", lambda *a: queries.append(1) or accounts_for(*a))
    monkeypatch.setattr(database, "run", None)
    monkeypatch.setattr(guesses, "GUESS_INTERVAL_S", 1000)
    monkeypatch.setattr(doorkeeper, "LONGEST_WAIT_S", 1000)

    async def scene():
        door = Doorkeeper(database)
        flood = [asyncio.create_task(door.let_in(f"lw-{n}", PEER)) for n in range(2000)]
        await asyncio.sleep(0)
        assert (await door.let_in(good.api_key, PEER)).key_id == good.id
        await asyncio.sleep(0.05)
        return [task.exception().status if task.done() else None for task in flood]

    statuses = asyncio.run(scene())
    assert len(queries) <= 2
    assert (statuses.count(401), statuses.count(None)) == (FREE_GUESSES, 256)
    assert set(statuses) == {401, 429, None}


def test_a_cached_key_expires(database, monkeypatch):
    key, door = new_key(database, expires_at=100), Doorkeeper(database)
    monkeypatch.setattr(doorkeeper.time, "time", lambda: 99)
    asyncio.run(door.let_in(key.api_key, PEER))
    monkeypatch.setattr(doorkeeper.time, "time", lambda: 100)
    with pytest.raises(RequestError, match="has expired"):
        asyncio.run(door.let_in(key.api_key, PEER))


def test_a_key_revoked_while_it_is_looked_up_is_not_let_in(database, monkeypatch):
    key, accounts_for = new_key(database), keys.accounts_for
    was_read, was_revoked, found = threading.Event(), threading.Event(), []

    def slowly(db, hashes):
        found.append(accounts_for(db, hashes))
        was_read.set()
        was_revoked.wait(10)
        return found[-1]

    async def scene():
        door = Doorkeeper(database)
        finding = asyncio.create_task(door.find(key.api_key))
        await asyncio.to_thread(was_read.wait, 10)
        await database.run(keys.revoke, key.id, *found[0].values(), 1)
        door.forget()
        was_revoked.set()
        return await finding

    monkeypatch.setattr(keys, "accounts_for", slowly)
    assert asyncio.run(scene()) is None


def test_wrong_invites_are_slowed_down_and_a_good_one_is_not(database, pool, monkeypatch):
    monkeypatch.setattr(guesses, "GUESS_INTERVAL_S", 1000)
    monkeypatch.setattr(doorkeeper, "LONGEST_WAIT_S", 1000)

    async def scene():
        roster = Roster(database, pool.relay, Doorkeeper(database))
        for _ in range(FREE_GUESSES):
            with pytest.raises(RequestError, match="not known"):
                await roster.connect(credentials(b"x", b"guess"), PEER)
        held = asyncio.create_task(roster.connect(credentials(b"x", b"guess"), PEER))
        await roster.connect(invited(database, b"a"), PEER)
        await roster.connect(credentials(b"a"), PEER)
        assert not held.done()

    asyncio.run(scene())


def test_a_new_machine_serves_only_its_member_until_it_is_approved(database, pool):
    beat = pool.machine("template").heartbeat
    pool.relay.remove(pool.relay.machines["template"], 0)

    async def scene():
        roster = Roster(database, pool.relay, Doorkeeper(database))
        await roster.connect(invited(database, b"a"), PEER)
        await database.run(approval.change, Approval(required=True))
        await database.run(machines.enrol_host, b"h" * 32, "host", 0)
        for already_in in (b"a", b"h"):
            assert (await roster.connect(credentials(already_in), PEER)).admitted.approved

        await roster.connect(invited(database, b"b"), PEER)
        new = (await roster.connect(credentials(b"b"), PEER)).link.machine
        pool.relay.on_heartbeat(new, beat, 0)
        assert (await database.run(approval.describe)).waiting == [new.id]
        assert f"members approve {new.id}" in why_barred(new)
        own, others = pool.ask(member=new.member_id), pool.ask()
        assert (pool.where(own), pool.where(others)) == (new.id, None)
        refused = pool.ask()
        pool.relay.dispatcher.queue.waits[refused].stranded_since_s = -60
        pool.relay.dispatcher.dispatch(0)
        assert "`lendwatt members approve`" in str(refused.error)
        await roster.approve(new.id)
        assert pool.where(others) == new.id
        assert (await roster.connect(credentials(b"b"), PEER)).admitted.approved

    asyncio.run(scene())
