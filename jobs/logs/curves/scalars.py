"""The scalars that one attempt wrote to event files, as the console keeps them beside its log."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from jobs.logs.curves.event_files import Event
from jobs.logs.curves.figures import Family, family_of, normal_key
from jobs.logs.curves.series import LARGEST, MAX_POINTS, Point, thinned
from jobs.logs.store.layout import load_json, save_json

# The watcher writes the first and the reconciler the second, so that neither can undo the other's work.
LIVE_FILE, FINAL_FILE = "scalars-live.json", "scalars.json"
MAX_SERIES = 64
MAX_WANTED_SERIES = 128  # A loss, an accuracy or a key that the job lists still finds room.
MAX_FOLDERS_PER_TAG = 8
MAX_TAG_BYTES = 120
_PHASE = re.compile("train|eval|test|val|valid|validation")


def curve_name(tag: str) -> str:
    """Return a tag's curve: as Trainer prints them, `train/loss` is `loss` and `eval/loss` `eval_loss`."""
    phase, slash, rest = (key := normal_key(tag)).partition("/")
    if not (slash and rest and _PHASE.fullmatch(phase)):
        return key
    return rest if phase == "train" else f"{phase}_{rest}"


@dataclass
class ScalarSeries:
    """One tag in one folder. Its points are kept in columns, which load many times faster than rows."""

    folder: str
    tag: str
    file: str = ""  # The one that it follows.
    written_at: float = 0
    count: int = 0
    last: float | str = 0  # As text if it is not finite.
    disordered: bool = False  # One writer's steps went back.
    counts: list[int] = field(default_factory=list)  # Each point's number, from 1.
    steps: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    @property
    def name(self) -> str:
        # Keras writes the same tags to the folders train and validation.
        phase, name = self.folder.rpartition("/")[2].lower(), curve_name(self.tag)
        is_named = name != normal_key(self.tag) or name.startswith(phase)
        return curve_name(f"{phase}/{name}") if _PHASE.fullmatch(phase) and not is_named else name

    @property
    def has_steps(self) -> bool:
        """Whether its steps make an axis. A writer that is given no step writes 0."""
        return not self.disordered and (len(self.steps) < 2 or self.steps[-1] != 0)

    def take_over(self, file: str, step: int) -> None:
        """Follow a later writer, whose points replace those from its first step on."""
        self.file = file
        while self.steps and self.steps[-1] >= step and not self.disordered:
            self.count = self.counts.pop() - 1
            del self.steps[-1], self.values[-1]

    def add(self, step: int, value: float, wall_time: float) -> None:
        self.last, self.written_at = value if math.isfinite(value) else str(value), wall_time
        if not abs(value) < LARGEST:
            return
        if step and self.steps and step == self.steps[-1]:
            self.values[-1] = value
            return
        if step and not (self.disordered or self.has_steps):  # Step 0 was a real step after all.
            self.count, self.counts, self.steps, self.values = 1, [1], [0], self.values[-1:]
        self.disordered |= bool(self.steps) and step < self.steps[-1]
        self.count += 1
        self.counts.append(self.count)
        self.steps.append(step)
        self.values.append(value)

    def thin(self) -> None:
        if len(self.counts) > MAX_POINTS:
            rows = zip(self.counts, self.steps, self.values, strict=True)
            points: list[Point] = [(count, step, None, value, 0) for count, step, value in rows]
            self.counts, self.steps, _epochs, self.values, _cursors = map(
                list, zip(*thinned(points), strict=True)
            )


@dataclass
class Progress:
    """How far an event file has been read."""

    offset: int = 0
    size: int = 0  # At that time.
    began_at: float | None = None  # The time of its first event.


@dataclass
class Scalars:
    rank: int = 0  # Of the instance that they are taken to come from.
    files: dict[str, Progress] = field(default_factory=dict)
    series: dict[tuple[str, str], ScalarSeries] = field(default_factory=dict)  # By folder and tag.
    incomplete: bool = False  # The files could not be read to their end.

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        # The final file again, since it may have just taken the other's place.
        for name in (FINAL_FILE, LIVE_FILE, FINAL_FILE):
            if data := load_json(directory / name):
                files = {path: Progress(**each) for path, each in data["files"].items()}
                series = {(each["folder"], each["tag"]): ScalarSeries(**each) for each in data["series"]}
                return cls(data["rank"], files, series, data["incomplete"])
        return None

    def save(self, directory: Path, final: bool) -> None:
        if final:  # The watcher must not bring back the folder of a job that was just deleted.
            directory.mkdir(parents=True, exist_ok=True)
        data: dict[str, Any] = vars(self) | {"series": list(self.series.values())}
        save_json(directory / (FINAL_FILE if final else LIVE_FILE), data)
        if final:
            (directory / LIVE_FILE).unlink(missing_ok=True)

    def named(self) -> Iterator[tuple[str, ScalarSeries]]:
        """Yield each series with a name of its own. The one in the first folder has the plain name."""
        taken = set[str]()
        for _key, series in sorted(self.series.items()):
            place = series.folder.rpartition("/")[2]
            names = (
                f"{series.name} ({each})" for each in (place or series.tag, f"{series.folder}/{series.tag}")
            )
            name = next((each[:200] for each in (series.name, *names) if each[:200] not in taken), "")
            if name:
                taken.add(name)
                yield name, series

    def add(self, file: str, events: Iterable[Event], wanted: frozenset[str]) -> None:
        """Take the next events of a file in `files`. `wanted` has the names that the job's spec lists."""
        progress, folder = self.files[file], file.rpartition("/")[0]
        by_tag: dict[bytes, ScalarSeries | None] = {}
        for wall_time, step, scalars in events:
            wall_time = wall_time if math.isfinite(wall_time) else 0
            if progress.began_at is None:
                progress.began_at = wall_time
            for tag, value in scalars:
                if tag == b"hp_metric" and value == -1:  # Lightning's placeholder.
                    continue
                if tag not in by_tag:
                    by_tag[tag] = self._series(folder, tag[:MAX_TAG_BYTES].decode(errors="replace"), wanted)
                if not (series := by_tag[tag]):
                    continue
                if series.file != file:
                    if series.file and progress.began_at < series.written_at:
                        continue  # Another process, which writes the same tag at the same time.
                    series.take_over(file, step)
                series.add(step, value, wall_time)
        for series in filter(None, by_tag.values()):
            series.thin()

    def _series(self, folder: str, tag: str, wanted: frozenset[str]) -> ScalarSeries | None:
        if (folder, tag) not in self.series and len(self.series) < MAX_WANTED_SERIES:
            new = ScalarSeries(folder, tag)
            has_room = (
                len(self.series) < MAX_SERIES or new.name in wanted or family_of(new.name) != Family.OTHER
            )
            if (
                new.name
                and has_room
                and Counter(each for _folder, each in self.series)[tag] < MAX_FOLDERS_PER_TAG
            ):
                self.series[folder, tag] = new
        return self.series.get((folder, tag))
