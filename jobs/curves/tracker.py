"""The curves of one attempt, read from its log up to a cursor."""

import re
import time
from collections.abc import Iterable
from pathlib import Path

from jobs.curves.figures import Finder, Report
from jobs.curves.series import Series
from jobs.logs.store import Log, Selection, Source
from jobs.logs.store.layout import load_json, save_json
from jobs.logs.store.segment import Segment

FILE_NAME = "curves.json"
MAX_RANKS = 4
MAX_KEYS = 24
STEP_LINES = 5000
_SAME_RANK = re.compile(r"(.)\1*", re.DOTALL)


class Tracker:
    """It keeps the lowest ranks that report: that may be all of them, or only the first or the last."""

    def __init__(self, directory: Path, keys: Iterable[str] = ()) -> None:
        self.directory, self.finder = directory, Finder(keys)
        self.cursor = 0
        self.ranks: dict[int, dict[str, Series]] = {}
        self._load()

    def _load(self) -> None:
        """Go on from what the watcher saved, if that is further and for the same keys."""
        saved = load_json(self.directory / FILE_NAME)
        if saved and saved["cursor"] > self.cursor and set(saved["keys"]) == self.finder.keys:
            self.cursor = saved["cursor"]
            self.ranks = {
                int(rank): {key: Series(**series) for key, series in each.items()}
                for rank, each in saved["ranks"].items()
            }

    def save(self) -> None:
        data = {"keys": sorted(self.finder.keys), "cursor": self.cursor, "ranks": self.ranks}
        save_json(self.directory / FILE_NAME, data)

    def catch_up(self, seconds: float = float("inf")) -> bool:
        """Whether the log's end was reached in the time."""
        log, deadline = Log(self.directory), time.monotonic() + seconds
        if log.end - self.cursor > STEP_LINES:
            self._load()
        while self.cursor < log.end and time.monotonic() < deadline:
            stop = min(self.cursor + STEP_LINES, log.end)
            for segment, begin, end in log.segments(self.cursor, stop):
                self._read(segment, begin, end)
            self.cursor = stop
        return self.cursor >= log.end

    def _read(self, segment: Segment, begin: int, end: int) -> None:
        ranks = frozenset(range(max(self.ranks) + 1)) if len(self.ranks) == MAX_RANKS else None
        for start, stop in segment.runs(Selection(ranks, frozenset({Source.PROGRAM})), begin, end):
            text, offsets = segment.text(start, stop), segment.offsets(start, stop)
            if not self.finder.has_clue(text.decode(errors="replace").lower()):
                continue
            for run in _SAME_RANK.finditer(segment.ranks(start, stop)):
                part = text[offsets[run.start()] - offsets[0] : offsets[run.end()] - offsets[0]]
                self._take(ord(run[1]), self.finder.reports(part))

    def _take(self, rank: int, reports: Iterable[Report]) -> None:
        if len(self.ranks) == MAX_RANKS and rank > max(self.ranks):
            return
        for report in reports:
            known = self.ranks.setdefault(rank, {})
            for key, value in report.figures.items():
                if key not in known and (len(known) < MAX_KEYS or key in self.finder.keys):
                    known[key] = Series(report.axis)
                if key in known:
                    known[key].add(value, report.axis, report.position)
        if len(self.ranks) > MAX_RANKS:
            del self.ranks[max(self.ranks)]
