"""How many cards and jobs each pool held in each step of a period."""

from collections import defaultdict
from itertools import accumulate

from jobs.usage.accounting.periods import Period
from jobs.usage.accounting.spans import Span


class StepAverages:
    """The average of a level over each step. Adding a span costs the same however long it is."""

    def __init__(self, period: Period) -> None:
        self._period = period
        self._changes = [0.0] * (period.steps + 2)

    def add(self, start: float, end: float, level: int) -> None:
        """`start` and `end` count steps from the period's start."""
        for position, change in ((start, level), (end, -level)):
            step, fraction = int(position), position % 1
            self._changes[step] += change * (1 - fraction)
            self._changes[step + 1] += change * fraction

    def averages(self) -> list[float]:
        levels = enumerate(accumulate(self._changes[:-2]))
        return [abs(round(level / min(1, self._period.length - step), 6)) for step, level in levels]

    def mean(self) -> float:
        return sum(accumulate(self._changes[:-2])) / self._period.length


class Levels:
    def __init__(self, period: Period) -> None:
        self.period = period
        self.cards: dict[str | None, StepAverages] = defaultdict(lambda: StepAverages(period))
        self.jobs: dict[str | None, StepAverages] = defaultdict(lambda: StepAverages(period))
        self._start, self._step = period.start.timestamp(), period.step.total_seconds()

    def add(self, span: Span) -> None:
        if span.start is None:
            return
        start = max((span.start - self._start) / self._step, 0)
        end = min((span.end - self._start) / self._step, self.period.length)
        if start < end:
            self.jobs[span.pool].add(start, end, 1)
            if span.cards:
                self.cards[span.pool].add(start, end, span.cards)
