"""A folder that the console can read, on its own disk or in a bucket. Paths are relative to it."""

import errno
import heapq
import os
import stat
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO

from django.utils.translation import gettext as _

from pools import buckets

CHUNK_BYTES = 256 * 1024
SEARCH_DEPTH = 8
LATEST_TIME = 2**32 - 1  # A file may claim a time that no calendar or archive has.
_NOT_THERE = {errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENXIO, errno.EOPNOTSUPP}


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
    executable: bool = False
    target: str | None = None  # Where it really is, if it is a link.

    @classmethod
    def of(cls, path: str, mode: int, size: int, seconds: float) -> "Item | None":
        """Return the item for what stat(2) says, if that is a folder or a plain file."""
        modified = datetime.fromtimestamp(min(max(seconds, 0), LATEST_TIME), UTC)
        if stat.S_ISREG(mode):
            return cls(path, False, size, modified, bool(mode & stat.S_IXUSR))
        return cls(path, True, modified=modified) if stat.S_ISDIR(mode) else None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def length(self, start: int, limit: int | None) -> int:
        """Return how many bytes a read from `start` gives."""
        rest = max((self.size or 0) - start, 0)
        return rest if limit is None else min(rest, limit)


@dataclass(frozen=True)
class FolderPage:
    items: list[Item]
    next: str = ""  # The cursor of the next page.


class Folder(ABC):
    """Its methods raise `NoSuchFile` or `Unreadable`. A missing top folder is listed as empty."""

    most_searched = 50_000  # Files and folders.

    @abstractmethod
    def list(self, path: str, cursor: str, limit: int) -> FolderPage:
        """Return a page of a folder, in the order of the names."""

    @abstractmethod
    def entries(self, path: str) -> Iterable[Item]:
        """Return all that is directly in a folder, even under names that are not UTF-8."""

    @abstractmethod
    def read(self, path: str, limit: int | None = None, start: int = 0) -> tuple[Item, Iterator[bytes]]:
        """Return a file and its chunks, which raise `Unreadable` rather than end early."""

    def search(self, word: str) -> Iterable[Item]:
        """Return the files whose names hold the word, without following links."""
        looked_at = islice(self._breadth_first(), self.most_searched)
        return [each for each in looked_at if word in each.name and not each.is_folder]

    def close(self) -> None:  # noqa: B027
        """Give up any connection. Using the folder again makes a new one."""

    def _breadth_first(self) -> Iterator[Item]:
        waiting = deque([""])
        while waiting:
            path = waiting.popleft()
            try:
                items = [each for each in self.entries(path) if each.target is None]
            except NoSuchFile:
                continue
            except Unreadable:
                if not path:
                    raise
                continue
            yield from items
            waiting += (each.path for each in items if each.is_folder and path.count("/") < SEARCH_DEPTH - 2)


class DiskFolder(Folder):
    """A job may leave links and pipes in it. Only what is really inside, and is a plain file, is read."""

    def __init__(self, base: Path, path: str) -> None:
        # `base` is an admin's. A job could have replaced any part of `path`.
        self.base, self.path = Path(os.path.realpath(base)), path

    def list(self, path: str, cursor: str, limit: int) -> FolderPage:
        try:
            with self._opened(path, os.O_DIRECTORY) as folder, os.scandir(folder) as entries:
                names, following = page_of((entry.name for entry in entries), cursor, limit)
                return FolderPage(
                    [item for name in names if (item := self._item(folder, path, name))], following
                )
        except NoSuchFile:
            if path:
                raise
            return FolderPage([])

    def entries(self, path: str) -> Iterable[Item]:
        with self._opened(path, os.O_DIRECTORY) as folder:
            names = sorted(os.listdir(folder))  # noqa: PTH208
            return [item for name in names if (item := self._item(folder, path, name))]

    def read(self, path: str, limit: int | None = None, start: int = 0) -> tuple[Item, Iterator[bytes]]:
        with self._opened(path) as descriptor:
            item = _item_of(path, os.fstat(descriptor))
            if item is None or item.is_folder:
                raise NoSuchFile
            file = os.fdopen(os.dup(descriptor), "rb")
        length = item.length(start, limit)
        return item, exactly(length, _chunks(file, start, length))

    def _item(self, folder: int, path: str, name: str) -> Item | None:
        path = joined(path, name)
        with suppress(NoSuchFile), _translated():
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if not stat.S_ISLNK(status.st_mode):
                return _item_of(path, status)
            with suppress(OSError):
                real = self._resolved(path)
                target = "/".join(real.relative_to(self.base / self.path).parts)
                return (item := _item_of(path, real.lstat())) and replace(item, target=target)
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
        with ExitStack() as stack, _translated():
            descriptor = None
            for position, part in enumerate(steps):
                kind = flags if position == len(parts) else os.O_DIRECTORY
                descriptor = os.open(
                    part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | kind, dir_fd=descriptor
                )
                stack.callback(os.close, descriptor)
            assert descriptor is not None
            yield descriptor


class BucketFolder(Folder):
    most_searched = 500  # Each folder takes a request.

    def __init__(self, folder: buckets.Folder) -> None:
        self.bucket, self.prefix = folder.bucket(timeout=10), folder.prefix

    def list(self, path: str, cursor: str, limit: int) -> FolderPage:
        with _translated():
            listing = self.bucket.list(self.prefix + (path and f"{path}/"), cursor, limit)
        items = [Item(key.removeprefix(self.prefix).removesuffix("/"), True) for key in listing.folders]
        for file in listing.files:
            items.append(Item(file.key.removeprefix(self.prefix), False, file.size, file.modified))
        return FolderPage(sorted(items, key=lambda item: item.name), listing.next)

    def entries(self, path: str) -> Iterator[Item]:
        page = self.list(path, "", buckets.client.PAGE_SIZE)
        if path and not page.items and not self._has_folder(path):
            raise NoSuchFile
        while True:
            # A key may have parts that no file system would take for names.
            yield from (each for each in page.items if each.name not in ("", ".", ".."))
            if not page.next:
                return
            page = self.list(path, page.next, buckets.client.PAGE_SIZE)

    def read(self, path: str, limit: int | None = None, start: int = 0) -> tuple[Item, Iterator[bytes]]:
        with _translated():
            file = self.bucket.stat(self.prefix + path)
            item = Item(path, False, file.size, file.modified)
            length = item.length(start, limit)
            chunks = self.bucket.read(file.key, length, start) if length else iter(())
        return item, exactly(length, chunks)

    def _has_folder(self, path: str) -> bool:
        with suppress(NoSuchFile), _translated():
            return bool(self.bucket.stat(f"{self.prefix}{path}/"))
        return False


def joined(*parts: str) -> str:
    return "/".join(filter(None, parts))


def page_of(names: Iterable[str], cursor: str, limit: int) -> tuple[list[str], str]:
    """Return the first names after the cursor, and the next cursor. Only UTF-8 fits in a page or a URL."""
    later = (name for name in names if name > cursor and name == name.encode(errors="replace").decode())
    first = heapq.nsmallest(limit + 1, later)
    return first[:limit], first[limit - 1] if len(first) > limit else ""


def exactly(length: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield so many bytes, though the job may still be writing. Raises if there are fewer."""
    with _translated():
        for chunk in chunks:
            if part := chunk[:length]:
                length -= len(part)
                yield part
    if length:
        raise Unreadable(_("The file became shorter while it was read."))


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except buckets.NotFound as failure:
        raise NoSuchFile from failure
    except buckets.BucketError as failure:
        raise Unreadable(failure.message) from failure
    except PermissionError as failure:
        raise Unreadable(_("The console's user is not allowed to read this.")) from failure
    except OSError as failure:
        if failure.errno in _NOT_THERE:
            raise NoSuchFile from failure
        raise Unreadable(_("The storage failed to read this.")) from failure


def _item_of(path: str, status: os.stat_result) -> Item | None:
    return Item.of(path, status.st_mode, status.st_size, status.st_mtime)


def _chunks(file: IO[bytes], start: int, length: int) -> Iterator[bytes]:
    with file:
        file.seek(start if length else 0)
        while chunk := file.read(min(CHUNK_BYTES, length)):
            length -= len(chunk)
            yield chunk
