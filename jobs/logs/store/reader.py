"""Reading and searching a log."""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from jobs.logs.store.folder import end_of, first_lines, open_segment
from jobs.logs.store.layout import checkpointed_cursor
from jobs.logs.store.lines import EVERYTHING, Line, Selection
from jobs.logs.store.phrase import Phrase
from jobs.logs.store.segment import LossNote, Segment, column_path

PAGE_BYTES = 512 * 1024


class LogPage(NamedTuple):
    """Every selected line between two cursors."""

    lines: list[Line]
    start: int
    stop: int


class Log:
    """A log as it was when this object was made. A note stands in for lines that are missing."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        checkpointed = checkpointed_cursor(directory)  # First, or a writer at work could put it past the end.
        self.firsts = first_lines(directory)
        self.end = max(end_of(directory, self.firsts), checkpointed)

    def written_at(self) -> float:
        """Return when the last line was stored, in seconds since 1970."""
        with suppress(FileNotFoundError, IndexError):
            return Path(column_path(self.directory, self.firsts[-1], "ranks")).stat().st_mtime
        return 0

    def segments(
        self, start: int = 0, stop: int | None = None, backwards: bool = False
    ) -> Iterator[tuple[Segment, int, int]]:
        """Yield each segment between two cursors with its part of the range. It is open until the next."""
        stop = self.end if stop is None else min(stop, self.end)
        if start >= stop:
            return
        # A power cut may have left no file of the first segment.
        firsts = self.firsts if self.firsts[:1] == [0] else [0, *self.firsts]
        indexes = range(max(bisect_right(firsts, start) - 1, 0), bisect_right(firsts, stop - 1))
        for index in reversed(indexes) if backwards else indexes:
            following = firsts[index + 1] if index + 1 < len(firsts) else self.end
            with self._opened(firsts[index], following) as parts:
                for segment in reversed(parts) if backwards else parts:
                    begin, end = max(start - segment.first, 0), min(stop - segment.first, segment.count)
                    if begin < end:
                        yield segment, begin, end

    @contextmanager
    def _opened(self, first: int, following: int) -> Iterator[list[Segment]]:
        """Open a segment, and add a note if it ends before the line `following` for no stored reason."""
        try:
            segment = open_segment(self.directory, first)
        except FileNotFoundError:
            yield [LossNote(first, time.time_ns())] if first < following else []
            return
        with segment:
            segment.count = min(segment.count, following - first)  # A fenced writer may have added more.
            end = first + segment.count
            if end >= following or segment.is_cut or (end + 1 == following and self._is_cut(following)):
                yield [segment]
            else:
                last_time = segment.time(segment.count - 1) if segment.count else time.time_ns()
                yield [segment, LossNote(end, last_time)]

    def _is_cut(self, first: int) -> bool:
        with suppress(FileNotFoundError), open_segment(self.directory, first) as segment:
            return segment.is_cut
        return False

    def runs(
        self, selection: Selection, start: int = 0, stop: int | None = None, backwards: bool = False
    ) -> Iterator[tuple[Segment, int, int]]:
        for segment, begin, end in self.segments(start, stop, backwards):
            runs = segment.runs(selection, begin, end)
            for run in reversed(runs) if backwards else runs:
                yield segment, *run

    def lines(
        self, selection: Selection = EVERYTHING, start: int = 0, stop: int | None = None
    ) -> Iterator[Line]:
        for segment, begin, end in self.runs(selection, start, stop):
            yield from segment.lines(begin, end)

    def after(self, cursor: int, selection: Selection, limit: int) -> LogPage:
        """Return the next lines: at most `limit`, and about PAGE_BYTES."""
        lines: list[Line] = []
        room = PAGE_BYTES
        for segment, begin, end in self.runs(selection, cursor):
            offsets = segment.offsets(begin, min(end, begin + limit - len(lines)))
            taken = min(bisect_right(offsets, offsets[0] + room), len(offsets) - 1)
            lines += segment.lines(begin, begin + taken)
            room -= offsets[taken] - offsets[0]
            if room <= 0 or len(lines) == limit:
                return LogPage(lines, cursor, lines[-1].number + 1)
        return LogPage(lines, cursor, max(cursor, self.end))

    def before(self, cursor: int | None, selection: Selection, limit: int) -> LogPage:
        """Return the lines before a cursor, or the last ones: at most `limit`, and about PAGE_BYTES."""
        stop = self.end if cursor is None else min(cursor, self.end)
        lines: list[Line] = []
        room = PAGE_BYTES
        for segment, begin, end in self.runs(selection, 0, stop, backwards=True):
            offsets = segment.offsets(max(begin, end - limit + len(lines)), end)
            taken = len(offsets) - max(bisect_right(offsets, offsets[-1] - room), 1)
            lines += reversed(segment.lines(end - taken, end))
            room -= offsets[-1] - offsets[-1 - taken]
            if room <= 0 or len(lines) == limit:
                return LogPage(lines[::-1], lines[-1].number, stop)
        return LogPage(lines[::-1], 0, stop)

    def start_of_last(self, count: int, selection: Selection) -> int:
        """Return the cursor after which `count` selected lines remain."""
        for segment, begin, end in self.runs(selection, backwards=True):
            if end - begin >= count:
                return segment.first + end - count
            count -= end - begin
        return 0

    def stop_after_bytes(self, start: int, selection: Selection, size: int) -> int | None:
        """Return the cursor by which the selected lines amount to `size` bytes, if they do."""
        for segment, begin, end in self.runs(selection, start):
            offsets = segment.offsets(begin, end)
            if offsets[-1] - offsets[0] >= size:
                return segment.first + begin + bisect_left(offsets, offsets[0] + size)
            size -= offsets[-1] - offsets[0]
        return None

    def search(
        self,
        phrase: bytes,
        selection: Selection,
        start: int = 0,
        match_case: bool = False,
        limit: int = 100,
        seconds: float = float("inf"),
    ) -> LogPage:
        """Return the next lines that have a phrase, even with colour codes in it.

        It stops before the match after `limit`, or with the segment in which the time is up. Only ASCII
        letters have case.
        """
        sought, deadline, lines = Phrase(phrase, match_case), time.monotonic() + seconds, list[Line]()
        for segment, begin, end in self.segments(start):
            runs = segment.runs(selection, begin, end)
            for position in sought.positions(segment, runs) if runs else ():
                if len(lines) == limit:
                    return LogPage(lines, start, segment.first + position)
                lines += segment.lines(position, position + 1)
            if time.monotonic() >= deadline:
                return LogPage(lines, start, segment.first + end)
        return LogPage(lines, start, self.end)
