"""Writes a stream of a tar archive to disk, as `cp` would its file or folder."""

import io
import logging
import tarfile
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Any

logger = logging.getLogger(__name__)


class ChunkReader(io.RawIOBase):
    """A stream of chunks as a file."""

    def __init__(self, chunks: Iterable[bytes], on_chunk: Callable[[int], object]) -> None:
        self._chunks, self._on_chunk, self._rest = filter(None, chunks), on_chunk, memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(next(self._chunks, b""))
            self._on_chunk(len(self._rest))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def destination(target: Path, name: str) -> Path:
    """Return where something of that name goes: into the target if that is a folder, or else in its place."""
    return target / name if target.is_dir() else target


def unpack(stream: ChunkReader, place: Path) -> None:
    """Write the archive's one top entry at `place`. Nothing is written, or linked to, outside it."""
    place = place.resolve()
    with tarfile.open(fileobj=stream, mode="r|", bufsize=256 * 1024) as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # Or memory grows with the number of files.
            if entry.isfile() and not _inner(entry.name):
                archive.extract(entry.replace(name=place.name), place.parent, filter="data")
                continue
            link = _inner(entry.linkname) if entry.islnk() else entry.linkname
            place.mkdir(parents=True, exist_ok=True)
            try:
                archive.extract(
                    entry.replace(name=_inner(entry.name) or ".", linkname=link), place, filter="data"
                )
            except tarfile.FilterError:
                logger.warning("Left out %s: it is a special file, or leads outside the folder.", entry.name)
    stream.readall()  # Only its end shows whether the sender failed.


def _inner(name: str) -> str:
    return "/".join(PurePosixPath(name.removeprefix("./")).parts[1:])
