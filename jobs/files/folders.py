"""A folder that the console can read, on its own disk or in a bucket. Paths are relative to it."""

import heapq
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import IO

from django.utils.translation import gettext as _

from pools import buckets

CHUNK_BYTES = 256 * 1024


class NoSuchFile(Exception):
    pass


class Unreadable(Exception):
    """Its text is a sentence for the user."""


@dataclass(frozen=True)
class Item:
    path: str
    is_folder: bool
    size: int | None = None
    modified: datetime | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class FolderPage:
    items: list[Item]
    next: str = ""  # The cursor of the next page.


class DiskFolder:
    """A job may leave links and pipes in it. Only what is really inside, and is a plain file, is read."""

    def __init__(self, base: Path, path: str) -> None:
        # `base` is an admin's. A job could have replaced any part of `path`.
        self.base, self.path = Path(os.path.realpath(base)), path

    def list(self, path: str, cursor: str, limit: int) -> FolderPage:
        try:
            with self._opened(path, os.O_DIRECTORY) as folder, os.scandir(folder) as entries:
                later = (entry.name for entry in entries if entry.name > cursor and _is_text(entry.name))
                names = heapq.nsmallest(limit + 1, later)
        except NoSuchFile:
            if path:
                raise
            return FolderPage([])
        items = [item for name in names[:limit] if (item := self._item(str(PurePosixPath(path, name))))]
        return FolderPage(items, names[limit - 1] if len(names) > limit else "")

    def read(self, path: str, limit: int | None = None) -> tuple[int, Iterator[bytes]]:
        """Return the file's whole size, and its chunks up to `limit` bytes."""
        with self._opened(path) as descriptor:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise NoSuchFile
            file = os.fdopen(os.dup(descriptor), "rb")
        return status.st_size, _chunks(file, min(status.st_size, limit or status.st_size))

    def _item(self, path: str) -> Item | None:
        with suppress(NoSuchFile, OSError):
            status = self._resolved(path).stat()
            modified = datetime.fromtimestamp(status.st_mtime, UTC)
            if stat.S_ISDIR(status.st_mode):
                return Item(path, True, modified=modified)
            if stat.S_ISREG(status.st_mode):
                return Item(path, False, status.st_size, modified)
        return None

    def _resolved(self, path: str) -> Path:
        real = Path(os.path.realpath(self.base / self.path / path))
        if not real.is_relative_to(self.base / self.path):
            raise NoSuchFile
        return real

    @contextmanager
    def _opened(self, path: str, flags: int = 0) -> Iterator[int]:
        """Open a path part by part, following no link: a job could swap one in after it was resolved."""
        parts = self._resolved(path).relative_to(self.base).parts
        steps: list[str] = [str(self.base), *parts]
        with ExitStack() as stack:
            descriptor = None
            try:
                for position, part in enumerate(steps):
                    kind = flags if position == len(parts) else os.O_DIRECTORY
                    descriptor = os.open(
                        part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | kind, dir_fd=descriptor
                    )
                    stack.callback(os.close, descriptor)
            except PermissionError as failure:
                raise Unreadable(_("The console's user is not allowed to read this.")) from failure
            except OSError as failure:
                raise NoSuchFile from failure
            assert descriptor is not None
            yield descriptor


class BucketFolder:
    def __init__(self, folder: buckets.Folder) -> None:
        self.bucket, self.prefix = folder.bucket(timeout=10), folder.prefix

    def list(self, path: str, cursor: str, limit: int) -> FolderPage:
        with _translated():
            listing = self.bucket.list(self.prefix + (path and f"{path}/"), cursor, limit)
        items = [Item(key.removeprefix(self.prefix).removesuffix("/"), True) for key in listing.folders]
        for file in listing.files:
            items.append(Item(file.key.removeprefix(self.prefix), False, file.size, file.modified))
        return FolderPage(sorted(items, key=lambda item: item.name), listing.next)

    def read(self, path: str, limit: int | None = None) -> tuple[int, Iterator[bytes]]:
        with _translated():
            return self.bucket.stat(self.prefix + path).size, self.bucket.read(self.prefix + path, limit)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except buckets.NotFound as failure:
        raise NoSuchFile from failure
    except buckets.BucketError as failure:
        raise Unreadable(failure.message) from failure


def _chunks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """Yield at most `size` bytes, though the job may still be writing."""
    with file:
        while chunk := file.read(min(CHUNK_BYTES, size)):
            size -= len(chunk)
            yield chunk


def _is_text(name: str) -> bool:
    """Return whether a name is UTF-8. Any other fits in no page or URL."""
    return name == name.encode(errors="replace").decode()
