"""Choosing another model for the pool."""

from PySide6.QtCore import QCoreApplication, Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QRadioButton, QWidget

from app.tray import figures
from app.tray.hosting.calls import Overview
from app.tray.hosting.parts import CatalogBox, Sheet
from app.tray.hosting.phrases import who_fits
from app.tray.widgets import Button, Group, Label, row


class AddModelDialog(Sheet):
    chosen = Signal(str)

    def __init__(self, parent: QWidget, overview: Overview) -> None:
        super().__init__(parent, QCoreApplication.translate("Hosting", "Add a model"))
        self._overview = overview
        self.from_catalog = QRadioButton(self.tr("Catalog"))
        self.from_hub = QRadioButton(self.tr("Hugging Face"))
        self.from_file = QRadioButton(self.tr("This computer"))
        self.catalog = CatalogBox(
            frozenset(model.name for model in overview.pool.models), any_task=True
        )
        self.catalog.setAccessibleName(self.tr("Model"))
        self.repository = QLineEdit(placeholderText=self.tr("owner/name, or owner/name:Q4_K_M"))
        self.repository.setAccessibleName(self.tr("Repository"))
        self.path = QLineEdit(placeholderText=self.tr("A GGUF file or a model's folder"))
        self.path.setAccessibleName(self.tr("File or folder"))
        self.hint = Label(kind="muted")
        self._file = Group(row(self.path, Button(self.tr("Browse…"), self._browse), gap=8))
        self.add_button = Button(self.tr("Add"), self._add, "primary")
        self.add_button.setDefault(True)
        self.body.addLayout(row(self.from_catalog, self.from_hub, self.from_file, None, gap=16))
        self.body.addWidget(Group(self.catalog, self.repository, self._file, self.hint, gap=8))
        cancel = Button(self.tr("Cancel"), self.reject)
        self.body.addLayout(row(None, cancel, self.add_button, gap=8))
        self.from_catalog.setEnabled(bool(self.catalog.entries))
        (self.from_catalog if self.catalog.entries else self.from_hub).setChecked(True)
        for source in (self.from_catalog, self.from_hub, self.from_file):
            source.clicked.connect(self._explain)
        self.catalog.currentIndexChanged.connect(self._explain)
        self.repository.textChanged.connect(self._explain)
        self.path.textChanged.connect(self._explain)
        self._explain()

    def _model(self) -> str:
        if self.from_catalog.isChecked():
            return self.catalog.entry.name
        return (self.repository if self.from_hub.isChecked() else self.path).text().strip()

    def _explain(self) -> None:
        self.catalog.setVisible(self.from_catalog.isChecked())
        self.repository.setVisible(self.from_hub.isChecked())
        self._file.setVisible(self.from_file.isChecked())
        self.add_button.setEnabled(bool(self._model()))
        if self.from_catalog.isChecked():
            entry = self.catalog.entry
            needs = self.tr("It needs {memory} of memory.")
            fits = who_fits(self._overview.members, entry.name, entry.memory_bytes)
            self.hint.setText(f"{needs.format(memory=figures.size(entry.memory_bytes))} {fits}")
        else:
            self.hint.setText(
                self.tr("Members' computers get a copy, so check that its licence allows that.")
            )

    def _browse(self) -> None:
        dialog = QFileDialog(self, self.tr("Choose a model"), "", self.tr("Models (*.gguf)"))
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(self.path.setText)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _add(self) -> None:
        self.chosen.emit(self._model())
        self.accept()
