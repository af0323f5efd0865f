import asyncio
import math

import pytest

from protocol.jobs import Cancel
from server.api import delivery
from server.api.openai.chat import ChatDialect
from server.api.reply import Reply
from server.errors import RequestError
from server.intake import Intake
from server.outcomes import RequestOutcome
from server.routing.answer import Finish
from server.wire import WIRE
from tests.server.pools import EOS, ids


class FakeWire:
    """Its socket never takes a write at once, so that all go through `send`."""

    def __init__(self, gone, send):
        self._send = send
        self._gone, self.hang_up, self.on_close, self.unsent = gone, gone.set, None, b""

    async def reply(self, headers, json):
        await self._send({"status": 200, "headers": headers})
        await self._send({"body": json})

    def write_now(self, part):
        self.unsent += part
        return False

    @property
    def is_closed(self):
        return self._gone.is_set()

    async def flush(self):
        pass


async def deliver(desk, answer, send, gone, stream=True):
    wire = FakeWire(gone, send)

    async def watch():
        await gone.wait()
        if wire.on_close:
            wire.on_close()

    async def sending(message):
        if unsent := wire.unsent:
            wire.unsent, message["body"] = b"", unsent + message["body"]
        await send(message)

    reply = Reply([answer], ChatDialect([answer], False), stream)
    response = delivery.Delivery(
        desk, Intake(), reply, RequestOutcome("req", "/v1/chat/completions", 0)
    )
    watching = asyncio.create_task(watch())
    await response({"type": "http", "state": {WIRE: wire}}, None, sending)
    watching.cancel()


def test_a_waiting_stream_is_kept_alive_and_its_loss_is_an_error_event(pool, office, monkeypatch):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.001)
    monkeypatch.setattr(delivery, "STATUS_WAIT_S", 0.003)
    pool.machine("paused", takes_jobs=False)
    answer, sent = office.answer(max_tokens=90_000), []

    async def send(message):
        sent.append(message)
        if len(sent) == 3:
            pool.relay.abort(answer, 0, RequestError(503, "Nobody came."))

    asyncio.run(deliver(office.desk, answer, send, asyncio.Event()))
    body = b"".join(message["body"] for message in sent[1:])
    assert sent[0]["status"] == 200
    assert body.count(b": keep-alive\n\n") >= 2
    assert b'data: {"error":{"message":"Nobody came."' in body
    assert b"[DONE]" not in body


def test_keep_alives_start_while_a_machine_reads_the_prompt(office, monkeypatch):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.001)
    monkeypatch.setattr(delivery, "STATUS_WAIT_S", math.inf)
    office.machine("a")
    answer, gone = office.answer(), asyncio.Event()

    async def send(message):
        if b": keep-alive" in message.get("body", b""):
            gone.set()

    asyncio.run(asyncio.wait_for(deliver(office.desk, answer, send, gone), 30))
    assert (gone.is_set(), answer.tokens) == (True, [])


@pytest.mark.parametrize("limit", ["size", "time"])
def test_a_client_that_stops_reading_is_cut_off_and_holds_up_nobody(
    pool, office, monkeypatch, limit
):
    if limit == "time":
        monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.001)
        monkeypatch.setattr(delivery, "MAX_BLOCKED_S", 0.002)
    office.machine("a")
    answer, gone, blocked = office.answer(max_tokens=90_000), asyncio.Event(), asyncio.Event()

    async def send(message):
        if message.get("body"):
            blocked.set()
            await gone.wait()

    async def scenario():
        delivering = asyncio.create_task(deliver(office.desk, answer, send, gone))
        await asyncio.sleep(0)
        pool.say(answer, ids("A"))
        await blocked.wait()
        assert pool.finish(pool.ask()) == "a"
        if limit == "size":
            pool.say(answer, ids("A") * delivery.MAX_UNSENT_CHARS)
            assert not gone.is_set()
            pool.say(answer, ids("A"))
        await delivering

    asyncio.run(scenario())
    assert (gone.is_set(), answer.finish) == (True, Finish.ABANDONED)
    assert pool.sent["a"][-1] == Cancel(0)


def billed_after(office, act, stream=True, **asking):
    """`act` gets the answer and the client's leaving. Return the record, and what was sent."""
    office.machine("a")
    answer, gone, sent = office.answer(**asking), asyncio.Event(), []

    async def send(message):
        if not gone.is_set():
            sent.append((message.get("body", b""), office.record(answer)))

    async def scenario():
        delivering = asyncio.create_task(deliver(office.desk, answer, send, gone, stream))
        for _ in act(answer, gone):
            for _ in range(5):
                await asyncio.sleep(0)
        await delivering
        await office.bookkeeper.flush()

    asyncio.run(scenario())
    return office.record(answer), sent


@pytest.mark.parametrize("stream", [True, False])
def test_a_response_is_complete_only_once_its_posting_is_durable(office, pool, stream):
    def act(answer, gone):
        yield
        pool.say(answer, [*ids("A"), EOS])

    record, sent = billed_after(office, act, stream)
    (stored,) = [stored for body, stored in sent if b'"finish_reason":"stop"' in body]
    assert stored == record
    assert (record.output_tokens, record.charged_nanos) == (2, 2800)


@pytest.mark.parametrize(("stream", "tokens"), [(True, 2), (False, 0)])
@pytest.mark.parametrize("more", [ids("A") * 5, [*ids("A"), EOS]])
def test_a_client_that_leaves_pays_for_what_reached_its_socket(office, pool, stream, tokens, more):
    def act(answer, gone):
        yield
        pool.say(answer, ids("A") * 2 + ids("Z"))  # which may begin the stop string
        yield
        pool.say(answer, more)
        gone.set()

    record, _ = billed_after(office, act, stream, stops=["ZZ"])
    assert (record.finish, record.output_tokens) == ("abandoned", tokens)
    assert record.charged_nanos == 2000 + tokens * 400


def test_a_client_that_leaves_before_any_token_pays_nothing(office):
    def act(answer, gone):
        yield
        gone.set()

    assert billed_after(office, act)[0].charged_nanos == 0


@pytest.mark.parametrize(("status", "nanos"), [(502, 0), (503, 0), (401, 2400)])
def test_the_pools_failure_is_refunded_but_not_a_revoked_key(office, pool, status, nanos):
    def act(answer, gone):
        yield
        pool.say(answer, ids("A"))
        yield
        pool.relay.abort(answer, 0, RequestError(status, "It is over."))

    record, sent = billed_after(office, act)
    assert b"It is over." in sent[-1][0]
    assert (record.charged_nanos, office.purses("other").get("balance", 0)) == (nanos, nanos)


@pytest.mark.parametrize(("taken", "billed"), [(True, 3), (False, 1)])
def test_a_step_written_at_once_is_billed_only_if_the_socket_took_it(
    office, pool, monkeypatch, taken, billed
):
    written = []

    async def flush(wire):
        while written and not taken and not wire.is_closed:  # noqa: ASYNC110
            await asyncio.sleep(0)

    monkeypatch.setattr(FakeWire, "write_now", lambda _, part: written.append(part) or taken)
    monkeypatch.setattr(FakeWire, "flush", flush)

    def act(answer, gone):
        yield
        pool.say(answer, ids("A"))
        yield
        pool.say(answer, ids("B"))
        pool.say(answer, ids("C"))
        yield
        gone.set()

    record, _ = billed_after(office, act)
    (part,) = written
    assert b'"content":"BC"' in part
    assert record.output_tokens == billed
