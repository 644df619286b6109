"""Reads what an uploaded file or archive holds, refusing whatever could land outside the code directory."""

import io
import posixpath
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
OTHER_ARCHIVES = (".rar", ".7z", ".tar.zst")
ZIP_UTF8 = 0x800
ZIP_WINDOWS = (0, 10, 11, 14)  # The systems FAT, NTFS under its two numbers, and VFAT.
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
    """Yield an upload's entries. Its name says whether to unpack it: a checkpoint or wheel is a zip too."""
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
        path = clean_path(_tar_name(member.name))
        if member.isfile():
            executable = bool(member.mode & stat.S_IXUSR)
            yield Entry(path, "file", member.size, executable, open=partial(archive.extractfile, member))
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
    archive = zipfile.ZipFile(_ShortReads(file))
    for member, written in zip(archive.infolist(), _zip_names(archive.infolist()), strict=True):
        name, mode = written.replace("\\", "/"), member.external_attr >> 16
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
            executable = bool(mode & stat.S_IXUSR)
            yield Entry(path, "file", member.file_size, executable, open=partial(archive.open, member))


def _zip_names(members: list[zipfile.ZipInfo]) -> list[str]:
    # zipfile takes a name that is not marked as UTF-8 for CP437, from which its bytes can be had back.
    unmarked = {each: each.orig_filename.encode("cp437") for each in members if not each.flag_bits & ZIP_UTF8}
    from_windows = all(each.create_system in ZIP_WINDOWS for each in unmarked)
    encoding = _encoding_of(list(unmarked.values()), from_windows)
    if not encoding:
        raise refusal(_("The names in this .zip are not in UTF-8 or GBK. Upload the folder itself."))
    return [unmarked[each].decode(encoding) if each in unmarked else each.filename for each in members]


def _tar_name(name: str) -> str:
    written = name.encode(errors="surrogateescape")
    encoding = _encoding_of([written], from_windows=False)
    return written.decode(encoding) if encoding else name


def _index_too_large() -> ValidationError:
    return refusal(_("The archive's list of files is too large."))


def _printable(text: str) -> str:
    return text[:200].encode(errors="replace").decode()


def _encoding_of(names: list[bytes], from_windows: bool) -> str | None:
    """Return UTF-8, GBK, or None if the names are in neither. Chinese Windows writes GBK unannounced."""
    together = b"/".join(names)
    utf8, gbk = _decoded(together, "utf-8"), _decoded(together, "gb18030")
    if utf8 is not None:
        # 学习 in GBK is also valid UTF-8, of two rare letters. Chinese in UTF-8 has longer sequences.
        mistakable = from_windows and max(utf8, default="") < "\u0800"
        return "gb18030" if mistakable and _decoded(together, "gb2312") else "utf-8"
    # Other code pages often pass for GBK too, but then give mostly rare characters.
    letters = [letter for letter in gbk or "" if not letter.isascii()]
    common = [letter for letter in letters if letter.encode("gb2312", "ignore")]
    return "gb18030" if letters and len(common) * 2 >= len(letters) else None


def _decoded(data: bytes, encoding: str) -> str | None:
    with suppress(UnicodeDecodeError):
        return data.decode(encoding)
    return None
