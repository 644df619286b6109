"""A folder on a cluster's volume, read through a shell in a pod that has it mounted."""

import builtins
import os
import re
import shlex
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

from django.utils.translation import gettext as _

from jobs.files.container_shell import CommandFailed, ContainerShell
from jobs.files.folders import (
    SEARCH_DEPTH,
    Folder,
    FolderPage,
    Item,
    NoSuchFile,
    Unreadable,
    exactly,
    joined,
    page_of,
)
from jobs.runtime import script
from pools.kube import ClusterError

Result = TypeVar("Result")

NO_SUCH_FILE, NOT_ALLOWED = 12, 13  # The exit codes of read_folder.sh.
BLOCK_BYTES = 64 * 1024
NAMES_AT_ONCE = 200
MAX_REPLY_BYTES = 32 * 1024**2
MAX_LINKS = 16
_STATUS = rb"([0-9a-f]{1,8}) (\d{1,18}) (-?\d{1,18})"
_RECORD = re.compile(_STATUS + rb" \./(.+)", re.DOTALL)


class Mounted(NamedTuple):
    """A shell, and where the folder lies in its container."""

    shell: ContainerShell
    mount: str
    path: str  # Below the mount.


def prepare(shell: ContainerShell) -> ContainerShell:
    """Give a new shell the functions of read_folder.sh."""
    shell.define(script("read_folder.sh"))
    if missing := next(shell.run(b"missing_programs"), b"")[:100].decode(errors="replace").split():
        message = _("The image lacks programs that are needed to read the files: %(names)s.")
        raise Unreadable(message % {"names": ", ".join(missing)})
    return shell


class PodFolder(Folder):
    """Links are resolved here, and never in the container, so that none leads out of the folder."""

    def __init__(self, connect: Callable[[], Mounted], output_dir: str) -> None:
        # The job's own links may start with `output_dir`, which a reader pod does not have.
        self._connect, self._output_dir = connect, output_dir
        self._mounted: Mounted | None = None

    def list(self, path: str, cursor: str, limit: int) -> FolderPage:
        try:
            real, names = self._following_links(path, self._names)
        except NoSuchFile:
            if path:
                raise
            return FolderPage([])
        names, following = page_of(names, cursor, limit)
        return FolderPage([*self._items(path, real, names)], following)

    def entries(self, path: str) -> Iterable[Item]:
        real, names = self._following_links(path, self._names)
        return self._items(path, real, sorted(names))

    def read(self, path: str, limit: int | None = None, start: int = 0) -> tuple[Item, Iterator[bytes]]:
        def begin(real: str) -> tuple[bytes, Iterator[bytes]]:
            if not real:
                raise NoSuchFile
            folder, _slash, name = real.rpartition("/")
            end = [] if limit is None else [min(start + limit, 2**62)]
            chunks = self._call("content", folder, name, BLOCK_BYTES, start // BLOCK_BYTES, *end)
            return next(chunks, b""), chunks

        first, chunks = self._following_links(path, begin)[1]
        line, _newline, first = first.partition(b"\n")
        status = re.fullmatch(_STATUS, line)
        item = status and Item.of(path, int(status[1], 16), int(status[2]), int(status[3]))
        if not item or item.is_folder:
            raise NoSuchFile
        return item, exactly(item.length(start, limit), chain([first[start % BLOCK_BYTES :]], chunks))

    def search(self, word: str) -> Iterable[Item]:
        with suppress(NoSuchFile):
            found = (Item.of(*record) for record in self._records("search", "", word, SEARCH_DEPTH))
            return [each for each in found if each]
        return []

    def close(self) -> None:
        if self._mounted:
            self._mounted.shell.close()
        self._mounted = None

    def _following_links(self, path: str, work: Callable[[str], Result]) -> tuple[str, Result]:
        """Return where a path really is, and the result of working there."""
        try:
            return path, work(path)
        except NoSuchFile:
            if (real := self._resolved("", path)) == path:
                raise
        return real, work(real)

    def _resolved(self, folder: str, path: str) -> str:
        """Return a path without links, for one that starts in a folder which has none."""
        real, waiting, links = [*filter(None, folder.split("/"))], path.split("/"), 0
        while waiting:
            name = waiting.pop(0)
            if name == "..":
                if not real:
                    raise NoSuchFile
                real.pop()
            elif name not in ("", "."):
                if (target := self._target(joined(*real), name)) is None:
                    real.append(name)
                    continue
                if (links := links + 1) > MAX_LINKS:
                    raise NoSuchFile
                if target.startswith("/"):
                    real, target = [], self._inside(target)
                waiting[:0] = target.split("/")
        return joined(*real)

    def _inside(self, absolute: str) -> str:
        if not f"{absolute}/".startswith(f"{self._output_dir}/"):
            raise NoSuchFile
        return absolute.removeprefix(self._output_dir)

    def _target(self, folder: str, name: str) -> str | None:
        with suppress(NoSuchFile):
            return os.fsdecode(self._whole("target", folder, name).removesuffix(b"\n"))
        return None

    def _names(self, folder: str) -> builtins.list[str]:
        names = os.fsdecode(self._whole("names", folder)).split("\0")
        return [name for name in names if name not in ("", ".", "..") and "/" not in name]

    def _items(self, path: str, real: str, names: builtins.list[str]) -> Iterator[Item]:
        for start in range(0, len(names), NAMES_AT_ONCE):
            asked = names[start : start + NAMES_AT_ONCE]
            for name, mode, size, seconds in self._records("describe", real, *(f"./{n}" for n in asked)):
                item = self._linked(real, name) if stat.S_ISLNK(mode) else Item.of(name, mode, size, seconds)
                if item and name in asked:
                    yield replace(item, path=joined(path, name))

    def _linked(self, folder: str, name: str) -> Item | None:
        with suppress(NoSuchFile):
            target = self._resolved(folder, name)
            parent, _slash, last = target.rpartition("/")
            for record in self._records("describe", parent, f"./{last or '.'}"):
                return (item := Item.of(*record)) and replace(item, target=target)
        return None

    def _records(self, *call: str | int) -> builtins.list[tuple[str, int, int, int]]:
        """Return the name, mode, size and time of each file that a function describes."""
        records = map(_RECORD.fullmatch, self._whole(*call).split(b"//\n")[:-1])
        return [(os.fsdecode(at[4]), int(at[1], 16), int(at[2]), int(at[3])) for at in records if at]

    def _whole(self, *call: str | int) -> bytes:
        reply = bytearray()
        for chunk in self._call(*call):
            reply += chunk
            if len(reply) > MAX_REPLY_BYTES:
                raise Unreadable(_("This folder has too many files to be listed."))
        return bytes(reply)

    def _call(self, *call: str | int) -> Iterator[bytes]:
        """Yield the output of a function of read_folder.sh, given its name, a folder and its arguments."""
        function, folder, *arguments = map(str, call)
        if self._mounted and not self._mounted.shell.is_ready:
            self.close()
        try:
            shell, mount, path = self._mounted = self._mounted or self._connect()
            words = [function, mount, joined(path, folder), *arguments]
            if any("\0" in word for word in words):
                raise NoSuchFile
            yield from shell.run(os.fsencode(shlex.join(words)))
        except ClusterError as failure:
            raise Unreadable(failure.message) from failure
        except CommandFailed as failure:
            if failure.code == NO_SUCH_FILE:
                raise NoSuchFile from failure
            if failure.code == NOT_ALLOWED:
                raise Unreadable(_("The job's run user is not allowed to read this.")) from failure
            raise Unreadable(_("The storage failed to read this.")) from failure
