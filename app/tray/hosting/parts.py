"""Pieces that the hosting screens share."""

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QDialog,
    QScrollArea,
    QStyle,
    QVBoxLayout,
    QWidget,
)

from agent_core.models.catalog import CatalogEntry, catalog
from agent_core.status import Transfer
from app.tray import figures
from app.tray.widgets import Label, Notice, ProgressBar, column
from app.tray.words import for_app

_DIALOG_WIDTH = 500
_USUAL_FRAME = 32


class Sheet(QDialog):
    """A dialog of one width, as tall as what it shows just now. A low screen makes it scroll."""

    def __init__(self, parent: QWidget | None, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAccessibleName(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFixedWidth(_DIALOG_WIDTH)
        self.heading, self.problem = Label(title, "title"), Notice()
        self.body = column(self.heading, self.problem, gap=16)
        self.body.setContentsMargins(24, 20, 24, 20)
        self._content, self._scrolled = QWidget(), QScrollArea(widgetResizable=True)
        self._pinned: QWidget | None = None
        self._content.setLayout(self.body)
        self._scrolled.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scrolled.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scrolled.setWidget(self._content)
        self._whole = column(self._scrolled, gap=0)
        self.setLayout(self._whole)
        self._content.installEventFilter(self)

    def pin(self, buttons: QWidget) -> None:
        """They stay in sight, under whatever scrolls."""
        buttons.setContentsMargins(24, 0, 24, 20)
        self._whole.addWidget(buttons)
        self._pinned = buttons

    def complain(self, sentence: str) -> None:
        self.problem.say(for_app(sentence))
        self._scrolled.verticalScrollBar().setValue(0)

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Show) and self.layout():
            self._fit()
        return handled

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.LayoutRequest:
            self._fit()
        return False

    def _fit(self) -> None:
        room, pinned = self.screen().availableGeometry(), self._pinned
        height = self.body.totalHeightForWidth(_DIALOG_WIDTH)
        if pinned and not pinned.isHidden():
            height += pinned.sizeHint().height()
        # Until the desktop has framed the window, the frame's size is not known.
        frame = self.frameGeometry().height() - self.height() or _USUAL_FRAME
        self.setFixedHeight(min(height, room.height() - frame))
        top = max(min(self.y(), room.bottom() + 1 - frame - self.height()), room.top())
        if self.isVisible() and top != self.y():
            self.move(self.x(), top)


class Progress(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.bar = Label(kind="muted"), ProgressBar()
        self.bar.setAccessibleName(self.tr("Progress"))
        self.setLayout(column(self.bar, self.words, gap=8))

    def show_work(self, words: str, transfer: Transfer | None = None) -> None:
        if transfer:
            self.bar.show_bytes(transfer.done_bytes, transfer.total_bytes)
        else:
            self.bar.show_busy()
        self.words.setText(words)

    def show_download(self, transfer: Transfer) -> None:
        done, total = figures.size(transfer.done_bytes), figures.size(transfer.total_bytes)
        words = self.tr("Downloading: {done} of {total}").format(done=done, total=total)
        self.show_work(words, transfer)


class CatalogBox(QComboBox):
    def __init__(self, without: frozenset[str] = frozenset(), any_task: bool = False) -> None:
        super().__init__()
        self.entries = [
            e for e in catalog() if (any_task or e.task == "chat") and e.name not in without
        ]
        words = QCoreApplication.translate("Hosting", "{model} ({size})")
        for entry in self.entries:
            self.addItem(words.format(model=entry.name, size=figures.size(entry.download_bytes)))

    @property
    def entry(self) -> CatalogEntry:
        return self.entries[self.currentIndex()]


def explained(button: QAbstractButton, hint: str) -> QVBoxLayout:
    """A check box or radio button, with a line of words under its own."""
    button.setAccessibleDescription(hint)
    words, metric = Label(hint, "muted"), button.style().pixelMetric
    words.setIndent(
        metric(QStyle.PixelMetric.PM_IndicatorWidth, None, button)
        + metric(QStyle.PixelMetric.PM_CheckBoxLabelSpacing, None, button)
    )
    return column(button, words, gap=2)
