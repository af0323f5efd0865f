"""The listener's bounds, on real sockets."""

import asyncio
import contextlib

from starlette.requests import Request
from starlette.responses import Response
from uvicorn.protocols.http import httptools_impl
from websockets.asyncio.client import connect

from server import acceptor, connection, listener, wire
from server.link_socket import MORE_FOLLOWS

REQUEST = b"GET / HTTP/1.1\r\nHost: pool\r\n\r\n"


async def app(scope, receive, send):
    if scope["type"] == "websocket":
        await receive()
        await send({"type": "websocket.accept"})
        while (message := await receive())["type"] == "websocket.receive":
            await send({"type": "websocket.send", "bytes": message["bytes"]})
    else:
        await Response(b"fine")(scope, receive, send)


def with_listener(scenario, app=app):
    async def run():
        async with contextlib.AsyncExitStack() as stack:
            door = stack.enter_context(contextlib.closing(listener.Listener("127.0.0.1", 0)))
            await stack.enter_async_context(door.serving(app, None))

            async def send(data):
                reader, writer = await asyncio.open_connection("127.0.0.1", door.port)
                stack.callback(writer.close)
                writer.write(data)
                return reader, writer

            await scenario(send, f"ws://127.0.0.1:{door.port}/")

    asyncio.run(run())


def test_a_connection_over_the_cap_gets_a_503_but_a_machine_gets_in(monkeypatch):
    monkeypatch.setattr(acceptor, "MOST_CONNECTIONS", 2)
    monkeypatch.setattr(connection, "_SURPLUS_WAIT_S", 300)

    async def scenario(send, url):
        async with connect(url, proxy=None):  # a link takes no client's place
            held = []
            for _ in range(2):
                held.append(await send(REQUEST))
                await held[-1][0].readuntil(b"fine")
            refusal = await (await send(REQUEST))[0].read()
            assert refusal.startswith(b"HTTP/1.1 503")
            assert b"too many connections" in refusal
            async with connect(url, proxy=None) as link:
                await link.send(b"here")
                assert await link.recv() == b"here"
            held[0][1].write(REQUEST.replace(b"Host", b"Connection: close\r\nHost"))
            await held[0][0].read()
            assert await (await send(REQUEST))[0].readline() == b"HTTP/1.1 200 OK\r\n"

    with_listener(scenario)


def test_a_head_that_never_ends_loses_its_connection(monkeypatch):
    monkeypatch.setattr(acceptor, "HEAD_WAIT_S", 0.05)

    async def scenario(send, url):
        assert await (await send(b""))[0].read() == b""
        reader, writer = await send(b"GET / HTTP/1.1\r\nX-Slow: ")
        with contextlib.suppress(ConnectionError):
            while not reader.at_eof():
                writer.write(b"x")
                await writer.drain()
                await asyncio.sleep(0.01)
            assert await reader.read() == b""

    with_listener(scenario)


def test_a_head_that_is_too_large_is_refused():
    async def scenario(send, url):
        start = b"GET / HTTP/1.1\r\nX-Large: "
        reader, _ = await send(start.ljust(connection.MOST_HEAD_BYTES + 1, b"x"))
        assert b"headers are too large" in await reader.read()

    with_listener(scenario)


def test_headers_after_a_chunked_body_have_the_same_bound():
    async def scenario(send, url):
        head = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
        reader, writer = await send(head + b"1\r\nx\r\n")
        await reader.readuntil(b"fine")
        writer.write(b"0\r\nX-Large: ".ljust(connection.MOST_HEAD_BYTES + 1, b"x"))
        assert b"headers are too large" in await asyncio.wait_for(reader.read(), 60)

    with_listener(scenario)


def test_a_client_that_leaves_after_a_large_body_is_noticed(monkeypatch):
    monkeypatch.setattr(httptools_impl, "HIGH_WATER_LIMIT", 10)  # so that one packet is large
    body, read, left = bytes(100), asyncio.Event(), asyncio.Event()

    async def until_it_leaves(scope, receive, send):
        await Request(scope, receive).body()
        scope["state"][wire.WIRE].on_close = left.set
        read.set()
        await left.wait()

    async def scenario(send, url):
        head = b"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
        reader, writer = await send(head % len(body))
        await reader.readuntil(b"\r\n\r\n")  # so that the body finds the app waiting
        writer.write(body)
        await read.wait()
        writer.close()
        await asyncio.wait_for(left.wait(), 60)

    with_listener(scenario, until_it_leaves)


def test_a_link_keeps_its_messages_in_order_however_many_wait():
    async def scenario(send, url):
        sent = [bytes([n]) * (10_000 if n % 7 == 0 else 5) for n in range(60)]
        async with connect(url, proxy=None, max_queue=None) as link:
            for message in sent:
                await link.send(message)
            assert [await link.recv() for _ in sent] == sent

    with_listener(scenario)


def test_messages_that_share_a_write_arrive_apart_and_in_order():
    async def sends_three(scope, receive, send):
        await receive()
        await send({"type": "websocket.accept"})
        for n in range(3):
            await send({"type": "websocket.send", "bytes": bytes([n]), MORE_FOLLOWS: n < 2})
        await receive()

    async def scenario(send, url):
        async with connect(url, proxy=None) as link:
            assert [await link.recv() for _ in range(3)] == [b"\0", b"\1", b"\2"]

    with_listener(scenario, sends_three)


async def echo(scope, receive, send):
    own = scope["state"][wire.WIRE]
    if (body := own.whole_body()) is None:
        body = await Request(scope, receive).body()
    await own.reply({"x-own": "yes"}, body)


def post(body, *headers):
    head = ["POST / HTTP/1.1", *headers, f"Content-Length: {len(body)}", "", body]
    return "\r\n".join(head).encode()


def test_requests_sent_ahead_each_get_their_own_reply_and_the_last_closes():
    async def scenario(send, url):
        last = post("[333]", "Connection: close")
        reader, writer = await send(post("[1]") + post("[22]") + last[:-2])
        replies = await reader.readuntil(b"[22]")
        writer.write(last[-2:])
        replies = (replies + await reader.read()).split(b"HTTP/1.1 200 OK\r\n")[1:]
        ends = [reply.partition(b"content-length: ")[2] for reply in replies]
        assert ends == [b"3\r\n\r\n[1]", b"4\r\n\r\n[22]", b"5\r\n\r\n[333]"]
        assert [b"connection: close" in reply for reply in replies] == [False, False, True]
        assert all(b"\r\nx-own: yes\r\n" in reply and b"date: " in reply for reply in replies)

    with_listener(scenario, echo)


def test_a_client_that_leaves_after_sending_ahead_is_noticed():
    read, left = asyncio.Event(), asyncio.Event()

    async def until_it_leaves(scope, receive, send):
        own = scope["state"][wire.WIRE]
        assert own.whole_body() == b"[1]"
        own.on_close = left.set
        read.set()
        await left.wait()

    async def scenario(send, url):
        _, writer = await send(post("[1]") + post("[22]"))
        await read.wait()
        writer.close()
        await asyncio.wait_for(left.wait(), 60)

    with_listener(scenario, until_it_leaves)


def test_a_connection_is_closed_when_idle_but_never_while_it_is_being_answered(monkeypatch):
    monkeypatch.setattr(acceptor, "HEAD_WAIT_S", 0.2)

    async def slow(scope, receive, send):
        await asyncio.sleep(0.5)
        await echo(scope, receive, send)

    async def scenario(send, url):
        assert (await (await send(post("[1]")))[0].read()).endswith(b"[1]")

    with_listener(scenario, slow)
