"""Tells new output from a display that rich redraws by the clock, even while a program hangs."""

import re
from pathlib import Path

from jobs.logs.plain import without_escapes
from jobs.logs.store import Line, Log, Selection, Source

ERASE_LINE = b"\r\x1b[2K"
PAGE_LINES = 200
MAX_PAGES = 100
MAX_FRAME_LINES = 64
# Clocks, rates, and the characters of spinners and of bars that pulse.
_MOVES_BY_ITSELF = re.compile(r"[-\d]+:[-\d]{2}(?::[-\d]{2})?|[\d.?]+ ?\w*/s\b|[\W_]+")


def last_news(directory: Path, rank: int, earliest: int) -> int | None:
    """Return when a rank last printed more than a redraw, if it ended on one. Times are in nanoseconds.

    It looks no further back than `earliest`.
    """
    log, selection = Log(directory), Selection(frozenset({rank}), frozenset({Source.PROGRAM}))
    page = log.before(None, selection, PAGE_LINES)
    if not any(ERASE_LINE in line.text for line in page.lines[-MAX_FRAME_LINES:]):
        return None
    frames, newer = _Frames(), page.lines[-1].time
    for _ in range(MAX_PAGES):
        for line in reversed(page.lines):
            if frames.differs(line):
                return newer if frames.has_repeated else None
            newer = line.time
            if line.time < earliest:
                return line.time if frames.has_repeated else None
        if not page.start:
            return newer
        page = log.before(page.start, selection, PAGE_LINES)
    return earliest


class _Frames:
    """Takes lines from the last one back, and compares the frames that they make."""

    def __init__(self) -> None:
        self.has_repeated = False
        self._pending: bytes = b""
        self._lines = 0
        self._is_last = True  # The last frame may be stored only in part.
        self._shown: str | None = None

    def differs(self, line: Line) -> bool:
        self._pending, *frames = (line.text + self._pending).split(ERASE_LINE)
        self._lines = 0 if frames else self._lines + 1
        for frame in reversed(frames):
            shown = _MOVES_BY_ITSELF.sub("", without_escapes(frame))
            if self._is_last:
                self._is_last = False
            elif self._shown is None:
                self._shown = shown
            elif shown == self._shown:
                self.has_repeated = True
            else:
                return True
        return self._lines > MAX_FRAME_LINES
