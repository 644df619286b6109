"""Calendar months, and the stretch of time that a report covers. A month is its first day, in UTC."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

TIME_ZONE = "UTC"
MOST_STEPS = 100
STEPS = [timedelta(minutes=20), *(timedelta(hours=hours) for hours in (1, 2, 8, 24, 72, 168, 336))]


def month_of(moment: datetime) -> date:
    return moment.astimezone(UTC).date().replace(day=1)


def add_months(month: date, count: int) -> date:
    years, index = divmod(month.month - 1 + count, 12)
    return date(month.year + years, index + 1, 1)


def start_of(month: date) -> datetime:
    return datetime(month.year, month.month, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    """From `start` until just before `end`, which is not in the future."""

    start: datetime
    end: datetime

    @classmethod
    def of_months(cls, first: date, last: date, now: datetime) -> "Period":
        return cls(start_of(first), min(start_of(add_months(last, 1)), now))

    @cached_property
    def months(self) -> list[tuple[date, float, float]]:
        """Each month that it touches, with the start and the end of its part, in seconds since 1970."""
        found, month = [], month_of(self.start)
        while start_of(month) < self.end:
            following = add_months(month, 1)
            start, end = max(start_of(month), self.start), min(start_of(following), self.end)
            found.append((month, start.timestamp(), end.timestamp()))
            month = following
        return found

    @cached_property
    def step(self) -> timedelta:
        """The width of a chart's bar."""
        return next((step for step in STEPS if step * MOST_STEPS >= self.end - self.start), STEPS[-1])

    @cached_property
    def length(self) -> float:
        """In steps. The last may be incomplete."""
        return (self.end - self.start) / self.step

    @property
    def steps(self) -> int:
        return math.ceil(self.length)
