"""Reads what an uploaded file or archive holds, refusing whatever could land outside the code directory."""

import io
import posixpath
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
OTHER_ARCHIVES = (".rar", ".7z", ".tar.zst")
MAX_PATH_BYTES, MAX_NAME_BYTES = 1024, 255
# The libraries read these into memory, whatever size the archive claims for them.
MAX_TAR_HEADER_BYTES, MAX_INDEX_BYTES = 64 * 1024, 32 * 1024**2


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Literal["file", "folder", "symlink", "hardlink"]
    size: int = 0
    executable: bool = False
    target: str = ""
    open: Callable[[], Any] = io.BytesIO


def refusal(message: str, **values: object) -> ValidationError:
    shown = {name: _printable(value) if isinstance(value, str) else value for name, value in values.items()}
    return ValidationError(message % shown)


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", *TAR_SUFFIXES))


def read_entries(name: str, file: IO[bytes]) -> Iterator[Entry]:
    """By the name's ending: a checkpoint or a wheel is a zip file too, but is not meant to be unpacked."""
    if name.lower().endswith(OTHER_ARCHIVES):
        raise refusal(_("“%(name)s” cannot be unpacked here. Use .zip or .tar.gz."), name=name)
    if name.lower().endswith(".zip"):
        return _from_zip(file)
    if is_archive(name):
        return _from_tar(file)
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return iter([Entry(clean_path(name), "file", size, open=lambda: file)])


def clean_path(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise refusal(_("The path “%(path)s” may not contain “..”."), path=name)
    if re.match(r"/|[A-Za-z]:/", name):
        raise refusal(
            _("The path “%(path)s” is absolute. Pack the files from inside their folder."), path=name
        )
    if re.search("[\0\ud800-\udfff]", name):
        raise refusal(_("The name “%(path)s” is not in UTF-8."), path=name)
    if len(name.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_NAME_BYTES for part in parts):
        raise refusal(_("The path “%(path)s” is too long."), path=name)
    return "/".join(parts)


def check_link(entry: Entry) -> None:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(entry.path), entry.target))
    if not entry.target or "\0" in entry.target or reached.split("/")[0] in ("", ".."):
        message = _("The link “%(path)s” points to “%(target)s”, outside the code directory.")
        raise refusal(message, path=entry.path, target=entry.target)


def _from_tar(file: IO[bytes]) -> Iterator[Entry]:
    header_bytes = 0

    class Member(tarfile.TarInfo):
        def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
            nonlocal header_bytes
            if self.type not in tarfile.REGULAR_TYPES:
                header_bytes += self.size
                if not 0 <= self.size <= MAX_TAR_HEADER_BYTES or header_bytes > MAX_INDEX_BYTES:
                    raise _index_too_large()
            return super()._proc_member(archive)  # type: ignore[misc]

    # Not closed here: the entries are opened later, and the caller closes the file.
    archive = tarfile.open(fileobj=file, tarinfo=Member, encoding="utf-8")  # noqa: SIM115
    for member in archive:
        path = clean_path(member.name)
        if member.isfile():
            yield Entry(
                path,
                "file",
                member.size,
                bool(member.mode & 0o100),
                open=partial(archive.extractfile, member),
            )
        elif member.isdir():
            yield Entry(path, "folder")
        elif member.issym():
            yield Entry(path, "symlink", target=member.linkname)
        elif member.islnk():
            yield Entry(path, "hardlink", target=clean_path(member.linkname))
        else:
            raise refusal(_("“%(path)s” is a device or a pipe, not a file."), path=path)


class _ShortReads:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def read(self, size: int = -1) -> bytes:
        if size > MAX_INDEX_BYTES:
            raise _index_too_large()
        return self.file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)


def _from_zip(file: IO[bytes]) -> Iterator[Entry]:
    try:
        archive = zipfile.ZipFile(_ShortReads(file), metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise refusal(_("The names in this .zip are not in UTF-8. Upload the folder itself.")) from None
    for member in archive.infolist():
        name, mode = member.filename.replace("\\", "/"), member.external_attr >> 16
        path = clean_path(name)
        # zipfile bounds its memory only for these two methods.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise refusal(
                _("“%(path)s” has a password or an unusual compression. Make a plain .zip."), path=path
            )
        if name.endswith("/"):
            yield Entry(path, "folder")
        elif stat.S_ISLNK(mode):
            with archive.open(member) as content:
                yield Entry(path, "symlink", target=content.read(MAX_PATH_BYTES).decode())
        else:
            yield Entry(
                path, "file", member.file_size, bool(mode & 0o100), open=partial(archive.open, member)
            )


def _index_too_large() -> ValidationError:
    return refusal(_("The archive's list of files is too large."))


def _printable(text: str) -> str:
    return text[:200].encode(errors="replace").decode()
