"""Writes a local instance's output to its folder: python spool.py FOLDER RESERVE_BYTES

The output goes into a series of files, each named after the offset of its first byte, so that the log
collector can delete those that it has stored. Without room on the disk it waits, and so does the program.
"""

import errno
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

FILE_BYTES = 4 * 1024 * 1024
WAITING = "waiting-for-room"  # If this file outlasts the instance, the end of the output was never written.


def path_at(folder: Path, start: int) -> Path:
    return folder / (f"output.{start}" if start else "output")


def file_starts(folder: Path) -> list[int]:
    return sorted(int(path.suffix[1:] or 0) for path in folder.glob("output*"))


def _read_input() -> Iterator[bytes]:
    """Yield the input until it ends. After SIGALRM, yield only what the pipe already holds."""
    signal.signal(signal.SIGALRM, lambda *_: os.set_blocking(0, False))
    with suppress(BlockingIOError):
        while os.get_blocking(0) and (data := os.read(0, FILE_BYTES)):
            yield data
        yield os.read(0, FILE_BYTES)


def _is_crowding(folder: Path, reserve: int) -> bool:
    """Return whether files that the collector has yet to store pile up on a disk that is nearly full."""
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize < 2 * reserve and len(file_starts(folder)) > 2


def _write(folder: Path, start: int, data: bytes, reserve: int) -> int:
    """Append to a file, and return how many bytes there was room for."""
    try:
        with path_at(folder, start).open("ab", buffering=0) as file:
            return 0 if not file.tell() and _is_crowding(folder, reserve) else file.write(data)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return 0


def main(folder: Path, reserve: int) -> None:
    start, size = 0, path_at(folder, 0).stat().st_size  # The code fetch may have printed.
    for data in _read_input():
        if size - start >= FILE_BYTES:
            start = size
        while data:
            written = _write(folder, start, data, reserve)
            data, size = data[written:], size + written
            if written:
                (folder / WAITING).unlink(missing_ok=True)
            else:
                with suppress(OSError):
                    (folder / WAITING).touch()
                time.sleep(0.1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
