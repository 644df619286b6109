"""One figure of one rank over time, in bounded space."""

import math
from dataclasses import dataclass, field, replace

MAX_POINTS = 1000
LARGEST = 1e300  # Beyond it, taking a mean could overflow.


@dataclass
class Series:
    """Past MAX_POINTS, each point is the mean of `span` reports in a row."""

    axis: str
    last: float | str = 0  # As text if it is not finite, which JSON cannot carry.
    span: int = 1
    counts: list[int] = field(default_factory=list)  # Of the reports up to and including each point.
    positions: list[float] = field(default_factory=list)  # On the axis.
    values: list[float] = field(default_factory=list)

    def add(self, value: float, axis: str, position: float) -> None:
        self.last = value if math.isfinite(value) else str(value)
        if not (abs(value) < LARGEST and abs(position) < LARGEST):  # NaN is not less than anything.
            return
        if self.counts == [1] and axis and not self.axis:  # The first was the program listing its settings.
            self.axis, self.counts, self.positions, self.values = axis, [], [], []
        if self.axis and self.counts:
            if axis != self.axis and len(self.counts) > 1:  # A summary between the reports of steps.
                return
            if axis != self.axis or position < self.positions[-1]:  # As when steps start again each epoch.
                self.axis = ""
        count = self.counts[-1] + 1 if self.counts else 1
        in_last = self._weight(len(self.counts) - 1) if self.counts else self.span
        # An instance's processes all report the same step.
        if in_last < self.span or (self.axis == "step" and self.positions[-1:] == [position]):
            self.values[-1] += (value - self.values[-1]) / (in_last + 1)
            self.counts[-1], self.positions[-1] = count, position
            return
        if len(self.counts) == MAX_POINTS:
            self._halve()
        self.counts.append(count)
        self.positions.append(position)
        self.values.append(value)

    def copy(self) -> "Series":
        return replace(self, counts=self.counts[:], positions=self.positions[:], values=self.values[:])

    @property
    def usable_axis(self) -> str:
        """Several reports in one epoch cannot be placed by it."""
        return self.axis if len(set(self.positions)) == len(self.positions) else ""

    def _weight(self, index: int) -> int:
        return self.counts[index] - (self.counts[index - 1] if index else 0)

    def _halve(self) -> None:
        self.span = 2 * self.counts[-1] // len(self.counts)
        self.values = [a / 2 + b / 2 for a, b in zip(self.values[::2], self.values[1::2], strict=True)]
        self.counts, self.positions = self.counts[1::2], self.positions[1::2]
