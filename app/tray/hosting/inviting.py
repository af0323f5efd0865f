"""Inviting a person, or another computer of one's own."""

from PySide6.QtGui import QGuiApplication, QTextOption
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPlainTextEdit, QRadioButton, QWidget

from app.tray.controller import Controller
from app.tray.hosting import phrases
from app.tray.hosting.calls import Calls
from app.tray.hosting.invitation import Invitation, Wish, invite, web_address
from app.tray.hosting.parts import Progress, Sheet, explained
from app.tray.hosting.reaching import ReachDialog
from app.tray.widgets import Button, CopyButton, Group, Label, Notice, Rule, column, row
from protocol.admin import MemberInfo
from protocol.hosting import PoolInfo, Reach, ReachInfo

_MESSAGE_LINES = 7


class InviteDialog(Sheet):
    """It deletes itself when it is closed."""

    def __init__(
        self,
        controller: Controller,
        parent: QWidget | None,
        own: bool,
        member: MemberInfo | None = None,
    ) -> None:
        """With a `member`, the invite is to that account."""
        super().__init__(parent, "")
        self._member = member
        self._controller, self._calls, self._own = controller, Calls(controller.home), own
        self._pool: PoolInfo | None = None
        self._invitation: Invitation | None = None
        self._name_it()
        self._progress = Progress()
        self.make_button = Button(self.tr("Make invite"), self._make, "primary")
        self._cancel = Button(self.tr("Cancel"), self.reject)
        self._buttons = Group(row(None, self._cancel, self.make_button, gap=8))
        self._question, self._result = self._ask(), self._tell()
        for part in (self._question, self._progress, self._result):
            self.body.addWidget(part)
        self.pin(self._buttons)
        self._question.hide()
        self._result.hide()
        self._make()

    def _name_it(self) -> None:
        title = self.tr("Add my other computer") if self._own else self.tr("Invite someone")
        if self._member:
            title = self.tr("Invite {name} again").format(name=self._member.name)
        self.heading.setMinimumWidth(1)  # one long word must not widen the dialog
        self.heading.setText(title)
        self.setWindowTitle(title)
        self.setAccessibleName(title)

    def _ask(self) -> QWidget:
        self.untrusted = QRadioButton(self.tr("Not with everything"))
        self.trusted = QRadioButton(self.tr("Yes, I trust them"))
        self.untrusted.setChecked(True)
        risk = self.tr(
            "If they lend, their computer answers some of the pool's requests, yours too. It can "
            "read those, and could answer falsely."
        )
        self._trust = Group(
            column(Label(self.tr("Do you trust them?"), "heading"), Label(risk), gap=4),
            explained(
                self.untrusted, self.tr("They get no request that asks for a trusted computer.")
            ),
            explained(self.trusted, self.tr("They get those too.")),
        )
        self._account = Label()
        self.firewall = Label()
        self.app_url = QLineEdit(placeholderText=self.tr("Optional: a web address"))
        self.app_url.setAccessibleName(where := self.tr("Where to get the app"))
        self._app = Group(row(Label(where, wrap=False), self.app_url))
        offer, hint = phrases.router_offer()
        self.map_port = QCheckBox(offer)
        self._router = Group(explained(self.map_port, hint))
        self._opening = Group(Rule(), self.firewall, self._router, gap=14)
        return Group(self._account, self._trust, self._app, self._opening, gap=14)

    def _tell(self) -> QWidget:
        self.copied, self.reach = Label(), Notice()
        self.message = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.message.setAccessibleName(self.tr("The invitation"))
        self.message.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.message.setFixedHeight(self.fontMetrics().lineSpacing() * _MESSAGE_LINES + 28)
        self.further_button = Button(self.tr("Who can reach it…"), self._reach_further)
        self._done = Button(self.tr("Done"), self.accept, "primary")
        again = CopyButton(self.tr("the invitation"), self.message.toPlainText)
        buttons = row(self.further_button, None, again, self._done, gap=8)
        return Group(column(self.copied, self.message, self.reach), buttons, gap=16)

    def _make(self) -> None:
        """Until the pool has said who is asking, this asks that instead."""
        pool, run = self._pool, self._controller.tasks.run
        trusted, map_port = self._own or self.trusted.isChecked(), self.map_port.isChecked()
        if (app_url := web_address(self.app_url.text())) is None:
            self.complain(self.tr("Give an address such as example.org/lendwatt, or leave it out."))
            self.app_url.setFocus()
            return
        self.problem.say(None)
        self._busy(self.tr("Asking your router…") if map_port else self.tr("Asking the pool…"))
        if pool is None:
            run(self, self._calls.describe, self._show_question, self._failed)
        else:
            member = pool.member if self._own else self._member.id if self._member else None
            calls, wish = self._calls, Wish(member, trusted, map_port, app_url)
            run(self, lambda: invite(calls, pool, wish), self._show, self._failed)

    def _show_question(self, pool: PoolInfo) -> None:
        self._pool, reach = pool, pool.reach
        self._own |= not pool.operator  # only a pool's host can bring in a new member
        self._name_it()
        self._trust.setVisible(not self._own)
        self._account.setVisible(self._own or bool(self._member))
        self._app.setVisible(pool.operator)
        self.app_url.setText((pool.operator and pool.app_url) or "")
        if self._member:
            account = self.tr("The computer that uses it joins their account, with its balance.")
        elif pool.operator:
            account = self.tr("The other computer joins your account, and is trusted as yours is.")
        else:
            account = self.tr(
                "The other computer joins your account, and shares its balance. To bring in "
                "somebody else, ask whoever runs the pool."
            )
        self._account.setText(account)
        opens = self.tr("This opens the pool to your network, over an encrypted connection.")
        self.firewall.setText(f"{opens} {phrases.firewall_warning(reach.port)}")
        self.firewall.setVisible(not reach.open)
        may_map = reach.reach is not Reach.INTERNET
        self._router.setVisible(may_map)
        self._opening.setVisible(pool.operator and (may_map or not reach.open))
        self._question.show()
        self._busy(None)
        self.make_button.setText(self.tr("Make invite"))

    def _show(self, invitation: Invitation) -> None:
        self._invitation, operator = invitation, bool(self._pool and self._pool.operator)
        self.message.setPlainText(message := invitation.message())
        QGuiApplication.clipboard().setText(message)
        copied = self.tr("Copied. Send it privately: whoever has it can join.")
        self.copied.setText(f"{copied}\n{invitation.validity()}")
        self.reach.say(limit := self._limit(invitation.reach, operator))
        self.further_button.setVisible(operator and bool(limit))
        for part in (self._question, self._progress, self._buttons):
            part.hide()
        self._result.show()
        self._done.setDefault(True)
        self._done.setFocus()

    def _limit(self, info: ReachInfo, operator: bool) -> str | None:
        if info.reach is Reach.INTERNET:
            return None
        if info.reach is Reach.NETWORK:
            limit = self.tr("The link works on the pool's own network only.")
        else:
            limit = self.tr("The link works on the pool's own computer only.")
        step = self.tr("To go further, ask whoever runs the pool.")
        return f"{limit} {phrases.next_step(info) if operator else step}"

    def _reach_further(self) -> None:
        def follow(info: ReachInfo) -> None:
            if self._invitation:
                self._show(self._invitation.reaching(info))

        if self._invitation:
            dialog = ReachDialog(self._controller, self, self._invitation.reach)
            dialog.changed.connect(follow)
            dialog.open()

    def _failed(self, why: str) -> None:
        self.complain(why)
        self._busy(None)
        self.make_button.setText(self.tr("Try again"))

    def _busy(self, words: str | None) -> None:
        self._progress.setVisible(bool(words))
        self._progress.show_work(words or "")
        self._question.setEnabled(not words)
        self.make_button.setEnabled(not words)
        if not words:
            self.make_button.setDefault(True)
            self.make_button.setFocus()
