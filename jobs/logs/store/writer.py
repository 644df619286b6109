"""Appending to a log."""

import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import orjson
from django.conf import settings

from jobs.logs.store.checkpoints import load_checkpoints, save_checkpoints
from jobs.logs.store.fence import Fence, Fenced
from jobs.logs.store.folder import delete_columns
from jobs.logs.store.layout import CHECKPOINTS_FILE, draft_of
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


@dataclass(slots=True)
class Batch:
    """Lines that are stored together."""

    texts: list[bytes] = field(default_factory=list)  # Each of one or more lines.
    lengths: list[int] = field(default_factory=list)
    times: list[int] = field(default_factory=list)
    kinds: bytearray = field(default_factory=bytearray)
    ranks: list[str] = field(default_factory=list)
    checkpoints: bytes = b""  # As they are after its last line, if they are to be saved.
    ends_segment: bool = False


class Writer:
    """Takes lines into memory, and stores them at `flush`. A new writer fences off the log's last one.

    `append` and `end_batch` touch no file. Another thread may call `store` or `close` meanwhile.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        directory.mkdir(parents=True, exist_ok=True)
        self._fence = Fence(directory)
        self._tail = self._find_tail()
        self.checkpoints = load_checkpoints(directory)  # They include the lines that wait in memory.
        self.checkpointed = 0  # The cursor at which it last saved the checkpoints.
        self.appended = self.end  # The cursor after the lines that wait.
        self.stored_bytes = 0  # By this writer, with the index.
        self._appended_bytes = self._written_bytes = 0
        self._segment_bytes = segment_bytes()
        # By these counts, the open batch fills its segment, and saves the checkpoints.
        self._full_at = self._tail.first + SEGMENT_LINES, self._segment_bytes - self._tail.size
        self._checkpoints_at = LINES_BETWEEN_CHECKPOINTS
        self._open = Batch()
        self._batches: deque[Batch] = deque()
        self._storing = threading.Lock()

    @property
    def end(self) -> int:
        return self._tail.end

    @property
    def waiting_bytes(self) -> int:
        return self._appended_bytes - self._written_bytes

    def append(self, rank: int, source: Source, texts: list[bytes], times: list[int]) -> None:
        """Take lines into memory. Only the last of the texts may lack its newline."""
        batch, text = self._open, b"".join(texts)
        batch.texts.append(text)
        batch.lengths += map(len, texts)
        batch.times += times
        batch.kinds += bytes([source]) * len(texts)
        if not text.endswith(b"\n"):
            batch.kinds[-1] |= UNFINISHED
        batch.ranks.append(chr(rank) * len(texts))
        self.appended += len(texts)
        self._appended_bytes += len(text)
        self.checkpoints[rank].advance(source, texts, times, len(text))
        if self.appended >= self._full_at[0] or self._appended_bytes >= self._full_at[1]:
            self._full_at = self.appended + SEGMENT_LINES, self._appended_bytes + self._segment_bytes
            batch.ends_segment = True
            # Checkpoints come before a new segment, so that the cap drops no line that they do not cover.
            self.end_batch(with_checkpoints=True)

    def end_batch(self, with_checkpoints: bool = False) -> None:
        """Hand the lines in memory over to the next `store`."""
        batch = self._open
        if with_checkpoints or (batch.texts and self.appended >= self._checkpoints_at):
            batch.checkpoints = orjson.dumps(self.checkpoints, option=orjson.OPT_NON_STR_KEYS)
            self._checkpoints_at = self.appended + LINES_BETWEEN_CHECKPOINTS
        if batch.texts or batch.checkpoints:
            self._batches.append(batch)
            self._open = Batch()

    def store(self) -> None:
        """Write the batches. After an OSError, the next call tries again. Raises `Fenced`."""
        with self._storing:
            for _ in range(len(self._batches)):
                try:
                    self._write(self._batches[0])
                except FileNotFoundError:
                    self._start_afresh()
                    self._write(self._batches[0])
                self._batches.popleft()

    def flush(self, with_checkpoints: bool = False) -> None:
        self.end_batch(with_checkpoints)
        self.store()

    def close(self) -> None:
        """Drop what is not stored, and let the next writer go on in the same segment."""
        with self._storing, suppress(OSError):
            self._batches.clear()
            self._fence.release()

    def _find_tail(self) -> Tail:
        """Return the segment to write to: a new one after a torn one, so that readers still note the loss."""
        log, path = Log(self.directory), self._fence.path
        if self._fence.took_over:
            # Readers end a segment where the next begins, so a write that was under way stays unseen.
            delete_columns(path, log.end)
            draft_of(path / CHECKPOINTS_FILE).unlink(missing_ok=True)
            (tail := Tail(path, log.end)).write(b"", [], [], b"", "")
            return tail
        with suppress(FileNotFoundError, IndexError), Segment(self.directory, log.firsts[-1]) as last:
            if last.first + last.count == log.end:
                return Tail(path, last.first, last.count, last.offset(last.count))
        return Tail(path, log.end)

    def _start_afresh(self) -> None:
        """Go on after somebody has removed the files."""
        if not self._fence.holds:
            try:
                self.directory.mkdir(parents=True)
            except FileExistsError:
                raise Fenced from None
            self._fence = Fence(self.directory)
        self._tail = Tail(self._fence.path, self.end)

    def _write(self, batch: Batch) -> None:
        if batch.texts:
            text = b"".join(batch.texts)
            self._tail.write(text, batch.lengths, batch.times, bytes(batch.kinds), "".join(batch.ranks))
            if not self._fence.holds:  # The next writer may have come too early to see these lines.
                raise Fenced
            batch.texts = []
            self._written_bytes += len(text)
            self.stored_bytes += len(text) + len(batch.lengths) * INDEX_BYTES
        if batch.checkpoints:
            save_checkpoints(self._fence.path, batch.checkpoints, self.end)
            self.checkpointed = self.end
        if batch.ends_segment:
            self._tail = Tail(self._fence.path, self.end)
