"""A series of samples as a file of JSON lines beside the attempt's log. Its length is bounded."""

import os
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import orjson

from jobs.logs.store import attempt_dir
from jobs.usage.samples import Sample, merge

# A full series keeps its newest samples as they are, and merges the others into stretches of equal length.
MAX_SAMPLES, UNMERGED, STRETCHES = 720, 180, 300
LOWEST, MEDIAN, HIGHEST = SPREAD = ("lowest", "median", "highest")
LINE_BYTES = 1024  # A guess. Where it is too low, the whole file is read.


class Series:
    """Of one rank, or of one line of the spread over all ranks."""

    def __init__(self, job_id: str, attempt: int, name: int | str) -> None:
        self.path = f"{attempt_dir(job_id, attempt)}/usage/{name}"
        self._length: int | None = None

    def append(self, sample: Sample) -> None:
        if self._length is None:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)
            self._length = len(self.read())
        with Path(self.path).open("ab", buffering=0) as file:
            file.write(_line(sample))
        self._length += 1
        if self._length >= MAX_SAMPLES:
            self._compact()

    def read(self, last: int = MAX_SAMPLES) -> list[Sample]:
        """Return the last samples, oldest first."""
        try:
            with Path(self.path).open("rb") as file:
                start = file.seek(max(0, os.fstat(file.fileno()).st_size - (last + 1) * LINE_BYTES))
                lines = file.read().split(b"\n")[1:]
                if start and len(lines) <= last:
                    file.seek(0)
                    lines = file.read().split(b"\n")
        except FileNotFoundError:
            return []
        samples = []
        for line in lines[-last - 1 :]:
            with suppress(ValueError):  # It is being written, or a full disk has torn it.
                samples.append(Sample.from_stored(orjson.loads(line)))
        return samples[-last:]

    def _compact(self) -> None:
        samples = self.read()
        old, new = samples[:-UNMERGED], samples[-UNMERGED:]
        # A power of two keeps the stretches' borders in place, so that old ones are not blurred again.
        length = 2 ** int((old[-1].time - old[0].time) / STRETCHES).bit_length() if old else 1
        merged = [merge(list(group)) for _key, group in groupby(old, lambda each: each.time // length)]
        kept = merged[-STRETCHES - 2 :] + new
        draft = Path(f"{self.path}.draft")
        draft.write_bytes(b"".join(map(_line, kept)))
        draft.replace(self.path)
        self._length = len(kept)


def _line(sample: Sample) -> bytes:
    # The line break comes first, so that a torn line does not take the next with it.
    return b"\n" + orjson.dumps(sample.stored())
