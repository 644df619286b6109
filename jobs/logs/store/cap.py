"""The cap on a job's logs. It drops whole segments from the middle, and leaves a note in their place."""

from pathlib import Path

from jobs.logs.store import segment
from jobs.logs.store.lines import OWN_PREFIX, Source
from jobs.logs.store.segment import Segment, Tail

NOTE = (
    OWN_PREFIX + b"Lines are missing here: the log passed its size cap, which keeps the head and the tail.\n"
)
HEAD_SHARE = 0.1


def enforce_cap(job_dir: Path, cap_bytes: int) -> None:
    """Older attempts give way first. Each keeps at least its first segment and its last two."""
    attempts = sorted(
        (path for path in job_dir.iterdir() if path.name.isdigit()), key=lambda path: int(path.name)
    )
    sizes = {attempt: _segment_sizes(attempt) for attempt in attempts}
    excess = sum(sum(each.values()) for each in sizes.values()) - cap_bytes
    for attempt, segments in sizes.items():
        head_room = cap_bytes * HEAD_SHARE / len(attempts)
        noted = False
        for first, size in list(segments.items())[:-2]:
            if excess <= 0:
                return
            with Segment(attempt, first) as candidate:
                is_note, time = candidate.is_cut, candidate.lines(0, 1)[0].time
            noted |= is_note
            if is_note or (head_room > 0 and not noted):
                head_room -= size
                continue
            segment.delete(attempt, first)
            excess -= size
            if not noted:
                # Under a new name, so that no reader mixes the old columns with the new.
                Tail(attempt, first + (candidate.count > 1)).write([NOTE], [time], bytes([Source.CUT]), "\0")
                noted = True


def _segment_sizes(attempt: Path) -> dict[int, int]:
    return {
        first: sum(
            Path(segment.column_path(attempt, first, column)).stat().st_size for column in segment.WIDTHS
        )
        for first in segment.first_lines(attempt)
    }
