"""The wait between consent and lending, and what the owner can expect after it."""

from collections.abc import Callable

from agent_core.status import Transfer
from app.tray.figures import size
from app.tray.first_run.screen import Screen
from app.tray.widgets import Button, Card, Label, Notice, ProgressBar, row

Action = tuple[str, Callable[[], object]]


class Progress(Screen):
    def __init__(self) -> None:
        super().__init__()
        self._actions: list[Action | None] = [None, None]
        self.title, self.words = Label(kind="title"), Label()
        self.title.setIndent(2)  # or the hook of a J is cut off
        self.detail, self.problem = Notice("muted"), Notice()
        self.bar = ProgressBar()
        self.bar.setAccessibleName(self.tr("Progress"))
        self.other = Button("", lambda: self._act(0))
        self.main = Button("", lambda: self._act(1), "primary")
        self.lay_out(
            self.title,
            Card(self.words, self.bar, self.detail),
            self.problem,
            row(None, self.other, self.main, gap=8),
        )

    def say(
        self,
        title: str,
        words: str,
        detail: str | None = None,
        *,
        busy: Transfer | bool = False,
        other: Action | None = None,
        main: Action | None = None,
    ) -> None:
        self.title.setText(title)
        self.words.setText(words)
        self.bar.setVisible(bool(busy))
        if busy is True:
            self.bar.show_busy()
        elif busy:
            self.bar.show_bytes(busy.done_bytes, busy.total_bytes)
            detail = self.tr("{done} of {total}").format(
                done=size(busy.done_bytes), total=size(busy.total_bytes)
            )
        self.detail.say(detail)
        self._actions = [other, main]
        for button, action in ((self.other, other), (self.main, main)):
            button.setText(action[0] if action else "")
            button.setVisible(action is not None)
        if main and not busy and self.hasFocus():
            self.main.setFocus()

    def _act(self, which: int) -> None:
        if action := self._actions[which]:
            action[1]()
