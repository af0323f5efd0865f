"""First run's other way on: a pool on this computer."""

import logging
import re

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent

from agent_core.hardware.cpu import usable_cores
from agent_core.home import Home
from agent_core.lending.survey import confinement_for
from agent_core.owner.settings import Settings
from agent_core.owner.settings_file import SettingsFile
from agent_core.pool.membership import host_name
from agent_core.workers.process import probe_devices
from app.pool_settings import PoolSettings, read_settings
from app.tether import Fault
from app.tray import autostart
from app.tray.controller import Controller
from app.tray.first_run.screen import Screen
from app.tray.hosting.calls import Calls
from app.tray.hosting.parts import Progress
from app.tray.hosting.start_form import StartForm
from app.tray.lending import keep_choice
from app.tray.role import Role
from app.tray.snapshot import Snapshot
from app.tray.widgets import Button, Card, Label, Notice, column, row
from app.tray.words import for_app
from backends.worker.messages import Device

_ASK_EVERY_MS = 300
_PORT_TAKEN = re.compile(r"Port (\d+) is in use")

log = logging.getLogger(__name__)


class StartPool(Screen):
    back = Signal()
    finished = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._calls = Calls(controller.home)
        self._starting = self._asking = self._looked = False
        self._timer = QTimer(self, interval=_ASK_EVERY_MS)
        self._timer.timeout.connect(self._ask_if_ready)
        self.title = Label(self.tr("Start a pool on this computer"), "title")
        self.problem, self.form, self.progress = Notice(), StartForm(), Progress()
        self.subtitle = Notice("muted")
        self.back_button = Button(self.tr("Back"), self.back.emit)
        self.start_button = Button(self.tr("Start pool"), self._start, "primary")
        self.cancel_button = Button(self.tr("Cancel"), lambda: self._give_up(None))
        self._model = Label(kind="heading")
        self._working = Card(self._model, self.progress)
        buttons = row(self.back_button, None, self.cancel_button, self.start_button)
        heading = column(self.title, self.subtitle, gap=2)
        self.lay_out(heading, self.problem, self.form, self._working, buttons=buttons)
        self._show_working(False)
        self.form.changed.connect(lambda: self.start_button.setEnabled(self.form.is_complete))
        self.form.name.returnPressed.connect(self.start_button.click)
        controller.changed.connect(self._present)

    def showEvent(self, event: QShowEvent) -> None:
        if self._looked:
            return
        self._looked, home, run = True, self._controller.home, self._controller.tasks.run
        self.form.name.setFocus()
        run(
            self,
            lambda: (host_name(), read_settings(home), SettingsFile(home).in_force()[0]),
            lambda past: self._show_past(*past),
            self._complain,
        )
        run(
            self,
            lambda: (_devices(home), usable_cores()),
            lambda found: self.form.show_devices(*found),
            self._complain,
        )

    def _show_past(self, computer: str, before: PoolSettings | None, owner: Settings) -> None:
        self.form.show_past(computer, before)
        self.form.lending.show_settings(owner)
        self.form.lending.obey(self._controller.snapshot.policy)
        if before and before.economy:
            self.title.setText(self.tr("Start your pool again"))
            self.subtitle.say(
                self.tr("It comes back with the same name, economy and port, and its members.")
            )
            self.form.model.setFocus()

    def _start(self) -> None:
        def start() -> None:
            keep_choice(self._controller.home, when, usual="always")
            self._controller.become(Role.HOST, arguments)

        def under_way(_: None) -> None:
            self._starting = True
            self.cancel_button.setEnabled(True)
            self.cancel_button.setFocus()
            self._timer.start()

        arguments, when, entry = self.form.arguments(), self.form.lending.when, self.form.entry
        self.form.keep_model()
        self.problem.say(None)
        self._model.setText(entry.name if entry else self.form.kept_name.text())
        self.progress.show_work(self.tr("Starting…"))
        self._show_working(True)
        self._controller.act(self, start, under_way, self._return)

    def _present(self, snapshot: Snapshot) -> None:
        if not self._starting:
            return
        if snapshot.trouble:
            self._give_up(self._cause(snapshot))
        elif (status := snapshot.status) and status.download:
            self.progress.show_download(status.download)
        elif status and status.base_url:
            self.progress.show_work(self.tr("Loading the model…"))
        elif status:
            self.progress.show_work(self.tr("Getting the model ready…"))

    def _cause(self, snapshot: Snapshot) -> str:
        if snapshot.fault is Fault.CRASHED:
            return self.tr("The pool stopped as it was starting. Try again, or try another model.")
        return snapshot.trouble or ""

    def _ask_if_ready(self) -> None:
        """An agent that answers is not enough: the model may yet fail to load."""

        def told(ready: bool) -> None:
            self._asking = False
            if ready and self._starting:
                self._finish()

        status = self._controller.snapshot.status
        if status and status.base_url and not self._asking:
            self._asking = True
            run = self._controller.tasks.run
            run(self, lambda: self._calls.describe().ready, told, lambda _: told(False))

    def _finish(self) -> None:
        def finish(why_not: str | None) -> None:
            if why_not:  # the pool runs all the same, and Settings shows the truth
                log.warning("Start at login was not set: %s", why_not)
            self._show_working(False)
            self.finished.emit()

        self._stop_waiting()
        home, on = self._controller.home, self.form.at_login.isChecked()
        self._controller.act(self, lambda: autostart.set_on(home, on), finish, finish)

    def _give_up(self, why: str | None) -> None:
        self._stop_waiting()
        self.progress.show_work(self.tr("Stopping…"))
        become = self._controller.become
        self._controller.act(self, lambda: become(None), lambda _: self._return(why), self._return)

    def _stop_waiting(self) -> None:
        self._starting = False
        self._timer.stop()
        self.cancel_button.setEnabled(False)

    def _return(self, why: str | None) -> None:
        self._complain(why)
        self._show_working(False)
        self.start_button.setFocus()

    def _complain(self, why: str | None) -> None:
        if why and (taken := _PORT_TAKEN.match(why)):
            why = self.tr("Another program has the pool's port, {port}. Close it, and try again.")
            why = why.format(port=taken[1])
            self.form.port_offer.show()
        # Only a running pool can be given a file.
        self.problem.say(why and for_app(why).replace(" or use a local file", ""))

    def _show_working(self, working: bool) -> None:
        self.cancel_button.setEnabled(False)
        for part in (self.form, self.back_button, self.start_button):
            part.setVisible(not working)
        self._working.setVisible(working)
        self.cancel_button.setVisible(working)


def _devices(home: Home) -> list[Device]:
    """As the pool will see them: a GPU that the engine cannot use is no help."""
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    settings, _ = SettingsFile(home).in_force()
    return probe_devices((), confinement_for(home, settings.sandbox))
