"""The kubelet's format, `TIME TEXT` on every line, and how to skip what a new connection repeats."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from io import BytesIO
from itertools import compress

import orjson

from jobs.logs.store import LogCheckpoint
from jobs.watcher.collector.splitter import MAX_LINE_BYTES

Fragments = tuple[list[bytes], list[int]]  # Texts, and their times.

SECOND = 10**9
MANY_ROWS = 8
# The runtime passes a line on only at a newline, so the wrapper ends a progress bar's frame with this.
SOFT_BREAK = b"\x1f\n"
# That, and the filler with which the wrapper pushes its last output through: whole, torn, or run into a line.
_FILLER = re.compile(rb"\A\x1f+\n?\Z|\x1f{256,}\n?|\x1f\n")
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d) ")


def since(checkpoint: LogCheckpoint) -> str | None:
    """Return where to ask a log to start: a second early, because times may step back a little."""
    if not checkpoint.time:
        return None
    return f"{datetime.fromtimestamp(checkpoint.time // SECOND - 1, UTC):%Y-%m-%dT%H:%M:%SZ}"


def without_filler(text: bytes) -> bytes:
    return _FILLER.sub(b"", text) if SOFT_BREAK[0] in text else text


class StreamDecoder:
    """Turns the chunks of one connection into what the program printed after a checkpoint."""

    def __init__(self, checkpoint: LogCheckpoint) -> None:
        self.node_error = b""  # A line without a time is the node's own message.
        self.found_checkpoint = False  # If the stream ends without, the log was rotated since.
        self._rest = b""
        self._skipping = bool(checkpoint.time)
        self._time, self._newest, self._to_skip = checkpoint.time, checkpoint.newest, checkpoint.bytes_at_time
        self._undecided: Fragments = [], []  # Old if the checkpoint is still to come, and new if it never is.

    def feed(self, chunk: bytes) -> Fragments:
        data = self._rest + chunk
        rows = BytesIO(data).readlines()
        self._rest = rows.pop() if rows and not rows[-1].endswith(b"\n") else b""
        if len(self._rest) > MAX_LINE_BYTES:
            # Pass the text on, and keep the stamp for the remainder.
            stamp = _STAMP.match(self._rest)
            rows.append(self._rest[:-1])
            self._rest = (stamp[0] if stamp else b"") + self._rest[-1:]
        return self._decode(rows, has_filler=SOFT_BREAK[0] in data)

    def finish(self) -> Fragments:
        """Return what follows the last newline: the end of the output, or a line that a rotation split."""
        return self._decode([self._rest] if self._rest else [], has_filler=True)

    def take_undecided(self) -> Fragments:
        """Stop looking for the checkpoint, and return the lines that were held back for it."""
        undecided, self._undecided, self._skipping = self._undecided, ([], []), False
        return undecided

    def _decode(self, rows: list[bytes], has_filler: bool) -> Fragments:
        texts, times = self._split_stamps(rows)
        if has_filler:
            texts = [without_filler(text) for text in texts]
            texts, times = list(compress(texts, texts)), list(compress(times, texts))
        return self._skip_repeated(texts, times) if self._skipping else (texts, times)

    def _split_stamps(self, rows: list[bytes]) -> Fragments:
        # The usual form is read without a regular expression.
        if rows and rows[0][29:31] == b"Z " == rows[-1][29:31]:
            with suppress(ValueError):
                return [row[31:] for row in rows], _times(rows)
        texts, times = [], []
        for row in rows:
            if stamp := _STAMP.match(row):
                texts.append(row[stamp.end() :])
                times.append(_whole_second(stamp[1] + stamp[3]) + int((stamp[2] or b"").ljust(9, b"0")))
            else:
                self.node_error = row[:500]
        return texts, times

    def _skip_repeated(self, texts: list[bytes], times: list[int]) -> Fragments:
        """Drop what was taken before. Lines may share a time, so count the bytes that have the last one's."""
        for index, (text, time) in enumerate(zip(texts, times, strict=True)):
            if time == self._time and self._to_skip:
                self.found_checkpoint, self._undecided = True, ([], [])
                if len(text) > self._to_skip:
                    self._skipping = False
                    return [text[self._to_skip :], *texts[index + 1 :]], times[index:]
                self._to_skip -= len(text)
            elif self.found_checkpoint or time > self._newest:
                earlier_texts, earlier_times = self.take_undecided()
                return earlier_texts + texts[index:], earlier_times + times[index:]
            else:
                self._undecided[0].append(text)
                self._undecided[1].append(time)
        return [], []


def _times(rows: list[bytes]) -> list[int]:
    """Read stamps with nine decimals in UTC. Within one minute, they are read faster as JSON."""
    minute = rows[0][:17]
    if len(rows) < MANY_ROWS or (in_order := sorted(rows))[0][:17] != in_order[-1][:17]:
        return [_whole_second(row[:19]) + int(row[20:29]) for row in rows]
    # JSON allows no leading zero, so each gets a hundred seconds more.
    numbers = b",1".join([row[17:29] for row in rows]).replace(b".", b"")
    start = _whole_second(minute + b"00") - 100 * SECOND
    return [start + each for each in orjson.loads(b"[1%b]" % numbers)]


@lru_cache(maxsize=256)
def _whole_second(stamp: bytes) -> int:
    """Return a stamp in nanoseconds. It is in UTC, unless it names a zone."""
    moment = datetime.fromisoformat(stamp.decode())
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * SECOND
