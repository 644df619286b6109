"""Turns any upload into one plain .tar.gz, which a job can then unpack without a second look."""

import errno
import gzip
import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import IO

from django.utils.translation import gettext as _

from jobs.files.entries import Entry, check_link, is_archive, read_entries, refusal
from jobs.runtime.fetch import add_folders

MAX_UNPACKED_BYTES = 1024**3
MAX_ENTRIES = 50_000
PROGRAM_MARK = b"#!"
# zipfile refuses, and tar warns of, files from the epoch.
TIMESTAMP = 946_684_800
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)


def repack(name: str, file: IO[bytes], target: IO[bytes], unwrap: bool) -> list[Entry]:
    """Write an upload as a checked .tar.gz.

    With `unwrap`, an archive of one folder gives that folder's contents. Raises ValidationError.
    """
    try:
        entries = _within_limits(name, read_entries(name, file))
        if unwrap and is_archive(name):
            entries = _unwrapped(entries)
        if not any(entry.kind == "file" for entry in entries):
            raise refusal(_("“%(name)s” holds no files."), name=name)
        _check_layout(entries)
        _write(entries, target)
    except (*DAMAGE, OSError, ValueError, NotImplementedError, RecursionError) as failure:
        if getattr(failure, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise refusal(
            _("“%(name)s” is damaged, or is not the archive that its name says."), name=name
        ) from failure
    return entries


def _within_limits(name: str, entries: Iterable[Entry]) -> list[Entry]:
    kept: dict[str, Entry] = {}
    folders: set[str] = set()
    total = others = 0
    for count, entry in enumerate(entries, 1):
        total += entry.size
        if total > MAX_UNPACKED_BYTES:
            message = _("“%(name)s” unpacks to more than %(limit)d MiB. Mount data instead.")
            raise refusal(message, name=name, limit=MAX_UNPACKED_BYTES // 1024**2)
        if entry.path and not _added_by_macos(entry.path):
            kept.pop(entry.path, None)  # The later of two wins, and the order stays that of the archive.
            kept[entry.path] = entry
            if entry.kind != "folder":
                others += 1
            add_folders(folders, entry.path if entry.kind == "folder" else posixpath.dirname(entry.path))
        if max(count, others + len(folders)) > MAX_ENTRIES:
            raise refusal(
                _("“%(name)s” holds more than %(limit)d files and folders."), name=name, limit=MAX_ENTRIES
            )
    return list(kept.values())


def _added_by_macos(path: str) -> bool:
    return any(part in ("__MACOSX", ".DS_Store") or part.startswith("._") for part in path.split("/"))


def _unwrapped(entries: list[Entry]) -> list[Entry]:
    inside = [entry for entry in entries if "/" in entry.path or entry.kind != "folder"]
    tops = {entry.path.partition("/")[0] for entry in entries}
    if len(tops) != 1 or any("/" not in entry.path for entry in inside):
        return entries
    prefix = f"{tops.pop()}/"
    return [
        replace(
            entry,
            path=entry.path.removeprefix(prefix),
            target=entry.target.removeprefix(prefix) if entry.kind == "hardlink" else entry.target,
        )
        for entry in inside
    ]


def _check_layout(entries: list[Entry]) -> None:
    """Refuse anything that lies under a file or a link: it would be written to wherever the link points."""
    kinds = {entry.path: entry.kind for entry in entries}
    checked = {""}
    for entry in entries:
        parent = entry.path
        while (parent := parent.rpartition("/")[0]) not in checked:
            checked.add(parent)
            if kinds.get(parent, "folder") != "folder":
                message = _("“%(path)s” lies inside “%(parent)s”, which is not a folder.")
                raise refusal(message, path=entry.path, parent=parent)
        if entry.kind == "symlink":
            check_link(entry)
        if entry.kind == "hardlink" and kinds.get(entry.target) != "file":
            raise refusal(_("The link “%(path)s” names no file of the archive."), path=entry.path)


def _write(entries: list[Entry], target: IO[bytes]) -> None:
    types = {"folder": tarfile.DIRTYPE, "symlink": tarfile.SYMTYPE, "hardlink": tarfile.LNKTYPE}
    with (
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=target, mtime=0) as compressed,
        # GNU names are plain bytes, which every tar takes in every locale.
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as archive,
    ):
        for entry in sorted(entries, key=lambda entry: entry.kind.endswith("link")):
            member = tarfile.TarInfo(entry.path)
            member.type, member.linkname = types.get(entry.kind, tarfile.REGTYPE), entry.target
            member.size, member.mtime = entry.size, TIMESTAMP
            content = io.BufferedReader(entry.open())
            # Browsers and Windows keep no file modes.
            is_script = content.peek(2).startswith(PROGRAM_MARK)
            member.mode = 0o755 if entry.executable or is_script or entry.kind == "folder" else 0o644
            archive.addfile(member, content)
