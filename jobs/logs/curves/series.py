"""One figure of one rank over time, in bounded space."""

import math
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, Final, Self

from jobs.logs.curves.places import Position

MAX_POINTS = 1000
LARGEST = 1e300  # Beyond it, a chart's range could overflow.

# A plain tuple, since there are millions: the report's number from 1, its step, its epoch, its value, and
# the cursor from which reading the log finds it.
Point = tuple[int, int | None, float | None, float, int]
COUNT: Final = 0
STEP: Final = 1
EPOCH: Final = 2
VALUE: Final = 3
CURSOR: Final = 4


def thinned(points: list[Point], limit: int = MAX_POINTS) -> list[Point]:
    """Return the first point, the last, and the lowest and highest of each stretch between them."""
    if len(points) <= limit:
        return points
    # A power of two, so that the stretches of a later thinning are made of whole earlier ones.
    stretch = 2 ** math.ceil(math.log2((points[-1][COUNT] - points[0][COUNT]) / (limit // 2 - 3)))
    kept, value = [points[0]], itemgetter(VALUE)
    for _, group in groupby(points[1:-1], lambda point: point[COUNT] // stretch):
        among = list(group)
        kept += sorted({min(among, key=value), max(among, key=value)}, key=itemgetter(COUNT))
    return [*kept, points[-1]]


@dataclass
class Series:
    """All of its reports name a step, or all only an epoch, or all neither."""

    points: list[Point] = field(default_factory=list)
    count: int = 0
    last: float | str = 0  # As text if it is not finite, which JSON cannot carry.
    changes: int = 0  # How often the value differed from the one before.
    process: int | None = None  # The one that it follows, where lines are labelled.
    averaged_until: int = 0  # The count up to which points are means, as the first release stored them.
    # What the reports have shown of their steps and epochs:
    total: int = 0
    first_epoch: int | None = None
    highest_step: int = 0
    has_step_zero: bool = False
    has_every_step: bool = False
    has_repeats: bool = False  # Several processes report each step.
    steps_restart: bool = False  # With each epoch.
    steps_disordered: bool = False
    epochs_disordered: bool = False

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return replace(cls(**data), points=list(map(tuple, data["points"])))

    def copy(self, last_points: int = 0) -> Self:
        return replace(self, points=self.points[-last_points:])

    def add(self, value: float, place: Position, cursor: int, replaces: bool = False) -> None:
        last = value if math.isfinite(value) else str(value)
        if self.count and last != self.last:
            self.changes += 1
        self.last = last
        if not abs(value) < LARGEST:  # NaN is not less than anything.
            return
        step, epoch, points = place.step, place.epoch, self.points
        if points:
            _, last_step, last_epoch, _, _ = points[-1]
            if step == last_step and epoch == last_epoch and (replaces or step is not None):
                self.has_repeats |= not replaces
                points[-1] = (self.count, step, epoch, value, cursor)
                return
            if self.has_repeats and len(points) > 1 and points[-2][STEP:VALUE] == (step, epoch):
                return  # A process that lags behind the others.
            self._note_order(step, epoch, last_step, last_epoch)
        if step is not None:
            if place.total > self.total:
                self.total = place.total
            if step > self.highest_step:
                self.highest_step = step
            if not step:
                self.has_step_zero = True
            if place.first_epoch is not None:
                self.first_epoch = place.first_epoch
        self.count += 1
        points.append((self.count, step, epoch, value, cursor))

    def thin(self) -> None:
        if len(self.points) > 2 * MAX_POINTS:
            self.points = [*thinned(self.points[:-1]), self.points[-1]]

    def _note_order(
        self, step: int | None, epoch: float | None, last_step: int | None, last_epoch: float | None
    ) -> None:
        later_epoch = epoch is not None and last_epoch is not None and abs(epoch) > abs(last_epoch)
        self.epochs_disordered |= not later_epoch
        if step is None or last_step is None:
            return
        if step == last_step + 1:
            self.has_every_step = True
        elif step <= last_step and later_epoch:
            self.steps_restart = True
        elif step <= last_step:
            self.steps_disordered = True
