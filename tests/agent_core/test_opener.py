import asyncio
import contextlib
from types import SimpleNamespace

import pytest
from websockets.asyncio.server import serve

from agent_core.pool import opener, route
from agent_core.pool.route import Unreachable, WrongPool
from protocol.address import Address
from server.pool_key import PoolKey


class Scene:
    def __init__(self, key):
        self.key, self.opener, self.links, self.searches = key, opener.Opener(), 0, 0

    @contextlib.asynccontextmanager
    async def listening(self, key, port=0):
        async def count(socket):
            self.links += 1
            await socket.wait_closed()

        async with serve(count, "127.0.0.1", port, ssl=key.tls) as server:
            yield Address("127.0.0.1", server.sockets[0].getsockname()[1], tls=True)

    async def visit(self, *addresses):
        contact = SimpleNamespace(addresses=addresses, fingerprint=self.key.fingerprint)
        async with self.opener.open(contact) as (way, link):
            await link.latency_ms()
            return way.address


@pytest.fixture
def scene(tmp_path, monkeypatch):
    made, find_route = Scene(PoolKey(tmp_path / "pool.pem")), opener.find_route

    def counted(*arguments):
        made.searches += 1
        return find_route(*arguments)

    monkeypatch.setattr(opener, "find_route", counted)
    return made


def test_a_pool_that_is_back_is_not_searched_for(scene):
    async def scenario():
        async with scene.listening(scene.key) as address:
            await scene.visit(address)
        with pytest.raises(Unreachable, match="does not answer"):
            await scene.visit(address)
        async with scene.listening(scene.key, address.port):
            await scene.visit(address)

    asyncio.run(scenario())
    assert (scene.links, scene.searches) == (2, 2)


def test_a_stranger_at_the_pools_address_gets_no_link_and_the_next_address_is_tried(
    scene, tmp_path
):
    async def scenario():
        async with scene.listening(scene.key) as first:
            await scene.visit(first)
        async with scene.listening(PoolKey(tmp_path / "stranger.pem"), first.port):
            with pytest.raises(WrongPool):
                await scene.visit(first)
            assert scene.links == 1
            async with scene.listening(scene.key) as second:
                assert await scene.visit(first, second) == second

    asyncio.run(scenario())


@pytest.mark.parametrize(("failed_after_s", "tried_again"), [(0.01, True), (3, False), (5, False)])
def test_an_address_that_was_slow_to_fail_is_not_waited_for_twice(
    scene, monkeypatch, failed_after_s, tried_again
):
    dial, dialled = route.dial, []

    def noted(address, *rest):
        dialled.append(address)
        return dial(address, *rest)

    async def scenario():
        async with scene.listening(scene.key) as second:
            async with scene.listening(scene.key) as first:
                await scene.visit(first, second)
            clock = SimpleNamespace(monotonic=iter([0, failed_after_s]).__next__)
            monkeypatch.setattr(opener, "time", clock)
            monkeypatch.setattr(route, "dial", noted)
            assert await scene.visit(first, second) == second
        assert dialled == [first] * (1 + tried_again) + [second, second]

    asyncio.run(scenario())
