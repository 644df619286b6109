"""The segments in a log's folder, in whichever form each is stored."""

import os
from contextlib import suppress
from pathlib import Path

from jobs.logs.store.packed import MOVED, PACKED, PackedSegment
from jobs.logs.store.segment import WIDTHS, Segment, column_path

_LAST_WRITTEN = (".ranks", f".{PACKED}", f".{MOVED}")


def first_lines(directory: Path, endings: tuple[str, ...] = _LAST_WRITTEN) -> list[int]:
    """Return the segments in a folder, oldest first."""
    try:
        names = os.listdir(directory)  # noqa: PTH208 (Path objects would cost more than the read itself)
    except FileNotFoundError:
        names = _list_afresh(directory)
    return sorted({int(name.partition(".")[0]) for name in names if name.endswith(endings)})


def _list_afresh(directory: Path) -> list[str]:
    """List a folder that seemed missing. An NFS client believes that until the folder above is opened."""
    try:
        for folder in reversed(directory.parents[:3]):
            os.close(os.open(folder, os.O_RDONLY))
        return os.listdir(directory)  # noqa: PTH208
    except FileNotFoundError:
        return []


def open_segment(directory: Path, first: int) -> Segment:
    """Try the forms in the order in which they replace each other, so that none is missed meanwhile."""
    try:
        return Segment(directory, first)
    except FileNotFoundError:
        return PackedSegment(directory, first)


def peek_end(directory: Path) -> int:
    """Return the number of a log's next line, at a fraction of the cost of opening it."""
    return end_of(directory, first_lines(directory))


def end_of(directory: Path, firsts: list[int]) -> int:
    if not firsts:
        return 0
    try:
        # On NFS, only opening a file gives its present size.
        file = os.open(column_path(directory, firsts[-1], "ranks"), os.O_RDONLY)
    except FileNotFoundError:
        with suppress(FileNotFoundError), PackedSegment(directory, firsts[-1]) as last:
            return last.first + last.span
        return 0
    try:
        return firsts[-1] + os.fstat(file).st_size // WIDTHS["ranks"]
    finally:
        os.close(file)


def size(directory: Path, first: int) -> int:
    """Return the bytes that deleting a segment would free."""
    total = 0
    for ending in (*WIDTHS, PACKED):
        with suppress(FileNotFoundError):
            total += Path(column_path(directory, first, ending)).stat().st_size
    return total


def delete_columns(directory: Path, first: int) -> None:
    for column in reversed(WIDTHS):
        Path(column_path(directory, first, column)).unlink(missing_ok=True)


def delete(directory: Path, first: int) -> None:
    delete_columns(directory, first)
    Path(column_path(directory, first, PACKED)).unlink(missing_ok=True)
