from datetime import datetime, timedelta
from typing import Literal, Self

from django.utils import timezone
from pydantic import BaseModel

from accounts.hints import hint
from pools.models import Federation

# A test that has not ended by then was lost with its worker.
LIFETIME = timedelta(minutes=4)


class Link(BaseModel):
    source: str
    target: str
    result: Literal["ok", "failed", "untested"]
    detail: str = ""


class Report(BaseModel):
    """The latest test of a federation, as `Federation.probe` stores it."""

    id: str
    started_at: datetime
    finished_at: datetime | None = None
    network: str
    image: str = ""
    pools: list[str]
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

    def matrix(self) -> list[tuple[str, list[Link | None]]]:
        links = {(link.source, link.target): link for link in self.links}
        return [(source, [links.get((source, target)) for target in self.pools]) for source in self.pools]


def store(federation: Federation, report: Report | None) -> None:
    federation.probe = report.model_dump(mode="json") if report else {}
    Federation.objects.filter(pk=federation.pk).update(probe=federation.probe)
    hint(federation.hint_group)
