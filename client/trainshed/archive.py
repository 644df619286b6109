"""Packs a code folder for upload."""

import gzip
import logging
import os
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from trainshed.errors import TrainshedError

logger = logging.getLogger(__name__)
NEVER_CODE = {".git", ".venv", "__pycache__", "node_modules", ".ipynb_checkpoints"}


def _listed_by_git(folder: Path) -> list[str]:
    if not shutil.which("git"):
        return []
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    output = subprocess.run(listing, cwd=folder, capture_output=True).stdout
    return sorted({os.fsdecode(name) for name in output.split(b"\0") if name})


def _files(folder: Path) -> Iterator[Path]:
    """Yield the files to upload, less what git ignores. A submodule is listed as a folder, and entered."""
    for name in _listed_by_git(folder) or sorted(entry.name for entry in folder.iterdir()):
        path = folder / name
        if NEVER_CODE.intersection(Path(name).parts):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from _files(path)


def pack(folder: Path, target: IO[bytes]) -> int:
    """Write a .tar.gz that depends on the files' names and contents alone, and return their number."""
    folder, count = folder.resolve(), 0
    with (
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=target, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        try:
            for path in _files(folder):
                count += _add(archive, path, folder)
        except OSError as error:
            raise TrainshedError(f"Cannot read {error.filename}: {error.strerror}") from error
    if not count:
        raise TrainshedError(f"{folder} holds no files to upload.")
    return count


def _add(archive: tarfile.TarFile, path: Path, folder: Path) -> bool:
    entry = tarfile.TarInfo(path.relative_to(folder).as_posix())
    if path.is_symlink():
        destination = Path(os.path.realpath(path))
        if not destination.is_relative_to(folder):
            logger.warning("Left out %s: it links to a place outside the folder.", entry.name)
            return False
        entry.type, entry.linkname = tarfile.SYMTYPE, os.path.relpath(destination, path.parent)
        archive.addfile(entry)
        return True
    status = path.stat()
    entry.size, entry.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
    with path.open("rb") as content:
        archive.addfile(entry, content)
    return True
