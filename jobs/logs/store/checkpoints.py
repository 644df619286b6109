"""How far each instance's output is stored. A collector resumes from here, so it can never be ahead."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import orjson

from jobs.logs.store.layout import CHECKPOINTS_FILE, load_json, save_json
from jobs.logs.store.lines import EVERYTHING, NOTES, Source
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
        if source in NOTES:
            return
        if times[-1] != self.time:
            self.time, self.bytes_at_time = times[-1], 0
        self.bytes_at_time += sum(map(len, texts[times.index(self.time) :]))
        self.size += size or sum(map(len, texts))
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
    lines = Log(directory).lines(EVERYTHING, saved["cursor"])
    for (rank, source), run in groupby(lines, attrgetter("rank", "source")):
        _numbers, times, _ranks, _sources, texts = zip(*run, strict=True)
        checkpoints[rank].advance(source, texts, times)
    return checkpoints
