"""Overload as the whole application meets it."""

import asyncio
import json
from collections import Counter

import pytest

from server import intake
from server.api import bodies
from server.api.application import create_app

HALF = intake.MOST_IN_A_TURN // 2


@pytest.fixture
def post(watched, monkeypatch):
    """Its body is no JSON, so a request that is let in gets a 400."""
    monkeypatch.setattr(intake, "BURST", 0)
    coordinator = watched.coordinator
    coordinator.intake = intake.Intake()
    app, own_key = create_app(coordinator), watched.run(coordinator.operator_key(None))
    watched.run(coordinator.authenticate(own_key))

    async def post(path="/v1/chat/completions", api_key=own_key, body=b"?", more=False):
        unread, sent = [{"type": "http.request", "body": body, "more_body": more}], []

        async def receive():
            return unread.pop() if unread else await asyncio.Future()

        async def send(message):
            sent.append(message)

        headers = [(b"authorization", f"Bearer {api_key}".encode()), (b"host", b"127.0.0.1")]
        headers += [(b"content-type", b"multipart/form-data; boundary=b")] * (path == "/v1/files")
        scope = {"type": "http", "method": "POST", "path": path, "query_string": b""}
        await app(scope | {"headers": headers, "state": {}}, receive, send)
        return sent[0]["status"], dict(sent[0]["headers"]), json.loads(sent[1]["body"])

    post.counts = app.state.watch.counts
    return post


def together(watched, *requests):
    async def run():
        return await asyncio.gather(*requests)

    return watched.run(run())


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/messages"])
def test_a_flood_is_shed_in_its_dialect_and_counted_and_the_next_request_is_let_in(
    watched, post, path
):
    replies = together(watched, *(post(path) for _ in range(HALF + 10)))
    assert Counter(status for status, _, _ in replies) == {400: HALF, 429: 10}
    _, headers, body = replies[-1]
    assert (body["error"]["type"], headers[b"retry-after"]) == ("rate_limit_error", b"5")
    assert ("request_id" in body) == (path == "/v1/messages")
    assert headers[b"x-request-id"].startswith(b"req_")
    assert post.counts.errors["too_many_requests"] == 10
    assert watched.run(post(path))[0] == 400


def test_one_member_may_start_a_whole_burst_at_once(watched, post, monkeypatch):
    monkeypatch.setattr(intake, "BURST", burst := intake.MOST_PREPARING)
    watched.coordinator.intake = intake.Intake()
    replies = together(watched, *(post() for _ in range(HALF + burst)))
    assert Counter(status for status, _, _ in replies) == {400: HALF + burst}


def test_wrong_keys_take_no_members_place(watched, post):
    async def no_wait(peer):
        return True

    watched.coordinator.doorkeeper.slow_down = no_wait
    wrong = (post(api_key="lw-wrong") for _ in range(4 * HALF))
    assert Counter(reply[0] for reply in together(watched, *wrong, post())) == {
        401: 4 * HALF,
        400: 1,
    }


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/files", "/admin/keys"])
def test_a_body_that_stops_gets_a_408(watched, post, monkeypatch, path):
    monkeypatch.setattr(bodies, "LONGEST_PAUSE_S", 0.01)
    status, headers, body = watched.run(post(path, body=b"", more=True))
    assert (status, body["error"]["code"]) == (408, "request_timeout")
    assert headers[b"connection"] == b"close"


def test_a_body_that_finds_no_room_is_refused_and_gives_back_what_it_took(
    watched, post, monkeypatch
):
    monkeypatch.setattr(intake, "MOST_BODY_BYTES", 2000)
    watched.coordinator.intake, most = intake.Intake(), intake.UNCOUNTED_BYTES + 1000
    sizes = (most, most + 1, most)
    assert [watched.run(post(body=b"?" * size))[0] for size in sizes] == [400, 429, 400]
