"""What has gone wrong, across the top of the dashboard, with what to do about it."""

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFrame

from app.tether import Fault
from app.tray.controller import Controller
from app.tray.dialogs import confirm
from app.tray.role import Role
from app.tray.snapshot import Snapshot
from app.tray.widgets import Button, Label, row
from app.tray.words import clock_time, for_app


class Banner(QFrame):
    """It takes no room while all is well."""

    leaving_asked = Signal()
    stopping_asked = Signal()  # by a host whose pool does not start

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._complaint: str | None = None
        self._troubled = False
        self._crash_heard: float | None = None
        self.text = Label()
        self.join = Button(self.tr("Use a new invite"), self.leaving_asked.emit)
        self.stop = Button(self.tr("Stop hosting…"), self.stopping_asked.emit)
        self.get_update = Button(self.tr("Get the update…"), self._offer_update, "primary")
        self.again = Button(self.tr("Try again"), self._try_again)
        self.dismiss = Button(self.tr("Dismiss"), self._dismiss)
        self.setProperty("kind", "banner")
        self.setLayout(
            line := row(
                self.text, self.get_update, self.join, self.stop, self.again, self.dismiss, gap=8
            )
        )
        line.setStretch(0, 1)
        line.setContentsMargins(24, 10, 24, 10)
        controller.changed.connect(self._present)

    def complain(self, sentence: str | None) -> None:
        self._complaint = sentence
        self._present(self._controller.snapshot)

    def _present(self, snapshot: Snapshot) -> None:
        if self._troubled and not snapshot.trouble:
            self._complaint = None  # it came of the trouble
        self._troubled, passing = bool(snapshot.trouble), self._complaint
        stuck = snapshot.fault is Fault.STUCK
        has_crashed = snapshot.crashed_at not in (None, self._crash_heard)
        if has_crashed and not (passing or snapshot.trouble):
            words = self.tr("Lendwatt stopped unexpectedly at {time}, and has started again.")
            passing = words.format(time=clock_time(snapshot.crashed_at or 0))
        self.text.setText(for_app(passing or snapshot.trouble or ""))
        self.dismiss.setVisible(bool(passing))
        self.again.setVisible(not passing and snapshot.fault is not Fault.CRASHED)
        self.again.setText(self.tr("Restart") if stuck else self.tr("Try again"))
        self.stop.setVisible(not (passing or stuck) and snapshot.role is Role.HOST)
        self.join.setVisible(not passing and snapshot.fault is Fault.DISMISSED)
        self.get_update.setVisible(not passing and bool(snapshot.app_url))
        self.setVisible(bool(self.text.text()))

    def _offer_update(self) -> None:
        """The address is the pool's word, so a person reads it before a browser does."""
        address = self._controller.snapshot.app_url or ""
        words = self.tr(
            "The pool says that the update is at {address}\n\nInstall it only if you trust that "
            "site. Your account, earnings, settings and models are kept."
        )
        site = QUrl(address).host(QUrl.ComponentFormattingOption.FullyEncoded)
        title, action = self.tr("Open {site}?").format(site=site), self.tr("Open in the browser")
        confirm(
            self.window(),
            title,
            words.format(address=address),
            action,
            lambda: QDesktopServices.openUrl(QUrl(address)),
        )

    def _try_again(self) -> None:
        self._controller.act(self, self._controller.try_again, None, self.complain)

    def _dismiss(self) -> None:
        self._crash_heard = self._controller.snapshot.crashed_at
        self.complain(None)
