"""A log as plain text, in chunks of bounded size."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from jobs.logs.store import Line, Log, Selection
from jobs.logs.store.segment import LossNote

CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Style:
    prefix: bool = False
    timestamps: bool = False

    def lead_in(self, line: Line) -> bytes:
        text = f"[rank {line.rank}] " if self.prefix else ""
        if self.timestamps:
            moment = datetime.fromtimestamp(line.time // 1000 / 1e6, UTC)
            text = f"{moment.isoformat(timespec='milliseconds').removesuffix('+00:00')}Z {text}"
        return text.encode()


PLAIN = Style()


class LogRemoved(Exception):
    """It cuts a download off, which the client would otherwise take for the whole log."""


def as_text(
    log: Log, selection: Selection, start: int = 0, style: Style = PLAIN, stop: int | None = None
) -> Generator[bytes]:
    """Yield the selected lines. One instance's plain text is byte for byte what it printed."""
    chunk = bytearray()
    for part in _parts(log, selection, start, stop, style):
        chunk += part
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def _parts(log: Log, selection: Selection, start: int, stop: int | None, style: Style) -> Iterator[bytes]:
    # The line that still lacks its newline. It gets one only if something else would run into it.
    open_line = next((line for line in log.before(start, selection, 1).lines if not line.finished), None)
    for segment, begin, end in log.runs(selection, start, stop):
        if isinstance(segment, LossNote) and not log.directory.exists():
            raise LogRemoved(f"{log.directory} was removed while it was read.")
        if style == PLAIN and not open_line and segment.all_finished(begin, end):
            last = segment.offset(end)
            for offset in range(segment.offset(begin), last, CHUNK_BYTES):
                yield segment.read("text", offset, min(offset + CHUNK_BYTES, last))
            continue
        for line in segment.lines(begin, end):
            if not open_line:
                yield style.lead_in(line)
            elif (open_line.rank, open_line.source) != (line.rank, line.source):
                yield b"\n" + style.lead_in(line)
            yield line.text
            open_line = None if line.finished else line
