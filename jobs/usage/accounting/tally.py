"""Sums spans up by month, workspace, member and pool."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from statistics import fmean, median

from jobs.usage.accounting.periods import Period
from jobs.usage.accounting.spans import NAMES, Span

GROUPS = ("month", *NAMES)
HOUR = 3600
COST_STEP = Decimal("0.0001")

Names = tuple[str | None, ...]


@dataclass(frozen=True)
class Row:
    """None stands for a figure that is not known, and in `group` for a name that was deleted."""

    group: dict[str, str | None]
    jobs: int
    job_hours: float
    card_hours: float
    waits: int
    mean_wait_seconds: float | None
    median_wait_seconds: float | None
    longest_wait_seconds: float | None
    idle_share: float | None
    measured_share: float | None
    cost: Decimal | None
    unpriced_instance_hours: float


@dataclass
class Sums:
    counted_until: dict[str, float] = field(default_factory=dict)  # By job.
    waits: dict[str, float] = field(default_factory=dict)  # By attempt.
    seconds_by_price: dict[Decimal, float] = field(default_factory=lambda: defaultdict(float))
    job_seconds: float = 0
    card_seconds: float = 0
    unpriced_seconds: float = 0
    measured_seconds: float = 0
    idle_seconds: float = 0

    def add(self, span: Span, start: float, end: float) -> None:
        seconds = end - start
        self.card_seconds += seconds * span.cards
        self.unpriced_seconds += seconds * span.unpriced_instances
        if span.hourly_price is not None:
            self.seconds_by_price[span.hourly_price] += seconds
        # A job that is in two pools at once spends that time once.
        counted = self.counted_until.get(span.job, start)
        if end >= counted:
            self.job_seconds += end - counted if counted > start else seconds
            self.counted_until[span.job] = end

    def to_row(self, group: dict[str, str | None]) -> Row:
        costs = [price * Decimal(seconds) / HOUR for price, seconds in self.seconds_by_price.items()]
        measured, held, waits = self.measured_seconds, self.card_seconds, self.waits.values()
        return Row(
            group=group,
            jobs=len(self.counted_until),
            job_hours=round(self.job_seconds / HOUR, 4),
            card_hours=round(held / HOUR, 4),
            waits=len(waits),
            mean_wait_seconds=round(fmean(waits), 1) if waits else None,
            median_wait_seconds=round(median(waits), 1) if waits else None,
            longest_wait_seconds=round(max(waits), 1) if waits else None,
            idle_share=round(self.idle_seconds / measured, 4) if measured else None,
            measured_share=round(min(measured / held, 1), 4) if held else None,
            cost=sum(costs, Decimal()).quantize(COST_STEP) if costs else None,
            unpriced_instance_hours=round(self.unpriced_seconds / HOUR, 4),
        )


class Tally:
    """Spans must come in the order in which their use began, and last those whose use never did."""

    def __init__(self, period: Period, group_by: Collection[str]) -> None:
        by_month = "month" in group_by
        self._months = {month: month if by_month else None for month, _start, _end in period.months}
        self._parts = [(self._months[month], start, end) for month, start, end in period.months]
        self._named = [name for name in NAMES if name in group_by]
        # The month is None unless the rows are by month.
        self._sums: dict[Names, dict[date | None, Sums]] = defaultdict(lambda: defaultdict(Sums))

    def add(self, span: Span) -> None:
        by_month = self._sums[tuple([getattr(span, name) for name in self._named])]
        # An attempt waits until the last of its pools lets it in, so a later span replaces an earlier's wait.
        for sums in by_month.values():
            sums.waits.pop(span.attempt, None)
        began, ended = span.start, span.end
        if began is None:
            return
        for month, start, end in self._parts:
            if start <= began < end:
                sums = by_month[month]
                sums.add(span, began, max(began, min(ended, end)))
                if span.queued is not None:
                    sums.waits[span.attempt] = max(began - span.queued, 0)
            elif began < start < ended:
                by_month[month].add(span, start, min(ended, end))

    def add_idle(self, month: date, names: Mapping[str, str | None], measured: float, idle: float) -> None:
        """Call it after the last span."""
        if sums := self._sums[tuple(names[name] for name in self._named)].get(self._months[month]):
            sums.measured_seconds += measured
            sums.idle_seconds += idle

    def rows(self) -> list[Row]:
        """Return the months in order, and in each the heaviest use first."""
        rows = [
            sums.to_row(self._group(month, names))
            for names, by_month in self._sums.items()
            for month, sums in by_month.items()
        ]
        return sorted(rows, key=_order)

    def _group(self, month: date | None, names: Names) -> dict[str, str | None]:
        group: dict[str, str | None] = {"month": f"{month:%Y-%m}"} if month else {}
        return group | dict(zip(self._named, names, strict=True))


def _order(row: Row) -> tuple:
    return (
        row.group.get("month"),
        -row.card_hours,
        -row.job_hours,
        [name or "" for name in row.group.values()],
    )
