"""A stored line, and the filter that picks some."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

OWN_PREFIX = b"[trainshed] "
# Added to a line's source in the store when the line has no newline at its end.
UNFINISHED = 8


class Source(IntEnum):
    PROGRAM = 0
    TRAINSHED = 1
    FETCH = 2
    GAP = 3  # A note: lines of this instance may have gone before they were stored.
    CUT = 4  # A note: lines of all instances were dropped, or lost.


NOTES = frozenset({Source.GAP, Source.CUT})


class Line(NamedTuple):
    number: int  # Counted from 0 over the whole attempt. A cursor is the number of the next line.
    time: int  # Nanoseconds since 1970.
    rank: int
    source: int
    text: bytes  # As it was printed, with its newline if it had one.

    @property
    def finished(self) -> bool:
        return self.text.endswith(b"\n")


@dataclass(frozen=True)
class Selection:
    """None means all. Notes about missing lines pass every choice of sources."""

    ranks: frozenset[int] | None = None
    sources: frozenset[Source] | None = None

    @cached_property
    def rank_runs(self) -> re.Pattern[str]:
        """Return a pattern for runs in a column that holds one character per line."""
        one_of = f"[{re.escape(''.join(map(chr, sorted(self.ranks or ()))))}]"
        # Spelled without "+", a single rank is a literal prefix, which is found several times faster.
        return re.compile(f"{one_of}{one_of}*" if self.ranks else "(?!)")

    @cached_property
    def source_runs(self) -> re.Pattern[bytes]:
        kinds = bytes(source + flag for source in NOTES.union(self.sources or ()) for flag in (0, UNFINISHED))
        return re.compile(b"[%s]+" % re.escape(kinds))


EVERYTHING = Selection()
