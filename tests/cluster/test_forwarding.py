"""Requests for the leader, while the lead moves."""

import asyncio

import httpx2
import pytest
from fastapi import FastAPI, Request

from server.api.http import error_response
from server.cluster.calls import Calls
from server.cluster.forwarding import Forwarding
from server.errors import RequestError
from tests.cluster.networks import Network

PATH = "/v1/batches"


class Trio:
    """The first leads, and is stuck in any request that it has read. The last has the client."""

    def __init__(self):
        self.network, self.leader, self.done = Network(size=3), "node0", []
        self.begun, self.unstuck = asyncio.Event(), asyncio.Event()
        self.apps = [self._forwarding(node) for node in self.network.nodes]
        transport = httpx2.ASGITransport(self._as_served)
        self.client = httpx2.AsyncClient(transport=transport, base_url="http://pool")

    async def _as_served(self, scope, receive, send):
        await self.apps[-1]({"root_path": ""} | scope, receive, send)

    def _forwarding(self, node):
        app = FastAPI(exception_handlers={RequestError: lambda _, error: error_response(error)})

        @app.api_route("/{path:path}", methods=["GET", "POST"])
        async def serve(request: Request):
            self.begun.set()
            await request.body()
            self.done.append(node.name)
            if node.name == "node0":
                await self.unstuck.wait()
            return node.name

        def leads():
            return self.leader == node.name

        return Forwarding(Calls(node.mesh), app, leads, lambda: self.leader)


@pytest.mark.parametrize(
    ("path", "runner"), [("/admin/payouts", "node1"), (PATH, "node1"), ("/admin/keys", "node2")]
)
def test_payouts_and_batches_run_once_at_the_leader_and_the_rest_where_asked(path, runner):
    async def run():
        trio = Trio()
        trio.leader = "node1"
        reply = await trio.network.until(trio.client.post(path))
        assert (reply.json(), trio.done) == (runner, [runner])

    asyncio.run(run())


@pytest.mark.parametrize(("method", "status"), [("GET", 200), ("POST", 503)])
def test_only_a_request_that_looks_goes_on_to_the_next_leader_when_one_dies(method, status):
    async def run():
        trio = Trio()
        asking = asyncio.create_task(trio.client.request(method, PATH))
        await trio.network.until(trio.begun.wait())
        trio.network.cut, trio.leader = {trio.network.nodes[0]}, "node1"
        trio.network.wait(4)
        assert (await trio.network.until(asking)).status_code == status
        assert ("node1" in trio.done) is (method == "GET")

    asyncio.run(run())


def test_a_reply_for_a_coordinator_that_has_died_is_dropped_quietly(caplog):
    async def run():
        trio = Trio()
        asking = asyncio.create_task(trio.client.post(PATH))
        while not trio.done:
            await trio.network.until(asyncio.sleep(0))
        trio.network.cut = {trio.network.nodes[-1]}
        trio.network.wait(4)
        trio.unstuck.set()
        await asyncio.wait([asking, *trio.apps[0].serving])

    asyncio.run(run())
    assert [record.message for record in caplog.records if record.exc_info] == []


def test_a_body_that_arrives_after_the_lead_was_given_up_begins_no_duty():
    async def run():
        trio, late = Trio(), asyncio.Event()

        async def body():
            await late.wait()
            yield b"{}"

        asking = asyncio.create_task(trio.client.post(PATH, content=body()))
        await trio.network.until(trio.begun.wait())
        await trio.apps[0].close(within_s=0)
        late.set()
        reply = await trio.network.until(asyncio.wait_for(asking, 30))
        assert (reply.status_code, trio.done) == (503, [])
        assert "send it again" in reply.text

    asyncio.run(run())
