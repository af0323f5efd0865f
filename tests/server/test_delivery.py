import asyncio

from protocol.admin import Scope
from protocol.jobs import Sampling
from server.account import Account
from server.api import delivery
from server.api.openai import ChatDialect
from server.errors import RequestError
from server.language.model import Prompt
from server.routing.answer import Answer
from server.routing.relay import Relay
from tests.support.fakes import served_model


def test_a_waiting_stream_is_kept_alive_and_its_loss_is_an_error_event(monkeypatch):
    monkeypatch.setattr(delivery, "KEEP_ALIVE_S", 0.001)
    account = Account("key", Scope.USE, "member", "name", None, "scope")
    answer = Answer("id", account, served_model(), Prompt([1], []), Sampling(seed=0), 5, [], 0)
    relay, sent = Relay(lambda answer: None), []

    async def send(message):
        sent.append(message)
        if len(sent) == 3:
            relay.abort(answer, RequestError(503, "Nobody came."))

    response = delivery.Delivery(relay, answer, ChatDialect(answer, False), stream=True)
    asyncio.run(response({"type": "http"}, asyncio.Event().wait, send))
    body = b"".join(message["body"] for message in sent[1:])
    assert sent[0]["status"] == 200
    assert body.count(b": keep-alive\n\n") >= 2
    assert b'data: {"error":{"message":"Nobody came."' in body
    assert b"[DONE]" not in body
