"""Words the news, and remembers what has been told."""

import contextlib
import threading
import time
import zlib

from PySide6.QtCore import QObject, QTimer, Signal

from agent_core.earnings import saved
from agent_core.home import Home
from agent_core.owner.states import AgentState
from agent_core.state_file import read_state, write_state
from app.tether import Fault
from app.tray.controller import Controller
from app.tray.figures import amount
from app.tray.news import Account, Facts, News, Told, Topic, decide
from app.tray.role import account_of, pool_of_role
from app.tray.snapshot import Snapshot
from app.tray.status_line import stage_title, status_line
from app.tray.words import for_app
from protocol.errors import LendwattError
from protocol.money import Economy

_FETCH_EVERY_MS = 3600 * 1000


class Notifier(QObject):
    news = Signal(str, str, str)  # a title, its text, and the page that has more

    def __init__(self, controller: Controller, parent: QObject) -> None:
        super().__init__(parent)
        self._controller = controller
        self._facts = Facts()
        self._connected = False
        self._remembering = threading.Lock()
        # The agent saves the figures after work, but a payout or another computer changes them too.
        self._timer = QTimer(self, interval=_FETCH_EVERY_MS)
        self._timer.timeout.connect(self._fetch)
        self._timer.start()
        controller.changed.connect(self._consider)

    def _consider(self, snapshot: Snapshot) -> None:
        def tell(news: list[News]) -> None:
            for item in news:
                self.news.emit(*self._worded(item, snapshot))

        before, self._connected = self._connected, bool(snapshot.status and snapshot.status.pool)
        if self._connected and not before:
            self._fetch()
        if (facts := facts_of(snapshot)) != self._facts:
            self._facts = facts
            self._controller.tasks.run(self, self._unheard, tell)

    def _unheard(self) -> list[News]:
        path, told = self._controller.home.root / "notified.json", Told()
        with self._remembering:
            with contextlib.suppress(LendwattError):  # a damaged file is replaced
                told = read_state(path, Told) or told
            now_told, news = decide(told, self._facts, time.time())
            if now_told != told:
                write_state(path, now_told)
        return news

    def _fetch(self) -> None:
        if self._connected:
            self._controller.act(self, lambda: _save_earnings(self._controller.home))

    def _worded(self, news: News, snapshot: Snapshot) -> tuple[str, str, str]:
        reason = status_line(snapshot)[1]
        if news.topic is Topic.REMOVAL:
            return self.tr("No longer in the pool"), reason, ""
        if news.topic is Topic.OUTDATED:
            return self.tr("Lendwatt needs an update"), self.tr("Open it to see where."), ""
        if news.topic is Topic.POLICY:
            from app.tray.settings.managed import set_up_by

            text = self.tr("Settings show what it has set. You can always pause.")
            return set_up_by(snapshot.policy), text, "settings"
        if news.topic is Topic.STANDING and snapshot.status and snapshot.status.standing:
            standing = snapshot.status.standing
            return stage_title(standing.stage), for_app(standing.reason), "machine"
        if news.topic is Topic.HEAT or snapshot.earnings is None:
            return self.tr("Sharing stopped to cool down"), reason, "machine"
        earnings = snapshot.earnings.earnings
        nanos = news.nanos or sum(work.earned_nanos for work in earnings.all_time)
        figure = amount(nanos, earnings.economy, earnings.unit)
        if news.topic is Topic.PAYOUT:
            title, text = self.tr("A payout is on its way"), self.tr("The pool paid out {amount}.")
        elif earnings.economy is Economy.FREE:
            title, text = self.tr("Your first contribution"), self.tr("You have served a request.")
        else:
            title, text = self.tr("Your first earnings"), self.tr("You have earned {amount}.")
        return title, text.format(amount=figure), "earnings"


def facts_of(snapshot: Snapshot) -> Facts:
    account, status = None, snapshot.status
    if known := snapshot.earnings:
        earnings = known.earnings
        free = earnings.economy is Economy.FREE
        account = Account(
            f"{known.fingerprint.hex()[:16]}/{earnings.member_id}",
            any(w.earned_nanos or (free and w.answers and not w.own) for w in earnings.all_time),
            earnings.funds.paid_nanos,
        )
    removed, outdated = (
        False if status and status.pool else snapshot.fault is fault or None
        for fault in (Fault.DISMISSED, Fault.OUTDATED)
    )
    digest = f"{zlib.crc32(repr(snapshot.policy).encode()):x}"
    policy = digest if snapshot.policy.says_anything else None
    hot = bool(status and status.state is AgentState.DEGRADED)
    standing = None
    if status and status.machine_id and status.standing:
        standing = status.machine_id, status.standing.stage
    return Facts(account, hot, removed, outdated, policy, standing)


def _save_earnings(home: Home) -> None:
    with contextlib.suppress(LendwattError):  # the status says when the pool is out of reach
        if account := account_of(home):
            saved.save(home, saved.fetch(pool_of_role(home), account.fingerprint))
