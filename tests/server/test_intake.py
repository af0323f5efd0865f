import asyncio
from collections import Counter
from contextlib import ExitStack

import pytest
from starlette.requests import Request

from server import intake
from server.api import bodies
from server.api.stride import in_stride
from server.errors import RequestError
from server.intake import BURST, MOST_BODY_BYTES, MOST_IN_A_TURN, MOST_PREPARING, Intake


def turn(door, members, now_s):
    errors = [door.arrive(member, now_s) for member in members]
    door.end_turn()
    return Counter(error.status if error else 200 for error in errors)


def test_a_burst_is_taken_whole_and_a_lasting_flood_is_cut_to_a_turns_worth():
    door, crowd = Intake(), [f"member {n}" for n in range(MOST_IN_A_TURN + BURST)]
    assert turn(door, crowd, 100) == {200: len(crowd)}
    assert turn(door, crowd, 100) == {200: MOST_IN_A_TURN, 503: BURST}
    assert turn(door, crowd[:MOST_IN_A_TURN], 100) == {200: MOST_IN_A_TURN}
    assert turn(door, crowd, 100 + BURST / intake.BURST_REGAINED_PER_S) == {200: len(crowd)}


def test_one_members_flood_leaves_half_of_each_turn_to_the_others():
    door, half = Intake(), MOST_IN_A_TURN // 2
    turn(door, ["greedy"] * 2 * BURST, 100)
    assert turn(door, ["greedy"] * 200 + ["modest"] * half, 100) == {200: 2 * half, 429: 200 - half}


def status_of(act):
    with pytest.raises(RequestError) as caught:
        act()
    return caught.value.status


def test_only_so_many_requests_are_read_at_once():
    door = Intake()
    with ExitStack() as stack:
        for member in "ab":
            for _ in range(MOST_PREPARING // 2):
                stack.enter_context(door.place_for(member))
        assert status_of(lambda: door.place_for("a")) == 429
        assert status_of(lambda: door.place_for("c")) == 503
    assert door.place_for("a")


def test_large_bodies_share_a_budget_that_stops_no_small_one():
    door, most = Intake(), MOST_BODY_BYTES // 2 + intake.UNCOUNTED_BYTES
    for _ in range(2):  # all of it comes back
        with door.place_for("a") as a, door.place_for("b") as b, door.place_for("c") as c:
            a.grow_to(most // 2)
            a.grow_to(most)
            assert status_of(lambda: a.grow_to(most + 1)) == 429
            b.grow_to(most)
            c.grow_to(intake.UNCOUNTED_BYTES)
            assert status_of(lambda: c.grow_to(intake.UNCOUNTED_BYTES + 1)) == 503


class SkippingLoop(asyncio.SelectorEventLoop):
    """Its clock moves only by jumping to the next timer."""

    now_s = 0.0

    def time(self):
        return self.now_s

    def _run_once(self):
        if not self._ready:
            self.now_s = min(t.when() for t in self._scheduled if not t.cancelled())
        super()._run_once()


def bytes_read(part_bytes, every_s, parts, reader_takes_s=0):
    left = iter(reversed(range(parts)))

    async def receive():
        await asyncio.sleep(every_s)
        return {"type": "http.request", "body": bytes(part_bytes), "more_body": next(left) > 0}

    async def read():
        size = 0
        async for part in bodies.parts_of(Request({"type": "http"}, receive)):
            size += len(part)
            await asyncio.sleep(reader_takes_s)
        return size

    with asyncio.Runner(loop_factory=SkippingLoop) as runner:
        return runner.run(read())


def test_a_body_may_take_as_long_as_it_keeps_its_pace():
    assert bytes_read(bodies.LEAST_BYTES_PER_S, 1, 300) == bodies.LEAST_BYTES_PER_S * 300
    assert bytes_read(10, 1, 5, reader_takes_s=100) == 50


@pytest.mark.parametrize(("part_bytes", "every_s"), [(10, 1), (2**20, bodies.LONGEST_PAUSE_S + 1)])
def test_a_body_that_trickles_or_stops_is_given_up(part_bytes, every_s):
    assert status_of(lambda: bytes_read(part_bytes, every_s, 300)) == 408


@pytest.mark.parametrize(("requests", "order"), [(1, "AB"), (4, "ABAAABBB")])
def test_only_a_crowd_takes_its_steps_together(requests, order):
    door, steps = Intake(), []

    async def request():
        door.arrive("member", 0)
        steps.append("A")
        await in_stride(door)
        steps.append("B")

    async def together():
        await asyncio.gather(*(request() for _ in range(requests)))

    asyncio.run(together())
    assert "".join(steps) == order
    door.end_turn()
    turn(door, ["member"], 1)
    assert not door.is_crowded
