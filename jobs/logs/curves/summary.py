"""A job's curves as one line each, and their last values, which are its final metrics."""

import time
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from core.broadcasts import broadcast
from core.resilience import logging_errors
from jobs.logs.curves.charts import Charts, Run
from jobs.models import Attempt, Job, Metric, Phase

MOST_ATTEMPTS = 32
SECONDS_PER_ROUND = 1.0
BATCH = 50


@dataclass
class Line:
    """A curve over all of a job's attempts. Steps that a retry repeats have the retry's values."""

    axis: str
    last: float | str  # As text if it is not finite.
    notes: list[str]
    x: list[float] = field(default_factory=list)
    y: list[float] = field(default_factory=list)


@dataclass
class Summary:
    lines: dict[str, Line]
    behind: bool  # Part of the log is still unread.


def summarize(job: Job, only: str = "", window: tuple[float, float] | None = None) -> Summary:
    runs = [Run(job, number + 1) for number in range(job.attempt_number)]
    charts = Charts(runs[-MOST_ATTEMPTS:], frozenset())
    lines = {curve["name"]: _line(curve) for curve in charts.curves(only, window)}
    return Summary(lines, charts.behind)


def _line(curve: dict[str, Any]) -> Line:
    line, attempt = Line(curve["axis"], curve["last"], curve["notes"]), None
    for series in curve["series"]:
        if series["attempt"] != attempt and series["x"]:  # An attempt's lowest rank comes first.
            attempt, kept = series["attempt"], bisect_left(line.x, series["x"][0])
            line.x[kept:], line.y[kept:] = series["x"], series["y"]
    return line


def record_due_metrics() -> None:
    """Store the final metrics of the jobs that lack them, the newest first, for about a second."""
    deadline = time.monotonic() + SECONDS_PER_ROUND
    latest = Attempt.objects.filter(job=OuterRef("pk"), number=OuterRef("attempt_number"))
    logs_are_in = Exists(latest.filter(Q(retry__isnull=False) | Q(phase=Phase.RELEASED)))
    due = Job.objects.filter(logs_are_in, metrics_due_at__isnull=False).order_by("-metrics_due_at")
    for job in due.defer("secrets")[:BATCH]:
        summary = Summary({}, behind=False)
        with logging_errors("The final metrics of job %s cannot be read", job.pk):
            summary = summarize(job)
        if not summary.behind:
            _record(job, {name: line.last for name, line in summary.lines.items()})
        if time.monotonic() > deadline:
            return


@transaction.atomic
def _record(job: Job, values: dict[str, float | str]) -> None:
    if (
        Job.objects.filter(pk=job.pk, metrics_due_at=job.metrics_due_at).update(metrics_due_at=None)
        and values
    ):
        job.metrics.all().delete()
        Metric.objects.bulk_create(Metric.rows(job.pk, values))
        broadcast(f"jobs.{job.workspace_id}")
