"""What running jobs use now, beside what they reserved, for lists and the pool's page."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from jobs.models import UsageSummary


@dataclass(frozen=True)
class Totals:
    """Each is None unless it is known for some instance."""

    cpu_used: float | None
    cpu_reserved: float | None
    memory_used: float | None
    memory_reserved: float | None
    utilization: float | None
    idle_since: datetime | None = None

    @classmethod
    def of(cls, parts: Iterable[dict[str, float]], idle_since: datetime | None = None) -> "Totals":
        parts = list(parts)

        def total(name: str) -> float | None:
            values = [each[name] for each in parts if name in each]
            return sum(values) if values else None

        count = total("accelerators")
        busy = sum(each.get("utilization", 0) * each.get("accelerators", 0) for each in parts)
        names = ("cpu_used", "cpu_reserved", "memory_used", "memory_reserved")
        amounts = {name: total(name) for name in names}
        return cls(**amounts, utilization=busy / count if count else None, idle_since=idle_since)


def of_jobs(job_ids: Iterable[str]) -> dict[str, Totals]:
    job_ids = list(job_ids)
    if not job_ids:
        return {}
    summaries = UsageSummary.objects.current().filter(attempt__job__in=job_ids)
    rows = summaries.values_list("attempt__job", "pools", "idle_since")
    return {job_id: Totals.of(pools.values(), idle_since) for job_id, pools, idle_since in rows if pools}


def of_pool(name: str) -> tuple[Totals, dict[str, Totals]]:
    """Return the pool's, and each of its jobs'."""
    summaries = UsageSummary.objects.current().filter(pools__has_key=name)
    rows = list(summaries.values_list("attempt__job", "pools", "idle_since"))
    by_job = {job_id: Totals.of([pools[name]], idle_since) for job_id, pools, idle_since in rows}
    return Totals.of(pools[name] for _job_id, pools, _idle_since in rows), by_job
