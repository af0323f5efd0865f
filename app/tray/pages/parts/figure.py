"""Ways to set out a figure: large with a caption, over a bar, or in a table."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QSizePolicy, QWidget

from app.tray.theme import colours
from app.tray.widgets import GAP, Card, Label, Rule, column, row

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_LEAST_WIDTH = 48


class Fitted(Label):
    """One line that never widens the window: a name is cut short, and a figure set smaller."""

    def __init__(self, text: str = "", kind: str = "") -> None:
        super().__init__(text, kind, wrap=False)

    def minimumSizeHint(self) -> QSize:
        return QSize(_LEAST_WIDTH, super().minimumSizeHint().height())

    def paintEvent(self, _: QPaintEvent) -> None:
        font, text = self.font(), self.text()
        if self.property("kind") == "figure":
            while (
                QFontMetrics(font).horizontalAdvance(text) > self.width() and font.pointSize() > 6
            ):
                font.setPointSize(font.pointSize() - 1)
        elif self.fontMetrics().horizontalAdvance(text) > self.width():
            text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, self.width())
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.setPen(self.palette().color(QPalette.ColorRole.WindowText))
            painter.drawText(self.rect(), _LEFT, text)


class Tile(Card):
    def __init__(self, title: str) -> None:
        self._title = title
        figure, caption = Fitted(kind="figure"), Label(kind="muted")
        super().__init__(column(Label(title, "muted"), figure, caption, None, gap=2))
        self.figure, self.caption = figure, caption

    def show_figure(self, figure: str, caption: str) -> None:
        self.figure.setText(figure)
        self.caption.setText(caption)
        self.setAccessibleName(self._title)
        self.setAccessibleDescription(f"{figure} {caption}")


class Bar(QWidget):
    """It only draws what the words beside it say."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(10)
        self._shown: tuple[float | None, float | None] = None, None

    def show_share(self, share: float | None, limit: float | None = None) -> None:
        """With no share, there is no bar: an empty one would look like zero."""
        if (share, limit) != self._shown:
            self._shown = share, limit
            self.update()
        self.setVisible(share is not None)

    def paintEvent(self, _: QPaintEvent) -> None:
        (share, limit), c, width = self._shown, colours(), self.width()
        if share is None:
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(c.line))
            painter.drawRoundedRect(QRectF(0, 2, width, 6), 3, 3)
            if share > 0:
                painter.setBrush(QColor(c.danger if limit and share >= limit else c.accent))
                painter.drawRoundedRect(QRectF(0, 2, max(width * min(share, 1), 6), 6), 3, 3)
            if limit:
                painter.setBrush(QColor(c.text))
                painter.drawRoundedRect(QRectF(width * limit - 1, 0, 2, 10), 1, 1)


class Table(QWidget):
    """Names on the left and figures on the right, under a row of headings."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: list[list[Label]] = []
        self._shape: tuple[int, int, frozenset[int]] = 0, 0, frozenset()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setHorizontalSpacing(20)
        self._grid.setVerticalSpacing(8)
        self._grid.setColumnStretch(0, 1)

    def show_rows(self, rows: Sequence[Sequence[str]], total: bool = False) -> None:
        """A row with no figures heads those under it. With `total`, the last row stands out."""
        bold = {y for y, texts in enumerate(rows) if not any(texts[1:])}
        bold |= {len(rows) - 1} if total else set()
        if (shape := (len(rows), len(rows[0]), frozenset(bold))) != self._shape:
            self._shape = shape
            self._lay_out(*shape)
        for texts, labels in zip(rows, self.cells, strict=True):
            for heading, text, label in zip(rows[0], texts, labels, strict=True):
                label.setText(text)
                if text and texts is not rows[0] and label is not labels[0]:
                    label.setAccessibleName(f"{heading}: {text}")

    def _lay_out(self, height: int, width: int, bold: frozenset[int]) -> None:
        while item := self._grid.takeAt(0):
            if old := item.widget():
                old.hide()
                old.deleteLater()
        self.cells = []
        self._grid.addWidget(Rule(), 1, 0, 1, width)
        for y in range(height):
            kind = "heading" if y in bold else ""
            labels: list[Label] = [Fitted(kind=kind if y else "heading")]
            labels += [Label(kind=kind if y else "muted", wrap=False) for _ in range(width - 1)]
            for x, label in enumerate(labels):
                label.setAlignment(_RIGHT if x else _LEFT)
                self._grid.addWidget(label, y + 1 if y else 0, x)
            self.cells.append(labels)


def evenly(*parts: QWidget, gap: int = GAP) -> QHBoxLayout:
    """A row of equal columns, whatever they hold."""
    line = row(*parts, gap=gap)
    for at, part in enumerate(parts):
        policy = part.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        part.setSizePolicy(policy)
        line.setStretch(at, 1)
    return line
