"""The admin API's route for the log of administrative actions."""

from fastapi import APIRouter
from sqlalchemy import Connection

from protocol.admin import Scope
from protocol.console import ACTIONS_PATH, ActionsQuery, AdminAction
from protocol.paging import Page
from server.account import Account
from server.api.declared import declared
from server.api.query import number_in
from server.coordinator import Coordinator
from server.storage import actions, holders

router = APIRouter()


@router.get(ACTIONS_PATH)
@declared(Scope.ACCOUNT)
async def list_actions(
    coordinator: Coordinator, account: Account, query: ActionsQuery
) -> Page[AdminAction]:
    """List administrative actions, the newest first. A member gets only their own."""
    before = number_in(query.after)

    def read(db: Connection) -> Page[AdminAction]:
        member_id = holders.chosen_by(db, account, query.member)
        return actions.page(db, member_id, before, query.limit)

    return await coordinator.database.read(read)
