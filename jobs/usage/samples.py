"""What an instance used during some seconds. None stands for a value that is not known."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

INTERVAL_SECONDS = 10
# A collective that waits for a peer keeps a GPU fully busy, at little more than its idle power.
SPINNING_UTILIZATION, SPINNING_POWER_SHARE = 95, 0.25


class Activity(Enum):
    UNKNOWN = auto()
    IDLE = auto()
    SPINNING = auto()
    WORKING = auto()


class Accelerator(NamedTuple):
    utilization: float | None = None  # In percent.
    memory_bytes: float | None = None
    memory_total_bytes: float | None = None
    power_watts: float | None = None
    power_limit_watts: float | None = None

    @property
    def activity(self) -> Activity:
        if self.utilization is None:
            return Activity.UNKNOWN
        if self.utilization == 0:
            return Activity.IDLE
        power, limit = self.power_watts, self.power_limit_watts
        at_idle_power = power is not None and limit is not None and power <= SPINNING_POWER_SHARE * limit
        spinning = at_idle_power and self.utilization >= SPINNING_UTILIZATION
        return Activity.SPINNING if spinning else Activity.WORKING


class Sample(NamedTuple):
    time: float  # Its end, in seconds since 1970.
    seconds: float
    cpu_cores: float | None = None
    cpu_throttled: float | None = None  # The share of the time in which the limit held it back.
    cpu_limit: float | None = None
    memory_bytes: float | None = None  # The working set.
    memory_limit_bytes: float | None = None
    accelerators: Sequence[Accelerator] = ()

    def stored(self) -> list[Any]:
        return [*self[:-1], [list(each) for each in self.accelerators]]

    @classmethod
    def from_stored(cls, row: list[Any]) -> "Sample":
        return cls._make([*row[:-1], [Accelerator(*each) for each in row[-1]]])


def known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def merge(samples: Sequence[Sample]) -> Sample:
    """Return one sample for several in a row: the mean of each rate, and the peak of each amount."""
    weights = [each.seconds for each in samples]

    def mean(values: Iterable[float | None]) -> float | None:
        pairs = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None]
        total = sum(weight for _value, weight in pairs)
        return round(sum(value * weight for value, weight in pairs) / total, 3) if total else None

    def peak(values: Iterable[float | None]) -> float | None:
        return max(known(values), default=None)

    accelerators = []
    for history in zip(*(each.accelerators for each in samples), strict=False):
        use, memory, total, power, limit = zip(*history, strict=True)
        accelerators.append(Accelerator(mean(use), peak(memory), peak(total), mean(power), peak(limit)))
    return samples[-1]._replace(
        seconds=round(sum(weights), 1),
        cpu_cores=mean(each.cpu_cores for each in samples),
        cpu_throttled=mean(each.cpu_throttled for each in samples),
        memory_bytes=peak(each.memory_bytes for each in samples),
        accelerators=accelerators,
    )
