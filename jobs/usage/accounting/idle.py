"""Counts idle time as the samples arrive. Later they are merged, expire, or go with their job."""

from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime

from jobs.models import IdleTime
from jobs.models.usage import STALE_SECONDS
from jobs.usage.accounting.periods import month_of
from jobs.usage.samples import Activity, Sample
from pools.models import Allocation


class IdleCounter:
    """An attempt's running totals. It goes on from those that an earlier watcher has saved."""

    def __init__(self) -> None:
        self.allocations: dict[str, int] = {}  # By pool.
        self.totals: dict[tuple[int, date], tuple[float, float]] = {}  # Measured and idle seconds.

    def add(self, pool: str, sample: Sample, previous: Sample | None) -> None:
        known = [each.activity for each in sample.accelerators if each.activity is not Activity.UNKNOWN]
        if not known or pool not in self.allocations:
            return
        # Cards are read at one moment, which says nothing of a long gap before it.
        seconds = min(sample.seconds, STALE_SECONDS)
        if previous:  # The job's own container reports `seconds`.
            seconds = max(0, min(seconds, sample.time - previous.time))
        key = self.allocations[pool], month_of(datetime.fromtimestamp(sample.time, UTC))
        measured, idle = self.totals.get(key, (0, 0))
        self.totals[key] = measured + seconds * len(known), idle + seconds * known.count(Activity.IDLE)


def load(attempt_ids: Collection[int]) -> dict[int, IdleCounter]:
    counters = {pk: IdleCounter() for pk in attempt_ids}
    held, attempt_of = Allocation.objects.filter(attempt__in=attempt_ids, cards__gt=0), {}
    for attempt_id, pool, pk in held.values_list("attempt", "pool__name", "pk"):
        counters[attempt_id].allocations[pool], attempt_of[pk] = pk, attempt_id
    for each in IdleTime.objects.filter(allocation__in=attempt_of):
        totals = counters[attempt_of[each.allocation_id]].totals
        totals[each.allocation_id, each.month] = each.measured_seconds, each.idle_seconds
    return counters


def save(counters: Iterable[IdleCounter]) -> None:
    IdleTime.objects.bulk_create(
        [
            IdleTime(allocation_id=allocation, month=month, measured_seconds=measured, idle_seconds=idle)
            for counter in counters
            for (allocation, month), (measured, idle) in counter.totals.items()
        ],
        update_conflicts=True,
        unique_fields=["allocation", "month"],
        update_fields=["measured_seconds", "idle_seconds"],
    )
