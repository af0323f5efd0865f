"""The dashboard's share of the tray: the switch, with the status."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from agent_core.owner.pause import Pause
from app.tray.controller import Controller
from app.tray.icons import tray_icon
from app.tray.snapshot import Snapshot
from app.tray.status_line import Mood, mood_of, status_line
from app.tray.widgets import Label, Rule, Switch, column, row
from app.tray.words import gist

_REASON_CHARS = 170


class _Badge(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.mood = Mood.WAITING
        self.setFixedSize(16, 16)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            tray_icon(self.mood, template=False).paint(painter, self.rect())


class Sharing(QWidget):
    lending_asked = Signal()  # by a member who has not agreed to lend
    failed = Signal(str)

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._switching = 0
        self._badge = _Badge()
        self.headline, self.reason = Label(kind="heading"), Label(kind="muted")
        self.switch = Switch(self.tr("Share this computer"))
        self.switch.clicked.connect(self._switch)
        top = row(self._badge, self.headline, gap=8)
        top.setStretch(1, 1)
        status = column(top, self.reason, gap=4)
        status.setContentsMargins(6, 0, 4, 4)
        # Lowest, so that it stays under the pointer as the reason grows and shrinks.
        foot = row(Label(self.switch.accessibleName()), self.switch, gap=4)
        foot.setStretch(0, 1)
        foot.setContentsMargins(6, 0, 0, 0)
        self.setLayout(column(status, Rule(), foot, gap=8))
        controller.changed.connect(self._present)
        self._present(controller.snapshot)

    def _present(self, snapshot: Snapshot) -> None:
        headline, reason = status_line(snapshot)
        self.headline.setText(headline)
        self.reason.setText(reason if len(reason) <= _REASON_CHARS else gist(reason, _REASON_CHARS))
        self.reason.setVisible(snapshot.trouble is None)  # the banner has that
        self.switch.setAccessibleDescription(f"{headline}. {reason}")
        if not self._switching:
            self.switch.setChecked(snapshot.switched_on)
        self._badge.mood = mood_of(snapshot)
        self._badge.update()

    def _switch(self, on: bool) -> None:
        def done(why: str | None) -> None:
            self._switching -= 1
            if why:
                self.failed.emit(why)
                self._present(controller.snapshot)

        controller = self._controller
        if controller.snapshot.lends:
            self._switching += 1
            controller.act(self, lambda: controller.set_pause(None if on else Pause()), done, done)
        else:
            self.switch.setChecked(False)
            self.lending_asked.emit()
