"""A folder as an archive, made while it is sent. Only one that is complete gets its ending."""

import posixpath
import stat
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import quote

from django.utils import timezone
from django.utils.translation import gettext as _

from jobs.files.folders import CHUNK_BYTES, Folder, Item, NoSuchFile, Unreadable, joined

MAX_DEPTH = 100
MAX_ZIP_MEMBERS = 200_000  # A zip's index is held in memory until its end.
FIRST_ZIP_TIME = datetime(1980, 1, 1, tzinfo=UTC)


class Member(NamedTuple):
    name: str
    item: Item
    chunks: Iterable[bytes] = ()
    link: str = ""  # Its target, which is another member.

    @property
    def mode(self) -> int:
        if self.link:
            return stat.S_IFLNK | 0o777
        if self.item.is_folder:
            return stat.S_IFDIR | 0o755
        return stat.S_IFREG | (0o755 if self.item.executable else 0o644)

    @property
    def modified(self) -> datetime:
        return self.item.modified or timezone.now()


def pack(folder: Folder, path: str, name: str, kind: str) -> Iterator[bytes]:
    """Return a zip or a tar with the folder as `name`. A folder that cannot be listed raises here."""
    try:
        entries = iter(folder.entries(path))
        first = list(islice(entries, 1))
    except NoSuchFile:
        if path:
            raise
        entries, first = iter(()), []
    top = Member(name, Item(path, True))
    members = chain([top], _members(folder, path, name, chain(first, entries)))
    return _in_chunks(_zip(members) if kind == "zip" else _tar(members))


def _members(folder: Folder, top: str, name: str, entries: Iterable[Item]) -> Iterator[Member]:
    for item in entries:
        relative = item.path.removeprefix(top).removeprefix("/")
        if relative.count("/") >= MAX_DEPTH:
            raise Unreadable(_("The folders are nested too deeply."))
        member = Member(joined(name, relative), item)
        if item.target is not None and f"/{item.target}/".startswith(f"/{top}/" if top else "/"):
            yield member._replace(
                link=posixpath.relpath(f"/{item.target}", posixpath.dirname(f"/{item.path}"))
            )
        elif not item.is_folder:
            try:
                file, chunks = folder.read(item.path)
            except NoSuchFile:  # A running job removes its older checkpoints.
                continue
            yield Member(member.name, file, chunks)
        elif item.target is None:
            yield member
            with suppress(NoSuchFile):
                yield from _members(folder, top, name, folder.entries(item.path))


def _tar(members: Iterable[Member]) -> Iterator[bytes]:
    for member in members:
        header = tarfile.TarInfo(member.name)
        header.mode, header.mtime = stat.S_IMODE(member.mode), int(member.modified.timestamp())
        if member.link:
            header.type, header.linkname = tarfile.SYMTYPE, member.link
        elif member.item.is_folder:
            header.type = tarfile.DIRTYPE
        else:
            header.size = member.item.size or 0
        yield header.tobuf(tarfile.PAX_FORMAT, "utf-8")
        yield from member.chunks
        yield bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


class _Pipe:
    """What `ZipFile` writes to. Since it cannot seek, each member's checksum follows its content."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._written.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def take(self) -> list[bytes]:
        taken, self._written = self._written, []
        return taken


def _zip(members: Iterable[Member]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for count, member in enumerate(members):
            if count > MAX_ZIP_MEMBERS:
                raise Unreadable(_("This folder has too many files for a zip. Download it as a tar."))
            name = _as_text(member.name) + ("/" if stat.S_ISDIR(member.mode) else "")
            header = zipfile.ZipInfo(name, max(member.modified, FIRST_ZIP_TIME).timetuple()[:6])
            header.external_attr, header.file_size = member.mode << 16, member.item.size or 0
            with archive.open(header, "w") as content:
                for chunk in [_as_text(member.link).encode()] if member.link else member.chunks:
                    content.write(chunk)
                    yield from pipe.take()
            yield from pipe.take()
    yield from pipe.take()


def _as_text(name: str) -> str:
    """Quote as in a URL the bytes that are not UTF-8, and a backslash, at which Windows splits paths."""
    return "".join(
        quote(each, errors="surrogateescape") if each == "\\" or "\udc80" <= each <= "\udcff" else each
        for each in name
    )


def _in_chunks(parts: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for part in parts:
        chunk += part
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)
