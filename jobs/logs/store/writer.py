"""Appending to a log."""

from contextlib import suppress
from pathlib import Path

from django.conf import settings

from jobs.logs.store.checkpoints import load_checkpoints, save_checkpoints
from jobs.logs.store.lines import UNFINISHED, Source
from jobs.logs.store.reader import Log
from jobs.logs.store.segment import INDEX_BYTES, Segment, Tail

SEGMENT_BYTES = 8 * 1024 * 1024
SEGMENT_LINES = 128 * 1024
# Whoever loads the checkpoints reads at most this many lines again.
LINES_BETWEEN_CHECKPOINTS = 10_000


def segment_bytes() -> int:
    """Return the size of a segment. A small cap needs small ones, since it drops them whole."""
    return min(SEGMENT_BYTES, settings.LOG_CAP_BYTES // 16)


def _find_tail(log: Log) -> Tail:
    """Return the segment to write to: a new one after a torn one, so that readers go on noting the loss."""
    with suppress(FileNotFoundError, IndexError), Segment(log.directory, log.firsts[-1]) as last:
        if last.first + last.count == log.end:
            return Tail(log.directory, last.first, last.count, last.offset(last.count))
    return Tail(log.directory, log.end)


class Writer:
    """Takes lines into memory, and stores them at `flush`. There is one per log at a time."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.checkpoints = load_checkpoints(directory)  # They include the lines that wait in memory.
        self.waiting_bytes = 0
        self.stored_bytes = 0  # By this writer, with the index.
        self._texts: list[bytes] = []
        self._times: list[int] = []
        self._kinds = bytearray()
        self._ranks: list[str] = []
        self._tail = _find_tail(Log(directory))
        self.checkpointed = 0  # The cursor at which it last saved the checkpoints.

    @property
    def end(self) -> int:
        return self._tail.end

    def append(self, rank: int, source: Source, texts: list[bytes], times: list[int]) -> None:
        """Take lines into memory. Only the last of the texts may lack its newline."""
        self._texts += texts
        self._times += times
        self._kinds += bytes([source]) * len(texts)
        if not texts[-1].endswith(b"\n"):
            self._kinds[-1] |= UNFINISHED
        self._ranks.append(chr(rank) * len(texts))
        self.waiting_bytes += sum(map(len, texts))
        self.checkpoints[rank].advance(source, texts, times)

    def flush(self) -> None:
        """Store the waiting lines. If this raises OSError, nothing is lost: the next flush tries again."""
        if self._texts:
            try:
                self._write()
            except FileNotFoundError:  # Somebody removed the files.
                self._tail = Tail(self.directory, self.end)
                self._write()
        full = self._tail.size >= segment_bytes() or self._tail.count >= SEGMENT_LINES
        # Checkpoints come before a new segment, so that the cap drops no line that they do not cover.
        if full or self.end - self.checkpointed >= LINES_BETWEEN_CHECKPOINTS:
            self.save_checkpoints()
        if full:
            self._tail = Tail(self.directory, self.end)

    def save_checkpoints(self) -> None:
        """Save the checkpoints. No line may be waiting in memory."""
        save_checkpoints(self.directory, self.checkpoints, self.end)
        self.checkpointed = self.end

    def _write(self) -> None:
        self._tail.write(self._texts, self._times, bytes(self._kinds), "".join(self._ranks))
        self.stored_bytes += self.waiting_bytes + len(self._texts) * INDEX_BYTES
        self._texts, self._times, self._kinds, self._ranks = [], [], bytearray(), []
        self.waiting_bytes = 0
