"""Makes logs smaller. It drops whole segments from the middle, and leaves a note in their place."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from jobs.logs.store import folder
from jobs.logs.store.lines import OWN_PREFIX, Source
from jobs.logs.store.packed import MOVED
from jobs.logs.store.segment import Tail

NOTE = (
    OWN_PREFIX + b"Lines are missing here: the log passed its size cap, which keeps the head and the tail.\n"
)
HEAD_SHARE = 0.1


def size_of(job_dir: Path) -> int:
    return sum(sum(each.values()) for each in _segment_sizes(job_dir).values())


def enforce_cap(
    job_dir: Path, cap_bytes: int, droppable_until: Callable[[Path], int] | None = None, note: bytes = NOTE
) -> int:
    """Drop segments until a job's logs fit the cap, older attempts first. Return the size that is left.

    Each attempt keeps its first segment, its last two, and the lines from the cursor `droppable_until` gives.
    """
    sizes = _segment_sizes(job_dir)
    total = sum(sum(each.values()) for each in sizes.values())
    for attempt, segments in sizes.items():
        head_room = cap_bytes * HEAD_SHARE / len(sizes)
        noted, until = False, None
        firsts = list(segments)
        for first, following in pairwise(firsts[:-1]):
            if total <= cap_bytes:
                return total
            is_note, moment = _inspect(attempt, first)
            noted |= is_note
            if is_note or first == firsts[0] or (head_room > 0 and not noted):
                head_room -= segments[first]
                continue
            if droppable_until and following > (until := until or droppable_until(attempt)):
                break
            folder.delete(attempt, first)
            total -= segments[first]
            if not noted:
                # Under a new name, so that no reader mixes the old columns with the new.
                number = min(first + 1, following - 1)
                Tail(attempt, number).write(note, [len(note)], [moment], bytes([Source.CUT]), "\0")
                noted = True
    return total


def _inspect(attempt: Path, first: int) -> tuple[bool, int]:
    """Return whether a segment is a note, and the time of its first line."""
    with suppress(FileNotFoundError), folder.open_segment(attempt, first) as candidate:
        if candidate.count:
            return candidate.is_cut, candidate.time(0)
    return False, time.time_ns()


def _segment_sizes(job_dir: Path) -> dict[Path, dict[int, int]]:
    """Return the sizes by attempt and first line, oldest first. A log in the bucket takes no room."""
    attempts = sorted(
        (path for path in job_dir.glob("*") if path.name.isdigit()), key=lambda path: int(path.name)
    )
    return {
        attempt: {first: folder.size(attempt, first) for first in folder.first_lines(attempt)}
        for attempt in attempts
        if not folder.first_lines(attempt, (f".{MOVED}",))
    }
