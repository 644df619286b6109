"""The kubelet's format, `TIME TEXT` on every line, and how to skip what a new connection repeats."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from io import BytesIO
from itertools import compress

from jobs.logs.collector.splitter import MAX_LINE_BYTES
from jobs.logs.store import Mark

Fragments = tuple[list[bytes], list[int]]  # Texts, and their times.

SECOND = 10**9
# The runtime passes a line on only at a newline, so the wrapper ends a progress bar's frame with this.
SOFT_BREAK = b"\x1f\n"
# That, and the filler with which the wrapper pushes its last output through: whole, torn, or run into a line.
_MARKS = re.compile(rb"\A\x1f+\n?\Z|\x1f{256,}\n?|\x1f\n")
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")


@lru_cache(maxsize=256)
def _whole_second(stamp: bytes) -> int:
    """UTC, unless the stamp names a zone."""
    moment = datetime.fromisoformat(stamp.decode())
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * SECOND


def since(mark: Mark) -> str | None:
    """Where to ask a log to start: a second early, because times may step back a little."""
    return f"{datetime.fromtimestamp(mark.time // SECOND - 1, UTC):%Y-%m-%dT%H:%M:%SZ}" if mark.time else None


def without_marks(text: bytes) -> bytes:
    return _MARKS.sub(b"", text) if SOFT_BREAK[0] in text else text


def _as_printed(texts: list[bytes], times: list[int]) -> Fragments:
    texts = [without_marks(text) for text in texts]
    return list(compress(texts, texts)), list(compress(times, texts))


class Parser:
    """For the chunks of one connection."""

    def __init__(self) -> None:
        self.complaint = b""  # A line without a time is the node's own error message.
        self._rest = b""

    def feed(self, chunk: bytes) -> Fragments:
        data = self._rest + chunk
        rows = BytesIO(data).readlines()
        self._rest = rows.pop() if rows and not rows[-1].endswith(b"\n") else b""
        if len(self._rest) > MAX_LINE_BYTES:
            # Pass the text on, and keep the stamp for the remainder.
            stamp = _STAMP.match(self._rest)
            rows.append(self._rest[:-1])
            self._rest = (stamp[0] if stamp else b"") + self._rest[-1:]
        texts, times = self._parse(rows)
        return _as_printed(texts, times) if SOFT_BREAK[0] in data else (texts, times)

    def finish(self) -> Fragments:
        """What follows the last newline: the end of a program's output, or a line that a rotation split."""
        return _as_printed(*self._parse([self._rest] if self._rest else []))

    def _parse(self, rows: list[bytes]) -> Fragments:
        if (
            rows and rows[0][29:31] == b"Z " == rows[-1][29:31]
        ):  # The usual form, without a regular expression.
            try:
                return [row[31:] for row in rows], [_whole_second(row[:19]) + int(row[20:29]) for row in rows]
            except ValueError:
                pass
        texts, times = [], []
        for row in rows:
            if stamp := _STAMP.match(row):
                texts.append(row[stamp.end() :])
                times.append(_whole_second(stamp[1] + stamp[3]) + int((stamp[2] or b"").ljust(9, b"0")))
            else:
                self.complaint = row[:500]
        return texts, times


class Replay:
    """Drops the start of a connection, up to the last byte that was taken before.

    Times alone cannot tell old lines from new, so it looks for the last line's own time, and counts bytes.
    """

    def __init__(self, mark: Mark) -> None:
        self.over = not mark.time
        self.found_place = False  # If it ends without, the log was rotated since.
        self._time, self._newest, self._to_skip = mark.time, mark.newest, mark.bytes_at_time
        self._texts: list[bytes] = []
        self._times: list[int] = []

    def sift(self, texts: list[bytes], times: list[int]) -> Fragments:
        if self.over:
            return texts, times
        for index, (text, time) in enumerate(zip(texts, times, strict=True)):
            if time == self._time and self._to_skip:
                self.found_place = True
                self._texts, self._times = [], []
                if len(text) > self._to_skip:
                    self.over = True
                    return [text[self._to_skip :], *texts[index + 1 :]], times[index:]
                self._to_skip -= len(text)
            elif self.found_place or time > self._newest:
                held_texts, held_times = self.finish()
                return held_texts + texts[index:], held_times + times[index:]
            else:  # Old if the place is still to come, and new if it never does.
                self._texts.append(text)
                self._times.append(time)
        return [], []

    def finish(self) -> Fragments:
        held = self._texts, self._times
        self.over, self._texts, self._times = True, [], []
        return held
