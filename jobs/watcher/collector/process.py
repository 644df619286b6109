"""Follows a local instance, through the files that jobs/runtime/spool.py writes."""

import asyncio
import os
import time
from io import BytesIO
from pathlib import Path

from jobs.lifecycle.drivers.local import instances_root, is_running
from jobs.logs.store import Source, sync
from jobs.runtime.spool import WAITING, file_starts, path_at
from jobs.watcher.collector.open_logs import OpenLog
from jobs.watcher.collector.splitter import Splitter
from jobs.watcher.disk import long_on_disk, on_disk

READ_BYTES = 256 * 1024
POLL_SECONDS = (0.01, 0.25)
FRAME_SECONDS = 0.5


def any_process_waits_for_room() -> bool:
    return any(instances_root().glob(f"*/{WAITING}"))


async def follow_process(folder: Path, log: OpenLog, rank: int) -> bool:
    """Store the output from where the log ends until the process does. Return whether there was any file."""
    checkpoint, starts = log.checkpoints[rank], await on_disk(file_starts, folder)
    if not starts:
        return False
    source = Source.FETCH if checkpoint.source == Source.FETCH and not starts[0] else Source.PROGRAM
    splitter = log.splitter(rank, source, wrapper_follows=True)
    if checkpoint.size < starts[0]:  # Somebody removed the stored log.
        splitter.note_gap(time.time_ns())
        checkpoint.size = starts[0]
    offset, start = checkpoint.size, max(each for each in starts if each <= checkpoint.size)
    while next_start := await _read_file(folder, start, offset, splitter, log):
        offset = start = next_start
    splitter.close()
    if await on_disk((folder / WAITING).exists):
        splitter.note_gap(time.time_ns())
    return True


async def _read_file(folder: Path, start: int, offset: int, splitter: Splitter, log: OpenLog) -> int | None:
    """Store one file from an offset of the output. Return where the next file starts, if one follows."""
    await _delete_stored_files(folder, log, splitter.rank)
    pause, next_frame = POLL_SECONDS[0], 0.0
    while True:
        data, written_at, is_continued, has_ended = await on_disk(_read, folder, start, offset)
        offset += len(data)
        texts = BytesIO(data).readlines()
        splitter.add(texts, [written_at] * len(texts))
        if time.monotonic() >= next_frame:
            splitter.show_progress()
            next_frame = time.monotonic() + FRAME_SECONDS
        await log.wait_for_room()
        if len(data) == READ_BYTES:
            continue
        if is_continued:
            return offset
        if has_ended:
            return None
        pause = POLL_SECONDS[0] if data else min(pause * 1.2, POLL_SECONDS[1])
        await asyncio.sleep(pause)


def _read(folder: Path, start: int, offset: int) -> tuple[bytes, int, bool, bool]:
    """Return the next bytes, their time, whether another file follows, and whether the process had ended."""
    has_ended = not is_running(folder)  # First, since it may print until then.
    with path_at(folder, start).open("rb", buffering=0) as file:
        data = os.pread(file.fileno(), READ_BYTES, offset - start)
        written_at, end = os.fstat(file.fileno()).st_mtime_ns, offset + len(data)
    return data, written_at, end > start and path_at(folder, end).exists(), has_ended


async def _delete_stored_files(folder: Path, log: OpenLog, rank: int) -> None:
    """Delete the files that the log holds whole, once it would survive a power cut."""
    starts = await on_disk(file_starts, folder)
    if stored := [start for start in starts if start <= log.checkpoints[rank].size][:-1]:
        await log.wait_until_stored()
        await long_on_disk(sync, log.directory)
        for start in stored:
            await on_disk(path_at(folder, start).unlink, True)
