"""From what pools held to the charts of the overview and the usage page."""

import math
from dataclasses import dataclass
from datetime import datetime

from accounts.models import User
from jobs.usage.accounting import capacity
from jobs.usage.accounting.capacity import Stretch
from jobs.usage.accounting.levels import Levels
from pools.access import visible_pools

HEIGHT = 100
# So that a job of seconds still shows in a step of hours.
LOWEST_BAR = 3


@dataclass(frozen=True)
class Bar:
    step: int
    start: datetime
    value: float
    width: float
    height: int


@dataclass(frozen=True)
class Capacity:
    """What is known of it in the period."""

    least: int
    most: int
    has_gaps: bool
    shared: bool
    path: str  # In SVG.


@dataclass(frozen=True)
class Chart:
    pool: str | None
    of_cards: bool  # A pool in which no card was held is drawn by its jobs.
    top: int
    mean: float
    bars: list[Bar]
    capacity: Capacity | None


def levels_to_charts(levels: Levels, viewer: User) -> list[Chart]:
    """Return one for each pool. Pools may share nodes, so their capacities are never added up."""
    period, charts = levels.period, []
    capacities = capacity.history(visible_pools(viewer), period)
    for pool in sorted(levels.jobs, key=lambda name: (name is None, name)):
        of_cards = pool in levels.cards
        series = levels.cards[pool] if of_cards else levels.jobs[pool]
        stretches = capacities.get(pool, []) if pool and of_cards else []
        values = series.averages()
        top = max(1, math.ceil(max(values)), *(each.cards for each in stretches))
        bars = [
            Bar(
                step=step,
                start=period.start + period.step * step,
                value=value,
                width=0.8 * min(1, period.length - step),
                height=max(LOWEST_BAR, round(HEIGHT * value / top)),
            )
            for step, value in enumerate(values)
            if value
        ]
        line = _capacity(stretches, top, period.length) if stretches else None
        charts.append(Chart(pool, of_cards, top, series.mean(), bars, line))
    return charts


def _capacity(stretches: list[Stretch], top: int, length: float) -> Capacity:
    path, reached = [], None
    for each in stretches:
        move = "L" if each.start == reached else "M"
        path.append(f"{move}{each.start:.3f} {-HEIGHT * each.cards / top:.1f}H{each.end:.3f}")
        reached = each.end
    return Capacity(
        least=min(each.cards for each in stretches),
        most=max(each.cards for each in stretches),
        has_gaps=not math.isclose(sum(each.end - each.start for each in stretches), length),
        shared=any(each.shared for each in stretches),
        path="".join(path),
    )
