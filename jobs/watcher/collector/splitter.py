"""Turns the fragments in which an instance's output arrives into stored lines, with its secrets masked."""

from codecs import utf_8_decode
from io import BytesIO

from jobs.logs.masking import Masker
from jobs.logs.store import Source, Writer
from jobs.logs.store.lines import OWN_PREFIX

# A longer line is stored in pieces, so output without a newline needs no more memory than this.
MAX_LINE_BYTES = 64 * 1024
MAX_HELD_BYTES = 1024 * 1024
GAP_NOTE = OWN_PREFIX + b"Lines may be missing here: the cluster dropped them unread, or the disk was full.\n"


def _whole_characters(data: bytes) -> int:
    """Return the length of `data` without a character that is torn at its end."""
    tail = data[-3:]
    return len(data) - len(tail) + utf_8_decode(tail, "replace", False)[1]


class Splitter:
    def __init__(
        self, writer: Writer, masker: Masker, rank: int, source: Source, wrapper_follows: bool = False
    ) -> None:
        self.writer, self._masker, self.rank, self.source = writer, masker, rank, source
        self._wrapper_follows = wrapper_follows  # The code fetch lasts until the wrapper's first line.
        self._open = b""  # The line whose newline has not come yet.
        self._time = 0

    def add(self, texts: list[bytes], times: list[int]) -> None:
        """Store the lines that the texts complete. Each text has at most one newline, at its end."""
        if len(texts) == 1:
            self._add_one(texts[0], times[0])
        elif texts and not self._open and self._ordinary(texts, joined := b"".join(texts)):
            masked = self._masker.mask(joined)
            self.writer.append(
                self.rank, self.source, texts if masked is joined else BytesIO(masked).readlines(), times
            )
        elif texts:  # Halving finds the few that need a closer look, and takes the rest in bulk.
            half = len(texts) // 2
            self.add(texts[:half], times[:half])
            self.add(texts[half:], times[half:])

    def show_progress(self) -> None:
        """Store the open line now if it is a progress bar, which may get no newline for hours."""
        if b"\r" in self._open:
            self._store_settled()

    def close(self) -> None:
        """Store the open line, at the end of the output. An interrupted collector reads it again instead."""
        text, self._open = self._masker.mask_cut_off(self._open), b""
        self._store(text)

    def note_gap(self, time: int) -> None:
        self.close()
        self.writer.append(self.rank, Source.GAP, [GAP_NOTE], [time])

    @staticmethod
    def _ordinary(texts: list[bytes], joined: bytes) -> bool:
        return (
            joined.count(b"\n") == len(texts)
            and OWN_PREFIX not in joined
            and (len(joined) <= MAX_LINE_BYTES or max(map(len, texts)) <= MAX_LINE_BYTES)
        )

    def _add_one(self, text: bytes, time: int) -> None:
        self._open += text
        self._time = time
        if self._open.endswith(b"\n"):
            line, self._open = self._open, b""
            masked = self._masker.mask(line)
            if line.startswith(OWN_PREFIX):  # A password such as "trainshed" must not disguise these.
                masked = OWN_PREFIX + masked[len(OWN_PREFIX) :]
            self._store(masked)
        elif len(self._open) > MAX_LINE_BYTES:
            self._store_settled()

    def _store_settled(self) -> None:
        """Store the open line but for what may start a secret, so that none is stored in two halves."""
        length = self._masker.settled(self._open)
        if len(self._open) - length > MAX_HELD_BYTES:  # A secret that overlaps itself without end.
            length = len(self._open)
        masked = self._masker.mask(self._open)[:length]
        length = _whole_characters(masked)
        self._open = self._open[length:]
        self._store(masked[:length])

    def _store(self, text: bytes) -> None:
        start = 0
        while len(text) - start > MAX_LINE_BYTES:
            length = _whole_characters(text[start : start + MAX_LINE_BYTES])
            self._append(text[start : start + length])
            start += length
        self._append(text[start:])

    def _append(self, text: bytes) -> None:
        if self._wrapper_follows and text.startswith(OWN_PREFIX):
            self.source = Source.PROGRAM
        if text:
            own = self.source == Source.PROGRAM and text.startswith(OWN_PREFIX)
            self.writer.append(self.rank, Source.TRAINSHED if own else self.source, [text], [self._time])
