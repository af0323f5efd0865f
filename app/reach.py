"""Which pool a command talks to: that of `--url`, or this home's own, or the one it joined."""

from urllib.parse import quote, urlencode

from agent_core.home import Home
from agent_core.pool.client import PoolClient
from agent_core.pool.membership import MembershipFile
from agent_core.pool.route import Unreachable, find_route
from agent_core.vault import Vault
from app.pool_settings import OPERATOR_KEY, read_settings
from app.remote import Afar, remote_pool
from protocol.address import LOOPBACK_HOST, Address
from protocol.errors import LendwattError


def own_pool(home: Home) -> PoolClient | None:
    settings = read_settings(home)
    if settings is None or isinstance(home, Afar):
        return None
    try:
        route = find_route([Address(LOOPBACK_HOST, settings.port, tls=False)], settings.fingerprint)
    except Unreachable:
        return None
    if not (api_key := Vault(home).get(OPERATOR_KEY)) and not home.runs("coordinator"):
        return None  # this home has a restored copy, and it is the original that answered
    return PoolClient(route, api_key or "")


def joined_pool(home: Home) -> PoolClient | None:
    if contact := MembershipFile(home).contact():
        return PoolClient(find_route(contact.addresses, contact.fingerprint), contact.api_key or "")
    return None


def reach_pool(home: Home) -> PoolClient:
    if isinstance(home, Afar):
        return remote_pool(home)
    if client := own_pool(home) or joined_pool(home):
        return client
    raise LendwattError(
        "No pool is running here, so start one with `lendwatt up` or join one with "
        "`lendwatt join INVITE`."
    )


def admin_path(collection: str, name: str) -> str:
    """The route of one member, machine, key, invite or model, whatever its name contains."""
    return f"/admin/{collection}/{quote(name, safe='')}"


def with_query(path: str, **values: str | int | None) -> str:
    """Empty and false values are left out."""
    query = urlencode({k: "true" if v is True else v for k, v in values.items() if v})
    return f"{path}?{query}" if query else path
