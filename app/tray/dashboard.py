"""The list of pages, and the one that is open."""

import importlib

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QListWidget, QScrollArea, QStackedWidget, QWidget

from app.tray.banner import Banner
from app.tray.controller import Controller
from app.tray.pages.page import Page
from app.tray.role import Role
from app.tray.sharing import Sharing
from app.tray.snapshot import Snapshot
from app.tray.widgets import Label, Notice, column, row
from protocol.money import Economy

_NAME_INDENT = 10  # as the pages' titles are
_NAME_WIDTH = 160


class Dashboard(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        # Each is a module under `pages`, with a class such as `EarningsPage`.
        self._titles = {
            "earnings": self.tr("Earnings"),
            "machine": self.tr("Machine"),
            "models": self.tr("Models"),
            "use": self.tr("Use the pool"),
            "hosting": self.tr("Your pool"),
            "settings": self.tr("Settings"),
        }
        self._pages: dict[str, tuple[Page, QScrollArea]] = {}
        self._stack, self._list, sidebar = QStackedWidget(), QListWidget(), QFrame()
        self._list.setProperty("kind", "pages")
        self._list.setAccessibleName(self.tr("Pages"))
        self._list.addItems(list(self._titles.values()))
        for at in range(self._list.count()):  # or a row may be laid out before it is styled
            self._list.item(at).setSizeHint(QSize(0, self.fontMetrics().height() + 20))
        self._list.currentRowChanged.connect(lambda at: self.open(list(self._titles)[at]))
        sidebar.setProperty("kind", "sidebar")
        sidebar.setFixedWidth(200)
        self.sharing, self.banner = Sharing(controller), Banner(controller)
        self.sharing.failed.connect(self.banner.complain)
        self.banner.complain(None)
        self.pool_name = Label(kind="heading", wrap=False)
        self.pool_name.setContentsMargins(_NAME_INDENT, 12, 0, 0)
        self.set_up_by = Notice("muted")
        self.set_up_by.setContentsMargins(_NAME_INDENT, 0, 0, 0)
        sidebar.setLayout(side := column(self.pool_name, self.set_up_by, self._list, self.sharing))
        side.setContentsMargins(12, 16, 12, 12)
        self.setLayout(row(sidebar, column(self.banner, self._stack, gap=0), gap=0))
        self.setFocusProxy(self._list)
        controller.changed.connect(self._present)
        self._present(controller.snapshot)

    def open(self, name: str) -> Page:
        if name not in self._pages:
            module = importlib.import_module(f"app.tray.pages.{name}")
            page, frame = getattr(module, f"{name.title()}Page")(self._controller), QScrollArea()
            frame.setWidgetResizable(True)
            frame.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            frame.setWidget(page)
            self._stack.addWidget(frame)
            self._pages[name] = page, frame
        self._list.setCurrentRow(list(self._titles).index(name))
        self._stack.setCurrentWidget(self._pages[name][1])
        return self._pages[name][0]

    def _present(self, snapshot: Snapshot) -> None:
        hosting = list(self._titles).index("hosting")
        self._list.setRowHidden(hosting, snapshot.role is not Role.HOST)
        free = snapshot.earnings and snapshot.earnings.earnings.economy is Economy.FREE
        self._list.item(0).setText(self.tr("Contribution") if free else self._titles["earnings"])
        managed = self.tr("Set up by {organisation}").format(
            organisation=snapshot.policy.organisation
        )
        self.set_up_by.say(managed if snapshot.policy.says_anything else None)
        name = snapshot.pool_name or ""
        self.pool_name.ensurePolished()
        self.pool_name.setText(
            self.pool_name.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, _NAME_WIDTH)
        )
        self.pool_name.setAccessibleName(self.tr("Pool: {pool}").format(pool=name))
