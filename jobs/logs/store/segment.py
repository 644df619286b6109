"""A segment is a stretch of a log in five column files, named after the number of its first line.

`text` holds the lines as they were printed, so a search or a download reads nothing else. The others have
one fixed-width entry per line: where it ends in `text`, its time, its source and its rank.
"""

import os
import struct
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, count, pairwise
from pathlib import Path
from typing import Self

from jobs.logs.store.lines import OWN_PREFIX, UNFINISHED, Line, Selection, Source

# Written in this order. A line exists once its rank is written, so a crash leaves no half of one.
WIDTHS = {"text": 1, "ends": 4, "times": 8, "kinds": 1, "ranks": 2}
INDEX_BYTES = sum(WIDTHS.values()) - WIDTHS["text"]  # For each line.
RANKS_ENCODING = "utf-16-le"
LOSS_NOTE = OWN_PREFIX + b"Lines may be missing here: the log's files were damaged or removed.\n"
_SOURCE_OF_KIND = bytes(kind & ~UNFINISHED for kind in range(256))
_UNFINISHED_KINDS = bytes(source | UNFINISHED for source in Source)


def column_path(directory: Path, first: int, column: str) -> str:
    return f"{directory}/{first:012}.{column}"


class Segment:
    """Open for reading. Positions count from the segment's own first line."""

    def __init__(self, directory: Path, first: int) -> None:
        self.first = first
        self._files: dict[str, int] = {}
        try:
            for column in WIDTHS:
                self._files[column] = os.open(column_path(directory, first, column), os.O_RDONLY)
        except OSError:
            self.close()
            raise
        # The ranks first: a writer may be at work. Only a power cut leaves another column behind them.
        self.count = min(self._entries(column) for column in ("ranks", "kinds", "times", "ends"))
        if self.count and self._is_torn(self.count - 1):
            self.count = bisect_left(range(self.count), True, key=self._is_torn)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._files:
            os.close(self._files.popitem()[1])

    @property
    def is_cut(self) -> bool:
        return self.count == 1 and self.read("kinds", 0, 1)[0] == Source.CUT

    def read(self, column: str, start: int, stop: int) -> bytes:
        width = WIDTHS[column]
        return os.pread(self._files[column], max(stop - start, 0) * width, start * width)

    def offsets(self, start: int, stop: int) -> Sequence[int]:
        """Return where each of the lines starts in `text`, and then where the last one ends."""
        return array(
            "I", self.read("ends", start - 1, stop) if start else bytes(4) + self.read("ends", 0, stop)
        )

    def offset(self, position: int) -> int:
        return self.offsets(position, position)[0]

    def text(self, start: int, stop: int) -> bytes:
        return self.read("text", self.offset(start), self.offset(stop))

    def time(self, position: int) -> int:
        return self.times(position, position + 1)[0]

    def times(self, start: int, stop: int) -> Sequence[int]:
        return array("q", self.read("times", start, stop))

    def sources(self, start: int, stop: int) -> bytes:
        return self.read("kinds", start, stop).translate(_SOURCE_OF_KIND)

    def ranks(self, start: int, stop: int) -> str:
        return self.read("ranks", start, stop).decode(RANKS_ENCODING)

    def all_finished(self, start: int, stop: int) -> bool:
        kinds = self.read("kinds", start, stop)
        return kinds == kinds.translate(_SOURCE_OF_KIND)

    def lines(self, start: int, stop: int) -> list[Line]:
        offsets = self.offsets(start, stop)
        base = offsets[0]
        text = self.read("text", base, offsets[-1])
        return list(
            map(
                Line,
                count(self.first + start),
                self.times(start, stop),
                map(ord, self.ranks(start, stop)),
                self.sources(start, stop),
                [text[begin - base : end - base] for begin, end in pairwise(offsets)],
            )
        )

    def runs(self, selection: Selection, start: int, stop: int) -> list[tuple[int, int]]:
        """Return the stretches of consecutive lines that the selection takes."""
        spans = [(0, stop - start)]
        if selection.ranks is not None and not self.is_cut:
            spans = [run.span() for run in selection.rank_runs.finditer(self.ranks(start, stop))]
        if selection.sources is not None and spans:
            kinds = self.read("kinds", start, stop)
            spans = [run.span() for span in spans for run in selection.source_runs.finditer(kinds, *span)]
        return [(start + begin, start + end) for begin, end in spans]

    def _is_torn(self, position: int) -> bool:
        """Return whether a power cut damaged a line, by leaving a file short or ending it in zeros."""
        start, stop = self.offsets(position, position + 1)
        if stop <= start or not self.time(position):
            return True
        last_byte = self.read("text", stop - 1, stop)
        if last_byte == b"\0" and not self.all_finished(position, position + 1):
            # A program may have printed it. If so, the text has no zeros where earlier lines have newlines.
            before = self.read("kinds", 0, position).rstrip(_UNFINISHED_KINDS)
            return bool(before) and self._is_torn(len(before) - 1)
        return not last_byte or (last_byte != b"\n" and self.all_finished(position, position + 1))

    def _entries(self, column: str) -> int:
        return os.fstat(self._files[column]).st_size // WIDTHS[column]


class LossNote(Segment):
    """Stands in for lost lines. It is held in memory, since a log may have no writer left to store it."""

    def __init__(self, number: int, time: int) -> None:
        self.first, self.count, self._files = number, 1, {}
        self._columns = _columns(LOSS_NOTE, [len(LOSS_NOTE)], [time], bytes([Source.CUT]), "\0", 0)

    def read(self, column: str, start: int, stop: int) -> bytes:
        return self._columns[column][start * WIDTHS[column] : stop * WIDTHS[column]]


def _columns(
    text: bytes, lengths: list[int], times: Sequence[int], kinds: bytes, ranks: str, offset: int
) -> dict[str, bytes]:
    """Return what lines add to each column, if their text starts at `offset`."""
    return {
        "text": text,
        "ends": struct.pack(f"={len(lengths) + 1}I", *accumulate(lengths, initial=offset))[4:],
        "times": struct.pack(f"={len(times)}q", *times),
        "kinds": kinds,
        "ranks": ranks.encode(RANKS_ENCODING),
    }


class Tail:
    """The segment that is being written. It keeps no file open: thousands of jobs may be running."""

    def __init__(self, directory: Path, first: int, count: int = 0, size: int = 0) -> None:
        self.directory, self.first, self.count, self.size = directory, first, count, size

    @property
    def end(self) -> int:
        return self.first + self.count

    def write(self, text: bytes, lengths: list[int], times: Sequence[int], kinds: bytes, ranks: str) -> None:
        """Append lines. After an OSError it may be called again with the same lines."""
        columns = _columns(text, lengths, times, kinds, ranks, self.size)
        for column, data in columns.items():
            self._put(column, data, self.size if column == "text" else self.count * WIDTHS[column])
        self.count += len(lengths)
        self.size += len(text)

    def _put(self, column: str, data: bytes, offset: int) -> None:
        flags = os.O_WRONLY if self.count else os.O_WRONLY | os.O_CREAT
        file = os.open(column_path(self.directory, self.first, column), flags, 0o666)
        try:
            while data:
                written = os.pwrite(file, data, offset)
                data, offset = data[written:], offset + written
        finally:
            os.close(file)
