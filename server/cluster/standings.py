"""Who leads, who is stopping, and where each can be reached. It is pure."""

from collections.abc import Mapping

from protocol.coordinators import CoordinatorInfo
from server.cluster.mesh import Mesh
from server.cluster.messages import Standing


class Standings:
    def __init__(self, mesh: Mesh) -> None:
        self.others: dict[str, Standing] = {}
        self._mesh, self._own = mesh, Standing()
        self._stopped: set[str] = set()  # they keep their seats a moment longer
        self._parted: set[str] = set()
        mesh.handle(Standing, self.others.__setitem__)
        mesh.on_meeting.append(lambda peer: mesh.tell(peer, self._own))
        mesh.on_parting.append(self._on_parting)

    def tell(self, own: Standing) -> None:
        if own != self._own:
            self._own = own
            self._mesh.tell_all(own)

    @property
    def staying(self) -> dict[str, Standing]:
        return {peer: each for peer, each in self.others.items() if not each.draining}

    def describe(self, machines: Mapping[str, int]) -> list[CoordinatorInfo]:
        return [
            CoordinatorInfo(
                id=peer,
                this=False,
                leads=standing.leads,
                draining=standing.draining,
                machines=machines[peer],
                addresses=standing.addresses,
            )
            for peer, standing in self.others.items()
        ]

    def missing(self, seated: set[str]) -> set[str]:
        """Those that are out of touch, and not known to be stopping."""
        return seated - self.others.keys() - self._stopped

    def lost(self, seated: set[str]) -> set[str]:
        """Those of the missing that are not just starting."""
        return self.missing(seated) & self._parted

    def leader(self) -> str | None:
        """One that is cut off from the database cannot see that it has lost the lease."""
        claims = [(each.led_since_s, peer) for peer, each in self.others.items() if each.leads]
        return max(claims)[1] if claims else None

    @property
    def is_deposed(self) -> bool:
        own, leader = self._own, self.leader()
        return bool(own.leads and leader and self.others[leader].led_since_s > own.led_since_s)

    def _on_parting(self, peer: str) -> None:
        self._parted.add(peer)
        if self.others.pop(peer, Standing()).draining:
            self._stopped.add(peer)
