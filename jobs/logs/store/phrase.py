"""Finding a phrase in stored text, where a terminal's control codes may stand between its characters."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from heapq import merge
from itertools import groupby

from jobs.logs.plain import ESCAPE
from jobs.logs.store.segment import Segment

ESC = b"\x1b"
# How much of the phrase must stand on each side of a code for the line to be examined.
CONTEXT_BYTES = 6
_ESCAPE = re.compile(ESCAPE.encode())
_AFTER_ESC = b"(?>%s)" % _ESCAPE.pattern.removeprefix(rb"\x1b")


class Phrase:
    def __init__(self, phrase: bytes, match_case: bool) -> None:
        self._folds = not match_case and phrase.lower() != phrase.upper()
        self._phrase = phrase.lower() if self._folds else phrase

    def positions(self, segment: Segment, runs: list[tuple[int, int]]) -> Iterator[int]:
        """Yield the positions of the lines that have it, among the runs of lines."""
        end = runs[-1][1]
        # lower() and find() are several times faster than a regular expression that ignores case.
        text = segment.text(0, end).lower() if self._folds else segment.text(0, end)
        offsets = segment.offsets(0, end)
        may_be_split = len(self._phrase) > 1 and all(byte in text for byte in ESC + self._phrase)
        for run in runs:
            found = self._whole(text, offsets, *run)
            if may_be_split:
                found = (each for each, _ in groupby(merge(found, self._split(text, offsets, *run))))
            yield from found

    def _whole(self, text: bytes, offsets: Sequence[int], position: int, stop: int) -> Iterator[int]:
        while (found := text.find(self._phrase, offsets[position], offsets[stop])) >= 0:
            position = bisect_right(offsets, found)
            if found + len(self._phrase) <= offsets[position]:
                yield position - 1

    def _split(self, text: bytes, offsets: Sequence[int], position: int, stop: int) -> Iterator[int]:
        start, end = text.find(ESC, offsets[position], offsets[stop]), offsets[stop]
        if start < 0:
            return
        while found := self._first_code.search(text, start, end):
            position = bisect_right(offsets, found.start())
            start = offsets[position]
            if self._phrase in _ESCAPE.sub(b"", text[offsets[position - 1] : start]):
                yield position - 1

    @cached_property
    def _first_code(self) -> re.Pattern[bytes]:
        """Return a pattern for the first code in the phrase. Taking all codes out would be far slower."""
        phrase, cuts = self._phrase, []
        for at in range(1, len(phrase)):
            ahead = b""
            for byte in reversed(phrase[at : at + CONTEXT_BYTES]):
                ahead = b"(?:\x1b%s)*+%s%s" % (_AFTER_ESC, re.escape(bytes([byte])), ahead)
            behind = re.escape(phrase[max(at - CONTEXT_BYTES, 0) : at])
            cuts.append(b"(?<=%s\x1b)%s%s" % (behind, _AFTER_ESC, ahead))
        return re.compile(
            b"\x1b(?<=[%s]\x1b)(?:%s)" % (re.escape(phrase[:-1]), b"|".join(dict.fromkeys(cuts)))
        )
