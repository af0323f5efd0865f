"""Where this computer stands with the pool's audits, and how far it is from being paid out."""

from app.tray import figures
from app.tray.pages.parts.device import Reading
from app.tray.pages.parts.figure import evenly
from app.tray.status_line import stage_title
from app.tray.widgets import Card, Group, Label, column, row
from app.tray.words import for_app
from protocol.money import CREDITS, Economy
from protocol.standing import AuditStanding, Stage


def holds_money_back(standing: AuditStanding | None) -> bool:
    return standing is not None and bool(
        standing.payout_waits or standing.frozen_nanos or standing.bond_nanos
    )


class StandingCard(Card):
    def __init__(self) -> None:
        super().__init__()
        self.title, self.reason = Label(kind="heading", wrap=False), Label(kind="muted")
        self.passed, self.bond = Reading(self.tr("Audits passed")), Reading(self.tr("Bond"))
        self.frozen, self.forfeited = Reading(self.tr("Frozen")), Reading(self.tr("Forfeited"))
        self._readings = self.passed, self.bond, self.frozen, self.forfeited
        self._progress = Group(evenly(*self._readings, gap=20))
        subject = Label(self.tr("This computer's standing"), "muted", wrap=False)
        self.body.addLayout(column(row(self.title, None, subject), self.reason, gap=4))
        self.body.addWidget(self._progress)
        self.hide()

    def show_standing(self, standing: AuditStanding | None, unit: str | None) -> None:
        self.setVisible(standing is not None)
        if standing is None or unit is None:
            return

        def amount(nanos: int) -> str:
            economy = Economy.CREDITS if unit == CREDITS else Economy.MONEY
            return figures.amount(nanos, economy, unit)

        self.title.setText(stage_title(standing.stage))
        self.reason.setText(for_app(standing.reason))
        passed, needed = standing.passed, standing.passes_needed
        bond, target = standing.bond_nanos, standing.bond_target_nanos
        self.passed.show_reading(
            self.tr("{passed} of {needed}").format(passed=passed, needed=needed),
            self.tr("before a first payout") if standing.payout_waits and passed < needed else "",
            passed / max(needed, 1),
        )
        of_target = self.tr("of {amount}, kept from earnings").format(amount=amount(target))
        self.bond.show_reading(amount(bond), of_target, bond / max(target, 1))
        self.frozen.show_reading(amount(standing.frozen_nanos), self.tr("until the host decides"))
        self.forfeited.show_reading(amount(standing.forfeited_nanos), self.tr("by the host"))
        counts = standing.stage in (Stage.NEW, Stage.GOOD, Stage.IN_REVIEW)
        shown = counts, counts and target, standing.frozen_nanos, standing.forfeited_nanos
        for reading, has_news in zip(self._readings, shown, strict=True):
            reading.setVisible(bool(has_news))
        self._progress.setVisible(any(shown))
