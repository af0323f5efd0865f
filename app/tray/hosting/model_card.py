"""The pool's models: which machines fit each, and adding and removing them."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from agent_core.status import Transfer
from app.fetching import Fetch
from app.reach import admin_path
from app.tray import figures
from app.tray.controller import Controller
from app.tray.dialogs import confirm
from app.tray.hosting.adding import AddModelDialog
from app.tray.hosting.calls import Overview
from app.tray.hosting.parts import Progress
from app.tray.hosting.phrases import who_fits
from app.tray.hosting.rows import Deed, Line, Rows
from app.tray.widgets import Button, Card, Group, Label, Notice, Rule, column, row
from app.tray.words import for_app
from protocol.hosting import PoolModel


class ModelCard(QWidget):
    wanted = Signal(str, str, object)  # a call to make: its method, path and body
    added = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._overview: Overview | None = None
        self._fetch: Fetch | None = None
        self.list, self.progress, self.problem = Rows(), Progress(), Notice()
        self.add_button = Button(self.tr("Add a model…"), self._choose)
        self.cancel_button = Button(self.tr("Cancel"), self._cancel)
        self._coming = Label(kind="heading")
        self._coming.setMinimumWidth(1)
        under_way = row(column(self._coming, self.progress, gap=8), self.cancel_button)
        under_way.setStretch(0, 1)
        self.adding = Group(Rule(), under_way)
        self.adding.hide()
        header = row(Label(self.tr("Models"), "heading"), None, self.add_button)
        self.setLayout(column(header, self.problem, Card(self.list, self.adding), gap=8))

    def present(self, overview: Overview) -> None:
        self._overview = overview
        lines = [self._line(model, overview) for model in overview.pool.models]
        hint = self.tr("The pool answers nothing until you add one.")
        self.list.show_lines(lines or [Line("", self.tr("No model"), hint)])

    def add(self, model: str) -> None:
        def report(transfer: Transfer) -> None:
            self._controller.tasks.on_ui(self, lambda: self._show_progress(transfer))

        failed = self.tr("The model was not added, so try again.")
        self._fetch = fetch = Fetch(self._controller.home, model, failed)
        self.problem.say(None)
        self._coming.setText(model)
        self.progress.show_work(self.tr("Starting…"))
        self.adding.show()
        self.cancel_button.setEnabled(True)
        self.cancel_button.setFocus()
        self.add_button.setEnabled(False)
        self._controller.act(self, lambda: fetch.run(report), self._ended, self._ended)

    def _line(self, model: PoolModel, overview: Overview) -> Line:
        name, size = model.name, figures.size(model.size_bytes)
        is_default = model is overview.pool.models[0] and len(overview.pool.models) > 1
        about = self.tr("The default, {size}.") if is_default else self.tr("{size}.")
        detail = f"{about.format(size=size)} {who_fits(overview.members, name, model.memory_bytes)}"
        spoken = self.tr("Remove {name}").format(name=name)
        remove = Deed(self.tr("Remove"), spoken, partial(self._remove, name))
        # Without any, the pool's next start would download one unasked.
        return Line(name, name, detail, [remove] if len(overview.pool.models) > 1 else [])

    def _choose(self) -> None:
        if self._overview:
            dialog = AddModelDialog(self, self._overview)
            dialog.chosen.connect(self.add)
            dialog.open()

    def _remove(self, name: str) -> None:
        confirm(
            self,
            self.tr("Remove {name} from the pool?").format(name=name),
            self.tr("Answers that it is giving will stop. Its files stay on this computer."),
            self.tr("Remove"),
            lambda: self.wanted.emit("DELETE", admin_path("models", name), None),
            danger=True,
        )

    def _show_progress(self, transfer: Transfer) -> None:
        if not self.cancel_button.isEnabled():
            return
        if transfer.name.startswith("Fetching"):
            self.progress.show_download(transfer)
        else:
            self.progress.show_work(self.tr("Getting the model ready…"), transfer)

    def _cancel(self) -> None:
        if self._fetch:
            self.cancel_button.setEnabled(False)
            self.progress.show_work(self.tr("Stopping…"))
            self._fetch.cancel()

    def _ended(self, why: str | None) -> None:
        self._fetch = None
        self.problem.say(why and for_app(why))
        self.add_button.setEnabled(True)
        if self.cancel_button.hasFocus():
            self.add_button.setFocus()
        self.adding.hide()
        self.added.emit()
