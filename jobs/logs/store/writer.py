"""Appending to a log."""

from pathlib import Path

from django.conf import settings

from jobs.logs.store.lines import UNFINISHED, Source
from jobs.logs.store.marks import load_marks, save_marks
from jobs.logs.store.segment import Segment, Tail, first_lines

SEGMENT_BYTES = 8 * 1024 * 1024
SEGMENT_LINES = 128 * 1024
# Whoever loads the marks reads at most this many lines again.
LINES_BETWEEN_MARKS = 10_000


class Writer:
    """Takes lines into memory, and stores them at `flush`. There is one per log at a time."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.marks = load_marks(directory)  # They include the lines that wait in memory.
        self.waiting_bytes = 0
        self._texts: list[bytes] = []
        self._times: list[int] = []
        self._kinds = bytearray()
        self._ranks: list[str] = []
        self._tail = Tail(directory, 0)
        for first in first_lines(directory)[-1:]:
            with Segment(directory, first) as last:
                self._tail = Tail(directory, first, last.count, last.offset(last.count))
        self.marked = 0  # The cursor at which it last saved the marks.

    @property
    def end(self) -> int:
        return self._tail.end

    def append(self, rank: int, source: Source, texts: list[bytes], times: list[int]) -> None:
        """Only the last of the texts may lack its newline."""
        self._texts += texts
        self._times += times
        self._kinds += bytes([source]) * len(texts)
        if not texts[-1].endswith(b"\n"):
            self._kinds[-1] |= UNFINISHED
        self._ranks.append(chr(rank) * len(texts))
        self.waiting_bytes += sum(map(len, texts))
        self.marks[rank].advance(source, texts, times)

    def flush(self) -> None:
        """If this raises OSError, nothing is lost: the next flush tries again."""
        if self._texts:
            try:
                self._write()
            except FileNotFoundError:  # Somebody removed the files.
                self._tail = Tail(self.directory, self.end)
                self._write()
        # A small cap needs small segments, since it drops them whole.
        segment_bytes = min(SEGMENT_BYTES, settings.LOG_CAP_BYTES // 16)
        full = self._tail.size >= segment_bytes or self._tail.count >= SEGMENT_LINES
        # Marks come before a new segment, so that the cap drops no line that they do not cover.
        if full or self.end - self.marked >= LINES_BETWEEN_MARKS:
            save_marks(self.directory, self.marks, self.end)
            self.marked = self.end
        if full:
            self._tail = Tail(self.directory, self.end)

    def _write(self) -> None:
        self._tail.write(self._texts, self._times, bytes(self._kinds), "".join(self._ranks))
        self._texts, self._times, self._kinds, self._ranks = [], [], bytearray(), []
        self.waiting_bytes = 0
