"""Turns the output of runtime/usage.sh into samples. A job controls its container, so nothing is trusted."""

import re

from jobs.usage.accelerators import read_accelerators
from jobs.usage.samples import Sample

MAX_READING_BYTES = 128 * 1024
MIN_SECONDS = 1  # Between two readings.
UNLIMITED_BYTES = 2**62  # Without a limit, cgroup v1 gives nearly 2**63.
# Only these are kept until the next reading: a job could print thousands of others.
GROWING = (
    "uptime",
    "usage_usec",
    "usage_nsec",
    "throttled_usec",
    "throttled_time",
    "nr_periods",
    "nr_throttled",
)
_LAST_LINE = re.compile(rb"\ncounters ([^\n]*)\n")
_COUNTER = re.compile(r"(\w{1,32})=(\d{1,20}(?:\.\d{1,9})?)(?= |$)", re.ASCII)
_DEVICES = re.compile(r"devices=(\S*)")
Counters = dict[str, float]


class CounterReader:
    """Reads one run of the script. A rate takes two readings, so the first gives no sample."""

    def __init__(self, accelerators: int) -> None:
        self._accelerators = accelerators
        self._pending = b""
        self._before: Counters = {}

    def feed(self, chunk: bytes, now: float) -> Sample | None:
        """Take more output. Return a sample, if that completes a reading."""
        *parts, self._pending = _LAST_LINE.split((self._pending + chunk)[-MAX_READING_BYTES:])
        if not parts:
            return None
        report, line = (part.decode(errors="replace") for part in parts[-2:])
        before, after = self._before, {name: float(value) for name, value in _COUNTER.findall(line)}
        self._before = {name: after[name] for name in GROWING if name in after}
        seconds = _growth("uptime", before, after)
        if seconds is None or seconds < MIN_SECONDS:
            return None
        visible = ",".join(_DEVICES.findall(line)).replace("Ascend910-", "").split(",")
        cpu_seconds = _seconds("usage_usec", "usage_nsec", before, after)
        quota, period, limit = after.get("quota"), after.get("period"), after.get("memory_limit", 0)
        return Sample(
            time=round(now, 1),
            seconds=round(seconds, 1),
            cpu_cores=None if cpu_seconds is None else round(cpu_seconds / seconds, 4),
            cpu_throttled=_throttled(before, after, seconds),
            cpu_limit=quota / period if quota and period else None,
            memory_bytes=_working_set(after),
            memory_limit_bytes=int(limit) if 0 < limit < UNLIMITED_BYTES else None,
            accelerators=read_accelerators(report, self._accelerators, visible) if self._accelerators else (),
        )


def _growth(name: str, before: Counters, after: Counters) -> float | None:
    rose = name in before and name in after and after[name] >= before[name]
    return after[name] - before[name] if rose else None


def _seconds(microseconds: str, nanoseconds: str, before: Counters, after: Counters) -> float | None:
    """Return the growth of a time, by its name in cgroup v2 or else in v1."""
    name, per_second = (microseconds, 1e6) if microseconds in after else (nanoseconds, 1e9)
    growth = _growth(name, before, after)
    return None if growth is None else growth / per_second


def _throttled(before: Counters, after: Counters, seconds: float) -> float | None:
    held = _seconds("throttled_usec", "throttled_time", before, after)
    periods, throttled = _growth("nr_periods", before, after), _growth("nr_throttled", before, after)
    if held is None or periods is None or throttled is None:
        return None
    # The time is a sum over the CPUs, so it can exceed the interval.
    return round(min(held / seconds, throttled / periods, 1), 3) if periods else 0


def _working_set(counters: Counters) -> int | None:
    inactive = counters.get("inactive_file", counters.get("total_inactive_file"))
    if inactive is None or "memory" not in counters:
        return None
    return int(min(max(counters["memory"] - inactive, 0), UNLIMITED_BYTES))
