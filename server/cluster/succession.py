"""Takes up the leader's duties when the lease comes, and lays them down before it goes."""

import logging

from starlette.datastructures import State

from server.cluster.duties import Duties
from server.cluster.refresh import Refresh
from server.coordinator import Coordinator
from server.storage import marks

log = logging.getLogger(__name__)


class Succession:
    def __init__(
        self, coordinator: Coordinator, state: State, refresh: Refresh, duties: Duties
    ) -> None:
        self.led_since_s = 0.0  # by the database's clock
        self._coordinator, self._state = coordinator, state
        self._refresh, self._duties = refresh, duties

    async def take_over(self) -> None:
        coordinator, state = self._coordinator, self._state
        await self._refresh.now()
        for part in (coordinator.alerts, state.watch.courier, state.custodian.keeper):
            await part.reload()
        self.led_since_s = await coordinator.database.read(marks.now_s)
        await coordinator.audits.take_over()
        coordinator.lead.take()
        log.info("This coordinator now leads the pool.")

    async def hand_over(self) -> None:
        coordinator = self._coordinator
        await coordinator.lead.give_up()
        coordinator.audits.follow(self._duties)
        await coordinator.bookkeeper.flush()
        await coordinator.write_everything()
