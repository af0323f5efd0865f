"""Opens links, by the last way that worked if that still does: a fleet's return costs half."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from agent_core.pool.link import Cut, Link, open_link
from agent_core.pool.membership import Contact
from agent_core.pool.route import CONNECT_TIMEOUT_S, Route, find_route
from agent_core.threads import off_loop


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
            if route and route.address == contact.addresses[0]:
                try:
                    link = await stack.enter_async_context(open_link(route))
                except Cut:
                    if time.monotonic() - began_s >= CONNECT_TIMEOUT_S:
                        self.forget()  # or each try would wait for it twice
            if not (route and link):
                route = await off_loop(lambda: find_route(contact.addresses, contact.fingerprint))
                link = await stack.enter_async_context(open_link(route))
                self._pinned = route if route.is_pinned else None
            yield route, link
