"""An ended log's segment as one compressed file, or as the stub of one that has moved to the bucket.

The file is a line of JSON, and then each column in Zstandard frames of equal length before compression,
so that a few lines can be read without the rest. A stub is that first line alone.
"""

import logging
import os
from itertools import accumulate, chain
from pathlib import Path

import orjson
import zstandard
from django.utils.translation import gettext as _

from core.resilience import Unavailable
from jobs.logs.store.bucket import fetch
from jobs.logs.store.lines import Selection
from jobs.logs.store.segment import WIDTHS, Segment, column_path

logger = logging.getLogger(__name__)

PACKED, MOVED = "packed", "moved"
FRAME_BYTES = 64 * 1024
LEVEL = 12


def pack(segment: Segment, span: int) -> bytes:
    """Return the file for a segment. `span` is the number of lines that it would hold without a loss."""
    compressor, frames = zstandard.ZstdCompressor(LEVEL, write_checksum=True), {}
    for column, width in WIDTHS.items():
        data = segment.read(column, 0, segment.offset(segment.count) if column == "text" else segment.count)
        parts = (data[start : start + FRAME_BYTES] for start in range(0, len(data), FRAME_BYTES))
        frames[column] = [compressor.compress(_shuffled(part, width)) for part in parts]
    ranks = set(map(ord, set(segment.ranks(0, segment.count))))
    header = {
        "count": segment.count,
        "span": span,
        "is_cut": segment.is_cut,
        "ranks": f"{sum(1 << rank for rank in ranks):x}",
        "frames": {column: list(map(len, parts)) for column, parts in frames.items()},
    }
    return b"".join([orjson.dumps(header), b"\n", *chain.from_iterable(frames.values())])


class PackedSegment(Segment):
    """Raises `Unavailable` wherever its lines cannot be had."""

    def __init__(self, directory: Path, first: int) -> None:
        self.first, self._directory, self._files = first, directory, {}
        try:
            file = Path(column_path(directory, first, PACKED)).open("rb")  # noqa: SIM115
        except FileNotFoundError:
            file = Path(column_path(directory, first, MOVED)).open("rb")  # noqa: SIM115
        with file:
            line = file.readline()
            try:
                header = orjson.loads(line)
            except ValueError as error:
                raise self._damaged() from error
            if file.name.endswith(PACKED):
                self._files[PACKED] = os.dup(file.fileno())
        self.count, self.span, self._is_cut = header["count"], header["span"], header["is_cut"]
        self._ranks = int(header["ranks"], 16)  # A bit for each.
        self._starts: dict[str, list[int]] = {}  # Of each column's frames, and then the last one's end.
        start = len(line)
        for column in WIDTHS:
            self._starts[column] = list(accumulate(header["frames"][column], initial=start))
            start = self._starts[column][-1]
        self._frames: dict[tuple[str, int], bytes] = {}
        self._fetched = b""
        self._decompressor = zstandard.ZstdDecompressor()

    @property
    def is_cut(self) -> bool:
        return self._is_cut

    def read(self, column: str, start: int, stop: int) -> bytes:
        start, stop = start * WIDTHS[column], stop * WIDTHS[column]
        indexes = range(start // FRAME_BYTES, -(-stop // FRAME_BYTES)) if start < stop else ()
        data = b"".join([self._frame(column, index) for index in indexes])
        return data[start % FRAME_BYTES : start % FRAME_BYTES + stop - start]

    def runs(self, selection: Selection, start: int, stop: int) -> list[tuple[int, int]]:
        if selection.ranks is None or self.is_cut or any(self._ranks >> rank & 1 for rank in selection.ranks):
            return super().runs(selection, start, stop)
        return []

    def _frame(self, column: str, index: int) -> bytes:
        if (column, index) not in self._frames:
            try:
                data = self._decompressor.decompress(self._stored(*self._starts[column][index : index + 2]))
            except zstandard.ZstdError as error:
                raise self._damaged() from error
            self._frames[column, index] = _unshuffled(data, WIDTHS[column])
        return self._frames[column, index]

    def _stored(self, start: int, stop: int) -> bytes:
        if self._files:
            return os.pread(self._files[PACKED], stop - start, start)
        self._fetched = self._fetched or fetch(self._directory, self.first)
        return self._fetched[start:stop]

    def _damaged(self) -> Unavailable:
        logger.error("Segment %d of the log in %s is damaged.", self.first, self._directory)
        return Unavailable(_("Part of this log is damaged. A site admin can restore it from a backup."))


def _shuffled(data: bytes, width: int) -> bytes:
    """Put the numbers' first bytes together, then their second ones, and so on: most rarely change."""
    return b"".join(data[index::width] for index in range(width))


def _unshuffled(data: bytes, width: int) -> bytes:
    if width == 1:
        return data
    numbers, count = bytearray(len(data)), len(data) // width
    for index in range(width):
        numbers[index::width] = data[index * count : (index + 1) * count]
    return bytes(numbers)
