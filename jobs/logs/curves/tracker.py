"""The curves of one attempt, read from its log up to a cursor."""

import re
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from jobs.logs.curves.figures import Finder
from jobs.logs.curves.reader import LineFigures, Reader
from jobs.logs.curves.series import COUNT, CURSOR, Point, Series, thinned
from jobs.logs.store import Log, Selection, Source
from jobs.logs.store.layout import load_json, save_json
from jobs.logs.store.segment import Segment

FILE_NAME = "curves-2.json"
FIRST_FILE_NAME = "curves.json"  # The first release's. It holds means, at places that may be wrong.
MAX_RANKS = 4
MAX_KEYS = 24
STEP_LINES = 5000
MAX_CHECKPOINTS = 32
LINES_BETWEEN_CHECKPOINTS = 20_000
# By what its reports say of their place. A summary of an epoch is no point among the steps.
KINDS = ("step", "epoch", "report", "setting")
_SAME_RANK = re.compile(r"(.)\1*", re.DOTALL)
MAX_HELD_POINTS = 50_000


@dataclass
class TrackerState:
    """It keeps the lowest ranks that report: that may be all of them, or only the first or the last."""

    cursor: int = 0
    readers: dict[int, Reader] = field(default_factory=dict)
    ranks: dict[int, dict[str, dict[str, Series]]] = field(default_factory=dict)  # Then by key and kind.

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        readers = {int(rank): Reader(**each) for rank, each in data["readers"].items()}
        return cls(data["cursor"], readers, _map_series(data["ranks"], Series.from_json))

    def copy(self, last_points: int = 0) -> "TrackerState":
        """Return a copy. Reading can go on from one that has the last two points of each series."""
        ranks = _map_series(self.ranks, lambda series: series.copy(last_points))
        return TrackerState(self.cursor, {rank: replace(each) for rank, each in self.readers.items()}, ranks)

    def series(self) -> list[Series]:
        return [each for keys in self.ranks.values() for kinds in keys.values() for each in kinds.values()]

    def finished(self, finder: Finder) -> "TrackerState":
        """Return a copy as if the output ended here, since a bar's last frame has no line break yet."""
        state = self.copy()
        for rank, reader in state.readers.items():
            state._take(rank, reader.finish(finder), finder)
        return state

    def read(self, segment: Segment, begin: int, end: int, finder: Finder) -> None:
        self.cursor = segment.first + begin
        ranks = frozenset(range(max(self.ranks) + 1)) if len(self.ranks) == MAX_RANKS else None
        for start, stop in segment.runs(Selection(ranks, frozenset({Source.PROGRAM})), begin, end):
            text, offsets = segment.text(start, stop), segment.offsets(start, stop)
            for run in _SAME_RANK.finditer(segment.ranks(start, stop)):
                rank = ord(run[1])
                if len(self.ranks) < MAX_RANKS or rank <= max(self.ranks):
                    part = text[offsets[run.start()] - offsets[0] : offsets[run.end()] - offsets[0]]
                    reader = self.readers.get(rank) or self.readers.setdefault(rank, Reader())
                    self._take(rank, reader.read(part, finder), finder)
        self.cursor = segment.first + end
        if len(self.readers) > 2 * MAX_RANKS:
            lowest = sorted(self.readers)
            kept = {*lowest[:MAX_RANKS], lowest[-1], *self.ranks}
            self.readers = {rank: reader for rank, reader in self.readers.items() if rank in kept}

    def _take(self, rank: int, reports: Iterable[LineFigures], finder: Finder) -> None:
        for figures, place, replaces, maybe_setting, process in reports:
            known = self.ranks.setdefault(rank, {})
            kind = "setting" if maybe_setting else place.kind
            for key, value in figures.items():
                if key not in known:
                    if len(known) >= MAX_KEYS and key not in finder.keys:
                        continue
                    known[key] = {}
                series = known[key].get(kind) or known[key].setdefault(kind, Series(process=process))
                if process is None or series.process in (None, process):
                    series.add(value, place, self.cursor, replaces)
        if len(self.ranks) > MAX_RANKS:
            del self.ranks[max(self.ranks)]


class Tracker:
    def __init__(self, directory: Path, keys: Iterable[str] = ()) -> None:
        self.directory, self.finder = directory, Finder(keys)
        self.lock = threading.Lock()
        self.state = TrackerState()
        self.checkpoints: list[TrackerState] = []  # From these, a part of the log can be read again.
        self._is_writer = False  # Then the file has nothing newer.
        self._load()

    @property
    def cursor(self) -> int:
        return self.state.cursor

    def save(self) -> None:
        data = {"keys": sorted(self.finder.keys), "state": self.state, "checkpoints": self.checkpoints}
        save_json(self.directory / FILE_NAME, data)
        self._is_writer = True

    def catch_up(self, seconds: float = float("inf")) -> bool:
        """Read on for at most so long, and return whether the log's end was reached."""
        log, deadline = Log(self.directory), time.monotonic() + seconds
        if log.end - self.cursor > STEP_LINES and not self._is_writer:
            self._load()
        while self.cursor < log.end and time.monotonic() < deadline:
            self._step(log, min(self.cursor + STEP_LINES, log.end))
        return self.cursor >= log.end

    def _load(self) -> None:
        """Go on from what the watcher saved, if that is further and for the same keys."""
        saved = load_json(self.directory / FILE_NAME)
        if saved and saved["state"]["cursor"] > self.cursor and set(saved["keys"]) == self.finder.keys:
            self.state = TrackerState.from_json(saved["state"])
            self.checkpoints = list(map(TrackerState.from_json, saved["checkpoints"]))
        elif not self.cursor:
            self._load_first_release()

    def _load_first_release(self) -> None:
        """Load the first release's points, if the log no longer has all the lines that they came from."""
        saved = load_json(self.directory / FIRST_FILE_NAME)
        if not saved or set(saved["keys"]) != self.finder.keys:
            return
        if any(segment.is_cut for segment, _, _ in Log(self.directory).segments(0, saved["cursor"])):
            ranks = {
                int(rank): {key: _from_first_release(series) for key, series in keys.items()}
                for rank, keys in saved["ranks"].items()
            }
            self.state = TrackerState(saved["cursor"], ranks=ranks)
            self.checkpoints = [self.state.copy(last_points=2)]

    def _step(self, log: Log, stop: int) -> None:
        for segment, begin, end in log.segments(self.cursor, stop):
            if segment.is_cut:
                self._load()  # The watcher read the lines before it dropped them.
                if self.cursor > segment.first + begin:
                    return
            else:
                self.state.read(segment, begin, end, self.finder)
                for series in self.state.series():
                    series.thin()
        self.state.cursor = stop
        if stop - (self.checkpoints[-1].cursor if self.checkpoints else 0) >= LINES_BETWEEN_CHECKPOINTS:
            self._add_checkpoint()

    def _add_checkpoint(self) -> None:
        kept = self.checkpoints
        kept.append(self.state.copy(last_points=2))
        if len(kept) > MAX_CHECKPOINTS:  # The newest stay, since the cap keeps a log's tail.
            older = range(1, len(kept) - MAX_CHECKPOINTS // 4)
            del kept[min(older, key=lambda index: kept[index + 1].cursor - kept[index - 1].cursor)]


def _map_series(ranks: dict, convert: Callable[[Any], Series]) -> dict[int, dict[str, dict[str, Series]]]:
    return {
        int(rank): {key: {kind: convert(each) for kind, each in kinds.items()} for key, kinds in keys.items()}
        for rank, keys in ranks.items()
    }


def _from_first_release(old: dict[str, Any]) -> dict[str, Series]:
    axis, counts = old["axis"], old["counts"]
    series = Series(count=counts[-1] if counts else 0, last=old["last"])
    series.points = [
        (count, int(position) if axis == "step" else None, position if axis == "epoch" else None, value, 0)
        for count, position, value in zip(counts, old["positions"], old["values"], strict=True)
    ]
    series.averaged_until = series.count if series.count > len(counts) else 0
    repeats = len(set(old["positions"])) < len(counts)
    series.steps_disordered, series.epochs_disordered = repeats, repeats or axis != "epoch"
    return {axis or "report": series}


class Detail:
    """Reads the log again for points that thinning dropped between two reports, where the lines remain."""

    def __init__(self, source: Tracker, rank: int, key: str, kind: str, first: Point, last: Point) -> None:
        self.lock = threading.Lock()
        self.points: list[Point] = []
        self._source, self._rank, self._key, self._kind = source, rank, key, kind
        self._counts = range(first[COUNT], last[COUNT])
        self._until = last[CURSOR]
        earlier = [each for each in source.checkpoints if each.cursor <= first[CURSOR]]
        self._state: TrackerState | None = earlier[-1].copy() if earlier else TrackerState()

    def catch_up(self, seconds: float) -> bool:
        """Read on for at most so long, and return whether all was read."""
        log, deadline = Log(self._source.directory), time.monotonic() + seconds
        while self._state and time.monotonic() < deadline:
            self._state = self._step(self._state, log)
        return not self._state

    def _step(self, state: TrackerState, log: Log) -> TrackerState | None:
        """Return the state to go on from, if there is more to read."""
        stop = min(state.cursor + STEP_LINES, log.end)
        for segment, begin, end in log.segments(state.cursor, stop):
            if segment.is_cut or segment.first + begin > state.cursor:
                break
            state.read(segment, begin, end, self._source.finder)
            if self._collect(state):
                return None
        if state.cursor < stop:  # Lines are gone, and with them the count of the reports.
            later = (each for each in self._source.checkpoints if state.cursor < each.cursor <= self._until)
            return next((each.copy() for each in later), None)
        return state if stop < log.end else None

    def _collect(self, state: TrackerState) -> bool:
        """Take the new points, and return whether the last one wanted has been passed."""
        series = state.ranks.get(self._rank, {}).get(self._key, {}).get(self._kind)
        if series:
            after = self.points[-1][COUNT] if self.points else 0
            settled = series.points[:-1]  # The newest may yet be replaced.
            self.points += [each for each in settled if each[COUNT] > after and each[COUNT] in self._counts]
            self.points = thinned(self.points, MAX_HELD_POINTS)
        for each in state.series():
            del each.points[:-2]
        return bool(series and series.count >= self._counts.stop)
