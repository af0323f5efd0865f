"""Two cards of Earnings: what the member holds, and why there is nothing to show."""

from collections.abc import Sequence

from app.tray.pages.parts.figure import Fitted, evenly
from app.tray.role import Role
from app.tray.snapshot import Snapshot
from app.tray.widgets import Card, Group, Label, Notice, column

_MOST_PURSES = 4


class Purses(Card):
    def __init__(self) -> None:
        purses = [
            (Label(kind="muted"), Fitted(kind="heading"), Notice("muted"))
            for _ in range(_MOST_PURSES)
        ]
        super().__init__(evenly(*(Group(*purse, None, gap=2) for purse in purses)))
        self.purses = purses

    def show_purses(self, purses: Sequence[tuple[str, str, str]]) -> None:
        self.setVisible(bool(purses))
        for at, (title, amount, remark) in enumerate(self.purses):
            if holder := title.parentWidget():
                holder.setVisible(at < len(purses))
            if at < len(purses):
                title.setText(purses[at][0])
                amount.setText(purses[at][1])
                remark.say(purses[at][2])


class Emptiness(Card):
    def __init__(self) -> None:
        title, text = Label(kind="heading"), Label(kind="muted")
        super().__init__(column(title, text, gap=4))
        self.title, self.text = title, text

    def show_no_figures(self, why: str | None) -> None:
        """`why` is None while the pool is being asked, and empty if it is said elsewhere."""
        self.title.setText(self.tr("No figures yet"))
        if why is None:
            why = self.tr("Asking the pool…")
        self.text.setText(why or self.tr("They appear once the pool answers."))

    def show_no_work(self, snapshot: Snapshot, paid: bool) -> None:
        if not snapshot.lends:
            text = self.tr("This computer only uses the pool. Switch sharing on to lend it too.")
        elif snapshot.role is Role.HOST:
            text = self.tr(
                "Figures appear once this computer answers another member. Invite somebody under "
                "Your pool."
            )
        else:
            text = self.tr(
                "Figures appear once this computer answers another member. See what it is waiting "
                "for under Machine."
            )
        title = self.tr("Nothing earned yet") if paid else self.tr("Nothing contributed yet")
        self.title.setText(title)
        self.text.setText(text)
