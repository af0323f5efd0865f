"""What this computer is doing now, and why it is idle."""

from dataclasses import replace

from agent_core.control import AskStatus, ask_agent
from agent_core.owner.states import AgentState
from agent_core.pool.client import PoolClient
from agent_core.status import STOPPED_BY_AUDITS, Status
from app.tray import figures
from app.tray.controller import Controller
from app.tray.pages.page import Page
from app.tray.pages.parts.access import Access
from app.tray.pages.parts.device import DeviceCard
from app.tray.pages.parts.figure import Tile, evenly
from app.tray.pages.parts.poll import Poll
from app.tray.pages.parts.standing import StandingCard
from app.tray.role import Account
from app.tray.snapshot import Snapshot
from app.tray.status_line import status_line
from app.tray.widgets import Card, Group, Label, Notice, column
from app.tray.words import for_app
from protocol.admin import MachineInfo, MemberInfo

_LOOK_EVERY_MS = 1000
_RECORD_EVERY_MS = 15_000


class MachinePage(Page):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, self.tr("Machine"))
        home, self._access = controller.home, Access(controller.home)
        self._live: Status | None = None
        self._record: MachineInfo | None = None
        self._machine_id: str | None = None
        self.headline, self.reason = Label(kind="heading"), Label(kind="muted")
        self.notices, self.standing = Notice(), StandingCard()
        self.speed, self.jobs = Tile(self.tr("Speed")), Tile(self.tr("Jobs"))
        self.reliability = Tile(self.tr("Reliability"))
        self.tiles = Group(evenly(self.speed, self.jobs, self.reliability))
        self.devices: list[DeviceCard] = []
        self.state = Card(column(self.headline, self.reason, gap=4))
        self.body.addWidget(self.state)
        self.body.addWidget(self.notices)
        self.body.addWidget(self.standing)
        self.body.addWidget(self.tiles)

        live = AskStatus(ask_pool=False, live=True)
        Poll(self, _LOOK_EVERY_MS, lambda: ask_agent(home, live), self._on_live, self._on_silence)
        self._record_poll = Poll(
            self,
            _RECORD_EVERY_MS,
            self._fetch_record,
            self._on_record,
            lambda _: self._on_record(None),
        )

    def present(self, snapshot: Snapshot) -> None:
        status = snapshot.status and (self._live or snapshot.status)
        headline, reason = status_line(replace(snapshot, status=status))
        self.headline.setText(headline)
        reasons = [] if snapshot.trouble else [reason]  # the window's banner has that
        self.reason.setText(" ".join([*reasons, *self._remarks(snapshot, status)]))
        self.notices.say("\n\n".join(map(for_app, status.notices)) if status else None)
        self.standing.show_standing(*((status.standing, status.unit) if status else (None, None)))
        self.state.setVisible(not status or status.reason != STOPPED_BY_AUDITS)  # it would repeat

        gauges = sorted(status.gauges, key=lambda gauge: not gauge.lent) if status else []
        self.tiles.setVisible(bool(gauges))
        if status and gauges:
            self._show_work(status)
        while len(self.devices) < len(gauges):
            self.devices.append(DeviceCard())
            self.body.addWidget(self.devices[-1])
        for at, card in enumerate(self.devices):
            card.setVisible(at < len(gauges))
            if at < len(gauges):
                card.show_gauge(gauges[at], snapshot.settings.max_temperature_c)

    def _remarks(self, snapshot: Snapshot, status: Status | None) -> list[str]:
        if status is None or not status.gauges:
            if not snapshot.lends:
                return [self.tr("Switch sharing on to lend this computer and see its readings.")]
            return [self.tr("Readings appear once lending has started.")]
        said, why_idle = [], snapshot.status and snapshot.status.why_idle
        if status.state is AgentState.SHARING and why_idle and not status.active_jobs:
            said.append(for_app(why_idle))
        if status.takes_own_jobs and status.state in (AgentState.WAITING, AgentState.INELIGIBLE):
            said.append(self.tr("Your own requests still run here."))
        if status.duty < 1:
            slowed = self.tr("Work is slowed to {percent} to hold the temperature.")
            said.append(slowed.format(percent=figures.percent(status.duty)))
        return said

    def _show_work(self, status: Status) -> None:
        speed = status.tokens_per_s
        self.speed.show_figure(
            figures.count(speed) if speed >= 10 else figures.brief(speed),
            self.tr("tokens a second"),
        )
        record = self._record if self._record and self._record.id == status.machine_id else None
        running = self.tr("running")
        if record:
            running = self.tr("running, {number} done").format(number=figures.count(record.answers))
        self.jobs.show_figure(figures.count(status.active_jobs), running)
        if record is None:
            self.reliability.show_figure(self.tr("Unknown"), self.tr("until the pool answers"))
        elif not record.answers:
            self.reliability.show_figure(self.tr("New"), self.tr("no finished job yet"))
        else:
            share = figures.percent(record.reliability)
            self.reliability.show_figure(share, self.tr("grows as jobs finish"))

    def _fetch_record(self) -> MachineInfo | None:
        def fetch(client: PoolClient, _: Account) -> MachineInfo | None:
            members = client.call("GET", "/admin/members", list[MemberInfo])
            machines = (machine for member in members for machine in member.machines)
            return next((m for m in machines if m.id == self._machine_id), None)

        return self._access.call(fetch) if self._machine_id else None

    def _on_live(self, status: Status | None) -> None:
        before, self._live = self._live, status
        self._machine_id = status.machine_id if status and status.gauges else None
        if _phase(before) != _phase(status):
            self._record_poll.now()
        self.present(self.controller.snapshot)

    def _on_silence(self, _: str) -> None:
        """The snapshot says what is wrong with the agent."""
        self._on_live(None)

    def _on_record(self, record: MachineInfo | None) -> None:
        self._record = record
        self.present(self.controller.snapshot)

    def hideEvent(self, _: object) -> None:
        self._live = None  # it would be stale by the time that the page is back


def _phase(status: Status | None) -> object:
    """When this changes, what the pool last said is out of date."""
    return status and (status.state, status.machine_id, bool(status.active_jobs))
