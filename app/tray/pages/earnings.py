"""What this member's machines have earned, or in a free pool contributed."""

import contextlib
from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QDateTime, QLocale, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog

from agent_core.earnings import export, saved, view, words
from agent_core.earnings.saved import Saved
from agent_core.pool.client import PoolClient
from app.tray.controller import Controller
from app.tray.pages.page import Page
from app.tray.pages.parts.access import Access
from app.tray.pages.parts.books import DAYS_CHARTED, Books
from app.tray.pages.parts.chart import DayChart
from app.tray.pages.parts.figure import Fitted, Table, Tile, evenly
from app.tray.pages.parts.poll import Poll
from app.tray.pages.parts.prospects import ProspectsCard
from app.tray.pages.parts.purses import Emptiness, Purses
from app.tray.pages.parts.standing import StandingCard, holds_money_back
from app.tray.role import Account
from app.tray.snapshot import Snapshot
from app.tray.widgets import Button, Card, Group, Label, Notice, column, row
from app.tray.words import for_app
from protocol.earnings import MOST_DAYS
from protocol.errors import LendwattError

_FETCH_EVERY_MS = 5000


class EarningsPage(Page):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, "")
        self._access = Access(controller.home)
        self._fetched: Saved | None = None
        self._offline: str | None = None
        self._drawn_from: object = None
        self.export = Button(self.tr("Export CSV…"), self._choose_file)
        self.header.addWidget(self.export)
        self.stale, self.exported, self.own_use = Notice(), Notice("muted"), Notice("muted")
        self.empty, self.standing = Emptiness(), StandingCard()
        no_address = Label(self.tr("Payouts skip you until the pool has an address to pay."))
        add_address = Button(self.tr("Add address"), lambda: self.go_to("settings"), "primary")
        self.no_address = Card(line := row(no_address, add_address))
        line.setStretch(0, 1)

        self.tiles = [
            Tile(t) for t in (self.tr("Today"), self.tr("This week"), self.tr("All time"))
        ]
        self.chart, self.readout = (
            DayChart(self.tr("Chart by day")),
            Label(kind="muted", wrap=False),
        )
        self.chart.said.connect(self.readout.setText)
        self.funds, self.prospects = Purses(), ProspectsCard(self)
        self.costs, self.by_model, self.by_machine = Table(), Table(), Table()
        self.cost_notes = Label(kind="muted")
        self.set_prices = Button(self.tr("Open settings"), lambda: self.go_to("settings"))
        notes = row(self.cost_notes, self.set_prices)
        notes.setStretch(0, 1)
        self.recent = Group(
            evenly(*self.tiles),
            Card(row(Fitted(self.tr("Last 30 days"), "heading"), None, self.readout), self.chart),
        )
        self.spent = Card(self.costs, notes)
        self.details = Group(Card(self.by_model), Card(self.by_machine))
        self.body.addLayout(
            column(self.stale, self.exported, self.no_address, self.empty, self.recent)
        )
        for part in (self.standing, self.prospects, self.funds, self.spent, self.details):
            self.body.addWidget(part)
        self.body.addWidget(self.own_use)
        self.poll = Poll(self, _FETCH_EVERY_MS, self._fetch, self._on_fetched, self._on_offline)

    def present(self, snapshot: Snapshot) -> None:
        self.prospects.present(snapshot)
        standing, unit = (s.standing, s.unit) if (s := snapshot.status) else (None, None)
        self.standing.show_standing(standing if holds_money_back(standing) else None, unit)
        known, today = self._known(), datetime.now().astimezone().date()
        # The window's banner has any trouble, which is then why the pool does not answer.
        why = "" if snapshot.trouble else self._offline
        self.stale.say(self._staleness(known, why or "") if known and self._offline else None)
        sources = (
            known and known.earnings,
            snapshot.settings,
            snapshot.role,
            snapshot.lends,
            why,
            today,
        )
        if sources == self._drawn_from:
            return
        self._drawn_from = sources
        summary = view.summarise(known.earnings, snapshot.settings, today, None) if known else None
        books = Books(summary) if summary else None
        worked = summary is not None and words.has_worked(summary)
        paid = books is None or books.paid
        self.title.setText(self.tr("Earnings") if paid else self.tr("Contribution"))
        # An attempt that gave no answer has used energy, and left nothing to chart.
        served = bool(
            summary and (summary.answers or summary.output_tokens or summary.earned_nanos)
        )
        self.recent.setVisible(served)
        self.details.setVisible(served)
        for part in (self.spent, self.export):
            part.setVisible(worked)
        self.empty.setVisible(not served)
        if known:
            self.empty.show_no_work(snapshot, paid)
        else:
            self.empty.show_no_figures(why)
        self.no_address.setVisible(bool(summary and served and words.payout_warning(summary)))
        self.own_use.say(books.own_use() if books else None)
        self.funds.show_purses(books.purses() if books else [])
        if not (known and summary and books and worked):
            return
        for tile, tally in zip(self.tiles, books.periods.values(), strict=True):
            tile.show_figure(*books.tile(tally))
        month = view.summarise(known.earnings, snapshot.settings, today, DAYS_CHARTED)
        self.chart.show_days(books.days(month.by_day, today), books.on_axis)
        self.costs.show_rows(books.costs(), total=summary.net_nanos is not None)
        self.cost_notes.setText(books.cost_notes())
        self.set_prices.setVisible(books.lacks_a_setting)
        self.by_model.show_rows(books.breakdown(self.tr("By model, all time"), summary.by_model))
        self.by_machine.show_rows(
            books.breakdown(self.tr("By machine, all time"), summary.by_machine)
        )

    def export_to(self, path: Path) -> None:
        settings, known = self.controller.snapshot.settings, self._known()

        def write() -> str:
            try:
                latest = self._access.call(lambda c, a: saved.fetch(c, a.fingerprint, MOST_DAYS))
                said = self.tr("Saved to {path}.")
            except LendwattError:
                if known is None:
                    raise
                latest, said = known, self.tr("Saved the last known figures to {path}.")
            today = datetime.now().astimezone().date()
            summary = view.summarise(latest.earnings, settings, today, MOST_DAYS)
            export.write_csv(path, latest.earnings, settings, summary, None)
            return said.format(path=path)

        self.problem.say(None)
        self.exported.say(None)
        self.controller.tasks.run(self, write, self.exported.say, self.show_problem)

    def hideEvent(self, _: object) -> None:
        self._fetched = self._offline = None  # this may be in another pool when the page is back
        self.exported.say(None)

    def _known(self) -> Saved | None:
        """The snapshot's, unless a full disk kept a later fetch from being saved."""
        kept, fetched = self.controller.snapshot.earnings, self._fetched
        if kept and fetched and fetched.at < kept.at:
            return kept
        return fetched or kept

    def _fetch(self) -> Saved:
        def fetch(client: PoolClient, account: Account) -> Saved:
            fresh, home = saved.fetch(client, account.fingerprint), self.controller.home
            with contextlib.suppress(OSError):
                saved.save(home, fresh)
            return fresh

        return self._access.call(fetch)

    def _on_fetched(self, fresh: Saved) -> None:
        self._fetched, self._offline = fresh, None
        self.present(self.controller.snapshot)

    def _on_offline(self, why: str) -> None:
        self._offline = for_app(why)
        self.present(self.controller.snapshot)

    def _staleness(self, known: Saved, why: str) -> str:
        at = QLocale().toString(
            QDateTime.fromSecsSinceEpoch(known.at), QLocale.FormatType.ShortFormat
        )
        return self.tr("These figures are from {time}. {why}").format(time=at, why=why).strip()

    def _choose_file(self) -> None:
        folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        suggested = str(Path(folder) / "lendwatt-earnings.csv")
        dialog = QFileDialog(self, self.tr("Export CSV"), suggested, self.tr("CSV files (*.csv)"))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("csv")
        dialog.fileSelected.connect(lambda name: self.export_to(Path(name)))
        dialog.open()
