"""How far each instance's output is stored. A collector resumes from here, so it can never be ahead."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import orjson

from jobs.logs.store.layout import CHECKPOINTS_FILE, load_json, save_json
from jobs.logs.store.lines import NOTES, Source
from jobs.logs.store.reader import Log


@dataclass
class LogCheckpoint:
    size: int = 0  # All bytes so far: the place to resume in a file.
    time: int = 0  # Of the last line.
    bytes_at_time: int = 0  # How much carried exactly that time: with it, the place in a container's log.
    newest: int = 0  # Times may step back a little, so this may be later than `time`.
    source: int = Source.FETCH  # Of the last line.
    spoke_at: int = 0  # When the program itself last printed.

    def advance(self, source: int, texts: Sequence[bytes], times: Sequence[int], size: int = 0) -> None:
        """Count lines. `size` is their length in all, where the caller knows it."""
        last_texts = texts[times.index(times[-1]) :]
        self.count(source, times, size or sum(map(len, texts)), sum(map(len, last_texts)))

    def count(self, source: int, times: Sequence[int], size: int, last_size: int) -> None:
        """Count lines. `last_size` is their length from the first that has the last one's time."""
        if source in NOTES:
            return
        if times[-1] != self.time:
            self.time, self.bytes_at_time = times[-1], 0
        self.bytes_at_time += last_size
        self.size += size
        self.newest = max(self.newest, max(times))
        self.source = source
        self.spoke_at = self.time if source == Source.PROGRAM else self.spoke_at


def save_checkpoints(directory: Path, checkpoints: bytes, cursor: int) -> None:
    """Save the checkpoints, given as JSON."""
    save_json(directory / CHECKPOINTS_FILE, {"cursor": cursor, "ranks": orjson.Fragment(checkpoints)})


def load_checkpoints(directory: Path) -> dict[int, LogCheckpoint]:
    """Return the last saved checkpoints by rank, brought up to date from the lines stored since."""
    saved = load_json(directory / CHECKPOINTS_FILE) or {"cursor": 0, "ranks": {}}
    checkpoints = defaultdict(
        LogCheckpoint, {int(rank): LogCheckpoint(**checkpoint) for rank, checkpoint in saved["ranks"].items()}
    )
    for segment, begin, end in Log(directory).segments(saved["cursor"]):
        offsets, all_times, stop = segment.offsets(begin, end), segment.times(begin, end), 0
        of_lines = zip(segment.ranks(begin, end), segment.sources(begin, end), strict=True)
        for (rank, source), run in groupby(of_lines):
            start, stop = stop, stop + len(list(run))
            times = all_times[start:stop]
            sizes = (offsets[stop] - offsets[start + skipped] for skipped in (0, times.index(times[-1])))
            checkpoints[ord(rank)].count(source, times, *sizes)
    return checkpoints
