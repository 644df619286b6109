"""From measured use to what the overview draws."""

import math
from dataclasses import dataclass
from datetime import datetime

from jobs.home.usage import Hours, Period, Usage

HEIGHT = 100
# So that a job of seconds still shows in a step of hours.
LOWEST_BAR = 3


@dataclass(frozen=True)
class Bar:
    step: int
    start: datetime
    value: float
    height: int


@dataclass(frozen=True)
class Chart:
    pool: str
    of_cards: bool  # A pool in which no card was held is drawn by its jobs.
    top: int
    mean: float
    bars: list[Bar]


def usage_to_charts(usage: Usage, period: Period) -> list[Chart]:
    charts = []
    for pool in sorted(usage.jobs):
        values = usage.cards.get(pool, usage.jobs[pool]).averages()
        top = max(1, math.ceil(max(values)))
        bars = [
            Bar(step, period.start + period.step * step, value, max(LOWEST_BAR, round(HEIGHT * value / top)))
            for step, value in enumerate(values)
            if value
        ]
        charts.append(Chart(pool, pool in usage.cards, top, sum(values) / len(values), bars))
    return charts


def ranked(totals: dict[str, Hours]) -> list[tuple[str, Hours]]:
    return sorted(totals.items(), key=lambda row: (-row[1].cards, -row[1].jobs, row[0]))
