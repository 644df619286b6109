"""Reading and searching a log."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jobs.logs.store.lines import EVERYTHING, Line, Selection
from jobs.logs.store.segment import Segment, column_path, first_lines

PAGE_BYTES = 512 * 1024


class Page(NamedTuple):
    """Every selected line between two cursors."""

    lines: list[Line]
    start: int
    stop: int


class Log:
    """A log as it was when this object was made. The cap leaves holes in its numbering."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.firsts = first_lines(directory)
        self.end = 0
        with suppress(FileNotFoundError, IndexError), Segment(directory, self.firsts[-1]) as last:
            self.end = last.first + last.count

    def written_at(self) -> float:
        """When the last line was stored, in seconds since 1970."""
        with suppress(FileNotFoundError, IndexError):
            return Path(column_path(self.directory, self.firsts[-1], "ranks")).stat().st_mtime
        return 0

    def segments(
        self, start: int = 0, stop: int | None = None, backwards: bool = False
    ) -> Iterator[tuple[Segment, int, int]]:
        """Each segment between two cursors, open until the next is asked for, with its part of the range."""
        stop = self.end if stop is None else min(stop, self.end)
        if start >= stop:
            return
        firsts = self.firsts[
            max(bisect_right(self.firsts, start) - 1, 0) : bisect_right(self.firsts, stop - 1)
        ]
        for first in reversed(firsts) if backwards else firsts:
            try:
                segment = Segment(self.directory, first)
            except FileNotFoundError:  # The cap took it just now.
                continue
            with segment:
                begin, end = max(start - first, 0), min(stop - first, segment.count)
                if begin < end:
                    yield segment, begin, end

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

    def after(self, cursor: int, selection: Selection, limit: int) -> Page:
        """The next lines: at most `limit`, and about PAGE_BYTES."""
        lines: list[Line] = []
        room = PAGE_BYTES
        for segment, begin, end in self.runs(selection, cursor):
            offsets = segment.offsets(begin, min(end, begin + limit - len(lines)))
            taken = min(bisect_right(offsets, offsets[0] + room), len(offsets) - 1)
            lines += segment.lines(begin, begin + taken)
            room -= offsets[taken] - offsets[0]
            if room <= 0 or len(lines) == limit:
                return Page(lines, cursor, lines[-1].number + 1)
        return Page(lines, cursor, max(cursor, self.end))

    def before(self, cursor: int | None, selection: Selection, limit: int) -> Page:
        """The lines before a cursor, or the last ones: at most `limit`, and about PAGE_BYTES."""
        stop = self.end if cursor is None else min(cursor, self.end)
        lines: list[Line] = []
        room = PAGE_BYTES
        for segment, begin, end in self.runs(selection, 0, stop, backwards=True):
            offsets = segment.offsets(max(begin, end - limit + len(lines)), end)
            taken = len(offsets) - max(bisect_right(offsets, offsets[-1] - room), 1)
            lines += reversed(segment.lines(end - taken, end))
            room -= offsets[-1] - offsets[-1 - taken]
            if room <= 0 or len(lines) == limit:
                return Page(lines[::-1], lines[-1].number, stop)
        return Page(lines[::-1], 0, stop)

    def start_of_last(self, count: int, selection: Selection) -> int:
        """The cursor after which `count` selected lines remain."""
        for segment, begin, end in self.runs(selection, backwards=True):
            if end - begin >= count:
                return segment.first + end - count
            count -= end - begin
        return 0

    def stop_after_bytes(self, start: int, selection: Selection, size: int) -> int | None:
        """The cursor by which the selected lines amount to `size` bytes. None if there are fewer."""
        for segment, begin, end in self.runs(selection, start):
            offsets = segment.offsets(begin, end)
            if offsets[-1] - offsets[0] >= size:
                return segment.first + begin + bisect_left(offsets, offsets[0] + size)
            size -= offsets[-1] - offsets[0]
        return None

    def search(
        self, phrase: bytes, selection: Selection, start: int = 0, match_case: bool = False
    ) -> Iterator[Line]:
        """The lines that contain a phrase. Only ASCII letters have case here."""
        fold = not match_case and phrase.lower() != phrase.upper()
        phrase = phrase.lower() if fold else phrase
        for segment, begin, end in self.segments(start):
            runs = segment.runs(selection, begin, end)
            if not runs:
                continue
            # lower() and find() are several times faster than a regular expression that ignores case.
            text = segment.text(0, end).lower() if fold else segment.text(0, end)
            offsets = segment.offsets(0, end)
            for position, stop in runs:
                while (found := text.find(phrase, offsets[position], offsets[stop])) >= 0:
                    position = bisect_right(offsets, found)
                    if found + len(phrase) <= offsets[position]:
                        yield from segment.lines(position - 1, position)
