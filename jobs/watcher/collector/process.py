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

READ_BYTES = 256 * 1024
POLL_SECONDS = (0.01, 0.25)
FRAME_SECONDS = 0.5


def any_process_waits_for_room() -> bool:
    return any(instances_root().glob(f"*/{WAITING}"))


async def follow_process(folder: Path, log: OpenLog, rank: int) -> bool:
    """Store the output from where the log ends until the process does. Return whether there was any file."""
    checkpoint, starts = log.checkpoints[rank], file_starts(folder)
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
    if (folder / WAITING).exists():
        splitter.note_gap(time.time_ns())
    return True


async def _read_file(folder: Path, start: int, offset: int, splitter: Splitter, log: OpenLog) -> int | None:
    """Store one file from an offset of the output. Return where the next file starts, if one follows."""
    await _delete_stored_files(folder, log, splitter.rank)
    pause, next_frame, ended = POLL_SECONDS[0], 0.0, False
    with path_at(folder, start).open("rb", buffering=0) as file:
        file.seek(offset - start)
        while True:
            data = file.read(READ_BYTES)
            offset += len(data)
            texts = BytesIO(data).readlines()
            splitter.add(texts, [os.fstat(file.fileno()).st_mtime_ns] * len(texts))
            if time.monotonic() >= next_frame:
                splitter.show_progress()
                next_frame = time.monotonic() + FRAME_SECONDS
            await log.wait_for_room()
            if len(data) == READ_BYTES:
                await asyncio.sleep(0)
            elif offset > start and path_at(folder, offset).exists():
                return offset
            elif ended:
                return None
            elif is_running(folder):
                pause = POLL_SECONDS[0] if data else min(pause * 1.2, POLL_SECONDS[1])
                await asyncio.sleep(pause)
            else:
                ended = True  # It may have printed since the last read.


async def _delete_stored_files(folder: Path, log: OpenLog, rank: int) -> None:
    """Delete the files that the log holds whole, once it would survive a power cut."""
    if stored := [start for start in file_starts(folder) if start <= log.checkpoints[rank].size][:-1]:
        await log.wait_until_stored()
        await asyncio.to_thread(sync, log.directory)
        for start in stored:
            path_at(folder, start).unlink(missing_ok=True)
