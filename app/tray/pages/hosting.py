"""Your pool: who can reach it, its models and its members."""

from PySide6.QtCore import QCoreApplication, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent

from app.tray.controller import Controller
from app.tray.hosting import phrases
from app.tray.hosting.calls import Calls, Overview
from app.tray.hosting.invite_card import InviteCard
from app.tray.hosting.inviting import InviteDialog
from app.tray.hosting.member_card import MemberCard
from app.tray.hosting.model_card import ModelCard
from app.tray.hosting.reaching import ReachDialog
from app.tray.hosting.rows import Deed, Line, Rows
from app.tray.pages.page import Page
from app.tray.snapshot import Snapshot
from app.tray.status_line import status_line
from app.tray.widgets import Button, Card, Group, Label
from app.tray.words import for_app
from protocol.admin import MemberInfo
from protocol.hosting import PoolInfo, Reach
from protocol.money import Economy

_ASK_EVERY_MS = 3000


class HostingPage(Page):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, QCoreApplication.translate("Hosting", "Your pool"))
        self._calls = Calls(controller.home)
        self._overview: Overview | None = None
        self._asking = self._outdated = False
        self._timer = QTimer(self, interval=_ASK_EVERY_MS)
        self._timer.timeout.connect(lambda: None if self._asking else self.refresh())
        self.invite_button = Button(self.tr("Invite someone"), self._invite, "primary")
        self.header.addWidget(self.invite_button)
        self.about, self.models, self.members = Rows(), ModelCard(controller), MemberCard()
        self.absence, self.invites = Label(kind="muted"), InviteCard()
        self._content = Group(
            self.members.waiting_card,
            Card(self.about),
            self.models,
            self.members,
            self.invites,
            gap=18,
        )
        self.body.addWidget(self.absence)
        self.body.addWidget(self._content)
        self.models.wanted.connect(self._call)
        self.members.wanted.connect(self._call)
        self.members.invite_asked.connect(self._invite)
        self.invites.wanted.connect(self._call)
        self.models.added.connect(self.refresh)
        self._show_absence(self.tr("Asking the pool…"))

    def showEvent(self, event: QShowEvent) -> None:
        self._timer.start()
        self.refresh()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def present(self, snapshot: Snapshot) -> None:
        if not self._is_running():
            if snapshot.trouble:  # the window's banner says why
                words = self.tr("The pool is not running, so its members have no service.")
            else:
                words = self.tr("The pool is starting. {reason}")
            self._show_absence(words.format(reason=status_line(snapshot)[1]))
        elif self._overview is None and not self._asking:
            self.refresh()

    def refresh(self) -> None:
        def told(answer: Overview | str) -> None:
            self._asking = False
            if self._outdated:  # it was asked before a change, which it would seem to undo
                self.refresh()
            elif isinstance(answer, Overview):
                self._show(answer)
            elif self._is_running():
                self._show_absence(for_app(answer))

        self._outdated = self._asking
        if self._is_running() and not self._asking:
            self._asking = True
            self.controller.tasks.run(self, self._calls.overview, told, told)

    def _is_running(self) -> bool:
        status = self.controller.snapshot.status
        return bool(status and status.base_url)

    def _show(self, overview: Overview) -> None:
        self._overview, status = overview, self.controller.snapshot.status
        self.about.show_lines(self._about(overview.pool))
        self.models.present(overview)
        self.members.present(overview, status.machine_id if status else None)
        self.invites.present(overview.invites, overview.pool.member)
        self.absence.hide()
        self._content.show()
        self.invite_button.setEnabled(True)

    def _about(self, pool: PoolInfo) -> list[Line]:
        name, meaning = phrases.economy_words(pool.economy)
        words = self.tr("{economy}. {meaning}")
        if pool.economy is Economy.MONEY:
            words = self.tr("{economy}, in {currency}. {meaning}")
        change = Deed(self.tr("Change…"), self.tr("Change who can reach it"), self._change_reach)
        headline, step = phrases.reach_headline(pool.reach.reach), phrases.next_step(pool.reach)
        if pool.reach.reach is not Reach.COMPUTER:
            at = self.tr("Its address is {address}").format(address=pool.reach.addresses[0])
            step = f"{step}\n{at}"
        return [
            Line(
                "name", pool.name, words.format(economy=name, currency=pool.unit, meaning=meaning)
            ),
            Line("reach", headline, step, [change]),
        ]

    def _show_absence(self, words: str) -> None:
        self._overview = None
        self.absence.setText(words)
        self.absence.show()
        self._content.hide()
        self.invite_button.setEnabled(False)

    def _call(self, method: str, path: str, body: object) -> None:
        def ended(why: str | None) -> None:
            self.problem.say(why and for_app(why))
            self.refresh()

        self._outdated = self._asking
        self.controller.act(
            self, lambda: self._calls.call(method, path, dict, body), lambda _: ended(None), ended
        )

    def _invite(self, member: MemberInfo | None = None) -> None:
        dialog = InviteDialog(self.controller, self, own=False, member=member)
        dialog.finished.connect(self.refresh)
        dialog.open()

    def _change_reach(self) -> None:
        if self._overview:
            dialog = ReachDialog(self.controller, self, self._overview.pool.reach)
            dialog.changed.connect(self.refresh)
            dialog.open()
