"""What is remembered of one instance's samples: enough for findings, in little memory."""

from array import array
from dataclasses import dataclass
from statistics import fmean, linear_regression

from jobs.models.usage import STALE_SECONDS
from jobs.usage.samples import Activity, Sample, known
from pools.sizes import Size

RECENT, TREND = 6, 30  # Numbers of samples.
FEWEST_FOR_TREND = 6


@dataclass(frozen=True)
class Sized:
    """An instance with what it asked for."""

    rank: int
    pool: str
    role: str
    size: Size


class Track:
    def __init__(self, instance: Sized) -> None:
        self.instance = instance
        self.latest: Sample | None = None
        self.activities: list[tuple[Activity, float]] = []  # Of each accelerator, and since when.
        self._throttled: list[float] = []
        # Its memory, and when. As Python objects, these numbers would take six times the room.
        self._memory, self._times = array("d"), array("d")
        self._sums: dict[str, tuple[float, int]] = {}

    def add(self, sample: Sample) -> None:
        if not self.is_fresh(sample.time):  # Nothing is known of the time between.
            self.activities, self._throttled = [], []
            del self._memory[:], self._times[:]
        self.latest = sample
        now = [(each.activity, sample.time) for each in sample.accelerators]
        self.activities = [
            old if old[0] is new[0] else new for old, new in zip(self.activities or now, now, strict=True)
        ]
        self._throttled = known([*self._throttled, sample.cpu_throttled])[-RECENT:]
        if sample.memory_bytes is not None and (not self._memory or sample.time > self._times[-1]):
            self._memory.append(sample.memory_bytes)
            self._times.append(sample.time)
            del self._memory[:-TREND], self._times[:-TREND]
        uses = known(each.utilization for each in sample.accelerators)
        values = {
            "cpu": sample.cpu_cores,
            "throttled": sample.cpu_throttled,
            "memory": sample.memory_bytes,
            "utilization": min(uses, default=None),
        }
        for name, value in values.items():
            if value is not None:
                total, count = self._sums.get(name, (0, 0))
                self._sums[name] = total + value, count + 1

    def is_fresh(self, now: float) -> bool:
        return self.latest is not None and now - self.latest.time < STALE_SECONDS

    def mean(self, name: str) -> float | None:
        """Return the mean of "cpu", "throttled", "memory" or its least used accelerator's "utilization"."""
        total, count = self._sums.get(name, (0, 0))
        return total / count if count else None

    @property
    def throttled(self) -> float:
        """The share of the last minute. A single sample may show only the program's start."""
        return fmean(self._throttled) if len(self._throttled) > 1 else 0

    @property
    def seconds_to_memory_limit(self) -> float | None:
        """None unless its memory has risen steadily, and still does."""
        points = list(zip(self._times, self._memory, strict=True))
        limit = self.latest and self.latest.memory_limit_bytes
        if not limit or len(points) < FEWEST_FOR_TREND or not points[-1][1] > points[-3][1]:
            return None
        half = len(points) // 2
        earlier, later = (
            linear_regression([time - points[0][0] for time, _ in part], [used for _, used in part]).slope
            for part in (points[:half], points[half:])
        )
        steady = earlier > 0 and earlier / 2 <= later <= earlier * 2
        return max(limit - points[-1][1], 0) / later if steady else None
