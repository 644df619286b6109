"""The usage report, as the page, the API and the CSV file share it."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet, Sum

from jobs.models import IdleTime
from jobs.usage.accounting.periods import Period
from jobs.usage.accounting.spans import NAMES, Collector, read_spans
from jobs.usage.accounting.tally import Row, Sums, Tally
from pools.models import Allocation


@dataclass(frozen=True)
class Report:
    group_by: Sequence[str]
    rows: list[Row]
    total: Row  # Not the sum of the rows: a job may be in several.


def make_report(
    allocations: QuerySet[Allocation], period: Period, group_by: Sequence[str], *others: Collector
) -> Report:
    """`period` must begin with a month, since idle time is kept by month. `others` get the spans too."""
    tallies = grouped, whole = Tally(period, group_by), Tally(period, ())
    read_spans(allocations, period, *tallies, *others)
    idle_times = (
        IdleTime.objects.filter(allocation__in=allocations, month__in=[each[0] for each in period.months])
        .values_list("month", *(f"allocation__{path}" for path in NAMES.values()))
        .annotate(Sum("measured_seconds"), Sum("idle_seconds"))
    )
    for month, *names, measured, idle in idle_times:
        for tally in tallies:
            tally.add_idle(month, dict(zip(NAMES, names, strict=True)), measured, idle)
    [total] = whole.rows() or [Sums().to_row({})]
    return Report(group_by, grouped.rows(), total)
