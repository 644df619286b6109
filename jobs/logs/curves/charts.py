"""A job's curves as they are drawn: over its attempts, and those of the jobs that it continues."""

import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from jobs.logs.curves.axes import Axis, choose_axis
from jobs.logs.curves.event_curves import EventLine, event_curve
from jobs.logs.curves.figures import Family, chart_order, family_of, normal_key
from jobs.logs.curves.scalars import Scalars, curve_name
from jobs.logs.curves.series import COUNT, EPOCH, VALUE, Point, Series, thinned
from jobs.logs.curves.tracker import FILE_NAME, FIRST_FILE_NAME, KINDS, Detail, Tracker
from jobs.logs.store import attempt_dir
from jobs.models import Job

ATTEMPTS_WITH_ALL_RANKS = 6
# New keys need the whole log read again, which may take many requests.
SECONDS_PER_REQUEST = 1.0
MAX_DETAIL_POINTS = 5000
SUFFIXES = {"step": "step", "epoch": "epoch", "report": "no step", "setting": "no step"}
# Kept between requests, so that each reads only the new lines.
_tracker = lru_cache(maxsize=256)(Tracker)
_detail = lru_cache(maxsize=32)(Detail)


class Run(NamedTuple):
    job: Job
    attempt: int


@dataclass
class PlottedSeries:
    """A series, and where it comes from."""

    run: Run
    rank: int
    series: Series
    tracker: Tracker


class Charts:
    """Serves one request. `behind` says afterwards whether part of the logs is still unread."""

    def __init__(self, runs: list[Run], extra_keys: frozenset[str]) -> None:
        self.behind = False
        self._deadline = time.monotonic() + SECONDS_PER_REQUEST
        self._lines: dict[str, dict[str, list[PlottedSeries]]] = defaultdict(lambda: defaultdict(list))
        self._events: dict[str, list[EventLine]] = defaultdict(list)
        self._order = {(run.job.id, run.attempt): index for index, run in enumerate(runs)}
        for index, run in enumerate(runs):
            from_events = self._read_events(run)
            for line, key, kind in self._read(run, extra_keys):
                if curve_name(key) in from_events:
                    continue
                lines = self._lines[key][kind]
                if index >= len(runs) - ATTEMPTS_WITH_ALL_RANKS or not lines or lines[-1].run != run:
                    lines.append(line)
        every = [line.series for kinds in self._lines.values() for lines in kinds.values() for line in lines]
        self._first_epoch = 0 if any(each.points and each.points[0][EPOCH] == 0 for each in every) else 1
        self._steps_restart = any(each.steps_restart for each in every)

    def curves(self, only: str = "", window: tuple[float, float] | None = None) -> list[dict[str, Any]]:
        """Return the curves, or the one with that name or tag. Event files win over an attempt's log."""
        curves = []
        for key in sorted({*self._lines, *self._events}, key=chart_order):
            if key in self._events:
                if only.startswith(key) or curve_name(only) in ("", key):
                    found = self._with_events(key, window)
                    curves += [each for each in found if not only or each["name"] in (only, curve_name(only))]
            else:
                named = self._names(key)
                curves += [self._curve(name, key, kind, window) for name, kind in named if only in ("", name)]
        return curves

    def _read_events(self, run: Run) -> set[str]:
        """Take a run's scalars, and return their names."""
        scalars = Scalars.load(attempt_dir(run.job.id, run.attempt)) or Scalars()
        named = dict(scalars.named())
        for name, series in named.items():
            self._events[name].append(EventLine(run.job.id, run.attempt, scalars, series))
        return set(named)

    def _with_events(self, key: str, window: tuple[float, float] | None) -> list[dict[str, Any]]:
        """Return the curve from event files. Attempts that have only a log join it, if that gives steps."""
        curve, apart = event_curve(key, self._events[key], window), []
        for name, kind in self._names(key) if key in self._lines else ():
            logged = self._curve(name, key, kind, window)
            if name != key:
                apart.append(logged)
            elif logged["axis"] == curve["axis"] == "step":
                both = [*curve["series"], *logged["series"]]
                curve["series"] = sorted(both, key=lambda each: self._order[each["job"], each["attempt"]])
                curve["notes"] = list(dict.fromkeys([*curve["notes"], *logged["notes"]]))
                if curve["series"][-1] is logged["series"][-1]:
                    curve["last"] = logged["last"]
            else:
                apart.append(logged | {"name": f"{key} (log)"})
        return [curve, *apart]

    def _seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.01)

    def _read(self, run: Run, extra_keys: frozenset[str]) -> Iterator[tuple[PlottedSeries, str, str]]:
        # Extra keys get a reading of their own: only the watcher's has the lines that the cap dropped.
        directory, seen = attempt_dir(run.job.id, run.attempt), set[str]()
        own_keys = frozenset(map(normal_key, run.job.spec.get("curves", ())))
        for keys in dict.fromkeys([own_keys, own_keys | extra_keys]):
            tracker = _tracker(directory, keys)
            with tracker.lock:
                caught_up = tracker.catch_up(self._seconds_left())
                if caught_up and keys == own_keys and run.job.finished:
                    _keep_if_upgraded(tracker)
                state = tracker.state.finished(tracker.finder) if caught_up else tracker.state.copy()
            self.behind |= not caught_up
            for rank, each in sorted(state.ranks.items()):
                for key in each.keys() - seen:
                    for kind, series in each[key].items():
                        yield PlottedSeries(run, rank, series, tracker), key, kind
            seen = {key for each in state.ranks.values() for key in each}

    def _names(self, key: str) -> Iterator[tuple[str, str]]:
        """Yield a name for each kind of a key's series. The one with the most points takes the key's own."""
        kinds = self._lines[key]
        sizes = {kind: sum(line.series.count for line in kinds[kind]) for kind in KINDS if kind in kinds}
        if "setting" in sizes:
            # On a line of its own and at no step, a learning rate is a setting unless it goes on changing.
            changes = max(line.series.changes for line in kinds["setting"])
            if len(sizes) > 1 or (changes < 2 and family_of(key) is Family.LEARNING_RATE):
                del sizes["setting"]
        for index, kind in enumerate(sorted(sizes, key=lambda kind: -sizes[kind])):
            yield (f"{key} ({SUFFIXES[kind]})" if index else key), kind

    def _curve(self, name: str, key: str, kind: str, window: tuple[float, float] | None) -> dict[str, Any]:
        lines = self._lines[key][kind]
        axis = choose_axis(kind, [line.series for line in lines], self._first_epoch, self._steps_restart)
        drawn, earlier, reports, run = [], 0, 0, None
        is_thinned = is_averaged = False
        for line in lines:
            if line.run != run:  # Counted reports go on where the attempt before ended.
                run, earlier, reports = line.run, earlier + reports, 0
            reports = max(reports, line.series.count)
            if window:
                points = self._within(window, line, key, kind, axis, earlier)
            else:
                points = thinned(line.series.points)
            is_thinned |= bool(points) and points[-1][COUNT] - points[0][COUNT] >= len(points)
            is_averaged |= bool(points) and points[0][COUNT] <= line.series.averaged_until
            x, y = [axis.x(point, earlier) for point in points], [point[VALUE] for point in points]
            place = {"job": line.run.job.id, "attempt": line.run.attempt, "rank": line.rank}
            drawn.append({**place, "x": x, "y": y})
        notes = {"estimated": axis.estimated, "thinned": is_thinned, "averaged": is_averaged}
        last = next(line.series.last for line in lines if line.run == run)
        curve = {"name": name, "axis": axis.name, "last": last, "series": drawn, "source": "log", "tag": ""}
        return curve | {"notes": [note for note, holds in notes.items() if holds]}

    def _within(
        self, window: tuple[float, float], line: PlottedSeries, key: str, kind: str, axis: Axis, earlier: int
    ) -> list[Point]:
        def x(point: Point) -> float:
            return axis.x(point, earlier)

        points = line.series.points
        start, stop = bisect_left(points, window[0], key=x), bisect_right(points, window[1], key=x)
        around = points[max(start - 1, 0) : stop + 1]
        if around and around[-1][COUNT] - around[0][COUNT] >= len(around):
            detail = _detail(line.tracker, line.rank, key, kind, around[0], around[-1])
            with detail.lock:
                self.behind |= not detail.catch_up(self._seconds_left())
                around = sorted({point[COUNT]: point for point in (*detail.points, *around)}.values())
        return thinned([point for point in around if window[0] <= x(point) <= window[1]], MAX_DETAIL_POINTS)


def _keep_if_upgraded(tracker: Tracker) -> None:
    """Save the curves of a job that ended under the first release: the watcher never comes back to it."""
    if (tracker.directory / FIRST_FILE_NAME).exists() and not (tracker.directory / FILE_NAME).exists():
        with suppress(OSError):
            tracker.save()
