"""One model: its size, what it is doing, and what the owner can do with it."""

from collections.abc import Callable
from enum import Enum, auto

from app.tray import figures
from app.tray.pages.parts.figure import Fitted
from app.tray.pages.parts.shelf import Entry
from app.tray.role import Role
from app.tray.snapshot import Snapshot
from app.tray.widgets import Button, Card, Label, Notice, ProgressBar, column, row
from app.tray.words import for_app
from protocol.heartbeat import Holding


class Deed(Enum):
    DOWNLOAD = auto()
    CANCEL = auto()
    REMOVE = auto()
    MANAGE = auto()  # on the page "Your pool"


class ModelCard(Card):
    def __init__(self, entry: Entry, do: Callable[[Deed, Entry], None]) -> None:
        super().__init__()
        self.entry = entry
        self.name, self.detail, self.trouble = (
            Fitted(kind="heading"),
            Label(kind="muted"),
            Notice("danger"),
        )
        self.progress = ProgressBar()
        titles = {
            Deed.DOWNLOAD: self.tr("Download"),
            Deed.CANCEL: self.tr("Cancel"),
            Deed.REMOVE: self.tr("Remove…"),
            Deed.MANAGE: self.tr("Manage"),
        }

        def button(deed: Deed) -> Button:
            return Button(titles[deed], lambda: do(deed, self.entry))

        self.buttons = {deed: button(deed) for deed in Deed}
        line = row(column(self.name, self.detail, gap=2), *self.buttons.values(), gap=8)
        line.setStretch(0, 1)
        self.body.addLayout(column(line, self.progress, self.trouble, gap=8))

    def show_entry(self, entry: Entry, snapshot: Snapshot) -> None:
        self.entry, holding = entry, entry.state and entry.state.holding
        name = entry.name or self.tr("Other downloaded files")
        self.name.setText(name)
        done_bytes, total_bytes = _progress(entry)
        fetching = entry.download is not None or holding is Holding.FETCHING
        size = figures.size(total_bytes) if total_bytes else ""
        if total_bytes and (fetching or 0 < done_bytes < total_bytes):
            size = self.tr("{done} of {total}").format(done=figures.size(done_bytes), total=size)
        parts = [self._doing(entry, snapshot), size]
        if entry.stock and entry.stock.elsewhere:
            parts.append(self.tr("kept outside Lendwatt"))
        self.detail.setText(" · ".join(filter(None, parts)))
        self.progress.setVisible(fetching)
        self.progress.show_bytes(done_bytes, total_bytes)
        self.progress.setAccessibleName(self.tr("Download of {model}").format(model=name))
        unusable = entry.state and holding is Holding.UNUSABLE
        self.trouble.say(for_app(entry.state.detail) if entry.state and unusable else None)
        deeds = _deeds(entry, snapshot, fetching)
        for deed, button in self.buttons.items():
            button.setVisible(deed in deeds)
            button.setAccessibleName(f"{button.text().rstrip('…')}: {name}")

    def _doing(self, entry: Entry, snapshot: Snapshot) -> str:
        if entry.download:
            return self.tr("Downloading")
        if entry.declined:
            if not (entry.stock and entry.stock.stored_bytes):
                return self.tr("Removed from this computer")
            return self.tr("Not in use") if entry.stock.whole else self.tr("Cancelled")
        if entry.state is None:
            lends = snapshot.status and (snapshot.status.models or snapshot.status.declined)
            return self.tr("Not used by the pool") if lends else self.tr("Not in use")
        return {
            Holding.FETCHING: self.tr("Paused")
            if snapshot.pause
            else self.tr("Waiting to download"),
            Holding.STORED: self.tr("Ready"),
            Holding.LOADING: self.tr("Loading"),
            Holding.LOADED: self.tr("Loaded"),
            Holding.UNUSABLE: self.tr("Cannot run"),
        }[entry.state.holding]


def _progress(entry: Entry) -> tuple[int, int]:
    stock, download = entry.stock, entry.download
    here_bytes = (stock.total_bytes if stock.whole else stock.stored_bytes) if stock else 0
    if download:  # one that resumes counts from nothing until it has checked what is here
        return download.done_bytes or here_bytes, download.total_bytes
    return here_bytes, stock.total_bytes if stock else 0


def _deeds(entry: Entry, snapshot: Snapshot, fetching: bool) -> set[Deed]:
    if snapshot.role is Role.HOST:  # while its pool is down, any of them may be the pool's
        spare = not (entry.state or fetching) and snapshot.status and snapshot.status.models
        return {Deed.REMOVE if spare else Deed.MANAGE}
    if entry.declined:
        return {Deed.DOWNLOAD, *([Deed.REMOVE] if entry.stock and entry.stock.stored_bytes else [])}
    return {Deed.CANCEL if fetching else Deed.REMOVE}
