from datetime import datetime, timedelta
from typing import Literal, Self

from django.utils import timezone
from pydantic import BaseModel

from core.broadcasts import broadcast
from pools.models import Federation

# A test that has not ended by then was lost with its worker.
LIFETIME = timedelta(minutes=4)


class Link(BaseModel):
    source: str
    target: str
    result: Literal["ok", "failed", "untested"]
    detail: str = ""


class ConnectivityReport(BaseModel):
    """The latest test of a federation, as `Federation.probe` stores it."""

    id: str
    started_at: datetime
    finished_at: datetime | None = None
    network: str
    image: str = ""
    pools: list[str]
    servers: dict[
        str, str
    ] = {}  # By pool: where it was, since its settings may come to name another cluster.
    addresses: dict[str, str] = {}
    problems: dict[str, str] = {}  # By pool: why its probe did not run.
    links: list[Link] = []

    @classmethod
    def of(cls, federation: Federation) -> Self | None:
        return cls.model_validate(federation.probe) if federation.probe else None

    @property
    def state(self) -> str:
        if self.finished_at is None:
            return "running" if timezone.now() - self.started_at < LIFETIME else "interrupted"
        return "passed" if all(link.result == "ok" for link in self.links) else "failed"

    def describes(self, federation: Federation) -> bool:
        """Return whether the federation is still the one that was tested."""
        pools = federation.pools.all()
        same = self.network == federation.network and set(self.pools) == {pool.name for pool in pools}
        return same and all(self.servers.get(pool.name, pool.server) == pool.server for pool in pools)

    def outdated(self, federation: Federation) -> bool:
        """Return whether the result says nothing of the federation as it is now."""
        return not self.describes(federation) or (self.state == "passed" and bool(federation.pools_down))

    def matrix(self) -> list[tuple[str, list[Link | None]]]:
        links = {(link.source, link.target): link for link in self.links}
        return [(source, [links.get((source, target)) for target in self.pools]) for source in self.pools]


def store(federation: Federation, report: ConnectivityReport | None) -> None:
    federation.probe = report.model_dump(mode="json") if report else {}
    Federation.objects.filter(pk=federation.pk).update(probe=federation.probe)
    broadcast(federation.broadcast_group)
