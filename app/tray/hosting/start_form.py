"""What a new pool's host chooses, and what will come of it."""

from collections.abc import Sequence

from PySide6.QtCore import QLocale, QRegularExpression, Qt, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QRadioButton, QWidget

from agent_core.models.catalog import CatalogEntry, best_entry
from app.pool_settings import PoolSettings
from app.tray import figures
from app.tray.hosting.fit import Fit, fit_here
from app.tray.hosting.parts import CatalogBox, explained
from app.tray.hosting.phrases import economy_words
from app.tray.lending import LendingChoice
from app.tray.widgets import Card, Group, Label, column, row
from backends.worker.messages import Device
from protocol.address import is_loopback
from protocol.fields import MAX_NAME_CHARS, one_line
from protocol.money import Economy
from protocol.terms import DEFAULT_CURRENCY


class StartForm(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._devices: Sequence[Device] | None = None
        self._cores = 1
        self._model_was_chosen = self._is_kept = self._was_open = False
        self.name = QLineEdit(maxLength=MAX_NAME_CHARS)
        self.name.setAccessibleName(self.tr("The pool's name"))
        self.economies = {each: QRadioButton(economy_words(each)[0]) for each in Economy}
        self.economies[Economy.CREDITS].setChecked(True)
        local = QLocale().currencySymbol(QLocale.CurrencySymbolFormat.CurrencyIsoCode)
        self.currency = QLineEdit(local or DEFAULT_CURRENCY)
        self.currency.setValidator(QRegularExpressionValidator(QRegularExpression("[A-Za-z]{3}")))
        self.currency.setAccessibleName(self.tr("Currency code"))
        self.currency.setFixedWidth(64)
        policy = self.currency.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.currency.setSizePolicy(policy)
        self.model = CatalogBox()
        self.model.setAccessibleName(self.tr("First model"))
        self.at_login = QCheckBox(self.tr("Start at login, so that the pool stays up"))
        self.at_login.setChecked(True)
        self.meaning, self.fit, self.outlook = (Label(kind="muted") for _ in range(3))
        self.lending, self.kept_name, self.kept_economy = LendingChoice(), Label(), Label()
        self.free_port = QCheckBox(self.tr("Use a free port instead"))
        moving = self.tr(
            "Members then need the new address, which is under Your pool. Each enters it in their "
            "Settings."
        )
        self.port_offer = Group(explained(self.free_port, moving))
        self._lay_out()
        for economy, button in self.economies.items():
            button.setAccessibleDescription(economy_words(economy)[1])
            button.toggled.connect(self._explain)
        self.currency.textChanged.connect(self._explain)
        self.model.currentIndexChanged.connect(self._explain)
        self.model.activated.connect(self.keep_model)
        self._explain()

    @property
    def economy(self) -> Economy:
        return next((e for e, b in self.economies.items() if b.isChecked()), Economy.CREDITS)

    @property
    def entry(self) -> CatalogEntry | None:
        """None keeps the models that the pool had."""
        return self.model.entry if self.model.currentIndex() < len(self.model.entries) else None

    @property
    def is_complete(self) -> bool:
        needs_currency = self.economy is Economy.MONEY and not self._is_kept
        has_currency = not needs_currency or self.currency.hasAcceptableInput()
        return has_currency and self._fit() is not Fit.NO

    def arguments(self) -> list[str]:
        """With `=`, since a name may start with a dash."""
        words = [f"--model={self.entry.name}"] if self.entry else []
        if self.free_port.isChecked():
            words.append("--port=0")
        if self._is_kept:
            return words
        words.append(f"--economy={self.economy}")
        if self.economy is Economy.MONEY:
            words.append(f"--currency={self.currency.text()}")
        name = one_line(self.name.text(), MAX_NAME_CHARS) or self.name.placeholderText()
        return [*words, f"--name={name}"] if name else words

    def keep_model(self) -> None:
        """No recommendation replaces it from now on."""
        self._model_was_chosen = True

    def show_past(self, computer: str, before: PoolSettings | None) -> None:
        """A pool that this computer has run before comes back as it was."""
        self.name.setPlaceholderText((before and before.name) or computer)
        self._was_open = before is not None and not is_loopback(before.listen)
        if before and before.economy and not self._is_kept:
            self._is_kept = self._model_was_chosen = True
            self.economies[before.economy].setChecked(True)
            self.kept_name.setText(self.name.placeholderText())
            economy = economy_words(before.economy)[0]
            if before.economy is Economy.MONEY:
                words = self.tr("{economy}, in {currency}")
                economy = words.format(economy=economy, currency=before.unit)
            self.kept_economy.setText(economy)
            self.model.addItem(self.tr("The models that it had"))
            self.model.setCurrentIndex(len(self.model.entries))
        self._explain()

    def show_devices(self, devices: Sequence[Device], cores: int) -> None:
        self._devices, self._cores = devices, cores
        if not self._model_was_chosen:
            self.model.setCurrentIndex(self.model.entries.index(best_entry(devices, cores)))
        self._explain()

    def _lay_out(self) -> None:
        grid = QGridLayout()
        grid.setHorizontalSpacing(16)
        grid.setVerticalSpacing(10)
        self._choices = Group(row(*self.economies.values(), self.currency, None, gap=16))
        grid.setColumnStretch(1, 1)
        facts: tuple[tuple[str, QWidget], ...] = (
            (self.tr("Name"), Group(self.name, self.kept_name)),
            (self.tr("Economy"), Group(self._choices, self.kept_economy, self.meaning, gap=2)),
            (self.tr("Model"), Group(self.model, self.fit, gap=4)),
            (self.tr("Lending"), self.lending),
            (self.tr("You control"), self.lending.controls),
        )
        self._titles = [Label(title, "muted", wrap=False) for title, _ in facts]
        for at, (title, (_, part)) in enumerate(zip(self._titles, facts, strict=True)):
            grid.addWidget(title, at, 0, Qt.AlignmentFlag.AlignTop)
            grid.addWidget(part, at, 1)
        self.setLayout(column(self.port_offer, Card(grid), self.outlook, self.at_login, gap=10))
        self.port_offer.hide()

    def _show_what_is_fixed(self) -> None:
        for choice, fact in ((self.name, self.kept_name), (self._choices, self.kept_economy)):
            choice.setVisible(not self._is_kept)
            fact.setVisible(self._is_kept)
        name, economy = (
            (self.kept_name, self.kept_economy) if self._is_kept else (self.name, self.currency)
        )
        # Each title is level with the first line beside it.
        beside = (name, economy, self.model, self.lending.away)
        for title, first in zip(self._titles, beside, strict=False):
            first.ensurePolished()
            text_height = first.fontMetrics().height()
            is_text = isinstance(first, Label)
            title.setMinimumHeight(text_height if is_text else first.sizeHint().height())

    def _fit(self) -> Fit | None:
        entry, devices = self.entry, self._devices
        return fit_here(entry, devices, self._cores) if entry and devices else None

    def _explain(self) -> None:
        entry = self.entry
        self._show_what_is_fixed()
        self.currency.setVisible(self.economy is Economy.MONEY)
        lasting = self.tr("This cannot change later.")
        if self._is_kept:
            lasting = self.tr("Your pool was made with it.")
        self.meaning.setText(f"{economy_words(self.economy)[1]} {lasting}")
        fits = {
            None: self.tr("It needs {memory} of memory."),
            Fit.GPU: self.tr("It needs {memory}, and fits this computer's GPU."),
            Fit.CPU: self.tr("It needs {memory}, and fits this computer without a GPU."),
            Fit.SLOW: self.tr("It needs {memory}, and would be slow on this computer."),
            Fit.NO: self.tr("It needs {memory}, which is too much here. Choose a smaller one."),
        }
        others = self.tr("Nobody else can reach the pool until you invite them.")
        if self._was_open:
            others = self.tr("Its members can reach it again as before.")
        if entry:
            self.fit.setText(fits[self._fit()].format(memory=figures.size(entry.memory_bytes)))
            fetch = self.tr("Lendwatt downloads up to {size} from Hugging Face.")
            others = f"{fetch.format(size=figures.size(entry.download_bytes))} {others}"
        else:
            self.fit.setText(self.tr("One that you choose instead is added, as the default."))
        self.outlook.setText(others)
        self.changed.emit()
