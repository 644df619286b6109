"""Turns the fragments in which an instance's output arrives into stored lines."""

from codecs import utf_8_decode

from jobs.logs.store import Source, Writer
from jobs.logs.store.lines import OWN_PREFIX

# A longer line is stored in pieces, so output without a newline needs no more memory than this.
MAX_LINE_BYTES = 64 * 1024
GAP_NOTE = OWN_PREFIX + b"Lines may be missing here: the cluster dropped them unread, or the disk was full.\n"
# The wrapper's own line, which a filter on sources would hide.
WRAPPER_DROPPED_OUTPUT = OWN_PREFIX + b"The disk has room again.\n"


def _whole_characters(data: bytes) -> int:
    """The length of `data` without a character that is torn at its end."""
    tail = data[-3:]
    return len(data) - len(tail) + utf_8_decode(tail, "replace", False)[1]


class Splitter:
    def __init__(self, writer: Writer, rank: int, source: Source, wrapper_follows: bool = False) -> None:
        """`wrapper_follows`: in this output the code fetch lasts until the wrapper's first line."""
        self._wrapper_follows = wrapper_follows
        self.writer, self.rank, self.source = writer, rank, source
        self._open = b""  # The line whose newline has not come yet.
        self._time = 0

    def add(self, texts: list[bytes], times: list[int]) -> None:
        """Each text has at most one newline, at its end."""
        if len(texts) == 1:
            self._add_one(texts[0], times[0])
        elif texts and not self._open and self._ordinary(texts):
            self.writer.append(self.rank, self.source, texts, times)
        elif texts:  # Halving finds the few that need a closer look, and takes the rest in bulk.
            half = len(texts) // 2
            self.add(texts[:half], times[:half])
            self.add(texts[half:], times[half:])

    def show_progress(self) -> None:
        """Store the open line now if it is a progress bar, which may get no newline for hours."""
        if b"\r" in self._open:
            self._store(_whole_characters(self._open))

    def close(self) -> None:
        self._store(len(self._open))

    def note_gap(self, time: int) -> None:
        self.close()
        self.writer.append(self.rank, Source.GAP, [GAP_NOTE], [time])

    @staticmethod
    def _ordinary(texts: list[bytes]) -> bool:
        joined = b"".join(texts)
        return (
            joined.count(b"\n") == len(texts)
            and OWN_PREFIX not in joined
            and (len(joined) <= MAX_LINE_BYTES or max(map(len, texts)) <= MAX_LINE_BYTES)
        )

    def _add_one(self, text: bytes, time: int) -> None:
        self._open += text
        self._time = time
        while len(self._open) > MAX_LINE_BYTES:
            self._store(_whole_characters(self._open[:MAX_LINE_BYTES]))
        if self._open.endswith(b"\n"):
            self.close()

    def _store(self, length: int) -> None:
        text, self._open = self._open[:length], self._open[length:]
        if self._wrapper_follows and text.startswith(OWN_PREFIX):
            self.source = Source.PROGRAM
        if text == WRAPPER_DROPPED_OUTPUT:
            self.writer.append(self.rank, Source.GAP, [GAP_NOTE], [self._time])
        if text:
            own = self.source == Source.PROGRAM and text.startswith(OWN_PREFIX)
            self.writer.append(self.rank, Source.TRAINSHED if own else self.source, [text], [self._time])
