"""When this computer lends: the choice that both a joining member and a host make."""

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QRadioButton, QWidget

from agent_core.home import Home
from agent_core.owner.pause import write_pause
from agent_core.owner.policy import Policy
from agent_core.owner.settings import Settings, When
from agent_core.owner.settings_file import SettingsFile
from app.tray.figures import plain_number
from app.tray.widgets import Label, column, row


class LendingChoice(QWidget):
    """Its buttons are its own children, and so exclude no other choice on the form."""

    def __init__(self) -> None:
        super().__init__()
        self.away = QRadioButton(QCoreApplication.translate("Consent", "Lend when I am away"))
        self.always = QRadioButton(QCoreApplication.translate("Consent", "Lend always"))
        self.meaning = Label(kind="muted")
        self.controls = Label()  # for the form to place
        self._settings, self._was_chosen = Settings(), False
        self.setLayout(column(row(self.away, self.always, None, gap=16), self.meaning, gap=4))
        self.away.toggled.connect(self._explain)
        for button in (self.away, self.always):
            button.clicked.connect(self._keep)
        self.show_settings(self._settings)

    @property
    def when(self) -> When:
        return "always" if self.always.isChecked() else "away"

    def show_settings(self, settings: Settings, afresh: bool = False) -> None:
        self._settings = settings
        if afresh or not self._was_chosen:
            (self.always if settings.when == "always" else self.away).setChecked(True)
        controls = QCoreApplication.translate(
            "Consent",
            "Pause or leave at any time. Work gives way to games, and keeps under {ceiling} °C. "
            "Hours and limits are in Settings.",
        )
        self.controls.setText(controls.format(ceiling=plain_number(settings.max_temperature_c)))
        self._explain()

    def obey(self, policy: Policy) -> None:
        for button in (self.away, self.always):
            button.setEnabled(not policy.fixes("when"))

    def _keep(self) -> None:
        self._was_chosen = True

    def _explain(self) -> None:
        if self.always.isChecked():
            words = QCoreApplication.translate(
                "Consent", "Others' requests run while you work, too, which you may notice."
            )
        else:
            words = QCoreApplication.translate(
                "Consent",
                "Nothing runs for others while you sit here. Lending starts when you lock the "
                "screen or after {minutes} min without input, and stops when you are back.",
            )
        self.meaning.setText(words.format(minutes=plain_number(self._settings.away_after_minutes)))


def keep_choice(home: Home, when: When, usual: When) -> None:
    """It blocks. A flag would not do: the agent comes back at login without its flags."""
    home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = SettingsFile(home)
    if (file.read().when or usual) != when:
        file.change("when", when)
    write_pause(home, None)
