"""A local instance's samples. It has no cgroup of its own, so its processes are added up."""

import asyncio
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import psutil

from jobs.lifecycle.drivers.local import is_running, read_number
from jobs.usage.accelerators import read_accelerators
from jobs.usage.samples import INTERVAL_SECONDS, Accelerator, Sample
from jobs.watcher.disk import long_on_disk
from jobs.watcher.sampler.queries import Source

FIRST_SECONDS, TOOL_SECONDS = 2, 8


async def sample_process(folder: Path, source: Source) -> AsyncIterator[Sample]:
    before, pause = await long_on_disk(_measure, folder), FIRST_SECONDS
    while before:
        await asyncio.sleep(pause)
        if not (after := await long_on_disk(_measure, folder)):
            return
        seconds, cpu_seconds = after[0] - before[0], after[1] - before[1]
        yield Sample(
            time=round(time.time(), 1),
            seconds=round(seconds, 1),
            # A process that leaves the tree takes its time with it.
            cpu_cores=round(max(cpu_seconds, 0) / seconds, 3) if cpu_seconds > -0.1 else None,
            memory_bytes=after[2],
            accelerators=await asyncio.to_thread(_accelerators, source) if source.accelerators else (),
        )
        before, pause = after, INTERVAL_SECONDS


def _measure(folder: Path) -> tuple[float, float, int] | None:
    """Return the time, and the instance's CPU seconds and memory. None if it has ended."""
    try:
        wrapper = psutil.Process(read_number(folder / "pid")) if is_running(folder) else None
        processes = [wrapper, *wrapper.children(recursive=True)] if wrapper else []
    except psutil.Error:
        return None
    cpu_seconds, memory = 0.0, 0
    for process in processes:
        with suppress(psutil.Error):
            cpu_seconds += sum(process.cpu_times()[:4])  # Its own, and that of the children it has reaped.
            # The proportional size counts once what a loader's workers share. Only Linux has it.
            memory += process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
    return (time.monotonic(), cpu_seconds, memory) if processes else None


def _accelerators(source: Source) -> list[Accelerator]:
    report = ""
    with suppress(OSError, subprocess.SubprocessError):
        argv = ["/bin/sh", "-c", source.tool]
        report = subprocess.run(argv, capture_output=True, errors="replace", timeout=TOOL_SECONDS).stdout
    return read_accelerators(report, source.accelerators, source.devices)
