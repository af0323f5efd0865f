"""The few pieces that every screen is made of."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QFontDatabase, QGuiApplication, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QCheckBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from app.tray.theme import colours

GAP = 12

_COPIED_MS = 1500
_BAR_STEPS = 1000  # a bar counts in 32 bits, and a model's bytes do not fit

Part = QWidget | QLayout | None  # None takes up the spare room


class Label(QLabel):
    """Always plain text: it may come from a pool."""

    def __init__(self, text: str = "", kind: str = "", wrap: bool = True) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("kind", kind)
        self.setWordWrap(wrap)
        self.setText(text)


class Notice(Label):
    """It takes no room while it has nothing to say."""

    def __init__(self, kind: str = "notice") -> None:
        super().__init__(kind=kind)
        self.hide()

    def say(self, sentence: str | None) -> None:
        self.setText(sentence or "")
        self.setVisible(bool(sentence))


class Button(QPushButton):
    def __init__(self, text: str, on_click: Callable[[], object], kind: str = "") -> None:
        super().__init__(text)
        self.setProperty("kind", kind)
        self.clicked.connect(lambda: on_click())


class Card(QFrame):
    def __init__(self, *parts: Part) -> None:
        super().__init__()
        self.setProperty("kind", "card")
        self.body = column(*parts)
        self.body.setContentsMargins(16, 14, 16, 14)
        self.setLayout(self.body)


class Group(QWidget):
    """Parts that are shown and hidden together."""

    def __init__(self, *parts: Part, gap: int = GAP) -> None:
        super().__init__()
        self.setLayout(column(*parts, gap=gap))


class ProgressBar(QProgressBar):
    def __init__(self) -> None:
        super().__init__(textVisible=False)

    def show_busy(self) -> None:
        self.setRange(0, 0)

    def show_bytes(self, done_bytes: int, total_bytes: int) -> None:
        self.setRange(0, _BAR_STEPS)
        self.setValue(_BAR_STEPS * done_bytes // max(total_bytes, 1))


class Rule(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("kind", "rule")
        self.setFixedHeight(1)


class Switch(QCheckBox):
    """Connect to `clicked`, which only a person sets off."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFixedSize(QSize(44, 28))

    def hitButton(self, _: object) -> bool:
        return True

    def paintEvent(self, _: QPaintEvent) -> None:
        c, on, track = colours(), self.isChecked(), QRectF(3, 3, 38, 22)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            if self.hasFocus():
                painter.setPen(QPen(QColor(c.text), 1.5))
                painter.drawRoundedRect(track.adjusted(-2, -2, 2, 2), 13, 13)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(c.accent if on else c.control))
            painter.drawRoundedRect(track, 11, 11)
            painter.setBrush(QColor(c.on_accent if on else "#ffffff"))
            painter.drawEllipse(QPointF(30 if on else 14, 14), 8, 8)


class CopyButton(Button):
    def __init__(self, name: str, text_to_copy: Callable[[], str]) -> None:
        super().__init__("", lambda: self._copy(text_to_copy()))
        self.setAccessibleName(self.tr("Copy {what}").format(what=name))
        self._reset()

    def _copy(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self.setText(self.tr("Copied"))
        QTimer.singleShot(_COPIED_MS, self, self._reset)

    def _reset(self) -> None:
        self.setText(self.tr("Copy"))


class CopyField(QWidget):
    def __init__(self, name: str, secret: bool = False) -> None:
        super().__init__()
        self.field = QLineEdit(readOnly=True)
        self.field.setAccessibleName(name)
        self.field.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.field.setEchoMode(QLineEdit.EchoMode.Password if secret else QLineEdit.EchoMode.Normal)
        self.button = CopyButton(name, self.field.text)
        self.setLayout(row(self.field, self.button, gap=8))

    def show_text(self, text: str) -> None:
        if text != self.field.text():
            self.field.setText(text)
            self.field.setCursorPosition(0)
        self.button.setEnabled(bool(text))


def labelled(title: str, hint: str, control: QWidget) -> QHBoxLayout:
    """One line of a form: words on the left, and the control on the right."""
    control.setAccessibleName(title)
    control.setAccessibleDescription(hint)
    line = row(column(Label(title), *([Label(hint, "muted")] if hint else []), gap=2), control)
    line.setStretch(0, 1)
    return line


def row(*parts: Part, gap: int = GAP) -> QHBoxLayout:
    _fill(layout := QHBoxLayout(), parts, gap)
    return layout


def column(*parts: Part, gap: int = GAP) -> QVBoxLayout:
    _fill(layout := QVBoxLayout(), parts, gap)
    return layout


def _fill(layout: QHBoxLayout | QVBoxLayout, parts: tuple[Part, ...], gap: int) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(gap)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
