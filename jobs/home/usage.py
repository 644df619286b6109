"""What was held, where and by whom, over a period. Pure: it works from spans of time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

HOUR = timedelta(hours=1)


class Span(NamedTuple):
    """One attempt's stay in one pool."""

    pool: str
    workspace: str
    user: str | None
    cards: int
    start: datetime
    end: datetime | None


@dataclass(frozen=True)
class Period:
    end: datetime
    step: timedelta
    steps: int

    @property
    def start(self) -> datetime:
        return self.end - self.step * self.steps

    def position(self, moment: datetime) -> float:
        """In steps from the start, and within the period."""
        return min(max((moment - self.start) / self.step, 0), self.steps)


class Series:
    """The average of a level over each step. Adding a span costs the same however long it is."""

    def __init__(self, steps: int) -> None:
        self._changes = [0.0] * (steps + 2)

    def add(self, start: float, end: float, level: int) -> None:
        for position, change in ((start, level), (end, -level)):
            step, fraction = int(position), position % 1
            self._changes[step] += change * (1 - fraction)
            self._changes[step + 1] += change * fraction

    def averages(self) -> list[float]:
        return [abs(round(level, 6)) for level in accumulate(self._changes[:-2])]


@dataclass
class Hours:
    cards: float = 0
    jobs: float = 0


@dataclass
class Usage:
    cards: dict[str, Series]
    jobs: dict[str, Series]
    by_workspace: dict[str, Hours] = field(default_factory=lambda: defaultdict(Hours))
    by_user: dict[str, Hours] = field(default_factory=lambda: defaultdict(Hours))


def measure(spans: Iterable[Span], period: Period) -> Usage:
    usage = Usage(defaultdict(lambda: Series(period.steps)), defaultdict(lambda: Series(period.steps)))
    for span in spans:
        start, end = period.position(span.start), period.position(span.end or period.end)
        if end <= start:
            continue
        usage.jobs[span.pool].add(start, end, 1)
        if span.cards:
            usage.cards[span.pool].add(start, end, span.cards)
        hours = (end - start) * (period.step / HOUR)
        for total in (usage.by_workspace[span.workspace], usage.by_user[span.user or ""]):
            total.cards += hours * span.cards
            total.jobs += hours
    return usage
