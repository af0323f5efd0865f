"""Opens links, by the last way that worked if that still does: a fleet's return costs half."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from agent_core.pool.link import Cut, Link, open_link
from agent_core.pool.membership import Contact
from agent_core.pool.route import CONNECT_TIMEOUT_S, Route, find_route
from agent_core.threads import off_loop

_SLOW_FAILURE_S = 1.0  # a closed port says so sooner than a computer that has gone


class Opener:
    def __init__(self) -> None:
        self._pinned: Route | None = None

    def forget(self) -> None:
        self._pinned = None

    @asynccontextmanager
    async def open(self, contact: Contact) -> AsyncIterator[tuple[Route, Link]]:
        """Raises as `find_route` and `open_link` do."""
        async with AsyncExitStack() as stack:
            route, link, began_s = self._pinned, None, time.monotonic()
            addresses = contact.addresses
            if route and route.address == addresses[0]:
                try:
                    link = await stack.enter_async_context(open_link(route))
                except Cut:
                    took_s = time.monotonic() - began_s
                    if took_s >= _SLOW_FAILURE_S:  # the other coordinators must not wait again
                        addresses = *addresses[1:], route.address
                    if took_s >= CONNECT_TIMEOUT_S:
                        self.forget()  # or each try would wait for it twice
            if not (route and link):
                route = await off_loop(lambda: find_route(addresses, contact.fingerprint))
                link = await stack.enter_async_context(open_link(route))
                self._pinned = route if route.is_pinned else None
            yield route, link
